//! Writes basic blocks as nested lambdas, and gives each assignment a local of its own.
//!
//! A block with one predecessor continues that one's code, or is a thunk of its branch. A join is a lambda, declared at
//! the end of the block that dominates it, where all that it captures has its value.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use super::capture::{closure_type, lambda};
use super::flatten::operations::{RESULT_NAME, is_constant};
use super::graph::{Exit, Graph};
use crate::edit::Editor;
use crate::generate::{declaration, declare};
use crate::usage::{is_local, loaded_variable, whole_variable};

/// `given` are the locals that have a value from the start.
pub(super) fn nest(
    editor: &mut Editor,
    graph: Graph,
    given: &[SymbolId],
    result: TypeId,
    real_mode: Option<RealMode>,
) -> Block {
    let mut nester = Nester {
        parameters: graph.parameters(editor.symbols),
        joins: graph.joins(),
        closures: FxHashMap::default(),
        values: given.iter().map(|variable| (*variable, editor.load(*variable))).collect(),
        shadowed: Vec::new(),
        taken: given.iter().copied().collect(),
        code: Block::default(),
        editor,
        graph,
        result,
        real_mode,
    };
    nester.code_from(0)
}

struct Nester<'a, 'u> {
    editor: &'a mut Editor<'u>,
    graph: Graph,
    parameters: Vec<Vec<SymbolId>>,
    joins: Vec<Vec<usize>>,
    /// The local that holds each join's lambda here.
    closures: FxHashMap<usize, SymbolId>,
    /// The atom that each variable holds here.
    values: FxHashMap<SymbolId, Expr>,
    /// What they held before, for leaving a lambda.
    shadowed: Vec<(SymbolId, Option<Expr>)>,
    /// The variables whose own symbol names one of their values already.
    taken: FxHashSet<SymbolId>,
    /// Of the innermost lambda.
    code: Block,
    result: TypeId,
    real_mode: Option<RealMode>,
}

/// Puts the present values in place of variables.
impl Rewriter for Nester<'_, '_> {
    fn body(&mut self, _: &mut Body) {}

    fn expr(&mut self, expr: &mut Expr) {
        match loaded_variable(expr).filter(|variable| is_local(&self.editor.symbols[*variable])) {
            Some(variable) => *expr = self.value(variable),
            None => expr.walk_mut(self),
        }
    }

    /// Only a part of the variable is read here, so it is no scalar, and its value is no constant.
    fn place(&mut self, place: &mut Place) {
        match whole_variable(place).filter(|variable| is_local(&self.editor.symbols[*variable])) {
            Some(variable) => {
                place.kind = PlaceKind::Variable(loaded_variable(&self.value(variable)).unwrap_or(variable))
            }
            None => place.walk_mut(self),
        }
    }
}

impl Nester<'_, '_> {
    /// A variable that was never assigned is zero.
    fn value(&mut self, variable: SymbolId) -> Expr {
        if !self.values.contains_key(&variable) {
            self.assign(variable, Some(Initialiser::Zero), Location::NOWHERE);
        }
        self.values[&variable].clone()
    }

    fn set(&mut self, variable: SymbolId, atom: Expr) {
        self.shadowed.push((variable, self.values.insert(variable, atom)));
    }

    /// A local that holds the variable's value from here on.
    fn new_value(&mut self, variable: SymbolId) -> SymbolId {
        let local = if self.taken.insert(variable) { variable } else { self.editor.twin(variable) };
        self.set(variable, self.editor.load(local));
        local
    }

    fn assign(&mut self, variable: SymbolId, value: Option<Initialiser>, location: Location) {
        let ty = self.editor.symbols[variable].ty;
        match value {
            Some(Initialiser::Zero) if let Type::Bool | Type::Integer(_) | Type::Pointer(_) = self.editor.types[ty] => {
                self.set(variable, Expr::integer(0, ty, Location::NOWHERE));
            }
            Some(Initialiser::Value(atom)) if is_constant(&atom) => self.set(variable, atom),
            Some(Initialiser::Value(atom))
                if let Some(local) = loaded_variable(&atom).filter(|it| is_local(&self.editor.symbols[*it])) =>
            {
                if self.editor.symbols[local].name == RESULT_NAME {
                    self.editor.symbols[local].name = self.editor.symbols[variable].name.clone();
                }
                self.set(variable, atom);
            }
            value => {
                // A flag's operation names its local, so that is never replaced. It is declared nowhere else.
                let local = self.new_value(variable);
                self.code.symbols.push(local);
                self.code.statements.push(declaration(local, value, location));
            }
        }
    }

