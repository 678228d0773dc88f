//! Statements.

use typeart_asr_derive::node;

use crate::*;

#[node(visit = stmt, nests, own_text)]
pub struct Stmt {
    pub kind: StmtKind,
    #[optional]
    pub location: Location,
}

/// A scope.
#[node(visit = block)]
#[derive(Default)]
pub struct Block {
    /// The scope's symbol table: its statics, and the locals that only this block and those inside it can name.
    #[optional]
    pub symbols: Vec<SymbolId>,
    /// Rules for the real arithmetic inside, where they differ from the enclosing block's. A body starts with the default.
    pub real_mode: Option<RealMode>,
    pub statements: Vec<Stmt>,
    /// The closing brace.
    #[optional]
    pub end: Location,
}

#[node]
pub enum StmtKind {
    Evaluate(Expr),
    /// Starts the life of a local of the innermost block, which ends when the block is left. A jump may bypass the
    /// declaration unless it has a `length`. A local with no declaration lives at least as long as its block.
    Declare {
        variable: SymbolId,
        /// An unsigned 64-bit number of elements, for an array type without a length.
        length: Option<Expr>,
        value: Option<Initialiser>,
    },
    Block(#[flat] Block),
    If {
        condition: Expr,
        then: Block,
        otherwise: Option<Block>,
    },
    Loop(#[flat] Loop),
    /// Jumps to the `Case` or `Default` inside `body`, at any depth, that belongs to no inner switch; with none, past it.
    Switch {
        value: Expr,
        body: Block,
    },
    /// Marks where a value, or each from `value` to `last`, goes on.
    Case {
        value: i128,
        last: Option<i128>,
    },
    Default,
    Break,
    Continue,
    /// The value is computed first; then the blocks are left.
    Return {
        value: Option<Expr>,
    },
    /// Marks a position.
    Label(SymbolId),
    Goto(SymbolId),
    /// Jumps to a label whose address was taken. It leaves no `Defer` and no array with a run-time length.
    GotoAddress(Expr),
    /// Evaluates the expression when the innermost block is left from behind this statement, in any way but by
    /// `longjmp`: the latest first, while the locals declared before it still live. No jump may bypass it.
    /// The expression holds no block.
    Defer(Expr),
    Track(Track),
    Hosted(HostedStmt),
    /// Marks the rest of the block as code of this function, which was called at the statement's location. Only
    /// debuggers and stack traces notice.
    Inlined(SymbolId),
    TailCall(#[flat] TailCall),
}

/// Evaluates the operands, leaves the blocks, and goes on in the callee, whose result is the body's own. A chain of
/// tail calls takes no stack, unless a callee is variadic or is defined in another unit.
#[node]
pub struct TailCall {
    /// A closure, or a function's name. In a function that takes only pointers and returns nothing, also a pointer to
    /// one of the same type.
    pub callee: Expr,
    pub arguments: Vec<Expr>,
}

/// Tests `condition`, runs `body`, evaluates `step`, and starts again. `Continue` goes on at `step`.
#[node]
pub struct Loop {
    /// Absent for "always".
    pub condition: Option<Expr>,
    pub step: Option<Expr>,
    /// The first pass skips the test, as in `do`-`while`.
    pub body_first: bool,
    /// The loop may be assumed to end or to have an effect.
    pub must_progress: bool,
    pub body: Block,
}

/// The first value of an object.
#[node(nests)]
pub enum Initialiser {
    /// Every byte is zero.
    Zero,
    Value(Expr),
    /// The first bytes of an array of integers; the rest is zero.
    Bytes(Bytes),
    /// An array or record. Parts come in rising order of their index and are evaluated in it. All else, padding
    /// included, is zero or comes from `base`. A union has at most one part.
    Parts {
        base: Option<Box<Initialiser>>,
        parts: Vec<Part>,
    },
}

#[node]
pub struct Part {
    /// Of the element or field.
    pub index: u64,
    pub value: Initialiser,
}

#[node(hash, own_text)]
pub struct Bytes(pub Vec<u8>);

/// What real arithmetic may assume. The default is IEEE 754 to the letter.
#[node(copy)]
#[derive(Default)]
pub struct RealMode {
    #[optional]
    pub contraction: Contraction,
    pub reassociate: bool,
    pub no_nans: bool,
    pub no_infinities: bool,
    pub no_signed_zeros: bool,
    pub reciprocals: bool,
    pub approximate_functions: bool,
    /// Complex products and quotients follow the textbook formulas, with no care for range or infinities.
    pub textbook_complex: bool,
}

/// Where a product and a sum may be fused, with one rounding.
#[node(copy)]
#[derive(Default)]
pub enum Contraction {
    #[default]
    Never,
    /// Where the product is an operand of the sum.
    WithinExpression,
    Anywhere,
}
