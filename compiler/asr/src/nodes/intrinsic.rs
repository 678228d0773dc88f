//! Operations that look like calls but need no function.

use typeart_asr_derive::node;

use crate::*;

/// Each comment starts with the arguments. Unless it says otherwise, the result has the first one's type.
#[node(copy)]
pub enum Intrinsic {
    /// (integer). Undefined for 0.
    CountLeadingZeros,
    /// (integer). Undefined for 0.
    CountTrailingZeros,
    /// (integer)
    CountOnes,
    /// (integer)
    SwapBytes,
    /// (integer)
    ReverseBits,
    /// (integer, amount of its type). The amount is taken modulo the width.
    RotateLeft,
    /// (integer, amount of its type)
    RotateRight,
    /// (signed integer)
    Absolute(Overflow),
    /// As the function says.
    Math(MathFunction),
    /// (real) → `bool`. From bit 0 the mask selects: signalling NaN, quiet NaN, -∞, negative normal, negative
    /// subnormal, -0, +0, positive subnormal, positive normal, +∞.
    IsClass(u32),
    /// (integer, its likely value)
    Expect,
    /// (`bool`) → `void`. The argument is true.
    Assume,
    /// (scalar) → `bool`: whether the optimiser knows the value.
    IsConstant,
    /// (pointer) → 64-bit integer: a bound on the bytes from there to the object's end, all ones or 0 if none is known.
    ObjectSize { lower_bound: bool, dynamic: bool },
    /// (pointer) → `void`. Locality runs from 0 to 3.
    Prefetch { write: bool, locality: u32 },
    /// (destination, source, 64-bit size) → `void`
    CopyMemory,
    /// (destination, source, 64-bit size) → `void`. The two may overlap.
    MoveMemory,
    /// (destination, 8-bit integer, 64-bit size) → `void`
    SetMemory,
    /// (64-bit size) → pointer. The memory lives until the function returns, or a block that declared an array with a
    /// run-time length before it is left.
    StackAllocate { align: u32 },
    /// () → pointer, so many frames up.
    FrameAddress(u32),
    /// () → pointer, so many frames up.
    ReturnAddress(u32),
    /// () → 64-bit integer
    ReadCycleCounter,
    /// (pointer to a `va_list`) → `void`. In a variadic function only.
    StartArguments,
    /// (pointer to a `va_list`) → `void`
    EndArguments,
    /// (destination, source: pointers to a `va_list`) → `void`
    CopyArguments,
    /// () → `void`. Ends the program.
    Trap,
    /// () → `void`. Stops in a debugger.
    Breakpoint,
    /// () → `void`. Is never reached.
    Unreachable,
    /// () → 32-bit integer: the current rounding direction, as `FLT_ROUNDS` numbers it.
    RoundingMode,
    /// (pointer to five words) → 32-bit integer: 0 now, and 1 when `RestoreContext` comes back here.
    SaveContext,
    /// (pointer that `SaveContext` filled) → `void`. Does not return.
    RestoreContext,
}

/// C's function of that name, but it leaves `errno` alone. Arguments and result have one real type, except where noted.
#[node(copy)]
pub enum MathFunction {
    Acos,
    Asin,
    Atan,
    Atan2,
    Ceil,
    Copysign,
    Cos,
    Cosh,
    Exp,
    Exp2,
    Exp10,
    Fabs,
    Floor,
    Fma,
    Fmax,
    Fmin,
    Fmod,
    /// The exponent is a 32-bit integer.
    Ldexp,
    Log,
    Log2,
    Log10,
    /// The result is a 64-bit integer.
    Lrint,
    /// The result is a 64-bit integer.
    Lround,
    Nearbyint,
    Pow,
    /// The exponent is a 32-bit integer.
    Powi,
    Rint,
    Round,
    Roundeven,
    Sin,
    Sinh,
    Sqrt,
    Tan,
    Tanh,
    Trunc,
}

/// An indivisible access to an object of a type `T`, through the first argument, a pointer to `T`.
#[node]
pub struct Atomic {
    pub operation: AtomicOperation,
    pub ordering: Ordering,
    pub arguments: Vec<Expr>,
    pub volatile: bool,
}

/// Each comment starts with the arguments. `T` is any type with a size, and never [`Type::Atomic`].
#[node(copy)]
pub enum AtomicOperation {
    /// (pointer) → `T`
    Load,
    /// (pointer, `T`) → `void`
    Store,
    /// (pointer, `T`) → the previous `T`
    Exchange,
    /// (pointer, pointer to the expected `T`, `T`) → `bool`. A failure writes the value found over the expected one.
    CompareExchange { on_failure: Ordering, weak: bool },
    /// (pointer, `T`) → the previous `T`, an integer; for `Add`, `Subtract`, `Minimum` and `Maximum` also a real.
    Modify(AtomicOperator),
    /// () → `void`
    Fence,
    /// () → `void`. Orders only against signal handlers of this thread.
    SignalFence,
}

#[node(copy)]
pub enum AtomicOperator {
    Add,
    Subtract,
    And,
    Or,
    Xor,
    Nand,
    Minimum,
    Maximum,
}

/// A load never releases, a store never acquires, and a fence is not relaxed.
#[node(copy)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}
