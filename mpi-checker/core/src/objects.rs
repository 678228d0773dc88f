//! `invalid-handle` and `leak`: the life of every MPI object but requests and messages.
//!
//! Only what we have seen is judged. A handle that we have not seen being made is taken to be predefined and valid.

use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::findings::{Subject, WithHelp};
use crate::{Handle, lock};
use rustc_hash::FxHashMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Mutex;
use typeart_mpi_table::transfers::Datatypes;
use typeart_mpi_table::{Handle as Kind, Intent, Kind as ParameterKind};
use typeart_report::{Check, Finding, Related};

#[derive(Default)]
pub struct Objects(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    live: FxHashMap<(Kind, Handle), Object>,
    /// The call that freed each handle that has not been handed out again.
    freed: FxHashMap<(Kind, Handle), Subject>,
}

struct Object {
    made: Subject,
    /// A library may return one group many times. `None` once there are references that we cannot count.
    references: Option<u32>,
    is_usable: bool,
}

impl Registry {
    fn create(&mut self, key: (Kind, Handle), made: Subject, is_usable: bool) {
        self.freed.remove(&key);
        match self.live.get_mut(&key) {
            Some(object) if key.0 == Kind::Group => object.references = object.references.map(|count| count + 1),
            _ => drop(self.live.insert(key, Object { made, references: Some(1), is_usable })),
        }
    }

    /// The handle was returned, but need not be a new object or the program's to free.
    fn lend(&mut self, key: (Kind, Handle)) {
        self.freed.remove(&key);
        if let Some(object) = self.live.get_mut(&key) {
            (object.references, object.is_usable) = (None, true);
        }
    }

    fn free(&mut self, key: (Kind, Handle), by: Subject) {
        const MOST_FREED: usize = 1 << 14;
        let Some(references) = self.live.get_mut(&key).map(|object| &mut object.references) else { return };
        *references = references.map(|count| count - 1);
        let is_gone = *references == Some(0);
        if is_gone || (references.is_none() && key.0 != Kind::Group) {
            self.live.remove(&key);
        }
        // Open MPI's Fortran binding makes error handlers behind our back.
        if is_gone && key.0 != Kind::Errhandler {
            if self.freed.len() >= MOST_FREED {
                self.freed.clear();
            }
            self.freed.insert(key, by);
        }
    }
}

/// What a call needs of an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    AliveOrNull,
    Alive,
    /// For a datatype, committed.
    Usable,
}

impl Checker {
    /// Reports a handle that does not meet the need.
    #[inline(never)]
    pub fn validate(&self, subject: Subject, kind: Kind, handle: Handle, need: Need) -> ControlFlow<()> {
        let is_null = handle == self.constants.null(kind);
        if is_null && need == Need::AliveOrNull {
            return Continue(());
        }
        let (fault, help, related) = if is_null || handle == Handle(0) {
            ("null", "pass a valid handle; freeing an object sets its handle to null", None)
        } else {
            let registry = lock(&self.objects.0);
            match (registry.freed.get(&(kind, handle)), registry.live.get(&(kind, handle))) {
                (Some(&by), _) => ("freed", "free the object after its last use", Some(("freed", by))),
                (None, Some(object)) if need == Need::Usable && !object.is_usable => {
                    ("uncommitted", "call MPI_Type_commit first", Some(("made", object.made)))
                }
                _ => return Continue(()),
            }
        };
        self.fault(Check::InvalidHandle, subject, || {
            let article = if fault == "uncommitted" { "an" } else { "a" };
            let message =
                format!("{} is given {article} {fault} {} for `{}`", subject.call, kind.type_name(), subject.argument);
            let related = related.map(|(happened, call)| Related::new(happened, call.place()));
            Finding {
                related: related.into_iter().collect(),
                ..Finding::new(Check::InvalidHandle, message).with_help(help)
            }
        });
        Break(())
    }

