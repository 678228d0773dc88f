//! One rank's log of its calls, kept until they have been compared with the other side's.

pub(crate) mod batches;
pub(crate) mod matching;
pub(crate) mod receives;
#[cfg(test)]
mod tests;

pub use batches::Packet;

use crate::analysis::Forecast;
use crate::descriptor::{Descriptor, Payload};
use crate::fault::Fault;
use crate::record::{Channel, Context, ContextId, Lane, Pattern, Position, Rank, Record, Terms};
use batches::{Inbox, Outbox};
use matching::{Matching, Side};
use receives::{Receive, Receives};
use std::rc::Rc;

/// A program that leaves more receives pending, or lets more overtake a pending one, has lost them.
const MOST_RECEIVES: usize = 1 << 20;

/// How a receive ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// The sender and tag, if the status was looked at.
    pub envelope: Option<(Position, i32)>,
    pub bytes: Option<u64>,
    pub has_failed: bool,
}

/// Another rank has accessed so many elements in a row of this one's window.
pub struct RemoteAccess {
    pub origin: Rank,
    pub context: ContextId,
    pub offset: u64,
    pub payload: Payload,
}

#[derive(Default)]
pub struct CallLog {
    pub(crate) rank: Rank,
    pub(crate) outbox: Outbox,
    pub(crate) inbox: Inbox,
    pub(crate) matching: Matching,
    pub(crate) receives: Receives,
    /// Our side of the collectives since the last settlement.
    expected: Vec<(Channel, Record)>,
    accesses: Vec<RemoteAccess>,
}

impl CallLog {
    pub fn new(rank: Rank) -> Self {
        Self { rank, ..Self::default() }
    }

    /// Returns the one copy of a descriptor, and whether it is new.
    pub fn intern(&mut self, descriptor: Descriptor) -> (Rc<Descriptor>, bool) {
        self.inbox.intern(Rc::new(descriptor))
    }

    /// Returns the message's number.
    #[inline(always)]
    pub fn send(&mut self, to: Rank, context: &Context, tag: i32, payload: &Payload, is_buffered: bool) -> u64 {
        let channel = Channel { context: context.id, source: context.own, lane: Lane::Tag(tag) };
        self.outbox.write(to, channel, payload, if is_buffered { Terms::Buffered } else { Terms::Plain }, None)
    }

    /// A message that was logged may not have been sent. `own` is this rank's position.
    pub fn doubt(&mut self, to: Rank, context: ContextId, own: Position) {
        self.outbox.doubt(to, (context, own));
    }

    /// Returns the receive's number.
    #[inline(always)]
    pub fn post(&mut self, pattern: Pattern, payload: Option<Payload>) -> u64 {
        let number = self.receives.post(pattern, payload);
        if self.receives.len() > MOST_RECEIVES {
            self.abandon(number);
        }
        number
    }

    pub fn pattern_of(&mut self, receive: u64) -> Option<Pattern> {
        Some(self.receives.pending_mut(receive)?.pattern)
    }

    /// A message that was set aside gets its receive.
    pub fn describe(&mut self, receive: u64, payload: Payload) {
        if let Some(receive) = self.receives.pending_mut(receive) {
            receive.payload = Some(payload);
        }
    }

    /// If it stays unknown which message it took, those that it accepts can no longer be matched.
    pub fn complete(&mut self, receive: u64, Arrival { envelope, bytes, has_failed }: Arrival) {
        self.receives.end(receive, |Receive { pattern, payload }| {
            let told = envelope.map(|(source, tag)| Pattern { source: Some(source), tag: Some(tag), ..*pattern });
            if let Some(told) = told.filter(|&told| payload.is_some() && pattern.meets(told)) {
                *pattern = told;
            }
            if pattern.has_wildcard() || payload.is_none() {
                self.matching.lose(*pattern);
                return None;
            }
            Some(if has_failed { Terms::MayBeTruncated } else { bytes.map_or(Terms::Plain, Terms::Received) })
        });
    }

