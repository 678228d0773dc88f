//! Makes nodes at the current location, each with its value if it has one.

use typeart_asr::*;

use crate::Importer;
use crate::clang::setting;

impl Importer {
    pub(crate) fn make(&self, kind: ExprKind, ty: TypeId) -> Expr {
        Expr { value: fold::value(&self.unit.types, &self.unit.symbols, &kind, ty), ..Expr::new(kind, ty, self.here) }
    }

    pub(crate) fn integer(&self, value: i128, ty: TypeId) -> Expr {
        Expr::integer(self.unit.types.integer(ty).map_or(value, |integer| integer.wrap(value)), ty, self.here)
    }

    /// Of any scalar, complex or vector type.
    pub(crate) fn zero(&self, ty: TypeId) -> Expr {
        match self.unit.types[ty] {
            Type::Real(_) => Expr::literal(Constant::real(0.0), ty, self.here),
            Type::Complex(part) => self.complex(self.zero(part), self.zero(part), ty),
            Type::Vector { element, length } => {
                self.make(ExprKind::VectorOf(vec![self.zero(element); length as usize]), ty)
            }
            _ => self.integer(0, ty),
        }
    }

    pub(crate) fn complex(&self, real: Expr, imaginary: Expr, ty: TypeId) -> Expr {
        self.make(ExprKind::ComplexOf(Box::new(real), Box::new(imaginary)), ty)
    }

    pub(crate) fn variable(&self, symbol: SymbolId) -> Place {
        Place::variable(&self.unit.symbols, symbol, self.here)
    }

    pub(crate) fn load(&self, place: Place) -> Expr {
        place.load(&self.unit.types)
    }

    /// Where a value can be taken apart.
    pub(crate) fn temporary(&self, value: Expr) -> Place {
        match value.kind {
            ExprKind::Load(place) if !place.volatile && place.ty == value.ty => *place,
            _ => self.copy_of(value),
        }
    }

    pub(crate) fn copy_of(&self, value: Expr) -> Place {
        let ty = value.ty;
        Place::new(PlaceKind::Temporary(value), ty, self.here)
    }

    /// An expression that gives this value as often as it is cloned, once `block` has run.
    pub(crate) fn keep(&mut self, block: &mut Block, value: Expr) -> Expr {
        match value.value {
            Some(constant) => Expr::literal(constant, value.ty, value.location),
            None => block.keep(&mut self.unit.symbols, "kept", value),
        }
    }

    /// `result`, after what [`Self::keep`] has put into `block`.
    pub(crate) fn finish(&self, block: Block, result: Expr) -> Expr {
        if block.statements.is_empty() { result } else { result.after(block) }
    }

    pub(crate) fn sequence(&self, first: Expr, second: Expr) -> Expr {
        let ty = second.ty;
        self.make(ExprKind::Sequence(Box::new(first), Box::new(second)), ty)
    }

    pub(crate) fn choose(&self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        let ty = then.ty;
        let [condition, then, otherwise] = [condition, then, otherwise].map(Box::new);
        self.make(ExprKind::Conditional { condition, then, otherwise }, ty)
    }

    pub(crate) fn not(&self, operand: Expr) -> Expr {
        self.make(ExprKind::Not(Box::new(operand)), self.common.bool)
    }

    pub(crate) fn and(&self, left: Expr, right: Expr) -> Expr {
        self.make(ExprKind::And(Box::new(left), Box::new(right)), self.common.bool)
    }

    pub(crate) fn or(&self, left: Expr, right: Expr) -> Expr {
        self.make(ExprKind::Or(Box::new(left), Box::new(right)), self.common.bool)
    }

    /// Of two scalars of one type.
    pub(crate) fn compare(&self, relation: Relation, left: Expr, right: Expr) -> Expr {
        self.compare_as(relation, left, right, self.common.bool)
    }

    pub(crate) fn compare_as(&self, relation: Relation, left: Expr, right: Expr, ty: TypeId) -> Expr {
        let comparison = match self.unit.types[self.unit.types.lane(left.ty)] {
            Type::Real(_) => ExprKind::RealCompare,
            Type::Pointer(_) => ExprKind::PointerCompare,
            _ => ExprKind::IntegerCompare,
        };
        self.make(comparison(relation, Box::new(left), Box::new(right)), ty)
    }

    /// What C says of a sum, difference, product or negation that does not fit this type.
    pub(crate) fn overflow_of(&self, ty: TypeId) -> Overflow {
        let is_signed = self.unit.types.integer(ty).is_some_and(IntegerType::is_signed);
        if is_signed && !setting::signed_overflow_wraps() { Overflow::Undefined } else { Overflow::Wraps }
    }

    pub(crate) fn integer_op(&self, operator: IntegerOperator, left: Expr, right: Expr, overflow: Overflow) -> Expr {
        let ty = left.ty;
        self.make(
            ExprKind::IntegerOp { operator, left: Box::new(left), right: Box::new(right), overflow, checks: None },
            ty,
        )
    }

    pub(crate) fn wrapping(&self, operator: IntegerOperator, left: Expr, right: Expr) -> Expr {
        self.integer_op(operator, left, right, Overflow::Wraps)
    }

    pub(crate) fn complement(&self, operand: Expr) -> Expr {
        self.integer_unary(IntegerUnaryOperator::Complement, operand, Overflow::Wraps)
    }

    /// Of an integer, a real or a vector.
    pub(crate) fn negate(&self, operand: Expr) -> Expr {
        let ty = operand.ty;
        match self.unit.types[self.unit.types.lane(ty)] {
            Type::Real(_) => self.make(ExprKind::RealNegate(Box::new(operand)), ty),
            _ => self.integer_unary(IntegerUnaryOperator::Negate, operand, self.overflow_of(ty)),
        }
    }

    fn integer_unary(&self, operator: IntegerUnaryOperator, operand: Expr, overflow: Overflow) -> Expr {
        let ty = operand.ty;
        self.make(ExprKind::IntegerUnary { operator, operand: Box::new(operand), overflow, checks: None }, ty)
    }

    pub(crate) fn offset(&self, pointer: Expr, index: Expr, backwards: bool) -> Expr {
        let ty = pointer.ty;
        self.make(ExprKind::PointerOffset { pointer: Box::new(pointer), index: Box::new(index), backwards }, ty)
    }

    pub(crate) fn intrinsic(&self, intrinsic: Intrinsic, arguments: Vec<Expr>, ty: TypeId) -> Expr {
        self.make(ExprKind::Intrinsic(intrinsic, arguments), ty)
    }
}
