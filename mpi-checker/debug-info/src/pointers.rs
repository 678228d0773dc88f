//! Searches the program's variables, and what they lead to, for the pointers that point at a buffer.

use std::collections::VecDeque;
use std::ops::Range;

use gimli::constants::*;
use rustc_hash::FxHashSet;
use typeart_layout::Language;

use crate::Heap;
use crate::containers::{self, Container};
use crate::dwarf::Expression;
use crate::memory::Memory;
use crate::site::Variable;
use crate::stack::Stack;
use crate::types::{Shape, Type, Types};

/// Of an array, so many elements are searched.
const MOST_ELEMENTS: usize = 1 << 14;

/// A pointer into the buffer's allocation, at or before the buffer.
pub struct Claim {
    pub start: usize,
    /// `None` for `void *`, and for pointers to bytes or to what is unknown.
    pub element: Option<&'static Type>,
    /// Where a `std::vector` that has the block to itself has its last element's end.
    pub end: Option<usize>,
    pub trail: Trail,
}

/// How the search has come to an object.
#[derive(Clone, Copy)]
pub struct Trail {
    /// The last name, as a position in [`Search::names`].
    name: usize,
    pub language: Language,
    /// The innermost scope whose call names something on the way.
    pub named_in: Option<usize>,
    /// A call has the last name, and not only an earlier one.
    pub is_named_itself: bool,
    /// The innermost call has the last name, or uses as a whole an object that leads here, as an accessor does.
    pub is_within_reach: bool,
    /// The call has a subscript behind the last name.
    pub is_indexed: bool,
    /// The object is a parameter itself.
    pub is_parameter: bool,
    /// It is a Fortran dummy without a descriptor. Old programs pass anything as `buf(*)`, so its type proves nothing.
    pub is_dummy: bool,
    /// The pointer is an allocatable or a container's own, so it is never stale.
    pub owns: bool,
    /// It lies in a local variable of optimised code, which need not be brought up to date while it is unused.
    pub may_lag: bool,
    /// Fortran's `CLASS`, or a C++ class with virtual functions: the object may be longer than its declared type.
    pub is_polymorphic: bool,
}

struct Objects {
    address: usize,
    ty: &'static Type,
    count: usize,
    trail: Trail,
}

