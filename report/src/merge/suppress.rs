//! Suppression files: one rule on each line, `CHECKS[:FIELD][:regex]:PATTERN`. `docs/running.md` has the details.

use super::identity::plain_name;
use super::{Error, Gap, Report, Summary, newer_version};
use crate::{CheckSet, Finding, Frame, Location};
use std::io::Read;
use std::{fs::File, path::Path};

const VERSION: u64 = 1;
const SIZE_LIMIT: u64 = 1 << 20;

#[derive(Default)]
pub struct Suppressions {
    rules: Vec<Rule>,
}

struct Rule {
    /// `FILE:LINE: TEXT`
    origin: String,
    checks: CheckSet,
    fields: &'static [Field],
    pattern: Pattern,
}

#[derive(Clone, Copy)]
enum Field {
    Function,
    File,
    Library,
    Caller,
}

const FIELDS: [(&str, &[Field]); 4] = [
    ("function", &[Field::Function]),
    ("file", &[Field::File]),
    ("library", &[Field::Library]),
    ("caller", &[Field::Caller]),
];
const DEFAULT_FIELDS: &[Field] = &[Field::Function, Field::File, Field::Library];

enum Pattern {
    Anything,
    Glob(glob::Pattern),
    Regex(regex::Regex),
}

impl Suppressions {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes))
            .map_err(Error::io("read", path))?;
        if bytes.len() as u64 > SIZE_LIMIT {
            return Err(Error::File {
                path: path.to_owned(),
                problem: "a suppression file may have 1 MiB at most".into(),
            });
        }
        Self::parse(path, &decode(&bytes))
    }

    fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let mut rules = Vec::new();
        for (text, line) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
            let origin = |rule| format!("{}:{line}: {rule}", path.display());
            let rule = parse_line(without_comment(text).trim(), origin);
            rules.extend(rule.map_err(|problem| Error::Line { path: path.to_owned(), line, problem })?);
        }
        Ok(Self { rules })
    }

    fn covers(&self, finding: &Finding) -> bool {
        self.rules.iter().any(|rule| rule.covers(finding))
    }

    /// Takes the covered findings out of `report`, and names the rules that covered none.
    pub fn apply(&self, report: &mut Report) {
        let unused = self.rules.iter().filter(|rule| !report.findings.iter().any(|finding| rule.covers(finding)));
        // A written report no longer has the findings that its rules covered.
        let Summary { findings_suppressed, unused_suppressions, .. } = &report.summary;
        let may_be_unused = |rule: &String| *findings_suppressed == 0 || unused_suppressions.contains(rule);
        report.summary.unused_suppressions = unused.map(|rule| rule.origin.clone()).filter(may_be_unused).collect();
        report.summary.findings_suppressed +=
            report.findings.extract_if(.., |finding| self.covers(finding)).count() as u64;
        // Of findings that were left out we know only the check.
        let everywhere = || self.rules.iter().filter(|rule| matches!(rule.pattern, Pattern::Anything));
        if report.summary.omitted_checks.iter().all(|&check| everywhere().any(|rule| rule.checks.contains(check))) {
            report.summary.gaps.remove(&Gap::Omitted);
        }
    }
}

/// UTF-8, or UTF-16 with a byte-order mark as Windows saves it. Other bytes can only be meant for comments.
fn decode(bytes: &[u8]) -> String {
    // Files that were joined have a mark each.
    encoding_rs::UTF_8.decode(bytes).0.replace('\u{feff}', "")
}

fn without_comment(line: &str) -> &str {
    let starts_word = |&index: &usize| line[..index].chars().next_back().is_none_or(char::is_whitespace);
    line.match_indices('#').map(|(index, _)| index).find(starts_word).map_or(line, |index| &line[..index])
}

fn parse_line<'a>(text: &'a str, origin: impl FnOnce(&'a str) -> String) -> Result<Option<Rule>, String> {
    if text.is_empty() {
        return Ok(None);
    }
    if let Some(version) = after_word(text, "version") {
        return match unquoted(version).parse() {
            Ok(VERSION) => Ok(None),
            Ok(later) if later > VERSION => Err(newer_version(later)),
            _ => Err(format!("`{version}` is not a format version")),
        };
    }
    let (checks, rest) = text.split_once(':').map_or((text, None), |(checks, rest)| (checks, Some(rest.trim())));
    let checks = unquoted(checks.trim()).parse::<CheckSet>().map_err(|error| error.to_string())?;
    let named_field = FIELDS.iter().find_map(|&(name, fields)| Some((fields, after_word(rest?, name)?)));
    let (fields, pattern) = match (named_field, rest) {
        (Some((fields, pattern)), _) => (fields, Pattern::parse(pattern)?),
        (None, Some(pattern)) => (DEFAULT_FIELDS, Pattern::parse(pattern)?),
        (None, None) => (DEFAULT_FIELDS, Pattern::Anything),
    };
    Ok(Some(Rule { origin: origin(text), checks, fields, pattern }))
}

