//! Bounds on an integer expression's value, from constants and from the types of its operands.

use typeart_asr::*;

/// How far down into an expression to look. The limit keeps the pass linear.
const DEPTH: u32 = 4;

/// Both ends are included.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn exactly(value: i128) -> Self {
        Self { low: value, high: value }
    }

    /// Nothing for an unsigned 128-bit type, whose values are beyond `i128`.
    pub fn of_type(integer: IntegerType) -> Option<Self> {
        let high = i128::MAX >> (128 - integer.bits);
        match integer.signedness {
            Signedness::Signed => Some(Self { low: !high, high }),
            Signedness::Unsigned => Some(Self { low: 0, high: high.checked_mul(2)? + 1 }),
        }
    }

    pub fn of(types: &TypeTable, expr: &Expr) -> Option<Self> {
        Self::within(types, expr, DEPTH)
    }

    fn within(types: &TypeTable, expr: &Expr, depth: u32) -> Option<Self> {
        if types[expr.ty] == Type::Bool {
            return Some(Self { low: 0, high: 1 });
        }
        let whole = Self::of_type(types.integer(expr.ty)?)?;
        let part = |operand| Self::within(types, operand, depth.checked_sub(1)?);
        let exact = || match &expr.kind {
            _ if let Some(value) = expr.integer_value() => Some(Self::exactly(value)),
            ExprKind::Convert(convert) => part(&convert.operand),
            ExprKind::IntegerOp { operator, left, right, .. } => part(left)?.apply(*operator, part(right)?),
            ExprKind::Conditional { then, otherwise, condition: _ } => Some(part(then)?.union(part(otherwise)?)),
            _ => None,
        };
        Some(exact().filter(|exact| whole.includes(*exact)).unwrap_or(whole))
    }

    pub fn includes(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn contains(self, value: i128) -> bool {
        self.includes(Self::exactly(value))
    }

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The range of the exact result, before any wrapping.
    pub fn apply(self, operator: IntegerOperator, right: Self) -> Option<Self> {
        let shift = |amount: i128| u32::try_from(amount).ok().filter(|amount| *amount < 127);
        match operator {
            IntegerOperator::Add => self.corners(right, i128::checked_add),
            IntegerOperator::Subtract => self.corners(right, i128::checked_sub),
            IntegerOperator::Multiply => self.corners(right, i128::checked_mul),
            IntegerOperator::Divide if !right.contains(0) => self.corners(right, i128::checked_div),
            IntegerOperator::Remainder if right.low > 0 => {
                Some(Self { low: self.low.clamp(1 - right.high, 0), high: self.high.clamp(0, right.high - 1) })
            }
            IntegerOperator::ShiftLeft => self.corners(right, |value, amount| value.checked_mul(1 << shift(amount)?)),
            // A checked shift by too much is taken modulo the width, so it may shift by less than it says.
            IntegerOperator::ShiftRight if right.high >= 32 => Some(self.union(Self::exactly(0))),
            IntegerOperator::ShiftRight => self.corners(right, |value, amount| Some(value >> shift(amount)?)),
            IntegerOperator::And => {
                let masks = [self, right].into_iter().filter(|mask| mask.low >= 0);
                Some(Self { low: 0, high: masks.map(|mask| mask.high).min()? })
            }
            IntegerOperator::Divide | IntegerOperator::Remainder | IntegerOperator::Or | IntegerOperator::Xor => None,
        }
    }

    /// For an operation that is monotonic in each operand.
    fn corners(self, right: Self, operate: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let corner = |left, right| operate(left, right).map(Self::exactly);
        let low = corner(self.low, right.low)?.union(corner(self.low, right.high)?);
        Some(low.union(corner(self.high, right.low)?).union(corner(self.high, right.high)?))
    }
}
