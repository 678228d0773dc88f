//! The rules of the nodes of lifted units.

use super::{Checked, Verifier};
use crate::*;

impl Verifier<'_> {
    pub(super) fn opaque(&mut self, opaque: &Opaque, _ty: TypeId) -> Checked {
        opaque.operands.iter().try_for_each(|operand| self.expr(operand))
    }

    pub(super) fn hosted_stmt(&mut self, _stmt: &HostedStmt) -> Checked {
        Ok(())
    }
}
