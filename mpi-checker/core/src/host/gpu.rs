//! What the process's GPU libraries say about memory. We link none of them, and load none.

use object::{Object, ReadCache};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use typeart_mpi_library::loader::{self, Module};
use typeart_mpi_shapes::Span;
use typeart_rt_abi::{Block, Description, Origin, Residence, Storage, probe};

/// An address in each module whose calls of a GPU's runtime come through the checker.
static SEEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

pub fn note_seen(address: usize) {
    SEEN.lock().unwrap_or_else(PoisonError::into_inner).push(address);
}

fn file_name(module: &Module) -> &[u8] {
    module.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

fn is_driver(module: &Module) -> bool {
    file_name(module).starts_with(b"libcuda.so")
}

/// A module that can synchronise unseen: it has kernels and its own copy of CUDA's runtime, or was loaded late.
#[cold]
pub(crate) fn unseen_caller() -> Option<String> {
    let seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let has_kernels = |module: &Module| {
        let path = if module.path.is_empty() { b"/proc/self/exe" } else { module.path.to_bytes() };
        let file = ReadCache::new(std::fs::File::open(OsStr::from_bytes(path)).ok()?);
        object::File::parse(&file).ok()?.section_by_name(".nv_fatbin").map(drop)
    };
    let is_unseen = |module: &Module| {
        let calls_runtime = || module.names().any(|it| str::from_utf8(it).is_ok_and(typeart_gpu_table::is_of_runtime));
        // MPI's own plugins promise the program no synchronisation.
        let is_plugin = [&b"mca_"[..], b"libuct_", b"libucm_"].iter().any(|it| file_name(module).starts_with(it));
        !(is_driver(module) || is_plugin || seen.iter().any(|&address| module.contains(address)))
            && (calls_runtime() || has_kernels(module).is_some())
    };
    let module = loader::modules().into_iter().find(is_unseen)?;
    Some(if module.path.is_empty() { "the program".into() } else { String::from_utf8_lossy(file_name(&module)).into() })
}

/// Whether we may read those bytes of the block that lie in `span`.
///
/// Its record alone does not tell. A mapping may only reserve addresses, and a declared allocator may be a device's.
#[inline]
pub(crate) fn is_readable(block: &Block, span: Span) -> bool {
    let Description { residence, storage, origin, .. } = *block.description;
    residence.is_host()
        && (storage != Storage::Heap
            || origin == Origin::Uninstrumented
            || probe::is_plainly_host(span.start.max(block.base as i64) as usize)
            || is_found_readable(block, span))
}

/// A block without bytes stands for memory that has no record. Only answers about the others are remembered.
#[inline(never)]
fn is_found_readable(block: &Block, span: Span) -> bool {
    static READABLE: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; _];
    let (mut first, mut last) = (span.start as usize, (span.end as usize).wrapping_sub(1));
    if block.bytes > 0 {
        (first, last) = (first.max(block.base), last.min(block.base + block.bytes - 1));
    }
    let words = [block.base, block.bytes, std::ptr::from_ref(block.description).addr(), first >> 12, last >> 12];
    let key = xxhash_rust::xxh3::xxh3_64(words.map(usize::to_ne_bytes).as_flattened());
    let known = &READABLE[key as usize % READABLE.len()];
    known.load(Relaxed) == key || {
        let is_readable = ask_driver(first).is_none() && probe::is_readable(first) && probe::is_readable(last);
        known.store(if is_readable && block.bytes > 0 { key } else { 0 }, Relaxed);
        is_readable
    }
}

/// Whether it is a device's, and the host's code would fault on it. Some devices share their memory with the host.
#[inline]
pub(crate) fn is_out_of_reach(block: &Block) -> bool {
    block.description.residence.is_device() && !probe::is_readable(block.base)
}

/// The allocation of CUDA's that contains an address which has no record.
#[inline]
pub(crate) fn ask_driver(address: usize) -> Option<Block> {
    if probe::is_plainly_host(address) { None } else { allocation_at(address) }
}

