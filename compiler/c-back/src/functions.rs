//! Function definitions.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::Printer;
use crate::assignments::Placeholders;
use crate::lines::{Line, Role};
use crate::loops::Target;
use crate::scopes::Cleanup;
use crate::survey::{Positions, mentions};
use crate::value::Value;

/// What is known of the function that is being printed.
#[derive(Default)]
pub(crate) struct State<'a> {
    pub result: TypeId,
    pub parameters: &'a [SymbolId],
    pub positions: Positions,
    /// Declarations for the start of the body.
    pub first_lines: Vec<Line>,
    pub cleanups: Vec<Cleanup<'a>>,
    pub targets: Vec<Target>,
    pub outer_labels: FxHashMap<SymbolId, String>,
    pub updates: Vec<Placeholders>,
    /// Absent outside the body's block.
    pub real_mode: Option<RealMode>,
    /// Whether it is never inlined, so that all records in its frame are its own to end.
    pub owns_frame: bool,
}

impl<'a> Printer<'a> {
    /// Those of the headers come first.
    pub(crate) fn functions(&mut self) {
        let mut definitions: Vec<_> =
            self.unit.functions.iter().filter(|it| self.statics.has_body(it.symbol)).collect();
        definitions.sort_by_key(|definition| {
            let Location { file, line, .. } = self.unit.symbols[definition.symbol].location;
            (file == FileId::default(), file, line)
        });
        for definition in definitions {
            self.line(Role::Alone, "");
            self.here = self.unit.symbols[definition.symbol].location;
            self.function(definition);
        }
    }

    fn function(&mut self, &FunctionDefinition { symbol, ref body }: &'a FunctionDefinition) {
        let Some(signature) = self.types.function(self.unit.symbols[symbol].ty) else { return };
        if signature.variadic && signature.parameters.is_empty() {
            self.refuse("a variadic function without a named parameter");
        }
        self.function = State {
            result: signature.result,
            parameters: &body.parameters,
            positions: Positions::of(body),
            owns_frame: self.statics.owns_frame(symbol),
            ..State::default()
        };
        let mut named = mentions(body);
        for definition in self.statics_of(symbol) {
            named.extend(mentions(&definition.value).into_iter().chain([definition.symbol]));
        }
        self.names.start_function(self.unit, &body.labels, named);
        body.parameters.iter().for_each(|&id| self.names.open(id, &self.unit.symbols[id]));
        let parameters = body.parameters.iter().map(|&id| self.parameter(id)).collect();
        let name = self.names.of(symbol).to_owned();
        let header = self.function_declaration(signature, &name, parameters);
        self.line(Role::Open, format!("{}{header} {{", self.function_specifiers(symbol)));

        if body.block.real_mode.is_none_or(|mode| mode.contraction == Contraction::Never) {
            self.set_contraction(Contraction::Never);
        }
        self.function.real_mode = body.block.real_mode.is_none().then(RealMode::default);
        let (statements, ()) = self.captured(|this| {
            this.statics_of(symbol).into_iter().for_each(|definition| this.define_static(definition));
            this.release_frame_on_return();
            this.scope(&body.block, |_| ());
        });
        let location = self.here;
        self.lines.extend(self.function.first_lines.drain(..).map(|line| Line { location, ..line }));
        self.lines.extend(statements);
        self.at(body.block.end, |this| {
            this.leave_to(0);
            this.line(Role::Close, "}");
        });
        body.parameters.iter().for_each(|&id| self.names.close(id, &self.unit.symbols[id]));
    }

    fn parameter(&mut self, id: SymbolId) -> String {
        let symbol = &self.unit.symbols[id];
        let is_restricted = matches!(symbol.kind, SymbolKind::Local(Local { restrict: true, .. }));
        if matches!(symbol.kind, SymbolKind::Local(Local { align: Some(align), .. }) if align > self.types.align_of(symbol.ty))
            && self.uses.addressed.contains(&id)
        {
            self.refuse("the address of a parameter with an alignment of its own");
        }
        let (qualifiers, name) = (self.qualifiers(id), self.names.of(id).to_owned());
        self.declaration(symbol.ty, &[qualifiers, if is_restricted { "restrict " } else { "" }].concat(), &name)
    }

    /// With the `length` of an array whose type has none.
    pub(crate) fn local_declaration(&mut self, id: SymbolId, length: Option<&Value>) -> String {
        let (symbol, name) = (&self.unit.symbols[id], self.names.of(id));
        let (ty, declarator) = match (&self.types[symbol.ty], length) {
            (&Type::Array { element, .. }, Some(length)) => (element, format!("{name}[{length}]")),
            _ => (symbol.ty, name.to_owned()),
        };
        self.alignment(id) + &self.declaration(ty, self.qualifiers(id), &declarator)
    }
}
