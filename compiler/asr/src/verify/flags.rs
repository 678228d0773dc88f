//! The rules of flags and traps.

use super::{Checked, Class, Verifier};
use crate::*;

impl Verifier<'_> {
    /// Of an integer operation with this result.
    pub(super) fn checks(&mut self, checks: &Checks, operation: &ExprKind, ty: TypeId) -> Checked {
        self.is("an operation with flags", ty, Class::Integer)?;
        for output in &checks.yields {
            self.is("what takes a flag", self.local(output.into)?, Class::Bool)?;
        }
        let operator = if let ExprKind::IntegerOp { operator, .. } = operation { Some(*operator) } else { None };
        let is_signed = self.types.integer(ty).is_some_and(IntegerType::is_signed);
        can_happen(checks, |fault| match fault {
            Fault::Flag(_) => true,
            Fault::ZeroDivisor => matches!(operator, Some(IntegerOperator::Divide | IntegerOperator::Remainder)),
            Fault::ShiftAmount => matches!(operator, Some(IntegerOperator::ShiftLeft | IntegerOperator::ShiftRight)),
            Fault::ShiftedValue => operator == Some(IntegerOperator::ShiftLeft) && is_signed,
            Fault::OutOfRange | Fault::Truncation => false,
        })
    }

    pub(super) fn conversion_checks(&mut self, checks: &Checks, from: TypeId, to: TypeId) -> Checked {
        ensure!(checks.yields.is_empty(), "a conversion yields no flags");
        self.is("a conversion that traps", to, Class::Integer)?;
        let widths = self.types.integer(from).zip(self.types.integer(to));
        can_happen(checks, |fault| match fault {
            Fault::OutOfRange => matches!(self.types[from], Type::Real(_)),
            Fault::Truncation => widths.is_some_and(|(from, to)| from.bits > to.bits),
            Fault::Flag(_) | Fault::ZeroDivisor | Fault::ShiftAmount | Fault::ShiftedValue => false,
        })
    }
}

fn can_happen(checks: &Checks, is_possible: impl Fn(Fault) -> bool) -> Checked {
    for fault in &checks.traps {
        ensure!(is_possible(*fault), "this operation cannot trap on {fault:?}");
    }
    Ok(())
}
