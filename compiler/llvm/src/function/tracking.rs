//! Hands the tracking statements to the tracker.

use inkwell::values::{IntValue, PointerValue};
use rustc_hash::FxHashSet;
use typeart_asr::{Body, Expr, Location, Stmt, StmtKind, SymbolId, Track, TypeId, Visitor, Walk};
use typeart_llvm_tracking::Site;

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

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn track(&mut self, track: &'a Track, location: Location) {
        self.flow.keep_open();
        let (builder, site) = (self.ir.builder, self.shared.site(location));
        ir::built(match track {
            Track::Heap { address, bytes, element, name } => {
                let (address, bytes, element) =
                    (self.pointer(address), self.count(bytes), element.and_then(|ty| self.layout(ty)));
                self.shared.tracker().heap(
                    builder,
                    address,
                    bytes,
                    element.as_ref(),
                    Site { name: name.as_deref(), ..site },
                )
            }
            Track::HeapString { address } => {
                let address = self.pointer(address);
                self.shared.tracker().heap_string(builder, address, site)
            }
            Track::Free { address } => {
                let address = self.pointer(address);
                self.shared.tracker().free(builder, address, site)
            }
            Track::Unmap { address, bytes } => {
                let (address, bytes) = (self.pointer(address), self.count(bytes));
                self.shared.tracker().unmap(builder, address, bytes, site)
            }
            Track::BeforeReallocate { old } => {
                let old = self.pointer(old);
                self.shared.tracker().before_reallocate(builder, old)
            }
            Track::Reallocated { old, new, bytes, element } => {
                let (old, new, bytes) = (self.pointer(old), self.pointer(new), self.count(bytes));
                let element = element.and_then(|ty| self.layout(ty));
                self.shared.tracker().reallocated(builder, old, new, bytes, element.as_ref(), site)
            }
            Track::Hold { address, element, single } => {
                let (address, Some(element)) = (self.pointer(address), self.layout(*element)) else { return };
                let tracker = self.shared.tracker();
                if *single {
                    tracker.hold_header(builder, address, &element, site)
                } else {
                    tracker.hold(builder, address, &element, site)
                }
            }
            Track::HoldStored { slot, element } => {
                let (slot, Some(element)) = (self.pointer(slot), self.layout(*element)) else { return };
                self.shared.tracker().hold_stored(builder, slot, &element, site)
            }
            Track::Construct { address, bytes, element } => {
                let (address, bytes, Some(element)) = (self.pointer(address), self.count(bytes), self.layout(*element))
                else {
                    return;
                };
                self.shared.tracker().construct(builder, address, bytes, &element, site)
            }
            Track::Descriptor { descriptor, element, name } => {
                let (descriptor, element) = (self.pointer(descriptor), element.and_then(|ty| self.layout(ty)));
                self.shared.tracker().descriptor(
                    builder,
                    descriptor,
                    element.as_ref(),
                    Site { name: name.as_deref(), ..site },
                )
            }
            Track::Stack { variable, element, bytes } => {
                let address = self.local(*variable).address.pointer.into_pointer_value();
                let (bytes, element, site) =
                    (self.count(bytes), self.layout(*element), self.shared.variable_site(*variable));
                self.shared.tracker().stack(builder, address, bytes, element.as_ref(), site)
            }
            Track::StackBlock { address, bytes } => {
                let (address, bytes) = (self.pointer(address), self.count(bytes));
                self.shared.tracker().stack_block(builder, address, bytes, site)
            }
        });
    }

    fn pointer(&mut self, address: &'a Expr) -> PointerValue<'ctx> {
        self.scalar(address).into_pointer_value()
    }

    fn count(&mut self, bytes: &'a Expr) -> IntValue<'ctx> {
        self.scalar(bytes).into_int_value()
    }

    fn layout(&mut self, ty: TypeId) -> Option<typeart_layout::Type> {
        (self.shared.layouts)(ty)
    }
}
