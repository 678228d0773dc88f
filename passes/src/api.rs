//! The pass `api-calls`: a call of the target API keeps its line, so that a finding can name it.
//!
//! ```text
//! return MPI_Send(...);    =>    return keeps_line MPI_Send(...);
//! ```

use glob::{MatchOptions, Pattern};
use rustc_hash::FxHashSet;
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
    unit.functions.walk_mut(&mut KeepLines(&context.api));
    Ok(())
}

struct KeepLines<'a>(&'a TargetApi);

impl Rewriter for KeepLines<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        if let ExprKind::Call(call) = &mut expr.kind {
            call.keeps_line |= self.0.is_called_by(call);
        }
        expr.walk_mut(self);
    }
}
