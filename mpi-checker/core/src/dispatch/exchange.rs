//! Carries the log's batches through MPI, on a communicator of our own. One thread at a time does that, and no other
//! waits for it.

use super::{Checker, Errands, State};
use crate::host::lock::Guard;
use crate::model::Model;
use std::sync::atomic::Ordering::Relaxed;
use typeart_mpi_library::{Control, Handle};
use typeart_mpi_protocol::Packet;

/// MPI's requests are limited, and the program needs them more.
const MOST_UNDER_WAY: usize = 1 << 13;

pub(super) struct Transport {
    /// Our copy of `MPI_COMM_WORLD`.
    pub comm: Handle,
    requests: Vec<Handle>,
    /// For each request, its packet. `None` for a barrier of `--strict` that nobody waits for.
    packets: Vec<Option<Packet>>,
}

impl Transport {
    pub fn new(comm: Handle) -> Self {
        Self { comm, requests: Vec::new(), packets: Vec::new() }
    }

    pub fn has_no_packets(&self) -> bool {
        self.packets.iter().all(Option::is_none)
    }

    #[allow(unsafe_code, reason = "it calls MPI")]
    fn send(&mut self, control: &dyn Control, packet: Packet) {
        // SAFETY: the packet is kept until its request has completed.
        if let Some(request) = unsafe { control.send(self.comm, packet.to, &packet.bytes) } {
            self.requests.push(request);
            self.packets.push(Some(packet));
        }
    }

    /// The receipts of the packets that have arrived.
    fn receipts(&mut self, control: &dyn Control) -> Vec<u64> {
        let mut completed = if self.requests.is_empty() { Vec::new() } else { control.completed(&self.requests) };
        completed.sort_unstable();
        let take = |index| {
            self.requests.swap_remove(index);
            self.packets.swap_remove(index).map(|packet| packet.receipt)
        };
        completed.into_iter().rev().filter_map(take).collect()
    }
}

impl Checker {
    /// Frees the lock and sends the batches that are ready. In a `round` it also fetches those of other ranks, and reports
    /// what they show.
    #[inline(never)]
    pub(super) fn send_batches(&self, mut state: Guard<State>, thread: u32, round: bool, depth: usize) {
        // A round lets MPI make progress. If that happens between two `MPI_Comm_idup` on some ranks alone, Open MPI hangs.
        let State { model: Model { requests, operations, .. }, .. } = &mut *state;
        let round = round && (depth > 0 || !requests.is_making_communicator(operations));
        let transport = self.connection().and_then(|connection| connection.transport.try_lock().ok());
        let (Some(mut transport), Some(control), Some(recorder)) = (transport, self.control, &mut state.recorder)
        else {
            return;
        };
        if round && self.is_round_due.swap(false, Relaxed) {
            recorder.log.seal();
        }
        self.write_trace(&mut recorder.trace);
        let room = MOST_UNDER_WAY.saturating_sub(transport.requests.len());
        let packets: Vec<_> = std::iter::from_fn(|| recorder.log.next_packet()).take(room).collect();
        for barrier in recorder.stray_barriers.drain(..) {
            transport.requests.push(barrier);
            transport.packets.push(None);
        }
        // Inside another call, the request may have ended without our knowing yet.
        let obstacle = state.recorder.as_ref().filter(|_| round && depth == 0).and_then(|it| it.obstacle(&state.model));
        drop(state);
        packets.into_iter().for_each(|packet| transport.send(control, packet));
        if !round && transport.requests.len() < MOST_UNDER_WAY {
            return;
        }

        let receipts = transport.receipts(control);
        let fetch = || {
            let mut bytes = Vec::new();
            control.receive(transport.comm, &mut bytes).map(|from| (from, bytes))
        };
        // A probe that finds nothing lets MPI take in more, which only the next one sees.
        let arrived: Vec<_> = std::iter::from_fn(|| fetch().or_else(fetch)).take(MOST_UNDER_WAY).collect();
        let envelope = obstacle.and_then(|(id, request)| Some((id, control.peek(request)?)));
        let mut state = self.state.lock(thread);
        let State { recorder: Some(recorder), model, reporter, .. } = &mut *state else { return };
        receipts.into_iter().for_each(|receipt| recorder.log.confirm(receipt));
        arrived.iter().for_each(|(from, bytes)| recorder.log.read(*from, bytes));
        envelope.into_iter().for_each(|(id, envelope)| recorder.resolve_obstacle(id, envelope));
        recorder.settle(model, reporter);
    }

    /// Sends all that has been logged, and fetches what has come.
    pub(super) fn flush_batches(&self, thread: u32) {
        self.is_round_due.store(true, Relaxed);
        self.send_batches(self.state.lock(thread), thread, true, 1);
    }

    /// Does the barriers by which `--strict` makes collectives synchronise.
    pub(super) fn synchronise(&self, errands: &mut Errands) {
        let Some(control) = self.control else { return };
        errands.wishes.barriers.iter().for_each(|&barrier| _ = control.complete(barrier, true));
        match errands.wishes.barrier {
            Some((comm, true)) => control.barrier(comm),
            Some((comm, false)) => errands.outcome.barrier = control.begin_barrier(comm),
            None => {}
        }
    }
}
