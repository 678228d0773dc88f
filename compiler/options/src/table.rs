//! The one table of options.

use std::path::PathBuf;

use crate::value::{Value, choose};
use crate::{AsrForm, Emit, Options, OverflowKind, Plugin, Route, contracts};

/// An option named `a-b` is the flag `--typeart-a-b`, the variable `TYPEART_A_B` and the key `a-b`.
pub struct Declaration {
    pub name: &'static str,
    /// What follows the name in a flag, as the help shows it.
    pub syntax: &'static str,
    /// Empty for an option that is accepted only because TypeART has it.
    pub help: &'static str,
    /// TypeART's other names for it.
    pub aliases: &'static [&'static str],
    pub(crate) set: Setter,
}

type Setter = fn(&mut Options, &Value) -> Result<(), String>;

const fn option(name: &'static str, syntax: &'static str, help: &'static str, set: Setter) -> Declaration {
    Declaration { name, syntax, help, aliases: &[], set }
}

/// Tunes a TypeART heuristic that has no counterpart here.
const fn without_effect(name: &'static str, aliases: &'static [&'static str]) -> Declaration {
    option(name, "", "", |_, _| Ok(())).also(aliases)
}

/// A setter that stores in `field` what `read` makes of the value.
macro_rules! store {
    ($field:ident, $read:expr) => {
        |options, value| $read(value).map(|value| options.$field = value.into())
    };
}

const SWITCH: &str = "[=true|false]";

#[rustfmt::skip]
pub const TABLE: &[Declaration] = &[
    option("config", "=FILE", "read options from this configuration file", store!(config, Value::path)),
    option("types", "=FILE", "the layout file (default: types.yaml)", store!(types, Value::path))
        .also(&["type-file"]),
    option("heap", SWITCH, "track heap blocks (default: true)", store!(heap, Value::boolean)),
    option("stack", SWITCH, "track stack variables (default: true)", store!(stack, Value::boolean)),
    option("global", SWITCH, "track global variables (default: true)", store!(global, Value::boolean)),
    option("stats", SWITCH, "print the route taken and how many allocations were found, filtered and tracked",
        store!(stats, Value::boolean)),
    option("explain", SWITCH, "print the statistics, and why each variable is tracked or not",
        store!(explain, Value::boolean)),
    option("call-filter", SWITCH, "drop variables that never reach the target API (default: true for MPI wrappers)",
        store!(call_filter, Value::boolean))
        .also(&["filter"]),
    option("call-filter-str", "=GLOB", "the target API (default: *MPI_*)", store!(call_filter_glob, Value::glob))
        .also(&["filter-glob", "call-filter-glob"]),
    option("filter-pointer-alloca", SWITCH, "drop pointer variables whose address stays out of the API (default: true)",
        store!(filter_pointer_alloca, Value::boolean))
        .also(&["analysis-filter-pointer-alloca"]),
    option("overflow", "[=KINDS]", "trap on signed, divide, shift (the default three), unsigned, truncation, float-cast",
        store!(overflow, overflow_kinds)),
    option("overflow-recover", SWITCH, "report a trap and go on", store!(overflow_recover, Value::boolean)),
    option("overflow-exempt-functions", "=GLOBS", "put no traps in these functions",
        store!(overflow_exempt_functions, Value::globs)),
    option("overflow-exempt-files", "=GLOBS", "put no traps in these files",
        store!(overflow_exempt_files, Value::globs)),
    option("overflow-system-headers", SWITCH, "put traps in system headers too",
        store!(overflow_system_headers, Value::boolean)),
    option("bounds", SWITCH, "check indices against the array's or the tracked block's length",
        store!(bounds, Value::boolean)),
    option("bounds-recover", SWITCH, "report an index and go on", store!(bounds_recover, Value::boolean)),
    option("races", SWITCH, "check loads and stores against pending operations and windows", store!(races, Value::boolean)),
    option("uninitialised", SWITCH, "find buffers that are sent before they are set", store!(uninitialised, Value::boolean))
        .also(&["uninitialized"]),
    option("contracts", "[=SETS]", "check the buffers of these libraries' calls: libc, blas, hdf5 (the default is all)",
        store!(shipped_contracts, contracts::shipped)),
    option("optimise", SWITCH, "run the optimising passes on C before tracking", store!(optimise, Value::boolean))
        .also(&["optimize"]),
    option("passes", "=PASSES", "also run these: inline, dead-code, unroll, hoist, heap-to-stack, functional, cps",
        store!(passes, Value::items)),
    option("plugin", "=[functional:|cps:][text:|binary:|json:]PROGRAM",
        "run this program on the ASR, before the passes; may be repeated",
        store!(plugins, plugins)),
    option("route", "=auto|source|hosted", "how a C unit becomes ASR; `source` fails instead of falling back",
        store!(route, route)),
    option("cc", "=[COMPILER]", "print C units as C, and compile and link them with this compiler; empty: do not",
        store!(cc, compiler)),
    option("emit", "=asr|llvm|c", "print the unit in this form instead of compiling it", store!(emit, emit)),
    option("emit-file", "=FILE", "where to print it (default: the file of -o, or standard output)",
        store!(emit_file, Value::path)),
    option("dump-after", "=PASSES", "print the ASR on standard error after these passes",
        store!(dump_after, Value::items)),
    option("call-filter-impl", "", "", filter_implementation)
        .also(&["filter-implementation", "call-filter-implementation"]),
    without_effect("call-filter-deep-str", &["filter-glob-deep", "call-filter-glob-deep"]),
    without_effect("call-filter-cg-file", &["filter-cg-file"]),
    without_effect("filter-globals", &["analysis-filter-global"]),
    without_effect("malloc-store-filter", &["analysis-filter-heap-alloca"]),
    without_effect("stack-array-only", &["analysis-filter-non-array-alloca"]),
    without_effect("stack-lifetime", &[]),
    without_effect("typegen", &[]),
];

impl Declaration {
    const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub(crate) fn names(&self) -> impl DoubleEndedIterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    pub(crate) fn find(name: &str) -> Option<&'static Self> {
        TABLE.iter().find(|declaration| declaration.names().any(|known| known == name))
    }

    pub(crate) fn all_names() -> impl Iterator<Item = &'static str> {
        TABLE.iter().flat_map(Self::names)
    }
}

