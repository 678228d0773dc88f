use super::*;
use crate::testing::{RANKS, blocked, receive};
use crate::{CallLog, Rank};

/// It waits for a message from a rank, or computes.
struct Waiting(Rank, Option<Rank>);

impl Observed for Waiting {
    fn is_stalled(&mut self) -> bool {
        self.1.is_some()
    }

    fn has_unsettled_calls(&mut self) -> bool {
        false
    }

    fn snapshot(&mut self, _: bool) -> Option<Vec<u8>> {
        let mut log = CallLog::new(self.0);
        let needs = vec![receive(&mut log, self.1, 0)];
        Some(blocked(&mut log, needs, false).encode())
    }
}

/// The tick at which ranks are found to hang. `awaited` says for each tick and rank whom that waits for.
fn watch(folder: &MemoryFolder, ticks: u64, awaited: impl Fn(u64, Rank) -> Option<Rank>) -> Option<u64> {
    let mut monitors: Vec<_> =
        (0..RANKS as Rank).map(|rank| (StallMonitor::new(rank, RANKS as u32), Analyst::default())).collect();
    (1..=ticks).find(|&tick| {
        folder.now.set(tick);
        monitors.iter_mut().zip(0..).any(|((monitor, analyst), rank)| {
            let has_moved = awaited(tick, rank) != awaited(tick - 1, rank);
            let outcome = monitor.tick(folder, has_moved, &mut Waiting(rank, awaited(tick, rank)), analyst);
            matches!(outcome, Some(Outcome::Standstill(_)))
        })
    })
}

const SECOND: u64 = 4;

#[test]
fn a_cycle_is_found_in_seconds_even_if_files_show_late() {
    for (delay, limit) in [(0, 4 * SECOND), (5 * SECOND, 20 * SECOND)] {
        assert!(watch(&MemoryFolder::with_delay(delay), limit, |_, rank| Some((rank + 1) % RANKS as Rank)).is_some());
    }
}

#[test]
fn an_hour_of_waiting_for_a_rank_that_computes_costs_little() {
    let folder = MemoryFolder::default();
    assert_eq!(watch(&folder, 3600 * SECOND, |_, rank| (rank > 0).then_some(0)), None);
    assert!(folder.operations.get() < 1200, "{:?}", folder.operations);
}

#[test]
fn a_cycle_that_dissolves_before_it_is_confirmed_ends_nothing() {
    let awaited = |tick, rank| (tick < 2 * SECOND || rank > 0).then_some((rank + 1) % RANKS as Rank);
    assert_eq!(watch(&MemoryFolder::default(), 60 * SECOND, awaited), None);
}

#[test]
fn the_ranks_agree_on_whether_all_have_come() {
    for (present, delay) in [(4, 0), (4, 3000), (3, 0)] {
        let folder = MemoryFolder::with_delay(delay);
        let mut waiting: Vec<_> =
            (0..present).map(|rank| (0, Rendezvous::sign_in(&folder, rank, 4).unwrap())).collect();
        while let Some(next) = (0..waiting.len()).min_by_key(|&index| waiting[index].0) {
            folder.now.set(waiting[next].0);
            match waiting[next].1.poll(&folder) {
                Ok(verdict) => assert_eq!((verdict, waiting.remove(next).0 < 10_000), (present == 4, true)),
                Err(pause) => waiting[next].0 += 1 + pause.as_millis() as u64,
            }
        }
    }
}
