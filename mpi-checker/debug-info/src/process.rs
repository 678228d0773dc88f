//! The boundary to the running process: its stack, its loaded files and its memory.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// By their DWARF numbers. Only these registers of a caller can be recovered.
#[cfg(target_arch = "x86_64")]
const CALLEE_SAVED: [u16; 6] = [3, 6, 12, 13, 14, 15];
#[cfg(target_arch = "x86_64")]
const STACK_POINTER: u16 = 7;
#[cfg(target_arch = "aarch64")]
const CALLEE_SAVED: [u16; 11] = [19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29];
#[cfg(target_arch = "aarch64")]
const STACK_POINTER: u16 = 31;

const MOST_FRAMES: usize = 256;

/// A function that is in the middle of a call.
#[derive(Clone)]
pub struct Frame {
    pub return_address: usize,
    /// From its stack pointer to its canonical frame address.
    pub stack: Range<usize>,
    /// `None` if the function has left by a tail call.
    pub saved: Option<[usize; CALLEE_SAVED.len()]>,
}

impl Frame {
    pub fn register(&self, number: u16) -> Option<usize> {
        let saved = self.saved.as_ref()?;
        let position = CALLEE_SAVED.iter().position(|&it| it == number);
        position.map(|position| saved[position]).or((number == STACK_POINTER).then_some(self.stack.start))
    }
}

unsafe extern "C" {
    fn _Unwind_Backtrace(step: extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
}

/// This thread's frames, from the one whose call returns to `first` outwards.
pub fn frames_from(first: usize) -> Vec<Frame> {
    extern "C" fn step(context: *mut c_void, state: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its context and our state. Its CFA is the callee's, so this frame's stack pointer.
        let ((first, frames), return_address, stack_pointer) =
            unsafe { (&mut *state.cast::<(usize, Vec<Frame>)>(), _Unwind_GetIP(context), _Unwind_GetCFA(context)) };
        match frames.last_mut() {
            Some(callee) => callee.stack.end = stack_pointer,
            None if return_address != *first => return 0,
            None => {}
        }
        // SAFETY: the unwinder has saved these registers itself, so it knows a place for each in every frame.
        let saved = CALLEE_SAVED.map(|register| unsafe { _Unwind_GetGR(context, register.into()) });
        frames.push(Frame { return_address, stack: stack_pointer..stack_pointer, saved: Some(saved) });
        c_int::from(frames.len() > MOST_FRAMES)
    }
    let mut state = (first, Vec::<Frame>::new());
    // SAFETY: `step` takes this type of state.
    unsafe { _Unwind_Backtrace(step, (&raw mut state).cast()) };
    // The last one's end is not known.
    state.1.pop();
    state.1
}

/// The program or one of its libraries.
pub struct Loaded {
    pub path: PathBuf,
    /// What the loader has added to the file's addresses.
    pub bias: usize,
    /// This thread's copy of its thread-local variables.
    pub thread_local: Range<usize>,
}

/// The file whose code, data or thread-local data holds `address`.
pub fn loaded_at(address: usize) -> Option<Loaded> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, state: *mut c_void) -> c_int {
        // SAFETY: the loader passes its description of a file, and our state.
        let (info, (address, found)) = unsafe { (&*info, &mut *state.cast::<(usize, Option<Loaded>)>()) };
        // SAFETY: so many headers are mapped there.
        let segments = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let (bias, copy) = (info.dlpi_addr as usize, info.dlpi_tls_data.addr());
        let template = segments.iter().find(|segment| segment.p_type == libc::PT_TLS && copy != 0);
        let thread_local = copy..copy + template.map_or(0, |segment| segment.p_memsz as usize);
        let offset = address.wrapping_sub(bias) as u64;
        let holds_it =
            |it: &libc::Elf64_Phdr| it.p_type == libc::PT_LOAD && offset.wrapping_sub(it.p_vaddr) < it.p_memsz;
        if !thread_local.contains(address) && !segments.iter().any(holds_it) {
            return 0;
        }
        // SAFETY: the name is a C string, which is empty for the program.
        let name = unsafe { CStr::from_ptr(info.dlpi_name) }.to_bytes();
        let path = if name.is_empty() { "/proc/self/exe".into() } else { OsStr::from_bytes(name).into() };
        *found = Some(Loaded { path, bias, thread_local });
        1
    }
    let mut state = (address, None::<Loaded>);
    // SAFETY: `visit` takes this type of state.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut state).cast()) };
    state.1
}

/// Copies the program's memory. The kernel does it, so a wild pointer is no crash.
pub fn read(address: usize, bytes: &mut [u8]) -> bool {
    let to = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    let from = libc::iovec { iov_base: std::ptr::without_provenance_mut(address), iov_len: bytes.len() };
    // SAFETY: the kernel writes into `bytes` alone.
    unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) == bytes.len().cast_signed() }
}

/// The file stays mapped. Only the pages that are read take memory, and all ranks of a host share those.
pub fn map(path: &Path) -> Option<&'static [u8]> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    // SAFETY: like the program's code, the file must not be overwritten while it runs. Compilers make a new one.
    Some(Box::leak(Box::new(unsafe { memmap2::Mmap::map(&file) }.ok()?)))
}
