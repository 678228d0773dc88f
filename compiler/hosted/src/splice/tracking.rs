//! Tracking statements.
//!
//! One that is dropped causes no false error. Memory without a record is unknown, the runtime sees every `free` by
//! itself, and the pointer that a buffer is passed from makes up for a missing type hint. That leaves the statements
//! about that pointer, of which a call gets all or none.

use inkwell::values::CallSiteValue;
use typeart_asr::*;
use typeart_runtime_calls::RuntimeCall;

use super::values::known;
use super::{Placed, Spliced, Splicer, behind};

impl<'ctx> Splicer<'_, 'ctx> {
    pub(super) fn track(&mut self, track: &Track, location: Location) -> Placed {
        if let Track::Passed { count } = track {
            let count = count.integer_value().unwrap_or(0) as usize;
            let passes = self.passes.split_off(self.passes.len().saturating_sub(count));
            if passes.contains(&None) || !self.reach_cursor() {
                for pass in passes.into_iter().flatten() {
                    self.tracker.forget_types_instead(&self.builder, pass)?;
                }
                return Ok(None);
            }
        }
        let outcome = self.emit(track, location)?;
        if matches!(track, Track::Pass { .. } | Track::PassEnd { .. } | Track::PassSection { .. }) {
            self.passes.push(outcome.flatten());
        }
        Ok(outcome.map(drop))
    }

    fn emit(&mut self, track: &Track, location: Location) -> Spliced<Option<Option<CallSiteValue<'ctx>>>> {
        known!(self.reach_cursor().then_some(()));
        let mut values = Vec::new();
        if let Track::Stack { variable, .. } = track {
            let storage = *known!(self.origins.addresses.get(variable));
            behind(storage).inspect(|next| next.receive(&self.builder, storage));
            values.push(known!(storage.scalar()));
        }
        let call = RuntimeCall::of(self.unit, track, location);
        for operand in &call.operands {
            values.push(known!(self.value(operand)?));
        }
        Ok(Some(self.tracker.track(&self.builder, &call, &values)?))
    }

    pub(super) fn track_static(&mut self, &TrackedStatic { variable }: &TrackedStatic) {
        let storage = self.origins.addresses.get(&variable).filter(|storage| storage.ty().is_ordinary_pointer());
        match storage.and_then(|storage| storage.global()) {
            Some(global) => self.tracker.global(global, variable),
            None => self.dropped += 1,
        }
    }
}
