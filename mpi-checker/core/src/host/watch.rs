//! Has the runtime tell us of the program's accesses to some bytes.

use std::sync::OnceLock;
use typeart_mpi_library::loader;
use typeart_mpi_shapes::Span;
use typeart_rt_abi::races::{Access, INTERFACE, Interface, Observer};

fn interface() -> Option<&'static Interface> {
    static FOUND: OnceLock<Option<&'static Interface>> = OnceLock::new();
    *FOUND.get_or_init(|| {
        // SAFETY: the runtime defines this symbol with this type, and is never unloaded.
        loader::first_definition(INTERFACE).map(|found| unsafe { &*std::ptr::with_exposed_provenance(found) })
    })
}

/// Whether any code in the process was built with `--typeart-races`.
pub fn has_checked_code() -> bool {
    interface().is_some_and(|runtime| (runtime.checks_accesses)())
}

/// The same for `--typeart-uninitialised`.
pub fn has_unset_marks() -> bool {
    interface().is_some_and(|runtime| (runtime.marks_unset)())
}

pub fn observe(observer: &'static Observer) {
    interface().into_iter().for_each(|runtime| (runtime.observe)(observer));
}

/// Begins to watch these bytes for writes and perhaps `reads`, or ends that. Only under the checker's lock.
pub fn set(span: Span, reads: bool, begins: bool) {
    interface()
        .into_iter()
        .for_each(|runtime| (runtime.watch)(span.start as usize, span.length() as usize, reads, begins));
}

/// The stretches of an access that overlap some bytes.
pub fn stretches(access: &Access, within: Span) -> impl Iterator<Item = Span> {
    let [start, bytes, stride] = [access.start, access.bytes, access.stride].map(|number| number as i64);
    let first = if access.count == 1 { 0 } else { ((within.start - start - bytes).div_euclid(stride) + 1).max(0) };
    let all = (first..access.count as i64).map(move |index| Span::sized(start + index * stride, bytes));
    all.take_while(move |span| span.overlaps(within))
}

/// Equal in processes that read one clock.
pub fn host() -> u64 {
    xxhash_rust::xxh3::xxh3_64(&std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default())
}
