//! What differs between the wrappers for C, C++ and Fortran.

use std::path::{Path, PathBuf};

use crate::llvm::Llvm;

#[derive(Debug, PartialEq, Eq)]
pub struct Language {
    /// The plain compiler; our wrapper has its name behind `typeart-`.
    pub compiler: &'static str,
    pub package: &'static str,
    /// The names of MPI's wrapper, the usual one first.
    pub mpi_wrappers: &'static [&'static str],
    pub mpi_variable: &'static str,
    /// The variables that tell MPI's wrappers which compiler to call.
    pub compiler_variables: &'static [&'static str],
    /// Parts of the names of its compilers, for those languages that only LLVM's compiler can build with us.
    other_compilers: &'static [&'static str],
}

pub const C: Language = Language {
    compiler: "clang",
    package: "clang-22",
    mpi_wrappers: &["mpicc"],
    mpi_variable: "TYPEART_MPICC",
    compiler_variables: &["OMPI_CC", "MPICH_CC", "I_MPI_CC"],
    other_compilers: &[],
};

pub const CXX: Language = Language {
    compiler: "clang++",
    package: "clang-22",
    mpi_wrappers: &["mpicxx", "mpic++"],
    mpi_variable: "TYPEART_MPICXX",
    compiler_variables: &["OMPI_CXX", "MPICH_CXX", "I_MPI_CXX"],
    other_compilers: &["g++", "c++", "cxx", "icp"],
};

pub const FORTRAN: Language = Language {
    compiler: "flang",
    package: "flang-22",
    mpi_wrappers: &["mpifort", "mpif90", "mpif77"],
    mpi_variable: "TYPEART_MPIFORT",
    compiler_variables: &["OMPI_FC", "MPICH_FC", "I_MPI_FC"],
    other_compilers: &["fort", "f77", "f90", "f95", "ifx", "ftn", "nagfor"],
};

/// Spelled as Flang spells it, or it would no longer take the modules there for intrinsic ones.
pub fn flang_headers() -> PathBuf {
    let flang = FORTRAN.compiler_path();
    flang.canonicalize().unwrap_or(flang).with_file_name("../include/flang")
}

impl Language {
    /// The language of the wrapper called `typeart-<name>`, and whether it stands in for MPI's.
    pub fn of_wrapper(name: &str) -> Option<(&'static Self, bool)> {
        let language =
            [&C, &CXX, &FORTRAN].into_iter().find(|it| it.compiler == name || it.mpi_wrappers.contains(&name))?;
        Some((language, language.compiler != name))
    }

    /// Whether `program` is plainly a compiler of this language, and not of C.
    pub fn has_other_compiler(&self, program: &Path) -> bool {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        self.other_compilers.iter().any(|part| name.contains(part))
    }

    /// Without an LLVM, it is the bare name.
    pub fn compiler_path(&self) -> PathBuf {
        Llvm::find().map_or_else(|_| self.compiler.into(), |llvm| llvm.program(self.compiler))
    }
}
