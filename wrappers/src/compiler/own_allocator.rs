//! A program that defines `malloc` and `free` itself, as with a static jemalloc, calls them directly. The runtime would
//! miss those calls and keep stale records, so such a program is linked once more with the calls wrapped.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempPath;

use super::shim;

const SHIM: &str = include_str!("own_allocator.c");
const FUNCTIONS: [&str; 9] = [
    "free",
    "realloc",
    "malloc_usable_size",
    "malloc",
    "valloc",
    "calloc",
    "memalign",
    "aligned_alloc",
    "posix_memalign",
];

/// Extends the command that has linked `program`, if that needs it. The result is an input of the new command.
pub fn wrap(link: &mut Command, program: &Path) -> Result<Option<TempPath>> {
    let exported = typeart_layout::elf::exported_by_executable(program).unwrap_or_default();
    let exports = |name: &str| exported.iter().any(|symbol| symbol == name);
    // A sanitizer reports its calls through hooks, and the user's own wrappers need the names.
    let is_wrapped = link.get_args().any(|word| word.to_string_lossy().contains("-wrap"));
    if !exports("free") || exports("__sanitizer_install_malloc_and_free_hooks") || is_wrapped {
        return Ok(None);
    }
    let object = shim::compile(SHIM).context("cannot compile the wrappers of the program's allocator")?;
    // The wrappers take every reference, so the definitions must be asked for by name.
    let own = FUNCTIONS.iter().filter(|name| exports(name));
    link.args(own.map(|name| format!("-Wl,--wrap={name},-u,{name},--export-dynamic-symbol={name}")));
    link.args(["-Wl,--export-dynamic-symbol=__typeart_wraps_own_allocator", "-Xlinker"]).arg(&object);
    Ok(Some(object))
}
