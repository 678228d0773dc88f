//! The pass `closures`: turns each lambda into a plain function, and each closure into a pointer to a heap block that
//! holds that function's address and the captures. The block is freed when its last reference goes.
//!
//! ```text
//! add = lambda [n] (int x) { return env.n + x; };   =>   add = (b = closure.new(lambda, ...), b->captures.n = n, b);
//! add(2);                                                defer closure.release(add);
//!                                                        closure.call(closure.retain(add), 2);
//!
//! void lambda(void *self, void *area) {
//!   defer closure.release(self); env = self->captures; x = area->x;
//!   area->result = env.n + x;
//! }
//! ```
//!
//! All such functions have one type, since arguments and results travel in an area that the first caller provides. So a
//! tail call is a plain jump on every target and at every optimisation level. A function that a tail call names gets a
//! twin of that type.
//!
//! | File | Job |
//! |---|---|
//! | `thunks` | makes an `if` of a choice between thunks, which then need no closures |
//! | `counting` | retains and releases closures |
//! | `support` | the blocks, the area, and the functions that generated code calls |

mod counting;
mod support;
mod thunks;

use rustc_hash::FxHashMap;
use typeart_asr::*;

use self::support::Support;
use crate::Error;
use crate::edit::Editor;
use crate::generate::{declare, retype, sequence, statement, take_kind};
use crate::manager::Context;
use crate::usage::for_each_stmt;

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    // A lifted unit is spliced back into code that has plain functions already.
    if unit.settings.lifted {
        return Ok(());
    }
    let mut named = Vec::new();
    for_each_stmt(&unit.functions, |stmt| {
        if let StmtKind::TailCall(TailCall { callee: Expr { kind: ExprKind::Function(function), .. }, .. }) = stmt.kind
        {
            named.push(function);
        }
    });
    let closures: Vec<_> = unit.types.types.iter().filter(|(_, ty)| matches!(ty, Type::Closure(_))).collect();
    if closures.iter().any(|(id, _)| unit.types.signature(*id).is_some_and(|signature| signature.variadic)) {
        return Err(Error::NotImplemented {
            place: unit.describe(Location::NOWHERE),
            what: "a variadic lambda".into(),
        });
    }
    if closures.is_empty() && named.is_empty() {
        return Ok(());
    }
    named.sort_unstable();
    let (editor, functions) = Editor::split(unit);
    let mut pass =
        ConvertClosures { support: Support::new(editor, functions), twins: FxHashMap::default(), name: String::new() };
    for function in functions.iter().filter(|function| named.binary_search(&function.symbol).is_ok()) {
        pass.add_twin(function.symbol);
    }
    functions.iter_mut().for_each(|function| pass.function(function));
    let made = pass.support.made;
    unit.functions.extend(made);
    retype(
        unit,
        |editor, ty| if matches!(ty, Type::Closure(_)) { editor.void_pointer() } else { editor.types.intern(ty) },
    );
    Ok(())
}

/// Treats closures as the `void *` that they finally become.
struct ConvertClosures<'a> {
    support: Support<'a>,
    /// Of the functions that tail calls name.
    twins: FxHashMap<SymbolId, SymbolId>,
    /// For the lambdas of the present function.
    name: String,
}

/// How a function of the common type ends.
#[derive(Clone, Copy)]
struct Exits {
    area: SymbolId,
    result: TypeId,
    /// Where its one tail call stands, behind all scopes, and the locals that say which code and closure to go on with.
    tail: (SymbolId, [SymbolId; 2]),
}

impl ConvertClosures<'_> {
    fn add_twin(&mut self, function: SymbolId) {
        let Symbol { name, ty, location, .. } = self.support.editor.symbols[function].clone();
        if self.support.own_functions.contains(&function) && !self.support.editor.signature(ty).variadic {
            self.twins.insert(function, self.support.code_symbol(&format!("{name}.tail"), location));
        }
    }

    fn function(&mut self, FunctionDefinition { symbol, body }: &mut FunctionDefinition) {
        let Symbol { name, ty, location, .. } = self.support.editor.symbols[*symbol].clone();
        (self.name, self.support.location) = (format!("{name}.lambda"), location);
        let Some(&twin) = self.twins.get(symbol) else {
            thunks::make_branches(&self.support.editor, body);
            PlainCalls { pass: self, keeps_type: true }.block(&mut body.block);
            let temporaries = counting::count_references(&mut self.support, body, None);
            counting::borrow_parameters(&mut self.support, body);
            return self.rewrite(body, temporaries, None);
        };
        let code = std::mem::replace(body, self.support.entry_to(twin, ty));
        counting::borrow_parameters(&mut self.support, body);
        self.define_code(twin, code, ty, None);
    }

    /// Defines a function of the common type. A lambda has its `environment`, and perhaps a name for itself.
    fn define_code(
        &mut self,
        symbol: SymbolId,
        mut body: Body,
        ty: TypeId,
        lambda: Option<(SymbolId, Option<SymbolId>)>,
    ) {
        thunks::make_branches(&self.support.editor, &mut body);
        PlainCalls { pass: self, keeps_type: false }.block(&mut body.block);
        let editor = &mut self.support.editor;
        let pointer = editor.void_pointer();
        let [area, code, next] = ["area", "code", "next"].map(|name| editor.temporary(name, pointer));
        let exits = Exits { area, result: editor.signature(ty).result, tail: (editor.label("tail"), [code, next]) };
        let (this, temporaries) = match lambda {
            Some((environment, itself)) => {
                counting::count_in_lambda(&mut self.support, &mut body, ty, environment, itself)
            }
            None => (editor.temporary("self", pointer), counting::count_references(&mut self.support, &mut body, None)),
        };
        body.block.statements.push(statement(StmtKind::Return { value: None }));
        self.rewrite(&mut body, temporaries, Some(exits));

        let Body { parameters, mut labels, block: inner } = body;
        let mut block = Block::default();
        if let Some((environment, _)) = lambda {
            let captures = self.support.captures(this, self.support.editor.symbols[environment].ty);
            declare(&mut block, environment, captures.load(self.support.editor.types));
        }
        self.support.receive(&mut block, self.support.editor.load(area), &parameters);
        let mut jumps = false;
        for_each_stmt(&inner, |stmt| jumps |= stmt.kind == StmtKind::Goto(exits.tail.0));
        block.statements.push(statement(StmtKind::Block(inner)));
        if jumps {
            labels.push(exits.tail.0);
            block.symbols.extend([code, next]);
            let [code, next, area] = [code, next, area].map(|local| self.support.editor.load(local));
            let call = TailCall { callee: self.support.as_code(code), arguments: vec![next, area] };
            block.statements.extend([StmtKind::Label(exits.tail.0), StmtKind::TailCall(call)].map(statement));
        }
        self.support
            .made
            .push(FunctionDefinition { symbol, body: Body { parameters: vec![this, area], labels, block } });
    }

    /// `temporaries` are listed in the outermost block.
    fn rewrite(&mut self, body: &mut Body, temporaries: Vec<SymbolId>, exits: Option<Exits>) {
        let mut rewriter = BodyRewriter { pass: self, temporaries, exits };
        rewriter.block(&mut body.block);
        body.block.symbols.extend(rewriter.temporaries);
    }
}

