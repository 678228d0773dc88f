//! What a check sees of a call, and what the findings of all checks have in common.

use crate::calls::{Call, CallSite};
use crate::host::reporter::Reporter;
use crate::model::{Change, Event, Model, Operation, OperationId};
use std::cell::RefCell;
use typeart_layout::Language;
use typeart_mpi_library::Library;
use typeart_report::sink::Key;
use typeart_report::{Check, Finding, Place, Related};
use typeart_rt_abi::{Block, Cause, Death, Origin, Storage};

pub struct Context<'a> {
    pub call: &'a Call<'a>,
    pub event: &'a Event,
    pub model: &'a Model,
    pub reporter: &'a Reporter,
    pub tasks: &'a RefCell<Vec<Task>>,
}

/// Work that calls MPI. It runs when the checks have seen this half of the call, and the lock is free.
pub type Task = Box<dyn FnOnce(&Unlocked) + Send>;

pub struct Unlocked<'a> {
    pub call: &'a Call<'a>,
    pub library: &'a dyn Library,
    pub reporter: &'a Reporter,
}

/// The argument of a call that a finding is about.
#[derive(Clone, Copy)]
pub struct Subject {
    pub site: CallSite,
    /// Empty for the call as a whole.
    pub argument: &'static str,
}

impl Subject {
    pub fn posted(self) -> Related {
        self.site.related(format!("posted as argument `{}` of {}", self.argument, self.site.name()))
    }

    /// For a finding that stands at `place`. Faults with different allocations are told apart.
    pub fn key(self, check: Check, place: CallSite, block: Option<&Block>) -> Key {
        /// Within its page, an address is the same in every process.
        const PAGE: usize = 4096;
        let origin = block.map(|block| {
            (block.description.name.get(), block.description.place.line, block.description.return_address % PAGE)
        });
        place.key(check).with((self.site.name(), self.argument, origin))
    }

    /// Reports a finding that stands at `place`.
    pub fn report(self, reporter: &Reporter, key: Key, place: CallSite, describe: impl FnOnce() -> Finding) {
        reporter.report(key, || Finding {
            place: place.place(),
            call: Some(self.site.name().into()),
            argument: (!self.argument.is_empty()).then(|| self.argument.into()),
            ..describe()
        });
    }

    /// Reports a finding at the subject's own call, where one argument has only one fault of a kind.
    pub fn fault(self, reporter: &Reporter, check: Check, describe: impl FnOnce() -> Finding) {
        self.report(reporter, self.key(check, self.site, None), self.site, describe);
    }
}

pub trait WithHelp {
    fn with_help(self, help: impl Into<String>) -> Self;
}

impl WithHelp for Finding {
    fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl Context<'_> {
    /// Whether the call is the program's own, and fit to have its arguments judged.
    #[inline]
    pub fn is_judged(&self) -> bool {
        self.call.by_program && self.event.is_followed && self.event.invalid.is_none()
    }

    /// What this half of the call has done to operations.
    #[inline]
    pub fn changes(&self) -> impl Iterator<Item = (Change, OperationId, &Operation)> {
        self.event.changes.iter().map(|&(change, id)| (change, id, &self.model.operations[id]))
    }

    pub fn subject(&self, argument: &'static str) -> Subject {
        Subject { site: self.event.site, argument }
    }

    /// Reports a finding about an argument of this call, which has only one fault of a kind.
    pub fn fault(&self, check: Check, argument: &'static str, describe: impl FnOnce() -> Finding) {
        self.subject(argument).fault(self.reporter, check, describe);
    }

    /// Reports a finding that stands at this call, and is about an allocation and an argument of this or an earlier one.
    pub fn report(&self, check: Check, subject: Subject, block: Option<&Block>, describe: impl FnOnce() -> Finding) {
        subject.report(self.reporter, subject.key(check, self.event.site, block), self.event.site, describe);
    }

    pub fn later(&self, task: impl FnOnce(&Unlocked) + Send + 'static) {
        self.tasks.borrow_mut().push(Box::new(task));
    }

    /// `` `cells` (`struct cell[200]`) ``.
    pub fn title(&self, block: &Block) -> String {
        self.model.memory.title(block)
    }

    /// The finding for dead memory. `headline` is given its name and what happened to it.
    pub fn death_finding(&self, death: &Death, headline: impl FnOnce(&str, &str) -> String) -> Finding {
        let (happened, help) = match (death.block.description.origin, death.cause) {
            (Origin::SectionCopy, _) => (
                "ended with its statement",
                "pass a contiguous array, or the section's first element and a datatype with its stride",
            ),
            (Origin::Temporary, _) => {
                ("ended with its statement", "keep the value in a variable that lasts until MPI is done with it")
            }
            (_, Cause::Freed) if death.block.description.language == Language::C as u8 => {
                ("was freed", "free the memory only when MPI is done with it")
            }
            (_, Cause::Freed) => (
                "was freed",
                "keep it until MPI is done with it; a temporary or a function's result ends with its statement, and a local variable's memory with its scope",
            ),
            (_, Cause::Reallocated) => {
                ("was reallocated", "resize the memory only when MPI is done with it, and use the new pointer")
            }
            (_, Cause::LeftScope) => {
                ("went out of scope", "declare the variable in a scope that lasts until MPI is done with it")
            }
            (_, Cause::ThreadEnded) => ("ended with its thread", "complete the operation before the thread ends"),
            (_, Cause::Unloaded) => {
                ("was unloaded with its library", "complete the operation before closing the library")
            }
        };
        let what = match death.block.description.origin {
            _ if death.block.bytes == 0 => "a variable".to_owned(),
            Origin::SectionCopy => format!("the compiler's copy of an array section, {},", self.title(&death.block)),
            Origin::Temporary => format!("a temporary, {},", self.title(&death.block)),
            _ => self.title(&death.block),
        };
        let is_the_compilers = matches!(death.block.description.origin, Origin::SectionCopy | Origin::Temporary);
        let died = place(death.place, death.return_address)
            .filter(|_| !is_the_compilers)
            .map(|place| Related::new(happened.trim_start_matches("was "), place));
        Finding {
            related: died.into_iter().chain(origin(&death.block)).collect(),
            ..Finding::new(Check::BufferLifetime, headline(&what, happened)).with_help(help)
        }
    }
}

/// Where a block was allocated or declared, if that is known.
pub fn origin(block: &Block) -> Option<Related> {
    let verb = if block.description.storage == Storage::Heap { "allocated" } else { "declared" };
    Some(Related::new(verb, place(block.description.place, block.description.return_address)?))
}

fn place(source: typeart_rt_abi::Place, return_address: usize) -> Option<Place> {
    let source = (source.line != 0).then(|| Place::source(source.file.text(), source.line, source.column));
    source.or_else(|| (return_address != 0).then(|| Place::call(return_address)))
}
