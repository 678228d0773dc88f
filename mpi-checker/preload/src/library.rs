//! The checks' questions, put to the MPI library.

use mpi::ffi;
use std::ffi::{c_int, c_void};
use typeart_mpi_core::{
    Arithmetic, Constants, Description, Group, Handle, Library, Neighbours, Operator, ThreadLevel, World,
};
use typeart_mpi_shapes::VendorCodes;

pub struct Mpi;

pub fn success(code: c_int) -> Option<()> {
    (code == 0).then_some(())
}

/// Asks MPI for one integer.
pub fn ask(query: impl FnOnce(*mut c_int) -> c_int) -> Option<c_int> {
    let mut answer = 0;
    success(query(&mut answer)).map(|()| answer)
}

impl Library for Mpi {
    fn constants(&self) -> Constants {
        // SAFETY: the `mpi` crate's constants are initialised when the library is loaded, and never change.
        unsafe {
            Constants {
                handle_bytes: size_of::<ffi::MPI_Comm>() as u8,
                status_bytes: size_of::<ffi::MPI_Status>() as u8,
                in_place: constant!(MPI_IN_PLACE) as usize,
                statuses_ignore: ffi::RSMPI_STATUSES_IGNORE.addr(),
                f_statuses_ignore: constant!(MPI_F_STATUSES_IGNORE) as usize,
                proc_null: ffi::RSMPI_PROC_NULL.into(),
                any_source: ffi::RSMPI_ANY_SOURCE.into(),
                any_tag: ffi::RSMPI_ANY_TAG.into(),
                root: constant!(MPI_ROOT),
                mode_noprecede: constant!(MPI_MODE_NOPRECEDE),
                mode_nosucceed: constant!(MPI_MODE_NOSUCCEED),
                comm_world: Handle(ffi::RSMPI_COMM_WORLD.0 as i64),
                comm_self: Handle(ffi::RSMPI_COMM_SELF.0 as i64),
                comm_null: Handle(ffi::RSMPI_COMM_NULL.0 as i64),
                datatype_null: Handle(ffi::RSMPI_DATATYPE_NULL.0 as i64),
                errhandler_null: Handle(constant!(MPI_ERRHANDLER_NULL)),
                file_null: Handle(ffi::RSMPI_FILE_NULL as i64),
                group_null: Handle(ffi::RSMPI_GROUP_NULL.0 as i64),
                group_empty: Handle(ffi::RSMPI_GROUP_EMPTY.0 as i64),
                info_null: Handle(ffi::RSMPI_INFO_NULL.0 as i64),
                op_null: Handle(constant!(MPI_OP_NULL)),
                session_null: Handle(constant!(MPI_SESSION_NULL)),
                win_null: Handle(ffi::RSMPI_WIN_NULL.0 as i64),
                message_null: Handle(ffi::RSMPI_MESSAGE_NULL.0 as i64),
                message_no_proc: Handle(ffi::RSMPI_MESSAGE_NO_PROC.0 as i64),
                request_null: Handle(ffi::RSMPI_REQUEST_NULL.0 as i64),
                operators: [
                    (Handle(ffi::RSMPI_SUM.0 as i64), "MPI_SUM", Operator::Sum),
                    (Handle(ffi::RSMPI_MAX.0 as i64), "MPI_MAX", Operator::Extreme),
                    (Handle(ffi::RSMPI_MIN.0 as i64), "MPI_MIN", Operator::Extreme),
                    (Handle(ffi::RSMPI_PROD.0 as i64), "MPI_PROD", Operator::Product),
                    (Handle(ffi::RSMPI_LAND.0 as i64), "MPI_LAND", Operator::Logical),
                    (Handle(ffi::RSMPI_LOR.0 as i64), "MPI_LOR", Operator::Logical),
                    (Handle(ffi::RSMPI_LXOR.0 as i64), "MPI_LXOR", Operator::Logical),
                    (Handle(ffi::RSMPI_BAND.0 as i64), "MPI_BAND", Operator::Bitwise),
                    (Handle(ffi::RSMPI_BOR.0 as i64), "MPI_BOR", Operator::Bitwise),
                    (Handle(ffi::RSMPI_BXOR.0 as i64), "MPI_BXOR", Operator::Bitwise),
                    (Handle(constant!(MPI_MINLOC)), "MPI_MINLOC", Operator::Location),
                    (Handle(constant!(MPI_MAXLOC)), "MPI_MAXLOC", Operator::Location),
                    (Handle(constant!(MPI_REPLACE)), "MPI_REPLACE", Operator::Replace),
                    (Handle(constant!(MPI_NO_OP)), "MPI_NO_OP", Operator::NoOp),
                ],
                codes: VendorCodes {
                    order_c: constant!(MPI_ORDER_C),
                    distribute_cyclic: constant!(MPI_DISTRIBUTE_CYCLIC),
                    distribute_none: constant!(MPI_DISTRIBUTE_NONE),
                    default_darg: constant!(MPI_DISTRIBUTE_DFLT_DARG),
                },
            }
        }
    }

