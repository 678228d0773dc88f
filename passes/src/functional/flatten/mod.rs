//! Makes basic blocks of structured statements. `operations` takes their expressions apart.
//!
//! In a basic block a declaration stands for an assignment, so one local may have several.

pub(super) mod operations;

use rustc_hash::FxHashMap;
use typeart_asr::*;

use super::Obstacle;
use super::graph::{BasicBlock, Exit};
use crate::edit::Editor;
use crate::generate::declaration;
use crate::usage::{is_local, never_ends};

/// More cases than this are searched by halves.
const FEW_CASES: usize = 4;

/// Returns the blocks, of which the first is the entry, and the statics that the code's scopes had.
pub(super) fn flatten(
    editor: &mut Editor,
    code: Block,
    result: TypeId,
    real_mode: RealMode,
) -> Result<(Vec<BasicBlock>, Vec<SymbolId>), Obstacle> {
    let mut flattener = Flattener {
        result: (!editor.is_void(result)).then(|| editor.temporary("result", result)),
        editor,
        blocks: vec![BasicBlock::new("entry", Location::NOWHERE)],
        current: 0,
        location: Location::NOWHERE,
        body_mode: real_mode,
        real_mode,
        statics: Vec::new(),
        cleanups: Vec::new(),
        deferred: Vec::new(),
        cleanup_blocks: FxHashMap::default(),
        return_block: None,
        labels: FxHashMap::default(),
        gotos: Vec::new(),
        break_target: None,
        continue_target: None,
        cases: Cases::default(),
        update: None,
        obstacle: None,
    };
    flattener.scope(code, |_| ());
    for (block, label, deferred) in std::mem::take(&mut flattener.gotos) {
        (flattener.current, flattener.deferred) = (block, deferred);
        flattener.leave_for(flattener.labels[&label]);
    }
    flattener.obstacle.map_or(Ok((flattener.blocks, flattener.statics)), Err)
}

/// A block, and how many deferred expressions are pending there.
#[derive(Clone, Copy)]
struct Target {
    block: usize,
    depth: usize,
}

#[derive(Default)]
struct Cases {
    /// The first and the last value, and the block.
    ranges: Vec<(i128, i128, usize)>,
    default: Option<usize>,
}

struct Flattener<'a, 'u> {
    editor: &'a mut Editor<'u>,
    blocks: Vec<BasicBlock>,
    current: usize,
    location: Location,
    body_mode: RealMode,
    real_mode: RealMode,
    statics: Vec<SymbolId>,
    /// Every deferred expression.
    cleanups: Vec<Expr>,
    /// The numbers of those that are pending, the latest last.
    deferred: Vec<usize>,
    /// The block that runs a cleanup on the way to another block. Jumps to one target share it.
    cleanup_blocks: FxHashMap<(usize, usize), usize>,
    /// Holds the returned value while cleanups run.
    result: Option<SymbolId>,
    return_block: Option<usize>,
    labels: FxHashMap<SymbolId, Target>,
    /// The blocks that end in a `goto`, with what is pending there. They are completed when all labels are known.
    gotos: Vec<(usize, SymbolId, Vec<usize>)>,
    break_target: Option<Target>,
    continue_target: Option<Target>,
    cases: Cases,
    /// What `Previous` and `Operand` stand for.
    update: Option<(Expr, Option<Expr>)>,
    obstacle: Option<Obstacle>,
}

impl Flattener<'_, '_> {
    fn new_block(&mut self, name: &str) -> usize {
        self.blocks.push(BasicBlock::new(name, self.location));
        self.blocks.len() - 1
    }

    fn target_here(&mut self, name: &str) -> Target {
        Target { block: self.new_block(name), depth: self.deferred.len() }
    }

    fn emit(&mut self, stmt: Stmt) {
        let location = if stmt.location.line == 0 { self.location } else { stmt.location };
        let is_last = never_ends(&stmt, self.editor.symbols);
        self.blocks[self.current].statements.push(Stmt { location, ..stmt });
        if is_last {
            self.end(Exit::leave(StmtKind::Return { value: None }, location));
        }
    }

    /// Ends the current block. What follows is not reached, until a jump leads there.
    fn end(&mut self, exit: Exit) {
        self.blocks[self.current].exit = exit;
        self.current = self.new_block("unreached");
    }

    /// Falls into the block, and goes on there.
    fn enter(&mut self, block: usize) {
        self.blocks[self.current].exit = Exit::Jump(block);
        self.current = block;
    }

