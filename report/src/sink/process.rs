//! The sink's calls into libc: the stack, the loaded modules, `errno` and the end of the process.

use crate::{Frame, Place};
use std::ffi::{CStr, c_int, c_void};
use std::os::{fd::IntoRawFd, unix::ffi::OsStrExt};
use std::{env, ffi::OsStr, fs, io, ops::Range, path::PathBuf};

/// Frames kept of a stack, from the site outwards.
const STACK_DEPTH: usize = 64;
/// Room for our own frames, which lie above the site.
const OWN_DEPTH: usize = 64;
/// Bytes kept of the process's command line.
const COMMAND_LENGTH: usize = 1000;

impl Place {
    /// The call that returns to `return_address` in this process. Its module must still be loaded.
    pub fn call(return_address: usize) -> Self {
        Self::calls(&[return_address])
    }

    /// A stack of return addresses in this process, innermost first.
    pub fn calls(return_addresses: &[usize]) -> Self {
        Self { location: None, stack: return_addresses.iter().filter_map(|&address| frame(address)).collect() }
    }

    /// This thread's stack from the call that returns to `site` outwards, or that call alone if it is over.
    pub fn stack_from(site: usize) -> Self {
        with_stack_from(site, Self::calls)
    }
}

/// Gives `work` the return addresses of [`Place::stack_from`].
pub fn with_stack_from<T>(site: usize, work: impl FnOnce(&[usize]) -> T) -> T {
    let mut stack = [0; OWN_DEPTH + STACK_DEPTH];
    let stack = return_addresses(&mut stack);
    match stack.iter().position(|&address| address == site) {
        Some(start) => work(&stack[start..stack.len().min(start + STACK_DEPTH)]),
        None => work(&[site]),
    }
}

fn return_addresses(room: &mut [usize]) -> &[usize] {
    // SAFETY: `room` has space for as many pointers as `backtrace` is told.
    let depth = unsafe { libc::backtrace(room.as_mut_ptr().cast(), room.len() as c_int) };
    &room[..depth.max(0) as usize]
}

fn frame(return_address: usize) -> Option<Frame> {
    // A return address belongs to the next instruction, which may be on another line.
    let address = return_address.checked_sub(1)?;
    let module = Module::containing(address)?;
    let (address, path) = (address.wrapping_sub(module.bias) as u64, module.path.to_string_lossy().into_owned());
    Some(Frame { module: path, address, build_id: module.build_id, ..Frame::default() })
}

pub struct Module {
    pub path: PathBuf,
    bias: usize,
    build_id: Option<String>,
}

impl Module {
    /// The library or executable that this crate is linked into.
    pub fn own() -> Option<Self> {
        Self::containing(Self::own as fn() -> _ as usize)
    }

    fn containing(address: usize) -> Option<Self> {
        let mut search = Search { address, found: None };
        // SAFETY: `visit` gets the `Search` that it expects, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        let Module { path, bias, build_id } = search.found?;
        // The loader has no name for the executable, and a relative one for a library found by a relative path.
        let path = if path.as_os_str().is_empty() { env::current_exe() } else { std::path::absolute(path) };
        Some(Self { path: path.ok()?, bias, build_id })
    }
}

struct Search {
    address: usize,
    found: Option<Module>,
}

unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _size: usize, search: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid description of a module, and the pointer that `containing` gave it.
    let (info, search) = unsafe { (&*info, &mut *search.cast::<Search>()) };
    // SAFETY: `dlpi_phdr` points to `dlpi_phnum` headers.
    let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    let bias = info.dlpi_addr as usize;
    let span = |header: &libc::Elf64_Phdr| -> Range<u64> { header.p_vaddr..header.p_vaddr + header.p_memsz };
    let wanted = search.address.wrapping_sub(bias) as u64;
    if !headers.iter().any(|header| header.p_type == libc::PT_LOAD && span(header).contains(&wanted)) {
        return 0;
    }
    // SAFETY: `dlpi_name` is a C string, empty for the executable.
    let name = unsafe { CStr::from_ptr(info.dlpi_name) };
    let build_id = headers.iter().filter(|header| header.p_type == libc::PT_NOTE).find_map(|header| {
        let start = bias.wrapping_add(header.p_vaddr as usize) as *const u8;
        // SAFETY: a note segment lies inside a loaded one, and the loader's lock keeps the module mapped.
        build_id(unsafe { std::slice::from_raw_parts(start, header.p_memsz as usize) })
    });
    search.found = Some(Module { path: OsStr::from_bytes(name.to_bytes()).into(), bias, build_id });
    1
}

/// Each note is the sizes of its name and content, its kind, and then those two, each padded to four bytes.
fn build_id(mut notes: &[u8]) -> Option<String> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let word = |index: usize| Some(u32::from_ne_bytes(*notes.get(4 * index..)?.first_chunk()?) as usize);
        let (name_size, content_size, kind) = (word(0)?, word(1)?, word(2)?);
        let (name, rest) = notes[12..].split_at_checked(name_size.next_multiple_of(4))?;
        if name == b"GNU\0" && kind == NT_GNU_BUILD_ID {
            return Some(crate::journal::hexadecimal(rest.get(..content_size)?));
        }
        notes = rest.get(content_size.next_multiple_of(4)..)?;
    }
}

/// Whether the file name of one of the loaded libraries starts so.
pub fn has_library(mut start: &str) -> bool {
    unsafe extern "C" fn is_it(info: *mut libc::dl_phdr_info, _size: usize, start: *mut c_void) -> c_int {
        // SAFETY: the loader passes our pointer and a valid description of a module, whose name is a C string.
        let (path, start) = unsafe { (CStr::from_ptr((*info).dlpi_name).to_bytes(), *start.cast::<&str>()) };
        path.rsplit(|&byte| byte == b'/').next().is_some_and(|name| name.starts_with(start.as_bytes())).into()
    }
    // SAFETY: `is_it` gets what it expects.
    unsafe { libc::dl_iterate_phdr(Some(is_it), (&raw mut start).cast()) != 0 }
}

pub fn host() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/hostname").ok().map(|name| name.trim().to_owned())
}

pub fn command() -> Vec<String> {
    let mut line = fs::read("/proc/self/cmdline").unwrap_or_default();
    line.truncate(COMMAND_LENGTH);
    String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
}

/// A network file system tells of a full disk only here, and dropping the file would overlook that.
pub fn close(file: fs::File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and is not used again.
    let error = (unsafe { libc::close(file.into_raw_fd()) } != 0).then(io::Error::last_os_error);
    error.filter(|error| error.kind() != io::ErrorKind::Interrupted).map_or(Ok(()), Err)
}

/// Many kernels let only a process's ancestors attach, unless it says otherwise. Other users stay barred.
pub fn let_debuggers_attach() {
    // SAFETY: a plain system call.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY) };
}

pub fn stop() {
    // SAFETY: a plain system call.
    unsafe { libc::raise(libc::SIGSTOP) };
}

/// Runs `work` and puts `errno` back, because the program may be about to read it.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's own and always valid.
    let saved = unsafe { *libc::__errno_location() };
    let result = work();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = saved };
    result
}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: glibc ties the handler to this module and runs it before the module is unloaded.
    unsafe { libc::atexit(handler) };
}

pub fn in_forked_child(handler: unsafe extern "C" fn()) {
    // SAFETY: glibc forgets the handler when this module is unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}