    fn world(&self) -> Option<World> {
        // SAFETY: MPI is initialised, and the attribute is a pointer to an `int` if it is there.
        unsafe {
            let (world, mut highest_tag) = (ffi::RSMPI_COMM_WORLD, std::ptr::null::<c_int>());
            ask(|found| {
                ffi::PMPI_Comm_get_attr(world, constant!(MPI_TAG_UB) as c_int, (&raw mut highest_tag).cast(), found)
            })?;
            let thread_level = match ask(|level| ffi::PMPI_Query_thread(level))? {
                level if level == ffi::RSMPI_THREAD_MULTIPLE => ThreadLevel::Multiple,
                level if level == ffi::RSMPI_THREAD_SERIALIZED => ThreadLevel::Serialized,
                _ => ThreadLevel::MainOnly,
            };
            let highest_tag = highest_tag.as_ref().map_or(i64::MAX, |&tag| tag.into());
            Some(World { group: self.group(Handle(world.0 as i64))?, highest_tag, thread_level })
        }
    }

    fn share(&self, comm: Handle, size: usize, own: [i64; 2]) -> Option<Vec<[i64; 2]>> {
        let mut all = vec![own; size];
        // SAFETY: there is room for two numbers from each rank.
        let code = unsafe {
            let (comm, number) = (ffi::MPI_Comm(comm.0 as _), ffi::RSMPI_INT64_T);
            ffi::PMPI_Allgather(own.as_ptr().cast(), 2, number, all.as_mut_ptr().cast(), 2, number, comm)
        };
        success(code).map(|()| all)
    }

    fn group(&self, comm: Handle) -> Option<Group> {
        let comm = ffi::MPI_Comm(comm.0 as _);
        // SAFETY: the program is about to pass MPI the same handle, and each query writes one integer.
        unsafe {
            let is_inter = ask(|flag| ffi::PMPI_Comm_test_inter(comm, flag))? != 0;
            Some(Group {
                rank: ask(|rank| ffi::PMPI_Comm_rank(comm, rank))?.into(),
                size: ask(|size| ffi::PMPI_Comm_size(comm, size))? as usize,
                remote_size: if is_inter {
                    Some(ask(|size| ffi::PMPI_Comm_remote_size(comm, size))? as usize)
                } else {
                    None
                },
            })
        }
    }

