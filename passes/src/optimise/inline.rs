//! The pass `inline`: puts the body of a small function, or of one that is used once, in place of its calls.
//!
//! ```text
//! void *checked(size_t n) {                double *a = ({ size_t n = 80; inlined checked;
//!   void *p = malloc(n);                                  double *p = malloc(n);
//!   if (!p) abort();                =>                    if (!p) abort();
//!   return p;                                             p; });
//! }
//! double *a = checked(80);
//! ```
//!
//! The marker keeps the call in stack traces. An allocator wrapper's block has its type from the start, as above.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use super::call_graph::{CallGraph, is_self_contained};
use super::copy::copy;
use super::new_blocks::{give_type, is_allocator_wrapper};
use super::unused::drop_unused_definitions;
use super::{is_enterable, usages};
use crate::Error;
use crate::edit::Editor;
use crate::generate::{declaration, declare, statement};
use crate::heap::allocators::Allocators;
use crate::inspect::{held_element, is_inert, is_pointer, is_raw_pointer, is_sealed, variable_of};
use crate::manager::Context;
use crate::usage::{Usage, checks, for_each_expr, for_each_stmt, for_each_symbol, traits};

// Sizes count statements and expressions. Each copy takes time to compile, and the optimiser that follows inlines too.
/// About the size of a call.
const TINY: usize = 10;
const SMALL: usize = 80;
/// What the copies of a small function may come to, unless it allocates or frees.
const ALL_COPIES: usize = 240;
/// Of a function that is used once.
const LARGEST_CALLEE: usize = 600;
const LARGEST_CALLER: usize = 3000;

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    if unit.settings.lifted {
        return Ok(());
    }
    let (graph, mut usages) = (CallGraph::new(unit, context), usages(unit));
    let (allocators, mut callees) = (Allocators::find(unit, context.settings), FxHashMap::default());
    let shows_variables = unit.settings.debug == DebugLevel::Full;
    for &position in &graph.bottom_up {
        let function = &unit.functions[position];
        let Some(usage) = usages[position].take().filter(|_| can_share_frame(unit, function)) else { continue };
        let (symbol, mut body) = (function.symbol, std::mem::take(&mut unit.functions[position].body));
        let spare_bytes = graph.frame_growth(position, &unit.symbols[symbol]);
        let (editor, functions) = Editor::split(unit);
        let mut inliner = Inliner {
            editor,
            functions,
            callees: &callees,
            allocators: &allocators,
            shows_variables,
            nodes: usage.nodes,
            spare_bytes,
            labels: Vec::new(),
            real_mode: RealMode::default(),
        };
        inliner.block(&mut body.block);
        body.labels.append(&mut inliner.labels);
        let nodes = inliner.nodes;
        unit.functions[position].body = body;

        let function = &unit.functions[position];
        let mut allocates = false;
        for_each_expr(&function.body, |expr| allocates |= allocators.called_by(expr).is_some());
        let pays = match graph.references[position] as usize {
            0 => false,
            1 if linkage(&unit.symbols[symbol]) == Linkage::Internal => nodes <= LARGEST_CALLEE,
            copies => nodes <= TINY || nodes <= SMALL && (allocates || nodes * copies <= ALL_COPIES),
        };
        if pays && can_inline(unit, function, context, &allocators) && keeps_types(unit, function, &allocators) {
            let usage = Usage::of(&function.body, &unit.types, &unit.symbols);
            callees
                .extend(memory_ends_with_scopes(unit, &function.body, &usage).then_some((symbol, (position, usage))));
        }
    }
    drop_unused_definitions(unit);
    Ok(())
}

fn linkage(function: &Symbol) -> Linkage {
    function.linking().map(|linking| linking.linkage).unwrap_or_default()
}

