//! Questions about the user's code, asked before anything in it is rewritten.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use rustc_hash::{FxHashSet, FxHasher};
use typeart_asr::*;

use crate::lifted::{as_written, parameter_copy};

/// The place that this one is a part of, however deep.
fn outermost(mut place: &Place) -> &Place {
    while let PlaceKind::Member(whole, _)
    | PlaceKind::Element(whole, _)
    | PlaceKind::Lane(whole, _)
    | PlaceKind::RealPart(whole)
    | PlaceKind::ImaginaryPart(whole) = &place.kind
    {
        place = whole;
    }
    place
}

/// The variable that the place is, or is a part of.
pub fn owner(place: &Place) -> Option<SymbolId> {
    if let PlaceKind::Variable(variable) = outermost(place).kind { Some(variable) } else { None }
}

/// The variable whose value or address an argument is.
pub fn passed(argument: &Expr) -> Option<SymbolId> {
    match &argument.kind {
        ExprKind::Load(place) | ExprKind::AddressOf(place) | ExprKind::Decay(place) => owner(place),
        ExprKind::Convert(Convert { operand, .. }) | ExprKind::Reinterpret(operand) => passed(operand),
        _ => None,
    }
}

/// The variable that the way to a place starts at, also through pointers.
pub fn root(place: &Place) -> Option<SymbolId> {
    fn of_pointer(pointer: &Expr) -> Option<SymbolId> {
        match &pointer.kind {
            ExprKind::Load(place) | ExprKind::AddressOf(place) | ExprKind::Decay(place) => root(place),
            ExprKind::Convert(Convert { operand: inner, .. })
            | ExprKind::Reinterpret(inner)
            | ExprKind::PointerOffset { pointer: inner, .. } => of_pointer(inner),
            _ => None,
        }
    }
    match &outermost(place).kind {
        PlaceKind::Variable(variable) => Some(*variable),
        PlaceKind::Deref { pointer, .. } => of_pointer(pointer),
        _ => None,
    }
}

/// The index, if the place is an indexing.
pub fn index_of(place: &Place) -> Option<&Expr> {
    match &place.kind {
        PlaceKind::Element(_, index) => Some(index),
        PlaceKind::Deref { pointer: Expr { kind: ExprKind::PointerOffset { index, .. }, .. }, .. } => Some(index),
        _ => None,
    }
}

/// A hash of the array or pointer that is indexed, without its locations.
pub fn spelling(indexing: &Place) -> u64 {
    struct Spelling(FxHasher);
    impl<'a> Visitor<'a> for Spelling {
        fn expr(&mut self, expr: &'a Expr) {
            (discriminant(&expr.kind), expr.ty, expr.value).hash(&mut self.0);
            if let ExprKind::IntegerOp { operator, .. } = expr.kind {
                operator.hash(&mut self.0);
            }
            expr.walk(self);
        }
        fn place(&mut self, place: &'a Place) {
            if let PlaceKind::Member(_, field) = place.kind {
                field.hash(&mut self.0);
            }
            place.walk(self);
        }
        fn symbol(&mut self, id: SymbolId) {
            id.hash(&mut self.0);
        }
    }
    let mut spelling = Spelling(FxHasher::default());
    match &indexing.kind {
        PlaceKind::Element(array, _) => spelling.place(array),
        PlaceKind::Deref { pointer, .. } => {
            let mut base = pointer;
            while let ExprKind::PointerOffset { pointer, .. } = &base.kind {
                base = pointer;
            }
            spelling.expr(base);
        }
        _ => {}
    }
    spelling.0.finish()
}

/// What a function does with its variables.
#[derive(Default)]
pub struct Uses {
    pub parameters: Vec<SymbolId>,
    /// In a lifted unit, the variables that are the source's parameters.
    pub parameter_copies: FxHashSet<SymbolId>,
    /// In the order of their first mention.
    pub named: Vec<SymbolId>,
    pub address_taken: FxHashSet<SymbolId>,
    /// The variables whose value is dereferenced as it is, for a load or a store.
    pub dereferenced: FxHashSet<SymbolId>,
    seen: FxHashSet<SymbolId>,
}

impl Uses {
    pub fn of(body: &Body, is_lifted: bool) -> Self {
        let mut uses = Self { parameters: body.parameters.clone(), ..Self::default() };
        uses.block(&body.block);
        let statements = body.block.statements.iter().filter(|_| is_lifted);
        uses.parameter_copies.extend(statements.filter_map(|stmt| parameter_copy(stmt, &body.parameters)));
        uses
    }

