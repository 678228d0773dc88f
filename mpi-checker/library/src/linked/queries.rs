//! The model's questions, put to the library.

use super::{Linked, ask, ask_text};
use crate::abi::Family;
use crate::loader::{self, Module};
use crate::{
    Arithmetic, Constants, Description, Error, Group, Handle, Library, StatusDetails, ThreadLevel, Topology,
    TopologyKind, World,
};
use std::ffi::{CString, c_int, c_void};
use std::sync::{Mutex, PoisonError};
use typeart_mpi_shapes::Combiner;
use typeart_mpi_table::Handle as Kind;

impl Library for Linked {
    fn constants(&self) -> &Constants {
        &self.constants
    }

    fn is_running(&self) -> bool {
        // SAFETY: both may be asked at any time, and write one flag.
        let flags = unsafe { [ask(|flag| pmpi!(self, Initialized(flag))), ask(|flag| pmpi!(self, Finalized(flag)))] };
        matches!(flags, [Some::<c_int>(started), Some(0)] if started != 0)
    }

    fn world(&self) -> Option<World> {
        let (constants, mut highest_tag) = (&self.constants, std::ptr::null::<c_int>());
        let world = constants.comm_world;
        // SAFETY: MPI is initialised, and the attribute is a pointer to an `int` if it is there.
        let (highest_tag, level) = unsafe {
            pmpi!(self, Comm_get_attr(world, constants.tag_ub, &mut highest_tag, &mut 0))?;
            (
                highest_tag.as_ref().map_or(i64::MAX, |&tag| tag.into()),
                ask::<c_int>(|it| pmpi!(self, Query_thread(it)))?,
            )
        };
        let thread_level = match i64::from(level) {
            level if level == constants.thread_multiple => ThreadLevel::Multiple,
            level if level == constants.thread_serialized => ThreadLevel::Serialized,
            _ => ThreadLevel::MainOnly,
        };
        Some(World { group: self.group(world)?, highest_tag, thread_level })
    }

    fn group(&self, comm: Handle) -> Option<Group> {
        // SAFETY: the handle is valid, and each query writes one integer.
        unsafe {
            let is_inter = ask::<c_int>(|flag| pmpi!(self, Comm_test_inter(comm, flag)))? != 0;
            Some(Group {
                rank: ask(|rank| pmpi!(self, Comm_rank(comm, rank)))?,
                size: ask(|size| pmpi!(self, Comm_size(comm, size)))?,
                remote_size: if is_inter { Some(ask(|size| pmpi!(self, Comm_remote_size(comm, size)))?) } else { None },
            })
        }
    }

    fn shared_part(&self, window: Handle, rank: u32) -> Option<std::ops::Range<usize>> {
        let (mut bytes, mut unit, mut base): (usize, c_int, usize) = (0, 0, 0);
        // SAFETY: the window is a shared one that has this rank, and the results have their types.
        unsafe { pmpi!(self, Win_shared_query(window, rank as c_int, &mut bytes, &mut unit, &mut base))? };
        Some(base..base.checked_add(bytes)?)
    }

    fn group_size(&self, group: Handle) -> Option<u32> {
        // SAFETY: the handle is valid, and the query writes one integer.
        ask(|size| unsafe { pmpi!(self, Group_size(group, size)) })
    }

    fn topology(&self, comm: Handle) -> Option<Topology> {
        let (constants, room) = (&self.constants, |count: c_int| vec![0 as c_int; count as usize]);
        let mut bounds = Vec::new();
        // SAFETY: the handle is valid, each query is one for its kind of topology, and the arrays are as long as said.
        let (kind, sources, destinations) = unsafe {
            let kind = i64::from(ask::<c_int>(|kind| pmpi!(self, Topo_test(comm, kind)))?);
            if kind == constants.cart {
                let mut ranks = Vec::new();
                let count = ask::<c_int>(|count| pmpi!(self, Cartdim_get(comm, count)))?;
                let [mut sizes, mut periods, mut own] = [count + 1; 3].map(room);
                pmpi!(self, Cart_get(comm, count, sizes.as_mut_ptr(), periods.as_mut_ptr(), own.as_mut_ptr()))?;
                bounds.extend((0..count as usize).map(|it| (periods[it] == 0).then_some(sizes[it] as u32)));
                for dimension in 0..count {
                    let (mut below, mut above) = (0, 0);
                    pmpi!(self, Cart_shift(comm, dimension, 1, &mut below, &mut above))?;
                    ranks.extend([below, above]);
                }
                (TopologyKind::Cartesian, ranks.clone(), ranks)
            } else if kind == constants.graph {
                let rank = self.group(comm)?.rank as c_int;
                let mut ranks = room(ask(|count| pmpi!(self, Graph_neighbors_count(comm, rank, count)))?);
                if !ranks.is_empty() {
                    pmpi!(self, Graph_neighbors(comm, rank, ranks.len(), ranks.as_mut_ptr()))?;
                }
                (TopologyKind::Graph, ranks.clone(), ranks)
            } else if kind == constants.dist_graph {
                let (mut ins, mut outs) = (0, 0);
                pmpi!(self, Dist_graph_neighbors_count(comm, &mut ins, &mut outs, &mut 0))?;
                let (mut sources, mut destinations, mut weights) = (room(ins), room(outs), room(ins.max(outs) + 1));
                let (from, to, weights) = (sources.as_mut_ptr(), destinations.as_mut_ptr(), weights.as_mut_ptr());
                pmpi!(self, Dist_graph_neighbors(comm, ins, from, weights, outs, to, weights))?;
                (TopologyKind::DistributedGraph, sources, destinations)
            } else {
                return Some(Topology::default());
            }
        };
        let existing = |ranks: Vec<c_int>| ranks.into_iter().map(|rank| rank.try_into().ok()).collect();
        Some(Topology { kind: Some(kind), sources: existing(sources), destinations: existing(destinations), bounds })
    }

