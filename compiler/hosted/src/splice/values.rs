//! The operands of inserted statements: values that the module has, and the arithmetic that passes do on them.
//!
//! None stands for a value that the runtime cannot be given, such as an address in another address space.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::types::{BasicType, BasicTypeEnum, FunctionType as LlvmFunctionType};
use inkwell::values::{BasicValue, BasicValueEnum, IntValue, PointerValue};
use inkwell::{AddressSpace, IntPredicate};
use typeart_asr::*;

use super::{Spliced, Splicer};
use crate::ir::offset_address;

/// Unwraps an operand, or gives up on the value that needs it. A statement that gives up is counted as dropped.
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
            ExprKind::PointerOffset { pointer, index, backwards: false } => {
                let start = known!(self.pointer(pointer)?);
                known!(self.moved(start, index, known!(self.unit.types.pointee(expr.ty)))?).into()
            }
            ExprKind::Call(call) => known!(known!(self.call(call, expr)?).try_as_basic_value().basic()),
            ExprKind::Function(symbol) => self.function_address(*symbol).into(),
            ExprKind::Convert(Convert { operand, .. }) => known!(self.conversion(operand, expr.ty)?),
            ExprKind::IntegerOp { operator, left, right, .. } => {
                let (left, right) = (known!(self.integer(left)?), known!(self.integer(right)?));
                self.arithmetic(left, *operator, right, self.is_signed(expr.ty))?.into()
            }
            ExprKind::Not(operand) => {
                let operand = known!(self.integer(operand)?);
                self.builder.build_not(operand, "")?.into()
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) if is_harmless(right) => {
                let operator =
                    if let ExprKind::And(..) = expr.kind { IntegerOperator::And } else { IntegerOperator::Or };
                let (left, right) = (known!(self.integer(left)?), known!(self.integer(right)?));
                self.arithmetic(left, operator, right, false)?.into()
            }
            ExprKind::Conditional { condition, then, otherwise } if is_harmless(then) && is_harmless(otherwise) => {
                let condition = known!(self.integer(condition)?);
                let (then, otherwise) = (known!(self.value(then)?), known!(self.value(otherwise)?));
                self.builder.build_select(condition, then, otherwise, "")?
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

    fn arithmetic(
        &self,
        left: IntValue<'ctx>,
        operator: IntegerOperator,
        right: IntValue<'ctx>,
        signed: bool,
    ) -> Spliced<IntValue<'ctx>> {
        let builder = &self.builder;
        let right = builder.build_int_cast_sign_flag(right, left.get_type(), false, "")?;
        Ok(match operator {
            IntegerOperator::Add => builder.build_int_add(left, right, ""),
            IntegerOperator::Subtract => builder.build_int_sub(left, right, ""),
            IntegerOperator::Multiply => builder.build_int_mul(left, right, ""),
            IntegerOperator::Divide if signed => builder.build_int_signed_div(left, right, ""),
            IntegerOperator::Divide => builder.build_int_unsigned_div(left, right, ""),
            IntegerOperator::Remainder if signed => builder.build_int_signed_rem(left, right, ""),
            IntegerOperator::Remainder => builder.build_int_unsigned_rem(left, right, ""),
            IntegerOperator::ShiftLeft => builder.build_left_shift(left, right, ""),
            IntegerOperator::ShiftRight => builder.build_right_shift(left, right, signed, ""),
            IntegerOperator::And => builder.build_and(left, right, ""),
            IntegerOperator::Or => builder.build_or(left, right, ""),
            IntegerOperator::Xor => builder.build_xor(left, right, ""),
        }?)
    }

    /// `start`, so many objects of the type `element` on; bytes for `void`.
    fn moved(
        &mut self,
        start: PointerValue<'ctx>,
        index: &Expr,
        element: TypeId,
    ) -> Spliced<Option<PointerValue<'ctx>>> {
        let (long, number) = (self.context.i64_type(), known!(self.integer(index)?));
        let number = self.builder.build_int_cast_sign_flag(number, long, self.is_signed(index.ty), "")?;
        let bytes = match self.unit.types.size_of(element) {
            None | Some(1) => number,
            Some(size) => self.builder.build_int_mul(number, long.const_int(size, false), "")?,
        };
        Ok(Some(offset_address(&self.builder, start, bytes)?))
    }

    /// `None` unless all parameters and the result are scalars that an inserted call can pass.
    pub(super) fn function_type(&self, signature: &FunctionType) -> Option<LlvmFunctionType<'ctx>> {
        let parameters = signature.parameters.iter().map(|ty| self.scalar_type(*ty).map(Into::into));
        let parameters = parameters.collect::<Option<Vec<_>>>()?;
        Some(match self.unit.types[signature.result] {
            Type::Void => self.context.void_type().fn_type(&parameters, signature.variadic),
            _ => self.scalar_type(signature.result)?.fn_type(&parameters, signature.variadic),
        })
    }

    pub(super) fn scalar_type(&self, ty: TypeId) -> Option<BasicTypeEnum<'ctx>> {
        Some(match self.unit.types[ty] {
            Type::Pointer(_) => self.context.ptr_type(AddressSpace::default()).into(),
            Type::Bool => self.context.bool_type().into(),
            Type::Real(RealFormat::Single) => self.context.f32_type().into(),
            Type::Real(RealFormat::Double) => self.context.f64_type().into(),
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
            && !self.storage.contains_key(&variable)
            && (self.temporaries.contains_key(&variable) || !self.is_inserted(variable))
        {
            return Ok(self.temporaries.get(&variable).copied().flatten());
        }
        let (address, ty) = (known!(self.address(place)?), known!(self.scalar_type(place.ty)));
        let value = self.builder.build_load(ty, address, "")?;
        // The place may be a member of a packed struct.
        value.as_instruction_value().map(|load| load.set_alignment(1));
        Ok(Some(value))
    }

    pub(super) fn address(&mut self, place: &Place) -> Spliced<Option<PointerValue<'ctx>>> {
        match &place.kind {
            PlaceKind::Variable(variable) if self.is_inserted(*variable) => self.storage(*variable),
            PlaceKind::Variable(variable) => {
                let address = known!(self.origins.addresses.get(variable).and_then(|address| address.scalar()));
                Ok(address.try_into().ok())
            }
            PlaceKind::Deref { pointer, .. } => self.pointer(pointer),
            PlaceKind::Member(record, field) if place.bit_field(&self.unit.types).is_none() => {
                let offset =
                    self.context.i64_type().const_int(self.unit.types.fields(record.ty)[*field as usize].offset, false);
                let start = known!(self.address(record)?);
                Ok(Some(offset_address(&self.builder, start, offset)?))
            }
            PlaceKind::Element(array, index) => {
                let start = known!(self.address(array)?);
                self.moved(start, index, place.ty)
            }
            _ => self.not_implemented("this kind of place", place.location),
        }
    }

    /// A pass may name a function that the module does not.
    pub(super) fn function_address(&self, symbol: SymbolId) -> PointerValue<'ctx> {
        let symbol = &self.unit.symbols[symbol];
        let function = self.module.get_function(symbol.link_name()).unwrap_or_else(|| {
            let ty = self.unit.types.function(symbol.ty).and_then(|signature| self.function_type(signature));
            let ty = ty.unwrap_or_else(|| self.context.void_type().fn_type(&[], true));
            let function = self.module.add_function(symbol.link_name(), ty, None);
            let traits = if let SymbolKind::Function(function) = &symbol.kind { &function.traits[..] } else { &[] };
            for &(name, value) in traits.iter().flat_map(attributes) {
                let attribute = self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value);
                function.add_attribute(AttributeLoc::Function, attribute);
            }
            function
        });
        function.as_global_value().as_pointer_value()
    }

    fn conversion(&mut self, operand: &Expr, ty: TypeId) -> Spliced<Option<BasicValueEnum<'ctx>>> {
        Ok(Some(match (known!(self.value(operand)?), known!(self.scalar_type(ty))) {
            (value @ BasicValueEnum::PointerValue(_), BasicTypeEnum::PointerType(_)) => value,
            (BasicValueEnum::IntValue(value), BasicTypeEnum::IntType(ty)) => {
                self.builder.build_int_cast_sign_flag(value, ty, self.is_signed(operand.ty), "")?.into()
            }
            (BasicValueEnum::PointerValue(value), BasicTypeEnum::IntType(ty)) if ty.get_bit_width() > 1 => {
                self.builder.build_ptr_to_int(value, ty, "")?.into()
            }
            (BasicValueEnum::IntValue(value), BasicTypeEnum::PointerType(ty))
                if !self.is_signed(operand.ty) || value.get_type().get_bit_width() == 64 =>
            {
                self.builder.build_int_to_ptr(value, ty, "")?.into()
            }
            _ => return self.not_implemented("this conversion", operand.location),
        }))
    }
}