    fn access(&mut self, place: &Place) {
        if let PlaceKind::Deref { pointer, .. } = &outermost(place).kind
            && let ExprKind::Load(pointer) = &as_written(pointer).kind
        {
            self.dereferenced.extend(owner(pointer));
        }
    }
}

impl<'a> Visitor<'a> for Uses {
    fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => self.address_taken.extend(owner(place)),
            ExprKind::Load(place) | ExprKind::Assign { target: place, .. } => self.access(place),
            ExprKind::Lambda(lambda) => return lambda.captures.walk(self),
            _ => {}
        }
        expr.walk(self);
    }

    fn place(&mut self, place: &'a Place) {
        if let PlaceKind::Variable(variable) = place.kind
            && self.seen.insert(variable)
        {
            self.named.push(variable);
        }
        place.walk(self);
    }
}

/// Where jumps may arrive in some statements.
#[derive(Default)]
pub struct Arrivals {
    pub labels: FxHashSet<SymbolId>,
    /// There is a case whose switch lies outside.
    has_case: bool,
    switches: u32,
}

impl Arrivals {
    pub fn of(statements: &[Stmt]) -> Self {
        let mut arrivals = Self::default();
        statements.iter().for_each(|stmt| arrivals.stmt(stmt));
        arrivals
    }

    pub fn any(&self) -> bool {
        self.has_case || !self.labels.is_empty()
    }
}

impl<'a> Visitor<'a> for Arrivals {
    fn stmt(&mut self, stmt: &'a Stmt) {
        match stmt.kind {
            StmtKind::Label(label) => _ = self.labels.insert(label),
            StmtKind::Case { .. } | StmtKind::Default => self.has_case |= self.switches == 0,
            _ => {}
        }
        let is_switch = u32::from(matches!(stmt.kind, StmtKind::Switch { .. }));
        self.switches += is_switch;
        stmt.walk(self);
        self.switches -= is_switch;
    }
}

/// Each variable that a loop iterates over, with its counter. What only an inner loop steps is no counter of this one.
pub fn iterated(types: &TypeTable, repetition: &Loop) -> Vec<(SymbolId, SymbolId)> {
    let mut scan =
        Iterated { types, stepped: Vec::new(), found: Vec::new(), indexed: None, depth: 0, mentions: Vec::new() };
    repetition.walk(&mut scan);
    let Iterated { stepped, mut found, mentions, .. } = scan;
    found.extend(mentions.into_iter().filter(|(_, counter)| stepped.contains(counter)));
    let mut seen = FxHashSet::default();
    found.retain(|(variable, _)| seen.insert(*variable));
    found
}

struct Iterated<'a> {
    types: &'a TypeTable,
    stepped: Vec<SymbolId>,
    found: Vec<(SymbolId, SymbolId)>,
    /// The variable whose index is being read.
    indexed: Option<SymbolId>,
    /// How many inner loops lie around.
    depth: u32,
    mentions: Vec<(SymbolId, SymbolId)>,
}

impl<'a> Visitor<'a> for Iterated<'_> {
    fn stmt(&mut self, stmt: &'a Stmt) {
        let is_loop = u32::from(matches!(stmt.kind, StmtKind::Loop(_)));
        self.depth += is_loop;
        stmt.walk(self);
        self.depth -= is_loop;
    }

    fn expr(&mut self, expr: &'a Expr) {
        let stepped = match &expr.kind {
            ExprKind::Update(update) => Some(&update.target),
            ExprKind::Assign { target, value } => match &value.kind {
                ExprKind::IntegerOp { left: start, .. } | ExprKind::PointerOffset { pointer: start, .. } => {
                    Some(&**target).filter(|target| passed(start) == owner(target))
                }
                _ => None,
            },
            _ => None,
        };
        if let Some(&Place { kind: PlaceKind::Variable(variable), ty, .. }) = stepped.filter(|_| self.depth == 0) {
            self.stepped.push(variable);
            self.found.extend(self.types.pointee(ty).map(|_| (variable, variable)));
        }
        expr.walk(self);
    }

    fn place(&mut self, place: &'a Place) {
        let outer = self.indexed;
        match &place.kind {
            PlaceKind::Variable(counter) => return self.mentions.extend(outer.map(|indexed| (indexed, *counter))),
            PlaceKind::Element(array, _) => self.place(array),
            PlaceKind::Deref { pointer: Expr { kind: ExprKind::PointerOffset { pointer, .. }, .. }, .. } => {
                self.expr(pointer)
            }
            _ => return place.walk(self),
        }
        self.indexed = root(place);
        index_of(place).into_iter().for_each(|index| self.expr(index));
        self.indexed = outer;
    }
}
