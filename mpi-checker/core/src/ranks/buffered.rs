//! Buffered sends for the replay, by the standard's model: the attached buffer is a queue, and a message may stay in it
//! until it is received. So a send that needs its room waits for it, and so does `MPI_Buffer_detach`.

use std::collections::VecDeque;
use typeart_mpi_protocol::{Trace, Traced};

/// The size of the attached buffer, and what each message takes of it beyond its data.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub bytes: u64,
    pub overhead: u64,
}

#[derive(Default)]
pub(super) struct Buffered {
    messages: VecDeque<(Traced, u64)>,
    bytes: u64,
}

impl Buffered {
    #[inline(never)]
    pub fn add(&mut self, trace: &mut Trace, room: Room, data: u64, send: impl FnOnce(&mut Trace) -> Traced) {
        let bytes = data.saturating_add(room.overhead);
        self.shrink_to(room.bytes.saturating_sub(bytes), trace);
        if trace.is_on() {
            self.messages.push_back((send(trace), bytes));
            self.bytes += bytes;
        }
    }

    pub fn shrink_to(&mut self, most: u64, trace: &mut Trace) {
        while let Some((oldest, bytes)) = self.messages.pop_front_if(|_| self.bytes > most) {
            trace.complete(oldest, true);
            self.bytes -= bytes;
        }
    }
}