pub struct Search<'a> {
    pub stack: &'a mut Stack,
    pub types: &'a mut Types,
    pub claims: Vec<Claim>,
    /// The pointers to numbers behind the buffer's start, up to `room`.
    pub later: Vec<(usize, &'static Type)>,
    pub room: usize,
    /// How many more objects may be looked at.
    pub steps_left: usize,
    heap: Heap<'a>,
    /// A pointer counts if it lies in this range.
    target: Range<usize>,
    /// Each with the position of the one before it.
    names: Vec<(Option<usize>, &'static str)>,
    seen: FxHashSet<(usize, usize)>,
    /// What the calls name is searched first.
    named: VecDeque<Objects>,
    others: VecDeque<Objects>,
}

impl<'a> Search<'a> {
    pub fn new(stack: &'a mut Stack, types: &'a mut Types, heap: Heap<'a>, target: Range<usize>, steps: usize) -> Self {
        let (claims, later, room, names, seen, named, others) = Default::default();
        Self { stack, types, claims, later, room, steps_left: steps, heap, target, names, seen, named, others }
    }

    /// Looks at the variables of all frames, without following their pointers yet.
    pub fn add_frames(&mut self) {
        for (level, (frame, scope)) in self.stack.scopes.clone().into_iter().enumerate() {
            for variable in &scope.variables {
                let location = variable.location.or_else(|| self.spilled_workspace(variable, level));
                let Some(location) = location else { continue };
                let Some(address) = self.stack.address_of(&variable.entry, location, frame) else { continue };
                let ty = self.types.of(&variable.entry, scope.language);
                if matches!(ty.shape, Shape::Record { .. }) && scope.is_unborn(variable) {
                    continue;
                }
                let mut trail = self.root(variable.name, Some(level), scope.language);
                trail.is_parameter = variable.is_parameter();
                // A Fortran dummy or automatic array, or a variable that an OpenMP region shares.
                let is_dummy = trail.is_parameter && scope.language == Language::Fortran;
                let is_own = !is_dummy && self.stack.frames[frame].0.stack.contains(&address);
                trail.may_lag = !trail.is_parameter && self.stack.frames[frame].1.is_some_and(|site| site.is_optimised);
                if !is_own && !matches!(ty.shape, Shape::Descriptor { .. }) {
                    self.claim(address, Some(ty), None, Trail { is_dummy, ..trail });
                }
                self.add(address, ty, trail);
            }
        }
    }

    /// GCC loses track of a pointer that it has put on the stack. The slot may hold another by now, but that does no
    /// harm for a pointer to bytes: it can only take a block's type away.
    fn spilled_workspace(&mut self, variable: &Variable, level: usize) -> Option<Expression> {
        let (frame, scope) = self.stack.scopes[level];
        scope.statement.as_ref().filter(|call| call.names(variable.name))?;
        let Shape::Pointer(target) = &self.types.of(&variable.entry, scope.language).shape else { return None };
        let element = target.as_ref().map(|target| self.types.get(target, scope.language));
        element.is_none_or(|element| element.size() == Some(1)).then_some(())?;
        variable.entry.earlier_slot(self.stack.frames[frame].1?.address)
    }

    pub fn root(&mut self, name: &'static str, owner: Option<usize>, language: Language) -> Trail {
        self.names.push((None, name));
        let named_in = self.stack.naming(name, owner);
        let (is_parameter, is_dummy, owns, may_lag, is_polymorphic) = Default::default();
        let is_indexed = self.is_indexed(name, named_in);
        Trail {
            name: self.names.len() - 1,
            language,
            named_in,
            is_named_itself: named_in.is_some(),
            is_within_reach: named_in == Some(0),
            is_indexed,
            is_parameter,
            is_dummy,
            owns,
            may_lag,
            is_polymorphic,
        }
    }

    pub fn add(&mut self, address: usize, ty: &'static Type, trail: Trail) {
        match ty.shape {
            Shape::Pointer(_) | Shape::Descriptor { .. } => self.visit(address, ty, trail),
            _ => self.queue(Objects { address, ty, count: 1, trail }),
        }
    }

    /// Follows the pointers that the calls name, or all.
    pub fn follow(&mut self, all: bool) {
        while let Some(objects) = self.named.pop_front().or_else(|| all.then(|| self.others.pop_front())?) {
            self.visit_each(objects);
        }
    }

    /// Such as `mesh.weights` or `blocks%u`.
    pub fn name_of(&self, trail: Trail) -> String {
        let steps = std::iter::successors(Some(self.names[trail.name]), |&(before, _)| Some(self.names[before?]));
        let mut names: Vec<_> = steps.map(|(_, name)| name).filter(|name| !matches!(*name, "" | "this")).collect();
        names.reverse();
        names.join(if trail.language == Language::Fortran { "%" } else { "." })
    }

    fn is_indexed(&self, name: &str, level: Option<usize>) -> bool {
        level.and_then(|level| self.stack.statement(level)).is_some_and(|it| it.indexes(name))
    }

    fn queue(&mut self, objects: Objects) {
        if objects.ty.has_pointers && self.seen.insert((objects.address, std::ptr::from_ref(objects.ty).addr())) {
            // A method names its object's members alone.
            let is_named = objects.trail.named_in.is_some() || self.names[objects.trail.name].1 == "this";
            if is_named { &mut self.named } else { &mut self.others }.push_back(objects);
        }
    }

    fn visit_each(&mut self, Objects { address, ty, count, trail }: Objects) {
        for index in 0..count.min(MOST_ELEMENTS).min(self.steps_left) {
            self.visit(address.wrapping_add(index.wrapping_mul(ty.size().unwrap_or(0))), ty, trail);
        }
    }

    fn visit(&mut self, address: usize, ty: &'static Type, trail: Trail) {
        if !ty.has_pointers || self.steps_left == 0 {
            return;
        }
        self.steps_left -= 1;
        match &ty.shape {
            Shape::Plain => {}
            Shape::Pointer(target) => {
                let Some(start) = self.stack.memory.word(address).filter(|&start| start != 0) else { return };
                let element = target.as_ref().map(|target| self.types.get(target, trail.language));
                let is_polymorphic = trail.is_polymorphic || element.is_some_and(Type::has_virtual_table);
                self.reach(start, element, Trail { is_polymorphic, ..trail });
            }
            Shape::Descriptor { element, entry } => {
                let Some(start) = self.stack.described(entry, DW_AT_data_location, address) else { return };
                let element = self.types.get(element, trail.language);
                self.reach(start, Some(element), Trail { owns: entry.own(DW_AT_allocated).is_some(), ..trail });
            }
            Shape::Array { element, .. } => {
                let count = ty.size().zip(element.size()).map_or(1, |(whole, one)| whole / one);
                self.visit_each(Objects { address, ty: element, count, trail: Trail { is_parameter: false, ..trail } });
            }
            // Fortran's `CLASS(*)`, whose data has no declared type.
            Shape::Record { .. } if trail.language == Language::Fortran && ty.member("_len").is_some() => {}
            Shape::Record { members, .. } => match containers::recognise(ty, self.types) {
                Some(container) => self.visit_container(address, container, Trail { owns: true, ..trail }),
                None => {
                    for member in members.iter().filter(|it| it.ty.has_pointers && !it.name.starts_with("_vptr")) {
                        let trail = self.into_member(trail, member.name);
                        self.visit(address.wrapping_add(member.offset), member.ty, trail);
                    }
                }
            },
        }
    }

    #[expect(clippy::wrong_self_convention, reason = "it is the trail that goes into the member")]
    fn into_member(&mut self, mut trail: Trail, name: &'static str) -> Trail {
        trail.is_parameter = false;
        trail.is_polymorphic = trail.language == Language::Fortran && name == "_data";
        // Such names are the compiler's and the standard library's.
        if name.is_empty() || trail.is_polymorphic || name.starts_with("_M_") || name.starts_with("__") {
            return trail;
        }
        let named_in = self.stack.naming_member(name);
        let is_passed_over =
            || self.stack.statement(0).is_some_and(|call| call.only_selects_from(self.names[trail.name].1));
        let is_within_reach = named_in == Some(0) || trail.is_within_reach && !is_passed_over();
        self.names.push((Some(trail.name), name));
        let is_indexed = self.is_indexed(name, named_in);
        let (is_named_itself, named_in) = (named_in.is_some(), named_in.into_iter().chain(trail.named_in).min());
        Trail {
            name: self.names.len() - 1,
            named_in,
            is_named_itself,
            is_within_reach,
            is_indexed,
            owns: false,
            ..trail
        }
    }

    fn visit_container(&mut self, address: usize, container: Container, trail: Trail) {
        let trail = Trail { is_parameter: false, ..trail };
        match container {
            Container::Vector { pointers, element } => {
                let [start, end, limit] = pointers.map(|offset| self.stack.memory.word(address.wrapping_add(offset)));
                let Some(start) = start.filter(|&start| start != 0) else { return };
                // Of a vector in registers, GCC may describe an end that is out of date.
                let end = end.filter(|_| !Memory::is_pieced(address));
                // A vector that is not constructed yet holds what was in its place before.
                let is_sound = |&end: &usize| start <= end && limit.is_none_or(|limit| end <= limit);
                if end.is_none_or(|end| is_sound(&end)) {
                    // An arena holds other things behind it.
                    let is_alone =
                        (self.heap)(start).is_some_and(|block| limit.is_none_or(|limit| block == (start..limit)));
                    self.claim(start, Some(element), end.filter(|_| is_alone), trail);
                    self.enter(start, Some(element), end, trail);
                }
            }
            Container::Nodes { first, links, value, element } => {
                let mut pending: Vec<_> = self.stack.memory.word(address.wrapping_add(first)).into_iter().collect();
                let mut seen = FxHashSet::default();
                while let Some(node) = pending.pop().filter(|_| self.steps_left > 0 && seen.len() < MOST_ELEMENTS) {
                    if (self.heap)(node).is_some_and(|block| block.start == node) && seen.insert(node) {
                        self.steps_left -= 1;
                        self.reach(node + value, Some(element), trail);
                        pending.extend(links.iter().filter_map(|link| self.stack.memory.word(node + link)));
                    }
                }
            }
        }
    }

    fn reach(&mut self, start: usize, element: Option<&'static Type>, trail: Trail) {
        self.claim(start, element, None, trail);
        self.enter(start, element, None, trail);
    }

    fn enter(&mut self, start: usize, element: Option<&'static Type>, end: Option<usize>, trail: Trail) {
        let Some(ty) = element.filter(|it| it.has_pointers && start != 0) else { return };
        let bytes =
            end.or_else(|| Some((self.heap)(start).filter(|block| block.start == start)?.end)).map(|end| end - start);
        // The standard library points at its nodes by their bases.
        let is_base =
            matches!(ty.shape, Shape::Record { name, .. } if name.starts_with('_') && name.ends_with("_base"));
        let count = match (bytes, ty.size()) {
            (Some(bytes), Some(size)) if bytes.is_multiple_of(size) && !trail.is_polymorphic && !is_base => {
                bytes / size
            }
            _ => 1,
        };
        let is_parameter = trail.is_parameter && matches!(ty.shape, Shape::Descriptor { .. });
        self.queue(Objects {
            address: start,
            ty,
            count,
            trail: Trail { is_parameter, owns: false, may_lag: false, ..trail },
        });
    }

    fn claim(&mut self, start: usize, ty: Option<&'static Type>, end: Option<usize>, trail: Trail) {
        if self.target.contains(&start) {
            self.claims.push(Claim { start, element: ty.and_then(typed_element), end, trail });
        } else if (self.target.end..self.room).contains(&start) {
            self.later
                .extend(ty.and_then(typed_element).filter(|it| matches!(it.shape, Shape::Plain)).map(|it| (start, it)));
        }
    }
}

/// The elements that a pointer to `ty` stands for, unless they are only storage.
pub fn typed_element(ty: &'static Type) -> Option<&'static Type> {
    let element = ty.innermost();
    element.layout.as_ref().is_some_and(|layout| layout.innermost().0.size() > 1).then_some(element)
}
