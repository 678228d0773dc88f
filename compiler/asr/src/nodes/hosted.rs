//! Nodes for units that were lifted from LLVM IR. They are spliced back, never lowered.
//!
//! A lifted body is flat: labels and jumps, with every local in the outermost block. Any call may also go on at the
//! label of an exception handler. An aggregate in a register is one pointer that stands for all the pointers in it.
//! Between pointers, `Convert` is a conversion in the source, and `Reinterpret` only makes types agree.

use typeart_asr_derive::node;

use crate::*;

/// An operation that ASR does not model. It may do anything with its operands, and yield any value.
///
/// As the initial value of a static it stands for data of any type, and its operands are the addresses in that data.
#[node]
pub struct Opaque {
    pub operation: String,
    pub operands: Vec<Expr>,
}

/// Something that has just happened to memory, and that no call or conversion shows. Without an `element`, the type is
/// not known.
#[node]
pub enum HostedStmt {
    /// Objects begin their life in storage that already exists. Raw elements end the life of what was there.
    Constructed { address: Expr, bytes: Expr, element: TypeId },
    /// Flang's runtime may have allocated the memory that a descriptor describes, for the variable `name`.
    Allocated { descriptor: Expr, element: Option<TypeId>, name: Option<String> },
    /// Code that the compiler generated has taken a block from the heap, for the variable `name`.
    Obtained { address: Expr, bytes: Expr, element: Option<TypeId>, name: Option<String> },
    /// A block that was `Obtained` is about to go back, and not through a deallocator.
    Released { address: Expr },
    /// The next call is one of this Fortran procedure.
    Calling { callee: SymbolId, arguments: Vec<Actual> },
    /// Like `Obtained`, for the value of an expression.
    Temporary { address: Expr, bytes: Expr, element: Option<TypeId> },
    /// Like `Allocated`, for the value of an expression or the copy of an array section.
    TemporaryDescriptor { descriptor: Expr, element: Option<TypeId>, of_section: bool },
}

/// An actual argument, which Fortran passes by its address.
#[node]
pub struct Actual {
    pub address: Expr,
    /// Of the variable that it is, or is a part of.
    pub name: Option<String>,
    /// Its type, without array dimensions.
    pub element: Option<TypeId>,
    /// By its declaration, at most so many bytes lie from the address on.
    pub room: Option<u64>,
    /// It is a dummy argument or has a descriptor, so the memory may differ from the declaration.
    pub is_dummy: bool,
    /// It is an array, or a part of one.
    pub is_array: bool,
    /// The bytes of a contiguous array section.
    pub section: Option<Expr>,
}
