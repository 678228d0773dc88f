//! The members of communicators, windows and files, and the names that these have on all ranks.
//!
//! No list of members is kept. A member's world rank is asked of MPI when it is first needed.

use super::facts::NewCommunicator;
use super::objects::{Content, Key};
use super::{Event, Fact, Missing, Model, Stop};
use crate::calls::{Call, HandleArgument, HandleUse, Need};
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use typeart_mpi_library::{Group, Handle, Topology};
use typeart_mpi_protocol::{Context, ContextId, Position, Rank};
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::{Expected, NewContext};

pub struct Communicator {
    pub group: Group,
    /// `None` unless all its members are known to run under the checker.
    pub context: Option<Context>,
    entered: Cell<u64>,
    topology: OnceCell<Topology>,
    single_neighbours: OnceCell<[Vec<(usize, Position)>; 2]>,
    /// The world ranks that have been asked for, shared among copies. `None` if positions are world ranks.
    ranks: Option<Rc<RefCell<WorldRanks>>>,
}

type WorldRanks = FxHashMap<Position, Option<Rank>>;

impl Communicator {
    fn new(group: Group, context: Option<Context>) -> Self {
        Self {
            group,
            context,
            entered: Cell::new(0),
            topology: OnceCell::new(),
            single_neighbours: OnceCell::new(),
            ranks: Some(Rc::default()),
        }
    }

    #[inline]
    pub(super) fn enter(&self) -> u64 {
        self.entered.set(self.entered() + 1);
        self.entered()
    }

    /// How many collectives this rank has entered.
    #[inline]
    pub fn entered(&self) -> u64 {
        self.entered.get()
    }

    /// It is known for the calls that name neighbours.
    pub fn topology(&self) -> Option<&Topology> {
        self.topology.get()
    }

    /// Of its sources and its destinations, those that occur once, each with its place in the list.
    pub fn single_neighbours(&self) -> Option<&[Vec<(usize, Position)>; 2]> {
        let singles = |all: &Vec<Option<Position>>| {
            let mut present: Vec<_> =
                all.iter().enumerate().filter_map(|(place, &rank)| Some((place, rank?))).collect();
            present.sort_unstable_by_key(|&(_, rank)| rank);
            present
                .chunk_by(|one, other| one.1 == other.1)
                .filter_map(|same| (same.len() == 1).then_some(same[0]))
                .collect()
        };
        let Topology { sources, destinations, .. } = self.topology()?;
        Some(self.single_neighbours.get_or_init(|| [sources, destinations].map(singles)))
    }

    /// Whether this process is the root that a collective names.
    #[inline]
    pub fn is_root(&self, root: i64, mpi_root: i64) -> bool {
        root == if self.group.remote_size.is_some() { mpi_root } else { self.group.rank.into() }
    }

    /// It must have been made known with [`Self::require_ranks`].
    #[inline]
    pub fn world_rank(&self, position: Position) -> Option<Rank> {
        self.ranks.as_ref().map_or(Some(position), |ranks| *ranks.borrow().get(&position)?)
    }

    /// The positions lie in one of the two groups of the call's communicator, which this is.
    #[inline]
    pub fn require_ranks(&self, call: &Call, positions: impl IntoIterator<Item = Position>) -> Result<(), Missing> {
        let Some(ranks) = &self.ranks else { return Ok(()) };
        let positions: Vec<_> =
            positions.into_iter().filter(|position| !ranks.borrow().contains_key(position)).collect();
        let (Some(&first), Some(context), Some(object)) = (positions.first(), self.context, call.signature.object)
        else {
            return Ok(());
        };
        let is_remote =
            context.is_inter() && (context.partners.0..context.partners.0 + context.partners.1).contains(&first);
        let start = if is_remote { context.partners.0 } else { context.own - self.group.rank };
        let members = positions.iter().map(|position| (position - start) as i32).collect();
        let object = (object.kind, call.first_handle(object.argument).unwrap_or(Handle(0)));
        Err(Missing::Ranks { object, is_remote, positions, members })
    }
}

impl NewCommunicator {
    /// The parts of a split differ in their leaders. Of two groups, the one with the lower leader comes first.
    fn context(&self, parent: ContextId, number: u64) -> Context {
        let (Group { rank, size, remote_size }, (local, remote)) = (self.group, self.leaders);
        let Some((remote, remote_size)) = remote.zip(remote_size) else {
            return Context::new(parent.child((number, local)), rank, size);
        };
        let (own, first_partner) = if local < remote { (rank, size) } else { (remote_size + rank, 0) };
        let id = parent.child((number, local.min(remote), local.max(remote)));
        Context { id, own, size: size + remote_size, partners: (first_partner, remote_size) }
    }
}

impl Model {
    #[inline]
    pub(super) fn observe_object(&self, call: &Call, object: HandleArgument) -> Result<Option<Rc<Communicator>>, Stop> {
        let HandleArgument { argument, kind, usage } = object;
        let (handle, need) = match usage {
            HandleUse::Reads(need) => (call.handle(argument), need),
            _ => (call.first_handle(argument).ok_or(Stop::Undecided)?, Need::Alive),
        };
        match self.object(call, argument, (kind, handle), need)?.map(|object| &object.content) {
            Some(Content::Communicator(communicator)) => Ok(Some(communicator.clone())),
            Some(Content::Unknown) if kind == Kind::Comm && need != Need::AliveOrNull => {
                Err(Missing::Group(handle).into())
            }
            _ => Ok(None),
        }
    }

