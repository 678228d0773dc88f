//! The questions that build systems ask an MPI compiler wrapper. We answer Open MPI's and MPICH's, whichever MPI it is.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::arguments::Arguments;
use super::mpi::{Flags, values_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Command,
    CompileCommand,
    Compiler,
    CompileFlags,
    LinkFlags,
    IncludeFolders,
    LibraryFolders,
    Libraries,
    /// Its version, for one: only the site's own wrapper knows.
    AboutMpi,
}

impl Question {
    pub fn asked_by(word: &OsStr) -> Option<Self> {
        let word = word.to_str()?.strip_prefix('-')?;
        Some(match word.strip_prefix('-').unwrap_or(word) {
            "show" | "showme" | "link-info" | "link_info" => Self::Command,
            "compile-info" | "compile_info" => Self::CompileCommand,
            "showme:command" => Self::Compiler,
            "showme:compile" | "show-compile-info" => Self::CompileFlags,
            "showme:link" | "show-link-info" => Self::LinkFlags,
            "showme:incdirs" => Self::IncludeFolders,
            "showme:libdirs" => Self::LibraryFolders,
            "showme:libs" => Self::Libraries,
            other if other.starts_with("showme:") => Self::AboutMpi,
            _ => return None,
        })
    }

    /// A line for the shell. `compiler` is the command that does this wrapper's work once it is given MPI's flags.
    pub fn answer(self, compiler: &[OsString], arguments: &Arguments, mpi: &Flags) -> OsString {
        let command =
            |link: &[OsString]| [compiler, &mpi.first, &arguments.ours, &arguments.passed, &mpi.compile, link].concat();
        let compile = [&*mpi.first, &mpi.compile].concat();
        let words = match self {
            Self::Command if arguments.asks_to_link() => command(&mpi.link),
            Self::Command | Self::CompileCommand | Self::AboutMpi => command(&[]),
            Self::Compiler => compiler.to_vec(),
            Self::CompileFlags => compile,
            Self::LinkFlags => mpi.link.clone(),
            Self::IncludeFolders => values_of(&compile, "-I"),
            Self::LibraryFolders => values_of(&mpi.link, "-L"),
            Self::Libraries => values_of(&mpi.link, "-l"),
        };
        words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(OsStr::new(" "))
    }
}

/// Double quotes, because CMake's FindMPI reads no others; and behind `-I` or `-L`, where it looks for them.
fn quoted(word: &OsStr) -> OsString {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+=.,:/@%".contains(byte);
    if !word.is_empty() && word.as_bytes().iter().all(is_plain) {
        return word.into();
    }
    let option = if matches!(word.as_bytes(), [b'-', b'I' | b'L', ..]) { 2 } else { 0 };
    let (option, rest) = word.as_bytes().split_at(option);
    let escaped = rest.iter().flat_map(|&byte| b"\"\\$`".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    OsString::from_vec([option, b"\"", &escaped.collect::<Vec<_>>(), b"\""].concat())
}
