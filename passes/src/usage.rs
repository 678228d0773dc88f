//! How one body uses its variables and labels. The bodies of its lambdas are no part of it.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use crate::inspect::containers;

#[derive(Clone, Copy, Default)]
pub(crate) struct Use {
    /// Of the variable or a part of it.
    pub reads: u32,
    pub is_read_whole: bool,
    /// Other than by its declaration.
    pub writes: u32,
    pub is_updated: bool,
    /// A part of it is written, or is chosen by an index.
    pub is_taken_apart: bool,
    /// Its address is taken, or it is static, volatile or atomic: it may change where no statement names it.
    pub is_shared: bool,
}

impl Use {
    /// Whether it always has the value that it began with.
    pub fn is_constant(self) -> bool {
        self.writes == 0 && !self.is_shared
    }
}

#[derive(Default)]
pub(crate) struct Usage {
    variables: FxHashMap<SymbolId, Use>,
    /// Statements and expressions.
    pub nodes: usize,
    /// What its arrays and records take.
    pub aggregate_bytes: u64,
    pub marked_labels: FxHashSet<SymbolId>,
    pub goto_targets: FxHashSet<SymbolId>,
    pub has_backward_goto: bool,
    pub has_switch: bool,
    pub has_defer: bool,
    /// It has a lambda or a tail call.
    pub is_functional: bool,
    /// The largest alignment that it asks `alloca` for.
    pub alloca_align: Option<u32>,
    pub has_variable_array: bool,
    /// The first thing that ties the code to one machine frame, such as `setjmp`.
    pub frame_dependence: Option<(&'static str, Location)>,
}

impl Usage {
    pub fn of(node: &impl Walk, types: &TypeTable, symbols: &Table<SymbolId, Symbol>) -> Self {
        let mut usage = Self::default();
        usage.add(node, types, symbols);
        usage
    }

    pub fn add(&mut self, node: &impl Walk, types: &TypeTable, symbols: &Table<SymbolId, Symbol>) {
        node.accept(&mut Scan { types, symbols, usage: self });
    }

    pub fn of_variable(&self, variable: SymbolId) -> Use {
        self.variables.get(&variable).copied().unwrap_or_default()
    }
}

pub(crate) fn traits(function: &Symbol) -> &[FunctionTrait] {
    if let SymbolKind::Function(function) = &function.kind { &function.traits } else { &[] }
}

pub(crate) fn is_local(symbol: &Symbol) -> bool {
    matches!(symbol.kind, SymbolKind::Local(_))
}

pub(crate) fn is_label_address(expr: &Expr) -> bool {
    matches!(expr.value, Some(Constant::LabelAddress(_) | Constant::LabelDistance(..)))
}

/// The variable that the expression loads as a whole.
pub(crate) fn loaded_variable(expr: &Expr) -> Option<SymbolId> {
    let ExprKind::Load(place) = &expr.kind else { return None };
    whole_variable(place)
}

pub(crate) fn whole_variable(place: &Place) -> Option<SymbolId> {
    if let PlaceKind::Variable(variable) = place.kind { Some(variable) } else { None }
}

pub(crate) fn declared_by(stmt: &Stmt) -> Option<SymbolId> {
    if let StmtKind::Declare { variable, .. } = stmt.kind { Some(variable) } else { None }
}

pub(crate) fn checks(expr: &Expr) -> Option<&Checks> {
    match &expr.kind {
        ExprKind::IntegerOp { checks, .. }
        | ExprKind::IntegerUnary { checks, .. }
        | ExprKind::Convert(Convert { checks, .. }) => checks.as_deref(),
        _ => None,
    }
}

/// The locals that the operation stores its flags in.
pub(crate) fn flag_outputs(expr: &mut Expr) -> &mut [FlagOutput] {
    match &mut expr.kind {
        ExprKind::IntegerOp { checks: Some(checks), .. } | ExprKind::IntegerUnary { checks: Some(checks), .. } => {
            &mut checks.yields
        }
        _ => &mut [],
    }
}

/// Whether nothing that follows the statement is reached through it.
pub(crate) fn never_ends(stmt: &Stmt, symbols: &Table<SymbolId, Symbol>) -> bool {
    match &stmt.kind {
        StmtKind::Return { .. } | StmtKind::Goto(_) | StmtKind::Break | StmtKind::Continue => true,
        StmtKind::Evaluate(Expr { kind: ExprKind::Call(call), .. }) => {
            call.direct_callee().is_some_and(|callee| traits(&symbols[callee]).contains(&FunctionTrait::NoReturn))
        }
        StmtKind::Evaluate(Expr { kind: ExprKind::Intrinsic(Intrinsic::Trap | Intrinsic::Unreachable, _), .. }) => true,
        StmtKind::Block(block) => block.statements.last().is_some_and(|last| never_ends(last, symbols)),
        _ => false,
    }
}

/// Calls `found` with every mention of a symbol, in lambdas too.
pub(crate) fn for_each_symbol(node: &impl Walk, found: impl FnMut(SymbolId)) {
    struct Mentions<F>(F);
    impl<F: FnMut(SymbolId)> Visitor<'_> for Mentions<F> {
        fn symbol(&mut self, id: SymbolId) {
            self.0(id);
        }
    }
    node.accept(&mut Mentions(found));
}

/// Calls `found` with every expression, in lambdas too, each before its operands.
pub(crate) fn for_each_expr<'a>(node: &'a impl Walk, found: impl FnMut(&'a Expr)) {
    struct Expressions<F>(F);
    impl<'a, F: FnMut(&'a Expr)> Visitor<'a> for Expressions<F> {
        fn expr(&mut self, expr: &'a Expr) {
            self.0(expr);
            expr.walk(self);
        }
    }
    node.accept(&mut Expressions(found));
}

