//! Reports the arguments of Fortran calls that the compiler has found not to fit MPI's procedure.

use typeart_report::sink::Key;
use typeart_report::{Check, Finding, Severity};

use super::{block_at, report};

/// The compiler's description: the procedure, the argument, the message and the help, one to a line.
pub struct Misfit<'a> {
    pub text: &'a [u8],
    pub return_address: usize,
}

impl Misfit<'_> {
    pub fn report(&self, severity: Severity, note: impl FnOnce() -> Option<String>) {
        report(Key::new(Check::ArgumentType, self.return_address).with(severity), None, || {
            let text = String::from_utf8_lossy(self.text);
            let mut lines = text.lines().map(|line| (!line.is_empty()).then(|| line.to_owned()));
            let [call, argument, message, help] = std::array::from_fn(|_| lines.next().flatten());
            let finding = Finding::new(Check::ArgumentType, message.unwrap_or_default());
            Finding { severity, call, argument, help, notes: note().into_iter().collect(), ..finding }
        });
    }

    /// MPI reads the lower half of the value.
    pub fn judge_wide(&self, value: i64) {
        match i32::try_from(value) {
            Ok(_) => self.report(Severity::Warning, || Some(format!("its value, {value}, fits"))),
            Err(_) => self.report(Severity::Error, || Some(format!("MPI reads {value} as {}", value as i32))),
        }
    }

    /// A dummy argument may be longer than it is declared.
    pub fn judge_room(&self, address: usize, needed: usize) {
        if block_at(address).is_some_and(|block| block.base + block.bytes - address < needed) {
            self.report(Severity::Error, || None);
        }
    }
}
