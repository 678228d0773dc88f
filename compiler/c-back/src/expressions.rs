//! Expressions, by their kind; and those that choose what is evaluated.

use typeart_asr::*;

use crate::Printer;
use crate::lines::Role;
use crate::order::{Operand, are_apart};
use crate::value::Value;

impl<'a> Printer<'a> {
    /// Prints the statements that must come first, and gives the rest.
    pub(crate) fn expr(&mut self, expr: &'a Expr) -> Value {
        self.at(expr.location, |this| this.unlocated(expr))
    }

    fn unlocated(&mut self, expr: &'a Expr) -> Value {
        let ty = expr.ty;
        match &expr.kind {
            ExprKind::Literal => match expr.value {
                Some(constant) => self.literal(constant, ty),
                None => self.refuse("a literal without a value"),
            },
            ExprKind::SizeOf(measured) => {
                let size = Value::atom(format!("sizeof({})", self.type_name(*measured)));
                let is_size = self.types.integer(ty) == Some(IntegerType::plain(Signedness::Unsigned, 64));
                if is_size { size } else { size.cast(&self.type_name(ty)) }
            }
            ExprKind::Load(place) => self.load(place),
            ExprKind::AddressOf(place) => self.address(place, false, ty),
            ExprKind::Decay(place) => self.address(place, true, ty),
            ExprKind::Function(function) => self.variable(*function),
            ExprKind::Assign { target, value } => self.assign(target, value, true),
            ExprKind::Update(update) => self.update(update, true),
            ExprKind::Previous => self.innermost_update().previous.clone(),
            ExprKind::Operand => self.innermost_update().operand.clone(),
            ExprKind::Convert(convert) => self.convert(convert, ty),
            ExprKind::Reinterpret(operand) => self.reinterpret(operand, ty),
            ExprKind::IntegerOp { operator, left, right, checks: Some(checks), .. } => {
                self.checked_operation(*operator, left, right, checks)
            }
            ExprKind::IntegerOp { operator, left, right, overflow, checks: None } => {
                self.integer_operation(*operator, left, right, *overflow)
            }
            ExprKind::IntegerUnary { operator, operand, checks: Some(checks), .. } => {
                self.checked_unary(*operator, operand, checks)
            }
            ExprKind::IntegerUnary { operator, operand, overflow, checks: None } => {
                self.integer_unary(*operator, operand, *overflow)
            }
            ExprKind::RealOp { operator, left, right } | ExprKind::ComplexOp { operator, left, right } => {
                self.real_operation(*operator, left, right, ty)
            }
            ExprKind::RealNegate(operand) => self.expr(operand).prefixed("-"),
            ExprKind::ComplexOf(real, imaginary) => {
                let parts = self.pair(real, imaginary);
                self.complex(parts, ty)
            }
            ExprKind::PointerOffset { pointer, index, backwards } => self.pointer_offset(pointer, index, *backwards),
            ExprKind::PointerDistance(left, right) => self.pointer_distance(left, right),
            ExprKind::IntegerCompare(relation, left, right)
            | ExprKind::RealCompare(relation, left, right)
            | ExprKind::PointerCompare(relation, left, right) => self.comparison(*relation, left, right, ty),
            ExprKind::Not(operand) => self.condition(operand).prefixed("!"),
            ExprKind::And(left, right) => self.short_circuit("&&", left, right),
            ExprKind::Or(left, right) => self.short_circuit("||", left, right),
            ExprKind::Conditional { condition, then, otherwise } => self.conditional(condition, then, otherwise),
            ExprKind::Sequence(first, second) => {
                self.evaluate(first);
                self.expr(second)
            }
            ExprKind::Block { block, result } => self.block_expression(block, result.as_deref(), true),
            ExprKind::Call(call) => self.call(call, ty, true),
            ExprKind::Intrinsic(intrinsic, arguments) => self.intrinsic(*intrinsic, arguments, ty),
            ExprKind::Atomic(atomic) => self.atomic(atomic, ty),
            ExprKind::NextArgument { list, passing: _ } => self.next_argument(list, ty),
            ExprKind::VectorOf(lanes) => {
                let lanes = self.values(lanes);
                self.vector(lanes, ty)
            }
            ExprKind::Shuffle(first, second, lanes) => self.shuffle(first, second, lanes, ty),
            ExprKind::Lambda(_) => self.refuse("a lambda before closure conversion"),
            ExprKind::Opaque(_) => self.refuse("an opaque expression"),
        }
    }

    /// Prints an expression whose value is not needed.
    pub(crate) fn evaluate(&mut self, expr: &'a Expr) {
        self.at(expr.location, |this| {
            let value = match &expr.kind {
                ExprKind::Assign { target, value } => this.assign(target, value, false),
                ExprKind::Update(update) => this.update(update, false),
                ExprKind::Call(call) => this.call(call, expr.ty, false),
                ExprKind::Block { block, result } => this.block_expression(block, result.as_deref(), false),
                ExprKind::Sequence(first, second) => {
                    return [first, second].into_iter().for_each(|it| this.evaluate(it));
                }
                ExprKind::Convert(Convert { operand, checks: None, .. }) => return this.evaluate(operand),
                _ if this.types[expr.ty] == Type::Void => this.expr(expr),
                _ => this.expr(expr).cast("void"),
            };
            this.perform(value);
        });
    }

    /// A value that is only compared with zero.
    pub(crate) fn condition(&mut self, expr: &'a Expr) -> Value {
        match &expr.kind {
            // Programs rely on a constant condition to drop calls of functions that do not exist.
            _ if let Some(known) = expr.integer_value().filter(|_| !self.is_plain_constant(expr)) => {
                Value::atom(known.to_string())
            }
            ExprKind::Convert(Convert { operand, checks: None, .. }) => self.expr(operand),
            _ => self.expr(expr),
        }
    }

    fn short_circuit(&mut self, operator: &str, left: &'a Expr, right: &'a Expr) -> Value {
        let first = self.condition(left);
        let (lines, second) = self.captured(|this| this.condition(right));
        if lines.is_empty() && !are_apart(first.call, second.call) {
            return first.binary(operator, second);
        }
        if left.integer_value() == Some((operator == "||").into()) {
            return first.cast("_Bool");
        }
        let result = self.kept(first, left.ty);
        self.line(Role::Open, format!("if ({}{result}) {{", if operator == "||" { "!" } else { "" }));
        self.lines.extend(lines);
        self.set(&result, second);
        self.close();
        result
    }

    fn conditional(&mut self, condition: &'a Expr, then: &'a Expr, otherwise: &'a Expr) -> Value {
        let test = self.condition(condition);
        let is_void = self.types[then.ty] == Type::Void;
        let [then, otherwise] = [then, otherwise].map(|branch| self.operand(branch));
        let call = test.call.or(then.value.call);
        let is_plain = |branch: &Operand| branch.lines.is_empty() && !are_apart(call, branch.value.call);
        if !is_void && is_plain(&then) && is_plain(&otherwise) {
            return test.choosing(then.value, otherwise.value);
        }
        let result = (!is_void).then(|| self.variable_for(then.ty));
        self.line_with(Role::Open, "if (", &test, ") {");
        for (index, branch) in [then, otherwise].into_iter().enumerate() {
            if index == 1 {
                self.otherwise();
            }
            self.lines.extend(branch.lines);
            match &result {
                Some(result) => self.set(result, branch.value),
                None => self.perform(branch.value),
            }
        }
        self.close();
        result.unwrap_or_else(Value::nothing)
    }
}
