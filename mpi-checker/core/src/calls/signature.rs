//! One form of a procedure, with its parameters sorted by what they are for. It is worked out once.

use typeart_mpi_library::Constants;
use typeart_mpi_table::roles::{Role, Semantics, Timing};
use typeart_mpi_table::transfers::{Datatypes, Transfer};
use typeart_mpi_table::{Form, Handle as Kind, Intent, Kind as ParameterKind, Parameter, Procedure, Width};

/// A parameter of a procedure's C form.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub(super) index: u8,
    /// The size of the value, or of each entry that it points to.
    pub bytes: u8,
    /// For an array: the position of the argument that is its length.
    pub(super) length: Option<u8>,
    is_array: bool,
    is_pointer: bool,
    pub parameter: &'static Parameter,
}

impl PartialEq for Argument {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Argument {
    pub fn name(self) -> &'static str {
        self.parameter.name
    }

    pub fn index(self) -> usize {
        self.index.into()
    }

    #[inline]
    pub fn is_array(self) -> bool {
        self.is_array
    }

    /// Whether the call is given an address, and not the value.
    #[inline]
    pub fn is_pointer(self) -> bool {
        self.is_pointer
    }
}

/// The arguments of one side of a message. A probe has no data, and `MPI_Mrecv` no peer.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub peer: Argument,
    pub tag: Argument,
}

/// What a call needs of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    AliveOrNull,
    Alive,
    /// For a datatype, committed.
    Usable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleUse {
    Reads(Need),
    Commits,
    Frees,
    Creates,
    Lends,
}

/// A handle, or an array of them, that is significant whatever the other arguments are. Requests are not among these.
#[derive(Clone, Copy)]
pub struct HandleArgument {
    pub argument: Argument,
    pub kind: Kind,
    pub usage: HandleUse,
}

pub struct Signature {
    /// With `_c` for the large form.
    pub name: &'static str,
    pub procedure: &'static Procedure,
    pub form: Form,
    pub semantics: Semantics,
    pub arguments: Vec<Argument>,
    pub transfers: Vec<Transfer<Argument>>,
    /// The arrays whose length is another argument.
    pub arrays: Vec<Argument>,
    /// The communicator, window or file that it works on, and the one that it makes.
    pub object: Option<HandleArgument>,
    pub new_object: Option<HandleArgument>,
    /// The handles that it takes, apart from `object`, and all that it makes, commits or frees.
    pub inputs: Vec<HandleArgument>,
    pub changed: Vec<HandleArgument>,
    /// Whether the same arguments may mean something else after its call.
    pub changes_objects: bool,
    pub send: Option<Envelope>,
    pub receive: Option<Envelope>,
    /// The request or requests that it takes, and the one that it makes.
    pub requests: Option<Argument>,
    pub new_request: Option<Argument>,
    /// The status or statuses that it writes.
    pub statuses: Option<Argument>,
    /// Where it writes which of its requests have completed, and how many.
    pub(super) indices: Option<Argument>,
    pub(super) completed: Option<Argument>,
    pub flag: Option<Argument>,
    pub message: Option<Argument>,
    pub root: Option<Argument>,
    pub op: Option<Argument>,
    /// The rank that a one-sided call accesses, locks or flushes.
    pub target: Option<Argument>,
    pub assertions: Option<Argument>,
}