    /// Whether MPI may be asked about a datatype.
    pub fn is_alive(&self, datatype: Handle) -> bool {
        !lock(&self.objects.0).freed.contains_key(&(Kind::Datatype, datatype))
    }

    fn report_leaks(&self) {
        let live = std::mem::take(&mut *lock(&self.objects.0)).live;
        for ((kind, _), Object { made, .. }) in live.into_iter().filter(|(_, object)| object.references.is_some()) {
            self.report_leak(kind, made);
        }
    }

    pub fn report_leak(&self, kind: Kind, made: Subject) {
        let release = match kind {
            Kind::Datatype => "MPI_Type_free".to_owned(),
            Kind::File => "MPI_File_close".to_owned(),
            Kind::Session => "MPI_Session_finalize".to_owned(),
            _ => format!("{}_free", kind.type_name()),
        };
        self.fault(Check::Leak, made, || {
            let message = format!("the {} from {} is never freed", kind.type_name(), made.call);
            Finding::new(Check::Leak, message).with_help(format!("call {release} before MPI_Finalize"))
        });
    }
}

/// What a procedure does with one of its handle arguments.
#[derive(Clone, Copy)]
enum Use {
    Reads(Need),
    /// As `Reads`, unless this target is `MPI_PROC_NULL`.
    ReadsFor {
        target: Argument,
    },
    ReadsEach {
        length: Argument,
    },
    Commits,
    Frees,
    Creates,
    Lends {
        length: Option<Argument>,
    },
}

struct HandleArgument {
    argument: Argument,
    kind: Kind,
    role: Use,
}

/// The usual use, as a step of its own because nearly every call has one.
struct Read {
    argument: Argument,
    kind: Kind,
    need: Need,
}

impl Step for Read {
    fn before(&self, checker: &Checker, call: &Call, _: &mut Notes) -> ControlFlow<()> {
        match call.handle(self.argument) {
            handle if handle == checker.constants.comm_world || !call.by_program => Continue(()),
            handle => checker.validate(call.subject(self.argument.name()), self.kind, handle, self.need),
        }
    }

    fn only_judges(&self) -> bool {
        true
    }
}

struct Finalize;

pub fn plan(signature: &Signature, steps: &mut Steps) {
    if matches!(signature.short_name(), "Finalize" | "Session_finalize") {
        steps.push(Box::new(Finalize));
    }
    for &argument in &signature.arguments {
        if let ParameterKind::Handle(kind) = argument.parameter.kind
            && let Some(role) = role(signature, argument, kind)
        {
            steps.push(match role {
                Use::Reads(need) => Box::new(Read { argument, kind, need }),
                _ => Box::new(HandleArgument { argument, kind, role }),
            });
        }
    }
}

fn role(signature: &Signature, argument: Argument, kind: Kind) -> Option<Use> {
    const LENDERS: [&str; 7] =
        ["_get_errhandler", "_get_parent", "_get_view", "_get_contents", "_match_size", "_f90_", "_value_index"];
    let (name, parameter) = (signature.short_name(), argument.parameter);
    let length = parameter.extents.first().and_then(|length| signature.argument(length));
    let transfers = signature.procedure.transfers().unwrap_or_default();
    let describes_buffer = transfers
        .iter()
        .any(|rule| matches!(rule.datatypes, Datatypes::Single(own) | Datatypes::Each(own) if own == parameter.name));
    Some(match (kind, parameter.intent) {
        (Kind::Request | Kind::Message, _) => return None,
        (_, Intent::Out) if LENDERS.iter().any(|part| name.contains(part)) => Use::Lends { length },
        (_, Intent::Out) => Use::Creates,
        (_, Intent::InOut) if name == "Type_commit" => Use::Commits,
        (_, Intent::InOut) => Use::Frees,
        // These count only if there is data to move, which other modules find out.
        (Kind::Datatype, _) if describes_buffer => return None,
        (Kind::Op, _) if !transfers.is_empty() => return None,
        // And these only on one rank.
        (Kind::Info, _) if signature.argument("root").is_some() => return None,
        _ if matches!(parameter.name, "peer_comm" | "remote_group") || name == "Abort" => return None,
        _ if parameter.name == "target_datatype" => Use::ReadsFor { target: signature.argument("target_rank")? },
        _ if !parameter.extents.is_empty() => Use::ReadsEach { length: length? },
        (Kind::Info, _) if !name.starts_with("Info_") => Use::Reads(Need::AliveOrNull),
        (Kind::File | Kind::Session, _) if name.ends_with("_errhandler") => Use::Reads(Need::AliveOrNull),
        _ if name.ends_with("_get_name") => Use::Reads(Need::AliveOrNull),
        _ if name == "File_set_view" => Use::Reads(Need::Usable),
        _ => Use::Reads(Need::Alive),
    })
}

