//! `--typeart-cc`: Clang reads each C source, and the site's compiler gets the printed C in its place.
//!
//! A printed file has its source's name, in a folder of its own. So one call of the compiler does all the rest, and
//! names its outputs as it would without us.

mod flags;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};
use typeart_options::{FLAGS_VARIABLE, Options, flag, join_flags};

use super::arguments::{Arguments, Item};
use super::{Call, become_program, failure_of, mpi};

/// Set for the site's compiler, which may be a script that leads back to us.
const COMPILING: &str = "TYPEART_WRAPPER_RUNS_CC";
/// The flags that are meant for another compiler must not make Clang warn.
const LENIENT: [&str; 5] = [
    "-Qunused-arguments",
    "-Wno-unknown-warning-option",
    "-Wno-invalid-command-line-argument",
    "-Wno-ignored-optimization-argument",
    "-Wno-deprecated-ofast",
];
/// `#line` cannot set columns, so a report would point at the printed text's.
const NO_COLUMNS: &str = "-gno-column-info";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Of any language but assembly. Only C can be printed, but it is for Clang to say so.
    Source,
    Header,
    /// It needs the preprocessor's flags, which the printed C must not get.
    AssemblyWithMacros,
    Other,
}

struct Input<'a> {
    index: usize,
    path: &'a Path,
    /// What `-x` calls it.
    language: Option<&'a OsStr>,
    kind: Kind,
}

fn inputs(arguments: &Arguments) -> Vec<Input<'_>> {
    let (mut inputs, mut language) = (Vec::new(), None);
    for (index, item) in arguments.items().iter().enumerate() {
        if let Some(named) = item.value_of("-x") {
            language = Some(named).filter(|named| *named != "none");
        } else if item.is_input() {
            let path = Path::new(&item.word);
            let kind = match (language.map(OsStr::as_bytes), path.extension().unwrap_or_default().as_bytes()) {
                (Some(b"assembler-with-cpp"), _) | (None, b"S" | b"sx") => Kind::AssemblyWithMacros,
                (Some(b"assembler"), _) => Kind::Other,
                (Some(b"c-header"), _) | (None, b"h") => Kind::Header,
                (Some(_), _) | (None, b"c" | b"i" | b"cc" | b"cp" | b"cpp" | b"cxx" | b"c++" | b"C" | b"ii") => {
                    Kind::Source
                }
                (None, _) if path == "-" => Kind::Source,
                (None, _) => Kind::Other,
            };
            inputs.push(Input { index, path, language, kind });
        }
    }
    inputs
}

pub fn find(name: &Path) -> Result<PathBuf> {
    ensure!(
        std::env::var_os(COMPILING).is_none(),
        "`{}` calls our wrapper in turn: name the real compiler",
        name.display()
    );
    mpi::find_other_program(name).with_context(|| {
        format!("--typeart-cc is `{}`, but there is no such compiler, or it is our own", name.display())
    })
}

/// Whatever is preprocessed or precompiled now is read by Clang later.
pub fn is_for_clang_alone(arguments: &Arguments) -> bool {
    let inputs = inputs(arguments);
    arguments.has(&["-E", "-M", "-MM", "-fsyntax-only"])
        || !inputs.is_empty() && inputs.iter().all(|input| input.kind == Kind::Header)
}

/// Makes a command line for the site's compiler into one for Clang.
pub fn keep_clangs(items: &mut Vec<Item>) {
    let says_what_to_make = |item: &Item| item.output().is_some() || item.value_of("-x").is_some() || item.word == "-c";
    items.retain(|item| item.is_input() || says_what_to_make(item) || flags::is_for_clang(item));
    items.iter_mut().for_each(|item| *item = flags::as_clang_says_it(item));
    items.splice(..0, Item::read_all(LENIENT.map(Into::into)));
}

