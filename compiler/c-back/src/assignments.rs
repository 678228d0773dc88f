//! Assignments and updates.

use typeart_asr::*;

use crate::Printer;
use crate::operators::{integer_symbol, real_symbol};
use crate::value::{Effects, Value};

/// What `Previous` and `Operand` stand for.
pub(crate) struct Placeholders {
    pub previous: Value,
    pub operand: Value,
}

/// The operand of a conversion that nothing checks, or else the expression itself.
fn unconverted(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Convert(Convert { operand, checks: None, .. }) => operand,
        _ => expr,
    }
}

impl<'a> Printer<'a> {
    pub(crate) fn innermost_update(&self) -> &Placeholders {
        self.function.updates.last().expect("the verifier allows a placeholder only inside an update")
    }

    pub(crate) fn assign(&mut self, target: &'a Place, value: &'a Expr, is_used: bool) -> Value {
        let mut operands = Vec::new();
        self.add_operands(target, &mut operands);
        let index = if self.types.record(value.ty).is_some() { operands.len() } else { 0 };
        let mut operand = self.operand(self.as_assigned(value));
        // C orders the store after the value's calls, but not after an assignment inside it.
        if operand.value.effects.writes & self.writing(target).writes & !Effects::MEMORY != 0 {
            let (lines, kept) = self.captured(|this| this.kept(operand.value, operand.ty));
            operand.lines.extend(lines);
            operand.value = kept;
        }
        operands.insert(index, operand);
        let mut values = self.in_order(operands, Effects::default());
        let value = values.remove(index);
        let stored = self.lvalue(target, &mut values.into_iter()).binary("=", value).doing(self.writing(target));
        if is_used { self.as_whole(target, stored) } else { stored }
    }

    pub(crate) fn update(&mut self, update: &'a Update, is_used: bool) -> Value {
        let Update { target, operand, result, yields_previous } = update;
        let yields_previous = *yields_previous && is_used;
        let compound = self.as_compound(update).filter(|(symbol, right)| !yields_previous || is_step(symbol, right));

        let mut operands: Vec<_> = operand.iter().map(|operand| self.operand(operand)).collect();
        self.add_operands(target, &mut operands);
        let types: Vec<_> = operands.iter().map(|operand| operand.ty).collect();
        let mut values = self.in_order(operands, self.reading(target));
        if compound.is_none() {
            values = values.into_iter().zip(types).map(|(value, ty)| self.repeatable(value, ty)).collect();
        }
        let mut values = values.into_iter();
        let operand = operand.as_ref().and_then(|_| values.next()).unwrap_or_else(Value::nothing);
        let object = self.lvalue(target, &mut values);

        if let Some((symbol, right)) = compound {
            let updated = match is_step(symbol, right) {
                true if yields_previous || !is_used => object.suffixed(&symbol.repeat(2)),
                true => object.prefixed(&symbol.repeat(2)),
                false => {
                    let right = self.with_placeholders(Placeholders { previous: Value::nothing(), operand }, right);
                    object.binary(&format!("{symbol}="), right)
                }
            };
            return updated.doing(self.writing(target));
        }
        let ty = result.ty;
        if ty != target.ty {
            let pointer = object.prefixed("&").cast(&self.declaration(ty, "volatile ", "*"));
            let new = |this: &mut Self, previous| this.with_placeholders(Placeholders { previous, operand }, result);
            let [previous, stored] = self.replace_atomically(pointer, ty, Ordering::Sequential, new);
            return if yields_previous { previous } else { stored };
        }
        let mut previous = self.as_whole(target, object.clone().doing(self.reading(target)));
        if yields_previous || previous.has_effect() {
            previous = self.kept(previous, ty);
        }
        let new =
            self.with_placeholders(Placeholders { previous: previous.clone(), operand }, self.as_assigned(result));
        let stored = object.binary("=", new).doing(self.writing(target));
        if yields_previous {
            self.perform(stored);
            return previous;
        }
        if is_used { self.as_whole(target, stored) } else { stored }
    }

    fn with_placeholders(&mut self, placeholders: Placeholders, expr: &'a Expr) -> Value {
        self.function.updates.push(placeholders);
        let value = self.expr(expr);
        self.function.updates.pop();
        value
    }

    /// The operator and right operand of the compound assignment that does just what the update does.
    fn as_compound(&self, Update { target, result, .. }: &'a Update) -> Option<(&'static str, &'a Expr)> {
        let operation = unconverted(result);
        let (symbol, left, right) = match &operation.kind {
            ExprKind::IntegerOp { operator, left, right, overflow, checks: None }
                if !self.needs_casts(*operator, *overflow, operation.ty) =>
            {
                (integer_symbol(*operator), left, right)
            }
            ExprKind::RealOp { operator, left, right } if !self.is_computed_wider(operation.ty) => {
                (real_symbol(*operator), left, right)
            }
            ExprKind::PointerOffset { pointer, index, backwards } if !self.steps_in_bytes(operation.ty) => {
                (if *backwards { "-" } else { "+" }, pointer, index)
            }
            _ => return None,
        };
        let converts_alike = match symbol {
            "<<" | ">>" => left.ty == result.ty || !std::ptr::eq(self.without_promotion(left), &**left),
            _ => self.widens(result.ty, operation.ty),
        };
        let is_plain = matches!(unconverted(left).kind, ExprKind::Previous)
            && (matches!(unconverted(right).kind, ExprKind::Operand) && self.types.lane(right.ty) == right.ty
                || self.is_plain_constant(right));
        let is_number = target.bit_field(self.types).is_none() && self.types[result.ty] != Type::Bool;
        (is_plain && converts_alike && is_number).then_some((symbol, right))
    }
}

/// Whether `++` or `--` says the same.
fn is_step(symbol: &str, right: &Expr) -> bool {
    matches!(symbol, "+" | "-") && right.integer_value() == Some(1)
}