    /// Jumps there through the cleanups of the scopes that this leaves.
    fn leave_for(&mut self, Target { mut block, depth }: Target) {
        let from = self.current;
        for level in depth..self.deferred.len() {
            let key = (self.deferred[level], block);
            if !self.cleanup_blocks.contains_key(&key) {
                self.current = self.new_block("cleanup");
                self.cleanup_blocks.insert(key, self.current);
                self.discard(self.cleanups[key.0].clone());
                self.enter(block);
            }
            block = self.cleanup_blocks[&key];
        }
        self.current = from;
        self.end(Exit::Jump(block));
    }

    /// `last` runs inside the block's scope.
    fn scope<T>(&mut self, block: Block, last: impl FnOnce(&mut Self) -> T) -> T {
        let (outer_mode, depth) = (self.real_mode, self.deferred.len());
        self.real_mode = block.real_mode.unwrap_or(outer_mode);
        self.statics.extend(block.symbols.iter().filter(|id| !is_local(&self.editor.symbols[**id])));
        block.statements.into_iter().for_each(|stmt| self.statement(stmt));
        let result = last(self);
        if self.deferred.len() > depth {
            let block = self.new_block("after");
            self.leave_for(Target { block, depth });
            self.current = block;
            self.deferred.truncate(depth);
        }
        self.real_mode = outer_mode;
        result
    }

    fn statement(&mut self, Stmt { kind, location }: Stmt) {
        if location.line != 0 {
            self.location = location;
        }
        match kind {
            StmtKind::Evaluate(expr) => self.discard(expr),
            StmtKind::Declare { variable, value, length: _ } => {
                let mut value = value.unwrap_or(Initialiser::Zero);
                value.walk_mut(self);
                self.emit(declaration(variable, Some(value), location));
            }
            StmtKind::Block(block) => self.scope(block, |_| ()),
            StmtKind::If { condition, then, otherwise } => {
                self.either(condition, [then, otherwise.unwrap_or_default()], |this, arm| this.scope(arm, |_| ()));
            }
            StmtKind::Loop(repetition) => self.repetition(repetition),
            StmtKind::Switch { value, body } => self.switch(value, body),
            StmtKind::Case { value, last } => {
                let block = self.mark("case").block;
                self.cases.ranges.push((value, last.unwrap_or(value), block));
            }
            StmtKind::Default => self.cases.default = Some(self.mark("default").block),
            StmtKind::Break => self.leave_for(self.break_target.expect("the verifier found a loop or switch")),
            StmtKind::Continue => self.leave_for(self.continue_target.expect("the verifier found a loop")),
            StmtKind::Return { value } => self.return_statement(value),
            StmtKind::TailCall(mut call) => {
                call.walk_mut(self);
                let block = self.new_block("leave");
                self.blocks[block].exit = Exit::leave(StmtKind::TailCall(call), location);
                self.leave_for(Target { block, depth: 0 });
            }
            StmtKind::Label(label) => {
                let target = self.mark(&self.editor.symbols[label].name.clone());
                self.labels.insert(label, target);
            }
            StmtKind::Goto(label) => {
                self.gotos.push((self.current, label, self.deferred.clone()));
                self.current = self.new_block("unreached");
            }
            StmtKind::Defer(expr) => {
                self.deferred.push(self.cleanups.len());
                self.cleanups.push(expr);
            }
            StmtKind::Track(mut track) => {
                track.walk_mut(self);
                self.emit(Stmt { kind: StmtKind::Track(track), location });
            }
            StmtKind::Inlined(_) => {}
            StmtKind::GotoAddress(_) | StmtKind::Hosted(_) => unreachable!("such a body has been refused"),
        }
    }

    /// Starts a block that jumps can lead to.
    fn mark(&mut self, name: &str) -> Target {
        let target = self.target_here(name);
        self.enter(target.block);
        target
    }

    fn return_statement(&mut self, value: Option<Expr>) {
        let (value, location) = (value.and_then(|value| self.value(value)), self.location);
        let leave = |value| Exit::leave(StmtKind::Return { value }, location);
        if self.deferred.is_empty() {
            return self.end(leave(value));
        }
        if let Some((result, value)) = self.result.zip(value) {
            self.assign(result, value);
        }
        let block = self.return_block.unwrap_or_else(|| self.new_block("return"));
        self.return_block = Some(block);
        self.blocks[block].exit = leave(self.result.map(|result| self.editor.load(result)));
        self.leave_for(Target { block, depth: 0 });
    }

