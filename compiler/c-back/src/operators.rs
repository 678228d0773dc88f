//! Arithmetic and comparisons that nothing checks.

use typeart_asr::*;

use crate::Printer;
use crate::types::{name_as, wrapping_name};
use crate::value::Value;

pub(crate) fn integer_symbol(operator: IntegerOperator) -> &'static str {
    use IntegerOperator::*;
    match operator {
        Add => "+",
        Subtract => "-",
        Multiply => "*",
        Divide => "/",
        Remainder => "%",
        ShiftLeft => "<<",
        ShiftRight => ">>",
        And => "&",
        Or => "|",
        Xor => "^",
    }
}

pub(crate) fn real_symbol(operator: RealOperator) -> &'static str {
    match operator {
        RealOperator::Add => "+",
        RealOperator::Subtract => "-",
        RealOperator::Multiply => "*",
        RealOperator::Divide => "/",
    }
}

fn is_shift(operator: IntegerOperator) -> bool {
    matches!(operator, IntegerOperator::ShiftLeft | IntegerOperator::ShiftRight)
}

impl<'a> Printer<'a> {
    /// Whether C's operator would promote the type, or leave undefined what must wrap.
    pub(crate) fn needs_casts(&self, operator: IntegerOperator, overflow: Overflow, ty: TypeId) -> bool {
        use IntegerOperator::*;
        let must_wrap = overflow == Overflow::Wraps && matches!(operator, Add | Subtract | Multiply);
        self.types.integer(ty).is_some_and(|integer| integer.bits < 32)
            || must_wrap && self.types.integer(self.types.lane(ty)).is_some_and(IntegerType::is_signed)
    }

    /// The unsigned twin of an integer or vector type.
    fn wrapping_type(&mut self, ty: TypeId) -> String {
        match (&self.types[ty], self.types.integer(self.types.lane(ty))) {
            (&Type::Vector { length, .. }, Some(lane)) => {
                self.vector_type(&name_as(Signedness::Unsigned, lane), length, ty)
            }
            (_, integer) => integer.map(wrapping_name).unwrap_or_default(),
        }
    }

    pub(crate) fn integer_operation(
        &mut self,
        operator: IntegerOperator,
        left: &'a Expr,
        right: &'a Expr,
        overflow: Overflow,
    ) -> Value {
        if self.needs_casts(operator, overflow, left.ty) {
            let operands = self.pair(left, right);
            return self.wrapping(operator, operands, left.ty);
        }
        let [left, right] = match is_shift(operator) {
            true => [left, right].map(|operand| self.without_promotion(operand)),
            false => self.without_balancing(left, right),
        };
        let [left, right] = self.pair(left, right);
        left.binary(integer_symbol(operator), right)
    }

    /// The low bits of the exact result.
    pub(crate) fn wrapping(&mut self, operator: IntegerOperator, [left, right]: [Value; 2], ty: TypeId) -> Value {
        use IntegerOperator::*;
        let (name, unsigned) = (self.type_name(ty), self.wrapping_type(ty));
        let symbol = integer_symbol(operator);
        match operator {
            _ if name == unsigned => left.binary(symbol, right),
            Add | Subtract | Multiply => left.cast(&unsigned).binary(symbol, right.cast(&unsigned)).cast(&name),
            ShiftLeft => left.cast(&unsigned).binary(symbol, right).cast(&name),
            Divide | Remainder | ShiftRight | And | Or | Xor => left.binary(symbol, right).cast(&name),
        }
    }

    pub(crate) fn integer_unary(
        &mut self,
        operator: IntegerUnaryOperator,
        operand: &'a Expr,
        overflow: Overflow,
    ) -> Value {
        let (symbol, like) = match operator {
            IntegerUnaryOperator::Negate => ("-", IntegerOperator::Subtract),
            IntegerUnaryOperator::Complement => ("~", IntegerOperator::Xor),
        };
        let is_small_number = operand.integer_value().is_some_and(|number| number >= 0);
        let overflow = if is_small_number { Overflow::Undefined } else { overflow };
        if !self.needs_casts(like, overflow, operand.ty) {
            return self.expr(self.without_promotion(operand)).prefixed(symbol);
        }
        let (name, unsigned) = (self.type_name(operand.ty), self.wrapping_type(operand.ty));
        self.expr(operand).cast(&unsigned).prefixed(symbol).cast(&name)
    }

