//! Blocks and statements. Code that nothing can reach is left out, as programs expect even without an optimiser.

use inkwell::basic_block::BasicBlock;
use inkwell::values::MetadataValue;
use typeart_asr::{Block, Expr, ExprKind, Loop, Stmt, StmtKind, SymbolKind};

use super::flow::{Cleanup, TargetId};
use super::{FunctionLowering, Surroundings};
use crate::debug::Scope;

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    /// `last_step` runs inside the block's scope.
    pub(super) fn block_then<T>(&mut self, block: &'a Block, last_step: impl FnOnce(&mut Self) -> T) -> T {
        let mut scope = self.surroundings.debug_scope;
        if let (Some(debug), Some(scope)) = (&mut self.shared.debug, &mut scope)
            && block.symbols.iter().any(|&symbol| debug.shows(symbol))
        {
            *scope = debug.block(*scope, self.location);
        }
        self.block_in_scope(block, scope, last_step)
    }

    pub(super) fn block(&mut self, block: &'a Block) {
        if self.flow.is_open() || self.block_is_enterable(block, true) {
            self.block_then(block, |_| ());
        }
    }

    pub(super) fn block_in_scope<T>(
        &mut self,
        block: &'a Block,
        debug_scope: Option<Scope<'ctx>>,
        last_step: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let Block { symbols, real_mode, statements, end } = block;
        let (outer, position) = (self.surroundings, self.flow.position());
        let outer_follows_label = std::mem::take(&mut self.follows_label);
        self.surround(Surroundings { real_mode: real_mode.unwrap_or(outer.real_mode), debug_scope });
        for &symbol in symbols {
            if let (SymbolKind::Static(_), Some(debug), Some(function)) =
                (&self.shared.unit.symbols[symbol].kind, &mut self.shared.debug, self.function_scope)
                && debug.shows(symbol)
            {
                debug.place_static(symbol, function);
            }
        }

        for stmt in statements {
            self.statement(stmt);
        }
        let result = last_step(self);

        self.locate(*end);
        self.leave_to(position);
        if let Some(call) = statements.iter().find(|stmt| matches!(stmt.kind, StmtKind::Inlined(_))) {
            self.location = call.location;
        }
        self.surround(outer);
        self.follows_label |= outer_follows_label;
        result
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        self.flow.close_dead_end();
        if !self.flow.is_open() && !self.matters_if_unreached(stmt) {
            return;
        }
        self.locate(stmt.location);
        match &stmt.kind {
            StmtKind::Evaluate(expr) => self.full_expression(|this| this.discard(expr)),
            StmtKind::Declare { variable, length, value } => self.declare(*variable, length.as_ref(), value.as_ref()),
            StmtKind::Block(block) => self.block(block),
            StmtKind::If { condition, then, otherwise } => self.choice(condition, then, otherwise.as_ref()),
            StmtKind::Loop(repetition) => self.repetition(repetition),
            StmtKind::Switch { value, body } => self.switch(value, body),
            StmtKind::Case { value, last } => self.case(*value, last.unwrap_or(*value)),
            StmtKind::Default => self.default_case(),
            StmtKind::Break => self.jump(self.break_target.expect("the verifier found a loop or switch")),
            StmtKind::Continue => self.jump(self.continue_target.expect("the verifier found a loop")),
            StmtKind::Return { value } => self.return_statement(stmt, value.as_ref()),
            StmtKind::Label(label) => {
                self.flow.place_label(*label);
                self.follows_label = true;
            }
            StmtKind::Goto(label) => self.jump(self.flow.label(*label)),
            StmtKind::GotoAddress(address) => {
                let address = self.scalar(address);
                self.flow.jump_to_address(address);
            }
            StmtKind::Defer(expr) => self.flow.push(Cleanup::Evaluate(expr, self.surroundings), None),
            StmtKind::Track(track) => self.track(track, stmt.location),
            StmtKind::Hosted(_) => self.shared.refuse(stmt.location, "a statement that was lifted from LLVM IR"),
            StmtKind::Inlined(function) => {
                let scopes = self.shared.debug.as_mut().zip(self.surroundings.debug_scope);
                let debug_scope = scopes.map(|(debug, caller)| debug.inlined(*function, caller, stmt.location));
                self.location = self.shared.unit.symbols[*function].location;
                self.surround(Surroundings { debug_scope, ..self.surroundings });
            }
            StmtKind::TailCall(call) => self.tail_call(call, stmt.location),
        }
    }

    /// Code behind a later label may rely on a declaration that is itself never reached.
    fn matters_if_unreached(&mut self, stmt: &'a Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Declare { .. } | StmtKind::Defer(_) | StmtKind::Track(typeart_asr::Track::Stack { .. }) => true,
            StmtKind::Inlined(_) => true,
            _ => self.is_enterable(stmt, true),
        }
    }

    /// Whether a jump from outside can lead into the statement. `cases` says whether its cases are an outer switch's.
    fn is_enterable(&mut self, stmt: &'a Stmt, cases: bool) -> bool {
        // Without this memory, deep nesting would take quadratic time.
        if self.enterable.contains(&std::ptr::from_ref(stmt)) {
            return true;
        }
        let is_enterable = match &stmt.kind {
            StmtKind::Label(_) => return true,
            StmtKind::Case { .. } | StmtKind::Default => return cases,
            StmtKind::Block(block) | StmtKind::Loop(Loop { body: block, .. }) => self.block_is_enterable(block, cases),
            StmtKind::If { then, otherwise, .. } => {
                [then].into_iter().chain(otherwise).any(|block| self.block_is_enterable(block, cases))
            }
            StmtKind::Switch { body, .. } => self.block_is_enterable(body, false),
            _ => false,
        };
        if is_enterable {
            self.enterable.insert(stmt);
        }
        is_enterable
    }

    fn block_is_enterable(&mut self, block: &'a Block, cases: bool) -> bool {
        block.statements.iter().any(|stmt| self.is_enterable(stmt, cases))
    }

    fn return_statement(&mut self, stmt: &Stmt, value: Option<&'a Expr>) {
        self.full_expression(|this| match (value, this.result) {
            (Some(value), Some(result)) => this.evaluate_into(value, result),
            (Some(value), None) => this.discard(value),
            (None, _) => {}
        });
        self.locate(stmt.location);
        self.jump(self.return_target);
    }

    fn choice(&mut self, condition: &'a Expr, then: &'a Block, otherwise: Option<&'a Block>) {
        let (then_start, end) = (self.flow.new_block("then"), self.flow.new_block("endif"));
        let otherwise_start = otherwise.map(|_| self.flow.new_block("else"));
        if self.flow.is_open() {
            self.test(condition, then_start, otherwise_start.unwrap_or(end));
        }
        self.flow.enter(then_start);
        self.block(then);
        if let (Some(start), Some(otherwise)) = (otherwise_start, otherwise) {
            self.flow.go(end);
            self.flow.enter(start);
            self.block(otherwise);
        }
        self.flow.enter(end);
    }

    /// Ends the current block with a branch on a `bool`, without computing the values of logical operators.
    pub(super) fn test(&mut self, condition: &'a Expr, then: BasicBlock<'ctx>, otherwise: BasicBlock<'ctx>) {
        let condition = self.bare_condition(condition);
        match (condition.integer_value(), &condition.kind) {
            (Some(known), _) => self.flow.go(if known != 0 { then } else { otherwise }),
            (None, ExprKind::Not(operand)) => self.test(operand, otherwise, then),
            (None, ExprKind::And(left, right)) => {
                let next = self.flow.new_block("and");
                self.test(left, next, otherwise);
                self.test_at(next, right, then, otherwise);
            }
            (None, ExprKind::Or(left, right)) => {
                let next = self.flow.new_block("or");
                self.test(left, then, next);
                self.test_at(next, right, then, otherwise);
            }
            _ => {
                let value = self.scalar(condition);
                match value.into_int_value().get_zero_extended_constant() {
                    Some(known) => self.flow.go(if known != 0 { then } else { otherwise }),
                    None => _ = self.flow.branch(value, then, otherwise),
                }
            }
        }
    }

    fn test_at(
        &mut self,
        block: BasicBlock<'ctx>,
        condition: &'a Expr,
        then: BasicBlock<'ctx>,
        otherwise: BasicBlock<'ctx>,
    ) {
        if self.flow.enter(block) {
            self.test(condition, then, otherwise);
        }
    }

    fn repetition(&mut self, repetition: &'a Loop) {
        let Loop { condition, step, body_first, must_progress, body } = repetition;
        let known = condition.as_ref().map_or(Some(1), |condition| self.bare_condition(condition).integer_value());
        let repeats = known != Some(0);
        let identity = repeats.then(|| self.loop_identity(*must_progress));
        let location = self.location;

        let (start, exit) = (self.flow.target_here("loop"), self.flow.target_here("endloop"));
        let has_tail = step.is_some() || *body_first;
        let next = if has_tail { self.flow.target_here("continue") } else { start };
        let (start_block, exit_block) = (self.flow.block_of(start), self.flow.block_of(exit));
        self.flow.start_loop(start, identity);
        match condition {
            _ if *body_first => {}
            Some(condition) if known.is_none() => {
                let (holds, body_start) = (self.scalar(condition), self.flow.new_block("body"));
                self.flow.branch(holds, body_start, exit_block);
                self.flow.start(body_start);
            }
            _ if !repeats => self.flow.go(exit_block),
            _ => {}
        }

        self.loop_body(body, exit, next);
        if has_tail {
            self.jump(next);
            if self.flow.arrive(next) {
                step.iter().for_each(|step| self.full_expression(|this| this.discard(step)));
            }
        }
        match (condition, identity) {
            (Some(condition), Some(identity)) if *body_first && known.is_none() && self.flow.is_open() => {
                let holds = self.scalar(condition);
                self.ir.annotate(self.flow.branch(holds, start_block, exit_block), "llvm.loop", identity);
            }
            _ if *body_first && !repeats => {}
            _ => {
                self.locate(location);
                self.jump(start);
            }
        }
        self.flow.arrive(exit);
    }

    fn loop_body(&mut self, body: &'a Block, exit: TargetId, next: TargetId) {
        let outer = (self.break_target.replace(exit), self.continue_target.replace(next));
        self.block(body);
        (self.break_target, self.continue_target) = outer;
    }

    fn loop_identity(&mut self, must_progress: bool) -> MetadataValue<'ctx> {
        let property = must_progress.then(|| self.ir.node(&[self.ir.text("llvm.loop.mustprogress")]));
        self.ir.loop_identity(self.debug_location(), property)
    }
}
