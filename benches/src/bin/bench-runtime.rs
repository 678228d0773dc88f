//! What the runtime adds to allocations, stack variables and queries, beside a plain build.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::Parser;
use typeart_benches::compare::{Ratio, interleaved, median, timed};
use typeart_benches::programs::clang;
use typeart_benches::{Result, exit_code};

const WORKLOAD: &str = include_str!("../../workloads/runtime.c");

/// The label, the workload's name for the work, and the number of live blocks.
const ROWS: [(&str, &str, &str); 6] = [
    ("malloc + free, same block", "same-block", "1000"),
    ("the same, random among 10^6", "random-blocks", "1000000"),
    ("call with one stack array", "stack-array", "1000"),
    ("query, random among 10^3", "random-query", "1000"),
    ("query, random among 10^6", "random-query", "1000000"),
    ("query, same address again", "same-query", "1000"),
];

/// Prints the processor time that tracking adds to each operation, and the memory that it adds to each block.
#[derive(Parser)]
struct Arguments {
    /// The installed toolchain
    prefix: PathBuf,
    /// How often each build runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

fn main() -> ExitCode {
    exit_code(benchmark(&Arguments::parse()))
}

fn benchmark(arguments: &Arguments) -> Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("runtime.c"), WORKLOAD)?;
    let wrapper = std::path::absolute(arguments.prefix.join("bin/typeart-clang"))?;
    let plain = build(Command::new(clang()).arg("-DPLAIN"), folder.path(), "plain")?;
    let tracked = build(&mut Command::new(wrapper), folder.path(), "tracked")?;

    println!("{:30}{:>10}{:>10}  two threads against one: median (least-greatest)", "work", "plain, ns", "added, ns");
    for (label, work, live) in ROWS {
        let samples = interleaved(
            arguments.runs.into(),
            &mut [&mut || run(&plain, [work, live, "1"]), &mut || run(&tracked, [work, live, "1"]), &mut || {
                run(&tracked, [work, live, "2"])
            }],
        )?;
        let (plain, added) = (median(&samples[0]), median(&samples[1]) - median(&samples[0]));
        println!("{label:30}{plain:10.1}{added:10.1}  {}", Ratio::of(&samples[2], &samples[1]));
    }
    for live in ["1000000", "10000000"] {
        let added = run(&tracked, ["memory", live, "1"])? - run(&plain, ["memory", live, "1"])?;
        println!("memory for each of {live} live blocks: {added:.1} bytes");
    }
    Ok(())
}

fn build(compiler: &mut Command, folder: &Path, name: &str) -> Result<PathBuf> {
    timed(compiler.args(["-O2", "-pthread", "runtime.c", "-o", name]).current_dir(folder))?;
    Ok(folder.join(name))
}

/// The workload measures itself, and prints one number.
fn run(program: &Path, arguments: [&str; 3]) -> Result<f64> {
    Ok(timed(Command::new(program).args(arguments))?.output.trim().parse()?)
}
