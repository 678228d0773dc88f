//! Lowers a unit: its exported definitions, and whatever their live code refers to.

use std::collections::VecDeque;

use inkwell::attributes::Attribute;
use inkwell::basic_block::BasicBlock;
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Linkage as LlvmLinkage, Module};
use inkwell::targets::{TargetData, TargetMachine, TargetTriple};
use inkwell::values::GlobalValue;
use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::{
    DataDefinition, DebugLevel, FunctionDefinition, FunctionTrait, Linkage, Linking, Location, SymbolId, SymbolKind,
    Unit, Visitor, Walk,
};
use typeart_llvm_tracking::Tracker;

use crate::aliasing::Aliasing;
use crate::debug::DebugInfo;
use crate::ir::{self, Ir, Value};
use crate::symbols::Symbols;
use crate::types::Types;
use crate::{Layouts, NotImplemented, attributes, function, object};

pub(crate) struct UnitLowering<'a, 'ctx> {
    pub ir: Ir<'a, 'ctx>,
    pub unit: &'a Unit,
    pub types: Types<'a, 'ctx>,
    pub symbols: Symbols<'a, 'ctx>,
    /// Absent unless the optimiser may rely on types.
    pub aliasing: Option<Aliasing<'a, 'ctx>>,
    pub debug: Option<DebugInfo<'a, 'ctx>>,
    pub layouts: &'a Layouts<'a>,
    /// Made on demand, so that a unit without tracking or traps needs no runtime.
    pub tracker: Option<Tracker<'a, 'ctx>>,
    /// Definitions that something refers to, and that are still to be lowered.
    pub waiting_functions: Vec<&'a FunctionDefinition>,
    pub waiting_data: VecDeque<&'a DataDefinition>,
    pub label_blocks: FxHashMap<SymbolId, BasicBlock<'ctx>>,
    /// The labels whose address a body has taken.
    pub addressed_labels: FxHashSet<SymbolId>,
    labels_in_data: Option<FxHashSet<SymbolId>>,
    /// `noundef`, which nearly every argument has.
    pub defined_value: Attribute,
    pub excluded_reals: u64,
    /// The first thing that could not be lowered. Lowering goes on with a stand-in, and the module is dropped.
    refusal: Option<NotImplemented>,
}

pub(crate) fn empty_module<'ctx>(context: &'ctx Context, unit: &Unit) -> Result<Module<'ctx>, NotImplemented> {
    let name = unit.files.iter().next().map_or("asr", |(_, file)| &file.path);
    let module = context.create_module(name);
    let (triple, layout) = match &unit.settings.target {
        Some(target) => (TargetTriple::create(&target.triple), Some(target.data_layout.as_str())),
        None => (TargetMachine::get_default_triple(), None),
    };
    // LLVM ends the process on a malformed data layout, so only the target's own is taken.
    let data = object::target_machine(&triple, 0).map(|machine| machine.get_target_data());
    let agrees =
        |data: &TargetData| layout.is_none_or(|text| data.get_data_layout().as_str().to_bytes() == text.as_bytes());
    let Some(data) = data.filter(|data| agrees(data) && data.get_pointer_byte_size(None) == 8) else {
        let what = format!("the target `{}` with this data layout", triple.as_str().to_string_lossy());
        return Err(NotImplemented { location: unit.describe(Location::default()), what });
    };
    module.set_triple(&triple);
    module.set_data_layout(&data.get_data_layout());
    Ok(module)
}

impl<'a, 'ctx> UnitLowering<'a, 'ctx> {
    pub fn new(ir: Ir<'a, 'ctx>, unit: &'a Unit, layouts: &'a Layouts<'a>) -> Self {
        let settings = &unit.settings;
        Self {
            ir,
            unit,
            types: Types::new(ir, &unit.types),
            symbols: Symbols::new(unit),
            aliasing: (settings.optimised && settings.strict_aliasing).then(|| Aliasing::new(ir, &unit.types)),
            debug: (settings.debug != DebugLevel::None).then(|| DebugInfo::new(ir, unit)),
            layouts,
            tracker: None,
            waiting_functions: Vec::new(),
            waiting_data: VecDeque::new(),
            label_blocks: FxHashMap::default(),
            addressed_labels: FxHashSet::default(),
            labels_in_data: None,
            defined_value: ir.attribute("noundef", 0),
            excluded_reals: attributes::excluded_reals(settings),
            refusal: None,
        }
    }

    /// Returns the layouts that the module carries.
    pub fn run(mut self) -> Result<Vec<typeart_layout::Type>, NotImplemented> {
        self.define_all();
        self.list_special_symbols();
        self.track_statics();
        self.describe_module();
        match self.refusal {
            Some(refusal) => Err(refusal),
            None => Ok(self.tracker.map(Tracker::finish).unwrap_or_default()),
        }
    }

    pub fn refuse(&mut self, location: Location, what: impl Into<String>) {
        self.refusal
            .get_or_insert_with(|| NotImplemented { location: self.unit.describe(location), what: what.into() });
    }

    /// For what only the x86-64 System V ABI is known.
    pub fn require_x86_64(&mut self, location: Location, what: &str) {
        if !self.ir.module.get_triple().as_str().to_bytes().starts_with(b"x86_64") {
            self.refuse(location, format!("{what} on this target"));
        }
    }

