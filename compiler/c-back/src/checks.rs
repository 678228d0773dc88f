//! Integer operations with flags and traps. [`Checks`] defines the results.
//!
//! ```text
//! a + b, trapping on signed overflow   =>   int t_1 = (int)((unsigned int)a + (unsigned int)b);
//!                                           if (((a ^ t_1) & (b ^ t_1)) < 0) { __typeart_trap(...); }
//! ```

use typeart_asr::*;
use typeart_layout::embedded::{self, SiteKind};
use typeart_runtime_calls::{Entry, Site};

use crate::Printer;
use crate::conversions::same_bytes;
use crate::lines::Role;
use crate::literals;
use crate::operators::integer_symbol;
use crate::types::{integer_name, name_as};
use crate::value::{Precedence, Value};

/// An operation as its trap reports it. The operands may be named any number of times.
struct Checked<'a> {
    symbol: &'static str,
    operands: Vec<(Value, TypeId)>,
    ty: TypeId,
    integer: IntegerType,
    checks: &'a Checks,
}

impl Checked<'_> {
    fn traps(&self, fault: Fault) -> bool {
        self.checks.traps.contains(&fault)
    }

    fn operand(&self, index: usize) -> Value {
        self.operands[index].0.clone()
    }

    /// A value of the result's type, with its bits read in this way.
    fn read_as(&self, signedness: Signedness, value: &Value) -> Value {
        let value = value.clone();
        if self.integer.signedness == signedness { value } else { value.cast(&name_as(signedness, self.integer)) }
    }
}

fn number(value: impl ToString) -> Value {
    Value::atom(value.to_string())
}

impl<'a> Printer<'a> {
    fn checked(&mut self, symbol: &'static str, operands: &[&'a Expr], ty: TypeId, checks: &'a Checks) -> Checked<'a> {
        let values = self.repeatable_values(operands.iter().copied());
        let operands = values.into_iter().zip(operands.iter().map(|operand| operand.ty)).collect();
        let integer = self.types.integer(ty).expect("the verifier allows checks only for an integer result");
        Checked { symbol, operands, ty, integer, checks }
    }

    pub(crate) fn checked_operation(
        &mut self,
        operator: IntegerOperator,
        left: &'a Expr,
        right: &'a Expr,
        checks: &'a Checks,
    ) -> Value {
        use IntegerOperator::*;
        let checked = self.checked(integer_symbol(operator), &[left, right], left.ty, checks);
        let operands = [0, 1].map(|index| checked.operand(index));
        match operator {
            Divide | Remainder => self.division(&checked, operator, operands),
            ShiftLeft | ShiftRight => self.shift(&checked, operator, operands),
            Add | Subtract | Multiply | And | Or | Xor => self.arithmetic(&checked, operator, operands),
        }
    }

    pub(crate) fn checked_unary(
        &mut self,
        operator: IntegerUnaryOperator,
        operand: &'a Expr,
        checks: &'a Checks,
    ) -> Value {
        let (symbol, operator, other) = match operator {
            IntegerUnaryOperator::Negate => ("-", IntegerOperator::Subtract, 0),
            IntegerUnaryOperator::Complement => ("~", IntegerOperator::Xor, -1),
        };
        let checked = self.checked(symbol, &[operand], operand.ty, checks);
        let other = literals::integer(checked.integer.wrap(other), checked.integer);
        self.arithmetic(&checked, operator, [other, checked.operand(0)])
    }