/// Whether the expression can be evaluated even where the program would not, so that it needs no branch.
fn is_harmless(expr: &Expr) -> bool {
    struct Harm(bool);
    impl<'a> Visitor<'a> for Harm {
        fn expr(&mut self, expr: &'a Expr) {
            use IntegerOperator::{Divide, Remainder};
            match &expr.kind {
                _ if expr.lifted.is_some() => {}
                ExprKind::Load(place) => self.0 |= !matches!(place.kind, PlaceKind::Variable(_)),
                ExprKind::Call(_)
                | ExprKind::Block { .. }
                | ExprKind::IntegerOp { operator: Divide | Remainder, .. } => self.0 = true,
                _ => expr.walk(self),
            }
        }
    }
    let mut harm = Harm(false);
    harm.expr(expr);
    !harm.0
}

fn attributes(function_trait: &FunctionTrait) -> &'static [(&'static str, u64)] {
    match function_trait {
        FunctionTrait::NoReturn => &[("noreturn", 0)],
        FunctionTrait::NoUnwind => &[("nounwind", 0)],
        FunctionTrait::Leaf => &[("nocallback", 0)],
        FunctionTrait::Cold => &[("cold", 0)],
        FunctionTrait::Pure => &[("memory", typeart_llvm::READS_ALL_MEMORY), ("nounwind", 0), ("willreturn", 0)],
        _ => &[],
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
