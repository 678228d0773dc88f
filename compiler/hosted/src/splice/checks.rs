//! Traps on arithmetic. The checked operation is generated in front of the module's own, and later takes its place.

use typeart_asr::*;
use typeart_llvm::checks::{self, Checked, Operation};
use typeart_llvm::spelling;

use super::values::known;
use super::{Placed, Spliced, Splicer};
use crate::ir::Value;

impl<'ctx> Splicer<'_, 'ctx> {
    pub(super) fn check(&mut self, expr: &Expr) -> Placed {
        let (ExprKind::IntegerOp { checks: Some(checks), .. }
        | ExprKind::IntegerUnary { checks: Some(checks), .. }
        | ExprKind::Convert(Convert { checks: Some(checks), .. })) = &expr.kind
        else {
            return Ok(Some(()));
        };
        if !checks.yields.is_empty() {
            return self.not_implemented("an operation that yields flags", expr.location);
        }
        let (instruction, result) = (known!(self.origin(expr)), known!(self.unit.types.integer(expr.ty)));
        instruction.receive(&self.builder, instruction);
        let operation = known!(self.operation(&expr.kind)?);
        let result_name = match self.unit.settings.language {
            Language::Fortran => format!("integer({})", result.bytes()).into(),
            Language::C | Language::Cxx => spelling::integer(result),
        };

        let rest = known!(instruction.split_block(&self.builder));
        let checked = Checked { operation, result, result_name: &result_name, checks };
        let (builder, site) = (&self.builder, expr.location);
        let outcome = checks::emit(self.module, builder, checked, |trap| self.tracker.trap(builder, trap, site))?;
        builder.build_unconditional_branch(rest)?;
        self.replacements.push((instruction, known!(Value::of(outcome.value))));
        Ok(Some(()))
    }

    fn operation(&mut self, kind: &ExprKind) -> Spliced<Option<Operation<'ctx>>> {
        Ok(Some(match kind {
            ExprKind::IntegerOp { operator, left, right, .. } => Operation::Binary {
                operator: *operator,
                left: known!(self.value(left)?),
                right: known!(self.value(right)?),
                right_signed: self.is_signed(right.ty),
            },
            ExprKind::IntegerUnary { operator, operand, .. } => {
                Operation::Unary { operator: *operator, operand: known!(self.value(operand)?) }
            }
            ExprKind::Convert(Convert { operand, .. }) => {
                Operation::Convert { operand: known!(self.value(operand)?), signed: self.is_signed(operand.ty) }
            }
            _ => return Ok(None),
        }))
    }
}
