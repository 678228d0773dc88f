//! Picks the checker that fits the program's MPI.

use super::launcher::{Kind, Launcher, find_program};
use crate::tree::Tree;
use anyhow::{Result, bail};
use object::read::elf::{Dyn, ElfFile64};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};
use typeart_report::sink;

/// How many scripts deep the program is looked for.
const SCRIPT_DEPTH: usize = 2;
const SCRIPT_SIZE_LIMIT: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Vendor {
    Openmpi,
    Mpich,
    Intelmpi,
}

impl Vendor {
    pub const ALL: [Self; 3] = [Self::Openmpi, Self::Mpich, Self::Intelmpi];

    /// As in the checker's file name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Openmpi => "openmpi",
            Self::Mpich => "mpich",
            Self::Intelmpi => "intelmpi",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Openmpi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::Intelmpi => "Intel MPI",
        }
    }

    /// Intel MPI has MPICH's binary interface and library names, so either checker serves both.
    fn candidates(self) -> &'static [Self] {
        match self {
            Self::Openmpi => &[Self::Openmpi],
            Self::Mpich if env::var_os("I_MPI_ROOT").is_none() => &[Self::Mpich, Self::Intelmpi],
            Self::Mpich | Self::Intelmpi => &[Self::Intelmpi, Self::Mpich],
        }
    }

    pub fn installed_checker(self, tree: &Tree) -> Option<Checker> {
        let mut checkers = self.candidates().iter().map(|&vendor| Checker { path: tree.checker(vendor.name()) });
        checkers.find(|checker| checker.path.exists())
    }

    fn of_library(name: &str) -> Option<Self> {
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        if starts(&["libmpich", "libmpi.so.12", "libmpifort.", "libmpicxx."]) {
            Some(Self::Mpich)
        } else {
            starts(&["libmpi.so", "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx"]).then_some(Self::Openmpi)
        }
    }

    fn of_launcher(kind: Kind) -> Option<Self> {
        match kind {
            Kind::OpenMpi => Some(Self::Openmpi),
            Kind::Hydra => Some(Self::Mpich),
            Kind::Other => None,
        }
    }
}

pub struct Checker {
    pub path: PathBuf,
}

pub struct Choice {
    pub checker: Option<Checker>,
}

pub fn choose(tree: &Tree, asked: Option<Vendor>, command: &[OsString], launcher: Option<Launcher>) -> Result<Choice> {
    let mut clues = Clues::default();
    clues.gather(command.iter().map(OsString::as_os_str).collect(), SCRIPT_DEPTH);
    if let (Some(program), Some(launcher)) = (clues.program, launcher.and_then(|found| Vendor::of_launcher(found.kind)))
        && program != launcher
    {
        let (program, launcher) = (program.title(), launcher.title());
        sink::warn(format_args!("the program uses {program} but the launcher is {launcher}'s; its ranks may not meet"));
    }
    let Some(vendor) = asked.or(clues.program).or(clues.launcher).or_else(started_by) else {
        let default = Kind::of("mpirun".as_ref()).and_then(Vendor::of_launcher);
        let checker = default.iter().chain(&Vendor::ALL).find_map(|vendor| vendor.installed_checker(tree));
        return Ok(Choice { checker });
    };
    match vendor.installed_checker(tree) {
        None => bail!(
            "the command uses {0}, but {1} does not exist; install {0}'s development files and build typeart again",
            vendor.title(),
            tree.checker(vendor.name()).display()
        ),
        checker => Ok(Choice { checker }),
    }
}

fn started_by() -> Option<Vendor> {
    let marks = [("OMPI_COMM_WORLD_RANK", Vendor::Openmpi), ("MPI_LOCALRANKID", Vendor::Mpich)];
    marks.into_iter().find(|(variable, _)| env::var_os(variable).is_some()).map(|(_, vendor)| vendor)
}

/// The MPI of the first program, and of the first launcher, among the words of a command and of its scripts.
#[derive(Default)]
struct Clues {
    program: Option<Vendor>,
    launcher: Option<Vendor>,
    seen: Vec<PathBuf>,
}

impl Clues {
    fn gather(&mut self, words: Vec<&OsStr>, depth: usize) {
        let mut scripts = Vec::new();
        for word in words {
            if let Some(kind) = Kind::of(word) {
                self.launcher = self.launcher.or(Vendor::of_launcher(kind));
            } else if self.program.is_none() {
                scripts.extend(self.look_at(word));
            }
        }
        for script in scripts.iter().filter(|_| depth > 0) {
            let code = script.lines().filter(|line| !line.trim_start().starts_with('#'));
            let words = code.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"';=&|()`".contains(c)));
            self.gather(words.filter(|word| !word.is_empty()).map(OsStr::new).collect(), depth - 1);
        }
    }

    /// Returns the text of what may be a script: a file, or the argument of `sh -c`.
    fn look_at(&mut self, word: &OsStr) -> Option<String> {
        let Some(file) = find_program(word).or_else(|| Some(PathBuf::from(word)).filter(|path| path.is_file())) else {
            return word.to_str().filter(|text| text.contains(' ')).map(str::to_owned);
        };
        if self.seen.contains(&file) {
            return None;
        }
        self.seen.push(file.clone());
        self.program = vendor_of_program(&file);
        fs::metadata(&file).ok().filter(|file| file.len() <= SCRIPT_SIZE_LIMIT)?;
        fs::read_to_string(&file).ok()
    }
}

fn vendor_of_program(program: &Path) -> Option<Vendor> {
    let libraries = needed_libraries(program)?;
    let through_other_libraries = || {
        libraries.iter().find(|name| name.starts_with("libtypeartRuntime"))?;
        let listing = Command::new("ldd").arg(program).output().ok()?.stdout;
        String::from_utf8_lossy(&listing).lines().find_map(|line| Vendor::of_library(line.trim_start()))
    };
    libraries.iter().find_map(|name| Vendor::of_library(name)).or_else(through_other_libraries)
}

fn needed_libraries(program: &Path) -> Option<Vec<String>> {
    let data = object::ReadCache::new(fs::File::open(program).ok()?);
    let file = ElfFile64::<object::Endianness, _>::parse(&data).ok()?;
    let (endian, sections) = (file.endian(), file.elf_section_table());
    let (entries, strings) = sections.dynamic(endian, &data).ok()??;
    let strings = sections.strings(endian, &data, strings).ok()?;
    let needed = entries.iter().filter(|entry| entry.tag(endian) == object::elf::DT_NEEDED);
    Some(
        needed
            .filter_map(|entry| Some(String::from_utf8_lossy(entry.string(endian, strings).ok()?).into_owned()))
            .collect(),
    )
}
