//! Where a buffer's data lies, and how it fits there.

use super::locate::{Locator, Map, Outcome, Reach, home_of_shares};
use super::memory::Question;
use super::{Buffer, Datatype, MemoryModel, Problem};
use std::rc::Rc;
use typeart_mpi_shapes::explain::Extent;
use typeart_mpi_shapes::{Clash, Element, Fit, Run, Shape};
use typeart_rt_abi::Block;

/// The block of a v- or w-collective for one peer.
pub(super) struct Share<'a> {
    pub datatype: &'a Rc<Datatype>,
    pub count: i64,
    pub peer: usize,
    pub displacement: i64,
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
        frame: usize,
    ) {
        buffer.footprint = datatype.footprint(buffer.address, count);
        let home = self.allocations.lookup_buffer(buffer.address);
        match home.and_then(|home| self.recall(Question::new(&home, buffer.address, datatype), count)) {
            Some(is_raw) => (buffer.home, buffer.is_raw) = (home, is_raw),
            None => Placement { memory: self, buffer, home, frame }.match_whole(datatype, count, extent),
        }
    }

    /// The buffer has a block for each peer. Displacements count items, or bytes.
    pub(super) fn place_shares(&self, buffer: &mut Buffer, shares: Vec<Share>, in_bytes: bool, frame: usize) {
        let with_run = |share: &Share| {
            let unit = if in_bytes { 1 } else { share.datatype.map.extent };
            Some(share.datatype.map.times(share.count)?.shifted(share.displacement.saturating_mul(unit)))
        };
        let mut blocks: Vec<_> = shares.iter().filter_map(|share| Some((share, with_run(share)?))).collect();
        let all = Shape::sequence(blocks.iter().map(|(_, run)| run.clone()));
        let Some(all) = all.and_then(|all| all.repeated(1, 0)) else { return };
        buffer.footprint = Some(all.clone().shifted(buffer.address as i64).into());
        let home = home_of_shares(self, buffer.address, all.span().start);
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
}

impl Placement<'_> {
    #[inline(never)]
    fn match_whole(mut self, datatype: &Rc<Datatype>, count: i64, extent: Extent) {
        let Some(run) = datatype.map.times(count) else { return };
        self.place(datatype, run, extent, Reach::Whole);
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
