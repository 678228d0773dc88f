//! A B+-tree from keys below [`NO_KEY`] to 64-bit values. One thread at a time may change it, while any number read it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use super::node::{CAPACITY, NO_KEY, Node, NodeId};
use super::root_copy::RootCopy;
use crate::lockfree::Published;

/// A node with fewer entries is merged with a neighbour, if the two fit in one.
const SPARSE: usize = CAPACITY / 3;
/// More than a real tree has. It ends the descent of a reader that a writer has confused.
const MAX_HEIGHT: usize = 16;

/// The root is kept when the tree becomes empty, since the same addresses tend to be allocated again.
#[derive(Default)]
#[repr(C)]
pub struct Tree {
    root: AtomicU32,
    // The cursor of the last write, for the keys from `first` to before `limit`. The next access is often near it.
    first: AtomicU32,
    limit: AtomicU32,
    rank: AtomicU8,
    is_root: AtomicBool,
    leaf: Published<Node>,
    /// One more than the key of the entry before that cursor, if it has been removed but is still in its leaf; else 0.
    /// Allocators mostly hand out the block that was freed last, and then no entry has to move.
    vacancy: AtomicU64,
    root_copy: RootCopy,
}

/// The place in a leaf just behind the last key that is at most the one looked for.
#[derive(Clone, Copy)]
pub struct Cursor {
    leaf: &'static Node,
    rank: usize,
    is_root: bool,
}

impl Cursor {
    /// The entry before this place. If there is none, the whole tree has none.
    #[inline(always)]
    pub fn floor(self) -> Option<(u32, u64)> {
        let index = self.rank.wrapping_sub(1);
        (index < CAPACITY).then(|| (self.leaf.key(index), self.leaf.value(index)))
    }

    /// There is a [`Self::floor`].
    #[inline(always)]
    pub fn set_floor_value(self, value: u64) {
        self.leaf.set_value(self.rank - 1, value);
        self.leaf.note_change();
    }

    /// It grows if the floor changes or goes, or if a key is inserted here.
    #[inline(always)]
    pub fn version(self) -> &'static AtomicU64 {
        &self.leaf.version
    }
}

