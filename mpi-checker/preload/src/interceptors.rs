//! The exported symbols.
//!
//! Every argument of an MPI procedure is an integer or a pointer, so on the 64-bit platforms that we support it takes
//! one general register or stack slot. An interceptor can therefore treat all as words. Each symbol is a few
//! instructions that put its return address, its number and the stack pointer into floating-point argument registers,
//! which no MPI procedure uses, and jump to the entry point for that many words.

use crate::visibility;
use std::arch::naked_asm;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use typeart_mpi_core::{Binding, Entry, Words, intercept, words};
use typeart_mpi_library::Linked;
use typeart_mpi_library::loader::{self, Module};
use typeart_mpi_table::Form;
use typeart_report::INCOMPLETE;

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
        pub static ENTRIES: [Entry; $count] =
            [$(Entry { symbol: $name, procedure: $procedure, form: Form::$form, binding: Binding::$binding }),*];
        /// The definitions that ours hide, each found at its first call.
        static TARGETS: [AtomicUsize; $count] = [const { AtomicUsize::new(0) }; $count];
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
        #[allow(clippy::too_many_arguments, reason = "they are those of MPI's procedures")]
        unsafe extern "C-unwind" fn $enter(site: f64, index: f64, frame: f64, $($word: usize),*) -> usize {
            let [site, index, frame] = [site, index, frame].map(|register| register.to_bits() as usize);
            let Some(target) = target(index) else { return without_definition(&ENTRIES[index], &[$($word),*]) };
            let forward = |&[$($word,)* ..]: &Words| {
                // SAFETY: the target takes at most these words, and a subroutine's result is never looked at.
                unsafe {
                    std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($word: usize),*) -> usize>(target)($($word),*)
                }
            };
            // SAFETY: these are the caller's arguments, and `forward` calls what the caller meant.
            unsafe { intercept(&ENTRIES[index], (site, frame), &words(&[$($word),*]), &forward) }
        }
    )*};
}

entry_points! {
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

#[inline]
fn target(index: usize) -> Option<usize> {
    Some(TARGETS[index].load(Relaxed)).filter(|&target| target != 0).or_else(|| find_target(index))
}

#[cold]
fn find_target(index: usize) -> Option<usize> {
    // A constructor may call MPI before ours has run.
    let _ = std::panic::catch_unwind(visibility::adjust_symbols);
    let target = loader::hidden_definition(ENTRIES[index].symbol)?;
    // This keeps it loaded.
    Module::containing(target).map(|module| module.symbol(ENTRIES[index].symbol));
    TARGETS[index].store(target, Relaxed);
    Some(target)
}

/// Only because of us does the procedure seem to exist.
#[cold]
fn without_definition(entry: &Entry, words: &[usize]) -> usize {
    // Libraries that can do without MPI look for these two, and ask them whether it is in use.
    let is_asking =
        [c"MPI_Initialized", c"MPI_Finalized", c"PMPI_Initialized", c"PMPI_Finalized"].contains(&entry.symbol);
    if is_asking && Linked::find_module().is_none() {
        // SAFETY: the argument is the address of a flag.
        unsafe { std::ptr::with_exposed_provenance_mut::<std::ffi::c_int>(words[0]).write(0) };
        return 0;
    }
    eprintln!("typeart: error: no loaded library defines {}", entry.symbol.to_string_lossy());
    // SAFETY: ending the process is always possible. Exit handlers could call MPI, and so come back here.
    unsafe { libc::_exit(INCOMPLETE.into()) }
}
