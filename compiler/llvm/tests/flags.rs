//! Compiled operations with flags and traps, against an oracle that computes with 256 bits.

use ethnum::I256;
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::execution_engine::ExecutionEngine;
use inkwell::module::Module;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use typeart_asr::IntegerOperator::*;
use typeart_asr::{
    Checks, Fault, Flag, IntegerOperator, IntegerType, IntegerUnaryOperator, Signedness, encoding, verify,
};
use typeart_llvm::checks::{self, Checked};

const FLAGS: [Flag; 4] = [Flag::Negative, Flag::Zero, Flag::SignedOverflow, Flag::UnsignedOverflow];

#[derive(Clone, Copy, Debug)]
enum Operation {
    Binary(IntegerOperator),
    Unary(IntegerUnaryOperator),
}

/// With their names in ASR's text.
const OPERATIONS: [(Operation, &str); 12] = [
    (Operation::Binary(Add), "add"),
    (Operation::Binary(Subtract), "subtract"),
    (Operation::Binary(Multiply), "multiply"),
    (Operation::Binary(Divide), "divide"),
    (Operation::Binary(Remainder), "remainder"),
    (Operation::Binary(ShiftLeft), "shift_left"),
    (Operation::Binary(ShiftRight), "shift_right"),
    (Operation::Binary(And), "and"),
    (Operation::Binary(Or), "or"),
    (Operation::Binary(Xor), "xor"),
    (Operation::Unary(IntegerUnaryOperator::Negate), "negate"),
    (Operation::Unary(IntegerUnaryOperator::Complement), "complement"),
];

/// The low bits of `value`, read in one way or the other.
fn read(value: u128, bits: u16, signed: bool) -> I256 {
    let unused = 128 - u32::from(bits);
    if signed { I256::from((value << unused).cast_signed() >> unused) } else { I256::from(value << unused >> unused) }
}

/// The result's bits and one bit for each of [`FLAGS`], unless the operation is undefined.
fn oracle(operation: Operation, ty: IntegerType, left: u128, right: u128) -> Option<(u128, u32)> {
    let (bits, signed) = (ty.bits, ty.is_signed());
    let amount = u32::try_from(read(right, bits, false).as_u128()).ok().filter(|&amount| amount < bits.into());
    // Only an unsigned product of 128 bits can wrap here, to a negative number, which fits no unsigned type either.
    let exact = |signed| {
        let (left, right) = (read(left, bits, signed), read(right, bits, signed));
        Some(match operation {
            Operation::Binary(Add) => left + right,
            Operation::Binary(Subtract) => left - right,
            Operation::Binary(Multiply) => left.wrapping_mul(right),
            Operation::Binary(Divide) => left.checked_div(right)?,
            Operation::Binary(Remainder) => left.checked_rem(right)?,
            Operation::Binary(ShiftLeft) => left << amount?,
            Operation::Binary(ShiftRight) => left >> amount?,
            Operation::Binary(And) => left & right,
            Operation::Binary(Or) => left | right,
            Operation::Binary(Xor) => left ^ right,
            Operation::Unary(IntegerUnaryOperator::Negate) => -left,
            Operation::Unary(IntegerUnaryOperator::Complement) => !left,
        })
    };
    let result = read(exact(signed)?.as_u128(), bits, false).as_u128();
    let overflows = |signed| exact(signed) != Some(read(result, bits, signed));
    let (signed_overflow, unsigned_overflow) = match operation {
        Operation::Binary(Add | Subtract | Multiply | ShiftLeft) | Operation::Unary(IntegerUnaryOperator::Negate) => {
            (overflows(true), overflows(false))
        }
        Operation::Binary(Divide | Remainder) => {
            let quotient = read(left, bits, signed) / read(right, bits, signed);
            (quotient != read(quotient.as_u128(), bits, signed), false)
        }
        _ => (false, false),
    };
    let flags = [result >> (bits - 1) == 1, result == 0, signed_overflow, unsigned_overflow];
    Some((result, flags.iter().rev().fold(0, |mask, &flag| mask << 1 | u32::from(flag))))
}

