//! Debug information: line tables, and at [`DebugLevel::Full`] scopes, variables and types.

mod types;

use inkwell::values::{FunctionValue, GlobalValue};
use rustc_hash::FxHashMap;
use typeart_asr::{DebugLevel, EnumId, FileId, Id, Location, Origin, RecordId, Symbol, SymbolId, Unit};

use crate::ir::{DebugBuilder, Ir, Node, Source, Value};
use crate::tracking::{is_constant, origin};
use crate::types::element_of;

const DW_TAG_CONST: u32 = 0x26;

/// A function, or a block in one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Scope<'ctx> {
    node: Node<'ctx>,
    file: FileId,
    /// The call that the function's code stands in for, if it was inlined.
    inlined_at: Node<'ctx>,
}

pub(crate) struct DebugInfo<'a, 'ctx> {
    builder: DebugBuilder<'a, 'ctx>,
    unit: &'a Unit,
    compile_unit: Node<'ctx>,
    files: FxHashMap<FileId, Node<'ctx>>,
    // Only these types are kept: LLVM may merge and free any other that refers to an unfinished record.
    records: FxHashMap<RecordId, Node<'ctx>>,
    enums: FxHashMap<EnumId, Node<'ctx>>,
    static_scopes: FxHashMap<SymbolId, Node<'ctx>>,
}

impl<'a, 'ctx> DebugInfo<'a, 'ctx> {
    pub fn new(ir: Ir<'a, 'ctx>, unit: &'a Unit) -> Self {
        let mut debug = Self {
            builder: DebugBuilder::new(ir),
            unit,
            compile_unit: Node::NONE,
            files: FxHashMap::default(),
            records: FxHashMap::default(),
            enums: FxHashMap::default(),
            static_scopes: FxHashMap::default(),
        };
        let main_file = debug.file(FileId::from_index(0));
        debug.compile_unit = debug.builder.compile_unit(main_file, unit.settings.optimised, debug.is_full());
        debug
    }

    pub fn finish(mut self) {
        if self.is_full() {
            self.describe_aliases();
        }
    }

    pub fn is_full(&self) -> bool {
        self.unit.settings.debug == DebugLevel::Full
    }

    pub fn function(&mut self, id: SymbolId, function: FunctionValue<'ctx>) -> Scope<'ctx> {
        let node = self.subprogram(id, Some(function));
        Scope { node, file: self.unit.symbols[id].location.file, inlined_at: Node::NONE }
    }

    /// The scope of a function's code that stands in for a call in `caller`.
    pub fn inlined(&mut self, id: SymbolId, caller: Scope<'ctx>, call: Location) -> Scope<'ctx> {
        // Each copy has variables of its own, and a debugger would show all that share a subprogram.
        let node = self.subprogram(id, None);
        Scope { node, file: self.unit.symbols[id].location.file, inlined_at: self.location(caller, call) }
    }

    fn subprogram(&mut self, id: SymbolId, function: Option<FunctionValue<'ctx>>) -> Node<'ctx> {
        let symbol = &self.unit.symbols[id];
        let ty = if self.is_full() { self.ty(symbol.ty) } else { self.builder.function_type(&[]) };
        let file = self.file(symbol.location.file);
        let at = self.source(&symbol.name, file, symbol.location);
        self.builder.function(function, at, ty, at.line, is_internal(symbol), self.unit.settings.optimised)
    }

    pub fn block(&mut self, parent: Scope<'ctx>, start: Location) -> Scope<'ctx> {
        let file = self.file(start.file);
        Scope { node: self.builder.block(parent.node, file, start.line, start.column), file: start.file, ..parent }
    }

    pub fn location(&mut self, scope: Scope<'ctx>, location: Location) -> Node<'ctx> {
        let mut node = scope.node;
        if location.file != scope.file && location.line != 0 {
            let file = self.file(location.file);
            node = self.builder.scope_in_file(node, file);
        }
        self.builder.location(node, location.line, location.column, scope.inlined_at)
    }

    /// Whether a debugger gets to see the variable.
    pub fn shows(&self, variable: SymbolId) -> bool {
        self.is_full() && origin(&self.unit.symbols[variable]) == Some(Origin::Declared)
    }

    /// `argument` counts parameters from 1.
    pub fn describe_local(&mut self, scope: Scope<'ctx>, id: SymbolId, address: Value<'ctx>, argument: Option<u32>) {
        let ty = self.variable_type(id);
        self.declare(scope, id, ty, address, argument);
    }

    /// An array whose number of elements is stored at `length`.
    pub fn describe_array(&mut self, scope: Scope<'ctx>, id: SymbolId, address: Value<'ctx>, length: Value<'ctx>) {
        let symbol = &self.unit.symbols[id];
        let name = format!("__length_of_{}", symbol.name);
        let at = self.source(&name, scope.node, symbol.location);
        let count = self.builder.local(at, self.length_type(), None, true);
        let location = self.location(scope, symbol.location);
        self.builder.declare(count, length, location);

        let element = self.ty(element_of(&self.unit.types, symbol.ty));
        let ty = self.builder.array_type(element, 0, &[self.builder.variable_dimension(count)]);
        self.declare(scope, id, ty, address, None);
    }

    fn declare(
        &mut self,
        scope: Scope<'ctx>,
        id: SymbolId,
        ty: Node<'ctx>,
        address: Value<'ctx>,
        argument: Option<u32>,
    ) {
        let symbol = &self.unit.symbols[id];
        let at = self.source(&symbol.name, scope.node, symbol.location);
        let location = self.location(scope, symbol.location);
        self.builder.declare(self.builder.local(at, ty, argument, false), address, location);
    }

    /// Notes that a static belongs to a function.
    pub fn place_static(&mut self, id: SymbolId, function: Scope<'ctx>) {
        self.static_scopes.insert(id, function.node);
    }

    pub fn describe_static(&mut self, id: SymbolId, variable: GlobalValue<'ctx>) {
        if self.shows(id) {
            let symbol = &self.unit.symbols[id];
            let scope = self.static_scopes.get(&id).copied().unwrap_or(self.compile_unit);
            let (at, ty) = (self.source(&symbol.name, scope, symbol.location), self.variable_type(id));
            self.builder.global(variable, at, ty, is_internal(symbol));
        }
    }

    fn variable_type(&mut self, id: SymbolId) -> Node<'ctx> {
        let symbol = &self.unit.symbols[id];
        let ty = self.ty(symbol.ty);
        if is_constant(symbol) { self.builder.qualified_type(DW_TAG_CONST, ty) } else { ty }
    }

    fn source<'n>(&mut self, name: &'n str, scope: Node<'ctx>, location: Location) -> Source<'n, 'ctx> {
        Source { name, scope, file: self.file(location.file), line: location.line }
    }

    fn file(&mut self, id: FileId) -> Node<'ctx> {
        let path = self.unit.files.get(id).map_or("<unknown>", |file| &file.path);
        *self.files.entry(id).or_insert_with(|| self.builder.file(path, &self.unit.settings.directory))
    }
}

fn is_internal(symbol: &Symbol) -> bool {
    symbol.linking().is_some_and(|linking| !linking.linkage.is_exported())
}
