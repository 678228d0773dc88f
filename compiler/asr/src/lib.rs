//! ASR, the Abstract Semantic Representation: a program with all surface detail resolved and no meaning lost.
//!
//! [`Unit`] is the root. The modules under `nodes` declare every node once; walkers ([`Visitor`], [`Rewriter`]), the
//! [`text`] form and the [`encoding`]s are generated from those declarations. [`verify`] states the invariants.

mod build;
mod depth;
pub mod encoding;
pub mod fold;
mod nodes;
mod table;
pub mod text;
mod type_table;
mod verify;
mod visit;

pub use depth::{MAX_DEPTH, with_deep_stack};
pub use nodes::*;
pub use table::{AbiId, EnumId, FileId, Id, Interner, RecordId, SymbolId, Table, TypeId};
pub use verify::{Verified, VerifyError, verify};
pub use visit::{Rewriter, Visitor, Walk};
