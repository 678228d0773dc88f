//! Reads the file as we, TypeART 1.x or a person's editor left it.

use std::collections::{BTreeMap, HashSet};
use std::str::FromStr;

use serde::de::{Error, IgnoredAny, Unexpected};
use serde::{Deserialize, Deserializer};

use super::text::{COUNT_PREFIX, VERSION, VERSION_PREFIX};
use crate::ContentHash;
use crate::ids::{Catalog, Entry, FIRST_RECORD_ID, USER_DEFINED};

pub const MAX_BYTES: usize = 64 << 20;
/// Of brackets. The YAML scanner's time grows with the square of this.
pub const MAX_NESTING: usize = 64;

const KEYS: [&str; 11] =
    ["id", "name", "extent", "member_count", "offsets", "types", "sizes", "flags", "hash", "members", "kinds"];

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("the file is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("brackets are nested deeper than the limit of {MAX_NESTING}")]
    TooDeep,
    #[error("its aliases stand for far more than the file holds")]
    Aliases,
    #[error("the file is neither UTF-8 nor UTF-16 text")]
    NotText,
    #[error("the file has format {0}, but this version of typeart-rs reads only format {VERSION}")]
    Version(String),
    #[error("not a list of types: {0}")]
    Yaml(#[from] serde_yaml::Error),
    #[error("entry {entry} has the unknown key `{key}` (did you mean `{nearest}`?)")]
    UnknownKey { entry: usize, key: String, nearest: &'static str },
    #[error("the file is cut short: it has {found} of the {announced} entries that its header announces")]
    CutShort { found: usize, announced: usize },
    #[error("`{name}` (id {id}) {complaint}")]
    Entry { id: i32, name: String, complaint: &'static str },
    #[error("`{name}` has the id {id}, which belongs to another type")]
    IdTaken { id: i32, name: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a type with an id, a name, an extent and members")]
struct RawEntry {
    id: Number<i32>,
    name: String,
    extent: Number<u64>,
    member_count: Number<usize>,
    offsets: Vec<Number<u64>>,
    types: Vec<Number<i32>>,
    sizes: Vec<Number<u64>>,
    flags: Option<Number<u32>>,
    hash: Option<String>,
    #[serde(default)]
    members: Vec<String>,
    #[serde(default)]
    kinds: Vec<String>,
}

/// With or without quotes, as TypeART reads it.
struct Number<T>(T);

impl<'de, T: FromStr> Deserialize<'de> for Number<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.trim()
            .parse()
            .map(Self)
            .map_err(|_| D::Error::invalid_value(Unexpected::Str(&text), &"a whole number in range"))
    }
}

fn numbers<T>(list: Vec<Number<T>>) -> Vec<T> {
    list.into_iter().map(|Number(number)| number).collect()
}

/// Parses the contents of a file. An empty one has no types.
pub fn parse(bytes: &[u8]) -> Result<Catalog, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::TooLarge);
    }
    // A byte-order mark may say that it is UTF-16.
    let (text, _, false) = encoding_rs::UTF_8.decode(bytes) else { return Err(Problem::NotText) };
    let text = &*text;
    check_nesting(text)?;
    if crate::yaml::expands_too_far(text) {
        return Err(Problem::Aliases);
    }
    if let Some(version) = header_value(text, VERSION_PREFIX).filter(|version| version.parse() != Ok(VERSION)) {
        return Err(Problem::Version(version.into()));
    }
    let raw: Option<Vec<RawEntry>> =
        serde_yaml::from_str(text).map_err(|error| unknown_key(text).unwrap_or(Problem::Yaml(error)))?;
    let raw = raw.unwrap_or_default();
    if let Some(announced) = header_value(text, COUNT_PREFIX).and_then(|count| count.parse().ok())
        && raw.len() < announced
    {
        return Err(Problem::CutShort { found: raw.len(), announced });
    }
    let mut catalog = Catalog::default();
    let mut hashes = HashSet::new();
    for entry in raw {
        let entry = entry.check()?;
        let (id, name) = (entry.id, entry.name.clone());
        if entry.hash.is_some_and(|hash| !hashes.insert(hash)) || catalog.insert(entry).is_some() {
            return Err(Problem::Entry { id, name, complaint: "repeats the id or the hash of an earlier entry" });
        }
    }
    Ok(catalog)
}

fn check_nesting(text: &str) -> Result<(), Problem> {
    let depth_after = |depth: usize, byte| match byte {
        b'[' | b'{' => (depth < MAX_NESTING).then_some(depth + 1),
        b']' | b'}' => Some(depth.saturating_sub(1)),
        _ => Some(depth),
    };
    text.bytes().try_fold(0, depth_after).map(drop).ok_or(Problem::TooDeep)
}

/// The word after `prefix` in the comments that open the file.
fn header_value<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let mut comments =
        text.split(['\n', '\r']).map(str::trim).take_while(|line| line.is_empty() || line.starts_with('#'));
    comments.find_map(|line| line.strip_prefix(prefix))?.split([',', ' ']).next()
}

fn unknown_key(text: &str) -> Option<Problem> {
    let entries: Vec<BTreeMap<String, IgnoredAny>> = serde_yaml::from_str(text).ok()?;
    entries.into_iter().zip(1..).find_map(|(keys, entry)| {
        let key = keys.into_keys().find(|key| !KEYS.contains(&key.as_str()))?;
        let nearest = KEYS.into_iter().min_by_key(|known| strsim::damerau_levenshtein(known, &key))?;
        Some(Problem::UnknownKey { entry, key, nearest })
    })
}

impl RawEntry {
    fn check(self) -> Result<Entry, Problem> {
        let Self { id, name, extent, member_count, offsets, types, sizes, flags, hash, members, kinds } = self;
        let (id, extent, member_count) = (id.0, extent.0, member_count.0);
        let (offsets, types, sizes) = (numbers(offsets), numbers(types), numbers(sizes));
        let parse_hash = |hash: &String| u128::from_str_radix(hash, 16).ok().filter(|_| hash.len() == 32);
        let parsed_hash = hash.as_ref().and_then(parse_hash).map(ContentHash);
        let complaint = if id < FIRST_RECORD_ID {
            "has an id below 256, which is reserved"
        } else if [offsets.len(), types.len(), sizes.len()] != [member_count; 3]
            || [&members, &kinds].iter().any(|list| !list.is_empty() && list.len() != member_count)
        {
            "has a list whose length is not its `member_count`"
        } else if offsets.iter().any(|&offset| offset > extent) {
            "has an offset beyond its `extent`"
        } else if types.contains(&id) {
            "contains itself"
        } else if hash.is_some() && parsed_hash.is_none() {
            "has a `hash` that is not 32 hexadecimal digits"
        } else {
            let flags = flags.map_or(USER_DEFINED, |Number(flags)| flags);
            return Ok(Entry { id, name, extent, offsets, types, sizes, flags, hash: parsed_hash, members, kinds });
        };
        Err(Problem::Entry { id, name, complaint })
    }
}
