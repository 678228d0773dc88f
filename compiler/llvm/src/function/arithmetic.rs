//! Operators on integers, reals and pointers.

use inkwell::llvm_sys::{
    LLVMFastMathAllowContract, LLVMFastMathAllowReassoc, LLVMFastMathAllowReciprocal, LLVMFastMathApproxFunc,
    LLVMFastMathNoInfs, LLVMFastMathNoNaNs, LLVMFastMathNoSignedZeros,
};
use inkwell::values::{BasicValue, InstructionOpcode as Op, InstructionValue};
use inkwell::{FloatPredicate, IntPredicate};
use typeart_asr::{
    Checks, Contraction, Expr, IntegerOperator, IntegerUnaryOperator, Overflow, RealOperator, Relation, Type,
};

use super::{Computed, FunctionLowering, UpdateValues};
use crate::checks::{self, Checked, Operation};
use crate::ir::{self, Value};
use crate::spelling;
use crate::types::is_signed;

/// A product that nothing uses yet, or its negation.
struct Product<'ctx> {
    multiplication: InstructionValue<'ctx>,
    negation: Option<InstructionValue<'ctx>>,
}

impl<'ctx> Product<'ctx> {
    fn includes(&self, value: Value<'ctx>) -> bool {
        value.as_instruction_value().is_some_and(|it| it == self.multiplication || Some(it) == self.negation)
    }

    fn erase(self) {
        if ir::is_unused(self.negation.unwrap_or(self.multiplication)) {
            self.negation.into_iter().chain([self.multiplication]).for_each(ir::erase);
        }
    }
}

