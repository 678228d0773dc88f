//! Where the pointers of one function come from. It ignores the order of statements.

use rustc_hash::FxHashMap;
use typeart_asr::*;

use crate::inspect::{
    as_written, conversion_operand, held_element, is_pointer, is_raw_pointer, outermost, points_into_variable,
};

/// A chain of assignments that runs against the order of the source is followed so far.
const MAX_ROUNDS: usize = 8;

/// What is behind a `void *` or `char *`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A constant or a variable, which has its declared type.
    Declared,
    /// A pointer to this type, converted on the spot.
    Typed(TypeId),
    /// Something that the function cannot tell: a parameter, or a typed pointer moved by bytes.
    Open,
    /// What a call has just returned.
    Returned,
    /// Exactly what a call has returned or stored, in a variable.
    Result,
    /// A raw pointer that the program keeps.
    Kept,
}

impl Source {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (same, other) if same == other => same,
            (Self::Declared, other) | (other, Self::Declared) => other,
            (Self::Returned | Self::Result | Self::Kept, _) | (_, Self::Returned | Self::Result | Self::Kept) => {
                Self::Kept
            }
            _ => Self::Open,
        }
    }

    fn moved(self) -> Self {
        match self {
            Self::Typed(_) => Self::Open,
            Self::Returned | Self::Result => Self::Kept,
            other => other,
        }
    }
}

#[derive(Clone, Default)]
struct Facts {
    source: Option<Source>,
    /// It gets a raw pointer that is converted to its type.
    is_converted: bool,
    /// See [`Provenance::is_marked`].
    is_marked: bool,
    /// The values that it is given, counting each change by `++` or through its address as many.
    definitions: u32,
    /// See [`Provenance::vector`].
    vector: Option<Vector>,
}

/// A pointer into the elements of a `std::vector`.
#[derive(Clone)]
pub struct Vector {
    /// The vector's address. Evaluating it has no effect.
    pub object: Expr,
    /// It is `v.data()`, `&v[0]` or an offset from these, as opposed to what may be a reference to one element.
    pub is_array: bool,
}

#[derive(Default)]
pub struct Provenance(FxHashMap<SymbolId, Facts>);

#[derive(Clone, Copy)]
pub struct Tables<'u> {
    pub types: &'u TypeTable,
    pub symbols: &'u Table<SymbolId, Symbol>,
}

impl Provenance {
    pub fn of(body: &Body, tables: Tables) -> Self {
        let mut scan = Scan { tables, found: Self::default(), assignments: Vec::new() };
        scan.body(body);
        let Scan { mut found, assignments, .. } = scan;
        for _ in 0..MAX_ROUNDS {
            let mut has_changed = false;
            for &(variable, value) in &assignments {
                has_changed |= found.assign(variable, value, tables);
            }
            if !has_changed {
                break;
            }
        }
        found
    }

    /// Says whether that told something new.
    fn assign(&mut self, variable: SymbolId, value: &Expr, tables: Tables) -> bool {
        let is_named =
            !matches!(tables.symbols[variable].kind, SymbolKind::Local(Local { origin: Origin::Temporary, .. }));
        let source = match self.source(value, tables) {
            Source::Typed(_) if is_named => Source::Kept,
            Source::Returned if is_named => Source::Result,
            source => source,
        };
        let is_converted = self.is_converted(value, tables);
        // A named pointer may be used where only a variable's address is still at hand.
        let vector = self.vector(value, tables).filter(|it| !is_named || is_variable_address(&it.object));
        let facts = self.0.entry(variable).or_default();
        let before = (facts.source, facts.is_converted, facts.vector.is_some());
        facts.source = Some(facts.source.map_or(source, |old| old.or(source)));
        facts.is_converted |= is_converted;
        facts.is_marked = !is_named && matches!(value.kind, ExprKind::Convert(_));
        facts.vector = vector.filter(|_| facts.definitions == 1);
        before != (facts.source, facts.is_converted, facts.vector.is_some())
    }

    fn facts(&self, place: &Place) -> Option<&Facts> {
        if let PlaceKind::Variable(variable) = place.kind { self.0.get(&variable) } else { None }
    }

