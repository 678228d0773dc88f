//! Compile time and run time of serial programs, beside a plain build and TypeART 2.0.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use typeart_benches::compare::{Spread, interleaved, median, print_heading, print_row};
use typeart_benches::programs::{Program, SameOutput, Supplied};
use typeart_benches::toolchain::Toolchain;
use typeart_benches::{Result, exit_code};

const TRACKING_OFF: &str = "--typeart-heap=false --typeart-stack=false --typeart-global=false";

/// Builds programs with Clang and with the toolchain, checks that they print the same, and compares processor times.
#[derive(Parser)]
struct Arguments {
    /// The installed toolchain
    prefix: PathBuf,
    /// Some of zlib, lua and sqlite [default: all, unless --folder is given]
    libraries: Vec<String>,
    #[command(flatten)]
    supplied: Supplied,
    /// An installed TypeART 2.0
    #[arg(long)]
    peer: Option<PathBuf>,
    /// The builds to set beside the plain one
    #[arg(long, value_delimiter = ',', default_value = "off,filtered,unfiltered")]
    tracking: Vec<Tracking>,
    /// For all compilers
    #[arg(long, default_value = "-O2", allow_hyphen_values = true)]
    flags: String,
    /// Adds a build by Clang with these flags, such as a sanitizer's; may be repeated
    #[arg(long, allow_hyphen_values = true)]
    clang_flags: Vec<String>,
    /// For the toolchain alone, such as --typeart-overflow
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    our_flags: String,
    /// How often each compiler builds each program
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    builds: u16,
    /// How often each build runs
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// The length of the libraries' workloads
    #[arg(long, default_value_t = 20)]
    scale: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum Tracking {
    Off,
    /// With the call filter
    Filtered,
    Unfiltered,
}

fn main() -> ExitCode {
    exit_code(benchmark(&Arguments::parse()))
}

fn benchmark(arguments: &Arguments) -> Result<()> {
    let (programs, families) = (arguments.programs()?, arguments.families()?);
    let title = format!("Processor time against the plain compiler, {}: median (least to greatest)", arguments.flags);
    print_heading(&title, &["program", "build", "compile time", "run time"]);
    programs.iter().try_for_each(|program| compare(program, &families, arguments))
}

/// A plain compiler, and then the builds that are set beside it. Each has a label.
type Family = Vec<(String, Toolchain)>;

impl Arguments {
    fn programs(&self) -> Result<Vec<Program>> {
        let supplied = self.supplied.programs()?;
        let mut names: Vec<&str> = self.libraries.iter().map(String::as_str).collect();
        if names.is_empty() && supplied.is_empty() {
            names = Program::library_names();
        }
        names.iter().map(|name| Program::library(name, self.scale)).chain(supplied.into_iter().map(Ok)).collect()
    }

    fn families(&self) -> Result<Vec<Family>> {
        let mut families = vec![self.ours(&Toolchain::at(&self.prefix)?.with_flags(&self.flags))];
        if let Some(peer) = &self.peer {
            families.push(self.theirs(&Toolchain::at(peer)?.with_flags(&self.flags)));
        }
        Ok(families)
    }

    fn ours(&self, toolchain: &Toolchain) -> Family {
        let tracked = self.tracking.iter().map(|tracking| {
            let (label, flags) = match tracking {
                Tracking::Off => ("tracking off", TRACKING_OFF),
                Tracking::Filtered => ("filtered", "--typeart-call-filter=true"),
                Tracking::Unfiltered => ("unfiltered", "--typeart-call-filter=false"),
            };
            let label = format!("ours, {label} {}", self.our_flags).trim_end().to_owned();
            (label, toolchain.with_flags(flags).with_flags(&self.our_flags))
        });
        let others =
            self.clang_flags.iter().map(|flags| (format!("Clang {flags}"), toolchain.plain().with_flags(flags)));
        [("Clang".to_owned(), toolchain.plain())].into_iter().chain(tracked).chain(others).collect()
    }

    fn theirs(&self, toolchain: &Toolchain) -> Family {
        let tracked = self.tracking.iter().filter_map(|tracking| {
            let (label, filter) = match tracking {
                Tracking::Off => return None,
                Tracking::Filtered => ("TypeART, filtered", "1"),
                Tracking::Unfiltered => ("TypeART, unfiltered", "0"),
            };
            Some((label.to_owned(), toolchain.with_setting("TYPEART_FILTER", filter)))
        });
        [("TypeART's Clang".to_owned(), toolchain.plain())].into_iter().chain(tracked).collect()
    }
}

fn compare(program: &Program, families: &[Family], arguments: &Arguments) -> Result<()> {
    let toolchains = families.iter().flatten().map(|(_, toolchain)| toolchain);
    let (builds, build_times) = program.build_with_each(arguments.builds, toolchains)?;
    let mut outputs = SameOutput::default();
    let run_times = interleaved(arguments.runs, &builds, |build| Ok(outputs.check(build.run()?)?.seconds))?;

    let mut plain = 0;
    for family in families {
        for (index, (label, _)) in (plain..).zip(family) {
            let cell = |times: &[Vec<f64>]| match index == plain {
                true => format!("{:.2} s", median(&times[index])),
                false => format!("{:.3}", Spread::of_ratios(&times[index], &times[plain])),
            };
            print_row(&[program.name.clone(), label.clone(), cell(&build_times), cell(&run_times)]);
        }
        plain += family.len();
    }
    Ok(())
}
