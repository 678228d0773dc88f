//! One buffer argument of one call, from its lookup to its findings and its place in the summary.

use super::locate::{Locator, Outcome, Reach};
use super::verdicts::{Match, Question};
use crate::call::Call;
use crate::checker::Checker;
use crate::findings::{self, Subject};
use crate::objects::Need;
use crate::operations::{Use, Uses};
use crate::{Handle, process, runtime};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use typeart_mpi_shapes::explain::{self, Access, Extent, Verb};
use typeart_mpi_shapes::{Clash, Datatype, Element, Fit, Footprint, Run, Shape};
use typeart_mpi_table::Handle as Kind;
use typeart_report::{Check, Finding, sink};
use typeart_rt_abi::{Block, Death};

/// What a count counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Datatype(Handle),
    Byte,
    /// An entry of an array of counts or displacements, with its size.
    Integer(u8),
}

/// The block of a v- or w-collective for one peer.
pub struct Share {
    pub item: Item,
    pub count: i64,
    pub peer: usize,
    pub displacement: i64,
}

/// What later steps need to know of a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retain {
    Nothing,
    /// Its footprint, if it might write a byte twice.
    IfRepeating,
    Footprint,
    /// Its footprint and a watch on its allocations.
    Watched,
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
    /// `None` while there is no data to move.
    footprint: Option<Footprint>,
    has_invalid_datatype: bool,
    uses_home: bool,
    is_untracked: bool,
    is_raw: bool,
    has_error: bool,
    has_warning: bool,
}

impl Checker {
    fn item_datatype(&self, item: Item) -> Option<Arc<Datatype>> {
        static OWN: LazyLock<[Arc<Datatype>; 3]> = LazyLock::new(|| {
            [("MPI_BYTE", 1), ("MPI_INT", 4), ("MPI_AINT", 8)]
                .map(|(name, size)| Arc::new(Datatype::predefined(name, size, size)))
        });
        match item {
            Item::Datatype(handle) => self.datatype(handle),
            Item::Byte => Some(OWN[0].clone()),
            Item::Integer(4) => Some(OWN[1].clone()),
            Item::Integer(_) => Some(OWN[2].clone()),
        }
    }
}

