//! Type layouts and their ids: the one contract between the compiler and the runtime.
//!
//! A [`Type`] says which scalar lies at which offset, and is identified by a hash of that content. Each object file
//! carries the types it uses ([`embedded`]).

pub mod embedded;
mod scalar;
mod types;

pub use scalar::{Language, Real, Scalar};
pub use types::{ContentHash, Member, MemberKind, OpenEnd, Record, RecordKind, Shape, Type};
