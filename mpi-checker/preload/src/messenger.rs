//! The communication of the checks between ranks.

use crate::library::{Mpi, ask, success};
use crate::{errors, loader};
use mpi::ffi;
use std::ffi::{CString, c_int, c_void};
use std::mem::{MaybeUninit, transmute};
use std::ptr::null_mut;
use typeart_mpi_core::{ErrorClass, Handle, Library, Messenger, Status};

const LETTER_TAG: c_int = 0;

fn comm(handle: Handle) -> ffi::MPI_Comm {
    ffi::MPI_Comm(handle.0 as _)
}

fn byte() -> ffi::MPI_Datatype {
    ffi::MPI_Datatype(constant!(MPI_BYTE) as _)
}

/// Has MPI start an operation, and returns its request.
fn begin(start: impl FnOnce(*mut ffi::MPI_Request) -> c_int) -> Option<Handle> {
    let mut request = ffi::MPI_Request(0 as _);
    success(start(&mut request)).map(|()| Handle(request.0 as i64))
}

/// `MPI_Finalize` deletes the attributes of `MPI_COMM_SELF` first, and of those the oldest last.
unsafe extern "C" fn finalizing(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    typeart_mpi_core::last_words();
    0
}

unsafe extern "C" fn do_not_copy(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copies: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes the address of a flag.
    unsafe { copies.write(0) };
    0
}

