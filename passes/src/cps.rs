//! The pass `cps`: gives every function, lambda and call among them an explicit continuation. Nothing returns any more.
//!
//! ```text
//! int twice(int x) {               void twice.cps(int x, continuation k) {
//!   y = step(x);                     next = lambda (y) { tail_call step.cps(y, k); };
//!   z = step(y);            =>       tail_call step.cps(x, next);
//!   return z;                      }
//! }                                int twice(int x) { int result; twice.cps(x, lambda (v) { result = v; }); return result; }
//! ```
//!
//! A function that other code can reach keeps its C signature, as above. So do calls of other units' functions, of
//! variadic ones and through pointers: they are single operations. Code that is not yet in functional form is put
//! into it first.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::Error;
use crate::edit::Editor;
use crate::functional::capture::lambda;
use crate::functional::{self, is_library_code};
use crate::generate::{declaration, retype, statement};
use crate::manager::Context;
use crate::optimise::unused::drop_unused_definitions;
use crate::usage::{Usage, declared_by, is_local, loaded_variable};

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    functional::convert(unit, |unit, function| {
        !is_straight(unit, &function.body, unit.symbols[function.symbol].ty, &[])
    })?;
    retype(unit, |editor, ty| match ty {
        Type::Closure(function) => {
            let function = with_continuation(editor, function);
            editor.types.intern(Type::Closure(function))
        }
        ty => editor.types.intern(ty),
    });
    let is_converted: Vec<_> = unit.functions.iter().map(|function| !is_library_code(unit, function)).collect();
    let (editor, functions) = Editor::split(unit);
    let mut functions: Vec<_> = functions.iter_mut().zip(is_converted).filter(|it| it.1).map(|it| it.0).collect();
    let mut pass = Continuations { editor, workers: FxHashMap::default(), callees: FxHashMap::default() };
    for function in &functions {
        pass.add_worker(function.symbol, context);
    }
    let workers: Vec<_> = functions.iter_mut().filter_map(|function| pass.function(function)).collect();
    unit.functions.extend(workers);
    drop_unused_definitions(unit);
    Ok(())
}

/// The type of a function that passes its result to a last parameter instead.
fn with_continuation(editor: &mut Editor, function: TypeId) -> TypeId {
    let (FunctionType { result, mut parameters, variadic }, void) = (editor.signature(function), editor.types.void());
    let continuation = editor.function_type(void, (result != void).then_some(result).into_iter().collect());
    parameters.push(editor.types.intern(Type::Closure(continuation)));
    editor.types.intern(Type::Function(FunctionType { result: void, parameters, variadic }))
}

/// Whether the body can be cut behind any call: it is a list of statements whose calls are outermost, and whose locals
/// are plain values. A variadic function is never cut.
fn is_straight(unit: &Unit, body: &Body, ty: TypeId, given: &[SymbolId]) -> bool {
    struct Operands<'a>(&'a Unit, bool);
    impl Visitor<'_> for Operands<'_> {
        fn stmt(&mut self, _: &Stmt) {
            self.1 = false;
        }
        fn expr(&mut self, expr: &Expr) {
            match &expr.kind {
                ExprKind::Call(_) | ExprKind::Intrinsic(Intrinsic::StackAllocate { .. }, _) => self.1 = false,
                ExprKind::Lambda(lambda) => {
                    let given: Vec<_> = [lambda.environment].into_iter().chain(lambda.itself).collect();
                    self.1 &= is_straight(self.0, &lambda.body, expr.ty, &given);
                    lambda.captures.walk(self);
                }
                _ => expr.walk(self),
            }
        }
    }
    let (mut operands, statements) = (Operands(unit, true), &body.block.statements);
    for (position, stmt) in (1..).zip(statements) {
        match &stmt.kind {
            StmtKind::Return { .. } | StmtKind::TailCall(_) if position < statements.len() => return false,
            StmtKind::Evaluate(expr)
            | StmtKind::Return { value: Some(expr) }
            | StmtKind::Declare { value: Some(Initialiser::Value(expr)), .. }
                if matches!(expr.kind, ExprKind::Call(_)) =>
            {
                expr.walk(&mut operands)
            }
            StmtKind::Evaluate(_)
            | StmtKind::Declare { length: None, .. }
            | StmtKind::Track(_)
            | StmtKind::Return { .. }
            | StmtKind::TailCall(_) => stmt.walk(&mut operands),
            _ => return false,
        }
    }
    let usage = Usage::of(body, &unit.types, &unit.symbols);
    let locals: Vec<_> = body.block.symbols.iter().filter(|id| is_local(&unit.symbols[**id])).collect();
    let is_value = |id: &SymbolId| usage.of_variable(*id).is_constant() && !usage.of_variable(*id).is_taken_apart;
    let are_values = locals.len() == statements.iter().filter_map(declared_by).count()
        && body.parameters.iter().chain(given).chain(locals).all(is_value);
    let is_variadic = unit.types.function(ty).is_some_and(|function| function.variadic);
    operands.1 && usage.frame_dependence.is_none() && (are_values || is_variadic)
}

