//! Which pointers stay the same throughout a loop. A hold inside a loop would keep it from being vectorised.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use crate::inspect::{conversion_operand, variable_of};

/// The facts about an innermost loop that is entered only at its top and changes no pointer in memory.
pub struct SimpleLoop {
    changed: FxHashSet<SymbolId>,
    /// A variable with a pointer in it changes, and another pointer might lead to that variable.
    changes_pointers: bool,
}

impl SimpleLoop {
    pub fn analyse(types: &TypeTable, the_loop: &Loop) -> Option<Self> {
        let facts = Self { changed: FxHashSet::default(), changes_pointers: false };
        let mut scan = Scan { types, facts, is_simple: true, has_effect: false };
        the_loop.condition.walk(&mut scan);
        // The test is repeated in front of the loop.
        scan.is_simple &= !scan.has_effect;
        the_loop.step.walk(&mut scan);
        scan.block(&the_loop.body);
        scan.is_simple.then_some(scan.facts)
    }

    pub fn is_invariant(&self, pointer: &Expr) -> bool {
        match &pointer.kind {
            ExprKind::Load(place) => !place.volatile && place.ty == pointer.ty && self.is_fixed(place),
            ExprKind::Decay(place) | ExprKind::AddressOf(place) => self.is_fixed(place),
            ExprKind::PointerOffset { pointer, index, backwards: _ } => {
                index.value.is_some() && self.is_invariant(pointer)
            }
            _ => conversion_operand(pointer).is_some_and(|operand| self.is_invariant(operand)),
        }
    }

    fn is_fixed(&self, place: &Place) -> bool {
        match &place.kind {
            PlaceKind::Variable(variable) => !self.changed.contains(variable),
            PlaceKind::Member(record, _) => self.is_fixed(record),
            PlaceKind::Deref { pointer, .. } => !self.changes_pointers && self.is_invariant(pointer),
            _ => false,
        }
    }
}

struct Scan<'a> {
    types: &'a TypeTable,
    facts: SimpleLoop,
    is_simple: bool,
    has_effect: bool,
}

impl Scan<'_> {
    fn note_store(&mut self, target: &Place) {
        self.has_effect = true;
        let may_hold_pointer = matches!(self.types[target.ty], Type::Pointer(_) | Type::Record(_) | Type::Atomic(_));
        self.facts.changes_pointers |= may_hold_pointer;
        match variable_of(target) {
            Some(variable) => _ = self.facts.changed.insert(variable),
            None => self.is_simple &= !may_hold_pointer,
        }
    }
}

impl<'a> Visitor<'a> for Scan<'_> {
    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Loop(_) | StmtKind::Label(_) | StmtKind::Case { .. } | StmtKind::Default => {
                self.is_simple = false
            }
            _ if self.is_simple => stmt.walk(self),
            _ => {}
        }
    }

    fn block(&mut self, block: &'a Block) {
        self.has_effect = true;
        self.facts.changed.extend(&block.symbols);
        block.walk(self);
    }

    fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Assign { target, value: _ } => self.note_store(target),
            ExprKind::Update(update) => self.note_store(&update.target),
            ExprKind::Intrinsic(Intrinsic::Math(_) | Intrinsic::Absolute(_) | Intrinsic::Expect, _) => {}
            ExprKind::Call(_)
            | ExprKind::Intrinsic(..)
            | ExprKind::Atomic(_)
            | ExprKind::NextArgument { .. }
            | ExprKind::Lambda(_)
            | ExprKind::Opaque(_) => self.is_simple = false,
            ExprKind::IntegerOp { checks, .. }
            | ExprKind::IntegerUnary { checks, .. }
            | ExprKind::Convert(Convert { checks, .. }) => self.has_effect |= checks.is_some(),
            _ => {}
        }
        expr.walk(self);
    }

    fn place(&mut self, place: &'a Place) {
        self.has_effect |= place.volatile || matches!(self.types[place.ty], Type::Atomic(_));
        self.is_simple &= !matches!(place.kind, PlaceKind::Initialised(..));
        place.walk(self);
    }
}