impl Tree {
    #[inline(always)]
    fn root(&self) -> Option<&'static Node> {
        Node::get(self.root.load(Relaxed))
    }

    /// `None` if the tree has never had an entry.
    #[inline(always)]
    pub fn seek(&self, key: u32) -> Option<Cursor> {
        if self.was_last_written(key) { self.last_written() } else { Some(self.descend::<false>(key)?.0) }
    }

    /// Whether an entry that [`Self::seek`] has found is in fact removed.
    #[inline(always)]
    pub fn is_vacant(&self, key: u32) -> bool {
        self.vacancy.load(Relaxed) == u64::from(key) + 1
    }

    /// The cursor behind the entry for `key`, if that was removed by the last write.
    #[inline(always)]
    pub fn vacancy_at(&self, key: u32) -> Option<Cursor> {
        if self.is_vacant(key) { self.last_written() } else { None }
    }

    /// Brings back the entry that [`Self::vacancy_at`] has just found.
    #[inline(always)]
    pub fn fill_vacancy(&self, cursor: Cursor, value: u64) {
        cursor.set_floor_value(value);
        self.vacancy.store(0, Relaxed);
    }

    /// Like [`Self::remove_at`], but the entry keeps its place until the next write.
    #[inline(always)]
    pub fn vacate(&self, cursor: Cursor, key: u32) {
        self.vacancy.store(u64::from(key) + 1, Relaxed);
        cursor.leaf.note_change();
    }

    #[inline(always)]
    pub fn close_vacancy(&self) {
        #[inline(never)]
        fn close(tree: &Tree) {
            tree.vacancy.store(0, Relaxed);
            tree.last_written().into_iter().for_each(|cursor| tree.remove_at(cursor));
        }
        if self.vacancy.load(Relaxed) != 0 {
            close(self);
        }
    }

    /// What [`Self::seek_to_write`] would return, if that takes no work.
    #[inline(always)]
    pub fn at_hand(&self, key: u32) -> Option<Cursor> {
        if self.vacancy.load(Relaxed) == 0 && self.was_last_written(key) { self.last_written() } else { None }
    }

    /// Like [`Self::seek`], for the writer. It never finds a vacant entry.
    #[inline(always)]
    pub fn seek_to_write(&self, key: u32) -> Option<Cursor> {
        self.close_vacancy();
        if !self.was_last_written(key) {
            self.move_to(key)?;
        }
        self.last_written()
    }

    /// The key before the place of the last write.
    #[inline(always)]
    pub fn last_key(&self) -> u32 {
        self.first.load(Relaxed)
    }

    #[inline(always)]
    fn was_last_written(&self, key: u32) -> bool {
        let first = self.first.load(Relaxed);
        key.wrapping_sub(first) < self.limit.load(Relaxed).wrapping_sub(first)
    }

    #[inline(always)]
    fn last_written(&self) -> Option<Cursor> {
        Some(Cursor {
            leaf: self.leaf.get()?,
            rank: self.rank.load(Relaxed).into(),
            is_root: self.is_root.load(Relaxed),
        })
    }

    #[inline(never)]
    fn move_to(&self, key: u32) -> Option<()> {
        let (cursor, limit) = self.descend::<true>(key)?;
        self.leaf.set(cursor.leaf);
        self.is_root.store(cursor.is_root, Relaxed);
        self.limit.store(limit, Relaxed);
        self.set_rank(cursor.leaf, cursor.rank);
        Some(())
    }

    #[inline(always)]
    fn set_rank(&self, leaf: &Node, rank: usize) {
        self.rank.store(rank as u8, Relaxed);
        self.first.store(rank.checked_sub(1).map_or(0, |floor| leaf.key(floor)), Relaxed);
    }

    fn forget_last_written(&self) {
        self.limit.store(self.first.load(Relaxed), Relaxed);
    }

    /// If `FINDS_LIMIT`, it also returns a key up to which all have the same cursor.
    #[inline(always)]
    fn descend<const FINDS_LIMIT: bool>(&self, key: u32) -> Option<(Cursor, u32)> {
        if let Some((leaf, limit)) = self.root_copy.leaf_for(key) {
            let (rank, limit) = search::<FINDS_LIMIT>(leaf, key, if FINDS_LIMIT { limit() } else { NO_KEY });
            return Some((Cursor { leaf, rank, is_root: false }, limit));
        }
        let (mut node, mut limit) = (self.root()?, NO_KEY);
        for depth in 0..MAX_HEIGHT {
            let rank;
            (rank, limit) = search::<FINDS_LIMIT>(node, key, limit);
            if node.height() == 0 {
                return Some((Cursor { leaf: node, rank, is_root: depth == 0 }, limit));
            }
            node = node.child(rank.saturating_sub(1))?;
        }
        None
    }

    /// Inserts a new key that belongs at `cursor`, which [`Self::seek_to_write`] has just returned. Fails only for lack
    /// of memory.
    #[inline(always)]
    pub fn insert_at(&self, cursor: Option<Cursor>, key: u32, value: u64) -> bool {
        match cursor {
            // No node above has to change.
            Some(Cursor { leaf, rank, is_root }) if leaf.len() < CAPACITY && (rank > 0 || is_root) => {
                leaf.insert(rank, key, value);
                self.rank.store(rank as u8 + 1, Relaxed);
                self.first.store(key, Relaxed);
                true
            }
            _ => self.insert_from_root(key, value).is_some(),
        }
    }

    /// Removes the [`Cursor::floor`], which exists, of what [`Self::seek_to_write`] has just returned.
    #[inline(always)]
    pub fn remove_at(&self, Cursor { leaf, rank, is_root }: Cursor) {
        // A sparse leaf that could not be merged is tried once more, not at every removal.
        if is_root || rank > 1 && leaf.len() != SPARSE && leaf.len() != SPARSE / 3 {
            leaf.remove(rank - 1);
            self.set_rank(leaf, rank - 1);
        } else {
            self.remove_from_root(leaf.key(rank - 1));
        }
    }

    #[cold]
    fn insert_from_root(&self, key: u32, value: u64) -> Option<()> {
        self.forget_last_written();
        let root = match self.root() {
            Some(root) if root.len() < CAPACITY => root,
            full_or_none => {
                let (id, root) = Node::allocate(full_or_none.map_or(0, |full| full.height() + 1))?;
                if let Some(full) = full_or_none {
                    root.insert(0, full.key(0), self.root.load(Relaxed).into());
                }
                self.root.store(id, Relaxed);
                root
            }
        };
        let inserted = insert_below(root, key, value);
        self.root_copy.copy(Some(root));
        inserted
    }

    #[cold]
    fn remove_from_root(&self, key: u32) -> Option<()> {
        self.forget_last_written();
        remove_below(self.root()?, key)?;
        while let Some(root) = self.root().filter(|root| root.height() > 0 && root.len() == 1) {
            Node::free(self.root.swap(root.value(0) as NodeId, Relaxed));
        }
        self.root_copy.copy(self.root());
        Some(())
    }
}

