//! The types that the function which makes the call may have for the buffer.

use typeart_layout::Language;

use crate::View;
use crate::pointers::{Search, typed_element};
use crate::types::{Shape, Type};

/// What the call names, and the optimiser has left without a value: pointers, and Fortran's dummy arrays. Any of them
/// may be the buffer. Empty if something that the call names is seen to point at it.
///
/// Each is its type of element, or `None` for a local pointer to bytes.
pub fn without_value(search: &mut Search) -> Vec<Option<&'static Type>> {
    let Some(&(frame @ 0, scope)) = search.stack.scopes.first() else { return Vec::new() };
    if search.claims.iter().any(|claim| claim.trail.named_in == Some(0)) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for variable in scope.variables.iter().filter(|it| scope.statement.as_ref().is_none_or(|call| call.names(it.name)))
    {
        let ty = search.types.of(&variable.entry, scope.language);
        let address = variable.location.and_then(|location| search.stack.address_of(&variable.entry, location, frame));
        let value = address.and_then(|address| search.stack.memory.word(address));
        let element = match &ty.shape {
            Shape::Array { .. } if address.is_none() && variable.is_parameter() => Some(ty),
            Shape::Descriptor { element, .. } if value.is_none() => Some(search.types.get(element, scope.language)),
            Shape::Pointer(target) if value.is_none() => target.as_ref().map(|it| search.types.get(it, scope.language)),
            _ => continue,
        };
        let element = element.and_then(typed_element);
        found.extend((element.is_some() || !variable.is_parameter()).then_some(element));
    }
    found
}

/// Adds the types that Fortran's dummy arrays give a variable: old programs carve arrays of all types out of one.
pub fn add_views(search: &mut Search, address: usize, base: usize, views: &mut Vec<View>) {
    if search.stack.scopes.first().is_none_or(|(_, scope)| scope.language != Language::Fortran) {
        return;
    }
    let lost = without_value(search).into_iter().flatten().map(|element| (address, element));
    let dummies = search.claims.iter().filter(|claim| claim.trail.is_parameter && claim.trail.named_in == Some(0));
    let declared = views.clone();
    for (start, element) in dummies.filter_map(|claim| Some((claim.start, claim.element?))).chain(lost) {
        let Some((element, size)) = element.layout.clone().zip(element.size()) else { continue };
        let view = View { offset: start.saturating_sub(base) % size, count: None, element };
        let is_new = declared.iter().all(|it| *it.element.innermost().0 != view.element) && !views.contains(&view);
        views.extend(is_new.then_some(view));
    }
}
