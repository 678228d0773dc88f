//! The declarations of all nodes.
//!
//! The binary form stores variants and fields by position: a new variant goes last, and any other change needs a new
//! [`crate::encoding::VERSION`] with a migration.

mod abi;
mod expr;
mod flags;
mod hosted;
mod intrinsic;
mod lambda;
mod stmt;
mod symbol;
mod tracking;
mod types;
mod unit;

pub use abi::*;
pub use expr::*;
pub use flags::*;
pub use hosted::*;
pub use intrinsic::*;
pub use lambda::*;
pub use stmt::*;
pub use symbol::*;
pub use tracking::*;
pub use types::*;
pub use unit::*;
