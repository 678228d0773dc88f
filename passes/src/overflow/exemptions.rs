//! The code that gets no traps, or only some.

use glob::{MatchOptions, Pattern};
use typeart_asr::*;

use crate::manager::glob;
use crate::{Error, Traps};

/// `__attribute__((annotate(...)))` with this text exempts a function from all traps.
const ANNOTATION: &str = "typeart_no_overflow";

/// For each file, whether it is exempt. A glob may match the whole path, or any part of it that follows a `/`.
pub fn exempt_files(unit: &Unit, traps: &Traps) -> Result<Vec<bool>, Error> {
    let globs = globs(&traps.exempt_files)?;
    let is_exempt = |SourceFile { path, system }: &SourceFile| {
        let path = std::path::Path::new(&unit.settings.directory).join(path);
        let path = path.to_string_lossy();
        let mut tails = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]).chain([&*path]);
        *system && !traps.system_headers || tails.any(|tail| globs.iter().any(|glob| glob.matches(tail)))
    };
    Ok(unit.files.iter().map(|(_, file)| is_exempt(file)).collect())
}

pub fn globs(texts: &[String]) -> Result<Vec<Pattern>, Error> {
    texts.iter().map(|text| glob(text)).collect()
}

/// The kinds of trap that one function gets.
#[derive(Clone, Copy, Default)]
pub struct Kinds {
    pub signed: bool,
    pub divide: bool,
    pub shift_amount: bool,
    pub shifted_value: bool,
    pub unsigned: bool,
    pub truncation: bool,
    pub float_cast: bool,
}

impl Kinds {
    pub fn of(function: &Symbol, language: Language, traps: &Traps, exempt: &[Pattern]) -> Self {
        let options = MatchOptions { case_sensitive: language != Language::Fortran, ..MatchOptions::new() };
        let is_named = |name| exempt.iter().any(|glob| glob.matches_with(name, options));
        let SymbolKind::Function(Function { traits, .. }) = &function.kind else { return Self::default() };
        let is_annotated =
            traits.iter().any(|found| matches!(found, FunctionTrait::Annotation(text) if text == ANNOTATION));
        if is_annotated || is_named(&function.name) || is_named(function.link_name()) {
            return Self::default();
        }
        // The names are those of Clang's sanitizers and of the groups that hold them.
        let allowed = |sanitizers: &[&str]| {
            !traits.iter().any(|found| {
                matches!(found, FunctionTrait::NoSanitize(name) if name == "all" || sanitizers.contains(&name.as_str()))
            })
        };
        // C++ and Fortran define a left shift of any value.
        let shifts_wrap = traps.signed_shifts_wrap || language != Language::C;
        Self {
            signed: traps.signed && allowed(&["signed-integer-overflow", "integer", "undefined"]),
            divide: traps.divide && allowed(&["integer-divide-by-zero", "integer", "undefined"]),
            shift_amount: traps.shift && allowed(&["shift-exponent", "shift", "integer", "undefined"]),
            shifted_value: traps.shift && !shifts_wrap && allowed(&["shift-base", "shift", "integer", "undefined"]),
            unsigned: traps.unsigned && allowed(&["unsigned-integer-overflow", "integer"]),
            truncation: traps.truncation && allowed(&["implicit-integer-truncation", "implicit-conversion", "integer"]),
            float_cast: traps.float_cast && allowed(&["float-cast-overflow", "undefined"]),
        }
    }
}
