//! From a module to an object file with LLVM alone.

use std::fs;
use std::path::{Path, PathBuf};

use inkwell::OptimizationLevel;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};

#[derive(Debug, thiserror::Error)]
pub enum EmitError {
    #[error("LLVM cannot generate code for `{0}`")]
    Target(String),
    #[error("LLVM failed: {0}")]
    Llvm(String),
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: std::io::Error },
}

/// Optimises as `-O<level>` does, completes the tracking, and writes position-independent code.
pub fn write_object(module: &Module<'_>, level: u8, path: &Path) -> Result<(), EmitError> {
    let failed = |error: &dyn ToString| EmitError::Llvm(error.to_string());
    let triple = module.get_triple();
    let machine = target_machine(&triple, level)
        .ok_or_else(|| EmitError::Target(triple.as_str().to_string_lossy().into_owned()))?;
    module.verify().map_err(|error| failed(&error))?;

    let options = PassBuilderOptions::create();
    options.set_loop_vectorization(level >= 2);
    options.set_loop_slp_vectorization(level >= 2);
    module.run_passes(&format!("default<O{}>", level.min(3)), &machine, options).map_err(|error| failed(&error))?;
    typeart_llvm_tracking::finalize(module, &|_| false).map_err(|error| failed(&error))?;

    let object = machine.write_to_memory_buffer(module, FileType::Object).map_err(|error| failed(&error))?;
    fs::write(path, object.as_slice()).map_err(|source| EmitError::Write { path: path.to_owned(), source })
}

pub(crate) fn target_machine(triple: &TargetTriple, level: u8) -> Option<TargetMachine> {
    Target::initialize_x86(&InitializationConfig::default());
    Target::initialize_aarch64(&InitializationConfig::default());
    let level = match level {
        0 => OptimizationLevel::None,
        1 => OptimizationLevel::Less,
        2 => OptimizationLevel::Default,
        _ => OptimizationLevel::Aggressive,
    };
    Target::from_triple(triple).ok()?.create_target_machine(triple, "", "", level, RelocMode::PIC, CodeModel::Default)
}
