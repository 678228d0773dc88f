//! What the checker needs from an MPI library, and how it gets that from the one that the program has loaded.
//!
//! Nothing here links an MPI or reads an `mpi.h`. [`abi`] holds the constants of the three ABI families, and
//! [`Linked`] finds the program's library and its family by their symbols.

pub mod abi;
mod linked;
pub mod loader;

pub use abi::Constants;
pub use linked::Linked;

use typeart_mpi_shapes::{Combiner, Contents};
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::Role;

/// An MPI handle, be it an `int` or a pointer, sign-extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub i64);

/// Queries return `None` if MPI reports an error. A handle that is passed must be one that MPI accepts.
pub trait Library: Sync {
    fn constants(&self) -> &Constants;
    /// Whether `MPI_Init` has been called and `MPI_Finalize` has not.
    fn is_running(&self) -> bool;
    fn world(&self) -> Option<World>;
    fn group(&self, comm: Handle) -> Option<Group>;
    /// Where a rank's part of a shared window lies in this process.
    fn shared_part(&self, window: Handle, rank: u32) -> Option<std::ops::Range<usize>>;
    fn group_size(&self, group: Handle) -> Option<u32>;
    fn topology(&self, comm: Handle) -> Option<Topology>;
    /// The ranks in `MPI_COMM_WORLD` of some or all members of an object's group, or of an intercommunicator's
    /// remote one. `None` also if one of them belongs to another job.
    fn world_ranks(&self, object: (Kind, Handle), is_remote: bool, members: Option<&[i32]>) -> Option<Vec<u32>>;
    /// The combiner and the extent of a derived datatype.
    fn outline(&self, datatype: Handle) -> Option<(Combiner, i64)>;
    fn describe(&self, datatype: Handle) -> Option<Description>;
    /// What the program has called a derived datatype, or nothing.
    fn datatype_name(&self, datatype: Handle) -> String;
    /// Frees a derived datatype that [`Self::describe`] returned.
    fn release(&self, datatype: Handle);
    /// Whether the handle could be a predefined object.
    fn may_be_predefined(&self, kind: Kind, handle: Handle) -> bool;
    /// Whether the program uses procedures that the table lacks, which may hand out handles unseen.
    fn has_unknown_procedures(&self) -> bool;
    /// Reads what takes a call into MPI. The bytes are those of a status that MPI has written.
    fn status_details(&self, status: &[u8]) -> StatusDetails;
    fn error(&self, code: i32) -> Error;
    /// The largest of all members' numbers, place by place. On an intercommunicator, of the other group's.
    fn largest(&self, comm: Handle, own: &[i64]) -> Option<Vec<i64>>;
    /// Two numbers from each of the `size` ranks of an intracommunicator.
    fn gather(&self, comm: Handle, size: usize, own: [i64; 2]) -> Option<Vec<[i64; 2]>>;
    /// A datatype for an `i128` and an operator that applies `arithmetic` to it.
    fn wide_reduction(&self, arithmetic: Arithmetic) -> Option<(Handle, Handle)>;
    /// For requests of the checker's own.
    fn start(&self, request: Handle);
    /// Whether the request has completed. With `block`, waits until it has.
    fn complete(&self, request: Handle, block: bool) -> bool;
    fn free_request(&self, request: Handle);
}

