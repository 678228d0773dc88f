//! Expressions that yield values.

use typeart_asr::*;

use crate::clang::Node;
use crate::places::is_place_operator;
use crate::variable_arrays::is_variable_array;
use crate::{Imported, Importer};

impl Importer {
    pub(crate) fn value(&mut self, node: Node) -> Imported<Expr> {
        let node = node.bare();
        self.at(node.position(), |this| {
            let Some(written) = node.optional_type() else { return this.gap(format!("{} as a value", node.kind())) };
            let ty = this.value_type(written)?;
            // Types that C calls compatible can differ in ASR.
            this.unconverted_value(node, ty).map(|value| this.force(value, ty))
        })
    }

    pub(crate) fn value_as(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        self.value(node).map(|value| self.convert(value, ty))
    }

    pub(crate) fn condition(&mut self, node: Node) -> Imported<Expr> {
        let value = self.value(node)?;
        if matches!(self.unit.types[value.ty], Type::Vector { .. }) {
            return self.gap("a vector as a condition");
        }
        let outer = std::mem::replace(&mut self.here, value.location);
        let condition = self.convert(value, self.common.bool);
        self.here = outer;
        Ok(condition)
    }

    /// An expression whose value is not needed. An lvalue is found, but not read.
    pub(crate) fn effects_of(&mut self, node: Node) -> Imported<Expr> {
        if !node.is_lvalue() {
            return self.value(node);
        }
        let place = self.place(node)?;
        let has_address = place.bit_field(&self.unit.types).is_none() && !matches!(place.kind, PlaceKind::Lane(..));
        Ok(if has_address { self.address(place) } else { self.load(place) })
    }

    fn unconverted_value(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        match node.kind() {
            "ImplicitCastExpr" => self.cast(node, ty),
            "CStyleCastExpr" | "BuiltinBitCastExpr" => self.after_lengths(node.ty(), |this| this.cast(node, ty)),
            "BinaryOperator" => self.binary(node, ty),
            "CompoundAssignOperator" => self.compound_assignment(node),
            "UnaryOperator" if node.operation() == "*" && node.ty().kind().starts_with("Function") => {
                self.children(node).and_then(|[pointer]| self.value(pointer))
            }
            "UnaryOperator" if is_place_operator(node) => self.read(node),
            "UnaryOperator" => self.unary(node, ty),
            "CallExpr" => self.call(node, ty),
            "DeclRefExpr" => self.named_value(node, ty),
            "MemberExpr" | "ArraySubscriptExpr" | "CompoundLiteralExpr" | "StringLiteral" => self.read(node),
            "IntegerLiteral"
            | "CharacterLiteral"
            | "FloatingLiteral"
            | "ImaginaryLiteral"
            | "CXXBoolLiteralExpr"
            | "CXXNullPtrLiteralExpr"
            | "TypeTraitExpr"
            | "SourceLocExpr"
            | "AddrLabelExpr" => self.constant(node, ty),
            "ConditionalOperator" => {
                let [condition, then, otherwise] = self.children(node)?;
                self.conditional(condition, then, otherwise, ty)
            }
            "BinaryConditionalOperator" => self.conditional_without_middle(node, ty),
            "OpaqueValueExpr" => {
                self.function.placeholders.get(&node).cloned().map_or_else(|| self.gap("a shared operand"), Ok)
            }
            "UnaryExprOrTypeTraitExpr" if node.operation() == "sizeof" || is_variable_array(node.measured_type()) => {
                self.measurement(node, ty)
            }
            "UnaryExprOrTypeTraitExpr" => self.constant(node, ty),
            "OffsetOfExpr" => self.folded(node, ty)?.map_or_else(|| self.offset_of(node), Ok),
            "StmtExpr" => self.statement_expression(node, ty),
            "VAArgExpr" if !node.is_microsoft() => self.after_lengths(node.ty(), |this| this.next_argument(node, ty)),
            "AtomicExpr" => self.atomic_expression(node, ty),
            "InitListExpr" | "ImplicitValueInitExpr" => self.braced_value(node, ty),
            "ShuffleVectorExpr" => self.shuffle(node, ty),
            "ConvertVectorExpr" => {
                let [operand] = self.children(node)?;
                self.value(operand).map(|vector| self.convert_lanes(vector, ty))
            }
            other => self.gap(format!("the expression {other}")),
        }
    }