/// A unit with `int f(T *left, T *right, T *result)`, which returns the flags.
fn unit_text(operation: Operation, name: &str, ty: IntegerType) -> String {
    let pointee = |name| format!("(deref (load (variable ${name}):%p):%p):%t");
    let (left, right, result) = (pointee("left"), pointee("right"), pointee("result"));
    let flags = ["negative", "zero", "signed_overflow", "unsigned_overflow"];
    let each = |text: &dyn Fn(&str) -> String| flags.map(text).join(" ");
    let checks = format!("checks=(checks yields=[{}])", each(&|flag| format!("(flag_output {flag} ${flag})")));
    let computed = match operation {
        Operation::Binary(_) => format!("(integer_op {name} (load {left}):%t (load {right}):%t {checks}):%t"),
        Operation::Unary(_) => format!("(integer_unary {name} (load {left}):%t {checks}):%t"),
    };
    let mask = flags.iter().rev().fold("0:%int".to_owned(), |mask, flag| {
        let doubled = format!("(integer_op shift_left {mask} 1:%int):%int");
        format!("(integer_op or {doubled} (convert (load (variable ${flag}):%bool):%bool):%int):%int")
    });
    let (signedness, bits) = (if ty.is_signed() { "signed" } else { "unsigned" }, ty.bits);
    let (symbols, locals) =
        (each(&|flag| format!("${flag} := (symbol \"{flag}\" %bool (local))")), each(&|flag| format!("${flag}")));
    // Types are unique, so `%t` must differ from `%int`.
    let flavour = if bits == 32 { "flavour=logical" } else { "" };
    format!(
        r#"asr 1
        (unit
          (type_table [
            %bool := bool  %int := (integer signed 32)  %t := (integer {signedness} {bits} {flavour})
            %p := (pointer %t)  %f := (function %int [%p %p %p])])
          [$f := (symbol "f" %f (function))  $left := (symbol "left" %p (local))
           $right := (symbol "right" %p (local))  $result := (symbol "result" %p (local))  {symbols}]
          functions=[(function_definition $f (body parameters=[$left $right $result] (block symbols=[{locals}] [
            (evaluate (assign {result} {computed}):%t)
            (return value={mask})])))])"#
    )
}

/// Machine code for `int f(T *left, T *right, T *result)`.
struct Compiled<'ctx> {
    function: unsafe extern "C" fn(*const u128, *const u128, *mut u128) -> u32,
    _engine: ExecutionEngine<'ctx>,
}

impl<'ctx> Compiled<'ctx> {
    fn new(module: &Module<'ctx>, level: OptimizationLevel) -> Self {
        module.verify().unwrap();
        let engine = module.create_jit_execution_engine(level).unwrap();
        // SAFETY: `f` has this type, and the engine is kept beside it.
        let function = unsafe { engine.get_function("f").unwrap().into_raw() };
        Self { function, _engine: engine }
    }

    fn with_flags(
        context: &'ctx Context,
        operation: Operation,
        name: &str,
        ty: IntegerType,
        level: OptimizationLevel,
    ) -> Self {
        let unit = encoding::decode(unit_text(operation, name, ty).as_bytes()).unwrap();
        Self::new(&typeart_llvm::lower(context, verify(&unit).unwrap(), &|_| None).unwrap().module, level)
    }

    /// `f` recovers from each trap, and returns how many it met.
    fn with_traps(
        context: &'ctx Context,
        operator: Option<IntegerOperator>,
        from: Operand,
        result: IntegerType,
        traps: &[Fault],
    ) -> Self {
        let (module, builder, int) = (context.create_module(""), context.create_builder(), context.i32_type());
        let pointer = context.ptr_type(Default::default());
        let function = module.add_function("f", int.fn_type(&[pointer.into(); 3], false), None);
        builder.position_at_end(context.append_basic_block(function, ""));
        let count = builder.build_alloca(int, "").unwrap();
        builder.build_store(count, int.const_zero()).unwrap();

        let address = |index| function.get_nth_param(index).unwrap().into_pointer_value();
        let [left, right] = [0, 1].map(|index| match from {
            Operand::Byte => builder.build_load(context.i8_type(), address(index), "").unwrap(),
            Operand::Double => builder.build_load(context.f64_type(), address(index), "").unwrap(),
        });
        let operation = match operator {
            Some(operator) => checks::Operation::Binary { operator, left, right, right_signed: result.is_signed() },
            None => checks::Operation::Convert { operand: left, signed: true },
        };
        let checks = Checks { yields: Vec::new(), traps: traps.to_vec(), recover: true };
        let outcome =
            checks::emit(&module, &builder, Checked { operation, result, result_name: "", checks: &checks }, |_| {
                let before = builder.build_load(int, count, "")?.into_int_value();
                builder.build_store(count, builder.build_int_add(before, int.const_int(1, false), "")?).map(drop)
            });
        builder.build_store(address(2), outcome.unwrap().value).unwrap();
        builder.build_return(Some(&builder.build_load(int, count, "").unwrap())).unwrap();
        Self::new(&module, OptimizationLevel::Default)
    }

