//! ASR → LLVM IR, for the code that the passes inserted.
//!
//! A lifted body is walked in the order of its evaluation, while a cursor follows in the module: it stands behind the
//! last instruction that the walk has passed. Whatever has no instruction is generated there.

mod changes;
mod checks;
mod statements;
mod tracking;
mod values;

use inkwell::builder::{Builder, BuilderError};
use inkwell::context::ContextRef;
use inkwell::module::Module;
use inkwell::values::{BasicValueEnum, CallSiteValue, PointerValue};
use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_layout as layout;
use typeart_llvm_tracking::{Tracker, keep_call_site};

pub use self::changes::check_only_inserted;
use crate::ir::{Opcode, Value};
use crate::{Origins, remove_marks};

#[derive(Debug, thiserror::Error)]
pub enum SpliceError {
    #[error("{place}: not implemented: inserting {what} into a unit of the hosted route")]
    NotImplemented { place: String, what: &'static str },
    #[error("cannot insert code: {0}")]
    Builder(#[from] BuilderError),
}

type Spliced<T> = Result<T, SpliceError>;
/// `None` if the statement had to be dropped.
type Placed = Spliced<Option<()>>;

pub struct SpliceOutcome {
    /// The types that the module now carries.
    pub types: Vec<layout::Type>,
    /// The inserted statements that found no place, or whose operands the runtime cannot be given.
    pub dropped: usize,
}

/// Adds the tracking statements and checks of `unit` to the module that it was lifted from, and removes the marks.
pub fn splice<'ctx>(
    module: &Module<'ctx>,
    origins: Origins<'ctx>,
    unit: Verified<'_>,
    layouts: &dyn Fn(TypeId) -> Option<layout::Type>,
) -> Result<SpliceOutcome, SpliceError> {
    let context = module.get_context();
    let mut splicer = Splicer {
        module,
        builder: context.create_builder(),
        context,
        tracker: Tracker::new(module, unit.unit(), layouts),
        unit: unit.unit(),
        origins,
        passes: Vec::new(),
        dropped: 0,
        cursor: Cursor::default(),
        temporaries: FxHashMap::default(),
        storage: FxHashMap::default(),
        replacements: Vec::new(),
        failure: None,
    };
    unit.functions.iter().for_each(|function| splicer.function(function));
    unit.tracked_statics.iter().for_each(|tracked| splicer.track_static(tracked));
    splicer.replacements.into_iter().for_each(|(instruction, checked)| instruction.replace_by(checked));
    remove_marks(module);
    let outcome = SpliceOutcome { types: splicer.tracker.finish(), dropped: splicer.dropped };
    splicer.failure.map_or(Ok(outcome), Err)
}

struct Splicer<'a, 'ctx> {
    module: &'a Module<'ctx>,
    context: ContextRef<'ctx>,
    builder: Builder<'ctx>,
    tracker: Tracker<'a, 'ctx>,
    unit: &'a Unit,
    origins: Origins<'ctx>,
    /// The calls for `Track::Pass` and `Track::PassEnd` that wait for their `Track::Passed`.
    passes: Vec<Option<CallSiteValue<'ctx>>>,
    dropped: usize,
    cursor: Cursor<'ctx>,
    /// The values that they were declared with, where those are scalars.
    temporaries: FxHashMap<SymbolId, Option<BasicValueEnum<'ctx>>>,
    /// Of the variables that passes have added, where they need memory.
    storage: FxHashMap<SymbolId, PointerValue<'ctx>>,
    /// Unchecked operations stay until the end, since `origins` refers to them.
    replacements: Vec<(Value<'ctx>, Value<'ctx>)>,
    failure: Option<SpliceError>,
}

#[derive(Clone, Copy, Default)]
struct Cursor<'ctx> {
    /// The number of the last instruction passed, and that instruction.
    passed: Option<(u32, Value<'ctx>)>,
    /// New code goes before this. There is no room behind a call that must be the last.
    next: Option<Value<'ctx>>,
}

/// The first place from `instruction` on where code may be inserted.
fn first_free(instruction: Option<Value<'_>>) -> Option<Value<'_>> {
    let opens_block = |it: &Value| matches!(it.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMLandingPad));
    std::iter::successors(instruction, |it| it.next()).find(|it| !opens_block(it))
}

fn behind(instruction: Value<'_>) -> Option<Value<'_>> {
    let next = instruction.next().or_else(|| instruction.continuation()?.instructions().next());
    first_free(next).filter(|_| !instruction.must_be_last())
}

impl<'a, 'ctx> Splicer<'a, 'ctx> {
    fn function(&mut self, function: &'a FunctionDefinition) {
        let entry = self.origins.addresses.get(&function.symbol).and_then(|function| function.entry());
        self.cursor = Cursor { passed: None, next: entry.and_then(|entry| entry.instructions().next()) };
        self.temporaries.clear();
        self.block(&function.body.block);
    }

    fn origin(&self, expr: &Expr) -> Option<Value<'ctx>> {
        self.origins.values.get(expr.lifted? as usize).copied()
    }

    fn pass(&mut self, expr: &Expr) {
        let Some((number, value)) = expr.lifted.zip(self.origin(expr)) else { return };
        if self.cursor.passed.is_none_or(|(last, _)| last < number) && value.is_instruction() {
            self.cursor = Cursor { passed: Some((number, value)), next: behind(value) };
        }
    }

    /// Moves the builder to the cursor, and says whether there is room.
    fn reach_cursor(&self) -> bool {
        let source = self.cursor.passed.map(|(_, passed)| passed);
        self.cursor.next.inspect(|next| next.receive(&self.builder, source.unwrap_or(*next))).is_some()
    }

    fn note(&mut self, outcome: Placed) {
        self.dropped += usize::from(matches!(outcome, Ok(None)));
        self.failure = self.failure.take().or(outcome.err());
    }

    fn not_implemented<T>(&self, what: &'static str, location: Location) -> Spliced<T> {
        Err(SpliceError::NotImplemented { place: self.unit.describe(location), what })
    }

    fn remember(&mut self, variable: SymbolId, value: &Expr) -> Placed {
        let known = match self.origin(value) {
            Some(origin) => origin.scalar(),
            None if self.reach_cursor() => self.value(value)?,
            None => None,
        };
        self.temporaries.insert(variable, known);
        Ok(Some(()))
    }
}

impl<'a> Visitor<'a> for Splicer<'a, '_> {
    fn stmt(&mut self, stmt: &'a Stmt) {
        let outcome = match &stmt.kind {
            StmtKind::Track(track) => self.track(track, stmt.location),
            StmtKind::Label(label) => {
                let block = self.origins.blocks.get(label);
                self.cursor.next = first_free(block.and_then(|block| block.instructions().next()));
                Ok(Some(()))
            }
            StmtKind::Declare { variable, length: None, value: Some(Initialiser::Value(value)) } => {
                self.expr(value);
                self.remember(*variable, value)
            }
            StmtKind::Declare { variable, length: None, value: Some(Initialiser::Zero) } if self.reach_cursor() => {
                self.store(&Place::variable(&self.unit.symbols, *variable, stmt.location), None)
            }
            // The module's own branches only jump.
            StmtKind::If { condition, then, otherwise }
                if !matches!(then.statements[..], [Stmt { kind: StmtKind::Goto(_), .. }]) =>
            {
                self.expr(condition);
                self.conditionally(condition, then, otherwise.as_ref())
            }
            StmtKind::Evaluate(expr) if self.is_inserted_effect(expr) => {
                self.expr(expr);
                self.effect(expr)
            }
            StmtKind::Loop(_) | StmtKind::Switch { .. } | StmtKind::Defer(_) => {
                self.not_implemented("this kind of statement", stmt.location)
            }
            _ => return stmt.walk(self),
        };
        self.note(outcome);
    }

    fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Assign { target, value } => {
                self.expr(value);
                self.place(target);
            }
            // The body only stands for what OpenMP's runtime does.
            ExprKind::Lambda(lambda) => lambda.captures.walk(self),
            _ => expr.walk(self),
        }
        if let ExprKind::Call(Call { keeps_line: true, .. }) = expr.kind
            && let Some(call) = self.origin(expr).and_then(Value::call_site)
        {
            keep_call_site(call);
        }
        let outcome = self.check(expr);
        self.note(outcome);
        self.pass(expr);
    }
}
