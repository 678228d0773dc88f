//! Decides which allocation each part of a buffer is meant to lie in.
//!
//! Usually all of it belongs to the allocation that its address points into, its home, and whatever leaves that is an
//! overflow, even if it lands on another variable. The exceptions are datatypes that are built from addresses, and
//! pointers that were moved out of their allocation to make up for a datatype's lower bound or for displacements.

use std::rc::Rc;
use typeart_mpi_shapes::{Clash, Fit, Memory, Run};
use typeart_rt_abi::{Block, Origin, ViewKind};

/// The process's memory.
pub trait Map {
    fn lookup(&self, address: usize) -> Option<Block>;
    fn memory(&self, block: &Block) -> Rc<Memory>;
    fn is_mapped(&self, address: usize) -> bool;
}

/// How a run was placed relative to the buffer's address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Whole,
    ItemsAway,
    BytesAway,
}

pub enum Outcome {
    /// No allocation is known at this address.
    Unknown(usize),
    /// The run's offset counts from the start of the block.
    Found { block: Block, run: Run, clash: Option<Clash>, is_raw: bool },
}

impl Outcome {
    fn error(&self) -> Option<Clash> {
        match self {
            Self::Found { clash, .. } => clash.filter(|clash| clash.fit.is_error()),
            Self::Unknown(_) => None,
        }
    }

    /// Whether already the first item leaves the allocation, as it does when its blocks are different variables.
    fn leaves_at_once(&self) -> bool {
        self.error().is_some_and(|clash| clash.fit == Fit::Outside && clash.item == 0)
    }
}

/// So far outside an allocation, an address is still more likely a wrong displacement than another allocation's.
const NEAR: usize = 4096;

fn is_near(block: &Block, address: usize) -> bool {
    (block.base.saturating_sub(NEAR)..block.base + block.bytes + NEAR).contains(&address)
}

/// The allocation of the first byte that the blocks of a v- or w-collective touch, which lies at the offset `first`.
pub fn home_of_shares(map: &impl Map, address: usize, first: i64) -> Option<Block> {
    let start = address.wrapping_add_signed(first as isize);
    let is_astray = |home: &Block| {
        home.description.origin != Origin::Uninstrumented && is_near(home, start) || !map.is_mapped(start)
    };
    map.lookup(start).or_else(|| map.lookup(address).filter(is_astray))
}

pub struct Locator<'a, M> {
    pub map: &'a M,
    pub address: usize,
    pub home: Option<Block>,
    /// Whether the program has called `MPI_Get_address`.
    pub takes_addresses: bool,
}

