//! Finds the casts whose result is passed to MPI as a count or displacement. An explicit cast is otherwise respected.
//!
//! A value is followed through variables, array elements, fields, parameters and results, and through sums and
//! products. Of a local's assignments only the last one before the use counts, so that reusing it is no false alarm.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use crate::api::mpi_procedure;
use crate::inspect::{held_element, is_pointer, unconverted};

/// Casts, known by their address in the unit.
#[derive(Default)]
pub struct CountCasts(FxHashSet<*const Expr>);

impl CountCasts {
    pub fn find(unit: &Unit) -> Self {
        let parameters =
            unit.functions.iter().map(|function| (function.symbol, &function.body.parameters[..])).collect();
        let (versions, sources) = Default::default();
        let mut scan = Scan { unit, parameters, versions, sources, function: SymbolId::default() };
        for function in &unit.functions {
            scan.function = function.symbol;
            scan.body(&function.body);
        }
        let (mut casts, mut pending) = (FxHashSet::default(), vec![Holder::Count]);
        while let Some(holder) = pending.pop() {
            match holder {
                Holder::Cast(cast) => _ = casts.insert(cast),
                _ => pending.extend(scan.sources.remove(&holder).unwrap_or_default()),
            }
        }
        Self(casts)
    }

    pub fn contains(&self, cast: &Expr) -> bool {
        self.0.contains(&std::ptr::from_ref(cast))
    }
}

/// What has a value. An array, or a pointer to integers, stands for its elements.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    /// MPI's parameters.
    Count,
    Cast(*const Expr),
    /// After so many assignments.
    Variable(SymbolId, u32),
    Field(TypeId, u32),
    Result(SymbolId),
}

struct Scan<'u> {
    unit: &'u Unit,
    parameters: FxHashMap<SymbolId, &'u [SymbolId]>,
    versions: FxHashMap<SymbolId, u32>,
    sources: FxHashMap<Holder, Vec<Holder>>,
    function: SymbolId,
}

impl Scan<'_> {
    fn variable(&self, variable: SymbolId) -> Holder {
        Holder::Variable(variable, self.versions.get(&variable).copied().unwrap_or(0))
    }

    fn holder(&self, place: &Place) -> Option<Holder> {
        match &place.kind {
            PlaceKind::Variable(variable) => Some(self.variable(*variable)),
            PlaceKind::Member(record, index) => Some(Holder::Field(record.ty, *index)),
            PlaceKind::Element(array, _) => self.holder(array),
            PlaceKind::Deref { pointer, .. } => self.elements(pointer),
            _ => None,
        }
    }

    fn elements(&self, pointer: &Expr) -> Option<Holder> {
        let types = &self.unit.types;
        let pointer = unconverted(types, pointer);
        match &pointer.kind {
            ExprKind::PointerOffset { pointer, .. } => self.elements(pointer),
            ExprKind::Load(place) | ExprKind::AddressOf(place) | ExprKind::Decay(place) => {
                types.integer(held_element(types, pointer.ty)?)?;
                self.holder(place)
            }
            _ => None,
        }
    }

    fn origins(&self, value: &Expr, origins: &mut Vec<Holder>) {
        match &value.kind {
            _ if is_pointer(&self.unit.types, value.ty) => origins.extend(self.elements(value)),
            _ if self.unit.types.integer(value.ty).is_none() => {}
            ExprKind::Load(place) => origins.extend(self.holder(place)),
            ExprKind::Call(call) => origins.extend(call.direct_callee().map(Holder::Result)),
            ExprKind::Convert(Convert { operand, .. }) | ExprKind::Reinterpret(operand) => {
                origins.push(Holder::Cast(value));
                self.origins(operand, origins);
            }
            ExprKind::Conditional { then: left, otherwise: right, .. }
            | ExprKind::IntegerOp { operator: IntegerOperator::Add | IntegerOperator::Multiply, left, right, .. } => {
                self.origins(left, origins);
                self.origins(right, origins);
            }
            _ => {}
        }
    }

    fn flow(&mut self, value: &Expr, to: Holder) {
        let mut origins = Vec::new();
        self.origins(value, &mut origins);
        if is_pointer(&self.unit.types, value.ty) {
            // What is stored through the copy is stored in the original.
            origins.iter().for_each(|origin| self.sources.entry(*origin).or_default().push(to));
        }
        self.sources.entry(to).or_default().extend(origins);
    }

    fn assign(&mut self, variable: SymbolId, value: &Expr) {
        let is_local = matches!(self.unit.symbols[variable].kind, SymbolKind::Local(_));
        let version = self.versions.get(&variable).copied().unwrap_or(0) + u32::from(is_local);
        self.flow(value, Holder::Variable(variable, version));
        self.versions.insert(variable, version);
    }

    fn initialise_elements(&mut self, array: SymbolId, parts: &[Part]) {
        for part in parts {
            if let Initialiser::Value(value) = &part.value {
                self.flow(value, self.variable(array));
            }
        }
    }

    fn call(&mut self, callee: SymbolId, arguments: &[Expr]) {
        let symbol = &self.unit.symbols[callee];
        if let Some((procedure, form)) = mpi_procedure(symbol) {
            let parameters: Vec<_> = match symbol.link_name().contains("MPI_") {
                true => procedure.c_parameters(form).collect(),
                false => procedure.fortran_parameters(form).collect(),
            };
            let counts = arguments.iter().zip(parameters).filter(|(_, parameter)| parameter.is_count_or_displacement());
            counts.for_each(|(argument, _)| self.flow(argument, Holder::Count));
        } else if let Some(parameters) = self.parameters.get(&callee).copied() {
            let pairs = arguments.iter().zip(parameters);
            pairs.for_each(|(argument, parameter)| self.flow(argument, Holder::Variable(*parameter, 0)));
        }
    }
}

impl<'u> Visitor<'u> for Scan<'u> {
    fn stmt(&mut self, stmt: &'u Stmt) {
        stmt.walk(self);
        match &stmt.kind {
            StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), .. } => self.assign(*variable, value),
            StmtKind::Declare { variable, value: Some(Initialiser::Parts { parts, .. }), .. }
                if matches!(self.unit.types[self.unit.symbols[*variable].ty], Type::Array { .. }) =>
            {
                self.initialise_elements(*variable, parts);
            }
            StmtKind::Return { value: Some(value) } => self.flow(value, Holder::Result(self.function)),
            _ => {}
        }
    }

    fn expr(&mut self, expr: &'u Expr) {
        expr.walk(self);
        match &expr.kind {
            ExprKind::Assign { target, value } => match target.kind {
                PlaceKind::Variable(variable) => self.assign(variable, value),
                _ => self.holder(target).into_iter().for_each(|holder| self.flow(value, holder)),
            },
            ExprKind::Call(call) => {
                call.direct_callee().into_iter().for_each(|callee| self.call(callee, &call.arguments))
            }
            _ => {}
        }
    }
}
