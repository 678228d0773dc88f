//! Indexing where only the runtime knows the length.

use typeart_asr::*;
use typeart_behaviours::Site;

use crate::inspect::as_written;
use IntegerOperator::{Add, ShiftRight, Subtract};

/// Evaluates the operands of `base + a - b`. Returns the base, the whole index, and whether the base is a variable.
pub fn split(site: &mut Site, pointer: &mut Expr) -> (Expr, Expr, bool) {
    let ExprKind::PointerOffset { pointer: inner, index, backwards } = &mut pointer.kind else {
        let is_variable =
            matches!(&as_written(pointer).kind, ExprKind::Load(place) if matches!(place.kind, PlaceKind::Variable(_)));
        return (site.keep(pointer), site.long(0), is_variable);
    };
    let (base, earlier, is_variable) = split(site, inner);
    let index = site.keep(index).converted(site.long_type());
    let is_first = earlier.integer_value() == Some(0) && !*backwards;
    (
        base,
        if is_first { index } else { site.integer(earlier, if *backwards { Subtract } else { Add }, index) },
        is_variable,
    )
}

/// What a function remembers of the pointer that it last indexed at some place: the `count` indices from `first` on are
/// good for the address `known`.
pub struct Range {
    known: Place,
    first: Place,
    count: Place,
}

impl Range {
    pub fn new(site: &mut Site) -> Self {
        let size = site.size_type();
        let [known, first, count] = ["known", "first", "count"].map(|name| site.zeroed_temporary(name, size));
        Self { known, first, count }
    }

    /// `sizes` are those of an element and of the part of it that must exist.
    pub fn check(&self, site: &mut Site, base: Expr, index: &Expr, sizes: [u64; 2], recover: bool) {
        let mut arguments = vec![site.untyped(base.clone()), index.clone()];
        arguments.extend(sizes.map(|bytes| site.long(bytes.cast_signed())));
        let both_halves = site.types.unsigned(128);
        let answer = site.temporary("range", both_halves);
        // As it is pure, and a report does not return, the optimiser knows that the check changes no memory.
        let traits = [FunctionTrait::Pure, FunctionTrait::Cold, FunctionTrait::Leaf];
        let ask = site.call_with("__typeart_index_range", &traits, both_halves, arguments.clone());
        let report = site.report("__typeart_index_fault", recover, arguments);

        let address = base.converted(site.size_type());
        let refresh = vec![
            site.store(&answer, ask),
            site.store(&self.known, address.clone()),
            site.store(&self.first, site.load(&answer)),
            site.store(&self.count, site.integer(site.load(&answer), ShiftRight, site.long(64))),
            site.only_if(site.compare(site.load(&self.count), Relation::Equal, site.long(0)), vec![report]),
        ];
        let position = site.integer(index.clone().converted(site.size_type()), Subtract, site.load(&self.first));
        let is_new = site.either(
            site.compare(address, Relation::NotEqual, site.load(&self.known)),
            site.compare(position, Relation::GreaterOrEqual, site.load(&self.count)),
        );
        site.before(site.only_if(is_new, refresh));
    }

    /// The pointer variable is assigned. After a constant step the range still holds, from the new address.
    /// After a call it may not, even for the same address: the block can have been freed, and a smaller one allocated.
    pub fn follow(&self, site: &mut Site, assignment: &Expr) {
        let size = site.types.pointee(assignment.ty).and_then(|element| site.types.size_of(element));
        match (&assignment.kind, size) {
            (ExprKind::Update(update), Some(size)) if let Some(step) = constant_step(update) => {
                let (step, bytes) = (site.long(step), site.long(step.wrapping_mul(size.cast_signed())));
                site.before(site.store(&self.known, site.integer(site.load(&self.known), Add, bytes)));
                site.before(site.store(&self.first, site.integer(site.load(&self.first), Subtract, step)));
            }
            (ExprKind::Assign { value, .. }, _) if has_call(value) => {
                site.before(site.store(&self.count, site.long(0)))
            }
            _ => {}
        }
    }
}

fn constant_step(update: &Update) -> Option<i64> {
    let ExprKind::PointerOffset { index, backwards, .. } = &update.result.kind else { return None };
    let step = if matches!(index.kind, ExprKind::Operand) { update.operand.as_ref()? } else { index };
    i64::try_from(step.integer_value()?).ok()?.checked_mul(if *backwards { -1 } else { 1 })
}

/// Whether the user's code calls anything. The checks do not count.
fn has_call(value: &Expr) -> bool {
    struct Search(bool);
    impl<'a> Visitor<'a> for Search {
        fn stmt(&mut self, stmt: &'a Stmt) {
            if !matches!(stmt.kind, StmtKind::If { .. }) {
                stmt.walk(self);
            }
        }
        fn expr(&mut self, expr: &'a Expr) {
            self.0 |= matches!(expr.kind, ExprKind::Call(_));
            expr.walk(self);
        }
    }
    let mut search = Search(false);
    search.expr(value);
    search.0
}
