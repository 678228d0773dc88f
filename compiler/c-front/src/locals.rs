//! Parameters, and the declarations inside a body.

use typeart_asr::*;

use crate::clang::{Decl, setting};
use crate::{Imported, Importer, linking};

impl Importer {
    /// The symbol that receives the argument, which arrives as `passed`.
    pub(crate) fn parameter(&mut self, decl: Decl, passed: TypeId, out: &mut Vec<Stmt>) -> Imported<SymbolId> {
        let variable = self.add_local(decl)?;
        let ty = self.unit.symbols[variable].ty;
        let mut receiver = variable;
        if ty != passed {
            // `void f(x) float x; {` receives a double, and an atomic parameter a plain value.
            receiver = self.unit.symbols.add(Symbol::temporary(&decl.name(), passed, self.here));
            let value = self.load(self.variable(receiver));
            let value = Some(Initialiser::Value(self.convert(value, self.unit.types.value_type(ty))));
            self.add_to_scope(variable)?;
            out.push(self.stmt(StmtKind::Declare { variable, length: None, value }));
        }
        out.extend(self.evaluate_lengths(decl.unadjusted_type())?.into_iter().map(Expr::into_stmt));
        Ok(receiver)
    }

    pub(crate) fn declaration(&mut self, decl: Decl, out: &mut Vec<Stmt>) -> Imported<()> {
        match decl.kind() {
            "Var" => {
                out.extend(self.evaluate_lengths(decl.ty())?.into_iter().map(Expr::into_stmt));
                if decl.is_automatic() {
                    self.automatic(decl, out)?;
                } else if decl.is_static_local() {
                    self.static_local(decl)?;
                }
            }
            "Typedef" => out.extend(self.evaluate_lengths(decl.aliased_type())?.into_iter().map(Expr::into_stmt)),
            "Function" | "Record" | "Enum" | "Label" | "StaticAssert" | "Empty" => {}
            other => return self.gap(format!("the declaration {other}")),
        }
        Ok(())
    }

    pub(crate) fn add_to_scope(&mut self, symbol: SymbolId) -> Imported<()> {
        match self.function.scopes.last_mut() {
            Some(scope) => scope.push(symbol),
            None => return self.gap("an automatic object outside a function"),
        }
        Ok(())
    }

    fn add_local(&mut self, decl: Decl) -> Imported<SymbolId> {
        self.check_attributes(&decl.attributes())?;
        let (written, ty) = (decl.ty(), self.ty(decl.ty())?);
        let local = Local {
            origin: Origin::Declared,
            constant: written.is_const(),
            restrict: written.is_restrict() && self.unit.types.pointee(ty).is_some(),
            align: self.variable_align(decl, ty),
        };
        let symbol = self.unit.symbols.add(Symbol {
            name: decl.name(),
            ty,
            kind: SymbolKind::Local(local),
            location: self.here,
        });
        self.globals.symbols.insert(decl.canonical(), symbol);
        Ok(symbol)
    }

    fn automatic(&mut self, decl: Decl, out: &mut Vec<Stmt>) -> Imported<()> {
        let variable = self.add_local(decl)?;
        self.add_to_scope(variable)?;
        let length = self.element_count(decl.ty())?;
        let value = match decl.initialiser() {
            // Only `= {}` can follow a run-time length.
            Some(_) if length.is_some() => Some(Initialiser::Zero),
            Some(initialiser) => Some(self.initialiser(initialiser, self.unit.symbols[variable].ty)?),
            None => None,
        };
        out.push(self.stmt(StmtKind::Declare { variable, length, value }));
        if let Some(function) = decl.attribute("Cleanup").and_then(|cleanup| cleanup.cleanup_function()) {
            if setting::exceptions() {
                return self.gap("the attribute `cleanup` with `-fexceptions`");
            }
            let address = self.address(self.variable(variable));
            let call = self.call_with_pointer(function, address)?;
            out.push(self.stmt(StmtKind::Defer(call)));
        }
        Ok(())
    }

    fn static_local(&mut self, decl: Decl) -> Imported<()> {
        let function = self.function.decl.map(Decl::name).unwrap_or_default();
        let link_name =
            if decl.has_attribute("AsmLabel") { decl.link_name() } else { format!("{function}.{}", decl.name()) };
        let symbol =
            self.add_global(decl, true, Linking { link_name: Some(link_name), ..linking::placement(decl, true) })?;
        self.globals.symbols.insert(decl.canonical(), symbol);
        self.add_to_scope(symbol)?;
        self.define_data(symbol, decl)
    }

    pub(crate) fn label(&mut self, decl: Option<Decl>) -> Imported<SymbolId> {
        let Some(decl) = decl.filter(|_| self.function.decl.is_some()) else { return self.gap("this use of a label") };
        if let Some(&known) = self.globals.symbols.get(&decl) {
            return Ok(known);
        }
        let location = self.location(decl.position());
        let symbol = self.unit.symbols.add(Symbol {
            name: decl.name(),
            ty: self.common.void,
            kind: SymbolKind::Label,
            location,
        });
        self.globals.symbols.insert(decl, symbol);
        self.function.labels.push(symbol);
        Ok(symbol)
    }
}
