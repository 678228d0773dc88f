//! Integer operations with flags and traps, on plain LLVM values, so that both routes share them.
//!
//! [`Checks`] defines the results and each flag.

use inkwell::builder::{Builder, BuilderError};
use inkwell::module::Module;
use inkwell::values::{BasicValueEnum, InstructionOpcode as Op};
use inkwell::{FloatPredicate, IntPredicate};
use typeart_asr::{Checks, Fault, Flag, IntegerOperator, IntegerType, IntegerUnaryOperator, RealFormat};
use typeart_llvm_tracking::{Fault as Finding, Trap};

use crate::ir::{Ir, Value};

#[derive(Clone, Copy, Debug)]
pub enum Operation<'ctx> {
    /// Only a shift's amount can differ from the result in type and signedness.
    Binary {
        operator: IntegerOperator,
        left: BasicValueEnum<'ctx>,
        right: BasicValueEnum<'ctx>,
        right_signed: bool,
    },
    Unary {
        operator: IntegerUnaryOperator,
        operand: BasicValueEnum<'ctx>,
    },
    /// From an integer or a real.
    Convert {
        operand: BasicValueEnum<'ctx>,
        signed: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Checked<'a, 'ctx> {
    pub operation: Operation<'ctx>,
    pub result: IntegerType,
    /// For the message of a trap, as the source spells it.
    pub result_name: &'a str,
    pub checks: &'a Checks,
}

#[derive(Debug)]
pub struct Outcome<'ctx> {
    pub value: BasicValueEnum<'ctx>,
    /// An `i1` for each of the checks' `yields`.
    pub flags: Vec<BasicValueEnum<'ctx>>,
}

/// Computes the operation at the end of the builder's block, which has no terminator yet. Each trap adds a rare
/// branch to a block in which `report` calls the handler. The builder is left in the block where the code goes on.
pub fn emit<'ctx>(
    module: &Module<'ctx>,
    builder: &Builder<'ctx>,
    checked: Checked<'_, 'ctx>,
    mut report: impl FnMut(Trap<'_, 'ctx>) -> Result<(), BuilderError>,
) -> Result<Outcome<'ctx>, BuilderError> {
    let mut emitter = Emitter { ir: Ir::new(module, builder), checked, report: &mut report };
    let (ir, zero) = (emitter.ir, |like: Value<'ctx>| like.get_type().const_zero());
    let computed = match checked.operation {
        Operation::Binary { operator, left, right, right_signed } => match operator {
            IntegerOperator::Add | IntegerOperator::Subtract | IntegerOperator::Multiply => {
                emitter.arithmetic(operator, left, right)
            }
            IntegerOperator::Divide | IntegerOperator::Remainder => emitter.division(operator, left, right)?,
            IntegerOperator::ShiftLeft | IntegerOperator::ShiftRight => {
                emitter.shift(operator, left, right, right_signed)?
            }
            IntegerOperator::And | IntegerOperator::Or | IntegerOperator::Xor => {
                exact(ir.binary(opcode(operator, false), left, right))
            }
        },
        Operation::Unary { operator: IntegerUnaryOperator::Negate, operand } => {
            emitter.arithmetic(IntegerOperator::Subtract, zero(operand), operand)
        }
        Operation::Unary { operator: IntegerUnaryOperator::Complement, operand } => exact(ir.not(operand)),
        Operation::Convert { operand, .. } if operand.is_float_value() => exact(emitter.whole_part(operand)?),
        Operation::Convert { operand, signed } => exact(emitter.narrowed(operand, signed)?),
    };
    for &fault in &checked.checks.traps {
        if let Fault::Flag(flag) = fault {
            emitter.trap(fault, |ir| computed.flag(ir, flag))?;
        }
    }
    let flags = checked.checks.yields.iter().map(|output| computed.flag(ir, output.flag)).collect();
    Ok(Outcome { value: computed.value, flags })
}

