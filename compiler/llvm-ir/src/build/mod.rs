//! Building IR: inkwell with one type for all values, and the few operations that inkwell lacks.
//!
//! ASR is already type-checked, and most of its operators work on scalars and vectors alike, so inkwell's classes of
//! values would only have to be told apart and joined again at every step.
//!
//! Every raw handle below comes from a live inkwell object of the one context.

mod debug;
mod globals;
mod instructions;
mod memory;

use std::num::NonZeroU32;

use inkwell::AddressSpace;
use inkwell::attributes::Attribute;
use inkwell::builder::Builder;
use inkwell::context::ContextRef;
use inkwell::llvm_sys::core::{
    LLVMArrayType2, LLVMConstDataArray, LLVMConstFPFromBits, LLVMGetPoison, LLVMIsNull, LLVMVectorType,
};
use inkwell::llvm_sys::prelude::{LLVMTypeRef, LLVMValueRef};
use inkwell::llvm_sys::target::{
    LLVMABIAlignmentOfType, LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMSizeOfTypeInBits,
};
use inkwell::module::Module;
use inkwell::types::{AnyType, AsTypeRef, BasicTypeEnum};
use inkwell::values::{AsValueRef, BasicMetadataValueEnum, BasicValueEnum, MetadataValue};
use typeart_asr::RealFormat;

pub use debug::{DebugBuilder, Member, Node, Source};
pub use globals::{replace_initialiser, resolve_locally};
pub use instructions::{built, erase, is_unused, predecessors, produced_by, set_fast_math};
pub use memory::{Address, Bounds};

pub type Value<'ctx> = BasicValueEnum<'ctx>;
pub type Ty<'ctx> = BasicTypeEnum<'ctx>;

/// Makes types and constants in a module, and instructions at a builder's position.
#[derive(Clone, Copy)]
pub struct Ir<'a, 'ctx> {
    pub context: ContextRef<'ctx>,
    pub module: &'a Module<'ctx>,
    pub builder: &'a Builder<'ctx>,
}

impl<'a, 'ctx> Ir<'a, 'ctx> {
    pub fn new(module: &'a Module<'ctx>, builder: &'a Builder<'ctx>) -> Self {
        Self { context: module.get_context(), module, builder }
    }

