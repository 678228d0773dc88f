//! The optimising passes. They run before tracking, whose calls would hide from LLVM what these passes can still see.
//!
//! None of them changes a finding: they keep every access to memory that a later pass might check, and every trap.

mod call_graph;
mod constants;
mod copy;
pub(crate) mod dead_code;
pub(crate) mod heap_to_stack;
pub(crate) mod hoist;
pub(crate) mod inline;
mod new_blocks;
pub(crate) mod unroll;
pub(crate) mod unused;

use typeart_asr::*;

use crate::edit::Editor;
use crate::usage::{Usage, for_each_expr, is_label_address, traits};

/// Calls `optimise` with each function that may be changed.
fn for_each_function(unit: &mut Unit, mut optimise: impl FnMut(&mut Editor, &mut Body, Usage)) {
    let usages = usages(unit);
    let (mut editor, functions) = Editor::split(unit);
    for (function, usage) in functions.iter_mut().zip(usages) {
        usage.into_iter().for_each(|usage| optimise(&mut editor, &mut function.body, usage));
    }
}

/// For each function that may be changed, its usage. A lifted unit can only gain code, and LLVM optimises it.
fn usages(unit: &Unit) -> Vec<Option<Usage>> {
    let mut data_holds_labels = false;
    for_each_expr(&unit.data, |expr| data_holds_labels |= is_label_address(expr));
    let usage = |FunctionDefinition { symbol, body }: &FunctionDefinition| {
        // At `-O0` every function has the trait, and the passes were asked for all the same.
        let is_exempt =
            unit.settings.optimised && traits(&unit.symbols[*symbol]).contains(&FunctionTrait::NoOptimisation);
        let usage = (!is_exempt && !unit.settings.lifted).then(|| Usage::of(body, &unit.types, &unit.symbols))?;
        let has_named_labels = data_holds_labels && !body.labels.is_empty();
        (usage.frame_dependence.is_none() && !usage.is_functional && !has_named_labels).then_some(usage)
    };
    unit.functions.iter().map(usage).collect()
}

/// Whether a jump from outside can lead into the statement. `cases` says whether its cases are an outer switch's.
fn is_enterable(stmt: &Stmt, cases: bool) -> bool {
    let inside = |block: &Block, cases| block.statements.iter().any(|stmt| is_enterable(stmt, cases));
    match &stmt.kind {
        StmtKind::Label(_) => true,
        StmtKind::Case { .. } | StmtKind::Default => cases,
        StmtKind::Block(block) | StmtKind::Loop(Loop { body: block, .. }) => inside(block, cases),
        StmtKind::If { then, otherwise, .. } => [then].into_iter().chain(otherwise).any(|block| inside(block, cases)),
        StmtKind::Switch { body, .. } => inside(body, false),
        _ => false,
    }
}
