//! The life of every MPI object but requests and messages.

use super::event::{HandleFault, InvalidHandle};
use super::{Communicator, Datatype, Event, Missing, Model, Stop};
use crate::calls::{Argument, Call, CallSite, HandleArgument, HandleUse, Need};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::rc::Rc;
use typeart_mpi_library::Handle;
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::Role;

/// A handle that was freed longer ago than this is reported as one that was never set.
const MOST_FREED: usize = 1 << 10;

pub type Key = (Kind, Handle);

#[derive(Default)]
pub struct Objects {
    all: FxHashMap<Key, Object>,
    /// The keys that were last found to be invalid, oldest first.
    gone: VecDeque<Key>,
    /// A bit for each kind of which objects have been made or freed where we could not see it.
    doubted: u16,
    /// The communicators that were freed last. Their pending operations may still complete.
    pub(super) retired: VecDeque<Rc<Communicator>>,
    /// How many names this rank has proposed for new communicators.
    pub(super) proposals: i64,
}

pub struct Object {
    /// The call by which the program got an object that it has to free.
    owner: Option<CallSite>,
    /// A library may return one group many times. `None` if there are references that we cannot count.
    references: Option<u32>,
    /// Why it cannot be used, and whether it is certain that no unseen call has made it anew.
    fault: Option<(HandleFault, bool)>,
    pub(super) content: Content,
}

#[derive(Clone, Default)]
pub(super) enum Content {
    #[default]
    Unknown,
    /// MPI has been asked, and we do not understand its answer.
    Opaque,
    Datatype(Rc<Datatype>),
    Communicator(Rc<Communicator>),
    /// The world ranks of a group.
    Ranks(Rc<[u32]>),
}

impl Object {
    /// One that is predefined, or not the program's to free.
    fn foreign() -> Self {
        Self { owner: None, references: None, fault: None, content: Content::Unknown }
    }

    fn is_gone(&self) -> bool {
        matches!(self.fault, Some((HandleFault::Freed(_) | HandleFault::NeverSet, _)))
    }
}

impl Objects {
    /// Whether every object of this kind has come from a call that we have seen.
    pub fn sees_all(&self, kind: Kind) -> bool {
        // Open MPI's Fortran and C++ bindings make error handlers by themselves.
        self.doubted & 1 << kind as u16 == 0 && kind != Kind::Errhandler
    }

    pub fn doubt(&mut self, kind: Kind) {
        self.doubted |= 1 << kind as u16;
    }

    pub(super) fn doubt_all(&mut self) {
        self.doubted = u16::MAX;
    }

    pub(super) fn learn_validity(&mut self, key: Key, may_be_predefined: bool, may_be_unseen: bool) {
        let is_valid = may_be_unseen || !self.sees_all(key.0) || (may_be_predefined && !self.all.contains_key(&key));
        match self.all.get_mut(&key) {
            Some(object) if !object.is_gone() => {}
            _ if is_valid => drop(self.all.insert(key, Object::foreign())),
            Some(object) => object.fault = object.fault.map(|(fault, _)| (fault, true)),
            None => {
                self.all.insert(key, Object { fault: Some((HandleFault::NeverSet, true)), ..Object::foreign() });
                self.note_gone(key);
            }
        }
    }

    fn note_gone(&mut self, key: Key) {
        self.gone.push_back(key);
        let oldest = (self.gone.len() > MOST_FREED).then(|| self.gone.pop_front()).flatten();
        if let Some(oldest) =
            oldest.filter(|&oldest| oldest != key && self.all.get(&oldest).is_some_and(Object::is_gone))
        {
            self.all.remove(&oldest);
        }
    }

    #[inline]
    pub(super) fn content(&self, key: Key) -> Option<&Content> {
        self.all.get(&key).map(|object| &object.content)
    }

    pub(super) fn set_content(&mut self, key: Key, content: Content) {
        self.all.entry(key).or_insert_with(Object::foreign).content = content;
    }

    pub(super) fn contents(&self) -> impl Iterator<Item = (Key, &Content)> {
        self.all.iter().map(|(&key, object)| (key, &object.content))
    }

    /// Those that the program still has to free, each with the call that made it.
    pub fn owned(&self) -> impl Iterator<Item = (Kind, CallSite)> {
        let owned = self.all.iter().filter(|(_, object)| object.references.is_some() && !object.is_gone());
        owned
            .filter(|((kind, _), _)| self.doubted & 1 << *kind as u16 == 0)
            .filter_map(|(&(kind, _), object)| Some((kind, object.owner?)))
    }

    /// Info objects and error handlers outlive MPI.
    pub(super) fn forget_all(&mut self) {
        self.all.retain(|(kind, _), _| matches!(kind, Kind::Info | Kind::Errhandler));
        self.all.values_mut().for_each(|object| object.owner = None);
    }

    fn create(&mut self, key: Key, owner: Option<CallSite>, fault: Option<HandleFault>) {
        match self.all.get_mut(&key).filter(|object| key.0 == Kind::Group && !object.is_gone()) {
            Some(group) => {
                (group.references, group.owner) = (group.references.map(|count| count + 1), group.owner.and(owner))
            }
            None => {
                let fault = fault.map(|fault| (fault, true));
                self.all.insert(key, Object { owner, references: Some(1), fault, content: Content::Unknown });
            }
        }
    }

    fn lend(&mut self, key: Key) {
        match self.all.get_mut(&key).filter(|object| !object.is_gone()) {
            Some(object) => (object.references, object.fault) = (None, None),
            None => drop(self.all.insert(key, Object::foreign())),
        }
    }

