//! The boundary to `bridge/`: mirrors `bridge.h`, and keeps errors and panics from crossing it.

use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::ptr::{NonNull, null, null_mut};

use inkwell::context::Context;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use inkwell::module::Module;

use crate::{Error, Hooks, Job, Plan, fail};

#[repr(C)]
struct JobFacts {
    arguments: *const *const c_char,
    argument_count: usize,
    is_c: bool,
    signed_arithmetic_wraps: bool,
    wants_full_debug_info: bool,
}

type ModuleHook = unsafe extern "C" fn(&mut State, LLVMModuleRef);

#[repr(C)]
struct HookTable {
    state: *mut c_void,
    begin: unsafe extern "C" fn(&mut State, &JobFacts) -> Plan,
    translate: unsafe extern "C" fn(&mut State, NonNull<c_void>, LLVMContextRef) -> LLVMModuleRef,
    instrument: ModuleHook,
    optimized: ModuleHook,
    finish: extern "C" fn(&mut State),
    take_error: extern "C" fn(&mut State) -> *const c_char,
}

unsafe extern "C" {
    fn typeart_clang_run(arguments: *const *const c_char, count: usize, hooks: *const c_void) -> c_int;
    fn typeart_clang_hook_pipeline(pass_builder: *mut c_void, hooks: *const c_void);
    fn typeart_clang_keep_line_tables_only(module: LLVMModuleRef);
}

/// Does what the program `clang` does for these arguments, and gives its exit status.
pub fn run(clang: &Path, arguments: &[OsString], hooks: impl Hooks + 'static) -> i32 {
    let command = std::iter::once(clang.as_os_str()).chain(arguments.iter().map(OsString::as_os_str));
    let strings: Vec<CString> = command.map(|word| c_string(word.as_bytes())).collect();
    let pointers: Vec<*const c_char> = strings.iter().map(|string| string.as_ptr()).collect();
    // SAFETY: the strings outlive the call and the table is never freed. Rust ignores SIGPIPE, Clang does not.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        typeart_clang_run(pointers.as_ptr(), pointers.len(), leaked_table(hooks, optimized))
    }
}

/// Makes another compiler's optimiser call [`Hooks::instrument`] first, and [`Hooks::optimized`] and [`Hooks::finish`]
/// last. An error ends the process.
///
/// # Safety
/// `pass_builder` is an `llvm::PassBuilder` of the LLVM that this crate links.
pub unsafe fn hook_pipeline(pass_builder: NonNull<c_void>, hooks: impl Hooks + 'static) {
    // SAFETY: the caller vouches for the builder, and the table is never freed.
    unsafe { typeart_clang_hook_pipeline(pass_builder.as_ptr(), leaked_table(hooks, optimized_and_finish)) }
}

/// Drops types and variables from the module's debug information.
pub fn keep_line_tables_only(module: &Module) {
    // SAFETY: the module is alive.
    unsafe { typeart_clang_keep_line_tables_only(module.as_mut_ptr()) }
}

struct State {
    hooks: Box<dyn Hooks>,
    failed: bool,
    unreported: Option<CString>,
}

impl State {
    /// Runs a hook, unless an earlier one failed.
    fn call<T>(&mut self, hook: impl FnOnce(&mut dyn Hooks) -> Result<T, Error>) -> Option<T> {
        if self.failed {
            return None;
        }
        let result = catch_unwind(AssertUnwindSafe(|| hook(&mut *self.hooks)));
        let result = result.unwrap_or_else(|_| Err("internal error in typeart; please report it".into()));
        self.failed = result.is_err();
        result.map_err(|error| self.unreported = Some(c_string(error.to_string().as_bytes()))).ok()
    }
}

fn leaked_table(hooks: impl Hooks + 'static, optimized: ModuleHook) -> *const c_void {
    let state = Box::into_raw(Box::new(State { hooks: Box::new(hooks), failed: false, unreported: None })).cast();
    Box::into_raw(Box::new(HookTable { state, begin, translate, instrument, optimized, finish, take_error })).cast()
}

fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes.iter().copied().filter(|&byte| byte != 0).collect::<Vec<_>>()).unwrap_or_default()
}

unsafe extern "C" fn begin(state: &mut State, facts: &JobFacts) -> Plan {
    // SAFETY: the bridge passes `argument_count` C strings, alive during the call.
    let job = unsafe {
        let owned = |text: *const c_char| OsStr::from_bytes(CStr::from_ptr(text).to_bytes()).to_owned();
        Job {
            arguments: std::slice::from_raw_parts(facts.arguments, facts.argument_count)
                .iter()
                .copied()
                .map(owned)
                .collect(),
            is_c: facts.is_c,
            signed_arithmetic_wraps: facts.signed_arithmetic_wraps,
            wants_full_debug_info: facts.wants_full_debug_info,
        }
    };
    state.call(|hooks| hooks.begin(&job)).unwrap_or_default()
}

unsafe extern "C" fn translate(state: &mut State, compiler: NonNull<c_void>, context: LLVMContextRef) -> LLVMModuleRef {
    // SAFETY: the context is Clang's and alive; it is only borrowed.
    let context = ManuallyDrop::new(unsafe { Context::new(context) });
    let module = state.call(|hooks| hooks.translate(compiler, &context)).flatten();
    module.map_or(null_mut(), |module| ManuallyDrop::new(module).as_mut_ptr())
}

unsafe extern "C" fn instrument(state: &mut State, module: LLVMModuleRef) {
    // SAFETY: the bridge passes a live module; it is only borrowed.
    let module = ManuallyDrop::new(unsafe { Module::new(module) });
    state.call(|hooks| hooks.instrument(&module));
}

unsafe extern "C" fn optimized(state: &mut State, module: LLVMModuleRef) {
    // SAFETY: the bridge passes a live module; it is only borrowed.
    let module = ManuallyDrop::new(unsafe { Module::new(module) });
    state.call(|hooks| hooks.optimized(&module));
}

unsafe extern "C" fn optimized_and_finish(state: &mut State, module: LLVMModuleRef) {
    // SAFETY: the bridge passes a live module.
    unsafe { optimized(state, module) };
    finish(state);
    if let Some(message) = &state.unreported {
        fail(message.to_string_lossy());
    }
}

extern "C" fn finish(state: &mut State) {
    state.call(|hooks| hooks.finish());
}

/// The message is never freed; there is at most one.
extern "C" fn take_error(state: &mut State) -> *const c_char {
    state.unreported.take().map_or(null(), |message| message.into_raw())
}