impl Signature {
    pub fn new(procedure: &'static Procedure, form: Form, constants: &Constants) -> Self {
        let position = |name: &str| procedure.c_parameters(form).position(|other| other.name == name);
        let argument = |(index, parameter): (u8, &'static Parameter)| Argument {
            index,
            bytes: match parameter.kind {
                ParameterKind::Integer(integer) if integer.width(form) == Width::Int => 4,
                ParameterKind::Logical => 4,
                ParameterKind::Handle(kind) if kind != Kind::File => constants.handle_bytes,
                ParameterKind::Status => constants.status_bytes,
                _ => 8,
            },
            length: if let [length] = parameter.extents[..] { position(length).map(|at| at as u8) } else { None },
            is_array: !parameter.extents.is_empty(),
            is_pointer: parameter.intent != Intent::In || parameter.by_address || !parameter.extents.is_empty(),
            parameter,
        };
        let arguments: Vec<_> = (0..).zip(procedure.c_parameters(form)).map(argument).collect();
        let named = |name: &str| position(name).map(|index| arguments[index]);
        let of_kind = |kind, is_out| {
            let is_it = |it: &Argument| it.parameter.kind == kind && (it.parameter.intent == Intent::Out) == is_out;
            arguments.iter().copied().find(is_it)
        };
        let transfers: Vec<_> =
            procedure.transfers().into_iter().flatten().filter_map(|rule| rule.resolve(named)).collect();
        let (semantics, handles) =
            (procedure.semantics, arguments.iter().filter_map(|&it| handle_argument(it, procedure, &transfers)));
        let handles: Vec<_> = handles.collect();
        let is_input = |it: &HandleArgument| !matches!(it.usage, HandleUse::Creates | HandleUse::Lends);
        let context = |is_wanted: &dyn Fn(&HandleArgument) -> bool| {
            handles.iter().copied().find(|it| matches!(it.kind, Kind::Comm | Kind::Win | Kind::File) && is_wanted(it))
        };
        let object = context(&is_input);
        let envelope = |peer, tag| {
            let envelope = Envelope { peer: named(peer)?, tag: named(tag).or(named("tag"))? };
            Some(envelope).filter(|_| matches!(semantics.role, Role::Message(_) | Role::Probe | Role::Partitioned))
        };
        let changed: Vec<_> = handles.iter().copied().filter(|it| !matches!(it.usage, HandleUse::Reads(_))).collect();
        let is_other_input =
            |it: &HandleArgument| is_input(it) && object.is_none_or(|object| object.argument != it.argument);
        Self {
            name: if form == Form::Large { format!("{}_c", procedure.name).leak() } else { procedure.name },
            procedure,
            form,
            semantics,
            arrays: arguments.iter().copied().filter(|it| it.length.is_some() && !it.parameter.leader_only).collect(),
            object,
            new_object: context(&|it| !is_input(it)),
            inputs: handles.iter().copied().filter(is_other_input).collect(),

            send: envelope("dest", "sendtag"),
            receive: envelope("source", "recvtag"),
            requests: of_kind(ParameterKind::Handle(Kind::Request), false),
            new_request: of_kind(ParameterKind::Handle(Kind::Request), true),
            statuses: of_kind(ParameterKind::Status, true),
            indices: named("array_of_indices")
                .or(named("index"))
                .filter(|_| matches!(semantics.role, Role::Request(_))),
            completed: named("outcount").filter(|_| matches!(semantics.role, Role::Request(_))),
            flag: named("flag").filter(|flag| flag.parameter.intent == Intent::Out),
            changes_objects: !changed.is_empty()
                || matches!(
                    semantics.role,
                    Role::Lifecycle(_) | Role::NameDatatype | Role::TakeAddress | Role::Attach | Role::Detach
                ),
            changed,
            message: named("message"),
            root: named("root"),
            op: named("op").filter(|_| !transfers.is_empty()),
            target: named("target_rank").or(named("rank").filter(|_| matches!(semantics.role, Role::Synchronise(_)))),
            assertions: named("assert"),
            transfers,
            arguments,
        }
    }

    /// By its name in the standard. This is for plans, and too slow for each call.
    pub fn argument(&self, name: &str) -> Option<Argument> {
        self.arguments.iter().copied().find(|argument| argument.parameter.name == name)
    }

    /// The first of these that it has.
    pub fn any_argument(&self, names: &[&str]) -> Option<Argument> {
        names.iter().find_map(|name| self.argument(name))
    }

    /// Whether its calls can start, complete or end an operation that outlasts a call.
    pub fn may_change_operations(&self) -> bool {
        let Semantics { role, timing, .. } = self.semantics;
        timing != Timing::Blocking
            || matches!(
                role,
                Role::Request(_) | Role::Access(_) | Role::Synchronise(_) | Role::Lifecycle(_) | Role::NewContext(_)
            )
    }

    /// Whether it is enough for one of its requests to complete.
    pub fn waits_for_any(&self) -> bool {
        self.indices.is_some()
    }
}

fn handle_argument(
    argument: Argument,
    procedure: &Procedure,
    transfers: &[Transfer<Argument>],
) -> Option<HandleArgument> {
    let parameter = argument.parameter;
    let ParameterKind::Handle(kind) = parameter.kind else { return None };
    let describes_buffer = |rule: &Transfer<Argument>| matches!(rule.datatypes, Datatypes::Single(own) | Datatypes::Each(own) if own == argument);
    let usage = match (kind, parameter.intent) {
        (Kind::Request | Kind::Message, _) => return None,
        (_, Intent::Out) if parameter.lent => HandleUse::Lends,
        (_, Intent::Out) => HandleUse::Creates,
        (_, Intent::InOut) if procedure.semantics.role == Role::Commit => HandleUse::Commits,
        (_, Intent::InOut) => HandleUse::Frees,
        // These count only if there is data to move, or only on one rank.
        _ if transfers.iter().any(describes_buffer) || (kind == Kind::Op && !transfers.is_empty()) => return None,
        _ if parameter.leader_only => return None,
        _ if parameter.nullable => HandleUse::Reads(Need::AliveOrNull),
        _ if parameter.committed => HandleUse::Reads(Need::Usable),
        _ => HandleUse::Reads(Need::Alive),
    };
    Some(HandleArgument { argument, kind, usage })
}
