//! How values travel in a call with the C ABI. A call or function without an [`Abi`] is the back end's to arrange; it
//! agrees with C for pointers, reals and integers of 32 or 64 bits.

use typeart_asr_derive::node;

use crate::*;

#[node(hash)]
pub struct Abi {
    pub result: Passing,
    /// One for each parameter of a function, or for each argument of a call.
    pub arguments: Vec<Passing>,
    /// If the callee is or may be variadic: how many of the arguments are fixed.
    pub fixed: Option<u32>,
}

#[node(hash)]
pub enum Passing {
    /// Nothing travels: `void`, or an empty struct.
    Ignore,
    /// A scalar or vector, as itself.
    Direct,
    /// A `bool` or narrow integer, extended to a register.
    Extend(Signedness),
    /// The value's bytes from `offset` on, as these pieces: one argument each, or together as the result. They are
    /// laid out like a C struct's members, and may reach beyond the value.
    Pieces {
        pieces: Vec<Piece>,
        #[optional]
        offset: u32,
    },
    /// An argument that is copied onto the stack, or a result that is written through a hidden first argument.
    Memory { align: u32 },
    /// An argument that travels as the address of a copy.
    Reference { align: u32 },
}

#[node(copy)]
pub enum Piece {
    Integer(u32),
    Pointer,
    Real(RealFormat),
    RealVector(RealFormat, u32),
    /// Bits of a lane, and lanes.
    IntegerVector(u32, u32),
}
