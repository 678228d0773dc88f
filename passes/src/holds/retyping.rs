//! The ways in which a program comes to hold memory under a new type. Each function gives that type.

use typeart_asr::*;

use crate::inspect::{
    container, containers, held_element, is_pointer, overlaps, points_into_variable, source_conversion, unconverted,
};

/// By a conversion: `(double *)buffer`.
pub fn converted_to(types: &TypeTable, pointer: &Expr) -> Option<TypeId> {
    let element = held_element(types, pointer.ty).filter(|_| matches!(pointer.kind, ExprKind::Convert(_)))?;
    let origin = unconverted(types, pointer);
    let is_from_integer = matches!(origin.kind, ExprKind::Convert(_));
    let is_known =
        !is_from_integer && held_element(types, origin.ty).is_some_and(|known| includes(types, known, element));
    let is_carved = || held_element(types, origin.ty).is_some() && is_at_variable_offset(types, origin);
    (!is_known && (!points_into_variable(types, origin) || is_carved())).then_some(element)
}

/// Whether it reads `arena + top` or `&arena[top]`.
fn is_at_variable_offset(types: &TypeTable, pointer: &Expr) -> bool {
    match &unconverted(types, pointer).kind {
        ExprKind::PointerOffset { index, .. } => index.value.is_none(),
        ExprKind::AddressOf(place) => match &place.kind {
            PlaceKind::Element(_, index) => index.value.is_none(),
            PlaceKind::Deref { pointer, .. } => is_at_variable_offset(types, pointer),
            _ => false,
        },
        _ => false,
    }
}

/// By reading a pointer that may have been written as another: `either.as_doubles`, `*(double **)slot`.
pub fn punned_as(types: &TypeTable, place: &Place) -> Option<TypeId> {
    let element = held_element(types, place.ty)?;
    let is_punned = match &place.kind {
        PlaceKind::Deref { pointer, .. } => {
            matches!(pointer.kind, ExprKind::Convert(_)) && unconverted(types, pointer).ty != pointer.ty
        }
        _ => containers(place).filter_map(container).any(|whole| overlaps(types, whole.ty)),
    };
    is_punned.then_some(element)
}

/// By letting a callee store a pointer whose type it does not see: `allocate((void **)&field)`.
/// The destination of a copy always is such an argument, although a lifted unit shows no conversion there.
pub fn stored_through(types: &TypeTable, argument: &Expr, is_destination: bool) -> Option<TypeId> {
    let (from, to) = match is_destination {
        true => (unconverted(types, argument).ty, argument.ty),
        false => source_conversion(types, argument),
    };
    let element = held_element(types, types.pointee(from)?)?;
    // An array of pointers that is passed as `void *` is data, or about to be freed.
    let is_one_pointer = matches!(unconverted(types, argument).kind, ExprKind::AddressOf(_));
    (from != to && (is_pointer(types, types.pointee(to)?) || is_one_pointer)).then_some(element)
}

/// By copying objects of another type into it, which C lets heap memory take on: `memcpy(doubles, ints, n)`.
pub fn copied_as(types: &TypeTable, destination: &Expr, source: &Expr) -> Option<TypeId> {
    let (destination, source) = (unconverted(types, destination), unconverted(types, source));
    let (old, new) = (held_element(types, destination.ty)?, held_element(types, source.ty)?);
    (!includes(types, old, new) && !points_into_variable(types, destination)).then_some(new)
}

/// Whether memory that is held as `known` has nothing to learn from being held as `element`.
fn includes(types: &TypeTable, known: TypeId, element: TypeId) -> bool {
    let starts_with_it = || {
        let mut leading = types.fields(known).iter().filter(|field| field.offset == 0 || field.base);
        types.record(element).is_some() && leading.any(|field| includes(types, field.ty, element))
    };
    known == element || is_pointer(types, known) && is_pointer(types, element) || starts_with_it()
}