    /// For one without a wildcard that has succeeded.
    #[inline(always)]
    pub fn complete_as_posted(&mut self, receive: u64) {
        self.receives.end(receive, |_| Some(Terms::Plain));
    }

    /// The receive was cancelled.
    pub fn withdraw(&mut self, receive: u64) {
        self.receives.end(receive, |_| None);
    }

    /// Whether the receive has taken a message will never be known.
    #[cold]
    pub fn abandon(&mut self, receive: u64) {
        self.receives.end(receive, |receive| {
            self.matching.lose(receive.pattern);
            None
        });
    }

    /// A receive that has been matched but not completed, and that keeps many later ones from being compared.
    pub fn obstacle(&self) -> Option<u64> {
        self.receives.obstacle()
    }

    /// Tells a rank about the collective with this number.
    #[inline]
    pub fn tell(&mut self, to: Rank, (context, number): (&Context, u64), lane: Lane, payload: &Payload, terms: Terms) {
        self.outbox.write(to, Channel { context: context.id, source: context.own, lane }, payload, terms, Some(number));
    }

    /// Notes what a member should tell us about the collective with this number.
    #[inline]
    pub fn expect(
        &mut self,
        source: Position,
        (context, number): (&Context, u64),
        lane: Lane,
        payload: &Payload,
        terms: Terms,
    ) {
        let channel = Channel { context: context.id, source, lane };
        let record = Record { rank: self.rank, repeats: 1, number, payload: payload.clone(), terms };
        if !self.expected.last_mut().is_some_and(|(own, last)| *own == channel && last.absorb(&record)) {
            self.expected.push((channel, record));
        }
    }

    #[inline]
    pub fn has_packets(&self) -> bool {
        !self.outbox.packets.is_empty()
    }

    /// Closes the batches that are still being written.
    pub fn seal(&mut self) {
        self.outbox.seal_all();
    }

    pub fn next_packet(&mut self) -> Option<Packet> {
        self.outbox.packets.pop_front()
    }

    pub fn confirm(&mut self, receipt: u64) {
        self.outbox.confirm(receipt);
    }

    /// The packets of one rank must be read in their order.
    pub fn read(&mut self, from: Rank, packet: &[u8]) {
        let doubts = self.inbox.read(from, packet, |channel, record| match channel.lane {
            Lane::Window => self.accesses.push(RemoteAccess {
                origin: from,
                context: channel.context,
                offset: record.number,
                payload: record.payload,
            }),
            _ => self.matching.file(channel, Side::Theirs, record),
        });
        for (context, source) in doubts.into_iter().flatten() {
            self.matching.lose(Pattern { context, source: Some(source), tag: None });
        }
    }

    pub fn take_accesses(&mut self) -> Vec<RemoteAccess> {
        std::mem::take(&mut self.accesses)
    }

    /// Compares all that can be compared by now.
    pub fn settle(&mut self) -> Vec<Fault> {
        let mut file = |channel, record| self.matching.file(channel, Side::Ours, record);
        self.expected.drain(..).for_each(|(channel, record)| file(channel, record));
        self.receives.settle(self.rank, file);
        std::mem::take(&mut self.matching.faults)
    }

    /// Whether every call has been compared, here and by the ranks that it concerns.
    pub fn is_settled(&self) -> bool {
        self.outbox.is_empty() && self.matching.is_empty() && self.expected.is_empty() && self.receives.len() == 0
    }

    /// Whether some messages can no longer be matched.
    pub fn has_lost_track(&self) -> bool {
        self.matching.gaps.has_lost_any()
    }

    /// Whether so much has piled up that the log no longer judges anything.
    pub fn has_given_up(&self) -> bool {
        self.matching.gaps.has_given_up
    }

    /// When every rank has stopped and all packets have been read: what has found no partner.
    pub fn close(&mut self) -> Vec<Fault> {
        let mut faults = self.settle();
        faults.extend(self.matching.skipped_collectives(self.rank));
        let forecast = Forecast::new(self.rank, &self.matching, &self.receives.unsettled());
        faults.extend(forecast.unreceived().map(|(channel, record)| Fault::unreceived(channel, record, self.rank)));
        faults
    }
}
