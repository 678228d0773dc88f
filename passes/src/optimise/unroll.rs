//! The pass `unroll`: replaces a short loop whose trip count is constant by its passes.
//!
//! ```text
//! for (i = 0; i < 3; i++)          i = 0; { a[0] = b[2]; }
//!   a[i] = b[2 - i];         =>    i = 1; { a[1] = b[1]; }
//!                                  i = 2; { a[2] = b[0]; } i = 3;
//! ```

use rustc_hash::FxHashMap;
use typeart_asr::*;

use super::constants::Constants;
use super::copy::copy;
use super::{for_each_function, is_enterable};
use crate::Error;
use crate::edit::Editor;
use crate::generate::statement;
use crate::manager::Context;
use crate::usage::{Usage, whole_variable};

const MOST_PASSES: usize = 16;
/// Statements and expressions in all passes together.
const MOST_NODES: usize = 320;

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    for_each_function(unit, |editor, body, usage| {
        Unroll { editor, usage, labels: &mut body.labels }.block(&mut body.block);
    });
    Ok(())
}

struct Unroll<'a, 'u> {
    editor: &'a mut Editor<'u>,
    usage: Usage,
    labels: &'a mut Vec<SymbolId>,
}

impl Rewriter for Unroll<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        block.walk_mut(self);
        for position in 1..block.statements.len() {
            if let Some(passes) = self.unrolled(&block.statements[position - 1], &block.statements[position]) {
                block.statements[position].kind = StmtKind::Block(passes);
            }
        }
    }
}

impl Unroll<'_, '_> {
    /// `start` is the statement before the loop.
    fn unrolled(&mut self, start: &Stmt, stmt: &Stmt) -> Option<Block> {
        let StmtKind::Loop(Loop { condition: Some(condition), step: Some(step), body_first: false, body, .. }) =
            &stmt.kind
        else {
            return None;
        };
        let (counter, first) = match &start.kind {
            StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), .. } => (*variable, value),
            StmtKind::Evaluate(Expr { kind: ExprKind::Assign { target, value }, .. }) => {
                (whole_variable(target)?, &**value)
            }
            _ => return None,
        };
        let values = self.values(counter, first.integer_value()?, condition, &self.next_value(counter, step)?)?;
        let inside = Usage::of(body, self.editor.types, self.editor.symbols);
        let is_counted = !self.usage.of_variable(counter).is_shared && inside.of_variable(counter).writes == 0;
        if !is_counted
            || inside.nodes * (values.len() - 1) > MOST_NODES
            || is_enterable(stmt, true)
            || leaves_pass(body)
        {
            return None;
        }
        self.labels.retain(|label| !inside.marked_labels.contains(label));
        let mut statements = Vec::new();
        for pair in values.windows(2) {
            let Body { labels, mut block, .. } = copy(self.editor, &[], body);
            self.labels.extend(labels);
            self.knowing(counter, pair[0]).block(&mut block);
            // A jump may leave the loop, and the counter may be read behind it.
            let next = self.editor.assignment(counter, Expr::integer(pair[1], first.ty, step.location));
            statements.extend([statement(StmtKind::Block(block)), next]);
        }
        Some(Block::of(statements))
    }

    fn knowing(&self, counter: SymbolId, value: i128) -> Constants<'_, '_> {
        Constants { editor: self.editor, known: FxHashMap::from_iter([(counter, value)]) }
    }

    /// What the step stores in the counter, in terms of the counter.
    fn next_value(&self, counter: SymbolId, step: &Expr) -> Option<Expr> {
        struct Spell(Expr, Option<Expr>);
        impl Rewriter for Spell {
            fn expr(&mut self, expr: &mut Expr) {
                match (&expr.kind, &self.1) {
                    (ExprKind::Previous, _) => *expr = self.0.clone(),
                    (ExprKind::Operand, Some(operand)) => *expr = operand.clone(),
                    _ => expr.walk_mut(self),
                }
            }
        }
        match &step.kind {
            ExprKind::Assign { target, value } if whole_variable(target)? == counter => Some((**value).clone()),
            ExprKind::Update(update) if whole_variable(&update.target)? == counter => {
                let mut result = update.result.clone();
                Spell(self.editor.load(counter), update.operand.clone()).expr(&mut result);
                update.operand.iter().all(|operand| operand.value.is_some()).then_some(result)
            }
            _ => None,
        }
    }

    /// The counter's value in each pass, and behind the loop.
    fn values(&self, counter: SymbolId, first: i128, condition: &Expr, next: &Expr) -> Option<Vec<i128>> {
        let evaluate = |expr: &Expr, value| {
            let mut expr = expr.clone();
            self.knowing(counter, value).expr(&mut expr);
            expr.integer_value()
        };
        let (mut values, mut value) = (vec![first], first);
        while evaluate(condition, value)? != 0 {
            value = evaluate(next, value).filter(|_| values.len() <= MOST_PASSES)?;
            values.push(value);
        }
        Some(values)
    }
}

/// Whether a loop's body has a `break` or `continue` of that loop.
fn leaves_pass(body: &Block) -> bool {
    struct Search {
        in_switch: bool,
        is_found: bool,
    }
    impl Visitor<'_> for Search {
        fn stmt(&mut self, stmt: &Stmt) {
            match &stmt.kind {
                StmtKind::Continue => self.is_found = true,
                StmtKind::Break => self.is_found |= !self.in_switch,
                StmtKind::Loop(_) => {}
                StmtKind::Switch { value, body } => {
                    self.expr(value);
                    let outer = std::mem::replace(&mut self.in_switch, true);
                    self.block(body);
                    self.in_switch = outer;
                }
                _ => stmt.walk(self),
            }
        }
    }
    let mut search = Search { in_switch: false, is_found: false };
    search.block(body);
    search.is_found
}
