//! The `int` ids and flat layouts of TypeART 1.x, which `types.yaml` and the C interface speak.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::CStr;

use crate::{ContentHash, Language, Member, Real, RecordKind, Scalar, Shape, Type};

/// Lower ids are reserved.
pub const FIRST_RECORD_ID: i32 = 256;

pub const INT8: i32 = 0;

/// Values of [`Entry::flags`].
pub const USER_DEFINED: u32 = 1;
pub const VECTOR: u32 = 2;

/// The built-in types in the order of their ids. Their integers have no known signedness, like an enum.
const BUILTINS: [(&CStr, Scalar); 11] = [
    (c"int8", Scalar::Raw),
    (c"int16", Scalar::Enum(2)),
    (c"int32", Scalar::Enum(4)),
    (c"int64", Scalar::Enum(8)),
    (c"half", Scalar::Real(Real::Half)),
    (c"float", Scalar::Real(Real::Single)),
    (c"double", Scalar::Real(Real::Double)),
    (c"float128", Scalar::Real(Real::Quad)),
    (c"x86_float80", Scalar::Real(Real::X87)),
    (c"ppc_float128", Scalar::Real(Real::DoubleDouble)),
    (c"pointer", Scalar::Pointer),
];

/// The name and the type of a built-in id.
pub fn builtin(id: i32) -> Option<(&'static CStr, Scalar)> {
    BUILTINS.get(usize::try_from(id).ok()?).copied()
}

/// The built-in id that `scalar` folds onto, and how many of those it takes: a complex is two reals.
pub fn fold(scalar: Scalar) -> (i32, u64) {
    let part = match scalar {
        Scalar::Real(Real::BFloat) | Scalar::Complex(Real::BFloat) => Scalar::Real(Real::Half),
        Scalar::Real(format) | Scalar::Complex(format) => Scalar::Real(format),
        Scalar::Pointer => Scalar::Pointer,
        _ => [8, 4, 2]
            .into_iter()
            .find(|&size| scalar.size().is_multiple_of(size.into()))
            .map_or(Scalar::Raw, Scalar::Enum),
    };
    let id = BUILTINS.iter().position(|&(_, builtin)| builtin == part).map_or(INT8, |index| index as i32);
    (id, scalar.size() / part.size())
}

/// The ids that a type may get, best first.
fn candidates(hash: ContentHash) -> impl Iterator<Item = i32> {
    (0..).map(move |attempt| {
        let number = xxhash_rust::xxh3::xxh3_64_with_seed(&hash.0.to_le_bytes(), attempt);
        FIRST_RECORD_ID + (number % (i32::MAX - FIRST_RECORD_ID) as u64) as i32
    })
}

/// A record or a vector. The lists have one item for each member.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: i32,
    pub name: String,
    pub extent: u64,
    pub offsets: Vec<u64>,
    pub types: Vec<i32>,
    /// In elements.
    pub sizes: Vec<u64>,
    pub flags: u32,
    /// TypeART's own entries have no hash, `members` or `kinds`.
    pub hash: Option<ContentHash>,
    pub members: Vec<String>,
    /// Each member's exact type, in C's spelling.
    pub kinds: Vec<String>,
}

impl Entry {
    /// Whether no other type pushed it from its best id.
    pub fn has_first_choice(&self) -> bool {
        self.hash.is_some_and(|hash| candidates(hash).next() == Some(self.id))
    }
}

/// Whether adding types may change the ids that a [`Catalog`] has given out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    /// In the order of their hashes, all types take their best free id. The result depends only on the set of types.
    Canonical,
    /// For a running program, which may have been told the old ids.
    KeepIds,
}

/// A set of entries with distinct ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Catalog {
    entries: BTreeMap<i32, Entry>,
    ids: HashMap<ContentHash, i32>,
}

impl Catalog {
    /// The entries for the records and vectors among `types` and their parts.
    pub fn of(types: &[Type]) -> Self {
        let mut catalog = Self::default();
        catalog.add(types, Numbering::Canonical);
        catalog
    }