    fn world_ranks(
        &self,
        (kind, object): (Kind, Handle),
        is_remote: bool,
        members: Option<&[i32]>,
    ) -> Option<Vec<u32>> {
        // SAFETY: the handle is valid, and both arrays have an entry for each member.
        let translated = unsafe {
            let mut group = self.ask_handle(|group| match kind {
                Kind::Group => {
                    *group = object.0;
                    Some(())
                }
                Kind::Win => pmpi!(self, Win_get_group(object, group)),
                Kind::File => pmpi!(self, File_get_group(object, group)),
                _ if is_remote => pmpi!(self, Comm_remote_group(object, group)),
                _ => pmpi!(self, Comm_group(object, group)),
            })?;
            let size = ask::<c_int>(|size| pmpi!(self, Group_size(group, size)))?;
            let members = members.map_or_else(|| (0..size).collect(), <[i32]>::to_vec);
            let mut translated = vec![-1 as c_int; members.len()];
            let mut world = self.ask_handle(|group| pmpi!(self, Comm_group(self.constants.comm_world, group)))?;
            pmpi!(self, Group_translate_ranks(group, members.len(), members.as_ptr(), world, translated.as_mut_ptr()));
            if kind != Kind::Group {
                pmpi!(self, Group_free(&mut group.0));
            }
            pmpi!(self, Group_free(&mut world.0));
            translated
        };
        translated.into_iter().map(|rank| rank.try_into().ok()).collect()
    }

    fn outline(&self, datatype: Handle) -> Option<(Combiner, i64)> {
        self.combiner(self.envelope(datatype)?.0).zip(self.extent(datatype))
    }

    fn describe(&self, datatype: Handle) -> Option<Description> {
        self.description(datatype)
    }

    fn datatype_name(&self, datatype: Handle) -> String {
        // SAFETY: the handle is valid, and there is room for the longest name.
        let name = ask_text(|text, length| unsafe { pmpi!(self, Type_get_name(datatype, text, length)) });
        // Open MPI names the copies that it makes itself.
        if name.starts_with("Dup ") { String::new() } else { name }
    }

    fn release(&self, mut datatype: Handle) {
        // SAFETY: `MPI_Type_get_contents` gave us this reference.
        unsafe { pmpi!(self, Type_free(&mut datatype.0)) };
    }

    fn may_be_predefined(&self, kind: Kind, Handle(handle): Handle) -> bool {
        match self.constants.family {
            Family::Standard => (1..4096).contains(&handle),
            Family::OpenMpi => Module::containing(handle as usize).is_some(),
            // The top two bits say how an object is stored, and the next four what it is. The pair types are stored
            // as the first derived ones are, and the first two info objects are kept back.
            Family::Mpich => {
                let (storage, own_kind) = (handle >> 30 & 3, handle >> 26 & 15);
                let is_kept_back =
                    storage == 2 && matches!(kind, Kind::Datatype | Kind::Info) && handle & 0x3ff_ffff < 8;
                (storage == 1 || is_kept_back) && own_kind == self.constants.null(kind).0 >> 26
            }
        }
    }

