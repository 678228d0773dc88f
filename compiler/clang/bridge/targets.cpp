// LLVM's targets. Its own `InitializeAll…` functions would tie us to the set that our build's LLVM had.
#include "bridge.h"

#include <dlfcn.h>
#include <string>

void typeart::initialize_targets(const char *part) {
  static constexpr const char *targets[] = {
#define LLVM_TARGET(name) #name,
#include <llvm/Config/Targets.def>
  };
  for (const char *target : targets) {
    const std::string name = std::string("LLVMInitialize") + target + part;
    if (void *initialize = dlsym(RTLD_DEFAULT, name.c_str()))
      reinterpret_cast<void (*)()>(initialize)();
  }
}
