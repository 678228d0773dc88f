//! Builds the flow graph from a unit's statements and expressions.

use rustc_hash::{FxHashMap, FxHashSet};
use typeart_asr::*;

use super::graph::{Graph, Node, Step, Usage};
use super::{Reach, Sink};
use crate::Escape;
use crate::api::TargetApi;
use crate::contracts::Contracts;
use crate::inspect::{is_pointer, is_raw_pointer, overlaps};

/// The node of a pointer, the cell of a record, or nothing for a value that holds no address.
pub type Value = Option<Node>;

pub struct Builder<'u> {
    pub unit: &'u Unit,
    pub api: &'u TargetApi,
    pub contracts: &'u Contracts<'u>,
    pub graph: Graph,
    pub bodies: FxHashMap<SymbolId, &'u Body>,
    /// The address of each variable whose address is taken.
    pub addresses: FxHashMap<SymbolId, Node>,
    pub results: FxHashMap<SymbolId, Node>,
    pub sinks: Vec<Sink>,
    /// The functions that have callers which the analysis does not see.
    pub exposed: FxHashSet<SymbolId>,
    /// The result of the function or lambda that is being read.
    pub result: Node,
    cells: Vec<Option<Node>>,
    /// `Previous` and `Operand` of the innermost update.
    update: (Value, Value),
}

/// A place's own cell, and how to get its address. That leads to the whole object, since pointer arithmetic can.
struct Located {
    cell: Node,
    object: Object,
}

enum Object {
    Variable(SymbolId),
    Behind(Node),
    Temporary(Node),
}

impl<'u> Builder<'u> {
    pub fn build(unit: &'u Unit, api: &'u TargetApi, contracts: &'u Contracts) -> Self {
        let mut builder = Self {
            unit,
            api,
            contracts,
            graph: Graph::new(),
            bodies: unit.functions.iter().map(|function| (function.symbol, &function.body)).collect(),
            addresses: FxHashMap::default(),
            results: FxHashMap::default(),
            sinks: Vec::new(),
            exposed: FxHashSet::default(),
            result: Node::UNKNOWN,
            cells: vec![None; unit.symbols.len()],
            update: (None, None),
        };
        for (id, symbol) in unit.symbols.iter() {
            let Some(linking) = symbol.linking() else { continue };
            if linking.linkage.is_exported() || linking.used || linking.section.is_some() {
                builder.publish(id);
            }
            if let Some(original) = linking.alias_of {
                builder.publish(id);
                builder.publish(original);
            }
        }
        for data in &unit.data {
            builder.initialise_variable(data.symbol, &data.value);
        }
        for function in &unit.functions {
            builder.result = builder.result_of(function.symbol);
            builder.body(&function.body);
        }
        builder
    }

    /// Code outside the unit can name this static or function.
    fn publish(&mut self, symbol: SymbolId) {
        if let Some(address) = self.address_of_symbol(symbol) {
            self.escape(address, Escape::ExternalLinkage, Location::default());
        }
    }

    pub fn sink(&mut self, pointer: Node, reach: Reach) {
        self.graph.merge_targets(pointer, Node::UNKNOWN);
        self.sinks.push(Sink { node: pointer, reach, is_result: false });
    }

    fn escape(&mut self, pointer: Node, escape: Escape, location: Location) {
        self.sink(pointer, Reach::Escapes(escape, location));
    }

    /// Hands a value of any type to code that the analysis does not see.
    pub fn give_away(&mut self, value: Value, ty: TypeId, reach: Reach) {
        match value {
            Some(pointer) if is_pointer(&self.unit.types, ty) => self.sink(pointer, reach),
            Some(record) => self.graph.merge(record, Node::UNKNOWN),
            None => {}
        }
    }

    pub fn usage(&self, ty: TypeId) -> Usage {
        let types = &self.unit.types;
        let ty = types.value_type(types.flatten(ty).0);
        match types[ty] {
            Type::Void | Type::Function(_) => Usage::Unused,
            Type::Pointer(_) => Usage::Pointer,
            Type::Record(_) if overlaps(types, ty) => Usage::Mixed,
            Type::Record(_) => Usage::Record(ty),
            _ => Usage::Numbers,
        }
    }

    /// The value that a cell of this type holds.
    pub fn load(&self, cell: Node, ty: TypeId) -> Value {
        (!matches!(self.usage(ty), Usage::Unused | Usage::Numbers)).then_some(cell)
    }

    pub fn store(&mut self, value: Value, ty: TypeId, cell: Node, step: Step) {
        let usage = self.usage(ty);
        self.graph.use_as(cell, usage);
        match value {
            Some(pointer) if usage == Usage::Pointer => self.graph.connect(pointer, cell, step),
            Some(record) => self.graph.merge(record, cell),
            None => {}
        }
    }

