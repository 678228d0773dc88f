//! The pass `heap-to-stack`: makes a local of a small block whose address cannot outlive its function.
//!
//! ```text
//! double *halo = malloc(4 * sizeof(double));          double halo.storage[4];      // named `halo`, at malloc's line
//! fill(halo);                                   =>    double *halo = halo.storage;
//! MPI_Send(halo, 4, MPI_DOUBLE, ...);                 fill(halo);
//! free(halo);                                         MPI_Send(halo, 4, MPI_DOUBLE, ...);
//! ```
//!
//! The address may go into locals, into functions of the unit that keep to the same rules, into library functions that
//! do not keep it, and into blocking MPI calls. A block that may be used after its `free`, or as a second type, stays on
//! the heap, so that its findings stay the same.

use std::ptr;

use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_mpi_table::{Handle, Kind};

use super::call_graph::CallGraph;
use super::new_blocks::LibraryHeap;
use super::usages;
use crate::Error;
use crate::api::mpi_procedure;
use crate::edit::Editor;
use crate::flow::library::{self, Effect};
use crate::generate::{declaration, sequence};
use crate::inspect::{container, held_element, is_pointer, is_raw_pointer, unconverted};
use crate::manager::Context;
use crate::usage::{Usage, for_each_stmt, loaded_variable, never_ends, whole_variable};

const LARGEST_BLOCK: u64 = 1024;
const MALLOC_ALIGN: u32 = 16;
/// For each function. Each is one more walk over it.
const MOST_CANDIDATES: usize = 16;
/// How many calls an address is followed into.
const MOST_CALLS: u32 = 16;

pub(crate) fn run(unit: &mut Unit, context: &mut Context) -> Result<(), Error> {
    let (heap, mut has_candidates) = (LibraryHeap::find(unit), false);
    for_each_stmt(&unit.functions, |stmt| {
        let factors = stored(stmt).and_then(|(_, value, _)| heap.allocation(&unit.types, value));
        has_candidates |= factors.is_some_and(|factors| factors.iter().all(|factor| factor.value.is_some()));
    });
    if !has_candidates {
        return Ok(());
    }
    let analysis = Analysis { unit, context, graph: CallGraph::new(unit, context), heap, usages: usages(unit) };
    let promotions: Vec<_> = (0..unit.functions.len()).map(|function| analysis.promotions(function)).collect();
    let (mut editor, functions) = Editor::split(unit);
    for (function, promotions) in functions.iter_mut().zip(promotions).filter(|(_, found)| !found.is_empty()) {
        promote(&mut editor, &mut function.body, promotions);
    }
    Ok(())
}

struct Analysis<'a> {
    unit: &'a Unit,
    context: &'a Context<'a>,
    graph: CallGraph,
    heap: LibraryHeap,
    usages: Vec<Option<Usage>>,
}

/// Expressions are known by their address, which holds until the body is changed.
struct Promotion {
    variable: SymbolId,
    allocation: *const Expr,
    location: Location,
    /// Absent for raw storage.
    element: Option<TypeId>,
    bytes: u64,
    is_zeroed: bool,
    frees: Vec<*const Expr>,
    /// A check may ask the runtime about it.
    is_checked: bool,
}

