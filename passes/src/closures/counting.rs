//! Counts the references to closures.
//!
//! Every expression that yields a closure yields a reference, and whatever takes the value takes that reference: a
//! closure that is called or made, a tail call, or a local, which *owns* it until its scope ends. A function only
//! borrows its arguments, since C code may call it. A reference that goes anywhere else, such as to a static, a record
//! or another unit, is never released.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use super::support::Support;
use crate::generate::{declaration, declare, sequence, statement, take_kind};
use crate::usage::{Usage, is_local, loaded_variable, whole_variable};

/// Returns the parameter that holds the lambda's own closure, and the temporaries that the body now needs.
pub(super) fn count_in_lambda(
    support: &mut Support,
    body: &mut Body,
    ty: TypeId,
    environment: SymbolId,
    itself: Option<SymbolId>,
) -> (SymbolId, Vec<SymbolId>) {
    let editor = &mut support.editor;
    let usage = Usage::of(body, editor.types, editor.symbols);
    let unchanged = itself.filter(|itself| usage.of_variable(*itself).is_constant());
    let this = unchanged.unwrap_or_else(|| editor.temporary("self", ty));
    if let Some(itself) = itself.filter(|itself| *itself != this) {
        let mut block = Block { real_mode: body.block.real_mode, ..Block::default() };
        declare(&mut block, itself, editor.load(this));
        block.statements.push(statement(StmtKind::Block(std::mem::take(&mut body.block))));
        body.block = block;
    }
    // The environment borrows its closures from the block. If they can get out unseen, the block must stay.
    let (used, record) = (usage.of_variable(environment), editor.symbols[environment].ty);
    let has_closures = support.editor.types.fields(record).iter().any(|field| support.is_closure(field.ty));
    let must_stay = has_closures && (used.is_shared || used.is_read_whole);
    (this, count_references(support, body, (!must_stay).then_some(this)))
}

/// The body owns `this` as it does its parameters. Returns the temporaries that it now needs.
pub(super) fn count_references(support: &mut Support, body: &mut Body, this: Option<SymbolId>) -> Vec<SymbolId> {
    let usage = Usage::of(body, support.editor.types, support.editor.symbols);
    let mut counter =
        Counter { support, usage, owners: FxHashSet::default(), outermost: Vec::new(), temporaries: Vec::new() };
    let given: Vec<_> = body.parameters.iter().copied().chain(this).filter(|it| counter.can_own(*it)).collect();
    counter.owners.extend(&given);
    counter.block(&mut body.block);

    let mut prologue: Vec<_> = given.into_iter().map(|owner| counter.release_at_end(owner)).collect();
    for owner in std::mem::take(&mut counter.outermost) {
        body.block.symbols.push(owner);
        prologue
            .extend([declaration(owner, Some(Initialiser::Zero), Location::NOWHERE), counter.release_at_end(owner)]);
    }
    body.block.statements.splice(..0, prologue);
    counter.temporaries
}

/// Makes a function take its own references to its arguments.
pub(super) fn borrow_parameters(support: &mut Support, body: &mut Body) {
    let arguments = body.parameters.iter().map(|parameter| support.editor.load(*parameter));
    let closures: Vec<_> = arguments.filter(|argument| support.is_closure(argument.ty)).collect();
    body.block.statements.splice(..0, closures.into_iter().map(|closure| support.retain(closure).into_stmt()));
}

struct Counter<'s, 'a> {
    support: &'s mut Support<'a>,
    usage: Usage,
    owners: FxHashSet<SymbolId>,
    /// The owners that move to the body's start, because a jump might bypass their declaration or they have none.
    outermost: Vec<SymbolId>,
    temporaries: Vec<SymbolId>,
}

impl Rewriter for Counter<'_, '_> {
    fn body(&mut self, _: &mut Body) {}

