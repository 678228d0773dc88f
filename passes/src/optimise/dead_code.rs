//! The pass `dead-code`: removes what is never reached, and what has no effect. It folds integer constants to find more.
//!
//! ```text
//! int verbose = 0;
//! double copy[8];
//! double *unused = malloc(n);
//! if (verbose) dump(copy);         =>    return n;       // nothing is left to track
//! free(unused);
//! return n;
//! log("done");
//! ```
//!
//! Internal functions and statics go too, if nothing that is left names them.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use super::constants::Constants;
use super::new_blocks::LibraryHeap;
use super::unused::drop_unused_definitions;
use super::{for_each_function, is_enterable};
use crate::Error;
use crate::inspect::{containers, held_element, unconverted, variable_of};
use crate::manager::Context;
use crate::usage::{Usage, checks, declared_by, is_local, loaded_variable, never_ends, whole_variable};

/// Each round may leave more variables unread. Few programs gain from more rounds than these.
const ROUNDS: usize = 4;

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    if unit.settings.lifted {
        return Ok(());
    }
    let heap = LibraryHeap::find(unit);
    for_each_function(unit, |editor, body, usage| {
        let constants = Constants { editor, known: FxHashMap::default() };
        let mut pass =
            Remove { constants, heap: &heap, usage, new_blocks: Vec::new(), is_last_round: false, has_changed: false };
        for round in 1..=ROUNDS {
            pass.is_last_round = round == ROUNDS;
            pass.block(&mut body.block);
            if !std::mem::take(&mut pass.has_changed) {
                break;
            }
            pass.usage = Usage::of(body, editor.types, editor.symbols);
        }
        body.labels.retain(|label| pass.usage.marked_labels.contains(label));
    });
    drop_unused_definitions(unit);
    Ok(())
}

struct Remove<'a, 'u> {
    constants: Constants<'a, 'u>,
    heap: &'a LibraryHeap,
    /// From the round's start.
    usage: Usage,
    /// The locals that hold a new block, and are read once.
    new_blocks: Vec<SymbolId>,
    /// A block goes one round after its `free`.
    is_last_round: bool,
    has_changed: bool,
}

impl Rewriter for Remove<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        let (mut is_reached, count) = (true, block.statements.len());
        block.statements.retain_mut(|stmt| {
            let is_unused_label = matches!(stmt.kind, StmtKind::Label(it) if !self.usage.goto_targets.contains(&it));
            is_reached = is_reached || !is_unused_label && is_enterable(stmt, true);
            // Code behind a later label may rely on these, although they are not reached.
            let is_relied_on = matches!(
                stmt.kind,
                StmtKind::Declare { .. }
                    | StmtKind::Defer(_)
                    | StmtKind::Inlined(_)
                    | StmtKind::Track(Track::Stack { .. })
            );
            if is_unused_label || !is_reached && !is_relied_on {
                return false;
            }
            if let (false, StmtKind::Declare { value, .. }) = (is_reached, &mut stmt.kind) {
                self.has_changed |= value.take().is_some();
            }
            self.stmt(stmt);
            is_reached &= !never_ends(stmt, self.constants.editor.symbols);
            !self.does_nothing(stmt)
        });
        self.has_changed |= block.statements.len() != count;
        if block.symbols.iter().any(|symbol| self.is_unnamed(*symbol)) {
            let declared: FxHashSet<_> = block.statements.iter().filter_map(declared_by).collect();
            block.symbols.retain(|symbol| !self.is_unnamed(*symbol) || declared.contains(symbol));
        }
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        stmt.walk_mut(self);
        let replacement = match &mut stmt.kind {
            StmtKind::Declare { variable, length: None, value } => self.declaration(*variable, value),
            StmtKind::If { condition, then, otherwise } => choice(condition, then, otherwise),
            _ => None,
        };
        if let Some(kind) = replacement {
            (stmt.kind, self.has_changed) = (kind, true);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if expr.value.is_some() {
            return;
        }
        expr.walk_mut(self);
        let is_load = matches!(expr.kind, ExprKind::Load(_));
        if self.constants.fold(expr) {
            self.has_changed |= is_load;
            return;
        }
        // A product that comes to stand in a sum might be fused with it.
        let is_real = matches!(self.constants.editor.types[self.constants.editor.types.lane(expr.ty)], Type::Real(_));
        let rest = match &mut expr.kind {
            ExprKind::Assign { target, value } if whole_variable(target).is_some_and(|it| self.is_unread(it)) => value,
            ExprKind::And(left, right) | ExprKind::Or(left, right) if left.value.is_some() => right,
            ExprKind::Conditional { condition, then, otherwise } if let Some(holds) = condition.integer_value() => {
                if holds != 0 {
                    then
                } else {
                    otherwise
                }
            }
            ExprKind::Block { block, result: Some(result) } if result.value.is_some() && is_only_marked(block) => {
                result
            }
            _ => return,
        };
        let rest = std::mem::replace(&mut **rest, Expr::new(ExprKind::Literal, expr.ty, expr.location));
        *expr = if is_real && rest.value.is_none() { rest.after(Block::default()) } else { rest };
        self.has_changed = true;
    }
}

impl Remove<'_, '_> {
    fn is_unread(&self, variable: SymbolId) -> bool {
        let used = self.usage.of_variable(variable);
        used.reads == 0 && !used.is_shared && is_local(&self.constants.editor.symbols[variable])
    }

