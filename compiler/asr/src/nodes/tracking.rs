//! What the tracking passes tell the runtime. The place in the source is the statement's.

use typeart_asr_derive::node;

use crate::*;

/// Addresses are pointers of any type, and may be null. `bytes` is an unsigned 64-bit integer. An `element` has a size;
/// where it is absent, the memory is raw storage. For a heap block, an array of one record says that the block holds
/// whole records, so that a last member `data[1]` does not run on.
#[node]
pub enum Track {
    /// A heap block was allocated, for the variable of this name if the language has one.
    Heap { address: Expr, bytes: Expr, element: Option<TypeId>, name: Option<String> },
    /// A heap block was allocated that ends with its first zero byte.
    HeapString { address: Expr },
    /// A heap block is about to be freed.
    Free { address: Expr },
    /// Mapped memory, perhaps part of a block, is about to be unmapped.
    Unmap { address: Expr, bytes: Expr },
    /// A heap block is about to be reallocated. `Reallocated` follows.
    BeforeReallocate { old: Expr },
    /// `new` replaces `old`. If `new` is null, `old` stays, unless `bytes` is 0.
    Reallocated { old: Expr, new: Expr, bytes: Expr, element: Option<TypeId> },
    /// The program holds this address in a pointer to `element`. The memory has that type too: to the end of its
    /// block, or for a `single` element.
    Hold { address: Expr, element: TypeId, single: bool },
    /// `Hold` for the pointer that is stored at `slot`. The slot may be gone; then nothing happens.
    HoldStored { slot: Expr, element: TypeId },
    /// Objects are constructed here.
    Construct { address: Expr, bytes: Expr, element: TypeId },
    /// Fortran's runtime may have allocated through this descriptor. Without an `element`, the descriptor's type counts.
    Descriptor { descriptor: Expr, element: Option<TypeId>, name: Option<String> },
    /// A local is tracked from here until its block is left, in any way. `element` is its whole type, unless its
    /// declaration gives it a length.
    Stack { variable: SymbolId, element: TypeId, bytes: Expr },
    /// The result of [`Intrinsic::StackAllocate`] is tracked, as raw storage, for as long as it lives.
    StackBlock { address: Expr, bytes: Expr },
    /// Like `Heap`, for mapped `pages` or else for a part of a shared window.
    Map { address: Expr, bytes: Expr, element: Option<TypeId>, pages: bool },
    /// Like `Heap`, for the value of an expression.
    Temporary { address: Expr, bytes: Expr, element: Option<TypeId> },
    /// Like `Descriptor`, for the value of an expression or the copy of an array section.
    TemporaryDescriptor { descriptor: Expr, element: Option<TypeId>, of_section: bool },
    /// Like `Hold`, but no check depends on it. It takes effect only if the process has a client of the C interface.
    Converted { address: Expr, element: TypeId, single: bool },
    /// Until `Passed`, this address is an argument that comes from a pointer to `element`, or else from a raw pointer
    /// that the program keeps or that a call has just `returned`.
    Pass { address: Expr, element: Option<TypeId>, returned: bool },
    /// Until `Passed`, the heap block at `begin` ends with the elements of its container, as the pointer at `end` says.
    PassEnd { begin: Expr, end: Expr },
    /// The call has returned, which ends the last `count` of `Pass`, `PassEnd` and `PassSection`.
    Passed { count: Expr },
    /// Until `Passed`, this address is an argument that is a Fortran array section of so many bytes.
    PassSection { address: Expr, bytes: Expr },
}

/// A static that this unit defines is tracked while the unit is loaded; a thread-local one, for each thread.
#[node]
pub struct TrackedStatic {
    pub variable: SymbolId,
}