    fn arithmetic(&mut self, checked: &Checked, operator: IntegerOperator, operands: [Value; 2]) -> Value {
        let result = self.wrapping(operator, operands.clone(), checked.ty);
        let result = self.kept(result, checked.ty);
        self.flags(checked, &result, |signedness| {
            let [left, right, result] = [&operands[0], &operands[1], &result].map(|it| checked.read_as(signedness, it));
            let differ = |first: &Value, second: &Value| first.clone().binary("^", second.clone());
            let in_sign = |first: Value, second: Value| first.binary("&", second).binary("<", number(0));
            Some(match (operator, signedness) {
                (IntegerOperator::Add, Signedness::Signed) => in_sign(differ(&left, &result), differ(&right, &result)),
                (IntegerOperator::Add, Signedness::Unsigned) => result.binary("<", left),
                (IntegerOperator::Subtract, Signedness::Signed) => {
                    in_sign(differ(&left, &right), differ(&left, &result))
                }
                (IntegerOperator::Subtract, Signedness::Unsigned) => left.binary("<", right),
                (IntegerOperator::Multiply, _) if checked.integer.bits <= 32 => {
                    let wide = integer_name(IntegerType::plain(signedness, 64));
                    left.cast(&wide).binary("*", right).binary("!=", result)
                }
                (IntegerOperator::Multiply, _) => {
                    let unused = Value::atom(format!("&({}){{0}}", name_as(signedness, checked.integer)));
                    Value::atom("__builtin_mul_overflow").called_with([left, right, unused])
                }
                _ => return None,
            })
        });
        result
    }

    /// The processor would end the program on the faulty operands, so it divides by 1 instead.
    fn division(&mut self, checked: &Checked, operator: IntegerOperator, [left, right]: [Value; 2]) -> Value {
        let by_zero = right.clone().binary("==", number(0));
        self.trap(checked, Fault::ZeroDivisor, by_zero.clone());
        let overflows = checked.integer.is_signed().then(|| {
            let least = literals::integer(-1 << (checked.integer.bits - 1), checked.integer);
            left.clone().binary("==", least).binary("&&", right.clone().binary("==", number(-1)))
        });
        let divisor = overflows.clone().map_or(right.clone(), |overflows| overflows.choosing(number(1), right));
        let mut result = self.wrapping(operator, [left.clone(), divisor], checked.ty);
        if checked.checks.recover && checked.traps(Fault::ZeroDivisor) {
            result = by_zero.choosing(if operator == IntegerOperator::Divide { number(0) } else { left }, result);
        }
        let result = self.kept(result, checked.ty);
        self.flags(checked, &result, |signedness| overflows.clone().filter(|_| signedness == Signedness::Signed));
        result
    }

    fn shift(&mut self, checked: &Checked, operator: IntegerOperator, [left, right]: [Value; 2]) -> Value {
        let is_wide = self.types.size_of(checked.operands[1].1) > Some(8);
        // A negative amount becomes a large one.
        let unsigned = right.cast(if is_wide { "unsigned __int128" } else { "unsigned long" });
        let width = number(checked.integer.bits);
        self.trap(checked, Fault::ShiftAmount, unsigned.clone().binary(">=", width.clone()));
        let amount = unsigned.clone().binary("%", width.clone());
        let result = self.wrapping(operator, [left.clone(), amount.clone()], checked.ty);
        let result = self.kept(result, checked.ty);
        let loses_bits = |signedness| {
            let back = checked.read_as(signedness, &result).binary(">>", amount.clone());
            (operator == IntegerOperator::ShiftLeft).then(|| back.binary("!=", checked.read_as(signedness, &left)))
        };
        if let Some(loses_bits) = loses_bits(Signedness::Signed) {
            let is_wrong = checked.read_as(Signedness::Signed, &left).binary("<", number(0)).binary("||", loses_bits);
            self.trap(checked, Fault::ShiftedValue, unsigned.binary("<", width).binary("&&", is_wrong));
        }
        self.flags(checked, &result, loses_bits);
        result
    }

