//! One buffer argument of one call, from its lookup to its findings and its place in the summary.

use super::locate::{Locator, Outcome, Reach};
use super::verdicts::{Match, Question};
use crate::call::Call;
use crate::checker::Checker;
use crate::findings::{self, Subject};
use crate::lifetime::{Held, HeldBuffers};
use crate::{Handle, process, runtime};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use typeart_mpi_shapes::explain::{self, Access, Extent, Verb};
use typeart_mpi_shapes::{Clash, Datatype, Element, Fit, Run};
use typeart_report::{Check, Finding, sink};
use typeart_rt_abi::{Block, Death};

/// What a count counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    Datatype(Handle),
    Byte,
    /// An entry of an array of counts or displacements, with its size.
    Integer(u8),
}

pub struct Buffer<'a> {
    checker: &'a Checker,
    subject: Subject,
    frame: usize,
    address: usize,
    verb: Verb,
    /// The allocation that the address points into, once there is data to move.
    home: Option<Block>,
    /// Further allocations that the datatype reaches.
    others: Vec<Block>,
    has_data: bool,
    uses_home: bool,
    is_untracked: bool,
    is_raw: bool,
    has_error: bool,
    has_warning: bool,
}

impl<'a> Buffer<'a> {
    pub fn new(checker: &'a Checker, call: &Call, argument: &'static str, address: usize, verb: Verb) -> Self {
        Self {
            checker,
            subject: Subject { call: call.name(), argument, site: call.site },
            frame: call.frame,
            address,
            verb,
            home: None,
            others: Vec::new(),
            has_data: false,
            uses_home: false,
            is_untracked: false,
            is_raw: false,
            has_error: false,
            has_warning: false,
        }
    }

    /// The buffer is `count` items from its address on.
    #[inline]
    pub fn whole(&mut self, item: Item, count: i64, extent: Extent) {
        if count <= 0 {
            return;
        }
        self.home = self.checker.runtime.lookup(self.address);
        let question = self.home.map(|home| Question {
            description: runtime::identity(&home),
            bytes: home.bytes,
            offset: self.address - home.base,
            item,
            generation: self.checker.datatypes.generation(),
            count,
        });
        match question.as_ref().and_then(Question::recall) {
            Some(Match { is_raw }) => (self.has_data, self.uses_home, self.is_raw) = (true, true, is_raw),
            None => self.match_whole(item, count, extent, question),
        }
    }

    #[inline(never)]
    fn match_whole(&mut self, item: Item, count: i64, extent: Extent, question: Option<Question>) {
        let Some(datatype) = self.datatype(item) else { return };
        let Some(run) = datatype.times(count) else { return };
        self.place(&datatype, run, extent, Reach::Whole);
        let is_plain_match = self.others.is_empty() && !(self.is_untracked || self.has_error || self.has_warning);
        if let Some(question) = question.filter(|_| is_plain_match) {
            question.remember(Match { is_raw: self.is_raw });
        }
    }

    /// The buffer has a block for one peer, `displacement` items or bytes from its address.
    pub fn block(&mut self, item: Item, count: i64, peer: usize, displacement: i64, in_bytes: bool) {
        if count <= 0 || self.has_error {
            return;
        }
        let Some(datatype) = self.datatype(item) else { return };
        let Some(run) = datatype.times(count) else { return };
        if !self.has_data {
            self.home = self.checker.runtime.lookup(self.address);
        }
        let (unit, reach) = if in_bytes { (1, Reach::BytesAway) } else { (datatype.extent, Reach::ItemsAway) };
        self.place(
            &datatype,
            run.shifted(displacement.saturating_mul(unit)),
            Extent::Block { peer, displacement },
            reach,
        );
    }

    /// Counts the buffer, notes its allocations in `held`, and says whether it is free of errors.
    #[inline]
    pub fn finish(mut self, held: Option<&mut HeldBuffers>) -> bool {
        if !self.has_data {
            return true;
        }
        let (checker, subject) = (self.checker, self.subject);
        checker.counts.checked.fetch_add(1, Relaxed);
        if self.is_untracked {
            checker.counts.untracked.fetch_add(1, Relaxed);
            sink::untracked(subject.site, subject.call);
        } else if self.is_raw {
            checker.counts.raw.fetch_add(1, Relaxed);
        }
        let blocks = self.home.iter().filter(|_| self.uses_home).chain(&self.others);
        if self.verb == Verb::Writes
            && let Some(constant) = blocks.clone().find(|block| block.description.constant)
        {
            self.report_constant(constant);
            self.has_error = true;
        }
        if let Some(held) = held {
            let watches = blocks.filter_map(|block| checker.runtime.watch(block.base));
            held.extend(watches.map(|watch| Held { watch, subject, verb: self.verb }));
        }
        !self.has_error
    }

