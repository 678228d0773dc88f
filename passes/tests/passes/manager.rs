//! Which passes run, and what bad input gets.

use typeart_passes::{Allocator, Settings, Traps, run, run_named};

const UNIT: &str = include_str!("../examples/heap/allocators.asr");

fn passes_run(settings: &Settings) -> Result<Vec<String>, String> {
    let mut names = Vec::new();
    run(&mut crate::parse(UNIT), settings, &mut |name, _| names.push(name.to_owned()))
        .map_err(|error| error.to_string())?;
    Ok(names)
}

#[test]
fn the_settings_choose_the_passes() {
    assert_eq!(
        passes_run(&Settings::default()).unwrap(),
        ["api-calls", "never-set", "global", "stack", "buffers", "holds", "heap", "statuses", "closures"]
    );
    let traps = Traps { divide: true, ..Traps::default() };
    let untracked = Settings { heap: false, stack: false, global: false, traps, ..Settings::default() };
    assert_eq!(passes_run(&untracked).unwrap(), ["overflow", "closures"]);
}

#[test]
fn an_unknown_pass_is_named_before_any_runs() {
    let error = run_named(&mut crate::parse(UNIT), &["heap", "haep"], &Settings::default(), &mut |_, _| panic!("ran"));
    assert!(error.unwrap_err().to_string().starts_with("unknown pass `haep`; the passes are overflow, "));
}

#[test]
fn invalid_input_is_not_blamed_on_a_pass() {
    let mut unit = crate::parse(UNIT);
    unit.functions.push(unit.functions[0].clone());
    let error = run(&mut unit, &Settings::default(), &mut |_, _| ()).unwrap_err();
    assert!(error.to_string().starts_with("invalid ASR before the first pass: "), "{error}");
}

#[test]
fn a_malformed_glob_is_named() {
    let error = passes_run(&Settings { target_api: "MPI_[".into(), ..Settings::default() }).unwrap_err();
    assert!(error.starts_with("`MPI_[` is not a glob"), "{error}");
}

#[test]
fn a_configured_allocator_must_fit_its_calls() {
    for (size, result, problem) in
        [(3, None, "the call has no argument 4"), (0, Some(0), "argument 1 is not a pointer")]
    {
        let allocators = vec![Allocator { function: "malloc".into(), size, count: None, result, replaces: None }];
        let error = passes_run(&Settings { allocators, ..Settings::default() }).unwrap_err();
        assert!(
            error.ends_with(&format!("`malloc` does not fit its entry in the configuration file: {problem}")),
            "{error}"
        );
    }
}
