// What LLVM's C interface lacks.
#include <llvm/ADT/SCCIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

using namespace llvm;

extern "C" {

void typeart_llvm_resolve_locally(LLVMValueRef global) { unwrap<GlobalValue>(global)->setDSOLocal(true); }

// The variable takes the type of its new value.
void typeart_llvm_replace_initializer(LLVMValueRef variable, LLVMValueRef value) {
  unwrap<GlobalVariable>(variable)->replaceInitializer(unwrap<Constant>(value));
}

void typeart_llvm_make_conditional(LLVMValueRef value, LLVMValueRef condition) {
  auto *instruction = unwrap<Instruction>(value);
  MDNode *rarely = MDBuilder(instruction->getContext()).createUnlikelyBranchWeights();
  Instruction *end = SplitBlockAndInsertIfThen(unwrap(condition), instruction->getIterator(), false, rarely);
  instruction->moveBefore(end->getIterator());
}

void typeart_llvm_separate_continuation(LLVMValueRef invoke) { SplitCriticalEdge(unwrap<InvokeInst>(invoke), 0); }

// `blocks` has room for all blocks of the function. Returns how many it gets.
size_t typeart_llvm_blocks_in_loops(LLVMValueRef function, LLVMBasicBlockRef *blocks) {
  size_t count = 0;
  for (auto component = scc_begin(unwrap<Function>(function)); !component.isAtEnd(); ++component)
    if (component.hasCycle())
      for (BasicBlock *block : *component)
        blocks[count++] = wrap(block);
  return count;
}

// Without a table of names, as Clang makes it for gdb.
LLVMMetadataRef typeart_llvm_compile_unit(LLVMDIBuilderRef builder, LLVMMetadataRef file, const char *producer,
                                          bool optimised, bool full) {
  auto kind = full ? DICompileUnit::FullDebug : DICompileUnit::LineTablesOnly;
  return wrap(unwrap(builder)->createCompileUnit(DISourceLanguageName(dwarf::DW_LANG_C11), unwrap<DIFile>(file),
                                                 producer, optimised, "", 0, "", kind, 0, false, false,
                                                 DICompileUnit::DebugNameTableKind::None));
}

void typeart_llvm_retain_type(LLVMDIBuilderRef builder, LLVMMetadataRef type) {
  unwrap(builder)->retainType(unwrap<DIType>(type));
}

LLVMMetadataRef typeart_llvm_variable_subrange(LLVMDIBuilderRef builder, LLVMMetadataRef count) {
  return wrap(unwrap(builder)->getOrCreateSubrange(0, unwrap(count)));
}
}