/// What the checker does with a running job beyond asking about it.
pub trait Control: Library {
    /// From now on `hooks` hear of fatal errors, and of the program's last moment in `MPI_Finalize`.
    fn install(&self, hooks: &'static dyn Hooks) -> Option<()>;
    /// The program sets an error handler. Returns ours if that is `MPI_ERRORS_ARE_FATAL`.
    fn stand_in_for(&self, handler: Handle, object: (Kind, Handle)) -> Option<Handle>;
    /// The program has asked for an error handler. Trades a stand-in for what it stands for.
    fn unmask(&self, handler: Handle) -> Handle;
    /// Gives a new window a stand-in, if its errors would pass ours by.
    fn adopt_window(&self, window: Handle);
    /// A call has failed. Does what a stand-in could not do inside it.
    fn handle_deferred_error(&self);
    fn abort(&self, status: u8) -> !;

    fn duplicate_world(&self) -> Option<Handle>;
    fn barrier(&self, comm: Handle);
    fn begin_barrier(&self, comm: Handle) -> Option<Handle>;
    /// Returns a request that completes when the other rank has received the bytes.
    ///
    /// # Safety
    /// The bytes must stay until then.
    unsafe fn send(&self, comm: Handle, to: u32, bytes: &[u8]) -> Option<Handle>;
    /// Returns the sender, if a message has come.
    fn receive(&self, comm: Handle, bytes: &mut Vec<u8>) -> Option<u32>;
    /// The positions of those of our own requests that have completed.
    fn completed(&self, requests: &[Handle]) -> Vec<usize>;
    /// The source and tag of a receive of the program's that has completed. Its request stays as it is.
    fn peek(&self, request: Handle) -> Option<(i32, i32)>;
    /// If the send is complete: ends its request, and returns a complete one whose handle no other has.
    ///
    /// # Safety
    /// MPI has just returned the request, and the program has not seen it.
    unsafe fn own_request(&'static self, send: Handle) -> Option<Handle>;
    /// Runs `MPI_Sendrecv`, or a standard or ready send, so that it completes only once the message is being received.
    ///
    /// # Safety
    /// `words` are valid arguments for a procedure of that form.
    unsafe fn send_synchronously(&self, form: SendForm, is_large: bool, words: &[usize]) -> i32;
}

/// The checker, as MPI's callbacks see it.
pub trait Hooks: Sync {
    /// The role of the intercepted call that this thread is inside of.
    fn running_role(&self) -> Option<Role>;
    /// MPI is about to end the job.
    fn on_fatal_error(&self, error: &Error);
    /// The program's own callbacks in `MPI_Finalize` have run, and MPI still works.
    fn on_finalize(&self);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendForm {
    Blocking,
    NonBlocking,
    Persistent,
    WithReceive,
}

/// What `MPI_Init` has set up.
#[derive(Clone, Copy, Debug)]
pub struct World {
    pub group: Group,
    pub highest_tag: i64,
    pub thread_level: ThreadLevel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadLevel {
    /// `MPI_THREAD_SINGLE` or `MPI_THREAD_FUNNELED`.
    MainOnly,
    Serialized,
    Multiple,
}

/// This process's place in a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub rank: u32,
    pub size: u32,
    /// Only an intercommunicator has one.
    pub remote_size: Option<u32>,
}

impl Group {
    /// How many ranks a rank argument can name.
    #[inline]
    pub fn partners(self) -> u32 {
        self.remote_size.unwrap_or(self.size)
    }
}

/// A rank's neighbours, in the order of a neighbourhood collective. At the edge of a grid there is none.
#[derive(Clone, Debug, Default)]
pub struct Topology {
    /// `None` if the communicator has no topology.
    pub kind: Option<TopologyKind>,
    pub sources: Vec<Option<u32>>,
    pub destinations: Vec<Option<u32>>,
    /// For each dimension of a grid: its size, unless it is periodic.
    pub bounds: Vec<Option<u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopologyKind {
    Cartesian,
    Graph,
    DistributedGraph,
}

/// The outermost level of a datatype.
#[derive(Clone, Debug)]
pub enum Description {
    /// For an F90 type, `name` is the procedure that made it.
    Predefined { name: String, size: i64, extent: i64 },
    /// `combiner` is `None` if it is not one that we know.
    Derived { combiner: Option<Combiner>, contents: Contents, old: Vec<Handle>, extent: i64 },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StatusDetails {
    pub is_cancelled: bool,
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub is_truncation: bool,
    /// In MPI's own words.
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Sum,
    Product,
}

impl Arithmetic {
    /// Products stop growing here. Beyond it they can only come back by a factor of zero, which still works.
    pub const LIMIT: i128 = i128::MAX;

    pub fn apply(self, left: i128, right: i128) -> i128 {
        match self {
            Self::Sum => left.saturating_add(right),
            Self::Product => left.saturating_mul(right).max(-Self::LIMIT),
        }
    }
}
