//! Global values and constants that refer to them.

use inkwell::basic_block::BasicBlock;
use inkwell::llvm_sys::core::{LLVMAddAlias2, LLVMGlobalGetValueType};
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::{AsValueRef, GlobalValue};

use super::{Ir, Value};

unsafe extern "C" {
    fn typeart_llvm_resolve_locally(global: LLVMValueRef);
    fn typeart_llvm_replace_initializer(variable: LLVMValueRef, value: LLVMValueRef);
}

pub fn resolve_locally(global: GlobalValue<'_>) {
    // SAFETY: it takes any global value.
    unsafe { typeart_llvm_resolve_locally(global.as_value_ref()) }
}

/// Gives a global variable a constant value, and that value's type.
pub fn replace_initialiser<'ctx>(variable: GlobalValue<'ctx>, value: Value<'ctx>) {
    // SAFETY: the callers pass a variable and a constant.
    unsafe { typeart_llvm_replace_initializer(variable.as_value_ref(), value.as_value_ref()) }
}

impl<'ctx> Ir<'_, 'ctx> {
    pub fn add_alias(self, name: &str, target: GlobalValue<'ctx>) -> GlobalValue<'ctx> {
        let target = target.as_value_ref();
        // SAFETY: the target is a global value of this module, and so is an alias.
        let alias = unsafe {
            GlobalValue::new(LLVMAddAlias2(
                self.module.as_mut_ptr(),
                LLVMGlobalGetValueType(target),
                0,
                target,
                c"".as_ptr(),
            ))
        };
        alias.set_name(name);
        alias
    }

    pub fn block_address(self, block: BasicBlock<'ctx>) -> Value<'ctx> {
        // SAFETY: the address is only stored, compared or jumped to.
        unsafe { block.get_address() }.expect("no label stands at a function's entry").into()
    }
}
