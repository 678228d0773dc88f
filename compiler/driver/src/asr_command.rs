//! `typeart asr`: works on ASR files, with LLVM alone.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::{Args, Parser, ValueEnum};
use inkwell::context::Context;
use typeart_asr::{Unit, encoding, text, verify};
use typeart_clang::Error;
use typeart_options::{Options, is_flag};
use typeart_passes::Layouts;

use crate::{output, plugins, transform};

/// Print, verify, transform or compile an ASR file. It may be text, binary or JSON; `-` is standard input.
#[derive(Parser)]
#[command(bin_name = "typeart asr", after_help = "The passes take the wrappers' --typeart-* flags and variables.")]
enum Command {
    /// Print the file, or convert it to another form
    #[command(visible_alias = "convert")]
    Print {
        file: PathBuf,
        #[command(flatten)]
        printing: Printing,
    },
    /// Check the file's invariants; prints nothing if they hold
    Verify { file: PathBuf },
    /// Run passes on the file and print the result
    Run {
        file: PathBuf,
        /// The passes, in order [default: those that the compiler would run]
        #[arg(short, long, visible_alias = "pass", value_delimiter = ',')]
        passes: Vec<String>,
        #[command(flatten)]
        printing: Printing,
    },
    /// Compile the file to an object file, as it is: no tracking is added
    Compile {
        file: PathBuf,
        /// [default: the file's name, ending in .o]
        #[arg(short, long)]
        output: Option<PathBuf>,
        /// The optimisation level
        #[arg(short = 'O', default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=3))]
        level: u8,
    },
    /// List the passes, in the order in which the compiler runs them
    Passes,
}

#[derive(Args)]
struct Printing {
    #[arg(long, value_enum, default_value_t = Form::Text)]
    form: Form,
    /// Leave source locations out of the text
    #[arg(long)]
    no_locations: bool,
    /// [default: standard output]
    #[arg(short, long)]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    Text,
    Binary,
    Json,
}

/// `words` starts with `asr`.
pub fn run(words: &[OsString]) -> Result<(), Error> {
    let (flags, words): (Vec<_>, Vec<_>) = words.iter().cloned().partition(|word| is_flag(word));
    let command = Command::parse_from(words);
    let options = Options::resolve(&flags)?;
    match command {
        Command::Print { file, printing } => printing.print(&read(&file)?),
        Command::Verify { file } => read(&file).map(drop),
        Command::Run { file, passes, printing } => {
            let mut unit = read(&file)?;
            plugins::run(&mut unit, &options)?;
            run_passes(&mut unit, &passes, &options)?;
            printing.print(&unit)
        }
        Command::Compile { file, output, level } => {
            let beside_us = || Path::new(file.file_name().unwrap_or_default()).with_extension("o");
            compile(read(&file)?, &output.unwrap_or_else(beside_us), level, &options)
        }
        Command::Passes => {
            output::write(None, typeart_passes::names().flat_map(|name| [name, "\n"]).collect::<String>().as_bytes())
        }
    }
}

/// The unit in `file`, verified.
fn read(file: &Path) -> Result<Unit, Error> {
    let mut piped = Vec::new();
    let contents = if file == "-" { io::stdin().read_to_end(&mut piped).map(|_| piped) } else { fs::read(file) };
    let name = if file == "-" { "<stdin>".into() } else { file.display().to_string() };
    let unit = encoding::decode(&contents.map_err(|error| format!("cannot read {name}: {error}"))?);
    let unit = unit.map_err(|error| match error {
        encoding::DecodeError::Text(position_and_cause) => format!("{name}:{position_and_cause}"),
        error => format!("{name}: {error}"),
    })?;
    verify(&unit).map_err(|error| format!("{name}: {error}"))?;
    Ok(unit)
}

fn run_passes(unit: &mut Unit, names: &[String], options: &Options) -> Result<(), Error> {
    transform::check_pass_names(options, names)?;
    let (settings, mut dump) = (transform::settings(options), transform::dumper(options));
    let statistics = match names {
        [] => typeart_passes::run(unit, &settings, &mut dump),
        _ => typeart_passes::run_named(unit, names, &settings, &mut dump),
    }?;
    eprint!("{}", transform::describe(options, &statistics, unit).unwrap_or_default());
    Ok(())
}

fn compile(mut unit: Unit, object: &Path, level: u8, options: &Options) -> Result<(), Error> {
    run_passes(&mut unit, &["closures".into()], options)?;
    let (context, layouts) = (Context::create(), Layouts::new(&unit.types));
    let lowered = typeart_llvm::lower(&context, verify(&unit)?, &|ty| layouts.get(ty))?;
    if !lowered.types.is_empty() {
        options.record_types(&lowered.types)?;
    }
    Ok(typeart_llvm::write_object(&lowered.module, level, object)?)
}

impl Printing {
    fn print(&self, unit: &Unit) -> Result<(), Error> {
        let bytes = match self.form {
            Form::Text if self.no_locations => text::print_without_locations(unit).into_bytes(),
            Form::Text => encoding::encode(unit, encoding::Form::Text),
            Form::Binary => encoding::encode(unit, encoding::Form::Binary),
            Form::Json => encoding::encode(unit, encoding::Form::Json),
        };
        output::write(self.output.as_deref(), &bytes)
    }
}
