//! The pass `hoist`: computes arithmetic that is the same in every pass of a loop once, in front of it.
//!
//! ```text
//! for (; j < n; j++)                     if (j < n) { row = i * n; share = total / n;
//!   a[i * n + j] = total / n;      =>      for (; j < n; j++) a[row + j] = share;
//!                                        }
//! ```
//!
//! What can trap or round moves only out of code that every pass of a simple loop runs, and only behind the loop's
//! test. Other integer arithmetic moves from anywhere, and then wraps, since the program might never have computed it.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use super::{for_each_function, is_enterable};
use crate::Error;
use crate::edit::{Editor, only_if};
use crate::generate::{statement, take_kind};
use crate::holds::invariant::SimpleLoop;
use crate::inspect::{is_inert, is_product, is_sealed};
use crate::manager::Context;
use crate::usage::{Usage, checks, for_each_symbol, whole_variable};

/// A deeper expression moves in pieces, and a loop inside so many others is left alone. That keeps the time linear.
const DEEPEST: u32 = 8;

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    for_each_function(unit, |editor, body, usage| {
        FindLoops { editor, usage, depth: 0, real_mode: RealMode::default() }.block(&mut body.block);
    });
    Ok(())
}

struct FindLoops<'a, 'u> {
    editor: &'a mut Editor<'u>,
    usage: Usage,
    depth: u32,
    real_mode: RealMode,
}

impl Rewriter for FindLoops<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        let outer = self.real_mode;
        self.real_mode = block.real_mode.unwrap_or(outer);
        block.walk_mut(self);
        self.real_mode = outer;
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        if !matches!(stmt.kind, StmtKind::Loop(_)) || self.depth == DEEPEST {
            return stmt.walk_mut(self);
        }
        let hoisted = self.hoist(stmt);
        self.depth += 1;
        stmt.walk_mut(self);
        self.depth -= 1;
        let Some((entry_test, mut block)) = hoisted.filter(|(_, block)| !block.statements.is_empty()) else { return };
        block.statements.push(Stmt { kind: take_kind(stmt), location: stmt.location });
        stmt.kind = only_if(entry_test, vec![statement(StmtKind::Block(block))]).remove(0).kind;
    }
}

impl FindLoops<'_, '_> {
    /// Returns what goes in front of the loop, and the test that it needs.
    fn hoist(&mut self, stmt: &mut Stmt) -> Option<(Option<Expr>, Block)> {
        let inside = Usage::of(stmt, self.editor.types, self.editor.symbols);
        if is_enterable(stmt, true) {
            return None;
        }
        let StmtKind::Loop(the_loop) = &mut stmt.kind else { return None };
        let is_simple = SimpleLoop::analyse(self.editor.types, the_loop).is_some();
        let entry_test = the_loop.condition.clone().filter(|_| is_simple && !the_loop.body_first);
        let mut hoister = Hoister {
            editor: self.editor,
            is_fixed: &|variable| {
                !self.usage.of_variable(variable).is_shared && inside.of_variable(variable).writes == 0
            },
            own: FxHashSet::default(),
            before: Block::default(),
            is_certain: is_simple,
            fuses: self.real_mode.contraction != Contraction::Never,
            in_sum: false,
            needs_test: false,
        };
        hoister.block(&mut the_loop.body);
        hoister.is_certain = false;
        the_loop.condition.walk_mut(&mut hoister);
        the_loop.step.walk_mut(&mut hoister);
        Some((entry_test.filter(|_| hoister.needs_test), hoister.before))
    }
}

struct Hoister<'a, 'u> {
    editor: &'a mut Editor<'u>,
    is_fixed: &'a dyn Fn(SymbolId) -> bool,
    /// The locals of the loop's blocks.
    own: FxHashSet<SymbolId>,
    before: Block,
    /// Every pass runs the present code.
    is_certain: bool,
    fuses: bool,
    /// A product in the present place might be fused with the operation around it.
    in_sum: bool,
    needs_test: bool,
}

