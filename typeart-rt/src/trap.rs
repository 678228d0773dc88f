//! Turns a failed arithmetic check into a finding.

use std::fmt;

use typeart_layout::embedded::{Fault, Operand, SiteKind, Trap};
use typeart_report::sink::{self, Key, Verdict};
use typeart_report::{Check, ERRORS_FOUND, Finding, Place};

use crate::registry::Site;
use crate::sys;

/// Reports the first failure at `site`, and stops the program unless it was compiled to go on.
pub fn report(site: &Site, operands: [u128; 2], return_address: usize) {
    let SiteKind::Trap(trap) = site.kind else { return };
    if trap.recover && site.return_address() != 0 {
        return;
    }
    site.note_caller(return_address);
    let text = |index: u32| site.strings[index as usize].as_str();
    let operation = Operation::new(trap, text(trap.operator), text(trap.result_name), operands);
    let verdict = sink::report(Key::new(operation.check(), return_address), || {
        let place = site.facts.place;
        Finding {
            place: Place::source(place.file.text(), place.line, place.column),
            help: Some(operation.help().into()),
            ..Finding::new(operation.check(), operation.to_string())
        }
    });
    if !trap.recover || verdict == Verdict::Halt {
        stop();
    }
}

/// Whether there is code behind the call at `site`.
pub fn recovers(site: &Site) -> bool {
    matches!(site.kind, SiteKind::Trap(Trap { recover: true, .. }))
}

/// An MPI launcher ends the whole job when one rank exits like this.
fn stop() -> ! {
    sink::flush();
    sys::stop(ERRORS_FOUND)
}

#[derive(Clone, Copy)]
struct Number(Operand, u128);

impl Number {
    fn is_negative(self) -> bool {
        self.0 == Operand::Signed && self.1.cast_signed() < 0
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Operand::Signed => write!(f, "{}", self.1.cast_signed()),
            Operand::Unsigned => write!(f, "{}", self.1),
            Operand::Real => write!(f, "{:?}", f64::from_bits(self.1 as u64)),
        }
    }
}

struct Operation<'a> {
    fault: Fault,
    operator: &'a str,
    left: Number,
    right: Option<Number>,
    result_name: &'a str,
    result_bits: u32,
}

impl<'a> Operation<'a> {
    fn new(trap: Trap, operator: &'a str, result_name: &'a str, [left, right]: [u128; 2]) -> Self {
        let (left, right) = (Number(trap.left, left), trap.right.map(|kind| Number(kind, right)));
        Self { fault: trap.fault, operator, left, right, result_name, result_bits: trap.result_bits }
    }

    fn check(&self) -> Check {
        match self.fault {
            Fault::Overflow => Check::IntegerOverflow,
            Fault::Divide => Check::IntegerDivide,
            Fault::Shift => Check::IntegerShift,
            Fault::Truncation => Check::IntegerTruncation,
            Fault::FloatCast => Check::FloatCast,
        }
    }

    fn help(&self) -> &'static str {
        match self.fault {
            Fault::Overflow => "convert an operand to a wider type before the operation",
            Fault::Divide => "check the operands before dividing",
            Fault::Shift => "shift an unsigned value, by less than its width",
            Fault::Truncation => "keep the value in a wider type, or check its range first",
            Fault::FloatCast => "check the value's range before converting it",
        }
    }
}

impl fmt::Display for Operation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { fault, operator, left, right, result_name, result_bits } = *self;
        match right {
            Some(right) => write!(f, "{left} {operator} {right}")?,
            None if operator.is_empty() => write!(f, "{left}")?,
            None => write!(f, "{operator}({left})")?,
        }
        match (fault, right) {
            (Fault::Divide, Some(Number(_, 0))) => write!(f, " divides by zero in {result_name}"),
            (Fault::Shift, Some(count)) if count.is_negative() => {
                write!(f, " shifts {result_name} by a negative count")
            }
            (Fault::Shift, Some(Number(_, count))) if count >= result_bits.into() => {
                write!(f, " shifts by too much for the {result_bits} bits of {result_name}")
            }
            (Fault::Shift, _) if left.is_negative() => write!(f, " shifts a negative {result_name}"),
            _ => write!(f, " does not fit in {result_name}"),
        }
    }
}