/// Calls `found` with every statement, in lambdas too, each before those inside it.
pub(crate) fn for_each_stmt<'a>(node: &'a impl Walk, found: impl FnMut(&'a Stmt)) {
    struct Statements<F>(F);
    impl<'a, F: FnMut(&'a Stmt)> Visitor<'a> for Statements<F> {
        fn stmt(&mut self, stmt: &'a Stmt) {
            self.0(stmt);
            stmt.walk(self);
        }
    }
    node.accept(&mut Statements(found));
}

struct Scan<'a> {
    types: &'a TypeTable,
    symbols: &'a Table<SymbolId, Symbol>,
    usage: &'a mut Usage,
}

impl Scan<'_> {
    fn entry(&mut self, variable: SymbolId) -> &mut Use {
        self.usage.variables.entry(variable).or_default()
    }

    /// `note` gets the use of the variable that the place lies in, and whether the place is all of it.
    fn access(&mut self, place: &Place, note: impl FnOnce(&mut Use, bool)) {
        let (mut is_indexed, mut is_shared, mut whole) = (false, false, place);
        for part in containers(place) {
            is_indexed |= matches!(part.kind, PlaceKind::Element(..) | PlaceKind::Lane(..));
            is_shared |= part.volatile || matches!(self.types[part.ty], Type::Atomic(_));
            whole = part;
        }
        let (PlaceKind::Variable(variable) | PlaceKind::Initialised(variable, _)) = whole.kind else { return };
        is_shared |= !is_local(&self.symbols[variable]) || whole_variable(whole).is_none();
        let found = self.entry(variable);
        found.is_shared |= is_shared;
        found.is_taken_apart |= is_indexed;
        note(found, std::ptr::eq(place, whole));
    }

    fn write(&mut self, target: &Place, is_update: bool) {
        self.access(target, |found, is_whole| {
            found.writes += 1;
            found.reads += u32::from(is_update);
            found.is_updated |= is_update;
            found.is_taken_apart |= !is_whole;
        });
    }

    fn depends_on_frame(&mut self, what: &'static str, location: Location) {
        self.usage.frame_dependence.get_or_insert((what, location));
    }
}

impl<'a> Visitor<'a> for Scan<'_> {
    fn block(&mut self, block: &'a Block) {
        for Symbol { ty, .. } in block.symbols.iter().map(|id| &self.symbols[*id]).filter(|symbol| is_local(symbol)) {
            if matches!(self.types[*ty], Type::Array { .. } | Type::Record(_)) {
                let bytes = self.types.size_of(*ty).unwrap_or(0);
                self.usage.aggregate_bytes = self.usage.aggregate_bytes.saturating_add(bytes);
            }
        }
        block.walk(self);
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        let usage = &mut *self.usage;
        usage.nodes += 1;
        match &stmt.kind {
            StmtKind::Declare { length: Some(_), .. } => usage.has_variable_array = true,
            StmtKind::Label(label) => _ = usage.marked_labels.insert(*label),
            StmtKind::Goto(label) => {
                usage.goto_targets.insert(*label);
                usage.has_backward_goto |= usage.marked_labels.contains(label);
            }
            StmtKind::GotoAddress(_) => self.depends_on_frame("a computed `goto`", stmt.location),
            StmtKind::Switch { .. } => usage.has_switch = true,
            StmtKind::Defer(_) => usage.has_defer = true,
            StmtKind::TailCall(_) => usage.is_functional = true,
            StmtKind::Track(Track::Stack { variable, .. }) => self.entry(*variable).is_shared = true,
            _ => {}
        }
        stmt.walk(self);
    }

    fn expr(&mut self, expr: &'a Expr) {
        self.usage.nodes += 1;
        if is_label_address(expr) {
            self.depends_on_frame("a label's address for a computed `goto`", expr.location);
        }
        for output in checks(expr).iter().flat_map(|checks| &checks.yields) {
            let found = self.entry(output.into);
            (found.writes, found.is_updated) = (found.writes + 1, true);
        }
        match &expr.kind {
            ExprKind::Load(place) => self.access(place, |found, is_whole| {
                found.reads += 1;
                found.is_read_whole |= is_whole;
            }),
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => {
                self.access(place, |found, _| found.is_shared = true)
            }
            ExprKind::Assign { target, .. } => self.write(target, false),
            ExprKind::Update(update) => self.write(&update.target, true),
            ExprKind::Lambda(lambda) => {
                self.usage.is_functional = true;
                return lambda.captures.walk(self);
            }
            ExprKind::Call(call) => {
                let callee = call.direct_callee().map(|callee| traits(&self.symbols[callee]));
                if callee.is_some_and(|traits| traits.contains(&FunctionTrait::ReturnsTwice)) {
                    self.depends_on_frame("a call that returns twice, like `setjmp`,", expr.location);
                }
            }
            ExprKind::Intrinsic(Intrinsic::SaveContext, _) => self.depends_on_frame("`setjmp`", expr.location),
            ExprKind::Intrinsic(Intrinsic::FrameAddress(_) | Intrinsic::ReturnAddress(_), _) => {
                self.depends_on_frame("a frame's or return address", expr.location);
            }
            ExprKind::Intrinsic(Intrinsic::StackAllocate { align }, _) => {
                self.usage.alloca_align = self.usage.alloca_align.max(Some(*align));
            }
            _ => {}
        }
        expr.walk(self);
    }
}
