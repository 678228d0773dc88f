// Makes the checks of --typeart-races cheap. The pass `races` has put a call behind each access, and here they go through
// three steps that keep what each check says, and its line:
//
// 1. After inlining, those of memory that never leaves its function go, and those that repeat one of their line.
// 2. Before vectorising, a loop's range is checked once in front of it. A loop that still has checks gets a copy without,
//    which runs while nothing is watched.
// 3. At the end, each check is put behind a test of the runtime's filter.
#include "bridge.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/SROA.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

using namespace llvm;

namespace {

// As `typeart-rt/abi` states them.
constexpr StringLiteral ACCESS = "__typeart_access", STRIDED = "__typeart_access_strided";
constexpr uint64_t GRANULE_BITS = 10, FILTER_LENGTH = 1 << 18, WRITES = 1, READER_OF_ACCESSES = 8;
enum Operand { Address, Bytes, Kind };

constexpr unsigned LARGEST_COPIED_LOOP = 8000;

CallInst *as_call_of(Instruction &instruction, StringRef name) {
  auto *call = dyn_cast<CallInst>(&instruction);
  return call && call->getCalledFunction() && call->getCalledFunction()->getName() == name ? call : nullptr;
}

bool is_check(Instruction &instruction) { return as_call_of(instruction, ACCESS) || as_call_of(instruction, STRIDED); }

SmallVector<CallInst *> checks_in(Function &function) {
  SmallVector<CallInst *> checks;
  if (function.getParent()->getFunction(ACCESS))
    for (Instruction &instruction : instructions(function))
      if (is_check(instruction))
        checks.push_back(cast<CallInst>(&instruction));
  return checks;
}

// Whether it neither changes what is watched nor orders threads. No function that calls MPI is known to return.
bool is_quiet(Instruction &instruction) {
  auto *call = dyn_cast<CallBase>(&instruction);
  return call ? call->hasFnAttr(Attribute::WillReturn) && call->doesNotThrow() : !instruction.isAtomic();
}

bool is_quiet(Loop &loop) {
  return all_of(loop.blocks(), [](BasicBlock *block) { return all_of(*block, [](auto &it) { return is_quiet(it); }); });
}

bool is_private(Value &object) {
  auto *instruction = dyn_cast<Instruction>(&object);
  if (!instruction || !(isa<AllocaInst>(object) || as_call_of(*instruction, "malloc")))
    return false;
  SmallSetVector<Value *, 16> addresses;
  addresses.insert(&object);
  for (size_t next = 0; next < addresses.size(); next++)
    for (Use &use : addresses[next]->uses()) {
      auto *user = cast<Instruction>(use.getUser());
      if (isa<GetElementPtrInst, PHINode, SelectInst>(user))
        addresses.insert(user);
      else if (auto *call = dyn_cast<CallBase>(user)) {
        if (!is_quiet(*call) || !call->isArgOperand(&use) || !call->doesNotCapture(call->getArgOperandNo(&use)))
          return false;
      } else if (!isa<LoadInst, ICmpInst>(user) && !(isa<StoreInst>(user) && use.getOperandNo() == 1))
        return false;
    }
  return true;
}

// As the second reading of `n` in a macro's `n < m ? n : m`, whose check would hide the loop's bound from the optimiser.
bool repeats_another(CallInst &check) {
  const DebugLoc &place = check.getDebugLoc();
  unsigned patience = 64;
  BasicBlock::reverse_iterator earlier = std::next(check.getReverseIterator());
  for (BasicBlock *block = check.getParent(); place && block && patience; patience--) {
    if (earlier == block->rend()) {
      block = block->getSinglePredecessor();
      if (block)
        earlier = block->rbegin();
      continue;
    }
    const DebugLoc &other = earlier->getDebugLoc();
    if (!is_quiet(*earlier) || earlier->isLifetimeStartOrEnd())
      return false;
    if (as_call_of(*earlier, ACCESS) && other && equal(cast<CallInst>(*earlier).operand_values(), check.operand_values()) &&
        other.getLine() == place.getLine() && other.getInlinedAt() == place.getInlinedAt())
      return true;
    earlier++;
  }
  return false;
}

struct DropNeedlessChecks : PassInfoMixin<DropNeedlessChecks> {
  // A variable that leaves memory may take the only way to another with it.
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    bool changed = false;
    for (; drop(function); changed = true)
      analyses.invalidate(function, SROAPass(SROAOptions::PreserveCFG).run(function, analyses));
    return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }

