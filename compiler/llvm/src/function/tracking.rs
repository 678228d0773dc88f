//! Hands the tracking statements to the tracker.

use rustc_hash::FxHashSet;
use typeart_asr::{Body, Location, Stmt, StmtKind, SymbolId, Track, Visitor, Walk};

use super::FunctionLowering;
use crate::ir;
use crate::statements::{self, Statement};

/// The locals that a body tracks. The tracker follows their lifetime markers.
pub(super) fn tracked_locals(body: &Body) -> FxHashSet<SymbolId> {
    struct Tracked(FxHashSet<SymbolId>);
    impl<'a> Visitor<'a> for Tracked {
        fn stmt(&mut self, stmt: &'a Stmt) {
            if let StmtKind::Track(Track::Stack { variable, .. }) = stmt.kind {
                self.0.insert(variable);
            }
            stmt.walk(self);
        }
    }
    let mut tracked = Tracked(FxHashSet::default());
    tracked.body(body);
    tracked.0
}

impl<'a> FunctionLowering<'_, 'a, '_> {
    pub(super) fn track(&mut self, track: &'a Track, location: Location) {
        self.flow.keep_open();
        let mut values = Vec::new();
        if let Track::Stack { variable, .. } = track {
            values.push(self.local(*variable).address.pointer);
        }
        values.extend(statements::operands(track).into_iter().map(|operand| self.scalar(operand)));
        let (unit, layouts) = (self.shared.unit, self.shared.layouts);
        let statement = Statement { track, location, values: &values };
        ir::built(statements::emit(self.shared.tracker(), self.ir.builder, unit, layouts, statement));
    }
}
