//! Expressions, which have values, and places, which hold them.
//!
//! Operands are evaluated once each, in the order of their declaration, unless a node says otherwise.

use typeart_asr_derive::node;

use crate::*;

/// No expression has an array, function or atomic type.
#[node(visit = expr, nests, own_text)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: TypeId,
    /// Present only if evaluating has no effect and always gives this, so a back end may take it and skip `kind`.
    /// A pass that changes an operand or adds a check clears it.
    pub value: Option<Constant>,
    /// In a lifted unit: the number of the LLVM value that this stands for. Code that a pass inserts has none.
    pub lifted: Option<u32>,
    #[optional]
    pub location: Location,
}

#[node(copy, own_text)]
pub enum Constant {
    /// Of a `bool` or an integer, within its type's range (an unsigned 128-bit one wraps); of a pointer, its address.
    Integer(i128),
    /// Of a real in any format: the bits of the `f64` that equals it exactly. Never a NaN.
    Real(u64),
    /// Of any other real: its bits in its own format.
    RealBits(u128),
    /// Bytes from the start of a static or function. The type is a pointer or a 64-bit integer.
    Address(SymbolId, i64),
    /// For `GotoAddress`. The type is a pointer or a 64-bit integer.
    LabelAddress(SymbolId),
    /// The first label's address less the second's.
    LabelDistance(SymbolId, SymbolId),
}

