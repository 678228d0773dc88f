//! LLVM's types, and their sizes.

use std::borrow::Cow;
use std::ffi::CStr;
use std::marker::PhantomData;

use inkwell::llvm_sys::LLVMTypeKind::*;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMTypeRef;
use inkwell::llvm_sys::target::{LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMOffsetOfElement, LLVMTargetDataRef};
use inkwell::module::Module;
use typeart_asr::RealFormat;

use super::Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct IrType<'ctx>(pub(super) LLVMTypeRef, pub(super) PhantomData<&'ctx ()>);

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Void,
    Integer(u32),
    Real(RealFormat),
    Pointer,
    Struct,
    Array,
    Vector,
    Function,
    Other,
}

impl<'ctx> IrType<'ctx> {
    pub(super) fn new(raw: LLVMTypeRef) -> Self {
        Self(raw, PhantomData)
    }

    pub fn class(self) -> Class {
        // SAFETY: any type has a kind.
        match unsafe { LLVMGetTypeKind(self.0) } {
            LLVMVoidTypeKind => Class::Void,
            // SAFETY: it is an integer type.
            LLVMIntegerTypeKind => Class::Integer(unsafe { LLVMGetIntTypeWidth(self.0) }),
            LLVMHalfTypeKind => Class::Real(RealFormat::Half),
            LLVMBFloatTypeKind => Class::Real(RealFormat::BrainFloat),
            LLVMFloatTypeKind => Class::Real(RealFormat::Single),
            LLVMDoubleTypeKind => Class::Real(RealFormat::Double),
            LLVMX86_FP80TypeKind => Class::Real(RealFormat::Extended),
            LLVMFP128TypeKind => Class::Real(RealFormat::Quad),
            LLVMPointerTypeKind => Class::Pointer,
            LLVMStructTypeKind => Class::Struct,
            LLVMArrayTypeKind => Class::Array,
            LLVMVectorTypeKind => Class::Vector,
            LLVMFunctionTypeKind => Class::Function,
            _ => Class::Other,
        }
    }

    /// A struct's fields; an array's or vector's element; a function's result and then its parameters.
    pub fn parts(self) -> Vec<Self> {
        // SAFETY: any type has a list of contained types, and the vector has room for it.
        unsafe {
            let mut parts = vec![std::ptr::null_mut(); LLVMGetNumContainedTypes(self.0) as usize];
            LLVMGetSubtypes(self.0, parts.as_mut_ptr());
            parts.into_iter().map(Self::new).collect()
        }
    }

    /// The type of a struct's field with this index, or of any element of an array or vector.
    pub fn part(self, index: u64) -> Option<Self> {
        // SAFETY: each getter is given a type of its class and an index in range.
        unsafe {
            match self.class() {
                Class::Array | Class::Vector => Some(Self::new(LLVMGetElementType(self.0))),
                Class::Struct if index < LLVMCountStructElementTypes(self.0).into() => {
                    Some(Self::new(LLVMStructGetTypeAtIndex(self.0, index as u32)))
                }
                _ => None,
            }
        }
    }

    /// An array's element and length.
    pub fn array(self) -> Option<(Self, u64)> {
        // SAFETY: it is an array type.
        (self.class() == Class::Array)
            .then(|| unsafe { (Self::new(LLVMGetElementType(self.0)), LLVMGetArrayLength2(self.0)) })
    }

    /// What is left when all array dimensions are taken off.
    pub fn innermost(self) -> Self {
        self.array().map_or(self, |(element, _)| element.innermost())
    }

    pub fn holds_pointer(self) -> bool {
        self.class() == Class::Pointer || self.parts().into_iter().any(Self::holds_pointer)
    }

    pub fn is_ordinary_pointer(self) -> bool {
        // SAFETY: it is a pointer type.
        self.class() == Class::Pointer && unsafe { LLVMGetPointerAddressSpace(self.0) } == 0
    }

    pub fn is_variadic(self) -> bool {
        // SAFETY: it is a function type.
        self.class() == Class::Function && unsafe { LLVMIsFunctionVarArg(self.0) } != 0
    }

    pub fn struct_name(self) -> Option<Cow<'ctx, str>> {
        // SAFETY: it is a struct type, whose name is null or a C string that the context owns.
        unsafe {
            let name = (self.class() == Class::Struct).then(|| LLVMGetStructName(self.0))?;
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy())
        }
    }
}

#[derive(Clone, Copy)]
pub struct DataLayout<'ctx>(LLVMTargetDataRef, PhantomData<&'ctx ()>);

impl<'ctx> DataLayout<'ctx> {
    pub fn of(module: &Module<'ctx>) -> Self {
        // SAFETY: the module is live, and owns its layout.
        Self(unsafe { LLVMGetModuleDataLayout(module.as_mut_ptr()) }, PhantomData)
    }

    /// None for a type whose size is unknown or depends on the processor.
    pub fn size(self, ty: IrType<'ctx>) -> Option<u64> {
        fn is_fixed(ty: IrType<'_>) -> bool {
            // A struct holds only scalable vectors or none.
            ty.class() != Class::Other && ty.part(0).is_none_or(is_fixed)
        }
        // SAFETY: the type has a fixed size when it is measured.
        unsafe { (LLVMTypeIsSized(ty.0) != 0 && is_fixed(ty)).then(|| LLVMABISizeOfType(self.0, ty.0)) }
    }

    pub fn field_offset(self, record: IrType<'ctx>, index: u64) -> Option<u64> {
        record.part(index).filter(|_| record.class() == Class::Struct).and(self.size(record))?;
        // SAFETY: it is a struct with a size, which has that field.
        Some(unsafe { LLVMOffsetOfElement(self.0, record.0, index as u32) })
    }

    /// The bytes that a `getelementptr` adds, if its indices are constant.
    pub fn constant_offset(self, address: Value<'ctx>) -> Option<i64> {
        let mut ty = address.indexed_type()?;
        let mut offset = 0i64;
        for (position, index) in address.operands().skip(1).enumerate() {
            let index = index.integer()?;
            let outer = ty;
            if position > 0 {
                ty = outer.part(index.cast_unsigned())?;
            }
            let step = match self.field_offset(outer, index.cast_unsigned()).filter(|_| position > 0) {
                Some(field) => field.cast_signed(),
                None => index.wrapping_mul(self.size(ty)?.cast_signed()),
            };
            offset = offset.wrapping_add(step);
        }
        Some(offset)
    }

    /// The address that constant offsets were added to, and their sum.
    pub fn base_and_offset(self, mut address: Value<'ctx>) -> (Value<'ctx>, i64) {
        let mut total = 0i64;
        while let Some((base, offset)) = address.operand(0).zip(self.constant_offset(address)) {
            (address, total) = (base, total.wrapping_add(offset));
        }
        (address, total)
    }
}
