//! Declares the functions, and declares and defines the statics.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use crate::Printer;
use crate::lines::Role;
use crate::literals::quoted;
use crate::survey::{Positions, mentions};
use crate::value::Value;

/// Where each static and each body goes.
pub(crate) struct Statics<'a> {
    pub data: FxHashMap<SymbolId, &'a DataDefinition>,
    /// With whether the function owns its frame.
    bodies: FxHashMap<SymbolId, bool>,
    /// Strings that are printed where they are used. A tracked one needs a name.
    literals: FxHashMap<SymbolId, &'a [u8]>,
    /// Statics that hold a label's address, or such a static's, with the function in which alone they can stand.
    pub homes: FxHashMap<SymbolId, SymbolId>,
    pub has_stack_protector: bool,
}

impl<'a> Statics<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        let tracked: FxHashSet<_> = unit.tracked_statics.iter().map(|tracked| tracked.variable).collect();
        let untracked = unit.data.iter().filter(|definition| !tracked.contains(&definition.symbol));
        let protects = |it: &FunctionTrait| matches!(it, FunctionTrait::StackProtector(_));
        Self {
            data: unit.data.iter().map(|definition| (definition.symbol, definition)).collect(),
            bodies: unit.functions.iter().filter_map(|it| Some((it.symbol, owns_frame(unit, it)?))).collect(),
            literals: untracked.filter_map(|it| Some((it.symbol, literal_text(unit, it)?))).collect(),
            homes: homes(unit),
            has_stack_protector: unit.functions.iter().any(|it| traits(unit, it.symbol).iter().any(protects)),
        }
    }

    pub fn has_body(&self, function: SymbolId) -> bool {
        self.bodies.contains_key(&function)
    }

    pub fn owns_frame(&self, function: SymbolId) -> bool {
        self.bodies.get(&function) == Some(&true)
    }
}

fn traits(unit: &Unit, function: SymbolId) -> &[FunctionTrait] {
    if let SymbolKind::Function(function) = &unit.symbols[function].kind { &function.traits } else { &[] }
}

/// Nothing for a body that is left out: one for inlining only that calls itself, by which the C library's headers mean
/// the real function.
fn owns_frame(unit: &Unit, FunctionDefinition { symbol, body }: &FunctionDefinition) -> Option<bool> {
    if unit.symbols[*symbol].linking()?.linkage == Linkage::InlineOnly {
        return (!mentions(body).contains(symbol)).then_some(false);
    }
    let positions = Positions::of(body);
    Some(positions.has_stack_blocks || positions.has_computed_goto && !positions.tracked.is_empty())
}

fn literal_text<'a>(unit: &Unit, definition: &'a DataDefinition) -> Option<&'a [u8]> {
    let symbol = &unit.symbols[definition.symbol];
    let (SymbolKind::Static(Static { origin: Origin::String, .. }), Initialiser::Bytes(Bytes(bytes))) =
        (&symbol.kind, &definition.value)
    else {
        return None;
    };
    let Type::Array { element, length: Some(length) } = unit.types[symbol.ty] else { return None };
    let is_char = unit.types.integer(element).is_some_and(|it| (it.flavour, it.bits) == (IntegerFlavour::Character, 8));
    let (text, end) = bytes.split_at_checked(usize::try_from(length).ok()?.checked_sub(1)?)?;
    (is_char && matches!(end, [] | [0])).then_some(text)
}

fn homes(unit: &Unit) -> FxHashMap<SymbolId, SymbolId> {
    let labels = unit.functions.iter().flat_map(|it| it.body.labels.iter().map(|&label| (label, it.symbol)));
    let mut homes: FxHashMap<_, _> = labels.collect();
    let mut known = 0;
    while homes.len() > known {
        known = homes.len();
        for definition in &unit.data {
            let home = mentions(&definition.value).iter().find_map(|named| homes.get(named)).copied();
            homes.extend(home.map(|home| (definition.symbol, home)));
        }
    }
    homes
}

