//! What a collective moves from one rank to another.

use super::CallContext;
use super::descriptors::Items;
use crate::calls::{Argument, Call, PeerCount, Signature};
use crate::model::{Communicator, Model};
use std::ops::Range;
use typeart_mpi_library::{Group, Handle};
use typeart_mpi_protocol::Context;
use typeart_mpi_table::roles::Collective;
use typeart_mpi_table::transfers::Peers;

pub(super) struct Flow {
    collective: Collective,
    pub sent: Side,
    pub received: Side,
}

/// Either argument may be an array with an entry for each rank.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub count: Argument,
    datatype: Argument,
    /// Which may be `MPI_IN_PLACE`.
    buffer: Option<Argument>,
}

/// A rank's part in a collective.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Root,
    Member {
        root: u32,
    },
    /// In the root's group of an intercommunicator, or with a root that does not exist.
    Bystander,
    /// The collective has no root.
    Equal,
}

impl Part {
    #[inline]
    pub fn new(call: &Call, model: &Model, communicator: &Communicator, context: &Context) -> Self {
        match call.signature.root.map(|root| call.integer(root)) {
            None => Self::Equal,
            Some(root) if communicator.is_root(root, model.constants.root) => Self::Root,
            Some(root) if context.partner(root).is_some() => Self::Member { root: root as u32 },
            Some(_) => Self::Bystander,
        }
    }
}

impl Side {
    /// What is sent, and what is received.
    pub fn both(signature: &Signature) -> Option<[Self; 2]> {
        Some([
            Self::new(signature, ["sendcounts", "sendcount", "sendtypes", "sendtype"], "sendbuf")?,
            Self::new(signature, ["recvcounts", "recvcount", "recvtypes", "recvtype"], "recvbuf")?,
        ])
    }

    fn new(signature: &Signature, [counts, count, datatypes, datatype]: [&str; 4], buffer: &str) -> Option<Self> {
        Some(Self {
            count: signature.any_argument(&[counts, count, "count", "recvcount", "recvcounts"])?,
            datatype: signature.any_argument(&[datatypes, datatype, "datatype"])?,
            buffer: signature.argument(buffer),
        })
    }

    #[inline]
    fn is_in_place(self, context: CallContext) -> bool {
        self.buffer.is_some_and(|buffer| context.call.address(buffer) as i64 == context.model.constants.in_place)
    }

    /// `None` also if an array is known to be too short, which the buffer checks report.
    #[inline]
    pub fn items(self, context: CallContext, group: Group, peer: u32) -> Option<Items> {
        self.entry(context, PeerCount::of(Peers::Remote, group, None)?, peer as usize)
    }

    #[inline]
    pub fn entry(self, CallContext { call, event, .. }: CallContext, peers: PeerCount, peer: usize) -> Option<Items> {
        let entry = |argument: Argument| {
            (!argument.is_array() || event.can_read(argument)).then(|| call.for_peer(argument, peers, peer))?
        };
        Some(Items { count: entry(self.count)?, datatype: Handle(entry(self.datatype)?) })
    }
}

impl Flow {
    /// `None` for a procedure that is no collective with data among all its ranks.
    pub fn new(signature: &Signature) -> Option<Self> {
        use Collective::{AllToAll, Exscan, FromRoot, ReduceScatter, Scan, ToRoot};
        let has_flow = |it: &Collective| matches!(it, FromRoot | ToRoot | AllToAll | Scan | Exscan | ReduceScatter);
        let [sent, received] = Side::both(signature)?;
        Some(Self { collective: signature.semantics.collective.filter(has_flow)?, sent, received })
    }

    /// Whether the rank gets nothing from the others.
    pub fn only_gives(&self, part: Part) -> bool {
        matches!(
            (self.collective, part),
            (Collective::FromRoot, Part::Root) | (Collective::ToRoot, Part::Member { .. }) | (_, Part::Bystander)
        )
    }

    /// Whether each rank gets something from every other, so that none can leave before all have entered.
    pub fn needs_all(&self) -> bool {
        self.collective == Collective::AllToAll && !self.received.count.is_array()
    }

    /// Whether there is no one description of the data that all ranks must agree on.
    #[inline]
    pub fn is_pairwise(&self, group: Group) -> bool {
        self.collective != Collective::ReduceScatter
            && !self.shares_counts(group)
            && (group.remote_size.is_some() || self.sent.count.is_array() || self.received.count.is_array())
    }

    /// The side that all ranks must agree on, if the collective is not pairwise.
    #[inline]
    pub fn common(&self, group: Group, part: Part) -> Option<Side> {
        match (self.collective, part) {
            _ if part == Part::Bystander || group.remote_size.is_some() => None,
            (Collective::FromRoot, Part::Root) | (Collective::ToRoot, Part::Member { .. }) => Some(self.sent),
            _ => Some(self.received),
        }
    }

    /// What the rank gives to itself and takes from itself, if it describes that twice.
    #[inline]
    pub fn own_block(&self, context: CallContext, group: Group, part: Part) -> Option<[Items; 2]> {
        let is_described_twice = self.sent.datatype != self.received.datatype
            && group.remote_size.is_none()
            && matches!(part, Part::Root | Part::Equal)
            && !(self.sent.is_in_place(context) || self.received.is_in_place(context));
        is_described_twice.then(|| {
            Some([self.sent.items(context, group, group.rank)?, self.received.items(context, group, group.rank)?])
        })?
    }

    /// If the collective is pairwise: the partners, and whether this rank sends to them and receives from them.
    pub fn partners(&self, group: Group, part: Part) -> (Range<u32>, bool, bool) {
        match (part, self.collective == Collective::FromRoot) {
            (Part::Bystander, _) => (0..0, false, false),
            (Part::Equal, _) => (0..group.partners(), true, true),
            (Part::Root, from_root) => (0..group.partners(), from_root, !from_root),
            (Part::Member { root }, from_root) => (root..root + 1, !from_root, from_root),
        }
    }

    /// What the rank gives to a partner.
    pub fn given(&self, context: CallContext, group: Group, part: Part, partner: u32) -> Option<Items> {
        if part == Part::Equal && self.sent.is_in_place(context) { self.received } else { self.sent }
            .items(context, group, partner)
    }

    /// Whether every rank is given the same counts, one for each rank's block. Then comparing those is enough.
    fn shares_counts(&self, group: Group) -> bool {
        let is_gathered = self.collective == Collective::AllToAll && !self.sent.count.is_array();
        group.remote_size.is_none()
            && self.received.count.is_array()
            && (is_gathered || self.collective == Collective::ReduceScatter)
    }
}
