//! Drops the functions and statics that nothing can reach.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use crate::usage::traits;

pub(crate) fn drop_unused_definitions(unit: &mut Unit) {
    let bodies: FxHashMap<_, _> = unit.functions.iter().map(|function| (function.symbol, &function.body)).collect();
    let data: FxHashMap<_, _> = unit.data.iter().map(|data| (data.symbol, &data.value)).collect();
    let homes = bodies.iter().flat_map(|(function, body)| body.labels.iter().map(|label| (*label, *function)));
    let homes: FxHashMap<_, _> = homes.collect();

    let mut search = Search { is_used: vec![false; unit.symbols.len()], pending: Vec::new() };
    unit.tracked_statics.walk(&mut search);
    for (id, symbol) in unit.symbols.iter().filter(|(_, symbol)| is_needed_as_such(symbol)) {
        [id].into_iter().chain(symbol.linking().and_then(|it| it.alias_of)).for_each(|id| search.symbol(id));
    }
    while let Some(id) = search.pending.pop() {
        bodies.get(&id).into_iter().for_each(|body| search.body(body));
        data.get(&id).into_iter().for_each(|value| value.walk(&mut search));
        homes.get(&id).into_iter().for_each(|function| search.symbol(*function));
    }
    let unused: FxHashSet<_> =
        bodies.keys().chain(data.keys()).copied().filter(|id| !search.is_used[id.index()]).collect();
    unit.functions.retain(|function| !unused.contains(&function.symbol));
    unit.data.retain(|data| !unused.contains(&data.symbol));

    // Ids stay valid, and inlined code still names its function. So each becomes a declaration that nothing links to.
    for id in unused {
        let symbol = &mut unit.symbols[id];
        let linking = Linking { link_name: Some(format!("unused.{}", id.index())), ..Linking::default() };
        symbol.kind = match symbol.kind {
            SymbolKind::Function(_) => SymbolKind::Function(Function { linking, ..Function::default() }),
            _ => SymbolKind::Static(Static { origin: Origin::Temporary, linking, ..Static::default() }),
        };
    }
}

/// Strings are kept because they cost nothing: a back end emits only those that are used.
fn is_needed_as_such(symbol: &Symbol) -> bool {
    let Some(Linking { linkage, alias_of, section, used, retained, .. }) = symbol.linking() else { return false };
    let runs_by_itself =
        |it: &FunctionTrait| matches!(it, FunctionTrait::Constructor(_) | FunctionTrait::Destructor(_));
    linkage.is_exported()
        || alias_of.is_some()
        || section.is_some()
        || *used
        || *retained
        || traits(symbol).iter().any(runs_by_itself)
        || matches!(symbol.kind, SymbolKind::Static(Static { origin: Origin::String, .. }))
}

struct Search {
    is_used: Vec<bool>,
    pending: Vec<SymbolId>,
}

impl Visitor<'_> for Search {
    fn block(&mut self, block: &Block) {
        block.statements.iter().filter(|it| !matches!(it.kind, StmtKind::Inlined(_))).for_each(|stmt| self.stmt(stmt));
    }

    fn symbol(&mut self, id: SymbolId) {
        if !std::mem::replace(&mut self.is_used[id.index()], true) {
            self.pending.push(id);
        }
    }
}