    pub(crate) fn real_operation(
        &mut self,
        operator: RealOperator,
        left: &'a Expr,
        right: &'a Expr,
        ty: TypeId,
    ) -> Value {
        if let (RealOperator::Divide, &Type::Complex(part)) = (operator, &self.types[right.ty])
            && self.types.integer(part).is_some()
        {
            // Compilers differ in where they round a quotient of complex integers.
            let mut values = self.repeatable_values([left, right]);
            let (conjugate, name) = (values[1].clone().prefixed("~"), self.type_name(ty));
            let [dividend, norm] = [(); 2].map(|()| values.remove(0).binary("*", conjugate.clone()).cast(&name));
            let (dividend, norm) = (self.kept(dividend, ty), self.kept(norm.prefixed("__real__ "), part));
            let parts =
                ["__real__ ", "__imag__ "].map(|part| dividend.clone().prefixed(part).binary("/", norm.clone()));
            return self.complex(parts, ty);
        }
        let [left, right] = self.without_balancing(left, right);
        let [left, right] = self.pair(left, right);
        let result = left.binary(real_symbol(operator), right);
        if self.is_computed_wider(ty) { result.cast(&self.type_name(ty)) } else { result }
    }

    /// Whether a compiler may keep more bits of a result than this type has.
    pub(crate) fn is_computed_wider(&self, ty: TypeId) -> bool {
        match self.types[ty] {
            Type::Complex(part) => self.is_computed_wider(part),
            Type::Real(_) | Type::Integer(_) => self.types.size_of(ty) < Some(4),
            _ => false,
        }
    }

    pub(crate) fn complex(&mut self, [real, imaginary]: [Value; 2], ty: TypeId) -> Value {
        match self.types[ty] {
            Type::Complex(part) if self.types.integer(part).is_some() => {
                real.binary("+", imaginary.binary("*", Value::atom("1i"))).cast(&self.type_name(ty))
            }
            _ => Value::atom("__builtin_complex").called_with([real, imaginary]),
        }
    }

    pub(crate) fn comparison(&mut self, relation: Relation, left: &'a Expr, right: &'a Expr, ty: TypeId) -> Value {
        let symbol = match relation {
            Relation::Equal => "==",
            Relation::NotEqual => "!=",
            Relation::Less => "<",
            Relation::LessOrEqual => "<=",
            Relation::Greater => ">",
            Relation::GreaterOrEqual => ">=",
        };
        let [left, right] = self.without_balancing(left, right);
        let [left, right] = self.pair(left, right);
        let result = left.binary(symbol, right);
        if self.types[ty] == Type::Bool { result } else { result.cast(&self.type_name(ty)) }
    }

    /// ISO C has no arithmetic on a pointer to `void` or to a function.
    pub(crate) fn steps_in_bytes(&self, pointer: TypeId) -> bool {
        self.types.pointee(pointer).is_some_and(|pointee| self.types.size_of(pointee).is_none())
    }

    pub(crate) fn pointer_offset(&mut self, pointer: &'a Expr, index: &'a Expr, backwards: bool) -> Value {
        let [start, steps] = self.pair(pointer, self.without_widening(index));
        let symbol = if backwards { "-" } else { "+" };
        if self.steps_in_bytes(pointer.ty) {
            return start.cast("char *").binary(symbol, steps).cast(&self.type_name(pointer.ty));
        }
        start.binary(symbol, steps)
    }

    pub(crate) fn pointer_distance(&mut self, left: &'a Expr, right: &'a Expr) -> Value {
        let in_bytes = self.steps_in_bytes(left.ty);
        let [left, right] =
            self.pair(left, right).map(|pointer| if in_bytes { pointer.cast("char *") } else { pointer });
        left.binary("-", right)
    }

    pub(crate) fn vector(&mut self, lanes: Vec<Value>, ty: TypeId) -> Value {
        Value::list(lanes).inside(&format!("(({}){{", self.type_name(ty)), "})")
    }

    pub(crate) fn shuffle(&mut self, first: &'a Expr, second: &'a Expr, lanes: &[i32], ty: TypeId) -> Value {
        let Type::Vector { length, .. } = self.types[first.ty] else { return self.refuse("a shuffle of this type") };
        let sources = self.repeatable_values([first, second]);
        let pick = |&lane: &i32| {
            let lane = lane.max(0).unsigned_abs();
            sources[(lane / length) as usize].clone().suffixed(&format!("[{}]", lane % length))
        };
        self.vector(lanes.iter().map(pick).collect(), ty)
    }
}
