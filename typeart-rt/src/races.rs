//! Passes the accesses of `--typeart-races` on to the checker, if they may touch bytes that it watches.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use typeart_rt_abi::entries::{Entry, Reader};
use typeart_rt_abi::races::{Access, FILTER_LENGTH, GRANULE_BITS, Interface, Observer};

use crate::readers;
use crate::sys::keeping_errno;

type Filter = [AtomicU64; FILTER_LENGTH];

/// Arrays that lie a period of [`FILTER`] apart share its words. This one's granules are 1024 times as large.
static COARSE_FILTER: Filter = [const { AtomicU64::new(0) }; FILTER_LENGTH];
static FILTERS: [(&Filter, u32); 2] = [(&COARSE_FILTER, GRANULE_BITS + 10), (&FILTER, GRANULE_BITS)];

#[unsafe(export_name = "__typeart_watched")]
static FILTER: Filter = [const { AtomicU64::new(0) }; FILTER_LENGTH];
#[unsafe(export_name = "__typeart_race_interface")]
static INTERFACE: Interface = Interface { checks_accesses, marks_unset, observe, watch };

static WATCHES: AtomicUsize = AtomicUsize::new(0);
static OBSERVER: OnceLock<&'static Observer> = OnceLock::new();
static CHECKS_ACCESSES: AtomicBool = AtomicBool::new(false);
static MARKS_UNSET: AtomicBool = AtomicBool::new(false);

/// What a module imports shows the flags that it was built with.
pub fn note_import(name: &[u8]) {
    let is_any = |entries: &[Entry]| entries.iter().any(|entry| name == entry.symbol().as_bytes());
    if is_any(&[Entry::Races, Entry::Access, Entry::AccessStrided]) {
        CHECKS_ACCESSES.store(true, Relaxed);
    } else if is_any(&[Entry::Unset, Entry::UnsetDescriptor]) {
        MARKS_UNSET.store(true, Relaxed);
    }
}

extern "C" fn checks_accesses() -> bool {
    CHECKS_ACCESSES.load(Relaxed)
}

extern "C" fn marks_unset() -> bool {
    MARKS_UNSET.load(Relaxed)
}

extern "C" fn observe(observer: &'static Observer) {
    let _ = OBSERVER.set(observer);
}

pub fn observer() -> Option<&'static Observer> {
    OBSERVER.get().copied()
}

#[inline]
pub fn is_watching() -> bool {
    WATCHES.load(Relaxed) != 0
}

/// The words for the bytes from `first` to `last`, each once.
#[inline]
fn words(
    (filter, bits): (&'static Filter, u32),
    first: usize,
    last: usize,
) -> impl Iterator<Item = &'static AtomicU64> {
    let first = first >> bits;
    let count = ((last >> bits) - first + 1).min(FILTER_LENGTH);
    (first..first + count).map(move |granule| &filter[granule % FILTER_LENGTH])
}

extern "C" fn watch(start: usize, bytes: usize, reads: bool, begins: bool) {
    let change = if begins { 1 } else { -1 };
    let (first, last) = (start.saturating_sub(1 << GRANULE_BITS), start.saturating_add(bytes));
    for word in FILTERS.iter().flat_map(|&filter| words(filter, first, last)) {
        word.store(word.load(Relaxed).wrapping_add_signed(if reads { change } else { change << 32 }), Relaxed);
    }
    let before = WATCHES.load(Relaxed);
    WATCHES.store(before.wrapping_add_signed(change as isize), Relaxed);
    if before == 0 {
        readers::add(Reader::Accesses);
    } else if !is_watching() {
        readers::remove(Reader::Accesses);
    }
}

#[inline]
fn may_conflict(access: &Access) -> bool {
    let mask = if access.writes() { u64::MAX } else { u32::MAX.into() };
    let is_marked = |first, end: usize| {
        FILTERS.iter().all(|&filter| words(filter, first, end - 1).any(|word| word.load(Relaxed) & mask != 0))
    };
    if access.count == 1 || access.stride >> GRANULE_BITS == 0 {
        return is_marked(access.start, access.end());
    }
    let is_narrow = (access.end() - access.start) >> FILTERS[0].1 < access.count;
    if is_narrow && words(FILTERS[0], access.start, access.end() - 1).all(|word| word.load(Relaxed) & mask == 0) {
        return false;
    }
    let mut starts = (0..access.count).map(|index| access.start.wrapping_add(index.wrapping_mul(access.stride)));
    starts.any(|start| is_marked(start, start.saturating_add(access.bytes)))
}

/// `stride` may be anything.
#[inline]
pub fn pass_on(start: usize, bytes: usize, (count, stride): (usize, isize), kind: u64, return_address: usize) {
    if !is_watching() || bytes == 0 || count == 0 {
        return;
    }
    let start = if stride < 0 { start.wrapping_add_signed(stride.wrapping_mul(count as isize - 1)) } else { start };
    let mut access = Access { start, bytes, count, stride: stride.unsigned_abs(), kind, return_address };
    if count == 1 || access.stride <= bytes {
        let bytes = access.end() - start;
        access = Access { bytes, count: 1, stride: bytes, ..access };
    }
    if let Some(observer) = observer().filter(|_| access.bytes > 0 && may_conflict(&access)) {
        keeping_errno(|| (observer.access)(&access));
    }
}

/// Whether `printf` reads its argument at this position behind the format as a whole string.
pub fn is_string_argument(format: &[u8], position: usize) -> bool {
    let (mut rest, mut next) = (format, 0);
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        let (_, specification) = rest.split_at(start + 1);
        let Some(end) = specification.iter().position(|byte| !b"0123456789.*-+ #'hlLqjzt".contains(byte)) else {
            break;
        };
        let (options, conversion) = (&specification[..end], specification[end]);
        next += options.iter().filter(|&&byte| byte == b'*').count();
        match conversion {
            b'$' => break,
            b'%' | b'm' => {}
            _ if next >= position => {
                return next == position && conversion == b's' && !options.iter().any(|byte| b".l".contains(byte));
            }
            _ => next += 1,
        }
        rest = &specification[end + 1..];
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_strings_of_a_format_count() {
        let strings = |format: &str| (0..6).filter(|&at| is_string_argument(format.as_bytes(), at)).collect::<Vec<_>>();
        assert_eq!(strings("%d%% %-*s %p %s"), [2, 4]);
        assert_eq!(strings("%.3s %ls %m %s %"), [2]);
        assert_eq!(strings("%2$s %1$p"), [0usize; 0]);
    }

    #[test]
    fn the_filter_keeps_reads_from_bytes_that_are_only_read() {
        let access = |start, kind| Access { start, bytes: 8, count: 1, stride: 8, kind, return_address: 0 };
        watch(1 << 20, 64, false, true);
        assert!(may_conflict(&access(1 << 20, 1)) && !may_conflict(&access(1 << 20, 0)));
        assert!(!may_conflict(&access(1 << 21, 1)));
        assert!(!may_conflict(&access((1 << 20) + (FILTER_LENGTH << GRANULE_BITS), 1)));
        watch(1 << 20, 64, false, false);
        assert!(!may_conflict(&access(1 << 20, 1)) && !is_watching());
    }
}
