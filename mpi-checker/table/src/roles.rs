//! What a procedure does. The checker asks this, and never looks at a procedure's name.

/// Everything about a procedure's effect that its parameters do not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Semantics {
    pub role: Role,
    /// It is collective over its first communicator, window or file.
    pub collective: Option<Collective>,
    pub timing: Timing,
    pub expected: Option<Expected>,
    pub availability: Availability,
    /// It may wait for other processes in a way that its role does not describe.
    pub may_wait: bool,
    /// It may run attribute callbacks, and sends no message of its own through the profiling interface.
    pub runs_callbacks: bool,
    /// Each member of the window that it makes can load and store the others' parts.
    pub shares_memory: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Its parameters say it all.
    #[default]
    Plain,
    Lifecycle(Lifecycle),
    /// Sends if it has a `dest`, and receives if it has a `source` or a `message`.
    Message(SendMode),
    /// The program uses the buffer while the request is active, and the operation matches only its own kind.
    Partitioned,
    /// Blocks unless it has a `flag`, and takes the message if it has a `message`.
    Probe,
    Request(RequestAction),
    Access(OneSided),
    Synchronise(Synchronisation),
    NewContext(NewContext),
    /// Its integers and datatypes are, in their order, those of `MPI_Type_get_contents`.
    DeriveDatatype,
    Commit,
    NameDatatype,
    TakeAddress,
    FreeMemory,
    SetHandler,
    GetHandler,
    CallHandler,
    /// Touches only the part of its packed buffer that lies at the position.
    Pack,
    /// Gives MPI a buffer for buffered sends.
    Attach,
    /// Takes back that of the process, when its messages have left.
    Detach,
    ReduceLocal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifecycle {
    Init,
    Finalize,
    SessionInit,
    SessionFinalize,
    Abort,
}

/// A ready send counts as a standard one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    Standard,
    Synchronous,
    Buffered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestAction {
    Start,
    Wait,
    Test,
    /// As `Test`, but the request is still to be completed.
    Peek,
    Cancel,
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OneSided {
    Put,
    Get,
    Accumulate,
}

/// Those that have a `rank` concern that target alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Synchronisation {
    Fence,
    Lock,
    Unlock,
    Flush,
    FlushLocal,
    StartAccess,
    EndAccess,
    StartExposure,
    /// With a `flag`, only if that is set.
    EndExposure,
    Free,
}

/// How a new communicator, window or file gets its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NewContext {
    /// Those of the old one, in their order.
    Copy,
    /// Some of the old one's, in a collective over it.
    Split,
    /// In a call that is collective over the new members only.
    Agreed,
    /// From another job or a session.
    Foreign,
}

/// What a procedure's communicator must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Intracommunicator,
    Intercommunicator,
    Grid,
    Graph,
    DistributedGraph,
    /// Any of those three.
    Topology,
}

/// Which ranks' data reaches which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    Barrier,
    FromRoot,
    ToRoot,
    AllToAll,
    Scan,
    Exscan,
    ReduceScatter,
    Neighbours,
    ReadsFile,
    WritesFile,
    /// It moves no data of the program's.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    #[default]
    Blocking,
    /// It returns an active request.
    NonBlocking,
    /// It returns an inactive request.
    Persistent,
    /// The two halves of a split collective.
    Begin,
    End,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Availability {
    /// While MPI is running, and as the thread level allows.
    #[default]
    Running,
    /// It only reads what never changes, which no library minds another thread doing.
    AnyThread,
    AnyTime,
}

impl Semantics {
    /// Takes in a word of `procedures.txt`. `None` if it is not one of ours.
    pub(crate) fn add(&mut self, word: &str) -> Option<()> {
        match word {
            "persistent" => self.timing = Timing::Persistent,
            "begins" => self.timing = Timing::Begin,
            "ends" => self.timing = Timing::End,
            "any-thread" => self.availability = Availability::AnyThread,
            "any-time" => self.availability = Availability::AnyTime,
            "on-intra" => self.expected = Some(Expected::Intracommunicator),
            "on-inter" => self.expected = Some(Expected::Intercommunicator),
            "on-grid" => self.expected = Some(Expected::Grid),
            "on-graph" => self.expected = Some(Expected::Graph),
            "on-distributed-graph" => self.expected = Some(Expected::DistributedGraph),
            "neighbours" => (self.collective, self.expected) = (Some(Collective::Neighbours), Some(Expected::Topology)),
            "may-wait" => self.may_wait = true,
            "runs-callbacks" => self.runs_callbacks = true,
            "shares-memory" => self.shares_memory = true,
            _ => match collective(word) {
                Some(collective) => self.collective = Some(collective),
                None => self.role = role(word)?,
            },
        }
        Some(())
    }
}