    fn run(&self, left: u128, right: u128) -> (u128, u32) {
        let mut result = 0;
        // SAFETY: the function touches at most 128 bits behind each pointer.
        let returned = unsafe { (self.function)(&left, &right, &mut result) };
        (result, returned)
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Byte,
    Double,
}

fn both_types(bits: u16) -> [IntegerType; 2] {
    [Signedness::Signed, Signedness::Unsigned].map(|signedness| IntegerType::plain(signedness, bits))
}

/// Hands `test` a function that checks one pair of operands, for each operation and type of this width.
fn for_each_operation(bits: u16, test: impl Fn(&dyn Fn(u128, u128))) {
    for ((operation, name), ty) in
        OPERATIONS.into_iter().flat_map(|operation| both_types(bits).map(|ty| (operation, ty)))
    {
        let context = Context::create();
        let compiled = [OptimizationLevel::None, OptimizationLevel::Default]
            .map(|level| Compiled::with_flags(&context, operation, name, ty, level));
        test(&|left, right| {
            let Some(expected) = oracle(operation, ty, left, right) else { return };
            for compiled in &compiled {
                assert_eq!(
                    compiled.run(left, right),
                    expected,
                    "{name} {left:#x} {right:#x} as {ty:?}; flags {FLAGS:?}"
                );
            }
        });
    }
}

fn all_bytes(check: &dyn Fn(u128, u128)) {
    (0..1 << 16).for_each(|pair| check(pair >> 8, pair & 0xff));
}

#[test]
fn flags_agree_on_all_operands_of_8_bits() {
    for_each_operation(8, all_bytes);
}

#[test]
fn flags_agree_on_edges_and_random_operands_of_16_to_128_bits() {
    for bits in [16, 32, 64, 128] {
        let (top, root) = (1u128 << (bits - 1), 1u128 << (bits / 2));
        let edges = [0, bits.into(), top, top / 2, root, root / 2, root.wrapping_neg()];
        let edges: Vec<_> = edges.iter().flat_map(|edge| [edge.wrapping_sub(1), *edge, edge + 1]).collect();
        // Of every magnitude and sign, or few products would fit and no shift would be defined.
        let operand =
            (any::<i128>(), 128 - u32::from(bits)..128).prop_map(|(value, shift)| (value >> shift).cast_unsigned());
        let operand = prop_oneof![3 => operand, 1 => 0..u128::from(bits), 1 => proptest::sample::select(edges.clone())];

        for_each_operation(bits, |check| {
            edges.iter().for_each(|&left| edges.iter().for_each(|&right| check(left, right)));
            let config = Config { failure_persistence: None, ..Config::with_cases(200) };
            let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::XorShift));
            let outcome = runner.run(&(&operand, &operand), |(left, right)| {
                check(left, right);
                Ok(())
            });
            outcome.unwrap();
        });
    }
}

#[test]
fn a_division_recovers_with_the_stated_results() {
    let context = Context::create();
    let traps = [Fault::ZeroDivisor, Fault::Flag(Flag::SignedOverflow)];
    let [quotient, remainder] = [Divide, Remainder]
        .map(|operator| Compiled::with_traps(&context, Some(operator), Operand::Byte, both_types(8)[0], &traps));
    all_bytes(&|left, right| {
        let (dividend, divisor) = (left as i8, right as i8);
        let met = dividend.checked_div(divisor).is_none().into();
        let [expected_quotient, expected_remainder] =
            if divisor == 0 { [0, dividend] } else { [dividend.wrapping_div(divisor), dividend.wrapping_rem(divisor)] };
        assert_eq!(
            quotient.run(left, right),
            (expected_quotient.cast_unsigned().into(), met),
            "{dividend} / {divisor}"
        );
        assert_eq!(
            remainder.run(left, right),
            (expected_remainder.cast_unsigned().into(), met),
            "{dividend} % {divisor}"
        );
    });
}

#[test]
fn a_faulty_shift_traps_once() {
    let context = Context::create();
    let traps = [Fault::ShiftAmount, Fault::ShiftedValue];
    let shift = Compiled::with_traps(&context, Some(ShiftLeft), Operand::Byte, both_types(8)[0], &traps);
    all_bytes(&|left, right| {
        let is_defined = right < 8 && left << right < 128;
        assert_eq!(shift.run(left, right), (left << (right % 8) & 0xff, (!is_defined).into()), "{left} << {right}");
    });
}

#[test]
fn a_real_traps_exactly_if_its_whole_part_does_not_fit() {
    for ty in [8, 32, 64].into_iter().flat_map(both_types) {
        let context = Context::create();
        let convert = Compiled::with_traps(&context, None, Operand::Double, ty, &[Fault::OutOfRange]);
        let least: i128 = if ty.is_signed() { -1 << (ty.bits - 1) } else { 0 };
        let greatest = least + (1 << ty.bits) - 1;
        let bounds = [least - 1, least, greatest, greatest + 1].map(|bound| bound as f64);
        let reals = bounds.into_iter().flat_map(|bound| [bound.next_down(), bound, bound.next_up()]);
        for real in reals.chain([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]) {
            let nearest = (real as i128).clamp(least, greatest);
            let expected = (
                read(nearest.cast_unsigned(), ty.bits, false).as_u128(),
                (real.is_nan() || nearest != real as i128).into(),
            );
            assert_eq!(convert.run(real.to_bits().into(), 0), expected, "{real} as {ty:?}");
        }
    }
}
