//! Unary, binary and assignment operators.

use typeart_asr::*;

use crate::clang::{CType, Node};
use crate::variable_arrays::is_variable_array;
use crate::{Imported, Importer};

impl Importer {
    pub(crate) fn binary(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let [left, right] = self.children(node)?;
        let operator = node.operation();
        if let Some(relation) = relation(operator) {
            let (left, right) = (self.value(left)?, self.value(right)?);
            return Ok(self.comparison(relation, left, right, ty));
        }
        match operator {
            "," => {
                let (first, second) = (self.effects_of(left)?, self.value(right)?);
                Ok(self.sequence(first, second))
            }
            "=" => {
                let target = self.place(left)?;
                let value = self.value_as(right, self.unit.types.value_type(target.ty))?;
                Ok(Expr { location: self.here, ..target.assign(value) })
            }
            "&&" | "||" => {
                let (left, right) = (self.condition(left)?, self.condition(right)?);
                Ok(if operator == "&&" { self.and(left, right) } else { self.or(left, right) })
            }
            _ if is_pointer(left.ty()) || is_pointer(right.ty()) => self.pointer_arithmetic(operator, left, right),
            _ if node.ty().has_excess_precision() => {
                self.with_excess_precision(node).map(|wide| self.narrowed(wide, ty))
            }
            _ => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.arithmetic(operator, left, right, ty)
            }
        }
    }

    pub(crate) fn unary(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let [operand] = self.children(node)?;
        match node.operation() {
            "&" => self.address_of(node, operand, ty),
            "++" | "--" => self.increment(node, operand),
            "!" => self.condition(operand).map(|condition| self.not(condition)),
            "-" | "+" if node.ty().has_excess_precision() => {
                self.with_excess_precision(node).map(|wide| self.narrowed(wide, ty))
            }
            "+" => self.value(operand),
            operator @ ("-" | "~") => self.value(operand).map(|value| self.sign_change(operator, value)),
            "__imag" => self.effects_of(operand).map(|effects| self.sequence(effects, self.zero(ty))),
            other => self.gap(format!("the operator `{other}`")),
        }
    }

    /// `-` or `~`, which conjugates a complex number.
    pub(crate) fn sign_change(&mut self, operator: &str, value: Expr) -> Expr {
        let ty = value.ty;
        if !matches!(self.unit.types[ty], Type::Complex(_)) {
            return if operator == "-" { self.negate(value) } else { self.complement(value) };
        }
        let mut block = Block::default();
        let [real, imaginary] = self.complex_parts(&mut block, value);
        let real = if operator == "-" { self.negate(real) } else { real };
        self.finish(block, self.complex(real, self.negate(imaginary), ty))
    }

    fn address_of(&mut self, node: Node, operand: Node, ty: TypeId) -> Imported<Expr> {
        if operand.ty().kind().starts_with("Function") {
            return self.value(operand);
        }
        if is_variable_array(operand.ty()) {
            return self.decay(operand);
        }
        let place = self.place(operand)?;
        // `&((struct s *)0)->member` is a number, and not an address inside no object.
        if starts_from_number(&place)
            && let Some(number) = self.folded(node, ty)?
        {
            return Ok(number);
        }
        Ok(self.address(place))
    }

    /// Both operands have been converted as C prescribes; but for a shift's amount, and a real beside a complex number.
    fn arithmetic(&mut self, operator: &str, left: Expr, right: Expr, ty: TypeId) -> Imported<Expr> {
        let is_scalar_shift = matches!(operator, "<<" | ">>") && self.unit.types.integer(ty).is_some();
        let types = &self.unit.types;
        match (types[types.lane(ty)].clone(), real_operator(operator), integer_operator(operator)) {
            (Type::Complex(part), Some(operator), _) => {
                let [left, right] = [left, right].map(|operand| {
                    let is_complex = matches!(self.unit.types[operand.ty], Type::Complex(_));
                    let stays_real = !is_complex && matches!(self.unit.types[part], Type::Real(_));
                    Box::new(self.convert(operand, if stays_real { part } else { ty }))
                });
                Ok(self.make(ExprKind::ComplexOp { operator, left, right }, ty))
            }
            (Type::Real(_), Some(operator), _) => {
                let [left, right] = [left, right].map(|operand| Box::new(self.convert(operand, ty)));
                Ok(self.make(ExprKind::RealOp { operator, left, right }, ty))
            }
            (Type::Integer(_), _, Some(integer_operator)) => {
                let left = self.convert(left, ty);
                let right = match self.unit.types[right.ty] {
                    Type::Integer(_) if is_scalar_shift => right,
                    Type::Vector { .. } if matches!(operator, "<<" | ">>") => self.convert_lanes(right, ty),
                    _ => self.convert(right, ty),
                };
                let overflow = if matches!(operator, "+" | "-" | "*") { self.overflow_of(ty) } else { Overflow::Wraps };
                Ok(self.integer_op(integer_operator, left, right, overflow))
            }
            _ => self.gap(format!("the operator `{operator}` on this type")),
        }
    }

    /// Without hardware for it, `_Float16` arithmetic is done in `float` and rounded once, at the end.
    fn with_excess_precision(&mut self, node: Node) -> Imported<Expr> {
        let node = node.bare();
        let narrow = self.value_type(node.ty())?;
        let ty = self.widened(narrow);
        self.at(node.position(), |this| match (node.kind(), node.operation(), node.children().as_slice()) {
            ("BinaryOperator", operator @ ("+" | "-" | "*" | "/"), &[left, right]) => {
                let (left, right) = (this.with_excess_precision(left)?, this.with_excess_precision(right)?);
                this.arithmetic(operator, left, right, ty)
            }
            ("UnaryOperator", "+", &[operand]) => this.with_excess_precision(operand),
            ("UnaryOperator", "-", &[operand]) => {
                this.with_excess_precision(operand).map(|value| this.sign_change("-", value))
            }
            _ => this.value(node).map(|value| this.widen(value)),
        })
    }

    fn widened(&mut self, ty: TypeId) -> TypeId {
        let wide = match self.unit.types[ty] {
            Type::Real(RealFormat::Half | RealFormat::BrainFloat) => Type::Real(RealFormat::Single),
            Type::Complex(part) => Type::Complex(self.widened(part)),
            Type::Vector { element, length } => Type::Vector { element: self.widened(element), length },
            _ => return ty,
        };
        self.unit.types.intern(wide)
    }

    fn widen(&mut self, value: Expr) -> Expr {
        let ty = self.widened(value.ty);
        self.convert_lanes(value, ty)
    }

    /// Like [`Self::convert`], but a vector keeps its values instead of its bytes.
    pub(crate) fn convert_lanes(&mut self, value: Expr, ty: TypeId) -> Expr {
        match (&self.unit.types[value.ty], &self.unit.types[ty]) {
            (Type::Vector { .. }, Type::Vector { .. }) if value.ty != ty => {
                self.make(ExprKind::Convert(Convert { operand: Box::new(value), explicit: true, checks: None }), ty)
            }
            _ => self.convert(value, ty),
        }
    }

    fn comparison(&mut self, relation: Relation, left: Expr, right: Expr, ty: TypeId) -> Expr {
        let types = &self.unit.types;
        match (&types[left.ty], &types[right.ty]) {
            (Type::Complex(_), _) | (_, Type::Complex(_)) => {
                let mut block = Block::default();
                let [left_real, left_imaginary] = self.complex_parts(&mut block, left);
                let [right_real, right_imaginary] = self.complex_parts(&mut block, right);
                let real = self.comparison(Relation::Equal, left_real, right_real, ty);
                let imaginary = self.comparison(Relation::Equal, left_imaginary, right_imaginary, ty);
                let equal = self.and(real, imaginary);
                self.finish(block, if relation == Relation::Equal { equal } else { self.not(equal) })
            }
            (Type::Vector { .. }, _) => {
                let right = self.convert(right, left.ty);
                self.compare_as(relation, left, right, ty)
            }
            _ => {
                let right = self.force(right, left.ty);
                self.compare(relation, left, right)
            }
        }
    }

    fn pointer_arithmetic(&mut self, operator: &str, left: Node, right: Node) -> Imported<Expr> {
        if is_pointer(left.ty()) && is_pointer(right.ty()) {
            let pointer = self.value(left)?;
            let other = self.value(right)?;
            let other = self.force(other, pointer.ty);
            let distance = self.make(ExprKind::PointerDistance(Box::new(pointer), Box::new(other)), self.common.long);
            return Ok(match self.element_count(self.inner(left.ty())?)? {
                Some(count) => {
                    let count = self.force(count, self.common.long);
                    self.wrapping(IntegerOperator::Divide, distance, count)
                }
                None => distance,
            });
        }
        let (pointer, index) = if is_pointer(left.ty()) { (left, right) } else { (right, left) };
        let pointee = self.inner(pointer.ty())?;
        let (pointer, index) = (self.value(pointer)?, self.index(index)?);
        // `(char *)0 + n` is how GNU C makes a pointer of a number.
        if pointer.integer_value() == Some(0) && operator == "+" && (pointee.size() == 1 || pointee.kind() == "Void") {
            return Ok(self.force(index, pointer.ty));
        }
        self.scaled_index(index, pointee).map(|index| self.offset(pointer, index, operator == "-"))
    }

    pub(crate) fn compound_assignment(&mut self, node: Node) -> Imported<Expr> {
        let [left, right] = self.children(node)?;
        let operator = node.operation().trim_end_matches('=');
        let computation = node.computation_type();
        let excess = computation.has_excess_precision();
        let value = match (is_pointer(computation), excess) {
            (true, _) => self.index(right)?,
            (false, true) => self.with_excess_precision(right)?,
            (false, false) => self.value(right)?,
        };
        // A constant stands in the operation itself, where passes can see it.
        let (operand, value) = match value.value {
            Some(_) => (None, value),
            None => {
                let placeholder = self.make(ExprKind::Operand, value.ty);
                (Some(value), placeholder)
            }
        };
        let mut ty = self.value_type(computation)?;
        if excess {
            ty = self.widened(ty);
        }
        self.update(left, operand, false, |this, previous| {
            let previous = if excess { this.widen(previous) } else { previous };
            this.step(operator, previous, value, ty, left.ty())
        })
    }

    fn increment(&mut self, node: Node, target: Node) -> Imported<Expr> {
        let operator = &node.operation()[..1];
        self.update(target, None, node.is_postfix(), |this, previous| {
            let is_promoted = |it: IntegerType| it.bits < 32 && it.flavour != IntegerFlavour::BitPrecise;
            let is_narrow =
                previous.ty == this.common.bool || this.unit.types.integer(previous.ty).is_some_and(is_promoted);
            let ty = if is_narrow { this.common.int } else { previous.ty };
            this.step(operator, previous, this.integer(1, this.common.int), ty, target.ty())
        })
    }

    /// `previous OP value`, computed in `ty`, for a target of the type `written`.
    fn step(&mut self, operator: &str, previous: Expr, value: Expr, ty: TypeId, written: CType) -> Imported<Expr> {
        if self.unit.types.pointee(previous.ty).is_none() {
            return self.arithmetic(operator, previous, value, ty);
        }
        let pointer = if written.kind() == "Atomic" { self.inner(written)? } else { written };
        let index = self.scaled_index(value, self.inner(pointer)?)?;
        Ok(self.offset(previous, index, operator == "-"))
    }

    fn update(
        &mut self,
        target: Node,
        operand: Option<Expr>,
        yields_previous: bool,
        combine: impl FnOnce(&mut Self, Expr) -> Imported<Expr>,
    ) -> Imported<Expr> {
        let target = self.place(target)?;
        let ty = self.unit.types.value_type(target.ty);
        let result = combine(self, self.make(ExprKind::Previous, ty))?;
        let result = self.narrowed(result, ty);
        Ok(self.make(ExprKind::Update(Box::new(Update { target, operand, result, yields_previous })), ty))
    }

    /// Back from the type that it was computed in.
    fn narrowed(&mut self, value: Expr, ty: TypeId) -> Expr {
        if self.unit.types.size_of(value.ty) == self.unit.types.size_of(ty) {
            self.convert(value, ty)
        } else {
            self.convert_lanes(value, ty)
        }
    }
}