    fn block(&mut self, block: &mut Block) {
        let mut moved: FxHashSet<_> = block.symbols.iter().copied().filter(|it| self.can_own(*it)).collect();
        if moved.is_empty() {
            return block.walk_mut(self);
        }
        self.owners.extend(&moved);
        let has_jumps = self.usage.has_switch || !self.usage.marked_labels.is_empty();
        for mut stmt in std::mem::take(&mut block.statements) {
            let mut release = None;
            match &mut stmt.kind {
                StmtKind::Declare { variable, value, .. } if moved.contains(variable) && has_jumps => {
                    stmt.kind = match value.take() {
                        Some(Initialiser::Value(value)) => self.support.editor.assignment(*variable, value).kind,
                        _ => continue,
                    };
                }
                StmtKind::Declare { variable, value, .. } if moved.remove(variable) => {
                    value.get_or_insert(Initialiser::Zero);
                    release = Some(self.release_at_end(*variable));
                }
                _ => {}
            }
            self.stmt(&mut stmt);
            block.statements.extend([stmt].into_iter().chain(release));
        }
        self.outermost.extend(block.symbols.extract_if(.., |symbol| moved.contains(symbol)));
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        match &mut stmt.kind {
            StmtKind::Evaluate(expr) | StmtKind::Defer(expr) => self.discard(expr),
            StmtKind::Loop(Loop { condition, step, body, .. }) => {
                condition.walk_mut(self);
                step.iter_mut().for_each(|step| self.discard(step));
                self.block(body);
            }
            StmtKind::TailCall(_) => self.tail_call(stmt),
            _ => stmt.walk_mut(self),
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        match &mut expr.kind {
            ExprKind::Sequence(first, second) => {
                self.discard(first);
                return self.expr(second);
            }
            ExprKind::Convert(Convert { operand, .. }) if self.support.is_closure(operand.ty) => {
                return self.discard(operand);
            }
            _ => expr.walk_mut(self),
        }
        if matches!(expr.kind, ExprKind::Call(_)) {
            return self.release_arguments(expr);
        }
        if !self.support.is_closure(expr.ty) {
            return;
        }
        match &mut expr.kind {
            ExprKind::Lambda(_) | ExprKind::Conditional { .. } | ExprKind::Block { .. } => return,
            ExprKind::Assign { target, value } => {
                if let Some(owner) = whole_variable(target).filter(|variable| self.owners.contains(variable)) {
                    value.replace_with(|value| self.replacing(owner, value));
                }
            }
            _ => {}
        }
        expr.replace_with(|closure| self.support.retain(closure));
    }
}

impl Counter<'_, '_> {
    fn can_own(&self, variable: SymbolId) -> bool {
        let (symbol, used) = (&self.support.editor.symbols[variable], self.usage.of_variable(variable));
        is_local(symbol) && self.support.is_closure(symbol.ty) && !used.is_shared && !used.is_updated
    }

    fn release_at_end(&mut self, owner: SymbolId) -> Stmt {
        statement(StmtKind::Defer(self.support.release(self.support.editor.load(owner))))
    }

    fn discard(&mut self, expr: &mut Expr) {
        self.expr(expr);
        if self.support.is_closure(expr.ty) {
            expr.replace_with(|closure| self.support.release(closure));
        }
    }

    /// `(result = f(argument = closure), release(argument), result)`
    fn release_arguments(&mut self, expr: &mut Expr) {
        let ExprKind::Call(call) = &mut expr.kind else { return };
        let is_own = call.direct_callee().is_some_and(|callee| self.support.own_functions.contains(&callee));
        let mut releases = Vec::new();
        for argument in &mut call.arguments {
            if is_own && self.support.is_closure(argument.ty) {
                let kept = self.keep(argument);
                releases.push(self.support.release(kept));
            }
        }
        let Some(releases) = releases.into_iter().reduce(sequence) else { return };
        let rest = if self.support.editor.is_void(expr.ty) { releases } else { sequence(releases, self.keep(expr)) };
        expr.replace_with(|call| sequence(call, rest));
    }

    /// Makes the expression store its value in a temporary, and returns a load of that. No block is needed.
    fn keep(&mut self, expr: &mut Expr) -> Expr {
        let editor = &mut self.support.editor;
        let kept = editor.temporary("kept", expr.ty);
        self.temporaries.push(kept);
        expr.replace_with(|value| editor.variable(kept).assign(value));
        editor.load(kept)
    }

    /// `(new = value, release(owner), new)`
    fn replacing(&mut self, owner: SymbolId, mut value: Expr) -> Expr {
        let new = self.keep(&mut value);
        sequence(value, sequence(self.support.release(self.support.editor.load(owner)), new))
    }

    /// An owner is about to end, so it hands over its own reference. That spares a loop all counting.
    fn tail_call(&mut self, stmt: &mut Stmt) {
        let StmtKind::TailCall(TailCall { callee, arguments }) = &mut stmt.kind else { return };
        let mut operands: Vec<_> = [callee].into_iter().chain(arguments).collect();
        let is_plain =
            |it: &&mut Expr| it.value.is_some() || matches!(it.kind, ExprKind::Load(_) | ExprKind::Function(_));
        if self.usage.has_defer || !operands.iter().all(is_plain) {
            return stmt.walk_mut(self);
        }
        let (mut block, mut ended) = (Block::default(), Vec::new());
        for operand in &mut operands {
            match loaded_variable(operand).filter(|it| self.owners.contains(it) && !ended.contains(it)) {
                Some(owner) => ended.push(owner),
                None => self.expr(operand),
            }
            self.support.editor.evaluate_first(&mut block, "operand", operand);
        }
        for owner in ended {
            let null = self.support.editor.null();
            block.statements.push(self.support.editor.assignment(owner, null));
        }
        block.statements.push(Stmt { kind: take_kind(stmt), location: stmt.location });
        stmt.kind = StmtKind::Block(block);
    }
}
