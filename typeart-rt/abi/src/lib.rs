//! The runtime's extended C interface, as declarations only: depending on this crate links no second allocation map.
//!
//! A client looks up [`ENTRY_POINT`] in `libtypeartRuntime.so`, calls it with [`VERSION`] and gets an [`Interface`].
//! Every reference that the runtime hands out stays valid and unchanged until the process ends, even after `dlclose`
//! of the library that it describes, so its address can serve as the key of a cache.

#![no_std]

pub mod entries;
pub mod probe;
pub mod races;

use core::cell::Cell;
use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The file name and soname of the runtime.
pub const LIBRARY: &CStr = c"libtypeartRuntime.so";

/// The symbol of type [`EntryPoint`].
pub const ENTRY_POINT: &CStr = c"typeart_extended_interface";

/// A later version only adds to the end of [`Interface`].
pub const VERSION: u32 = 2;

/// In place of the written parameters of a kernel that may exchange flags with the host while it runs.
pub const SIGNALS_HOST: u64 = u64::MAX;

/// Returns `None` if the runtime does not offer that version.
pub type EntryPoint = extern "C" fn(version: u32) -> Option<&'static Interface>;

#[repr(C)]
pub struct Interface {
    /// Finds the live allocation that contains `address`. It takes no lock and allocates nothing.
    pub lookup: extern "C" fn(address: usize, block: &mut Block) -> bool,
    /// For an address that `lookup` does not know: is there proof that it is dead? `stack_pointer` is the lowest
    /// address that the program's live frames may use; any address in the frame of the client's entry point will do.
    pub lookup_dead: extern "C" fn(address: usize, stack_pointer: usize, death: &mut Death) -> bool,
    /// Starts to watch the allocation that contains `address`. A watch holds no resource: just drop it.
    pub watch: extern "C" fn(address: usize, watch: &mut Watch) -> bool,
    /// Whether the watched allocation has died since, even if another has taken its place.
    pub has_died: extern "C" fn(watch: &Watch, death: &mut Death) -> bool,
    /// From now on each thread delays its last few `free`s, so that `lookup_dead` has proof for them.
    pub delay_frees: extern "C" fn(),
    /// The bytes for `typeart_layout::embedded::decode_type`. Decode once for each key.
    pub encoded_type: extern "C" fn(key: TypeKey) -> Slice<u8>,
    /// How many instrumented translation units have been loaded so far.
    pub instrumented_units: extern "C" fn() -> usize,
    /// From now on the heap blocks of uninstrumented code get records too, with [`Origin::Uninstrumented`].
    pub track_all_blocks: extern "C" fn(),
    /// Like `lookup`, for an argument of a call that this thread is making. The answer heeds the pointer that the
    /// program has passed: a workspace has no views, and a `std::vector` ends at its size. Adjacent mappings are one.
    /// `proof` is set if there is one for the answer.
    pub lookup_buffer: extern "C" fn(address: usize, block: &mut Block, proof: &mut Proof) -> bool,
    /// These bytes are one mapping, whatever parts of them the program is given. It ends like a heap block.
    pub announce_mapping: extern "C" fn(base: usize, bytes: usize),
    /// If an argument of a call that this thread is making is a Fortran array section that starts at `address`: its end.
    /// Otherwise 0.
    pub section_end: extern "C" fn(address: usize) -> usize,
    /// The call of a GPU's library that returns to `caller` has allocated these bytes.
    pub track_gpu_block: extern "C" fn(base: usize, bytes: usize, residence: Residence, caller: usize),
    /// Such a call is about to free the block.
    pub free_gpu_block: extern "C" fn(base: usize, caller: usize),
    /// A bit for each parameter that the kernel can write through, 0 if it is unknown, or [`SIGNALS_HOST`].
    pub written_parameters: extern "C" fn(kernel: usize) -> u64,
    /// How many watched allocations have died.
    pub deaths: &'static AtomicU64,
    /// This thread's switch, which lasts as long as the thread. While it is on, the blocks that uninstrumented code
    /// allocates are a library's scratch memory, and get no record.
    pub scratch_switch: extern "C" fn() -> &'static Cell<bool>,
    /// Whether the program is known never to read the status of the call that this thread is making.
    pub is_status_unread: extern "C" fn() -> bool,
}

/// Shows without a search that a call from the same place would get the same answer from `lookup_buffer`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Proof {
    /// They only grow, and one of them does when the record changes.
    pub counters: [&'static AtomicU64; 3],
    pub sum: u64,
    /// Whether the allocation's death will be counted.
    pub is_watched: bool,
}

impl Proof {
    #[inline]
    pub fn holds(&self) -> bool {
        self.counters.iter().map(|counter| counter.load(Relaxed)).sum::<u64>() == self.sum
    }
}

impl Default for Proof {
    /// One that does not hold.
    #[inline]
    fn default() -> Self {
        static ZERO: AtomicU64 = AtomicU64::new(0);
        Self { counters: [&ZERO; 3], sum: 1, is_watched: false }
    }
}

/// An index into a table whose length is a power of two.
#[inline(always)]
pub fn spread(key: u64, length: usize) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (key.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - length.ilog2())) as usize
}

/// Stands for one `typeart_layout::Type` in this process. Keys are small, dense and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct TypeKey(pub u32);

/// A `&'static [T]` with a C layout.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slice<T: 'static> {
    start: *const T,
    length: usize,
}

// SAFETY: a `Slice` is a shared reference in all but layout.
unsafe impl<T: Sync> Sync for Slice<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Send for Slice<T> {}

impl<T> Slice<T> {
    pub const fn new(items: &'static [T]) -> Self {
        Self { start: items.as_ptr(), length: items.len() }
    }

