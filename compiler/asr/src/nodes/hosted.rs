//! Nodes for units that were lifted from LLVM IR. They are spliced back, never lowered.

use typeart_asr_derive::node;

use crate::*;

/// An operation that ASR does not model. It may do anything with its operands.
#[node]
pub struct Opaque {
    pub operation: String,
    pub operands: Vec<Expr>,
}

#[node]
pub enum HostedStmt {
    /// What follows was lifted from the function's instruction with this number.
    Instruction(u32),
}