/// Removes a product that was fused wherever it was needed.
pub(super) fn drop_if_fused(value: Value<'_>) {
    unused_product(value).into_iter().for_each(Product::erase);
}

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn integer_operation(
        &mut self,
        expr: &Expr,
        operator: IntegerOperator,
        operands: [&'a Expr; 2],
        overflow: Overflow,
        checks: Option<&Checks>,
    ) -> Value<'ctx> {
        let [left, right] = self.operands(expr, operands);
        if let Some(checks) = checks {
            let right_signed = is_signed(self.types, operands[1].ty);
            return self.checked(expr, Operation::Binary { operator, left, right, right_signed }, checks);
        }
        let op = checks::opcode(operator, is_signed(self.types, expr.ty));
        self.integer_binary(op, left, self.ir.resize(right, left.get_type(), false), overflow)
    }

    pub(super) fn integer_unary(
        &mut self,
        expr: &Expr,
        operator: IntegerUnaryOperator,
        operand: &'a Expr,
        overflow: Overflow,
        checks: Option<&Checks>,
    ) -> Value<'ctx> {
        let [operand] = self.operands(expr, [operand]);
        match (checks, operator) {
            (Some(checks), _) => self.checked(expr, Operation::Unary { operator, operand }, checks),
            (None, IntegerUnaryOperator::Negate) => {
                self.integer_binary(Op::Sub, operand.get_type().const_zero(), operand, overflow)
            }
            (None, IntegerUnaryOperator::Complement) => self.ir.not(operand),
        }
    }

    fn integer_binary(&self, op: Op, left: Value<'ctx>, right: Value<'ctx>, overflow: Overflow) -> Value<'ctx> {
        match overflow {
            // Clang lets the lanes of a vector wrap.
            Overflow::Undefined if left.is_int_value() => self.ir.binary_no_overflow(op, left, right),
            _ => self.ir.binary(op, left, right),
        }
    }

    pub(super) fn checked(&mut self, expr: &Expr, operation: Operation<'ctx>, checks: &Checks) -> Value<'ctx> {
        let result = self.types.integer(expr.ty).expect("the verifier allows checks on scalar integers only");
        let checked = Checked { operation, result, result_name: &spelling::integer(result), checks };
        let (ir, site) = (self.ir, expr.location);
        let outcome =
            checks::emit(ir.module, ir.builder, checked, |trap| self.shared.tracker().trap(ir.builder, trap, site));
        let outcome = ir::built(outcome);
        for (output, flag) in checks.yields.iter().zip(outcome.flags) {
            let slot = self.local(output.into);
            self.store_scalar(slot, flag);
        }
        outcome.value
    }

    /// Gives a new instruction on reals the freedom that the current block allows.
    pub(super) fn fast(&self, value: Value<'ctx>) -> Value<'ctx> {
        let mode = self.surroundings.real_mode;
        let flags = [
            (mode.reassociate, LLVMFastMathAllowReassoc),
            (mode.no_nans, LLVMFastMathNoNaNs),
            (mode.no_infinities, LLVMFastMathNoInfs),
            (mode.no_signed_zeros, LLVMFastMathNoSignedZeros),
            (mode.reciprocals, LLVMFastMathAllowReciprocal),
            (mode.contraction == Contraction::Anywhere, LLVMFastMathAllowContract),
            (mode.approximate_functions, LLVMFastMathApproxFunc),
        ];
        ir::set_fast_math(value, flags.iter().filter(|(allowed, _)| *allowed).map(|(_, flag)| flag).sum());
        value
    }

    pub(super) fn negate_real(&self, value: Value<'ctx>) -> Value<'ctx> {
        self.fast(self.ir.negate_real(value))
    }

    /// One rounded operation.
    pub(super) fn real_binary(&self, operator: RealOperator, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        let op = match operator {
            RealOperator::Add => Op::FAdd,
            RealOperator::Subtract => Op::FSub,
            RealOperator::Multiply => Op::FMul,
            RealOperator::Divide => Op::FDiv,
        };
        self.fast(self.ir.binary(op, left, right))
    }

    /// Fuses exactly where Clang does, which decides the last bit: with the left product if there are two.
    pub(super) fn real_operation(&self, operator: RealOperator, left: Value<'ctx>, right: Value<'ctx>) -> Value<'ctx> {
        let subtracts = operator == RealOperator::Subtract;
        if (subtracts || operator == RealOperator::Add)
            && self.surroundings.real_mode.contraction == Contraction::WithinExpression
        {
            if let Some(product) = unused_product(left) {
                return self.fuse(product, false, if subtracts { self.negate_real(right) } else { right });
            }
            if let Some(product) = unused_product(right) {
                return self.fuse(product, subtracts, left);
            }
        }
        self.real_binary(operator, left, right)
    }

    fn fuse(&self, product: Product<'ctx>, negate: bool, addend: Value<'ctx>) -> Value<'ctx> {
        let [mut first, second] = [0, 1].map(|index| operand_of(product.multiplication, index));
        if negate != product.negation.is_some() {
            first = self.negate_real(first);
        }
        let fused = self.fast(self.ir.intrinsic("llvm.fmuladd", &[addend.get_type()], &[first, second, addend]));

        // An update may name its operand again, and drops it itself.
        let is_held =
            |held: &UpdateValues<'ctx>| matches!(held.operand, Computed::Scalar(value) if product.includes(value));
        if !self.updates.iter().any(is_held) {
            product.erase();
        }
        fused
    }

    pub(super) fn comparison(
        &mut self,
        expr: &Expr,
        relation: Relation,
        left: &'a Expr,
        right: &'a Expr,
    ) -> Value<'ctx> {
        use {FloatPredicate as Real, IntPredicate as Int};
        let (real, signed, unsigned) = match relation {
            Relation::Equal => (Real::OEQ, Int::EQ, Int::EQ),
            Relation::NotEqual => (Real::UNE, Int::NE, Int::NE),
            Relation::Less => (Real::OLT, Int::SLT, Int::ULT),
            Relation::LessOrEqual => (Real::OLE, Int::SLE, Int::ULE),
            Relation::Greater => (Real::OGT, Int::SGT, Int::UGT),
            Relation::GreaterOrEqual => (Real::OGE, Int::SGE, Int::UGE),
        };
        let compared = self.types.lane(left.ty);
        let [left, right] = self.operands(expr, [left, right]);
        let holds = match self.types[compared] {
            Type::Real(_) => self.fast(self.ir.compare_reals(real, left, right)),
            _ => self.ir.compare(if is_signed(self.types, compared) { signed } else { unsigned }, left, right),
        };
        self.ir.resize(holds, self.value_type(expr.ty), true)
    }

    pub(super) fn pointer_offset(
        &mut self,
        expr: &Expr,
        pointer: &'a Expr,
        index: &'a Expr,
        backwards: bool,
    ) -> Value<'ctx> {
        let ir = self.ir;
        let element = self.memory_type(self.types.pointee(expr.ty).expect("the verifier found a pointer"));
        let (pointer, mut steps) = (self.scalar(pointer), self.index(index));
        self.locate(expr.location);
        if backwards {
            steps = ir.binary(Op::Sub, ir.i64(0), steps);
        }
        // `(char *)0 + address` is an old way to make a pointer.
        if ir::is_zero(pointer) && ir.size_of(element) == 1 {
            return ir.cast(Op::IntToPtr, steps, pointer.get_type());
        }
        ir.element(element, pointer, steps, self.bounds(!backwards && !is_signed(self.types, index.ty)))
    }

    pub(super) fn pointer_distance(&mut self, expr: &Expr, left: &'a Expr, right: &'a Expr) -> Value<'ctx> {
        let ir = self.ir;
        let step = self.types.pointee(left.ty).map_or(1, |element| self.size(element));
        let [left, right] =
            self.operands(expr, [left, right]).map(|pointer| ir.cast(Op::PtrToInt, pointer, ir.int_type(64)));
        let bytes = ir.binary(Op::Sub, left, right);
        if step <= 1 { bytes } else { ir.divide_exactly(bytes, ir.i64(step)) }
    }
}

fn unused_product(value: Value<'_>) -> Option<Product<'_>> {
    let Some(negation) = ir::produced_by(value, Op::FNeg) else {
        let multiplication = ir::produced_by(value, Op::FMul).filter(|&it| ir::is_unused(it))?;
        return Some(Product { multiplication, negation: None });
    };
    let multiplication = ir::produced_by(operand_of(negation, 0), Op::FMul)?;
    let is_alone = ir::is_unused(negation) && multiplication.get_first_use()?.get_next_use().is_none();
    is_alone.then_some(Product { multiplication, negation: Some(negation) })
}

fn operand_of(instruction: InstructionValue<'_>, index: u32) -> Value<'_> {
    instruction.get_operand(index).and_then(|operand| operand.value()).expect("arithmetic has values as operands")
}
