// What LLVM's C interface lacks: hooks in the optimiser's pipeline, and a few operations on whole modules.
#include "bridge.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>

using namespace llvm;
using namespace typeart;

namespace {

struct HookPass : PassInfoMixin<HookPass> {
  HookPass(const Hooks &hooks, decltype(Hooks::optimized) hook) : hooks(hooks), hook(hook) {}

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    hook(hooks.state, &module);
    return PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }

  const Hooks &hooks;
  decltype(Hooks::optimized) hook;
};

void move_comdat(GlobalObject &object, Module &into) {
  if (const Comdat *old = object.getComdat()) {
    Comdat *fresh = into.getOrInsertComdat(old->getName());
    fresh->setSelectionKind(old->getSelectionKind());
    object.setComdat(fresh);
  }
}

void move_metadata(Module &from, Module &into) {
  SmallVector<Module::ModuleFlagEntry> flags;
  from.getModuleFlagsMetadata(flags);
  for (const Module::ModuleFlagEntry &flag : flags)
    if (!into.getModuleFlag(flag.Key->getString()))
      into.addModuleFlag(flag.Behavior, flag.Key->getString(), flag.Val);

  // Clang's lists describe its own, empty unit.
  for (NamedMDNode &list : from.named_metadata()) {
    if (&list == from.getModuleFlagsMetadata())
      continue;
    NamedMDNode *replaced = into.getOrInsertNamedMetadata(list.getName());
    replaced->clearOperands();
    for (MDNode *node : list.operands())
      replaced->addOperand(node);
  }
}

} // namespace

void typeart::move_contents(Module &from, Module &into) {
  for (GlobalObject &object : from.global_objects())
    move_comdat(object, into);
  into.getFunctionList().splice(into.end(), from.getFunctionList());
  for (GlobalVariable &variable : make_early_inc_range(from.globals())) {
    variable.removeFromParent();
    into.insertGlobalVariable(&variable);
  }
  for (GlobalAlias &alias : make_early_inc_range(from.aliases())) {
    alias.removeFromParent();
    into.insertAlias(&alias);
  }
  for (GlobalIFunc &function : make_early_inc_range(from.ifuncs())) {
    function.removeFromParent();
    into.insertIFunc(&function);
  }
  into.appendModuleInlineAsm(from.getModuleInlineAsm());
  move_metadata(from, into);
}

void typeart::call_when_optimized(PassBuilder &builder, const Hooks &hooks) {
  hoist_holds_before_vectorising(builder);
  optimise_race_checks(builder);
  builder.registerOptimizerLastEPCallback([&hooks](ModulePassManager &passes, OptimizationLevel, ThinOrFullLTOPhase) {
    passes.addPass(HookPass(hooks, hooks.optimized));
  });
}

extern "C" void typeart_clang_hook_pipeline(PassBuilder *builder, const Hooks *hooks) {
  builder->registerPipelineStartEPCallback(
      [hooks](ModulePassManager &passes, OptimizationLevel) { passes.addPass(HookPass(*hooks, hooks->instrument)); });
  call_when_optimized(*builder, *hooks);
}

extern "C" void typeart_clang_keep_line_tables_only(Module *module) { stripNonLineTableDebugInfo(*module); }
