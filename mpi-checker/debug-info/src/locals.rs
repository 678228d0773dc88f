//! The variable on the stack that a buffer lies in.

use gimli::constants::*;
use typeart_layout::{self as layout, Language};

use crate::heap::MOST_STEPS;
use crate::pointers::Search;
use crate::site::Variable;
use crate::stack::Stack;
use crate::statements::Statement;
use crate::types::{Shape, Types, array_layout};
use crate::{Description, Question, Record, Storage, View, passed};

/// A variable that holds the buffer's address.
struct Slot {
    variable: &'static Variable,
    start: usize,
    layout: layout::Type,
    /// `None` if it is out of scope.
    level: Option<usize>,
}

pub fn find(stack: &mut Stack, types: &mut Types, question: Question) -> Option<Record> {
    let address = question.address;
    let frame = stack.frames.iter().position(|(frame, _)| frame.stack.contains(&address))?;
    let room = stack.frames[frame].0.stack.clone();
    let slots = slots(stack, types, frame, address);
    let is_named = |slot: &&Slot| slot.level.is_some() && stack.naming(slot.variable.name, slot.level).is_some();
    let in_scope = || slots.iter().filter(|slot| slot.level.is_some());
    let named = in_scope().find(is_named);
    let chief = named.or(in_scope().next());

    let lowest = slots.iter().map(|slot| slot.start).min().unwrap_or(address);
    let mut search = Search::new(stack, types, question.heap, lowest..address + 1, MOST_STEPS);
    search.add_frames();
    if named.is_none() {
        search.follow(false);
    }
    let chief = chief.filter(|chief| !passes_another(&mut search, chief));
    let Some(chief) = chief.filter(|chief| is_alive(&search, chief, named.is_some(), question)) else {
        return by_pointer(&search, address, room.end);
    };

    // The optimiser merges the calls of two blocks into one, which then belongs to the variables of both.
    let is_optimised = search.stack.frames[frame].1?.is_optimised;
    let sharing = slots.iter().filter(|slot| !std::ptr::eq(*slot, chief) && (is_optimised || slot.level.is_some()));
    let sharing: Vec<&Slot> = std::iter::once(chief).chain(sharing).collect();
    let base = sharing.iter().map(|slot| slot.start).min()?;
    let end = sharing.iter().map(|slot| slot.start + slot.layout.size() as usize).max()?;
    let mut views = Vec::new();
    for slot in sharing {
        let view = View { offset: slot.start - base, count: Some(1), element: slot.layout.clone() };
        views.extend((!views.contains(&view)).then_some(view));
    }
    let named_in = search.stack.naming(chief.variable.name, chief.level);
    passed::add_views(&mut search, named_in, question, base, &mut views);
    let description = Description {
        views,
        name: chief.variable.name.into(),
        place: chief.variable.entry.place(DW_AT_decl_file, DW_AT_decl_line),
        storage: Storage::Stack,
        language: search.stack.scopes[chief.level?].1.language,
        is_constant: false,
    };
    Some(Record { base, bytes: end - base, description })
}

/// Those of inner blocks first.
fn slots(stack: &mut Stack, types: &mut Types, frame: usize, address: usize) -> Vec<Slot> {
    let Some(site) = stack.frames[frame].1 else { return Vec::new() };
    let first = stack.scopes.iter().position(|&(position, _)| position == frame).unwrap_or(0);
    let levels = (first..).zip(&site.scopes);
    let in_scope = levels.flat_map(|(level, scope)| scope.variables.iter().rev().map(move |it| (it, Some(level))));
    let room = stack.frames[frame].0.stack.clone();
    let slot = |(variable, level): (&'static Variable, Option<usize>)| {
        let language = stack.scopes[level.unwrap_or(first)].1.language;
        // The dummy of an inlined procedure only refers to its caller's variable.
        if language == Language::Fortran && variable.is_parameter() {
            return None;
        }
        let start = stack.address_of(&variable.entry, variable.location?, frame)?;
        let ty = (room.start..=address).contains(&start).then(|| types.of(&variable.entry, language))?;
        let layout = ty.layout.clone().or_else(|| match &ty.shape {
            Shape::Array { element, entry } if level.is_some() => {
                array_layout(entry, element, language, &mut |bound| stack.bound(entry, bound, frame))
            }
            _ => None,
        })?;
        let holds_it = (address - start..room.end - start).contains(&(layout.size() as usize).checked_sub(1)?);
        holds_it.then_some(Slot { variable, start, layout, level })
    };
    in_scope.chain(site.out_of_scope.iter().map(|variable| (variable, None))).filter_map(slot).collect()
}

/// Whether the argument is the address of another variable, such as the copy that an inlined function has of a parameter.
fn passes_another(search: &mut Search, slot: &Slot) -> bool {
    let name = search.stack.statement(0).and_then(Statement::address_taken).filter(|&name| name != slot.variable.name);
    let scope = search.stack.scopes[0].1;
    let other = name.and_then(|name| scope.variables.iter().rfind(|variable| variable.name == name));
    // It may be a reference.
    other.is_some_and(|other| !matches!(search.types.of(&other.entry, scope.language).shape, Shape::Pointer(_)))
}

/// Until an optimised function first uses a variable, its slot may hold a temporary, which debug information omits.
fn is_alive(search: &Search, slot: &Slot, is_named: bool, question: Question) -> bool {
    let Some((frame, scope)) = slot.level.map(|level| search.stack.scopes[level]) else { return false };
    let is_optimised = search.stack.frames[frame].1.is_some_and(|site| site.is_optimised);
    let is_sure = !is_optimised || !scope.has_temporaries || scope.has_used(slot.variable);
    // A parameter may have been given a temporary.
    let pointed = search
        .claims
        .iter()
        .filter(|claim| claim.trail.named_in.is_some() && !claim.trail.is_parameter)
        .filter_map(|claim| claim.element?.layout.as_ref());
    let is_pointed_at = pointed.into_iter().any(|element| element == slot.layout.innermost().0);
    // Nothing is received into the value of an expression.
    is_sure || is_pointed_at || if scope.statement.is_some() { is_named } else { question.is_written }
}

/// No variable is known, but what the call passes has a type. The frame's end bounds the buffer.
fn by_pointer(search: &Search, address: usize, end: usize) -> Option<Record> {
    let passed = || search.claims.iter().filter(|claim| claim.start == address && claim.trail.named_in.is_some());
    let chief = passed().find(|claim| claim.element.is_some() && !claim.trail.is_dummy)?;
    let mut views = Vec::new();
    for element in passed().filter_map(|claim| claim.element?.layout.clone()) {
        let view = View { offset: 0, count: Some(1), element };
        views.extend((!views.contains(&view)).then_some(view));
    }
    let (name, language) = (search.name_of(chief.trail), chief.trail.language);
    let description = Description { views, name, place: None, storage: Storage::Stack, language, is_constant: false };
    Some(Record { base: address, bytes: end - address, description })
}
