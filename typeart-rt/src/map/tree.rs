//! A B+-tree from keys below [`NO_KEY`] to 64-bit values. One thread at a time may change it, while any number read it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use super::VACANT;
use super::node::{CAPACITY, NO_KEY, Node, NodeId};
use super::root_copy::RootCopy;
use crate::lockfree::Published;

/// A node with fewer entries is merged with a neighbour, if the two fit in one.
const SPARSE: usize = CAPACITY / 3;
/// So many vacant entries stay in a tree that has no others.
const FEW: usize = 4;
/// More than a real tree has. It ends the descent of a reader that a writer has confused.
const MAX_HEIGHT: usize = 16;

/// The root is kept when the tree becomes empty, since the same addresses tend to be allocated again.
#[derive(Default)]
#[repr(C)]
pub struct Tree {
    root: AtomicU32,
    // The leaf of the last write, which has the keys from `first` to before `limit`, and the rank in it. The next access
    // is often near.
    first: AtomicU32,
    limit: AtomicU32,
    rank: AtomicU8,
    is_root: AtomicBool,
    leaf: Published<Node>,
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

    /// The [`Self::floor`] is vacant.
    #[inline(always)]
    pub fn fill_floor(self, value: u64) {
        self.set_floor_value(value);
        self.leaf.add_vacancies(-1);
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
        self.at_hand(key).or_else(
            #[inline(always)]
            || Some(self.descend::<false>(key)?.0),
        )
    }

    /// What [`Self::seek`] would return, if that is the place of the last write.
    #[inline(always)]
    pub fn at_hand(&self, key: u32) -> Option<Cursor> {
        let (leaf, rank) = (self.is_in_last_leaf(key).then(|| self.leaf.get())??, usize::from(self.rank.load(Relaxed)));
        ((1..CAPACITY).contains(&rank) && leaf.key(rank - 1) <= key && key < leaf.key(rank)).then(|| Cursor {
            leaf,
            rank,
            is_root: self.is_root.load(Relaxed),
        })
    }

    /// Like [`Self::seek`], for the writer.
    #[inline(always)]
    pub fn seek_to_write(&self, key: u32) -> Option<Cursor> {
        self.at_hand(key).or_else(
            #[inline(always)]
            || {
                if !self.is_in_last_leaf(key) {
                    self.move_to(key)?;
                }
                let leaf = self.leaf.get()?;
                let rank = leaf.rank(key);
                self.rank.store(rank as u8, Relaxed);
                Some(Cursor { leaf, rank, is_root: self.is_root.load(Relaxed) })
            },
        )
    }

    #[inline(always)]
    fn is_in_last_leaf(&self, key: u32) -> bool {
        self.first.load(Relaxed) <= key && key < self.limit.load(Relaxed)
    }

    #[inline(never)]
    fn move_to(&self, key: u32) -> Option<()> {
        let (Cursor { leaf, is_root, .. }, limit) = self.descend::<true>(key)?;
        self.leaf.set(leaf);
        self.is_root.store(is_root, Relaxed);
        self.first.store(if is_root { 0 } else { leaf.key(0).min(key) }, Relaxed);
        self.limit.store(limit, Relaxed);
        Some(())
    }

    fn forget_last_written(&self) {
        self.limit.store(0, Relaxed);
    }

    /// If `FOR_LEAF`, it returns the key at which the next leaf begins, and leaves the rank out.
    #[inline(always)]
    fn descend<const FOR_LEAF: bool>(&self, key: u32) -> Option<(Cursor, u32)> {
        #[inline(always)]
        fn in_leaf<const FOR_LEAF: bool>(leaf: &'static Node, key: u32, is_root: bool) -> Cursor {
            leaf.prefetch_values();
            Cursor { leaf, rank: if FOR_LEAF { 0 } else { leaf.rank(key) }, is_root }
        }
        if let Some((leaf, limit)) = self.root_copy.leaf_for(key) {
            return Some((in_leaf::<FOR_LEAF>(leaf, key, false), if FOR_LEAF { limit() } else { NO_KEY }));
        }
        let (mut node, mut limit) = (self.root()?, NO_KEY);
        for depth in 0..MAX_HEIGHT {
            if node.height() == 0 {
                return Some((in_leaf::<FOR_LEAF>(node, key, depth == 0), limit));
            }
            node.prefetch_values();
            let next = node.rank(key).max(1);
            limit = if FOR_LEAF && next < CAPACITY { limit.min(node.key(next)) } else { limit };
            node = node.child(next - 1)?;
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
                true
            }
            _ => self.make_room_and_insert(cursor.map(|cursor| cursor.leaf), key, value),
        }
    }

    #[inline(never)]
    fn make_room_and_insert(&self, leaf: Option<&Node>, key: u32, value: u64) -> bool {
        match leaf.filter(|leaf| leaf.vacancies() > 1 && leaf.key(0) < key) {
            Some(leaf) => {
                leaf.compact();
                leaf.insert(leaf.rank(key), key, value);
                true
            }
            None => self.insert_from_root(key, value).is_some(),
        }
    }

    /// Makes the [`Cursor::floor`] vacant, which has this value. A leaf of many that are all vacant goes.
    #[inline(always)]
    pub fn vacate(&self, cursor: Cursor, value: u64) {
        cursor.set_floor_value(value | VACANT);
        cursor.leaf.add_vacancies(1);
        if cursor.leaf.vacancies() == cursor.leaf.len() && (cursor.leaf.len() > FEW || !cursor.is_root) {
            self.drop_leaf(cursor.leaf, cursor.is_root);
        }
    }

    #[inline(never)]
    fn drop_leaf(&self, leaf: &Node, is_root: bool) {
        leaf.truncate(usize::from(!is_root));
        if !is_root {
            self.remove_from_root(leaf.key(0));
        }
    }

    /// Removes the [`Cursor::floor`], which exists, of what [`Self::seek_to_write`] has just returned.
    pub fn remove_at(&self, Cursor { leaf, rank, is_root }: Cursor) {
        // A sparse leaf that could not be merged is tried once more, not at every removal.
        if is_root || rank > 1 && leaf.len() != SPARSE && leaf.len() != SPARSE / 3 {
            leaf.remove(rank - 1);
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