impl Analysis<'_> {
    fn promotions(&self, function: usize) -> Vec<Promotion> {
        let FunctionDefinition { symbol, body } = &self.unit.functions[function];
        let Some(usage) = self.usages[function].as_ref().filter(|it| !it.has_backward_goto) else { return Vec::new() };
        let mut candidates = Vec::new();
        for_each_stmt(body, |stmt| candidates.extend(stored(stmt).and_then(|it| self.candidate(it, usage))));
        candidates.truncate(MOST_CANDIDATES);
        let mut spare_bytes = self.graph.frame_growth(function, &self.unit.symbols[*symbol]);
        candidates.retain_mut(|block| {
            let is_promoted = block.bytes <= spare_bytes && self.dies_here(block, body, usage);
            spare_bytes -= if is_promoted { block.bytes } else { 0 };
            is_promoted
        });
        candidates
    }

    fn candidate(&self, (variable, value, writes): (SymbolId, &Expr, u32), usage: &Usage) -> Option<Promotion> {
        let (types, used) = (&self.unit.types, usage.of_variable(variable));
        let factors = self.heap.allocation(types, value).filter(|_| used.writes == writes && !used.is_shared)?;
        let bytes = factors.iter().try_fold(1, |all: u64, it| all.checked_mul(it.integer_value()?.try_into().ok()?))?;
        let element = held_element(types, value.ty).and(types.pointee(value.ty));
        // A last member that is an array may run on to the block's end.
        let is_open = |ty| types.fields(ty).last().is_some_and(|last| types.flatten(last.ty) != (last.ty, Some(1)));
        let is_whole = |ty| types.size_of(ty).is_some_and(|size| bytes.is_multiple_of(size)) && !is_open(ty);
        let fits = (1..=LARGEST_BLOCK).contains(&bytes) && element.map_or(is_raw_pointer(types, value.ty), is_whole);
        let (location, is_zeroed) = (unconverted(types, value).location, factors.len() == 2);
        let is_checked = self.context.settings.checks_accesses();
        fits.then(|| Promotion {
            variable,
            allocation: value,
            location,
            element,
            bytes,
            is_zeroed,
            frees: Vec::new(),
            is_checked,
        })
    }

    fn dies_here(&self, block: &mut Promotion, body: &Body, usage: &Usage) -> bool {
        let mut walk = Follow {
            analysis: self,
            usage,
            block,
            holders: FxHashMap::default(),
            calls: 0,
            loops: 0,
            starts_empty: false,
            is_freed: false,
            jumps_when_freed: false,
            reaches_api: false,
            is_retyped: false,
            is_lost: false,
        };
        walk.block(&body.block);
        let Follow { is_lost, reaches_api, is_retyped, .. } = walk;
        block.is_checked |= reaches_api;
        // A variable has exactly one type. On the heap, raw storage matches any, and a copy can add one.
        let matches_the_same = !reaches_api || block.element.is_some() && !is_retyped;
        let settings = self.context.settings;
        !is_lost && matches_the_same && (!block.is_checked || settings.stack == settings.heap)
    }

    /// Whether this argument of an MPI procedure is a buffer that is done with when the call returns.
    fn is_blocking_buffer(&self, callee: SymbolId, index: usize) -> bool {
        let Some((procedure, form)) = mpi_procedure(&self.unit.symbols[callee]) else { return false };
        procedure.c_parameters(form).nth(index).is_some_and(|it| it.kind == Kind::Buffer && !it.asynchronous)
            && procedure.c_parameters(form).any(|it| it.kind == Kind::Handle(Handle::Datatype))
    }
}

/// The variable that the statement stores a value in, the value, and how many writes that counts as.
fn stored(stmt: &Stmt) -> Option<(SymbolId, &Expr, u32)> {
    match &stmt.kind {
        StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), .. } => Some((*variable, value, 0)),
        StmtKind::Evaluate(Expr { kind: ExprKind::Assign { target, value }, .. }) => {
            Some((whole_variable(target)?, value, 1))
        }
        _ => None,
    }
}

/// Where a pointer points.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    Elsewhere,
    Start,
    /// Perhaps into the block.
    Inside,
}

impl Target {
    fn moved(self) -> Self {
        if self == Self::Elsewhere { self } else { Self::Inside }
    }
}

/// Follows one block's address through the code, in the order of its text.
struct Follow<'a> {
    analysis: &'a Analysis<'a>,
    usage: &'a Usage,
    block: &'a mut Promotion,
    holders: FxHashMap<SymbolId, Target>,
    calls: u32,
    loops: u32,
    /// The block's variable was declared without a value, or as null.
    starts_empty: bool,
    is_freed: bool,
    jumps_when_freed: bool,
    reaches_api: bool,
    /// Something is copied into it, or a raw pointer keeps it as a workspace.
    is_retyped: bool,
    /// The address goes where it cannot be followed, or the block is used in a way that a local cannot be.
    is_lost: bool,
}

impl Visitor<'_> for Follow<'_> {
    fn block(&mut self, block: &Block) {
        let was_freed = self.is_freed;
        block.walk(self);
        let ends = block.statements.last().is_some_and(|last| never_ends(last, &self.analysis.unit.symbols));
        self.is_freed = if ends && !self.jumps_when_freed { was_freed } else { self.is_freed };
    }

