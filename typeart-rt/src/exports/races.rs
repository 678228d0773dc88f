//! The entry points of `--typeart-races` and `--typeart-uninitialised`.

use std::ffi::{CStr, c_char};

use typeart_rt_abi::races::{UNSET_BYTE, WRITES};

use crate::fortran::{Array, Descriptor};
use crate::races::{self, is_watching, pass_on};
use crate::sys::keeping_errno;

/// Programs reserve huge blocks that they never touch, so only the start of one is filled.
const MOST_UNSET_BYTES: usize = 64 << 20;

/// Only that it is imported counts.
pub extern "C" fn races(_: usize) {}

pub extern "C" fn access(address: usize, bytes: usize, kind: u64, caller: usize) {
    pass_on(address, bytes, (1, 0), kind, caller);
}

pub extern "C" fn access_strided(address: usize, bytes: usize, kind: u64, count: usize, stride: isize, caller: usize) {
    pass_on(address, bytes, (count, stride), kind, caller);
}

pub unsafe extern "C" fn access_string(text: *const c_char, kind: u64, caller: usize) {
    if is_watching() && !text.is_null() {
        // SAFETY: libc has just read or written this string.
        access(text.addr(), unsafe { CStr::from_ptr(text) }.count_bytes() + 1, kind, caller);
    }
}

pub unsafe extern "C" fn access_printed(text: *const c_char, format: *const c_char, position: usize, caller: usize) {
    // SAFETY: `printf` has just read the format, and the text too if the format says so.
    unsafe {
        if is_watching() && !format.is_null() && races::is_string_argument(CStr::from_ptr(format).to_bytes(), position)
        {
            access_string(text, 0, caller);
        }
    }
}

pub extern "C" fn access_called(function: *const (), target: usize, source: usize, bytes: usize, caller: usize) {
    let copies = [libc::memcpy as *const (), libc::memmove as *const ()].contains(&function);
    if copies || function == libc::memset as *const () {
        access(target, bytes, WRITES, caller);
    }
    if copies {
        access(source, bytes, 0, caller);
    }
}

pub unsafe extern "C" fn access_descriptor(descriptor: *const Descriptor, kind: u64, caller: usize) {
    // SAFETY: Flang's runtime has just been given this descriptor.
    if let Some(array) = is_watching().then(|| unsafe { Array::at(descriptor) }).flatten() {
        array.for_each_row(&mut |start, bytes, repetition| pass_on(start, bytes, repetition, kind, caller));
    }
}

pub extern "C" fn synchronised(with_anybody: u64, _: usize) {
    if let Some(observer) = races::observer().filter(|_| is_watching()) {
        keeping_errno(|| (observer.synchronised)(with_anybody != 0));
    }
}

pub extern "C" fn spawning(_: usize) {
    races::observer().into_iter().for_each(|observer| keeping_errno(|| (observer.spawning)()));
}

pub unsafe extern "C" fn unset(address: *mut u8, bytes: usize, _: usize) {
    if !address.is_null() {
        // SAFETY: the program has just been given these bytes, and has not set them.
        unsafe { address.write_bytes(UNSET_BYTE, bytes.min(MOST_UNSET_BYTES)) };
    }
}

pub unsafe extern "C" fn unset_grown(address: *mut u8, bytes: usize, caller: usize) {
    let (base, kept) = crate::sys::arch::local().reallocated.take();
    if base != 0 && base == address.addr() && kept < bytes {
        // SAFETY: `realloc` has just added these bytes.
        unsafe { unset(address.add(kept), bytes - kept, caller) };
    }
}

pub unsafe extern "C" fn unset_descriptor(descriptor: *const Descriptor, status: i64, caller: usize) {
    // SAFETY: the compiler passes one. With a status of 0 its memory is fresh.
    unsafe {
        if let Some((start, bytes)) = Array::at(descriptor).filter(|_| status == 0).and_then(Array::numbers) {
            unset(std::ptr::with_exposed_provenance_mut(start), bytes, caller);
        }
    }
}
