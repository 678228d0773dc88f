//! What the model has to ask of MPI. That happens outside the lock, since MPI may hold a lock of its own while it runs
//! a callback that calls us.

use super::windows::Extents;
use super::{Event, Model, datatypes};
use crate::calls::Call;
use typeart_mpi_library::{Group, Handle, Library, Topology, World};
use typeart_mpi_protocol::{Position, Rank};
use typeart_mpi_shapes::{Combiner, Datatype};
use typeart_mpi_table::Handle as Kind;

pub enum Missing {
    /// Whether MPI is running, and with what.
    World,
    /// Whether a handle that no call has made, or that one has freed, may be valid all the same.
    Validity(Kind, Handle),
    Datatype(Handle),
    /// The combiner, extent and name of a datatype that the call has made or named.
    Outline(Handle),
    Group(Handle),
    Topology(Handle),
    GroupRanks(Handle),
    /// The world ranks at some positions of an object, which are these ranks of its local or remote group.
    Ranks {
        object: (Kind, Handle),
        is_remote: bool,
        positions: Vec<Position>,
        members: Vec<i32>,
    },
    /// The group and the leaders of a communicator that the call has made.
    Leaders(Handle),
    /// The same, and a name that its members agree on. This one communicates.
    Agreement {
        comm: Handle,
        proposal: i64,
        may_be_foreign: bool,
    },
    /// Each rank's size and displacement unit for a window. This one communicates.
    Extents {
        comm: Handle,
        size: u32,
        own: [i64; 2],
    },
}

pub enum Fact {
    World(Option<World>),
    Validity { key: (Kind, Handle), may_be_predefined: bool, may_be_unseen: bool },
    Datatype(Handle, Option<Box<Datatype>>),
    Outline(Option<(Combiner, i64)>, String),
    Group(Handle, Option<Group>),
    Topology(Handle, Topology),
    GroupRanks(Handle, Vec<Rank>),
    Ranks(Vec<(Position, Option<Rank>)>),
    Communicator(Option<NewCommunicator>),
    Extents(Extents),
}

pub struct NewCommunicator {
    pub group: Group,
    /// The world rank of the local group's rank 0, and of the remote group's.
    pub leaders: (Rank, Option<Rank>),
    pub agreed: i64,
}

impl Missing {
    pub fn ask(self, library: &dyn Library) -> Fact {
        match self {
            Self::World => Fact::World(library.is_running().then(|| library.world()).flatten()),
            Self::Validity(kind, handle) => Fact::Validity {
                key: (kind, handle),
                may_be_predefined: library.may_be_predefined(kind, handle),
                may_be_unseen: library.has_unknown_procedures(),
            },
            Self::Datatype(handle) => Fact::Datatype(handle, datatypes::decode(library, handle).map(Box::new)),
            Self::Outline(handle) => Fact::Outline(library.outline(handle), library.datatype_name(handle)),
            Self::Group(comm) => Fact::Group(comm, library.group(comm)),
            Self::Topology(comm) => Fact::Topology(comm, library.topology(comm).unwrap_or_default()),
            Self::GroupRanks(group) => {
                Fact::GroupRanks(group, library.world_ranks((Kind::Group, group), false, None).unwrap_or_default())
            }
            Self::Ranks { object, is_remote, positions, members } => {
                let ranks = library.world_ranks(object, is_remote, Some(&members)).unwrap_or_default();
                Fact::Ranks(positions.into_iter().enumerate().map(|(at, it)| (it, ranks.get(at).copied())).collect())
            }
            Self::Leaders(comm) => Fact::Communicator(new_communicator(library, comm, false)),
            Self::Agreement { comm, proposal, may_be_foreign } => {
                // Its members have only just left the same call, so they can agree at little cost.
                let largest = |own| Some(library.largest(comm, &[own])?[0]);
                Fact::Communicator(new_communicator(library, comm, may_be_foreign).and_then(|new| {
                    let theirs = largest(proposal)?;
                    let ours = if new.leaders.1.is_some() { largest(theirs)? } else { theirs };
                    Some(NewCommunicator { agreed: theirs.max(ours), ..new })
                }))
            }
            Self::Extents { comm, size, own } => Fact::Extents(Extents::exchange(library, comm, size, own)),
        }
    }
}

/// Translating all members takes some libraries a time that is quadratic, so it is done only where one may be foreign.
fn new_communicator(library: &dyn Library, comm: Handle, may_be_foreign: bool) -> Option<NewCommunicator> {
    let members = (!may_be_foreign).then_some(&[0][..]);
    let leader = |is_remote| library.world_ranks((Kind::Comm, comm), is_remote, members)?.first().copied();
    let group = library.group(comm)?;
    let remote = if group.remote_size.is_some() { Some(leader(true)?) } else { None };
    Some(NewCommunicator { group, leaders: (leader(false)?, remote), agreed: 0 })
}

impl Model {
    #[cold]
    pub fn learn(&mut self, fact: Fact, call: &Call, event: &mut Event) {
        match fact {
            Fact::Validity { key, may_be_predefined, may_be_unseen } => {
                self.objects.learn_validity(key, may_be_predefined, may_be_unseen || !call.by_program)
            }
            Fact::Datatype(handle, map) => self.set_datatype(handle, map.map(|map| *map)),
            Fact::Group(comm, group) => self.set_group(comm, group),
            Fact::Topology(comm, topology) => self.set_topology(comm, topology),
            Fact::GroupRanks(group, ranks) => self.set_group_ranks(group, ranks),
            Fact::Ranks(ranks) => self.set_ranks(event, ranks),
            Fact::World(Some(world)) if !event.has_succeeded => self.adopt_running_mpi(event, world),
            _ => event.fact = Some(fact),
        }
    }
}
