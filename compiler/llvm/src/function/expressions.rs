//! Expressions: the dispatch over their kinds, and those that sequence or choose.

use inkwell::basic_block::BasicBlock;
use typeart_asr::{Block, Constant, Expr, ExprKind, Place, Type, TypeId, Update};

use super::places::Slot;
use super::{Computed, FunctionLowering, UpdateValues, arithmetic};
use crate::ir::{self, Value};

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    /// The builder stands in an open block before and after.
    pub(super) fn value(&mut self, expr: &'a Expr) -> Computed<'ctx> {
        let Expr { kind, ty, location, .. } = expr;
        if let Some(constant) = expr.value {
            return Computed::Scalar(self.shared.scalar_constant(constant, *ty));
        }
        Computed::Scalar(match kind {
            ExprKind::Literal => unreachable!("the verifier found a value for each literal"),
            ExprKind::SizeOf(measured) => self.ir.integer(self.value_type(*ty), self.size(*measured).into()),
            ExprKind::Load(place) => {
                let slot = self.place(place);
                self.locate(*location);
                return self.load(slot);
            }
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => self.place(place).address.pointer,
            ExprKind::Function(symbol) => self.shared.global(*symbol).as_pointer_value().into(),
            ExprKind::Assign { target, value } => return self.assign(expr, target, value),
            ExprKind::Update(update) => return self.update(expr, update),
            ExprKind::Previous => return self.innermost_update().previous,
            ExprKind::Operand => return self.innermost_update().operand,
            ExprKind::Convert(convert) => return self.convert(expr, convert),
            ExprKind::Reinterpret(operand) => self.reinterpret(operand, *ty),
            ExprKind::IntegerOp { operator, left, right, overflow, checks } => {
                self.integer_operation(expr, *operator, [left, right], *overflow, checks.as_deref())
            }
            ExprKind::IntegerUnary { operator, operand, overflow, checks } => {
                self.integer_unary(expr, *operator, operand, *overflow, checks.as_deref())
            }
            ExprKind::RealOp { operator, left, right } => {
                let [left, right] = self.operands(expr, [left, right]);
                self.real_operation(*operator, left, right)
            }
            ExprKind::RealNegate(operand) => {
                let [operand] = self.operands(expr, [operand]);
                self.negate_real(operand)
            }
            ExprKind::ComplexOp { operator, left, right } => {
                return self.complex_operation(expr, *operator, left, right);
            }
            ExprKind::ComplexOf(real, imaginary) => {
                return Computed::Complex(self.scalar(real), self.scalar(imaginary));
            }
            ExprKind::PointerOffset { pointer, index, backwards } => {
                self.pointer_offset(expr, pointer, index, *backwards)
            }
            ExprKind::PointerDistance(left, right) => self.pointer_distance(expr, left, right),
            ExprKind::IntegerCompare(relation, left, right)
            | ExprKind::RealCompare(relation, left, right)
            | ExprKind::PointerCompare(relation, left, right) => self.comparison(expr, *relation, left, right),
            ExprKind::Not(operand) => self.ir.not(self.scalar(operand)),
            ExprKind::And(left, right) => self.short_circuit(left, right, false),
            ExprKind::Or(left, right) => self.short_circuit(left, right, true),
            ExprKind::Conditional { condition, then, otherwise } if !self.is_record(*ty) => {
                return self.conditional(condition, then, otherwise);
            }
            ExprKind::Sequence(first, second) => {
                self.discard(first);
                return self.value(second);
            }
            ExprKind::Block { block, result } if !self.is_record(*ty) => {
                return self.block_value(block, result.as_deref());
            }
            ExprKind::Conditional { .. } | ExprKind::Block { .. } => return self.owned(expr),
            ExprKind::Call(call) => return self.call(expr, call, None),
            ExprKind::Intrinsic(intrinsic, arguments) => return self.intrinsic(expr, *intrinsic, arguments),
            ExprKind::Atomic(atomic) => return self.atomic(expr, atomic),
            ExprKind::NextArgument { list, passing } => return self.next_argument(expr, list, passing),
            ExprKind::VectorOf(lanes) => self.vector_of(lanes, *ty),
            ExprKind::Shuffle(first, second, picks) => {
                let [first, second] = self.operands(expr, [first, second]);
                self.ir.shuffle(first, second, picks.iter().copied())
            }
            ExprKind::Lambda(_) => return self.refuse(expr, "a lambda before closure conversion"),
            ExprKind::Opaque(_) => return self.refuse(expr, "an operation that was lifted from LLVM IR"),
        })
    }

    pub(super) fn scalar(&mut self, expr: &'a Expr) -> Value<'ctx> {
        self.value(expr).scalar()
    }

    /// Evaluates scalars in order, and moves on to the location of the operation.
    pub(super) fn operands<const N: usize>(&mut self, operation: &Expr, operands: [&'a Expr; N]) -> [Value<'ctx>; N] {
        let values = operands.map(|operand| self.scalar(operand));
        self.locate(operation.location);
        values
    }

    /// Evaluates for the effects alone.
    pub(super) fn discard(&mut self, expr: &'a Expr) {
        if let Computed::Record(slot) = self.value(expr)
            && slot.address.volatile
        {
            self.copied(slot);
        }
    }

    /// The value, in a form that evaluating other expressions cannot change.
    pub(super) fn owned(&mut self, expr: &'a Expr) -> Computed<'ctx> {
        if !self.is_record(expr.ty) {
            return self.value(expr);
        }
        let slot = self.temporary(expr.ty, 1);
        self.evaluate_into(expr, slot);
        Computed::Record(slot)
    }

    pub(super) fn copied(&mut self, record: Slot<'ctx>) -> Computed<'ctx> {
        let copy = self.temporary(record.ty, 1);
        self.store(copy, Computed::Record(record))
    }

    /// Stores a value in an object that holds none yet, so that a record can be made in place.
    pub(super) fn evaluate_into(&mut self, expr: &'a Expr, target: Slot<'ctx>) {
        match &expr.kind {
            ExprKind::Call(call) if self.is_record(expr.ty) => _ = self.call(expr, call, Some(target)),
            ExprKind::Conditional { condition, then, otherwise } if self.is_record(expr.ty) => {
                self.either(condition, [then, otherwise], |this, arm| this.evaluate_into(arm, target));
            }
            ExprKind::Block { block, result: Some(result) } if self.is_record(expr.ty) => {
                self.block_expression(block, |this| this.evaluate_into(result, target));
            }
            _ => {
                let location = self.location;
                let value = self.value(expr);
                self.locate(location);
                self.store(target, value);
            }
        }
    }

    pub(super) fn is_record(&self, ty: TypeId) -> bool {
        matches!(self.types[ty], Type::Record(_))
    }

    /// Notes that the expression cannot be lowered, and gives some value of its type.
    pub(super) fn refuse(&mut self, expr: &Expr, what: &str) -> Computed<'ctx> {
        self.shared.refuse(expr.location, what);
        self.indeterminate(expr.ty)
    }

    pub(super) fn indeterminate(&mut self, ty: TypeId) -> Computed<'ctx> {
        if self.types[ty] == Type::Void { Computed::Nothing } else { self.load(self.scratch(ty)) }
    }

    fn assign(&mut self, expr: &Expr, target: &'a Place, value: &'a Expr) -> Computed<'ctx> {
        let (slot, value) = if self.is_record(expr.ty) {
            (self.place(target), self.value(value))
        } else {
            let value = self.value(value);
            (self.place(target), value)
        };
        self.locate(expr.location);
        self.store(slot, value)
    }

    fn update(&mut self, expr: &Expr, update: &'a Update) -> Computed<'ctx> {
        let operand = update.operand.as_ref().map_or(Computed::Nothing, |operand| self.owned(operand));
        let slot = self.place(&update.target);
        self.locate(expr.location);
        if matches!(self.types[slot.ty], Type::Atomic(_)) {
            return self.update_atomic(slot, update, operand);
        }
        let previous = match self.load(slot) {
            Computed::Record(record) => self.copied(record),
            value => value,
        };
        let result = self.update_result(&update.result, UpdateValues { previous, operand });
        self.locate(expr.location);
        let stored = self.store(slot, result);
        if let (Computed::Scalar(operand), true) = (operand, self.updates.is_empty()) {
            arithmetic::drop_if_fused(operand);
        }
        if update.yields_previous { previous } else { stored }
    }

    pub(super) fn update_result(&mut self, result: &'a Expr, values: UpdateValues<'ctx>) -> Computed<'ctx> {
        self.updates.push(values);
        let result = self.value(result);
        self.updates.pop();
        result
    }

    fn innermost_update(&self) -> UpdateValues<'ctx> {
        *self.updates.last().expect("the verifier found an update around this")
    }

    /// C's conditions are integers, so many a `bool` is converted there and back.
    pub(super) fn bare_condition(&self, mut condition: &'a Expr) -> &'a Expr {
        while let (None, ExprKind::Convert(outer)) = (condition.value, &condition.kind)
            && let ExprKind::Convert(inner) = &outer.operand.kind
            && self.types[inner.operand.ty] == Type::Bool
            && inner.checks.is_none()
        {
            condition = &inner.operand;
        }
        condition
    }

    /// `decisive` is the value of `left` that is also the result.
    fn short_circuit(&mut self, left: &'a Expr, right: &'a Expr, decisive: bool) -> Value<'ctx> {
        let (undecided, end) = (self.flow.new_block("undecided"), self.flow.new_block("decided"));
        if decisive {
            self.test(left, end, undecided)
        } else {
            self.test(left, undecided, end)
        }
        let decided = self.ir.i1(decisive);
        let mut incoming: Vec<_> = ir::predecessors(end).map(|block| (decided, block)).collect();
        if self.flow.enter(undecided) {
            incoming.push((self.scalar(right), self.ir.current_block()));
        }
        self.flow.start(end);
        self.merged(incoming)
    }

    fn conditional(&mut self, condition: &'a Expr, then: &'a Expr, otherwise: &'a Expr) -> Computed<'ctx> {
        let is_plain =
            |arm: &Expr| matches!(arm.value, Some(Constant::Integer(_) | Constant::Real(_) | Constant::Address(..)));
        if is_plain(then) && is_plain(otherwise) && condition.value.is_none() {
            let [condition, then, otherwise] = [condition, then, otherwise].map(|operand| self.scalar(operand));
            return Computed::Scalar(self.ir.select(condition, then, otherwise));
        }
        let arms = self.either(condition, [then, otherwise], Self::value);
        let part = |pick: fn(Computed<'ctx>) -> Option<Value<'ctx>>| {
            arms.iter()
                .map(|&(value, block)| Some((pick(value)?, block)))
                .collect::<Option<Vec<_>>>()
                .map(|it| self.merged(it))
        };
        let first = part(|value| match value {
            Computed::Scalar(first) | Computed::Complex(first, _) => Some(first),
            _ => None,
        });
        match (first, part(|value| if let Computed::Complex(_, second) = value { Some(second) } else { None })) {
            (Some(real), Some(imaginary)) => Computed::Complex(real, imaginary),
            (Some(value), None) => Computed::Scalar(value),
            (None, _) => Computed::Nothing,
        }
    }

    /// Lowers the arms that the condition can pick, at least one. Gives what each yields, and the block it ends in.
    fn either<T>(
        &mut self,
        condition: &'a Expr,
        arms: [&'a Expr; 2],
        mut lower: impl FnMut(&mut Self, &'a Expr) -> T,
    ) -> Vec<(T, BasicBlock<'ctx>)> {
        let (starts, end) = (["true", "false"].map(|name| self.flow.new_block(name)), self.flow.new_block("chosen"));
        self.test(condition, starts[0], starts[1]);
        let mut results = Vec::new();
        for (start, arm) in starts.into_iter().zip(arms) {
            if self.flow.enter(start) {
                results.push((lower(self, arm), self.ir.current_block()));
                self.flow.go(end);
            }
        }
        self.flow.start(end);
        results
    }

    /// At the start of a block: the value that came with the predecessor.
    pub(super) fn merged(&self, incoming: Vec<(Value<'ctx>, BasicBlock<'ctx>)>) -> Value<'ctx> {
        match incoming[..] {
            [(only, _)] => only,
            _ => self.fast(self.ir.phi(incoming[0].0.get_type(), incoming)),
        }
    }

    fn block_value(&mut self, block: &'a Block, result: Option<&'a Expr>) -> Computed<'ctx> {
        let value = self.block_expression(block, |this| result.map_or(Computed::Nothing, |result| this.value(result)));
        match (value, result) {
            // A product must not be fused with a sum outside the block.
            (Computed::Scalar(real), Some(result))
                if matches!(self.types[self.types.lane(result.ty)], Type::Real(_)) =>
            {
                let slot = self.scratch(result.ty);
                self.store_scalar(slot, real);
                self.load(slot)
            }
            _ => value,
        }
    }

    fn block_expression<T>(&mut self, block: &'a Block, result: impl FnOnce(&mut Self) -> T) -> T {
        // No jump enters from outside, so a label inside says nothing about later declarations.
        let follows_label = self.follows_label;
        let value = self.block_then(block, |this| {
            this.flow.keep_open();
            result(this)
        });
        self.follows_label = follows_label;
        value
    }

    fn vector_of(&mut self, lanes: &'a [Expr], ty: TypeId) -> Value<'ctx> {
        let ir = self.ir;
        (0..).zip(lanes).fold(ir.poison(self.value_type(ty)), |vector, (index, lane)| {
            ir.with_lane(vector, ir.i32(index), self.scalar(lane))
        })
    }
}
