//! Tracking statements, each as its call of `typeart-llvm-tracking`.

use typeart_asr::*;
use typeart_llvm_tracking::Site;

use super::values::known;
use super::{Spliced, Splicer, behind};

pub(super) fn site(unit: &Unit, location: Location) -> Site<'_> {
    let file = unit.files.get(location.file).map_or("", |file| &file.path);
    Site { file, line: location.line, column: location.column, ..Site::default() }
}

fn site_of_variable(unit: &Unit, variable: SymbolId) -> Site<'_> {
    let Symbol { name, kind, location, .. } = &unit.symbols[variable];
    let (origin, constant) = match kind {
        SymbolKind::Local(Local { origin, constant, .. }) | SymbolKind::Static(Static { origin, constant, .. }) => {
            (*origin, *constant)
        }
        SymbolKind::Function(_) | SymbolKind::Label => Default::default(),
    };
    Site { name: (origin == Origin::Declared && !name.is_empty()).then_some(name), constant, ..site(unit, *location) }
}

impl Splicer<'_, '_> {
    pub(super) fn track(&mut self, track: &Track, location: Location) -> Spliced {
        if !self.reach_cursor() {
            return Ok(());
        }
        let (site, layouts) = (site(self.unit, location), self.layouts);
        match track {
            Track::Heap { address, bytes, element, name } => {
                let (address, bytes) = (known!(self.pointer(address)?), known!(self.integer(bytes)?));
                let site = Site { name: name.as_deref(), ..site };
                self.tracker.heap(&self.builder, address, bytes, element.and_then(layouts).as_ref(), site)?;
            }
            Track::HeapString { address } => {
                let address = known!(self.pointer(address)?);
                self.tracker.heap_string(&self.builder, address, site)?;
            }
            Track::Free { address } => {
                let address = known!(self.pointer(address)?);
                self.tracker.free(&self.builder, address, site)?;
            }
            Track::Unmap { address, bytes } => {
                let (address, bytes) = (known!(self.pointer(address)?), known!(self.integer(bytes)?));
                self.tracker.unmap(&self.builder, address, bytes, site)?;
            }
            Track::BeforeReallocate { old } => {
                let old = known!(self.pointer(old)?);
                self.tracker.before_reallocate(&self.builder, old)?;
            }
            Track::Reallocated { old, new, bytes, element } => {
                let (old, new) = (known!(self.pointer(old)?), known!(self.pointer(new)?));
                let (bytes, element) = (known!(self.integer(bytes)?), element.and_then(layouts));
                self.tracker.reallocated(&self.builder, old, new, bytes, element.as_ref(), site)?;
            }
            Track::Hold { address, element, single } => {
                let (address, element) = (known!(self.pointer(address)?), known!(layouts(*element)));
                match single {
                    true => self.tracker.hold_header(&self.builder, address, &element, site)?,
                    false => self.tracker.hold(&self.builder, address, &element, site)?,
                }
            }
            Track::HoldStored { slot, element } => {
                let slot = known!(self.pointer(slot)?);
                self.tracker.hold_stored(&self.builder, slot, &known!(layouts(*element)), site)?;
            }
            Track::Construct { address, bytes, element } => {
                let (address, bytes) = (known!(self.pointer(address)?), known!(self.integer(bytes)?));
                self.tracker.construct(&self.builder, address, bytes, &known!(layouts(*element)), site)?;
            }
            Track::Descriptor { descriptor, element, name } => {
                let (descriptor, site) = (known!(self.pointer(descriptor)?), Site { name: name.as_deref(), ..site });
                self.tracker.descriptor(&self.builder, descriptor, element.and_then(layouts).as_ref(), site)?;
            }
            Track::StackBlock { address, bytes } => {
                let (address, bytes) = (known!(self.pointer(address)?), known!(self.integer(bytes)?));
                self.tracker.stack_block(&self.builder, address, bytes, site)?;
            }
            Track::Stack { variable, element, bytes } => self.track_local(*variable, *element, bytes)?,
        }
        Ok(())
    }

    fn track_local(&mut self, variable: SymbolId, element: TypeId, bytes: &Expr) -> Spliced {
        let storage = *known!(self.origins.addresses.get(&variable));
        if let Some(next) = behind(storage) {
            next.receive(&self.builder, storage);
        }
        let (address, bytes) = (known!(storage.scalar()).into_pointer_value(), known!(self.integer(bytes)?));
        let (element, site) = ((self.layouts)(element), site_of_variable(self.unit, variable));
        Ok(self.tracker.stack(&self.builder, address, bytes, element.as_ref(), site)?)
    }

    pub(super) fn track_static(&mut self, &TrackedStatic { variable }: &TrackedStatic) {
        let storage = self.origins.addresses.get(&variable).filter(|storage| storage.ty().is_ordinary_pointer());
        let layout = (self.layouts)(self.unit.symbols[variable].ty);
        if let Some((global, layout)) = storage.and_then(|storage| storage.global()).zip(layout) {
            self.tracker.global(global, &layout, site_of_variable(self.unit, variable));
        }
    }
}
