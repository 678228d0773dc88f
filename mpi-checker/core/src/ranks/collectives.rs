//! Collectives on communicators, windows and files, including those that make new ones.

use super::descriptors::Items;
use super::flows::{Flow, Part, Side};
use super::{CallContext, Pending, Recorder, Recording, Waits, Wishes};
use crate::calls::{Argument, Call, PeerCount, Signature};
use crate::model::{Communicator, Missing, Model};
use std::hash::{DefaultHasher, Hash, Hasher};
use typeart_mpi_library::{Group, Handle};
use typeart_mpi_protocol::{Context, Departure, Fault, Lane, Need, Payload, Position, Rank, Terms, Traced};
use typeart_mpi_table::roles::{Collective, Timing};
use typeart_mpi_table::transfers::Peers;
use typeart_mpi_table::{Handle as Kind, Kind as ParameterKind};
use typeart_report::Check;

/// In a larger all-to-all, records between all pairs would cost more than a sparse exchange itself.
const MOST_PARTNERS: u32 = 256;

pub struct Plan {
    flow: Option<Flow>,
    neighbours: Option<[Side; 2]>,
    /// The arguments, other than data, that all ranks must agree on.
    same: Vec<Argument>,
    /// Whether no rank can leave it before all have entered, given that there is data.
    is_synchronous: bool,
}

/// One rank's part in a collective, apart from its number.
pub(super) struct Prepared {
    part: Part,
    payload: Payload,
    terms: Terms,
    /// The members before and after this one.
    ring: Option<(Position, Option<Rank>)>,
    departure: Departure,
    is_synchronous: bool,
    is_pairwise: bool,
    is_new: bool,
}

impl Plan {
    pub fn new(signature: &Signature) -> Self {
        let flow = Flow::new(signature);
        let is_barrier = signature.semantics.collective == Some(Collective::Barrier);
        let is_persistent = signature.semantics.timing == Timing::Persistent;
        let neighbours =
            Side::both(signature).filter(|_| signature.semantics.collective == Some(Collective::Neighbours));
        let same = signature.arguments.iter().copied().filter(|argument| argument.parameter.same).collect();
        Self {
            neighbours,
            same,
            is_synchronous: !is_persistent && (is_barrier || flow.as_ref().is_some_and(Flow::needs_all)),
            flow,
        }
    }

    fn pairwise(&self, group: Group) -> Option<&Flow> {
        self.flow.as_ref().filter(|flow| flow.is_pairwise(group))
    }

    #[inline]
    pub(super) fn prepare(
        &self,
        call: &Call,
        model: &Model,
        communicator: &Communicator,
        context: &Context,
    ) -> Result<(), Missing> {
        communicator.require_ranks(call, context.ring().map(|[_, next]| next))?;
        if let Some([_, destinations]) = self.neighbours.and_then(|_| communicator.single_neighbours()) {
            communicator.require_ranks(call, destinations.iter().map(|&(_, position)| position))?;
        }
        let Some(flow) = self.pairwise(communicator.group) else { return Ok(()) };
        let part = Part::new(call, model, communicator, context);
        let (partners, sends, _) = flow.partners(communicator.group, part);
        let is_told = sends && !is_too_large(context, part);
        communicator.require_ranks(call, partners.take_while(|_| is_told).map(|partner| context.partners.0 + partner))
    }
}

