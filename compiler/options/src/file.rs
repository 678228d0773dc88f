//! The configuration file: YAML whose keys are the options' names, and the declarations of allocators and contracts.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde_yaml::{Mapping, Value as Yaml};

use crate::table::Declaration;
use crate::value::Value;
use crate::{Error, Options, allocators, contracts, unknown};

const VERSION: &str = "1";
const SIZE_LIMIT: usize = 1 << 20;
const NESTING_LIMIT: usize = 32;
const OTHER_KEYS: [&str; 3] = ["version", "allocators", "deallocators"];

pub(crate) fn read(path: &Path) -> Result<Options, Error> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read the configuration file: {error}"))
        .and_then(|_| parse(&bytes))
        .map_err(|problem| Error::new(path.display(), problem))
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Options, String> {
    if bytes.len() > SIZE_LIMIT {
        return Err("a configuration file may have at most 1 MiB".into());
    }
    // A byte-order mark may say that it is UTF-16.
    let (text, _, false) = encoding_rs::UTF_8.decode(bytes) else {
        return Err("the file is not UTF-8 or UTF-16 text".into());
    };
    check_nesting(&text)?;
    if typeart_layout::yaml::expands_too_far(&text) {
        return Err("its aliases stand for more than 1 MiB".into());
    }
    let mut document: Yaml = serde_yaml::from_str(&text).map_err(|error| error.to_string())?;
    document.apply_merge().map_err(|error| error.to_string())?;
    let mut options = Options::default();
    match &document {
        Yaml::Null => {}
        Yaml::Mapping(entries) => {
            check_version(entries)?;
            apply_entries(&mut options, "", entries)?;
        }
        _ => return Err("expected lines of the form `key: value`".into()),
    }
    Ok(options)
}

/// The YAML scanner's time grows with the square of the depth of brackets.
fn check_nesting(text: &str) -> Result<(), String> {
    let mut depth = 0_usize;
    for byte in text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::bytes) {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > NESTING_LIMIT {
            return Err(format!("brackets may nest at most {NESTING_LIMIT} deep"));
        }
    }
    Ok(())
}

/// Checked before the other keys, since a later version may have keys that are unknown here.
fn check_version(entries: &Mapping) -> Result<(), String> {
    match entries.get("version").map(scalar).transpose().map_err(|problem| format!("version: {problem}"))? {
        Some(version) if version.trim_end_matches(".0") != VERSION => {
            Err(format!("the file has format version {version}, but this program reads version {VERSION}"))
        }
        _ => Ok(()),
    }
}

fn apply_entries(options: &mut Options, prefix: &str, entries: &Mapping) -> Result<(), String> {
    for (key, value) in entries {
        let key = format!("{prefix}{}", scalar(key)?);
        let named = |problem| format!("{key}: {problem}");
        match (key.as_str(), value) {
            ("version", _) => {}
            ("allocators", _) => options.allocators = allocators::read_allocators(value).map_err(named)?,
            ("deallocators", _) => options.deallocators = allocators::read_deallocators(value).map_err(named)?,
            ("contracts", Yaml::Sequence(entries)) => contracts::read(options, entries).map_err(named)?,
            ("contracts", Yaml::Mapping(_)) => {
                return Err(named("expected a list, each entry starting with `- function: NAME`".into()));
            }
            ("config", _) => return Err(named("a configuration file cannot name another".into())),
            // TypeART groups keys: `glob` under `call-filter` is `call-filter-glob`.
            (_, Yaml::Mapping(group)) => apply_entries(options, &format!("{key}-"), group)?,
            _ => {
                let known = Declaration::all_names().chain(OTHER_KEYS);
                let declaration = Declaration::find(&key).ok_or_else(|| unknown("key", &key, known))?;
                option_value(value).and_then(|value| (declaration.set)(options, &value)).map_err(named)?;
            }
        }
    }
    Ok(())
}

pub(crate) fn option_value(value: &Yaml) -> Result<Value, String> {
    match value {
        Yaml::Sequence(items) => items.iter().map(scalar).collect::<Result<_, _>>().map(Value::List),
        _ => scalar(value).map(|text| Value::Text(text.into())),
    }
}

pub(crate) fn check_keys(entry: &Mapping, known: &[&str]) -> Result<(), String> {
    for key in entry.keys() {
        let key = scalar(key)?;
        if !known.contains(&key.as_str()) {
            return Err(unknown("key", &key, known.iter().copied()));
        }
    }
    Ok(())
}

/// A value's text, so that quoting it makes no difference.
pub(crate) fn scalar(value: &Yaml) -> Result<String, String> {
    match value {
        Yaml::Null => Ok(String::new()),
        Yaml::Bool(value) => Ok(value.to_string()),
        Yaml::Number(value) => Ok(value.to_string()),
        Yaml::String(text) => Ok(text.clone()),
        _ => Err("expected a single value".into()),
    }
}