    fn stmt(&mut self, stmt: &Stmt) {
        match (&stmt.kind, stored(stmt)) {
            _ if self.is_lost => {}
            // It runs later than it is written.
            (StmtKind::Defer(_), _) => {
                let was_freed = std::mem::replace(&mut self.is_freed, true);
                stmt.walk(self);
                self.is_freed = was_freed;
            }
            (_, Some((variable, value, writes))) if ptr::eq(value, self.block.allocation) => {
                // Otherwise the variable may hold another block: an earlier pass's, the caller's, or its first value.
                self.is_lost |= writes > 0 && (self.loops > 0 || !self.starts_empty);
                self.holders.insert(variable, Target::Start);
            }
            (StmtKind::Declare { variable, value: None, .. }, _) if *variable == self.block.variable => {
                self.starts_empty = true;
            }
            (StmtKind::Declare { .. }, Some((variable, value, _))) => {
                self.starts_empty |= variable == self.block.variable && value.integer_value() == Some(0);
                let (target, used) = (self.target(value), self.usage.of_variable(variable));
                if target != Target::Elsewhere {
                    self.is_lost |= used.is_shared;
                    self.is_retyped |=
                        is_raw_pointer(&self.analysis.unit.types, self.analysis.unit.symbols[variable].ty);
                    self.holders.insert(variable, if used.writes == 0 { target } else { Target::Inside });
                }
            }
            (StmtKind::Evaluate(expr), _) => _ = self.target(expr),
            (StmtKind::Loop(_), _) => {
                let is_outer_block = !self.holders.is_empty() && !self.is_freed;
                self.loops += 1;
                stmt.walk(self);
                self.loops -= 1;
                self.is_lost |= is_outer_block && self.is_freed;
            }
            (StmtKind::Goto(_) | StmtKind::Break | StmtKind::Continue, _) => self.jumps_when_freed |= self.is_freed,
            _ => stmt.walk(self),
        }
    }

    fn expr(&mut self, expr: &Expr) {
        self.is_lost |= self.target(expr) != Target::Elsewhere;
    }

    fn place(&mut self, place: &Place) {
        self.target_of_address(place);
    }
}

impl Follow<'_> {
    fn holder(&mut self, variable: Option<SymbolId>) -> Option<Target> {
        let target = *self.holders.get(&variable?)?;
        self.is_lost |= self.is_freed;
        Some(target)
    }

    /// The operands' addresses count as lost, unless this says where the result points.
    fn target(&mut self, expr: &Expr) -> Target {
        let types = &self.analysis.unit.types;
        match &expr.kind {
            _ if let Some(target) = self.holder(loaded_variable(expr)) => return target,
            ExprKind::Update(update) if self.holder(whole_variable(&update.target)).is_some() => {
                update.operand.walk(self);
                return Target::Inside;
            }
            ExprKind::Convert(Convert { operand, .. }) if is_pointer(types, expr.ty) => {
                let target = self.target(operand);
                let is_same = is_raw_pointer(types, expr.ty) || types.pointee(expr.ty) == self.block.element;
                self.is_lost |= target != Target::Elsewhere && !is_same;
                return target;
            }
            ExprKind::Convert(Convert { operand, .. }) if matches!(types[expr.ty], Type::Bool | Type::Void) => {
                self.target(operand);
            }
            ExprKind::PointerOffset { pointer, index, .. } => {
                self.expr(index);
                return self.target(pointer).moved();
            }
            ExprKind::PointerCompare(_, left, right) => _ = [left, right].map(|operand| self.target(operand)),
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => return self.target_of_address(place),
            ExprKind::Block { block, result: Some(result) } => {
                block.walk(self);
                return self.target(result);
            }
            ExprKind::Intrinsic(
                intrinsic @ (Intrinsic::CopyMemory | Intrinsic::MoveMemory | Intrinsic::SetMemory),
                operands,
            ) => {
                let targets: Vec<_> = operands.iter().map(|operand| self.target(operand)).collect();
                if targets.iter().any(|target| *target != Target::Elsewhere) {
                    self.is_retyped |= targets[0] != Target::Elsewhere && *intrinsic != Intrinsic::SetMemory;
                    self.reaches_api |= self.analysis.context.contracts.covers_intrinsic(*intrinsic);
                }
            }
            ExprKind::Call(call) => return self.call(call, expr),
            _ => expr.walk(self),
        }
        Target::Elsewhere
    }

    fn target_of_address(&mut self, place: &Place) -> Target {
        match (&place.kind, container(place)) {
            (PlaceKind::Deref { pointer, .. }, _) => self.target(pointer).moved(),
            (PlaceKind::Element(_, index) | PlaceKind::Lane(_, index), Some(whole)) => {
                self.expr(index);
                self.target_of_address(whole)
            }
            (_, Some(whole)) => self.target_of_address(whole),
            (_, None) => {
                place.walk(self);
                Target::Elsewhere
            }
        }
    }

    fn call(&mut self, call: &Call, expr: &Expr) -> Target {
        self.expr(&call.callee);
        let targets: Vec<_> = call.arguments.iter().map(|argument| self.target(argument)).collect();
        let given: Vec<_> = (0..targets.len()).filter(|index| targets[*index] != Target::Elsewhere).collect();
        let Some(callee) = call.direct_callee().filter(|_| !given.is_empty()) else {
            self.is_lost |= !given.is_empty();
            return Target::Elsewhere;
        };
        let Analysis { unit, context, graph, heap, .. } = self.analysis;
        let name = unit.symbols[callee].link_name();
        self.reaches_api |= context.api.contains(callee) || context.contracts.covers(callee);
        if heap.freed(expr).is_some() {
            self.is_lost |= targets[0] != Target::Start;
            self.is_freed = true;
            self.block.frees.push(expr);
        } else if let Some(&position) = graph.positions.get(&callee) {
            self.enter(position, &given);
        } else if context.api.contains(callee) {
            self.is_lost |= !given.iter().all(|index| self.analysis.is_blocking_buffer(callee, *index));
        } else {
            let is_untyped = |index: usize| {
                unit.types.pointee(call.arguments[index].ty).is_none_or(|it| unit.types.size_of(it) != Some(1))
            };
            match library::effect(name).filter(|_| name != "free") {
                // What `%p` prints can be read back.
                Some(_) if name.contains("printf") && given.iter().any(|&index| index > 0 && is_untyped(index)) => {
                    self.is_lost = true
                }
                Some(Effect::Nothing | Effect::TransfersBytes) => {}
                Some(effect @ (Effect::ReturnsFirst | Effect::Copies)) => {
                    self.is_retyped |= effect == Effect::Copies && given[0] == 0;
                    return targets[0].moved();
                }
                _ => self.is_lost = true,
            }
        }
        Target::Elsewhere
    }

    /// Follows the address into a function of the unit, as these arguments.
    fn enter(&mut self, function: usize, given: &[usize]) {
        let FunctionDefinition { symbol, body } = &self.analysis.unit.functions[function];
        let is_final = self.analysis.unit.symbols[*symbol]
            .linking()
            .is_some_and(|it| !self.analysis.context.settings.may_replace(it));
        self.calls += 1;
        let usage = self.analysis.usages[function].as_ref().filter(|_| is_final && self.calls <= MOST_CALLS);
        let holder = |index: &usize| {
            let parameter = *body.parameters.get(*index)?;
            (!usage?.of_variable(parameter).is_shared).then_some((parameter, Target::Inside))
        };
        let Some((usage, holders)) = usage.zip(given.iter().map(holder).collect()) else { return self.is_lost = true };
        let outer = (std::mem::replace(&mut self.usage, usage), std::mem::replace(&mut self.holders, holders));
        self.block(&body.block);
        (self.usage, self.holders) = outer;
    }
}

