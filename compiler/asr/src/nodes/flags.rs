//! What an operation on scalar integers can tell beside its result.

use typeart_asr_derive::node;

use crate::*;

/// With checks, an operation's result wraps whatever its `overflow` says. Where a listed trap recovers, a zero divisor
/// gives the quotient 0 and the dividend as the remainder, a shift amount is taken modulo the width, and a real is
/// converted to the nearest integer that fits (a NaN to 0).
#[node]
#[derive(Default)]
pub struct Checks {
    #[optional]
    pub yields: Vec<FlagOutput>,
    #[optional]
    pub traps: Vec<Fault>,
    /// After a trap the program goes on, instead of stopping.
    pub recover: bool,
}

/// Stores a flag in a `bool` local.
#[node(copy)]
pub struct FlagOutput {
    pub flag: Flag,
    pub into: SymbolId,
}

/// The exact result of a left shift is the product with a power of two. A right shift, a bit operation and a
/// complement set neither overflow flag. A division or remainder sets only `SignedOverflow`, and only for the least
/// value of a signed type and -1. A conversion has no flags.
#[node(copy)]
pub enum Flag {
    /// The result's highest bit is set.
    Negative,
    /// No bit of the result is set.
    Zero,
    /// With operands and result read as signed, the result is not the exact one.
    SignedOverflow,
    /// With operands and result read as unsigned, the result is not the exact one.
    UnsignedOverflow,
}

/// A reason to trap.
#[node(copy)]
pub enum Fault {
    Flag(Flag),
    /// Of a division or remainder.
    ZeroDivisor,
    /// Of a shift: negative, or not below the width.
    ShiftAmount,
    /// Of a conversion from a real to an integer: the value's whole part does not fit, or it is a NaN.
    OutOfRange,
    /// Of a left shift of a signed value by a valid amount: the value is negative, or the exact result does not fit.
    ShiftedValue,
    /// Of a conversion to a narrower integer: extending the result, as its own signedness says, does not give back the
    /// operand's bits.
    Truncation,
}