fn words<'a>(items: impl IntoIterator<Item = &'a Item>, keep: impl Fn(&Item) -> bool) -> Vec<OsString> {
    items.into_iter().filter(|item| keep(item)).flat_map(Item::words).collect()
}

fn command(compiler: &Path) -> Command {
    let mut command = Command::new(compiler);
    command.env(COMPILING, "1");
    command
}

/// Whether the compiler takes GCC's flags for debug information.
fn debugs_like_gcc(compiler: &Path) -> bool {
    let mut probe = command(compiler);
    probe.args(["-g1", NO_COLUMNS, "-fdebug-prefix-map=a=b", "-E", "-x", "c", "/dev/null"]).stdin(Stdio::null());
    probe.output().is_ok_and(|output| output.status.success() && output.stderr.is_empty())
}

impl Call {
    /// Calls the compiler with the user's own command line.
    pub(super) fn pass_to(&self, compiler: &Path, added: mpi::Flags) -> Result<ExitCode> {
        become_program(&mut self.unchanged(compiler, added))
    }

    fn unchanged(&self, compiler: &Path, added: mpi::Flags) -> Command {
        let mut command = command(compiler);
        command.args(&self.arguments.passed);
        if !self.arguments.lacks_last_value() {
            command.args(added.compile).args(if self.arguments.links() { added.link } else { Vec::new() });
        }
        command
    }

