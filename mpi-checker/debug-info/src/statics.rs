//! Global, static, module and COMMON variables. The symbol table gives their extents, and says whether it is worth
//! reading further units than those of the calls on the stack.

use gimli::constants::*;
use typeart_layout::Language;

use crate::dwarf::{Entry, Module, Static, Symbol, Unit};
use crate::heap::MOST_STEPS;
use crate::pointers::Search;
use crate::stack::Stack;
use crate::{DebugInfo, Description, Question, Record, Storage, View, passed, process};

/// gfortran calls a module's variable `__module_MOD_name`.
const IN_MODULE: &str = "_MOD_";

/// A variable that lies so far into a symbol.
struct Part {
    entry: Entry,
    /// GCC leaves it out for the COMMON blocks of a procedure that it has inlined.
    offset: Option<usize>,
    language: Language,
}

pub fn find(info: &mut DebugInfo, stack: &mut Stack, question: Question) -> Option<Record> {
    let loaded = process::loaded_at(question.address)?;
    let module = info.module(&loaded)?;
    let is_thread_local = loaded.thread_local.contains(&question.address);
    let origin = if is_thread_local { loaded.thread_local.start } else { loaded.bias };
    let symbol = module.variable_at(is_thread_local, (question.address - origin) as u64)?;
    let (base, bytes) = (origin + symbol.address as usize, symbol.size as usize);

    let mut parts = Vec::new();
    for part in parts_of(symbol, module, stack) {
        let ty = info.types.of(&part.entry, part.language);
        // An array without a length, or a struct whose flexible member was initialised, runs to the symbol's end.
        let view = match ty.layout.clone().zip(part.offset) {
            Some((element, offset)) => View { offset, count: Some(1), element },
            None => View {
                offset: part.offset.unwrap_or(0),
                count: None,
                element: ty.innermost().layout.clone().unwrap_or(typeart_layout::Type::raw(1)),
            },
        };
        parts.push((part, view, ty.is_const));
    }
    let offset = question.address - base;
    let holds_it = |view: &View| {
        offset.checked_sub(view.offset).is_some_and(|at| view.count.is_none() || (at as u64) < view.element.size())
    };
    parts
        .sort_by_key(|(part, view, _)| (!holds_it(view), stack.naming_member(part.entry.name()).unwrap_or(usize::MAX)));
    let (chief, _, is_const) = parts.first()?;

    let mut views = Vec::new();
    for (_, view, _) in parts.iter().filter(|(_, view, _)| view.element.size() > 0) {
        views.extend((!views.contains(view)).then(|| view.clone()));
    }
    let mut search = Search::new(stack, &mut info.types, question.heap, base..question.address + 1, MOST_STEPS);
    search.add_frames();
    let named_in = search.stack.naming_member(chief.entry.name());
    if named_in.is_none() {
        search.follow(false);
    }
    passed::add_views(&mut search, named_in, question, base, &mut views);
    let is_number = |view: &View| !matches!(view.element.innermost().0.shape(), typeart_layout::Shape::Record(_));
    let description = Description {
        name: chief.entry.name().into(),
        place: chief.entry.place(DW_AT_decl_file, DW_AT_decl_line),
        storage: if is_thread_local { Storage::ThreadLocal } else { Storage::Global },
        language: chief.language,
        // A constructor writes a constant object, and a `mutable` member can be written at any time.
        is_constant: *is_const && (chief.language != Language::Cxx || views.iter().all(is_number)),
        views,
    };
    Some(Record { base, bytes, description })
}

/// The units of the calls on the stack, each once.
fn calling_units(stack: &Stack) -> Vec<(&'static Module, &'static Unit)> {
    let mut units: Vec<(_, &Unit)> = Vec::new();
    for site in stack.sites() {
        let is_new = units.iter().all(|(_, known)| !std::ptr::eq(*known, site.function.unit));
        units.extend(is_new.then_some((site.module, site.function.unit)));
    }
    units
}

