//! What users declare about a library's functions. The options read it, and the passes act on it.
//!
//! Arguments are counted from 0.

#![forbid(unsafe_code)]

mod contract;
mod formula;

pub use contract::{Buffer, Contract, Element, ElementType, Parameter};
pub use formula::{Formula, Operator};

/// An allocator in a library that is compiled without tracking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocator {
    pub function: String,
    /// The argument with the size in bytes, of one element if there is a `count`.
    pub size: usize,
    pub count: Option<usize>,
    /// The argument through which the block's address is stored. Without one, the address is returned.
    pub result: Option<usize>,
    /// The argument with the block that the new one replaces, as with `realloc`.
    pub replaces: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deallocator {
    pub function: String,
    /// The argument with the block.
    pub pointer: usize,
}