    /// The order is Clang's, because the inliner's decisions depend on it: what must be emitted in the source's
    /// order, then the rest depth first.
    fn define_all(&mut self) {
        let unit = self.unit;
        let mut done = FxHashSet::default();
        for definition in &unit.functions {
            if self.must_be_emitted(definition.symbol) && self.symbols.function_body(definition.symbol).is_some() {
                done.insert(definition.symbol);
                function::lower(self, definition);
            }
        }
        let aliases = unit
            .symbols
            .iter()
            .filter(|(_, symbol)| symbol.linking().is_some_and(|linking| linking.alias_of.is_some()));
        for symbol in unit.data.iter().map(|data| data.symbol).chain(aliases.map(|(id, _)| id)) {
            if self.must_be_emitted(symbol) {
                self.global(symbol);
            }
        }
        let mut stack = Vec::new();
        loop {
            stack.extend(self.waiting_functions.drain(..).rev());
            if let Some(definition) = stack.pop() {
                if done.insert(definition.symbol) {
                    function::lower(self, definition);
                }
            } else if let Some(data) = self.waiting_data.pop_front() {
                self.define_data(data);
            } else {
                break;
            }
        }
    }

    fn must_be_emitted(&self, symbol: SymbolId) -> bool {
        let runs_by_itself =
            |it: &FunctionTrait| matches!(it, FunctionTrait::Constructor(_) | FunctionTrait::Destructor(_));
        let kept = |linking: &Linking| {
            linking.used
                || linking.retained
                || matches!(linking.linkage, Linkage::External | Linkage::Weak | Linkage::Common)
        };
        self.unit.symbols[symbol].linking().is_some_and(kept) || self.traits(symbol).iter().any(runs_by_itself)
    }

    fn define_data(&mut self, data: &'a DataDefinition) {
        let symbol = &self.unit.symbols[data.symbol];
        let variable = self.global(data.symbol);
        let Some(value) = self.constant(&data.value, symbol.ty) else {
            return self.refuse(symbol.location, format!("this form of initialiser for `{}`", symbol.name));
        };
        let value = self.padded(value, self.types.size(symbol.ty) + data.trailing_bytes);
        ir::replace_initialiser(variable, value);
        if let Some(debug) = &mut self.debug {
            debug.describe_static(data.symbol, variable);
        }
    }

    fn list_special_symbols(&mut self) {
        let ir = self.ir;
        let [mut constructors, mut destructors, mut used, mut retained] = [const { Vec::new() }; 4];
        let defined = self.unit.functions.iter().map(|it| it.symbol).chain(self.unit.data.iter().map(|it| it.symbol));
        for symbol in defined {
            let (Some(global), Some(linking)) = (self.symbols.emitted(symbol), self.unit.symbols[symbol].linking())
            else {
                continue;
            };
            let address = Value::from(global.as_pointer_value());
            let entry = |priority| {
                ir.context.const_struct(&[ir.i32(priority), address, ir.pointer_type().const_zero()], false).into()
            };
            for function_trait in self.traits(symbol) {
                match *function_trait {
                    FunctionTrait::Constructor(priority) => constructors.push(entry(priority)),
                    FunctionTrait::Destructor(priority) => destructors.push(entry(priority)),
                    _ => {}
                }
            }
            if linking.retained {
                retained.push(address);
            } else if linking.used {
                used.push(address);
            }
        }
        self.special_list("llvm.global_ctors", &constructors);
        self.special_list("llvm.global_dtors", &destructors);
        for list in [self.special_list("llvm.compiler.used", &used), self.special_list("llvm.used", &retained)]
            .into_iter()
            .flatten()
        {
            list.set_section(Some("llvm.metadata"));
        }
    }

    fn special_list(&self, name: &str, entries: &[Value<'ctx>]) -> Option<GlobalValue<'ctx>> {
        let array = self.ir.constant_array(entries.first()?.get_type(), entries);
        let list = self.ir.module.add_global(array.get_type(), None, name);
        list.set_linkage(LlvmLinkage::Appending);
        list.set_initializer(&array);
        Some(list)
    }

    fn describe_module(&mut self) {
        let ir = self.ir;
        if let Some(debug) = self.debug.take() {
            debug.finish();
            let version = ir.i32(inkwell::debug_info::debug_metadata_version());
            ir.module.add_basic_value_flag("Debug Info Version", FlagBehavior::Warning, version);
        }
        if let Some(aliasing) = &self.aliasing {
            ir.module.add_global_metadata("llvm.errno.tbaa", &aliasing.errno()).expect("a tag is a node");
        }
    }

    /// Whether a computed jump may lead to a label of the function that was just lowered.
    pub fn is_addressed(&mut self, label: SymbolId) -> bool {
        struct Labels<'a>(&'a Unit, FxHashSet<SymbolId>);
        impl Visitor<'_> for Labels<'_> {
            fn symbol(&mut self, id: SymbolId) {
                if self.0.symbols[id].kind == SymbolKind::Label {
                    self.1.insert(id);
                }
            }
        }
        let in_data = self.labels_in_data.get_or_insert_with(|| {
            let mut labels = Labels(self.unit, FxHashSet::default());
            self.unit.data.walk(&mut labels);
            labels.1
        });
        in_data.contains(&label) || self.addressed_labels.contains(&label)
    }
}
