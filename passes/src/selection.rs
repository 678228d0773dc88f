//! Which variables are tracked, and why.

use typeart_asr::*;

use crate::Variable;
use crate::flow::Reach;
use crate::inspect::is_pointer;
use crate::manager::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Tracked: its address reaches this function of the target API.
    ReachesApi(SymbolId, Location),
    /// Tracked: its address goes where the filter cannot follow.
    Escapes(Escape, Location),
    /// Tracked, although it never reaches the target API: the call filter is off.
    Unfiltered,
    NeverReachesApi,
    AddressNotTaken,
    /// A pointer variable whose own address is not seen to reach the target API.
    Pointer,
    /// It takes no memory.
    Empty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    ExternalLinkage,
    /// To a function whose body is not in the unit, or as a variadic argument.
    Passed(SymbolId),
    PassedToUnknownCallee,
    ReturnedToUnknownCaller,
    CastToInteger,
    /// Into memory that other code can reach, or that is also used for other data than pointers.
    Stored,
    /// To an operation that the filter does not model.
    Operand,
}

impl Fate {
    pub fn is_tracked(self) -> bool {
        matches!(self, Self::ReachesApi(..) | Self::Escapes(..) | Self::Unfiltered)
    }
}

/// Decides the fate of a local, or of a static that the unit defines, and counts it. Returns whether it is tracked.
pub(crate) fn select(unit: &Unit, context: &mut Context, id: SymbolId) -> bool {
    let symbol = &unit.symbols[id];
    let (origin, on_stack) = match &symbol.kind {
        SymbolKind::Local(local) => (local.origin, true),
        SymbolKind::Static(data) => (data.origin, false),
        SymbolKind::Function(_) | SymbolKind::Label => return false,
    };
    if origin == Origin::Temporary {
        return false;
    }
    let settings = context.settings;
    let is_filtered_pointer = on_stack && settings.filter_pointer_alloca && is_pointer(&unit.types, symbol.ty);
    // Most strings are only printed, and nobody asks the runtime about those. But any pointer may be indexed.
    let is_filtered = (settings.call_filter || origin == Origin::String) && !settings.bounds;
    let fate = match context.flow(unit).reach(id) {
        _ if unit.types.size_of(symbol.ty) == Some(0) => Fate::Empty,
        None => Fate::AddressNotTaken,
        Some(Reach::Api(function, location)) => Fate::ReachesApi(function, location),
        Some(_) if is_filtered_pointer => Fate::Pointer,
        Some(Reach::Escapes(escape, location)) => Fate::Escapes(escape, location),
        Some(Reach::Nowhere) if is_filtered => Fate::NeverReachesApi,
        Some(Reach::Nowhere) => Fate::Unfiltered,
    };
    let statistics = &mut context.statistics;
    let list = match origin {
        Origin::String => &mut statistics.strings,
        _ if on_stack => &mut statistics.stack,
        _ => &mut statistics.globals,
    };
    list.push(Variable { symbol: id, fate });
    fate.is_tracked()
}
