//! Compile time and run time on the source route, beside Clang's.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use typeart_benches::compare::{Ratio, interleaved, median};
use typeart_benches::programs::{Build, Program, clang};
use typeart_benches::{Result, exit_code};

const TRACKING_OFF: &str = "--typeart-heap=false --typeart-stack=false --typeart-global=false";

/// Builds programs with Clang and with the toolchain, checks that they print the same, and compares processor times.
#[derive(Parser)]
struct Arguments {
    /// The installed toolchain
    prefix: PathBuf,
    /// Some of zlib, lua and sqlite [default: all, unless --folder is given]
    libraries: Vec<String>,
    /// The sources of a program of your own
    #[arg(long, requires_all = ["build", "run"])]
    folder: Option<PathBuf>,
    /// A shell command that builds it with $CC in a copy of the folder
    #[arg(long, requires = "folder")]
    build: Option<String>,
    /// A shell command that runs it there, and prints only what is the same in every run
    #[arg(long, requires = "folder")]
    run: Option<String>,
    /// For both compilers
    #[arg(long, default_value = "-O2", allow_hyphen_values = true)]
    flags: String,
    /// For Clang alone, such as a sanitizer's
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    clang_flags: String,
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

fn main() -> ExitCode {
    exit_code(benchmark(&Arguments::parse()))
}

fn benchmark(arguments: &Arguments) -> Result<()> {
    let programs = arguments.programs()?;
    println!("Processor time against Clang {}: median (least-greatest) of the rounds", arguments.flags);
    print_row([
        "program",
        "Clang builds",
        "build, tracking on",
        "Clang's runs",
        "run, tracking off",
        "run, tracking on",
    ]);
    programs.iter().try_for_each(|program| compare(program, arguments))
}

impl Arguments {
    fn programs(&self) -> Result<Vec<Program>> {
        let mut names: Vec<&str> = self.libraries.iter().map(String::as_str).collect();
        if names.is_empty() && self.folder.is_none() {
            names = Program::library_names();
        }
        let mut programs = names.iter().map(|name| Program::library(name, self.scale)).collect::<Result<Vec<_>>>()?;
        if let (Some(folder), Some(build), Some(run)) = (&self.folder, &self.build, &self.run) {
            let name = folder.file_name().unwrap_or(folder.as_os_str()).to_string_lossy().into_owned();
            programs.push(Program { name, folder: folder.clone(), build: build.clone(), run: run.clone() });
        }
        Ok(programs)
    }
}

fn compare(program: &Program, arguments: &Arguments) -> Result<()> {
    let wrapper = std::path::absolute(arguments.prefix.join("bin/typeart-clang"))?;
    let plain_compiler = format!("{} {} {}", clang().display(), arguments.flags, arguments.clang_flags);
    let our_compiler =
        format!("{} --typeart-route=source {} {}", wrapper.display(), arguments.flags, arguments.our_flags);

    let (mut plain, mut tracked) = (None, None);
    let builds = interleaved(
        arguments.builds.into(),
        &mut [&mut || Ok(plain.insert(program.build(&plain_compiler)?).seconds), &mut || {
            Ok(tracked.insert(program.build(&our_compiler)?).seconds)
        }],
    )?;
    let (plain, tracked) = plain.zip(tracked).expect("there is at least one round");
    let untracked = program.build(&format!("{our_compiler} {TRACKING_OFF}"))?;

    let expected = plain.run()?.output;
    let run = |build: &Build| match build.run()? {
        finished if finished.output == expected => Ok(finished.seconds),
        finished => Err(format!("{} printed\n{}\ninstead of\n{expected}", program.name, finished.output).into()),
    };
    let runs =
        interleaved(arguments.runs.into(), &mut [&mut || run(&plain), &mut || run(&untracked), &mut || run(&tracked)])?;

    let seconds = |samples: &[f64]| format!("{:.2} s", median(samples));
    let ratio = |samples: &[Vec<f64>], index: usize| Ratio::of(&samples[index], &samples[0]).to_string();
    print_row([
        &program.name,
        &seconds(&builds[0]),
        &ratio(&builds, 1),
        &seconds(&runs[0]),
        &ratio(&runs, 1),
        &ratio(&runs, 2),
    ]);
    Ok(())
}

fn print_row([name, builds, build_ratio, runs, untracked, tracked]: [&str; 6]) {
    println!("{name:<10} {builds:>12} {build_ratio:>20} {runs:>14} {untracked:>20} {tracked:>20}");
}