    fn is_unnamed(&self, variable: SymbolId) -> bool {
        self.is_unread(variable) && self.usage.of_variable(variable).writes == 0
    }

    /// Returns what replaces it.
    fn declaration(&mut self, variable: SymbolId, value: &mut Option<Initialiser>) -> Option<StmtKind> {
        if self.is_unnamed(variable) {
            let mut effects = Vec::new();
            value.take().into_iter().for_each(|value| evaluations(value, &mut effects));
            effects.retain(|stmt| !self.does_nothing(stmt));
            return Some(StmtKind::Block(Block::of(effects)));
        }
        let (used, editor) = (self.usage.of_variable(variable), self.constants.editor);
        let Some(Initialiser::Value(value)) = value.as_ref().filter(|_| used.is_constant()) else { return None };
        self.constants.known.extend(value.integer_value().map(|value| (variable, value)));
        let is_new_block = self.heap.allocation(editor.types, value).is_some() && self.is_pure(value);
        self.new_blocks.extend((is_new_block && used.reads == 1).then_some(variable));
        None
    }

    fn does_nothing(&self, stmt: &Stmt) -> bool {
        match &stmt.kind {
            StmtKind::Evaluate(expr) if let Some(block) = self.heap.freed(expr) => {
                let block = loaded_variable(unconverted(self.constants.editor.types, block));
                !self.is_last_round && block.is_some_and(|variable| self.new_blocks.contains(&variable))
            }
            StmtKind::Evaluate(expr) => self.is_pure(expr),
            StmtKind::Block(block) => block.statements.is_empty(),
            StmtKind::Loop(Loop { condition: Some(condition), body_first: false, .. }) => {
                condition.integer_value() == Some(0) && !is_enterable(stmt, true)
            }
            _ => false,
        }
    }

    /// Whether nobody can tell that it was evaluated: neither the program nor a check that a later pass adds.
    fn is_pure(&self, expr: &Expr) -> bool {
        let types = &*self.constants.editor.types;
        let named = |place: &Place| {
            let is_plain =
                containers(place).all(|it| matches!(it.kind, PlaceKind::Variable(_) | PlaceKind::Member(..)));
            variable_of(place).filter(|_| is_plain)
        };
        match &expr.kind {
            _ if expr.value.is_some() => true,
            _ if checks(expr).is_some() => false,
            _ if let Some(factors) = self.heap.allocation(types, expr) => factors.iter().all(|it| self.is_pure(it)),
            ExprKind::Load(place) => named(place).is_some_and(|variable| !self.usage.of_variable(variable).is_shared),
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => named(place).is_some(),
            // A conversion can give a block its type.
            ExprKind::Convert(Convert { operand, .. }) => {
                held_element(types, expr.ty).is_none() && self.is_pure(operand)
            }
            ExprKind::IntegerUnary { operand, .. } | ExprKind::RealNegate(operand) | ExprKind::Not(operand) => {
                self.is_pure(operand)
            }
            ExprKind::IntegerOp { left, right, .. }
            | ExprKind::RealOp { left, right, .. }
            | ExprKind::IntegerCompare(_, left, right)
            | ExprKind::RealCompare(_, left, right)
            | ExprKind::PointerCompare(_, left, right)
            | ExprKind::And(left, right)
            | ExprKind::Or(left, right)
            | ExprKind::Sequence(left, right) => self.is_pure(left) && self.is_pure(right),
            ExprKind::Conditional { condition, then, otherwise } => {
                [condition, then, otherwise].into_iter().all(|operand| self.is_pure(operand))
            }
            ExprKind::Block { block, result } => is_only_marked(block) && result.iter().all(|it| self.is_pure(it)),
            _ => false,
        }
    }
}

fn is_only_marked(block: &Block) -> bool {
    block.symbols.is_empty() && block.statements.iter().all(|stmt| matches!(stmt.kind, StmtKind::Inlined(_)))
}

fn evaluations(initialiser: Initialiser, out: &mut Vec<Stmt>) {
    match initialiser {
        Initialiser::Zero | Initialiser::Bytes(_) => {}
        Initialiser::Value(value) => out.push(value.into_stmt()),
        Initialiser::Parts { base, parts } => {
            let values = base.map(|base| *base).into_iter().chain(parts.into_iter().map(|part| part.value));
            values.for_each(|value| evaluations(value, out));
        }
    }
}

/// What replaces an `if` that is decided or empty.
fn choice(condition: &mut Expr, then: &mut Block, otherwise: &mut Option<Block>) -> Option<StmtKind> {
    let Some(holds) = condition.integer_value() else {
        let is_empty = [&*then].into_iter().chain(&*otherwise).all(|arm| arm.statements.is_empty());
        let hole = Expr::integer(0, condition.ty, condition.location);
        return is_empty.then(|| StmtKind::Evaluate(std::mem::replace(condition, hole)));
    };
    let (taken, dropped) = if holds != 0 { (Some(then), otherwise.as_mut()) } else { (otherwise.as_mut(), Some(then)) };
    let is_entered = dropped.is_some_and(|arm| arm.statements.iter().any(|stmt| is_enterable(stmt, true)));
    (!is_entered).then(|| StmtKind::Block(taken.map(std::mem::take).unwrap_or_default()))
}
