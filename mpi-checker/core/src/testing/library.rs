//! An MPI with the standard ABI, as rank 0 of four sees it.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use typeart_mpi_library::abi::Family;
use typeart_mpi_library::*;
use typeart_mpi_shapes::Combiner;
use typeart_mpi_table::Handle as Kind;

pub const WORLD: i64 = 257;
pub const INT: i64 = 521;
pub const FLOAT: i64 = 528;
/// What [`Library::wide_reduction`] returns.
pub const WIDE: i64 = 999;
pub const ANY_SOURCE: i32 = -1;
pub const ANY_TAG: i32 = -2;
pub const PROC_NULL: i32 = -3;
pub const GROUP: Group = Group { rank: 0, size: 4, remote_size: None };

pub struct FakeLibrary {
    constants: Constants,
    thread_level: ThreadLevel,
    is_running: AtomicBool,
    has_unknown_procedures: AtomicBool,
    outlines: Mutex<HashMap<i64, (Combiner, i64)>>,
    persistent: Mutex<HashSet<i64>>,
}

impl FakeLibrary {
    pub fn new(thread_level: ThreadLevel) -> Self {
        let (is_running, has_unknown_procedures, outlines, persistent) = Default::default();
        Self {
            constants: Constants::new(Family::Standard, |_| 0),
            thread_level,
            is_running,
            has_unknown_procedures,
            outlines,
            persistent,
        }
    }

    pub fn set_running(&self, is_running: bool) {
        self.is_running.store(is_running, Relaxed);
    }

    pub fn use_unknown_procedures(&self) {
        self.has_unknown_procedures.store(true, Relaxed);
    }

    /// Datatypes are made of elements of four bytes.
    pub fn note_outline(&self, handle: i64, constructor: &str, words: &[usize]) {
        let outline = match constructor {
            "MPI_Type_contiguous" => (Combiner::Contiguous, 4 * words[0]),
            "MPI_Type_vector" => (Combiner::Vector, 4 * ((words[0] - 1) * words[2] + words[1])),
            _ => return,
        };
        self.outlines.lock().unwrap().insert(handle, (outline.0, outline.1 as i64));
    }

    pub fn note_request(&self, handle: i64, is_persistent: bool) {
        self.persistent.lock().unwrap().extend(is_persistent.then_some(handle));
    }

    pub fn is_persistent(&self, request: i64) -> bool {
        self.persistent.lock().unwrap().contains(&request)
    }
}

impl Library for FakeLibrary {
    fn constants(&self) -> &Constants {
        &self.constants
    }

    fn is_running(&self) -> bool {
        self.is_running.load(Relaxed)
    }

    fn world(&self) -> Option<World> {
        Some(World { group: GROUP, highest_tag: 1 << 20, thread_level: self.thread_level })
    }

    fn group(&self, _: Handle) -> Option<Group> {
        Some(GROUP)
    }

    fn group_size(&self, _: Handle) -> Option<u32> {
        Some(GROUP.size)
    }

    fn topology(&self, _: Handle) -> Option<Topology> {
        Some(Topology::default())
    }

    fn world_ranks(&self, _: (Kind, Handle), _: bool, members: Option<&[i32]>) -> Option<Vec<u32>> {
        Some(members.unwrap_or(&[0, 1, 2, 3]).iter().map(|&rank| rank as u32).collect())
    }

    fn outline(&self, datatype: Handle) -> Option<(Combiner, i64)> {
        self.outlines.lock().unwrap().get(&datatype.0).copied()
    }

    fn describe(&self, datatype: Handle) -> Option<Description> {
        let (_, name) = [(INT, "MPI_INT"), (FLOAT, "MPI_FLOAT")].into_iter().find(|it| it.0 == datatype.0)?;
        Some(Description::Predefined { name: name.to_owned(), size: 4, extent: 4 })
    }

    fn datatype_name(&self, _: Handle) -> String {
        String::new()
    }

    fn release(&self, _: Handle) {}

    fn may_be_predefined(&self, _: Kind, handle: Handle) -> bool {
        (1..4096).contains(&handle.0)
    }

    fn has_unknown_procedures(&self) -> bool {
        self.has_unknown_procedures.load(Relaxed)
    }

    fn status_details(&self, _: &[u8]) -> StatusDetails {
        StatusDetails::default()
    }

    fn error(&self, code: i32) -> Error {
        Error { is_truncation: i64::from(code) == self.constants.err_truncate, reason: String::new() }
    }

    /// All ranks say what this one does.
    fn largest(&self, _: Handle, own: &[i64]) -> Option<Vec<i64>> {
        Some(own.to_vec())
    }

    fn gather(&self, _: Handle, size: usize, own: [i64; 2]) -> Option<Vec<[i64; 2]>> {
        Some(vec![own; size])
    }

    fn wide_reduction(&self, _: Arithmetic) -> Option<(Handle, Handle)> {
        Some((Handle(WIDE), Handle(WIDE + 1)))
    }

    fn start(&self, _: Handle) {}

    fn complete(&self, _: Handle, _: bool) -> bool {
        true
    }

    fn shared_part(&self, _: Handle, _: u32) -> Option<std::ops::Range<usize>> {
        None
    }

    fn free_request(&self, _: Handle) {}
}
