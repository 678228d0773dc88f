//! What the checks need from an MPI library.

use crate::{Arithmetic, Messenger, Operator};
use typeart_mpi_shapes::{Combiner, Contents, VendorCodes};
use typeart_mpi_table::Handle as Kind;

/// An MPI handle, be it an `int` or a pointer, sign-extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub i64);

/// Queries return `None` if MPI reports an error. None is asked about a null handle.
pub trait Library: Messenger + Sync {
    fn constants(&self) -> Constants;
    fn world(&self) -> Option<World>;
    fn group(&self, comm: Handle) -> Option<Group>;
    fn neighbours(&self, comm: Handle, rank: i64) -> Option<Neighbours>;
    /// Gathers two numbers from each of the `size` ranks of an intracommunicator, on all of them.
    fn share(&self, comm: Handle, size: usize, own: [i64; 2]) -> Option<Vec<[i64; 2]>>;
    fn describe(&self, datatype: Handle) -> Option<Description>;
    /// Frees a derived datatype that [`Self::describe`] returned.
    fn release(&self, datatype: Handle);
    /// A datatype for an `i128` and an operator that applies `arithmetic` to it.
    fn wide_reduction(&self, arithmetic: Arithmetic) -> Option<(Handle, Handle)>;
    fn start(&self, request: Handle);
    /// Whether the request has completed. With `block`, waits until it has.
    fn complete(&self, request: Handle, block: bool) -> bool;
    fn free_request(&self, request: Handle);
    fn abort(&self, status: u8) -> !;
}

/// The values of `mpi.h`'s constants, under their own names.
#[derive(Clone, Copy, Debug)]
pub struct Constants {
    /// The size of any handle but a file, which is always a pointer.
    pub handle_bytes: u8,
    pub status_bytes: u8,
    pub in_place: usize,
    pub statuses_ignore: usize,
    pub f_statuses_ignore: usize,
    pub proc_null: i64,
    pub any_source: i64,
    pub any_tag: i64,
    pub root: i64,
    pub mode_noprecede: i64,
    pub mode_nosucceed: i64,
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub comm_null: Handle,
    pub datatype_null: Handle,
    pub errhandler_null: Handle,
    pub file_null: Handle,
    pub group_null: Handle,
    pub group_empty: Handle,
    pub info_null: Handle,
    pub message_null: Handle,
    pub message_no_proc: Handle,
    pub op_null: Handle,
    pub session_null: Handle,
    pub win_null: Handle,
    pub request_null: Handle,
    pub operators: [(Handle, &'static str, Operator); 14],
    pub codes: VendorCodes,
}

impl Constants {
    pub(crate) fn null(&self, kind: Kind) -> Handle {
        match kind {
            Kind::Comm => self.comm_null,
            Kind::Datatype => self.datatype_null,
            Kind::Errhandler => self.errhandler_null,
            Kind::File => self.file_null,
            Kind::Group => self.group_null,
            Kind::Info => self.info_null,
            Kind::Message => self.message_null,
            Kind::Op => self.op_null,
            Kind::Request => self.request_null,
            Kind::Session => self.session_null,
            Kind::Win => self.win_null,
        }
    }

    /// The name and kind of a predefined operator.
    pub(crate) fn operator(&self, op: Handle) -> Option<(&'static str, Operator)> {
        self.operators.iter().find(|(handle, ..)| *handle == op).map(|&(_, name, operator)| (name, operator))
    }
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
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub rank: i64,
    pub size: usize,
    /// Only an intercommunicator has one.
    pub remote_size: Option<usize>,
}

/// For each neighbour in a topology, whether it exists. At the edge of a Cartesian grid it is `MPI_PROC_NULL`.
#[derive(Clone, Debug)]
pub struct Neighbours {
    pub sources: Vec<bool>,
    pub destinations: Vec<bool>,
}

/// The outermost level of a datatype.
#[derive(Clone, Debug)]
pub enum Description {
    /// For an F90 type, `name` is the procedure that made it.
    Predefined { name: String, size: i64, extent: i64 },
    /// `name` is what the program called it, or empty. `combiner` is `None` if it is not one that we know.
    Derived { name: String, combiner: Option<Combiner>, contents: Contents, old: Vec<Handle>, extent: i64 },
}
