//! The pass `bounds`: a behaviour that checks each index against its array's length, or its pointer's allocation.
//!
//! ```text
//! row[i] = 0;      =>    row[({ if ((size_t)i >= 4) __typeart_array_fault(i, 4, "row"); i; })] = 0;
//! p[i] = 0;        =>    *({ if (p != known || (size_t)(i - first) >= count) {
//!                              known = p; (first, count) = __typeart_index_range(p, i, 8, 8);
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

use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_behaviours::{Answer, Behaviour, Handler, Indexing, Outcome, Site, Usage, Variable};

use self::pointers::Range;
use crate::Error;
use crate::manager::Context;

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    // Flang has already made one offset of all subscripts, and moved pointers by the lower bounds.
    if unit.settings.language == Language::Fortran {
        return Ok(());
    }
    let bounds = Bounds { recover: context.settings.bounds_recover, count: Rc::default() };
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
}

impl Bounds {
    fn handler(&self) -> Option<Box<dyn Handler>> {
        Some(Box::new(Checked { bounds: self.clone(), length: None, ranges: FxHashMap::default(), own: None }))
    }
}

impl Behaviour for Bounds {
    fn claim(&self, variable: &Variable, types: &TypeTable) -> Option<Box<dyn Handler>> {
        let may_be_indexed = !matches!(types[variable.ty], Type::Bool | Type::Real(_));
        self.handler().filter(|_| may_be_indexed)
    }

    fn claim_unnamed(&self) -> Option<Box<dyn Handler>> {
        self.handler()
    }
}

struct Checked {
    bounds: Bounds,
    /// Of a variable-length array.
    length: Option<Expr>,
    /// By the spelling of the pointer.
    ranges: FxHashMap<u64, Range>,
    /// The spelling of the variable itself, as opposed to the pointers that are reached from it.
    own: Option<u64>,
}

impl Handler for Checked {
    fn enter(&mut self, _site: &mut Site, length: Option<&Expr>) -> Outcome {
        // A static enters each function anew.
        (self.length, self.own) = (length.cloned(), None);
        self.ranges.clear();
        Ok(Answer::Declined)
    }

    fn assign(&mut self, site: &mut Site, assignment: &mut Expr) -> Outcome {
        if let Some(range) = self.own.map(|own| &self.ranges[&own]) {
            range.follow(site, assignment);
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
    fn check_pointer(&mut self, site: &mut Site, place: &mut Place, spelling: u64) -> Option<()> {
        let size = site.types.size_of(place.ty).filter(|size| *size > 0)?;
        arrays::decay(site, place);
        // The last struct of a block may lack its trailing members.
        let needed = if matches!(site.types[place.ty], Type::Record(_) | Type::Array { .. }) { 1 } else { size };
        let PlaceKind::Deref { pointer, .. } = &mut place.kind else { return None };
        let (base, index, is_variable) = pointers::split(site, pointer);
        self.own = self.own.or(is_variable.then_some(spelling));
        let range = self.ranges.entry(spelling).or_insert_with(|| Range::new(site));
        range.check(site, base, &index, [size, needed], self.bounds.recover);
        Some(())
    }
}