#[inline(never)]
fn allocation_at(address: usize) -> Option<Block> {
    /// `MEMORY_TYPE`, `IS_MANAGED`, `IS_LEGACY_CUDA_IPC_CAPABLE`, `RANGE_START_ADDR` and `RANGE_SIZE`.
    const ATTRIBUTES: [c_int; 5] = [2, 8, 10, 11, 12];
    const DEVICE: usize = 2;
    const UNSEEN: Description = Description { origin: Origin::Uninstrumented, ..Description::UNKNOWN };
    static ON_DEVICE: Description = Description { residence: Residence::Cuda, ..UNSEEN };
    static MANAGED: Description = Description { residence: Residence::Managed, ..UNSEEN };
    let query = pointer_query()?;
    let ask = |address: usize| {
        let mut values = [0usize; ATTRIBUTES.len()];
        let mut places = values.each_mut().map(std::ptr::from_mut);
        // SAFETY: each attribute has room for a word. The driver accepts any address, and fails until it is set up.
        let code = unsafe { query(ATTRIBUTES.len() as u32, ATTRIBUTES.as_ptr(), places.as_mut_ptr(), address) };
        (code == 0 && (values[0] == DEVICE || values[1] != 0)).then_some(values)
    };
    let [_, is_managed, is_plain, base, bytes] = ask(address)?;
    // A program that reserves addresses itself may use adjacent ranges as one.
    let has_end = is_managed != 0 || is_plain != 0 || ask(base.wrapping_add(bytes)).is_none();
    let description = if is_managed != 0 { &MANAGED } else { &ON_DEVICE };
    (has_end && address.wrapping_sub(base) < bytes).then_some(Block { base, bytes, description })
}

type PointerQuery = unsafe extern "C" fn(u32, *const c_int, *mut *mut usize, usize) -> c_int;

/// `cuPointerGetAttributes`, once the process has loaded the driver.
fn pointer_query() -> Option<PointerQuery> {
    unsafe extern "C" fn count_loads(info: *mut libc::dl_phdr_info, _: usize, loads: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module, and passes on our pointer.
        unsafe { loads.cast::<u64>().write((*info).dlpi_adds) };
        1
    }
    static QUERY: AtomicUsize = AtomicUsize::new(0);
    static LOADS: AtomicU64 = AtomicU64::new(0);
    if QUERY.load(Relaxed) == 0 {
        let mut loads = 0u64;
        // SAFETY: `count_loads` expects this pointer.
        unsafe { libc::dl_iterate_phdr(Some(count_loads), (&raw mut loads).cast()) };
        (LOADS.load(Relaxed) != loads).then(|| LOADS.store(loads, Relaxed))?;
        QUERY.store(loader::modules().into_iter().find(is_driver)?.symbol(c"cuPointerGetAttributes")?, Relaxed);
    }
    // SAFETY: this is the function's type in `cuda.h`.
    Some(unsafe { transmute::<usize, PointerQuery>(QUERY.load(Relaxed)) })
}

/// Whether MPI says that it cannot take such memory. One that has no way to say so gets the benefit of the doubt.
pub(crate) fn is_refused_by_mpi(residence: Residence) -> bool {
    let ask = |name: &CStr| {
        let query = loader::first_definition(name).or_else(|| loader::hidden_definition(name))?;
        // SAFETY: Open MPI and MPICH declare these as `int (void)`.
        Some(unsafe { transmute::<usize, unsafe extern "C" fn() -> c_int>(query)() } != 0)
    };
    let cuda = || ask(c"MPIX_Query_cuda_support");
    let hip = || ask(c"MPIX_Query_hip_support").or_else(|| ask(c"MPIX_Query_rocm_support"));
    match residence {
        Residence::Cuda => cuda() == Some(false),
        Residence::Hip => hip() == Some(false),
        Residence::OpenMp => [cuda(), hip()] == [Some(false); 2] && ask(c"MPIX_Query_ze_support") != Some(true),
        Residence::Host | Residence::Pinned | Residence::Managed => false,
    }
}