impl Messenger for Mpi {
    fn connect(&self) -> Option<Handle> {
        // SAFETY: MPI is initialised, and each handle is written before it is read.
        unsafe {
            let mut own = ffi::RSMPI_COMM_NULL;
            success(ffi::PMPI_Comm_dup(ffi::RSMPI_COMM_WORLD, &mut own))?;
            let key = ask(|key| ffi::PMPI_Comm_create_keyval(Some(do_not_copy), Some(finalizing), key, null_mut()))?;
            success(ffi::PMPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, null_mut()))?;
            errors::stand_in(own)?;
            Some(Handle(own.0 as i64))
        }
    }

    fn largest(&self, over: Handle, own: u64) -> Option<u64> {
        let mut largest = 0u64;
        // SAFETY: each buffer holds one such number.
        let code = unsafe {
            let (own, largest) = ((&raw const own).cast(), (&raw mut largest).cast());
            ffi::PMPI_Allreduce(own, largest, 1, ffi::RSMPI_UINT64_T, ffi::RSMPI_MAX, comm(over))
        };
        success(code).map(|()| largest)
    }

    fn members(&self, of: Handle, is_remote: bool) -> Option<Vec<u32>> {
        // SAFETY: the groups are written before they are read, and both arrays have an entry for each member.
        unsafe {
            let (mut group, mut world) = (ffi::RSMPI_GROUP_NULL, ffi::RSMPI_GROUP_NULL);
            success(if is_remote { ffi::PMPI_Comm_remote_group } else { ffi::PMPI_Comm_group }(comm(of), &mut group))?;
            success(ffi::PMPI_Comm_group(ffi::RSMPI_COMM_WORLD, &mut world))?;
            let size = ask(|size| ffi::PMPI_Group_size(group, size))?;
            let (own, mut translated): (Vec<_>, _) = ((0..size).collect(), vec![-1; size as usize]);
            ffi::PMPI_Group_translate_ranks(group, size, own.as_ptr(), world, translated.as_mut_ptr());
            ffi::PMPI_Group_free(&mut group);
            ffi::PMPI_Group_free(&mut world);
            translated.into_iter().map(|rank| u32::try_from(rank).ok()).collect()
        }
    }

    unsafe fn post_letter(&self, over: Handle, to: u32, bytes: &[u8]) -> Option<Handle> {
        let (start, length) = (bytes.as_ptr().cast(), c_int::try_from(bytes.len()).ok()?);
        // SAFETY: by this function's contract.
        begin(|request| unsafe {
            ffi::PMPI_Issend(start, length, byte(), to as c_int, LETTER_TAG, comm(over), request)
        })
    }

    fn fetch_letter(&self, over: Handle) -> Option<(u32, Vec<u8>)> {
        // SAFETY: the status is read only if the probe has found a letter, and the buffer is as long as that.
        unsafe {
            let (mut message, mut status) = (ffi::RSMPI_MESSAGE_NULL, MaybeUninit::uninit());
            let probe = |found| {
                ffi::PMPI_Improbe(
                    ffi::RSMPI_ANY_SOURCE,
                    LETTER_TAG,
                    comm(over),
                    found,
                    &mut message,
                    status.as_mut_ptr(),
                )
            };
            ask(probe).filter(|&found| found != 0)?;
            let Status { source, bytes, .. } = self.status(status.as_ptr().expose_provenance());
            let mut letter = vec![0u8; bytes? as usize];
            let (start, length) = (letter.as_mut_ptr().cast(), letter.len() as c_int);
            success(ffi::PMPI_Mrecv(start, length, byte(), &mut message, ffi::RSMPI_STATUS_IGNORE))?;
            Some((source as u32, letter))
        }
    }

    fn completed(&self, requests: &[Handle]) -> Vec<usize> {
        let mut requests: Vec<_> = requests.iter().map(|request| ffi::MPI_Request(request.0 as _)).collect();
        let mut indices = vec![0; requests.len()];
        // SAFETY: the requests are our own, and there is room for the index of each.
        let count = ask(|count| unsafe {
            ffi::PMPI_Testsome(
                requests.len() as c_int,
                requests.as_mut_ptr(),
                count,
                indices.as_mut_ptr(),
                ffi::RSMPI_STATUSES_IGNORE,
            )
        });
        indices.into_iter().take(count.unwrap_or(0).max(0) as usize).map(|index| index as usize).collect()
    }

    fn barrier(&self, over: Handle) {
        // SAFETY: the communicator is one that we have seen being made.
        unsafe { ffi::PMPI_Barrier(comm(over)) };
    }

    fn begin_barrier(&self, over: Handle) -> Option<Handle> {
        // SAFETY: as in `barrier`.
        begin(|request| unsafe { ffi::PMPI_Ibarrier(comm(over), request) })
    }

    unsafe fn status(&self, address: usize) -> Status {
        let status = std::ptr::with_exposed_provenance::<ffi::MPI_Status>(address);
        // SAFETY: by this function's contract.
        unsafe {
            Status {
                source: (*status).MPI_SOURCE,
                tag: (*status).MPI_TAG,
                is_cancelled: ask(|flag| ffi::PMPI_Test_cancelled(status, flag)).is_some_and(|flag| flag != 0),
                bytes: ask(|count| ffi::PMPI_Get_count(status, byte(), count)).and_then(|count| count.try_into().ok()),
            }
        }
    }

    fn error_class(&self, code: i32) -> ErrorClass {
        errors::class(code)
    }

    fn stand_in_for(&self, handler: Handle, comm: Handle) -> Option<Handle> {
        errors::in_place_of(handler, comm)
    }

    fn handle_error(&self) {
        errors::catch_up();
    }

    unsafe fn hide_stand_in(&self, address: usize) {
        // SAFETY: by this function's contract.
        unsafe { errors::hide(std::ptr::with_exposed_provenance_mut(address)) };
    }

    unsafe fn send_synchronously(&self, name: &str, words: &[usize]) -> i32 {
        let suffix = if name.ends_with("_c") { "_c" } else { "" };
        // SAFETY: each of these takes the words that it is given here, which by this function's contract are valid.
        let call = |name: &str, words: &[usize]| unsafe { call(&format!("PMPI_{name}{suffix}"), words) };
        match (name.trim_start_matches("MPI_").trim_end_matches("_c"), words) {
            ("Sendrecv", &[sendbuf, count, datatype, dest, tag, ref receive @ ..]) => {
                let mut code = 0;
                let send = |request: *mut ffi::MPI_Request| {
                    code =
                        call("Issend", &[sendbuf, count, datatype, dest, tag, receive[5], request.expose_provenance()]);
                    code
                };
                let Some(request) = begin(send) else { return code };
                let code = call("Recv", receive);
                if code != 0 || !self.complete(request, true) {
                    self.free_request(request);
                }
                code
            }
            ("Send" | "Rsend", _) => call("Ssend", words),
            ("Isend" | "Irsend", _) => call("Issend", words),
            _ => call("Ssend_init", words),
        }
    }
}

/// # Safety
/// The procedure takes at most seven words, and these are valid for it.
unsafe fn call(symbol: &str, words: &[usize]) -> c_int {
    type Procedure = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize) -> c_int;
    let [a, b, c, d, e, f, g] = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
    let definition = loader::hidden_definition(&CString::new(symbol).unwrap_or_default());
    // SAFETY: by this function's contract.
    unsafe { transmute::<*mut c_void, Procedure>(definition)(a, b, c, d, e, f, g) }
}
