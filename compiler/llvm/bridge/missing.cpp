// What LLVM's C interface lacks.
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/GlobalVariable.h>

using namespace llvm;

extern "C" {

void typeart_llvm_resolve_locally(LLVMValueRef global) { unwrap<GlobalValue>(global)->setDSOLocal(true); }

// The variable takes the type of its new value.
void typeart_llvm_replace_initializer(LLVMValueRef variable, LLVMValueRef value) {
  unwrap<GlobalVariable>(variable)->replaceInitializer(unwrap<Constant>(value));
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
