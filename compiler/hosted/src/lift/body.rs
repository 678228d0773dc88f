//! Functions, their blocks, and the jumps between those.

use std::mem::take;

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use super::Lifter;
use super::operands::Home;
use super::variables::Variable;
use crate::ir::{BasicBlock, Class, Opcode, Value};

/// Of the function that is being lifted.
#[derive(Default)]
pub(super) struct State<'ctx> {
    pub block: Block,
    pub homes: FxHashMap<Value<'ctx>, Home>,
    /// Values that wait for their only user, in the order of their evaluation.
    pub waiting: Vec<(Value<'ctx>, Expr)>,
    /// The number of instructions in them.
    pub unsettled: usize,
    /// Of the instruction that is being lifted.
    pub location: Location,
    /// The length of the array that the next placement `new` constructs.
    pub element_count: Option<Value<'ctx>>,
    /// Flang generated the whole function, such as the one behind `**`.
    pub is_generated: bool,
    /// The function is the body of an OpenMP task.
    pub is_task: bool,
    /// The addresses of that task's private variables.
    pub task_privates: Vec<Value<'ctx>>,
    /// The line that the function starts at.
    start: Location,
    labels: FxHashMap<BasicBlock<'ctx>, SymbolId>,
    phis: FxHashMap<Value<'ctx>, SymbolId>,
}

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn lift_function(&mut self, function: Value<'ctx>) {
        let symbol = self.global(function);
        let location = self.unit.symbols[symbol].location;
        self.body = State {
            location,
            start: location,
            is_generated: function.name().starts_with("__mlir_"),
            is_task: function.name().starts_with(".omp_outlined."),
            ..State::default()
        };
        let parameters = function.parameters().map(|parameter| self.parameter(parameter)).collect();
        let mut labels = Vec::new();
        let mut continuation = None;
        for block in reverse_post_order(function) {
            if continuation != Some(block) && Some(block) != function.entry() {
                let label = self.label(block);
                labels.push(label);
                self.emit(StmtKind::Label(label));
            }
            for instruction in block.instructions() {
                self.body.location = self.location(instruction.source());
                self.instruction(instruction);
            }
            continuation = block.terminator().and_then(|terminator| self.leave(block, terminator));
        }
        let block = take(&mut self.body).block;
        self.unit.functions.push(FunctionDefinition { symbol, body: Body { parameters, labels, block } });
    }

    fn parameter(&mut self, parameter: Value<'ctx>) -> SymbolId {
        let ty = self.value_type(parameter.ty());
        let symbol = self.unit.symbols.add(Symbol::temporary("", ty, self.body.location));
        let lifted = self.origins.number(parameter);
        self.body.homes.insert(parameter, Home::Value(symbol, lifted));

        // A struct that was passed on the stack is a variable of this function.
        let is_declared = !self.declared.at(parameter).is_empty();
        let stored = is_declared.then(|| parameter.object_type()).flatten();
        if let Some((stored, bytes)) = stored.and_then(|stored| Some((stored, self.layout.size(stored)?))) {
            let passed = self.operand(parameter);
            let variable = self.fixed_variable(parameter, stored, bytes);
            self.declare(parameter, variable, None);
            let (copy, bytes) = (self.operand(parameter), self.size(bytes));
            let copy = self.fit(copy, self.value_types.address);
            let kind = ExprKind::Intrinsic(Intrinsic::CopyMemory, vec![copy, passed, bytes]);
            self.emit(StmtKind::Evaluate(self.expr(kind, self.value_types.void)));
        }
        symbol
    }

    pub(super) fn declare(&mut self, storage: Value<'ctx>, variable: Variable, length: Option<Expr>) {
        let Variable { name, ty, origin, constant, location } = variable;
        // OpenMP's private copies have no line of their own.
        let location = [location, self.body.location].into_iter().find(|it| it.line != 0).unwrap_or(self.body.start);
        let kind = SymbolKind::Local(Local { origin, constant, ..Local::default() });
        let variable = self.unit.symbols.add(Symbol { name, ty, kind, location });
        self.body.block.symbols.push(variable);
        self.emit(StmtKind::Declare { variable, length, value: None });
        self.origins.addresses.insert(variable, storage);
        let lifted = self.origins.number(storage);
        self.body.homes.insert(storage, Home::Storage(variable, lifted));
    }

    fn label(&mut self, block: BasicBlock<'ctx>) -> SymbolId {
        *self.body.labels.entry(block).or_insert_with(|| {
            let (ty, location) = (self.value_types.void, Location::default());
            let label = self.unit.symbols.add(Symbol { name: String::new(), ty, kind: SymbolKind::Label, location });
            self.origins.blocks.insert(label, block);
            label
        })
    }

    /// The temporary that each predecessor assigns a phi's value to.
    pub(super) fn phi(&mut self, phi: Value<'ctx>) -> SymbolId {
        let ty = self.value_type(phi.ty());
        *self.body.phis.entry(phi).or_insert_with(|| {
            let symbol = self.unit.symbols.add(Symbol::temporary("", ty, self.body.location));
            self.body.block.symbols.push(symbol);
            symbol
        })
    }

    /// Ends a block. Returns the block that follows without a jump, if one does.
    fn leave(&mut self, block: BasicBlock<'ctx>, terminator: Value<'ctx>) -> Option<BasicBlock<'ctx>> {
        let targets: Vec<_> = terminator.successors().collect();
        self.assign_phis(block, &targets);
        if let Some(continuation) = terminator.continuation() {
            return Some(continuation);
        }
        match (terminator.opcode(), &targets[..]) {
            (Some(Opcode::LLVMBr), [target]) | (Some(Opcode::LLVMInvoke), [target, _]) => {
                let label = self.label(*target);
                self.emit(StmtKind::Goto(label));
            }
            (Some(Opcode::LLVMBr), [then, otherwise]) => {
                let condition = self.operand_at(terminator, 0);
                let condition = self.fit(condition, self.value_types.bool);
                let (then, otherwise) = (self.jump(*then), Some(self.jump(*otherwise)));
                self.emit(StmtKind::If { condition, then, otherwise });
            }
            _ => {
                for target in targets {
                    let (condition, then) =
                        (self.opaque("chosen", Vec::new(), self.value_types.bool), self.jump(target));
                    self.emit(StmtKind::If { condition, then, otherwise: None });
                }
            }
        }
        self.settle();
        None
    }

    fn jump(&mut self, target: BasicBlock<'ctx>) -> Block {
        Block::of(vec![Stmt { kind: StmtKind::Goto(self.label(target)), location: self.body.location }])
    }

    fn assign_phis(&mut self, from: BasicBlock<'ctx>, targets: &[BasicBlock<'ctx>]) {
        for target in targets {
            for phi in target.instructions().take_while(|instruction| instruction.is(Opcode::LLVMPHI)) {
                // Numbers need no following, and a phi can have thousands of them.
                if matches!(phi.ty().class(), Class::Integer(_) | Class::Real(_)) {
                    continue;
                }
                let Some(value) = phi.incoming(from) else { continue };
                let (value, variable) = (self.settled(value), self.phi(phi));
                let value = self.fit(value, self.unit.symbols[variable].ty);
                let target = Place::variable(&self.unit.symbols, variable, self.body.location);
                self.emit(StmtKind::Evaluate(target.assign(value)));
            }
        }
    }
}

/// The blocks that can be reached, each after those that dominate it. A block's first successor follows it directly,
/// unless another block leads there too.
fn reverse_post_order(function: Value<'_>) -> Vec<BasicBlock<'_>> {
    let mut order = Vec::new();
    let mut seen = FxHashSet::default();
    let mut unfinished: Vec<_> = function.entry().map(|entry| (entry, false)).into_iter().collect();
    while let Some((block, is_finished)) = unfinished.pop() {
        if is_finished {
            order.push(block);
        } else if seen.insert(block) {
            unfinished.push((block, true));
            unfinished.extend(block.terminator().into_iter().flat_map(Value::successors).map(|next| (next, false)));
        }
    }
    order.reverse();
    order
}
