//! The checks on a call's buffers: which are significant here, and how much of each the call touches.

mod buffer;
mod counts;
mod locate;
mod verdicts;

pub use counts::{Counts, Tally};

use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::repeats::Matched;
use crate::{Neighbours, Operator, operations};
use buffer::{Buffer, Item, Retain, Share};
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use typeart_mpi_shapes::Span;
use typeart_mpi_shapes::explain::{Extent, Verb};
use typeart_mpi_table::transfers::{Access, Amount, Datatypes, Peers, Transfer, When};
use typeart_mpi_table::{Handle, Intent, Kind};
use verdicts::{Match, Question};

pub fn plan(signature: &Signature, steps: &mut Steps) {
    if matches!(signature.short_name(), "Get_address" | "Address") {
        steps.push(Box::new(TakesAddress));
    } else if let Some(plan) = Plan::new(signature) {
        steps.push(Box::new(plan));
    }
}

struct TakesAddress;

impl Step for TakesAddress {
    fn before(&self, checker: &Checker, call: &Call, _: &mut Notes) -> ControlFlow<()> {
        checker.takes_addresses.fetch_or(call.by_program, Relaxed);
        Continue(())
    }
}

struct Plan {
    transfers: Vec<Transfer<Argument>>,
    /// Array arguments whose length is another argument, and that argument.
    arrays: Vec<(Argument, Argument)>,
    comm: Option<Argument>,
    root: Option<Argument>,
    /// Whether the buffers stay in use after the call.
    keeps: bool,
    /// Whether they must not overlap others.
    compares: bool,
    /// Whether the call blocks, and has at most two buffers with one count each.
    is_simple: bool,
}

impl Plan {
    fn new(signature: &Signature) -> Option<Self> {
        let rules = signature.procedure.transfers().unwrap_or_default();
        let transfers: Vec<_> =
            rules.into_iter().filter_map(|rule| rule.resolve(|name| signature.argument(name))).collect();
        let (comm, root) = (signature.argument("comm"), signature.argument("root"));
        let with_length = |&array: &Argument| match array.parameter.extents[..] {
            // The arrays of the spawn calls count only on the root.
            [length] if root.is_none() => Some((array, signature.argument(length)?)),
            _ => None,
        };
        let arrays: Vec<_> = signature.arguments.iter().filter_map(with_length).collect();
        let (keeps, compares) = (operations::keeps_buffers(signature), operations::compares_buffers(signature));
        let is_simple = !keeps
            && arrays.is_empty()
            && transfers.len() <= 2
            && transfers
                .iter()
                .all(|rule| matches!((rule.amount, rule.datatypes), (Amount::Count(_), Datatypes::Single(_))));
        (!transfers.is_empty() || !arrays.is_empty()).then_some(Self {
            transfers,
            arrays,
            comm,
            root,
            keeps,
            compares,
            is_simple,
        })
    }

    fn retain(&self, checker: &Checker) -> Retain {
        match (self.keeps, self.compares) {
            (true, _) => Retain::Watched,
            (false, true) if self.transfers.len() > 1 || checker.operations.has_footprints() => Retain::Footprint,
            (false, true) => Retain::IfRepeating,
            (false, false) => Retain::Nothing,
        }
    }
}

impl Step for Plan {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        if !call.by_program {
            return Continue(());
        }
        let context = Context { plan: self, checker, call };
        if self.is_simple && !checker.operations.has_footprints() && context.recall(notes).is_some() {
            return Continue(());
        }
        self.check(&context, notes)
    }

    fn only_judges(&self) -> bool {
        true
    }
}

impl Plan {
    #[inline(never)]
    fn check(&self, context: &Context, notes: &mut Notes) -> ControlFlow<()> {
        let Context { checker, call, .. } = *context;
        for &(array, length) in &self.arrays {
            context.check_array(array, call.integer(length));
        }
        let mut last = None;
        for transfer in &self.transfers {
            // Of several rules for one buffer, the first that applies decides.
            if last != Some(transfer.buffer.index()) && context.is_significant(transfer) == Some(true) {
                last = Some(transfer.buffer.index());
                let (name, address) = (transfer.buffer.name(), call.address(transfer.buffer));
                let mut buffer = Buffer::new(checker, call, name, address, context.verb(transfer));
                context.walk(transfer, &mut buffer);
                if buffer.has_invalid_datatype() {
                    return Break(());
                }
                notes.has_data |= buffer.finish();
                buffer.retain(self.retain(checker), &mut notes.uses);
            }
        }
        Continue(())
    }
}