  static bool drop(Function &function) {
    DenseMap<Value *, bool> known;
    bool changed = false;
    for (CallInst *check : checks_in(function)) {
      Value *object = getUnderlyingObject(check->getArgOperand(Address), 32);
      auto [entry, is_new] = known.try_emplace(object);
      auto *global = dyn_cast<GlobalVariable>(object);
      if (is_new)
        entry->second = global ? global->isConstant() : is_private(*object);
      if (entry->second || repeats_another(*check)) {
        check->eraseFromParent();
        changed = true;
      }
    }
    return changed;
  }
};

Value *is_watching(IRBuilder<> &builder) {
  Constant *readers = builder.GetInsertBlock()->getModule()->getOrInsertGlobal("__typeart_readers", builder.getInt8Ty());
  return builder.CreateIsNotNull(builder.CreateAnd(builder.CreateLoad(builder.getInt8Ty(), readers), READER_OF_ACCESSES));
}

struct LoopChecks {
  LoopInfo &loops;
  DominatorTree &dominators;
  ScalarEvolution &evolution;

  // The optimiser often forgets that an index of the type `int` does not overflow.
  const SCEV *without_int_overflow(const SCEV *address, Loop &loop) {
    SmallVector<const SCEVPredicate *> assumptions;
    const SCEV *steps = evolution.convertSCEVToAddRecWithPredicates(address, &loop, assumptions);
    auto is_safe = [](const SCEVPredicate *assumption) {
      auto *wrap = dyn_cast<SCEVWrapPredicate>(assumption);
      return wrap && wrap->getFlags() == SCEVWrapPredicate::IncrementNSSW && wrap->getExpr()->getType()->isIntegerTy(32);
    };
    return steps && all_of(assumptions, is_safe) ? steps : address;
  }

  void hoist(CallInst &check, Loop &loop, const SCEV *passes) {
    Instruction *before = loop.getLoopPreheader()->getTerminator();
    const SCEV *address = without_int_overflow(evolution.getSCEV(check.getArgOperand(Address)), loop);
    SmallVector<const SCEV *> operands;
    for (Value *operand : check.args())
      operands.push_back(evolution.getSCEV(operand));
    if (auto *steps = dyn_cast<SCEVAddRecExpr>(address); steps && steps->getLoop() == &loop) {
      if (!passes || !steps->isAffine() || as_call_of(check, STRIDED))
        return;
      operands[Address] = steps->getStart();
      const SCEV *stride = steps->getStepRecurrence(evolution);
      if (stride == operands[Bytes])
        operands[Bytes] = evolution.getMulExpr(stride, passes);
      else
        operands.append({passes, stride});
    }
    SCEVExpander expander(evolution, "range");
    auto is_ready = [&](const SCEV *it) { return evolution.isLoopInvariant(it, &loop) && expander.isSafeToExpandAt(it, before); };
    if (!all_of(operands, is_ready))
      return;
    SmallVector<Value *> arguments;
    SmallVector<Type *> types;
    for (const SCEV *operand : operands) {
      arguments.push_back(expander.expandCodeFor(operand, operand->getType(), before->getIterator()));
      types.push_back(operand->getType());
    }
    FunctionCallee callee = check.getModule()->getOrInsertFunction(arguments.size() > Kind + 1 ? STRIDED : ACCESS,
                                                                   FunctionType::get(check.getType(), types, false),
                                                                   check.getCalledFunction()->getAttributes());
    CallInst *whole = CallInst::Create(callee, arguments, "", before->getIterator());
    whole->setDebugLoc(check.getDebugLoc());
    whole->setTailCallKind(CallInst::TCK_NoTail);
    whole->addFnAttr(Attribute::NoMerge);
    check.eraseFromParent();
  }

