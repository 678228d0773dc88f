//! Basic blocks, jumps, and what must happen on the way out of a scope.
//!
//! Cleanups form a tree: each one's parent was the latest when it was pushed. A jump runs those between its own
//! position and its target's. The position of a label further down is not known yet, so such jumps are completed at
//! the function's end. There, jumps to one target share the code that they have in common, which keeps a function
//! with many variables and many `return`s linear in size.

use std::collections::hash_map::Entry;

use inkwell::basic_block::BasicBlock;
use inkwell::values::{FunctionValue, InstructionValue, MetadataValue};
use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::{Expr, Location, SymbolId};

use super::{FunctionLowering, Surroundings};
use crate::ir::{self, Ir, Value};

#[derive(Clone, Copy)]
pub(super) enum Cleanup<'a, 'ctx> {
    EndLifetime(Value<'ctx>),
    RestoreStack(Value<'ctx>),
    Evaluate(&'a Expr, Surroundings<'ctx>),
}

/// The latest cleanup that is in force; the default is none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Position(usize);

struct CleanupNode<'a, 'ctx> {
    cleanup: Option<Cleanup<'a, 'ctx>>,
    parent: Position,
    depth: usize,
    /// The calls that start and end a lifetime. They are removed if a jump bypasses the start.
    markers: Vec<InstructionValue<'ctx>>,
    bypassed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TargetId(usize);

struct Target<'ctx> {
    block: BasicBlock<'ctx>,
    position: Option<Position>,
    used: bool,
    /// If the target is the start of a loop.
    repeats: Option<MetadataValue<'ctx>>,
}

/// A block that still lacks its cleanups and its branch.
struct OpenJump<'ctx> {
    block: BasicBlock<'ctx>,
    from: Position,
    target: TargetId,
    location: Location,
    surroundings: Surroundings<'ctx>,
}

pub(super) struct Flow<'a, 'ctx> {
    ir: Ir<'a, 'ctx>,
    function: FunctionValue<'ctx>,
    /// Whether the builder stands in a block that takes more instructions.
    open: bool,
    /// The latest block that was started only to hold code that nothing reaches.
    dead_end: Option<BasicBlock<'ctx>>,
    position: Position,
    cleanups: Vec<CleanupNode<'a, 'ctx>>,
    targets: Vec<Target<'ctx>>,
    labels: FxHashMap<SymbolId, TargetId>,
    open_jumps: Vec<OpenJump<'ctx>>,
    /// All computed jumps go through one block, so that the number of edges stays linear.
    dispatch: Option<(BasicBlock<'ctx>, Vec<(Value<'ctx>, BasicBlock<'ctx>)>)>,
}

impl<'a, 'ctx> Flow<'a, 'ctx> {
    pub fn new(
        ir: Ir<'a, 'ctx>,
        function: FunctionValue<'ctx>,
        labels: &[SymbolId],
        label_blocks: &mut FxHashMap<SymbolId, BasicBlock<'ctx>>,
    ) -> Self {
        let root = CleanupNode { cleanup: None, parent: Position(0), depth: 0, markers: Vec::new(), bypassed: false };
        let mut flow = Self {
            ir,
            function,
            open: true,
            dead_end: None,
            position: Position::default(),
            cleanups: vec![root],
            targets: Vec::new(),
            labels: FxHashMap::default(),
            open_jumps: Vec::new(),
            dispatch: None,
        };
        for &label in labels {
            let target = flow.add_target("label", None);
            flow.labels.insert(label, target);
            label_blocks.insert(label, flow.targets[target.0].block);
        }
        flow
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn new_block(&self, name: &str) -> BasicBlock<'ctx> {
        self.ir.context.append_basic_block(self.function, name)
    }

    /// Goes on in `block`, falling into it if the current one is open.
    pub fn start(&mut self, block: BasicBlock<'ctx>) {
        self.go(block);
        block.move_after(self.ir.current_block()).expect("both blocks are in the function");
        self.resume(block);
    }

    /// Goes on at the end of a block that was left open.
    pub fn resume(&mut self, block: BasicBlock<'ctx>) {
        self.ir.builder.position_at_end(block);
        self.open = true;
    }

    /// Like [`Self::start`], but drops a block that nothing leads to. Returns whether the code behind is reachable.
    pub fn enter(&mut self, block: BasicBlock<'ctx>) -> bool {
        if block.get_first_use().is_some() {
            self.start(block);
        } else {
            self.ir.discard_block(block);
        }
        self.open
    }

    /// Ends the current block, if there is one, with a branch that needs no cleanup.
    pub fn go(&mut self, to: BasicBlock<'ctx>) {
        if self.open {
            self.ir.jump(to);
        }
        self.open = false;
    }