    pub(super) fn compile_with(&self, compiler: &Path, added: mpi::Flags, options: &Options) -> Result<ExitCode> {
        let (items, inputs) = (self.arguments.items(), inputs(&self.arguments));
        if inputs.iter().all(|input| input.kind != Kind::Source) || self.arguments.lacks_last_value() {
            return self.finish(&mut self.unchanged(compiler, added), options);
        }
        if let Some(item) = items.iter().find(|item| flags::cannot_be_followed(item)) {
            bail!(
                "--typeart-cc cannot honour {}: Clang reads the source, and knows no such dialect",
                item.word.display()
            );
        }
        // The compiler's own check sees only the printed file.
        let output = self.arguments.output().and_then(|output| fs::canonicalize(output).ok());
        if let Some(input) = inputs.iter().find(|it| output.is_some() && fs::canonicalize(it.path).ok() == output) {
            ensure!(!input.path.is_file(), "{} is both an input and the output", input.path.display());
        }
        let scratch =
            tempfile::Builder::new().prefix("typeart-").tempdir().context("cannot make a temporary folder")?;
        let mpi_flags = Item::read_all(added.compile);
        let mut replaced: Vec<Vec<OsString>> = items
            .iter()
            .map(|item| words([item], |it| it.value_of("-x").is_none() && flags::is_for_printed_c(it)))
            .collect();
        let mut prefix_maps = Vec::new();
        for input in &inputs {
            let extension = match (input.kind, input.language) {
                (Kind::Source, _) => ".c",
                (Kind::AssemblyWithMacros, _) => ".s",
                (Kind::Header, _) => bail!("--typeart-cc cannot precompile {} beside a source", input.path.display()),
                (Kind::Other, None) => continue,
                (Kind::Other, Some(language)) => {
                    replaced[input.index] =
                        ["-x".as_ref(), language, input.path.as_ref(), "-xnone".as_ref()].map(Into::into).into();
                    continue;
                }
            };
            let folder = scratch.path().join(input.index.to_string());
            fs::create_dir(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
            let stand_in = folder.join(stem_with(input.path, extension));
            let mut translation = match input.kind {
                Kind::Source => self.printing(&stand_in, &mpi_flags),
                _ => self.preprocessing(compiler, &stand_in, &mpi_flags),
            };
            translation.args(self.dependency_flags(input.path));
            translation.args(input.language.into_iter().flat_map(|language| ["-x".as_ref(), language])).arg(input.path);
            if let Some(failure) = failure_of(&mut translation)? {
                self.remove_output_of(input.path);
                return Ok(failure);
            }
            let home = input.path.parent().filter(|home| *home != "" && !home.as_os_str().as_bytes().contains(&b'='));
            let map: [&OsStr; 4] =
                ["-fdebug-prefix-map=".as_ref(), folder.as_ref(), "=".as_ref(), home.unwrap_or(".".as_ref()).as_ref()];
            prefix_maps.push(map.into_iter().collect::<OsString>());
            replaced[input.index] = vec![stand_in.into()];
        }

        let mut command = command(compiler);
        command
            .args(replaced.concat())
            .args(words(&mpi_flags, flags::is_for_printed_c))
            .args([flags::dialect(items), "-w"]);
        let line_tables = if debugs_like_gcc(compiler) {
            command.arg(NO_COLUMNS).args(prefix_maps);
            "-g1"
        } else {
            "-g"
        };
        command.args((!flags::asks_for_lines(items)).then_some(line_tables));
        self.finish(command.args(if self.arguments.links() { added.link } else { Vec::new() }), options)
    }

    /// As Clang does when a source fails, so that nothing takes an older file for its result.
    fn remove_output_of(&self, source: &Path) {
        let steps = [("-S", ".s"), ("-c", ".o")];
        let Some((_, extension)) = steps.into_iter().find(|(step, _)| self.arguments.has(&[step])) else { return };
        let output = PathBuf::from(self.arguments.output().map_or_else(|| stem_with(source, extension), Into::into));
        if output != Path::new("-") && output.is_file() {
            _ = fs::remove_file(output);
        }
    }

    fn finish(&self, command: &mut Command, options: &Options) -> Result<ExitCode> {
        if self.arguments.links() {
            self.link(command, options)
        } else {
            Ok(failure_of(command)?.unwrap_or(ExitCode::SUCCESS))
        }
    }

    /// The command that prints a source as C into `file`, but for the source.
    fn printing(&self, file: &Path, mpi_flags: &[Item]) -> Command {
        let mut added = mpi::Flags { compile: words(mpi_flags, flags::is_for_clang), ..mpi::Flags::default() };
        let mut command = self.clang(&mut added);
        let items: Vec<_> = self.arguments.items().iter().map(flags::as_clang_says_it).collect();
        command.args(["-S", "-emit-llvm", "-o", "/dev/null"]).args(words(&items, flags::is_for_clang));
        let ours = [&self.arguments.ours[..], &[flag("emit", "c"), flag("emit-file", file)]].concat();
        command.args(added.compile).args(LENIENT).env(FLAGS_VARIABLE, join_flags(&ours));
        command
    }

    fn preprocessing(&self, compiler: &Path, file: &Path, mpi_flags: &[Item]) -> Command {
        let mut command = command(compiler);
        command
            .args(["-E", "-o"])
            .arg(file)
            .args(words(self.arguments.items().iter().chain(mpi_flags), flags::is_for_clang));
        command
    }

    /// With `-MD`: the names that a compiler takes from its output, which the step that reads the source does not have.
    fn dependency_flags(&self, source: &Path) -> Vec<OsString> {
        let has =
            |starts: &[&str]| self.arguments.items().iter().any(|item| starts.iter().any(|it| item.starts_with(it)));
        let names_file = has(&["-Wp,-MD,", "-Wp,-MMD,"]);
        if !names_file && !self.arguments.has(&["-MD", "-MMD"]) {
            return Vec::new();
        }
        let target = self.arguments.output().map_or_else(|| stem_with(source, ".o"), Into::into);
        let mut flags = Vec::new();
        if !names_file && !has(&["-MF"]) {
            flags.extend(["-MF".into(), Path::new(&target).with_extension("d").into()]);
        }
        if !has(&["-MT", "-MQ", "-Wp,-MT", "-Wp,-MQ"]) {
            flags.extend(["-MQ".into(), target]);
        }
        flags
    }
}

fn stem_with(path: &Path, extension: &str) -> OsString {
    [path.file_stem().unwrap_or_default(), extension.as_ref()].into_iter().collect()
}
