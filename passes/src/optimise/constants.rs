//! Puts known integers in place of variables, and folds what follows from them.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::edit::Editor;
use crate::usage::loaded_variable;

pub(super) struct Constants<'a, 'u> {
    pub editor: &'a Editor<'u>,
    pub known: FxHashMap<SymbolId, i128>,
}

impl Constants<'_, '_> {
    /// Folds one node whose operands have been. Reals are left to the back end, which knows what it fuses.
    pub fn fold(&self, expr: &mut Expr) -> bool {
        if expr.value.is_some() || !matches!(self.editor.types[expr.ty], Type::Bool | Type::Integer(_)) {
            return false;
        }
        if let Some(value) = loaded_variable(expr).and_then(|variable| self.known.get(&variable)) {
            *expr = Expr::integer(*value, expr.ty, expr.location);
        } else {
            expr.value = fold::value(self.editor.types, self.editor.symbols, &expr.kind, expr.ty);
        }
        expr.value.is_some()
    }
}

impl Rewriter for Constants<'_, '_> {
    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        self.fold(expr);
    }
}
