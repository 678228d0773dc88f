//! What must be known of the unit, and of each body, before printing starts.

use std::ops::Range;
use std::ptr;

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

/// How the unit uses its variables, or parts of them.
#[derive(Default)]
pub(crate) struct Uses {
    pub addressed: FxHashSet<SymbolId>,
    /// Other than by a declaration.
    pub assigned: FxHashSet<SymbolId>,
    pub volatile: FxHashSet<SymbolId>,
    pub declared: FxHashSet<SymbolId>,
    /// Whether the unit needs the runtime.
    pub tracks: bool,
}

/// The variable that a place is part of.
pub(crate) fn variable_of(mut place: &Place) -> Option<SymbolId> {
    loop {
        match &place.kind {
            PlaceKind::Variable(variable) | PlaceKind::Initialised(variable, _) => return Some(*variable),
            PlaceKind::Deref { .. } | PlaceKind::Temporary(_) => return None,
            PlaceKind::Member(whole, _)
            | PlaceKind::Element(whole, _)
            | PlaceKind::Lane(whole, _)
            | PlaceKind::RealPart(whole)
            | PlaceKind::ImaginaryPart(whole) => place = whole,
        }
    }
}

impl Uses {
    pub fn of(unit: &Unit) -> Self {
        let mut uses = Self { tracks: !unit.tracked_statics.is_empty(), ..Self::default() };
        unit.functions.walk(&mut uses);
        uses
    }
}

impl Visitor<'_> for Uses {
    fn stmt(&mut self, stmt: &Stmt) {
        if let StmtKind::Declare { variable, .. } = stmt.kind {
            self.declared.insert(variable);
        }
        self.tracks |= matches!(stmt.kind, StmtKind::Track(_));
        stmt.walk(self);
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => self.addressed.extend(variable_of(place)),
            ExprKind::Assign { target, .. } => self.assigned.extend(variable_of(target)),
            ExprKind::Update(update) => self.assigned.extend(variable_of(&update.target)),
            ExprKind::IntegerOp { checks: Some(checks), .. } | ExprKind::IntegerUnary { checks: Some(checks), .. } => {
                self.assigned.extend(checks.yields.iter().map(|output| output.into));
            }
            _ => {}
        }
        expr.walk(self);
    }

    fn place(&mut self, place: &Place) {
        match place.kind {
            PlaceKind::Variable(variable) if place.volatile => _ = self.volatile.insert(variable),
            PlaceKind::Initialised(variable, _) => _ = self.assigned.insert(variable),
            _ => {}
        }
        place.walk(self);
    }
}

/// Every symbol that a node names.
pub(crate) fn mentions(node: &impl Walk) -> Vec<SymbolId> {
    struct Mentions(Vec<SymbolId>);
    impl Visitor<'_> for Mentions {
        fn symbol(&mut self, id: SymbolId) {
            self.0.push(id);
        }
    }
    let mut found = Mentions(Vec::new());
    node.accept(&mut found);
    found.0
}

/// Numbers a body's statements in the order of the text, so that a scope is a range and a jump is two numbers.
#[derive(Default)]
pub(crate) struct Positions {
    count: u32,
    statements: FxHashMap<*const Stmt, u32>,
    blocks: FxHashMap<*const Block, Range<u32>>,
    last_label: u32,
    pub labels: FxHashMap<SymbolId, u32>,
    pub gotos: FxHashMap<SymbolId, Vec<u32>>,
    /// Where each tracked local is tracked.
    pub tracked: Vec<Range<u32>>,
    /// Tracked locals that follow a label of their block. They live on after a jump back, so they are declared first.
    pub hoisted: FxHashSet<SymbolId>,
    pub has_stack_blocks: bool,
    pub has_computed_goto: bool,
}

impl Positions {
    pub fn of(body: &Body) -> Self {
        let mut positions = Self::default();
        positions.block(&body.block);
        positions
    }

    pub fn of_statement(&self, stmt: &Stmt) -> u32 {
        self.statements[&ptr::from_ref(stmt)]
    }

    pub fn of_block(&self, block: &Block) -> Range<u32> {
        self.blocks[&ptr::from_ref(block)].clone()
    }

    /// Whether a jump from this position gets past the start of some local's tracking.
    pub fn bypasses_tracking(&self, from: u32, label: SymbolId) -> bool {
        self.tracked.iter().any(|range| range.contains(&self.labels[&label]) && !range.contains(&from))
    }

    fn scope(&mut self, block: &Block, result: Option<&Expr>) {
        let start = self.count + 1;
        let (mut starts, mut has_length) = (Vec::new(), FxHashSet::default());
        for stmt in &block.statements {
            self.stmt(stmt);
            match stmt.kind {
                StmtKind::Declare { variable, length: Some(_), .. } => _ = has_length.insert(variable),
                StmtKind::Track(Track::Stack { variable, .. }) => {
                    let is_hoisted = self.last_label >= start && !has_length.contains(&variable);
                    self.hoisted.extend(is_hoisted.then_some(variable));
                    starts.push(if is_hoisted { start } else { self.of_statement(stmt) });
                }
                _ => {}
            }
        }
        result.into_iter().for_each(|result| self.expr(result));
        let end = self.count + 1;
        self.tracked.extend(starts.into_iter().map(|start| start..end));
        self.blocks.insert(block, start..end);
    }
}

impl Visitor<'_> for Positions {
    fn block(&mut self, block: &Block) {
        self.scope(block, None);
    }

    fn stmt(&mut self, stmt: &Stmt) {
        self.count += 1;
        self.statements.insert(stmt, self.count);
        match stmt.kind {
            StmtKind::Label(label) => {
                self.last_label = self.count;
                self.labels.insert(label, self.count);
            }
            StmtKind::Goto(label) => self.gotos.entry(label).or_default().push(self.count),
            StmtKind::GotoAddress(_) => self.has_computed_goto = true,
            StmtKind::Track(Track::StackBlock { .. }) => self.has_stack_blocks = true,
            _ => {}
        }
        stmt.walk(self);
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Block { block, result } => self.scope(block, result.as_deref()),
            _ => expr.walk(self),
        }
    }
}
