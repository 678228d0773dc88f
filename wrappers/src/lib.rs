//! The programs that users call: the `typeart` command and the compiler wrappers.
//!
//! None of them links LLVM, so they start fast and work on compute nodes.

pub mod command;
pub mod compiler;
mod llvm;
pub mod tree;