    pub(crate) fn checked_conversion(&mut self, operand: &'a Expr, ty: TypeId, checks: &'a Checks) -> Value {
        let checked = self.checked("", &[operand], ty, checks);
        let (value, integer, name) = (checked.operand(0), checked.integer, self.type_name(ty));
        let Type::Real(format) = self.types[operand.ty] else {
            let result = self.kept(value.clone().cast(&name), ty);
            let restored = result.clone().cast(&self.type_name(operand.ty));
            self.trap(&checked, Fault::Truncation, restored.binary("!=", value));
            return result;
        };
        // The bounds are powers of two, which only the largest reals of a narrow format cannot reach.
        let bound = |bound: f64| literals::real(bound, if format.bytes() < 8 { RealFormat::Double } else { format });
        let end = 2f64.powi(i32::from(integer.bits) - i32::from(integer.is_signed()));
        let above_least = match integer.is_signed() {
            true => value.clone().binary("+", bound(end)),
            false => value.clone(),
        };
        let fits = above_least.binary(">", bound(-1.0)).binary("&&", value.clone().binary("<", bound(end)));
        self.trap(&checked, Fault::OutOfRange, fits.clone().prefixed("!"));
        let mut result = value.clone().cast(&name);
        if checks.recover && checked.traps(Fault::OutOfRange) {
            let least = if integer.is_signed() { -1 << (integer.bits - 1) } else { 0 };
            let [least, greatest] = [least, integer.wrap(!least)].map(|limit| literals::integer(limit, integer));
            let not_positive = value.clone().binary("<", number(0)).choosing(least, number(0));
            result = fits.choosing(result, value.binary(">", number(0)).choosing(greatest, not_positive));
        }
        self.kept(result, ty)
    }

    /// Traps on the flags and stores them. `overflows` gives nothing for a flag that is never set.
    fn flags(&mut self, checked: &Checked, result: &Value, overflows: impl Fn(Signedness) -> Option<Value>) {
        let flag = |flag| match flag {
            Flag::Negative => Some(checked.read_as(Signedness::Signed, result).binary("<", number(0))),
            Flag::Zero => Some(result.clone().binary("==", number(0))),
            Flag::SignedOverflow => overflows(Signedness::Signed),
            Flag::UnsignedOverflow => overflows(Signedness::Unsigned),
        };
        for &fault in &checked.checks.traps {
            if let Fault::Flag(wanted) = fault
                && let Some(is_set) = flag(wanted)
            {
                self.trap(checked, fault, is_set);
            }
        }
        for output in &checked.checks.yields {
            let variable = self.variable(output.into);
            self.set(&variable, flag(output.flag).unwrap_or_else(|| number(0)));
        }
    }

    /// If the checks list this fault: calls the handler where `occurs` holds.
    fn trap(&mut self, checked: &Checked, fault: Fault, occurs: Value) {
        if !checked.traps(fault) {
            return;
        }
        let (mut kinds, mut arguments) = (Vec::new(), Vec::new());
        for (value, ty) in &checked.operands {
            let (kind, halves) = self.reported(value.clone(), *ty);
            kinds.push(kind);
            arguments.extend(halves);
        }
        let trap = embedded::Trap {
            fault: match fault {
                Fault::ZeroDivisor => embedded::Fault::Divide,
                Fault::Truncation => embedded::Fault::Truncation,
                Fault::OutOfRange => embedded::Fault::FloatCast,
                Fault::ShiftAmount | Fault::ShiftedValue => embedded::Fault::Shift,
                Fault::Flag(_) => embedded::Fault::Overflow,
            },
            operator: self.sites.table.add_string(checked.symbol),
            left: kinds[0],
            right: kinds.get(1).copied(),
            result_name: self.sites.table.add_string(&integer_name(checked.integer)),
            result_bits: checked.integer.bits.into(),
            recover: checked.checks.recover,
        };
        arguments.resize(4, number(0));
        arguments.extend(self.slot(Site::new(SiteKind::Trap(trap), None, self.here)));
        self.line_with(Role::Open, "if (", &occurs, ") {");
        self.call_runtime(Entry::Trap, arguments);
        self.keep_line();
        self.close();
    }

    /// The low and the high 64 bits of an operand, and how the runtime is to read them.
    fn reported(&self, value: Value, ty: TypeId) -> (embedded::Operand, [Value; 2]) {
        let Some(integer) = self.types.integer(ty) else {
            return (embedded::Operand::Real, [same_bytes(value, "double from", "unsigned long to"), number(0)]);
        };
        let high = match (integer.bits, integer.is_signed()) {
            (65.., _) => value.clone().binary(">>", number(64)),
            (_, true) => value.clone().binary("<", number(0)).binding(Precedence::Postfix).prefixed("-"),
            (_, false) => number(0),
        };
        (if integer.is_signed() { embedded::Operand::Signed } else { embedded::Operand::Unsigned }, [value, high])
    }
}
