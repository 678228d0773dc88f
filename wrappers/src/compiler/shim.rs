//! Compiles the few lines of C that some programs are linked with.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

use super::language::C;

pub fn compile(code: &str) -> Result<TempPath> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let source = folder.path().join("shim.c");
    std::fs::write(&source, code).with_context(|| format!("cannot write {}", source.display()))?;
    let object =
        tempfile::Builder::new().suffix(".o").tempfile().context("cannot make a temporary file")?.into_temp_path();
    let mut compile = Command::new(C.compiler_path());
    compile.args(["-O2", "-fPIC", "-c"]).arg(&source).arg("-o").arg(&object);
    ensure!(compile.status().is_ok_and(|status| status.success()), "the compiler has failed");
    Ok(object)
}
