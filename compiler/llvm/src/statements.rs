//! Hands ASR's tracking statements to the tracker, on plain LLVM values, so that both routes share it.

use inkwell::builder::{Builder, BuilderError};
use inkwell::module::Module;
use inkwell::values::BasicValueEnum;
use typeart_asr::{Expr, Language, Location, Origin, SymbolId, Track, Unit};
use typeart_llvm_tracking::{Site, Tracker};

use crate::Layouts;
use crate::tracking::{is_constant, origin};

pub fn tracker<'m, 'ctx>(module: &'m Module<'ctx>, unit: &Unit) -> Tracker<'m, 'ctx> {
    let language = match unit.settings.language {
        Language::C => typeart_layout::Language::C,
        Language::Cxx => typeart_layout::Language::Cxx,
        Language::Fortran => typeart_layout::Language::Fortran,
    };
    Tracker::new(module, language)
}

pub fn site(unit: &Unit, location: Location) -> Site<'_> {
    let file = unit.files.get(location.file).map_or("", |file| &file.path);
    Site { file, line: location.line, column: location.column, name: None, constant: false }
}

pub fn variable_site(unit: &Unit, variable: SymbolId) -> Site<'_> {
    let symbol = &unit.symbols[variable];
    let name = (origin(symbol) == Some(Origin::Declared) && !symbol.name.is_empty()).then_some(&*symbol.name);
    Site { name, constant: is_constant(symbol), ..site(unit, symbol.location) }
}

/// What must be evaluated for a statement, in this order.
pub fn operands(track: &Track) -> Vec<&Expr> {
    match track {
        Track::HeapString { address }
        | Track::Free { address }
        | Track::BeforeReallocate { old: address }
        | Track::Hold { address, .. }
        | Track::HoldStored { slot: address, .. }
        | Track::Descriptor { descriptor: address, .. } => vec![address],
        Track::Heap { address, bytes, .. }
        | Track::Unmap { address, bytes }
        | Track::Construct { address, bytes, .. }
        | Track::StackBlock { address, bytes } => vec![address, bytes],
        Track::Reallocated { old, new, bytes, .. } => vec![old, new, bytes],
        Track::Stack { bytes, .. } => vec![bytes],
    }
}

pub struct Statement<'a, 'ctx> {
    pub track: &'a Track,
    pub location: Location,
    /// Those of its [`operands`]; for [`Track::Stack`], after the variable's address.
    pub values: &'a [BasicValueEnum<'ctx>],
}

/// Emits the statement at the builder's position.
pub fn emit<'ctx>(
    tracker: &mut Tracker<'_, 'ctx>,
    builder: &Builder<'ctx>,
    unit: &Unit,
    layouts: &Layouts<'_>,
    Statement { track, location, values }: Statement<'_, 'ctx>,
) -> Result<(), BuilderError> {
    let (address, site) = (values[0].into_pointer_value(), site(unit, location));
    let bytes = || values[values.len() - 1].into_int_value();
    match track {
        Track::Heap { element, name, .. } => {
            let site = Site { name: name.as_deref(), ..site };
            tracker.heap(builder, address, bytes(), element.and_then(layouts).as_ref(), site)
        }
        Track::HeapString { .. } => tracker.heap_string(builder, address, site),
        Track::Free { .. } => tracker.free(builder, address, site),
        Track::Unmap { .. } => tracker.unmap(builder, address, bytes(), site),
        Track::BeforeReallocate { .. } => tracker.before_reallocate(builder, address),
        Track::Reallocated { element, .. } => {
            let (new, element) = (values[1].into_pointer_value(), element.and_then(layouts));
            tracker.reallocated(builder, address, new, bytes(), element.as_ref(), site)
        }
        Track::Hold { element, single: true, .. } => {
            layouts(*element).map_or(Ok(()), |element| tracker.hold_header(builder, address, &element, site))
        }
        Track::Hold { element, single: false, .. } => {
            layouts(*element).map_or(Ok(()), |element| tracker.hold(builder, address, &element, site))
        }
        Track::HoldStored { element, .. } => {
            layouts(*element).map_or(Ok(()), |element| tracker.hold_stored(builder, address, &element, site))
        }
        Track::Construct { element, .. } => {
            layouts(*element).map_or(Ok(()), |element| tracker.construct(builder, address, bytes(), &element, site))
        }
        Track::Descriptor { element, name, .. } => {
            let site = Site { name: name.as_deref(), ..site };
            tracker.descriptor(builder, address, element.and_then(layouts).as_ref(), site)
        }
        Track::Stack { variable, element, .. } => {
            tracker.stack(builder, address, bytes(), layouts(*element).as_ref(), variable_site(unit, *variable))
        }
        Track::StackBlock { .. } => tracker.stack_block(builder, address, bytes(), site),
    }
}
