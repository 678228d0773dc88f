//! What the checker adds to single MPI calls and to whole programs, beside a plain build.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use typeart_benches::compare::{Finished, Spread, added, interleaved, median, print_heading, print_row, timed};
use typeart_benches::programs::{Build, Program, SameOutput, Supplied};
use typeart_benches::toolchain::Toolchain;
use typeart_benches::{Result, exit_code};

/// The label, and the workload's name for the work.
const CALLS: [(&str, &str); 3] =
    [("8-byte ping-pong", "ping-pong"), ("`MPI_Allreduce` of one double", "allreduce"), ("halo exchange", "halo")];

/// The works of `growth.c`, and sizes at which a quadratic cost would show.
const GROWTH: [&str; 5] = ["pending 50000", "columns 10000", "wildcard 300000", "doubling 20", "any 20000"];

/// For `typeart run --checks`. The first column is the plain build, which runs without it.
const CHECKS: [Option<&str>; 3] = [None, Some("buffer"), Some("all")];

const REPORT_FOLDER: &str = "bench-report";

/// Runs MPI programs plain, with the buffer checks and with all checks, and compares the times on the clock.
#[derive(Parser)]
struct Arguments {
    /// The installed toolchain
    prefix: PathBuf,
    // Without any, single calls are measured.
    #[command(flatten)]
    supplied: Supplied,
    /// The launcher, which must belong to the MPI of the wrappers
    #[arg(long, default_value = "mpirun -np 2")]
    mpirun: String,
    /// For all compilers
    #[arg(long, default_value = "-O2", allow_hyphen_values = true)]
    flags: String,
    /// How often each build runs
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    exit_code(Toolchain::at(&arguments.prefix).and_then(|toolchain| {
        let programs = arguments.supplied.programs()?;
        let bench = Bench { toolchain: toolchain.with_flags(&arguments.flags), arguments };
        if programs.is_empty() {
            bench.print_calls().and_then(|()| bench.print_growth())
        } else {
            bench.print_programs(&programs)
        }
    }))
}

struct Bench {
    toolchain: Toolchain,
    arguments: Arguments,
}

impl Bench {
    fn print_calls(&self) -> Result<()> {
        let program = Program::workload("$MPICC mpi.c -o mpi");
        let builds = self.build(&program)?;
        let columns =
            ["work", "plain, ns", "buffer checks add, ns", "all checks add, ns", "buffer checks", "all checks"];
        print_heading("Time for each call: median (least to greatest)", &columns);
        for (label, work) in CALLS {
            let times = self.run(&builds, &format!("$MPIRUN ./mpi {work}"), |run| Ok(run.output.trim().parse()?))?;
            let mut row = vec![label.to_owned(), format!("{:.0}", median(&times[0]))];
            row.extend(times[1..].iter().map(|checked| format!("{:.0}", Spread::of(&added(checked, &times[0])))));
            row.extend(times[1..].iter().map(|checked| Spread::of_ratios(checked, &times[0]).to_string()));
            print_row(&row);
        }
        Ok(())
    }

    fn print_growth(&self) -> Result<()> {
        let program = Program::workload("$MPICC growth.c -o growth");
        let builds = self.build(&program)?;
        print_heading(
            "Processor seconds of rank 0: median (least to greatest)",
            &["work", "plain", "buffer checks", "all checks"],
        );
        for work in GROWTH {
            let times =
                self.run(&builds, &format!("$MPIRUN ./growth {work}"), |run| Ok(run.output.trim().parse()?))?;
            let cells = times.iter().map(|times| format!("{:.3}", Spread::of(times)));
            print_row(&std::iter::once(work.to_owned()).chain(cells).collect::<Vec<_>>());
        }
        Ok(())
    }

    fn print_programs(&self, programs: &[Program]) -> Result<()> {
        let columns = ["program", "plain", "buffer checks", "all checks", "buffers checked", "compile time, one build"];
        print_heading("Time from launch to report against a plain build: median (least to greatest)", &columns);
        for program in programs {
            let (builds, mut outputs) = (self.build(program)?, SameOutput::default());
            let times = self.run(&builds, &program.run, |run| Ok(outputs.check(run)?.wall_seconds))?;
            let mut row = vec![program.name.clone(), format!("{:.2} s", median(&times[0]))];
            row.extend(times[1..].iter().map(|checked| format!("{:.3}", Spread::of_ratios(checked, &times[0]))));
            row.push(buffers_checked(builds[1].folder())?.to_string());
            row.push(format!("{:.2}", builds[1].seconds / builds[0].seconds));
            print_row(&row);
        }
        Ok(())
    }

    /// The plain build, and ours.
    fn build<'p>(&self, program: &'p Program) -> Result<[Build<'p>; 2]> {
        Ok([program.build(&self.toolchain.plain())?, program.build(&self.toolchain)?])
    }

    /// The samples for each of [`CHECKS`].
    fn run(
        &self,
        [plain, tracked]: &[Build; 2],
        script: &str,
        mut sample: impl FnMut(Finished) -> Result<f64>,
    ) -> Result<Vec<Vec<f64>>> {
        let (typeart, mpirun) = (self.toolchain.tool("typeart"), &self.arguments.mpirun);
        interleaved(self.arguments.runs, CHECKS, |checks| {
            let Some(checks) = checks else { return sample(timed(plain.shell(script).env("MPIRUN", mpirun))?) };
            let launcher = format!("{} run --checks {checks} -- {mpirun}", typeart.display());
            let report = tracked.folder().join(REPORT_FOLDER);
            let finished = timed(tracked.shell(script).env("MPIRUN", launcher).env("TYPEART_REPORT_DIR", report))?;
            buffers_checked(tracked.folder())?;
            sample(finished)
        })
    }
}

/// By the last run in `folder`. A run that checked none has measured nothing.
fn buffers_checked(folder: &Path) -> Result<u64> {
    let text = std::fs::read(folder.join(REPORT_FOLDER).join("report.json"))
        .map_err(|error| format!("the run left no report ({error}): does its command use $MPIRUN?"))?;
    let count = serde_json::from_slice::<serde_json::Value>(&text)?["summary"]["buffers_checked"].as_u64();
    Ok(count.filter(|&count| count > 0).ok_or("the run checked no buffer")?)
}
