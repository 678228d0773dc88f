//! The call filter never drops a variable that reaches the API: generated programs are run, and compared with it.

mod machine;
mod printer;
mod program;

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use typeart_passes::{Fate, Settings, run_named};

#[test]
fn never_drops_a_variable_that_reaches_the_api() {
    let settings = Settings { call_filter: true, filter_pointer_alloca: false, ..Settings::default() };
    let config = Config { failure_persistence: None, ..Config::with_cases(3000) };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let (sent, dropped) = (Cell::new(0), Cell::new(0));
    let outcome = runner.run(&program::programs(), |program| {
        let source = printer::print(&program);
        let mut unit = crate::parse(&source);
        let statistics = run_named(&mut unit, &["global", "stack"], &settings, &mut |_, _| ()).unwrap();
        let reached = machine::variables_sent(&program);
        sent.set(sent.get() + reached.len());
        for variable in statistics.stack.iter().chain(&statistics.globals) {
            let name = &unit.symbols[variable.symbol].name;
            prop_assert!(variable.fate.is_tracked() || !reached.contains(name), "`{name}` was dropped from\n{source}");
            dropped.set(dropped.get() + usize::from(variable.fate == Fate::NeverReachesApi));
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(sent.get() > 1000 && dropped.get() > 1000, "too easy a test: {sent:?} sent, {dropped:?} dropped");
}