    fn free(&mut self, key: Key, by: CallSite) {
        let Some(object) = self.all.get_mut(&key).filter(|object| !object.is_gone()) else { return };
        object.references = object.references.map(|count| count - 1);
        if object.references == Some(0) {
            object.fault = Some((HandleFault::Freed(by), false));
            self.note_gone(key);
        }
    }
}

impl Model {
    /// The object behind a handle, if it meets the need. `None` for a null handle that is allowed.
    #[inline]
    pub(super) fn object(
        &self,
        call: &Call,
        argument: Argument,
        key: Key,
        need: Need,
    ) -> Result<Option<&Object>, Stop> {
        match self.objects.all.get(&key) {
            Some(object @ Object { fault: None, .. }) => Ok(Some(object)),
            found => self.doubtful_object(call, argument, key, need, found),
        }
    }

    #[cold]
    fn doubtful_object<'a>(
        &self,
        call: &Call,
        argument: Argument,
        (kind, handle): Key,
        need: Need,
        found: Option<&'a Object>,
    ) -> Result<Option<&'a Object>, Stop> {
        let is_null = handle == self.constants.null(kind);
        let fault = match found.and_then(|object| object.fault) {
            _ if is_null && need == Need::AliveOrNull => return Ok(None),
            _ if is_null || handle == Handle(0) => HandleFault::Null,
            Some((HandleFault::Uncommitted(_), _)) if need != Need::Usable || !call.by_program => return Ok(found),
            // An attribute's callback may use the object that is being freed.
            Some(_) if !call.by_program && found.is_some_and(|it| !matches!(it.content, Content::Unknown)) => {
                return Ok(found);
            }
            Some((fault, is_certain)) if is_certain || !call.by_program => fault,
            _ => return Err(Missing::Validity(kind, handle).into()),
        };
        Err(if call.by_program { Stop::Invalid(InvalidHandle { argument, kind, fault }) } else { Stop::Undecided })
    }

    pub(super) fn observe_handles(&self, call: &Call, event: &Event, input: HandleArgument) -> Result<(), Stop> {
        let HandleArgument { argument, kind, usage } = input;
        let has_no_target =
            call.signature.target.is_some_and(|target| call.integer(target) == self.constants.proc_null);
        let is_needed = matches!(call.signature.semantics.role, Role::DeriveDatatype | Role::Access(_));
        if has_no_target || !event.can_read(argument) {
            return Ok(());
        }
        let need = if let HandleUse::Reads(need) = usage { need } else { Need::Alive };
        call.values(argument).iter().map(Handle).try_for_each(|handle| match kind {
            Kind::Datatype if is_needed || need == Need::Usable => {
                self.observe_datatype(call, argument, handle, need).map(drop)
            }
            _ => self.object(call, argument, (kind, handle), need).map(drop),
        })
    }

    /// An operator counts only if there is data to reduce.
    #[inline]
    pub(super) fn observe_operator(&self, call: &Call, event: &Event) -> Result<(), Stop> {
        let Some(op) = call.signature.op else { return Ok(()) };
        if event.data().next().is_none() {
            return self.observe_unused_datatype(call);
        }
        match self.constants.operator(call.handle(op)) {
            None => self.object(call, op, (Kind::Op, call.handle(op)), Need::Alive).map(drop),
            Some(_) => Ok(()),
        }
    }

    /// Once MPI has a handle back, another thread may be given it. So an object is freed when the call begins.
    pub(super) fn begin_freeing(&mut self, call: &Call, event: &mut Event) {
        for &HandleArgument { argument, kind, .. } in
            call.signature.changed.iter().filter(|it| it.usage == HandleUse::Frees)
        {
            call.values(argument).save(&mut event.handles);
            call.first_handle(argument).into_iter().for_each(|handle| self.objects.free((kind, handle), event.site));
        }
    }

    pub(super) fn finish_objects(&mut self, call: &Call, event: &Event) {
        // A duplicate is committed if its original is, which we do not hold against it.
        let needs_commit = call.signature.semantics.role == Role::DeriveDatatype && call.signature.arguments.len() > 2;
        for &HandleArgument { argument, kind, usage } in &call.signature.changed {
            if usage == HandleUse::Frees {
                let freed = event.handles.view().get(0);
                freed.into_iter().for_each(|handle| self.finish_freeing((kind, Handle(handle)), event.has_succeeded));
                continue;
            }
            let is_object = |handle: &Handle| ![self.constants.null(kind), self.constants.group_empty].contains(handle);
            for handle in call.values(argument).iter().map(Handle).filter(|_| event.has_succeeded).filter(is_object) {
                let (key, objects) = ((kind, handle), &mut self.objects);
                match usage {
                    HandleUse::Creates => {
                        let owner = (call.by_program && event.is_running).then_some(event.site);
                        objects.create(key, owner, needs_commit.then_some(HandleFault::Uncommitted(event.site)));
                    }
                    HandleUse::Lends => objects.lend(key),
                    _ => {
                        objects.all.get_mut(&key).filter(|it| !it.is_gone()).into_iter().for_each(|it| it.fault = None)
                    }
                }
            }
        }
    }

    fn finish_freeing(&mut self, key: Key, has_succeeded: bool) {
        const MOST_RETIRED: usize = 64;
        let objects = &mut self.objects;
        // If it is neither, another thread has been given the handle again.
        let Some(object) = objects.all.get_mut(&key).filter(|it| it.is_gone() || it.references.is_none()) else {
            return;
        };
        if !has_succeeded {
            (object.references, object.fault) = (None, None);
        } else if let Content::Communicator(communicator) = std::mem::take(&mut object.content) {
            objects.retired.truncate(MOST_RETIRED - 1);
            objects.retired.push_front(communicator);
        }
    }
}
