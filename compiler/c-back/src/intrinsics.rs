//! Intrinsics: ISO C's library functions where there is one, and else GNU built-ins.

use typeart_asr::*;

use crate::Printer;
use crate::lines::Role;
use crate::literals::function_suffix;
use crate::types::name_as;
use crate::value::{Effects, Value};

fn builtin(name: &str, arguments: impl IntoIterator<Item = Value>) -> Value {
    Value::atom(format!("__builtin_{name}")).called_with(arguments)
}

fn number(value: impl ToString) -> Value {
    Value::atom(value.to_string())
}

impl<'a> Printer<'a> {
    pub(crate) fn intrinsic(&mut self, intrinsic: Intrinsic, arguments: &'a [Expr], ty: TypeId) -> Value {
        use Intrinsic::*;
        let (name, extra): (_, Vec<u32>) = match intrinsic {
            CountLeadingZeros | CountTrailingZeros | CountOnes | SwapBytes | ReverseBits | RotateLeft | RotateRight
            | Absolute(_) => return self.on_bits(intrinsic, arguments, ty),
            Math(function) => return self.math(function, arguments, ty),
            IsClass(mask) => return self.is_class(mask, &arguments[0]),
            CopyMemory | MoveMemory | SetMemory => {
                let values = self.values(arguments.iter().map(|it| self.as_assigned(it)).collect::<Vec<_>>());
                return self.write_memory(intrinsic, values);
            }
            Expect if self.types.size_of(ty) > Some(8) => return self.repeatable_values(arguments).remove(0),
            Expect => return builtin("expect", self.values(arguments)).cast(&self.type_name(ty)),
            IsConstant => return builtin("constant_p", self.values(arguments)),
            Assume => {
                let holds = self.condition(&arguments[0]);
                self.line_with(Role::Statement, "if (", &holds.prefixed("!"), ") __builtin_unreachable();");
                return Value::nothing();
            }
            StartArguments => {
                let Some(&last) = self.function.parameters.last() else {
                    return self.refuse("a variadic function without a named parameter");
                };
                return builtin("va_start", [self.expr(&arguments[0]), self.variable(last)]).doing(Effects::CALL);
            }
            SaveContext => {
                let words = self.expr(&arguments[0]).cast("void **");
                let result = self.kept(builtin("setjmp", [words]), ty);
                self.release_frames_left();
                return result;
            }
            StackAllocate { align } if align > 16 => {
                // The built-in that takes an alignment may give the memory back at the end of the block.
                let size = self.expr(&arguments[0]).binary("+", number(align));
                let end = builtin("alloca", [size]).cast("unsigned long").binary("+", number(align - 1));
                let aligned = end.binary("&", number(format!("~{}UL", align - 1))).cast(&self.type_name(ty));
                return self.kept(aligned, ty);
            }
            RoundingMode => {
                // Two bits for each value of the SSE unit's field: to nearest, down, up, towards zero.
                let mode = Value::atom("(0x2d >> (__builtin_ia32_stmxcsr() >> 12 & 6) & 3)");
                return mode.doing(Effects::CALL).cast(&self.type_name(ty));
            }
            ObjectSize { lower_bound, dynamic } => {
                (if dynamic { "dynamic_object_size" } else { "object_size" }, vec![2 * u32::from(lower_bound)])
            }
            Prefetch { write, locality } => ("prefetch", vec![write.into(), locality]),
            StackAllocate { .. } => ("alloca", vec![]),
            FrameAddress(up) => ("frame_address", vec![up]),
            ReturnAddress(up) => ("return_address", vec![up]),
            ReadCycleCounter => ("ia32_rdtsc", vec![]),
            EndArguments => ("va_end", vec![]),
            CopyArguments => ("va_copy", vec![]),
            Trap => ("trap", vec![]),
            Unreachable => ("unreachable", vec![]),
            RestoreContext => ("longjmp", vec![1]),
            Breakpoint => {
                self.statement("__asm__ volatile(\"int3\");");
                return Value::nothing();
            }
        };
        let call = builtin(name, self.values(arguments).into_iter().chain(extra.into_iter().map(number)));
        match intrinsic {
            ObjectSize { .. } => call.cast(&self.type_name(ty)),
            _ if self.types[ty] == Type::Void => call.doing(Effects::CALL),
            _ => call.doing(Effects::CALL).cast(&self.type_name(ty)),
        }
    }

    /// A function of the C library; its built-in, if the unit has another use for the name.
    fn library(&mut self, result: &str, name: &str, parameters: &str) -> Value {
        if self.names.is_in_unit(name) {
            return Value::atom(format!("__builtin_{name}"));
        }
        self.prelude.declare(format!("{result} {name}({parameters});").replace("* ", "*"));
        Value::atom(name)
    }

