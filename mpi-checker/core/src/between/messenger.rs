//! What the checks between ranks need from an MPI library.

use crate::Handle;
use typeart_mpi_protocol::Rank;

/// Methods return `None` if MPI reports an error.
pub trait Messenger {
    /// Returns a copy of `MPI_COMM_WORLD`. From now on MPI calls [`super::before_fatal_error`], and
    /// [`super::last_words`] when the program's own callbacks in `MPI_Finalize` have run.
    fn connect(&self) -> Option<Handle>;
    /// The largest of all members' numbers. On an intercommunicator, of the other group's.
    fn largest(&self, comm: Handle, own: u64) -> Option<u64>;
    /// The local or the remote group. `None` also if it reaches outside `MPI_COMM_WORLD`.
    fn members(&self, comm: Handle, is_remote: bool) -> Option<Vec<Rank>>;
    /// Returns a request that completes when the addressee has fetched the letter.
    ///
    /// # Safety
    /// The bytes must stay until then.
    unsafe fn post_letter(&self, comm: Handle, to: Rank, bytes: &[u8]) -> Option<Handle>;
    fn fetch_letter(&self, comm: Handle) -> Option<(Rank, Vec<u8>)>;
    /// The positions of those of our own requests that have completed.
    fn completed(&self, requests: &[Handle]) -> Vec<usize>;
    fn barrier(&self, comm: Handle);
    fn begin_barrier(&self, comm: Handle) -> Option<Handle>;
    /// # Safety
    /// MPI has written a status to this address.
    unsafe fn status(&self, address: usize) -> Status;
    fn error_class(&self, code: i32) -> ErrorClass;
    /// The program sets a communicator's error handler. Returns ours if that is `MPI_ERRORS_ARE_FATAL`.
    fn stand_in_for(&self, handler: Handle, comm: Handle) -> Option<Handle>;
    /// A call has failed. Does what a stand-in could not do inside it.
    fn handle_error(&self);
    /// If the error handler at this address is a stand-in, puts `MPI_ERRORS_ARE_FATAL` there.
    ///
    /// # Safety
    /// `MPI_Comm_get_errhandler` has just written it.
    unsafe fn hide_stand_in(&self, address: usize);
    /// Runs `MPI_Sendrecv` or a standard or ready send so that it completes only once the message is being received.
    ///
    /// # Safety
    /// `words` are the arguments for the procedure of that name.
    unsafe fn send_synchronously(&self, name: &str, words: &[usize]) -> i32;
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub is_cancelled: bool,
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    Truncation,
    /// Ranks that disagree can cause it, but so can much else.
    Vague,
    /// The call's own arguments are wrong.
    Local,
}
