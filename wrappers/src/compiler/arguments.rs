//! A compiler's command line, read just far enough to take our flags out and to know whether it links.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The options whose value can be the next argument.
#[rustfmt::skip]
const TAKE_A_VALUE: &[&str] = &[
    "-o", "-x", "-D", "-U", "-I", "-L", "-l", "-B", "-J", "-T", "-e", "-u", "-z", "-MF", "-MJ", "-MQ", "-MT",
    "-include", "-include-pch", "-imacros", "-idirafter", "-iprefix", "-iquote", "-isysroot", "-isystem",
    "-iwithprefix", "-iwithprefixbefore", "-Xassembler", "-Xclang", "-Xflang", "-Xlinker", "-Xpreprocessor", "-mllvm",
    "-mmlir", "-module-dir", "-fintrinsic-modules-path", "-resource-dir", "-rpath", "-target", "--config", "--output",
    "--param", "--serialize-diagnostics", "--sysroot", "-aux-info", "-dumpbase", "-dumpbase-ext", "-dumpdir",
    "-imultilib", "-specs", "-wrapper", "--include", "--imacros", "--include-directory", "--define-macro",
    "--undefine-macro", "--std", "-Xarch_device", "-Xarch_host", "-Xcuda-fatbinary", "-Xcuda-ptxas", "-Xoffload-linker",
];
#[rustfmt::skip]
const STOP_BEFORE_LINKING: &[&str] = &[
    "-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-emit-ast", "--analyze", "--precompile", "--compile", "--assemble",
    "--preprocess", "--dependencies", "--user-dependencies",
];
/// These make an object file or an archive, whose own link adds the libraries.
const LINK_PARTIALLY: &[&str] = &["-r", "--emit-static-lib"];
const HEADER_EXTENSIONS: &[&str] = &["h", "H", "hh", "hpp", "hxx"];

#[derive(Debug, Default)]
pub struct Arguments {
    /// The `--typeart-*` flags.
    pub ours: Vec<OsString>,
    /// The rest, to pass on. Response files stay folded where they can: they may not fit on a command line.
    pub passed: Vec<OsString>,
    /// The rest, with response files unfolded.
    items: Vec<Item>,
}

/// An input, an option, or an option with its separate value.
#[derive(Clone, Debug)]
pub struct Item {
    pub word: OsString,
    pub value: Option<OsString>,
}

impl Item {
    pub fn read_all(words: impl IntoIterator<Item = OsString>) -> Vec<Self> {
        let mut words = words.into_iter();
        let next = || {
            let word = words.next()?;
            let value = if is_one_of(&word, TAKE_A_VALUE) { words.next() } else { None };
            Some(Self { word, value })
        };
        std::iter::from_fn(next).collect()
    }

    pub fn words(&self) -> impl Iterator<Item = OsString> {
        std::iter::once(self.word.clone()).chain(self.value.clone())
    }

    pub fn starts_with(&self, prefix: &str) -> bool {
        self.word.as_bytes().starts_with(prefix.as_bytes())
    }

    /// The value of `option`, whether it is joined to it or separate.
    pub fn value_of(&self, option: &str) -> Option<&OsStr> {
        let joined = self.word.as_bytes().strip_prefix(option.as_bytes())?;
        if joined.is_empty() { self.value.as_deref() } else { Some(OsStr::from_bytes(joined)) }
    }

    pub fn is_input(&self) -> bool {
        self.word == "-" || !self.starts_with("-")
    }

    /// TypeART 1.x's flags often come behind `-mllvm`.
    fn our_flag(&self) -> Option<&OsString> {
        let flag = if self.word == "-mllvm" { self.value.as_ref()? } else { &self.word };
        typeart_options::is_flag(flag).then_some(flag)
    }

    pub fn output(&self) -> Option<&OsStr> {
        self.value_of("-o").or_else(|| self.value_of("--output=")).or_else(|| self.value_of("--output"))
    }
}

impl Arguments {
    pub fn read(given: Vec<OsString>) -> Self {
        let mut unfolding = Unfolding::default();
        given.iter().for_each(|word| unfolding.add(word.clone()));
        let (ours, items): (Vec<_>, Vec<_>) =
            Item::read_all(unfolding.words).into_iter().partition(|item| item.our_flag().is_some());
        let folded = Item::read_all(given);
        let hides_flags = folded.iter().filter_map(Item::our_flag).count() != ours.len();
        let passed = if hides_flags || unfolding.drained_a_pipe { &items } else { &folded };
        Self {
            ours: ours.iter().filter_map(Item::our_flag).cloned().collect(),
            passed: passed.iter().filter(|item| item.our_flag().is_none()).flat_map(Item::words).collect(),
            items,
        }
    }

    pub fn has(&self, options: &[&str]) -> bool {
        self.items.iter().any(|item| is_one_of(&item.word, options))
    }

    pub fn lacks_last_value(&self) -> bool {
        self.items.last().is_some_and(|item| item.value.is_none() && is_one_of(&item.word, TAKE_A_VALUE))
    }

