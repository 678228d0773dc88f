//! The pass `statuses`: tells the checker of calls whose status the program never reads. Such a program cannot have
//! chosen its next receives by it, which `message-race` must know.
//!
//! ```text
//! MPI_Recv(..., &status);    =>    ({ __typeart_pass_unread(); MPI_Recv(..., &status); track passed(1); });
//! ```

use rustc_hash::FxHashSet;
use typeart_asr::*;
use typeart_behaviours::{Builder, Entry};
use typeart_mpi_table::{Intent, Kind};

use crate::Error;
use crate::api::mpi_procedure;
use crate::edit::{Editor, track};
use crate::inspect::{containers, is_sealed, unconverted, variable_of};
use crate::manager::Context;

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    let (types, symbols) = (&unit.types, &unit.symbols);
    if !symbols.iter().any(|(_, symbol)| mpi_procedure(symbol).is_some()) {
        return Ok(());
    }
    let is_fortran = unit.settings.language == Language::Fortran;
    let mut uses = OtherUses { types, symbols, is_fortran, used: FxHashSet::default() };
    unit.functions.iter().for_each(|function| uses.body(&function.body));
    unit.data.iter().for_each(|data| data.value.accept(&mut uses));
    let used = uses.used;
    let (code, functions) = Builder::split(unit);
    let mut pass = TellUnread { code, is_fortran, used };
    functions.iter_mut().for_each(|function| pass.body(&mut function.body));
    Ok(())
}

/// The position of the status that a call of MPI fills in, and its variable, if other units cannot name that.
fn written_status(
    call: &Call,
    types: &TypeTable,
    symbols: &Table<SymbolId, Symbol>,
    is_fortran: bool,
) -> Option<(usize, SymbolId)> {
    let (procedure, form) = mpi_procedure(&symbols[call.direct_callee()?])?;
    let mut parameters = procedure.c_parameters(form).filter(|it| !(is_fortran && it.c_only));
    let position = parameters.position(|it| (it.kind, it.intent) == (Kind::Status, Intent::Out))?;
    let (ExprKind::AddressOf(place) | ExprKind::Decay(place)) = &unconverted(types, call.arguments.get(position)?).kind
    else {
        return None;
    };
    let is_own = |&it: &SymbolId| symbols[it].linking().is_none_or(|linking| !linking.linkage.is_exported());
    Some((position, variable_of(place).filter(is_own)?))
}

/// Finds the symbols that are mentioned other than as such a status.
struct OtherUses<'a> {
    types: &'a TypeTable,
    symbols: &'a Table<SymbolId, Symbol>,
    is_fortran: bool,
    used: FxHashSet<SymbolId>,
}

impl<'a> Visitor<'a> for OtherUses<'a> {
    fn block(&mut self, block: &'a Block) {
        block.statements.accept(self);
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        match &stmt.kind {
            StmtKind::Track(_) => {}
            StmtKind::Declare { value, .. } => value.accept(self),
            _ => stmt.walk(self),
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        let ExprKind::Call(call) = &expr.kind else { return expr.walk(self) };
        let Some((status, _)) = written_status(call, self.types, self.symbols, self.is_fortran) else {
            return expr.walk(self);
        };
        for (position, argument) in call.arguments.iter().enumerate() {
            match &unconverted(self.types, argument).kind {
                ExprKind::AddressOf(place) | ExprKind::Decay(place) if position == status => {
                    for place in containers(place) {
                        if let PlaceKind::Element(_, index) = &place.kind {
                            index.accept(self);
                        }
                    }
                }
                _ => self.expr(argument),
            }
        }
    }

    fn symbol(&mut self, symbol: SymbolId) {
        self.used.insert(symbol);
    }
}

struct TellUnread<'u> {
    code: Builder<'u>,
    is_fortran: bool,
    used: FxHashSet<SymbolId>,
}

/// Whether it has a call in it, which the note would cover too.
#[derive(Default)]
struct HasCall(bool);

impl<'a> Visitor<'a> for HasCall {
    fn expr(&mut self, expr: &'a Expr) {
        self.0 |= matches!(expr.kind, ExprKind::Call(_));
        expr.walk(self);
    }
}

impl Rewriter for TellUnread<'_> {
    fn stmt(&mut self, stmt: &mut Stmt) {
        if !is_sealed(stmt) {
            stmt.walk_mut(self);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        let ExprKind::Call(call) = &expr.kind else { return };
        let status = written_status(call, self.code.types, self.code.symbols, self.is_fortran);
        if status.is_none_or(|(_, variable)| self.used.contains(&variable)) {
            return;
        }
        let mut nested = HasCall::default();
        call.arguments.accept(&mut nested);
        if nested.0 {
            return;
        }
        self.code.location = expr.location;
        let mut block = Block::default();
        block.statements.push(self.code.call_runtime(Entry::PassUnread, Vec::new()).into_stmt());
        let passed =
            track(Track::Passed { count: Expr::integer(1, self.code.size_type(), expr.location) }, expr.location);
        let mut editor =
            Editor { types: self.code.types, symbols: self.code.symbols, is_lifted: self.code.settings.lifted };
        editor.surround(expr, block, |_, _| vec![passed]);
    }
}
