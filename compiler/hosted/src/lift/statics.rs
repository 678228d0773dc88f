//! The symbols of functions and global variables, and the addresses in static data.

use inkwell::module::Module;
use rustc_hash::FxHashSet;
use typeart_asr::*;

use super::Lifter;
use super::variables::Variable;
use crate::ir::{Class, Value};
use crate::marks::NO_SANITIZE;

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn lift_statics(&mut self, module: &Module<'ctx>) {
        for variable in Value::variables(module) {
            let Some(data) = variable.initialiser() else { continue };
            let symbol = self.global(variable);
            let addresses = self.addresses_in(data);
            let value = match addresses.is_empty() && (data.is_zero() || !data.ty().holds_pointer()) {
                true if data.is_zero() => Initialiser::Zero,
                true => Initialiser::Value(self.opaque("data", Vec::new(), self.value_types.raw)),
                false => Initialiser::Value(self.opaque("data", addresses, self.value_types.address)),
            };
            let bytes = self.layout.size(data.ty()).unwrap_or(0);
            let trailing_bytes =
                bytes.saturating_sub(self.unit.types.size_of(self.unit.symbols[symbol].ty).unwrap_or(0));
            self.unit.data.push(DataDefinition { symbol, trailing_bytes, value });
        }
        // An alias lets other units reach what it names.
        for alias in Value::aliases(module) {
            for original in alias.operand(0).map(globals_in).unwrap_or_default() {
                let symbol = self.global(original);
                if let SymbolKind::Static(Static { linking, .. }) | SymbolKind::Function(Function { linking, .. }) =
                    &mut self.unit.symbols[symbol].kind
                {
                    linking.used = true;
                }
            }
        }
    }

    pub(super) fn addresses_in(&mut self, constant: Value<'ctx>) -> Vec<Expr> {
        globals_in(constant).into_iter().map(|global| self.operand(global)).collect()
    }

    pub(super) fn global(&mut self, global: Value<'ctx>) -> SymbolId {
        if let Some(&symbol) = self.globals.get(&global) {
            return symbol;
        }
        let link_name = global.name().into_owned();
        let is_defined = global.is_defined() && (global.is_function() || global.is_variable());
        let linkage = if is_defined { global.linkage() } else { Linkage::External };
        let mut linking = Linking { linkage, ..Linking::default() };
        let mut name_for = |source_name: String| match source_name {
            name if name.is_empty() || name == link_name => link_name.clone(),
            name => {
                linking.link_name = Some(link_name.clone());
                name
            }
        };
        let symbol = match global.object_type() {
            Some(ty) if ty.class() == Class::Function => {
                let name = name_for(global.source().map(|source| source.name().into_owned()).unwrap_or_default());
                let kind = SymbolKind::Function(Function { linking, ..Function::default() });
                Symbol { name, ty: self.value_type(ty), kind, location: self.location(global.source()) }
            }
            stored => {
                let variable = stored.and_then(|ty| Some(self.fixed_variable(global, ty, self.layout.size(ty)?)));
                let Variable { name, ty, origin, constant: _, location } =
                    variable.unwrap_or(Variable::unnamed(self.value_types.raw, Origin::Temporary));
                let name = name_for(name);
                // The model is the code generator's business.
                let thread_local = global.is_thread_local().then_some(ThreadModel::GeneralDynamic);
                let data = Static { origin, constant: global.is_read_only(), thread_local, align: None, linking };
                Symbol { name, ty, kind: SymbolKind::Static(data), location }
            }
        };
        let symbol = self.unit.symbols.add(symbol);
        self.origins.addresses.insert(symbol, global);
        *self.globals.entry(global).or_insert(symbol)
    }

    /// The source's `annotate` and `no_sanitize` attributes of functions.
    pub(super) fn lift_annotations(&mut self, module: &Module<'ctx>) {
        let list = module.get_global("llvm.global.annotations").and_then(Value::of).and_then(Value::initialiser);
        for entry in list.into_iter().flat_map(Value::operands) {
            let symbol = entry.operand(0).and_then(|global| self.globals.get(&global));
            let Some((&symbol, text)) = symbol.zip(entry.operand(1).and_then(Value::string)) else { continue };
            if let SymbolKind::Function(function) = &mut self.unit.symbols[symbol].kind {
                function.traits.push(match text.strip_prefix(NO_SANITIZE) {
                    Some(sanitizer) => FunctionTrait::NoSanitize(sanitizer.to_owned()),
                    None => FunctionTrait::Annotation(text),
                });
            }
        }
    }
}

/// The globals that a constant is made from, each once.
fn globals_in(constant: Value<'_>) -> Vec<Value<'_>> {
    let (mut globals, mut seen, mut unvisited) = (Vec::new(), FxHashSet::default(), vec![constant]);
    while let Some(part) = unvisited.pop() {
        if part.is_global() {
            globals.push(part);
        } else {
            let has_parts = |inner: &Value| inner.is_global() || inner.operand(0).is_some();
            unvisited.extend(part.operands().filter(|inner| has_parts(inner) && seen.insert(*inner)));
        }
    }
    globals
}
