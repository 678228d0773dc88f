//! What a collective moves from one rank to another.

use super::Scene;
use super::contexts::Context;
use super::origins::Items;
use crate::Group;
use crate::call::{Argument, Signature};
use std::hash::{DefaultHasher, Hash, Hasher};
use typeart_mpi_protocol::Terms;

pub(super) struct Flow {
    direction: Direction,
    sent: Side,
    received: Side,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    FromRoot,
    ToRoot,
    AllToAll,
    /// Like `AllToAll`, but each rank gets its share of a reduction.
    Shared,
}

/// Either argument may be an array with an entry for each rank.
#[derive(Clone, Copy)]
struct Side {
    count: Argument,
    datatype: Argument,
    /// Which may be `MPI_IN_PLACE`.
    buffer: Option<Argument>,
}

/// A rank's part in a collective with a root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Root,
    Member {
        root: usize,
    },
    /// In the root's group of an intercommunicator, or with a root that does not exist.
    Bystander,
    /// The collective has no root.
    Equal,
}

impl Role {
    #[inline]
    pub fn new(scene: Scene, context: &Context, root: Option<Argument>) -> Self {
        match root.map(|root| scene.call.integer(root)) {
            None => Self::Equal,
            Some(root) if scene.checker.is_root(context.group, root) => Self::Root,
            Some(root) if context.partner(root).is_some() => Self::Member { root: root as usize },
            Some(_) => Self::Bystander,
        }
    }
}

fn is_array(argument: Argument) -> bool {
    !argument.parameter.extents.is_empty()
}

impl Side {
    fn new(signature: &Signature, names: [&str; 5], buffer: &str) -> Option<Self> {
        let any = |names: &[&str]| names.iter().find_map(|name| signature.argument(name));
        let [counts, count, datatypes, datatype, other] = names;
        Some(Self {
            count: any(&[counts, count, "count", other, "recvcounts"])?,
            datatype: any(&[datatypes, datatype, "datatype"])?,
            buffer: any(&[buffer]),
        })
    }

    #[inline]
    fn is_in_place(self, Scene { checker, call, .. }: Scene) -> bool {
        self.buffer.is_some_and(|buffer| call.address(buffer) == checker.constants.in_place)
    }

    #[inline]
    fn items(self, Scene { call, .. }: Scene, peer: usize) -> Option<Items> {
        let entry =
            |argument| if is_array(argument) { call.integer_at(argument, peer) } else { Some(call.integer(argument)) };
        Some(Items { count: entry(self.count)?, datatype: crate::Handle(entry(self.datatype)?) })
    }

    /// False if an array is known to be too short, which the buffer checks report.
    fn can_read(self, Scene { checker, call, .. }: Scene, peers: usize) -> bool {
        [self.count, self.datatype]
            .into_iter()
            .all(|argument| !is_array(argument) || checker.has_room(call, argument, peers as i64))
    }
}

/// What a rank gives to one partner and takes from it.
pub(super) struct Block {
    pub partner: usize,
    pub sent: Option<Items>,
    pub received: Option<Items>,
}

impl Flow {
    /// `None` for a procedure that is no collective with data among all its ranks.
    pub fn new(signature: &Signature) -> Option<Self> {
        let direction = match signature.procedure.family()?.trim_end_matches(['v', 'w']) {
            "bcast" | "scatter" => Direction::FromRoot,
            "gather" | "reduce" => Direction::ToRoot,
            "allgather" | "alltoall" | "allreduce" | "scan" | "exscan" => Direction::AllToAll,
            "reduce_scatter" | "reduce_scatter_block" => Direction::Shared,
            _ => return None,
        };
        Some(Self {
            direction,
            sent: Side::new(signature, ["sendcounts", "sendcount", "sendtypes", "sendtype", "recvcount"], "sendbuf")?,
            received: Side::new(
                signature,
                ["recvcounts", "recvcount", "recvtypes", "recvtype", "recvcount"],
                "recvbuf",
            )?,
        })
    }

    /// Whether there is no one description of the data that all ranks must agree on.
    #[inline]
    pub fn is_pairwise(&self, Group { remote_size, .. }: Group) -> bool {
        match self.direction {
            Direction::Shared => false,
            Direction::AllToAll => remote_size.is_some() || is_array(self.sent.count),
            Direction::FromRoot | Direction::ToRoot => {
                remote_size.is_some() || is_array(self.sent.count) || is_array(self.received.count)
            }
        }
    }

    /// The description that all ranks must agree on, if the collective is not pairwise.
    #[inline]
    pub fn common(&self, scene: Scene, group: Group, role: Role) -> Option<(Items, Terms)> {
        let side = match (self.direction, role) {
            (_, Role::Bystander) => return None,
            (Direction::Shared, _) if group.remote_size.is_some() => return None,
            (Direction::FromRoot, Role::Root) | (Direction::ToRoot, Role::Member { .. }) => self.sent,
            _ => self.received,
        };
        if is_array(side.count) {
            Self::total(scene, side, group.size)
        } else {
            Some((side.items(scene, 0)?, Terms::Plain))
        }
    }

    fn total(scene: Scene, side: Side, ranks: usize) -> Option<(Items, Terms)> {
        let first = side.can_read(scene, ranks).then(|| side.items(scene, 0))??;
        let counts: Vec<_> = (0..ranks).map(|rank| scene.call.integer_at(side.count, rank)).collect::<Option<_>>()?;
        let items = Items { count: counts.iter().copied().fold(0, i64::saturating_add), ..first };
        let (load, mut hasher) = (scene.load(items), DefaultHasher::new());
        let Some(item) = load.bytes().map(|bytes| bytes / load.count.max(1)) else {
            return Some((items, Terms::Plain));
        };
        counts.iter().for_each(|&count| item.wrapping_mul(count as u64).hash(&mut hasher));
        Some((items, Terms::Shares(hasher.finish())))
    }

    /// What the rank gives to itself and takes from itself, if it describes that twice.
    #[inline]
    pub fn own_block(&self, scene: Scene, group: Group, role: Role) -> Option<[Items; 2]> {
        let is_described_twice = self.sent.datatype.index() != self.received.datatype.index()
            && group.remote_size.is_none()
            && matches!(role, Role::Root | Role::Equal)
            && !(self.sent.is_in_place(scene) || self.received.is_in_place(scene));
        let own = |side: Side| side.can_read(scene, group.size).then(|| side.items(scene, group.rank as usize))?;
        is_described_twice.then(|| Some([own(self.sent)?, own(self.received)?]))?
    }

    /// The blocks with all other ranks, if the collective is pairwise.
    pub fn blocks(&self, scene: Scene, group: Group, role: Role) -> Vec<Block> {
        let size = group.remote_size.unwrap_or(group.size);
        let (partners, sends, receives) = match (role, self.direction == Direction::FromRoot) {
            (Role::Bystander, _) => return Vec::new(),
            (Role::Equal, _) => (0..size, true, true),
            (Role::Root, from_root) => (0..size, from_root, !from_root),
            (Role::Member { root }, from_root) => (root..root + 1, !from_root, from_root),
        };
        let sent = if role == Role::Equal && self.sent.is_in_place(scene) { self.received } else { self.sent };
        let [sent, received] = [(sent, sends), (self.received, receives)]
            .map(|(side, counts)| Some(side).filter(|side| counts && side.can_read(scene, size)));
        let others = partners.filter(|&partner| group.remote_size.is_some() || partner != group.rank as usize);
        let items = |side: Option<Side>, partner| side?.items(scene, partner);
        others
            .map(|partner| Block { partner, sent: items(sent, partner), received: items(received, partner) })
            .collect()
    }
}
