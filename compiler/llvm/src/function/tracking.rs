//! Hands the tracking statements to the tracker.

use rustc_hash::FxHashSet;
use typeart_asr::{Body, Location, Stmt, StmtKind, SymbolId, Track, Visitor, Walk};
use typeart_runtime_calls::RuntimeCall;

use super::FunctionLowering;
use crate::ir;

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
        let call = RuntimeCall::of(self.shared.unit, track, location);
        values.extend(call.operands.iter().map(|operand| self.scalar(operand)));
        ir::built(self.shared.tracker().track(self.ir.builder, &call, &values));
    }
}
