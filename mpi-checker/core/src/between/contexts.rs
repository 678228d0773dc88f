//! Communicators, windows and files under names that hold on all ranks, with their members.

use super::{CHECKS, Part, Scene};
use crate::call::{Argument, Signature};
use crate::checker::{Checker, Notes};
use crate::{Group, Handle};
use rustc_hash::{FxHashMap, FxHashSet};
use typeart_mpi_protocol::{ContextId, Members, Rank};
use typeart_mpi_table::{Handle as Kind, Intent, Kind as ParameterKind};
use typeart_report::sink;

pub(super) const FOREIGN_COMMUNICATORS: &str = "communicators with other jobs and from sessions are not modelled";

#[derive(Clone)]
pub(super) struct Context {
    pub id: ContextId,
    /// Those whom a rank argument counts: of an intercommunicator, the remote group.
    pub partners: Members,
    /// Both groups of an intercommunicator, in the same order on all.
    all: Members,
    pub group: Group,
    /// The ranks before and after this one among all, unless it is alone.
    pub neighbours: Option<[Rank; 2]>,
}

impl Context {
    pub fn new(id: ContextId, local: Vec<Rank>, remote: Option<Vec<Rank>>, own: Rank) -> Option<Self> {
        let position = |ranks: &[Rank]| ranks.iter().position(|&rank| rank == own);
        let group =
            Group { rank: position(&local)? as i64, size: local.len(), remote_size: remote.as_ref().map(Vec::len) };
        let all = match &remote {
            Some(remote) if remote.first() < local.first() => [&remote[..], &local].concat(),
            remote => [&local[..], remote.as_deref().unwrap_or_default()].concat(),
        };
        let (index, size) = (position(&all)?, all.len());
        let neighbours = (size > 1).then(|| [size - 1, 1].map(|step| all[(index + step) % size]));
        let all = Members::new(all);
        Some(Self { id, partners: remote.map_or_else(|| all.clone(), Members::new), all, group, neighbours })
    }

    /// `None` if the communicator reaches outside `MPI_COMM_WORLD`.
    fn of(checker: &Checker, comm: Handle, id: ContextId, own: Rank) -> Option<Self> {
        let is_inter = checker.library.group(comm)?.remote_size.is_some();
        let remote = if is_inter { Some(checker.library.members(comm, true)?) } else { None };
        Self::new(id, checker.library.members(comm, false)?, remote, own)
    }

    #[inline]
    pub fn partner(&self, rank: i64) -> Option<Rank> {
        self.partners.get(usize::try_from(rank).ok()?)
    }

    pub fn is_inter(&self) -> bool {
        self.group.remote_size.is_some()
    }
}

#[derive(Default)]
pub(super) struct Contexts {
    by_handle: FxHashMap<(Kind, Handle), Context>,
    proposals: u64,
}

impl Contexts {
    #[inline]
    pub fn get(&self, kind: Kind, handle: Handle) -> Option<&Context> {
        self.by_handle.get(&(kind, handle))
    }

    pub fn insert(&mut self, kind: Kind, handle: Handle, context: Context) {
        self.by_handle.insert((kind, handle), context);
    }

    pub fn members_of(&self, ids: &FxHashSet<ContextId>) -> FxHashMap<ContextId, [Members; 2]> {
        let wanted = self.by_handle.values().filter(|context| ids.contains(&context.id));
        let members = |context: &Context| [context.all.clone(), context.partners.clone()];
        let world = self.by_handle.values().filter(|context| context.id == ContextId::WORLD);
        let farewell = world.map(|world| (ContextId::FAREWELL, members(world)));
        wanted.map(|context| (context.id, members(context))).chain(farewell).collect()
    }
}

/// An argument that is a communicator, a window or a file, or points to one.
#[derive(Clone, Copy)]
pub(super) struct Object {
    argument: Argument,
    pub kind: Kind,
}

impl Object {
    /// The procedure's first with one of these intents.
    pub fn find(signature: &Signature, intents: &[Intent]) -> Option<Self> {
        signature.arguments.iter().find_map(|&argument| match argument.parameter.kind {
            ParameterKind::Handle(kind @ (Kind::Comm | Kind::Win | Kind::File))
                if intents.contains(&argument.parameter.intent) =>
            {
                Some(Self { argument, kind })
            }
            _ => None,
        })
    }

