//! Arithmetic, comparisons and conversions. Only what the user wrote becomes an integer operation that can be trapped;
//! the compiler's own arithmetic is opaque.

use typeart_asr::*;

use super::Lifter;
use crate::ir::{Opcode, Predicate, Value};
use crate::marks::{Mark, Role};

/// How the source reads an operation's integers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Unsigned,
    Signed(Overflow),
}

impl<'ctx> Lifter<'_, 'ctx> {
    /// None for what ASR does not model. Then no operand has been taken.
    pub(super) fn arithmetic(&mut self, instruction: Value<'ctx>, opcode: Opcode, ty: TypeId) -> Option<Expr> {
        use {IntegerOperator as Integer, Opcode::*, RealOperator as Real};
        match opcode {
            LLVMAdd => self.narrow_step(instruction).or_else(|| self.integer_operation(instruction, Integer::Add, ty)),
            LLVMSub => self.integer_operation(instruction, Integer::Subtract, ty),
            LLVMMul => self.integer_operation(instruction, Integer::Multiply, ty),
            LLVMSDiv | LLVMUDiv => self.integer_operation(instruction, Integer::Divide, ty),
            LLVMSRem | LLVMURem => self.integer_operation(instruction, Integer::Remainder, ty),
            LLVMShl => self.integer_operation(instruction, Integer::ShiftLeft, ty),
            LLVMAShr | LLVMLShr => self.integer_operation(instruction, Integer::ShiftRight, ty),
            LLVMAnd => self.integer_operation(instruction, Integer::And, ty),
            LLVMOr => self.integer_operation(instruction, Integer::Or, ty),
            LLVMXor => self.integer_operation(instruction, Integer::Xor, ty),
            LLVMFAdd => self.real_operation(instruction, Real::Add, ty),
            LLVMFSub => self.real_operation(instruction, Real::Subtract, ty),
            LLVMFMul => self.real_operation(instruction, Real::Multiply, ty),
            LLVMFDiv => self.real_operation(instruction, Real::Divide, ty),
            LLVMICmp => self.comparison(instruction, ty),
            LLVMTrunc => self.narrowing(instruction, ty),
            LLVMSExt | LLVMSIToFP => self.conversion(instruction, Some(true), ty),
            LLVMZExt | LLVMUIToFP => self.conversion(instruction, Some(false), ty),
            LLVMFPToSI | LLVMFPExt | LLVMFPTrunc => self.conversion(instruction, None, ty),
            LLVMFPToUI => {
                let ty = self.integer(false, self.integer_bits(ty)?, IntegerFlavour::Plain)?;
                self.conversion(instruction, None, ty)
            }
            // Flang tests whether an array is allocated by comparing its address as a number.
            LLVMPtrToInt if instruction.users().all(|user| user.is(LLVMICmp)) => {
                Some(self.opaque("address", Vec::new(), ty))
            }
            _ => None,
        }
    }

    fn integer_operation(
        &mut self,
        instruction: Value<'ctx>,
        mut operator: IntegerOperator,
        ty: TypeId,
    ) -> Option<Expr> {
        let bits = self.integer_bits(ty)?;
        let reading = if self.is_fortran() { self.fortran_reading(instruction)? } else { self.c_reading(instruction)? };
        let ty = self.integer(reading != Reading::Unsigned, bits, IntegerFlavour::Plain)?;
        let overflow = if let Reading::Signed(overflow) = reading { overflow } else { Overflow::Wraps };
        let (left, mut right) = self.pair(instruction);
        let is_unary = role_of_right_operand(instruction).is_none_or(|role| role.has(Role::NEGATED));
        // `--` adds -1, which an unsigned type does not have.
        if is_unary && operator == IntegerOperator::Add && right.integer_value() == Some(-1) {
            (operator, right) = (IntegerOperator::Subtract, Expr::integer(1, ty, right.location));
        }
        let is_shift = matches!(operator, IntegerOperator::ShiftLeft | IntegerOperator::ShiftRight);
        let (left, right) = (self.fit(left, ty), if is_shift { right } else { self.fit(right, ty) });
        let (left, right) = (Box::new(left), Box::new(right));
        let is_negation = operator == IntegerOperator::Subtract && left.integer_value() == Some(0);
        let kind = if is_negation && is_unary {
            ExprKind::IntegerUnary { operator: IntegerUnaryOperator::Negate, operand: right, overflow, checks: None }
        } else {
            ExprKind::IntegerOp { operator, left, right, overflow, checks: None }
        };
        Some(self.expr(kind, ty))
    }

    /// `small++` as `small = small + 1`, which computes in `int`.
    fn narrow_step(&mut self, step: Value<'ctx>) -> Option<Expr> {
        let (load, amount) = (step.operand(0).filter(|it| it.is(Opcode::LLVMLoad))?, step.operand(1)?.integer()?);
        let mark = load.operand(0).filter(|address| matches!(Mark::of(*address), Some(Mark::Stepped)))?;
        let (loaded, int) = (self.value_type(load.ty()), self.unit.types.signed(32));
        let narrow = self.marked_type(mark).filter(|&narrow| self.agree(narrow, loaded))?;
        let value = self.operand(load);
        let left = Box::new(self.fit(value, narrow).converted(int));
        let right = Box::new(Expr::integer(amount.into(), int, self.body.location));
        let (operator, overflow) = (IntegerOperator::Add, Overflow::Wraps);
        let sum = self.expr(ExprKind::IntegerOp { operator, left, right, overflow, checks: None }, int);
        Some(self.convert(sum, narrow, false))
    }

    /// Marks tell of operators with two operands. `++`, `--`, negation and the widest integers have none.
    fn c_reading(&self, instruction: Value<'ctx>) -> Option<Reading> {
        if let Some(role) = role_of_right_operand(instruction) {
            let overflow = if role.has(Role::OVERFLOW_UNDEFINED) { Overflow::Undefined } else { Overflow::Wraps };
            return Some(if role.has(Role::SIGNED) { Reading::Signed(overflow) } else { Reading::Unsigned });
        }
        let (left, right) = (instruction.operand(0)?, instruction.operand(1)?);
        let is_wide = self.layout.size(instruction.ty()) >= Some(4);
        let is_step = || {
            let is_stored_back = |user: Value<'ctx>| user.is(Opcode::LLVMStore) && user.operand(1) == left.operand(0);
            let is_counter =
                |at: Value<'ctx>| self.declared.at(at).iter().any(|it| it.variable.name().starts_with('.'));
            let is_update = left.is(Opcode::LLVMLoad) && instruction.users().any(is_stored_back);
            is_update && matches!(right.integer(), Some(1 | -1)) && !left.operand(0).is_some_and(is_counter)
        };
        match instruction.opcode()? {
            _ if instruction.has_no_signed_wrap() => Some(Reading::Signed(Overflow::Undefined)),
            Opcode::LLVMAdd if is_wide && !self.options.signed_wraps && is_step() => Some(Reading::Unsigned),
            Opcode::LLVMSDiv | Opcode::LLVMSRem if !right.is_constant() => {
                Some(Reading::Signed(self.signed_overflow()))
            }
            Opcode::LLVMUDiv | Opcode::LLVMURem if !right.is_constant() => Some(Reading::Unsigned),
            _ => None,
        }
    }

    pub(super) fn signed_overflow(&self) -> Overflow {
        if self.options.signed_wraps { Overflow::Wraps } else { Overflow::Undefined }
    }

    fn real_operation(&mut self, instruction: Value<'ctx>, operator: RealOperator, ty: TypeId) -> Option<Expr> {
        let Type::Real(_) = self.unit.types[ty] else { return None };
        let (left, right) = self.pair(instruction);
        Some(self.expr(ExprKind::RealOp { operator, left: Box::new(left), right: Box::new(right) }, ty))
    }

    fn comparison(&mut self, instruction: Value<'ctx>, ty: TypeId) -> Option<Expr> {
        use Predicate::*;
        let compared = self.value_type(instruction.operand(0)?.ty());
        let is_address = compared == self.value_types.address;
        if ty != self.value_types.bool || !is_address && self.integer_bits(compared).is_none() {
            return None;
        }
        let predicate = instruction.predicate()?;
        let relation = match predicate {
            LLVMIntEQ => Relation::Equal,
            LLVMIntNE => Relation::NotEqual,
            LLVMIntULT | LLVMIntSLT => Relation::Less,
            LLVMIntULE | LLVMIntSLE => Relation::LessOrEqual,
            LLVMIntUGT | LLVMIntSGT => Relation::Greater,
            LLVMIntUGE | LLVMIntSGE => Relation::GreaterOrEqual,
        };
        let (mut left, right) = self.pair(instruction);
        if !matches!(relation, Relation::Equal | Relation::NotEqual) {
            left = self.with_sign(left, matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE));
        }
        let right = Box::new(self.fit(right, left.ty));
        let compare = if is_address { ExprKind::PointerCompare } else { ExprKind::IntegerCompare };
        Some(self.expr(compare(relation, Box::new(left), right), ty))
    }

    /// `signed` is for an operand that is an integer.
    fn conversion(&mut self, instruction: Value<'ctx>, signed: Option<bool>, ty: TypeId) -> Option<Expr> {
        let from = self.value_type(instruction.operand(0)?.ty());
        let is_truth = from == self.value_types.bool && signed == Some(true) || ty == self.value_types.bool;
        if is_truth || [from, ty].contains(&self.value_types.raw) {
            return None;
        }
        let mut operand = self.operand_at(instruction, 0);
        if let Some(signed) = signed {
            operand = self.with_sign(operand, signed);
        }
        Some(self.convert(operand, ty, true))
    }

    fn narrowing(&mut self, instruction: Value<'ctx>, ty: TypeId) -> Option<Expr> {
        let (wide, bits) = (instruction.operand(0)?, self.integer_bits(ty)?);
        let is_narrowed = |role: &Role| role.has(Role::NARROWED_IMPLICITLY) || role.has(Role::NARROWED_EXPLICITLY);
        let own_role = Role::of(wide).filter(|role| !role.has(Role::RIGHT_OPERAND));
        let Some(role) = own_role.or_else(|| role_of_right_operand(wide)).filter(is_narrowed) else {
            if self.is_fortran() && self.narrows_by_assignment(instruction) {
                let operand = self.operand(wide);
                return Some(self.convert(operand, ty, false));
            }
            return self.conversion(instruction, None, ty);
        };
        let ty = self.integer(role.has(Role::NARROWED_TO_SIGNED), bits, IntegerFlavour::Plain)?;
        let operand = self.operand(wide);
        let operand = self.with_sign(operand, role.has(Role::SIGNED));
        Some(self.convert(operand, ty, role.has(Role::NARROWED_EXPLICITLY)))
    }
}

fn role_of_right_operand(operation: Value<'_>) -> Option<Role> {
    let mut right = operation.operand(1).filter(|_| operation.callee().is_none())?;
    // Clang gives a shift's amount the width of the value.
    if right.is(Opcode::LLVMZExt) || right.is(Opcode::LLVMTrunc) {
        right = right.operand(0)?;
    }
    Role::of(right).filter(|role| role.has(Role::RIGHT_OPERAND))
}