    pub fn output(&self) -> Option<&OsStr> {
        self.items.iter().rev().find_map(Item::output)
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// Changes what is passed on, at the price of unfolding the response files.
    pub fn edit(&mut self, change: impl FnOnce(&mut Vec<Item>)) {
        change(&mut self.items);
        self.passed = self.items.iter().flat_map(Item::words).collect();
    }

    /// Replaces the options that say what to make, and where, by these.
    pub fn redirect(&mut self, options: &[&OsStr]) {
        self.edit(|items| {
            items.retain(|item| item.output().is_none() && !is_one_of(&item.word, &["-c", "-S", "-emit-llvm"]));
            items.splice(..0, Item::read_all(options.iter().map(Into::into)));
        });
    }

    /// Whether nothing in the options stops the compiler before it has linked a program or a shared library.
    pub fn asks_to_link(&self) -> bool {
        !self.has(STOP_BEFORE_LINKING) && !self.has(LINK_PARTIALLY)
    }

    /// Whether Flang would use flags for code generation, rather than warn that they are unused.
    pub fn compiles_fortran(&self) -> bool {
        let is_source = |item: &Item| {
            let extension = Path::new(&item.word).extension().unwrap_or_default().to_ascii_lowercase();
            item.word == "-" || item.is_input() && (extension.as_bytes().starts_with(b"f") || extension == "i")
        };
        !self.has(&["-E"]) && self.items.iter().any(|item| is_source(item) || item.value_of("-x").is_some())
    }

    /// Takes out the options that limit debug information, and tells whether the last `-g` option asked for all of it.
    pub fn lift_debug_limits(&mut self) -> bool {
        let is_full = |item: &Item| match item.word.to_str()?.strip_prefix("-g")? {
            "0" | "1" | "line-tables-only" | "line-directives-only" => Some(false),
            level => (["", "2", "3", "gdb"].contains(&level) || level.starts_with("dwarf")).then_some(true),
        };
        let asked = self.items.iter().rev().find_map(is_full).unwrap_or(false);
        if self.items.iter().any(|item| is_full(item) == Some(false)) {
            self.edit(|items| items.retain(|item| is_full(item) != Some(false)));
        }
        asked
    }

    /// `cc -v` has nothing to link, and `cc a.h` makes a precompiled header; a library would change that.
    pub fn links(&self) -> bool {
        let mut language = None;
        let mut is_linked = |item: &Item| {
            if let Some(named) = item.value_of("-x") {
                language = (named != "none").then(|| named.as_bytes().ends_with(b"header"));
            }
            let named_header =
                || Path::new(&item.word).extension().is_some_and(|end| is_one_of(end, HEADER_EXTENSIONS));
            let is_library = item.starts_with("-l") || item.starts_with("-Wl,") || item.word == "-Xlinker";
            is_library || item.is_input() && !language.unwrap_or_else(named_header)
        };
        self.asks_to_link() && self.items.iter().any(&mut is_linked)
    }
}

/// In the list, a name that ends in `*` stands for all that start like it.
pub fn is_listed(list: &str, word: &str) -> bool {
    let matches = |name: &str| name.strip_suffix('*').map_or(name == word, |start| word.starts_with(start));
    list.split_ascii_whitespace().any(matches)
}

fn is_one_of(word: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|name| word == *name)
}

#[derive(Default)]
struct Unfolding {
    words: Vec<OsString>,
    open_files: Vec<PathBuf>,
    drained_a_pipe: bool,
}

impl Unfolding {
    /// A response file that is missing or names itself stays as it is, for the compiler to complain about.
    fn add(&mut self, word: OsString) {
        let path = word.as_bytes().strip_prefix(b"@").map(|path| PathBuf::from(OsStr::from_bytes(path)));
        let path = path.filter(|path| !self.open_files.contains(path));
        let Some((text, path)) = path.and_then(|path| Some((fs::read(&path).ok()?, path))) else {
            return self.words.push(word);
        };
        self.drained_a_pipe |= !path.is_file();
        self.open_files.push(path);
        split_words(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text)).into_iter().for_each(|word| self.add(word));
        self.open_files.pop();
    }
}

/// Splits as GCC and Clang split a response file: at white space, with quotes and backslashes to protect it.
pub fn split_words(text: &[u8]) -> Vec<OsString> {
    let mut words = vec![Vec::new()];
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        let last = words.len() - 1;
        match (byte, quote) {
            (b'\\', _) => words[last].extend(bytes.next()),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(closing)) if byte == closing => quote = None,
            (_, None) if byte.is_ascii_whitespace() => words.push(Vec::new()),
            _ => words[last].push(byte),
        }
    }
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Arguments {
        Arguments::read(split_words(line.as_bytes()))
    }

    #[test]
    fn only_a_command_with_something_to_link_links() {
        for line in
            ["a.c", "a.o -o a", "-shared a.o", "-x c -", "-MD a.c", "-lmain", "-x c a.h", "-xc-header a -x none b.o"]
        {
            assert!(read(line).links(), "{line}");
        }
        for line in ["", "-v", "-c a.c", "-MM a.c", "-I x --version", "a.h -o a.pch", "-x c++-header a", "-r a.o"] {
            assert!(!read(line).links(), "{line}");
        }
    }

    #[test]
    fn our_flags_are_taken_out_but_values_are_not() {
        let arguments = read("--typeart-stats -o -typeart-out -mllvm -typeart-heap=false -mllvm -stats 'a b.c'");
        assert_eq!(arguments.ours, ["--typeart-stats", "-typeart-heap=false"]);
        assert_eq!(arguments.passed, ["-o", "-typeart-out", "-mllvm", "-stats", "a b.c"]);
    }

    #[test]
    fn a_response_file_stays_folded_unless_it_holds_our_flags() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let word = format!("@{}", file.path().display());
        fs::write(&file, format!("-c \"a b.c\"\r\n{word}")).unwrap();
        assert!(!read(&word).links());
        assert_eq!(read(&word).passed, [word.as_str()]);

        fs::write(&file, r"--typeart-stats a\ b.c").unwrap();
        assert_eq!(read(&word).ours, ["--typeart-stats"]);
        assert_eq!(read(&word).passed, ["a b.c"]);
    }
}
