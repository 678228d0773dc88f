//! CUDA's runtime is usually linked statically, where the preloaded checker cannot see its calls. Such a program or
//! library is linked once more, so that each call goes through a pointer which the checker can redirect.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache};
use tempfile::TempPath;

use super::shim;

const SHIM: &str = include_str!("static_gpu_runtime.c");

/// Extends the command that has linked `program`, if that needs it. The result is an input of the new command.
pub fn wrap(link: &mut Command, program: &Path) -> Result<Option<TempPath>> {
    let mut names = own_functions(program).unwrap_or_default();
    // The user's own wrappers need their names.
    let words = || link.get_args().map(|word| word.to_string_lossy());
    if words().any(|word| word.contains("-wrap")) {
        names.retain(|name| !words().any(|word| word.split([',', '=']).any(|part| part == name)));
    }
    if names.is_empty() {
        return Ok(None);
    }
    let code = names.iter().fold(SHIM.to_owned(), |code, name| code + &format!("WRAP({name})\n"));
    let object = shim::compile(&code).context("cannot compile the wrappers of the GPU's runtime")?;
    // The wrappers take every reference, so the definitions must be asked for by name.
    link.args(names.iter().map(|name| format!("-Wl,--wrap={name},-u,{name}")));
    link.arg("-Xlinker").arg(&object).arg("-ldl");
    Ok(Some(object))
}

/// The functions of the table that the file names and does not import.
fn own_functions(program: &Path) -> Option<BTreeSet<String>> {
    let file = ReadCache::new(File::open(program).ok()?);
    let elf = object::File::parse(&file).ok()?;
    let strings = elf.section_by_name(".strtab")?.data().ok()?.split(|&byte| byte == 0);
    let known =
        strings.filter_map(|name| str::from_utf8(name).ok().filter(|it| typeart_gpu_table::function(it).is_some()));
    let mut names: BTreeSet<_> = known.map(str::to_owned).collect();
    for import in elf.dynamic_symbols().filter(ObjectSymbol::is_undefined) {
        names.first()?;
        names.remove(import.name().ok()?);
    }
    Some(names)
}
