//! The calls that each thread is inside of, and those that it keeps making.
//!
//! A call with the stack and the arguments of an earlier one takes over that one's state, in which the model's look at
//! the arguments and the log's description of them are still there. That is the checker's only fast path.

use crate::calls::{Call, CallSite};
use crate::model::{Event, Model};
use crate::ranks::Recording;
use smallvec::SmallVec;

const SLOTS: usize = 64;

#[derive(Default)]
pub(super) struct Threads {
    /// The one that has called last.
    latest: Thread,
    others: Vec<Thread>,
}

#[derive(Default)]
pub(super) struct Thread {
    pub id: u32,
    /// How many calls it is inside of.
    pub running: usize,
    states: Vec<CallState>,
    /// Positions in `states`: that of the outermost call, which stays when it has ended, and those of a callback's.
    outermost: usize,
    inner: Vec<usize>,
    /// By a call's hash: the last such hash, and the state that was set aside when one came twice.
    slots: Vec<(u64, Option<usize>)>,
}

pub(super) struct CallState {
    pub event: Event,
    pub recording: Recording,
    /// Whether an error has been reported about it.
    pub has_error: bool,
    words: SmallVec<[usize; 12]>,
    /// The model's version, if the call has had no finding.
    pub version: Option<u64>,
}

impl Threads {
    #[inline(always)]
    pub fn get(&mut self, id: u32) -> &mut Thread {
        if self.latest.id != id {
            self.switch_to(id);
        }
        &mut self.latest
    }

    #[inline(never)]
    fn switch_to(&mut self, id: u32) {
        const MANY: usize = 256;
        let known =
            self.others.iter().position(|thread| thread.id == id).map(|position| self.others.swap_remove(position));
        if self.others.len() >= MANY {
            self.others.retain(|thread| thread.running > 0);
        }
        self.others.push(std::mem::replace(&mut self.latest, known.unwrap_or(Thread { id, ..Thread::default() })));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Thread> {
        self.others.iter().chain([&self.latest]).filter(|thread| !thread.states.is_empty())
    }

    /// That of a running call.
    #[inline(always)]
    pub fn call(&mut self, id: u32, depth: usize) -> &mut CallState {
        self.get(id).call(depth)
    }
}

impl Thread {
    #[inline(always)]
    fn position(&self, depth: usize) -> usize {
        if depth == 0 { self.outermost } else { self.inner[depth - 1] }
    }

    #[inline(always)]
    pub fn call(&mut self, depth: usize) -> &mut CallState {
        let position = self.position(depth);
        &mut self.states[position]
    }

    pub fn outermost(&self) -> Option<&CallState> {
        self.states.get(self.outermost)
    }

    pub fn innermost(&self) -> Option<&CallState> {
        self.states.get(self.position(self.running.checked_sub(1)?))
    }

    /// An error handler may have left deeper calls by a jump. `may_repeat` if all that the call means is in its words.
    #[inline(always)]
    pub fn begin(
        &mut self,
        call: &Call,
        (site, depth): (CallSite, usize),
        may_repeat: bool,
        model: &Model,
    ) -> &mut CallState {
        if self.states.is_empty() || depth > self.inner.len() {
            self.grow(site, depth);
        }
        self.running = depth + 1;
        if depth == 0 {
            self.outermost = if may_repeat && call.by_program { self.slot(call, site) } else { 0 };
        }
        let has_slot = depth == 0 && self.outermost > 0;
        let state = self.call(depth);
        state.event.is_repeat = has_slot
            && state.version == Some(model.version)
            && std::ptr::eq(state.event.site.stack, site.stack)
            && std::ptr::eq(state.event.site.signature, site.signature)
            && state.words.iter().zip(call.words()).all(|(then, now)| then == now)
            && model.memory.is_unchanged(&state.event.buffers);
        if !state.event.is_repeat {
            state.event.reset(site);
            state.version = None;
            if has_slot {
                state.words = SmallVec::from_slice(call.words());
            }
        }
        state.event.has_succeeded = false;
        state.recording.reset();
        state
    }

    /// Calls that come only once share the first state, and push no other out.
    #[inline(always)]
    fn slot(&mut self, call: &Call, site: CallSite) -> usize {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mixed =
            call.words().iter().fold(std::ptr::from_ref(site.stack).addr(), |sum, &word| sum.rotate_left(9) ^ word);
        let hash = (mixed as u64).wrapping_mul(GOLDEN_RATIO);
        let (last, state) = &mut self.slots[(hash >> (u64::BITS - SLOTS.ilog2())) as usize];
        match std::mem::replace(last, hash) == hash {
            true => *state.get_or_insert_with(|| add(&mut self.states, site)),
            false => 0,
        }
    }

    #[cold]
    fn grow(&mut self, site: CallSite, depth: usize) {
        if self.states.is_empty() {
            (self.outermost, self.slots) = (add(&mut self.states, site), vec![(0, None); SLOTS]);
        }
        self.inner.resize_with(depth.max(self.inner.len()), || add(&mut self.states, site));
    }
}

#[cold]
fn add(states: &mut Vec<CallState>, site: CallSite) -> usize {
    let (recording, has_error, words, version) = Default::default();
    states.push(CallState { event: Event::new(site), recording, has_error, words, version });
    states.len() - 1
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn a_repeated_call_sees_what_has_changed_around_it() {
        let (rank, mut pair) = (Rank::new(), 0);
        let data = rank.ints(2);
        call!(rank, MPI_Type_contiguous(2, INT, &mut pair));
        call!(rank, MPI_Type_commit(&mut pair));
        let repeat =
            |datatype: i64| (0..4).for_each(|_| rank.again(|| call!(rank, MPI_Send(data, 1, datatype, 1, 0, WORLD))));
        repeat(pair);
        call!(rank, MPI_Type_free(&mut { pair }));
        rank.expect([]);
        repeat(pair);
        rank.expect(["invalid-handle"]);
        repeat(INT);
        call!(rank, MPI_Irecv(data, 1, INT, 1, 0, WORLD, &mut 0i64));
        repeat(INT);
        rank.expect(["buffer-overlap"]);
        rank.free(data);
        repeat(INT);
        rank.expect(["buffer-lifetime"]);
    }
}
