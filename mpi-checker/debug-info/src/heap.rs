//! The type of a heap block, from the pointers to it.
//!
//! A pointer counts if it cannot be stale: it owns the block, or a call on the stack names it. The block then has the
//! types of all pointers to it. One that the program keeps a `void *` or `char *` to is a workspace, and has none.

use std::ops::Range;

use typeart_layout::{Language, Shape, Type};

use crate::pointers::{Claim, Search};
use crate::stack::Stack;
use crate::statements::Statement;
use crate::{DebugInfo, Description, Question, Record, Storage, View, passed, statics};

/// How many objects one search looks at.
pub const MOST_STEPS: usize = 100_000;
/// How many all searches together look at beyond what the calls name, which bounds their time to about a second.
const MOST_STEPS_AT_LARGE: usize = 4_000_000;

pub fn find(info: &mut DebugInfo, stack: &mut Stack, question: Question, block: Range<usize>) -> Option<Record> {
    stack.scopes.first()?;
    let mut search = Search::new(stack, &mut info.types, question.heap, block.start..question.address + 1, MOST_STEPS);
    search.room = block.end;
    search.add_frames();
    statics::add_roots(&mut search, false);
    search.follow(false);
    if search.claims.iter().all(|claim| claim.trail.named_in != Some(0))
        && let Some((name, element)) = passed::by_declaration(&mut search, question)
    {
        let trail = search.root(name, Some(0), search.stack.scopes[0].1.language);
        search.claims.push(Claim { start: question.address, element: Some(element), end: None, trail });
    }
    let is_settled = |claim: &Claim| claim.trail.named_in.is_some() && !claim.trail.is_parameter;
    let has_type = |claim: &Claim| claim.trail.named_in.is_some() && claim.element.is_some() && !claim.trail.is_dummy;
    // A container may know that a base class is part of something larger.
    let may_be_base = |claim: &Claim| question.is_mixed && claim.trail.language == Language::Cxx && !claim.trail.owns;
    if !search.claims.iter().any(|claim| (is_settled(claim) || has_type(claim)) && !may_be_base(claim))
        && info.steps_taken < MOST_STEPS_AT_LARGE
    {
        statics::add_roots(&mut search, true);
        search.follow(true);
        info.steps_taken += MOST_STEPS - search.steps_left;
    }

    let lost = passed::without_value(&mut search, question);
    let lost_further_out = passed::without_value_further_out(&mut search);

    let lost_layouts: Vec<&Type> = lost.iter().flatten().filter_map(|ty| ty.layout.as_ref()).collect();
    // Code that we cannot see into may have freed what it was given, and got the same address again.
    let unbroken = search.stack.unbroken_scopes();
    let is_copied =
        |claim: &Claim| lost_further_out.iter().any(|ty| claim.element.is_some_and(|own| own.layout == ty.layout));
    let is_trusted = |claim: &&Claim| {
        let is_lost_type = claim.element.and_then(|it| it.layout.as_ref()).is_some_and(|it| lost_layouts.contains(&it));
        // A member that no call names may dangle. It counts if an accessor can return it, or a caller may have passed a copy.
        let is_returned = claim.trail.is_within_reach && claim.start == question.address;
        let is_meant = claim.trail.is_named_itself || is_returned || is_copied(claim);
        let is_named = is_meant && claim.trail.named_in.is_some_and(|level| level < unbroken);
        let is_owner = claim.trail.owns && (!claim.trail.may_lag || claim.trail.named_in.is_some() || is_copied(claim));
        !claim.trail.is_dummy && (is_owner || is_named || is_lost_type)
    };
    let trusted = || search.claims.iter().filter(is_trusted);
    let candidates = trusted().filter(|claim| claim.element.is_some() || !claim.trail.is_parameter);
    let chief =
        candidates.min_by_key(|claim| (claim.element.is_none(), !claim.trail.owns, claim.trail.is_parameter))?;

    // A parameter only passes a pointer on.
    let kept = search.claims.iter().filter(|claim| claim.element.is_none() && !claim.trail.is_parameter);
    let kept_in = kept.map(|claim| claim.trail.named_in.unwrap_or(usize::MAX)).min();
    let typed_in = trusted().filter(|claim| claim.element.is_some()).filter_map(|claim| claim.trail.named_in).min();
    // After a cast on the way, the program means another type than its variable has.
    let call = search.stack.scopes[0].1.statement.as_ref();
    let is_converted =
        (0..=typed_in.unwrap_or(0)).filter_map(|level| search.stack.statement(level)).any(Statement::converts)
            || call.is_some_and(|call| call.gives_type_to(question.procedure, question.argument));
    let is_doubtful =
        !chief.trail.owns && !chief.trail.is_named_itself && chief.trail.named_in.is_some() && !is_copied(chief);
    let is_passed_on = |claim: &Claim| claim.trail.is_parameter && claim.element.is_none();
    let is_workspace = is_converted
        || chief.trail.language == Language::Fortran && search.stack.has_gap_below(typed_in)
        || is_doubtful && search.claims.iter().any(is_passed_on)
        || lost.iter().any(Option::is_none)
        || kept_in.is_some_and(|kept| typed_in.is_none_or(|typed| kept <= typed));

    let mut views = Vec::new();
    if !is_workspace && chief.element.is_some() {
        let others = search.claims.iter().filter(|claim| !std::ptr::eq(*claim, chief));
        let own = std::iter::once(chief).chain(others).map(|claim| views_of(claim, &block, question));
        let own: Vec<Vec<View>> = own.collect();
        let covers = |view: &View| {
            view.count.is_none() || question.address - block.start < view.offset + view.element.size() as usize
        };
        let is_covered =
            search.claims.iter().filter(is_trusted).any(|it| views_of(it, &block, question).iter().any(covers));
        let lost =
            lost_layouts.iter().map(|&it| view_around(question.address - block.start, it.clone(), question.is_mixed));
        // The program may have carved further arrays out of the block.
        let later = search
            .later
            .iter()
            .filter(|(_, ty)| !question.is_mixed && ty.layout != chief.element.and_then(|it| it.layout.clone()));
        let later = later.filter_map(|(start, ty)| {
            Some(View { offset: start - block.start, count: None, element: ty.layout.clone()? })
        });
        for view in own.into_iter().flatten().chain(lost).chain(later).filter(|_| is_covered) {
            views.extend((!views.contains(&view)).then_some(view));
        }
    }
    // The optimiser does not store a size that nothing reads.
    let may_be_longer = search.stack.scopes.iter().any(|(_, scope)| scope.may_have_added());
    let vectors = trusted().filter(|claim| claim.start == block.start && !(claim.trail.may_lag && may_be_longer));
    let vector_ends = vectors.filter_map(|claim| claim.end);
    let end = vector_ends.max().map_or(block.end, |end| end.min(block.end));
    let (name, language) = (search.name_of(chief.trail), chief.trail.language);
    let description = Description { views, name, place: None, storage: Storage::Heap, language, is_constant: false };
    Some(Record { base: block.start, bytes: end - block.start, description })
}

