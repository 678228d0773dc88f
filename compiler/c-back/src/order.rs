//! Keeps ASR's order of evaluation, where C leaves it open.
//!
//! ```text
//! f(a, g(), h())    =>    int t_1 = g(); f(a, t_1, h())       // if no call can change `a`
//! ```

use typeart_asr::{Expr, Location, TypeId};

use crate::Printer;
use crate::lines::{Line, Role};
use crate::value::{Effects, Precedence, Value};

/// An operand that is printed, but not yet placed.
pub(crate) struct Operand {
    /// What must run before `value`.
    pub lines: Vec<Line>,
    pub value: Value,
    pub ty: TypeId,
}

/// Whether one line of C would have to stand for two lines of the source.
pub(crate) fn are_apart(first: Option<Location>, second: Option<Location>) -> bool {
    first.zip(second).is_some_and(|(first, second)| (first.file, first.line) != (second.file, second.line))
}

impl<'a> Printer<'a> {
    /// Holds back the lines that `print` adds.
    pub(crate) fn captured<T>(&mut self, print: impl FnOnce(&mut Self) -> T) -> (Vec<Line>, T) {
        let outer = std::mem::take(&mut self.lines);
        let result = print(self);
        (std::mem::replace(&mut self.lines, outer), result)
    }

    pub(crate) fn operand(&mut self, expr: &'a Expr) -> Operand {
        let (lines, value) = self.captured(|this| this.expr(expr));
        Operand { lines, value, ty: expr.ty }
    }

    /// Values that may be evaluated in any order, among themselves and with what has the effects `last`.
    pub(crate) fn in_order(&mut self, operands: Vec<Operand>, last: Effects) -> Vec<Value> {
        let (mut later, mut later_call) = (last, None);
        let mut comes_first = vec![false; operands.len()];
        for (index, Operand { lines, value, .. }) in operands.iter().enumerate().rev() {
            comes_first[index] = value.effects.conflicts_with(later) || are_apart(value.call, later_call);
            later = if lines.is_empty() { later | value.effects } else { Effects::ANY };
            later_call = later_call.or(value.call);
        }
        let place = |(Operand { lines, value, ty }, comes_first)| {
            self.lines.extend(lines);
            if comes_first { self.kept(value, ty) } else { value }
        };
        operands.into_iter().zip(comes_first).map(place).collect()
    }

    pub(crate) fn values(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Value> {
        let operands = exprs.into_iter().map(|expr| self.operand(expr)).collect();
        self.in_order(operands, Effects::default())
    }

    pub(crate) fn pair(&mut self, left: &'a Expr, right: &'a Expr) -> [Value; 2] {
        let mut values = self.values([left, right]);
        [values.remove(0), values.remove(0)]
    }

    /// Values that may be named any number of times, until a variable of the user's changes.
    pub(crate) fn repeatable_values(&mut self, exprs: impl IntoIterator<Item = &'a Expr> + Clone) -> Vec<Value> {
        let values = self.values(exprs.clone());
        values.into_iter().zip(exprs).map(|(value, expr)| self.repeatable(value, expr.ty)).collect()
    }

    pub(crate) fn repeatable(&mut self, value: Value, ty: TypeId) -> Value {
        let is_simple = value.precedence == Precedence::Postfix && value.effects.reads & Effects::MEMORY == 0;
        if is_simple && !value.has_effect() { value } else { self.kept(value, ty) }
    }

    /// A value that nothing changes any more.
    pub(crate) fn settled(&mut self, value: Value, ty: TypeId) -> Value {
        if value.effects == Effects::default() { value } else { self.kept(value, ty) }
    }

    /// Evaluates the value now, into a new variable.
    pub(crate) fn kept(&mut self, value: Value, ty: TypeId) -> Value {
        let name = self.names.fresh("t");
        let declaration = self.declaration(ty, "", &name);
        self.line_with(Role::Declaration, &format!("{declaration} = "), &value, ";");
        Value::atom(name)
    }

    /// A new variable without a value.
    pub(crate) fn variable_for(&mut self, ty: TypeId) -> Value {
        let name = self.names.fresh("t");
        let declaration = self.declaration(ty, "", &name);
        self.line(Role::Declaration, declaration + ";");
        Value::atom(name)
    }

    /// Evaluates the value now, if that has an effect.
    pub(crate) fn perform(&mut self, value: Value) {
        if value.has_effect() {
            self.line_with(Role::Expression, "", &value, ";");
        }
    }

    pub(crate) fn set(&mut self, target: &Value, value: Value) {
        self.line_with(Role::Expression, "", &target.clone().binary("=", value), ";");
    }
}
