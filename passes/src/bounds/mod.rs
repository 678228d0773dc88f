//! The pass `bounds`: a behaviour that checks each index against its array's length, or its pointer's allocation.
//!
//! ```text
//! row[i] = 0;      =>    row[({ if ((size_t)i >= 4) __typeart_array_fault(i, 4, "row"); i; })] = 0;
//! p[i] = 0;        =>    *({ if ((size_t)p + i * 8 - first >= count) {
//!                              (first, count) = __typeart_index_room(p, i, 8, 8);
//!                              if (count == 0) __typeart_index_fault(p, i, 8, 8);
//!                            }
//!                            p + i; }) = 0;
//! ```
//!
//! What a function remembers of a pointer can only let an index pass. A finding always rests on a fresh look-up.

mod arrays;
mod pointers;

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;
use typeart_behaviours::{Answer, Behaviour, Handler, Indexing, Outcome, Site, Usage, Variable};

use self::pointers::Room;
use crate::Error;
use crate::manager::Context;

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    // Flang has already made one offset of all subscripts, and moved pointers by the lower bounds.
    if unit.settings.language == Language::Fortran {
        return Ok(());
    }
    let from_calls = Rc::new(pointers::initialised_by_calls(unit));
    let bounds = Bounds { recover: context.settings.bounds_recover, count: Rc::default(), from_calls };
    let exempt = |function: &mut FunctionDefinition| is_exempt(&unit.symbols[function.symbol]);
    let order: FxHashMap<_, _> = unit.functions.iter().enumerate().map(|(at, it)| (it.symbol, at)).collect();
    let exempt: Vec<_> = unit.functions.extract_if(.., exempt).collect();
    typeart_behaviours::apply(unit, &[&bounds]).expect("these handlers raise no error");
    unit.functions.extend(exempt);
    unit.functions.sort_by_key(|function| order[&function.symbol]);
    context.statistics.index_checks = bounds.count.get();
    Ok(())
}

fn is_exempt(function: &Symbol) -> bool {
    let SymbolKind::Function(Function { traits, .. }) = &function.kind else { return false };
    traits.iter().any(|found| match found {
        FunctionTrait::Annotation(text) => text == "typeart_no_bounds",
        FunctionTrait::NoSanitize(name) => ["address", "bounds", "array-bounds", "all"].contains(&name.as_str()),
        _ => false,
    })
}

#[derive(Clone)]
struct Bounds {
    recover: bool,
    count: Rc<Cell<usize>>,
    from_calls: Rc<FxHashSet<SymbolId>>,
}

impl Bounds {
    fn handler(&self, own_size: Option<u64>, is_from_call: bool) -> Box<dyn Handler> {
        let (bounds, rooms) = (self.clone(), FxHashMap::default());
        Box::new(Checked { bounds, length: None, rooms, own_size, is_from_call })
    }
}

impl Behaviour for Bounds {
    fn claim(&self, variable: &Variable, types: &TypeTable) -> Option<Box<dyn Handler>> {
        let may_be_indexed = !matches!(types[variable.ty], Type::Bool | Type::Real(_));
        let own_size = types.pointee(variable.ty).and_then(|element| types.size_of(element));
        may_be_indexed.then(|| self.handler(own_size, self.from_calls.contains(&variable.symbol)))
    }

    fn claim_unnamed(&self) -> Option<Box<dyn Handler>> {
        Some(self.handler(None, false))
    }
}

struct Checked {
    bounds: Bounds,
    /// Of a variable-length array.
    length: Option<Expr>,
    /// By the spelling of the pointer; under `None`, that of the variable itself.
    rooms: FxHashMap<Option<u64>, Room>,
    /// The size of what the variable points to, if it is a pointer.
    own_size: Option<u64>,
    is_from_call: bool,
}

impl Handler for Checked {
    fn enter(&mut self, site: &mut Site, length: Option<&Expr>) -> Outcome {
        self.length = length.cloned();
        // A static enters each function anew.
        self.rooms.clear();
        if self.is_from_call {
            self.forget_own(site);
        }
        Ok(Answer::Declined)
    }

    fn assign(&mut self, site: &mut Site, assignment: &mut Expr) -> Outcome {
        if matches!(&assignment.kind, ExprKind::Assign { value, .. } if pointers::has_call(value)) {
            self.forget_own(site);
        }
        Ok(Answer::Declined)
    }

    fn index(&mut self, site: &mut Site, Indexing { place, usage, spelling }: Indexing) -> Outcome {
        if site.files.get(place.location.file).is_some_and(|file| file.system) {
            return Ok(Answer::Declined);
        }
        let checked = match arrays::length(site, place, self.length.as_ref()) {
            Some(length) => arrays::check(site, place, length, usage, self.bounds.recover),
            None => usage == Usage::Access && self.check_pointer(site, place, spelling).is_some(),
        };
        self.bounds.count.update(|count| count + usize::from(checked));
        Ok(Answer::Declined)
    }
}

impl Checked {
    /// A call has given the pointer its value. The block can have been freed, and a smaller one put in its place.
    fn forget_own(&mut self, site: &mut Site) {
        if self.own_size.is_some() {
            self.rooms.entry(None).or_insert_with(|| Room::new(site)).forget(site);
        }
    }

    fn check_pointer(&mut self, site: &mut Site, place: &mut Place, spelling: u64) -> Option<()> {
        let size = site.types.size_of(place.ty).filter(|size| *size > 0)?;
        arrays::decay(site, place);
        // The last struct of a block may lack its trailing members.
        let needed = if matches!(site.types[place.ty], Type::Record(_) | Type::Array { .. }) { 1 } else { size };
        let PlaceKind::Deref { pointer, .. } = &mut place.kind else { return None };
        let (base, index, is_variable) = pointers::split(site, pointer);
        let is_own = is_variable && self.own_size == Some(size);
        let room = self.rooms.entry((!is_own).then_some(spelling)).or_insert_with(|| Room::new(site));
        room.check(site, base, &index, [size, needed], self.bounds.recover);
        Some(())
    }
}