impl Rewriter for Hoister<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        self.own.extend(&block.symbols);
        self.is_certain &= block.real_mode.is_none();
        block.walk_mut(self);
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        self.is_certain &= matches!(stmt.kind, StmtKind::Evaluate(_) | StmtKind::Declare { .. } | StmtKind::Block(_));
        if !is_sealed(stmt) {
            stmt.walk_mut(self);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if is_inert(expr) {
            return;
        }
        let computes = matches!(
            expr.kind,
            ExprKind::IntegerOp { .. }
                | ExprKind::IntegerUnary { .. }
                | ExprKind::RealOp { .. }
                | ExprKind::RealNegate(_)
        );
        if computes && !(self.fuses && self.in_sum && is_product(expr)) && self.is_invariant(expr, DEEPEST) {
            self.needs_test |= self.is_certain;
            Detach { wraps: !self.is_certain }.expr(expr);
            return self.editor.evaluate_first(&mut self.before, "invariant", expr);
        }
        use ExprKind::*;
        self.is_certain &= !matches!(expr.kind, And(..) | Or(..) | Conditional { .. } | Block { .. });
        let is_no_sum = matches!(
            expr.kind,
            RealOp { operator: RealOperator::Multiply | RealOperator::Divide, .. } | Assign { .. } | RealCompare(..)
        );
        let outer = std::mem::replace(&mut self.in_sum, !is_no_sum);
        expr.walk_mut(self);
        self.in_sum = outer;
    }
}

impl Hoister<'_, '_> {
    fn is_invariant(&self, expr: &Expr, depth: u32) -> bool {
        let is_allowed = match self.editor.types[expr.ty] {
            Type::Integer(_) => true,
            Type::Real(_) => self.is_certain,
            _ => false,
        };
        let operand = |operand: &Expr| depth > 0 && self.is_invariant(operand, depth - 1);
        match &expr.kind {
            _ if expr.value.is_some() => is_allowed,
            _ if !is_allowed || checks(expr).is_some() => false,
            ExprKind::Load(place) => {
                whole_variable(place).is_some_and(|it| (self.is_fixed)(it) && !self.own.contains(&it))
            }
            ExprKind::IntegerOp { operator, left, right, .. } => {
                (self.is_certain || self.is_total(*operator, right, expr.ty)) && operand(right) && operand(left)
            }
            ExprKind::RealOp { left, right, .. } => operand(right) && operand(left),
            ExprKind::IntegerUnary { operand: only, .. }
            | ExprKind::RealNegate(only)
            | ExprKind::Convert(Convert { operand: only, .. }) => operand(only),
            _ => false,
        }
    }

    /// Whether the operation is defined for every left operand.
    fn is_total(&self, operator: IntegerOperator, right: &Expr, ty: TypeId) -> bool {
        let bits = self.editor.types.integer(ty).map_or(0, |integer| integer.bits.into());
        match operator {
            IntegerOperator::Divide | IntegerOperator::Remainder => right.integer_value() > Some(0),
            IntegerOperator::ShiftLeft | IntegerOperator::ShiftRight => {
                right.integer_value().is_some_and(|amount| (0..bits).contains(&amount))
            }
            _ => true,
        }
    }
}

/// Makes an expression fit to stand outside its loop.
struct Detach {
    wraps: bool,
}

impl Rewriter for Detach {
    fn expr(&mut self, expr: &mut Expr) {
        match &mut expr.kind {
            // A constant such as `0 && x` may name the loop's locals.
            kind if expr.value.is_some() && mentions_symbol(kind) => *kind = ExprKind::Literal,
            ExprKind::IntegerOp { overflow, .. } | ExprKind::IntegerUnary { overflow, .. } if self.wraps => {
                *overflow = Overflow::Wraps;
            }
            _ => {}
        }
        expr.walk_mut(self);
    }
}

fn mentions_symbol(kind: &ExprKind) -> bool {
    let mut found = false;
    for_each_symbol(kind, |_| found = true);
    found
}
