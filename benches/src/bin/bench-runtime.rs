//! What the runtime adds to allocations, stack variables and queries, beside a plain build and TypeART 2.0.

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use clap::Parser;
use typeart_benches::compare::{Spread, added, interleaved, median, print_heading, print_row, timed};
use typeart_benches::programs::{Build, Program};
use typeart_benches::toolchain::Toolchain;
use typeart_benches::{Result, exit_code};

const MILLION: u32 = 1_000_000;

/// The label, the workload's name for the work, and the number of live blocks.
const ROWS: [(&str, &str, u32); 7] = [
    ("`malloc` + `free`, same block", "same-block", 1000),
    ("the same, 100,000 bytes", "large-block", 1000),
    ("the same, random among 10^6 live blocks", "random-blocks", MILLION),
    ("call with one tracked stack array", "stack-array", 1000),
    ("query, random among 10^3", "random-query", 1000),
    ("query, random among 10^6", "random-query", MILLION),
    ("query, same address again", "same-query", 1000),
];

/// Prints the processor time that tracking adds to each operation, and the memory that it adds to each block.
#[derive(Parser)]
struct Arguments {
    /// The installed toolchain
    prefix: PathBuf,
    /// An installed TypeART 2.0
    #[arg(long)]
    peer: Option<PathBuf>,
    /// How often each build runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// The same, for memory and with 10^7 blocks; 0 leaves these out
    #[arg(long, default_value_t = 3)]
    large_runs: u16,
}

fn main() -> ExitCode {
    exit_code(benchmark(&Arguments::parse()))
}

/// The workload as one toolchain builds it.
struct Contestant<'a> {
    name: &'static str,
    plain: Build<'a>,
    tracked: Build<'a>,
}

#[derive(Clone, Copy)]
struct Job {
    work: &'static str,
    live: u32,
    threads: u32,
}

/// One contestant's samples of one job.
struct Samples {
    plain: Vec<f64>,
    tracked: Vec<f64>,
}

impl Samples {
    fn added(&self) -> Vec<f64> {
        added(&self.tracked, &self.plain)
    }
}

fn benchmark(arguments: &Arguments) -> Result<()> {
    let program = Program::workload("$CC -O2 -pthread runtime.c -o runtime");
    let contestant = |name, toolchain: Toolchain| -> Result<Contestant> {
        let plain = program.build(&toolchain.plain().with_flags("-DPLAIN"))?;
        Ok(Contestant { name, plain, tracked: program.build(&toolchain)? })
    };
    let mut contestants = vec![contestant("ours", Toolchain::at(&arguments.prefix)?)?];
    if let Some(peer) = &arguments.peer {
        contestants.push(contestant("TypeART", Toolchain::at(peer)?.with_flags("-DPEER"))?);
    }
    print_operations(&contestants, arguments.runs)?;
    if arguments.large_runs > 0 {
        print_scaling(&contestants, arguments.large_runs)?;
    }
    Ok(())
}

fn print_operations(contestants: &[Contestant], runs: u16) -> Result<()> {
    let mut columns = vec!["work", "plain, ns", "ours adds, ns", "ours, two threads / one"];
    if contestants.len() > 1 {
        columns.extend(["TypeART adds, ns", "TypeART, two threads / one", "ours / TypeART"]);
    }
    print_heading("Processor time for each operation: median (least to greatest)", &columns);
    for (label, work, live) in ROWS {
        let results = measure(contestants, runs, [1, 2].map(|threads| Job { work, live, threads }))?;
        let mut row = vec![label.to_owned(), format!("{:.1}", median(&results[0][0].plain))];
        for [one, two] in &results {
            row.push(format!("{:.1}", Spread::of(&one.added())));
            row.push(Spread::of_ratios(&two.tracked, &one.tracked).to_string());
        }
        if let [[ours, _], [peer, _]] = &results[..] {
            row.push(format!("{:.3}", Spread::of_ratios(&ours.added(), &peer.added())));
        }
        print_row(&row);
    }
    Ok(())
}

fn print_scaling(contestants: &[Contestant], runs: u16) -> Result<()> {
    print_heading("From 10^6 to 10^7 live blocks", &["work", "build", "10^6", "10^7", "10^7 / 10^6"]);
    let rows = [
        ("memory for each block, bytes", "memory"),
        ("`malloc` + `free`, random, ns", "random-blocks"),
        ("query, random, ns", "random-query"),
    ];
    for (label, work) in rows {
        let results = measure(contestants, runs, [MILLION, 10 * MILLION].map(|live| Job { work, live, threads: 1 }))?;
        let print = |build: String, small: &[f64], large: &[f64]| {
            let [at_small, at_large] = [small, large].map(|samples| format!("{:.1}", Spread::of(samples)));
            print_row(&[label.to_owned(), build, at_small, at_large, Spread::of_ratios(large, small).to_string()]);
        };
        print("plain".into(), &results[0][0].plain, &results[0][1].plain);
        for (contestant, [small, large]) in contestants.iter().zip(&results) {
            print(format!("{} adds", contestant.name), &small.added(), &large.added());
        }
    }
    Ok(())
}

/// Runs both jobs with both builds of each contestant, all interleaved.
fn measure(contestants: &[Contestant], runs: u16, jobs: [Job; 2]) -> Result<Vec<[Samples; 2]>> {
    let turns = contestants
        .iter()
        .flat_map(|contestant| jobs.map(|job| [(&contestant.plain, job), (&contestant.tracked, job)]))
        .flatten();
    let mut samples = interleaved(runs, turns, |&mut (build, job)| run(build, job))?.into_iter();
    let mut next = || samples.next().expect("each turn has its samples");
    Ok(contestants.iter().map(|_| jobs.map(|_| Samples { plain: next(), tracked: next() })).collect())
}

/// The workload measures itself, and prints one number.
fn run(build: &Build, Job { work, live, threads }: Job) -> Result<f64> {
    let mut command = Command::new(build.folder().join("runtime"));
    command.args([work, &live.to_string(), &threads.to_string()]).current_dir(build.folder());
    Ok(timed(&mut command)?.output.trim().parse()?)
}