    fn neighbours(&self, comm: Handle, rank: i64) -> Option<Neighbours> {
        let comm = ffi::MPI_Comm(comm.0 as _);
        let both = |exist: Vec<bool>| Neighbours { sources: exist.clone(), destinations: exist };
        // SAFETY: as in `group`; each query is one for the communicator's kind of topology.
        unsafe {
            let topology = ask(|kind| ffi::PMPI_Topo_test(comm, kind))?;
            if topology == ffi::RSMPI_CART {
                let mut exist = Vec::new();
                for dimension in 0..ask(|count| ffi::PMPI_Cartdim_get(comm, count))? {
                    let (mut below, mut above) = (0, 0);
                    success(ffi::PMPI_Cart_shift(comm, dimension, 1, &mut below, &mut above))?;
                    exist.extend([below, above].map(|neighbour| neighbour != ffi::RSMPI_PROC_NULL));
                }
                Some(both(exist))
            } else if topology == ffi::RSMPI_GRAPH {
                Some(both(vec![
                    true;
                    ask(|count| ffi::PMPI_Graph_neighbors_count(comm, rank as c_int, count))? as usize
                ]))
            } else if topology == ffi::RSMPI_DIST_GRAPH {
                let (mut sources, mut destinations, mut weighted) = (0, 0, 0);
                success(ffi::PMPI_Dist_graph_neighbors_count(comm, &mut sources, &mut destinations, &mut weighted))?;
                Some(Neighbours {
                    sources: vec![true; sources as usize],
                    destinations: vec![true; destinations as usize],
                })
            } else {
                None
            }
        }
    }

    fn describe(&self, datatype: Handle) -> Option<Description> {
        crate::datatypes::describe(ffi::MPI_Datatype(datatype.0 as _))
    }

    fn release(&self, datatype: Handle) {
        // SAFETY: `MPI_Type_get_contents` gave us this reference.
        unsafe { ffi::PMPI_Type_free(&mut ffi::MPI_Datatype(datatype.0 as _)) };
    }

    fn wide_reduction(&self, arithmetic: Arithmetic) -> Option<(Handle, Handle)> {
        let function = if arithmetic == Arithmetic::Sum { combine::<true> } else { combine::<false> };
        // SAFETY: the handles are written before they are read, and `combine` is made for this datatype.
        unsafe {
            let (mut datatype, mut op) = (ffi::RSMPI_DATATYPE_NULL, ffi::RSMPI_SUM);
            success(ffi::PMPI_Type_contiguous(2, ffi::RSMPI_UINT64_T, &mut datatype))?;
            success(ffi::PMPI_Type_commit(&mut datatype))?;
            success(ffi::PMPI_Op_create(Some(function), 1, &mut op))?;
            Some((Handle(datatype.0 as i64), Handle(op.0 as i64)))
        }
    }

    fn start(&self, request: Handle) {
        // SAFETY: the request is one of our own.
        unsafe { ffi::PMPI_Start(&mut ffi::MPI_Request(request.0 as _)) };
    }

    fn complete(&self, request: Handle, block: bool) -> bool {
        let mut request = ffi::MPI_Request(request.0 as _);
        // SAFETY: the request is one of our own.
        unsafe {
            if block {
                ffi::PMPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE);
            }
            block || ask(|done| ffi::PMPI_Test(&mut request, done, ffi::RSMPI_STATUS_IGNORE)) != Some(0)
        }
    }

    fn free_request(&self, request: Handle) {
        // SAFETY: the request is one of our own.
        unsafe { ffi::PMPI_Request_free(&mut ffi::MPI_Request(request.0 as _)) };
    }

    fn abort(&self, status: u8) -> ! {
        // SAFETY: both calls only end the process.
        unsafe {
            ffi::PMPI_Abort(ffi::RSMPI_COMM_WORLD, status.into());
            libc::_exit(status.into())
        }
    }
}

unsafe extern "C" fn combine<const SUM: bool>(
    input: *mut c_void,
    both: *mut c_void,
    count: *mut c_int,
    _: *mut ffi::MPI_Datatype,
) {
    let arithmetic = if SUM { Arithmetic::Sum } else { Arithmetic::Product };
    // SAFETY: MPI passes two arrays of `count` items of the wide datatype, aligned as it sees fit.
    unsafe {
        for index in 0..*count as usize {
            let (left, right) = (input.cast::<i128>().add(index), both.cast::<i128>().add(index));
            right.write_unaligned(arithmetic.apply(left.read_unaligned(), right.read_unaligned()));
        }
    }
}
