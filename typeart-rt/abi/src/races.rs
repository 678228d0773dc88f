//! How the accesses of a program built with `--typeart-races` reach the checker.
//!
//! The checker says which bytes it watches. The runtime keeps a coarse filter of them, which generated code tests before
//! it calls, and passes on the accesses that the filter lets through.

use core::ffi::CStr;

/// The symbol of the runtime's [`Interface`].
pub const INTERFACE: &CStr = c"__typeart_race_interface";

/// The filter `__typeart_watched` has a word for each granule, modulo its length. The low half counts the watches that a
/// read conflicts with, and the high half the others. A watch also marks the granule before it, so an access of at most
/// one granule tests only where it starts. `compiler/clang/bridge/races.cpp` generates that test.
pub const GRANULE_BITS: u32 = 10;
pub const FILTER_LENGTH: usize = 1 << 18;

/// The bits of an access's kind.
pub const WRITES: u64 = 1;
pub const ATOMIC: u64 = 2;

/// Each byte of fresh memory under `--typeart-uninitialised`. As a real it is huge, so a sum onto it keeps the pattern.
pub const UNSET_BYTE: u8 = 0xfa;

/// `count` stretches of `bytes` each, whose starts lie `stride` bytes apart and ascend. None of the three is 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Access {
    pub start: usize,
    pub bytes: usize,
    pub count: usize,
    pub stride: usize,
    pub kind: u64,
    pub return_address: usize,
}

#[repr(C)]
pub struct Observer {
    pub access: extern "C" fn(&Access),
    /// This thread may have waited for another, or even for another process.
    pub synchronised: extern "C" fn(with_anybody: bool),
    /// The next thread that this one starts is the program's.
    pub spawning: extern "C" fn(),
}

#[repr(C)]
pub struct Interface {
    /// Whether any loaded code was built with `--typeart-races`.
    pub checks_accesses: extern "C" fn() -> bool,
    /// The same for `--typeart-uninitialised`.
    pub marks_unset: extern "C" fn() -> bool,
    /// Only the first observer counts.
    pub observe: extern "C" fn(&'static Observer),
    /// Begins to watch some bytes for writes and perhaps `reads`, or ends that. One thread at a time may call it.
    pub watch: extern "C" fn(start: usize, bytes: usize, reads: bool, begins: bool),
}

impl Access {
    pub fn writes(&self) -> bool {
        self.kind & WRITES != 0
    }

    /// The address behind its last byte.
    pub fn end(&self) -> usize {
        self.start.saturating_add((self.count - 1).saturating_mul(self.stride)).saturating_add(self.bytes)
    }
}
