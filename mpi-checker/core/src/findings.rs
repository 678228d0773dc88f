//! What the findings of all checks have in common.

use crate::checker::Checker;
use crate::runtime;
use typeart_report::sink::{self, Key, Verdict};
use typeart_report::{Check, ERRORS_FOUND, Finding, Place, Related};
use typeart_rt_abi::{Block, Cause, Death, Storage};

/// The argument of a call that a finding is about.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub call: &'static str,
    pub argument: &'static str,
    pub site: usize,
}

pub trait WithHelp {
    fn with_help(self, help: impl Into<String>) -> Self;
}

impl WithHelp for Finding {
    fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl Subject {
    pub fn place(&self) -> Place {
        Place::call(self.site)
    }

    pub fn posted(&self) -> Related {
        Related::new(format!("posted as argument `{}` of {}", self.argument, self.call), self.place())
    }

    /// Faults with different allocations are told apart, because one helper may serve many callers.
    pub fn key(&self, check: Check, block: Option<&Block>) -> Key {
        let origin = block.map(|block| (block.description.name.get(), block.description.place.line));
        Key::new(check, self.site).with((self.call, self.argument, origin))
    }
}

impl Checker {
    /// Records a finding, and ends the job if the user asked for that.
    pub fn report(&self, key: Key, subject: Subject, describe: impl FnOnce() -> Finding) {
        let complete = || Finding {
            call: Some(subject.call.into()),
            argument: (!subject.argument.is_empty()).then(|| subject.argument.into()),
            ..describe()
        };
        self.era.end();
        self.obey(sink::report(key, complete));
    }

    pub fn obey(&self, verdict: Verdict) {
        if verdict == Verdict::Halt {
            sink::flush();
            self.library.abort(ERRORS_FOUND);
        }
    }

    /// As [`Self::report`], where one argument of one call has only one fault of a kind.
    pub fn fault(&self, check: Check, subject: Subject, describe: impl FnOnce() -> Finding) {
        self.report(subject.key(check, None), subject, describe);
    }

    /// `` `cells` (`struct cell[200]`) ``.
    pub fn title(&self, block: &Block) -> String {
        runtime::allocation(block, &self.runtime.memory(block)).title()
    }

    /// The finding for dead memory. `headline` is given its name and what happened to it.
    pub fn death_finding(&self, death: &Death, headline: impl FnOnce(&str, &str) -> String) -> Finding {
        let (happened, help) = match death.cause {
            Cause::Freed => ("was freed", "free the memory only when MPI is done with it"),
            Cause::Reallocated => {
                ("was reallocated", "resize the memory only when MPI is done with it, and use the new pointer")
            }
            Cause::LeftScope => {
                ("went out of scope", "declare the variable in a scope that lasts until MPI is done with it")
            }
            Cause::ThreadEnded => ("ended with its thread", "complete the operation before the thread ends"),
            Cause::Unloaded => ("was unloaded with its library", "complete the operation before closing the library"),
        };
        let what = if death.block.bytes == 0 { "a variable".to_owned() } else { self.title(&death.block) };
        let place =
            source(death.place).or_else(|| (death.return_address != 0).then(|| Place::call(death.return_address)));
        let died = place.map(|place| Related::new(happened.trim_start_matches("was "), place));
        Finding {
            related: died.into_iter().chain(origin(&death.block)).collect(),
            help: Some(help.to_owned()),
            ..Finding::new(Check::BufferLifetime, headline(&what, happened))
        }
    }
}

/// Where a block was allocated or declared, if that is known.
pub fn origin(block: &Block) -> Option<Related> {
    let verb = if block.description.storage == Storage::Heap { "allocated" } else { "declared" };
    Some(Related::new(verb, source(block.description.place)?))
}

fn source(place: typeart_rt_abi::Place) -> Option<Place> {
    (place.line != 0).then(|| Place::source(place.file.text(), place.line, place.column))
}