struct Continuations<'a> {
    editor: Editor<'a>,
    /// For each function, the one with a continuation that gets its body.
    workers: FxHashMap<SymbolId, SymbolId>,
    /// Those of the workers that calls go to directly.
    callees: FxHashMap<SymbolId, SymbolId>,
}

impl Rewriter for Continuations<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        if let ExprKind::Lambda(lambda) = &mut expr.kind {
            self.add_continuation(&mut lambda.body, expr.ty);
        }
    }
}

impl Continuations<'_> {
    fn add_worker(&mut self, function: SymbolId, context: &Context) {
        let symbol = self.editor.symbols[function].clone();
        if !self.editor.signature(symbol.ty).variadic {
            let ty = with_continuation(&mut self.editor, symbol.ty);
            let worker = self.editor.internal_function(&format!("{}.cps", symbol.name), ty, symbol.location);
            self.workers.insert(function, worker);
            let is_final = symbol.linking().is_some_and(|linking| !context.settings.may_replace(linking));
            self.callees.extend((is_final && !context.api.contains(function)).then_some((function, worker)));
        }
    }

    /// Returns the function's worker.
    fn function(&mut self, FunctionDefinition { symbol, body }: &mut FunctionDefinition) -> Option<FunctionDefinition> {
        body.walk_mut(self);
        let Some(&worker) = self.workers.get(symbol) else {
            body.block.statements.iter_mut().for_each(|stmt| self.wait_for_closure(stmt));
            return None;
        };
        let mut code = std::mem::take(body);
        body.parameters = code.parameters.iter().map(|parameter| self.editor.twin(*parameter)).collect();
        let arguments = body.parameters.iter().map(|parameter| self.editor.load(*parameter)).collect();
        let callee = self.editor.function_address(worker, Location::NOWHERE);
        let result = self.waiting_call(callee, arguments);
        body.block = Block { end: code.block.end, ..Block::of(self.editor.returning(result)) };
        self.add_continuation(&mut code, self.editor.symbols[worker].ty);
        Some(FunctionDefinition { symbol: worker, body: code })
    }

    fn wait_for_closure(&mut self, stmt: &mut Stmt) {
        if let Some(expr) = outermost_expr(stmt)
            && let ExprKind::Call(Call { callee, arguments, .. }) = &mut expr.kind
            && matches!(self.editor.types[callee.ty], Type::Closure(_))
        {
            *expr = self.waiting_call((**callee).clone(), std::mem::take(arguments));
        }
    }

    /// The type of the continuation that this takes last, and that of the value which it passes there.
    fn continuation_of(&self, callee: TypeId) -> (TypeId, Option<TypeId>) {
        let continuation = *self.editor.signature(callee).parameters.last().expect("it has been added");
        (continuation, self.editor.signature(continuation).parameters.first().copied())
    }

    /// A call with a continuation that only stores the result, as an expression that yields it.
    fn waiting_call(&mut self, callee: Expr, mut arguments: Vec<Expr>) -> Expr {
        let (result, editor) = (self.continuation_of(callee.ty).1, &mut self.editor);
        let (mut block, mut store, mut parameters) = (Block::default(), Block::default(), Vec::new());
        let result = result.map(|ty| {
            let [result, value] = ["result", "value"].map(|name| editor.temporary(name, ty));
            block.symbols.push(result);
            let address = editor.variable(result).address(editor.types);
            let address = block.keep(editor.symbols, "address", address);
            store.statements.push(Place::deref(address, ty).assign(editor.load(value)).into_stmt());
            parameters.push(value);
            Box::new(editor.load(result))
        });
        let void = editor.types.void();
        arguments.push(lambda(editor, parameters, None, store, void, Location::NOWHERE));
        block.statements.push(editor.call(callee, arguments).into_stmt());
        let ty = result.as_ref().map_or(void, |result| result.ty);
        Expr::new(ExprKind::Block { block: Box::new(block), result }, ty, Location::NOWHERE)
    }

    /// `ty` is the body's type with the continuation.
    fn add_continuation(&mut self, body: &mut Body, ty: TypeId) {
        let (ty, result) = self.continuation_of(ty);
        let continuation = self.editor.temporary("k", ty);
        body.parameters.push(continuation);
        let Block { mut symbols, real_mode, mut statements, end } = std::mem::take(&mut body.block);
        // The code is built from its end, with the statements in reverse.
        let mut rest = vec![self.last_statement(&mut statements, continuation, result, end)];
        let block_of = |mut statements: Vec<Stmt>| {
            statements.reverse();
            Block { symbols: statements.iter().filter_map(declared_by).collect(), real_mode, statements, end }
        };
        while let Some(mut stmt) = statements.pop() {
            let Some(mut call) = self.take_call(&mut stmt) else {
                rest.push(stmt);
                continue;
            };
            let (ty, value) = self.continuation_of(call.callee.ty);
            let value = value.map(|ty| declared_by(&stmt).unwrap_or_else(|| self.editor.temporary("unused", ty)));
            let (void, location) = (self.editor.types.void(), stmt.location);
            let (next, code) = match &rest[..] {
                [only] if passes_on(only, continuation, value) => (continuation, None),
                _ => (self.editor.temporary("next", ty), Some(block_of(rest))),
            };
            call.arguments.push(self.editor.load(next));
            rest = vec![Stmt { kind: StmtKind::TailCall(call), location }];
            rest.extend(code.map(|code| {
                let closure = lambda(&mut self.editor, Vec::from_iter(value), None, code, void, location);
                declaration(next, Some(Initialiser::Value(closure)), location)
            }));
        }
        body.block = block_of(rest);
        symbols.retain(|symbol| !is_local(&self.editor.symbols[*symbol]));
        body.block.symbols.extend(symbols);
    }

    /// The tail call that ends a body. What it needs first is appended to the other statements.
    fn last_statement(&mut self, others: &mut Vec<Stmt>, k: SymbolId, result: Option<TypeId>, end: Location) -> Stmt {
        let last = others.pop_if(|last| matches!(last.kind, StmtKind::Return { .. } | StmtKind::TailCall(_)));
        let Stmt { kind, location } =
            last.unwrap_or(Stmt { location: end, ..statement(StmtKind::Return { value: None }) });
        let value = match kind {
            StmtKind::TailCall(mut call) if let Some(callee) = self.continued(&call.callee) => {
                call.callee = callee.unwrap_or(call.callee);
                call.arguments.push(self.editor.load(k));
                return Stmt { kind: StmtKind::TailCall(call), location };
            }
            StmtKind::TailCall(TailCall { callee, arguments }) => Some(self.editor.call(callee, arguments)),
            StmtKind::Return { value } => value,
            _ => None,
        };
        let argument = match (value, result) {
            (Some(value), Some(_)) if !matches!(value.kind, ExprKind::Call(_)) => Some(value),
            (value, Some(ty)) => {
                let variable = self.editor.temporary("result", ty);
                others.push(declaration(variable, Some(value.map_or(Initialiser::Zero, Initialiser::Value)), location));
                Some(self.editor.load(variable))
            }
            (value, None) => {
                others.extend(value.map(Expr::into_stmt));
                None
            }
        };
        let call = TailCall { callee: self.editor.load(k), arguments: Vec::from_iter(argument) };
        Stmt { kind: StmtKind::TailCall(call), location }
    }

    /// Whether a call of this takes a continuation, and the worker that is then called in its place.
    fn continued(&mut self, callee: &Expr) -> Option<Option<Expr>> {
        match callee.kind {
            ExprKind::Function(function) => {
                Some(Some(self.editor.function_address(*self.callees.get(&function)?, callee.location)))
            }
            _ => matches!(self.editor.types[callee.ty], Type::Closure(_)).then_some(None),
        }
    }

    /// The statement's call, if it takes a continuation. That is still to be added.
    fn take_call(&mut self, stmt: &mut Stmt) -> Option<TailCall> {
        let ExprKind::Call(call) = &mut outermost_expr(stmt)?.kind else { return None };
        let callee = self.continued(&call.callee)?.unwrap_or_else(|| (*call.callee).clone());
        Some(TailCall { callee, arguments: std::mem::take(&mut call.arguments) })
    }
}

fn outermost_expr(stmt: &mut Stmt) -> Option<&mut Expr> {
    match &mut stmt.kind {
        StmtKind::Evaluate(expr)
        | StmtKind::Return { value: Some(expr) }
        | StmtKind::Declare { value: Some(Initialiser::Value(expr)), .. } => Some(expr),
        _ => None,
    }
}

/// Whether the statement only hands the value to the continuation, which a callee can do itself.
fn passes_on(stmt: &Stmt, continuation: SymbolId, value: Option<SymbolId>) -> bool {
    let StmtKind::TailCall(TailCall { callee, arguments }) = &stmt.kind else { return false };
    loaded_variable(callee) == Some(continuation) && arguments.iter().map(loaded_variable).eq(value.map(Some))
}
