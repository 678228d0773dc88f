//! When two findings are one: within a run, and from one build to the next.

use super::symbols::is_users;
use crate::{Finding, Frame, Location, Place};
use regex::Regex;
use std::{borrow::Cow, collections::BTreeSet, sync::LazyLock};

/// A symbolised place with its callers. They are a set, so that each depth of a recursion is not a place of its own.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    /// So that places with a line sort first.
    has_no_line: bool,
    location: Option<Location>,
    callers: BTreeSet<Caller>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Caller {
    Line(Location),
    Function(String),
    Code(String, u64),
}

impl Route {
    pub fn to(place: &Place) -> Self {
        Self::through(place, &place.stack)
    }

    /// The part inside an OpenMP region, which is all that a worker thread's stack has. Nothing outside a region.
    pub fn within_parallel_region(place: &Place) -> Option<Self> {
        let is_openmp =
            |frame: &Frame| ["/libomp.", "/libgomp.", "/libiomp5."].iter().any(|name| frame.module.contains(name));
        Some(Self::through(place, &place.stack[..place.stack.iter().position(is_openmp)?]))
    }

    fn through(place: &Place, frames: &[Frame]) -> Self {
        let has_no_line = place.location.is_none();
        let caller = |frame: &Frame| match (&frame.location, &frame.function) {
            (Some(at), _) if is_users(frame) => Some(Caller::Line(at.clone())),
            (_, Some(function)) if !has_no_line => Some(Caller::Function(function.clone())),
            _ => has_no_line.then(|| Caller::Code(frame.module.clone(), frame.address)),
        };
        Self { has_no_line, location: place.location.clone(), callers: frames.iter().filter_map(caller).collect() }
    }
}

/// What stays of a finding when lines move, the checkout lies elsewhere, or the optimisation level changes.
#[derive(PartialEq, Eq)]
pub struct Signature {
    pub fault: String,
    /// The user's functions on the stack, innermost first.
    pub functions: Vec<String>,
}

impl Signature {
    pub fn of(finding: &Finding) -> Self {
        let file = finding.place.location.as_ref().and_then(|at| at.file.rsplit('/').next());
        // The root of a collective "reads A as B" where the others "write B into A".
        let message = without_numbers(&finding.message);
        let mut words: Vec<_> =
            message.split(' ').filter(|it| !["reads", "writes", "as", "into"].contains(it)).collect();
        words.sort_unstable();
        let message = words.join(" ");
        let (check, severity) = (finding.check.name(), finding.severity.name());
        let optional = [finding.call.as_deref(), finding.argument.as_deref(), file].map(Option::unwrap_or_default);
        let mut functions = Vec::new();
        let names = finding.place.stack.iter().filter(|frame| is_users(frame)).flat_map(|frame| &frame.function);
        for name in names.map(|name| bare_name(name)) {
            // OpenMP's outlined functions have numbers in their names.
            if !functions.contains(&name) && !name.is_empty() && !name.contains('$') {
                functions.push(name);
            }
        }
        Self { fault: [[check, severity, &message], optional].concat().join("\n"), functions }
    }
}

/// A digest of the [`Signature`], which code scanning services keep from one commit to the next.
pub fn fingerprint(finding: &Finding) -> String {
    let Signature { fault, functions } = Signature::of(finding);
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{fault}\n{}", functions.join("\n")).as_bytes()))
}

/// Ranks, counts and offsets differ between ranks and inputs, and with them the plural of the next word.
pub fn without_numbers(text: &str) -> Cow<'_, str> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-?\b[0-9]+\b(?:( [a-z]+?)s?\b)?").expect("the pattern is valid"));
    NUMBER.replace_all(text, "N$1")
}

/// `grid::Halo::send` for `void grid::Halo<float>::send(float*) const`, and for the optimiser's copies of it.
pub fn plain_name(function: &str) -> String {
    let mut depth = 0u32;
    let is_outside_brackets = |c: &char| {
        let before = depth;
        depth = if "<(".contains(*c) { depth + 1 } else { depth.saturating_sub(">)".contains(*c).into()) };
        before == 0 && depth == 0
    };
    let function = function.split(" [clone ").next().unwrap_or_default();
    let bare: String = function.chars().filter(is_outside_brackets).collect();
    let name = bare.split(' ').rfind(|word| !["const", "volatile", "&", "&&"].contains(word));
    name.and_then(|name| name.split('.').next()).unwrap_or_default().trim_start_matches("::").to_owned()
}

/// `send`: an inlined function has no scope in the stack, and a Fortran one no underscore.
pub fn bare_name(function: &str) -> String {
    plain_name(function).rsplit("::").next().unwrap_or_default().trim_end_matches('_').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_optimisers_copy_has_its_functions_name() {
        for name in ["step.constprop.0", "step._omp_fn.0", "step_.isra.0", "grid::step(int, ...) [clone .cold]"] {
            assert_eq!(bare_name(name), "step");
        }
    }

    #[test]
    fn numbers_go_but_names_keep_theirs() {
        assert_eq!(without_numbers("1 byte of MPI_INT32_T, tag -1"), "N byte of MPI_INT32_T, tag N");
        assert_eq!(without_numbers("40 bytes of MPI_INT32_T, tag 7"), "N byte of MPI_INT32_T, tag N");
    }
}
