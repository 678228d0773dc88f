//! Where a buffer's data lies, and how it fits there.

use super::debug_records::Request;
use super::locate::{Locator, Map, Outcome, Reach, home_of_shares};
use super::memory::Question;
use super::{Buffer, Datatype, MemoryModel, Problem, Source};
use crate::calls::{Call, CallSite};
use std::rc::Rc;
use typeart_debug_info::Unknown;
use typeart_mpi_shapes::explain::{Extent, Verb};
use typeart_mpi_shapes::{Clash, Element, Fit, Run, Shape};
use typeart_rt_abi::{Block, Origin, Proof};

/// The block of a v- or w-collective for one peer.
pub(super) struct Share<'a> {
    pub datatype: &'a Rc<Datatype>,
    pub count: i64,
    pub peer: usize,
    pub displacement: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Caller {
    site: CallSite,
    /// The program's live stack frames lie above this address.
    frame: usize,
}

impl Caller {
    #[inline]
    pub fn of(call: &Call, site: CallSite) -> Self {
        Self { site, frame: call.frame() }
    }
}

struct Placement<'a> {
    memory: &'a MemoryModel,
    buffer: &'a mut Buffer,
    /// The allocation that the buffer belongs to. Its address lies outside if it is a shifted base pointer.
    home: Option<Block>,
    /// The program's live stack frames lie above this address.
    frame: usize,
}

impl MemoryModel {
    /// The buffer is `count` items from its address on, and that is at least one.
    #[inline]
    pub(super) fn place_whole(
        &self,
        buffer: &mut Buffer,
        datatype: &Rc<Datatype>,
        count: i64,
        extent: Extent,
        Caller { site, frame }: Caller,
    ) {
        buffer.footprint = datatype.footprint(buffer.address, count);
        let address = buffer.address;
        let is_known = |home: &Block| self.recall(Question::new(home, address, datatype), count).is_some();
        buffer.record = self.allocations.lookup_buffer(address, &mut buffer.proof);
        let home = self.home_of(buffer, site, buffer.record, is_known, || datatype.map.times(count));
        match home.and_then(|home| self.recall(Question::new(&home, buffer.address, datatype), count)) {
            Some(is_raw) => (buffer.home, buffer.is_raw) = (home, is_raw),
            None => Placement { memory: self, buffer, home, frame }.match_whole(datatype, count, extent),
        }
    }

    /// The buffer has a block for each peer. Displacements count items, or bytes.
    pub(super) fn place_shares(
        &self,
        buffer: &mut Buffer,
        shares: Vec<Share>,
        in_bytes: bool,
        Caller { site, frame }: Caller,
    ) {
        let with_run = |share: &Share| {
            let unit = if in_bytes { 1 } else { share.datatype.map.extent };
            Some(share.datatype.map.times(share.count)?.shifted(share.displacement.saturating_mul(unit)))
        };
        let mut blocks: Vec<_> = shares.iter().filter_map(|share| Some((share, with_run(share)?))).collect();
        let all = Shape::sequence(blocks.iter().map(|(_, run)| run.clone()));
        let Some(all) = all.and_then(|all| all.repeated(1, 0)) else { return };
        buffer.footprint = Some(all.clone().shifted(buffer.address as i64).into());
        let record = home_of_shares(self, buffer.address, all.span().start);
        let addressed = || Shape::addressed(blocks.iter().map(|(_, run)| run.clone()))?.repeated(1, 0);
        let home =
            self.home_of(buffer, site, record, |_| false, || if in_bytes { addressed() } else { Some(all.clone()) });
        // One match of all blocks settles the usual case. Otherwise each is placed and explained by itself.
        let fits = |home: Block| {
            self.memory(&home).clash(&all.shifted(buffer.address.wrapping_sub(home.base) as i64)).is_none()
        };
        blocks.truncate(if home.is_some_and(fits) { 1 } else { blocks.len() });
        let mut placement = Placement { memory: self, buffer, home, frame };
        for (&Share { datatype, peer, displacement, .. }, run) in blocks {
            let reach = if in_bytes { Reach::BytesAway } else { Reach::ItemsAway };
            placement.place(datatype, run, Extent::Block { peer, displacement }, reach);
        }
    }

    /// Fortran may have passed a section of an array.
    #[inline]
    pub(super) fn place_in_section(&self, buffer: &mut Buffer, call: &Call) {
        if call.fortran_address(buffer.argument).is_some()
            && !buffer.has_error
            && let Some(end) = self.allocations.section_end(buffer.address)
            && buffer.others.is_empty()
            && buffer.footprint.as_ref().is_some_and(|footprint| footprint.span().end > end as i64)
        {
            buffer.problems.push(Problem::PastSection(end - buffer.address));
        }
    }