impl<'a> Printer<'a> {
    pub(crate) fn traits(&self, function: SymbolId) -> &'a [FunctionTrait] {
        traits(self.unit, function)
    }

    /// A variable or a function.
    pub(crate) fn variable(&mut self, id: SymbolId) -> Value {
        Value::atom(self.statics.literals.get(&id).map_or_else(|| self.names.of(id).into(), |text| quoted(text)))
    }

    /// Those that a variable is declared with.
    pub(crate) fn qualifiers(&self, id: SymbolId) -> &'static str {
        let is_constant = matches!(self.unit.symbols[id].kind, SymbolKind::Static(Static { constant: true, .. }))
            && !self.uses.assigned.contains(&id)
            && !self.statics.literals.contains_key(&id);
        match (is_constant, self.uses.volatile.contains(&id)) {
            (true, true) => "const volatile ",
            (true, false) => "const ",
            (false, true) => "volatile ",
            (false, false) => "",
        }
    }

    pub(crate) fn symbols(&mut self) {
        for (id, symbol) in self.unit.symbols.iter() {
            self.here = symbol.location;
            let declaration = match &symbol.kind {
                SymbolKind::Function(_) => {
                    let name = self.names.of(id).to_owned();
                    self.function_specifiers(id) + &self.declaration(symbol.ty, "", &name)
                }
                SymbolKind::Static(_) if !self.statics.data.contains_key(&id) => self.static_declaration(id, false),
                _ => continue,
            };
            let attributes = self.attributes(id);
            self.line(Role::Alone, format!("{declaration}{attributes};"));
        }
        self.line(Role::Alone, "");
        let mut declared = FxHashSet::default();
        for definition in self.unit.data.iter() {
            let id = definition.symbol;
            if self.statics.literals.contains_key(&id) || self.statics.homes.contains_key(&id) {
                continue;
            }
            declared.insert(id);
            for named in mentions(&definition.value) {
                let needs_declaration =
                    self.statics.data.contains_key(&named) && !self.statics.literals.contains_key(&named);
                if needs_declaration && declared.insert(named) {
                    let declaration = self.static_declaration(named, false) + &self.attributes(named);
                    self.line(Role::Alone, declaration + ";");
                }
            }
            self.define_static(definition);
        }
    }

    /// Those that must be defined inside the function that is being printed.
    pub(crate) fn statics_of(&self, function: SymbolId) -> Vec<&'a DataDefinition> {
        if self.function.positions.labels.is_empty() {
            return Vec::new();
        }
        self.unit.data.iter().filter(|it| self.statics.homes.get(&it.symbol) == Some(&function)).collect()
    }

    pub(crate) fn define_static(&mut self, DataDefinition { symbol: id, trailing_bytes, value }: &'a DataDefinition) {
        let symbol = &self.unit.symbols[*id];
        self.at(symbol.location, |this| {
            let declaration = this.static_declaration(*id, true) + &this.attributes(*id);
            let linkage = symbol.linking().map(|linking| linking.linkage).unwrap_or_default();
            let is_tentative = linkage == Linkage::Common || !linkage.is_exported() && *trailing_bytes == 0;
            let text = match value {
                Initialiser::Zero if is_tentative => format!("{declaration};"),
                _ => format!("{declaration} = {};", this.constant_initialiser(value, symbol.ty, *trailing_bytes)),
            };
            let is_users = matches!(symbol.kind, SymbolKind::Static(Static { origin: Origin::Declared, .. }));
            this.line(if is_users { Role::Declaration } else { Role::Alone }, text);
        });
    }

    fn static_declaration(&mut self, id: SymbolId, defines: bool) -> String {
        let symbol = &self.unit.symbols[id];
        let SymbolKind::Static(Static { thread_local, linking, .. }) = &symbol.kind else { return String::new() };
        let storage = match (linking.linkage.is_exported(), defines) {
            (false, _) => "static ",
            (true, false) => "extern ",
            (true, true) => "",
        };
        let name = self.names.of(id).to_owned();
        let declaration = self.declaration(symbol.ty, self.qualifiers(id), &name);
        [storage, if thread_local.is_some() { "_Thread_local " } else { "" }, &self.alignment(id), &declaration]
            .concat()
    }
}