    pub fn source(&self, pointer: &Expr, tables: Tables) -> Source {
        let (types, of) = (tables.types, |inner| self.source(inner, tables));
        if !is_pointer(types, pointer.ty) {
            return Source::Kept;
        }
        if points_into_variable(types, pointer) {
            return Source::Declared;
        }
        if !is_raw_pointer(types, pointer.ty) {
            let is_payload = |element: &TypeId| types.record(*element).is_some() && is_one_on(pointer);
            return held_element(types, pointer.ty).filter(|it| !is_payload(it)).map_or(Source::Open, Source::Typed);
        }
        match &pointer.kind {
            // `(void *)(header + 1)` and `(char *)header + sizeof *header` are how programs spell a payload.
            ExprKind::Convert(Convert { operand, explicit: true, .. })
                if matches!(as_written(operand).kind, ExprKind::PointerOffset { .. })
                    && types.pointee(operand.ty).is_some_and(|it| types.record(it).is_some())
                    && is_one_on(operand) =>
            {
                Source::Kept
            }
            ExprKind::Convert(Convert { operand, .. }) | ExprKind::Reinterpret(operand) => of(operand),
            ExprKind::PointerOffset { pointer, index, .. } => match of(pointer) {
                Source::Typed(header)
                    if types
                        .record(header)
                        .and(types.size_of(header))
                        .is_some_and(|it| index.integer_value() == Some(it.into())) =>
                {
                    Source::Kept
                }
                source => source.moved(),
            },
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => match &outermost(place).kind {
                PlaceKind::Deref { pointer, .. } => of(pointer).moved(),
                _ => Source::Declared,
            },
            ExprKind::Load(place) => self.loaded(place),
            ExprKind::Update(update) => self.loaded(&update.target).moved(),
            ExprKind::Assign { value, .. } | ExprKind::Sequence(_, value) => of(value),
            ExprKind::Block { result: Some(value), .. } => of(value),
            ExprKind::Conditional { then, otherwise, .. } => of(then).or(of(otherwise)),
            ExprKind::Call(call) if accessor(call, tables).is_some() => Source::Open,
            ExprKind::Call(_) | ExprKind::Intrinsic(Intrinsic::StackAllocate { .. }, _) => Source::Returned,
            _ => Source::Kept,
        }
    }

    fn loaded(&self, place: &Place) -> Source {
        self.facts(place).map_or(Source::Kept, |facts| facts.source.unwrap_or(Source::Declared))
    }

    /// In a lifted unit every argument is a `void *`. One that is a raw pointer in the source has a conversion.
    pub fn is_marked(&self, argument: &Expr) -> bool {
        match &argument.kind {
            ExprKind::Load(place) => self.facts(place).is_some_and(|facts| facts.is_marked),
            kind => matches!(kind, ExprKind::Convert(_)),
        }
    }

    /// Whether a typed pointer has been made from a raw one in this function.
    pub fn is_converted(&self, pointer: &Expr, tables: Tables) -> bool {
        match &pointer.kind {
            ExprKind::Convert(Convert { operand, .. })
                if held_element(tables.types, pointer.ty).is_some()
                    && held_element(tables.types, operand.ty).is_none() =>
            {
                !matches!(self.source(operand, tables), Source::Declared | Source::Returned)
            }
            ExprKind::Load(place) => self.facts(place).is_some_and(|facts| facts.is_converted),
            _ => same_block(pointer).is_some_and(|inner| self.is_converted(inner, tables)),
        }
    }

    /// The `std::vector` that a pointer is taken from.
    pub fn vector(&self, pointer: &Expr, tables: Tables) -> Option<Vector> {
        match &pointer.kind {
            ExprKind::Load(place) => self.facts(place)?.vector.clone(),
            ExprKind::Call(call) => {
                let (is_array, object) = (accessor(call, tables)?, call.arguments.first()?);
                // In a lifted unit, a number stands for a value that is there already.
                let again = ExprKind::Opaque(Opaque { operation: "vector".into(), operands: Vec::new() });
                let again =
                    || Some(Expr { lifted: Some(object.lifted?), ..Expr::new(again, object.ty, object.location) });
                Some(Vector { object: if is_variable_address(object) { object.clone() } else { again()? }, is_array })
            }
            _ => self.vector(same_block(pointer)?, tables),
        }
    }
}

/// Whether it reads `header + 1` or `&header[1]`. A lifted unit may count that step in bytes.
fn is_one_on(pointer: &Expr) -> bool {
    match &pointer.kind {
        ExprKind::Reinterpret(inner) => {
            matches!(&inner.kind, ExprKind::PointerOffset { index, .. } if index.value.is_some()) || is_one_on(inner)
        }
        ExprKind::PointerOffset { index, backwards, .. } => !backwards && index.integer_value() == Some(1),
        ExprKind::AddressOf(place) => matches!(&place.kind, PlaceKind::Deref { pointer, .. } if is_one_on(pointer)),
        _ => false,
    }
}

