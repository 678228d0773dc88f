//! The compiler wrappers: one program that takes its role from the name it is called by.
//!
//! A wrapper takes our flags out, adds MPI's and the runtime's, and hands over to `typeart-compile` (C and C++)
//! or to Flang with our plugin. With `--typeart-cc`, `site_compiler` takes over.

mod arguments;
mod flang;
mod foreign_sources;
mod fortran_mpi;
mod gfortran_flags;
pub mod language;
pub mod mpi;
mod own_allocator;
mod shim;
mod show;
mod site_compiler;
mod static_gpu_runtime;

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use typeart_options::{Emit, FLAGS_VARIABLE, FULL_DEBUG_INFO_VARIABLE, Options, TABLE, flag, join_flags};

use crate::llvm::Llvm;
use crate::tree::Tree;
use arguments::{Arguments, Item};
use language::{C, FORTRAN, Language};
use show::Question;

/// How CMake's toolchain file gives a plain wrapper the default of the MPI wrappers.
const FILTER_BY_DEFAULT: &str = "-DTYPEART_FILTER_BY_DEFAULT";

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
    let llvm = Llvm::find()?;
    let compiler = llvm.program(language.compiler);
    ensure!(compiler.exists(), "{} is missing: install the package {}", compiler.display(), language.package);

    let question = words.iter().find_map(|word| Question::asked_by(word)).filter(|_| for_mpi);
    if question == Some(Question::AboutMpi) {
        return become_program(mpi::command(language)?.args(words));
    }
    words.retain(|word| question.is_none() || Question::asked_by(word).is_none());
    words.splice(..0, llvm.system_root_flag().filter(|_| question.is_none()).map(OsString::from));
    let mut call = Call { tree: Tree::locate()?, llvm, language, for_mpi, arguments: Arguments::read(words) };
    if *language == FORTRAN && question.is_none() {
        gfortran_flags::translate(&mut call.arguments)?;
    }
    match question {
        Some(question) => call.answer(question),
        None if call.is_asked_for("help") => print(&help()),
        None if call.is_asked_for("fingerprint") => call.print_fingerprint(),
        None if *language == FORTRAN && foreign_sources::any(&call.arguments) => call.compile_mixed(),
        None if is_switched_off() => call.compile_plainly(),
        None => call.compile(),
    }
}

/// The MPI wrapper that ours replaces is mostly GCC's. These flags of it change no code, and Clang refuses them.
fn asks_gcc_for_a_report(word: &OsStr) -> bool {
    ["-ftree-vectorizer-verbose=", "-fopt-info"].iter().any(|flag| word.as_bytes().starts_with(flag.as_bytes()))
}

fn is_switched_off() -> bool {
    env::var("TYPEART_WRAPPER").is_ok_and(|value| ["off", "0", "false", "no"].contains(&value.to_lowercase().as_str()))
}

struct Call {
    tree: Tree,
    llvm: &'static Llvm,
    language: &'static Language,
    for_mpi: bool,
    arguments: Arguments,
}

impl Call {
    fn mpi_flags(&self) -> Result<mpi::Flags> {
        if self.for_mpi { mpi::Flags::ask(self.language) } else { Ok(mpi::Flags::default()) }
    }

    fn is_asked_for(&self, action: &str) -> bool {
        self.arguments.ours.iter().any(|flag| flag.as_bytes().ends_with(format!("-typeart-{action}").as_bytes()))
    }

    /// For a compiler cache: changes with everything outside the command line and the sources that changes the output.
    fn print_fingerprint(&self) -> Result<ExitCode> {
        let options = Options { config: None, ..Options::resolve(&[])? };
        let site_compiler = options.cc.as_deref().and_then(mpi::find_other_program);
        let mut hasher = DefaultHasher::new();
        format!("{:?}", (is_switched_off(), options, self.mpi_flags()?)).hash(&mut hasher);
        for program in [self.tree.compiler(), self.language.compiler_path()].into_iter().chain(site_compiler) {
            hash_version(&program, &mut hasher);
        }
        print(format!("{:016x}", hasher.finish()).as_ref())
    }

