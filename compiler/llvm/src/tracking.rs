//! What the tracker needs to know about the unit.

use typeart_asr::{Language, Location, Origin, Symbol, SymbolId, SymbolKind};
use typeart_llvm_tracking::{Site, Tracker};

use crate::unit::UnitLowering;

impl<'a, 'ctx> UnitLowering<'a, 'ctx> {
    pub fn tracker(&mut self) -> &mut Tracker<'a, 'ctx> {
        let language = match self.unit.settings.language {
            Language::C => typeart_layout::Language::C,
            Language::Cxx => typeart_layout::Language::Cxx,
            Language::Fortran => typeart_layout::Language::Fortran,
        };
        self.tracker.get_or_insert_with(|| Tracker::new(self.ir.module, language))
    }

    pub fn site(&self, location: Location) -> Site<'a> {
        let file = self.unit.files.get(location.file).map_or("", |file| &file.path);
        Site { file, line: location.line, column: location.column, name: None, constant: false }
    }

    pub fn variable_site(&self, variable: SymbolId) -> Site<'a> {
        let symbol = &self.unit.symbols[variable];
        let name = (origin(symbol) == Some(Origin::Declared)).then_some(&*symbol.name);
        Site { name, constant: is_constant(symbol), ..self.site(symbol.location) }
    }

    pub fn track_statics(&mut self) {
        for tracked in &self.unit.tracked_statics {
            if let Some(global) = self.symbols.emitted(tracked.variable)
                && let Some(layout) = (self.layouts)(self.unit.symbols[tracked.variable].ty)
            {
                let site = self.variable_site(tracked.variable);
                self.tracker().global(global, &layout, site);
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
