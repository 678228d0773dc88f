//! The order among a GPU's streams, and which work the host has not waited for.
//!
//! Each stream has a vector clock: for every stream, the last work there that its own next work comes after. Where we
//! cannot know, we assume more order. So all devices count as one, and what one thread has waited for, all have.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::VecDeque;

/// Beyond this, the oldest work is forgotten.
const MOST_PENDING: usize = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Legacy,
    /// The default stream of the thread with this id.
    OfThread(u32),
    Created(usize),
}

impl Stream {
    /// `is_per_thread` tells what the null handle means.
    pub fn of_handle(handle: usize, is_per_thread: bool, thread: u32) -> Self {
        match (handle, is_per_thread) {
            (0, false) | (1, _) => Self::Legacy,
            (0, true) | (2, _) => Self::OfThread(thread),
            _ => Self::Created(handle),
        }
    }
}

#[derive(Clone, Default)]
struct Clock {
    times: SmallVec<[(Stream, u64); 4]>,
    /// It comes after a point where the stream may wait for the host.
    is_gated: bool,
}

impl Clock {
    fn advance(&mut self, stream: Stream, time: u64) {
        match self.times.iter_mut().find(|known| known.0 == stream) {
            Some(known) => known.1 = known.1.max(time),
            None => self.times.push((stream, time)),
        }
    }

    fn join(&mut self, other: &Self) {
        other.times.iter().for_each(|&(stream, time)| self.advance(stream, time));
        self.is_gated |= other.is_gated;
    }

    fn covers(&self, stream: Stream, time: u64) -> bool {
        self.times.iter().any(|known| known.0 == stream && known.1 >= time)
    }
}

#[derive(Default)]
struct State {
    clock: Clock,
    /// It does not synchronise with the legacy stream.
    is_non_blocking: bool,
}

pub struct Streams<Work> {
    now: u64,
    streams: FxHashMap<Stream, State>,
    events: FxHashMap<usize, Clock>,
    /// The oldest first.
    pending: VecDeque<(Stream, u64, Work)>,
    /// While a graph is being captured, work is only recorded.
    pub captures: u32,
}

impl<Work> Default for Streams<Work> {
    fn default() -> Self {
        let (now, streams, events, pending, captures) = Default::default();
        Self { now, streams, events, pending, captures }
    }
}

impl<Work> Streams<Work> {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// The newest first.
    pub fn pending(&self) -> impl Iterator<Item = &Work> {
        self.pending.iter().rev().map(|(.., work)| work)
    }

    /// Any action in the legacy stream comes after the blocking streams' work, and theirs after the legacy stream's.
    fn act(&mut self, stream: Stream) -> &mut Clock {
        let mut before = Clock::default();
        match stream {
            Stream::Legacy => {
                self.streams.values().filter(|it| !it.is_non_blocking).for_each(|it| before.join(&it.clock));
            }
            _ if self.streams.get(&stream).is_some_and(|it| it.is_non_blocking) => {}
            _ => self.streams.get(&Stream::Legacy).into_iter().for_each(|legacy| before.join(&legacy.clock)),
        }
        let oldest = self.pending.front().map_or(u64::MAX, |&(_, time, _)| time);
        let clock = &mut self.streams.entry(stream).or_default().clock;
        clock.join(&before);
        clock.times.retain(|&mut (_, time)| time >= oldest);
        clock
    }

    /// Returns whether work in the stream can start whatever the host does from now on.
    pub fn enqueue(&mut self, stream: Stream) -> bool {
        !self.act(stream).is_gated
    }

    /// After [`Self::enqueue`]. Earlier work in the stream that it `replaces` ends before it, and need not be kept.
    pub fn add(&mut self, stream: Stream, work: Work, replaces: impl Fn(&Work, &Work) -> bool) {
        self.now += 1;
        self.streams.entry(stream).or_default().clock.advance(stream, self.now);
        self.pending.retain(|(own, _, earlier)| *own != stream || !replaces(&work, earlier));
        if self.pending.len() == MOST_PENDING {
            self.pending.pop_front();
        }
        self.pending.push_back((stream, self.now, work));
    }

    fn complete(&mut self, clock: &Clock) {
        self.pending.retain(|&(stream, time, _)| !clock.covers(stream, time));
    }

    pub fn wait_for_stream(&mut self, stream: Stream) {
        self.act(stream).is_gated = false;
        self.complete(&self.streams[&stream].clock.clone());
    }