/// Whether its code may mix with another function's. Some later passes go by the function that code stands in: one
/// that the source exempts from checks, or one that hands out raw storage from the inside of a block.
fn can_share_frame(unit: &Unit, FunctionDefinition { symbol, body }: &FunctionDefinition) -> bool {
    let (types, symbol) = (&unit.types, &unit.symbols[*symbol]);
    let is_marked = |it: &FunctionTrait| matches!(it, FunctionTrait::NoSanitize(_) | FunctionTrait::Annotation(_));
    let mut hands_out = types.function(symbol.ty).is_some_and(|signature| is_raw_pointer(types, signature.result));
    let mut looks_inside = false;
    for_each_expr(body, |expr| match &expr.kind {
        ExprKind::Assign { target, .. } if matches!(target.kind, PlaceKind::Deref { .. }) => {
            hands_out |= is_raw_pointer(types, target.ty);
        }
        ExprKind::PointerOffset { .. } => looks_inside = true,
        ExprKind::AddressOf(place) | ExprKind::Decay(place) => looks_inside |= variable_of(place).is_none(),
        ExprKind::Convert(Convert { operand, .. }) if expr.value.is_none() => {
            looks_inside |= is_pointer(types, expr.ty) && !is_pointer(types, operand.ty);
        }
        _ => {}
    });
    !(hands_out && looks_inside || traits(symbol).iter().any(is_marked))
}

fn can_inline(unit: &Unit, function: &FunctionDefinition, context: &Context, allocators: &Allocators) -> bool {
    use FunctionTrait::*;
    let (id, symbol) = (function.symbol, &unit.symbols[function.symbol]);
    let Some(linking) = symbol.linking() else { return false };
    let is_final = match linking.linkage {
        // A system header's may call itself to mean the real function.
        Linkage::InlineOnly => unit.files.get(symbol.location.file).is_none_or(|file| !file.system),
        _ => !context.settings.may_replace(linking),
    };
    let is_known_by_name = context.api.contains(id)
        || context.contracts.covers(id)
        || allocators.contains(id)
        || is_self_contained(symbol);
    // The optimiser that follows keeps what `restrict` promises when it inlines.
    let is_restricted =
        |id: &SymbolId| matches!(unit.symbols[*id].kind, SymbolKind::Local(Local { restrict: true, .. }));
    let (mut calls_itself, mut may_report) = (false, context.settings.checks_accesses());
    for_each_expr(&function.body, |expr| {
        may_report |= checks(expr).is_some_and(|checks| !checks.traps.is_empty());
        if let ExprKind::Call(call) = &expr.kind {
            let is_quiet = |id| is_self_contained(&unit.symbols[id]) && !context.contracts.covers(id);
            calls_itself |= call.direct_callee() == Some(id);
            may_report |= !call.direct_callee().is_some_and(is_quiet);
        }
        may_report |= matches!(expr.kind, ExprKind::Intrinsic(it, _) if context.contracts.covers_intrinsic(it));
    });
    // C has no way to say that code was inlined, so a finding's stack would lack a frame.
    let loses_frame = may_report && context.settings.prints_c;
    let stays = is_known_by_name || calls_itself || loses_frame || linking.section.is_some();
    is_final
        && !stays
        && !traits(symbol).iter().any(|it| matches!(it, NeverInline | NoReturn | ReturnsTwice | Cold))
        && unit.types.function(symbol.ty).is_some_and(|signature| !signature.variadic)
        && !(unit.settings.optimised && function.body.parameters.iter().any(is_restricted))
}

