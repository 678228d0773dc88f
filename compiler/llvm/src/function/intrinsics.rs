//! ASR's intrinsics, most of which are LLVM's too.

use inkwell::values::InstructionOpcode as Op;
use typeart_asr::{Expr, Intrinsic, MathFunction, Overflow};

use super::{Computed, FunctionLowering};
use crate::ir::{Address, Ty, Value};

/// The last argument of `llvm.prefetch`.
const DATA_CACHE: u32 = 1;

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn intrinsic(&mut self, expr: &Expr, intrinsic: Intrinsic, arguments: &'a [Expr]) -> Computed<'ctx> {
        let values: Vec<_> = arguments.iter().map(|argument| self.scalar(argument)).collect();
        self.locate(expr.location);
        self.apply_intrinsic(intrinsic, &values).map_or(Computed::Nothing, Computed::Scalar)
    }

    fn apply_intrinsic(&mut self, intrinsic: Intrinsic, values: &[Value<'ctx>]) -> Option<Value<'ctx>> {
        let ir = self.ir;
        // The intrinsic's instance for the first argument's type, with more arguments behind the given ones.
        let call = |name, more: &[Value<'ctx>]| {
            ir.call_intrinsic(name, &[values[0].get_type()], &[values, more].concat()).try_as_basic_value().basic()
        };
        let call_exactly = |name, overloads: &[Ty<'ctx>], arguments: &[Value<'ctx>]| {
            ir.call_intrinsic(name, overloads, arguments).try_as_basic_value().basic()
        };
        let bytes_at = |index: usize| Address::new(values[index], 1);
        match intrinsic {
            Intrinsic::CountLeadingZeros => return call("llvm.ctlz", &[ir.i1(true)]),
            Intrinsic::CountTrailingZeros => return call("llvm.cttz", &[ir.i1(true)]),
            Intrinsic::CountOnes => return call("llvm.ctpop", &[]),
            Intrinsic::SwapBytes => return call("llvm.bswap", &[]),
            Intrinsic::ReverseBits => return call("llvm.bitreverse", &[]),
            Intrinsic::RotateLeft | Intrinsic::RotateRight => {
                let name = if intrinsic == Intrinsic::RotateLeft { "llvm.fshl" } else { "llvm.fshr" };
                return call_exactly(name, &[values[0].get_type()], &[values[0], values[0], values[1]]);
            }
            Intrinsic::Absolute(overflow) => return call("llvm.abs", &[ir.i1(overflow == Overflow::Undefined)]),
            Intrinsic::Math(function) => return Some(self.fast(self.math(function, values))),
            Intrinsic::IsClass(mask) => return call("llvm.is.fpclass", &[ir.i32(mask)]),
            Intrinsic::Expect if self.is_optimised() => return call("llvm.expect", &[]),
            Intrinsic::Expect => return Some(values[0]),
            Intrinsic::IsConstant => return call("llvm.is.constant", &[]),
            Intrinsic::ObjectSize { lower_bound, dynamic } => {
                let arguments = [values[0], ir.i1(lower_bound), ir.i1(true), ir.i1(dynamic)];
                return call_exactly("llvm.objectsize", &[ir.int_type(64), ir.pointer_type()], &arguments);
            }
            Intrinsic::StackAllocate { align } => {
                return Some(ir.allocate(ir.int_type(8), Some(values[0]), align, "").pointer);
            }
            Intrinsic::FrameAddress(depth) => {
                return call_exactly("llvm.frameaddress", &[ir.pointer_type()], &[ir.i32(depth)]);
            }
            Intrinsic::ReturnAddress(depth) => return call_exactly("llvm.returnaddress", &[], &[ir.i32(depth)]),
            Intrinsic::ReadCycleCounter => return call_exactly("llvm.readcyclecounter", &[], &[]),
            Intrinsic::RoundingMode => return call_exactly("llvm.get.rounding", &[], &[]),
            Intrinsic::SaveContext => {
                // The intrinsic stores only where to go on, in the second word.
                let words = Address::new(values[0], 8);
                ir.store(ir.intrinsic("llvm.frameaddress", &[ir.pointer_type()], &[ir.i32(0)]), words);
                ir.store(ir.intrinsic("llvm.stacksave", &[ir.pointer_type()], &[]), ir.offset(words, 16));
                return call_exactly("llvm.eh.sjlj.setjmp", &[], values);
            }

            Intrinsic::Assume => _ = call_exactly("llvm.assume", &[], values),
            Intrinsic::Prefetch { write, locality } => {
                _ = call("llvm.prefetch", &[write.into(), locality, DATA_CACHE].map(|it| ir.i32(it)))
            }
            Intrinsic::CopyMemory => _ = ir.transfer("llvm.memcpy", bytes_at(0), bytes_at(1), values[2]),
            Intrinsic::MoveMemory => _ = ir.transfer("llvm.memmove", bytes_at(0), bytes_at(1), values[2]),
            Intrinsic::SetMemory => ir.fill(bytes_at(0), values[1], values[2]),
            Intrinsic::StartArguments => _ = call("llvm.va_start", &[]),
            Intrinsic::EndArguments => _ = call("llvm.va_end", &[]),
            Intrinsic::CopyArguments => _ = call("llvm.va_copy", &[]),
            Intrinsic::Trap => _ = call_exactly("llvm.trap", &[], &[]),
            Intrinsic::Breakpoint => _ = call_exactly("llvm.debugtrap", &[], &[]),
            Intrinsic::RestoreContext => {
                call_exactly("llvm.eh.sjlj.longjmp", &[], values);
                self.flow.stop();
            }
            Intrinsic::Unreachable => self.flow.stop(),
        }
        None
    }

    fn math(&self, function: MathFunction, values: &[Value<'ctx>]) -> Value<'ctx> {
        use MathFunction::*;
        let (ir, real) = (self.ir, values[0].get_type());
        let name = match function {
            Fmod => return ir.binary(Op::FRem, values[0], values[1]),
            Ldexp => return ir.intrinsic("llvm.ldexp", &[real, ir.int_type(32)], values),
            Powi => return ir.intrinsic("llvm.powi", &[real, ir.int_type(32)], values),
            Lrint => return ir.intrinsic("llvm.lrint", &[ir.int_type(64), real], values),
            Lround => return ir.intrinsic("llvm.lround", &[ir.int_type(64), real], values),
            Acos => "llvm.acos",
            Asin => "llvm.asin",
            Atan => "llvm.atan",
            Atan2 => "llvm.atan2",
            Ceil => "llvm.ceil",
            Copysign => "llvm.copysign",
            Cos => "llvm.cos",
            Cosh => "llvm.cosh",
            Exp => "llvm.exp",
            Exp2 => "llvm.exp2",
            Exp10 => "llvm.exp10",
            Fabs => "llvm.fabs",
            Floor => "llvm.floor",
            Fma => "llvm.fma",
            Fmax => "llvm.maxnum",
            Fmin => "llvm.minnum",
            Log => "llvm.log",
            Log2 => "llvm.log2",
            Log10 => "llvm.log10",
            Nearbyint => "llvm.nearbyint",
            Pow => "llvm.pow",
            Rint => "llvm.rint",
            Round => "llvm.round",
            Roundeven => "llvm.roundeven",
            Sin => "llvm.sin",
            Sinh => "llvm.sinh",
            Sqrt => "llvm.sqrt",
            Tan => "llvm.tan",
            Tanh => "llvm.tanh",
            Trunc => "llvm.trunc",
        };
        ir.intrinsic(name, &[real], values)
    }
}
