//! Indexing where the array's length is known.

use typeart_asr::*;
use typeart_behaviours::{Site, Usage};

use crate::inspect::{container, containers, outermost, overlaps};

/// The length of the array that `element` is one of, if it can be trusted. `declared` is that of a variable-length array.
pub fn length(site: &Site, element: &Place, declared: Option<&Expr>) -> Option<Expr> {
    let PlaceKind::Element(array, _) = &element.kind else { return None };
    let Type::Array { length, .. } = site.types[array.ty] else { return None };
    let is_local = |place: &Place| match place.kind {
        PlaceKind::Variable(variable) => matches!(site.symbols[variable].kind, SymbolKind::Local(_)),
        _ => false,
    };
    let Some(length) = length else { return declared.filter(|_| is_local(array)).cloned() };
    let is_behind_pointer = matches!(outermost(array).kind, PlaceKind::Deref { .. });
    let runs_on = match array.kind {
        PlaceKind::Member(..) => length == 0 || is_behind_pointer && is_trailing(site.types, array),
        // A stand-in for a length that the linker or a cast's author knows.
        PlaceKind::Variable(variable) => length <= 1 && site.symbols[variable].linking().is_some_and(is_exported),
        PlaceKind::Deref { .. } => length <= 1,
        _ => false,
    };
    (!runs_on).then(|| site.long(length.cast_signed()))
}

fn is_exported(linking: &Linking) -> bool {
    linking.linkage.is_exported()
}

/// Whether the member ends its outermost record, and so may go on in a larger block.
fn is_trailing(types: &TypeTable, member: &Place) -> bool {
    containers(member).all(|place| match &place.kind {
        PlaceKind::Member(record, field) => {
            overlaps(types, record.ty) || *field as usize + 1 == types.fields(record.ty).len()
        }
        _ => container(place).is_none(),
    })
}

/// Returns whether a check was needed.
pub fn check(site: &mut Site, element: &mut Place, length: Expr, usage: Usage, recover: bool) -> bool {
    let PlaceKind::Element(array, index) = &mut element.kind else { return false };
    let spare = i128::from(usage == Usage::Address);
    if index.integer_value().zip(length.integer_value()).is_some_and(|(at, length)| (0..length + spare).contains(&at)) {
        return false;
    }
    let index = site.keep(index);
    let relation = if usage == Usage::Address { Relation::Greater } else { Relation::GreaterOrEqual };
    let outside = site.compare(index.clone().converted(site.size_type()), relation, length.clone());
    let name = name(site, array);
    let report = site.report_index(&index, &length, &name, recover);
    site.before(site.only_if(outside, vec![report]));
    true
}

/// `grid`, `grid[]`, `cell.flux`, `cell->flux`; what has no name is left out.
fn name(site: &Site, place: &Place) -> String {
    let row_of = |whole: String| if whole.is_empty() { whole } else { whole + "[]" };
    match &place.kind {
        PlaceKind::Variable(variable) => match &site.symbols[*variable] {
            Symbol { kind: SymbolKind::Local(Local { origin: Origin::Temporary, .. }), .. } => String::new(),
            Symbol { kind: SymbolKind::Static(Static { origin: Origin::String, .. }), .. } => String::new(),
            Symbol { name, .. } => name.clone(),
        },
        PlaceKind::Element(array, _) => row_of(name(site, array)),
        PlaceKind::Deref { pointer, .. } => row_of(pointer_name(site, pointer)),
        PlaceKind::Member(record, field) => {
            let (whole, joint) = match &record.kind {
                PlaceKind::Deref { pointer, .. } => (pointer_name(site, pointer), "->"),
                _ => (name(site, record), "."),
            };
            let field = &site.types.fields(record.ty)[*field as usize].name;
            if whole.is_empty() || field.is_empty() { whole + field } else { format!("{whole}{joint}{field}") }
        }
        _ => String::new(),
    }
}

fn pointer_name(site: &Site, pointer: &Expr) -> String {
    match &pointer.kind {
        ExprKind::Load(place) => name(site, place),
        // The pointer's own check has moved it into a temporary.
        ExprKind::Block { block, .. }
            if let Some(StmtKind::Evaluate(first)) = block.statements.first().map(|first| &first.kind)
                && let ExprKind::Assign { value, .. } = &first.kind
                && value.ty == pointer.ty =>
        {
            pointer_name(site, value)
        }
        ExprKind::PointerOffset { pointer, .. } | ExprKind::Block { result: Some(pointer), .. } => {
            pointer_name(site, pointer)
        }
        _ => String::new(),
    }
}

/// Makes `array[index]` into `*(&array[0] + index)`, which promises no more about the memory.
pub fn decay(site: &mut Site, element: &mut Place) {
    let PlaceKind::Element(array, index) = &element.kind else { return };
    let own_align = site.types.align_of(element.ty);
    let (mut is_packed, mut may_alias) = (false, false);
    for place in containers(array) {
        is_packed |= site.types.align_of(place.ty) < own_align;
        may_alias |= overlaps(site.types, place.ty);
        match &place.kind {
            PlaceKind::Deref { align, may_alias: aliases, .. } => {
                (is_packed, may_alias) = (is_packed || align.is_some(), may_alias || *aliases);
            }
            PlaceKind::Member(record, field) => {
                is_packed |= !site.types.fields(record.ty)[*field as usize].offset.is_multiple_of(own_align.into());
            }
            _ => {}
        }
    }
    let start = Expr::new(ExprKind::Decay(array.clone()), site.types.pointer_to(element.ty), element.location);
    element.kind =
        PlaceKind::Deref { pointer: site.offset(start, index.clone()), align: is_packed.then_some(1), may_alias };
}