    /// In the order of their ids.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.entries.values()
    }

    pub fn get(&self, id: i32) -> Option<&Entry> {
        self.entries.get(&id)
    }

    /// The id that `ty`'s elements fold onto, and how many of those it holds. `None` if it has not been added.
    pub fn fold(&self, ty: &Type) -> Option<(i32, u64)> {
        let (element, count) = ty.innermost();
        let (id, parts) = match element.shape() {
            Shape::Scalar(scalar) => fold(*scalar),
            _ => (*self.ids.get(&element.content_hash())?, 1),
        };
        Some((id, count.saturating_mul(parts)))
    }

    /// Returns the entry that had the same id.
    pub(crate) fn insert(&mut self, entry: Entry) -> Option<Entry> {
        self.ids.extend(entry.hash.map(|hash| (hash, entry.id)));
        self.entries.insert(entry.id, entry)
    }

    /// Adds the records and vectors among `types` and their parts. Their layouts replace those with the same hash.
    ///
    /// An entry without a hash keeps its id, unless a type with a hash needs it. Those that lose it are returned.
    pub fn add(&mut self, types: &[Type], numbering: Numbering) -> Vec<Entry> {
        let records = records_in(types);
        let old_ids = self.ids.clone();
        self.assign_ids(records.iter().map(Type::content_hash), numbering);
        let new_id: HashMap<_, _> = old_ids.iter().map(|(hash, &old)| (old, self.ids[hash])).collect();
        let (mut hashed, unhashed): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.entries).into_values().partition(|entry| entry.hash.is_some());
        self.entries.extend(unhashed.into_iter().map(|entry| (entry.id, entry)));
        for entry in hashed.iter_mut().chain(self.entries.values_mut()) {
            for id in entry.types.iter_mut().chain([&mut entry.id]) {
                *id = new_id.get(id).copied().unwrap_or(*id);
            }
        }
        hashed.extend(records.iter().filter_map(|record| self.entry_for(record)));
        hashed.into_iter().filter_map(|entry| self.insert(entry)).filter(|old| old.hash.is_none()).collect()
    }

    fn assign_ids(&mut self, new: impl Iterator<Item = ContentHash>, numbering: Numbering) {
        let mut waiting: Vec<_> = new.filter(|hash| !self.ids.contains_key(hash)).collect();
        if numbering == Numbering::Canonical {
            waiting.extend(self.ids.drain().map(|(hash, _)| hash));
        }
        waiting.sort_unstable();
        let mut taken: HashSet<_> = self.ids.values().copied().collect();
        for hash in waiting {
            self.ids.extend(candidates(hash).find(|&id| taken.insert(id)).map(|id| (hash, id)));
        }
    }

    fn entry_for(&self, ty: &Type) -> Option<Entry> {
        let lanes;
        let (name, flags, members) = match ty.shape() {
            Shape::Record(record) => {
                let name = if record.name.is_empty() { "anon" } else { &record.name };
                (format!("{}.{name}", keyword(record.kind)), USER_DEFINED, record.members.as_slice())
            }
            &Shape::Vector { element, lanes: count, .. } => {
                lanes = [Member::field("", 0, Type::array(element.into(), count))];
                (format!("vec{count}:{}", builtin(fold(element).0)?.0.to_string_lossy()), VECTOR, lanes.as_slice())
            }
            Shape::Scalar(_) | Shape::Array { .. } => return None,
        };
        let (types, sizes) = members.iter().map(|member| self.fold(&member.ty)).collect::<Option<_>>()?;
        Some(Entry {
            id: self.fold(ty)?.0,
            name,
            extent: ty.size(),
            offsets: members.iter().map(|member| member.offset).collect(),
            types,
            sizes,
            flags,
            hash: Some(ty.content_hash()),
            members: members.iter().map(|member| member.name.clone()).collect(),
            kinds: members.iter().map(|member| member.ty.name(Language::C)).collect(),
        })
    }
}

fn keyword(kind: RecordKind) -> &'static str {
    match kind {
        RecordKind::Struct => "struct",
        RecordKind::Class => "class",
        RecordKind::Union => "union",
        RecordKind::Derived => "type",
        RecordKind::Common => "common",
    }
}

/// The distinct records and vectors among `types` and their parts.
fn records_in(types: &[Type]) -> Vec<Type> {
    let mut pending: Vec<_> = types.iter().collect();
    let mut found = HashSet::new();
    while let Some(ty) = pending.pop() {
        let (element, _) = ty.innermost();
        match element.shape() {
            Shape::Record(record) if found.insert(element) => {
                pending.extend(record.members.iter().map(|member| &member.ty))
            }
            Shape::Vector { .. } => drop(found.insert(element)),
            _ => {}
        }
    }
    found.into_iter().cloned().collect()
}
