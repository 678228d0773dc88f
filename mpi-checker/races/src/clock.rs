//! What a thread knows to have happened.

use crate::Time;
use typeart_mpi_protocol::Rank;

/// With more, the oldest give way to the horizon.
const MOST_ENTRIES: usize = 128;

/// A sequence of events that happen one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Timeline {
    Thread(Rank, u16),
    /// The ends of an origin's access epochs, as they arrive at one target.
    Deliveries(Rank, Rank),
}

pub type Moment = (Timeline, Time);

#[derive(Clone, Debug, Default)]
pub struct Clock {
    /// Everything up to this time counts as known.
    horizon: Time,
    /// Sorted by timeline, and all later than the horizon.
    entries: Vec<Moment>,
}

impl Clock {
    pub fn knows(&self, (timeline, time): Moment) -> bool {
        time <= self.horizon || self.find(timeline).is_ok_and(|at| time <= self.entries[at].1)
    }

    fn find(&self, timeline: Timeline) -> Result<usize, usize> {
        self.entries.binary_search_by_key(&timeline, |entry| entry.0)
    }

    pub fn learn(&mut self, moment: Moment) {
        self.note(moment);
        self.trim();
    }

    fn note(&mut self, moment @ (timeline, time): Moment) {
        match self.find(timeline) {
            Ok(at) => self.entries[at].1 = self.entries[at].1.max(time),
            Err(at) if time > self.horizon => self.entries.insert(at, moment),
            Err(_) => {}
        }
    }

    pub fn join(&mut self, other: &Self) {
        self.raise_horizon(other.horizon);
        other.entries.iter().for_each(|&moment| self.note(moment));
        self.trim();
    }

    pub fn raise_horizon(&mut self, time: Time) {
        if time > self.horizon {
            self.horizon = time;
            self.entries.retain(|entry| entry.1 > time);
        }
    }

    fn trim(&mut self) {
        if self.entries.len() > MOST_ENTRIES {
            let mut times: Vec<_> = self.entries.iter().map(|entry| entry.1).collect();
            self.raise_horizon(*times.select_nth_unstable(self.entries.len() - MOST_ENTRIES * 3 / 4).1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_stays_small_and_forgets_nothing() {
        let moments = || (0..10_000).map(|rank| (Timeline::Thread(rank, 0), 1 + u64::from(rank) * 7919 % 10_007));
        let mut clock = Clock::default();
        moments().for_each(|moment| clock.learn(moment));
        assert!(clock.entries.len() <= MOST_ENTRIES && moments().all(|moment| clock.knows(moment)));
        assert!(!clock.knows((Timeline::Thread(0, 0), 10_007)));
    }
}
