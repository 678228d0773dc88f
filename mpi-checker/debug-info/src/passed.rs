//! The types that the function which makes the call may have for the buffer.

use gimli::constants::*;
use typeart_layout::{self as layout, Language};

use crate::pointers::{Claim, Search, typed_element};
use crate::types::{Shape, Type};
use crate::{Question, View};

/// What the call names, and the optimiser has left without a value: pointers, and Fortran's dummy arrays. Any of them
/// may be the buffer. If something else that the call names is seen to point at it, only a typed one can, and only
/// if it may stand in the buffer's argument.
///
/// Each is its type of element, or `None` for a local variable that may point to anything.
pub fn without_value(search: &mut Search, question: Question) -> Vec<Option<&'static Type>> {
    let Some(&(frame @ 0, scope)) = search.stack.scopes.first() else { return Vec::new() };
    let has_rival = search.claims.iter().any(|claim| claim.trail.named_in == Some(0));
    let argument = scope.statement.as_ref().and_then(|call| call.argument(question.procedure, question.argument));
    let is_buffer = |name: &str| {
        scope.language != Language::Fortran
            && scope.statement.is_some()
            && argument.is_none_or(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_').next() == Some(name))
    };
    let mut found = Vec::new();
    let text = search.stack.statement(0);
    for variable in Vec::from_iter(scope.variables.iter().filter(|it| text.is_none_or(|text| text.names(it.name)))) {
        let ty = search.types.of(&variable.entry, scope.language);
        let address = variable.location.and_then(|location| search.stack.address_of(&variable.entry, location, frame));
        let value = address.and_then(|address| search.stack.memory.word(address));
        let element = match &ty.shape {
            // In Fortran that may also be a Cray pointer's pointee.
            Shape::Array { .. }
                if address.is_none() && (variable.is_parameter() || scope.language == Language::Fortran) =>
            {
                Some(ty)
            }
            Shape::Descriptor { element, .. } if value.is_none() => Some(search.types.get(element, scope.language)),
            Shape::Pointer(target) if value.is_none() => target.as_ref().map(|it| search.types.get(it, scope.language)),
            // It may be a container.
            Shape::Record { .. } if ty.has_pointers && value.is_none() && scope.language == Language::Cxx => None,
            _ => continue,
        };
        let element = element.and_then(typed_element);
        let counts = match element {
            Some(_) => !has_rival || is_buffer(variable.name),
            None => !has_rival && !variable.is_parameter(),
        };
        found.extend(counts.then_some(element));
    }
    found
}

/// The types of element of the pointers and dummy arrays that the calls further out name, and that have no value.
pub fn without_value_further_out(search: &mut Search) -> Vec<&'static Type> {
    let mut found = Vec::new();
    for (frame, scope) in search.stack.scopes.clone().into_iter().skip(1) {
        for variable in
            scope.variables.iter().filter(|it| scope.statement.as_ref().is_some_and(|call| call.names(it.name)))
        {
            let address = variable.location.and_then(|it| search.stack.address_of(&variable.entry, it, frame));
            let ty = search.types.of(&variable.entry, scope.language);
            match &ty.shape {
                Shape::Pointer(Some(target)) if address.and_then(|it| search.stack.memory.word(it)).is_none() => {
                    found.extend(typed_element(search.types.get(target, scope.language)))
                }
                Shape::Array { .. } if address.is_none() && variable.is_parameter() => found.extend(typed_element(ty)),
                _ => {}
            }
        }
    }
    found
}

