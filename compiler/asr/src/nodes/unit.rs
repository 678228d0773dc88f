//! The translation unit and what applies to all of it.

use typeart_asr_derive::node;

use crate::*;

/// One translation unit. Definitions stand apart from their symbols, so that a pass can add symbols and types while it
/// rewrites a body.
#[node]
#[derive(Default)]
pub struct Unit {
    #[optional]
    pub settings: Settings,
    /// The first is the main source file.
    #[optional]
    pub files: Interner<FileId, SourceFile>,
    pub types: TypeTable,
    #[optional]
    pub abis: Interner<AbiId, Abi>,
    /// The symbols of all scopes. Those that no block, body or lambda lists make up the unit's own scope.
    pub symbols: Table<SymbolId, Symbol>,
    #[optional]
    pub data: Vec<DataDefinition>,
    #[optional]
    pub functions: Vec<FunctionDefinition>,
    #[optional]
    pub tracked_statics: Vec<TrackedStatic>,
}

#[node(hash)]
pub struct SourceFile {
    /// Absolute, or relative to [`Settings::directory`].
    pub path: String,
    /// A system header, not the user's code.
    pub system: bool,
}

/// Lines and columns count from 1; line 0 is nowhere.
#[node(copy, own_text)]
#[derive(Default)]
pub struct Location {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

/// Defines a static variable. A static without a definition lives in another unit.
#[node]
pub struct DataDefinition {
    pub symbol: SymbolId,
    /// Bytes beyond the type's size that the initialiser gives to a flexible array member.
    #[optional]
    pub trailing_bytes: u64,
    /// Constant: each scalar in it has a `value`.
    pub value: Initialiser,
}

#[node]
pub struct FunctionDefinition {
    pub symbol: SymbolId,
    pub body: Body,
}

/// The code of a function or lambda. Reaching its end returns an indeterminate value.
#[node(visit = body)]
#[derive(Default)]
pub struct Body {
    /// Locals, one for each parameter of the function's type.
    #[optional]
    pub parameters: Vec<SymbolId>,
    #[optional]
    pub labels: Vec<SymbolId>,
    pub block: Block,
}

/// What the unit is compiled for. The default is this machine, without debug information.
#[node]
#[derive(Default)]
pub struct Settings {
    #[optional]
    pub language: Language,
    pub target: Option<Target>,
    /// The folder that the compiler ran in.
    #[optional]
    pub directory: String,
    #[optional]
    pub debug: DebugLevel,
    /// An optimiser follows, so facts that only it uses (lifetimes, aliasing, expectations) are worth stating.
    pub optimised: bool,
    /// Memory is accessed only under its own type, or as characters, unless a place says `may_alias`.
    pub strict_aliasing: bool,
    /// Pointer arithmetic may wrap and leave its object.
    pub pointers_wrap: bool,
    /// Address 0 may hold an object.
    pub null_is_valid: bool,
    /// An exception of another language may pass through a function that lacks [`FunctionTrait::NoUnwind`].
    pub unwinds: bool,
    /// Options that the code generator gets for every function that the unit defines. They do not change what ASR means.
    #[optional]
    pub function_options: Vec<FunctionOption>,
    /// The unit describes LLVM IR that exists already. See [`Opaque`].
    pub lifted: bool,
}

#[node(copy)]
#[derive(Default)]
pub enum Language {
    #[default]
    C,
    Cxx,
    Fortran,
}

/// Pointers have 64 bits and the least significant byte comes first, on every target.
#[node]
pub struct Target {
    pub triple: String,
    pub data_layout: String,
}

#[node(copy)]
#[derive(Default)]
pub enum DebugLevel {
    #[default]
    None,
    Lines,
    /// Lines, variables and types.
    Full,
}

/// An LLVM function attribute.
#[node]
pub enum FunctionOption {
    /// One of LLVM's own, such as `uwtable`, with its number or 0.
    Known(String, u64),
    /// A key and a value, such as `target-cpu`.
    Text(String, String),
}
