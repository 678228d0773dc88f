//! Functions and variables with linkage. What must be emitted is imported, and the rest when it is first used.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use crate::clang::{Decl, setting};
use crate::{Imported, Importer};

#[derive(Default)]
pub(crate) struct Globals {
    /// By canonical declaration. Locals are here too.
    pub symbols: FxHashMap<Decl, SymbolId>,
    pub fields: FxHashMap<Decl, u32>,
    /// By the linker's name, which `asm` labels can give to several declarations.
    linked: FxHashMap<String, SymbolId>,
    definitions: FxHashMap<String, Decl>,
    /// Symbols that are weak because only `weakref`s name them so far.
    only_weakly_named: FxHashSet<SymbolId>,
    pending: VecDeque<(SymbolId, Decl)>,
}

impl Importer {
    pub(crate) fn import_globals(&mut self) -> Imported<()> {
        let declarations = setting::declarations();
        let mut required = Vec::new();
        for &decl in &declarations {
            match decl.kind() {
                "Function" | "Var" if is_definition(decl) => {
                    self.globals.definitions.insert(decl.link_name(), decl);
                    required.extend(decl.must_be_emitted().then_some(decl));
                }
                "Function" | "Var" | "Typedef" | "Record" | "Enum" | "EnumConstant" | "StaticAssert" | "Empty" => {}
                "FileScopeAsm" => return self.at(decl.position(), |this| this.gap("assembly at file scope")),
                other => return self.at(decl.position(), |this| this.gap(format!("the declaration {other}"))),
            }
        }
        required.into_iter().try_for_each(|decl| self.at(decl.position(), |this| this.global(decl)).map(drop))?;
        while let Some((symbol, decl)) = self.globals.pending.pop_front() {
            self.at(decl.position(), |this| match decl.kind() {
                "Function" => this.define_function(symbol, decl),
                _ => this.define_data(symbol, decl),
            })?;
        }
        declarations.into_iter().filter(|decl| decl.kind() == "Typedef").for_each(|decl| self.keep_alias(decl));
        Ok(())
    }

    /// The symbol of any variable or function. Its type may differ from this declaration's.
    pub(crate) fn symbol(&mut self, decl: Decl) -> Imported<SymbolId> {
        let canonical = decl.canonical();
        if let Some(&known) = self.globals.symbols.get(&canonical) {
            return Ok(known);
        }
        if decl.is_automatic() || decl.is_static_local() {
            return self.gap("a variable that is used before its declaration was reached");
        }
        let symbol = self.global(decl)?;
        if matches!(self.unit.symbols[symbol].kind, SymbolKind::Function(_)) != (decl.kind() == "Function") {
            return self.gap("a function and a variable with one linker name");
        }
        self.globals.symbols.insert(canonical, symbol);
        Ok(symbol)
    }

    /// A header's inline version of a library function. It is a function of its own, since it calls the real one.
    pub(crate) fn inline_builtin(&mut self, definition: Decl) -> Imported<SymbolId> {
        let name = format!("{}.inline", definition.name());
        if let Some(&known) = self.globals.linked.get(&name) {
            return Ok(known);
        }
        let linking = Linking::internal(Some(name.clone()));
        let symbol = self.add_global(definition, true, linking)?;
        self.globals.linked.insert(name, symbol);
        self.globals.pending.push_back((symbol, definition));
        Ok(symbol)
    }

    /// The address of a function that the source need not have declared.
    pub(crate) fn library_function(&mut self, name: &str, signature: FunctionType) -> Expr {
        let ty = self.unit.types.intern(Type::Function(signature));
        let symbol = *self.globals.linked.entry(name.to_owned()).or_insert_with(|| {
            let kind = SymbolKind::Function(Function::default());
            self.unit.symbols.add(Symbol { name: name.to_owned(), ty, kind, location: self.here })
        });
        let (address, pointer) = (self.function_address(symbol), self.unit.types.pointer_to(ty));
        self.force(address, pointer)
    }

    fn global(&mut self, decl: Decl) -> Imported<SymbolId> {
        let decl = decl.most_recent();
        let weak_target = decl.attribute_text("Alias").filter(|_| decl.has_attribute("WeakRef"));
        let is_weak_name = weak_target.is_some();
        let name = weak_target.unwrap_or_else(|| library_name(decl));
        if let Some(&known) = self.globals.linked.get(&name) {
            if !is_weak_name && self.globals.only_weakly_named.remove(&known) {
                let linking = self.linking(decl, None, &name)?;
                self.set_linking(known, linking);
            }
            return Ok(known);
        }
        let definition = self.globals.definitions.get(&name).copied().filter(|&definition| is_emitted(definition));
        let source = definition.unwrap_or(decl);
        let symbol = self.add_global(source, definition.is_some(), Linking::default())?;
        self.globals.linked.insert(name.clone(), symbol);
        let mut linking = self.linking(source, definition, &name)?;
        match definition.map(|definition| (definition, definition.attribute_text("Alias"))) {
            Some((_, Some(target))) => linking.alias_of = Some(self.alias_target(target)?),
            Some((definition, None)) => self.globals.pending.push_back((symbol, definition)),
            None if is_weak_name => drop(self.globals.only_weakly_named.insert(symbol)),
            None => {}
        }
        self.set_linking(symbol, linking);
        Ok(symbol)
    }

