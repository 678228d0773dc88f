//! Who in the process asks about memory. Generated code leaves out the calls that nobody needs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use typeart_rt_abi::entries::{Entry, Reader};

use crate::sys::imports;

#[unsafe(export_name = "__typeart_readers")]
static READERS: AtomicU8 = AtomicU8::new(0);

#[inline(always)]
pub fn has(reader: Reader) -> bool {
    READERS.load(Relaxed) & reader as u8 != 0
}

#[inline(always)]
pub fn add(reader: Reader) {
    if !has(reader) {
        READERS.fetch_or(reader as u8 | if reader == Reader::Client { Reader::Scopes as u8 } else { 0 }, Relaxed);
    }
}

pub fn remove(reader: Reader) {
    READERS.fetch_and(!(reader as u8), Relaxed);
}

/// Looks at what the modules import, if any have been loaded since the last time. A client that imports nothing, as
/// one that uses `dlsym`, counts from its first query on.
pub fn find_in_new_modules() {
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    const QUERIES: [&str; 3] = ["typeart_get_", "typeart_resolve_", "typeart_extended_"];
    const CHECKS: [Entry; 4] = [Entry::Expect, Entry::ExpectHdf5, Entry::IndexFault, Entry::IndexFaultRecover];
    let loads = imports::loads();
    if LOADS_SEEN.swap(loads, Relaxed) != loads {
        imports::each_import(|name| {
            crate::races::note_import(name);
            if QUERIES.iter().any(|start| name.starts_with(start.as_bytes())) {
                add(Reader::Client);
            } else if CHECKS.iter().any(|entry| name == entry.symbol().as_bytes()) {
                add(Reader::Checks);
            }
        });
    }
}
