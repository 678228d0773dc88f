//! Indexing where only the runtime knows the length.

use rustc_hash::FxHashSet;
use typeart_asr::*;
use typeart_behaviours::{Entry, Site};

use crate::inspect::as_written;
use IntegerOperator::{Add, Multiply, ShiftRight, Subtract};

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

/// What a function remembers of the block that it last indexed by some pointer: an element may lie at the `count`
/// addresses from `first` on.
pub struct Room {
    first: Place,
    count: Place,
}

impl Room {
    pub fn new(site: &mut Site) -> Self {
        let size = site.size_type();
        let [first, count] = ["first", "count"].map(|name| site.zeroed_temporary(name, size));
        Self { first, count }
    }

    /// `sizes` are those of an element and of the part of it that must exist.
    pub fn check(&self, site: &mut Site, base: Expr, index: &Expr, sizes: [u64; 2], recover: bool) {
        let sizes = sizes.map(|bytes| site.long(bytes.cast_signed()));
        let offset = site.integer(index.clone(), Multiply, sizes[0].clone());
        let address = site.integer(base.clone().converted(site.size_type()), Add, offset);
        let mut arguments = vec![site.untyped(base), index.clone()];
        arguments.extend(sizes);
        let both_halves = site.types.unsigned(128);
        let answer = site.temporary("room", both_halves);
        // As it is pure, and a report does not return, the optimiser knows that the check changes no memory.
        let ask = site.call_runtime(Entry::IndexRoom, arguments.clone());
        let report = site
            .call_runtime(if recover { Entry::IndexFaultRecover } else { Entry::IndexFault }, arguments)
            .into_stmt();

        let refresh = vec![
            site.store(&answer, ask),
            site.store(&self.first, site.load(&answer)),
            site.store(&self.count, site.integer(site.load(&answer), ShiftRight, site.long(64))),
            site.only_if(site.compare(site.load(&self.count), Relation::Equal, site.long(0)), vec![report]),
        ];
        let position = site.integer(address, Subtract, site.load(&self.first));
        site.before(site.only_if(site.compare(position, Relation::GreaterOrEqual, site.load(&self.count)), refresh));
    }

    pub fn forget(&self, site: &mut Site) {
        site.after(site.store(&self.count, site.long(0)));
    }
}

/// The variables whose initial value comes from a call.
pub fn initialised_by_calls(unit: &Unit) -> FxHashSet<SymbolId> {
    struct Search(FxHashSet<SymbolId>);
    impl<'a> Visitor<'a> for Search {
        fn stmt(&mut self, stmt: &'a Stmt) {
            if let StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), .. } = &stmt.kind {
                self.0.extend(has_call(value).then_some(variable));
            }
            stmt.walk(self);
        }
    }
    let mut search = Search(FxHashSet::default());
    unit.functions.walk(&mut search);
    search.0
}

/// Whether the user's code calls anything. The checks do not count.
pub fn has_call(value: &Expr) -> bool {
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
