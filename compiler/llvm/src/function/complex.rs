//! Complex arithmetic, with the care for infinities that Annex G of the C standard asks for.

use inkwell::FloatPredicate;
use inkwell::attributes::AttributeLoc;
use inkwell::types::BasicType;
use inkwell::values::InstructionOpcode as Op;
use typeart_asr::RealOperator::{self, Add, Divide, Multiply, Subtract};
use typeart_asr::{Expr, RealFormat, Type, TypeId};

use super::{Computed, FunctionLowering};
use crate::ir::Value;
use crate::types::{element_of, is_signed};

/// The real and the imaginary part.
type Pair<'ctx> = [Value<'ctx>; 2];

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    /// With the usual names: `a + bi` and `c + di`.
    pub(super) fn complex_operation(
        &mut self,
        expr: &Expr,
        operator: RealOperator,
        left: &'a Expr,
        right: &'a Expr,
    ) -> Computed<'ctx> {
        let part = element_of(self.types, expr.ty);
        let [(a, b), (c, d)] = [left, right].map(|operand| match self.value(operand) {
            Computed::Complex(real, imaginary) => (real, Some(imaginary)),
            real => (real.scalar(), None),
        });
        self.locate(expr.location);
        let apply = |left, right| self.part_operation(operator, part, left, right);
        let zero = a.get_type().const_zero();
        let [real, imaginary] = match (operator, b, d) {
            (Add | Subtract, Some(b), Some(d)) => [apply(a, c), apply(b, d)],
            (Add | Subtract, Some(b), None) | (Add, None, Some(b)) => [apply(a, c), b],
            (Subtract, None, Some(d)) => {
                [apply(a, c), if d.is_int_value() { apply(zero, d) } else { self.negate_real(d) }]
            }
            (Multiply | Divide, Some(b), None) => [apply(a, c), apply(b, c)],
            (Multiply, None, Some(d)) => [apply(a, c), apply(a, d)],
            (Multiply, Some(b), Some(d)) => self.complex_product(part, [a, b], [c, d]),
            (Divide, b, Some(d)) => self.complex_quotient(part, [a, b.unwrap_or(zero)], [c, d]),
            (_, None, None) => unreachable!("the verifier found a complex operand"),
        };
        Computed::Complex(real, imaginary)
    }

    fn part_operation(
        &self,
        operator: RealOperator,
        part: TypeId,
        left: Value<'ctx>,
        right: Value<'ctx>,
    ) -> Value<'ctx> {
        let op = match operator {
            _ if left.is_float_value() => return self.real_binary(operator, left, right),
            Add => Op::Add,
            Subtract => Op::Sub,
            Multiply => Op::Mul,
            Divide if is_signed(self.types, part) => Op::SDiv,
            Divide => Op::UDiv,
        };
        self.ir.binary(op, left, right)
    }

    /// The format of the parts, unless the textbook's formulas will do.
    fn careful_format(&self, part: TypeId) -> Option<RealFormat> {
        match self.types[part] {
            Type::Real(format) if !self.surroundings.real_mode.textbook_complex => Some(format),
            _ => None,
        }
    }

    /// Only a result of two NaNs can have lost an infinity.
    fn complex_product(&mut self, part: TypeId, [a, b]: Pair<'ctx>, [c, d]: Pair<'ctx>) -> Pair<'ctx> {
        let apply = |operator, left, right| self.part_operation(operator, part, left, right);
        let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(left, right)| apply(Multiply, left, right));
        let plain = [apply(Subtract, ac, bd), apply(Add, ad, bc)];
        let Some(format) = self.careful_format(part) else { return plain };

        let end = self.flow.new_block("product");
        let mut sources = Vec::new();
        for value in plain {
            let next = self.flow.new_block("nan");
            self.ir.branch_rarely(self.fast(self.ir.compare_reals(FloatPredicate::UNO, value, value)), next, end);
            sources.push((plain, self.flow.suspend()));
            self.flow.start(next);
        }
        sources.push((self.complex_library_call("mul", format, [a, b, c, d]), self.ir.current_block()));
        self.flow.start(end);
        [0, 1].map(|index| self.merged(sources.iter().map(|&(pair, block)| (pair[index], block)).collect()))
    }

    fn complex_quotient(&mut self, part: TypeId, [a, b]: Pair<'ctx>, [c, d]: Pair<'ctx>) -> Pair<'ctx> {
        if let Some(format) = self.careful_format(part) {
            return self.complex_library_call("div", format, [a, b, c, d]);
        }
        let apply = |operator, left, right| self.part_operation(operator, part, left, right);
        let real = apply(Add, apply(Multiply, a, c), apply(Multiply, b, d));
        let norm = apply(Add, apply(Multiply, c, c), apply(Multiply, d, d));
        let imaginary = apply(Subtract, apply(Multiply, b, c), apply(Multiply, a, d));
        [apply(Divide, real, norm), apply(Divide, imaginary, norm)]
    }

    /// Calls `__muldc3` or one of its kin.
    fn complex_library_call(&mut self, operation: &str, format: RealFormat, operands: [Value<'ctx>; 4]) -> Pair<'ctx> {
        self.shared.require_x86_64(self.location, "a complex product or quotient");
        let ir = self.ir;
        let (letter, computed) = match format {
            RealFormat::Half | RealFormat::BrainFloat | RealFormat::Single => ('s', RealFormat::Single),
            RealFormat::Double => ('d', format),
            RealFormat::Extended => ('x', format),
            RealFormat::Quad => ('t', format),
        };
        let part = ir.real_type(computed);
        let pair = if computed == RealFormat::Single { ir.vector_type(part, 2) } else { ir.struct_type(&[part; 2]) };
        let in_memory = (computed == RealFormat::Quad).then(|| self.allocate(pair, 16, ""));

        let hidden = in_memory.map(|address| address.pointer);
        let arguments: Vec<_> = hidden.into_iter().chain(operands.map(|value| self.resize_real(value, part))).collect();
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.get_type().into()).collect();
        let ty = if hidden.is_some() {
            ir.context.void_type().fn_type(&parameters, false)
        } else {
            pair.fn_type(&parameters, false)
        };
        let call = ir.call(ty, self.shared.library_function(&format!("__{operation}{letter}c3"), ty), &arguments);
        call.add_attribute(AttributeLoc::Function, ir.attribute("nounwind", 0));

        let result = match in_memory {
            Some(address) => {
                call.add_attribute(AttributeLoc::Param(0), ir.type_attribute("sret", pair));
                ir.load(pair, address)
            }
            None => call.try_as_basic_value().unwrap_basic(),
        };
        let take =
            |index| if result.is_vector_value() { ir.lane(result, ir.i32(index)) } else { ir.member(result, index) };
        [0, 1].map(|index| self.resize_real(take(index), ir.real_type(format)))
    }
}
