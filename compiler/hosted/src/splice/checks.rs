//! Traps on arithmetic.

use typeart_asr::*;

use super::{Spliced, Splicer};

impl Splicer<'_, '_> {
    pub(super) fn check(&mut self, expr: &Expr) -> Spliced {
        match &expr.kind {
            ExprKind::IntegerOp { checks: Some(_), .. }
            | ExprKind::IntegerUnary { checks: Some(_), .. }
            | ExprKind::Convert(Convert { checks: Some(_), .. }) => self.not_implemented("a check", expr.location),
            _ => Ok(()),
        }
    }
}