/// A hash of these arguments, if there are any and they can be read.
fn settings(same: &[Argument], CallContext { call, event, model, .. }: CallContext) -> Option<u64> {
    let mut hasher =
        (!same.is_empty() && same.iter().all(|&argument| event.can_read(argument))).then(DefaultHasher::new)?;
    for (argument, value) in
        same.iter().flat_map(|&argument| call.values(argument).iter().map(move |value| (argument, value)))
    {
        let meaning = match argument.parameter.kind {
            ParameterKind::Logical => (value != 0).into(),
            ParameterKind::Handle(_) => model.datatype(Handle(value))?.map.extent,
            _ if call.signature.assertions == Some(argument) => {
                value & (model.constants.mode_noprecede | model.constants.mode_nosucceed)
            }
            _ => value,
        };
        meaning.hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn is_too_large(context: &Context, part: Part) -> bool {
    part == Part::Equal && context.partners.1.max(context.size - context.partners.1) > MOST_PARTNERS
}

impl Recorder {
    /// Persistent collectives are compared when they are made. Ranks may start them in different orders.
    #[inline(never)]
    pub(super) fn begin_collective(
        &mut self,
        plan: &Plan,
        context: CallContext,
        recording: &mut Recording,
        wishes: &mut Wishes,
    ) {
        let CallContext { call, event, .. } = context;
        if !event.is_repeat {
            let named = event.communicator.as_ref().and_then(|it| Some((&**it, it.context.as_ref()?)));
            if let Some(((_, own), block)) = named.zip(event.freed_memory) {
                self.keep_window_memory(own.id, block);
            }
            recording.collective = named.map(|named| self.prepare_collective(plan, context, named));
        }
        let Some(is_new) = self.log_collective(plan, context, recording) else { return };
        let timing = call.signature.semantics.timing;
        recording.waits = if timing == Timing::NonBlocking { Waits::No } else { Waits::Own };
        // Of two ranks, the later one can tell before the call, which may well crash.
        wishes.round = is_new;
        wishes.barrier = self.strict_barrier(call).map(|comm| (comm, timing != Timing::NonBlocking));
    }

    /// Says whether its descriptor is new. `None` on a communicator that has no name.
    #[inline(always)]
    pub(super) fn log_collective(
        &mut self,
        plan: &Plan,
        context: CallContext,
        recording: &mut Recording,
    ) -> Option<bool> {
        let (communicator, number) = (context.event.communicator.as_ref()?, context.event.collective);
        let &mut Prepared { part, ref payload, terms, ring, departure, is_synchronous, is_pairwise, ref mut is_new } =
            recording.collective.as_mut()?;
        let (own, is_new) = (communicator.context.as_ref()?, std::mem::take(is_new));
        if let Some((previous, next)) = ring {
            next.into_iter().for_each(|next| self.log.tell(next, (own, number), Lane::Ring, payload, terms));
            self.log.expect(previous, (own, number), Lane::Ring, payload, terms);
        }
        match (&plan.flow, plan.neighbours) {
            (Some(flow), _) if is_pairwise => self.compare_pairs(flow, context, (communicator, own), part),
            (_, Some(sides)) => _ = self.compare_neighbours(sides, context, (communicator, own)),
            _ => {}
        }
        let (need, traced) = (
            Need::Collective { context: own.id, number, is_synchronous },
            self.trace.collective(own, payload, departure),
        );
        recording.own = Some(Pending { is_new, traced: [traced, Traced::default()], ..Pending::of(need) });
        Some(is_new)
    }

    /// The communicator on which `--strict` makes the call synchronise.
    #[inline]
    fn strict_barrier(&self, call: &Call) -> Option<Handle> {
        let object = self.is_strict.then_some(call.signature.object)??;
        (object.kind == Kind::Comm && call.signature.semantics.timing != Timing::Persistent)
            .then(|| call.handle(object.argument))
    }

    #[inline(never)]
    fn prepare_collective(
        &mut self,
        plan: &Plan,
        context: CallContext,
        (communicator, own): (&Communicator, &Context),
    ) -> Prepared {
        let (call, group) = (context.call, communicator.group);
        let part = Part::new(call, context.model, communicator, own);
        if let Some([sent, received]) =
            plan.flow.as_ref().and_then(|flow| flow.own_block(context, group, part)).filter(|[one, other]| one != other)
        {
            let fault =
                Fault::within_collective(self.rank, &self.payload(context, sent), &self.payload(context, received));
            super::report(context.reporter, fault.as_slice());
        }
        let (items, terms) = self.terms(plan, context, (own, group), part);
        let (payload, is_new) = self.describe(context, items, call.signature.op.map(|op| call.handle(op)));
        let has_data = plan.flow.is_none() || payload.bytes().is_some_and(|bytes| bytes > 0);
        Prepared {
            part,
            payload,
            terms: settings(&plan.same, context).map_or(terms, Terms::Settings),
            ring: own.ring().map(|[previous, next]| (previous, communicator.world_rank(next))),
            departure: match &plan.flow {
                Some(flow) if flow.only_gives(part) => Departure::Either,
                _ if plan.neighbours.is_some() || own.is_inter() => Departure::AfterPartners,
                _ => Departure::AfterSome,
            },
            is_synchronous: (self.strict_barrier(call).is_some() || (plan.is_synchronous && has_data))
                && !own.is_inter(),
            is_pairwise: plan.pairwise(group).is_some(),
            is_new,
        }
    }

    /// A neighbour that occurs twice is left out, as libraries have differed on the order of its blocks.
    #[inline(never)]
    fn compare_neighbours(
        &mut self,
        [sent, received]: [Side; 2],
        context: CallContext,
        (communicator, own): (&Communicator, &Context),
    ) -> Option<()> {
        let ([sources, destinations], collective) =
            (communicator.single_neighbours()?, (own, context.event.collective));
        let count = |peers| PeerCount::of(peers, communicator.group, communicator.topology());
        for &(place, position) in destinations {
            let payload = self.payload(context, sent.entry(context, count(Peers::Destinations)?, place)?);
            self.log.tell(communicator.world_rank(position)?, collective, Lane::Blocks, &payload, Terms::Plain);
        }
        for &(place, position) in sources {
            let payload = self.payload(context, received.entry(context, count(Peers::Sources)?, place)?);
            self.log.expect(position, collective, Lane::Blocks, &payload, Terms::Plain);
        }
        Some(())
    }

    /// What all must agree on: the data, and the root or the shares.
    #[inline]
    fn terms(
        &mut self,
        plan: &Plan,
        context: CallContext,
        (own, group): (&Context, Group),
        part: Part,
    ) -> (Items, Terms) {
        let common = plan.flow.as_ref().filter(|flow| !flow.is_pairwise(group));
        let agreed = common.and_then(|flow| flow.common(group, part)).and_then(|side| match side.count.is_array() {
            true => self.total(context, side, group),
            false => Some((side.items(context, group, 0)?, Terms::Plain)),
        });
        let (items, shares) = agreed.unwrap_or(match context.call.signature.op {
            // An item of no known type lets the operator count.
            Some(_) if part != Part::Bystander => (Items { count: 1, ..Items::NONE }, Terms::Plain),
            _ if common.is_some() => (Items { count: -1, ..Items::NONE }, Terms::Plain),
            _ => (Items::NONE, Terms::Plain),
        });
        let root = match part {
            Part::Root => Some(own.own),
            Part::Member { root } => own.partner(root.into()),
            Part::Bystander | Part::Equal => None,
        };
        (items, root.map_or(shares, Terms::Rooted))
    }

    /// For an array of counts that all ranks are given.
    fn total(&mut self, context: CallContext, side: Side, group: Group) -> Option<(Items, Terms)> {
        let blocks: Vec<_> = (0..group.size).map(|rank| side.items(context, group, rank)).collect::<Option<_>>()?;
        let items =
            Items { count: blocks.iter().map(|block| block.count).fold(0, i64::saturating_add), ..*blocks.first()? };
        let (payload, mut hasher) = (self.payload(context, items), DefaultHasher::new());
        let Some(item) = payload.bytes().map(|bytes| bytes / payload.count.max(1)) else {
            return Some((items, Terms::Plain));
        };
        blocks.iter().for_each(|block| item.wrapping_mul(block.count as u64).hash(&mut hasher));
        Some((items, Terms::Shares(hasher.finish())))
    }

    #[inline(never)]
    fn compare_pairs(
        &mut self,
        flow: &Flow,
        context: CallContext,
        (communicator, own): (&Communicator, &Context),
        part: Part,
    ) {
        if is_too_large(own, part) {
            let reason = "the counts of an all-to-all with so many ranks are not compared";
            return context.reporter.stand_down(&[Check::CollectiveMismatch], reason);
        }
        let (group, collective) = (communicator.group, (own, context.event.collective));
        let (partners, sends, receives) = flow.partners(group, part);
        for (partner, position) in
            partners.map(|it| (it, own.partners.0 + it)).filter(|&(_, position)| position != own.own)
        {
            if let Some((items, to)) = sends
                .then(|| flow.given(context, group, part, partner).zip(communicator.world_rank(position)))
                .flatten()
            {
                let payload = self.payload(context, items);
                self.log.tell(to, collective, Lane::Blocks, &payload, Terms::Plain);
            }
            if let Some(items) = receives.then(|| flow.received.items(context, group, partner)).flatten() {
                let payload = self.payload(context, items);
                self.log.expect(position, collective, Lane::Blocks, &payload, Terms::Plain);
            }
        }
    }
}
