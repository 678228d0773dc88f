//! A thunk that is called where it is made needs no closure.
//!
//! ```text
//! tail_call (c ? lambda [x] () { return env.x; } : lambda [] () { return 0; })();    =>    if (c) return x; else return 0;
//! ```

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::edit::Editor;
use crate::generate::{statement, take_kind};
use crate::usage::{Usage, whole_variable};

pub(super) fn make_branches(editor: &Editor, body: &mut Body) {
    let usage = Usage::of(body, editor.types, editor.symbols);
    let mut splicer = Splicer { editor, usage, labels: Vec::new(), real_mode: RealMode::default() };
    if splicer.usage.is_functional {
        splicer.block(&mut body.block);
        body.labels.append(&mut splicer.labels);
    }
}

struct Splicer<'a, 'u> {
    editor: &'a Editor<'u>,
    /// Of the body and of the thunks that have been looked at.
    usage: Usage,
    labels: Vec<SymbolId>,
    real_mode: RealMode,
}

impl Rewriter for Splicer<'_, '_> {
    fn expr(&mut self, _: &mut Expr) {}

    fn block(&mut self, block: &mut Block) {
        let outer = self.real_mode;
        self.real_mode = block.real_mode.unwrap_or(outer);
        block.walk_mut(self);
        self.real_mode = outer;
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        if let StmtKind::TailCall(call) = &stmt.kind
            && self.can_splice(call)
            && let StmtKind::TailCall(TailCall { callee, arguments }) = take_kind(stmt)
            && let ExprKind::Conditional { condition, then, otherwise } = callee.kind
        {
            let [then, otherwise] = [then, otherwise].map(|thunk| self.open(*thunk, &arguments));
            stmt.kind = StmtKind::If { condition: *condition, then, otherwise: Some(otherwise) };
        }
        stmt.walk_mut(self);
    }
}

impl Splicer<'_, '_> {
    fn can_splice(&mut self, TailCall { callee, arguments }: &TailCall) -> bool {
        let ExprKind::Conditional { then, otherwise, .. } = &callee.kind else { return false };
        // Deferred expressions run before the callee.
        !self.usage.has_defer && self.are_plain(arguments) && self.can_open(then) && self.can_open(otherwise)
    }

    /// Whether each reads a local, or a field of one, that the thunk cannot change.
    fn are_plain(&self, operands: &[Expr]) -> bool {
        operands.iter().all(|operand| {
            let ExprKind::Load(place) = &operand.kind else { return false };
            let whole = if let PlaceKind::Member(record, _) = &place.kind { record } else { place };
            whole_variable(whole).is_some_and(|variable| !self.usage.of_variable(variable).is_shared)
        })
    }

    fn can_open(&mut self, thunk: &Expr) -> bool {
        let ExprKind::Lambda(lambda) = &thunk.kind else { return false };
        self.usage.add(&lambda.body, self.editor.types, self.editor.symbols);
        let is_constant = |variable: &SymbolId| self.usage.of_variable(*variable).is_constant();
        lambda.itself.is_none()
            && self.are_plain(&lambda.captures)
            && lambda.body.parameters.iter().chain([&lambda.environment]).all(is_constant)
            && !self.usage.of_variable(lambda.environment).is_read_whole
            && self.usage.frame_dependence.is_none()
    }

    fn open(&mut self, thunk: Expr, arguments: &[Expr]) -> Block {
        let ExprKind::Lambda(lambda) = thunk.kind else { unreachable!("it has been checked") };
        let Lambda { captures, environment, itself: _, body: Body { parameters, labels, mut block } } = *lambda;
        let arguments = parameters.into_iter().zip(arguments).collect();
        Substitute { environment, captures: &captures, arguments }.block(&mut block);
        self.labels.extend(labels);
        block.real_mode = Some(block.real_mode.unwrap_or_default()).filter(|mode| *mode != self.real_mode);
        if !matches!(block.statements.last(), Some(Stmt { kind: StmtKind::Return { .. } | StmtKind::TailCall(_), .. }))
        {
            block.statements.push(statement(StmtKind::Return { value: None }));
        }
        block
    }
}

/// Puts the places that the operands read in place of a thunk's captures and parameters.
struct Substitute<'a> {
    environment: SymbolId,
    captures: &'a [Expr],
    arguments: FxHashMap<SymbolId, &'a Expr>,
}

impl Rewriter for Substitute<'_> {
    fn body(&mut self, _: &mut Body) {}

    fn place(&mut self, place: &mut Place) {
        let operand = match &place.kind {
            PlaceKind::Variable(variable) => self.arguments.get(variable).copied(),
            PlaceKind::Member(record, index) if whole_variable(record) == Some(self.environment) => {
                self.captures.get(*index as usize)
            }
            _ => None,
        };
        match operand {
            Some(Expr { kind: ExprKind::Load(source), .. }) => place.kind = source.kind.clone(),
            _ => place.walk_mut(self),
        }
    }
}
