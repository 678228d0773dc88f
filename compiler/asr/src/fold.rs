//! The value of an expression whose operands have theirs.
//!
//! Whatever is undefined has no value, so that it is still there for a pass to trap.

use std::cmp::Ordering;

use crate::*;

pub fn value(types: &TypeTable, symbols: &Table<SymbolId, Symbol>, kind: &ExprKind, ty: TypeId) -> Option<Constant> {
    let truth = |holds: bool| Some(Constant::Integer(holds.into()));
    match kind {
        ExprKind::SizeOf(measured) => Some(Constant::Integer(types.size_of(*measured)?.into())),
        ExprKind::Function(symbol) => Some(Constant::Address(*symbol, 0)),
        ExprKind::AddressOf(place) | ExprKind::Decay(place) => static_address(symbols, place),
        ExprKind::Convert(Convert { operand, checks: None, .. }) => converted(types, operand, ty),
        ExprKind::IntegerOp { operator, left, right, overflow, checks: None } => {
            let (left, right) = (left.integer_value()?, right.integer_value()?);
            integer_operation(types.integer(ty)?, *operator, left, right, *overflow).map(Constant::Integer)
        }
        ExprKind::IntegerUnary { operator, operand, overflow, checks: None } => {
            let (operator, left) = match operator {
                IntegerUnaryOperator::Negate => (IntegerOperator::Subtract, 0),
                IntegerUnaryOperator::Complement => (IntegerOperator::Xor, -1),
            };
            integer_operation(types.integer(ty)?, operator, left, operand.integer_value()?, *overflow)
                .map(Constant::Integer)
        }
        ExprKind::RealOp { operator, left, right } => {
            let (left, right) = (real(left)?, real(right)?);
            // A double holds the exact result of two floats closely enough that rounding twice does no harm.
            rounded(
                types,
                ty,
                match operator {
                    RealOperator::Add => left + right,
                    RealOperator::Subtract => left - right,
                    RealOperator::Multiply => left * right,
                    RealOperator::Divide => left / right,
                },
            )
        }
        ExprKind::RealNegate(operand) => Some(Constant::real(-real(operand)?)),
        ExprKind::IntegerCompare(relation, left, right) => truth(holds(
            *relation,
            compare_integers(types.integer(left.ty)?, left.integer_value()?, right.integer_value()?),
        )),
        ExprKind::RealCompare(relation, left, right) => {
            truth(holds(*relation, real(left)?.partial_cmp(&real(right)?)?))
        }
        ExprKind::Not(operand) => truth(operand.integer_value()? == 0),
        ExprKind::And(left, right) => {
            if left.integer_value()? == 0 {
                left.value
            } else {
                right.value
            }
        }
        ExprKind::Or(left, right) => {
            if left.integer_value()? == 0 {
                right.value
            } else {
                left.value
            }
        }
        ExprKind::Conditional { condition, then, otherwise } => {
            if condition.integer_value()? == 0 {
                otherwise.value
            } else {
                then.value
            }
        }
        ExprKind::Sequence(first, second) => first.value.and(second.value),
        _ => None,
    }
}

pub fn compare_integers(ty: IntegerType, left: i128, right: i128) -> Ordering {
    if ty.is_signed() { left.cmp(&right) } else { left.cast_unsigned().cmp(&right.cast_unsigned()) }
}

fn holds(relation: Relation, order: Ordering) -> bool {
    match relation {
        Relation::Equal => order.is_eq(),
        Relation::NotEqual => order.is_ne(),
        Relation::Less => order.is_lt(),
        Relation::LessOrEqual => order.is_le(),
        Relation::Greater => order.is_gt(),
        Relation::GreaterOrEqual => order.is_ge(),
    }
}

fn static_address(symbols: &Table<SymbolId, Symbol>, place: &Place) -> Option<Constant> {
    let PlaceKind::Variable(symbol) = place.kind else { return None };
    let is_fixed = matches!(symbols[symbol].kind, SymbolKind::Static(Static { thread_local: None, .. }));
    is_fixed.then_some(Constant::Address(symbol, 0))
}