/// Makes plain calls of the tail calls that cannot be jumps. No chain of tail calls comes back to a function that keeps
/// its type, so it needs none.
struct PlainCalls<'p, 'a> {
    pass: &'p ConvertClosures<'a>,
    keeps_type: bool,
}

impl Rewriter for PlainCalls<'_, '_> {
    fn body(&mut self, _: &mut Body) {}

    fn stmt(&mut self, stmt: &mut Stmt) {
        stmt.walk_mut(self);
        let StmtKind::TailCall(TailCall { callee, .. }) = &stmt.kind else { return };
        let is_jump = match callee.kind {
            ExprKind::Function(function) => !self.keeps_type && self.pass.twins.contains_key(&function),
            _ => self.keeps_type != self.pass.support.is_closure(callee.ty),
        };
        if !is_jump && let StmtKind::TailCall(TailCall { callee, arguments }) = take_kind(stmt) {
            let editor = &self.pass.support.editor;
            stmt.kind = StmtKind::Block(Block::of(editor.returning(editor.call(callee, arguments))));
        }
    }
}

struct BodyRewriter<'p, 'a> {
    pass: &'p mut ConvertClosures<'a>,
    temporaries: Vec<SymbolId>,
    /// Absent in a function that keeps its type.
    exits: Option<Exits>,
}

impl Rewriter for BodyRewriter<'_, '_> {
    fn body(&mut self, _: &mut Body) {}

    fn stmt(&mut self, stmt: &mut Stmt) {
        stmt.walk_mut(self);
        let (Some(exits), StmtKind::Return { .. } | StmtKind::TailCall(_)) = (self.exits, &stmt.kind) else { return };
        stmt.kind = StmtKind::Block(match take_kind(stmt) {
            StmtKind::TailCall(call) => self.jump(call, exits),
            StmtKind::Return { value } => {
                let mut block = self.pass.support.send_result(exits.area, exits.result, value);
                block.statements.push(statement(StmtKind::Return { value: None }));
                block
            }
            _ => unreachable!("just matched"),
        });
    }

    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        let support = &mut self.pass.support;
        let made = match std::mem::replace(&mut expr.kind, ExprKind::Literal) {
            ExprKind::Lambda(lambda) => self.closure(*lambda, expr.ty, expr.location),
            ExprKind::Call(Call { callee, mut arguments, .. }) if support.is_closure(callee.ty) => {
                let caller = support.caller(callee.ty);
                arguments.insert(0, *callee);
                support.editor.call_function(caller, arguments)
            }
            kind => return expr.kind = kind,
        };
        expr.kind = made.kind;
    }
}

impl BodyRewriter<'_, '_> {
    fn jump(&mut self, TailCall { callee, arguments }: TailCall, Exits { area, tail, .. }: Exits) -> Block {
        let (support, (label, [code, next])) = (&mut self.pass.support, tail);
        let (closure, address) = match callee.kind {
            ExprKind::Function(function) => (support.editor.null(), support.code_address(self.pass.twins[&function])),
            _ => (callee, support.code_of(next)),
        };
        let mut block = Block::of(vec![support.editor.assignment(next, closure)]);
        support.send(&mut block, support.editor.load(area), arguments);
        block.statements.extend([support.editor.assignment(code, address), statement(StmtKind::Goto(label))]);
        block
    }

    /// It holds no block, since it may be deferred.
    fn closure(&mut self, Lambda { captures, environment, itself, body }: Lambda, ty: TypeId, at: Location) -> Expr {
        let location = if at.line == 0 { self.pass.support.location } else { at };
        let code = self.pass.support.code_symbol(&self.pass.name, location);
        self.pass.define_code(code, body, ty, Some((environment, itself)));
        let support = &mut self.pass.support;
        let closure = support.editor.temporary("closure", ty);
        self.temporaries.push(closure);
        let steps = support.fill_closure(closure, code, support.editor.symbols[environment].ty, captures);
        steps.into_iter().rfold(support.editor.load(closure), |rest, step| sequence(step, rest))
    }
}
