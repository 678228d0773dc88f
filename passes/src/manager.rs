//! The pass manager.

use glob::Pattern;
use typeart_asr::{Language, Unit, VerifyError, verify};

use crate::api::TargetApi;
use crate::contracts::Contracts;
use crate::flow::Flow;
use crate::optimise::{dead_code, heap_to_stack, hoist, inline, unroll};
use crate::{Settings, Statistics, api, arguments, bounds, buffers, closures, contracts, cps, functional};
use crate::{globals, heap, holds, never_set, overflow, races, stack, statuses, uninitialised};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown pass `{0}`; the passes are {known}", known = names().collect::<Vec<_>>().join(", "))]
    UnknownPass(String),
    #[error("`{glob}` is not a glob: {problem}")]
    Glob { glob: String, problem: &'static str },
    #[error("{place}: `{function}` does not fit its entry in the configuration file: {problem}")]
    Misfit { place: String, function: String, problem: String },
    #[error("{place}: not implemented: {what}")]
    NotImplemented { place: String, what: String },
    #[error("invalid ASR before the first pass: {0}")]
    InvalidInput(VerifyError),
    #[error("pass `{pass}` left invalid ASR: {error}")]
    InvalidOutput { pass: &'static str, error: VerifyError },
}

struct Pass {
    name: &'static str,
    wanted: fn(&Context) -> bool,
    run: fn(&mut Unit, &mut Context) -> Result<(), Error>,
    /// It adds no variable that could be tracked, and no way for an address to travel.
    keeps_flow: bool,
}

impl Pass {
    /// One that runs only where [`Settings::extra_passes`] names it.
    const fn extra(name: &'static str, run: fn(&mut Unit, &mut Context) -> Result<(), Error>) -> Self {
        Self { name, wanted: |_| false, run, keeps_flow: false }
    }
}

/// The passes of `--typeart-optimise`.
pub const OPTIMISING_PASSES: [&str; 5] = ["inline", "dead-code", "unroll", "hoist", "heap-to-stack"];
/// The passes that put a unit into another form.
pub const FORM_PASSES: [&str; 2] = ["functional", "cps"];

/// `overflow` comes first, so that it sees only the user's arithmetic; `closures` last, so that the others see captures.
/// `contracts` and `bounds` follow tracking, which goes by the shape of the user's expressions.
const PASSES: &[Pass] = &[
    Pass { name: "overflow", wanted: |it| it.settings.traps.any(), run: overflow::run, keeps_flow: true },
    Pass::extra("inline", inline::run),
    Pass::extra("dead-code", dead_code::run),
    Pass::extra("unroll", unroll::run),
    Pass::extra("hoist", hoist::run),
    Pass::extra("heap-to-stack", heap_to_stack::run),
    Pass { name: "api-calls", wanted: tracks, run: api::run, keeps_flow: true },
    Pass { name: "never-set", wanted: tracks, run: never_set::run, keeps_flow: true },
    Pass { name: "global", wanted: |it| it.settings.global, run: globals::run, keeps_flow: true },
    Pass { name: "stack", wanted: |it| it.settings.stack, run: stack::run, keeps_flow: true },
    Pass { name: "buffers", wanted: |it| it.settings.heap && !it.is_fortran, run: buffers::run, keeps_flow: true },
    Pass { name: "holds", wanted: |it| it.settings.heap, run: holds::run, keeps_flow: true },
    Pass { name: "heap", wanted: |it| it.settings.heap, run: heap::run, keeps_flow: true },
    Pass { name: "arguments", wanted: |it| it.is_fortran, run: arguments::run, keeps_flow: true },
    Pass { name: "statuses", wanted: tracks, run: statuses::run, keeps_flow: true },
    Pass { name: "contracts", wanted: |it| !it.contracts.is_empty(), run: contracts::run, keeps_flow: false },
    Pass { name: "bounds", wanted: |it| it.settings.bounds, run: bounds::run, keeps_flow: false },
    Pass { name: "races", wanted: |it| it.settings.races, run: races::run, keeps_flow: false },
    Pass { name: "uninitialised", wanted: |it| it.settings.uninitialised, run: uninitialised::run, keeps_flow: true },
    Pass::extra("functional", functional::run),
    Pass::extra("cps", cps::run),
    Pass { name: "closures", wanted: |_| true, run: closures::run, keeps_flow: false },
];

fn tracks(Context { settings, .. }: &Context) -> bool {
    settings.tracks()
}

/// What the passes of one run share.
pub(crate) struct Context<'a> {
    pub settings: &'a Settings,
    pub api: TargetApi,
    pub contracts: Contracts<'a>,
    pub statistics: Statistics,
    is_fortran: bool,
    flow: Option<Flow>,
}

impl Context<'_> {
    /// Where addresses go, analysed on first use.
    pub fn flow(&mut self, unit: &Unit) -> &Flow {
        self.flow.get_or_insert_with(|| Flow::analyse(unit, &self.api, &self.contracts))
    }

    /// For a pass that changes the context while it asks. It gives the analysis back with [`Self::keep_flow`].
    pub fn take_flow(&mut self, unit: &Unit) -> Flow {
        self.flow.take().unwrap_or_else(|| Flow::analyse(unit, &self.api, &self.contracts))
    }

    pub fn keep_flow(&mut self, flow: Flow) {
        self.flow = Some(flow);
    }
}

/// The names of all passes, in the order in which [`run`] runs them.
pub fn names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.name)
}

/// Runs the passes that the settings ask for. The unit is verified before the first and after each.
/// `observe` gets each pass's name and result, even one that does not verify.
pub fn run(unit: &mut Unit, settings: &Settings, observe: &mut dyn FnMut(&str, &Unit)) -> Result<Statistics, Error> {
    run_passes(unit, None, settings, observe)
}

/// Like [`run`], but runs just these passes, in this order.
pub fn run_named(
    unit: &mut Unit,
    names: &[impl AsRef<str>],
    settings: &Settings,
    observe: &mut dyn FnMut(&str, &Unit),
) -> Result<Statistics, Error> {
    let find = |name: &str| PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| Error::UnknownPass(name.into()));
    let passes = names.iter().map(|name| find(name.as_ref())).collect::<Result<Vec<_>, _>>()?;
    run_passes(unit, Some(passes), settings, observe)
}

fn run_passes(
    unit: &mut Unit,
    chosen: Option<Vec<&'static Pass>>,
    settings: &Settings,
    observe: &mut dyn FnMut(&str, &Unit),
) -> Result<Statistics, Error> {
    verify(unit).map_err(Error::InvalidInput)?;
    let api = TargetApi::find(unit, &glob(&settings.target_api)?);
    let contracts = Contracts::find(unit, &settings.contracts);
    let is_fortran = unit.settings.language == Language::Fortran;
    let mut context = Context { settings, api, contracts, statistics: Statistics::default(), is_fortran, flow: None };
    let is_wanted = |pass: &&Pass| (pass.wanted)(&context) || settings.extra_passes.iter().any(|it| it == pass.name);
    for pass in chosen.unwrap_or_else(|| PASSES.iter().filter(is_wanted).collect()) {
        (pass.run)(unit, &mut context)?;
        if !pass.keeps_flow {
            context.flow = None;
        }
        observe(pass.name, unit);
        verify(unit).map_err(|error| Error::InvalidOutput { pass: pass.name, error })?;
    }
    Ok(context.statistics)
}

pub(crate) fn glob(text: &str) -> Result<Pattern, Error> {
    Pattern::new(text).map_err(|error| Error::Glob { glob: text.into(), problem: error.msg })
}