/// What the calling units say about a symbol, or else the unit that defines it.
fn parts_of(symbol: Symbol, module: &'static Module, stack: &Stack) -> Vec<Part> {
    let calling =
        calling_units(stack).into_iter().flat_map(|(it, unit)| parts_in(unit, symbol, std::ptr::eq(it, module)));
    let parts: Vec<Part> = calling.collect();
    // The compiler's own constants and temporaries have names such as `A.3.1` and `C.12`.
    let is_generated = symbol.name.split_once('.').is_some_and(|(name, _)| matches!(name, "A" | "C" | "CSWTCH" | ""));
    if !parts.is_empty() || is_generated {
        return parts;
    }
    module.definition(symbol).map(|variable| parts_in(variable.unit, symbol, true)).unwrap_or_default()
}

/// The unit of another module than the symbol's own can only declare it.
fn parts_in(unit: &'static Unit, symbol: Symbol, is_own: bool) -> Vec<Part> {
    let part = |variable: &Static| {
        let offset = match variable.address {
            Some((is_thread_local, address)) if is_own && is_thread_local == symbol.is_thread_local => {
                address.checked_sub(symbol.address).filter(|&offset| offset < symbol.size)?
            }
            None if symbol.name.contains(variable.name) && unit.entry(variable.offset)?.link_name() == symbol.name => 0,
            _ => return None,
        };
        let entry = unit.entry(variable.offset)?;
        Some(Part { language: entry.language()?, entry, offset: Some(offset as usize) })
    };
    let members = |part: Part| match part.entry.tag() {
        DW_TAG_common_block => {
            let unplaced = part.entry.children().into_iter().filter(|member| member.own(DW_AT_location).is_none());
            unplaced.map(|entry| Part { entry, offset: None, language: part.language }).collect()
        }
        _ => vec![part],
    };
    unit.statics().iter().filter_map(part).flat_map(members).collect()
}

/// Adds the static variables that the calls name to a search, or else the others that their units can see.
pub fn add_roots(search: &mut Search, unnamed: bool) {
    let units = calling_units(search.stack);
    let is_wanted = |search: &Search, name: &str| search.stack.naming(name, None).is_none() == unnamed;
    let mut roots = Vec::new();
    for &(module, unit) in &units {
        let wanted: Vec<_> = unit.statics().iter().filter(|variable| is_wanted(search, variable.name)).collect();
        for variable in wanted {
            let Some((language, entry)) = unit.entry(variable.offset).and_then(|it| Some((it.language()?, it))) else {
                continue;
            };
            if !search.types.of(&entry, language).has_pointers {
                continue;
            }
            let address = variable
                .address
                .or_else(|| module.variable_named(entry.link_name()).map(|it| (it.is_thread_local, it.address)));
            roots.extend(address.map(|address| (module, address, entry, language)));
        }
    }
    // A unit does not list the variables of the modules that it uses.
    let mut modules: Vec<_> = units.iter().map(|&(module, _)| module).collect();
    modules.dedup_by_key(|module| module.bias);
    let has_fortran = search.stack.scopes.iter().any(|(_, scope)| scope.language == Language::Fortran);
    modules.retain(|_| has_fortran);
    for module in modules {
        for &symbol in module.variables().iter().filter(|symbol| symbol.size >= size_of::<usize>() as u64) {
            let name = symbol.name.split_once(IN_MODULE).map(|(_, name)| name).filter(|name| !name.starts_with('_'));
            if name.is_some_and(|name| is_wanted(search, name)) && search.steps_left > 0 {
                search.steps_left -= 1;
                let address = (symbol.is_thread_local, symbol.address);
                roots.extend(module.definition(symbol).map(|entry| (module, address, entry, Language::Fortran)));
            }
        }
    }
    for (module, (is_thread_local, address), entry, language) in roots {
        let origin = if is_thread_local { thread_block(module, search.stack) } else { Some(module.bias) };
        let Some(origin) = origin else { continue };
        let (ty, trail) = (search.types.of(&entry, language), search.root(entry.name(), None, language));
        search.add(origin.wrapping_add(address as usize), ty, trail);
    }
}

/// Where this thread has the thread-local variables of a module that it is running.
fn thread_block(module: &Module, stack: &Stack) -> Option<usize> {
    let (frame, _) = stack.frames.iter().find(|(_, site)| site.is_some_and(|it| std::ptr::eq(it.module, module)))?;
    process::loaded_at(frame.return_address).map(|loaded| loaded.thread_local.start).filter(|&start| start != 0)
}