/// The rank of `key` in `node`. If `FINDS_LIMIT`, `limit` is lowered to the node's next key.
#[inline(always)]
fn search<const FINDS_LIMIT: bool>(node: &Node, key: u32, limit: u32) -> (usize, u32) {
    node.prefetch_values();
    let rank = node.rank(key);
    (rank, if FINDS_LIMIT && rank < CAPACITY { limit.min(node.key(rank)) } else { limit })
}

/// `node` is not full. Full nodes are split on the way down, so running out of memory leaves a sound tree.
fn insert_below(node: &Node, key: u32, value: u64) -> Option<()> {
    if node.height() == 0 {
        node.insert(node.rank(key), key, value);
        return Some(());
    }
    let route = || node.rank(key).saturating_sub(1);
    if node.child(route())?.len() == CAPACITY {
        split_child(node, route(), key)?;
    }
    let index = route();
    let child = node.child(index)?;
    insert_below(child, key, value)?;
    node.set_key(index, child.key(0));
    Some(())
}

fn split_child(parent: &Node, index: usize, coming: u32) -> Option<()> {
    let left = parent.child(index)?;
    let (id, right) = Node::allocate(left.height())?;
    // Allocators mostly hand out rising addresses, which would leave every left half empty for good.
    let kept = if coming > left.key(CAPACITY - 1) { CAPACITY - CAPACITY / 5 } else { CAPACITY / 2 };
    left.move_tail(kept, right);
    parent.insert(index + 1, right.key(0), id.into());
    Some(())
}

fn remove_below(node: &Node, key: u32) -> Option<()> {
    let index = node.rank(key).checked_sub(1)?;
    if node.height() == 0 {
        node.remove(index);
        return Some(());
    }
    let child = node.child(index)?;
    remove_below(child, key)?;
    if child.len() == 0 {
        drop_child(node, index);
        return Some(());
    }
    node.set_key(index, child.key(0));
    if child.len() < SPARSE {
        merge_children(node, index).or_else(|| merge_children(node, index.checked_sub(1)?));
    }
    Some(())
}

/// Merges the child at `index` with the next, if there is one and that does not lead straight to another split.
fn merge_children(parent: &Node, index: usize) -> Option<()> {
    let right = (index + 1 < parent.len()).then(|| parent.child(index + 1))??;
    let left = parent.child(index).filter(|left| left.len() + right.len() <= CAPACITY - CAPACITY / 5)?;
    right.move_tail(0, left);
    drop_child(parent, index + 1);
    Some(())
}

fn drop_child(parent: &Node, index: usize) {
    Node::free(parent.value(index) as NodeId);
    parent.remove(index);
}
