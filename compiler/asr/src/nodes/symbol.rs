//! Symbols: variables, functions and labels.

use typeart_asr_derive::node;

use crate::*;

#[node]
pub struct Symbol {
    /// The source's name. It need not be unique.
    pub name: String,
    /// `void` for a label.
    pub ty: TypeId,
    pub kind: SymbolKind,
    #[optional]
    pub location: Location,
}

#[node]
pub enum SymbolKind {
    /// A parameter or automatic variable.
    Local(#[flat] Local),
    /// A variable that lives as long as the program or a thread.
    Static(#[flat] Static),
    Function(#[flat] Function),
    Label,
}

#[node]
#[derive(Default)]
pub struct Local {
    #[optional]
    pub origin: Origin,
    pub constant: bool,
    /// A pointer parameter through which alone its object is reached.
    pub restrict: bool,
    /// Where it differs from the type's.
    pub align: Option<u32>,
}

/// Who made a variable.
#[node(copy)]
#[derive(Default)]
pub enum Origin {
    #[default]
    Declared,
    /// An object of the user's without a name: a compound literal.
    Literal,
    /// A string literal. Equal ones may share their address.
    String,
    /// A value that a front end or pass needs more than once. Debuggers do not see it.
    Temporary,
}

#[node]
#[derive(Default)]
pub struct Static {
    #[optional]
    pub origin: Origin,
    /// Never written: it may lie in read-only memory.
    pub constant: bool,
    pub thread_local: Option<ThreadModel>,
    /// Where it differs from the type's.
    pub align: Option<u32>,
    #[optional]
    pub linking: Linking,
}

/// ELF's ways to reach a thread-local variable.
#[node(copy)]
pub enum ThreadModel {
    GeneralDynamic,
    LocalDynamic,
    InitialExec,
    LocalExec,
}

#[node]
#[derive(Default)]
pub struct Function {
    /// Present if the function has the C ABI.
    pub abi: Option<AbiId>,
    #[optional]
    pub traits: Vec<FunctionTrait>,
    #[optional]
    pub linking: Linking,
}

/// Arguments are counted from 0.
#[node(hash)]
pub enum FunctionTrait {
    NoReturn,
    /// Like `setjmp`.
    ReturnsTwice,
    NoUnwind,
    /// Returns, and touches no memory.
    Const,
    /// Returns, and only reads memory.
    Pure,
    /// Does not call back into this unit.
    Leaf,
    /// The result aliases nothing.
    FreshResult,
    NonNullResult,
    NonNullArgument(u32),
    /// The result points to as many bytes as this argument, or the product of these two, says.
    AllocatesSize {
        size: u32,
        count: Option<u32>,
    },
    AlwaysInline,
    NeverInline,
    InlineHint,
    Cold,
    Hot,
    /// The code generator neither optimises nor inlines it.
    NoOptimisation,
    OptimiseSize,
    MinimiseSize,
    /// Whatever its name, this is not the library function that the optimiser knows.
    NotLibrary,
    Aligned(u32),
    /// Runs before `main`, lower priorities first.
    Constructor(u32),
    /// Runs after `main`, lower priorities last.
    Destructor(u32),
    StackProtector(StackProtector),
    /// The source exempts it from the named sanitizer.
    NoSanitize(String),
    /// The source's `annotate` attribute.
    Annotation(String),
    /// The dynamic linker finds it when the program is loaded, not at the first call.
    BoundEagerly,
}

#[node(copy)]
pub enum StackProtector {
    Arrays,
    Strong,
    All,
}

/// How the linker sees a static or a function.
#[node]
#[derive(Default)]
pub struct Linking {
    #[optional]
    pub linkage: Linkage,
    #[optional]
    pub visibility: Visibility,
    /// It resolves within this executable or library.
    pub resolves_locally: bool,
    /// The linker's name, where it is not the symbol's.
    pub link_name: Option<String>,
    /// The symbol has no definition of its own, and is another name for this one.
    pub alias_of: Option<SymbolId>,
    pub section: Option<String>,
    /// The compiler keeps it although nothing uses it.
    pub used: bool,
    /// The linker does too.
    pub retained: bool,
}

#[node(copy)]
#[derive(Default)]
pub enum Linkage {
    #[default]
    External,
    /// Known to this unit only. Back ends rename it if the name is taken.
    Internal,
    /// Internal, and in no symbol table.
    Private,
    /// A definition that another may replace, or a declaration that may stay null.
    Weak,
    /// A tentative definition that the linker merges.
    Common,
    /// A body for inlining; the definition proper is in another unit.
    InlineOnly,
    /// One of several equal definitions, of which the linker keeps one.
    Merged,
}

#[node(copy)]
#[derive(Default)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}