  // Only a check that runs in every pass can be made ahead.
  void hoist_all(Loop &loop) {
    SmallVector<BasicBlock *> ends;
    loop.getExitingBlocks(ends);
    ends.push_back(loop.getLoopLatch());
    const SCEV *repeats = evolution.getBackedgeTakenCount(&loop), *passes = nullptr;
    Type *size = Type::getInt64Ty(loop.getHeader()->getContext());
    if (!isa<SCEVCouldNotCompute>(repeats))
      passes = evolution.getAddExpr(evolution.getTruncateOrZeroExtend(repeats, size), evolution.getOne(size));
    for (BasicBlock *block : loop.blocks())
      if (loops.getLoopFor(block) == &loop && all_of(ends, [&](auto *end) { return dominators.dominates(block, end); }))
        for (Instruction &instruction : make_early_inc_range(*block))
          if (is_check(instruction))
            hoist(cast<CallInst>(instruction), loop, passes);
  }

  void copy_without_checks(Loop &loop) {
    formLCSSARecursively(loop, dominators, &loops, nullptr);
    BasicBlock *choice = loop.getLoopPreheader();
    BasicBlock *checked = SplitBlock(choice, choice->getTerminator(), &dominators, &loops);
    ValueToValueMapTy copies;
    SmallVector<BasicBlock *> blocks, exits;
    Loop *copy = cloneLoopWithPreheader(checked, choice, &loop, copies, ".unchecked", &loops, &dominators, blocks);
    remapInstructionsInBlocks(blocks, copies);
    loop.getUniqueExitBlocks(exits);
    for (BasicBlock *exit : exits)
      for (PHINode &phi : exit->phis())
        for (unsigned index = 0, count = phi.getNumIncomingValues(); index < count; index++)
          if (loop.contains(phi.getIncomingBlock(index))) {
            Value *value = phi.getIncomingValue(index), *copied = copies.lookup(value);
            phi.addIncoming(copied ? copied : value, cast<BasicBlock>(copies[phi.getIncomingBlock(index)]));
          }
    IRBuilder<> builder(choice->getTerminator());
    builder.CreateCondBr(is_watching(builder), checked, cast<BasicBlock>(copies[checked]));
    choice->getTerminator()->eraseFromParent();
    dominators.recalculate(*choice->getParent());
    for (BasicBlock *block : copy->blocks())
      for (Instruction &instruction : make_early_inc_range(*block))
        if (is_check(instruction))
          instruction.eraseFromParent();
  }

  // The outermost that are worth a copy.
  static void choose(Loop &loop, SmallVector<Loop *> &chosen) {
    size_t size = 0, checks = 0;
    for (BasicBlock *block : loop.blocks()) {
      size += block->size();
      checks += count_if(*block, is_check);
    }
    if (checks && size <= LARGEST_COPIED_LOOP && loop.isLoopSimplifyForm() && loop.isSafeToClone() && is_quiet(loop))
      chosen.push_back(&loop);
    else if (checks)
      for (Loop *inner : loop)
        choose(*inner, chosen);
  }
};

struct MoveChecksOutOfLoops : PassInfoMixin<MoveChecksOutOfLoops> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    if (checks_in(function).empty())
      return PreservedAnalyses::all();
    analyses.invalidate(function, LoopSimplifyPass().run(function, analyses));
    LoopChecks work{analyses.getResult<LoopAnalysis>(function), analyses.getResult<DominatorTreeAnalysis>(function),
                    analyses.getResult<ScalarEvolutionAnalysis>(function)};
    for (Loop *loop : work.loops)
      formLCSSARecursively(*loop, work.dominators, &work.loops, &work.evolution);
    SmallVector<Loop *, 4> all = work.loops.getLoopsInPreorder();
    for (Loop *loop : reverse(all))
      if (loop->isLoopSimplifyForm() && is_quiet(*loop))
        work.hoist_all(*loop);
    SmallVector<Loop *> chosen;
    for (Loop *loop : work.loops)
      LoopChecks::choose(*loop, chosen);
    for (Loop *loop : chosen)
      if (!function.hasOptSize() && loop->getLoopPreheader())
        work.copy_without_checks(*loop);
    analyses.invalidate(function, PreservedAnalyses::none());
    // The checks have kept branches from becoming selections.
    for (BasicBlock &block : function)
      for (Instruction &instruction : make_early_inc_range(reverse(block)))
        if (isInstructionTriviallyDead(&instruction))
          instruction.eraseFromParent();
    SimplifyCFGPass(SimplifyCFGOptions().hoistCommonInsts(true).sinkCommonInsts(true)).run(function, analyses);
    return PreservedAnalyses::none();
  }
};

