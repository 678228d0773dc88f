// The kernels of a CUDA or HIP unit, as its host side sees them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace clang {
class ASTConsumer;
class CodeGenerator;
} // namespace clang
namespace llvm {
class Module;
} // namespace llvm

namespace typeart {

struct Kernel {
  // The function that launches it, and the symbol that stands for it in HIP's launches.
  std::string stub, handle;
  // A bit for each parameter that it can write through, or all bits if it may signal the host while it runs.
  uint64_t written_parameters;
};

// Fills `kernels` when the unit has been parsed.
std::unique_ptr<clang::ASTConsumer> kernel_finder(clang::CodeGenerator &generator, std::vector<Kernel> &kernels);

// Has the module tell the runtime about them when it is loaded.
void announce_kernels(llvm::Module &module, const std::vector<Kernel> &kernels);

} // namespace typeart
