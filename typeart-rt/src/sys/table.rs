//! A huge array of which only the used parts exist. Reading it takes no lock, and its items never move.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// # Safety
/// All zeros are a valid value of the type, and its alignment is at most a page.
pub unsafe trait Zeroed: Sync {}

/// `PARTS` parts of `PART_LENGTH` items. It lives for ever: the parts are never unmapped.
pub struct SparseTable<T, const PARTS: usize, const PART_LENGTH: usize> {
    parts: [AtomicPtr<[T; PART_LENGTH]>; PARTS],
}

impl<T: Zeroed, const PARTS: usize, const PART_LENGTH: usize> SparseTable<T, PARTS, PART_LENGTH> {
    pub const fn new() -> Self {
        Self { parts: [const { AtomicPtr::new(ptr::null_mut()) }; PARTS] }
    }

    /// `None` if no item of its part has been created.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&T> {
        let part = self.parts.get(index / PART_LENGTH)?.load(Ordering::Acquire);
        // SAFETY: a part is null, or mapped for ever and valid from the start.
        unsafe { part.as_ref() }.map(|part| &part[index % PART_LENGTH])
    }

    /// `None` unless all lie in one part that has been created.
    #[inline(always)]
    pub fn get_all(&self, indices: std::ops::RangeInclusive<usize>) -> Option<&[T]> {
        let (number, first) = (indices.start() / PART_LENGTH, indices.start() % PART_LENGTH);
        let part = self.parts.get(number)?.load(Ordering::Acquire);
        // SAFETY: as in `get`.
        unsafe { part.as_ref() }?.get(first..=indices.end() - number * PART_LENGTH)
    }

    /// `None` if memory has run out or the index is too large.
    #[inline(always)]
    pub fn get_or_create(&self, index: usize) -> Option<&T> {
        self.get(index).or_else(|| self.create(index))
    }

    #[cold]
    fn create(&self, index: usize) -> Option<&T> {
        let part = self.parts.get(index / PART_LENGTH)?;
        let bytes = size_of::<[T; PART_LENGTH]>();
        let fresh = super::map_pages(bytes)?.as_ptr();
        if part.compare_exchange(ptr::null_mut(), fresh.cast(), Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread was faster, so nobody has seen these pages.
            unsafe { super::unmap_pages(fresh, bytes) };
        }
        self.get(index)
    }
}