fn promote(editor: &mut Editor, body: &mut Body, promotions: Vec<Promotion>) {
    let (mut replace, mut declarations) = (Replace(FxHashMap::default(), editor.types.void()), Vec::new());
    for Promotion { variable, allocation, location, element, bytes, is_zeroed, frees, is_checked } in promotions {
        let byte = editor.types.unsigned(8);
        let element = element.unwrap_or(byte);
        let length = editor.types.size_of(element).map(|size| bytes / size);
        let ty = editor.types.intern(Type::Array { element, length });
        let origin = if is_checked { Origin::Declared } else { Origin::Temporary };
        let align = Some(editor.types.align_of(ty).max(MALLOC_ALIGN));
        let (name, kind) =
            (editor.symbols[variable].name.clone(), SymbolKind::Local(Local { origin, align, ..Local::default() }));
        let storage = editor.symbols.add(Symbol { name, ty, kind, location });
        body.block.symbols.push(storage);
        declarations.push(declaration(storage, None, Location::NOWHERE));

        let start = ExprKind::Decay(Box::new(editor.variable(storage)));
        let mut start =
            Expr::new(start, editor.types.pointer_to(element), location).converted(editor.symbols[variable].ty);
        if is_zeroed {
            let operands = vec![start.clone(), Expr::integer(0, byte, location), editor.constant_size(bytes, location)];
            start = sequence(editor.intrinsic(Intrinsic::SetMemory, operands), start);
        }
        replace.0.extend(frees.into_iter().map(|free| (free, None)).chain([(allocation, Some(start))]));
    }
    replace.block(&mut body.block);
    body.block.statements.splice(..0, declarations);
}

/// What replaces each allocation; `None` for a `free`, of which the argument stays. With the type `void`.
struct Replace(FxHashMap<*const Expr, Option<Expr>>, TypeId);

impl Rewriter for Replace {
    fn expr(&mut self, expr: &mut Expr) {
        expr.walk_mut(self);
        match (self.0.remove(&ptr::from_ref(expr)), &mut expr.kind) {
            (Some(Some(storage)), _) => *expr = storage,
            (Some(None), ExprKind::Call(call)) => *expr = call.arguments.remove(0).converted(self.1),
            _ => {}
        }
    }
}
