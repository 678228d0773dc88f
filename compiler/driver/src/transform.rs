//! Runs the passes as the options ask.

use typeart_asr::{Language, Unit, text};
use typeart_clang::Error;
use typeart_options::{Emit, Options, OverflowKind, unknown};
use typeart_passes::{FORM_PASSES, OPTIMISING_PASSES, Settings, Statistics, Traps, Warning};

/// Checks the passes that the options name, and these others.
pub fn check_pass_names(options: &Options, others: &[String]) -> Result<(), Error> {
    let all: Vec<_> = typeart_passes::names().collect();
    let extra = [&OPTIMISING_PASSES[..], &FORM_PASSES].concat();
    for (names, known) in [(others, &all), (&options.dump_after, &all), (&options.passes, &extra)] {
        if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
            return Err(
                format!("{} (one of {})", unknown("pass", name, known.iter().copied()), known.join(", ")).into()
            );
        }
    }
    Ok(())
}

/// Says so if a check that was asked for does not cover this unit.
pub fn warn_of_gaps(options: &Options, unit: &Unit) {
    if options.bounds && unit.settings.language == Language::Fortran {
        eprintln!("typeart: warning: --typeart-bounds does not check Fortran's indices");
    }
}

pub fn warn_of_faults(statistics: &Statistics, unit: &Unit) {
    if std::env::args_os().any(|argument| argument == "-w") {
        return;
    }
    for Warning { location, message, help } in &statistics.warnings {
        eprintln!("{}: warning: {message}; {help} [argument-type]", unit.describe(*location));
    }
}

/// What to do with each pass's result.
pub fn dumper(options: &Options) -> impl FnMut(&str, &Unit) {
    |pass, unit| {
        if options.dump_after.iter().any(|wanted| wanted == pass) {
            eprint!("// after {pass}\n{}", text::print(unit));
        }
    }
}

/// The text of `--typeart-stats` and `--typeart-explain`, if either was given.
pub fn describe(options: &Options, statistics: &Statistics, unit: &Unit) -> Option<String> {
    let explanation = if options.explain { statistics.explanation(unit) } else { String::new() };
    (options.stats || options.explain).then(|| statistics.summary() + &explanation)
}

pub fn settings(options: &Options) -> Settings {
    let traps = |kind| options.overflow.contains(&kind);
    let optimising = OPTIMISING_PASSES.into_iter().filter(|_| options.optimise).map(String::from);
    Settings {
        extra_passes: optimising.chain(options.passes.clone()).collect(),
        prints_c: options.emit == Some(Emit::C),
        is_for_library: false,
        heap: options.heap,
        stack: options.stack,
        global: options.global,
        call_filter: options.call_filter.unwrap_or(false),
        target_api: options.call_filter_glob.clone(),
        filter_pointer_alloca: options.filter_pointer_alloca,
        allocators: options.allocators.clone(),
        deallocators: options.deallocators.clone(),
        bounds: options.bounds,
        bounds_recover: options.bounds_recover,
        races: options.races,
        uninitialised: options.uninitialised,
        contracts: [&options.shipped_contracts[..], &options.contracts].concat(),
        traps: Traps {
            signed: traps(OverflowKind::Signed),
            divide: traps(OverflowKind::Divide),
            shift: traps(OverflowKind::Shift),
            unsigned: traps(OverflowKind::Unsigned),
            truncation: traps(OverflowKind::Truncation),
            float_cast: traps(OverflowKind::FloatCast),
            recover: options.overflow_recover,
            signed_shifts_wrap: false,
            exempt_functions: options.overflow_exempt_functions.clone(),
            exempt_files: options.overflow_exempt_files.clone(),
            system_headers: options.overflow_system_headers,
        },
    }
}