impl<M: Map> Locator<'_, M> {
    /// The run's offset counts from the buffer's address.
    pub fn locate(&self, run: Run, reach: Reach) -> impl Iterator<Item = Outcome> + use<M> {
        let at_home = self.home.map(|home| self.against(home, &run));
        let may_scatter = run.shape.is_addressed() || reach == Reach::BytesAway;
        let (single, several) = match at_home {
            Some(outcome) if !outcome.leaves_at_once() => (Some(outcome), Vec::new()),
            Some(outcome) => match self.moved_pointer(&run).filter(|_| reach == Reach::Whole) {
                None if may_scatter => (None, self.scattered(&run, Some(outcome))),
                moved => (moved.or(Some(outcome)), Vec::new()),
            },
            None if may_scatter => (None, self.scattered(&run, None)),
            None => (Some(self.without_home(&run)), Vec::new()),
        };
        single.into_iter().chain(several)
    }

    fn start(&self, run: &Run) -> usize {
        self.address.wrapping_add_signed(run.first().0 as isize)
    }

    fn against(&self, block: Block, run: &Run) -> Outcome {
        let (memory, run) =
            (self.map.memory(&block), run.clone().shifted(self.address.wrapping_sub(block.base) as i64));
        Outcome::Found { block, clash: memory.clash(&run), is_raw: memory.is_raw_at(run.first().0), run }
    }

    fn where_it_starts(&self, run: &Run) -> Outcome {
        let start = self.start(run);
        self.map.lookup(start).map_or(Outcome::Unknown(start), |block| self.against(block, run))
    }

    /// A buffer that starts just before an allocation and ends inside it is that allocation with a wrong offset.
    fn without_home(&self, run: &Run) -> Outcome {
        const JUST_BEFORE: usize = 64;
        let outcome = self.where_it_starts(run);
        let Outcome::Unknown(start) = outcome else { return outcome };
        // An object may have been constructed in the middle of storage that we do not know.
        let is_whole =
            |block: &Block| block.description.views.get().iter().all(|view| view.kind != ViewKind::Constructed);
        let entered = self.map.lookup(self.address.wrapping_add_signed(run.span().end as isize).wrapping_sub(1));
        entered
            .filter(|block| block.base.wrapping_sub(start) <= JUST_BEFORE && is_whole(block))
            .map_or(outcome, |block| self.against(block, run))
    }

    /// The address is a block's start less the datatype's lower bound, or its end, and so only seems to have a home.
    fn moved_pointer(&self, run: &Run) -> Option<Outcome> {
        let start = Some(self.start(run)).filter(|&start| start != self.address)?;
        let is_far =
            self.home.is_some_and(|home| home.description.origin == Origin::Uninstrumented || !is_near(&home, start));
        let is_meant = |block: &Block| is_far || block.base == start || block.base + block.bytes == self.address;
        let block = self.map.lookup(start).filter(is_meant)?;
        Some(self.against(block, run)).filter(|outcome| outcome.error().is_none())
    }

    /// Matches each block where it lies. `as_one` is the verdict for a datatype that has merely gone astray.
    fn scattered(&self, run: &Run, as_one: Option<Outcome>) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        let mut todo = vec![run.clone()];
        while let Some(run) = todo.pop() {
            let outcome = self.where_it_starts(&run);
            let may_be_several = matches!(outcome, Outcome::Unknown(_)) || outcome.leaves_at_once();
            match run.split().filter(|_| may_be_several) {
                Some(blocks) => todo.extend(blocks.into_iter().rev()),
                None if self.is_plausible(&run, &outcome) => outcomes.push(outcome),
                None => return as_one.into_iter().collect(),
            }
        }
        outcomes
    }

    /// A block just outside its home is more likely a wrong displacement than another variable.
    fn is_plausible(&self, run: &Run, outcome: &Outcome) -> bool {
        let (Some(home), start) = (self.home, self.start(run)) else { return true };
        let is_near = is_near(&home, start);
        match outcome {
            Outcome::Found { block, .. } if block.base == home.base => true,
            Outcome::Found { .. } => self.takes_addresses || (!is_near && outcome.error().is_none()),
            Outcome::Unknown(_) => !is_near && self.map.is_mapped(start),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use typeart_layout::{Real, Scalar};
    use typeart_mpi_shapes::{Datatype, Shape, View};

    const INTS: usize = 0x10_0000;
    const NEXT_INTS: usize = INTS + 16;
    const FAR_FLOATS: usize = 0x20_0000;
    const UNTRACKED: usize = 0x30_0000;
    const UNMAPPED: usize = 0x40_0000;

    /// Three arrays of four elements.
    struct Variables;

    impl Map for Variables {
        fn lookup(&self, address: usize) -> Option<Block> {
            let base = [INTS, NEXT_INTS, FAR_FLOATS].into_iter().find(|&base| (base..base + 16).contains(&address))?;
            Some(Block { base, bytes: 16, ..Block::default() })
        }

        fn memory(&self, block: &Block) -> Rc<Memory> {
            let scalar = if block.base == FAR_FLOATS { Scalar::Real(Real::Single) } else { Scalar::Signed(4) };
            Rc::new(Memory::new(16, vec![View { offset: 0, count: 4, element: scalar.into(), constructed: false }]))
        }

        fn is_mapped(&self, address: usize) -> bool {
            address < UNMAPPED
        }
    }

    fn ints(count: i64, offset: usize) -> Run {
        Datatype::predefined("MPI_INT", 4, 4).times(count).unwrap().shifted(offset as i64)
    }

    fn blocks(offsets: [usize; 2]) -> Run {
        Shape::addressed(offsets.map(|offset| ints(1, offset))).unwrap().repeated(1, 0).unwrap()
    }

    /// Each outcome's allocation and fit.
    fn located(address: usize, run: Run, reach: Reach, takes_addresses: bool) -> Vec<Option<(usize, Fit)>> {
        let locator = Locator { map: &Variables, address, home: Variables.lookup(address), takes_addresses };
        let summary = |outcome| match outcome {
            Outcome::Found { block, clash, .. } => Some((block.base, clash.map_or(Fit::Exact, |clash| clash.fit))),
            Outcome::Unknown(_) => None,
        };
        locator.locate(run, reach).map(summary).collect()
    }

    #[test]
    fn running_into_the_next_variable_is_an_overflow() {
        let overflow = [Some((INTS, Fit::Outside))];
        assert_eq!(located(INTS, ints(5, 0), Reach::Whole, true), overflow);
        assert_eq!(located(INTS, ints(1, 16), Reach::ItemsAway, true), overflow);
        assert_eq!(located(INTS, blocks([0, 20]), Reach::Whole, false), overflow);
        assert_eq!(located(INTS, blocks([0, UNMAPPED]), Reach::Whole, true), overflow);
    }

    #[test]
    fn starting_just_before_a_variable_is_an_overflow() {
        assert_eq!(located(INTS - 4, ints(4, 0), Reach::Whole, false), [Some((INTS, Fit::Outside))]);
        assert_eq!(located(INTS - 4, ints(1, 0), Reach::Whole, false), [None]);
    }

    #[test]
    fn blocks_made_from_addresses_are_matched_where_they_lie() {
        let first = Some((INTS, Fit::Exact));
        assert_eq!(located(INTS, blocks([0, 20]), Reach::Whole, true), [first, Some((NEXT_INTS, Fit::Exact))]);
        assert_eq!(
            located(0, blocks([INTS, FAR_FLOATS]), Reach::Whole, false),
            [first, Some((FAR_FLOATS, Fit::Mismatch))]
        );
        assert_eq!(located(0, blocks([UNTRACKED, INTS]), Reach::Whole, false), [None, first]);
        assert_eq!(located(INTS, blocks([0, UNTRACKED - INTS]), Reach::Whole, false), [first, None]);
    }

    #[test]
    fn displacements_lead_to_the_allocation_of_the_first_byte() {
        let home = |first: usize| home_of_shares(&Variables, INTS, (first - INTS) as i64).map(|block| block.base);
        assert_eq!([INTS + 4, FAR_FLOATS + 4].map(home), [Some(INTS), Some(FAR_FLOATS)]);
        assert_eq!([INTS + 64, UNMAPPED, UNTRACKED].map(home), [Some(INTS), Some(INTS), None]);
    }

    #[test]
    fn a_pointer_may_make_up_for_the_lower_bound() {
        assert_eq!(located(INTS + 8, ints(4, 8), Reach::Whole, false), [Some((NEXT_INTS, Fit::Exact))]);
        assert_eq!(located(INTS - 8, ints(4, 8), Reach::Whole, false), [Some((INTS, Fit::Exact))]);
        assert_eq!(located(NEXT_INTS, ints(1, 0).shifted(-4), Reach::Whole, false), [Some((INTS, Fit::Exact))]);
    }
}
