//! Tracking statements.

use typeart_asr::*;
use typeart_llvm::statements::{self, Statement};

use super::values::known;
use super::{Spliced, Splicer, behind};

impl Splicer<'_, '_> {
    pub(super) fn track(&mut self, track: &Track, location: Location) -> Spliced {
        known!(self.reach_cursor().then_some(()));
        let mut values = Vec::new();
        if let Track::Stack { variable, .. } = track {
            let storage = *known!(self.origins.addresses.get(variable));
            behind(storage).inspect(|next| next.receive(&self.builder, storage));
            values.push(known!(storage.scalar()));
        }
        for operand in statements::operands(track) {
            values.push(known!(self.value(operand)?));
        }
        let statement = Statement { track, location, values: &values };
        Ok(statements::emit(&mut self.tracker, &self.builder, self.unit, self.layouts, statement)?)
    }

    pub(super) fn track_static(&mut self, &TrackedStatic { variable }: &TrackedStatic) {
        let storage = self.origins.addresses.get(&variable).filter(|storage| storage.ty().is_ordinary_pointer());
        let layout = (self.layouts)(self.unit.symbols[variable].ty);
        if let Some((global, layout)) = storage.and_then(|storage| storage.global()).zip(layout) {
            self.tracker.global(global, &layout, statements::variable_site(self.unit, variable));
        }
    }
}
