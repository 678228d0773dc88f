//! Atomic accesses. They conflict only with plain ones, and may order threads, or ranks that share a window.
//!
//! Another rank can see a write at once, so its check comes first. That of a read follows it.

use typeart_asr::*;
use typeart_behaviours::Entry;

use super::{ATOMIC, Races, WRITES};

#[derive(Clone, Copy)]
struct Effects {
    reads: bool,
    writes: bool,
    is_relaxed: bool,
}

impl Races<'_> {
    fn check_atomic(
        &mut self,
        expr: &mut Expr,
        mut block: Block,
        target: Option<(Expr, Expr)>,
        it: Effects,
        is_used: bool,
    ) {
        let mut after = Vec::new();
        if let Some((address, bytes)) = target {
            block.statements.extend(it.writes.then(|| self.access(address.clone(), bytes.clone(), ATOMIC | WRITES)));
            after.extend(it.reads.then(|| self.access(address, bytes, ATOMIC)));
        }
        after.extend((it.reads && !it.is_relaxed).then(|| self.check(Entry::Synchronised, vec![self.number(0)])));
        self.surround(expr, block, after, is_used);
    }

    /// A load, assignment or update of an `_Atomic` object.
    pub(super) fn check_atomic_object(&mut self, expr: &mut Expr, is_used: bool) {
        let mut block = Block::default();
        let (place, operand, reads, writes) = match &mut expr.kind {
            ExprKind::Load(place) => (&mut **place, None, true, false),
            ExprKind::Assign { target, value } => (&mut **target, Some(&mut **value), false, true),
            ExprKind::Update(update) => (&mut update.target, update.operand.as_mut(), true, true),
            _ => return,
        };
        operand.into_iter().for_each(|operand| self.evaluate_first(&mut block, operand));
        let (address, bytes) = self.address_and_size(place.clone());
        let address = block.keep(self.code.symbols, "address", address);
        place.kind = Place::deref(address.clone(), place.ty).kind;
        self.check_atomic(expr, block, Some((address, bytes)), Effects { reads, writes, is_relaxed: false }, is_used);
    }

    pub(super) fn check_atomic_operation(&mut self, expr: &mut Expr, is_used: bool) {
        // With the position of the address, and the type of what lies there.
        let (operands, position, ty, effects) = match &mut expr.kind {
            ExprKind::Atomic(Atomic { operation, ordering, arguments, .. }) => {
                let (reads, writes) = match operation {
                    AtomicOperation::SignalFence => return,
                    AtomicOperation::Load | AtomicOperation::Fence => (true, false),
                    AtomicOperation::Store => (false, true),
                    _ => (true, true),
                };
                let ty = arguments.first().and_then(|address| self.code.types.pointee(address.ty));
                (arguments, 0, ty, Effects { reads, writes, is_relaxed: *ordering == Ordering::Relaxed })
            }
            ExprKind::Opaque(Opaque { operation, operands }) => {
                let Some((strength @ ("relaxed" | "ordered"), instruction)) = operation.split_once(' ') else { return };
                let (position, ty, reads, writes) = match instruction {
                    "load" | "fence" => (0, Some(expr.ty), true, false),
                    "store" => (1, operands.first().map(|value| value.ty), false, true),
                    _ => (0, operands.get(1).map(|value| value.ty), true, true),
                };
                (operands, position, ty, Effects { reads, writes, is_relaxed: strength == "relaxed" })
            }
            _ => return,
        };
        let mut block = Block::default();
        operands.iter_mut().for_each(|operand| self.evaluate_first(&mut block, operand));
        let address = operands.get(position).filter(|address| self.code.types.pointee(address.ty).is_some()).cloned();
        let bytes = ty.and_then(|ty| self.code.types.size_of(ty)).map(|bytes| self.number(bytes));
        self.check_atomic(expr, block, address.zip(bytes), effects, is_used);
    }
}
