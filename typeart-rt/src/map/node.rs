//! B-tree nodes and the pool that they live in.
//!
//! A node is all atomics and its memory is never given back, so a reader that races with a writer sees nonsense at
//! worst, and the shard's version tells it so.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use super::VACANT;
use crate::sys::arch::CACHE_LINE;
use crate::sys::{self, ForkLock, SparseTable, SpinLock, Zeroed};

pub const CAPACITY: usize = 31;
/// Above all keys, even in a signed comparison.
pub const NO_KEY: u32 = i32::MAX as u32;

/// An index into the pool. 0 stands for no node.
pub type NodeId = u32;

/// Sorted keys with their values. In an inner node, a value is a child and its key is the least key below it.
#[repr(C, align(128))]
pub struct Node {
    length: AtomicU8,
    vacancies: AtomicU8,
    /// 0 for a leaf.
    height: AtomicU8,
    /// Unused ones are [`NO_KEY`], so that a search need not look at the length.
    keys: [AtomicU32; CAPACITY],
    /// Grows whenever a leaf changes, also from one use of the node to the next.
    pub version: AtomicU64,
    values: [AtomicU64; CAPACITY],
}

// SAFETY: it is made of atomic integers.
unsafe impl Zeroed for Node {}

const NODES_PER_PART: usize = 1 << 16;
/// A pool that outgrows this many nodes goes on in huge pages.
const NODES_IN_SMALL_PAGES: usize = 1 << 12;

static NODES: SparseTable<Node, { 1 << 12 }, NODES_PER_PART> = SparseTable::new();
static POOL: SpinLock<Pool> = SpinLock::new(Pool { first_free: 0, last_used: 0 });

struct Pool {
    /// Free nodes are linked through their first value.
    first_free: NodeId,
    last_used: NodeId,
}

pub fn fork_lock() -> ForkLock<'static> {
    POOL.for_fork()
}

#[inline(always)]
pub fn is_vacant(value: u64) -> bool {
    value >= VACANT
}

impl Node {
    #[inline(always)]
    pub fn get(id: NodeId) -> Option<&'static Self> {
        if id == 0 { None } else { NODES.get(id as usize) }
    }

    /// An empty node, or `None` if memory has run out.
    pub fn allocate(height: u8) -> Option<(NodeId, &'static Self)> {
        let (id, node) = POOL.with(|pool| {
            if let Some(node) = Self::get(pool.first_free) {
                return Some((std::mem::replace(&mut pool.first_free, node.value(0) as NodeId), node));
            }
            let index = pool.last_used as usize + 1;
            let node = NODES.get_or_create(index)?;
            if index == NODES_IN_SMALL_PAGES || index.is_multiple_of(NODES_PER_PART) {
                let (start, left) = (std::ptr::from_ref(node) as usize, NODES_PER_PART - index % NODES_PER_PART);
                sys::prefer_huge_pages(start..start + left * size_of::<Self>());
            }
            pool.last_used += 1;
            Some((pool.last_used, node))
        })?;
        node.height.store(height, Relaxed);
        node.truncate(0);
        Some((id, node))
    }

    pub fn free(id: NodeId) {
        if let Some(node) = Self::get(id) {
            node.note_change();
            POOL.with(|pool| node.set_value(0, std::mem::replace(&mut pool.first_free, id).into()));
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        usize::from(self.length.load(Relaxed)).min(CAPACITY)
    }

    #[inline(always)]
    pub fn vacancies(&self) -> usize {
        self.vacancies.load(Relaxed).into()
    }

    #[inline(always)]
    pub fn add_vacancies(&self, more: i8) {
        self.vacancies.store(self.vacancies.load(Relaxed).wrapping_add_signed(more), Relaxed);
    }

    /// Drops the vacant entries, but not a first one, whose key the node above has too.
    pub fn compact(&self) {
        let mut length = 1;
        for index in (1..self.len()).filter(|&index| !is_vacant(self.value(index))) {
            self.copy(index, length);
            length += 1;
        }
        self.truncate(length);
    }

    #[inline(always)]
    pub fn height(&self) -> u8 {
        self.height.load(Relaxed)
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> u32 {
        self.keys[index].load(Relaxed)
    }

    #[inline(always)]
    pub fn value(&self, index: usize) -> u64 {
        self.values[index].load(Relaxed)
    }

    #[inline(always)]
    pub fn child(&self, index: usize) -> Option<&'static Self> {
        Self::get(self.value(index) as NodeId)
    }

    #[inline(always)]
    pub fn set_key(&self, index: usize, key: u32) {
        self.keys[index].store(key, Relaxed);
    }

    #[inline(always)]
    pub fn set_value(&self, index: usize, value: u64) {
        self.values[index].store(value, Relaxed);
    }

    #[inline(always)]
    pub fn note_change(&self) {
        self.version.store(self.version.load(Relaxed) + 1, Relaxed);
    }

    /// Lets the values arrive together with the keys, not after them.
    #[inline(always)]
    pub fn prefetch_values(&self) {
        let start = std::ptr::from_ref(&self.version) as usize;
        (0..size_of_val(&self.values)).step_by(CACHE_LINE).for_each(|offset| sys::arch::prefetch(start + offset));
    }

    /// How many keys are at most `key`, which is below [`NO_KEY`].
    #[inline(always)]
    pub fn rank(&self, key: u32) -> usize {
        sys::arch::count_up_to(&self.keys, key)
    }

    /// The node is not full.
    #[inline(always)]
    pub fn insert(&self, position: usize, key: u32, value: u64) {
        let length = self.len();
        for index in (position..length).rev() {
            self.copy(index, index + 1);
        }
        self.set_key(position, key);
        self.set_value(position, value);
        self.length.store(length as u8 + 1, Relaxed);
        self.note_change();
    }

    #[inline(always)]
    pub fn remove(&self, position: usize) {
        let last = self.len() - 1;
        self.add_vacancies(-i8::from(is_vacant(self.value(position))));
        for index in position..last {
            self.copy(index + 1, index);
        }
        self.set_key(last, NO_KEY);
        self.length.store(last as u8, Relaxed);
        self.note_change();
    }

    #[inline(always)]
    fn copy(&self, from: usize, to: usize) {
        self.set_key(to, self.key(from));
        self.set_value(to, self.value(from));
    }

    /// Moves the entries from `first` on to the end of `other`, which has room for them.
    pub fn move_tail(&self, first: usize, other: &Self) {
        let (start, count) = (other.len(), self.len() - first);
        for index in 0..count {
            other.set_key(start + index, self.key(first + index));
            other.set_value(start + index, self.value(first + index));
        }
        other.set_length(start + count, other.vacancies() + self.vacancies() > 0);
        self.truncate(first);
    }

    pub fn truncate(&self, length: usize) {
        (length..CAPACITY).for_each(|index| self.set_key(index, NO_KEY));
        self.set_length(length, self.vacancies() > 0);
    }

    fn set_length(&self, length: usize, may_have_vacancies: bool) {
        let counted = if may_have_vacancies { length } else { 0 };
        self.vacancies.store((0..counted).filter(|&index| is_vacant(self.value(index))).count() as u8, Relaxed);
        self.length.store(length as u8, Relaxed);
        self.note_change();
    }
}
