//! The ranks that did not end normally, with equal ones grouped.

use super::Symbols;
use super::identity::{Route, without_numbers};
use crate::{Cause, LastState, Place};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Where some ranks stood when they died, were stopped or aborted. The wording is the lowest rank's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub ranks: Vec<u32>,
    pub cause: Cause,
    #[serde(flatten)]
    pub place: Place,
    pub last_call: Option<Call>,
    pub in_call: bool,
    pub pending: Vec<Call>,
    pub pending_omitted: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub call: String,
    #[serde(flatten)]
    pub place: Place,
}

/// The cause, where it struck, the last call and the pending ones. A place is a `P`.
type Likeness<P> = (Cause, Option<P>, Option<(String, P)>, Vec<(String, P)>);

impl Ending {
    /// Peers and tags differ from rank to rank, and where a signal from outside finds a rank is chance.
    fn likeness<P>(&self, identify: impl Fn(&Place) -> P) -> Likeness<P> {
        let call = |call: &Call| (without_numbers(&call.call).into_owned(), identify(&call.place));
        let place = (!matches!(self.cause, Cause::Stopped(_))).then(|| identify(&self.place));
        (self.cause, place, self.last_call.as_ref().map(call), self.pending.iter().map(call).collect())
    }

    fn absorb(&mut self, mut other: Self) {
        if other.ranks.first() < self.ranks.first() {
            std::mem::swap(self, &mut other);
        }
        self.ranks.append(&mut other.ranks);
    }
}

#[derive(Default)]
pub struct Endings(FxHashMap<Likeness<Place>, Ending>);

impl Endings {
    pub fn add(&mut self, rank: Option<u32>, state: LastState) {
        let LastState { cause, place, last_call, in_call, pending, pending_omitted } = state;
        let call = |(call, place)| Call { call, place };
        let (last_call, pending) = (last_call.map(call), pending.into_iter().map(call).collect());
        let ending = Ending { ranks: Vec::from_iter(rank), cause, place, last_call, in_call, pending, pending_omitted };
        self.0.entry(ending.likeness(Place::clone)).and_modify(|known| known.absorb(ending.clone())).or_insert(ending);
    }

    /// Crashes come first, then aborts, then the ranks that were stopped, the odd ones out before the crowd.
    pub fn finish(self, symbols: &mut Symbols) -> Vec<Ending> {
        let mut groups = BTreeMap::<_, Ending>::new();
        for mut ending in self.0.into_values() {
            let calls = ending.last_call.iter_mut().chain(&mut ending.pending).map(|call| &mut call.place);
            calls.chain([&mut ending.place]).for_each(|place| symbols.resolve(place));
            let mut likeness = ending.likeness(Route::to);
            likeness.3.sort();
            likeness.3.dedup();
            groups.entry(likeness).and_modify(|known| known.absorb(ending.clone())).or_insert(ending);
        }
        let mut endings: Vec<_> = groups.into_values().collect();
        for ending in &mut endings {
            ending.ranks.sort_unstable();
            ending.ranks.dedup();
        }
        endings.sort_by_key(|ending| (ending.cause, ending.ranks.len(), ending.ranks.first().copied()));
        endings
    }
}
