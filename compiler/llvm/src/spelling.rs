//! C's names for scalar types, for debuggers, alias information and messages.

use std::borrow::Cow;

use typeart_asr::{IntegerFlavour, IntegerType, RealFormat};

/// The name without `signed` or `unsigned`.
pub(crate) fn integer_rank(integer: IntegerType) -> Cow<'static, str> {
    match (integer.flavour, integer.bits) {
        (IntegerFlavour::BitPrecise, bits) => return format!("_BitInt({bits})").into(),
        (IntegerFlavour::LongLong, _) => "long long",
        (_, 8) => "char",
        (_, 16) => "short",
        (_, 32) => "int",
        (_, 64) => "long",
        _ => "__int128",
    }
    .into()
}

pub fn integer(integer: IntegerType) -> Cow<'static, str> {
    let rank = integer_rank(integer);
    match (rank == "char", integer.is_signed()) {
        (true, _) if integer.flavour == IntegerFlavour::Character => rank,
        (true, true) => "signed char".into(),
        (false, true) => rank,
        (_, false) => format!("unsigned {rank}").into(),
    }
}

pub(crate) fn real(format: RealFormat) -> &'static str {
    match format {
        RealFormat::Half => "_Float16",
        RealFormat::BrainFloat => "__bf16",
        RealFormat::Single => "float",
        RealFormat::Double => "double",
        RealFormat::Extended => "long double",
        RealFormat::Quad => "__float128",
    }
}
