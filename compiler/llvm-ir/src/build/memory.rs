//! Addresses, and instructions that access memory.

use inkwell::attributes::AttributeLoc;
use inkwell::llvm_sys::core::{
    LLVMBuildAtomicCmpXchg, LLVMBuildAtomicRMW, LLVMBuildGEPWithNoWrapFlags, LLVMConstGEP2, LLVMSetAlignment,
    LLVMSetOrdering, LLVMSetVolatile, LLVMSetWeak,
};
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::llvm_sys::{LLVMGEPFlagInBounds, LLVMGEPFlagNUW};
use inkwell::types::AsTypeRef;
use inkwell::values::{AsValueRef, InstructionValue};
use inkwell::{AtomicOrdering, AtomicRMWBinOp};

use super::instructions::built;
use super::{Ir, Ty, Value, is_zero};

/// A pointer, with what an access through it must know.
#[derive(Clone, Copy)]
pub struct Address<'ctx> {
    pub pointer: Value<'ctx>,
    pub align: u32,
    pub volatile: bool,
}

impl<'ctx> Address<'ctx> {
    pub fn new(pointer: Value<'ctx>, align: u32) -> Self {
        Self { pointer, align, volatile: false }
    }

    /// The address `pointer`, which lies a multiple of `step` bytes from this one.
    pub fn moved(self, pointer: Value<'ctx>, step: u64) -> Self {
        Self { pointer, align: 1 << (u64::from(self.align) | step).trailing_zeros(), ..self }
    }
}

/// What is known about a pointer after it was moved.
#[derive(Clone, Copy)]
pub enum Bounds {
    Unknown,
    SameObject,
    /// In the same object, and not lower.
    Forwards,
}

