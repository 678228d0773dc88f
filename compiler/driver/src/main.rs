//! The one program that links LLVM and Clang. The wrappers and `typeart asr` hand over to it.

use std::env;
use std::ffi::OsString;

use typeart_driver::{Compilation, asr_command};
use typeart_options::LIBRARY_PATH_VARIABLE;

fn main() {
    restore_library_path();
    typeart_clang::run_on_large_stack(|| {
        let words: Vec<OsString> = env::args_os().skip(1).collect();
        let outcome = match &words[..] {
            [role, clang, arguments @ ..] if role == "cc" => {
                Compilation::for_wrapper().map(|hooks| typeart_clang::run(clang.as_ref(), arguments, hooks))
            }
            [role, ..] if role == "asr" => asr_command::run(&words).map(|()| 0),
            _ => Err("this program is called by the compiler wrappers and by `typeart asr`".into()),
        };
        outcome.unwrap_or_else(|error| typeart_clang::fail(error))
    })
}

/// LLVM is loaded by now. The linker and the plugins must not meet the other libraries of its folder.
fn restore_library_path() {
    let Some(users) = env::var_os(LIBRARY_PATH_VARIABLE) else { return };
    // SAFETY: there is no other thread yet.
    unsafe {
        if users.is_empty() { env::remove_var("LD_LIBRARY_PATH") } else { env::set_var("LD_LIBRARY_PATH", users) }
    }
}
