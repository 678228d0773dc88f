//! Does a datatype fit an allocation, and if not, why? Safe Rust that knows neither MPI nor the runtime.
//!
//! A [`Datatype`]'s type map is kept as a tree of repetitions, its [`Shape`], and an allocation's types as a tree of
//! arrays and records, its [`Memory`]. [`Memory::clash`] compares the two trees without visiting each element, and
//! [`explain`] puts what it finds into words.

#![forbid(unsafe_code)]

mod datatype;
mod element;
pub mod explain;
mod footprint;
mod layout;
mod matcher;
mod memory;
#[cfg(test)]
mod oracle;
mod shape;

pub use datatype::{Combiner, Contents, Datatype, Values, VendorCodes};
pub use element::{Class, Element, Fit};
pub use footprint::{Footprint, Overlaps, Shared, TooScattered};
pub use matcher::Clash;
pub use memory::{Memory, View};
pub use shape::{Run, Shape, Span};