    pub(super) fn observe_topology(call: &Call, event: &Event) -> Result<(), Missing> {
        let is_needed = !matches!(
            call.signature.semantics.expected,
            Some(Expected::Intracommunicator | Expected::Intercommunicator)
        );
        let lacks_it =
            is_needed && event.communicator.as_ref().is_some_and(|communicator| communicator.topology().is_none());
        call.signature
            .object
            .filter(|_| lacks_it)
            .map_or(Ok(()), |comm| Err(Missing::Topology(call.handle(comm.argument))))
    }

    pub fn communicator(&self, key: Key) -> Option<&Rc<Communicator>> {
        if let Content::Communicator(communicator) = self.objects.content(key)? { Some(communicator) } else { None }
    }

    /// All that are alive, each with its handle, and those that were freed last.
    pub fn communicators(&self) -> impl Iterator<Item = (Option<Key>, &Communicator)> {
        let alive = self.objects.contents().filter_map(|(key, _)| Some((Some(key), &**self.communicator(key)?)));
        alive.chain(self.objects.retired.iter().map(|communicator| (None, &**communicator)))
    }

    fn set_communicator(&mut self, key: Key, communicator: Option<Communicator>) {
        self.objects.set_content(key, communicator.map_or(Content::Opaque, |it| Content::Communicator(Rc::new(it))));
    }

    pub(super) fn set_group(&mut self, comm: Handle, group: Option<Group>) {
        self.set_communicator((Kind::Comm, comm), group.map(|group| Communicator::new(group, None)));
    }

    pub(super) fn set_topology(&mut self, comm: Handle, topology: Topology) {
        self.communicator((Kind::Comm, comm)).into_iter().for_each(|it| drop(it.topology.set(topology.clone())));
    }

    pub(super) fn set_ranks(&mut self, event: &Event, ranks: Vec<(Position, Option<Rank>)>) {
        if let Some(known) = event.communicator.as_ref().and_then(|communicator| communicator.ranks.as_ref()) {
            known.borrow_mut().extend(ranks);
        }
    }

    pub(super) fn add_world(&mut self, group: Group) {
        self.set_group(self.constants.comm_world, Some(group));
    }

    /// All ranks run under the checker, so from now on communicators get names.
    pub fn connect(&mut self, group: Group) {
        let world = Communicator::new(group, Some(Context::new(ContextId::WORLD, group.rank, group.size)));
        self.set_communicator((Kind::Comm, self.constants.comm_world), Some(Communicator { ranks: None, ..world }));
        let context = Context::new(ContextId::SELF.child(group.rank), 0, 1);
        let alone = Communicator::new(Group { rank: 0, size: 1, remote_size: None }, Some(context));
        self.set_communicator((Kind::Comm, self.constants.comm_self), Some(alone));
    }

    fn new_handle(&self, call: &Call) -> Option<Key> {
        let HandleArgument { argument, kind, .. } = call.signature.new_object?;
        Some((kind, call.first_handle(argument).filter(|&handle| handle != self.constants.null(kind))?))
    }

    pub(super) fn missing_for_context(&mut self, call: &Call, event: &Event, how: NewContext) -> Option<Missing> {
        let (comm, is_named) = (self.new_handle(call)?.1, event.communicator.as_ref()?.context.is_some());
        match how {
            NewContext::Split => is_named.then_some(Missing::Leaders(comm)),
            NewContext::Agreed => {
                // With a collective of its own on the old communicator, it joins that to another.
                let may_be_foreign = call.signature.semantics.collective.is_some();
                let world = self.communicator((Kind::Comm, self.constants.comm_world))?.context?;
                self.objects.proposals += 1;
                let proposal = self.objects.proposals << Rank::BITS | i64::from(world.own);
                (is_named || may_be_foreign).then_some(Missing::Agreement { comm, proposal, may_be_foreign })
            }
            NewContext::Copy | NewContext::Foreign => None,
        }
    }

    pub(super) fn add_context(&mut self, call: &Call, event: &mut Event, how: NewContext) {
        let Some((key, old)) = self.new_handle(call).zip(event.communicator.clone()) else { return };
        let communicator = match (how, &event.fact, old.context) {
            (NewContext::Copy, _, context) => {
                let context = context.map(|context| Context { id: context.id.child(event.collective), ..context });
                Communicator { ranks: old.ranks.clone(), ..Communicator::new(old.group, context) }
            }
            (NewContext::Split, Some(Fact::Communicator(Some(new))), Some(parent)) => {
                Communicator::new(new.group, Some(new.context(parent.id, event.collective)))
            }
            (NewContext::Agreed, Some(Fact::Communicator(Some(new))), _) => {
                Communicator::new(new.group, Some(new.context(ContextId::AGREED, new.agreed as u64)))
            }
            _ => return,
        };
        self.set_communicator(key, Some(communicator));
        if key.0 == Kind::Win {
            self.add_window(call, event, key.1);
        }
    }

    /// Whether the call has made a communicator whose calls cannot be compared between ranks.
    pub fn has_made_foreign_communicator(&self, call: &Call) -> bool {
        self.new_handle(call).is_some_and(|key| self.communicator(key).is_none_or(|new| new.context.is_none()))
    }
}