impl<'ctx> Ir<'_, 'ctx> {
    /// Moves a pointer by a 64-bit number of elements.
    pub fn element(self, ty: Ty<'ctx>, pointer: Value<'ctx>, index: Value<'ctx>, bounds: Bounds) -> Value<'ctx> {
        let flags = match bounds {
            // Old code computes offsets from a null pointer.
            _ if is_zero(pointer) => 0,
            Bounds::Unknown => 0,
            Bounds::SameObject => LLVMGEPFlagInBounds,
            Bounds::Forwards => LLVMGEPFlagInBounds | LLVMGEPFlagNUW,
        };
        let (builder, ty, pointer) = (self.builder.as_mut_ptr(), ty.as_type_ref(), pointer.as_value_ref());
        // SAFETY: one index fits any element type.
        unsafe {
            Value::new(LLVMBuildGEPWithNoWrapFlags(
                builder,
                ty,
                pointer,
                &mut index.as_value_ref(),
                1,
                c"".as_ptr(),
                flags,
            ))
        }
    }

    /// So many bytes further in the same object.
    pub fn offset(self, address: Address<'ctx>, bytes: u64) -> Address<'ctx> {
        self.offset_within(address, bytes, Bounds::Forwards)
    }

    pub fn offset_within(self, address: Address<'ctx>, bytes: u64, bounds: Bounds) -> Address<'ctx> {
        if bytes == 0 {
            return address;
        }
        address.moved(self.element(self.int_type(8), address.pointer, self.i64(bytes), bounds), bytes)
    }

    /// `pointer` is a constant.
    pub fn constant_offset(self, pointer: Value<'ctx>, bytes: i64) -> Value<'ctx> {
        let (byte, mut index) = (self.int_type(8).as_type_ref(), self.i64(bytes.cast_unsigned()).as_value_ref());
        // SAFETY: one index fits any element type.
        unsafe { Value::new(LLVMConstGEP2(byte, pointer.as_value_ref(), &mut index, 1)) }
    }

    /// Stack memory for one value, or for `count` of them.
    pub fn allocate(self, ty: Ty<'ctx>, count: Option<Value<'ctx>>, align: u32, name: &str) -> Address<'ctx> {
        let pointer = built(match count {
            Some(count) => self.builder.build_array_alloca(ty, count.into_int_value(), name),
            None => self.builder.build_alloca(ty, name),
        });
        // SAFETY: an `alloca` has an alignment.
        unsafe { LLVMSetAlignment(pointer.as_value_ref(), align) };
        Address::new(pointer.into(), align)
    }

    pub fn load(self, ty: Ty<'ctx>, from: Address<'ctx>) -> Value<'ctx> {
        let value = built(self.builder.build_load(ty, from.pointer.into_pointer_value(), ""));
        // SAFETY: a load is never folded away.
        unsafe { describe_access(value.as_value_ref(), from) };
        value
    }

    pub fn store(self, value: Value<'ctx>, to: Address<'ctx>) -> InstructionValue<'ctx> {
        let store = built(self.builder.build_store(to.pointer.into_pointer_value(), value));
        // SAFETY: it is a store.
        unsafe { describe_access(store.as_value_ref(), to) };
        store
    }

    /// `intrinsic` is `llvm.memcpy` or `llvm.memmove`.
    pub fn transfer(
        self,
        intrinsic: &str,
        to: Address<'ctx>,
        from: Address<'ctx>,
        bytes: Value<'ctx>,
    ) -> InstructionValue<'ctx> {
        let overloads = [self.pointer_type(), self.pointer_type(), bytes.get_type()];
        let arguments = [to.pointer, from.pointer, bytes, self.i1(to.volatile || from.volatile)];
        let call = self.call_intrinsic(intrinsic, &overloads, &arguments);
        call.set_alignment_attribute(AttributeLoc::Param(0), to.align);
        call.set_alignment_attribute(AttributeLoc::Param(1), from.align);
        call.try_as_basic_value().unwrap_instruction()
    }

    pub fn copy(self, to: Address<'ctx>, from: Address<'ctx>, bytes: u64) -> InstructionValue<'ctx> {
        self.transfer("llvm.memcpy", to, from, self.i64(bytes))
    }

    pub fn fill(self, to: Address<'ctx>, byte: Value<'ctx>, bytes: Value<'ctx>) {
        let arguments = [to.pointer, byte, bytes, self.i1(to.volatile)];
        let call = self.call_intrinsic("llvm.memset", &[self.pointer_type(), bytes.get_type()], &arguments);
        call.set_alignment_attribute(AttributeLoc::Param(0), to.align);
    }

    /// Sets the bytes from `start` up to `end`, if there are any, to zero.
    pub fn clear(self, object: Address<'ctx>, start: u64, end: u64) {
        if start < end {
            self.fill(self.offset(object, start), self.int_type(8).const_zero(), self.i64(end - start));
        }
    }

    pub fn load_atomically(self, ty: Ty<'ctx>, from: Address<'ctx>, ordering: AtomicOrdering) -> Value<'ctx> {
        let value = self.load(ty, from);
        // SAFETY: a load has an ordering.
        unsafe { LLVMSetOrdering(value.as_value_ref(), ordering.into()) };
        value
    }

    pub fn store_atomically(self, value: Value<'ctx>, to: Address<'ctx>, ordering: AtomicOrdering) {
        // SAFETY: a store has an ordering.
        unsafe { LLVMSetOrdering(self.store(value, to).as_value_ref(), ordering.into()) }
    }

    /// Yields the previous value.
    pub fn modify_atomically(
        self,
        op: AtomicRMWBinOp,
        at: Address<'ctx>,
        operand: Value<'ctx>,
        ordering: AtomicOrdering,
    ) -> Value<'ctx> {
        let (builder, pointer) = (self.builder.as_mut_ptr(), at.pointer.as_value_ref());
        // SAFETY: the instruction accesses memory and yields a value.
        unsafe {
            let previous = LLVMBuildAtomicRMW(builder, op.into(), pointer, operand.as_value_ref(), ordering.into(), 0);
            describe_access(previous, at);
            Value::new(previous)
        }
    }

    /// Yields the value found, and whether it was replaced.
    pub fn compare_exchange(
        self,
        at: Address<'ctx>,
        [expected, new]: [Value<'ctx>; 2],
        [on_success, on_failure]: [AtomicOrdering; 2],
        weak: bool,
    ) -> (Value<'ctx>, Value<'ctx>) {
        let [pointer, expected, new] = [at.pointer, expected, new].map(|value| value.as_value_ref());
        // SAFETY: the instruction accesses memory and yields a value.
        let pair = unsafe {
            let builder = self.builder.as_mut_ptr();
            let pair = LLVMBuildAtomicCmpXchg(builder, pointer, expected, new, on_success.into(), on_failure.into(), 0);
            describe_access(pair, at);
            LLVMSetWeak(pair, weak.into());
            Value::new(pair)
        };
        (self.member(pair, 0), self.member(pair, 1))
    }

    pub fn fence(self, ordering: AtomicOrdering, this_thread_only: bool) {
        built(self.builder.build_fence(ordering, this_thread_only, ""));
    }
}

/// # Safety
/// `access` is a load, a store, an `atomicrmw` or a `cmpxchg`.
unsafe fn describe_access(access: LLVMValueRef, address: Address<'_>) {
    // SAFETY: all of these have both properties.
    unsafe {
        LLVMSetAlignment(access, address.align);
        LLVMSetVolatile(access, address.volatile.into());
    }
}
