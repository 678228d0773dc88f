//! Fits the event of an earlier call without a finding to a call that repeats it.

use super::memory::identity;
use super::{Buffer, Event, MemoryModel, Model};
use crate::calls::{Call, Envelope, Words};
use typeart_mpi_shapes::Footprint;
use typeart_rt_abi::{Block, Proof};

/// The standard's lower limit for `MPI_TAG_UB`.
pub const LEAST_TAG_BOUND: i64 = 32767;

impl Model {
    /// The call differs from the one with the words `then` at most in tags and counts. False if it needs a look of its own.
    #[inline(always)]
    pub fn repeat(&self, call: &Call, then: &Words, event: &mut Event) -> bool {
        let is_alike = |envelope: &Option<Envelope>| {
            envelope.as_ref().is_none_or(|envelope| {
                let (now, then) = (call.address(envelope.tag), then[envelope.tag.index() % then.len()]);
                (now | then) as u32 <= LEAST_TAG_BOUND as u32 || now as u32 == then as u32
            })
        };
        for buffer in &mut event.buffers {
            if !(self.memory.is_unchanged(buffer) && resize(buffer, call)) {
                return false;
            }
        }
        is_alike(&call.signature.send) && is_alike(&call.signature.receive)
    }
}

/// Fewer items fit wherever more have.
#[inline(always)]
fn resize(buffer: &mut Buffer, call: &Call) -> bool {
    let Some((argument, most)) = buffer.count else { return true };
    let count = call.integer(argument);
    match (&mut buffer.footprint, &buffer.datatype) {
        (Some(Footprint::Dense(span)), Some((_, datatype))) if datatype.is_dense() => {
            span.end = span.start.wrapping_add(count.wrapping_mul(datatype.map.extent));
            (1..=most).contains(&count)
        }
        _ => count == most,
    }
}

impl MemoryModel {
    /// Whether the buffer lies in the allocation that it did.
    #[inline(always)]
    fn is_unchanged(&self, buffer: &mut Buffer) -> bool {
        buffer.proof.holds() || buffer.footprint.is_none() || self.is_found_again(buffer)
    }

    #[inline(never)]
    fn is_found_again(&self, buffer: &mut Buffer) -> bool {
        buffer.proof = Proof::default();
        let facts = |block: Block| (block.base, block.bytes, identity(&block));
        buffer.is_at_home()
            && self.allocations.lookup_buffer(buffer.address, &mut buffer.proof).map(facts) == buffer.record.map(facts)
    }
}
