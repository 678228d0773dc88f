//! The parts of LLVM's C API that inkwell lacks, or offers only for values of a known class.
//!
//! A [`Value`] is always live: it is made from an inkwell value or reached from another `Value`, and not used once
//! erased. Each method checks the value's class before it calls a function that needs one.

use std::marker::PhantomData;
use std::{iter, slice};

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMUseRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMOpcode};
use inkwell::module::{Linkage, Module};
use inkwell::types::{AsTypeRef, BasicTypeEnum};
use inkwell::values::{
    ArrayValue, AsValueRef, BasicValueEnum, FunctionValue, GlobalValue, InstructionOpcode, InstructionValue,
    PointerValue,
};

type ClassTest = unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Value<'ctx>(LLVMValueRef, PhantomData<&'ctx ()>);

impl<'ctx> Value<'ctx> {
    pub fn of(value: impl AsValueRef + 'ctx) -> Self {
        Self(value.as_value_ref(), PhantomData)
    }

    fn wrap(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw, PhantomData))
    }

    fn is_a(self, test: ClassTest) -> bool {
        // SAFETY: the class tests accept any value.
        !unsafe { test(self.0) }.is_null()
    }

    pub fn instruction(self) -> Option<InstructionValue<'ctx>> {
        // SAFETY: it is an instruction.
        self.is_a(LLVMIsAInstruction).then(|| unsafe { InstructionValue::new(self.0) })
    }

    pub fn function(self) -> Option<FunctionValue<'ctx>> {
        // SAFETY: it is a function.
        self.is_a(LLVMIsAFunction).then(|| unsafe { FunctionValue::new(self.0) })?
    }

    pub fn is(self, opcode: InstructionOpcode) -> bool {
        self.instruction().is_some_and(|instruction| instruction.get_opcode() == opcode)
    }

    pub fn basic(self) -> BasicValueEnum<'ctx> {
        // SAFETY: the value is live; inkwell checks its type.
        unsafe { BasicValueEnum::new(self.0) }
    }

    pub fn operand(self, index: u32) -> Option<Self> {
        // SAFETY: only users have operands, and the index is in range.
        unsafe {
            let exists = self.is_a(LLVMIsAUser) && (index as i32) < LLVMGetNumOperands(self.0);
            exists.then(|| Self::wrap(LLVMGetOperand(self.0, index)))?
        }
    }

    /// A user appears once for each of its uses.
    pub fn users(self) -> impl Iterator<Item = Self> {
        // SAFETY: any value has a use list, and callers finish with it before they change it.
        unsafe {
            let non_null = |next: LLVMUseRef| (!next.is_null()).then_some(next);
            iter::successors(non_null(LLVMGetFirstUse(self.0)), move |&last| non_null(LLVMGetNextUse(last)))
                .filter_map(|usage| Self::wrap(LLVMGetUser(usage)))
        }
    }

    /// An instruction or a constant expression that adds an offset to a pointer.
    pub fn is_element_pointer(self) -> bool {
        self.is(InstructionOpcode::GetElementPtr)
            // SAFETY: it is a constant expression.
            || self.is_a(LLVMIsAConstantExpr) && unsafe { LLVMGetConstOpcode(self.0) } == LLVMOpcode::LLVMGetElementPtr
    }

    pub fn integer(self) -> Option<u64> {
        // SAFETY: it is a constant integer.
        self.is_a(LLVMIsAConstantInt).then(|| unsafe { LLVMConstIntGetZExtValue(self.0) })
    }

    pub fn callee(self) -> Option<Self> {
        if !self.is_a(LLVMIsACallInst) && !self.is_a(LLVMIsAInvokeInst) {
            return None;
        }
        // SAFETY: it is a call or an invoke.
        Self::wrap(unsafe { LLVMGetCalledValue(self.0) })
    }

    /// Whether this calls a function whose name starts with `prefix`.
    pub fn calls(self, prefix: &str) -> bool {
        self.callee().filter(|callee| callee.is_a(LLVMIsAFunction)).is_some_and(|callee| {
            let mut length = 0;
            // SAFETY: LLVM returns the name's bytes, which nothing changes here.
            let name = unsafe { slice::from_raw_parts(LLVMGetValueName2(callee.0, &mut length).cast::<u8>(), length) };
            name.starts_with(prefix.as_bytes())
        })
    }

    /// Whether this is a call that has the attribute, or whose callee has it.
    pub fn calls_with_attribute(self, kind: u32) -> bool {
        // SAFETY: a value with a callee is a call site, and the callee is checked to be a function.
        self.callee().is_some_and(|callee| unsafe {
            !LLVMGetCallSiteEnumAttribute(self.0, LLVMAttributeFunctionIndex, kind).is_null()
                || callee.is_a(LLVMIsAFunction)
                    && !LLVMGetEnumAttributeAtIndex(callee.0, LLVMAttributeFunctionIndex, kind).is_null()
        })
    }

    /// The first instruction of each block that this terminator can go to, the normal destination first.
    pub fn successors(self) -> impl Iterator<Item = Self> {
        // SAFETY: it is a terminator, and each index is in range.
        unsafe {
            let count = if self.is_a(LLVMIsATerminatorInst) { LLVMGetNumSuccessors(self.0) } else { 0 };
            (0..count).filter_map(move |index| Self::wrap(LLVMGetFirstInstruction(LLVMGetSuccessor(self.0, index))))
        }
    }

    /// The integer that opens the metadata of `kind` on an instruction or a global variable.
    pub fn tag(self, kind: u32) -> Option<u64> {
        // SAFETY: each getter is given a value of its class; the entries are freed once, after their last use.
        let node = unsafe {
            if self.is_a(LLVMIsAInstruction) {
                LLVMGetMetadata(self.0, kind)
            } else if self.is_a(LLVMIsAGlobalVariable) {
                let mut count = 0;
                let entries = LLVMGlobalCopyAllMetadata(self.0, &mut count);
                let index = (0..count as u32).find(|&index| LLVMValueMetadataEntriesGetKind(entries, index) == kind);
                let node = index.map(|index| LLVMValueMetadataEntriesGetMetadata(entries, index));
                LLVMDisposeValueMetadataEntries(entries);
                LLVMMetadataAsValue(LLVMGetTypeContext(LLVMTypeOf(self.0)), node?)
            } else {
                return None;
            }
        };
        // SAFETY: `node` is a metadata node, and the index is in range.
        unsafe { (!node.is_null() && LLVMGetNumOperands(node) > 0).then(|| Self::wrap(LLVMGetOperand(node, 0)))? }?
            .integer()
    }
}