    /// Ends the current block with a branch.
    fn test(&mut self, condition: Expr, then: usize, otherwise: usize) {
        if let Some(known) = condition.integer_value() {
            return self.end(Exit::Jump(if known != 0 { then } else { otherwise }));
        }
        let is_conjunction = matches!(condition.kind, ExprKind::And(..));
        match condition.kind {
            ExprKind::Not(operand) => self.test(*operand, otherwise, then),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                let next = self.new_block("undecided");
                if is_conjunction {
                    self.test(*left, next, otherwise)
                } else {
                    self.test(*left, then, next)
                }
                self.current = next;
                self.test(*right, then, otherwise);
            }
            // C's conditions are integers, so many a `bool` is converted there and back.
            ExprKind::Convert(outer) if is_widened(&outer.operand, condition.ty) => {
                let ExprKind::Convert(inner) = outer.operand.kind else { unreachable!("just matched") };
                self.test(*inner.operand, then, otherwise);
            }
            _ => {
                let condition = self.atom(condition);
                self.end(Exit::Branch(condition, [then, otherwise]));
            }
        }
    }

    fn either<T>(&mut self, condition: Expr, arms: [T; 2], mut flatten: impl FnMut(&mut Self, T)) {
        let [then, otherwise, join] = ["then", "else", "join"].map(|name| self.new_block(name));
        self.test(condition, then, otherwise);
        for (block, arm) in [then, otherwise].into_iter().zip(arms) {
            self.current = block;
            flatten(self, arm);
            self.enter(join);
        }
    }

    fn repetition(&mut self, Loop { condition, step, body_first, must_progress: _, body }: Loop) {
        let [test, start, next, exit] = ["loop", "loop", "continue", "break"].map(|name| self.target_here(name));
        self.enter(if body_first { start.block } else { test.block });
        self.current = test.block;
        match condition {
            Some(condition) => self.test(condition, start.block, exit.block),
            None => self.enter(start.block),
        }
        self.current = start.block;
        let outer = (self.break_target.replace(exit), self.continue_target.replace(next));
        self.scope(body, |_| ());
        (self.break_target, self.continue_target) = outer;
        self.enter(next.block);
        step.into_iter().for_each(|step| self.discard(step));
        self.enter(test.block);
        self.current = exit.block;
    }

    fn switch(&mut self, value: Expr, body: Block) {
        let (value, exit) = (self.atom(value), self.target_here("break"));
        let (unreached, location) = (self.new_block("unreached"), self.location);
        let start = std::mem::replace(&mut self.current, unreached);
        let outer = (self.break_target.replace(exit), std::mem::take(&mut self.cases));
        self.scope(body, |_| ());
        self.enter(exit.block);
        let Cases { mut ranges, default } = std::mem::take(&mut self.cases);
        (self.break_target, self.cases) = outer;

        let ty = self.editor.types.integer(value.ty).expect("the verifier found an integer");
        ranges.sort_by(|left, right| fold::compare_integers(ty, left.0, right.0));
        (self.current, self.location) = (start, location);
        self.select(&value, &ranges, default.unwrap_or(exit.block));
        self.current = exit.block;
    }

    /// Ends the current block with a search for the value among sorted ranges.
    fn select(&mut self, value: &Expr, ranges: &[(i128, i128, usize)], default: usize) {
        let test = |this: &mut Self, relation, bound, then| {
            let (holds, next) = (this.editor.compare(value.clone(), relation, bound), this.new_block("else"));
            this.test(holds, then, next);
            this.current = next;
        };
        if ranges.len() > FEW_CASES {
            let ((low, high), below) = (ranges.split_at(ranges.len() / 2), self.new_block("then"));
            test(self, Relation::Less, high[0].0, below);
            self.select(value, high, default);
            self.current = below;
            return self.select(value, low, default);
        }
        for &(first, last, block) in ranges {
            if first == last {
                test(self, Relation::Equal, first, block);
            } else {
                test(self, Relation::Less, first, default);
                test(self, Relation::LessOrEqual, last, block);
            }
        }
        self.end(Exit::Jump(default));
    }
}

fn is_widened(integer: &Expr, truth: TypeId) -> bool {
    matches!(&integer.kind, ExprKind::Convert(Convert { operand, checks: None, .. }) if operand.ty == truth)
}