    fn datatype(&self, item: Item) -> Option<Arc<Datatype>> {
        static OWN: LazyLock<[Arc<Datatype>; 3]> = LazyLock::new(|| {
            [("MPI_BYTE", 1), ("MPI_INT", 4), ("MPI_AINT", 8)]
                .map(|(name, size)| Arc::new(Datatype::predefined(name, size, size)))
        });
        match item {
            Item::Datatype(handle) => self.checker.datatype(handle),
            Item::Byte => Some(OWN[0].clone()),
            Item::Integer(4) => Some(OWN[1].clone()),
            Item::Integer(_) => Some(OWN[2].clone()),
        }
    }

    fn place(&mut self, datatype: &Datatype, run: Run, extent: Extent, reach: Reach) {
        self.has_data = true;
        let takes_addresses = self.checker.takes_addresses.load(Relaxed);
        let locator = Locator { map: &self.checker.runtime, address: self.address, home: self.home, takes_addresses };
        for outcome in locator.locate(run, reach) {
            match outcome {
                Outcome::Unknown(address) => self.judge_unknown(address),
                Outcome::Found { block, run, clash, is_raw } => {
                    self.uses(block);
                    self.is_raw |=
                        is_raw && run.shape.uniform().is_none_or(|element| element.class != Element::BYTE.class);
                    // MPI reads counts the same whichever signedness they were declared with.
                    let matters = |clash: &Clash| clash.fit != Fit::Signedness || !matches!(extent, Extent::Entries(_));
                    if let Some(clash) = clash.filter(matters) {
                        let Subject { call, argument, .. } = self.subject;
                        self.report_clash(
                            &block,
                            Access { call, argument, verb: self.verb, datatype, run: &run, extent },
                            &clash,
                        );
                    }
                }
            }
            if self.has_error {
                return;
            }
        }
    }

    fn uses(&mut self, block: Block) {
        if self.home.is_some_and(|home| home.base == block.base) {
            self.uses_home = true;
        } else if self.others.last().is_none_or(|last| last.base != block.base) {
            self.others.push(block);
        }
    }

    fn judge_unknown(&mut self, address: usize) {
        const FIRST_PAGE: usize = 4096;
        // `MPI_BOTTOM` is null too, and a member of a null struct is a little above it.
        if address < FIRST_PAGE || (self.address == 0 && !process::is_mapped(address)) {
            self.report_null();
        } else if let Some(death) = self.checker.runtime.lookup_dead(address, self.frame) {
            self.report_dead(&death);
        } else {
            self.is_untracked = true;
            return;
        }
        self.has_error = true;
    }

    #[cold]
    fn report_clash(&mut self, block: &Block, access: Access, clash: &Clash) {
        self.has_error = clash.fit.is_error();
        if std::mem::replace(&mut self.has_warning, true) && !self.has_error {
            return;
        }
        let key = self.subject.key(clash.check(), Some(block)).with((clash.fit as u8, clash.element.name));
        self.checker.report(key, self.subject, || {
            let memory = self.checker.runtime.memory(block);
            let finding = explain::finding(runtime::allocation(block, &memory), access, clash);
            Finding { related: findings::origin(block).into_iter().collect(), ..finding }
        });
    }

    #[cold]
    fn report_null(&self) {
        let Subject { call, argument, .. } = self.subject;
        self.checker.report(self.subject.key(Check::BufferNull, None), self.subject, || Finding {
            label: Some(format!("argument `{argument}` is {:#x}", self.address)),
            help: Some("allocate the buffer, or pass a count of 0; MPI_BOTTOM needs a datatype of addresses".into()),
            ..Finding::new(Check::BufferNull, format!("{call} {} `{argument}`, which is null", self.verb.word()))
        });
    }

    #[cold]
    fn report_dead(&self, death: &Death) {
        let Subject { call, argument, .. } = self.subject;
        self.checker.report(self.subject.key(Check::BufferLifetime, Some(&death.block)), self.subject, || {
            let headline =
                |what: &str, happened: &str| format!("{call} {} {what} after it {happened}", self.verb.word());
            Finding { label: Some(format!("argument `{argument}`")), ..self.checker.death_finding(death, headline) }
        });
    }

    #[cold]
    fn report_constant(&self, block: &Block) {
        let Subject { call, argument, .. } = self.subject;
        self.checker.report(self.subject.key(Check::BufferConst, Some(block)), self.subject, || {
            let title = self.checker.title(block);
            Finding {
                label: Some(format!("argument `{argument}`: {title}")),
                related: findings::origin(block).into_iter().collect(),
                help: Some("receive into a variable that is not constant".into()),
                ..Finding::new(Check::BufferConst, format!("{call} writes into the constant {title}"))
            }
        });
    }
}
