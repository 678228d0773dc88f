//! The pass `stack`: tracks the locals that need it, and the memory of `alloca`.
//!
//! ```text
//! int i;                        int i;                                  // its address is never taken
//! double row[4];                double row[4];
//!                               track stack(row, double[4], 32);
//! double line[n];         =>    size_t length = n; double line[length];
//!                               track stack(line, double, length * 8);
//! p = alloca(n);                p = ({ bytes = n; result = alloca(bytes); track stack_block(result, bytes); result; });
//! ```
//!
//! No statement ends the tracking: it ends with the variable's life, however its block is left.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use crate::Error;
use crate::edit::{Editor, track};
use crate::inspect::{is_inert, is_sealed};
use crate::manager::Context;
use crate::selection::select;

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let mut locals = Locals { symbols: &unit.symbols, found: Vec::new() };
    unit.functions.walk(&mut locals);
    let pending = locals.found.into_iter().filter(|local| select(unit, context, *local)).collect();
    let (editor, functions) = Editor::split(unit);
    let mut pass = TrackLocals { editor, pending, blocks: &mut context.statistics.stack_blocks };
    functions.iter_mut().for_each(|function| pass.body(&mut function.body));
    Ok(())
}

struct Locals<'a> {
    symbols: &'a Table<SymbolId, Symbol>,
    found: Vec<SymbolId>,
}

impl<'a> Visitor<'a> for Locals<'_> {
    fn body(&mut self, body: &'a Body) {
        self.found.extend(&body.parameters);
        body.walk(self);
    }

    fn block(&mut self, block: &'a Block) {
        self.found.extend(block.symbols.iter().filter(|id| matches!(self.symbols[**id].kind, SymbolKind::Local(_))));
        block.walk(self);
    }

    fn expr(&mut self, expr: &'a Expr) {
        if let ExprKind::Lambda(lambda) = &expr.kind {
            self.found.push(lambda.environment);
        }
        expr.walk(self);
    }
}

struct TrackLocals<'a> {
    editor: Editor<'a>,
    /// The selected locals that have no tracking statement yet.
    pending: FxHashSet<SymbolId>,
    blocks: &'a mut usize,
}

impl TrackLocals<'_> {
    fn statement(&mut self, variable: SymbolId, length: Option<Expr>) -> Option<Stmt> {
        let &Symbol { ty, location, .. } = &self.editor.symbols[variable];
        let element = match self.editor.types[ty] {
            Type::Array { element, length: None } if length.is_some() => element,
            _ => ty,
        };
        let size = self.editor.constant_size(self.editor.types.size_of(element)?, location);
        let bytes = match length {
            Some(length) => self.editor.product(length, size),
            None => size,
        };
        Some(track(Track::Stack { variable, element, bytes }, location))
    }

    /// Statements for those of the locals that are still pending, as they have no declaration.
    fn undeclared(&mut self, locals: &[SymbolId]) -> Vec<Stmt> {
        let locals: Vec<_> = locals.iter().filter(|local| self.pending.remove(local)).collect();
        locals.into_iter().filter_map(|local| self.statement(*local, None)).collect()
    }

    fn track_declarations(&mut self, block: &mut Block) {
        for mut stmt in std::mem::take(&mut block.statements) {
            let tracking = match &mut stmt.kind {
                StmtKind::Declare { variable, length, value: _ } if self.pending.remove(variable) => {
                    if let Some(length) = length {
                        self.editor.evaluate_first(block, "length", length);
                    }
                    self.statement(*variable, length.clone())
                }
                _ => None,
            };
            block.statements.push(stmt);
            block.statements.extend(tracking);
        }
    }
}

impl Rewriter for TrackLocals<'_> {
    fn body(&mut self, body: &mut Body) {
        body.walk_mut(self);
        body.block.statements.splice(..0, self.undeclared(&body.parameters));
    }

    fn block(&mut self, block: &mut Block) {
        block.walk_mut(self);
        if block.symbols.iter().any(|symbol| self.pending.contains(symbol)) {
            self.track_declarations(block);
            block.statements.splice(..0, self.undeclared(&block.symbols));
        }
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        if !is_sealed(stmt) {
            stmt.walk_mut(self);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if is_inert(expr) {
            return;
        }
        expr.walk_mut(self);
        if let ExprKind::Lambda(lambda) = &mut expr.kind {
            lambda.body.block.statements.splice(..0, self.undeclared(&[lambda.environment]));
        }
        let ExprKind::Intrinsic(Intrinsic::StackAllocate { .. }, arguments) = &mut expr.kind else { return };
        let [bytes] = arguments.as_mut_slice() else { return };
        let mut before = Block::default();
        self.editor.evaluate_first(&mut before, "bytes", bytes);
        let (bytes, location) = (self.editor.size(bytes.clone()), expr.location);
        self.editor.surround(expr, before, |_, address| {
            address
                .map(|address| track(Track::StackBlock { address: address.clone(), bytes }, location))
                .into_iter()
                .collect()
        });
        *self.blocks += 1;
    }
}