    pub fn branch(
        &mut self,
        condition: Value<'ctx>,
        then: BasicBlock<'ctx>,
        otherwise: BasicBlock<'ctx>,
    ) -> InstructionValue<'ctx> {
        self.open = false;
        self.ir.branch(condition, then, otherwise)
    }

    /// Leaves the current block without ending it.
    pub fn suspend(&mut self) -> BasicBlock<'ctx> {
        self.open = false;
        self.ir.current_block()
    }

    /// Makes sure that there is a block for more instructions, even if nothing reaches it.
    pub fn keep_open(&mut self) {
        if !self.open {
            let block = self.new_block("unreachable");
            self.start(block);
            self.dead_end = Some(block);
        }
    }

    /// Says that control never gets here. The rest of the expression still has a block.
    pub fn stop(&mut self) {
        self.ir.unreachable();
        self.open = false;
        self.keep_open();
    }

    /// Between statements: notices that nothing reaches this point.
    pub fn close_dead_end(&mut self) {
        if self.open && self.dead_end == Some(self.ir.current_block()) {
            self.ir.unreachable();
            self.open = false;
        }
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// Whether leaving the function would evaluate something.
    pub fn has_deferred(&self) -> bool {
        let outwards = |position: &Position| (position.0 != 0).then(|| self.cleanups[position.0].parent);
        std::iter::successors(Some(self.position), outwards)
            .any(|position| matches!(self.cleanups[position.0].cleanup, Some(Cleanup::Evaluate(..))))
    }

    pub fn push(&mut self, cleanup: Cleanup<'a, 'ctx>, marker: Option<InstructionValue<'ctx>>) {
        let (parent, markers) = (self.position, marker.into_iter().collect());
        let depth = self.cleanups[parent.0].depth + 1;
        self.position = Position(self.cleanups.len());
        self.cleanups.push(CleanupNode { cleanup: Some(cleanup), parent, depth, markers, bypassed: false });
    }

    /// Notes a jump. Returns the position that it leaves to, before it enters the scopes around `to`.
    pub fn cross(&mut self, mut from: Position, mut to: Position) -> Position {
        if to == Position::default() {
            return to;
        }
        while from != to {
            if self.cleanups[from.0].depth > self.cleanups[to.0].depth {
                from = self.cleanups[from.0].parent;
            } else {
                self.cleanups[to.0].bypassed = true;
                to = self.cleanups[to.0].parent;
            }
        }
        from
    }

    /// A target in the current scope.
    pub fn target_here(&mut self, name: &str) -> TargetId {
        self.add_target(name, Some(self.position))
    }

    fn add_target(&mut self, name: &str, position: Option<Position>) -> TargetId {
        self.targets.push(Target { block: self.new_block(name), position, used: false, repeats: None });
        TargetId(self.targets.len() - 1)
    }

    pub fn block_of(&self, target: TargetId) -> BasicBlock<'ctx> {
        self.targets[target.0].block
    }

    /// Starts a loop: each later jump to `target` repeats it.
    pub fn start_loop(&mut self, target: TargetId, identity: Option<MetadataValue<'ctx>>) {
        self.start(self.block_of(target));
        self.targets[target.0].repeats = identity;
    }

    /// Goes on at a target. Returns whether anything reaches it.
    pub fn arrive(&mut self, target: TargetId) -> bool {
        let Target { block, used, .. } = self.targets[target.0];
        if used {
            self.start(block);
        }
        used || self.enter(block)
    }

    pub fn label(&self, label: SymbolId) -> TargetId {
        self.labels[&label]
    }

    pub fn place_label(&mut self, label: SymbolId) {
        let target = self.label(label);
        self.targets[target.0].position = Some(self.position);
        self.start(self.block_of(target));
    }

    pub fn jump_to_address(&mut self, address: Value<'ctx>) {
        let (block, mut sources) = self.dispatch.take().unwrap_or_else(|| (self.new_block("dispatch"), Vec::new()));
        sources.push((address, self.ir.current_block()));
        self.go(block);
        self.dispatch = Some((block, sources));
    }

    fn complete_jump(&mut self, target: TargetId) {
        let Target { block, repeats, .. } = self.targets[target.0];
        let jump = self.ir.jump(block);
        if let Some(identity) = repeats {
            self.ir.annotate(jump, "llvm.loop", identity);
        }
        self.open = false;
    }
}