fn route(value: &Value) -> Result<Route, String> {
    choose(value.text()?, &[("auto", Route::Auto), ("source", Route::Source), ("hosted", Route::Hosted)])
}

fn compiler(value: &Value) -> Result<Option<PathBuf>, String> {
    if matches!(value, Value::Text(name) if name.is_empty()) { Ok(None) } else { value.path() }
}

fn emit(value: &Value) -> Result<Emit, String> {
    choose(value.text()?, &[("asr", Emit::Asr), ("llvm", Emit::Llvm), ("c", Emit::C)])
}

fn plugins(value: &Value) -> Result<Vec<Plugin>, String> {
    let plugin = |item: String| {
        let forms = [("text:", AsrForm::Text), ("binary:", AsrForm::Binary), ("json:", AsrForm::Json)];
        let after_pass = |pass| Some((Some(pass), item.strip_prefix(pass)?.strip_prefix(':')?));
        let (after, rest) = ["functional", "cps"].into_iter().find_map(after_pass).unwrap_or((None, &item));
        let prefixed = forms.into_iter().find_map(|(prefix, form)| Some((rest.strip_prefix(prefix)?, form)));
        match prefixed.unwrap_or((rest, AsrForm::Text)) {
            ("", _) => Err(format!("`{item}` names no program")),
            (program, form) => Ok(Plugin { program: program.into(), form, after }),
        }
    };
    value.items()?.into_iter().map(plugin).collect()
}

fn overflow_kinds(value: &Value) -> Result<Vec<OverflowKind>, String> {
    use OverflowKind::*;
    let kinds = [
        ("signed", Signed),
        ("divide", Divide),
        ("shift", Shift),
        ("unsigned", Unsigned),
        ("truncation", Truncation),
        ("float-cast", FloatCast),
    ];
    match value.boolean() {
        Ok(true) => Ok(vec![Signed, Divide, Shift]),
        Ok(false) => Ok(Vec::new()),
        Err(_) => value.items()?.iter().map(|kind| choose(kind, &kinds)).collect(),
    }
}

/// There is one filter here, so only `none` makes a difference.
fn filter_implementation(options: &mut Options, value: &Value) -> Result<(), String> {
    if !choose(value.text()?, &[("none", false), ("std", true), ("cg", true)])? {
        options.call_filter = Some(false);
    }
    Ok(())
}
