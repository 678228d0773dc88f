//! The library that the program has loaded.

/// Calls one of the library's own procedures, past every interceptor. `None` if it fails or does not exist.
///
/// Every argument of an MPI procedure takes one general register or stack slot, so all are passed as words.
macro_rules! pmpi {
    ($linked:expr, $name:ident($($argument:expr),*)) => {{
        static ADDRESS: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| $linked.procedure(concat!("PMPI_", stringify!($name))));
        (address.map(|address| $crate::linked::call(address, &[$($crate::linked::Word::word($argument)),*])) == Some(0))
            .then_some(())
    }};
}

mod control;
mod datatypes;
mod handlers;
mod queries;
mod requests;

use crate::abi::Family;
use crate::loader::{self, Module};
use crate::{Constants, Handle};
use std::ffi::{CStr, CString, c_int};
use std::sync::OnceLock;

pub struct Linked {
    module: Module,
    constants: Constants,
    /// The first line of its version string.
    version: String,
}

/// An argument of an MPI procedure.
trait Word {
    fn word(self) -> usize;
}

macro_rules! words {
    ($($(<$generic:ident>)? for $argument:ty = |$value:ident| $word:expr;)*) => {$(
        impl$(<$generic>)? Word for $argument {
            fn word(self) -> usize {
                let $value = self;
                $word
            }
        }
    )*};
}

words! {
    for usize = |value| value;
    for i32 = |value| value as usize;
    for i64 = |value| value as usize;
    for Handle = |handle| handle.0 as usize;
    <T> for *const T = |pointer| pointer.expose_provenance();
    <T> for *mut T = |pointer| pointer.expose_provenance();
    <T> for &mut T = |variable| std::ptr::from_mut(variable).expose_provenance();
}

/// # Safety
/// `address` is that of an MPI procedure with at most nine parameters, and `words` are valid arguments for it.
unsafe fn call(address: usize, words: &[usize]) -> c_int {
    type Procedure =
        unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize) -> c_int;
    let [a, b, c, d, e, f, g, h, i] = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0));
    // SAFETY: by this function's contract. A procedure ignores the words that it has no parameter for.
    unsafe { std::mem::transmute::<usize, Procedure>(address)(a, b, c, d, e, f, g, h, i) }
}

/// Has MPI write one value.
fn ask<T: Default>(query: impl FnOnce(&mut T) -> Option<()>) -> Option<T> {
    let mut answer = T::default();
    query(&mut answer).map(|()| answer)
}

/// Has MPI write a string. No library's limit for any is higher.
fn ask_text(query: impl FnOnce(*mut u8, &mut c_int) -> Option<()>) -> String {
    let mut text = vec![0; 1 << 14];
    query(text.as_mut_ptr(), &mut 0);
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
}

impl Linked {
    /// The module that defines MPI's procedures, if one has been loaded.
    pub fn find_module() -> Option<Module> {
        Module::containing(loader::hidden_definition(c"PMPI_Initialized")?)
    }

    /// The error says why the program cannot be checked.
    pub fn get() -> Result<&'static Self, &'static str> {
        static LINKED: OnceLock<Result<Linked, String>> = OnceLock::new();
        LINKED.get_or_init(Self::recognise).as_ref().map_err(String::as_str)
    }

    fn recognise() -> Result<Self, String> {
        let module = Self::find_module().ok_or("the program calls MPI, but has loaded no MPI library")?;
        // SAFETY: both procedures may be called at any time, and are given room for their results.
        let query = |name, words: [usize; 2]| (unsafe { call(module.symbol(name)?, &words) } == 0).then_some(());
        let version = ask_text(|text, length| query(c"PMPI_Get_library_version", [text.word(), length.word()]));
        let version = version.lines().next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        let abi_version = ask::<c_int>(|major| query(c"PMPI_Abi_get_version", [major.word(), (&mut 0).word()]));
        let family = match abi_version {
            _ if module.symbol(c"MPIR_Dup_fn").is_some_and(|found| module.contains(found)) => Family::Mpich,
            Some(1) => Family::Standard,
            _ if module.symbol(c"ompi_mpi_comm_world").is_some() => Family::OpenMpi,
            _ => {
                let name = if version.is_empty() { String::new() } else { format!(" ({version})") };
                return Err(format!(
                    "the program's MPI library {}{name} has none of the ABIs that the checker knows: those of \
                     Open MPI, of MPICH and its kin, and of MPI 5",
                    module.path.to_string_lossy()
                ));
            }
        };
        // The executable may have a copy of the library's variable, and then that is the one in use.
        let variable = |symbol: &CStr| loader::first_definition(symbol).or_else(|| module.symbol(symbol));
        let constants = Constants::new(family, |symbol| variable(symbol).unwrap_or(0));
        // SAFETY: the standard makes this symbol a pointer.
        let f_statuses_ignore = variable(c"MPI_F_STATUSES_IGNORE").map_or(0, |at| unsafe { *(at as *const usize) });
        Ok(Self { constants: Constants { f_statuses_ignore, ..constants }, module, version })
    }

    /// Whether the address lies in the library itself, and not in a tool that stands in front of it.
    pub fn contains(&self, address: usize) -> bool {
        self.module.contains(address)
    }

    fn procedure(&self, name: &str) -> Option<usize> {
        self.module.symbol(&CString::new(name).ok()?)
    }

    /// The standard ABI is offered by both.
    fn is_open_mpi(&self) -> bool {
        self.constants.family == Family::OpenMpi || self.version.starts_with("Open MPI")
    }

    /// Has MPI write one handle.
    fn ask_handle(&self, query: impl FnOnce(&mut i64) -> Option<()>) -> Option<Handle> {
        ask(query).map(|word| self.constants.handle_in(word))
    }

    /// Handles as MPI's arrays hold them, in aligned memory.
    fn pack(&self, handles: &[Handle]) -> Vec<i64> {
        let pair = |pair: &[Handle]| pair[0].0 & 0xffff_ffff | pair.get(1).map_or(0, |second| second.0 << 32);
        match self.constants.handle_bytes {
            4 => handles.chunks(2).map(pair).collect(),
            _ => handles.iter().map(|handle| handle.0).collect(),
        }
    }

    fn unpack(&self, words: &[i64], count: usize) -> Vec<Handle> {
        let word = |index: usize| match self.constants.handle_bytes {
            4 => words[index / 2] >> (index % 2 * 32),
            _ => words[index],
        };
        (0..count).map(|index| self.constants.handle_in(word(index))).collect()
    }
}