/// The pointer that this one is converted or moved from.
fn same_block(pointer: &Expr) -> Option<&Expr> {
    match &pointer.kind {
        ExprKind::PointerOffset { pointer, .. } => Some(pointer),
        ExprKind::AddressOf(place) | ExprKind::Decay(place) => match &outermost(place).kind {
            PlaceKind::Deref { pointer, .. } => Some(pointer),
            _ => None,
        },
        _ => conversion_operand(pointer),
    }
}

/// Whether this is the address of a variable or of one of its members.
fn is_variable_address(address: &Expr) -> bool {
    match &address.kind {
        ExprKind::Reinterpret(inner) => is_variable_address(inner),
        ExprKind::AddressOf(place) => crate::inspect::containers(place)
            .all(|place| matches!(place.kind, PlaceKind::Variable(_) | PlaceKind::Member(..))),
        _ => false,
    }
}

/// For a call that returns the address of an element of a `std::vector`: whether that is plainly the first.
///
/// With the standard allocator, both libstdc++ and libc++ begin a vector with the start and the end of its elements.
fn accessor(call: &Call, tables: Tables) -> Option<bool> {
    let name = tables.symbols[call.direct_callee()?].link_name();
    if name.starts_with("_ZSt4dataISt6vectorI") && name.contains("SaI") {
        return Some(true);
    }
    let name = name.strip_prefix("_ZN")?;
    let name = name.strip_prefix('K').unwrap_or(name);
    let gnu = name.strip_prefix("St6vectorI").filter(|rest| rest.contains("SaI"));
    let rest = gnu.or_else(|| name.strip_prefix("St3__16vectorI").filter(|rest| rest.contains("NS_9allocatorI")))?;
    // libc++ tags its functions with its version: `4dataB8ne220100Ev`.
    let is = |method: &str, parameters: &str| {
        let Some((_, tail)) = rest.strip_suffix(parameters).and_then(|rest| rest.rsplit_once(method)) else {
            return false;
        };
        tail.is_empty() || tail.starts_with('B') && tail.len() < 16
    };
    let is_first = || call.arguments.get(1).is_some_and(|index| index.integer_value() == Some(0));
    match () {
        // Its elements are bits.
        () if rest.starts_with('b') => None,
        () if is("E4data", "Ev") || is("E5front", "Ev") => Some(true),
        () => (is("Eix", "Em") || is("E2at", "Em")).then(is_first),
    }
}

struct Scan<'a> {
    tables: Tables<'a>,
    found: Provenance,
    assignments: Vec<(SymbolId, &'a Expr)>,
}

impl<'a> Scan<'a> {
    /// For a local pointer.
    fn facts(&mut self, variable: SymbolId) -> Option<&mut Facts> {
        let symbol = &self.tables.symbols[variable];
        let is_followed = matches!(symbol.kind, SymbolKind::Local(_)) && is_pointer(self.tables.types, symbol.ty);
        is_followed.then(|| self.found.0.entry(variable).or_default())
    }

    fn assign(&mut self, variable: SymbolId, value: &'a Expr) {
        if let Some(facts) = self.facts(variable) {
            facts.definitions += 1;
            self.assignments.push((variable, value));
        }
    }

    fn change(&mut self, variable: SymbolId, source: Source) {
        if let Some(facts) = self.facts(variable) {
            facts.definitions += 2;
            facts.source = Some(facts.source.map_or(source, |old| old.or(source)));
        }
    }
}

impl<'a> Visitor<'a> for Scan<'a> {
    fn body(&mut self, body: &'a Body) {
        body.parameters.iter().for_each(|&parameter| self.change(parameter, Source::Open));
        body.walk(self);
    }

    fn stmt(&mut self, stmt: &'a Stmt) {
        stmt.walk(self);
        if let StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), length: None } = &stmt.kind {
            self.assign(*variable, value);
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        expr.walk(self);
        let variable =
            |place: &Place| if let PlaceKind::Variable(variable) = place.kind { Some(variable) } else { None };
        match &expr.kind {
            ExprKind::Assign { target, value } if let Some(target) = variable(target) => self.assign(target, value),
            // Its own value, moved.
            ExprKind::Update(update) if let Some(target) = variable(&update.target) => self.assign(target, expr),
            ExprKind::AddressOf(place) if let Some(slot) = variable(place) => self.change(slot, Source::Result),
            _ => {}
        }
    }
}
