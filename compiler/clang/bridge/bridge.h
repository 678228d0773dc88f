// What the bridge's files share. `src/ffi.rs` mirrors the structs and the C functions.
#pragma once

#include <cstddef>

namespace llvm {
class Module;
class PassBuilder;
} // namespace llvm

namespace typeart {

struct JobFacts {
  const char *const *arguments;
  size_t argument_count;
  bool is_c;
  bool signed_arithmetic_wraps;
  bool wants_full_debug_info;
};

struct Plan {
  bool tries_source_route;
  bool marks_arithmetic;
};

// A hook that fails keeps its message for `take_error`.
struct Hooks {
  void *state;
  Plan (*begin)(void *state, const JobFacts *facts);
  // The unit's code, or null if Clang is to generate it.
  llvm::Module *(*translate)(void *state, void *compiler_instance, void *llvm_context);
  void (*instrument)(void *state, llvm::Module *module);
  void (*optimized)(void *state, llvm::Module *module);
  void (*finish)(void *state);
  const char *(*take_error)(void *state);
};

// Sets up one part, such as `AsmParser`, of each target that the loaded LLVM has.
void initialize_targets(const char *part);

// Runs one `clang -cc1` command line and gives its exit status.
int run_frontend_job(const char *const *arguments, size_t count, const Hooks &hooks);

// Moves everything that `from` defines into `into`, which keeps its target and module flags.
void move_contents(llvm::Module &from, llvm::Module &into);

void call_when_optimized(llvm::PassBuilder &builder, const Hooks &hooks);
void hoist_holds_before_vectorising(llvm::PassBuilder &builder);
void optimise_race_checks(llvm::PassBuilder &builder);

} // namespace typeart