// Checks of one block that share a test: those within a granule's bytes of one address, or all whose size is not small.
struct Group {
  SmallVector<CallInst *> checks;
  Value *base = nullptr;
  int64_t start = 0, end = 0;
  bool writes = false;

  void guard() const {
    CallInst *last = checks.back();
    IRBuilder<> builder(last);
    Value *condition = base ? is_marked(builder) : is_watching(builder);
    MDNode *rarely = MDBuilder(last->getContext()).createUnlikelyBranchWeights();
    Instruction *then = SplitBlockAndInsertIfThen(condition, last->getIterator(), false, rarely);
    for (CallInst *check : checks) {
      check->moveBefore(then->getIterator());
      // An address that only the check needs is not worth a register.
      auto *address = dyn_cast<GetElementPtrInst>(check->getArgOperand(Address));
      if (address && address->hasOneUse())
        address->moveBefore(check->getIterator());
    }
  }

  Value *is_marked(IRBuilder<> &builder) const {
    Type *word = builder.getInt64Ty();
    Module *module = builder.GetInsertBlock()->getModule();
    Constant *filter = module->getOrInsertGlobal("__typeart_watched", ArrayType::get(word, FILTER_LENGTH));
    Value *address = builder.CreatePtrToInt(start ? builder.CreatePtrAdd(base, builder.getInt64(start)) : base, word);
    Value *index = builder.CreateAnd(builder.CreateLShr(address, GRANULE_BITS), FILTER_LENGTH - 1);
    Value *entry = builder.CreateInBoundsGEP(word, filter, index);
    return builder.CreateIsNotNull(builder.CreateLoad(writes ? word : builder.getInt32Ty(), entry));
  }
};

struct GuardChecks : PassInfoMixin<GuardChecks> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    if (checks_in(function).empty())
      return PreservedAnalyses::all();
    std::vector<Group> groups;
    for (BasicBlock &block : function) {
      DenseMap<Value *, size_t> open;
      for (Instruction &instruction : block)
        if (is_check(instruction))
          add(cast<CallInst>(instruction), groups, open);
        else if (!is_quiet(instruction) || instruction.isLifetimeStartOrEnd())
          open.clear();
    }
    // Splitting a block moves what follows, so from the back each instruction moves once.
    for (Group &group : reverse(groups))
      group.guard();
    return PreservedAnalyses::none();
  }

  static void add(CallInst &check, std::vector<Group> &groups, DenseMap<Value *, size_t> &open) {
    Group own{{&check}};
    auto *bytes = dyn_cast<ConstantInt>(check.getArgOperand(Bytes));
    auto *kind = dyn_cast<ConstantInt>(check.getArgOperand(Kind));
    if (as_call_of(check, ACCESS) && kind && bytes && bytes->getZExtValue() <= 1 << GRANULE_BITS) {
      own.base = GetPointerBaseWithConstantOffset(check.getArgOperand(Address), own.start, check.getDataLayout());
      own.end = own.start + bytes->getSExtValue();
      own.writes = kind->getZExtValue() & WRITES;
    }
    if (auto known = open.find(own.base); known != open.end()) {
      Group &group = groups[known->second];
      int64_t start = std::min(group.start, own.start), end = std::max(group.end, own.end);
      if (end - start <= 1 << GRANULE_BITS) {
        group.checks.push_back(&check);
        std::tie(group.start, group.end, group.writes) = std::tuple(start, end, group.writes || own.writes);
        return;
      }
    }
    open[own.base] = groups.size();
    groups.push_back(own);
  }

  static bool isRequired() { return true; }
};

} // namespace

void typeart::optimise_race_checks(PassBuilder &builder) {
  builder.registerPeepholeEPCallback([](FunctionPassManager &passes, OptimizationLevel) { passes.addPass(DropNeedlessChecks()); });
  builder.registerVectorizerStartEPCallback([](FunctionPassManager &passes, OptimizationLevel level) {
    if (level != OptimizationLevel::O0)
      passes.addPass(MoveChecksOutOfLoops());
  });
  builder.registerOptimizerLastEPCallback([](ModulePassManager &passes, OptimizationLevel, ThinOrFullLTOPhase) {
    passes.addPass(createModuleToFunctionPassAdaptor(GuardChecks()));
  });
}
