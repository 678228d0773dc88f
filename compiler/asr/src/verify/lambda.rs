//! The rules of lambdas and tail calls.

use super::{Checked, Verifier};
use crate::*;

impl Verifier<'_> {
    pub(super) fn lambda(&mut self, Lambda { captures, environment, itself, body }: &Lambda, ty: TypeId) -> Checked {
        let Type::Closure(function) = self.types[ty] else {
            return self.fail("a lambda does not have a closure's type");
        };
        let record = self.unit.symbols[*environment].ty;
        let fields = self.types.fields(record);
        let fits = self.types.record(record).is_some() && fields.len() == captures.len();
        ensure!(fits, "a lambda's environment is not a record with one field for each capture");
        captures.iter().zip(fields).try_for_each(|(capture, field)| self.typed("a capture", capture, field.ty))?;
        itself
            .iter()
            .try_for_each(|&itself| self.same("a lambda's name for itself", self.unit.symbols[itself].ty, ty))?;
        let locals: Vec<_> = std::iter::once(*environment).chain(*itself).collect();
        self.body(body, function, &locals)
    }

    pub(super) fn tail_call(&mut self, TailCall { callee, arguments }: &TailCall) -> Checked {
        let Some(own) = self.frame.signature.and_then(|function| self.types.function(function)) else {
            return self.fail("a tail call is not in a function");
        };
        ensure!(!own.variadic && !self.unit.settings.lifted, "a tail call is in a variadic or lifted function");
        self.call_operands(callee, arguments, own.result)?;
        let is_plain = self.types[own.result] == Type::Void
            && own.parameters.iter().all(|parameter| self.types.pointee(*parameter).is_some());
        let is_known = matches!(self.types[callee.ty], Type::Closure(_))
            || matches!(callee.kind, ExprKind::Function(_))
            || is_plain && self.types.pointee(callee.ty) == self.frame.signature;
        ensure!(is_known, "a tail call goes through a pointer that it cannot jump to");
        Ok(())
    }
}