    fn named_value(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        match node.decl().map(|decl| (decl, decl.kind())) {
            Some((_, "EnumConstant")) => self.constant(node, ty),
            Some((function, "Function")) => self.symbol(function).map(|symbol| self.function_address(symbol)),
            Some((_, "Var" | "ParmVar")) => self.read(node),
            _ => self.gap("this kind of name"),
        }
    }

    pub(crate) fn function_address(&mut self, symbol: SymbolId) -> Expr {
        let ty = self.unit.types.pointer_to(self.unit.symbols[symbol].ty);
        self.make(ExprKind::Function(symbol), ty)
    }

    fn conditional(&mut self, condition: Node, then: Node, otherwise: Node, ty: TypeId) -> Imported<Expr> {
        let (condition, then, otherwise) =
            (self.condition(condition)?, self.value_as(then, ty)?, self.value_as(otherwise, ty)?);
        Ok(self.choose(condition, then, otherwise))
    }

    /// `a ?: b` is `({ t = a; t ? t : b; })`.
    fn conditional_without_middle(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let [shared, condition, then, otherwise] = self.children(node)?;
        let mut block = Block::default();
        let shared = self.value(shared)?;
        let shared = self.keep(&mut block, shared);
        self.function.placeholders.extend(node.opaque_value().map(|placeholder| (placeholder, shared)));
        self.conditional(condition, then, otherwise, ty).map(|result| self.finish(block, result))
    }

    /// `sizeof`; and `_Countof` or `_Alignof` of a variable-length array.
    fn measurement(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let measured = node.measured_type();
        if !is_variable_array(measured) {
            return self.size_of(measured);
        }
        if let Some(constant) = self.folded(node, ty)? {
            return Ok(constant);
        }
        let measure = |this: &mut Self| match measured.length_expression().and_then(|it| this.function.lengths.get(&it))
        {
            Some(&length) if node.operation() != "sizeof" => Ok(this.load(this.variable(length))),
            _ => this.size_of(measured),
        };
        match node.measured_expression() {
            Some(operand) => {
                let effects = self.effects_of(operand)?;
                measure(self).map(|size| self.sequence(effects, size))
            }
            None => self.after_lengths(measured, measure),
        }
    }

    /// `offsetof` with an index that is not constant.
    fn offset_of(&mut self, node: Node) -> Imported<Expr> {
        let size = self.common.size;
        let (mut ty, mut offset) = (node.offset_type(), self.integer(0, size));
        for step in node.offset_steps() {
            let distance = match (step.field, step.index) {
                (Some(field), _) => {
                    ty = field.ty();
                    self.integer((field.bit_offset() / 8).into(), size)
                }
                (None, Some(index)) => {
                    ty = self.inner(ty)?;
                    let index = self.value(index)?;
                    let index = self.force(index, size);
                    self.wrapping(IntegerOperator::Multiply, index, self.integer(ty.size().into(), size))
                }
                (None, None) => return self.gap("this form of `offsetof`"),
            };
            offset = self.wrapping(IntegerOperator::Add, offset, distance);
        }
        Ok(offset)
    }

    fn next_argument(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let [list] = self.children(node)?;
        let passing = self.variadic_passing(node.ty(), list.ty())?;
        let list = Box::new(self.value(list)?);
        Ok(self.make(ExprKind::NextArgument { list, passing }, ty))
    }

    fn shuffle(&mut self, node: Node, ty: TypeId) -> Imported<Expr> {
        let children = node.children();
        let Some((&[first, second], picks)) = children.split_first_chunk().filter(|(_, picks)| !picks.is_empty())
        else {
            return self.gap("a shuffle with a run-time mask");
        };
        let first = self.value(first)?;
        let second = self.value_as(second, first.ty)?;
        let lane = |this: &mut Self, pick: Node| {
            let pick = this.constant(pick, this.common.int)?;
            Ok(pick.integer_value().and_then(|lane| i32::try_from(lane).ok()).unwrap_or(-1))
        };
        let lanes = picks.iter().map(|&pick| lane(self, pick)).collect::<Imported<_>>()?;
        Ok(self.make(ExprKind::Shuffle(Box::new(first), Box::new(second), lanes), ty))
    }
}