    fn evaluate_into(&mut self, expr: &'u Expr, cell: Node) -> Value {
        let value = self.value(expr);
        self.store(value, expr.ty, cell, Step::Copy);
        value
    }

    pub fn cell(&mut self, variable: SymbolId) -> Node {
        if let Some(cell) = self.cells[variable.index()] {
            return cell;
        }
        let symbol = &self.unit.symbols[variable];
        let cell =
            if matches!(symbol.kind, SymbolKind::Local(_)) { self.graph.node() } else { self.graph.shared_node() };
        self.graph.use_as(cell, self.usage(symbol.ty));
        *self.cells[variable.index()].insert(cell)
    }

    fn address_of_symbol(&mut self, symbol: SymbolId) -> Value {
        if matches!(self.unit.symbols[symbol].kind, SymbolKind::Function(_)) {
            self.expose(symbol);
            return None;
        }
        let cell = self.cell(symbol);
        Some(*self.addresses.entry(symbol).or_insert_with(|| self.graph.pointer_to(cell)))
    }

    fn initialise_variable(&mut self, variable: SymbolId, value: &'u Initialiser) -> Node {
        let cell = self.cell(variable);
        self.initialise(cell, self.unit.symbols[variable].ty, value);
        cell
    }

    fn initialise(&mut self, cell: Node, ty: TypeId, value: &'u Initialiser) {
        self.graph.use_as(cell, self.usage(ty));
        match value {
            Initialiser::Zero | Initialiser::Bytes(_) => {}
            Initialiser::Value(expr) => _ = self.evaluate_into(expr, cell),
            Initialiser::Parts { base, parts } => {
                if let Some(base) = base {
                    self.initialise(cell, ty, base);
                }
                let types = &self.unit.types;
                let ty = types.value_type(ty);
                for Part { index, value } in parts {
                    let (cell, ty) = match (&types[ty], types.fields(ty).get(*index as usize)) {
                        (_, Some(field)) => (self.graph.field(cell, *index as u32), field.ty),
                        (Type::Array { element, .. }, _) => (cell, *element),
                        _ => (cell, ty),
                    };
                    self.initialise(cell, ty, value);
                }
            }
        }
    }

    fn locate(&mut self, place: &'u Place) -> Located {
        let located = match &place.kind {
            PlaceKind::Variable(variable) => {
                Located { cell: self.cell(*variable), object: Object::Variable(*variable) }
            }
            PlaceKind::Initialised(variable, value) => {
                Located { cell: self.initialise_variable(*variable, value), object: Object::Variable(*variable) }
            }
            PlaceKind::Deref { pointer, align: _, may_alias: _ } => {
                let pointer = self.value(pointer).unwrap_or(Node::UNKNOWN);
                Located { cell: self.graph.target(pointer), object: Object::Behind(pointer) }
            }
            PlaceKind::Member(record, index) => {
                let Located { cell, object } = self.locate(record);
                Located { cell: self.graph.field(cell, *index), object }
            }
            PlaceKind::Element(whole, index) | PlaceKind::Lane(whole, index) => {
                self.expr(index);
                self.locate(whole)
            }
            PlaceKind::RealPart(whole) | PlaceKind::ImaginaryPart(whole) => self.locate(whole),
            PlaceKind::Temporary(value) => {
                let cell = self.graph.node();
                self.evaluate_into(value, cell);
                Located { cell, object: Object::Temporary(cell) }
            }
        };
        self.graph.use_as(located.cell, self.usage(place.ty));
        located
    }

