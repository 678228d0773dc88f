//! What the passes found and did, for `--typeart-stats`.

use typeart_asr::{Location, SymbolId, Unit};

use crate::{Escape, Fate};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statistics {
    /// Calls of heap allocators, all of which are tracked.
    pub allocations: usize,
    pub deallocations: usize,
    /// Places where the program holds memory under another type.
    pub holds: usize,
    /// What the runtime is told about arguments that may be buffers.
    pub passed_pointers: usize,
    pub stack: Vec<Variable>,
    /// Calls of `alloca`, all of which are tracked.
    pub stack_blocks: usize,
    pub globals: Vec<Variable>,
    pub strings: Vec<Variable>,
    /// Operations that got a trap.
    pub traps: usize,
    /// Operations that got none because their operands' ranges rule the fault out.
    pub needless_traps: usize,
    /// Arguments that are checked against a contract.
    pub contract_checks: usize,
    pub index_checks: usize,
    pub warnings: Vec<Warning>,
}

/// A fault that shows when compiling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub location: Location,
    pub message: String,
    pub help: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    pub symbol: SymbolId,
    pub fate: Fate,
}

impl Statistics {
    /// The counts, one kind to a line.
    pub fn summary(&self) -> String {
        let Self { allocations, deallocations, holds, stack, stack_blocks, globals, strings, .. } = self;
        let Self { traps, needless_traps, contract_checks, index_checks, .. } = self;
        let counts = |variables: &[Variable], blocks: usize| {
            let filtered = variables.iter().filter(|variable| !variable.fate.is_tracked()).count();
            let found = variables.len() + blocks;
            format!("{found} found, {filtered} filtered, {} tracked", found - filtered)
        };
        let mut text = format!(
            "heap: {allocations} found, 0 filtered, {allocations} tracked; {deallocations} frees, {holds} holds\n\
             stack: {}\nglobal: {}\nstring: {}\n",
            counts(stack, *stack_blocks),
            counts(globals, 0),
            counts(strings, 0),
        );
        if self.passed_pointers > 0 {
            text += &format!("buffers: {} pointers and ends passed\n", self.passed_pointers);
        }
        if traps + needless_traps > 0 {
            text += &format!("overflow: {traps} operations checked, {needless_traps} proven safe\n");
        }
        if *contract_checks > 0 {
            text += &format!("contracts: {contract_checks} arguments checked\n");
        }
        if *index_checks > 0 {
            text += &format!("bounds: {index_checks} indices checked\n");
        }
        text
    }

    /// Each variable's fate and the reason, one to a line. `unit` is the one that the passes ran on.
    pub fn explanation(&self, unit: &Unit) -> String {
        let line = |storage: &str, Variable { symbol, fate }: &Variable| {
            let symbol = &unit.symbols[*symbol];
            let verdict = if fate.is_tracked() { "tracked" } else { "filtered" };
            let (place, name) = (unit.describe(symbol.location), &symbol.name);
            format!("{place}: {storage} `{name}` {verdict}: {}\n", reason(unit, *fate))
        };
        let globals = self.globals.iter().map(|variable| line("global", variable));
        globals.chain(self.stack.iter().map(|variable| line("stack", variable))).collect()
    }
}

fn reason(unit: &Unit, fate: Fate) -> String {
    let at = |location: Location| {
        if location.line == 0 { String::new() } else { format!(" at {}", unit.describe(location)) }
    };
    match fate {
        Fate::ReachesApi(function, location) => format!("reaches `{}`{}", unit.symbols[function].name, at(location)),
        Fate::Escapes(escape, location) => escape_reason(unit, escape) + &at(location),
        Fate::Unfiltered => "its address is taken, and the call filter is off".into(),
        Fate::NeverReachesApi => "never reaches the target API".into(),
        Fate::AddressNotTaken => "its address is never taken".into(),
        Fate::Pointer => "a pointer whose own address is not seen to reach the target API".into(),
        Fate::Empty => "takes no memory".into(),
    }
}

fn escape_reason(unit: &Unit, escape: Escape) -> String {
    match escape {
        Escape::ExternalLinkage => "has external linkage".into(),
        Escape::Passed(function) => format!("cannot be followed into `{}`", unit.symbols[function].name),
        Escape::PassedToUnknownCallee => "is passed to an unknown callee".into(),
        Escape::ReturnedToUnknownCaller => "is returned to an unknown caller".into(),
        Escape::CastToInteger => "its address becomes an integer".into(),
        Escape::Stored => "its address is stored where the filter cannot follow".into(),
        Escape::Operand => "is used by an operation that the filter does not model".into(),
    }
}
