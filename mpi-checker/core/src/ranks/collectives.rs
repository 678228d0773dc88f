//! Collectives on communicators, windows and files, including those that make new ones.

use super::descriptors::Items;
use super::flows::{Flow, Part, Side};
use super::{CallContext, Pending, Recorder, Recording, Waits, Wishes};
use crate::calls::{Call, Signature};
use crate::model::{Communicator, Missing, Model};
use std::hash::{DefaultHasher, Hash, Hasher};
use typeart_mpi_library::Group;
use typeart_mpi_protocol::{Context, Fault, Lane, Need, Terms};
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::{Collective, Timing};
use typeart_report::Check;

/// In a larger all-to-all, records between all pairs would cost more than a sparse exchange itself.
const MOST_PARTNERS: u32 = 256;

pub struct Plan {
    flow: Option<Flow>,
    /// Whether no rank can leave it before all have entered, given that there is data.
    is_synchronous: bool,
}

impl Plan {
    pub fn new(signature: &Signature) -> Self {
        let flow = Flow::new(signature);
        let is_barrier = signature.semantics.collective == Some(Collective::Barrier);
        let is_persistent = signature.semantics.timing == Timing::Persistent;
        Self { is_synchronous: !is_persistent && (is_barrier || flow.as_ref().is_some_and(Flow::needs_all)), flow }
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
        let Some(flow) = self.pairwise(communicator.group) else { return Ok(()) };
        let part = Part::new(call, model, communicator, context);
        let (partners, sends, _) = flow.partners(communicator.group, part);
        let is_told = sends && !is_too_large(context, part);
        communicator.require_ranks(call, partners.take_while(|_| is_told).map(|partner| context.partners.0 + partner))
    }
}

fn is_too_large(context: &Context, part: Part) -> bool {
    part == Part::Equal && context.partners.1.max(context.size - context.partners.1) > MOST_PARTNERS
}

impl Recorder {
    /// Persistent collectives are compared when they are made. Ranks may start them in different orders.
    #[inline]
    pub(super) fn begin_collective(
        &mut self,
        plan: &Plan,
        context: CallContext,
        recording: &mut Recording,
        wishes: &mut Wishes,
    ) {
        let CallContext { call, event, model, .. } = context;
        let Some((communicator, own)) = event.communicator.as_ref().and_then(|it| Some((it, it.context.as_ref()?)))
        else {
            return;
        };
        let (semantics, group, number) = (&call.signature.semantics, communicator.group, event.collective);
        let part = Part::new(call, model, communicator, own);
        if let Some([sent, received]) =
            plan.flow.as_ref().and_then(|flow| flow.own_block(context, group, part)).filter(|[one, other]| one != other)
        {
            let fault =
                Fault::within_collective(self.rank, &self.payload(context, sent), &self.payload(context, received));
            super::report(context.reporter, fault.as_slice());
        }

        let (items, terms) = self.terms(plan, context, (own, group), part);
        let (payload, is_new) = self.describe(context, items, call.signature.op.map(|op| call.handle(op)));
        let comm = call
            .signature
            .object
            .filter(|object| self.is_strict && object.kind == Kind::Comm && semantics.timing != Timing::Persistent);
        let has_data = plan.flow.is_none() || payload.bytes().is_some_and(|bytes| bytes > 0);
        let is_synchronous = (comm.is_some() || (plan.is_synchronous && has_data)) && !own.is_inter();
        if let Some([previous, next]) = own.ring() {
            communicator
                .world_rank(next)
                .into_iter()
                .for_each(|next| self.log.tell(next, (own, number), Lane::Ring, &payload, terms));
            self.log.expect(previous, (own, number), Lane::Ring, payload, terms);
        }
        if let Some(flow) = plan.pairwise(group) {
            self.compare_pairs(flow, context, (communicator, own), part);
        }
        recording.own =
            Some(Pending { is_new, ..Pending::of(Need::Collective { context: own.id, number, is_synchronous }) });
        recording.waits = if semantics.timing == Timing::NonBlocking { Waits::No } else { Waits::Own };
        // Of two ranks, the later one can tell before the call, which may well crash.
        wishes.round = is_new;
        wishes.barrier = comm.map(|comm| (call.handle(comm.argument), semantics.timing != Timing::NonBlocking));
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
                self.log.expect(position, collective, Lane::Blocks, payload, Terms::Plain);
            }
        }
    }
}
