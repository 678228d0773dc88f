//! The exported symbols.
//!
//! Every argument of an MPI procedure is an integer or a pointer, so on the 64-bit platforms that we support it takes
//! one general register or stack slot. An interceptor can therefore treat all as words. Each symbol is a few
//! instructions that put its return address, its number and the stack pointer into floating-point argument registers,
//! which no MPI procedure uses, and jump to the entry point for that many words.

use crate::library::Mpi;
use crate::loader;
use std::arch::naked_asm;
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use typeart_mpi_core::{Binding, Entry, intercept};
use typeart_mpi_table::Form;

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    ($index:literal, $enter:ident) => {
        naked_asm!("movq xmm0, [rsp]", "movq xmm2, rsp", "mov r11d, {}", "movq xmm1, r11", "jmp {}", const $index, sym $enter)
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    ($index:literal, $enter:ident) => {
        naked_asm!("fmov d0, x30", "mov x16, sp", "fmov d2, x16", "mov x16, #{}", "fmov d1, x16", "b {}", const $index, sym $enter)
    };
}

macro_rules! interceptors {
    ($count:literal; $($index:literal $symbol:ident $name:literal $procedure:literal $form:ident $binding:ident $enter:ident;)*) => {
        static ENTRIES: [Entry; $count] =
            [$(Entry { symbol: $name, procedure: $procedure, form: Form::$form, binding: Binding::$binding }),*];
        /// The definitions that ours hide, each found at its first call.
        static TARGETS: [AtomicPtr<c_void>; $count] = [const { AtomicPtr::new(std::ptr::null_mut()) }; $count];
        $(
            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $symbol() {
                jump!($index, $enter)
            }
        )*
    };
}

macro_rules! entry_points {
    ($($enter:ident($($word:ident)*);)*) => {$(
        /// An error handler may throw a C++ exception through this frame.
        #[allow(clippy::too_many_arguments, dead_code, reason = "the library's procedures decide which are needed")]
        unsafe extern "C-unwind" fn $enter(site: f64, index: f64, frame: f64, $($word: usize),*) -> usize {
            let [site, index, frame] = [site, index, frame].map(|register| register.to_bits() as usize);
            let target = target(index);
            let forward = |words: &[usize]| {
                let &[$($word),*] = words else { unreachable!("a call keeps its number of words") };
                // SAFETY: the target takes at most these words, and a subroutine's result is never looked at.
                unsafe {
                    std::mem::transmute::<*mut c_void, unsafe extern "C-unwind" fn($($word: usize),*) -> usize>(target)($($word),*)
                }
            };
            // SAFETY: these are the caller's arguments, and `forward` calls what the caller meant.
            unsafe { intercept(&Mpi, &ENTRIES[index], (site, frame), &[$($word),*], forward) }
        }
    )*};
}

entry_points! {
    enter_5(a b c d e);
    enter_6(a b c d e f);
    enter_7(a b c d e f g);
    enter_8(a b c d e f g h);
    enter_9(a b c d e f g h i);
    enter_10(a b c d e f g h i j);
    enter_11(a b c d e f g h i j k);
    enter_12(a b c d e f g h i j k l);
    enter_13(a b c d e f g h i j k l m);
    enter_14(a b c d e f g h i j k l m n);
}

include!(concat!(env!("OUT_DIR"), "/interceptors.rs"));

fn target(index: usize) -> *mut c_void {
    let mut target = TARGETS[index].load(Relaxed);
    if target.is_null() {
        target = loader::hidden_definition(ENTRIES[index].symbol);
        TARGETS[index].store(target, Relaxed);
    }
    target
}
