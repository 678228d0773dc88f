//! What debug information says about one return address: the functions there, inlined ones too, and their variables.

use gimli::constants::*;
use rustc_hash::FxHashMap;
use typeart_layout::Language;

use crate::dwarf::{Entry, Expression, Module, Place};
use crate::sources::Sources;
use crate::statements::Statement;

const DEEPEST_SCOPE: usize = 128;

pub struct Site {
    pub module: &'static Module,
    /// In the file: an address inside the call instruction.
    pub address: u64,
    pub function: Entry,
    /// The innermost inlined function first.
    pub scopes: Vec<Scope>,
    /// The function's other variables that have one place throughout.
    pub out_of_scope: Vec<Variable>,
    /// The entry of the call itself.
    pub call: Option<Entry>,
    pub is_optimised: bool,
}

/// One function of the source.
pub struct Scope {
    pub language: Language,
    /// Those of inner blocks last.
    pub variables: Vec<Variable>,
    /// The one that makes the call.
    pub statement: Option<Statement>,
    /// Whether that call may have the value of an expression as an argument, such as a compound literal.
    pub has_temporaries: bool,
    first_line: Option<u64>,
    /// That of the call.
    line: Option<u64>,
    /// In C and C++: each name of the function up to the call, with the last line that has it.
    mentions: Option<FxHashMap<String, u64>>,
}

impl Scope {
    /// Whether the function may have added single elements to a container before the call, which GCC does in line.
    pub fn may_have_added(&self) -> bool {
        const WAYS: [&str; 3] = ["push_back", "emplace_back", "back_inserter"];
        self.language == Language::Cxx
            && self.mentions.as_ref().is_none_or(|it| WAYS.iter().any(|&way| it.contains_key(way)))
    }

    /// Whether C has used the variable before the call. From then on its slot is its own.
    pub fn has_used(&self, variable: &Variable) -> bool {
        let last = self.mentions.as_ref().map_or(self.line, |mentions| mentions.get(variable.name).copied());
        self.language == Language::C && last > variable.entry.number(DW_AT_decl_line)
    }

    /// Whether it is declared behind the call. It then holds what an earlier pass of a loop has left.
    pub fn is_unborn(&self, variable: &Variable) -> bool {
        self.language == Language::Cxx && self.line.is_some() && variable.entry.number(DW_AT_decl_line) > self.line
    }

    fn read_call(&mut self, place: Option<Place>, producer: &str, sources: &mut Sources) {
        // gfortran 12 gives a call the procedure's first line if it is generic and all its arguments are variables.
        let is_at_start = place.as_ref().is_some_and(|place| Some(place.line.into()) == self.first_line);
        self.has_temporaries = self.language != Language::Fortran || !is_at_start;
        let place = place.filter(|_| self.has_temporaries);
        self.line = place.as_ref().map(|place| place.line.into());
        if self.language != Language::Fortran {
            self.mentions = place.as_ref().zip(self.first_line).and_then(|(call, first)| sources.mentions(first, call));
        }
        self.statement = place.and_then(|place| sources.statement(place, self.language, producer));
    }
}

pub struct Variable {
    pub entry: Entry,
    pub name: &'static str,
    pub location: Option<Expression>,
}

impl Variable {
    pub fn is_parameter(&self) -> bool {
        self.entry.tag() == DW_TAG_formal_parameter
    }
}

impl Site {
    pub fn at(module: &'static Module, return_address: u64, sources: &mut Sources) -> Option<Self> {
        let address = return_address.checked_sub(1)?;
        let unit = module.unit_at(address)?;
        let function = unit.function_at(address)?;
        // GCC records its flags.
        let flags = || unit.producer().split(' ');
        let is_optimised = !flags().any(|flag| flag.starts_with("-g"))
            || flags().rfind(|flag| flag.starts_with("-O")).is_some_and(|flag| flag != "-O0");
        let (scopes, out_of_scope) = Default::default();
        let mut site =
            Self { module, address, function: function.clone(), scopes, out_of_scope, call: None, is_optimised };
        site.enter(&function, 0, sources)?;
        site.scopes.last_mut()?.read_call(unit.place_of_code(address), unit.producer(), sources);
        site.scopes.reverse();
        Some(site)
    }

    fn enter(&mut self, function: &Entry, depth: usize, sources: &mut Sources) -> Option<()> {
        let language = function.language()?;
        if let Some(caller) = self.scopes.last_mut() {
            caller.read_call(function.place(DW_AT_call_file, DW_AT_call_line), function.unit.producer(), sources);
        }
        let first_line = function.number(DW_AT_decl_line);
        let (variables, statement, line, mentions) = Default::default();
        self.scopes.push(Scope { language, first_line, line, mentions, variables, statement, has_temporaries: true });
        self.collect(function, Some(self.scopes.len() - 1), depth, sources);
        Some(())
    }

