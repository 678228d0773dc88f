//! The pass `never-set`: a buffer's pointer or a handle that is declared without a value starts as zero. If the program
//! forgets to set it, the checker then sees a null, and not whatever the stack held, which may look valid.
//!
//! ```text
//! double *field;                 double *field; field = 0;
//! MPI_Bcast(field, ...);    =>    MPI_Bcast(field, ...);
//! ```

use rustc_hash::FxHashSet;
use typeart_asr::*;
use typeart_mpi_table::{Intent, Kind};

use crate::Error;
use crate::api::mpi_procedure;
use crate::inspect::{is_pointer, unconverted};
use crate::manager::Context;

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    // A lifted unit does not say where a variable's life begins.
    if unit.settings.lifted {
        return Ok(());
    }
    let mut arguments = Arguments { types: &unit.types, symbols: &unit.symbols, variables: FxHashSet::default() };
    unit.functions.iter().for_each(|function| arguments.body(&function.body));
    if !arguments.variables.is_empty() {
        unit.functions.iter_mut().for_each(|function| Clear(&arguments).body(&mut function.body));
    }
    Ok(())
}

/// Finds the variables whose value MPI takes as a buffer or a handle.
struct Arguments<'a> {
    types: &'a TypeTable,
    symbols: &'a Table<SymbolId, Symbol>,
    variables: FxHashSet<SymbolId>,
}

impl<'a> Visitor<'a> for Arguments<'_> {
    fn expr(&mut self, expr: &'a Expr) {
        expr.walk(self);
        let ExprKind::Call(call) = &expr.kind else { return };
        let Some((procedure, form)) = call.direct_callee().and_then(|it| mpi_procedure(&self.symbols[it])) else {
            return;
        };
        for (parameter, argument) in procedure.c_parameters(form).zip(&call.arguments) {
            let place = match (parameter.kind, &unconverted(self.types, argument).kind) {
                (Kind::Buffer | Kind::Handle(_), ExprKind::Load(place)) => place,
                (Kind::Handle(_), ExprKind::AddressOf(place)) if parameter.intent != Intent::Out => place,
                _ => continue,
            };
            let is_scalar = is_pointer(self.types, place.ty) || self.types.integer(place.ty).is_some();
            if let PlaceKind::Variable(variable) = place.kind
                && is_scalar
                && matches!(self.symbols[variable].kind, SymbolKind::Local(Local { constant: false, .. }))
            {
                self.variables.insert(variable);
            }
        }
    }
}

struct Clear<'a>(&'a Arguments<'a>);

impl Rewriter for Clear<'_> {
    fn block(&mut self, block: &mut Block) {
        let Arguments { symbols, variables, .. } = self.0;
        block.walk_mut(self);
        for stmt in std::mem::take(&mut block.statements) {
            let clear = match stmt.kind {
                StmtKind::Declare { variable, value: None, .. } if variables.contains(&variable) => {
                    let place = Place::variable(symbols, variable, stmt.location);
                    let zero = Expr::integer(0, place.ty, stmt.location);
                    Some(place.assign(zero).into_stmt())
                }
                _ => None,
            };
            block.statements.push(stmt);
            block.statements.extend(clear);
        }
    }
}
