//! Declares statics and functions, each when it is first needed.

use inkwell::module::Linkage as LlvmLinkage;
use inkwell::types::FunctionType;
use inkwell::values::{FunctionValue, GlobalValue, UnnamedAddress};
use inkwell::{GlobalVisibility, ThreadLocalMode};
use rustc_hash::FxHashMap;
use typeart_asr::{
    DataDefinition, FunctionDefinition, FunctionTrait, Linkage, Linking, Origin, Static, SymbolId, SymbolKind,
    ThreadModel, Type, TypeId, Unit, Visibility, Visitor,
};

use crate::ir::{self, Value};
use crate::signature::Signature;
use crate::unit::UnitLowering;

/// The x86-64 ABI aligns an array variable of at least this size to this size.
const LARGE_ARRAY: u32 = 16;

pub(crate) struct Symbols<'a, 'ctx> {
    functions: FxHashMap<SymbolId, &'a FunctionDefinition>,
    data: FxHashMap<SymbolId, &'a DataDefinition>,
    /// By their link names, which an internal symbol must not take.
    exported: FxHashMap<&'a str, SymbolId>,
    globals: FxHashMap<SymbolId, GlobalValue<'ctx>>,
    declared_functions: FxHashMap<SymbolId, FunctionValue<'ctx>>,
}

impl<'a, 'ctx> Symbols<'a, 'ctx> {
    pub fn new(unit: &'a Unit) -> Self {
        let bodies = unit.functions.iter().filter(|definition| is_worth_lowering(unit, definition));
        let exported = unit.symbols.iter().filter(|(_, it)| it.linking().is_some_and(|it| it.linkage.is_exported()));
        Self {
            functions: bodies.map(|definition| (definition.symbol, definition)).collect(),
            data: unit.data.iter().map(|definition| (definition.symbol, definition)).collect(),
            exported: exported.map(|(id, symbol)| (symbol.link_name(), id)).collect(),
            globals: FxHashMap::default(),
            declared_functions: FxHashMap::default(),
        }
    }

    pub fn function_body(&self, symbol: SymbolId) -> Option<&'a FunctionDefinition> {
        self.functions.get(&symbol).copied()
    }

    pub fn is_defined(&self, symbol: SymbolId) -> bool {
        self.functions.contains_key(&symbol) || self.data.contains_key(&symbol)
    }

    /// The symbol's value, if the module defines it.
    pub fn emitted(&self, symbol: SymbolId) -> Option<GlobalValue<'ctx>> {
        self.globals.get(&symbol).copied().filter(|_| self.is_defined(symbol))
    }
}

/// A body that is only there for inlining is left out where nothing inlines it, or where it calls itself: the
/// C library's headers mean the real function by that.
fn is_worth_lowering(unit: &Unit, definition: &FunctionDefinition) -> bool {
    struct Mentions(SymbolId, bool);
    impl Visitor<'_> for Mentions {
        fn symbol(&mut self, id: SymbolId) {
            self.1 |= id == self.0;
        }
    }

    let symbol = &unit.symbols[definition.symbol];
    let SymbolKind::Function(function) = &symbol.kind else { return false };
    if function.linking.linkage != Linkage::InlineOnly {
        return true;
    }
    let mut mentions = Mentions(definition.symbol, false);
    mentions.body(&definition.body);
    !mentions.1 && (unit.settings.optimised || function.traits.contains(&FunctionTrait::AlwaysInline))
}

