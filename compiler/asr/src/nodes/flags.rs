//! What an operation on scalar integers can tell beside its result.

use typeart_asr_derive::node;

use crate::*;

/// With checks, an operation's result wraps whatever its `overflow` says.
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
    /// Of a conversion to an integer, from an integer or a real: the value does not fit.
    OutOfRange,
}