    /// The definition at the end of a chain of aliases.
    fn alias_target(&mut self, mut name: String) -> Imported<SymbolId> {
        for _ in 0..self.globals.definitions.len() {
            let Some(&definition) = self.globals.definitions.get(&name) else { break };
            let Some(next) = definition.attribute_text("Alias") else {
                let symbol = self.global(definition)?;
                let linkage = self.unit.symbols[symbol].linking().map(|linking| linking.linkage);
                if definition.is_inline_only() || linkage == Some(Linkage::Common) {
                    break;
                }
                return Ok(symbol);
            };
            name = next;
        }
        self.gap(format!("an alias of `{name}`, which is not defined here"))
    }

    fn set_linking(&mut self, symbol: SymbolId, new: Linking) {
        if let SymbolKind::Static(Static { linking, .. }) | SymbolKind::Function(Function { linking, .. }) =
            &mut self.unit.symbols[symbol].kind
        {
            *linking = new;
        }
    }

    pub(crate) fn add_global(&mut self, decl: Decl, is_defined: bool, linking: Linking) -> Imported<SymbolId> {
        self.at(decl.position(), |this| {
            this.check_attributes(&decl.most_recent().attributes())?;
            let (ty, kind) = match decl.kind() {
                "Function" => this.function_symbol(decl, is_defined, linking)?,
                _ => this.static_symbol(decl, linking)?,
            };
            Ok(this.unit.symbols.add(Symbol { name: source_name(decl), ty, kind, location: this.here }))
        })
    }

    fn static_symbol(&mut self, decl: Decl, linking: Linking) -> Imported<(TypeId, SymbolKind)> {
        if decl.is_register() {
            return self.gap("a global register variable");
        }
        let ty = self.ty(decl.ty())?;
        let thread_local = decl.is_thread_local().then(|| {
            match decl.most_recent().attribute_text("TLSModel").as_deref().unwrap_or(setting::thread_model()) {
                "local-dynamic" => ThreadModel::LocalDynamic,
                "initial-exec" => ThreadModel::InitialExec,
                "local-exec" => ThreadModel::LocalExec,
                _ => ThreadModel::GeneralDynamic,
            }
        });
        let constant = decl.ty().is_const() && !crate::linking::is_common(decl);
        let align = self.variable_align(decl.most_recent(), ty);
        Ok((ty, SymbolKind::Static(Static { origin: Origin::Declared, constant, thread_local, align, linking })))
    }

    /// An explicit alignment stays explicit, or a back end might raise it as it does for large arrays.
    pub(crate) fn variable_align(&self, decl: Decl, ty: TypeId) -> Option<u32> {
        let align = decl.variable_align();
        if decl.explicit_align() != 0 { Some(align) } else { self.unusual_align(ty, align) }
    }

    pub(crate) fn define_data(&mut self, symbol: SymbolId, decl: Decl) -> Imported<()> {
        let value = match decl.initialiser() {
            Some(initialiser) => self.constant_initialiser(initialiser, self.unit.symbols[symbol].ty)?,
            None => Initialiser::Zero,
        };
        self.unit.data.push(DataDefinition { symbol, trailing_bytes: decl.flexible_bytes(), value });
        Ok(())
    }
}

fn is_definition(decl: Decl) -> bool {
    decl.definition() == Some(decl) && !decl.has_attribute("WeakRef") && !decl.is_inline_builtin()
}

/// A body that is only there to be inlined is of no use where it will not be.
fn is_emitted(definition: Decl) -> bool {
    let may_be_inlined = || setting::optimises() && !definition.has_attribute("NoInline");
    !definition.is_inline_only() || definition.has_attribute("AlwaysInline") || may_be_inlined()
}

/// `__builtin_memchr` is `memchr`.
pub(crate) fn source_name(decl: Decl) -> String {
    without_builtin_prefix(decl, decl.name())
}

fn library_name(decl: Decl) -> String {
    without_builtin_prefix(decl, decl.link_name())
}

fn without_builtin_prefix(decl: Decl, name: String) -> String {
    name.strip_prefix("__builtin_").filter(|_| decl.is_library_builtin()).map(str::to_owned).unwrap_or(name)
}