impl<'ctx> FunctionLowering<'_, '_, 'ctx> {
    /// Ends the current block, if there is one.
    pub(super) fn jump(&mut self, target: TargetId) {
        let flow = &mut self.flow;
        if !flow.open {
            return;
        }
        flow.targets[target.0].used = true;
        if flow.targets[target.0].position == Some(flow.position) {
            return flow.complete_jump(target);
        }
        let (block, from) = (flow.suspend(), flow.position);
        flow.open_jumps.push(OpenJump {
            block,
            from,
            target,
            location: self.location,
            surroundings: self.surroundings,
        });
    }

    /// Leaves scopes in the ordinary way, at their end.
    pub(super) fn leave_to(&mut self, position: Position) {
        while self.flow.position != position {
            if self.flow.open {
                self.run_cleanup(self.flow.position);
            }
            self.flow.position = self.flow.cleanups[self.flow.position.0].parent;
        }
    }

    fn run_cleanup(&mut self, position: Position) {
        match self.flow.cleanups[position.0].cleanup {
            Some(Cleanup::EndLifetime(variable)) => {
                let marker = self.mark_lifetime("llvm.lifetime.end", variable);
                self.flow.cleanups[position.0].markers.push(marker);
            }
            Some(Cleanup::RestoreStack(saved)) => {
                self.ir.call_intrinsic("llvm.stackrestore", &[saved.get_type()], &[saved]);
            }
            Some(Cleanup::Evaluate(expr, surroundings)) => {
                let here = self.surroundings;
                self.surround(surroundings);
                self.full_expression(|this| this.discard(expr));
                self.surround(here);
            }
            None => {}
        }
    }

    /// At the end of a body with these labels.
    pub(super) fn finish_jumps(&mut self, labels: &[SymbolId]) {
        let jumps = std::mem::take(&mut self.flow.open_jumps);
        let stop = |jump: &OpenJump| {
            let to = self.flow.targets[jump.target.0].position.expect("a label is reached wherever a jump to it is");
            self.flow.cross(jump.from, to)
        };
        let stops: Vec<_> = jumps.iter().map(stop).collect();

        let (mut passed, mut joins) = (FxHashSet::default(), FxHashMap::default());
        for (jump, &stop) in jumps.iter().zip(&stops) {
            let mut position = jump.from;
            while position != stop && passed.insert((position, jump.target)) {
                position = self.flow.cleanups[position.0].parent;
            }
            if position != stop {
                joins.insert((position, jump.target), None);
            }
        }
        for (jump, stop) in jumps.iter().zip(stops) {
            self.finish_jump(jump, stop, &mut joins);
        }

        let is_computed = self.finish_dispatch(labels);
        for label in labels {
            // A label inside an expression that was never lowered.
            let target = &self.flow.targets[self.flow.label(*label).0];
            if target.position.is_none() {
                self.ir.builder.position_at_end(target.block);
                self.ir.unreachable();
            }
        }
        // A computed jump may bypass any declaration.
        let bypassed = self.flow.cleanups.iter_mut().filter(|node| node.bypassed || is_computed);
        bypassed.flat_map(|node| node.markers.drain(..)).for_each(ir::erase);
    }

    /// `joins` has the cleanups at which jumps meet, with their block once it exists.
    fn finish_jump(
        &mut self,
        jump: &OpenJump<'ctx>,
        stop: Position,
        joins: &mut FxHashMap<(Position, TargetId), Option<BasicBlock<'ctx>>>,
    ) {
        self.flow.resume(jump.block);
        (self.location, self.surroundings) = (jump.location, jump.surroundings);
        self.apply_location();
        let mut position = jump.from;
        while position != stop {
            if let Entry::Occupied(mut join) = joins.entry((position, jump.target)) {
                if let Some(shared) = *join.get() {
                    return self.flow.go(shared);
                }
                let shared = self.flow.new_block("cleanup");
                join.insert(Some(shared));
                self.flow.start(shared);
                // The code from here on belongs to no one jump.
                self.location.line = 0;
                self.apply_location();
            }
            self.run_cleanup(position);
            position = self.flow.cleanups[position.0].parent;
        }
        self.flow.complete_jump(jump.target);
    }

    /// Returns whether the function has a computed jump.
    fn finish_dispatch(&mut self, labels: &[SymbolId]) -> bool {
        let Some((block, sources)) = self.flow.dispatch.take() else { return false };
        let addressed = labels.iter().filter(|&&label| self.shared.is_addressed(label));
        let candidates: Vec<_> = addressed.map(|&label| self.flow.block_of(self.flow.label(label))).collect();
        self.flow.resume(block);
        self.ir.set_location(ir::Node::NONE);
        self.ir.jump_to_address(self.ir.phi(self.ir.pointer_type(), sources), &candidates);
        true
    }
}
