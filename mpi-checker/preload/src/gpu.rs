//! Leads the calls of GPU libraries through the checker.
//!
//! We export none of their names, so none seems present to a process that lacks it. Instead the pointers that calls go
//! through are changed: the entries of each module's offset table, and those that the wrappers put in front of a static
//! runtime. Each then leads to a stub of its own, which works like those in [`crate::interceptors`].

use crate::tables::Slot;
use std::arch::global_asm;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::Release};
use typeart_gpu_table::{Function, function, is_of_runtime};
use typeart_mpi_core::host::gpu;
use typeart_mpi_core::{GpuCall, intercept_gpu};
use typeart_mpi_library::loader::{self, DT_STRTAB, Module};

const STUBS: usize = 2048;
const STUB_BYTES: usize = 32;

struct Binding {
    name: &'static str,
    function: Function,
    target: usize,
}

/// One for each stub that is in use.
static BINDINGS: [OnceLock<Binding>; STUBS] = [const { OnceLock::new() }; STUBS];

macro_rules! stubs {
    ($($instruction:literal),*; $($options:tt)*) => {
        global_asm!(
            ".pushsection .text.typeart_gpu_stubs, \"ax\"",
            ".balign {bytes}", ".globl typeart_gpu_stubs", ".hidden typeart_gpu_stubs", "typeart_gpu_stubs:",
            ".set .Lstub, 0", ".rept {count}", $($instruction,)* ".balign {bytes}", ".set .Lstub, .Lstub + 1", ".endr",
            ".popsection",
            bytes = const STUB_BYTES, count = const STUBS, enter = sym enter, $($options)*
        );
    };
}

#[cfg(target_arch = "x86_64")]
stubs!("movq (%rsp), %xmm0", "movq %rsp, %xmm2", "movl $(.Lstub), %r11d", "movq %r11, %xmm1", "jmp {enter}"; options(att_syntax));
#[cfg(target_arch = "aarch64")]
stubs!("fmov d0, x30", "mov x16, sp", "fmov d2, x16", "mov x16, #.Lstub", "fmov d1, x16", "b {enter}";);

unsafe extern "C" {
    fn typeart_gpu_stubs();
}

macro_rules! entry_point {
    ($($word:ident)*) => {
        /// No function of the table takes more words, or a floating-point number.
        #[allow(clippy::too_many_arguments, reason = "they are those of the GPU's functions")]
        unsafe extern "C" fn enter(site: f64, index: f64, frame: f64, $($word: usize),*) -> usize {
            let [site, index, frame] = [site, index, frame].map(|register| register.to_bits() as usize);
            let &Binding { name, function, target } = BINDINGS[index].wait();
            // SAFETY: these are the caller's arguments, and the target is the function that it meant.
            unsafe {
                let target = std::mem::transmute::<usize, unsafe extern "C" fn($($word: usize),*) -> usize>(target);
                intercept_gpu(&GpuCall::new(name, function, (site, frame), &[$($word),*]), &|| target($($word),*))
            }
        }
    };
}

entry_point!(a b c d e f g h i j k);

/// The stub that leads to `target`, if the function is one that we follow.
fn stub_for(name: &CStr, target: usize) -> Option<usize> {
    let name = name.to_str().ok()?;
    let function = function(name)?;
    let new = || Binding { name: name.to_owned().leak(), function, target };
    let is_it = |binding: &Binding| binding.target == target && binding.name == name;
    let index = BINDINGS.iter().position(|binding| is_it(binding.get_or_init(new)))?;
    Some(typeart_gpu_stubs as *const () as usize + index * STUB_BYTES)
}

/// For `wrappers/src/compiler/static_gpu_runtime.c`.
///
/// # Safety
/// `pointer` leads to the function of this name, or is null.
#[unsafe(no_mangle)]
unsafe extern "C" fn __typeart_redirect_gpu_function(name: *const c_char, pointer: &AtomicUsize) {
    // SAFETY: by this function's contract.
    let name = unsafe { CStr::from_ptr(name) };
    if let Some(stub) = Some(pointer.load(Relaxed)).filter(|&it| it != 0).and_then(|it| stub_for(name, it)) {
        pointer.store(stub, Release);
        gpu::note_seen(pointer.as_ptr().addr());
    }
}

pub fn redirect_imports(modules: &[Module]) {
    let names = |module: &Module, test: fn(&str) -> bool| {
        let may_be_known =
            |name: &&[u8]| matches!(name, [b'c', b'u', ..] | [b'h', b'i', b'p', ..] | [b'o', b'm', b'p', ..]);
        module.names().filter(may_be_known).any(|name| str::from_utf8(name).is_ok_and(test))
    };
    let users: Vec<_> = modules.iter().filter(|module| names(module, |name| function(name).is_some())).collect();
    // With two versions of a runtime we could not tell which one a reference means.
    let copies = |library: &str| users.iter().filter(|it| it.path.to_string_lossy().contains(library)).count();
    if copies("/libcudart.") > 1 || copies("/libamdhip64.") > 1 {
        return;
    }
    for module in users {
        module.imports().for_each(|(slot, name)| _ = redirect(module, slot, name));
        if let Some(strings) = module.table(DT_STRTAB).filter(|_| names(module, is_of_runtime)) {
            gpu::note_seen(strings);
        }
    }
}

fn redirect(module: &Module, slot: usize, name: &CStr) -> Option<()> {
    function(name.to_str().ok()?)?;
    let slot = Slot::at(module, slot)?;
    // An entry that is not bound yet leads into its own module, and so may the executable's address of a function.
    let target = match slot.get() {
        0 => return None,
        bound if !module.contains(bound) => bound,
        _ => {
            let definitions = [loader::first_definition(name), loader::hidden_definition(name)];
            definitions.into_iter().flatten().find(|&it| !module.contains(it))?
        }
    };
    slot.set(stub_for(name, target)?);
    Some(())
}
