//! The calls that each thread is inside of, and those that it keeps making.

use crate::calls::{Call, CallSite, Key, Words};
use crate::host::Tally;
use crate::model::{Event, Model};
use crate::ranks::Recording;
use typeart_rt_abi::spread;

const SLOTS: usize = 512;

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
    #[allow(clippy::vec_box, reason = "a state is large")]
    states: Vec<Box<CallState>>,
    /// Positions in `states`: that of the outermost call, which stays when it has ended, and those of a callback's.
    outermost: usize,
    inner: Vec<usize>,
    /// By a call's hash: the last such hash, and the state that was set aside when one came twice, or 0.
    slots: Vec<(u64, usize)>,
}

pub(super) struct CallState {
    pub event: Event,
    pub recording: Recording,
    /// Whether an error has been reported about it.
    pub has_error: bool,
    /// Those of the call that was looked at.
    words: Words,
    /// If its repeats are routine: how their buffers count.
    pub routine: Option<Tally>,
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
        self.states.get(self.outermost).map(Box::as_ref)
    }

    pub fn innermost(&self) -> Option<&CallState> {
        self.states.get(self.position(self.running.checked_sub(1)?)).map(Box::as_ref)
    }

    /// An error handler may have left deeper calls by a jump.
    #[inline(always)]
    pub fn begin(
        &mut self,
        call: &Call,
        (site, depth): (CallSite, usize),
        key: Option<&Key>,
        model: &Model,
    ) -> &mut CallState {
        if self.states.is_empty() || depth > self.inner.len() {
            self.grow(site, depth);
        }
        self.running = depth + 1;
        let key = key.filter(|_| depth == 0 && call.by_program);
        if depth == 0 {
            self.outermost = key.map_or(0, |key| self.slot(key.hash(call.words()), site));
        }
        let (key, state) = (key.filter(|_| self.outermost > 0), self.call(depth));
        let is_repeat = if let Some(key) = key {
            state.version == Some(model.version)
                && std::ptr::eq(state.event.site.stack, site.stack)
                && std::ptr::eq(state.event.site.signature, site.signature)
                && key.agree(call.words(), &state.words)
                && model.repeat(call, &state.words, &mut state.event)
        } else {
            false
        };
        if !is_repeat {
            state.reset(site, key.map(|_| call.words()));
        }
        (state.event.is_repeat, state.event.has_succeeded) = (is_repeat, false);
        state
    }

    /// Calls that come only once share the first state, and push no other out.
    #[inline(always)]
    fn slot(&mut self, hash: usize, site: CallSite) -> usize {
        let hash = (hash ^ std::ptr::from_ref(site.stack).addr().rotate_left(41)) as u64;
        let (last, state) = &mut self.slots[spread(hash, SLOTS)];
        if std::mem::replace(last, hash) != hash {
            return 0;
        }
        if *state == 0 {
            *state = add(&mut self.states, site);
        }
        *state
    }

    #[cold]
    fn grow(&mut self, site: CallSite, depth: usize) {
        if self.states.is_empty() {
            (self.outermost, self.slots) = (add(&mut self.states, site), vec![(0, 0); SLOTS]);
        }
        self.inner.resize_with(depth.max(self.inner.len()), || add(&mut self.states, site));
    }
}

#[cold]
#[allow(clippy::vec_box, reason = "a state is large")]
fn add(states: &mut Vec<Box<CallState>>, site: CallSite) -> usize {
    let (recording, has_error, words, routine, version) = Default::default();
    states.push(Box::new(CallState { event: Event::new(site), recording, has_error, words, routine, version }));
    states.len() - 1
}

impl CallState {
    #[inline(never)]
    fn reset(&mut self, site: CallSite, words: Option<&Words>) {
        self.event.reset(site);
        (self.version, self.routine) = (None, None);
        words.into_iter().for_each(|words| self.words = *words);
    }
}