/// Whether blocks are judged by the same types afterwards. That depends on where a raw pointer comes from, and a
/// parameter or a call's result counts differently from a variable. So raw pointers may enter only to be freed or
/// printed and the like, and leave only as new blocks.
fn keeps_types(unit: &Unit, FunctionDefinition { symbol, body }: &FunctionDefinition, allocators: &Allocators) -> bool {
    let (types, mut passes_on) = (&unit.types, false);
    let Some(FunctionType { result, parameters, .. }) = types.function(unit.symbols[*symbol].ty) else { return false };
    for_each_expr(body, |expr| {
        passes_on |= match &expr.kind {
            ExprKind::Call(call) if call.direct_callee().is_some_and(|it| is_self_contained(&unit.symbols[it])) => {
                false
            }
            ExprKind::Call(call) => call.arguments.iter().any(|it| is_raw_pointer(types, it.ty) && it.value.is_none()),
            ExprKind::Convert(Convert { operand, .. }) => {
                is_raw_pointer(types, operand.ty) && held_element(types, expr.ty).is_some()
            }
            _ => false,
        };
    });
    !(passes_on && parameters.iter().any(|parameter| is_raw_pointer(types, *parameter)))
        && (!is_raw_pointer(types, *result) || is_allocator_wrapper(unit, allocators, body))
}

/// Otherwise it would live until the caller returns: the space of `alloca`, a compound literal, and a variable in memory
/// whose declaration a jump may pass or repeat.
fn memory_ends_with_scopes(unit: &Unit, body: &Body, usage: &Usage) -> bool {
    let (mut is_any_shared, mut is_any_literal) = (false, false);
    for_each_symbol(&body.block, |id| {
        if let SymbolKind::Local(local) = &unit.symbols[id].kind {
            is_any_shared |= usage.of_variable(id).is_shared;
            is_any_literal |= usage.of_variable(id).is_shared && local.origin == Origin::Literal;
        }
    });
    let has_jumps = usage.has_switch || body.block.statements.iter().any(|stmt| is_enterable(stmt, true));
    !(usage.alloca_align.is_some() || is_any_literal || is_any_shared && has_jumps)
}

struct Inliner<'a> {
    editor: Editor<'a>,
    functions: &'a [FunctionDefinition],
    /// The functions to inline, with their position.
    callees: &'a FxHashMap<SymbolId, (usize, Usage)>,
    allocators: &'a Allocators,
    shows_variables: bool,
    // These are the caller's.
    nodes: usize,
    spare_bytes: u64,
    labels: Vec<SymbolId>,
    real_mode: RealMode,
}

impl Rewriter for Inliner<'_> {
    fn block(&mut self, block: &mut Block) {
        self.within(block.real_mode, |this| block.walk_mut(this));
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
        match &mut expr.kind {
            ExprKind::Block { block, result } => self.within(block.real_mode, |this| {
                block.walk_mut(this);
                result.walk_mut(this);
            }),
            ExprKind::Update(update) => {
                self.place(&mut update.target);
                update.operand.walk_mut(self);
            }
            ExprKind::Convert(Convert { operand, .. }) if matches!(operand.kind, ExprKind::Call(_)) => {
                self.expr(operand);
                let is_wrapper = matches!(operand.kind, ExprKind::Block { .. })
                    && held_element(self.editor.types, expr.ty).is_some()
                    && give_type(&mut self.editor, self.allocators, operand, expr.ty);
                if is_wrapper {
                    *expr = std::mem::replace(operand, Expr::integer(0, expr.ty, expr.location));
                }
            }
            _ => {
                expr.walk_mut(self);
                self.inline(expr);
            }
        }
    }
}