    fn answer(&self, question: Question) -> Result<ExitCode> {
        let wrapper = self.tree.bin().join(format!("typeart-{}", self.language.compiler));
        let compiler = [wrapper.into(), "--typeart-call-filter".into()];
        print(&question.answer(&compiler, &self.arguments, &self.mpi_flags()?))
    }

    fn compile_plainly(&self) -> Result<ExitCode> {
        // A faulty option must not stop a build that has us switched off.
        let named = Options::resolve(&self.arguments.ours).ok().and_then(|options| options.cc);
        if let Some(name) = named.filter(|_| *self.language == C) {
            return self.pass_to(&site_compiler::find(&name)?, self.mpi_flags()?);
        }
        // The site's Fortran wrapper would give Flang flags and modules that it cannot use.
        if self.for_mpi && *self.language != FORTRAN {
            return become_program(mpi::command(self.language)?.args(&self.arguments.passed));
        }
        self.finish_with(Command::new(self.language.compiler_path()).args(self.with_added(self.mpi_flags()?)))
    }

    /// Calls this program again: as `typeart-clang` for each foreign source, and then in its own role for the rest.
    fn compile_mixed(mut self) -> Result<ExitCode> {
        let scratch = tempfile::tempdir()?;
        let this = env::current_exe()?;
        let mut mpi_flags = self.mpi_flags()?.compile;
        mpi_flags.extend(self.for_mpi.then(|| FILTER_BY_DEFAULT.into()));
        for arguments in foreign_sources::extract(&mut self.arguments, scratch.path()) {
            let mut clang = Command::new(&this);
            clang.arg0("typeart-clang").args(&self.arguments.ours).arg(flag("cc", ""));
            clang.arg("-Qunused-arguments").args(arguments);
            if let Some(failure) = failure_of(clang.args(&mpi_flags))? {
                return Ok(failure);
            }
        }
        if !self.arguments.items().iter().any(Item::is_input) {
            return Ok(ExitCode::SUCCESS);
        }
        let mut rest = Command::new(this);
        rest.arg0(env::args_os().next().unwrap_or_default()).args(self.arguments.ours).args(self.arguments.passed);
        Ok(failure_of(&mut rest)?.unwrap_or(ExitCode::SUCCESS))
    }

    fn compile(mut self) -> Result<ExitCode> {
        let options = Options::resolve(&self.arguments.ours)?;
        if let Some(name) = options.cc.as_deref().filter(|name| self.language.has_other_compiler(name)) {
            bail!(
                "--typeart-cc is for C alone, so `{}` would not be used. Leave it out, or {}",
                name.display(),
                flang::WITHOUT_REBUILDING
            );
        }
        let filters_by_default = self.for_mpi || self.arguments.has(&[FILTER_BY_DEFAULT]);
        self.arguments.ours.push(flag("call-filter", options.call_filter.unwrap_or(filters_by_default).to_string()));
        let links = self.arguments.links() && options.emit.is_none();
        ensure!(
            !(links && self.arguments.has(&["-static", "--static", "-static-pie"])),
            "cannot link statically: the runtime is a shared library, and the checker is preloaded"
        );

        let mut added = self.mpi_flags()?;
        let lib = self.tree.lib();
        let runtime = ["-L".as_ref(), lib.as_os_str(), "-ltypeartRuntime".as_ref()];
        let run_path = ["-Xlinker".as_ref(), "-rpath".as_ref(), "-Xlinker".as_ref(), lib.as_os_str()];
        added.link.splice(..0, runtime.into_iter().chain(run_path).map(Into::into));

        if let Some(name) = options.cc.as_deref().filter(|_| *self.language == C) {
            let compiler = site_compiler::find(name)?;
            if options.emit.is_none() && !site_compiler::is_for_clang_alone(&self.arguments) {
                return self.compile_with(&compiler, added, &options);
            }
            self.arguments.edit(site_compiler::keep_clangs);
        }
        if self.for_mpi && self.arguments.items().iter().any(|item| asks_gcc_for_a_report(&item.word)) {
            self.arguments.edit(|items| items.retain(|item| !asks_gcc_for_a_report(&item.word)));
        }
        if let Some(form) = options.emit.filter(|_| !self.arguments.has(&["-E", "-M", "-MM"])) {
            self.emit_instead(form, &options);
            self.arguments.ours.push(flag("cc", ""));
        }
        let mut command = if *self.language == FORTRAN { self.flang(&mut added)? } else { self.clang(&mut added) };
        command.args(self.with_added(added)).env(FLAGS_VARIABLE, join_flags(&self.arguments.ours));
        if links { self.link(&mut command, &options) } else { self.finish_with(&mut command) }
    }

