//! Function bodies as values.

use typeart_asr_derive::node;

use crate::*;

/// Evaluates the captures and yields a [`Type::Closure`]. The body sees no local or label of the code around it.
#[node]
pub struct Lambda {
    pub captures: Vec<Expr>,
    /// A local of the body: a record with one field for each capture.
    pub environment: SymbolId,
    /// A local of the body that holds the closure itself, for recursion.
    pub itself: Option<SymbolId>,
    pub body: Body,
}