pub(crate) fn opcode(operator: IntegerOperator, signed: bool) -> Op {
    match (operator, signed) {
        (IntegerOperator::Add, _) => Op::Add,
        (IntegerOperator::Subtract, _) => Op::Sub,
        (IntegerOperator::Multiply, _) => Op::Mul,
        (IntegerOperator::Divide, true) => Op::SDiv,
        (IntegerOperator::Divide, false) => Op::UDiv,
        (IntegerOperator::Remainder, true) => Op::SRem,
        (IntegerOperator::Remainder, false) => Op::URem,
        (IntegerOperator::ShiftLeft, _) => Op::Shl,
        (IntegerOperator::ShiftRight, true) => Op::AShr,
        (IntegerOperator::ShiftRight, false) => Op::LShr,
        (IntegerOperator::And, _) => Op::And,
        (IntegerOperator::Or, _) => Op::Or,
        (IntegerOperator::Xor, _) => Op::Xor,
    }
}

fn symbol(operator: IntegerOperator) -> &'static str {
    match operator {
        IntegerOperator::Add => "+",
        IntegerOperator::Subtract => "-",
        IntegerOperator::Multiply => "*",
        IntegerOperator::Divide => "/",
        IntegerOperator::Remainder => "%",
        IntegerOperator::ShiftLeft => "<<",
        IntegerOperator::ShiftRight => ">>",
        IntegerOperator::And => "&",
        IntegerOperator::Or => "|",
        IntegerOperator::Xor => "^",
    }
}

/// A result. An overflow flag is absent if it is never set, or nothing asks for it.
struct Flagged<'ctx> {
    value: Value<'ctx>,
    signed_overflow: Option<Value<'ctx>>,
    unsigned_overflow: Option<Value<'ctx>>,
}

fn exact(value: Value<'_>) -> Flagged<'_> {
    Flagged { value, signed_overflow: None, unsigned_overflow: None }
}

impl<'ctx> Flagged<'ctx> {
    fn flag(&self, ir: Ir<'_, 'ctx>, flag: Flag) -> Value<'ctx> {
        match flag {
            Flag::Negative => ir.compare_constant(IntPredicate::SLT, self.value, 0),
            Flag::Zero => ir.compare_constant(IntPredicate::EQ, self.value, 0),
            Flag::SignedOverflow => self.signed_overflow.unwrap_or(ir.i1(false)),
            Flag::UnsignedOverflow => self.unsigned_overflow.unwrap_or(ir.i1(false)),
        }
    }
}

type Report<'a, 'ctx> = dyn FnMut(Trap<'_, 'ctx>) -> Result<(), BuilderError> + 'a;

struct Emitter<'a, 'ctx> {
    ir: Ir<'a, 'ctx>,
    checked: Checked<'a, 'ctx>,
    report: &'a mut Report<'a, 'ctx>,
}

impl<'a, 'ctx> Emitter<'a, 'ctx> {
    fn traps(&self, fault: Fault) -> bool {
        self.checked.checks.traps.contains(&fault)
    }

    /// Whether the code goes on after this trap, and so needs a result for the faulty operands.
    fn recovers_from(&self, fault: Fault) -> bool {
        self.checked.checks.recover && self.traps(fault)
    }

    fn wants(&self, flag: Flag) -> bool {
        self.traps(Fault::Flag(flag)) || self.checked.checks.yields.iter().any(|output| output.flag == flag)
    }

