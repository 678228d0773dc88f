//! Gives each symbol a C name: the user's own, unless that is taken or means something to the compiler.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::{Id, Local, Origin, Symbol, SymbolId, SymbolKind, Unit};

/// The keywords of every dialect, and the macros that compilers predefine outside the reserved names.
const RESERVED: &str = "
    alignas alignof asm auto bool break case char const constexpr continue default defined do double else enum extern
    false float for goto i386 if inline int linux long nullptr register restrict return short signed sizeof static
    static_assert struct switch thread_local true typedef typeof typeof_unqual union unix unsigned void volatile while
    __float80 __linux __unix __amd64 __x86_64 __k8 _LP64";
const RESERVED_STARTS: [&str; 5] = ["_Float", "_Decimal", "__builtin_", "__typeart_", "TYPEART_"];

pub(crate) struct Names {
    of_symbols: Vec<String>,
    /// What a generated name must avoid.
    in_unit: FxHashSet<String>,
    /// What a local must not hide, since a `Defer` or an inserted statement may name it: the locals in scope, and
    /// the statics and functions that the function names.
    visible: FxHashSet<String>,
    /// How many names were generated in this function.
    generated: u32,
}

fn is_reserved(name: &str) -> bool {
    RESERVED.split_ascii_whitespace().any(|word| word == name)
        || RESERVED_STARTS.iter().any(|start| name.starts_with(start))
        || name.starts_with("__") && name.ends_with("__")
}

/// The nearest identifier of ISO C.
pub(crate) fn identifier(name: &str, unnamed: &str) -> String {
    let letter = |letter: char| if letter.is_alphanumeric() { letter } else { '_' };
    let name: String = name.trim_start_matches('.').chars().map(letter).collect();
    match name.chars().next() {
        None => unnamed.into(),
        Some(first) if first.is_ascii_digit() || is_reserved(&name) => format!("my_{name}"),
        Some(_) => name,
    }
}

/// Adds `wanted` to the set, with a number if it is there already.
pub(crate) fn claim(taken: &mut FxHashSet<String>, wanted: String) -> String {
    let numbered = (taken.len()..).map(|number| format!("{wanted}_{number}"));
    let name = [wanted.clone()].into_iter().chain(numbered).find(|name| !taken.contains(name)).unwrap_or_default();
    taken.insert(name.clone());
    name
}

impl Names {
    /// Names the statics and functions. All of them stand at file scope.
    pub fn new(unit: &Unit) -> Self {
        let mut bearers: FxHashMap<&str, u32> = FxHashMap::default();
        for (_, symbol) in unit.symbols.iter() {
            *bearers.entry(&symbol.name).or_default() += 1;
        }
        let mut globals: Vec<_> = unit.symbols.iter().filter_map(|(id, it)| Some((id, it, it.linking()?))).collect();
        globals.sort_by_key(|(_, _, linking)| !linking.linkage.is_exported());

        let (mut of_symbols, mut in_unit) = (vec![String::new(); unit.symbols.len()], FxHashSet::default());
        for (id, symbol, linking) in globals {
            let is_known_by_name = !linking.linkage.is_exported() && bearers[symbol.name.as_str()] == 1;
            let wanted = if is_known_by_name { &symbol.name } else { symbol.link_name() };
            let wanted = if wanted.starts_with('.') { format!("{wanted}_{}", id.index()) } else { wanted.into() };
            of_symbols[id.index()] = claim(&mut in_unit, identifier(&wanted, "unnamed"));
        }
        in_unit.extend(bearers.into_keys().map(|name| identifier(name, "unnamed")));
        Self { of_symbols, in_unit, visible: FxHashSet::default(), generated: 0 }
    }

    pub fn of(&self, symbol: SymbolId) -> &str {
        &self.of_symbols[symbol.index()]
    }

    pub fn is_in_unit(&self, name: &str) -> bool {
        self.in_unit.contains(name)
    }

    pub fn start_function(&mut self, unit: &Unit, labels: &[SymbolId], named: Vec<SymbolId>) {
        self.generated = 0;
        let globals = named.into_iter().filter(|&id| unit.symbols[id].linking().is_some());
        self.visible = globals.map(|id| self.of(id).to_owned()).collect();
        let mut taken = FxHashSet::default();
        for &label in labels {
            let name = identifier(&unit.symbols[label].name, "label");
            self.of_symbols[label.index()] = if taken.insert(name.clone()) { name } else { self.fresh(&name) };
        }
    }

    /// A name that nothing else in this function has.
    pub fn fresh(&mut self, stem: &str) -> String {
        loop {
            self.generated += 1;
            let name = format!("{stem}_{}", self.generated);
            if !self.in_unit.contains(&name) {
                return name;
            }
        }
    }

    pub fn open(&mut self, id: SymbolId, symbol: &Symbol) {
        let SymbolKind::Local(Local { origin, .. }) = symbol.kind else { return };
        let name = identifier(&symbol.name, "unnamed");
        let is_own = origin == Origin::Declared && self.visible.insert(name.clone());
        self.of_symbols[id.index()] = if is_own { name } else { self.fresh(&name) };
    }

    pub fn close(&mut self, id: SymbolId, symbol: &Symbol) {
        if matches!(symbol.kind, SymbolKind::Local(_)) {
            self.visible.remove(&self.of_symbols[id.index()]);
        }
    }
}
