//! The compiler wrappers: one program that takes its role from the name it is called by.
//!
//! A wrapper takes our flags out, adds MPI's and the runtime's, and hands over to `typeart-compile` (C and C++)
//! or to Flang with our plugin.

mod arguments;
mod fortran_mpi;
pub mod language;
pub mod mpi;
mod show;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use typeart_options::{Emit, FLAGS_VARIABLE, Options, TABLE, flag, join_flags};

use crate::tree::Tree;
use arguments::Arguments;
use language::{FORTRAN, Language};
use show::Question;

pub fn main() -> ExitCode {
    let mut words = env::args_os();
    let program = words.next().unwrap_or_default();
    let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    run(&name, words.collect()).unwrap_or_else(|error| {
        eprintln!("{name}: error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(name: &str, mut words: Vec<OsString>) -> Result<ExitCode> {
    let (language, for_mpi) = Language::of_wrapper(name.strip_prefix("typeart-").unwrap_or(name))
        .context("call this program typeart-clang, -clang++, -flang, -mpicc, -mpic++, -mpicxx or -mpifort")?;
    let compiler = language.compiler_path();
    ensure!(compiler.exists(), "{} is missing: install the package {}", compiler.display(), language.package);

    let question = words.iter().find_map(|word| Question::asked_by(word)).filter(|_| for_mpi);
    if question == Some(Question::AboutMpi) || for_mpi && is_switched_off() && *language != FORTRAN {
        let mut command = Command::new(mpi::wrapper(language)?);
        command.envs(language.compiler_variables.iter().map(|variable| (variable, &compiler)));
        return become_program(command.args(Arguments::read(words).passed));
    }
    words.retain(|word| question.is_none() || Question::asked_by(word).is_none());
    let call = Call { tree: Tree::locate()?, language, for_mpi, arguments: Arguments::read(words) };
    match question {
        Some(question) => call.answer(question),
        None if is_switched_off() => call.compile_plainly(),
        None if call.arguments.ours.iter().any(|flag| flag.as_bytes().ends_with(b"-typeart-help")) => print(&help()),
        None => call.compile(),
    }
}

fn is_switched_off() -> bool {
    env::var("TYPEART_WRAPPER").is_ok_and(|value| ["off", "0", "false", "no"].contains(&value.to_lowercase().as_str()))
}

struct Call {
    tree: Tree,
    language: &'static Language,
    for_mpi: bool,
    arguments: Arguments,
}

impl Call {
    fn mpi_flags(&self) -> Result<mpi::Flags> {
        if self.for_mpi { mpi::Flags::ask(self.language) } else { Ok(mpi::Flags::default()) }
    }

    fn answer(&self, question: Question) -> Result<ExitCode> {
        let wrapper = self.tree.bin().join(format!("typeart-{}", self.language.compiler));
        let compiler = [wrapper.into(), "--typeart-call-filter".into()];
        print(&question.answer(&compiler, &self.arguments, &self.mpi_flags()?))
    }

    fn compile_plainly(&self) -> Result<ExitCode> {
        become_program(Command::new(self.language.compiler_path()).args(self.with_added(self.mpi_flags()?)))
    }

    fn compile(mut self) -> Result<ExitCode> {
        let options = Options::resolve(&self.arguments.ours)?;
        self.arguments.ours.push(flag("call-filter", options.call_filter.unwrap_or(self.for_mpi).to_string()));
        if let Some(form) = options.emit.filter(|_| !self.arguments.has(&["-E", "-M", "-MM"])) {
            self.emit_instead(form, &options);
        }
        let links = self.arguments.links();
        ensure!(
            !(links && self.arguments.has(&["-static", "--static", "-static-pie"])),
            "cannot link statically: the runtime is a shared library, and the checker is preloaded"
        );

        let mut added = self.mpi_flags()?;
        let lib = self.tree.lib();
        let runtime = ["-L".as_ref(), lib.as_os_str(), "-ltypeartRuntime".as_ref()];
        let run_path = ["-Xlinker".as_ref(), "-rpath".as_ref(), "-Xlinker".as_ref(), lib.as_os_str()];
        added.link.splice(..0, runtime.into_iter().chain(run_path).map(Into::into));
        added.compile.extend(["-isystem".into(), self.tree.include().into()]);

        let mut command = Command::new(self.tree.compiler());
        command.arg("cc").arg(self.language.compiler_path());
        command.args(self.with_added(added)).env(FLAGS_VARIABLE, join_flags(&self.arguments.ours));
        become_program(&mut command)
    }

    /// The compiler prints LLVM IR by itself. The other forms are printed on the way, and its own output is dropped.
    fn emit_instead(&mut self, form: Emit, options: &Options) {
        let file = options.emit_file.as_deref().map(Path::as_os_str).or(self.arguments.output());
        let file = file.unwrap_or("-".as_ref()).to_owned();
        let output = if form == Emit::Llvm { file.as_os_str() } else { "/dev/null".as_ref() };
        self.arguments.redirect(&["-S".as_ref(), "-emit-llvm".as_ref(), "-o".as_ref(), output]);
        self.arguments.ours.push(flag("emit-file", file));
    }

    /// The user's arguments, then ours: their folders are searched first, and their objects come before our libraries.
    fn with_added(&self, mut added: mpi::Flags) -> Vec<OsString> {
        if self.arguments.links() {
            added.compile.extend(added.link);
        }
        let (first, mut added) = (added.first, added.compile);
        if !added.is_empty() && *self.language != FORTRAN {
            added.insert(0, "--start-no-unused-arguments".into());
            added.push("--end-no-unused-arguments".into());
        }
        let passed = &self.arguments.passed;
        // Behind `--` everything is an input, and a last option that lacks its value must not take one of ours.
        let end = passed.iter().position(|word| word == "--");
        let end = end.unwrap_or(passed.len().saturating_sub(self.arguments.lacks_last_value().into()));
        [&first, &passed[..end], &added, &passed[end..]].concat()
    }
}

fn become_program(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}

fn print(text: &OsStr) -> Result<ExitCode> {
    std::io::stdout().write_all(&[text.as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}

fn help() -> OsString {
    let mut text = String::from(
        "Takes the compiler's own arguments, and these. `--typeart-a-b` is also the variable TYPEART_A_B and the key\n\
         `a-b` of the configuration file. TYPEART_WRAPPER=OFF calls the plain compiler.\n",
    );
    for option in TABLE.iter().filter(|option| !option.help.is_empty()) {
        text += &format!("\n  --typeart-{}{}\n      {}", option.name, option.syntax, option.help);
    }
    text.into()
}
