//! The compiler's options. [`TABLE`] declares each once; its flag, variable and configuration key follow from its name.
//!
//! A flag beats a variable, which beats `TYPEART_OPTIONS`, which beats the configuration file.

mod allocators;
mod contracts;
mod file;
mod sources;
mod table;
#[cfg(test)]
mod tests;
mod value;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use typeart_declarations::{Allocator, Contract, Deallocator};
use typeart_layout::{Type, types_file};

pub use sources::{FLAGS_VARIABLE, FULL_DEBUG_INFO_VARIABLE, LIBRARY_PATH_VARIABLE, is_flag, join_flags, split_flags};
pub use table::{Declaration, TABLE};

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The layout file, where the user named one.
    pub types: Option<PathBuf>,
    pub heap: bool,
    pub stack: bool,
    pub global: bool,
    pub stats: bool,
    /// Whether the statistics give each variable's fate.
    pub explain: bool,
    /// Unset, it is on for the MPI wrappers only.
    pub call_filter: Option<bool>,
    pub call_filter_glob: String,
    pub filter_pointer_alloca: bool,
    pub overflow: Vec<OverflowKind>,
    pub overflow_recover: bool,
    pub overflow_exempt_functions: Vec<String>,
    pub overflow_exempt_files: Vec<String>,
    pub overflow_system_headers: bool,
    pub bounds: bool,
    pub bounds_recover: bool,
    pub races: bool,
    pub uninitialised: bool,
    /// The contracts of the shipped sets that were asked for.
    pub shipped_contracts: Vec<Contract>,
    /// Those that the configuration file declares.
    pub contracts: Vec<Contract>,
    pub optimise: bool,
    /// Optimising passes and changes of form, by name.
    pub passes: Vec<String>,
    /// In the order in which they run.
    pub plugins: Vec<Plugin>,
    pub route: Route,
    /// The compiler that the wrappers for C hand the printed C to.
    pub cc: Option<PathBuf>,
    pub emit: Option<Emit>,
    /// Where `emit` writes; standard output if unset.
    pub emit_file: Option<PathBuf>,
    pub dump_after: Vec<String>,
    pub allocators: Vec<Allocator>,
    pub deallocators: Vec<Deallocator>,
    pub config: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            types: None,
            heap: true,
            stack: true,
            global: true,
            stats: false,
            explain: false,
            call_filter: None,
            call_filter_glob: "*MPI_*".into(),
            filter_pointer_alloca: true,
            overflow: Vec::new(),
            overflow_recover: false,
            overflow_exempt_functions: Vec::new(),
            overflow_exempt_files: Vec::new(),
            overflow_system_headers: false,
            bounds: false,
            bounds_recover: false,
            races: false,
            uninitialised: false,
            shipped_contracts: Vec::new(),
            contracts: Vec::new(),
            optimise: false,
            passes: Vec::new(),
            plugins: Vec::new(),
            route: Route::Auto,
            cc: None,
            emit: None,
            emit_file: None,
            dump_after: Vec::new(),
            allocators: Vec::new(),
            deallocators: Vec::new(),
            config: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Auto,
    Source,
    Hosted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    Asr,
    Llvm,
    C,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverflowKind {
    Signed,
    Divide,
    Shift,
    Unsigned,
    Truncation,
    FloatCast,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plugin {
    pub program: String,
    /// What it is given.
    pub form: AsrForm,
    /// The pass that runs first: `functional` or `cps`.
    pub after: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AsrForm {
    Text,
    Binary,
    Json,
}

/// A bad option: where it was given, and what is wrong with it.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct Error {
    origin: String,
    problem: String,
}

impl Error {
    fn new(origin: impl ToString, problem: impl ToString) -> Self {
        Self { origin: origin.to_string(), problem: problem.to_string() }
    }
}

impl Options {
    /// The options that the `--typeart-*` flags, this process's environment and the configuration file give.
    pub fn resolve(flags: &[OsString]) -> Result<Self, Error> {
        Self::resolve_with(flags, &|name| std::env::var_os(name))
    }

    fn resolve_with(flags: &[OsString], variable: &dyn Fn(&str) -> Option<OsString>) -> Result<Self, Error> {
        let given = |mut options: Self| {
            sources::apply_variables(&mut options, variable)?;
            sources::apply_flags(&mut options, flags)?;
            Ok(options)
        };
        let options = given(Self::default())?;
        match &options.config {
            Some(path) => given(file::read(path)?),
            None => Ok(options),
        }
    }

    /// Merges `types` into the layout file. Objects carry their layouts, so the file that nobody named may be unwritable.
    pub fn record_types(&self, types: &[Type]) -> Result<(), types_file::Error> {
        match types_file::merge(&self.types_file(), types) {
            Err(types_file::Error::Write { .. }) if self.types.is_none() => Ok(()),
            outcome => outcome,
        }
    }

    fn types_file(&self) -> PathBuf {
        self.types.clone().unwrap_or_else(|| "types.yaml".into())
    }
}

/// The flag that gives `option` this value.
pub fn flag(option: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut flag = OsString::from(format!("--typeart-{option}="));
    flag.push(value);
    flag
}

/// "unknown `what` `name`", and the nearest of the known names.
pub fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let start: String = name.to_lowercase().chars().take(80).collect();
    match known.into_iter().min_by_key(|known| strsim::damerau_levenshtein(known, &start)) {
        Some(nearest) => format!("unknown {what} `{name}`; did you mean `{nearest}`?"),
        None => format!("unknown {what} `{name}`"),
    }
}
