//! The functions that `qsort` and `bsearch` call back. They look at an array that their caller already holds, very often,
//! so a hold in them would cost much and tell nothing.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use crate::inspect::unconverted;

pub fn comparators(unit: &Unit) -> FxHashSet<SymbolId> {
    let mut scan = Scan { unit, found: FxHashSet::default() };
    if unit.symbols.iter().any(|(_, symbol)| takes_comparator(symbol)) {
        unit.functions.walk(&mut scan);
    }
    scan.found
}

fn takes_comparator(function: &Symbol) -> bool {
    matches!(function.link_name(), "qsort" | "qsort_r" | "bsearch")
}

struct Scan<'u> {
    unit: &'u Unit,
    found: FxHashSet<SymbolId>,
}

impl<'u> Visitor<'u> for Scan<'u> {
    fn expr(&mut self, expr: &'u Expr) {
        if let ExprKind::Call(call) = &expr.kind
            && call.direct_callee().is_some_and(|callee| takes_comparator(&self.unit.symbols[callee]))
        {
            for argument in &call.arguments {
                if let ExprKind::Function(comparator) = unconverted(&self.unit.types, argument).kind {
                    self.found.insert(comparator);
                }
            }
        }
        expr.walk(self);
    }
}
