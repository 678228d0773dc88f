//! Typed 32-bit ids and the tables that they index.

use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub trait Id: Copy + Eq + Hash {
    /// What the text form puts before a label of this kind.
    const SIGIL: char;

    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($name:ident $sigil:literal),*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(u32);

        impl Id for $name {
            const SIGIL: char = $sigil;

            fn from_index(index: usize) -> Self {
                Self(u32::try_from(index).expect("a table holds fewer than 2^32 entries"))
            }

            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids!(TypeId '%', SymbolId '$', RecordId '#', EnumId '^', FileId '&', AbiId '~');

impl FileId {
    pub(crate) const FIRST: Self = Self(0);
}

/// Entries are only ever added, so ids stay valid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Table<I, T> {
    entries: Vec<T>,
    #[serde(skip)]
    id: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { entries: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T> Table<I, T> {
    pub fn add(&mut self, entry: T) -> I {
        self.entries.push(entry);
        I::from_index(self.entries.len() - 1)
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.entries.get(id.index())
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.entries.iter().enumerate().map(|(index, entry)| (I::from_index(index), entry))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (I, &mut T)> {
        self.entries.iter_mut().enumerate().map(|(index, entry)| (I::from_index(index), entry))
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.entries[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.entries[id.index()]
    }
}

/// A table in which equal entries have equal ids.
#[derive(Clone, Debug)]
pub struct Interner<I, T> {
    table: Table<I, T>,
    ids: FxHashMap<T, I>,
}

impl<I: Id, T: Clone + Eq + Hash> Interner<I, T> {
    pub fn intern(&mut self, entry: T) -> I {
        match self.find(&entry) {
            Some(id) => id,
            None => *self.ids.entry(entry.clone()).or_insert(self.table.add(entry)),
        }
    }

    /// The id of the first entry that equals this one. Only a table that was read from a file can have a second.
    pub fn find(&self, entry: &T) -> Option<I> {
        self.ids.get(entry).copied()
    }
}

impl<I: Id, T: Clone + Eq + Hash> From<Table<I, T>> for Interner<I, T> {
    fn from(table: Table<I, T>) -> Self {
        let mut ids = FxHashMap::default();
        for (id, entry) in table.iter() {
            ids.entry(entry.clone()).or_insert(id);
        }
        Self { table, ids }
    }
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        Self { table: Table::default(), ids: FxHashMap::default() }
    }
}

impl<I, T> Deref for Interner<I, T> {
    type Target = Table<I, T>;

    fn deref(&self) -> &Table<I, T> {
        &self.table
    }
}

impl<I: PartialEq, T: PartialEq> PartialEq for Interner<I, T> {
    fn eq(&self, other: &Self) -> bool {
        self.table == other.table
    }
}

impl<I, T: Serialize> Serialize for Interner<I, T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.table.serialize(serializer)
    }
}

impl<'de, I: Id, T: Clone + Eq + Hash + Deserialize<'de>> Deserialize<'de> for Interner<I, T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Table::deserialize(deserializer).map(Self::from)
    }
}
