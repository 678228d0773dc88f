//! Carries the books' letters through MPI. One thread at a time does that, and no other waits for it.

use super::exchange::Exchange;
use super::{CHECKS, MESSAGE_CHECKS};
use crate::Handle;
use crate::checker::Checker;
use typeart_mpi_protocol::Parcel;
use typeart_report::sink;

/// A call counts once or twice.
const ACTIVITY_BETWEEN_ROUNDS: u64 = 512;
/// MPI's requests are limited, and the program needs them more.
const MOST_UNDER_WAY: usize = 1 << 13;

#[derive(Default)]
pub(super) struct Postman {
    requests: Vec<Handle>,
    /// For each request, the letter and its receipt. `None` for a barrier of `--strict` that nobody waits for.
    parcels: Vec<Option<(u64, Parcel)>>,
}

impl Postman {
    pub fn has_no_letters(&self) -> bool {
        self.parcels.iter().all(Option::is_none)
    }

    fn send(&mut self, checker: &Checker, exchange: &Exchange) {
        while let Some((receipt, parcel)) =
            (self.requests.len() < MOST_UNDER_WAY).then(|| exchange.lock().books.hand_out()).flatten()
        {
            // SAFETY: the parcel is kept until its request has completed.
            if let Some(request) = unsafe { checker.library.post_letter(exchange.comm, parcel.to, &parcel.bytes) } {
                self.requests.push(request);
                self.parcels.push(Some((receipt, parcel)));
            }
        }
    }

    fn collect_receipts(&mut self, checker: &Checker, exchange: &Exchange) {
        let mut completed =
            if self.requests.is_empty() { Vec::new() } else { checker.library.completed(&self.requests) };
        completed.sort_unstable();
        let mut state = exchange.lock();
        for index in completed.into_iter().rev() {
            self.requests.swap_remove(index);
            self.parcels.swap_remove(index).into_iter().for_each(|(receipt, _)| state.books.confirm(receipt));
        }
        for barrier in state.requests.take_stray_barriers() {
            self.requests.push(barrier);
            self.parcels.push(None);
        }
    }
}

impl Exchange {
    #[inline(never)]
    pub(super) fn send_letters(&self, checker: &Checker) {
        if let Ok(mut postman) = self.postman.try_lock() {
            postman.send(checker, self);
        }
    }

    /// Sends and fetches letters, and reports what they show.
    #[inline(never)]
    pub(super) fn do_round(&self, checker: &Checker) {
        let Ok(mut postman) = self.postman.try_lock() else { return };
        {
            let mut state = self.lock();
            state.next_round = state.activity + ACTIVITY_BETWEEN_ROUNDS;
            if std::mem::take(&mut state.is_due) {
                state.books.seal();
            }
        }
        postman.send(checker, self);
        postman.collect_receipts(checker, self);
        // A probe that finds nothing lets MPI take in more, which only the next one sees.
        let fetch = || checker.library.fetch_letter(self.comm);
        while let Some((from, bytes)) = fetch().or_else(fetch) {
            self.lock().books.read(from, &bytes);
        }
        drop(postman);
        let mut state = self.lock();
        let (faults, has_lost_track, has_given_up) =
            (state.books.settle(), state.books.has_lost_track(), state.books.has_given_up());
        drop(state);
        if has_given_up {
            sink::stand_down(&CHECKS, "too many calls wait for their other side");
        } else if has_lost_track {
            note_lost_messages();
        }
        checker.report_faults(faults);
    }
}

pub(super) fn note_lost_messages() {
    let reason = "messages like those of a cancelled send, a failed call or a freed receive cannot be paired";
    sink::stand_down(MESSAGE_CHECKS, reason);
}