fn collective(word: &str) -> Option<Collective> {
    Some(match word {
        "barrier" => Collective::Barrier,
        "from-root" => Collective::FromRoot,
        "to-root" => Collective::ToRoot,
        "all-to-all" => Collective::AllToAll,
        "scan" => Collective::Scan,
        "exscan" => Collective::Exscan,
        "reduce-scatter" => Collective::ReduceScatter,

        "reads-file" => Collective::ReadsFile,
        "writes-file" => Collective::WritesFile,
        "collective" => Collective::Other,
        _ => return None,
    })
}

fn role(word: &str) -> Option<Role> {
    Some(match word {
        "init" => Role::Lifecycle(Lifecycle::Init),
        "finalize" => Role::Lifecycle(Lifecycle::Finalize),
        "session-init" => Role::Lifecycle(Lifecycle::SessionInit),
        "session-finalize" => Role::Lifecycle(Lifecycle::SessionFinalize),
        "abort" => Role::Lifecycle(Lifecycle::Abort),
        "message" => Role::Message(SendMode::Standard),
        "synchronous-message" => Role::Message(SendMode::Synchronous),
        "buffered-message" => Role::Message(SendMode::Buffered),
        "partitioned" => Role::Partitioned,
        "probe" => Role::Probe,
        "start" => Role::Request(RequestAction::Start),
        "wait" => Role::Request(RequestAction::Wait),
        "test" => Role::Request(RequestAction::Test),
        "peek" => Role::Request(RequestAction::Peek),
        "cancel" => Role::Request(RequestAction::Cancel),
        "free-request" => Role::Request(RequestAction::Free),
        "put" => Role::Access(OneSided::Put),
        "get" => Role::Access(OneSided::Get),
        "accumulate" => Role::Access(OneSided::Accumulate),
        "fence" => Role::Synchronise(Synchronisation::Fence),
        "lock" => Role::Synchronise(Synchronisation::Lock),
        "unlock" => Role::Synchronise(Synchronisation::Unlock),
        "flush" => Role::Synchronise(Synchronisation::Flush),
        "flush-local" => Role::Synchronise(Synchronisation::FlushLocal),
        "start-access" => Role::Synchronise(Synchronisation::StartAccess),
        "end-access" => Role::Synchronise(Synchronisation::EndAccess),
        "start-exposure" => Role::Synchronise(Synchronisation::StartExposure),
        "end-exposure" => Role::Synchronise(Synchronisation::EndExposure),
        "free-window" => Role::Synchronise(Synchronisation::Free),
        "copy-context" => Role::NewContext(NewContext::Copy),
        "split-context" => Role::NewContext(NewContext::Split),
        "agree-context" => Role::NewContext(NewContext::Agreed),
        "foreign-context" => Role::NewContext(NewContext::Foreign),
        "derive-datatype" => Role::DeriveDatatype,
        "commit" => Role::Commit,
        "name-datatype" => Role::NameDatatype,
        "take-address" => Role::TakeAddress,
        "free-memory" => Role::FreeMemory,
        "set-handler" => Role::SetHandler,
        "get-handler" => Role::GetHandler,
        "call-handler" => Role::CallHandler,
        "pack" => Role::Pack,
        "attach" => Role::Attach,
        "detach" => Role::Detach,
        "reduce-local" => Role::ReduceLocal,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::procedures;

    #[test]
    fn all_forms_of_an_operation_do_the_same() {
        for procedure in procedures() {
            let Some(family) = procedure.family() else { continue };
            let is_blocking_form = |other: &&crate::Procedure| other.name[4..].eq_ignore_ascii_case(&family);
            if let Some(blocking) = procedures().iter().find(is_blocking_form) {
                let expected = Semantics { timing: procedure.semantics.timing, ..blocking.semantics };
                assert_eq!(procedure.semantics, expected, "{}", procedure.name);
            }
        }
    }

    #[test]
    fn a_procedure_that_names_a_peer_has_a_role() {
        for procedure in procedures() {
            let has = |name| procedure.parameters.iter().any(|parameter| parameter.name == name);
            assert!(!has("root") || procedure.semantics.collective.is_some(), "{}", procedure.name);
            assert!(
                !(has("dest") || has("target_rank")) || procedure.semantics.role != Role::Plain,
                "{}",
                procedure.name
            );
        }
    }
}
