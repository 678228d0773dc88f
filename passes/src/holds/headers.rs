//! Telling a header from the first element of an array.
//!
//! An allocator wrapper holds its block as a `struct header *` and hands out the bytes behind that. If the whole block
//! got the header's type, a payload that is only ever held as `void *` would raise a false alarm.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use super::retyping::converted_to;
use crate::Layouts;
use crate::api::TargetApi;
use crate::edit::Editor;
use crate::inspect::{as_written, conversion_operand, is_pointer, is_raw_pointer, unconverted, variable_of};

/// What a function's pointers say about headers.
#[derive(Default)]
pub struct Headers {
    /// The variables that are given a sum, each with a constant term of it.
    sums: FxHashSet<(SymbolId, i128)>,
    /// The function hands out raw storage from the inside of a block, and does not call the target API.
    carves: bool,
}

impl Headers {
    pub fn of(function: &FunctionDefinition, editor: &Editor, api: &TargetApi) -> Self {
        let types = &*editor.types;
        let Some(signature) = types.function(editor.symbols[function.symbol].ty) else { return Self::default() };
        let may_be_slot = |ty: &TypeId| {
            is_raw_pointer(types, *ty) || types.pointee(*ty).is_some_and(|slot| is_raw_pointer(types, slot))
        };
        let can_hand_out = is_raw_pointer(types, signature.result) || signature.parameters.iter().any(may_be_slot);
        let (interior, sums) = Default::default();
        let mut scan = Scan { types, api, interior, sums, hands_out: false, calls_api: false };
        scan.body(&function.body);
        Self { sums: scan.sums, carves: can_hand_out && scan.hands_out && !scan.calls_api }
    }

    /// Whether a pointer to `element` in this function is taken for one to a header.
    pub fn may_be(&self, types: &TypeTable, element: TypeId) -> bool {
        self.carves && is_bookkeeping(types, element)
    }

    /// Whether `block` comes from a call with a size that reads `sizeof(struct header) + payload`, or that counts
    /// larger structs.
    pub fn is_sized_as_one(&self, types: &TypeTable, block: &Expr, element: TypeId) -> bool {
        let ExprKind::Call(call) = &unconverted(types, block).kind else { return false };
        let Some(bytes) = types.record(element).and(types.size_of(element)).map(i128::from) else { return false };
        // LLVM IR does not show that, so the hosted route's mark says it.
        let is_marked = types.pointee(block.ty).is_some_and(|it| types[it] == Type::Array { element, length: Some(0) });
        let is_sum = |size: &Expr| match &without_conversions(size).kind {
            ExprKind::Load(place) => variable_of(place).is_some_and(|it| self.sums.contains(&(it, bytes))),
            _ => constant_terms(size).contains(&bytes),
        };
        let is_closed = || Layouts::new(types).get(element).is_some_and(|layout| layout.open_end().is_none());
        (is_marked || call.arguments.iter().any(|size| is_sum(size) || counts_larger(types, size, bytes)))
            && is_closed()
    }
}

/// Whether a header could have this type.
pub fn is_bookkeeping(types: &TypeTable, ty: TypeId) -> bool {
    matches!(types[ty], Type::Record(_) | Type::Integer(_) | Type::Pointer(_))
}

fn counts_larger(types: &TypeTable, size: &Expr, bytes: i128) -> bool {
    match &without_conversions(size).kind {
        ExprKind::IntegerOp { operator: IntegerOperator::Multiply, left, right, .. } => {
            counts_larger(types, left, bytes) || counts_larger(types, right, bytes)
        }
        &ExprKind::SizeOf(ty) => types.record(ty).and(types.size_of(ty)).is_some_and(|it| i128::from(it) > bytes),
        _ => false,
    }
}

fn constant_terms(sum: &Expr) -> Vec<i128> {
    let ExprKind::IntegerOp { operator: IntegerOperator::Add, left, right, .. } = &without_conversions(sum).kind else {
        return Vec::new();
    };
    [left, right].into_iter().flat_map(|term| term.integer_value().into_iter().chain(constant_terms(term))).collect()
}

fn without_conversions(mut expr: &Expr) -> &Expr {
    while let Some(operand) = conversion_operand(expr) {
        expr = operand;
    }
    expr
}

/// Whether the expression moves a pointer back by a constant, as from a payload to its header.
pub fn steps_back(expr: &Expr) -> bool {
    let ExprKind::PointerOffset { index, backwards, pointer: _ } = &expr.kind else { return false };
    index.integer_value().is_some_and(|index| index != 0 && (index < 0) != *backwards)
}

struct Scan<'a> {
    types: &'a TypeTable,
    api: &'a TargetApi,
    /// The variables that have been given an interior pointer so far.
    interior: FxHashSet<SymbolId>,
    sums: FxHashSet<(SymbolId, i128)>,
    hands_out: bool,
    calls_api: bool,
}

impl Scan<'_> {
    fn is_interior(&self, pointer: &Expr) -> bool {
        if !is_pointer(self.types, pointer.ty) || pointer.value.is_some() {
            return false;
        }
        match &unconverted(self.types, pointer).kind {
            ExprKind::PointerOffset { .. } | ExprKind::Update(_) | ExprKind::Convert(_) => true,
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => variable_of(place).is_none(),
            ExprKind::Load(place) => variable_of(place).is_some_and(|variable| self.interior.contains(&variable)),
            ExprKind::Conditional { then, otherwise, condition: _ } => {
                self.is_interior(then) || self.is_interior(otherwise)
            }
            ExprKind::Block { result: Some(result), block: _ } => self.is_interior(result),
            _ => false,
        }
    }

    fn note_sum(&mut self, variable: SymbolId, value: &Expr) {
        self.sums.extend(constant_terms(value).into_iter().map(|term| (variable, term)));
    }

    fn note_store(&mut self, target: &Place, value: &Expr) {
        variable_of(target).into_iter().for_each(|variable| self.note_sum(variable, value));
        match &target.kind {
            _ if !self.is_interior(value) => {}
            PlaceKind::Variable(variable) => _ = self.interior.insert(*variable),
            // Behind a reinterpretation, a lifted unit stores to a member of any type.
            PlaceKind::Deref { pointer, .. } if !matches!(pointer.kind, ExprKind::Reinterpret(_)) => {
                self.hands_out |= is_raw_pointer(self.types, target.ty);
            }
            _ => {}
        }
    }
}

impl<'a> Visitor<'a> for Scan<'_> {
    fn stmt(&mut self, stmt: &'a Stmt) {
        stmt.walk(self);
        match &stmt.kind {
            StmtKind::Declare { variable, value: Some(Initialiser::Value(value)), length: _ } => {
                self.note_sum(*variable, value);
                self.interior.extend(self.is_interior(value).then_some(*variable));
            }
            StmtKind::Return { value: Some(value) } => {
                // A lifted function returns `void *` whatever its source says.
                let is_typed = converted_to(self.types, as_written(value)).is_some() || steps_back(as_written(value));
                self.hands_out |= is_raw_pointer(self.types, value.ty) && !is_typed && self.is_interior(value);
            }
            _ => {}
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        expr.walk(self);
        match &expr.kind {
            ExprKind::Assign { target, value } => self.note_store(target, value),
            ExprKind::Update(update) => self.note_store(&update.target, &update.result),
            ExprKind::Call(call) => self.calls_api |= self.api.is_called_by(call),
            _ => {}
        }
    }
}
