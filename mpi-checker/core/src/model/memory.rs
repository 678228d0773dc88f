//! The program's allocations with their types, and the matches that have been found in them.

use super::Datatype;
use super::debug_records::DebugRecords;
use super::locate::Map;
use crate::host::Allocations;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use typeart_layout::{Language, Type};
use typeart_mpi_shapes::{self as shapes, Memory, explain::Allocation};
use typeart_rt_abi::{Block, Proof, TypeKey, spread};

const MOST_MEMORIES: usize = 1 << 12;
const MATCHES: usize = 1 << 10;

pub struct MemoryModel {
    pub allocations: &'static dyn Allocations,
    deaths: &'static AtomicU64,
    /// Whether the program has asked for an address, and so may describe several variables in one datatype.
    pub(super) takes_addresses: bool,
    /// What the entries of arrays are matched as: bytes, and integers of four and of eight bytes.
    pub(super) entries: [Rc<Datatype>; 3],
    pub(super) debug_records: RefCell<DebugRecords>,
    types: RefCell<FxHashMap<TypeKey, Option<Type>>>,
    /// By the address of the description and the size.
    memories: RefCell<FxHashMap<(usize, usize), Rc<Memory>>>,
    matches: Box<[Cell<Match>; MATCHES]>,
}

/// Everything that a match depends on but the count, so that no answer is ever stale.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Question {
    description: usize,
    bytes: usize,
    offset: usize,
    datatype: u64,
}

/// So many items fit without a warning, and therefore fewer do.
#[derive(Clone, Copy, Default)]
struct Match {
    question: Question,
    count: i64,
    is_raw: bool,
}

impl Question {
    /// About items from `address` on, which lies in `home`.
    #[inline]
    pub fn new(home: &Block, address: usize, datatype: &Datatype) -> Self {
        Self { description: identity(home), bytes: home.bytes, offset: address - home.base, datatype: datatype.serial }
    }

    #[inline]
    fn slot(self) -> usize {
        let mixed = self.description ^ (self.datatype as usize) << 44 ^ self.offset << 12 ^ self.bytes << 28;
        spread(mixed as u64, MATCHES)
    }
}

impl MemoryModel {
    pub(super) fn new(allocations: &'static dyn Allocations) -> Self {
        let entry = |(name, size): (&str, i64)| {
            Rc::new(Datatype::new(shapes::Datatype::predefined(name, size, size), u64::MAX - size as u64))
        };
        Self {
            allocations,
            deaths: allocations.deaths(),
            takes_addresses: false,
            entries: [("MPI_BYTE", 1), ("MPI_INT", 4), ("MPI_AINT", 8)].map(entry),
            debug_records: RefCell::default(),
            types: RefCell::default(),
            memories: RefCell::default(),
            matches: Box::new(std::array::from_fn(|_| Cell::default())),
        }
    }

    /// How many watched allocations have died.
    #[inline]
    pub(super) fn deaths(&self) -> u64 {
        self.deaths.load(Acquire)
    }

    /// If so many items are known to fit: whether the storage is raw.
    #[inline]
    pub(super) fn recall(&self, question: Question, count: i64) -> Option<bool> {
        let known = self.matches[question.slot()].get();
        (known.question == question && count <= known.count).then_some(known.is_raw)
    }

    pub(super) fn remember(&self, question: Question, count: i64, is_raw: bool) {
        self.matches[question.slot()].set(Match { question, count, is_raw });
    }

    /// Has `describe` look at an allocation as the programmer knows it.
    pub fn with_allocation<T>(&self, block: &Block, describe: impl FnOnce(Allocation) -> T) -> T {
        let languages = [Language::C, Language::Cxx, Language::Fortran];
        let language = languages.into_iter().find(|&language| language as u8 == block.description.language);
        let (memory, variable) = (&*self.memory(block), block.description.name.text());
        describe(Allocation { memory, variable, language: language.unwrap_or_default() })
    }

    /// `` `cells` (`struct cell[200]`) ``.
    pub fn title(&self, block: &Block) -> String {
        let title = self.with_allocation(block, |allocation| allocation.title());
        block.description.residence.name().into_iter().fold(title, |title, residence| format!("{title} in {residence}"))
    }
}

impl Map for MemoryModel {
    fn lookup(&self, address: usize) -> Option<Block> {
        self.allocations.lookup_buffer(address, &mut Proof::default())
    }

    fn memory(&self, block: &Block) -> Rc<Memory> {
        let (mut types, mut memories) = (self.types.borrow_mut(), self.memories.borrow_mut());
        if memories.len() > MOST_MEMORIES {
            memories.clear();
        }
        let decode =
            |&key: &_| self.debug_records.borrow().element_type(key).or_else(|| self.allocations.element_type(key));
        let mut type_of = |key| types.entry(key).or_insert_with_key(decode).clone();
        let convert = || Rc::new(Memory::of_block(block, &mut type_of));
        memories.entry((identity(block), block.bytes)).or_insert_with(convert).clone()
    }

    fn is_mapped(&self, address: usize) -> bool {
        self.allocations.is_mapped(address)
    }
}

/// Equal for blocks with the same types, name and place, for as long as the process lives.
#[inline]
pub(super) fn identity(block: &Block) -> usize {
    std::ptr::from_ref(block.description).addr()
}
