//! The source route's front end: Clang parses and type-checks a C unit, and this crate imports its tree into ASR.
//!
//! Whatever it does not know (a node, an attribute, a built-in, a flag) is [`NotImplemented`], never ignored.

mod abi;
mod attributes;
mod builtins;
mod calls;
mod clang;
mod constants;
mod conversions;
mod expressions;
mod flags;
mod functions;
mod globals;
mod initialisers;
mod linking;
mod locals;
mod make;
mod operators;
mod places;
mod records;
mod settings;
mod statements;
mod types;
mod variable_arrays;

use std::ffi::c_void;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;
use typeart_asr::*;

use clang::{CType, Position, Text};
pub use flags::unsupported_flag;

/// C that Clang accepts and the source route does not cover.
#[derive(Debug, thiserror::Error)]
#[error("{place}: not implemented: {what}")]
pub struct NotImplemented {
    /// `file:line:column`
    pub place: String,
    pub what: String,
}

/// Imports what the unit defines, and of its headers only what that uses. Deep nesting needs a deep stack.
///
/// # Safety
/// `compiler` points to a `clang::CompilerInstance` that has parsed a whole unit without an error and still has its
/// tree. Nothing else uses it during the call.
pub unsafe fn import(compiler: NonNull<c_void>) -> Result<Unit, NotImplemented> {
    // SAFETY: the caller vouches for the instance, and this function does not call itself.
    let _session = unsafe { clang::Session::open(compiler) };
    let mut importer = Importer::new();
    match importer.import_settings().and_then(|()| importer.import_globals()) {
        Ok(()) => Ok(importer.unit),
        Err(gap) => Err(NotImplemented { place: importer.unit.describe(gap.location), what: gap.what }),
    }
}

struct Gap {
    what: String,
    location: Location,
}

type Imported<T> = Result<T, Box<Gap>>;

struct Importer {
    unit: Unit,
    /// Where the node that is being imported stands. New nodes get this location.
    here: Location,
    common: types::Common,
    files: FxHashMap<(Text, bool), FileId>,
    types: FxHashMap<CType, TypeId>,
    abis: abi::Cache,
    globals: globals::Globals,
    literals: constants::Literals,
    function: functions::State,
}

impl Importer {
    fn new() -> Self {
        let mut unit = Unit::default();
        let common = types::Common::new(&mut unit.types);
        let mut importer = Self {
            unit,
            here: Location::default(),
            common,
            files: FxHashMap::default(),
            types: FxHashMap::default(),
            abis: abi::Cache::default(),
            globals: globals::Globals::default(),
            literals: constants::Literals::default(),
            function: functions::State::default(),
        };
        importer.location(clang::setting::main_file());
        importer
    }

    fn location(&mut self, Position { file: path, line, column, system }: Position) -> Location {
        if path.bytes().is_empty() {
            return self.here;
        }
        let intern = || self.unit.files.intern(SourceFile { path: clang::remapped(path), system });
        Location { file: *self.files.entry((path, system)).or_insert_with(intern), line, column }
    }

    /// Runs `import` with [`Self::here`] at this position.
    fn at<T>(&mut self, position: Position, import: impl FnOnce(&mut Self) -> T) -> T {
        let location = self.location(position);
        let outer = std::mem::replace(&mut self.here, location);
        let result = import(self);
        self.here = outer;
        result
    }

    #[cold]
    fn gap<T>(&self, what: impl Into<String>) -> Imported<T> {
        Err(Box::new(Gap { what: what.into(), location: self.here }))
    }

    /// The children of a node that is known to have exactly this many.
    fn children<const N: usize>(&self, node: clang::Node) -> Imported<[clang::Node; N]> {
        node.children().try_into().or_else(|_| self.gap(format!("this form of {}", node.kind())))
    }
}
