//! Lowers one function's body.
//!
//! Every local lives in stack memory, and the optimiser moves it to registers.

mod arithmetic;
mod atomics;
mod calls;
mod complex;
mod conversions;
mod expressions;
mod flow;
mod initialisers;
mod intrinsics;
mod locals;
mod places;
mod statements;
mod switches;
mod tracking;
mod variadic;

use inkwell::attributes::AttributeLoc;
use inkwell::builder::Builder;
use inkwell::values::{BasicValue, FunctionValue};
use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::{
    Body, FunctionDefinition, FunctionTrait, Local, Location, Passing, RealMode, Stmt, SymbolId, SymbolKind, TypeId,
    TypeTable,
};

use crate::debug::Scope;
use crate::ir::{self, Address, Ir, Node, Ty, Value};
use crate::signature::{Signature, Travel};
use crate::unit::UnitLowering;
use flow::{Flow, TargetId};
use places::Slot;
use switches::OpenSwitch;

/// The value of an expression.
#[derive(Clone, Copy)]
enum Computed<'ctx> {
    Nothing,
    /// Also a vector.
    Scalar(Value<'ctx>),
    Complex(Value<'ctx>, Value<'ctx>),
    /// Where the value lies for now. Evaluating anything else may change it.
    Record(Slot<'ctx>),
}

/// What `Previous` and `Operand` stand for.
#[derive(Clone, Copy)]
struct UpdateValues<'ctx> {
    previous: Computed<'ctx>,
    operand: Computed<'ctx>,
}

/// What the enclosing blocks say about the code inside them.
#[derive(Clone, Copy)]
struct Surroundings<'ctx> {
    real_mode: RealMode,
    debug_scope: Option<Scope<'ctx>>,
}

struct FunctionLowering<'u, 'a, 'ctx> {
    shared: &'u mut UnitLowering<'a, 'ctx>,
    ir: Ir<'a, 'ctx>,
    types: &'a TypeTable,
    function: FunctionValue<'ctx>,
    /// Stands among the `alloca`s at the function's start.
    frame_builder: Builder<'ctx>,
    locals: FxHashMap<SymbolId, Address<'ctx>>,
    /// Without an optimiser, only these locals have their lifetime marked.
    tracked_locals: FxHashSet<SymbolId>,
    /// Those whose lifetime ends with the current statement.
    temporaries: Vec<Value<'ctx>>,
    flow: Flow<'a, 'ctx>,
    surroundings: Surroundings<'ctx>,
    function_scope: Option<Scope<'ctx>>,
    /// The location that new instructions get.
    location: Location,
    result: Option<Slot<'ctx>>,
    return_target: TargetId,
    break_target: Option<TargetId>,
    continue_target: Option<TargetId>,
    switches: Vec<OpenSwitch<'ctx>>,
    /// Whether the current block has a label before this point.
    follows_label: bool,
    /// Statements that are known to have a label or case inside.
    enterable: FxHashSet<*const Stmt>,
    updates: Vec<UpdateValues<'ctx>>,
    /// In bits, of any argument or result.
    widest_vector: u64,
}