    #[inline]
    pub fn handle(self, scene: Scene) -> Option<Handle> {
        let handle = match self.argument.parameter.intent {
            Intent::In => scene.call.handle(self.argument),
            Intent::Out | Intent::InOut => scene.call.handle_at(self.argument, 0)?,
        };
        (handle != scene.checker.constants.null(self.kind)).then_some(handle)
    }
}

impl Scene<'_> {
    /// Takes in what a collective has made. `parent` is given if it has the same members.
    pub(super) fn adopt(self, made: Object, id: ContextId, parent: Option<Context>) -> Option<()> {
        let handle = made.handle(self)?;
        let context = parent.or_else(|| Context::of(self.checker, handle, id, self.exchange.rank));
        self.register(made, handle, Context { id, ..context? });
        Some(())
    }

    fn register(self, made: Object, handle: Handle, context: Context) {
        let mut state = self.exchange.lock();
        state.books.open(context.id);
        state.contexts.insert(made.kind, handle, context);
    }
}

/// A communicator that does not stem from one collective on one other communicator.
pub(super) struct Arrival {
    made: Object,
    /// Otherwise it leads to other jobs, or belongs to a session.
    is_modelled: bool,
}

impl Arrival {
    pub fn new(signature: &Signature) -> Option<Self> {
        const FOREIGN: [&str; 6] =
            ["Comm_spawn", "Comm_accept", "Comm_connect", "Comm_join", "_get_parent", "_from_group"];
        let name = signature.short_name();
        let is_modelled = matches!(name, "Comm_create_group" | "Intercomm_create");
        let made = Object::find(signature, &[Intent::Out])?;
        (is_modelled || FOREIGN.iter().any(|part| name.contains(part))).then_some(Self { made, is_modelled })
    }
}

impl Part for Arrival {
    fn before(&self, _: Scene, notes: &mut Notes) -> Option<()> {
        notes.follow_up = true;
        Some(())
    }

    /// Its members have only just left the same call, so they can agree on a name at little cost.
    fn after(&self, scene: Scene, _: &mut Notes, succeeded: bool) -> Option<()> {
        let (Scene { checker, exchange, .. }, handle) = (scene, succeeded.then(|| self.made.handle(scene))??);
        let context = self.is_modelled.then(|| Context::of(checker, handle, ContextId::WORLD, exchange.rank)).flatten();
        let Some(context) = context else {
            sink::stand_down(&CHECKS, FOREIGN_COMMUNICATORS);
            return None;
        };
        let proposal = {
            let contexts = &mut exchange.lock().contexts;
            contexts.proposals += 1;
            contexts.proposals << Rank::BITS | u64::from(exchange.rank)
        };
        let theirs = checker.library.largest(handle, proposal)?;
        let ours = if context.is_inter() { checker.library.largest(handle, theirs)? } else { theirs };
        scene.register(self.made, handle, Context { id: ContextId::AGREED.child(theirs.max(ours)), ..context });
        Some(())
    }
}

/// Frees a communicator, a window or a file.
pub(super) struct Release(Object);

impl Release {
    pub fn new(signature: &Signature) -> Option<Self> {
        Object::find(signature, &[Intent::InOut]).map(Self)
    }
}

impl Part for Release {
    fn before(&self, scene: Scene, notes: &mut Notes) -> Option<()> {
        let handle = self.0.handle(scene)?;
        notes.progress.ending = Some((handle, scene.exchange.lock().contexts.get(self.0.kind, handle)?.id));
        notes.follow_up = true;
        Some(())
    }

    /// Not earlier, since an attribute's callback may still use it. By now another thread may have the handle again.
    fn after(&self, scene: Scene, notes: &mut Notes, succeeded: bool) -> Option<()> {
        let (handle, id) = notes.progress.ending.filter(|_| succeeded)?;
        let mut state = scene.exchange.lock();
        state.books.shut(id);
        (state.contexts.get(self.0.kind, handle)?.id == id)
            .then(|| state.contexts.by_handle.remove(&(self.0.kind, handle)));
        Some(())
    }
}