impl<'a> Buffer<'a> {
    pub fn new(checker: &'a Checker, call: &Call, argument: &'static str, address: usize, verb: Verb) -> Self {
        Self {
            checker,
            subject: call.subject(argument),
            frame: call.frame,
            address,
            verb,
            home: None,
            others: Vec::new(),
            footprint: None,
            has_invalid_datatype: false,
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
        if !self.is_positive(count) {
            return;
        }
        self.home = self.checker.runtime.lookup(self.address);
        let question = self.home.map(|home| Question::new(self.checker, &home, self.address, item, count));
        match question.as_ref().and_then(Question::recall) {
            Some(Match { is_raw, dense }) => {
                (self.uses_home, self.is_raw) = (true, is_raw);
                let sparse = || {
                    Some(Footprint::Sparse(
                        self.checker.item_datatype(item)?.times(count)?.shifted(self.address as i64),
                    ))
                };
                self.footprint = dense.map(|span| Footprint::Dense(span.shifted(self.address as i64))).or_else(sparse);
            }
            None => self.match_whole(item, count, extent, question),
        }
    }

    #[inline(never)]
    fn match_whole(&mut self, item: Item, count: i64, extent: Extent, question: Option<Question>) {
        let Some(datatype) = self.datatype(item) else { return };
        let Some(run) = datatype.times(count) else { return };
        let dense = if let Footprint::Dense(span) = run.clone().into() { Some(span) } else { None };
        self.footprint = Some(run.clone().shifted(self.address as i64).into());
        self.place(&datatype, run, extent, Reach::Whole);
        let is_plain_match = self.others.is_empty() && !(self.is_untracked || self.has_error || self.has_warning);
        if let Some(question) = question.filter(|_| is_plain_match) {
            question.remember(Match { is_raw: self.is_raw, dense });
        }
    }

    /// The buffer has a block for each peer. Displacements count items, or bytes.
    pub fn shares(&mut self, shares: impl Iterator<Item = Share>, in_bytes: bool) {
        let mut blocks: Vec<(Share, Arc<Datatype>, Run)> = Vec::new();
        for share in shares {
            let known =
                blocks.last().filter(|(last, ..)| last.item == share.item).map(|(_, datatype, _)| datatype.clone());
            if self.is_positive(share.count)
                && let Some(datatype) = known.or_else(|| self.datatype(share.item))
                && let Some(run) = datatype.times(share.count)
            {
                let offset = share.displacement.saturating_mul(if in_bytes { 1 } else { datatype.extent });
                blocks.push((share, datatype, run.shifted(offset)));
            }
        }
        let all = Shape::sequence(blocks.iter().map(|(.., run)| run.clone()));
        let Some(all) = all.and_then(|all| all.repeated(1, 0)) else { return };
        self.footprint = Some(all.clone().shifted(self.address as i64).into());
        self.home = self.checker.runtime.lookup(self.address);
        // One match of all blocks settles the usual case. Otherwise each is placed and explained by itself.
        let fits = |home: Block| {
            self.checker.runtime.memory(&home).clash(&all.shifted((self.address - home.base) as i64)).is_none()
        };
        blocks.truncate(if self.home.is_some_and(fits) { 1 } else { blocks.len() });
        for (Share { peer, displacement, .. }, datatype, run) in blocks {
            if !self.has_error {
                self.place(
                    &datatype,
                    run,
                    Extent::Block { peer, displacement },
                    if in_bytes { Reach::BytesAway } else { Reach::ItemsAway },
                );
            }
        }
    }

    /// Counts the buffer, and says whether it has data to move.
    #[inline]
    pub fn finish(&mut self) -> bool {
        if self.footprint.is_none() {
            return false;
        }
        let counts = &self.checker.counts;
        counts.shared.add(1, u64::from(self.is_raw && !self.is_untracked));
        if self.is_untracked {
            counts.untracked.fetch_add(1, Relaxed);
            sink::untracked(self.subject.site, self.subject.call);
        }
        if self.verb == Verb::Writes
            && let Some(&constant) = { self.blocks().find(|block| block.description.constant) }
        {
            self.report_constant(&constant);
            self.has_error = true;
        }
        true
    }

    pub fn is_sound(&self) -> bool {
        !self.has_error
    }

    pub fn has_invalid_datatype(&self) -> bool {
        self.has_invalid_datatype
    }

    #[inline]
    pub fn retain(&mut self, retain: Retain, uses: &mut Uses) {
        let is_wanted = |footprint: &Footprint| match retain {
            Retain::Nothing => false,
            Retain::IfRepeating => self.verb == Verb::Writes && !footprint.is_plainly_single(),
            Retain::Footprint | Retain::Watched => true,
        };
        if !self.footprint.as_ref().is_some_and(is_wanted) {
            return;
        }
        let watched = self.blocks().filter(|_| retain == Retain::Watched);
        let watches: SmallVec<_> = watched.filter_map(|block| self.checker.runtime.watch(block.base)).collect();
        let is_tracked = !self.is_untracked && watches.len() == self.blocks().count();
        let footprint = self.footprint.take().filter(|_| !self.has_error);
        uses.push(Use {
            subject: self.subject,
            verb: self.verb,
            footprint,
            watches,
            is_tracked,
            checksum: None,
            serial: None,
        });
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.home.iter().filter(|_| self.uses_home).chain(&self.others)
    }

    fn is_positive(&self, count: i64) -> bool {
        if count < 0 {
            self.report_negative(count);
        }
        count > 0
    }

    fn datatype(&mut self, item: Item) -> Option<Arc<Datatype>> {
        if let Item::Datatype(handle) = item {
            self.has_invalid_datatype |=
                self.checker.validate(self.subject, Kind::Datatype, handle, Need::Usable).is_break();
        }
        (!self.has_invalid_datatype).then(|| self.checker.item_datatype(item))?
    }

    fn place(&mut self, datatype: &Datatype, run: Run, extent: Extent, reach: Reach) {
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
    fn report_negative(&self, count: i64) {
        let Subject { call, argument, .. } = self.subject;
        self.checker.fault(Check::InvalidArgument, self.subject, || Finding {
            help: Some("a count that has overflowed is often negative; --typeart-overflow finds where".into()),
            ..Finding::new(
                Check::InvalidArgument,
                format!("{call} is given the negative count {count} for `{argument}`"),
            )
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