pub(crate) fn lower<'a>(shared: &mut UnitLowering<'a, '_>, definition: &'a FunctionDefinition) {
    let FunctionDefinition { symbol, body } = definition;
    let ir = shared.ir;
    let function = shared.defined_function(*symbol);
    let signature = shared.function_signature(*symbol);
    shared.describe_definition(*symbol, function);

    ir.builder.position_at_end(ir.context.append_basic_block(function, "entry"));
    ir.set_location(Node::NONE);
    let frame_end = ir.allocate(ir.int_type(8), None, 1, "").pointer.as_instruction_value().expect("it is an `alloca`");
    let frame_builder = ir.context.create_builder();
    frame_builder.position_before(&frame_end);

    let mut flow = Flow::new(ir, function, &body.labels, &mut shared.label_blocks);
    let debug_scope = shared.debug.as_mut().map(|debug| debug.function(*symbol, function));
    let mut lowering = FunctionLowering {
        ir,
        types: &shared.unit.types,
        function,
        frame_builder,
        locals: FxHashMap::default(),
        tracked_locals: if shared.unit.settings.optimised {
            FxHashSet::default()
        } else {
            tracking::tracked_locals(body)
        },
        temporaries: Vec::new(),
        return_target: flow.target_here("return"),
        flow,
        surroundings: Surroundings { real_mode: RealMode::default(), debug_scope },
        function_scope: debug_scope,
        location: Location::default(),
        result: None,
        break_target: None,
        continue_target: None,
        switches: Vec::new(),
        follows_label: false,
        enterable: FxHashSet::default(),
        updates: Vec::new(),
        widest_vector: signature.widest_vector,
        shared,
    };
    lowering.body(*symbol, body, &signature);
    ir::erase(frame_end);
}

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    fn body(&mut self, symbol: SymbolId, body: &'a Body, signature: &Signature<'ctx>) {
        // The prologue has no location, so that a breakpoint on the function stops behind it.
        let arguments = self.function.get_params();
        self.result = self.result_slot(&signature.result, &arguments);
        for (index, (&parameter, travel)) in (0..).zip(body.parameters.iter().zip(&signature.arguments)) {
            self.parameter(parameter, index, travel, &arguments[travel.position as usize..]);
            self.describe_pointer_parameter(symbol, parameter, index, travel);
        }
        self.locate(self.shared.unit.symbols[symbol].location);

        self.block_in_scope(&body.block, self.function_scope, |_| ());
        if self.flow.arrive(self.return_target) {
            self.locate(body.block.end);
            self.epilogue(&signature.result);
        }
        self.finish_jumps(&body.labels);

        // Lets the code generator use wider registers than it prefers where the ABI needs them.
        let width = self.ir.context.create_string_attribute("min-legal-vector-width", &self.widest_vector.to_string());
        self.function.add_attribute(AttributeLoc::Function, width);
    }

    fn result_slot(&mut self, result: &Travel, arguments: &[Value<'ctx>]) -> Option<Slot<'ctx>> {
        self.types.size_of(result.ty)?;
        let address = match &result.passing {
            Passing::Memory { align } | Passing::Reference { align } => {
                self.function.add_attribute(AttributeLoc::Param(0), self.ir.attribute("noalias", 0));
                Address::new(arguments[0], *align)
            }
            _ => self.allocate_object(result.ty),
        };
        Some(Slot::untyped(address, result.ty))
    }

    fn epilogue(&mut self, result: &Travel) {
        let mut returned = Vec::new();
        if let Some(slot) = self.result.filter(|_| !result.is_indirect()) {
            match &result.passing {
                Passing::Pieces { pieces, offset } => self.split(slot, pieces, *offset, &mut returned),
                _ if result.is_direct() => returned.push(self.load_scalar(slot)),
                _ => {}
            }
        }
        self.ir.return_value(match returned[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(self.ir.struct_of(&returned)),
        });
    }

    /// `arguments` starts with those that carry this parameter.
    fn parameter(&mut self, parameter: SymbolId, index: u32, travel: &Travel, arguments: &[Value<'ctx>]) {
        let stated_align = self.local_facts(parameter).align.unwrap_or(1);
        match travel.passing {
            Passing::Memory { align } | Passing::Reference { align } if align >= stated_align => {
                self.locals.insert(parameter, Address::new(arguments[0], align));
            }
            _ => {
                let slot = self.local(parameter);
                self.receive(travel, arguments, slot);
            }
        }
        self.describe_local(parameter, Some(index + 1));
    }

    fn describe_pointer_parameter(&self, function: SymbolId, parameter: SymbolId, index: u32, travel: &Travel) {
        let add = |name| self.function.add_attribute(AttributeLoc::Param(travel.position), self.ir.attribute(name, 0));
        if !travel.is_direct() {
            return;
        }
        if self.local_facts(parameter).restrict {
            add("noalias");
        }
        if self.shared.traits(function).contains(&FunctionTrait::NonNullArgument(index))
            && !self.shared.unit.settings.null_is_valid
        {
            add("nonnull");
        }
    }

    fn local_facts(&self, variable: SymbolId) -> &'a Local {
        match &self.shared.unit.symbols[variable].kind {
            SymbolKind::Local(local) => local,
            _ => unreachable!("the verifier allows only a local here"),
        }
    }

    /// Gives the instructions from here on this location, unless it is nowhere.
    fn locate(&mut self, location: Location) {
        if location.line != 0 && location != self.location {
            self.location = location;
            self.apply_location();
        }
    }

    fn apply_location(&mut self) {
        let location = self.debug_location();
        self.ir.set_location(location);
    }

    fn debug_location(&mut self) -> Node<'ctx> {
        match (&mut self.shared.debug, self.surroundings.debug_scope) {
            (Some(debug), Some(scope)) => debug.location(scope, self.location),
            _ => Node::NONE,
        }
    }

    fn surround(&mut self, surroundings: Surroundings<'ctx>) {
        let outer = std::mem::replace(&mut self.surroundings, surroundings);
        if outer.debug_scope != surroundings.debug_scope {
            self.apply_location();
        }
    }

    fn value_type(&self, ty: TypeId) -> Ty<'ctx> {
        self.shared.types.value(ty)
    }

    fn memory_type(&self, ty: TypeId) -> Ty<'ctx> {
        self.shared.types.memory(ty)
    }

    fn size(&self, ty: TypeId) -> u64 {
        self.shared.types.size(ty)
    }

    fn is_optimised(&self) -> bool {
        self.shared.unit.settings.optimised
    }
}

impl<'ctx> Computed<'ctx> {
    fn scalar(self) -> Value<'ctx> {
        match self {
            Self::Scalar(value) => value,
            _ => unreachable!("the verifier allows only a scalar or a vector here"),
        }
    }
}
