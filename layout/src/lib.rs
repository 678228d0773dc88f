//! Type layouts and their ids: the one contract between the compiler and the runtime.
//!
//! A [`Type`] says which scalar lies at which offset, and is identified by a hash of that content. Each object file
//! carries the types it uses ([`embedded`]). TypeART 1.x knows types by `int` ids and flat layouts ([`ids`]), which
//! the compiler also merges into `types.yaml` (`types_file`).

#[cfg(feature = "elf")]
pub mod elf;
pub mod embedded;
pub mod expectation;
pub mod ids;
mod scalar;
mod types;
#[cfg(feature = "types-file")]
pub mod types_file;
#[cfg(feature = "types-file")]
pub mod yaml;

pub use scalar::{Language, Real, Scalar};
pub use types::{ContentHash, Member, MemberKind, OpenEnd, Record, RecordKind, Shape, Type};