/// `base + bytes`, as a constant.
pub(crate) fn constant_offset<'ctx>(base: GlobalValue<'ctx>, bytes: u64) -> PointerValue<'ctx> {
    let context = base.as_pointer_value().get_type().get_context();
    // SAFETY: one index is valid for any element type.
    unsafe { base.as_pointer_value().const_gep(context.i8_type(), &[context.i64_type().const_int(bytes, false)]) }
}

pub(crate) fn constant_array<'ctx>(element: BasicTypeEnum<'ctx>, items: &[Value<'ctx>]) -> ArrayValue<'ctx> {
    let mut items: Vec<_> = items.iter().map(|item| item.0).collect();
    // SAFETY: the pointer and the length are the vector's, and callers pass constants of the element type.
    unsafe { ArrayValue::new(LLVMConstArray2(element.as_type_ref(), items.as_mut_ptr(), items.len() as u64)) }
}

/// Puts `new` in the place of `old`, which is deleted.
pub(crate) fn replace_global<'ctx>(old: GlobalValue<'ctx>, new: GlobalValue<'ctx>) {
    old.as_pointer_value().replace_all_uses_with(new.as_pointer_value());
    // SAFETY: nothing uses `old` any more.
    unsafe { old.delete() }
}

/// Adds `items` to one of LLVM's special arrays, such as `llvm.global_ctors`.
pub(crate) fn append_to<'ctx>(module: &Module<'ctx>, name: &str, items: &[BasicValueEnum<'ctx>]) -> GlobalValue<'ctx> {
    let old = module.get_global(name);
    let old_array = old.and_then(GlobalValue::get_initializer).map(Value::of);
    let old_items = (0..).map_while(|index| old_array?.operand(index));
    let all: Vec<_> = old_items.chain(items.iter().copied().map(Value::of)).collect();
    let array = constant_array(items[0].get_type(), &all);
    let new = module.add_global(array.get_type(), None, "");
    new.set_linkage(Linkage::Appending);
    new.set_initializer(&array);
    if let Some(old) = old {
        replace_global(old, new);
    }
    new.set_name(name);
    new
}