    pub(crate) fn write_memory(&mut self, intrinsic: Intrinsic, arguments: impl IntoIterator<Item = Value>) -> Value {
        let (name, source) = match intrinsic {
            Intrinsic::CopyMemory => ("memcpy", "const void *"),
            Intrinsic::MoveMemory => ("memmove", "const void *"),
            _ => ("memset", "int"),
        };
        let function = self.library("void *", name, &format!("void *, {source}, unsigned long"));
        function.called_with(arguments).doing(Effects::CALL)
    }

    fn math(&mut self, function: MathFunction, arguments: &'a [Expr], ty: TypeId) -> Value {
        let Type::Real(format) = self.types[arguments[0].ty] else { return self.refuse("this mathematical function") };
        let values = self.values(arguments);
        let suffix = function_suffix(if format.bytes() < 4 { RealFormat::Single } else { format });
        let name = format!("{function:?}{suffix}").to_lowercase();
        // The compiler computes the first two without the library, which the program may not link.
        let is_iso = !matches!(function, MathFunction::Fabs | MathFunction::Copysign | MathFunction::Powi)
            && !matches!(function, MathFunction::Lrint | MathFunction::Lround)
            && matches!(format, RealFormat::Single | RealFormat::Double | RealFormat::Extended);
        let result = self.type_name(ty);
        if is_iso {
            let parameters: Vec<_> = arguments.iter().map(|argument| self.type_name(argument.ty)).collect();
            return self.library(&result, &name, &parameters.join(", ")).called_with(values);
        }
        let call = builtin(&name, values);
        if ty == arguments[0].ty && matches!(suffix, "" | "f" | "l") && format.bytes() >= 4 {
            call
        } else {
            call.cast(&result)
        }
    }

    fn is_class(&mut self, mask: u32, operand: &'a Expr) -> Value {
        if matches!(mask & 0b11, 0b01 | 0b10) {
            return self.refuse("a test for a signalling NaN");
        }
        let value = self.repeatable_values([operand]).remove(0);
        // The bits for a NaN, an infinity, a normal number, a subnormal number and zero.
        let classify = |bits: [u32; 5]| {
            builtin("fpclassify", bits.map(|bit| number(mask >> bit & 1)).into_iter().chain([value.clone()]))
        };
        let (negative, positive) = (classify([1, 2, 3, 4, 5]), classify([1, 9, 8, 7, 6]));
        if negative.text == positive.text { positive } else { builtin("signbit", [value]).choosing(negative, positive) }
    }

    fn on_bits(&mut self, intrinsic: Intrinsic, arguments: &'a [Expr], ty: TypeId) -> Value {
        let Some(integer) = self.types.integer(ty) else { return self.refuse("this operation on bits") };
        let values = self.repeatable_values(arguments);
        let (bits, unsigned) = (integer.bits, name_as(Signedness::Unsigned, integer));
        let whole = values[0].clone().cast(&unsigned);
        let halves = [whole.clone(), whole.clone().binary(">>", number(64))];
        let [low, high] = halves.map(|half| half.cast("unsigned long"));
        let count = |name: &str, value: &Value| builtin(&format!("{name}l"), [value.clone()]);
        let from_end = |name: &str, near: &Value, far: &Value| {
            near.clone().choosing(count(name, near), count(name, far).binary("+", number(64)))
        };
        let result = match (intrinsic, bits) {
            (Intrinsic::CountLeadingZeros, 128) => from_end("clz", &high, &low),
            (Intrinsic::CountLeadingZeros, _) => count("clz", &whole).binary("-", number(64 - bits)),
            (Intrinsic::CountTrailingZeros, 128) => from_end("ctz", &low, &high),
            (Intrinsic::CountTrailingZeros, _) => count("ctz", &whole),
            (Intrinsic::CountOnes, 128) => count("popcount", &low).binary("+", count("popcount", &high)),
            (Intrinsic::CountOnes, _) => count("popcount", &whole),
            (Intrinsic::SwapBytes, _) => builtin(&format!("bswap{bits}"), [whole]),
            (Intrinsic::RotateLeft | Intrinsic::RotateRight, _) => {
                let (there, back) = if intrinsic == Intrinsic::RotateLeft { ("<<", ">>") } else { (">>", "<<") };
                let amount = values[1].clone().cast("unsigned");
                let shifted = |symbol, by: Value| whole.clone().binary(symbol, by.binary("%", number(bits)));
                shifted(there, amount.clone()).binary("|", shifted(back, amount.prefixed("-")))
            }
            (Intrinsic::ReverseBits, _) => {
                let (result, bit) = (self.kept(number(0), ty), self.names.fresh("bit"));
                let step = format!("{result} = ({unsigned}){result} << 1 | ({whole} >> {bit} & 1)");
                self.statement(format!("for (int {bit} = 0; {bit} < {bits}; {bit}++) {step};"));
                result
            }
            _ => values[0].clone().binary("<", number(0)).choosing(whole.clone().prefixed("-"), whole),
        };
        result.cast(&self.type_name(ty))
    }
}
