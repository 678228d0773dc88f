//! Conversions. One that the source left implicit stays so where C makes it by itself.

use typeart_asr::*;

use crate::Printer;
use crate::literals;
use crate::value::Value;

/// The operand of a conversion that the source does not show and that nothing checks.
fn implicitly_converted(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Convert(Convert { operand, explicit: false, checks: None }) => Some(operand),
        _ => None,
    }
}

impl<'a> Printer<'a> {
    /// Whether C computes in the second type when an operator gets one operand of each.
    pub(crate) fn widens(&self, from: TypeId, to: TypeId) -> bool {
        match (&self.types[from], &self.types[to]) {
            _ if from == to => true,
            (Type::Bool, Type::Integer(to)) => to.bits >= 32,
            (Type::Integer(from), Type::Integer(to)) => from.bits < to.bits && to.bits >= 32,
            (Type::Bool | Type::Integer(_), Type::Real(to)) => to.bytes() >= 4,
            (Type::Real(from), Type::Real(to)) => from.bytes() < to.bytes(),
            _ => false,
        }
    }

    /// For an index, which may have any integer type.
    pub(crate) fn without_widening(&self, index: &'a Expr) -> &'a Expr {
        let keeps_value = |operand: &&Expr| match (self.types.integer(operand.ty), self.types.integer(index.ty)) {
            (Some(from), Some(to)) => from.bits < to.bits && (to.is_signed() || !from.is_signed()),
            _ => false,
        };
        implicitly_converted(index).filter(keeps_value).unwrap_or(index)
    }

    /// For an operand that the operator promotes to `int`.
    pub(crate) fn without_promotion(&self, expr: &'a Expr) -> &'a Expr {
        let is_int = self.types.integer(expr.ty) == Some(IntegerType::plain(Signedness::Signed, 32));
        implicitly_converted(expr).filter(|operand| is_int && self.widens(operand.ty, expr.ty)).unwrap_or(expr)
    }

    /// For the operands of an operator that brings them to their common type.
    pub(crate) fn without_balancing(&self, left: &'a Expr, right: &'a Expr) -> [&'a Expr; 2] {
        let bare = |expr: &'a Expr| implicitly_converted(expr).filter(|operand| self.widens(operand.ty, expr.ty));
        match (bare(left), bare(right)) {
            (Some(left), None) => [left, right],
            (None, Some(right)) => [left, right],
            _ => [left, right].map(|operand| self.without_promotion(operand)),
        }
    }

    /// For a value that is assigned, returned, or passed to a parameter.
    pub(crate) fn as_assigned(&self, expr: &'a Expr) -> &'a Expr {
        let is_number = |ty: TypeId| matches!(self.types[ty], Type::Bool | Type::Integer(_) | Type::Real(_));
        let is_implied = |operand: &&Expr| match [operand.ty, expr.ty].map(|ty| self.types.pointee(ty)) {
            [Some(from), Some(to)] => {
                let pointees = [&self.types[from], &self.types[to]];
                pointees.contains(&&Type::Void) && !pointees.iter().any(|it| matches!(it, Type::Function(_)))
            }
            _ => is_number(operand.ty) && is_number(expr.ty),
        };
        implicitly_converted(expr).filter(is_implied).unwrap_or(expr)
    }

    pub(crate) fn convert(&mut self, Convert { operand, explicit, checks }: &'a Convert, ty: TypeId) -> Value {
        if let Some(checks) = checks {
            return self.checked_conversion(operand, ty, checks);
        }
        if self.types[ty] == Type::Void {
            self.evaluate(operand);
            return Value::nothing();
        }
        let name = self.type_name(ty);
        let number = operand.integer_value().filter(|_| matches!(operand.kind, ExprKind::Literal));
        match (&self.types[operand.ty], &self.types[ty]) {
            (Type::Integer(_), &Type::Integer(to)) if let Some(number) = number.filter(|_| !explicit) => {
                literals::integer(to.wrap(number), to)
            }
            (_, Type::Pointer(_)) if number == Some(0) => Value::atom("0").cast(&name),
            (Type::Bool, &Type::Integer(to)) if to == IntegerType::plain(Signedness::Signed, 32) => self.expr(operand),
            (Type::Pointer(_), Type::Integer(integer)) | (Type::Integer(integer), Type::Pointer(_))
                if integer.bits != 64 =>
            {
                self.expr(operand).cast("unsigned long").cast(&name)
            }
            (Type::Pointer(_), Type::Pointer(_)) => self.expr(self.without_pointer_casts(operand)).cast(&name),
            (Type::Vector { .. }, _) => {
                Value::atom("__builtin_convertvector").called_with([self.expr(operand), Value::atom(name)])
            }
            (_, &Type::Vector { length, .. }) => {
                let lane = self.repeatable_values([&**operand]).remove(0);
                self.vector(vec![lane; length as usize], ty)
            }
            _ => self.expr(operand).cast(&name),
        }
    }

    fn without_pointer_casts(&self, mut pointer: &'a Expr) -> &'a Expr {
        while let ExprKind::Convert(Convert { operand, .. }) = &pointer.kind
            && self.types.pointee(operand.ty).is_some()
        {
            pointer = operand;
        }
        pointer
    }

    pub(crate) fn reinterpret(&mut self, operand: &'a Expr, ty: TypeId) -> Value {
        let value = self.expr(operand);
        if [operand.ty, ty].iter().all(|&ty| matches!(self.types[ty], Type::Vector { .. })) {
            return value.cast(&self.type_name(ty));
        }
        let (from, to) = (self.declaration(operand.ty, "", "from"), self.declaration(ty, "", "to"));
        same_bytes(value, &from, &to)
    }
}

/// Reads a value under another type. `from` and `to` declare members of these names.
pub(crate) fn same_bytes(value: Value, from: &str, to: &str) -> Value {
    value.inside(&format!("(union {{ {from}; {to}; }}){{"), "}.to")
}