    /// The code of a body that starts with this block.
    fn code_from(&mut self, mut block: usize) -> Block {
        let outer = std::mem::replace(&mut self.code, Block { real_mode: self.real_mode, ..Block::default() });
        loop {
            for mut stmt in std::mem::take(&mut self.graph.blocks[block].statements) {
                stmt.walk_mut(self);
                match stmt.kind {
                    StmtKind::Declare { variable, value, .. } => self.assign(variable, value, stmt.location),
                    _ => self.code.statements.push(stmt),
                }
            }
            // A join leads only to later ones.
            std::mem::take(&mut self.joins[block]).into_iter().rev().for_each(|join| self.declare_join(join));
            let last = match std::mem::replace(&mut self.graph.blocks[block].exit, Exit::Jump(block)) {
                Exit::Jump(next) if !self.graph.is_join(next) => {
                    block = next;
                    continue;
                }
                Exit::Jump(join) => self.call_join(join),
                Exit::Branch(condition, targets) => self.branch(condition, targets),
                Exit::Leave(mut stmt) => {
                    stmt.walk_mut(self);
                    *stmt
                }
            };
            self.code.statements.push(last);
            return std::mem::replace(&mut self.code, outer);
        }
    }

    /// Afterwards the variables hold what they did before.
    fn aside<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.shadowed.len();
        let result = write(self);
        for (variable, value) in self.shadowed.drain(known..).rev() {
            match value {
                Some(value) => self.values.insert(variable, value),
                None => self.values.remove(&variable),
            };
        }
        result
    }

    fn declare_join(&mut self, join: usize) {
        let ty = closure_type(self.editor, &self.parameters[join], self.result);
        let closure = self.editor.temporary(&self.graph.blocks[join].name, ty);
        let itself = self.graph.is_loop(join).then(|| self.editor.twin(closure));
        self.closures.extend(itself.map(|itself| (join, itself)));
        let value = self.aside(|this| {
            let parameters = this.parameters[join].clone().into_iter().map(|it| this.new_value(it)).collect();
            let code = this.code_from(join);
            lambda(this.editor, parameters, itself, code, this.result, this.graph.blocks[join].location)
        });
        self.closures.insert(join, closure);
        declare(&mut self.code, closure, value);
    }

    fn call_join(&mut self, join: usize) -> Stmt {
        let arguments = self.parameters[join].clone().into_iter().map(|variable| self.value(variable)).collect();
        let call = TailCall { callee: self.editor.load(self.closures[&join]), arguments };
        Stmt { kind: StmtKind::TailCall(call), location: Location::NOWHERE }
    }

    fn branch(&mut self, mut condition: Expr, targets: [usize; 2]) -> Stmt {
        self.expr(&mut condition);
        let [then, otherwise] = targets.map(|target| Box::new(self.aside(|this| this.thunk(target))));
        let ty = then.ty;
        let choice = ExprKind::Conditional { condition: Box::new(condition), then, otherwise };
        let call = TailCall { callee: Expr::new(choice, ty, Location::NOWHERE), arguments: Vec::new() };
        Stmt { kind: StmtKind::TailCall(call), location: Location::NOWHERE }
    }

    fn thunk(&mut self, target: usize) -> Expr {
        let code = if self.graph.is_join(target) {
            let outer = std::mem::take(&mut self.code);
            let call = self.call_join(target);
            self.code.statements.push(call);
            std::mem::replace(&mut self.code, outer)
        } else {
            self.code_from(target)
        };
        lambda(self.editor, Vec::new(), None, code, self.result, self.graph.blocks[target].location)
    }
}
