//! The pass `uninitialised`: has fresh memory filled with a pattern, which the checker looks for in what is sent.
//!
//! ```text
//! double row[4];                       double row[4];
//! track stack(row, ...);         =>    track stack(row, ...); __typeart_unset(&row, 32);
//! p = malloc(n);                       p = ({ size = n; r = malloc(size); __typeart_unset(r, size); r; });
//! ```
//!
//! A variable is filled only if it is tracked, and so can reach MPI.

use rustc_hash::FxHashSet;
use typeart_asr::*;
use typeart_behaviours::{Builder, Entry};

use crate::Error;
use crate::inspect::{is_inert, is_sealed};
use crate::manager::Context;

pub(crate) fn run(unit: &mut Unit, _: &mut Context) -> Result<(), Error> {
    let (code, functions) = Builder::split(unit);
    let mut pass =
        Fill { code, without_value: FxHashSet::default(), is_after_realloc: false, is_after_memalign: false };
    functions.iter_mut().for_each(|function| pass.body(&mut function.body));
    Ok(())
}

struct Fill<'u> {
    code: Builder<'u>,
    without_value: FxHashSet<SymbolId>,
    /// Whether the last call was one of `realloc`. An allocator of the user's may clear what it adds.
    is_after_realloc: bool,
    /// The same for `posix_memalign`, whose block is known only where it is tracked.
    is_after_memalign: bool,
}

enum Allocation {
    /// With the position of the size.
    Block(usize),
    Descriptor,
}

impl Fill<'_> {
    fn fill(&mut self, address: Expr, bytes: Expr) -> Stmt {
        self.call(Entry::Unset, address, bytes)
    }

    fn call(&mut self, entry: Entry, address: Expr, bytes: Expr) -> Stmt {
        let arguments = vec![self.code.untyped(address), bytes.converted(self.code.size_type())];
        self.code.call_runtime(entry, arguments).into_stmt()
    }

    fn may_hold_numbers(&self, variable: SymbolId) -> bool {
        let types = &self.code.types;
        let element = types.flatten(self.code.symbols[variable].ty).0;
        types.pointee(element).is_none() && types.size_of(element).is_none_or(|bytes| bytes >= 4)
    }

    /// What follows a statement that starts the life of some memory.
    fn after(&mut self, stmt: &Stmt, is_after_malloc: bool) -> Option<Stmt> {
        self.code.location = stmt.location;
        match &stmt.kind {
            &StmtKind::Declare { variable, value: None, .. } => _ = self.without_value.insert(variable),
            &StmtKind::Track(Track::Stack { variable, ref bytes, .. })
                if self.without_value.contains(&variable) && self.may_hold_numbers(variable) =>
            {
                let address = self.code.variable(variable).address(self.code.types);
                return Some(self.fill(address, bytes.clone()));
            }
            StmtKind::Track(Track::Heap { address, bytes, .. })
            | StmtKind::Hosted(HostedStmt::Obtained { address, bytes, .. })
                if is_after_malloc || std::mem::take(&mut self.is_after_memalign) =>
            {
                return Some(self.fill(address.clone(), bytes.clone()));
            }
            StmtKind::Track(Track::Reallocated { new, bytes, .. }) if self.is_after_realloc => {
                return Some(self.call(Entry::UnsetGrown, new.clone(), bytes.clone()));
            }
            _ => {}
        }
        None
    }

    fn allocation(&self, call: &Call, result: TypeId) -> Option<Allocation> {
        let size = match self.code.symbols[call.direct_callee()?].link_name() {
            "malloc" | "_Znwm" | "_Znam" | "_ZnwmSt11align_val_t" | "_ZnamSt11align_val_t" => 0,
            "aligned_alloc" | "memalign" => 1,
            "_FortranAAllocatableAllocate" | "_FortranAPointerAllocate" => return Some(Allocation::Descriptor),
            _ => return None,
        };
        self.code.types.pointee(result).and(self.code.types.integer(call.arguments.get(size)?.ty))?;
        Some(Allocation::Block(size))
    }
}

/// The lifter shows the `malloc` of Fortran's ALLOCATE so.
fn is_generated_malloc(stmt: &Stmt) -> bool {
    let StmtKind::Declare { value: Some(Initialiser::Value(value)), .. } = &stmt.kind else { return false };
    matches!(&value.kind, ExprKind::Opaque(opaque) if opaque.operation == "malloc")
}

impl Rewriter for Fill<'_> {
    fn block(&mut self, block: &mut Block) {
        let mut is_after_malloc = false;
        for mut stmt in std::mem::take(&mut block.statements) {
            let fill = self.after(&stmt, is_after_malloc);
            is_after_malloc = is_generated_malloc(&stmt);
            if !is_sealed(&stmt) {
                self.stmt(&mut stmt);
            }
            block.statements.push(stmt);
            block.statements.extend(fill);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if is_inert(expr) {
            return;
        }
        expr.walk_mut(self);
        let ExprKind::Call(call) = &mut expr.kind else { return };
        let name = call.direct_callee().map(|callee| self.code.symbols[callee].link_name());
        self.is_after_realloc = matches!(name, Some("realloc" | "reallocarray"));
        self.is_after_memalign = name == Some("posix_memalign");
        let Some(allocation) = self.allocation(call, expr.ty) else { return };
        let mut block = Block::default();
        for argument in call.arguments.iter_mut().filter(|argument| argument.value.is_none()) {
            argument.replace_with(|argument| block.keep(self.code.symbols, "argument", argument));
        }
        let arguments = call.arguments.clone();
        expr.replace_with(|call| {
            self.code.location = call.location;
            let result = block.keep(self.code.symbols, "result", call);
            block.statements.push(match allocation {
                Allocation::Block(size) => self.fill(result.clone(), arguments[size].clone()),
                Allocation::Descriptor => {
                    let arguments = vec![arguments[0].clone(), result.clone().converted(self.code.long_type())];
                    self.code.call_runtime(Entry::UnsetDescriptor, arguments).into_stmt()
                }
            });
            result.after(block)
        });
    }
}
