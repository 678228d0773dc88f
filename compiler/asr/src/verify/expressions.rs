//! The rules of expressions, but for operators and intrinsics.

use super::{Checked, Class, Verifier};
use crate::*;

impl Verifier<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Checked {
        let Expr { kind, ty, value, lifted: _, location } = expr;
        let mut check = || {
            if self.types[*ty] != Type::Void {
                self.is("an expression", *ty, Class::Value)?;
            }
            match value {
                Some(constant) => self.constant(*constant, *ty)?,
                None => ensure!(!matches!(kind, ExprKind::Literal), "a literal has no value"),
            }
            self.expr_kind(kind, *ty)
        };
        check().map_err(|violation| violation.at(*location))
    }

    fn expr_kind(&mut self, kind: &ExprKind, ty: TypeId) -> Checked {
        match kind {
            ExprKind::Literal => Ok(()),
            ExprKind::SizeOf(measured) => {
                self.is("what is measured", *measured, Class::Sized)?;
                self.is("a size", ty, Class::Integer)
            }
            ExprKind::Load(place) => {
                self.place(place)?;
                self.same("a load", ty, self.types.value_type(place.ty))
            }
            ExprKind::AddressOf(place) => {
                self.addressable(place)?;
                self.points_to("an address", ty, place.ty)
            }
            ExprKind::Decay(place) => {
                self.addressable(place)?;
                let Type::Array { element, .. } = self.types[place.ty] else {
                    return self.fail("only an array decays");
                };
                self.points_to("an array's address", ty, element)
            }
            ExprKind::Function(symbol) => {
                let Symbol { name, ty: function, kind, .. } = &self.unit.symbols[*symbol];
                ensure!(matches!(kind, SymbolKind::Function(_)), "`{name}` is not a function");
                self.points_to("a function's address", ty, *function)
            }
            ExprKind::Assign { target, value } => {
                self.place(target)?;
                self.is("an assignment", ty, Class::Value)?;
                self.same("an assignment", ty, self.types.value_type(target.ty))?;
                self.typed("the assigned value", value, ty)
            }
            ExprKind::Update(update) => self.update(update, ty),
            ExprKind::Previous => match self.frame.update {
                Some((previous, _)) => self.same("`previous`", ty, previous),
                None => self.fail("`previous` is not in the result of an update"),
            },
            ExprKind::Operand => match self.frame.update {
                Some((_, Some(operand))) => self.same("`operand`", ty, operand),
                _ => self.fail("`operand` is not in the result of an update that has one"),
            },
            ExprKind::Convert(convert) => self.conversion(convert, ty),
            ExprKind::Reinterpret(operand) => self.reinterpretation(operand, ty),
            ExprKind::IntegerOp { operator, left, right, overflow, checks } => {
                self.integer_operation(*operator, left, right, ty)?;
                self.overflow(*overflow, ty)?;
                checks.iter().try_for_each(|checks| self.checks(checks, kind, ty))
            }
            ExprKind::IntegerUnary { operator: _, operand, overflow, checks } => {
                self.uniform(&[operand], ty, Class::IntegerLanes)?;
                self.overflow(*overflow, ty)?;
                checks.iter().try_for_each(|checks| self.checks(checks, kind, ty))
            }
            ExprKind::RealOp { operator: _, left, right } => self.uniform(&[left, right], ty, Class::RealLanes),
            ExprKind::RealNegate(operand) => self.uniform(&[operand], ty, Class::RealLanes),
            ExprKind::ComplexOp { operator: _, left, right } => self.complex_operation(left, right, ty),
            ExprKind::ComplexOf(real, imaginary) => {
                let part = self.complex_part(ty)?;
                [real, imaginary]
                    .into_iter()
                    .try_for_each(|operand| self.typed("a complex number's part", operand, part))
            }
            ExprKind::PointerOffset { pointer, index, backwards: _ } => {
                self.typed("the pointer that is moved", pointer, ty)?;
                self.steps(ty)?;
                self.operand("an index", index, Class::Integer)
            }
            ExprKind::PointerDistance(left, right) => {
                self.expr(left)?;
                self.steps(left.ty)?;
                self.typed("the second pointer", right, left.ty)?;
                self.is("a distance", ty, Class::Bits(64))
            }
            ExprKind::IntegerCompare(_, left, right) => self.comparison(left, right, ty, Class::IntegerLanes),
            ExprKind::RealCompare(_, left, right) => self.comparison(left, right, ty, Class::RealLanes),
            ExprKind::PointerCompare(_, left, right) => self.comparison(left, right, ty, Class::Pointer),
            ExprKind::Not(operand) => self.uniform(&[operand], ty, Class::Bool),
            ExprKind::And(left, right) | ExprKind::Or(left, right) => self.uniform(&[left, right], ty, Class::Bool),
            ExprKind::Conditional { condition, then, otherwise } => {
                self.operand("a condition", condition, Class::Bool)?;
                [then, otherwise].into_iter().try_for_each(|branch| self.typed("a branch", branch, ty))
            }
            ExprKind::Sequence(first, second) => {
                self.expr(first)?;
                self.typed("the end of a sequence", second, ty)
            }
            ExprKind::Block { block, result } => {
                self.block_expression(block, result.as_deref())?;
                match result {
                    Some(result) => self.same("a block's result", result.ty, ty),
                    None => self.is("a block without a result", ty, Class::Void),
                }
            }
            ExprKind::Call(call) => self.call(call, ty),
            ExprKind::Intrinsic(intrinsic, arguments) => self.intrinsic(*intrinsic, arguments, ty),
            ExprKind::Atomic(atomic) => self.atomic(atomic, ty),
            ExprKind::NextArgument { list, passing } => {
                self.operand("a list of arguments", list, Class::Pointer)?;
                self.is("an argument", ty, Class::Value)?;
                self.travels(passing, ty)
            }
            ExprKind::VectorOf(lanes) => {
                let element = self.vector_of(ty, lanes.len())?;
                lanes.iter().try_for_each(|lane| self.typed("a lane", lane, element))
            }
            ExprKind::Shuffle(first, second, lanes) => self.shuffle(first, second, lanes, ty),
            ExprKind::Lambda(lambda) => self.lambda(lambda, ty),
            ExprKind::Opaque(opaque) => self.opaque(opaque, ty),
        }
    }

    pub(super) fn points_to(&self, what: &str, pointer: TypeId, pointee: TypeId) -> Checked {
        let (found, wanted) = (|| self.type_name(pointer), || self.type_name(pointee));
        ensure!(
            self.types.pointee(pointer) == Some(pointee),
            "{what} has the type {}, which does not point to {}",
            found(),
            wanted()
        );
        Ok(())
    }

    fn update(&mut self, Update { target, operand, result, yields_previous: _ }: &Update, ty: TypeId) -> Checked {
        operand.iter().try_for_each(|operand| self.expr(operand))?;
        self.place(target)?;
        self.is("an update", ty, Class::Value)?;
        self.same("an update", ty, self.types.value_type(target.ty))?;
        let outer = self.frame.update.replace((ty, operand.as_ref().map(|operand| operand.ty)));
        self.typed("an update's result", result, ty)?;
        self.frame.update = outer;
        Ok(())
    }

    fn call(&mut self, Call { callee, arguments, abi, keeps_line: _ }: &Call, ty: TypeId) -> Checked {
        self.call_operands(callee, arguments, ty)?;
        abi.map_or(Ok(()), |abi| self.passing(abi, ty, arguments.iter().map(|argument| argument.ty)))
    }

    /// `ty` is the result that the call must have.
    pub(super) fn call_operands(&mut self, callee: &Expr, arguments: &[Expr], ty: TypeId) -> Checked {
        self.expr(callee)?;
        let Some(FunctionType { result, parameters, variadic }) = self.types.signature(callee.ty) else {
            return self.fail("the callee is neither a pointer to a function nor a closure");
        };
        let (given, wanted) = (arguments.len(), parameters.len());
        ensure!(given == wanted || *variadic && given > wanted, "a call has {given} arguments for {wanted} parameters");
        for (index, argument) in arguments.iter().enumerate() {
            self.operand("an argument", argument, Class::Value)?;
            parameters.get(index).map_or(Ok(()), |&parameter| self.same("an argument", argument.ty, parameter))?;
        }
        self.same("a call", ty, *result)
    }
}