/// The whole block as such elements, or only the one at `offset`.
fn view_around(offset: usize, element: Type, is_alone: bool) -> View {
    match is_alone {
        true => View { offset, count: Some(1), element },
        false => View { offset: offset % element.size() as usize, count: None, element },
    }
}

fn views_of(claim: &Claim, block: &Range<usize>, question: Question) -> Vec<View> {
    let Some(element) = claim.element.and_then(|ty| ty.layout.clone()) else { return Vec::new() };
    let (offset, size) = (claim.start - block.start, element.size() as usize);
    let divides = offset.is_multiple_of(size) && block.len().is_multiple_of(size);
    let Shape::Record(record) = element.shape() else {
        return vec![view_around(offset, element, question.is_mixed && !claim.trail.owns)];
    };
    let trailing = element.open_end().filter(|end| end.element.size() > 0);
    // Behind the first struct lie more of them, or a payload that it is the header of.
    let is_array = (claim.trail.owns && offset == 0)
        || claim.trail.is_indexed
        || !question.is_single && question.address - claim.start < size;
    let is_array = is_array && divides && !claim.trail.is_polymorphic && !trailing.is_some_and(|end| end.flexible);
    // A derived class puts its members into the padding that ends its base.
    let last_end = record.members.iter().map(|member| (member.offset + member.ty.size()) as usize).max();
    let is_behind_members = (last_end.unwrap_or(0)..size).contains(&(question.address - claim.start));
    if claim.trail.language == Language::Cxx && !is_array && trailing.is_none() && is_behind_members {
        return Vec::new();
    }
    let trailing = trailing.filter(|_| !claim.trail.owns);
    let trailing =
        trailing.map(|end| View { offset: offset + end.offset as usize, count: None, element: end.element.clone() });
    let own =
        if is_array { View { offset: 0, count: None, element } } else { View { offset, count: Some(1), element } };
    std::iter::once(own).chain(trailing).collect()
}
