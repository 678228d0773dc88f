//! The hosted route inside Flang, as an LLVM pass plugin. Flang thus keeps its own driver, module files, diagnostics
//! and optimiser, and the unoptimised code never goes to disk.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use typeart_driver::Compilation;

/// `LLVM_PLUGIN_API_VERSION` of LLVM 22.
const API_VERSION: u32 = 2;

/// `llvm::PassPluginLibraryInfo`
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: extern "C" fn(NonNull<c_void>),
    before_code_generation: Option<extern "C" fn()>,
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
pub extern "C" fn plugin_info() -> PluginInfo {
    PluginInfo {
        api_version: API_VERSION,
        name: c"typeart".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register,
        before_code_generation: None,
    }
}

extern "C" fn register(pass_builder: NonNull<c_void>) {
    // Code for an accelerator cannot call the runtime.
    if std::env::args_os().any(|argument| argument == "-fopenmp-is-target-device") {
        return;
    }
    match Compilation::for_flang() {
        // SAFETY: LLVM passes its `PassBuilder`.
        Ok(hooks) => unsafe { typeart_clang::hook_pipeline(pass_builder, hooks) },
        Err(error) => typeart_clang::fail(error),
    }
}
