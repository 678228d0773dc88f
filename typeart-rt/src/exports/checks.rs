//! The entry points of `--typeart-bounds`, of contracts and of Fortran's arguments.
//! The passes call them as plain C functions.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicPtr, Ordering};

use typeart_layout::expectation::HEADER_BYTES;
use typeart_report::Severity;

use crate::checks::arguments::Misfit;
use crate::checks::bounds::{self, Access};
use crate::checks::contracts::{Buffer, Expected};
use crate::checks::{hdf5, indexed, stop};
use crate::local::contain;
use crate::sys::keeping_errno;

/// The first good address in the low half and their number in the high half, which is 0 if `index` is out of bounds.
pub extern "C" fn index_room(base: usize, index: i64, element_size: i64, needed: i64, caller: usize) -> u128 {
    #[inline(never)]
    extern "C" fn look_up(base: usize, index: i64, element_size: i64, needed: i64, caller: usize) -> u128 {
        let access = Access { base, index, element_size, needed };
        indexed::find(access, caller).or_else(|| access.judge().ok()).map_or(0, both_halves)
    }
    let known = indexed::recall(Access { base, index, element_size, needed }, caller);
    known.map_or_else(|| look_up(base, index, element_size, needed, caller), both_halves)
}

#[inline(always)]
fn both_halves(room: Range<usize>) -> u128 {
    (room.len().max(1) as u128) << 64 | room.start as u128
}

pub extern "C" fn index_fault(base: usize, index: i64, element_size: i64, needed: i64, caller: usize) {
    index_fault_recover(base, index, element_size, needed, caller);
    stop();
}

pub extern "C" fn index_fault_recover(base: usize, index: i64, element_size: i64, needed: i64, caller: usize) {
    contain(|| keeping_errno(|| Access { base, index, element_size, needed }.report(caller)));
}

pub unsafe extern "C" fn array_fault(index: i64, length: i64, name: *const c_char, caller: usize) {
    // SAFETY: the same call.
    unsafe { array_fault_recover(index, length, name, caller) };
    stop();
}

pub unsafe extern "C" fn array_fault_recover(index: i64, length: i64, name: *const c_char, caller: usize) {
    // SAFETY: the compiler passes a string literal.
    let name = unsafe { CStr::from_ptr(name) };
    contain(|| keeping_errno(|| bounds::report_array(index, length, &name.to_string_lossy(), caller)));
}

pub unsafe extern "C" fn argument_fault(is_error: i64, text: *const c_char, caller: usize) {
    let severity = if is_error == 0 { Severity::Warning } else { Severity::Error };
    // SAFETY: the compiler passes a string literal.
    unsafe { with_misfit(text, caller, |misfit| misfit.report(severity, || None)) }
}

pub unsafe extern "C" fn argument_wide(value: *const i64, text: *const c_char, caller: usize) {
    // SAFETY: the compiler passes a string literal, and an argument that MPI is about to read.
    unsafe { with_misfit(text, caller, |misfit| misfit.judge_wide(value.read_unaligned())) }
}

pub unsafe extern "C" fn argument_room(address: usize, needed: usize, text: *const c_char, caller: usize) {
    // SAFETY: the compiler passes a string literal.
    unsafe { with_misfit(text, caller, |misfit| misfit.judge_room(address, needed)) }
}

/// # Safety
/// `text` is a C string.
unsafe fn with_misfit(text: *const c_char, return_address: usize, judge: impl FnOnce(Misfit)) {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) }.to_bytes();
    contain(|| keeping_errno(|| judge(Misfit { text, return_address })));
}

/// The start of what `typeart_layout::expectation` describes.
#[repr(C)]
pub struct Header {
    decoded: AtomicPtr<Option<Expected>>,
    length: u32,
}

pub unsafe extern "C" fn expect(
    address: usize,
    count: i64,
    run: i64,
    stride: i64,
    header: *const Header,
    caller: usize,
) {
    if count > 0 && run > 0 {
        // SAFETY: the compiler passes an expectation.
        let expected = contain(|| unsafe { decoded(header) }).flatten();
        contain(|| expected.map(|it| it.check(Buffer { address, count, run, stride, return_address: caller })));
    }
}

pub unsafe extern "C" fn expect_hdf5(
    address: usize,
    datatype: i64,
    memory: i64,
    file: i64,
    header: *const Header,
    caller: usize,
) {
    // SAFETY: the compiler passes an expectation.
    let call = contain(|| unsafe { decoded(header) }).flatten();
    contain(|| keeping_errno(|| hdf5::check(call?, address, hdf5::Transfer { datatype, memory, file }, caller)));
}

/// # Safety
/// `header` is the start of an encoded expectation, which is writable and aligned.
#[inline(always)]
unsafe fn decoded(header: *const Header) -> Option<&'static Expected> {
    // SAFETY: the caller's promise.
    let Header { decoded, length } = unsafe { &*header };
    let mut known = decoded.load(Ordering::Acquire);
    if known.is_null() {
        // SAFETY: that many bytes follow the header.
        let bytes = unsafe { slice::from_raw_parts(header.cast::<u8>().add(HEADER_BYTES), *length as usize) };
        known = Box::into_raw(Box::new(Expected::decode(bytes)));
        decoded.store(known, Ordering::Release);
    }
    // SAFETY: it comes from a box that is never freed or changed.
    unsafe { &*known }.as_ref()
}