    pub fn int_type(self, bits: u32) -> Ty<'ctx> {
        let bits = NonZeroU32::new(bits).unwrap_or(NonZeroU32::MIN);
        self.context.custom_width_int_type(bits).expect("no integer of ASR is too wide for LLVM").into()
    }

    pub fn pointer_type(self) -> Ty<'ctx> {
        self.context.ptr_type(AddressSpace::default()).into()
    }

    pub fn real_type(self, format: RealFormat) -> Ty<'ctx> {
        match format {
            RealFormat::Half => self.context.f16_type(),
            RealFormat::BrainFloat => self.context.bf16_type(),
            RealFormat::Single => self.context.f32_type(),
            RealFormat::Double => self.context.f64_type(),
            RealFormat::Extended => self.context.x86_f80_type(),
            RealFormat::Quad => self.context.f128_type(),
        }
        .into()
    }

    pub fn array_type(self, element: Ty<'ctx>, length: u64) -> Ty<'ctx> {
        // SAFETY: any basic type can be an element, and an array is a basic type.
        unsafe { Ty::new(LLVMArrayType2(element.as_type_ref(), length)) }
    }

    pub fn bytes_type(self, length: u64) -> Ty<'ctx> {
        self.array_type(self.int_type(8), length)
    }

    pub fn vector_type(self, lane: Ty<'ctx>, length: u32) -> Ty<'ctx> {
        // SAFETY: the verifier allows only integers and reals as lanes, and at least one.
        unsafe { Ty::new(LLVMVectorType(lane.as_type_ref(), length)) }
    }

    pub fn struct_type(self, members: &[Ty<'ctx>]) -> Ty<'ctx> {
        self.context.struct_type(members, false).into()
    }

    /// The distance between two elements of an array.
    pub fn size_of(self, ty: Ty<'ctx>) -> u64 {
        // SAFETY: no opaque struct is ever made here, so every type has a size.
        unsafe { LLVMABISizeOfType(LLVMGetModuleDataLayout(self.module.as_mut_ptr()), ty.as_type_ref()) }
    }

    /// Without the padding behind it.
    pub fn bits_of(self, ty: Ty<'ctx>) -> u64 {
        // SAFETY: as in `size_of`.
        unsafe { LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(self.module.as_mut_ptr()), ty.as_type_ref()) }
    }

    pub fn align_of(self, ty: Ty<'ctx>) -> u32 {
        // SAFETY: as in `size_of`.
        unsafe { LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(self.module.as_mut_ptr()), ty.as_type_ref()) }
    }

    /// `value`, cut or sign-extended to the integer type.
    pub fn integer(self, ty: Ty<'ctx>, value: i128) -> Value<'ctx> {
        let ty = ty.into_int_type();
        let [low, high] = words(value.cast_unsigned());
        let sign = (value >> 127) as u64;
        ty.const_int_arbitrary_precision(&[low, high, sign]).into()
    }

    pub fn i1(self, value: bool) -> Value<'ctx> {
        self.context.bool_type().const_int(value.into(), false).into()
    }

    pub fn i32(self, value: u32) -> Value<'ctx> {
        self.context.i32_type().const_int(value.into(), false).into()
    }

    pub fn i64(self, value: u64) -> Value<'ctx> {
        self.context.i64_type().const_int(value, false).into()
    }

    pub fn real_from_bits(self, ty: Ty<'ctx>, bits: u128) -> Value<'ctx> {
        // SAFETY: the type is a real one, and none has more bits than the two words.
        unsafe { Value::new(LLVMConstFPFromBits(ty.into_float_type().as_type_ref(), words(bits).as_ptr())) }
    }

    pub fn poison(self, ty: Ty<'ctx>) -> Value<'ctx> {
        // SAFETY: every basic type has a poison value.
        unsafe { Value::new(LLVMGetPoison(ty.as_type_ref())) }
    }

    /// All `elements` are constants of the type `element`.
    pub fn constant_array(self, element: Ty<'ctx>, elements: &[Value<'ctx>]) -> Value<'ctx> {
        crate::constant_array(element, elements).into()
    }

    /// An array of integers of 1, 2, 4 or 8 bytes.
    pub fn constant_data(self, element_bytes: u32, bytes: &[u8]) -> Value<'ctx> {
        assert!(matches!(element_bytes, 1 | 2 | 4 | 8) && bytes.len().is_multiple_of(element_bytes as usize));
        let element = self.int_type(element_bytes * 8).as_type_ref();
        // SAFETY: LLVM keeps integers of these widths as data, and copies the bytes.
        unsafe { Value::new(LLVMConstDataArray(element, bytes.as_ptr().cast(), bytes.len())) }
    }

    pub fn attribute(self, name: &str, value: u64) -> Attribute {
        self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
    }

    pub fn type_attribute(self, name: &str, ty: Ty<'ctx>) -> Attribute {
        self.context.create_type_attribute(Attribute::get_named_enum_kind_id(name), ty.as_any_type_enum())
    }

    pub fn node(self, operands: &[BasicMetadataValueEnum<'ctx>]) -> MetadataValue<'ctx> {
        self.context.metadata_node(operands)
    }

    pub fn text(self, text: &str) -> BasicMetadataValueEnum<'ctx> {
        self.context.metadata_string(text).into()
    }
}

/// Whether this is a constant whose bits are all zero.
pub fn is_zero(value: Value<'_>) -> bool {
    // SAFETY: it takes any value.
    unsafe { LLVMIsNull(value.as_value_ref()) != 0 }
}

fn words(value: u128) -> [u64; 2] {
    [value as u64, (value >> 64) as u64]
}

fn raw_values(values: &[Value<'_>]) -> Vec<LLVMValueRef> {
    values.iter().map(AsValueRef::as_value_ref).collect()
}

fn raw_types(types: &[Ty<'_>]) -> Vec<LLVMTypeRef> {
    types.iter().map(AsTypeRef::as_type_ref).collect()
}
