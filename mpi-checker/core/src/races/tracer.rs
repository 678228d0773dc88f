//! Writes this rank's trace, from its first window on.

use crate::host::reporter::Reporter;
use crate::host::stacks::CallStack;
use rustc_hash::FxHashMap;
use std::time::{SystemTime, UNIX_EPOCH};
use typeart_mpi_protocol::files::Folder;
use typeart_mpi_protocol::{ContextId, Position, Rank};
use typeart_mpi_races::{Access, Backlog, Event, Kind, Segment, Site, Step, Time, segment_name};
use typeart_report::Check;

const MOST_THREADS: usize = 256;
/// Of events and stretches together.
const SEGMENT_LENGTH: usize = 1 << 15;

#[derive(Clone, Copy)]
pub struct Thread {
    pub id: u32,
    /// Whether we hear how it synchronises with others.
    pub is_modelled: bool,
}

pub struct Tracer {
    pub rank: Rank,
    folder: &'static (dyn Folder + Sync),
    pub is_on: bool,
    segment: Segment,
    number: u64,
    backlog: Backlog,
    length: usize,
    time: Time,
    /// Their ids, or `None` once all count as one.
    threads: Option<Vec<u32>>,
    /// The number of the one whose steps come next.
    thread: u16,
    /// By the addresses of the stack and of the procedure's name.
    sites: FxHashMap<(usize, usize), u32>,
    /// The loads and stores since the last step. Nothing can tell those of one thread apart in time.
    plain: FxHashMap<Plain, Vec<(u64, u64)>>,
    pub has_failed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Plain {
    thread: u16,
    site: u32,
    window: ContextId,
    target: Position,
    writes: bool,
}

fn clock() -> Time {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as Time)
}

impl Tracer {
    /// The ranks have just met. `host` is equal on those that read one clock.
    pub fn new((rank, size): (Rank, u32), folder: &'static (dyn Folder + Sync), host: u64) -> Self {
        let (is_on, number, length, time, thread, sites, plain, has_failed) = Default::default();
        let (segment, threads) = (Segment { host, met: clock(), ..Segment::default() }, Some(Vec::new()));
        Self {
            rank,
            folder,
            is_on,
            segment,
            number,
            backlog: Backlog::new(size),
            length,
            time,
            threads,
            thread,
            sites,
            plain,
            has_failed,
        }
    }

    /// The following accesses are this thread's.
    pub fn select(&mut self, thread: Thread, reporter: &Reporter) {
        let Some(threads) = self.threads.as_mut().filter(|_| self.is_on) else { return };
        let known = threads.iter().position(|&id| id == thread.id);
        if known.is_some() || threads.is_empty() || (thread.is_modelled && threads.len() < MOST_THREADS) {
            self.thread = known.unwrap_or(threads.len()) as u16;
            return threads.extend(known.is_none().then_some(thread.id));
        }
        (self.threads, self.thread) = (None, 0);
        self.step(Step::AwaitThreads);
        reporter.stand_down(
            &[Check::RmaRace],
            "how some threads synchronise is not modelled, so those of a rank count as one",
        );
    }

    /// The following steps are this thread's. Its call may order the accesses so far in a way that leaves no step.
    pub fn enter(&mut self, thread: Thread, reporter: &Reporter) {
        self.select(thread, reporter);
        self.flush_plain();
    }

    /// A step between threads.
    pub fn thread_step(&mut self, thread: Thread, reporter: &Reporter, step: Step) {
        if thread.is_modelled {
            self.select(thread, reporter);
            (self.threads.is_some() || matches!(step, Step::AwaitAnybody)).then(|| self.step(step));
        }
    }

    pub fn step(&mut self, step: Step) {
        if self.is_on {
            self.flush_plain();
            self.push(self.thread, step);
            if self.length >= SEGMENT_LENGTH {
                self.write(false);
            }
        }
    }

    fn now(&mut self) -> Time {
        self.time = clock().max(self.time + 1);
        self.time
    }

    fn push(&mut self, thread: u16, step: Step) {
        self.length += if let Step::Access(access) = &step { access.spans.len() } else { 1 };
        let time = self.now();
        self.segment.events.push(Event { time, thread, step });
    }

    pub fn site(&mut self, call: Option<&'static str>, stack: &'static CallStack) -> u32 {
        let (key, next) =
            ((std::ptr::from_ref(stack).addr(), call.map_or(0, |call| call.as_ptr().addr())), self.sites.len());
        *self.sites.entry(key).or_insert_with(|| {
            self.segment.sites.push(Site { call: call.map(str::to_owned), stack: stack.place().into() });
            next as u32
        })
    }

    /// An access that is over at once, and not atomic.
    pub fn plain(
        &mut self,
        site: u32,
        (window, target): (ContextId, Position),
        writes: bool,
        (start, end): (u64, u64),
    ) {
        let spans = self.plain.entry(Plain { thread: self.thread, site, window, target, writes }).or_default();
        match spans.last_mut() {
            Some(last) if start <= last.1 && last.0 <= end => *last = (last.0.min(start), last.1.max(end)),
            _ => spans.push((start, end)),
        }
        if spans.len() >= 2 * SEGMENT_LENGTH {
            merge(spans);
            if spans.len() >= SEGMENT_LENGTH {
                self.write(false);
            }
        }
    }

    fn flush_plain(&mut self) {
        if self.plain.is_empty() {
            return;
        }
        for (Plain { thread, site, window, target, writes }, mut spans) in std::mem::take(&mut self.plain) {
            merge(&mut spans);
            let kind = Kind { is_remote: false, writes, fetches: false, atomic: None };
            self.push(thread, Step::Access(Access { site, window, target, spans, kind }));
        }
    }

    /// The file that the analyst must have read before this rank goes on.
    pub fn take_overdue(&mut self) -> Option<String> {
        self.backlog.take_overdue().map(|number| segment_name(self.rank, number))
    }

    /// Ends a segment. Even an empty one tells the analyst that it need not wait for this rank.
    pub fn write(&mut self, is_last: bool) {
        if self.is_on {
            self.flush_plain();
            (self.segment.until, self.segment.is_last) = (self.now(), is_last);
            let bytes = self.segment.encode();
            self.has_failed |= !self.folder.write(&segment_name(self.rank, self.number), &bytes);
            self.backlog.add(self.number, bytes.len());
            self.segment.events.clear();
            self.segment.sites.clear();
            (self.number, self.length, self.is_on) = (self.number + 1, 0, !is_last && !self.has_failed);
        }
    }
}

fn merge(spans: &mut Vec<(u64, u64)>) {
    spans.sort_unstable();
    spans.dedup_by(|next, last| {
        let is_joined = next.0 <= last.1;
        last.1 = if is_joined { last.1.max(next.1) } else { last.1 };
        is_joined
    });
}
