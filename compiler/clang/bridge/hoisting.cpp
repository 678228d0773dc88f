// Moves the runtime's type hints out of loops. Once an accessor such as `static_cast<T *>(data)[i]` is inlined, a
// loop repeats the same call, which keeps it from being vectorised. A repeated call tells the runtime nothing, but LLVM
// has no attribute that says so.
#include "bridge.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

using namespace llvm;

namespace {

// The one call must not give memory a type that the program never holds it as.
bool runs_in_every_pass(const Instruction &call, const Loop &loop, const DominatorTree &dominators) {
  SmallVector<BasicBlock *> ends;
  loop.getLoopLatches(ends);
  return all_of(ends, [&](BasicBlock *end) { return dominators.dominates(call.getParent(), end); });
}

bool hoist(CallBase &call, LoopInfo &loops, DominatorTree &dominators) {
  bool moved = false;
  for (Loop *loop; (loop = loops.getLoopFor(call.getParent())); moved = true) {
    if (!loop->hasLoopInvariantOperands(&call) || !loop->isRotatedForm() || !runs_in_every_pass(call, *loop, dominators))
      break;
    BasicBlock *before = loop->getLoopPreheader();
    if (!before)
      before = InsertPreheaderForLoop(loop, &dominators, &loops, nullptr, false);
    if (!before)
      break;
    call.moveBefore(before->getTerminator()->getIterator());
  }
  return moved;
}

struct HoistHolds : PassInfoMixin<HoistHolds> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    Function *hold = function.getParent()->getFunction("__typeart_hold");
    Function *converted = function.getParent()->getFunction("__typeart_converted");
    if (!hold && !converted)
      return PreservedAnalyses::all();
    SmallVector<CallInst *> calls;
    for (BasicBlock &block : function)
      for (Instruction &instruction : block)
        if (auto *call = dyn_cast<CallInst>(&instruction))
          if (Value *callee = call->getCalledOperand(); callee == hold || callee == converted)
            calls.push_back(call);
    bool moved = false;
    for (CallInst *call : calls)
      moved |= hoist(*call, analyses.getResult<LoopAnalysis>(function),
                     analyses.getResult<DominatorTreeAnalysis>(function));
    return moved ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

} // namespace

void typeart::hoist_holds_before_vectorising(PassBuilder &builder) {
  builder.registerVectorizerStartEPCallback(
      [](FunctionPassManager &passes, OptimizationLevel) { passes.addPass(HoistHolds()); });
}
