//! What the tracking passes tell the runtime. A count is in elements; an absent element type means raw storage.

use typeart_asr_derive::node;

use crate::*;

/// Addresses are pointers, and may be null. Sizes and counts are unsigned 64-bit integers.
#[node]
pub enum Track {
    /// A heap block was allocated.
    Heap { address: Expr, bytes: Expr, element: Option<TypeId> },
    /// A heap block is about to be freed.
    Free { address: Expr },
    /// The program holds this address in a pointer to `element`.
    Hold { address: Expr, element: TypeId },
    /// A local is tracked from here until its block is left, in any way.
    Stack { variable: SymbolId, element: TypeId, count: Expr },
}

/// A static is tracked while its unit is loaded; a thread-local one, for each thread.
#[node]
pub struct TrackedStatic {
    pub variable: SymbolId,
    pub element: TypeId,
    pub count: u64,
}
