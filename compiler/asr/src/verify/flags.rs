//! The rules of flags and traps.

use super::{Checked, Class, Verifier};
use crate::*;

impl Verifier<'_> {
    /// Of an integer operation with this result.
    pub(super) fn checks(&mut self, checks: &Checks, _operation: &ExprKind, ty: TypeId) -> Checked {
        self.is("an operation with flags", ty, Class::Integer)?;
        checks.yields.iter().try_for_each(|output| self.is("what takes a flag", self.local(output.into)?, Class::Bool))
    }

    pub(super) fn conversion_checks(&mut self, checks: &Checks, _from: TypeId, to: TypeId) -> Checked {
        ensure!(checks.yields.is_empty(), "a conversion yields no flags");
        self.is("a conversion that traps", to, Class::Integer)
    }
}