fn real(expr: &Expr) -> Option<f64> {
    if let Constant::Real(bits) = expr.value? { Some(f64::from_bits(bits)) } else { None }
}

/// For `float` and `double`.
fn rounded(types: &TypeTable, ty: TypeId, value: f64) -> Option<Constant> {
    match types[ty] {
        _ if value.is_nan() => None,
        Type::Real(RealFormat::Single) => Some(Constant::real((value as f32).into())),
        Type::Real(RealFormat::Double) => Some(Constant::real(value)),
        _ => None,
    }
}

fn converted(types: &TypeTable, operand: &Expr, ty: TypeId) -> Option<Constant> {
    /// Up to here every integer is a double.
    const EXACT: u128 = 1 << f64::MANTISSA_DIGITS;
    let is_wide = matches!(types[ty], Type::Real(RealFormat::Extended | RealFormat::Quad));
    let from_double = |value: f64| if is_wide { Some(Constant::real(value)) } else { rounded(types, ty, value) };
    match (operand.value?, &types[ty]) {
        (Constant::Integer(value), Type::Bool) => Some(Constant::Integer((value != 0).into())),
        (Constant::Integer(value), Type::Integer(integer)) => Some(Constant::Integer(integer.wrap(value))),
        (Constant::Integer(value), Type::Pointer(_)) => Some(Constant::Integer((value as u64).into())),
        (Constant::Integer(value), Type::Real(_)) => {
            let is_huge_unsigned = value < 0 && !types.integer(operand.ty)?.is_signed();
            from_double((value.unsigned_abs() <= EXACT && !is_huge_unsigned).then_some(value as f64)?)
        }
        (Constant::Real(_), Type::Bool) => Some(Constant::Integer((real(operand)? != 0.0).into())),
        (Constant::Real(_), Type::Real(_)) => from_double(real(operand)?),
        (Constant::Real(_), Type::Integer(integer)) => {
            let whole = real(operand)? as i128;
            let fits =
                whole.unsigned_abs() <= EXACT && integer.wrap(whole) == whole && (whole >= 0 || integer.is_signed());
            fits.then_some(Constant::Integer(whole))
        }
        (address @ Constant::Address(..), Type::Pointer(_)) => Some(address),
        _ => None,
    }
}

fn integer_operation(
    ty: IntegerType,
    operator: IntegerOperator,
    left: i128,
    right: i128,
    overflow: Overflow,
) -> Option<i128> {
    let arithmetic = |exact: Option<i128>, wrapped: i128| match overflow {
        Overflow::Wraps => Some(wrapped),
        Overflow::Undefined => exact.filter(|&exact| ty.wrap(exact) == exact),
    };
    let (unsigned_left, unsigned_right) = (left.cast_unsigned(), right.cast_unsigned());
    let quotient = || left.checked_div(right).filter(|&quotient| ty.wrap(quotient) == quotient);
    let amount = || u32::try_from(right).ok().filter(|&amount| amount < ty.bits.into());
    let result = match (operator, ty.is_signed()) {
        (IntegerOperator::Add, _) => arithmetic(left.checked_add(right), left.wrapping_add(right))?,
        (IntegerOperator::Subtract, _) => arithmetic(left.checked_sub(right), left.wrapping_sub(right))?,
        (IntegerOperator::Multiply, _) => arithmetic(left.checked_mul(right), left.wrapping_mul(right))?,
        (IntegerOperator::Divide, true) => quotient()?,
        (IntegerOperator::Divide, false) => unsigned_left.checked_div(unsigned_right)?.cast_signed(),
        (IntegerOperator::Remainder, true) => left - quotient()? * right,
        (IntegerOperator::Remainder, false) => unsigned_left.checked_rem(unsigned_right)?.cast_signed(),
        (IntegerOperator::ShiftLeft, _) => left << amount()?,
        (IntegerOperator::ShiftRight, true) => left >> amount()?,
        (IntegerOperator::ShiftRight, false) => (unsigned_left >> amount()?).cast_signed(),
        (IntegerOperator::And, _) => left & right,
        (IntegerOperator::Or, _) => left | right,
        (IntegerOperator::Xor, _) => left ^ right,
    };
    Some(ty.wrap(result))
}
