//! The configuration file's declarations of allocators in libraries that are compiled without us.
//! The file counts arguments from 1, like `alloc_size`; the structs count from 0.

use serde_yaml::{Mapping, Value as Yaml};
use typeart_declarations::{Allocator, Deallocator};

use crate::file::{check_keys, scalar};

pub(crate) fn read_allocators(list: &Yaml) -> Result<Vec<Allocator>, String> {
    read_entries(list, &["function", "size", "count", "result", "replaces"], |function, entry| {
        let returns =
            entry.get("result").and_then(Yaml::as_str).is_some_and(|word| word.eq_ignore_ascii_case("return"));
        Ok(Allocator {
            function,
            size: argument(entry, "size")?.ok_or("`size` is missing")?,
            count: argument(entry, "count")?,
            result: if returns { None } else { argument(entry, "result")? },
            replaces: argument(entry, "replaces")?,
        })
    })
}

pub(crate) fn read_deallocators(list: &Yaml) -> Result<Vec<Deallocator>, String> {
    read_entries(list, &["function", "pointer"], |function, entry| {
        Ok(Deallocator { function, pointer: argument(entry, "pointer")?.unwrap_or(0) })
    })
}

fn read_entries<T>(
    list: &Yaml,
    keys: &[&str],
    read: fn(String, &Mapping) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let read_entry = |entry: &Yaml| {
        let entry = entry.as_mapping().ok_or("expected `function: NAME` and the numbers of its arguments")?;
        check_keys(entry, keys)?;
        let function = entry.get("function").map(scalar).transpose()?.filter(|name| !name.is_empty());
        read(function.ok_or("`function` is missing")?, entry)
    };
    match list {
        Yaml::Null => Ok(Vec::new()),
        Yaml::Sequence(entries) => (entries.iter().zip(1..))
            .map(|(entry, number)| read_entry(entry).map_err(|problem| format!("entry {number}: {problem}")))
            .collect(),
        _ => Err("expected a list, each entry starting with `- function: NAME`".into()),
    }
}

fn argument(entry: &Mapping, key: &str) -> Result<Option<usize>, String> {
    let Some(text) = entry.get(key).map(scalar).transpose()? else {
        return Ok(None);
    };
    match text.parse::<u16>() {
        Ok(number @ 1..) => Ok(Some(usize::from(number) - 1)),
        _ => Err(format!("`{key}` is `{text}`, but must be an argument's number, counted from 1")),
    }
}