    pub const fn get(&self) -> &'static [T] {
        // SAFETY: the fields come from a `&'static [T]` in `new`.
        unsafe { core::slice::from_raw_parts(self.start, self.length) }
    }
}

impl Slice<u8> {
    /// The bytes as text. The runtime's names and paths are UTF-8.
    pub fn text(&self) -> &'static str {
        core::str::from_utf8(self.get()).unwrap_or_default()
    }
}

/// One allocation.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Block {
    pub base: usize,
    pub bytes: usize,
    pub description: &'static Description,
}

impl Default for Block {
    fn default() -> Self {
        Self { base: 0, bytes: 0, description: &Description::UNKNOWN }
    }
}

/// All that is known about an allocation apart from its address and size. Many allocations share one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Description {
    /// The types that the bytes have, oldest first.
    ///
    /// A byte that no view covers is raw storage. A byte that a [`ViewKind::Constructed`] view covers has the type of
    /// the last such view. Any other byte matches if it matches in one of the views that cover it.
    pub views: Slice<View>,
    /// The variable's name, or empty.
    pub name: Slice<u8>,
    /// Where it was allocated or declared.
    pub place: Place,
    pub storage: Storage,
    /// `typeart_layout::Language as u8`: 0 for C, 1 for C++, 2 for Fortran.
    pub language: u8,
    pub constant: bool,
    pub origin: Origin,
    pub residence: Residence,
    /// If `place` is not known: the return address of the call that allocated it, or 0.
    pub return_address: usize,
}

/// Who has made an allocation, and what for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Origin {
    /// Instrumented code has declared or allocated it.
    Program,
    /// Uninstrumented code has called `malloc` or one of its kin.
    Uninstrumented,
    /// Mapped pages, or a part of a shared window.
    Mapping,
    /// The compiler has made it for the value of an expression.
    Temporary,
    /// The compiler has made it to pass a Fortran array section as a contiguous array.
    SectionCopy,
}

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Residence {
    Host,
    /// Page-locked memory of the host, from a GPU's library.
    Pinned,
    /// It moves between the host and the device on demand.
    Managed,
    Cuda,
    Hip,
    /// From `omp_target_alloc`.
    OpenMp,
}

impl Residence {
    pub const ALL: [Self; 6] = [Self::Host, Self::Pinned, Self::Managed, Self::Cuda, Self::Hip, Self::OpenMp];

    /// Whether we may touch its bytes. A touch would move managed memory, and on some devices fault.
    #[inline]
    pub fn is_host(self) -> bool {
        matches!(self, Self::Host | Self::Pinned)
    }

    #[inline]
    pub fn is_device(self) -> bool {
        matches!(self, Self::Cuda | Self::Hip | Self::OpenMp)
    }

    /// `None` for ordinary memory.
    pub fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::Host => return None,
            Self::Pinned => "pinned host memory",
            Self::Managed => "managed memory",
            Self::Cuda => "CUDA device memory",
            Self::Hip => "HIP device memory",
            Self::OpenMp => "OpenMP device memory",
        })
    }
}

impl Description {
    pub const UNKNOWN: Self = Self {
        views: Slice::new(&[]),
        name: Slice::new(&[]),
        place: Place::UNKNOWN,
        storage: Storage::Heap,
        language: 0,
        constant: false,
        origin: Origin::Program,
        residence: Residence::Host,
        return_address: 0,
    };
}

/// A place in the source. `line` is 0 if it is not known.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Place {
    pub file: Slice<u8>,
    pub line: u32,
    pub column: u32,
}

impl Place {
    pub const UNKNOWN: Self = Self { file: Slice::new(&[]), line: 0, column: 0 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Storage {
    Heap,
    Stack,
    Global,
    ThreadLocal,
}

/// Elements of one type, side by side from `offset` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct View {
    /// From the base of the allocation.
    pub offset: usize,
    /// The number of elements, or [`View::TO_THE_END`].
    pub count: usize,
    /// Never 0.
    pub element_size: usize,
    /// For a variable of fixed size, its whole type, with all array dimensions.
    pub element: TypeKey,
    pub kind: ViewKind,
}

impl View {
    /// As many whole elements as the allocation has room for.
    pub const TO_THE_END: usize = usize::MAX;

    /// The number of whole elements in an allocation of `bytes`.
    pub fn count_in(&self, bytes: usize) -> usize {
        self.count.min(bytes.saturating_sub(self.offset) / self.element_size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ViewKind {
    /// The type of a variable.
    Declared,
    /// The program holds the memory in a pointer to this type.
    Held,
    /// The continuation of the array that ends the record of the view before this one.
    Trailing,
    /// Placement `new`.
    Constructed,
    /// Only from `lookup_buffer`: the type of the pointer that the program passes. It is certain for the buffer's
    /// first element alone.
    Passed,
}

/// An allocation at a moment in its life.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Watch {
    pub block: Block,
    /// The number of [`Interface::deaths`] at that moment.
    pub since: u64,
}

/// How and where an allocation died.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Death {
    /// What died. `bytes` is 0 if all that is known is that the address lies in a frame that has returned.
    pub block: Block,
    pub cause: Cause,
    /// Known if instrumented code freed the block.
    pub place: Place,
    /// Otherwise, the return address of the call that ended it, or 0.
    pub return_address: usize,
}

impl Default for Death {
    fn default() -> Self {
        Self { block: Block::default(), cause: Cause::Freed, place: Place::UNKNOWN, return_address: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Cause {
    /// Also by `munmap`.
    Freed,
    /// Moved by `realloc`.
    Reallocated,
    /// Also by `longjmp` or an exception.
    LeftScope,
    ThreadEnded,
    /// Its library was closed.
    Unloaded,
}