impl Inliner<'_> {
    fn within(&mut self, mode: Option<RealMode>, rewrite: impl FnOnce(&mut Self)) {
        let outer = self.real_mode;
        self.real_mode = mode.unwrap_or(outer);
        rewrite(self);
        self.real_mode = outer;
    }

    fn inline(&mut self, expr: &mut Expr) {
        let ExprKind::Call(Call { callee, arguments, .. }) = &mut expr.kind else { return };
        let ExprKind::Function(function) = callee.kind else { return };
        let Some((position, usage)) = self.callees.get(&function) else { return };
        let original = &self.functions[*position].body;
        let fits = self.nodes + usage.nodes <= LARGEST_CALLER && usage.aggregate_bytes <= self.spare_bytes;
        if !fits || original.block.real_mode.unwrap_or_default() != self.real_mode {
            return;
        }
        self.nodes += usage.nodes;
        self.spare_bytes -= usage.aggregate_bytes;
        let Body { parameters, labels, block: code } = copy(&mut self.editor, &original.parameters, &original.block);
        self.labels.extend(labels);

        // The arguments are the caller's code. A parameter that nobody can see needs no second local behind the marker.
        let (mut block, mut visible) = (Block { end: code.end, ..Block::default() }, Block::default());
        let mut operands: Vec<_> = original.parameters.iter().zip(parameters).zip(std::mem::take(arguments)).collect();
        operands.sort_by_key(|(_, argument)| self.is_read_last(argument));
        for ((original, parameter), argument) in operands {
            let is_hidden = !self.shows_variables && !usage.of_variable(*original).is_shared;
            if let SymbolKind::Local(local) = &mut self.editor.symbols[parameter].kind {
                local.restrict = false;
            }
            match is_hidden {
                true => declare(&mut block, parameter, argument),
                false => declare(&mut visible, parameter, block.keep(self.editor.symbols, "argument", argument)),
            }
        }
        block.statements.push(Stmt { kind: StmtKind::Inlined(function), location: expr.location });
        visible.statements.iter_mut().for_each(|stmt| stmt.location = Location::NOWHERE);
        block.symbols.append(&mut visible.symbols);
        block.statements.append(&mut visible.statements);
        let result = self.append_body(&mut block, code, expr.ty);
        expr.kind = ExprKind::Block { block: Box::new(block), result: result.map(Box::new) };
    }

    fn is_read_last(&self, argument: &Expr) -> bool {
        matches!(&argument.kind, ExprKind::Load(place) if !place.volatile && self.editor.types.record(place.ty).is_some())
    }

    /// Returns the result. Unless the only `return` comes last, each becomes a jump to the end.
    fn append_body(&mut self, block: &mut Block, mut code: Block, ty: TypeId) -> Option<Expr> {
        let (is_return, mut returns) = (|stmt: &Stmt| matches!(stmt.kind, StmtKind::Return { .. }), 0);
        for_each_stmt(&code, |stmt| returns += usize::from(is_return(stmt)));
        let is_void = self.editor.is_void(ty);
        let gives_result =
            |stmt: &mut Stmt| matches!(&stmt.kind, StmtKind::Return { value } if value.is_some() != is_void);
        let last = code.statements.pop_if(|last| returns == 1 && gives_result(last));
        if last.is_some() || is_void && returns == 0 {
            block.symbols.append(&mut code.symbols);
            block.statements.append(&mut code.statements);
            return if let StmtKind::Return { value } = last?.kind { value } else { None };
        }
        let (end, result) = (self.editor.label("returned"), (!is_void).then(|| self.editor.temporary("result", ty)));
        Returns { editor: &self.editor, end, result }.block(&mut code);
        self.labels.push(end);
        block.symbols.extend(result);
        block.statements.extend(result.map(|result| declaration(result, None, Location::NOWHERE)));
        block
            .statements
            .extend([StmtKind::Block(Block { real_mode: None, ..code }), StmtKind::Label(end)].map(statement));
        result.map(|result| self.editor.load(result))
    }
}

struct Returns<'a, 'u> {
    editor: &'a Editor<'u>,
    end: SymbolId,
    result: Option<SymbolId>,
}

impl Rewriter for Returns<'_, '_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        stmt.walk_mut(self);
        let StmtKind::Return { value } = &mut stmt.kind else { return };
        let store = value.take().map(|value| match self.result {
            Some(result) => self.editor.assignment(result, value),
            None => value.into_stmt(),
        });
        let jump = Stmt { kind: StmtKind::Goto(self.end), location: stmt.location };
        stmt.kind = StmtKind::Block(Block::of(store.into_iter().chain([jump]).collect()));
    }
}