    pub fn value(&mut self, expr: &'u Expr) -> Value {
        match &expr.kind {
            ExprKind::Literal => self.literal(expr),
            ExprKind::Load(place) => {
                let cell = self.locate(place).cell;
                self.load(cell, expr.ty)
            }
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => match self.locate(place).object {
                Object::Variable(variable) => self.address_of_symbol(variable),
                Object::Behind(pointer) => Some(pointer),
                Object::Temporary(cell) => Some(self.graph.pointer_to(cell)),
            },
            ExprKind::Function(function) => self.address_of_symbol(*function),
            ExprKind::Assign { target, value } => {
                let cell = self.locate(target).cell;
                self.evaluate_into(value, cell)
            }
            ExprKind::Update(update) => self.update(update),
            ExprKind::Previous => self.update.0,
            ExprKind::Operand => self.update.1,
            ExprKind::Convert(Convert { operand, .. }) | ExprKind::Reinterpret(operand) => self.convert(operand, expr),
            ExprKind::PointerOffset { pointer, index, backwards: _ } => {
                self.expr(index);
                // An offset from null is an integer in disguise.
                self.value(pointer).or(Some(Node::UNKNOWN))
            }
            ExprKind::PointerDistance(one, other) if is_raw_pointer(&self.unit.types, one.ty) => {
                // A distance in bytes leads from one object to another, as a datatype's displacement does.
                self.give_all_away([&**one, other], Escape::CastToInteger, expr)
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                self.expr(condition);
                let either = self.graph.node();
                self.evaluate_into(then, either);
                self.evaluate_into(otherwise, either);
                self.load(either, expr.ty)
            }
            ExprKind::Sequence(first, second) => {
                self.expr(first);
                self.value(second)
            }
            ExprKind::Block { block, result } => {
                self.block(block);
                self.value(result.as_ref()?)
            }
            ExprKind::Call(call) => self.call(call, expr),
            ExprKind::Intrinsic(intrinsic, arguments) => self.intrinsic(*intrinsic, arguments, expr),
            ExprKind::Lambda(lambda) => {
                self.lambda(lambda, expr);
                None
            }
            ExprKind::Atomic(Atomic { arguments: operands, .. }) | ExprKind::Opaque(Opaque { operands, .. }) => {
                self.give_all_away(operands, Escape::Operand, expr)
            }
            ExprKind::NextArgument { list, passing: _ } => self.give_all_away([&**list], Escape::Operand, expr),
            ExprKind::SizeOf(_)
            | ExprKind::IntegerOp { .. }
            | ExprKind::IntegerUnary { .. }
            | ExprKind::RealOp { .. }
            | ExprKind::RealNegate(_)
            | ExprKind::ComplexOp { .. }
            | ExprKind::ComplexOf(..)
            | ExprKind::PointerDistance(..)
            | ExprKind::IntegerCompare(..)
            | ExprKind::RealCompare(..)
            | ExprKind::PointerCompare(..)
            | ExprKind::Not(_)
            | ExprKind::And(..)
            | ExprKind::Or(..)
            | ExprKind::VectorOf(_)
            | ExprKind::Shuffle(..) => {
                expr.walk(self);
                None
            }
        }
    }

    /// The operands escape, and the result may be anything.
    pub fn give_all_away(
        &mut self,
        operands: impl IntoIterator<Item = &'u Expr>,
        escape: Escape,
        expr: &Expr,
    ) -> Value {
        for operand in operands {
            let value = self.value(operand);
            self.give_away(value, operand.ty, Reach::Escapes(escape, expr.location));
        }
        self.load(Node::UNKNOWN, expr.ty)
    }

    fn literal(&mut self, expr: &Expr) -> Value {
        let address = match expr.value? {
            Constant::Address(symbol, _) => self.address_of_symbol(symbol)?,
            Constant::Integer(0) => return None,
            _ => return self.load(Node::UNKNOWN, expr.ty),
        };
        if is_pointer(&self.unit.types, expr.ty) {
            return Some(address);
        }
        self.escape(address, Escape::CastToInteger, expr.location);
        None
    }

    fn convert(&mut self, operand: &'u Expr, result: &Expr) -> Value {
        let types = &self.unit.types;
        let value = self.value(operand);
        match types[result.ty] {
            Type::Void | Type::Bool => None,
            Type::Pointer(_) if is_pointer(types, operand.ty) || result.integer_value() == Some(0) => value,
            _ => {
                self.give_away(value, operand.ty, Reach::Escapes(Escape::CastToInteger, result.location));
                self.load(Node::UNKNOWN, result.ty)
            }
        }
    }

    fn update(&mut self, Update { target, operand, result, yields_previous: _ }: &'u Update) -> Value {
        let operand = operand.as_ref().and_then(|operand| self.value(operand));
        let cell = self.locate(target).cell;
        let content = self.load(cell, target.ty);
        let outer = std::mem::replace(&mut self.update, (content, operand));
        self.evaluate_into(result, cell);
        self.update = outer;
        content
    }
}

impl<'u> Visitor<'u> for Builder<'u> {
    fn stmt(&mut self, stmt: &'u Stmt) {
        match &stmt.kind {
            StmtKind::Declare { variable, length, value } => {
                length.walk(self);
                if let Some(value) = value {
                    self.initialise_variable(*variable, value);
                }
            }
            StmtKind::Return { value: Some(value) } => _ = self.evaluate_into(value, self.result),
            StmtKind::TailCall(TailCall { callee, arguments }) => {
                self.give_all_away([callee].into_iter().chain(arguments), Escape::PassedToUnknownCallee, callee);
                self.graph.merge(self.result, Node::UNKNOWN);
            }
            _ => stmt.walk(self),
        }
    }

    fn expr(&mut self, expr: &'u Expr) {
        self.value(expr);
    }
}