    pub fn wait_for_event(&mut self, event: usize) {
        match self.events.get(&event).cloned() {
            Some(clock) => self.complete(&clock),
            // It was recorded where we did not see it.
            None => self.pending.clear(),
        }
    }

    pub fn wait_for_device(&mut self) {
        self.pending.clear();
        self.streams.values_mut().for_each(|state| state.clock = Clock::default());
    }

    /// The host may learn unseen that earlier work is done, and later work may wait for what the host does.
    pub fn meet_host(&mut self, stream: Stream) {
        self.wait_for_stream(stream);
        self.act(stream).is_gated = true;
    }

    pub fn record_event(&mut self, event: usize, stream: Stream) {
        let clock = self.act(stream).clone();
        self.events.insert(event, clock);
    }

    pub fn make_stream_wait(&mut self, stream: Stream, event: usize) {
        let clock = self.events.get(&event).cloned().unwrap_or_default();
        self.act(stream).join(&clock);
    }

    pub fn create_stream(&mut self, stream: Stream, is_non_blocking: bool) {
        self.streams.entry(stream).or_default().is_non_blocking = is_non_blocking;
    }

    /// Its work goes on, and the legacy stream still waits for that of a blocking one.
    pub fn destroy_stream(&mut self, stream: Stream) {
        if let Some(State { clock, is_non_blocking: false }) = self.streams.remove(&stream) {
            self.streams.entry(Stream::Legacy).or_default().clock.join(&clock);
        }
    }

    pub fn destroy_event(&mut self, event: usize) {
        self.events.remove(&event);
    }
}

#[cfg(test)]
mod tests {
    use super::Stream::{Created, Legacy, OfThread};
    use super::*;

    const BLOCKING: Stream = Created(10);
    const OTHER: Stream = Created(11);
    const NON_BLOCKING: Stream = Created(12);

    /// With one piece of work in each of these streams, in this order.
    fn working(all: &[Stream]) -> Streams<Stream> {
        let mut streams = Streams::default();
        streams.create_stream(NON_BLOCKING, true);
        all.iter().for_each(|&stream| work(&mut streams, stream));
        streams
    }

    fn work(streams: &mut Streams<Stream>, stream: Stream) {
        streams.enqueue(stream);
        streams.add(stream, stream, |_, _| false);
    }

    fn left(streams: &Streams<Stream>) -> Vec<Stream> {
        streams.pending().copied().collect()
    }

    #[test]
    fn the_legacy_stream_orders_only_blocking_streams() {
        let after = |all: &[Stream], waited| {
            let mut streams = working(all);
            streams.wait_for_stream(waited);
            left(&streams)
        };
        assert_eq!(after(&[BLOCKING, OfThread(1), NON_BLOCKING], Legacy), [NON_BLOCKING]);
        assert_eq!(after(&[BLOCKING, OTHER], OTHER), [BLOCKING]);
        assert_eq!(after(&[BLOCKING, Legacy, OTHER], OTHER), []);
        assert_eq!(after(&[Legacy, NON_BLOCKING], NON_BLOCKING), [Legacy]);
        assert_eq!(after(&[OfThread(1), OfThread(2)], OfThread(2)), [OfThread(1)]);
    }

    #[test]
    fn an_event_stands_for_the_work_before_it() {
        let mut streams = working(&[NON_BLOCKING]);
        streams.record_event(1, NON_BLOCKING);
        work(&mut streams, NON_BLOCKING);
        streams.make_stream_wait(OTHER, 1);
        assert_eq!(left(&streams).len(), 2);
        streams.wait_for_stream(OTHER);
        streams.wait_for_event(1);
        assert_eq!(left(&streams).len(), 1);
    }

    #[test]
    fn work_behind_the_hosts_code_may_wait_for_it() {
        let mut streams = working(&[NON_BLOCKING]);
        streams.meet_host(NON_BLOCKING);
        assert!(streams.is_idle() && !streams.enqueue(NON_BLOCKING) && streams.enqueue(OTHER));
        streams.wait_for_stream(NON_BLOCKING);
        assert!(streams.enqueue(NON_BLOCKING));
    }

    #[test]
    fn memory_stays_bounded_when_streams_come_and_go() {
        let mut streams = working(&[]);
        for stream in (100..3000).map(Created) {
            work(&mut streams, stream);
            streams.destroy_stream(stream);
            streams.wait_for_stream(Legacy);
        }
        assert!(streams.streams.len() <= 2 && streams.streams[&Legacy].clock.times.len() <= 2);
        (0..3000).for_each(|_| work(&mut streams, OTHER));
        assert_eq!(left(&streams).len(), MOST_PENDING);
    }
}