    /// `scope` is `None` in a block that does not hold the call.
    fn collect(&mut self, block: &Entry, scope: Option<usize>, depth: usize, sources: &mut Sources) {
        let children = if depth < DEEPEST_SCOPE { block.children() } else { Vec::new() };
        for entry in children.iter().filter(|it| matches!(it.tag(), DW_TAG_variable | DW_TAG_formal_parameter)) {
            let location = match scope {
                Some(_) => entry.expression_at(DW_AT_location, self.address),
                None => entry.own(DW_AT_location).and_then(|value| value.exprloc_value()),
            };
            let variable = || Variable { entry: entry.clone(), name: entry.name(), location };
            match scope {
                _ if entry.own(DW_AT_declaration).is_some() => {}
                Some(scope) => self.scopes[scope].variables.push(variable()),
                None => self.out_of_scope.extend(location.map(|_| variable())),
            }
        }
        for child in children {
            let holds_call = || scope.is_some() && child.ranges().any(|range| range.contains(&self.address));
            match child.tag() {
                DW_TAG_inlined_subroutine if holds_call() => _ = self.enter(&child, depth + 1, sources),
                DW_TAG_lexical_block | DW_TAG_inlined_subroutine => {
                    self.collect(&child, scope.filter(|_| holds_call()), depth + 1, sources);
                }
                _ if return_address_of(&child) == Some(self.address + 1) => self.call = Some(child),
                _ => {}
            }
        }
    }

    /// `-g1` and line tables describe functions alone.
    pub fn has_variables(&self) -> bool {
        self.scopes.iter().any(|scope| !scope.variables.is_empty()) || !self.function.unit.statics().is_empty()
    }

    /// The expression for what the call has passed in this register.
    pub fn argument(&self, register: Expression) -> Option<Expression> {
        let is_it = |it: &Entry| it.own(DW_AT_location).and_then(|value| value.exprloc_value()) == Some(register);
        let parameter = self.call.as_ref()?.children().into_iter().find(is_it)?;
        parameter.own(DW_AT_call_value).or_else(|| parameter.own(DW_AT_GNU_call_site_value))?.exprloc_value()
    }

    pub fn callee(&self) -> Option<Entry> {
        callee_of(self.call.as_ref()?)
    }

    /// If this call has led to MPI's `procedure` by way of functions that ended in a jump: the addresses behind those
    /// jumps, the last one first. Empty unless there is exactly one such way.
    pub fn tail_calls(&self, procedure: &str) -> Vec<u64> {
        const LONGEST_CHAIN: usize = 3;
        let ways = self.callee().map(|callee| ways_from(self.module, &callee, procedure, LONGEST_CHAIN));
        only(ways.unwrap_or_default())
    }

    /// The same for a call through a pointer, which may have led to any function. This reads the whole module.
    pub fn indirect_tail_calls(&self, procedure: &str) -> Vec<u64> {
        // GCC leaves out the entry of a call about which it knows nothing.
        let is_indirect =
            self.call.as_ref().map_or(self.is_optimised && self.function.unit.producer().starts_with("GNU"), |it| {
                callee_of(it).is_none()
            });
        let functions = self.module.units().take_while(|_| is_indirect).flat_map(|unit| unit.functions());
        only(functions.flat_map(|function| ways_from(self.module, &function, procedure, 1)).collect())
    }
}

fn only(mut ways: Vec<Vec<u64>>) -> Vec<u64> {
    ways.dedup();
    <[_; 1]>::try_from(ways).map(|[way]| way).unwrap_or_default()
}

fn return_address_of(call: &Entry) -> Option<u64> {
    match call.tag() {
        DW_TAG_call_site => call.address(DW_AT_call_return_pc),
        DW_TAG_GNU_call_site => call.address(DW_AT_low_pc),
        _ => None,
    }
}

fn callee_of(call: &Entry) -> Option<Entry> {
    call.follow(call.own(DW_AT_call_origin).or_else(|| call.own(DW_AT_abstract_origin))?)
}

/// Whether the symbol is the procedure's in some binding, such as `pmpi_send_f08ts_` for `MPI_Send`.
fn is_binding_of(symbol: &str, procedure: &str) -> bool {
    let symbol = symbol.to_ascii_lowercase();
    let rest = symbol.trim_start_matches('p').strip_prefix(&procedure.to_ascii_lowercase());
    rest.is_some_and(|rest| matches!(rest, "" | "_" | "_c") || rest.starts_with("_f08") || rest.starts_with("_c_f08"))
}

fn ways_from(module: &'static Module, callee: &Entry, procedure: &str, steps: usize) -> Vec<Vec<u64>> {
    if is_binding_of(callee.link_name(), procedure) {
        return vec![Vec::new()];
    }
    let definition = || {
        let start =
            callee.ranges().next().map(|range| range.start).or_else(|| module.function_named(callee.link_name()))?;
        module.unit_at(start)?.function_at(start)
    };
    let mut ways = Vec::new();
    let mut blocks: Vec<Entry> = (steps > 0).then(definition).flatten().into_iter().collect();
    while let Some(block) = blocks.pop() {
        for child in block.children() {
            let is_tail_call = child.own(DW_AT_call_tail_call).or_else(|| child.own(DW_AT_GNU_tail_call)).is_some();
            if let Some((address, next)) = return_address_of(&child).filter(|_| is_tail_call).zip(callee_of(&child)) {
                ways.extend(
                    ways_from(module, &next, procedure, steps - 1).into_iter().map(|way| [way, vec![address]].concat()),
                );
            } else if matches!(child.tag(), DW_TAG_lexical_block | DW_TAG_inlined_subroutine) {
                blocks.push(child);
            }
        }
    }
    ways
}