impl Checker {
    /// False if an array is known to have fewer entries.
    pub fn has_room(&self, call: &Call, array: Argument, entries: i64) -> bool {
        let (address, bytes) = match call.fortran_address(array) {
            Some(address) => (address, 4),
            None => (call.address(array), i64::from(array.bytes)),
        };
        self.runtime
            .lookup(address)
            .is_none_or(|block| entries.saturating_mul(bytes) <= (block.base + block.bytes - address) as i64)
    }
}

/// Its methods return `None` where an invalid argument leaves the question open. MPI will complain of that itself.
struct Context<'a> {
    plan: &'a Plan,
    checker: &'a Checker,
    call: &'a Call<'a>,
}

/// The ranks that a buffer has a block for.
enum Partners {
    All(usize),
    Sources(Arc<Neighbours>),
    Destinations(Arc<Neighbours>),
}

impl Partners {
    fn existing(&self) -> &[bool] {
        match self {
            Self::All(_) => &[],
            Self::Sources(neighbours) => &neighbours.sources,
            Self::Destinations(neighbours) => &neighbours.destinations,
        }
    }

    fn len(&self) -> usize {
        if let Self::All(count) = self { *count } else { self.existing().len() }
    }

    fn present(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&peer| self.existing().get(peer) != Some(&false))
    }
}