    fn has_unknown_procedures(&self) -> bool {
        // Only a procedure has a second name for profiling.
        let is_procedure = |name: &str| {
            let prefix = if name.starts_with(['P', 'p']) {
                ""
            } else if name.starts_with('M') {
                "P"
            } else {
                "p"
            };
            CString::new(format!("{prefix}{name}")).is_ok_and(|name| loader::hidden_definition(&name).is_some())
        };
        let is_unknown = |name: &[u8]| {
            let name = if loader::is_mpi(name) { str::from_utf8(name).unwrap_or_default() } else { "" };
            typeart_mpi_table::is_unknown_procedure(name) && is_procedure(name)
        };
        let is_part_of_mpi =
            |module: &Module| module.bias == self.module.bias || module.names().any(|name| name.starts_with(b"pmpi_"));
        let own = Module::own().map(|module| module.bias);
        let is_programs =
            |module: &&Module| module.path.is_empty() || !(Some(module.bias) == own || is_part_of_mpi(module));
        // The answer holds until more modules are loaded.
        static ANSWER: Mutex<(usize, bool)> = Mutex::new((0, false));
        let (modules, mut answer) = (loader::modules(), ANSWER.lock().unwrap_or_else(PoisonError::into_inner));
        if answer.0 != modules.len() {
            *answer = (modules.len(), modules.iter().filter(is_programs).any(|module| module.names().any(is_unknown)));
        }
        answer.1
    }

    fn status_details(&self, status: &[u8]) -> StatusDetails {
        let mut aligned = [0u64; 4];
        let bytes = status.len().min(size_of_val(&aligned));
        // SAFETY: `aligned` has room for any family's status, and each query writes one integer.
        unsafe {
            std::ptr::copy_nonoverlapping(status.as_ptr(), aligned.as_mut_ptr().cast(), bytes);
            let status = aligned.as_ptr();
            let count = ask::<c_int>(|count| pmpi!(self, Get_count(status, self.constants.byte, count)));
            let is_cancelled =
                ask::<c_int>(|flag| pmpi!(self, Test_cancelled(status, flag))).is_some_and(|flag| flag != 0);
            StatusDetails { is_cancelled, bytes: count.and_then(|count| count.try_into().ok()) }
        }
    }

    fn error(&self, code: i32) -> Error {
        // SAFETY: both queries take any code and no lock, and there is room for their results.
        unsafe {
            let class = ask::<c_int>(|class| pmpi!(self, Error_class(code, class)));
            let reason = ask_text(|text, length| pmpi!(self, Error_string(code, text, length)));
            Error { is_truncation: class.map(i64::from) == Some(self.constants.err_truncate), reason }
        }
    }

    fn largest(&self, comm: Handle, own: &[i64]) -> Option<Vec<i64>> {
        let (mut largest, constants) = (own.to_vec(), &self.constants);
        let (from, to) = (own.as_ptr(), largest.as_mut_ptr());
        // SAFETY: both buffers hold so many numbers.
        unsafe { pmpi!(self, Allreduce(from, to, own.len(), constants.int64_t, constants.max, comm)) }.map(|()| largest)
    }

    fn gather(&self, comm: Handle, size: usize, own: [i64; 2]) -> Option<Vec<[i64; 2]>> {
        let (mut all, number) = (vec![own; size], self.constants.int64_t);
        // SAFETY: there is room for two numbers from each rank.
        unsafe { pmpi!(self, Allgather(own.as_ptr(), 2, number, all.as_mut_ptr(), 2, number, comm)) }.map(|()| all)
    }

    fn wide_reduction(&self, arithmetic: Arithmetic) -> Option<(Handle, Handle)> {
        let function = if arithmetic == Arithmetic::Sum { combine::<true> } else { combine::<false> };
        // SAFETY: the handles are written before they are read, and `combine` is made for this datatype.
        unsafe {
            let mut datatype = self.ask_handle(|new| pmpi!(self, Type_contiguous(2, self.constants.uint64_t, new)))?;
            pmpi!(self, Type_commit(&mut datatype.0))?;
            Some((datatype, self.ask_handle(|op| pmpi!(self, Op_create(function as usize, 1, op)))?))
        }
    }

    fn start(&self, mut request: Handle) {
        // SAFETY: the request is one of our own.
        unsafe { pmpi!(self, Start(&mut request.0)) };
    }

    fn complete(&self, mut request: Handle, block: bool) -> bool {
        let ignore = self.constants.statuses_ignore;
        // SAFETY: the request is one of our own. In every family one status is ignored as many are.
        unsafe {
            if block {
                pmpi!(self, Wait(&mut request.0, ignore));
            }
            block || ask::<c_int>(|done| pmpi!(self, Test(&mut request.0, done, ignore))) != Some(0)
        }
    }

    fn free_request(&self, mut request: Handle) {
        // SAFETY: the request is one of our own.
        unsafe { pmpi!(self, Request_free(&mut request.0)) };
    }
}

unsafe extern "C" fn combine<const SUM: bool>(
    input: *mut c_void,
    both: *mut c_void,
    count: *mut c_int,
    _: *mut c_void,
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
