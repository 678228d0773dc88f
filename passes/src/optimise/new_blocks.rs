//! Recognises `malloc`, `calloc` and `free`, and gives an inlined allocator wrapper's block its type from the start.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use crate::edit::Editor;
use crate::heap::allocators::Allocators;
use crate::inspect::{is_raw_pointer, unconverted};
use crate::usage::{Usage, for_each_expr, for_each_stmt, loaded_variable, traits, whole_variable};

/// Those of the three functions that are the C library's.
#[derive(Default)]
pub(super) struct LibraryHeap {
    malloc: Option<SymbolId>,
    calloc: Option<SymbolId>,
    free: Option<SymbolId>,
}

impl LibraryHeap {
    pub fn find(unit: &Unit) -> Self {
        let is_library = |symbol: &Symbol| {
            matches!(&symbol.kind, SymbolKind::Function(function) if function.linking.linkage == Linkage::External)
                && !traits(symbol).contains(&FunctionTrait::NotLibrary)
        };
        let found = ["malloc", "calloc", "free"].map(|name| {
            unit.symbols.iter().find(|(_, symbol)| is_library(symbol) && symbol.link_name() == name).map(|(id, _)| id)
        });
        let [malloc, calloc, free] = found;
        let is_replaced = unit.functions.iter().any(|function| found.contains(&Some(function.symbol)));
        if is_replaced { Self::default() } else { Self { malloc, calloc, free } }
    }

    /// The factors of the size, if the expression is a new block.
    pub fn allocation<'e>(&self, types: &TypeTable, expr: &'e Expr) -> Option<&'e [Expr]> {
        let expr = unconverted(types, expr);
        arguments(expr, self.malloc, 1).or_else(|| arguments(expr, self.calloc, 2))
    }

    /// The block that the expression frees.
    pub fn freed<'e>(&self, expr: &'e Expr) -> Option<&'e Expr> {
        arguments(expr, self.free, 1)?.first()
    }
}

fn arguments(expr: &Expr, function: Option<SymbolId>, count: usize) -> Option<&[Expr]> {
    let ExprKind::Call(call) = &expr.kind else { return None };
    (call.direct_callee() == Some(function?) && call.arguments.len() == count).then_some(&call.arguments)
}

/// Whether the function's raw result is always a new block, or null.
pub(super) fn is_allocator_wrapper(unit: &Unit, allocators: &Allocators, body: &Body) -> bool {
    let mut results = Vec::new();
    for_each_stmt(body, |stmt| {
        if let StmtKind::Return { value } = &stmt.kind {
            results.extend(value);
        }
    });
    holders(&unit.types, &unit.symbols, allocators, body, results).is_some()
}

/// Changes the type of an inlined allocator wrapper, and of the locals that hold its block on the way. Returns whether
/// the code is one.
///
/// ```text
/// (double *)({ void *p = malloc(n); use(p); p; })    =>    ({ double *p = (double *)malloc(n); use((void *)p); p; })
/// ```
pub(super) fn give_type(editor: &mut Editor, allocators: &Allocators, code: &mut Expr, ty: TypeId) -> bool {
    let Some(holders) = holders(editor.types, editor.symbols, allocators, code, vec![code]) else { return false };
    holders.iter().for_each(|holder| editor.symbols[*holder].ty = ty);
    let mut retype = Retype { types: editor.types, holders, ty };
    retype.expr(code);
    retype.make_typed(code);
    true
}

/// The locals of the code that the sources get their value through, if that is always a new block or null.
fn holders<'e>(
    types: &TypeTable,
    symbols: &Table<SymbolId, Symbol>,
    allocators: &Allocators,
    code: &'e impl Walk,
    mut sources: Vec<&'e Expr>,
) -> Option<FxHashSet<SymbolId>> {
    let (usage, mut declared, mut stores) = (Usage::of(code, types, symbols), Vec::new(), Vec::new());
    for_each_stmt(code, |stmt| {
        if let StmtKind::Declare { variable, value, .. } = &stmt.kind {
            declared.push(*variable);
            if let Some(Initialiser::Value(value)) = value {
                stores.push((*variable, value));
            }
        }
    });
    for_each_expr(code, |expr| {
        if let ExprKind::Assign { target, value } = &expr.kind {
            stores.extend(whole_variable(target).map(|variable| (variable, &**value)));
        }
    });
    let can_retype = |variable: &SymbolId| {
        let used = usage.of_variable(*variable);
        declared.contains(variable) && !used.is_shared && !used.is_updated
    };
    let mut holders = FxHashSet::default();
    while let Some(source) = sources.pop() {
        let source = unconverted(types, source);
        match (&source.kind, loaded_variable(source).filter(can_retype)) {
            _ if source.integer_value() == Some(0) || allocators.is_new_block(source) => {}
            _ if !is_raw_pointer(types, source.ty) => return None,
            (ExprKind::Block { result: Some(result), .. }, _) => sources.push(result),
            (_, Some(holder)) if holders.insert(holder) => {
                sources.extend(stores.iter().filter(|(variable, _)| *variable == holder).map(|(_, value)| *value));
            }
            (_, Some(_)) => {}
            _ => return None,
        }
    }
    Some(holders)
}

struct Retype<'a> {
    types: &'a TypeTable,
    holders: FxHashSet<SymbolId>,
    ty: TypeId,
}

impl Retype<'_> {
    fn make_typed(&self, source: &mut Expr) {
        match &mut source.kind {
            ExprKind::Convert(Convert { operand, .. }) if self.types.pointee(operand.ty).is_some() => {
                self.make_typed(operand);
                *source = std::mem::replace(operand, Expr::integer(0, self.ty, Location::NOWHERE));
            }
            ExprKind::Block { result: Some(result), .. } => {
                self.make_typed(result);
                source.ty = self.ty;
            }
            _ if source.value.is_some() => *source = Expr::integer(0, self.ty, source.location),
            _ => source.replace_with(|source| source.converted(self.ty)),
        }
    }

    fn is_holder(&self, place: &Place) -> bool {
        whole_variable(place).is_some_and(|variable| self.holders.contains(&variable))
    }
}

impl Rewriter for Retype<'_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        stmt.walk_mut(self);
        if let StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), .. } = &mut stmt.kind
            && self.holders.contains(variable)
        {
            self.make_typed(value);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        match &mut expr.kind {
            ExprKind::Load(place) if self.is_holder(place) => place.ty = self.ty,
            ExprKind::Assign { target, value } if self.is_holder(target) => {
                target.ty = self.ty;
                self.make_typed(value);
            }
            _ => return,
        }
        expr.replace_with(|raw| {
            let ty = raw.ty;
            Expr { ty: self.ty, ..raw }.converted(ty)
        });
    }
}
