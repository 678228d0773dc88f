//! Copies code, with locals and labels of its own.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::edit::Editor;
use crate::usage::{for_each_stmt, is_local};

/// The copy lists the labels that its code marks. It shares the statics, which stay in the original's scopes.
pub(super) fn copy(editor: &mut Editor, parameters: &[SymbolId], block: &Block) -> Body {
    let mut labels = Vec::new();
    for_each_stmt(block, |stmt| {
        if let StmtKind::Label(label) = stmt.kind {
            labels.push(label);
        }
    });
    let mut body = Body { parameters: parameters.to_vec(), labels, block: block.clone() };
    let mut rename = Rename { symbols: editor.symbols, copies: FxHashMap::default() };
    rename.add(parameters);
    rename.add(&body.labels);
    body.walk_mut(&mut rename);
    body
}

struct Rename<'a> {
    symbols: &'a mut Table<SymbolId, Symbol>,
    copies: FxHashMap<SymbolId, SymbolId>,
}

impl Rename<'_> {
    fn add(&mut self, originals: &[SymbolId]) {
        self.copies.extend(originals.iter().map(|id| (*id, self.symbols.add(self.symbols[*id].clone()))));
    }
}

impl Rewriter for Rename<'_> {
    fn block(&mut self, block: &mut Block) {
        block.symbols.retain(|id| is_local(&self.symbols[*id]));
        self.add(&block.symbols);
        block.walk_mut(self);
    }

    fn symbol(&mut self, id: &mut SymbolId) {
        *id = self.copies.get(id).copied().unwrap_or(*id);
    }
}
