//! The checker's own communication, and its changes to the program's calls.

use super::{Linked, Word, ask, call};
use crate::{Control, Handle, Hooks, Library, SendForm};
use std::ffi::c_int;
use typeart_mpi_table::Handle as Kind;

const TAG: c_int = 0;

/// Room for any family's status.
#[derive(Default)]
#[repr(align(8))]
struct Status([u8; 32]);

impl Control for Linked {
    fn install(&self, hooks: &'static dyn Hooks) -> Option<()> {
        self.install_handlers(hooks)
    }

    fn stand_in_for(&self, handler: Handle, object: (Kind, Handle)) -> Option<Handle> {
        self.stand_in(handler, object)
    }

    fn unmask(&self, handler: Handle) -> Handle {
        self.original(handler).unwrap_or(handler)
    }

    fn adopt_window(&self, window: Handle) {
        // MPICH takes the errors of a window without a handler to that of `MPI_COMM_WORLD`.
        let stand_in = self.stand_in(self.constants.errors_are_fatal, (Kind::Win, window));
        if let Some(stand_in) = stand_in.filter(|_| self.is_open_mpi()) {
            // SAFETY: both handles are valid.
            unsafe { pmpi!(self, Win_set_errhandler(window, stand_in)) };
        }
    }

    fn handle_deferred_error(&self) {
        self.catch_up();
    }

    fn abort(&self, status: u8) -> ! {
        // SAFETY: both calls only end the process.
        unsafe {
            pmpi!(self, Abort(self.constants.comm_world, c_int::from(status)));
            libc::_exit(status.into())
        }
    }

    fn duplicate_world(&self) -> Option<Handle> {
        // SAFETY: MPI is initialised.
        unsafe {
            let own = self.ask_handle(|own| pmpi!(self, Comm_dup(self.constants.comm_world, own)))?;
            pmpi!(self, Comm_set_errhandler(own, self.constants.errors_are_fatal)).map(|()| own)
        }
    }

    fn barrier(&self, comm: Handle) {
        // SAFETY: the handle is valid.
        unsafe { pmpi!(self, Barrier(comm)) };
    }

    fn begin_barrier(&self, comm: Handle) -> Option<Handle> {
        // SAFETY: the handle is valid.
        self.ask_handle(|request| unsafe { pmpi!(self, Ibarrier(comm, request)) })
    }

    unsafe fn send(&self, comm: Handle, to: u32, bytes: &[u8]) -> Option<Handle> {
        let (start, length, byte) = (bytes.as_ptr(), c_int::try_from(bytes.len()).ok()?, self.constants.byte);
        // SAFETY: by this function's contract.
        self.ask_handle(|request| unsafe { pmpi!(self, Issend(start, length, byte, to as c_int, TAG, comm, request)) })
    }

    fn receive(&self, comm: Handle, bytes: &mut Vec<u8>) -> Option<u32> {
        let (constants, mut message, mut status) = (&self.constants, 0i64, Status::default());
        // SAFETY: the message is received only if the probe has found one, into a buffer of its length.
        unsafe {
            ask::<c_int>(|found| {
                pmpi!(self, Improbe(constants.any_source, TAG, comm, found, &mut message, &mut status))
            })
            .filter(|&found| found != 0)?;
            bytes.resize(self.status_details(&status.0).bytes? as usize, 0);
            pmpi!(
                self,
                Mrecv(bytes.as_mut_ptr(), bytes.len(), constants.byte, &mut message, constants.statuses_ignore)
            )?;
        }
        constants.envelope(&status.0).map(|(source, _)| source as u32)
    }

    fn completed(&self, requests: &[Handle]) -> Vec<usize> {
        let (mut packed, mut indices) = (self.pack(requests), vec![0 as c_int; requests.len()]);
        let (from, to, ignore) = (packed.as_mut_ptr(), indices.as_mut_ptr(), self.constants.statuses_ignore);
        // SAFETY: the requests are our own, and there is room for the index of each.
        let count = ask::<c_int>(|count| unsafe { pmpi!(self, Testsome(requests.len(), from, count, to, ignore)) });
        indices.into_iter().take(count.unwrap_or(0).max(0) as usize).map(|index| index as usize).collect()
    }

    fn peek(&self, request: Handle) -> Option<(i32, i32)> {
        let mut status = Status::default();
        // SAFETY: the request is active, and there is room for its status.
        let done = ask::<c_int>(|done| unsafe { pmpi!(self, Request_get_status(request, done, &mut status)) })?;
        self.constants.envelope(&status.0).filter(|_| done != 0)
    }

    unsafe fn own_request(&'static self, send: Handle) -> Option<Handle> {
        // SAFETY: by this function's contract.
        unsafe { self.trade_if_complete(send) }
    }

    unsafe fn send_synchronously(&self, form: SendForm, is_large: bool, words: &[usize]) -> i32 {
        let run = |name: &str, words: &[usize]| {
            let procedure = self.procedure(&format!("PMPI_{name}{}", if is_large { "_c" } else { "" }));
            // SAFETY: each of these takes the words that it is given here, which by this function's contract are valid.
            procedure.map_or(-1, |address| unsafe { call(address, words) })
        };
        match (form, words) {
            (SendForm::WithReceive, &[sendbuf, count, datatype, dest, tag, ref receive @ ..]) => {
                let mut request = 0i64;
                let code = run("Issend", &[sendbuf, count, datatype, dest, tag, receive[5], (&mut request).word()]);
                if code != 0 {
                    return code;
                }
                let (code, request) = (run("Recv", receive), self.constants.handle_in(request));
                if code != 0 || !self.complete(request, true) {
                    self.free_request(request);
                }
                code
            }
            (SendForm::NonBlocking, _) => run("Issend", words),
            (SendForm::Persistent, _) => run("Ssend_init", words),
            _ => run("Ssend", words),
        }
    }
}
