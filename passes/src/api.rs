//! The pass `api-calls`: a call of the target API keeps its line, so that a finding can name it. So does a
//! call of one of the unit's functions that lead there, which is where two callers of one wrapper differ.
//!
//! ```text
//! return MPI_Send(...);    =>    return keeps_line MPI_Send(...);
//! ```

use glob::{MatchOptions, Pattern};
use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;
use typeart_mpi_table::{Form, Procedure};

use crate::Error;
use crate::manager::Context;

/// The unit's functions that belong to the target API.
pub(crate) struct TargetApi(FxHashSet<SymbolId>);

impl TargetApi {
    pub fn find(unit: &Unit, glob: &Pattern) -> Self {
        let options =
            MatchOptions { case_sensitive: unit.settings.language != Language::Fortran, ..MatchOptions::new() };
        let belongs = |symbol: &Symbol| {
            matches!(symbol.kind, SymbolKind::Function(_))
                && (glob.matches_with(&symbol.name, options)
                    || symbol.link_name() != symbol.name && glob.matches_with(symbol.link_name(), options))
        };
        Self(unit.symbols.iter().filter(|(_, symbol)| belongs(symbol)).map(|(id, _)| id).collect())
    }

    pub fn contains(&self, function: SymbolId) -> bool {
        self.0.contains(&function)
    }

    pub fn is_called_by(&self, call: &Call) -> bool {
        call.direct_callee().is_some_and(|callee| self.contains(callee))
    }
}

/// The MPI procedure that a function is, in any binding.
pub(crate) fn mpi_procedure(function: &Symbol) -> Option<(&'static Procedure, Form)> {
    let name = function.link_name();
    // Flang names a module's procedure `_QM<module>P<procedure>`.
    let name = name.strip_prefix("_QM").and_then(|name| name.rsplit('P').next()).unwrap_or(name);
    let is_mpi = ["MPI_", "PMPI_", "mpi_", "pmpi_"].iter().any(|prefix| name.starts_with(prefix));
    if is_mpi { typeart_mpi_table::find(&name.replace("_cptr", "")) } else { None }
}

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let wrappers = wrappers(unit, &context.api);
    unit.functions.walk_mut(&mut KeepLines { api: &context.api, wrappers });
    Ok(())
}

/// The functions that call the API, directly or through others of the unit. Those that lead into a recursion are left
/// out, since its tail calls may be what keeps the stack small.
fn wrappers(unit: &Unit, api: &TargetApi) -> FxHashSet<SymbolId> {
    let mut callers = FxHashMap::<SymbolId, Vec<SymbolId>>::default();
    for function in &unit.functions {
        let mut callees = Callees::default();
        callees.body(&function.body);
        callees.0.into_iter().for_each(|callee| callers.entry(callee).or_default().push(function.symbol));
    }
    let callers_of = |function: SymbolId| callers.get(&function).into_iter().flatten().copied();
    let called: Vec<_> = api.0.iter().copied().collect();

    // For each function that leads to the API: how many of its callees do.
    let (mut open_callees, mut pending) = (FxHashMap::<SymbolId, usize>::default(), called.clone());
    while let Some(function) = pending.pop() {
        for caller in callers_of(function).filter(|&caller| !api.contains(caller)) {
            let count = open_callees.entry(caller).or_default();
            *count += 1;
            pending.extend((*count == 1).then_some(caller));
        }
    }
    let mut pending = called;
    while let Some(function) = pending.pop() {
        for caller in callers_of(function) {
            if let Some(count) = open_callees.get_mut(&caller) {
                *count -= 1;
                pending.extend((*count == 0).then_some(caller));
            }
        }
    }
    open_callees.into_iter().filter(|&(_, count)| count == 0).map(|(function, _)| function).collect()
}

#[derive(Default)]
struct Callees(FxHashSet<SymbolId>);

impl<'a> Visitor<'a> for Callees {
    fn expr(&mut self, expr: &'a Expr) {
        if let ExprKind::Call(call) = &expr.kind {
            self.0.extend(call.direct_callee());
        }
        expr.walk(self);
    }
}

struct KeepLines<'a> {
    api: &'a TargetApi,
    wrappers: FxHashSet<SymbolId>,
}

impl Rewriter for KeepLines<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        if let ExprKind::Call(call) = &mut expr.kind {
            call.keeps_line |=
                self.api.is_called_by(call) || call.direct_callee().is_some_and(|it| self.wrappers.contains(&it));
        }
        expr.walk_mut(self);
    }
}
