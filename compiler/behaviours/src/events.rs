//! What a behaviour is told.

use typeart_asr::*;

#[derive(Clone, Debug)]
pub struct Variable {
    pub symbol: SymbolId,
    pub name: String,
    pub ty: TypeId,
    /// It is a local whose address is never taken, so it changes only where its handler is told.
    pub is_private: bool,
}

/// What becomes of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// It, or a part of it, is read or written.
    Access,
    /// Only an address is formed, so it may be the one past the end.
    Address,
}

pub struct Indexing<'a> {
    /// An `Element`, or the `Deref` of a `PointerOffset`. The handler may change or replace it.
    pub place: &'a mut Place,
    pub usage: Usage,
    /// Equal where the source spells the array or pointer alike, so that those places can share what is cached.
    pub spelling: u64,
}

pub struct Iteration<'a> {
    pub repetition: &'a mut Loop,
    /// What the loop steps: the variable itself, or a variable in its index.
    pub counter: SymbolId,
}

pub struct Argument<'a> {
    /// A `Call`. The handler may change or replace it.
    pub call: &'a mut Expr,
    /// Counted from 0.
    pub position: usize,
}

impl Indexing<'_> {
    /// The index, which for `*(p - i)` counts backwards. `None` once the place has been replaced.
    pub fn index(&mut self) -> Option<&mut Expr> {
        match &mut self.place.kind {
            PlaceKind::Element(_, index) => Some(index),
            PlaceKind::Deref { pointer: Expr { kind: ExprKind::PointerOffset { index, .. }, .. }, .. } => Some(index),
            _ => None,
        }
    }
}
