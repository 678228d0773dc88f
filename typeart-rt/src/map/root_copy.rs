//! A compact copy of the root of a tree with two levels. It lies beside the tree's lock and arrives with it, so that a
//! search waits for memory only once more, for the leaf.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU16, AtomicU32};

use super::node::{CAPACITY, NO_KEY, Node, NodeId};
use crate::sys::arch;

/// Follows the last key.
const END: u16 = i16::MAX as u16;

/// Without a first leaf, it is no copy.
#[derive(Default)]
#[repr(C)]
pub struct RootCopy {
    /// The least key of each leaf but the first.
    borders: [AtomicU16; CAPACITY + 1],
    leaves: [AtomicU32; CAPACITY + 1],
}

impl RootCopy {
    /// Leaves no copy if the root is of another height, or its keys are too large.
    pub fn copy(&self, root: Option<&Node>) {
        let fits = |root: &&Node| root.height() == 1 && root.len() > 0 && root.key(root.len() - 1) < END.into();
        let Some(root) = root.filter(fits) else { return self.leaves[0].store(0, Relaxed) };
        for index in 0..root.len() {
            let border = if index + 1 < root.len() { root.key(index + 1) as u16 } else { END };
            self.borders[index].store(border, Relaxed);
            self.leaves[index].store(root.value(index) as NodeId, Relaxed);
        }
    }

    /// The leaf for `key`, and the least key of the next. `None` if there is no copy.
    #[inline(always)]
    pub fn leaf_for(&self, key: u32) -> Option<(&'static Node, impl FnOnce() -> u32)> {
        if self.leaves[0].load(Relaxed) == 0 {
            return None;
        }
        let index = arch::count_short_up_to(&self.borders, key.min(u32::from(END) - 1) as u16);
        let limit = move || Some(self.borders[index].load(Relaxed)).filter(|&key| key != END).map_or(NO_KEY, u32::from);
        Some((Node::get(self.leaves[index].load(Relaxed))?, limit))
    }
}