/// What follows `word:`. Two colons are C++'s.
fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    let (first, rest) = text.split_once(':')?;
    (first.trim() == word && !rest.starts_with(':')).then(|| rest.trim())
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, String> {
        if let Some(expression) = after_word(text, "regex").filter(|expression| !expression.is_empty()) {
            return regex::Regex::new(unquoted(expression)).map(Self::Regex).map_err(|error| error.to_string());
        }
        if let Some((word, _)) = text.split_once(':').filter(|(word, _)| is_field_like(text, word)) {
            let names = FIELDS.iter().map(|&(name, _)| name).chain(["regex"]);
            let nearest = names.min_by_key(|name| strsim::levenshtein(name, word.trim())).unwrap_or_default();
            return Err(format!("unknown field `{}`; the nearest is `{nearest}`", word.trim()));
        }
        match unquoted(text) {
            "" => Err("the pattern is empty; write `*` to match anything".to_owned()),
            "*" => Ok(Self::Anything),
            glob => glob::Pattern::new(glob)
                .map(Self::Glob)
                .map_err(|error| format!("`{glob}` is not a glob: {}", error.msg)),
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Anything => true,
            Self::Glob(glob) => glob.matches(text),
            Self::Regex(regex) => regex.is_match(text),
        }
    }

    /// A path matches whole, or from any of its slashes on.
    fn matches_path(&self, path: &str) -> bool {
        self.matches(path) || path.match_indices('/').any(|(index, _)| self.matches(&path[index + 1..]))
    }

    /// A function matches by its full or its plain name, with or without its scope and Fortran's underscore.
    fn matches_function(&self, frame: &Frame) -> bool {
        frame.function.as_deref().is_some_and(|name| {
            let plain = plain_name(name);
            let unscoped = plain.rsplit("::").next().unwrap_or(&plain);
            [name, &plain, unscoped, unscoped.trim_end_matches('_')].iter().any(|name| self.matches(name))
        })
    }
}

fn is_field_like(text: &str, word: &str) -> bool {
    word.trim().chars().all(|c| c.is_ascii_alphabetic()) && after_word(text, word.trim()).is_some()
}

impl Rule {
    fn covers(&self, finding: &Finding) -> bool {
        let (pattern, place) = (&self.pattern, &finding.place);
        // The frames from the fault out to the user's code. The callers beyond include `main`, which is on every stack.
        let line = |at: &Option<Location>| at.as_ref().map(|at| (at.file.clone(), at.line));
        let users = place.stack.iter().position(|frame| line(&frame.location) == line(&place.location));
        let inner = || place.stack.iter().take(users.unwrap_or(0) + 1);
        let in_file =
            |at: &Location| pattern.matches_path(&at.file) || pattern.matches_path(&format!("{}:{}", at.file, at.line));
        let matches = |field: &Field| match field {
            Field::Function => inner().any(|frame| pattern.matches_function(frame)),
            Field::File => inner().flat_map(|frame| &frame.location).chain(&place.location).any(in_file),
            Field::Library => inner().any(|frame| pattern.matches_path(&frame.module)),
            Field::Caller => place.stack.iter().any(|frame| pattern.matches_function(frame)),
        };
        self.checks.contains(finding.check) && (matches!(pattern, Pattern::Anything) || self.fields.iter().any(matches))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Check, Place};

    fn finding() -> Finding {
        let frame = |function: &str, place: Place, module: &str| Frame {
            function: Some(function.to_owned()),
            location: place.location,
            module: module.to_owned(),
            ..Frame::default()
        };
        let here = Place::source("/src/net/halo.cpp", 41, 3);
        let stack = vec![
            frame("H5Dwrite", Place::default(), "/opt/lib/libhdf5.so.200"),
            frame("void grid::Halo<float>::send(float*) const", here.clone(), "/bin/app"),
            frame("main", Place::source("/src/main.cpp", 9, 1), "/bin/app"),
        ];
        Finding { place: Place { stack, ..here }, ..Finding::new(Check::BufferType, "") }
    }

    fn covers(file: &[u8]) -> Result<bool, String> {
        let parsed = Suppressions::parse(Path::new("s"), &decode(file));
        parsed.map(|rules| rules.covers(&finding())).map_err(|error| error.to_string())
    }

    #[test]
    fn rules_match_by_check_function_file_and_library() {
        let covering = [
            "buffer-type",
            "buffer:grid::Halo::send",
            "buffer:send",
            "*:function:H5*",
            "leak,buffer-type:file:net/*.cpp",
            "buffer-type:halo.cpp:41",
            "all:library:libhdf5*",
            "buffer-type:caller:main",
            "buffer-type:regex:^H5[DF]",
            "buffer-type : file : regex : 'halo\\.c(pp)?$'",
        ];
        for rule in covering {
            assert_eq!(covers(rule.as_bytes()), Ok(true), "{rule}");
        }
        for rule in
            ["", "leak", "*:main", "*:file:main.cpp", "*:alo.cpp", "*:halo.cpp:42", "*:file:H5*", "*:file::open"]
        {
            assert_eq!(covers(rule.as_bytes()), Ok(false), "{rule}");
        }
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let text = "\u{feff}version: 1\r\n\r\n# caf\u{e9}\r\n\tbuffer-type: \"H5*\"  # known\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [text.as_bytes(), &utf16, b"# caf\xe9\rbuffer-type:H5*"] {
            assert_eq!(covers(file), Ok(true));
        }
    }

    #[test]
    fn mistakes_are_named_with_their_line() {
        let error = |text: &str| covers(text.as_bytes()).unwrap_err();
        assert_eq!(error("\nleek:*"), "s:2: unknown check `leek`; the nearest is `leak`");
        assert_eq!(error("leak:funtion:f"), "s:1: unknown field `funtion`; the nearest is `function`");
        assert_eq!(error("leak:file:"), "s:1: the pattern is empty; write `*` to match anything");
        assert_eq!(error("version: 2"), "s:1: format version 2 needs a newer typeart");
        assert!(error("leak:regex:(").contains("unclosed group"));
    }
}