fn is_pointer(ty: CType) -> bool {
    ty.kind() == "Pointer"
}

fn starts_from_number(mut place: &Place) -> bool {
    while let PlaceKind::Member(whole, _) | PlaceKind::Element(whole, _) = &place.kind {
        place = whole;
    }
    matches!(&place.kind, PlaceKind::Deref { pointer, .. } if pointer.integer_value().is_some())
}

fn relation(operator: &str) -> Option<Relation> {
    Some(match operator {
        "==" => Relation::Equal,
        "!=" => Relation::NotEqual,
        "<" => Relation::Less,
        "<=" => Relation::LessOrEqual,
        ">" => Relation::Greater,
        ">=" => Relation::GreaterOrEqual,
        _ => return None,
    })
}

fn real_operator(operator: &str) -> Option<RealOperator> {
    Some(match operator {
        "+" => RealOperator::Add,
        "-" => RealOperator::Subtract,
        "*" => RealOperator::Multiply,
        "/" => RealOperator::Divide,
        _ => return None,
    })
}

fn integer_operator(operator: &str) -> Option<IntegerOperator> {
    Some(match operator {
        "+" => IntegerOperator::Add,
        "-" => IntegerOperator::Subtract,
        "*" => IntegerOperator::Multiply,
        "/" => IntegerOperator::Divide,
        "%" => IntegerOperator::Remainder,
        "<<" => IntegerOperator::ShiftLeft,
        ">>" => IntegerOperator::ShiftRight,
        "&" => IntegerOperator::And,
        "|" => IntegerOperator::Or,
        "^" => IntegerOperator::Xor,
        _ => return None,
    })
}
