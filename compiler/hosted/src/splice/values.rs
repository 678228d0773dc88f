//! The operands of inserted statements: values that the module has, and the little arithmetic that passes do on them.
//!
//! None stands for a value that the runtime cannot be given, such as an address in another address space.

use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValue, BasicValueEnum, IntValue, PointerValue};
use inkwell::{AddressSpace, IntPredicate};
use typeart_asr::*;

use super::{Spliced, Splicer};
use crate::ir::offset_address;

/// Unwraps an operand, or gives up on the value that needs it.
macro_rules! known {
    ($operand:expr) => {
        match $operand {
            Some(value) => value,
            None => return Ok(Default::default()),
        }
    };
}
pub(super) use known;

impl<'ctx> Splicer<'_, 'ctx> {
    pub(super) fn integer(&mut self, expr: &Expr) -> Spliced<Option<IntValue<'ctx>>> {
        Ok(self.value(expr)?.and_then(|value| value.try_into().ok()))
    }

    fn pointer(&mut self, expr: &Expr) -> Spliced<Option<PointerValue<'ctx>>> {
        Ok(self.value(expr)?.and_then(|value| value.try_into().ok()))
    }

    /// Generates at the builder's position what the module does not have yet.
    pub(super) fn value(&mut self, expr: &Expr) -> Spliced<Option<BasicValueEnum<'ctx>>> {
        if let Some(origin) = self.origin(expr) {
            return Ok(origin.scalar());
        }
        Ok(Some(match &expr.kind {
            _ if let Some(number) = expr.integer_value() => known!(self.constant(number, expr.ty)),
            ExprKind::Block { result: Some(inner), .. } | ExprKind::Reinterpret(inner) => known!(self.value(inner)?),
            ExprKind::Load(place) => known!(self.load(place)?),
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => known!(self.address(place)?).into(),
            ExprKind::PointerOffset { pointer, index, backwards: false } if self.counts_bytes(expr.ty) => {
                let (pointer, bytes) = (known!(self.pointer(pointer)?), known!(self.integer(index)?));
                offset_address(&self.builder, pointer, bytes)?.into()
            }
            ExprKind::Function(symbol) => self.function_address(*symbol).into(),
            ExprKind::Convert(Convert { operand, .. }) => known!(self.conversion(operand, expr.ty)?),
            ExprKind::IntegerOp { operator: IntegerOperator::Multiply, left, right, .. } => {
                let (left, right) = (known!(self.integer(left)?), known!(self.integer(right)?));
                self.builder.build_int_mul(left, right, "")?.into()
            }
            ExprKind::IntegerOp { operator: IntegerOperator::Add, left, right, .. } => {
                let (left, right) = (known!(self.integer(left)?), known!(self.integer(right)?));
                self.builder.build_int_add(left, right, "")?.into()
            }
            ExprKind::IntegerCompare(relation, left, right) => {
                let predicate = predicate(*relation, self.is_signed(left.ty));
                let (left, right) = (known!(self.integer(left)?), known!(self.integer(right)?));
                self.builder.build_int_compare(predicate, left, right, "")?.into()
            }
            ExprKind::PointerCompare(relation, left, right) => {
                let (left, right) = (known!(self.pointer(left)?), known!(self.pointer(right)?));
                self.builder.build_int_compare(predicate(*relation, false), left, right, "")?.into()
            }
            ExprKind::Opaque(_) => return Ok(None),
            _ => return self.not_implemented("this kind of expression", expr.location),
        }))
    }

    pub(super) fn is_signed(&self, ty: TypeId) -> bool {
        self.unit.types.integer(ty).is_some_and(IntegerType::is_signed)
    }

    fn counts_bytes(&self, pointer: TypeId) -> bool {
        self.unit.types.pointee(pointer).is_some_and(|pointee| self.unit.types[pointee] == Type::Void)
    }

    fn scalar_type(&self, ty: TypeId) -> Option<BasicTypeEnum<'ctx>> {
        Some(match self.unit.types[ty] {
            Type::Pointer(_) => self.context.ptr_type(AddressSpace::default()).into(),
            Type::Bool => self.context.bool_type().into(),
            Type::Integer(integer) => {
                self.context.custom_width_int_type(u32::from(integer.bits).try_into().ok()?).ok()?.into()
            }
            _ => return None,
        })
    }

    fn constant(&self, number: i128, ty: TypeId) -> Option<BasicValueEnum<'ctx>> {
        match self.scalar_type(ty)? {
            BasicTypeEnum::IntType(ty) => {
                Some(ty.const_int_arbitrary_precision(&[number as u64, (number >> 64) as u64]).into())
            }
            ty => (number == 0).then(|| ty.const_zero()),
        }
    }

    fn load(&mut self, place: &Place) -> Spliced<Option<BasicValueEnum<'ctx>>> {
        if let PlaceKind::Variable(variable) = place.kind
            && !self.origins.addresses.contains_key(&variable)
        {
            return Ok(self.temporaries.get(&variable).copied());
        }
        let (address, ty) = (known!(self.address(place)?), known!(self.scalar_type(place.ty)));
        let value = self.builder.build_load(ty, address, "")?;
        // The place may be a member of a packed struct.
        value.as_instruction_value().map(|load| load.set_alignment(1));
        Ok(Some(value))
    }

    fn address(&mut self, place: &Place) -> Spliced<Option<PointerValue<'ctx>>> {
        match &place.kind {
            PlaceKind::Variable(variable) => {
                let address = known!(self.origins.addresses.get(variable).and_then(|address| address.scalar()));
                Ok(address.try_into().ok())
            }
            PlaceKind::Deref { pointer, .. } => self.pointer(pointer),
            _ => self.not_implemented("this kind of place", place.location),
        }
    }

    /// A pass may name a function of the C library that the module does not.
    fn function_address(&self, symbol: SymbolId) -> PointerValue<'ctx> {
        let Symbol { ty, .. } = self.unit.symbols[symbol];
        let name = self.unit.symbols[symbol].link_name();
        let function = self.module.get_function(name).unwrap_or_else(|| {
            let parameters = self.unit.types.function(ty).into_iter().flat_map(|function| &function.parameters);
            let parameters: Vec<_> = parameters.filter_map(|ty| self.scalar_type(*ty)).map(Into::into).collect();
            let ty = self.context.ptr_type(AddressSpace::default()).fn_type(&parameters, false);
            self.module.add_function(name, ty, None)
        });
        function.as_global_value().as_pointer_value()
    }

    fn conversion(&mut self, operand: &Expr, ty: TypeId) -> Spliced<Option<BasicValueEnum<'ctx>>> {
        Ok(Some(match (known!(self.value(operand)?), known!(self.scalar_type(ty))) {
            (value @ BasicValueEnum::PointerValue(_), BasicTypeEnum::PointerType(_)) => value,
            (BasicValueEnum::IntValue(value), BasicTypeEnum::IntType(ty)) => {
                self.builder.build_int_cast_sign_flag(value, ty, self.is_signed(operand.ty), "")?.into()
            }
            _ => return self.not_implemented("this conversion", operand.location),
        }))
    }
}

fn predicate(relation: Relation, signed: bool) -> IntPredicate {
    use IntPredicate::*;
    let (for_signed, for_unsigned) = match relation {
        Relation::Equal => (EQ, EQ),
        Relation::NotEqual => (NE, NE),
        Relation::Less => (SLT, ULT),
        Relation::LessOrEqual => (SLE, ULE),
        Relation::Greater => (SGT, UGT),
        Relation::GreaterOrEqual => (SGE, UGE),
    };
    if signed { for_signed } else { for_unsigned }
}
