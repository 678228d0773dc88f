//! Reads the data in the program's buffers.

use rustc_hash::FxHasher;
use std::hash::Hasher;
use std::ops::ControlFlow::{Break, Continue};
use typeart_mpi_shapes::{Footprint, Span};

/// So many bytes of a buffer go into its checksum.
const MOST_BYTES: i64 = 1 << 17;

/// False only if an access to the address is sure to fault.
pub fn is_mapped(address: usize) -> bool {
    let mut resident = 0;
    // SAFETY: `mincore` only looks at the page tables, and writes one byte for one page.
    let result = unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::mincore(std::ptr::without_provenance_mut(address - address % page), 1, &mut resident)
    };
    result == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}

/// Bytes that lie inside live allocations of the host.
#[derive(Clone, Copy)]
pub struct Readable<'a>(&'a Footprint);

impl<'a> Readable<'a> {
    /// # Safety
    /// The footprint must be readable for as long as the result is used.
    #[inline]
    pub unsafe fn new(footprint: &'a Footprint) -> Self {
        Self(footprint)
    }

    /// For memory that MPI only reads. Of a large buffer only the start and the end of its stretches count, so that
    /// the cost is bounded.
    #[inline]
    pub fn checksum(self) -> u64 {
        let mut hasher = FxHasher::default();
        match *self.0 {
            // SAFETY: this is the footprint.
            Footprint::Dense(span) if span.length() <= MOST_BYTES => hasher.write(unsafe { bytes_at(span) }),
            _ => self.sample(&mut hasher),
        }
        hasher.finish()
    }

    #[inline(never)]
    fn sample(self, hasher: &mut FxHasher) {
        const COST_OF_A_STRETCH: i64 = 32;
        // SAFETY: it is given parts of the footprint.
        let (mut add, mut budget) = (|part| hasher.write(unsafe { bytes_at(part) }), MOST_BYTES);
        let _ = self.0.for_each_stretch(&mut |stretch: Span| {
            if stretch.length() <= budget {
                add(stretch);
            } else {
                [stretch.start, stretch.end - budget / 2]
                    .into_iter()
                    .for_each(|start| add(Span::sized(start, budget / 2)));
            }
            budget -= stretch.length() + COST_OF_A_STRETCH;
            if budget > 0 { Continue(()) } else { Break(()) }
        });
    }

    /// For memory that MPI is about to read. Empty unless the stretch lies within the footprint's span.
    pub fn bytes(self, stretch: Span) -> &'a [u8] {
        // SAFETY: callers pass stretches of the footprint.
        if self.0.span().contains(stretch) { unsafe { bytes_at(stretch) } } else { &[] }
    }
}

/// # Safety
/// They are part of a readable footprint, which nobody may write while MPI reads it.
#[inline(always)]
unsafe fn bytes_at<'a>(span: Span) -> &'a [u8] {
    // SAFETY: by this function's contract.
    unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(span.start as usize), span.length() as usize)
    }
}
