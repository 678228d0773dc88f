//! What the tracking passes tell the runtime. The place in the source is the statement's.

use typeart_asr_derive::node;

use crate::*;

/// Addresses are pointers of any type, and may be null. `bytes` is an unsigned 64-bit integer. An `element` has a size;
/// where it is absent, the memory is raw storage.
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
}

/// A static that this unit defines is tracked while the unit is loaded; a thread-local one, for each thread.
#[node]
pub struct TrackedStatic {
    pub variable: SymbolId,
}