impl<'ctx> UnitLowering<'_, 'ctx> {
    /// The value of a static or function. Asking for it has its definition lowered.
    pub fn global(&mut self, id: SymbolId) -> GlobalValue<'ctx> {
        if let Some(&global) = self.symbols.globals.get(&id) {
            return global;
        }
        let symbol = &self.unit.symbols[id];
        let linking = symbol.linking().expect("the verifier allows only statics and functions here");
        let global = match self.symbols.exported.get(symbol.link_name()) {
            Some(&owner) if owner != id => self.declare(id, &format!("{}.local", symbol.link_name()), linking),
            _ if symbol.link_name().starts_with("llvm.") => {
                self.refuse(symbol.location, format!("the link name `{}`", symbol.link_name()));
                self.declare(id, "", linking)
            }
            _ => self.declare(id, symbol.link_name(), linking),
        };
        self.symbols.globals.insert(id, global);
        global
    }

    /// The value of a function that the unit defines.
    pub fn defined_function(&mut self, id: SymbolId) -> FunctionValue<'ctx> {
        self.global(id);
        self.symbols.declared_functions[&id]
    }

    /// A function of the compiler's support libraries.
    pub fn library_function(&mut self, name: &str, ty: FunctionType<'ctx>) -> Value<'ctx> {
        let module = self.ir.module;
        let global = match self.symbols.exported.get(name) {
            Some(&symbol) => self.global(symbol),
            None => module.get_function(name).unwrap_or_else(|| module.add_function(name, ty, None)).as_global_value(),
        };
        global.as_pointer_value().into()
    }

    pub fn function_signature(&self, id: SymbolId) -> Signature<'ctx> {
        let symbol = &self.unit.symbols[id];
        let ty = self.unit.types.function(symbol.ty).expect("a function has a function type");
        let abi = if let SymbolKind::Function(function) = &symbol.kind { function.abi } else { None };
        self.signature(ty.result, ty.parameters.iter().copied(), abi, ty.variadic.then_some(ty.parameters.len()))
    }

    pub fn variable_align(&self, ty: TypeId, stated: Option<u32>, origin: Origin) -> u32 {
        let types = &self.unit.types;
        let large = matches!(types[ty], Type::Array { .. }) && self.types.size(ty) >= LARGE_ARRAY.into();
        let least = if large && origin == Origin::Declared { LARGE_ARRAY } else { 1 };
        stated.unwrap_or_else(|| types.align_of(ty).max(least))
    }

    fn declare(&mut self, id: SymbolId, name: &str, linking: &Linking) -> GlobalValue<'ctx> {
        let symbol = &self.unit.symbols[id];
        let global = match (linking.alias_of, &symbol.kind) {
            (Some(target), _) => self.ir.add_alias(name, self.global(target)),
            (None, SymbolKind::Static(variable)) => self.declare_variable(id, name, variable),
            (None, _) => self.declare_function(id, name),
        };
        self.link(global, linking, self.symbols.is_defined(id) || linking.alias_of.is_some());
        global
    }

    fn declare_variable(&mut self, id: SymbolId, name: &str, variable: &Static) -> GlobalValue<'ctx> {
        let ty = self.unit.symbols[id].ty;
        let global = self.ir.module.add_global(self.types.memory(ty), None, name);
        global.set_alignment(self.variable_align(ty, variable.align, variable.origin));
        global.set_constant(variable.constant);
        global.set_thread_local_mode(variable.thread_local.map(|model| match model {
            ThreadModel::GeneralDynamic => ThreadLocalMode::GeneralDynamicTLSModel,
            ThreadModel::LocalDynamic => ThreadLocalMode::LocalDynamicTLSModel,
            ThreadModel::InitialExec => ThreadLocalMode::InitialExecTLSModel,
            ThreadModel::LocalExec => ThreadLocalMode::LocalExecTLSModel,
        }));
        if variable.origin == Origin::String {
            global.set_unnamed_address(UnnamedAddress::Global);
        }
        self.waiting_data.extend(self.symbols.data.get(&id));
        global
    }

    fn declare_function(&mut self, id: SymbolId, name: &str) -> GlobalValue<'ctx> {
        let body = self.symbols.function_body(id);
        // A program may call the runtime's entry points itself.
        if let (None, Some(declared)) = (body, self.ir.module.get_function(name)) {
            return declared.as_global_value();
        }
        let signature = self.function_signature(id);
        let function = self.ir.module.add_function(name, signature.llvm, None);
        self.describe_function(id, function, &signature);
        self.symbols.declared_functions.insert(id, function);
        self.waiting_functions.extend(body);
        function.as_global_value()
    }

    fn link(&self, global: GlobalValue<'ctx>, linking: &Linking, defined: bool) {
        let is_alias = linking.alias_of.is_some();
        global.set_linkage(match (linking.linkage, defined) {
            (Linkage::Weak, false) => LlvmLinkage::ExternalWeak,
            (Linkage::External, _) | (_, false) => LlvmLinkage::External,
            (Linkage::Internal, _) => LlvmLinkage::Internal,
            (Linkage::Private, _) => LlvmLinkage::Private,
            (Linkage::Weak, _) => LlvmLinkage::WeakAny,
            (Linkage::Common | Linkage::InlineOnly | Linkage::Merged, _) if is_alias => LlvmLinkage::WeakAny,
            (Linkage::Common, _) => LlvmLinkage::Common,
            (Linkage::InlineOnly, _) => LlvmLinkage::AvailableExternally,
            (Linkage::Merged, _) => LlvmLinkage::LinkOnceODR,
        });
        if linking.linkage.is_exported() {
            global.set_visibility(match linking.visibility {
                Visibility::Default => GlobalVisibility::Default,
                Visibility::Hidden => GlobalVisibility::Hidden,
                Visibility::Protected => GlobalVisibility::Protected,
            });
        }
        if linking.resolves_locally {
            ir::resolve_locally(global);
        }
        if !is_alias && linking.section.is_some() {
            global.set_section(linking.section.as_deref());
        }
    }
}
