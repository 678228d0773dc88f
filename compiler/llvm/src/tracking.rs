//! What the tracker needs to know about the unit.

use typeart_asr::{Origin, Symbol, SymbolKind};
use typeart_llvm_tracking::Tracker;

use crate::unit::UnitLowering;

impl<'a, 'ctx> UnitLowering<'a, 'ctx> {
    pub fn tracker(&mut self) -> &mut Tracker<'a, 'ctx> {
        self.tracker.get_or_insert_with(|| Tracker::new(self.ir.module, self.unit, self.layouts))
    }

    pub fn track_statics(&mut self) {
        for tracked in &self.unit.tracked_statics {
            if let Some(global) = self.symbols.emitted(tracked.variable) {
                self.tracker().global(global, tracked.variable);
            }
        }
    }
}

/// Of a variable.
pub(crate) fn origin(symbol: &Symbol) -> Option<Origin> {
    match &symbol.kind {
        SymbolKind::Local(local) => Some(local.origin),
        SymbolKind::Static(variable) => Some(variable.origin),
        SymbolKind::Function(_) | SymbolKind::Label => None,
    }
}

pub(crate) fn is_constant(symbol: &Symbol) -> bool {
    match &symbol.kind {
        SymbolKind::Local(local) => local.constant,
        SymbolKind::Static(variable) => variable.constant,
        SymbolKind::Function(_) | SymbolKind::Label => false,
    }
}