impl Context<'_> {
    /// Settles a simple call whose buffers are all remembered to match, have no gaps, and lie apart.
    #[inline]
    fn recall(&self, notes: &mut Notes) -> Option<()> {
        let Self { checker, call, plan } = *self;
        let (mut matched, mut previous) = (Matched::default(), Span::sized(0, 0));
        for transfer in &plan.transfers {
            let (Amount::Count(count), Datatypes::Single(datatype)) = (transfer.amount, transfer.datatypes) else {
                return None;
            };
            if !self.is_significant(transfer)? {
                continue;
            }
            let address = call.address(transfer.buffer);
            let home = checker
                .runtime
                .lookup(address)
                .filter(|home| !home.description.constant || transfer.access == Access::Read)?;
            let question =
                Question::new(checker, &home, address, Item::Datatype(call.handle(datatype)), call.integer(count));
            let Match { is_raw, dense } = question.recall()?;
            previous = Some(dense?.shifted(address as i64)).filter(|span| !span.overlaps(previous))?;
            matched.add(address, &home, is_raw)?;
        }
        checker.counts.shared.add(matched.count.into(), matched.raw.into());
        (notes.has_data, notes.matched) = (matched.count > 0, Some(matched));
        Some(())
    }

    #[inline(always)]
    fn is_significant(&self, transfer: &Transfer<Argument>) -> Option<bool> {
        let (call, constants) = (self.call, &self.checker.constants);
        let in_place = |buffer| call.address(buffer) == constants.in_place;
        if in_place(transfer.buffer) {
            return Some(false);
        }
        Some(match transfer.when {
            When::Always => true,
            When::Partner(rank) => call.integer(rank) != constants.proc_null,
            When::PartnerAndOperator(rank, op) => {
                call.integer(rank) != constants.proc_null
                    && !matches!(constants.operator(call.handle(op)), Some((_, Operator::NoOp)))
            }
            When::Message(message) => call.handle_at(message, 0)? != constants.message_no_proc,
            When::Root => self.is_root()?,
            When::Member => ![constants.root, constants.proc_null].contains(&call.integer(self.plan.root?)),
            When::InPlace(buffer) => in_place(buffer),
            When::NotInPlace(buffer) => !in_place(buffer),
            When::AfterFirstRank(buffer) => in_place(buffer) || self.checker.group(call, self.plan.comm)?.rank > 0,
            When::AnyDestination => self.partners(Peers::Destinations)?.present().next().is_some(),
        })
    }

    fn is_root(&self) -> Option<bool> {
        Some(self.checker.is_root(self.checker.group(self.call, self.plan.comm)?, self.call.integer(self.plan.root?)))
    }

    fn verb(&self, transfer: &Transfer<Argument>) -> Verb {
        match transfer.access {
            Access::Expose => Verb::Exposes,
            Access::Write => Verb::Writes,
            Access::Broadcast if self.is_root() == Some(false) => Verb::Writes,
            Access::Broadcast | Access::Read => Verb::Reads,
        }
    }

    fn partners(&self, peers: Peers) -> Option<Partners> {
        let Self { checker, call, plan } = self;
        match peers {
            Peers::Group => checker.group(call, plan.comm).map(|group| Partners::All(group.size)),
            Peers::Remote => {
                checker.group(call, plan.comm).map(|group| Partners::All(group.remote_size.unwrap_or(group.size)))
            }
            Peers::Sources => checker.neighbours(call, plan.comm).map(Partners::Sources),
            Peers::Destinations => checker.neighbours(call, plan.comm).map(Partners::Destinations),
        }
    }

    fn item(&self, datatypes: Datatypes<Argument>, peer: usize) -> Option<Item> {
        match datatypes {
            Datatypes::Bytes => Some(Item::Byte),
            Datatypes::Single(datatype) => Some(Item::Datatype(self.call.handle(datatype))),
            Datatypes::Each(datatypes) => self.call.handle_at(datatypes, peer).map(Item::Datatype),
        }
    }

    fn walk(&self, transfer: &Transfer<Argument>, buffer: &mut Buffer) -> Option<()> {
        let call = self.call;
        let (count, extent) = match transfer.amount {
            Amount::One => (1, Extent::Count),
            Amount::Count(count) => (call.integer(count), Extent::Count),
            Amount::Product(left, right) => {
                (call.integer(left).max(0).saturating_mul(call.integer(right)), Extent::Count)
            }
            Amount::PerPeer(count, peers) => {
                let (count, partners) = (call.integer(count), self.partners(peers)?);
                if partners.existing().contains(&false) {
                    let blocks = partners.present().map(|peer| Some((peer, count, count.saturating_mul(peer as i64))));
                    return self.walk_blocks(transfer, blocks, buffer);
                }
                (
                    count.saturating_mul(if count < 0 { 1 } else { partners.len() as i64 }),
                    Extent::Shares(partners.len() as i64),
                )
            }
            Amount::Blocks(counts, displacements, peers) => {
                let partners = self.partners(peers)?;
                let datatypes =
                    if let Datatypes::Each(datatypes) = transfer.datatypes { Some(datatypes) } else { None };
                let arrays = [counts, displacements].into_iter().chain(datatypes);
                let faulty = arrays.filter(|&array| !self.check_array(array, partners.len() as i64)).count();
                (faulty == 0).then_some(())?;
                let block = |peer| Some((peer, call.integer_at(counts, peer)?, call.integer_at(displacements, peer)?));
                return self.walk_blocks(transfer, partners.present().map(block), buffer);
            }
            Amount::Sum(counts) => {
                let ranks = self.partners(Peers::Group)?.len();
                self.check_array(counts, ranks as i64).then_some(())?;
                (
                    (0..ranks).filter_map(|rank| call.integer_at(counts, rank)).fold(0, i64::saturating_add),
                    Extent::Count,
                )
            }
            Amount::Own(counts) => {
                (call.integer_at(counts, self.checker.group(call, self.plan.comm)?.rank as usize)?, Extent::Count)
            }
        };
        buffer.whole(self.item(transfer.datatypes, 0)?, count, extent);
        Some(())
    }

    /// Each block is a peer, a count and a displacement.
    fn walk_blocks(
        &self,
        transfer: &Transfer<Argument>,
        blocks: impl Iterator<Item = Option<(usize, i64, i64)>>,
        buffer: &mut Buffer,
    ) -> Option<()> {
        let in_bytes = matches!(transfer.datatypes, Datatypes::Each(_));
        let share = |block: Option<(usize, i64, i64)>| {
            let (peer, count, displacement) = block?;
            Some(Share { item: self.item(transfer.datatypes, peer)?, count, peer, displacement })
        };
        buffer.shares(blocks.map_while(share), in_bytes);
        Some(())
    }

    /// Checks an array of counts, displacements, handles or statuses, and says whether it can be read.
    fn check_array(&self, array: Argument, entries: i64) -> bool {
        let (call, constants) = (self.call, &self.checker.constants);
        let fortran = call.fortran_address(array);
        let (item, per_entry) = match array.parameter.kind {
            Kind::Integer(_) => (Item::Integer(array.bytes), 1),
            Kind::Status if call.address(array) == constants.statuses_ignore => return true,
            Kind::Status if fortran == Some(constants.f_statuses_ignore) => return true,
            Kind::Handle(handle) if fortran.is_some() && handle != Handle::File => (Item::Byte, 4),
            _ => (Item::Byte, array.bytes),
        };
        let verb = if array.parameter.intent == Intent::In { Verb::Reads } else { Verb::Writes };
        let mut buffer = Buffer::new(self.checker, call, array.name(), fortran.unwrap_or(call.address(array)), verb);
        buffer.whole(item, entries.max(0).saturating_mul(per_entry.into()), Extent::Entries(entries));
        buffer.finish();
        buffer.is_sound()
    }
}