    fn arithmetic(&self, operator: IntegerOperator, left: Value<'ctx>, right: Value<'ctx>) -> Flagged<'ctx> {
        let ir = self.ir;
        let name = match operator {
            IntegerOperator::Add => "add",
            IntegerOperator::Subtract => "sub",
            _ => "mul",
        };
        let [signed, unsigned] = [('s', Flag::SignedOverflow), ('u', Flag::UnsignedOverflow)].map(|(prefix, flag)| {
            self.wants(flag).then(|| {
                ir.intrinsic(&format!("llvm.{prefix}{name}.with.overflow"), &[left.get_type()], &[left, right])
            })
        });
        Flagged {
            value: signed
                .or(unsigned)
                .map_or_else(|| ir.binary(opcode(operator, false), left, right), |pair| ir.member(pair, 0)),
            signed_overflow: signed.map(|pair| ir.member(pair, 1)),
            unsigned_overflow: unsigned.map(|pair| ir.member(pair, 1)),
        }
    }

    /// The processor would end the program on the faulty operands, so it divides by 1 instead.
    fn division(
        &mut self,
        operator: IntegerOperator,
        left: Value<'ctx>,
        right: Value<'ctx>,
    ) -> Result<Flagged<'ctx>, BuilderError> {
        let (ir, ty, result) = (self.ir, left.get_type(), self.checked.result);
        let is_zero = |ir: Ir<'_, 'ctx>| ir.compare_constant(IntPredicate::EQ, right, 0);
        self.trap(Fault::ZeroDivisor, is_zero)?;
        let by_zero = self.recovers_from(Fault::ZeroDivisor).then(|| is_zero(ir));
        let signed_overflow = result.is_signed().then(|| {
            let is_least = ir.compare_constant(IntPredicate::EQ, left, -1 << (result.bits - 1));
            ir.binary(Op::And, is_least, ir.compare_constant(IntPredicate::EQ, right, -1))
        });

        let divisor = by_zero
            .into_iter()
            .chain(signed_overflow)
            .fold(right, |divisor, faulty| ir.select(faulty, ir.integer(ty, 1), divisor));
        let overflow = Fault::Flag(Flag::SignedOverflow);
        if let Some(overflows) = signed_overflow.filter(|_| self.traps(overflow) && !self.checked.checks.recover) {
            // Trapping first keeps the choice of a divisor off the usual path.
            self.trap(overflow, |_| overflows)?;
            return Ok(exact(ir.binary(opcode(operator, true), left, right)));
        }
        let mut value = ir.binary(opcode(operator, result.is_signed()), left, divisor);
        if let Some(by_zero) = by_zero {
            value = ir.select(by_zero, if operator == IntegerOperator::Divide { ty.const_zero() } else { left }, value);
        }
        Ok(Flagged { value, signed_overflow, unsigned_overflow: None })
    }

    fn shift(
        &mut self,
        operator: IntegerOperator,
        left: Value<'ctx>,
        right: Value<'ctx>,
        right_signed: bool,
    ) -> Result<Flagged<'ctx>, BuilderError> {
        let (ir, result) = (self.ir, self.checked.result);
        let width = i128::from(result.bits);
        // Wide enough to hold the width; a negative amount is then a large one.
        let mut amount = ir.resize(right, ir.int_type(ir.bits_of(right.get_type()).max(32) as u32), right_signed);
        let is_valid = ir.compare_constant(IntPredicate::ULT, amount, width);
        self.trap(Fault::ShiftAmount, |ir| ir.not(is_valid))?;
        if self.checked.checks.recover || !self.traps(Fault::ShiftAmount) {
            amount = ir.binary_constant(Op::URem, amount, width);
        }
        let amount = ir.resize(amount, left.get_type(), false);
        let value = ir.binary(opcode(operator, result.is_signed()), left, amount);
        if operator == IntegerOperator::ShiftRight {
            return Ok(exact(value));
        }

        let loses_bits = |back| ir.compare(IntPredicate::NE, ir.binary(back, value, amount), left);
        self.trap(Fault::ShiftedValue, |ir| {
            let is_negative = ir.compare_constant(IntPredicate::SLT, left, 0);
            ir.binary(Op::And, is_valid, ir.binary(Op::Or, is_negative, loses_bits(Op::AShr)))
        })?;
        Ok(Flagged {
            value,
            signed_overflow: self.wants(Flag::SignedOverflow).then(|| loses_bits(Op::AShr)),
            unsigned_overflow: self.wants(Flag::UnsignedOverflow).then(|| loses_bits(Op::LShr)),
        })
    }

    fn narrowed(&mut self, operand: Value<'ctx>, signed: bool) -> Result<Value<'ctx>, BuilderError> {
        let result = self.checked.result;
        let value = self.ir.resize(operand, self.ir.int_type(result.bits.into()), signed);
        self.trap(Fault::Truncation, |ir| {
            ir.compare(IntPredicate::NE, ir.resize(value, operand.get_type(), result.is_signed()), operand)
        })?;
        Ok(value)
    }

    fn whole_part(&mut self, operand: Value<'ctx>) -> Result<Value<'ctx>, BuilderError> {
        let (ir, result) = (self.ir, self.checked.result);
        let (ty, signed) = (ir.int_type(result.bits.into()), result.is_signed());
        self.trap(Fault::OutOfRange, |ir| ir.not(fits(ir, operand, result)))?;
        Ok(match (self.recovers_from(Fault::OutOfRange), signed) {
            (true, true) => ir.intrinsic("llvm.fptosi.sat", &[ty, operand.get_type()], &[operand]),
            (true, false) => ir.intrinsic("llvm.fptoui.sat", &[ty, operand.get_type()], &[operand]),
            (false, _) => ir.cast(if signed { Op::FPToSI } else { Op::FPToUI }, operand, ty),
        })
    }

    /// If the checks list this fault: branches to the handler where `occurs` holds.
    fn trap(&mut self, fault: Fault, occurs: impl FnOnce(Ir<'a, 'ctx>) -> Value<'ctx>) -> Result<(), BuilderError> {
        if !self.traps(fault) {
            return Ok(());
        }
        let (ir, occurs) = (self.ir, occurs(self.ir));
        if crate::ir::is_zero(occurs) {
            return Ok(());
        }
        let passed = ir.context.insert_basic_block_after(ir.current_block(), "checked");
        let failed = ir.context.insert_basic_block_after(ir.current_block(), "trap");
        ir.branch_rarely(occurs, failed, passed);
        ir.builder.position_at_end(failed);
        self.call_handler(fault)?;
        if self.checked.checks.recover {
            ir.jump(passed);
        } else {
            ir.unreachable();
        }
        ir.builder.position_at_end(passed);
        Ok(())
    }

    fn call_handler(&mut self, fault: Fault) -> Result<(), BuilderError> {
        let Checked { operation, result, result_name, checks } = self.checked;
        let (operator, operands) = match operation {
            Operation::Binary { operator, left, right, right_signed } => {
                (symbol(operator), vec![(left, result.is_signed()), (right, right_signed)])
            }
            Operation::Unary { operator: IntegerUnaryOperator::Negate, operand } => {
                ("-", vec![(operand, result.is_signed())])
            }
            Operation::Unary { operator: IntegerUnaryOperator::Complement, operand } => {
                ("~", vec![(operand, result.is_signed())])
            }
            Operation::Convert { operand, signed } => ("", vec![(operand, signed)]),
        };
        let fault = match fault {
            Fault::Flag(_) => Finding::Overflow,
            Fault::ZeroDivisor => Finding::Divide,
            Fault::ShiftAmount | Fault::ShiftedValue => Finding::Shift,
            Fault::Truncation => Finding::Truncation,
            Fault::OutOfRange => Finding::FloatCast,
        };
        (self.report)(Trap {
            fault,
            operator,
            operands: &operands,
            result_bits: result.bits.into(),
            result_name,
            recover: checks.recover,
        })
    }
}

/// Whether a real's whole part fits the integer type.
fn fits<'ctx>(ir: Ir<'_, 'ctx>, mut real: Value<'ctx>, integer: IntegerType) -> Value<'ctx> {
    // The formats of 16 bits cannot all hold the bounds.
    if ir.bits_of(real.get_type()) == 16 {
        real = ir.cast(Op::FPExt, real, ir.real_type(RealFormat::Single));
    }
    let number = |value: f64| Value::from(real.get_type().into_float_type().const_float(value));
    let end = 2f64.powi(i32::from(integer.bits) - i32::from(integer.is_signed()));
    let least = number(if integer.is_signed() { -end } else { 0.0 });
    // The builder folds this. If it rounds back to `least`, no real lies between the two.
    let below = ir.binary(Op::FSub, least, number(1.0));
    let lower = ir.compare_reals(if below == least { FloatPredicate::OGE } else { FloatPredicate::OGT }, real, below);
    ir.binary(Op::And, lower, ir.compare_reals(FloatPredicate::OLT, real, number(end)))
}
