//! The call that reports a failed arithmetic check.

use inkwell::builder::{Builder, BuilderError};
use inkwell::values::BasicValueEnum;
use typeart_asr::Location;
use typeart_layout::embedded::{self, Fault, Operand, SiteKind};
use typeart_runtime_calls::{Entry, Site};

use crate::Tracker;

/// An operation whose check has failed.
#[derive(Clone, Copy, Debug)]
pub struct Trap<'a, 'ctx> {
    pub fault: Fault,
    /// `+`, `<<` and so on; `-` with one operand negates. Empty for a conversion.
    pub operator: &'a str,
    /// One or two integers of up to 128 bits, each with whether it is signed; or one real.
    pub operands: &'a [(BasicValueEnum<'ctx>, bool)],
    pub result_bits: u32,
    /// As the source spells it: `unsigned long`.
    pub result_name: &'a str,
    /// If false, the call does not return.
    pub recover: bool,
}

impl<'ctx> Tracker<'_, 'ctx> {
    /// Emits only the call. The branch to it is the caller's, and so is the `unreachable` behind it.
    pub fn trap(
        &mut self,
        builder: &Builder<'ctx>,
        trap: Trap<'_, 'ctx>,
        location: Location,
    ) -> Result<(), BuilderError> {
        let Trap { fault, operator, operands, result_bits, result_name, recover } = trap;
        let mut arguments = [self.emitter.size(0).into(); 5];
        for (halves, &(value, signed)) in arguments.chunks_exact_mut(2).zip(operands) {
            halves.copy_from_slice(&self.halves(builder, value, signed)?);
        }
        let mut kinds = operands.iter().map(|&(value, signed)| match (value.is_float_value(), signed) {
            (true, _) => Operand::Real,
            (false, true) => Operand::Signed,
            (false, false) => Operand::Unsigned,
        });
        let trap = embedded::Trap {
            fault,
            operator: self.sites.table.add_string(operator),
            left: kinds.next().unwrap_or(Operand::Unsigned),
            right: kinds.next(),
            result_name: self.sites.table.add_string(result_name),
            result_bits,
            recover,
        };
        let site = self.sites.add(Site::new(SiteKind::Trap(trap), None, location)).expect("a trap needs no layout");
        arguments[4] = self.emitter.slot(site.into()).into();
        self.emitter.call(builder, Entry::Trap, &arguments).map(drop)
    }

    /// The low and the high 64 bits of an operand.
    fn halves(
        &self,
        builder: &Builder<'ctx>,
        value: BasicValueEnum<'ctx>,
        signed: bool,
    ) -> Result<[BasicValueEnum<'ctx>; 2], BuilderError> {
        let context = self.emitter.context;
        if let BasicValueEnum::FloatValue(real) = value {
            let double = builder.build_float_cast(real, context.f64_type(), "")?;
            return Ok([builder.build_bit_cast(double, context.i64_type(), "")?, self.emitter.size(0).into()]);
        }
        let wide = builder.build_int_cast_sign_flag(value.into_int_value(), context.i128_type(), signed, "")?;
        let high = builder.build_right_shift(wide, context.i128_type().const_int(64, false), false, "")?;
        // `Emitter::call` cuts both to 64 bits.
        Ok([wide.into(), high.into()])
    }
}
