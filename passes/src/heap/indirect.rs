//! Allocators that are called through a pointer. The pointer is compared with them at run time, so it may come from
//! anywhere, and it still equals `malloc` for a program that asks.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use super::allocators::{Signature, standard};
use crate::edit::Editor;

#[derive(Default)]
pub struct Candidates {
    /// The symbol for each allocator's name, or nothing if the name is taken by something else.
    symbols: FxHashMap<&'static str, Option<SymbolId>>,
}

impl Candidates {
    /// The allocators that have the type of this call's callee.
    pub fn for_call(&mut self, editor: &mut Editor, call: &Call) -> Vec<(SymbolId, Signature)> {
        let Some(function) = editor.types.pointee(call.callee.ty).filter(|_| call.direct_callee().is_none()) else {
            return Vec::new();
        };
        let names = names_with_type(editor.types, function);
        let mut symbol = |name| *self.symbols.entry(name).or_insert_with(|| declare(editor, name, function));
        names.iter().filter_map(|name| Some((symbol(*name)?, standard(name)?))).collect()
    }
}

fn names_with_type(types: &TypeTable, function: TypeId) -> &'static [&'static str] {
    let Some(FunctionType { result, parameters, variadic: false }) = types.function(function) else { return &[] };
    let is_size = |ty: TypeId| types.integer(ty).is_some_and(|integer| integer.bits == 64);
    let is_address = |ty: TypeId| types.pointee(ty).is_some_and(|pointee| types[pointee] == Type::Void);
    match parameters[..] {
        _ if !is_address(*result) => &[],
        [bytes] if is_size(bytes) => &["malloc"],
        [first, bytes] if is_size(first) && is_size(bytes) => &["calloc", "aligned_alloc"],
        [old, bytes] if is_address(old) && is_size(bytes) => &["realloc"],
        _ => &[],
    }
}

fn declare(editor: &mut Editor, name: &str, ty: TypeId) -> Option<SymbolId> {
    let is_variable = editor.exported(name).is_some_and(|id| matches!(editor.symbols[id].kind, SymbolKind::Static(_)));
    (!is_variable).then(|| editor.library_function(name, ty))
}

/// `callee == function`
pub fn is_callee(editor: &mut Editor, callee: &Expr, function: SymbolId) -> Expr {
    let function = editor.function_address(function, callee.location).converted(callee.ty);
    let kind = ExprKind::PointerCompare(Relation::Equal, Box::new(callee.clone()), Box::new(function));
    Expr::new(kind, editor.types.bool(), callee.location)
}