/// The variable that the call has as the buffer's argument, and the numbers that it points to by its declaration.
///
/// The optimiser may have merged the call with another, or the file may have changed since. So the statement must also
/// name the datatype: if the two do not match, it is at fault whatever ran.
pub fn by_declaration(search: &mut Search, question: Question) -> Option<(&'static str, &'static Type)> {
    let &(0, scope) = search.stack.scopes.first()? else { return None };
    let spelled = |name: &str| if scope.language == Language::Fortran { name.to_lowercase() } else { name.into() };
    scope.statement.as_ref().filter(|call| call.names(&spelled(question.datatype)))?;
    let spine = &search.stack.argument.as_ref()?.spine;
    let argument = ["(void*)", "(constvoid*)"].iter().find_map(|cast| spine.strip_prefix(cast)).unwrap_or(spine);
    let is_passed = |name: &str| {
        let behind = |prefix| argument.strip_prefix(prefix)?.strip_prefix(name);
        match (behind(""), behind("&"), behind("&(")) {
            _ if name.is_empty() => false,
            (Some(rest), ..) if scope.language == Language::Fortran => matches!(rest, "" | "()"),
            (Some(rest), ..) => matches!(rest, "" | ".data()" | ".get()") || rest.starts_with('+'),
            (_, rest, bracketed) => matches!(rest, Some(".front()" | "[]")) || bracketed == Some("[])"),
        }
    };
    let (name, ty) = match scope.variables.iter().rfind(|variable| is_passed(variable.name)) {
        Some(variable) => (variable.name, search.types.of(&variable.entry, scope.language)),
        None => {
            let this = scope.variables.iter().find(|it| it.name == "this" && scope.language == Language::Cxx)?;
            let Shape::Pointer(Some(class)) = &search.types.of(&this.entry, scope.language).shape else { return None };
            let Shape::Record { members, .. } = search.types.get(class, scope.language).shape else { return None };
            members.iter().find(|member| is_passed(member.name)).map(|member| (member.name, member.ty))?
        }
    };
    let element = match &ty.shape {
        Shape::Pointer(Some(element)) | Shape::Descriptor { element, .. } => search.types.get(element, scope.language),
        Shape::Record { name, entry, .. } if name.starts_with("vector<") || name.starts_with("unique_ptr<") => {
            let parameter = entry.children().into_iter().find(|it| it.tag() == DW_TAG_template_type_parameter)?;
            search.types.of(&parameter, scope.language)
        }
        _ => return None,
    };
    let is_number = |ty: &&Type| match ty.shape {
        Shape::Record { name, .. } => name.starts_with("complex<"),
        _ => matches!(ty.layout.as_ref().map(|it| it.shape()), Some(layout::Shape::Scalar(_))),
    };
    Some((name, typed_element(element).filter(is_number)?))
}

/// Adds the other types that the program may have put into a variable: old Fortran programs carve dummy arrays of all
/// types out of one, and C and C++ put objects into an arena.
pub fn add_views(search: &mut Search, named_in: Option<usize>, question: Question, base: usize, views: &mut Vec<View>) {
    let Some(language) = search.stack.scopes.first().map(|(_, scope)| scope.language) else { return };
    let (is_fortran, address) = (language == Language::Fortran, question.address);
    let is_named = named_in.is_some();
    if is_fortran && search.stack.has_gap_below(named_in) {
        return views.clear();
    }
    let mut lost = Vec::new();
    if is_fortran || !is_named || address > base {
        lost = without_value(search, question);
    }
    if is_fortran || !is_named {
        lost.extend(without_value_further_out(search).into_iter().map(Some));
    }
    if !is_fortran && !is_named && lost.iter().any(Option::is_none) {
        return views.clear();
    }
    // A cast of the variable itself makes no arena of it.
    let is_carved = |claim: &Claim| !is_named || claim.start > base && !claim.trail.is_parameter;
    let counts = |claim: &&Claim| {
        claim.trail.named_in.is_some() && if is_fortran { claim.trail.is_parameter } else { is_carved(claim) }
    };
    let seen = search.claims.iter().filter(counts).filter_map(|it| Some((it.start, it.element?)));
    let declared = views.clone();
    for (start, element) in seen.chain(lost.into_iter().flatten().map(|element| (address, element))) {
        let Some((element, size)) = element.layout.clone().zip(element.size()) else { continue };
        let view = View { offset: start.saturating_sub(base) % size, count: None, element };
        let is_new = declared.iter().all(|it| *it.element.innermost().0 != view.element) && !views.contains(&view);
        views.extend(is_new.then_some(view));
    }
}
