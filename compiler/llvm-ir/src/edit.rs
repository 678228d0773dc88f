//! Changing IR, and handing values to and from inkwell.

use inkwell::builder::{Builder, BuilderError};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::values::{
    AsValueRef, BasicValueEnum, CallSiteValue, FunctionValue, GlobalValue, InstructionValue, IntValue, PointerValue,
};

use super::{BasicBlock, Class, Value};

unsafe extern "C" {
    fn typeart_llvm_make_conditional(instruction: LLVMValueRef, condition: LLVMValueRef);
}

pub fn offset_address<'ctx>(
    builder: &Builder<'ctx>,
    address: PointerValue<'ctx>,
    bytes: IntValue<'ctx>,
) -> Result<PointerValue<'ctx>, BuilderError> {
    // SAFETY: one index is valid for any element type.
    unsafe { builder.build_gep(address.get_type().get_context().i8_type(), address, &[bytes], "") }
}

impl<'ctx> Value<'ctx> {
    pub fn of(value: impl AsValueRef + 'ctx) -> Option<Self> {
        Self::wrap(value.as_value_ref())
    }

    /// inkwell's values are never null.
    pub fn new(value: impl AsValueRef + 'ctx) -> Self {
        Self::of(value).expect("inkwell has checked it")
    }

    /// Of a value that has a type other than `void`, a label or metadata.
    pub fn basic(self) -> BasicValueEnum<'ctx> {
        // SAFETY: the value is live; inkwell checks its type.
        unsafe { BasicValueEnum::new(self.0) }
    }

    pub fn instruction(self) -> Option<InstructionValue<'ctx>> {
        // SAFETY: it is an instruction.
        self.is_instruction().then(|| unsafe { InstructionValue::new(self.0) })
    }

    pub fn as_function(self) -> Option<FunctionValue<'ctx>> {
        // SAFETY: it is a function.
        self.is_function().then(|| unsafe { FunctionValue::new(self.0) })?
    }

    /// Moves an instruction without a result behind a branch that is rarely taken. `condition` comes before it.
    pub fn make_conditional(self, condition: IntValue<'ctx>) {
        assert!(self.is_instruction() && !self.is_terminator() && self.ty().class() == Class::Void);
        // SAFETY: it is such an instruction.
        unsafe { typeart_llvm_make_conditional(self.0, condition.as_value_ref()) }
    }

    /// None for all but integers, reals and pointers.
    pub fn scalar(self) -> Option<BasicValueEnum<'ctx>> {
        let is_scalar =
            matches!(self.ty().class(), Class::Integer(_) | Class::Real(_)) || self.ty().is_ordinary_pointer();
        // SAFETY: the value is live and has a basic type.
        is_scalar.then(|| unsafe { BasicValueEnum::new(self.0) })
    }

    pub fn global(self) -> Option<GlobalValue<'ctx>> {
        // SAFETY: it is a global.
        self.is_variable().then(|| unsafe { GlobalValue::new(self.0) })
    }

    pub fn call_site(self) -> Option<CallSiteValue<'ctx>> {
        // SAFETY: a value with a callee is a call.
        self.callee().map(|_| unsafe { CallSiteValue::new(self.0) })
    }

    /// Makes `builder` insert before this instruction, at the source location of `source`.
    pub fn receive(self, builder: &Builder<'ctx>, source: Self) {
        assert!(self.is_instruction() && source.is_instruction());
        // SAFETY: both are instructions; a null location clears the builder's.
        unsafe {
            builder.position_before(&InstructionValue::new(self.0));
            LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), LLVMInstructionGetDebugLoc(source.0));
        }
    }

    /// Gives the code that `builder` makes from now on this line and column of the function that it is in.
    pub fn locate(builder: &Builder<'ctx>, line: u32, column: u32) {
        let Some(function) = builder.get_insert_block().and_then(|block| block.get_parent()) else { return };
        // SAFETY: the function is live, a location has a scope, and the new one has a scope of the same function.
        unsafe {
            let current = LLVMGetCurrentDebugLocation2(builder.as_mut_ptr());
            let (scope, inlined_at) = match current.is_null() {
                true => (LLVMGetSubprogram(function.as_value_ref()), std::ptr::null_mut()),
                false => (LLVMDILocationGetScope(current), LLVMDILocationGetInlinedAt(current)),
            };
            if !scope.is_null() {
                let context = LLVMGetTypeContext(LLVMTypeOf(function.as_value_ref()));
                let location = LLVMDIBuilderCreateDebugLocation(context, line, column, scope, inlined_at);
                LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), location);
            }
        }
    }

    /// Erases this instruction. No copy of the handle may be used afterwards.
    pub fn replace_by(self, other: Self) {
        assert!(self.is_instruction() && self.ty() == other.ty());
        // SAFETY: the types agree, and the instruction has no use left when it goes.
        unsafe {
            LLVMReplaceAllUsesWith(self.0, other.0);
            LLVMInstructionEraseFromParent(self.0);
        }
    }

    /// Erases a function that nothing uses. No copy of the handle may be used afterwards.
    pub fn erase_if_unused(self) {
        if self.is_function() && self.users().next().is_none() {
            // SAFETY: it is a function without uses.
            unsafe { LLVMDeleteFunction(self.0) }
        }
    }

    /// Gives an `invoke` a [`Self::continuation`], if other blocks lead to where it goes on.
    pub fn separate_continuation(self) {
        unsafe extern "C" {
            fn typeart_llvm_separate_continuation(invoke: inkwell::llvm_sys::prelude::LLVMValueRef);
        }
        if self.is(super::Opcode::LLVMInvoke) {
            // SAFETY: it is an `invoke`.
            unsafe { typeart_llvm_separate_continuation(self.0) };
        }
    }

    /// Moves all that precedes this instruction to a new block, which takes over the jumps to the old one. `builder` is
    /// left at the end of the new block, which has no terminator yet; the result is the block to go on in.
    pub fn split_block(self, builder: &Builder<'ctx>) -> Option<inkwell::basic_block::BasicBlock<'ctx>> {
        let tail = self.block()?;
        let terminator = tail.terminator()?;
        let builder = builder.as_mut_ptr();
        // SAFETY: each instruction that is taken out is put back at once, in its old order.
        unsafe {
            let context = LLVMGetTypeContext(self.ty().0);
            let head = BasicBlock::wrap(LLVMInsertBasicBlockInContext(context, tail.0, c"".as_ptr()))?;
            // The builder would write its location over those of the instructions.
            LLVMSetCurrentDebugLocation2(builder, std::ptr::null_mut());

            // With the terminator hidden behind another, replacing the block leaves its successors' phis alone.
            LLVMPositionBuilderAtEnd(builder, terminator.block()?.0);
            let cover = LLVMBuildUnreachable(builder);
            LLVMReplaceAllUsesWith(tail.as_value().0, head.as_value().0);
            LLVMInstructionEraseFromParent(cover);

            LLVMPositionBuilderAtEnd(builder, head.0);
            while let Some(first) = tail.instructions().next().filter(|&first| first != self) {
                LLVMInstructionRemoveFromParent(first.0);
                LLVMInsertIntoBuilder(builder, first.0);
            }
            LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(self.0));
            inkwell::basic_block::BasicBlock::new(tail.0)
        }
    }
}