    fn finish_with(&self, compiler: &mut Command) -> Result<ExitCode> {
        if *self.language != FORTRAN {
            return become_program(compiler);
        }
        Ok(flang::failure_of(compiler, &self.arguments)?.unwrap_or(ExitCode::SUCCESS))
    }

    /// Records the program's layouts too, since objects from a compiler cache or an archive have not recorded theirs.
    fn link(&self, command: &mut Command, options: &Options) -> Result<ExitCode> {
        let program = Path::new(self.arguments.output().unwrap_or("a.out".as_ref()));
        let modified = || program.metadata().ok().filter(Metadata::is_file)?.modified().ok();
        let before = modified();
        if let Some(failure) =
            if *self.language == FORTRAN { flang::failure_of(command, &self.arguments) } else { failure_of(command) }?
        {
            return Ok(failure);
        }
        // With `-###` or `-o /dev/null`, say, there is no new program.
        if modified().is_none_or(|now| Some(now) == before) {
            return Ok(ExitCode::SUCCESS);
        }
        let shims = [own_allocator::wrap(command, program)?, static_gpu_runtime::wrap(command, program)?];
        if shims.iter().any(Option::is_some)
            && let Some(failure) = failure_of(command)?
        {
            return Ok(failure);
        }
        if let Ok(types) = typeart_layout::elf::types_in(program) {
            // A build tool must not take the program for finished.
            options.record_types(&types).inspect_err(|_| drop(fs::remove_file(program)))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn clang(&self, added: &mut mpi::Flags) -> Command {
        added.compile.extend(["-isystem".into(), self.tree.include().into()]);
        let mut command = self.llvm.command(&self.tree.compiler());
        command.arg("cc").arg(self.language.compiler_path());
        command
    }

    /// The plugin reads types from the debug information, and then drops what the user did not ask for.
    fn flang(&mut self, added: &mut mpi::Flags) -> Result<Command> {
        let plugin = self.tree.flang_plugin();
        ensure!(plugin.exists(), "{} is missing: install typeart again", plugin.display());
        let mut command = Command::new(self.language.compiler_path());
        if self.arguments.compiles_fortran() {
            added
                .compile
                .extend(["-g".into(), ["-fpass-plugin=".into(), plugin.into_os_string()].into_iter().collect()]);
            command.env(FULL_DEBUG_INFO_VARIABLE, self.arguments.lift_debug_limits().to_string());
        }
        Ok(command)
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
        let (mut first, mut added) = (added.first, added.compile);
        if *self.language == FORTRAN && (self.arguments.compiles_fortran() || self.arguments.has(&["-E"])) {
            first.extend(flang::colour_flag().map(Into::into));
            // Debian's Flang does not look for `omp_lib.h` where it is.
            added.extend(["-I".into(), language::flang_headers().into()]);
        }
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

fn hash_version(program: &Path, hasher: &mut DefaultHasher) {
    program.metadata().ok().map(|file| (file.len(), file.modified().ok())).hash(hasher);
}

fn failure_of(command: &mut Command) -> Result<Option<ExitCode>> {
    let status = command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    Ok(failure(status))
}

/// The status as a shell would give it, unless that is success.
fn failure(status: ExitStatus) -> Option<ExitCode> {
    let code = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
    (code != 0).then(|| ExitCode::from(code as u8))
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
    text +=
        "\n  --typeart-fingerprint\n      print a hash of the installation and the environment's options, for ccache";
    text.into()
}
