//! Conversions between types.

use inkwell::values::InstructionOpcode as Op;
use inkwell::{FloatPredicate, IntPredicate};
use typeart_asr::{Convert, Expr, RealFormat, Type, TypeId};

use super::places::Slot;
use super::{Computed, FunctionLowering};
use crate::checks::Operation;
use crate::ir::{Ty, Value};
use crate::types::{element_of, is_signed};

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn convert(&mut self, expr: &'a Expr, convert: &'a Convert) -> Computed<'ctx> {
        let (from, to) = (convert.operand.ty, expr.ty);
        match self.types[to] {
            Type::Void => {
                self.discard(&convert.operand);
                return Computed::Nothing;
            }
            Type::Bool if !std::ptr::eq(self.bare_condition(expr), expr) => {
                return self.value(self.bare_condition(expr));
            }
            _ => {}
        }
        match (self.value(&convert.operand), &convert.checks) {
            (Computed::Complex(real, imaginary), _) => {
                let part = |value| self.convert_scalar(value, element_of(self.types, from), element_of(self.types, to));
                Computed::Complex(part(real), part(imaginary))
            }
            (operand, Some(checks)) => {
                self.locate(expr.location);
                let operation = Operation::Convert { operand: operand.scalar(), signed: is_signed(self.types, from) };
                Computed::Scalar(self.checked(expr, operation, checks))
            }
            (operand, None) => Computed::Scalar(self.convert_scalar(operand.scalar(), from, to)),
        }
    }

    fn convert_scalar(&self, value: Value<'ctx>, from: TypeId, to: TypeId) -> Value<'ctx> {
        let (ir, ty) = (self.ir, self.value_type(to));
        if let (&Type::Vector { length, .. }, false) = (&self.types[to], value.is_vector_value()) {
            let first = ir.with_lane(ir.poison(ty), ir.i32(0), value);
            return ir.shuffle(first, ir.poison(ty), std::iter::repeat_n(0, length as usize));
        }
        let (signed, zero) = (is_signed(self.types, from), || value.get_type().const_zero());
        match (&self.types[self.types.lane(from)], &self.types[self.types.lane(to)]) {
            (Type::Bool, Type::Bool) | (Type::Pointer(_), Type::Pointer(_)) => value,
            (Type::Real(_), Type::Bool) => self.fast(ir.compare_reals(FloatPredicate::UNE, value, zero())),
            (_, Type::Bool) => ir.compare(IntPredicate::NE, value, zero()),
            (Type::Real(_), Type::Real(_)) => self.resize_real(value, ty),
            (Type::Real(_), _) => ir.cast(if is_signed(self.types, to) { Op::FPToSI } else { Op::FPToUI }, value, ty),
            (_, Type::Real(_)) => ir.cast(if signed { Op::SIToFP } else { Op::UIToFP }, value, ty),
            (Type::Pointer(_), _) => ir.cast(Op::PtrToInt, value, ty),
            (_, Type::Pointer(_)) => ir.cast(Op::IntToPtr, ir.resize(value, ir.int_type(64), signed), ty),
            _ => ir.resize(value, ty, signed),
        }
    }

    pub(super) fn resize_real(&self, value: Value<'ctx>, ty: Ty<'ctx>) -> Value<'ctx> {
        let ir = self.ir;
        match ir.bits_of(value.get_type()).cmp(&ir.bits_of(ty)) {
            _ if value.get_type() == ty => value,
            std::cmp::Ordering::Less => self.fast(ir.cast(Op::FPExt, value, ty)),
            std::cmp::Ordering::Greater => self.fast(ir.cast(Op::FPTrunc, value, ty)),
            // Neither format of 16 bits contains the other.
            std::cmp::Ordering::Equal => {
                let single = ir.real_type(RealFormat::Single);
                let wide =
                    if let Ty::VectorType(vector) = ty { ir.vector_type(single, vector.get_size()) } else { single };
                self.resize_real(self.resize_real(value, wide), ty)
            }
        }
    }

    pub(super) fn reinterpret(&mut self, operand: &'a Expr, to: TypeId) -> Value<'ctx> {
        let (ir, value, ty) = (self.ir, self.scalar(operand), self.value_type(to));
        let has_pointer = value.is_pointer_value() || ty.is_pointer_type();
        if !has_pointer && ir.bits_of(value.get_type()) == ir.bits_of(ty) {
            return ir.cast(Op::BitCast, value, ty);
        }
        let align = self.types.align_of(operand.ty).max(self.types.align_of(to));
        let bytes = self.allocate(ir.bytes_type(self.size(to)), align, "");
        ir.clear(bytes, 0, self.size(to));
        self.store_scalar(Slot::untyped(bytes, operand.ty), value);
        self.load_scalar(Slot::untyped(bytes, to))
    }
}
