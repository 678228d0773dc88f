//! The rules of arithmetic, comparisons and conversions.

use super::{Checked, Class, Verifier};
use crate::*;

impl Verifier<'_> {
    /// The operands and the result have one type, of this class.
    pub(super) fn uniform(&mut self, operands: &[&Expr], ty: TypeId, class: Class) -> Checked {
        self.is("the operation", ty, class)?;
        operands.iter().try_for_each(|operand| self.typed("an operand", operand, ty))
    }

    pub(super) fn integer_operation(
        &mut self,
        operator: IntegerOperator,
        left: &Expr,
        right: &Expr,
        ty: TypeId,
    ) -> Checked {
        let is_shift = matches!(operator, IntegerOperator::ShiftLeft | IntegerOperator::ShiftRight);
        if is_shift && self.types.integer(ty).is_some() {
            self.typed("an operand", left, ty)?;
            self.operand("a shift's amount", right, Class::Integer)
        } else {
            self.uniform(&[left, right], ty, Class::IntegerLanes)
        }
    }

    pub(super) fn overflow(&self, overflow: Overflow, ty: TypeId) -> Checked {
        let is_signed = self.types.integer(self.types.lane(ty)).is_some_and(IntegerType::is_signed);
        ensure!(overflow == Overflow::Wraps || is_signed, "only a signed operation's overflow can be undefined");
        Ok(())
    }

    pub(super) fn complex_part(&self, ty: TypeId) -> Checked<TypeId> {
        match self.types[ty] {
            Type::Complex(part) => Ok(part),
            _ => self.is("the operand or result", ty, Class::Complex).map(|()| ty),
        }
    }

    pub(super) fn complex_operation(&mut self, left: &Expr, right: &Expr, ty: TypeId) -> Checked {
        let part = self.complex_part(ty)?;
        let wanted_left = if left.ty == part { part } else { ty };
        let wanted_right = if right.ty == part && left.ty != part { part } else { ty };
        self.typed("an operand", left, wanted_left)?;
        self.typed("an operand", right, wanted_right)
    }

    /// Pointer arithmetic knows how long a step of this pointer is.
    pub(super) fn steps(&self, pointer: TypeId) -> Checked {
        match self.types.pointee(pointer) {
            Some(pointee) if matches!(self.types[pointee], Type::Void | Type::Function(_)) => Ok(()),
            Some(pointee) => self.is("what the pointer steps over", pointee, Class::Sized),
            None => self.is("an operand", pointer, Class::Pointer),
        }
    }

    pub(super) fn comparison(&mut self, left: &Expr, right: &Expr, ty: TypeId, class: Class) -> Checked {
        self.operand("an operand", left, class)?;
        self.typed("an operand", right, left.ty)?;
        match self.types[left.ty] {
            Type::Vector { length, .. } => {
                self.is("a comparison's lane", self.vector_of(ty, length as usize)?, Class::Integer)
            }
            _ => self.is("a comparison", ty, Class::Bool),
        }
    }

    /// The element of a vector type that must have this length.
    pub(super) fn vector_of(&self, ty: TypeId, lanes: usize) -> Checked<TypeId> {
        let fits = matches!(self.types[ty], Type::Vector { length, .. } if length as usize == lanes);
        ensure!(fits, "{} is not a vector of {lanes} lanes", self.type_name(ty));
        Ok(self.types.lane(ty))
    }

    pub(super) fn shuffle(&mut self, first: &Expr, second: &Expr, lanes: &[i32], ty: TypeId) -> Checked {
        self.expr(first)?;
        self.typed("an operand", second, first.ty)?;
        let Type::Vector { element, length } = self.types[first.ty] else {
            return self.fail("only vectors are shuffled");
        };
        let exists = |&lane: &i32| (-1..2 * i64::from(length)).contains(&lane.into());
        ensure!(lanes.iter().all(exists), "a shuffle picks a lane that does not exist");
        self.same("a shuffle's lane", self.vector_of(ty, lanes.len())?, element)
    }

    pub(super) fn conversion(&mut self, convert: &Convert, ty: TypeId) -> Checked {
        let Convert { operand, explicit: _, checks } = convert;
        self.expr(operand)?;
        let converts = match (&self.types[operand.ty], &self.types[ty]) {
            (_, Type::Void)
            | (Type::Bool | Type::Integer(_) | Type::Real(_), Type::Bool | Type::Integer(_) | Type::Real(_))
            | (Type::Bool | Type::Integer(_) | Type::Pointer(_), Type::Pointer(_))
            | (Type::Pointer(_), Type::Bool | Type::Integer(_))
            | (Type::Complex(_), Type::Complex(_)) => true,
            (Type::Vector { length: from, .. }, Type::Vector { length: to, .. }) => from == to,
            (_, Type::Vector { element, .. }) => *element == operand.ty,
            _ => false,
        };
        ensure!(converts, "{} does not convert to {}", self.type_name(operand.ty), self.type_name(ty));
        checks.iter().try_for_each(|checks| self.conversion_checks(checks, operand.ty, ty))
    }

    pub(super) fn reinterpretation(&mut self, operand: &Expr, ty: TypeId) -> Checked {
        self.operand("what is reinterpreted", operand, Class::ScalarLanes)?;
        self.is("a reinterpretation", ty, Class::ScalarLanes)?;
        ensure!(self.types.size_of(operand.ty) == self.types.size_of(ty), "a reinterpretation changes the size");
        Ok(())
    }
}