    /// The runtime's `record`, or a better one from debug information. `is_known` tells quickly that the data fits one.
    #[inline]
    fn home_of(
        &self,
        buffer: &mut Buffer,
        site: CallSite,
        record: Option<Block>,
        is_known: impl Fn(&Block) -> bool,
        data: impl Fn() -> Option<Run>,
    ) -> Option<Block> {
        let is_untyped =
            |it: Block| it.description.origin == Origin::Uninstrumented && it.description.views.get().is_empty();
        if record.is_some_and(|record| !is_untyped(record) || buffer.address.wrapping_sub(record.base) >= record.bytes)
        {
            return record;
        }
        let (argument, address, is_written) = (buffer.argument.index(), buffer.address, buffer.verb == Verb::Writes);
        let map = buffer.datatype.as_ref().map(|(_, datatype)| &datatype.map);
        let derived = map.filter(|map| !map.is_predefined).and_then(|map| map.shape.as_ref());
        let request = Request {
            datatype: map.map_or("", |map| &map.name),
            is_mixed: derived.is_some_and(|shape| shape.uniform().is_none()),
            is_single: buffer.is_single,
            site,
            argument,
            address,
            is_written,
            heap_block: record,
            allocations: self.allocations,
        };
        let described = self.described_home(&request, &is_known, &data);
        let nobody = |unknown| Source::Nobody { has_debug_info: unknown != Unknown::NoDebugInfo };
        buffer.source = described.map_or_else(nobody, |_| Source::DebugInfo);
        described.ok().or(record)
    }

    #[inline(never)]
    fn described_home(
        &self,
        request: &Request,
        is_known: &dyn Fn(&Block) -> bool,
        data: &dyn Fn() -> Option<Run>,
    ) -> Result<Block, Unknown> {
        let placed = |home: &Block| Some(data()?.shifted(request.address.wrapping_sub(home.base) as i64));
        let fits =
            |home: &Block| is_known(home) || placed(home).is_none_or(|run| self.memory(home).clash(&run).is_none());
        let recalled = self.debug_records.borrow().recall(request);
        let home = match recalled {
            Some((record, _)) if record.ok().is_none_or(|home| fits(&home)) => return record,
            Some((record, true)) => record?,
            _ => {
                let home = self.debug_records.borrow_mut().search(request)?;
                if fits(&home) {
                    return Ok(home);
                }
                self.debug_records.borrow_mut().confirm(request);
                home
            }
        };
        // A shifted pointer, or a datatype made of addresses, leads to other variables, which nothing here describes.
        let may_be_elsewhere = |run: Run| {
            let (first, room) = (run.first().0, 0..home.bytes as i64);
            let leaves = run.shape.span().shifted(run.offset).end > room.end || run.span().start < 0;
            let is_shifted = !room.contains(&first) && first != request.address.wrapping_sub(home.base) as i64;
            is_shifted || leaves && self.takes_addresses && run.shape.is_addressed()
        };
        let is_doubtful = request.heap_block.is_none() && placed(&home).is_some_and(may_be_elsewhere);
        if is_doubtful { Err(Unknown::NotDescribed) } else { Ok(home) }
    }

    /// The run's offset counts from the start of the block.
    pub fn clash(&self, block: &Block, run: &Run) -> Option<Clash> {
        self.memory(block).clash(run)
    }
}

impl Placement<'_> {
    #[inline(never)]
    fn match_whole(mut self, datatype: &Rc<Datatype>, count: i64, extent: Extent) {
        let Some(run) = datatype.map.times(count) else { return };
        self.place(datatype, run, extent, Reach::Whole);
        if !self.buffer.is_at_home() {
            self.buffer.proof = Proof::default();
        }
        let Buffer { address, home, others, problems, is_untracked, is_raw, .. } = &*self.buffer;
        if let Some(home) = home.filter(|_| others.is_empty() && problems.is_empty() && !is_untracked) {
            self.memory.remember(Question::new(&home, *address, datatype), count, *is_raw);
        }
    }

    fn place(&mut self, datatype: &Rc<Datatype>, run: Run, extent: Extent, reach: Reach) {
        let (map, address) = (self.memory, self.buffer.address);
        let locator = Locator { map, address, home: self.home, takes_addresses: map.takes_addresses };
        for outcome in locator.locate(run, reach) {
            match outcome {
                _ if self.buffer.has_error => return,
                Outcome::Unknown(address) => self.place_unknown(address),
                Outcome::Found { block, run, clash, is_raw } => {
                    self.add(block);
                    self.buffer.is_raw |=
                        is_raw && run.shape.uniform().is_none_or(|element| element.class != Element::BYTE.class);
                    // MPI reads counts the same whichever signedness they were declared with. One warning is enough.
                    let matters = |clash: &Clash| match clash.fit {
                        Fit::Signedness if matches!(extent, Extent::Entries(_)) => false,
                        fit => {
                            fit.is_error() || !self.buffer.problems.iter().any(|it| matches!(it, Problem::Clash { .. }))
                        }
                    };
                    if let Some(clash) = clash.filter(matters) {
                        self.buffer.has_error = clash.fit.is_error();
                        self.buffer.problems.push(Problem::Clash {
                            block,
                            clash,
                            run,
                            datatype: datatype.clone(),
                            extent,
                        });
                    }
                }
            }
        }
    }

    fn add(&mut self, block: Block) {
        if self.home.is_some_and(|home| home.base == block.base) {
            self.buffer.home = self.home;
        } else if self.buffer.others.last().is_none_or(|last| last.base != block.base) {
            self.buffer.others.push(block);
        }
    }

    fn place_unknown(&mut self, address: usize) {
        const FIRST_PAGE: usize = 4096;
        let allocations = self.memory.allocations;
        // `MPI_BOTTOM` is null too, and a member of a null struct is a little above it.
        let is_null = address < FIRST_PAGE || (self.buffer.address == 0 && !allocations.is_mapped(address));
        let problem =
            if is_null { Some(Problem::Null) } else { allocations.lookup_dead(address, self.frame).map(Problem::Dead) };
        self.buffer.is_untracked |= problem.is_none();
        self.buffer.has_error = problem.is_some();
        self.buffer.problems.extend(problem);
    }
}