impl HandleArgument {
    fn entries<'a>(&self, call: &'a Call, length: Option<Argument>) -> impl Iterator<Item = Handle> + use<'a> {
        let (argument, length) = (self.argument, length.map_or(1, |length| call.integer(length).max(0)));
        (0..length as usize).map_while(move |index| call.handle_at(argument, index))
    }

    fn check(&self, checker: &Checker, call: &Call) -> ControlFlow<()> {
        let validate = |handle, need| checker.validate(call.subject(self.argument.name()), self.kind, handle, need);
        match self.role {
            Use::ReadsFor { target } if call.integer(target) != checker.constants.proc_null => {
                validate(call.handle(self.argument), Need::Usable)
            }
            // Going on lets the buffer checks say that the array is too short, which is the likelier fault.
            Use::ReadsEach { length } if checker.has_room(call, self.argument, call.integer(length)) => {
                self.entries(call, Some(length)).try_for_each(|handle| validate(handle, Need::Alive))
            }
            Use::Commits | Use::Frees => self.entries(call, None).try_for_each(|handle| validate(handle, Need::Alive)),
            Use::Reads(_) | Use::ReadsFor { .. } | Use::ReadsEach { .. } | Use::Creates | Use::Lends { .. } => {
                Continue(())
            }
        }
    }
}

impl Step for HandleArgument {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up |= matches!(self.role, Use::Creates | Use::Commits | Use::Lends { .. });
        if call.by_program {
            self.check(checker, call)?;
        }
        // Once MPI has the handle back, another thread may be given it.
        if let Use::Frees = self.role
            && let Some(handle) = call.handle_at(self.argument, 0)
        {
            lock(&checker.objects.0).free((self.kind, handle), call.subject(self.argument.name()));
            match self.kind {
                Kind::Datatype => checker.datatypes.forget(handle),
                Kind::Comm => checker.communicators.forget(handle),
                _ => {}
            }
        }
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, succeeded: bool) {
        let length = match (self.role, succeeded) {
            (Use::Creates | Use::Commits, true) | (Use::Frees, false) => None,
            (Use::Lends { length }, true) => length,
            _ => return,
        };
        let constants = &checker.constants;
        let mut registry = lock(&checker.objects.0);
        for handle in self
            .entries(call, length)
            .filter(|handle| ![constants.null(self.kind), constants.group_empty].contains(handle))
        {
            let key = (self.kind, handle);
            match self.role {
                Use::Creates if call.by_program => {
                    // A duplicate is committed if its original is, which we do not hold against it.
                    let is_usable = self.kind != Kind::Datatype || call.signature.short_name() == "Type_dup";
                    registry.create(key, call.subject(self.argument.name()), is_usable);
                }
                Use::Commits => registry.live.get_mut(&key).into_iter().for_each(|object| object.is_usable = true),
                _ => registry.lend(key),
            }
        }
    }
}

impl Step for Finalize {
    fn before(&self, _: &Checker, _: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up = true;
        Continue(())
    }

    /// Not earlier, because the attributes of `MPI_COMM_SELF` may free objects during the call.
    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, _: bool) {
        if call.by_program && checker.order.is_last_user() {
            checker.report_leaks();
        }
    }
}