#[node]
pub enum ExprKind {
    /// Nothing but its `value`.
    Literal,
    /// The unfolded form of a type's size.
    SizeOf(TypeId),
    Load(Box<Place>),
    AddressOf(Box<Place>),
    /// The address of an array's first element.
    Decay(Box<Place>),
    /// The address of a function.
    Function(SymbolId),
    /// Yields what was stored, which a bit-field has cut. A record's `target` is found first; any other's `value`.
    Assign {
        target: Box<Place>,
        value: Box<Expr>,
    },
    Update(#[flat] Box<Update>),
    /// In the `result` of the innermost update: what the target held.
    Previous,
    /// In the `result` of the innermost update: its operand.
    Operand,
    Convert(#[flat] Convert),
    /// The same bytes as another scalar or vector type of that size.
    Reinterpret(Box<Expr>),
    /// Both operands have the result's type, but for a shift's amount, which is any integer when the result is a scalar.
    IntegerOp {
        operator: IntegerOperator,
        left: Box<Expr>,
        right: Box<Expr>,
        #[optional]
        overflow: Overflow,
        checks: Option<Box<Checks>>,
    },
    IntegerUnary {
        operator: IntegerUnaryOperator,
        operand: Box<Expr>,
        #[optional]
        overflow: Overflow,
        checks: Option<Box<Checks>>,
    },
    RealOp {
        operator: RealOperator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    RealNegate(Box<Expr>),
    /// One operand may have the type of the result's parts. It then has no imaginary part, not even a zero.
    ComplexOp {
        operator: RealOperator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    /// From the real and the imaginary part.
    ComplexOf(Box<Expr>, Box<Expr>),
    /// Moves a pointer by an integer of any type, counted in objects; in bytes if it points to `void` or a function.
    PointerOffset {
        pointer: Box<Expr>,
        index: Box<Expr>,
        backwards: bool,
    },
    /// How many objects the first pointer lies behind the second, as a signed 64-bit integer.
    PointerDistance(Box<Expr>, Box<Expr>),
    /// A comparison yields a `bool`; of vectors, a vector of integers that are 0 or all ones.
    IntegerCompare(Relation, Box<Expr>, Box<Expr>),
    /// With a NaN, only `NotEqual` holds.
    RealCompare(Relation, Box<Expr>, Box<Expr>),
    PointerCompare(Relation, Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    /// Evaluates the second `bool` only if the first is true.
    And(Box<Expr>, Box<Expr>),
    /// Evaluates the second `bool` only if the first is false.
    Or(Box<Expr>, Box<Expr>),
    /// Evaluates one of the two.
    Conditional {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// Evaluates both and yields the second.
    Sequence(Box<Expr>, Box<Expr>),
    /// Runs the block and evaluates `result` as its last step, inside its scope. Jumps may leave it, but not enter.
    Block {
        block: Box<Block>,
        result: Option<Box<Expr>>,
    },
    Call(#[flat] Call),
    Intrinsic(Intrinsic, Vec<Expr>),
    Atomic(#[flat] Atomic),
    /// Takes the next argument from the `va_list` that `list` points to.
    NextArgument {
        list: Box<Expr>,
        /// How it would travel if all registers were free.
        passing: Passing,
    },
    /// From one value for each lane.
    VectorOf(Vec<Expr>),
    /// Picks lanes by number from two vectors of one type, the second's following the first's; -1 picks any value.
    Shuffle(Box<Expr>, Box<Expr>, Vec<i32>),
    Lambda(#[flat] Box<Lambda>),
    Opaque(#[flat] Opaque),
}

/// Compound assignment, `++` and `--`: evaluates `operand`, finds `target`, loads it, and stores `result`.
/// For an atomic target `result` may be evaluated again.
#[node]
pub struct Update {
    pub target: Place,
    pub operand: Option<Expr>,
    pub result: Expr,
    /// Yields what the target held, instead of what was stored.
    pub yields_previous: bool,
}

/// Converts as C does: between `bool`, integers and reals; between pointers, integers and (to) `bool`; between complex
/// types; lane by lane between vectors; from a scalar to a vector of it; from anything to `void`.
#[node]
pub struct Convert {
    pub operand: Box<Expr>,
    /// The source has a cast here.
    pub explicit: bool,
    pub checks: Option<Box<Checks>>,
}

#[node]
pub struct Call {
    /// A pointer to a function, or a closure.
    pub callee: Box<Expr>,
    /// One that is a plain load of a record is read last, when the call is made.
    pub arguments: Vec<Expr>,
    /// Present if the call has the C ABI.
    pub abi: Option<AbiId>,
    /// A stack trace must show this call's line: it is neither merged with another nor made a tail call.
    pub keeps_line: bool,
}

/// Division truncates towards zero. A right shift is arithmetic for a signed type. Undefined, unless checked: a divisor
/// of zero, a quotient that does not fit, and a shift amount that is negative or not below the width.
#[node(copy)]
pub enum IntegerOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
}

#[node(copy)]
pub enum IntegerUnaryOperator {
    Negate,
    Complement,
}

/// What happens to a result that does not fit its type.
#[node(copy)]
#[derive(Default)]
pub enum Overflow {
    #[default]
    Wraps,
    /// The language says that it cannot happen. For signed types only.
    Undefined,
}

#[node(copy)]
pub enum RealOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[node(copy)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[node(visit = place, nests, own_text)]
pub struct Place {
    pub kind: PlaceKind,
    pub ty: TypeId,
    /// Applies when this very place is loaded or stored, not a part of it.
    pub volatile: bool,
    #[optional]
    pub location: Location,
}

#[node]
pub enum PlaceKind {
    Variable(SymbolId),
    Deref {
        pointer: Expr,
        /// Where it differs from the type's.
        align: Option<u32>,
        /// The object, and each part of it, may have any type.
        may_alias: bool,
    },
    /// The field with this index. It is as aligned as its offset in the record allows.
    Member(Box<Place>, u32),
    /// Of an array, by an integer of any type.
    Element(Box<Place>, Expr),
    /// Of a vector, by an integer of any type.
    Lane(Box<Place>, Expr),
    RealPart(Box<Place>),
    ImaginaryPart(Box<Place>),
    /// Initialises a local, each time anew, and is that local: a compound literal.
    Initialised(SymbolId, Initialiser),
    /// Holds a value until the statement ends, so that a part of it can be taken.
    Temporary(Expr),
}
