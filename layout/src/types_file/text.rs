//! Writes the file, and adds to one that we wrote without the cost of parsing it.

use std::collections::BTreeMap;
use std::fmt::Display;

use xxhash_rust::xxh3::xxh3_64;

use crate::ids::{Catalog, Entry};

pub(super) const VERSION: u32 = 1;
pub(super) const VERSION_PREFIX: &str = "# typeart-rs types, format ";
pub(super) const COUNT_PREFIX: &str = "# entries: ";

const ENTRY_PREFIX: &str = "- id: ";
const NO_ENTRIES: &str = "[]\n";

/// The text of a file. It depends only on the entries.
pub fn render(catalog: &Catalog) -> String {
    with_header(catalog.entries().len(), &catalog.entries().map(entry_text).collect::<String>())
}

fn with_header(count: usize, body: &str) -> String {
    let body = if body.is_empty() { NO_ENTRIES } else { body };
    header(count, body) + body
}

fn header(count: usize, body: &str) -> String {
    format!("{VERSION_PREFIX}{VERSION}\n{COUNT_PREFIX}{count}, checksum: {:016x}\n", xxh3_64(body.as_bytes()))
}

/// Merges as text. `None` if `old` is not exactly as we wrote it, or if ids collide.
pub(super) fn splice(old: &[u8], addition: &Catalog) -> Option<String> {
    let old = str::from_utf8(old).ok()?;
    let body = old.splitn(3, '\n').nth(2)?;
    let mut entries = split_entries(body)?;
    if old[..old.len() - body.len()] != header(entries.len(), body) {
        return None;
    }
    let added: Vec<_> = addition.entries().map(|entry| (entry, entry_text(entry))).collect();
    for (entry, text) in &added {
        if !entry.has_first_choice() || *entries.entry(entry.id).or_insert(text) != text {
            return None;
        }
    }
    Some(with_header(entries.len(), &entries.into_values().collect::<String>()))
}

fn split_entries(body: &str) -> Option<BTreeMap<i32, &str>> {
    let mut entries = BTreeMap::new();
    let mut rest = if body == NO_ENTRIES { "" } else { body };
    while !rest.is_empty() {
        let (entry, after) = rest.split_at(rest.find("\n-").map_or(rest.len(), |newline| newline + 1));
        entries.insert(entry.strip_prefix(ENTRY_PREFIX)?.lines().next()?.parse().ok()?, entry);
        rest = after;
    }
    Some(entries)
}

fn entry_text(entry: &Entry) -> String {
    let Entry { id, name, extent, offsets, types, sizes, flags, hash, members, kinds } = entry;
    let mut text = format!(
        "{ENTRY_PREFIX}{id}\n  name: {}\n  extent: {extent}\n  member_count: {}\n  offsets: {}\n  types: {}\n  sizes: {}\n  flags: {flags}\n",
        name_text(name),
        offsets.len(),
        list(offsets),
        list(types),
        list(sizes),
    );
    text.extend(hash.map(|hash| format!("  hash: \"{hash}\"\n")));
    for (key, words) in [("members", members), ("kinds", kinds)] {
        if !words.is_empty() {
            text += &format!("  {key}: {}\n", list(words.iter().map(|word| quoted(word))));
        }
    }
    text
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

/// `struct.cell` needs no quotes: YAML cannot take it for a number, a truth value or anything else.
fn name_text(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.contains('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte));
    if is_plain { name.into() } else { quoted(name) }
}

fn quoted(word: &str) -> String {
    let mut text = String::from('"');
    for character in word.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            ' '..='~' => text.push(character),
            _ if character.is_alphanumeric() => text.push(character),
            _ => text += &format!("\\U{:08x}", u32::from(character)),
        }
    }
    text + "\""
}
