//! The pass `overflow`: makes arithmetic trap where its result would be undefined, or not the exact one.
//!
//! ```text
//! int cells = nx * ny;          int cells = nx *[traps: signed overflow] ny;
//! int each = cells / ranks;  => int each = cells /[traps: zero divisor, signed overflow] ranks;
//! int sum = low + high;         int sum = low + high;       // two shorts always fit
//! ```

mod counts;
mod exemptions;
mod ranges;

use typeart_asr::*;

use self::counts::CountCasts;
use self::exemptions::{Kinds, exempt_files, globs};
use self::ranges::Range;
use crate::inspect::is_only_inspected;
use crate::manager::Context;
use crate::{Error, Statistics};

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let traps = &context.settings.traps;
    let exempt_functions = globs(&traps.exempt_functions)?;
    let mut pass = AddTraps {
        exempt_files: exempt_files(unit, traps)?,
        counts: if traps.truncation { CountCasts::find(unit) } else { CountCasts::default() },
        types: &unit.types,
        kinds: Kinds::default(),
        recover: traps.recover,
        statistics: &mut context.statistics,
    };
    for function in &mut unit.functions {
        pass.kinds = Kinds::of(&unit.symbols[function.symbol], unit.settings.language, traps, &exempt_functions);
        pass.body(&mut function.body);
    }
    Ok(())
}

struct AddTraps<'a> {
    types: &'a TypeTable,
    exempt_files: Vec<bool>,
    counts: CountCasts,
    kinds: Kinds,
    recover: bool,
    statistics: &'a mut Statistics,
}

/// A fault that the user wants trapped, and whether the operands' ranges rule it out.
type Risk = (Fault, bool);

impl Rewriter for AddTraps<'_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        if !matches!(stmt.kind, StmtKind::Track(_)) {
            stmt.walk_mut(self);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if is_only_inspected(expr) {
            return;
        }
        let traps_before = self.statistics.traps;
        expr.walk_mut(self);
        if self.exempt_files.get(expr.location.file.index()) != Some(&true) {
            self.add_traps(expr);
        }
        if self.statistics.traps != traps_before {
            expr.value = None;
        }
    }
}

impl AddTraps<'_> {
    fn add_traps(&mut self, expr: &mut Expr) {
        let Some(result) = self.types.integer(expr.ty) else { return };
        let risks = self.risks(expr, result);
        let traps: Vec<_> = risks.iter().filter(|(_, is_ruled_out)| !is_ruled_out).map(|(fault, _)| *fault).collect();
        if traps.is_empty() {
            self.statistics.needless_traps += usize::from(!risks.is_empty());
        } else if let ExprKind::IntegerOp { checks, .. }
        | ExprKind::IntegerUnary { checks, .. }
        | ExprKind::Convert(Convert { checks, .. }) = &mut expr.kind
        {
            *checks = Some(Box::new(Checks { yields: Vec::new(), traps, recover: self.recover }));
            self.statistics.traps += 1;
        }
    }

    /// An operation that has checks already is the program's own way to deal with overflow.
    fn risks(&self, expr: &Expr, result: IntegerType) -> Vec<Risk> {
        let range = |operand: &Expr| Range::of(self.types, operand);
        match &expr.kind {
            ExprKind::IntegerOp { operator, left, right, overflow, checks: None } => {
                self.operation_risks(*operator, range(left), range(right), *overflow, result)
            }
            ExprKind::IntegerUnary { operator: IntegerUnaryOperator::Negate, operand, overflow, checks: None } => self
                .operation_risks(IntegerOperator::Subtract, Some(Range::exactly(0)), range(operand), *overflow, result),
            ExprKind::Convert(Convert { operand, explicit, checks: None }) => match self.types[operand.ty] {
                Type::Real(_) if self.kinds.float_cast => vec![(Fault::OutOfRange, false)],
                Type::Integer(source)
                    if self.kinds.truncation
                        && source.bits > result.bits
                        && (!explicit || self.counts.contains(expr)) =>
                {
                    vec![(Fault::Truncation, fits(range(operand), result))]
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    fn operation_risks(
        &self,
        operator: IntegerOperator,
        left: Option<Range>,
        right: Option<Range>,
        overflow: Overflow,
        result: IntegerType,
    ) -> Vec<Risk> {
        use IntegerOperator::*;
        let (kinds, is_signed) = (self.kinds, result.is_signed());
        let result_fits = || fits(left.zip(right).and_then(|(left, right)| left.apply(operator, right)), result);
        let avoids = |range: Option<Range>, value| range.is_some_and(|range| !range.contains(value));
        let risks = match operator {
            Add | Subtract | Multiply => [
                (kinds.signed && overflow == Overflow::Undefined)
                    .then(|| (Fault::Flag(Flag::SignedOverflow), result_fits())),
                (kinds.unsigned && !is_signed).then(|| (Fault::Flag(Flag::UnsignedOverflow), result_fits())),
            ],
            Divide | Remainder => [
                kinds.divide.then(|| (Fault::ZeroDivisor, avoids(right, 0))),
                // The processor traps on this quotient even where overflow is defined to wrap.
                (is_signed && (kinds.signed || kinds.divide)).then(|| {
                    let least = i128::MIN >> (128 - result.bits);
                    (Fault::Flag(Flag::SignedOverflow), avoids(left, least) || avoids(right, -1))
                }),
            ],
            ShiftLeft | ShiftRight => [
                kinds.shift_amount.then(|| {
                    let amounts = Range { low: 0, high: i128::from(result.bits) - 1 };
                    (Fault::ShiftAmount, right.is_some_and(|right| amounts.includes(right)))
                }),
                (kinds.shifted_value && is_signed && operator == ShiftLeft)
                    .then(|| (Fault::ShiftedValue, left.is_some_and(|left| left.low >= 0) && result_fits())),
            ],
            And | Or | Xor => [None, None],
        };
        risks.into_iter().flatten().collect()
    }
}

fn fits(range: Option<Range>, integer: IntegerType) -> bool {
    Range::of_type(integer).zip(range).is_some_and(|(whole, range)| whole.includes(range))
}
