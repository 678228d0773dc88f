//! One rank's record of its calls, kept until they have been compared with the other side's.
//!
//! MPI gives the messages of one sender, context and tag to receives in the order in which those were posted. A
//! receive's sender and tag are known for sure only once it completes, so a completed receive is held back while an
//! earlier one that could have taken the same message is still pending.

use crate::channels::{Channels, Whose};
use crate::claim::{Channel, Claim, ContextId, Lane, Load, Origin, Rank, Terms};
use crate::fault::{Fault, Side};
use crate::forecast::Forecast;
use crate::letters::{Inbox, Outbox, Parcel};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A program that leaves more receives pending, or lets more overtake a pending one, has lost them.
const MOST_RECEIVES: usize = 1 << 18;

/// The messages that a receive or probe accepts. `None` is the wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pattern {
    pub context: ContextId,
    pub source: Option<Rank>,
    pub tag: Option<i32>,
}

impl Pattern {
    pub(crate) fn accepts(self, channel: Channel) -> bool {
        self.context == channel.context
            && self.source.is_none_or(|source| source == channel.peer)
            && matches!(channel.lane, Lane::Tag(tag) if self.tag.is_none_or(|own| own == tag))
    }

    /// Whether some message fits both.
    pub(crate) fn meets(self, other: Self) -> bool {
        self.context == other.context
            && self.source.zip(other.source).is_none_or(|(own, other)| own == other)
            && self.tag.zip(other.tag).is_none_or(|(own, other)| own == other)
    }

    /// Those that accept the messages of a channel.
    pub(crate) fn all_for(Channel { peer, context, lane }: Channel) -> [Self; 4] {
        let tag = if let Lane::Tag(tag) = lane { Some(tag) } else { None };
        [(Some(peer), tag), (None, tag), (Some(peer), None), (None, None)].map(|(source, tag)| Self {
            context,
            source,
            tag,
        })
    }

    /// Its only channel, if it has no wildcard.
    pub(crate) fn channel(self) -> Option<Channel> {
        Some(Channel { peer: self.source?, context: self.context, lane: Lane::Tag(self.tag?) })
    }
}

/// How a receive ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// The sender and tag, if the status was looked at.
    pub envelope: Option<(Rank, i32)>,
    pub bytes: Option<u64>,
    pub has_failed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receive {
    pub pattern: Pattern,
    /// `None` for a message that a matching probe has set aside.
    pub load: Option<Load>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Books {
    pub(crate) rank: Rank,
    pub(crate) outbox: Outbox,
    pub(crate) inbox: Inbox,
    pub(crate) channels: Channels,
    pub(crate) pending: FxHashMap<u64, Receive>,
    receives_ever: u64,
    /// Our claims since the last settlement, and receives that are held back.
    received: Vec<(Channel, Claim)>,
    expected: Vec<(Channel, Claim)>,
    /// How many collectives this rank has entered in each context.
    pub(crate) entered: FxHashMap<ContextId, u64>,
}

impl Books {
    pub fn new(rank: Rank) -> Self {
        Self {
            rank,
            outbox: Outbox::default(),
            inbox: Inbox::default(),
            channels: Channels::default(),
            pending: FxHashMap::default(),
            receives_ever: 0,
            received: Vec::new(),
            expected: Vec::new(),
            entered: FxHashMap::default(),
        }
    }

    /// Returns the message's number.
    #[inline]
    pub fn send(&mut self, to: Rank, context: ContextId, tag: i32, origin: &Arc<Origin>, count: u64) -> u64 {
        self.outbox.write(Channel { peer: to, context, lane: Lane::Tag(tag) }, origin, count, Terms::Plain, None)
    }

    /// A message that was written down may not have been sent.
    pub fn doubt(&mut self, to: Rank, context: ContextId) {
        self.outbox.doubt(to, context);
    }

    /// Returns the receive's number.
    #[inline]
    pub fn post(&mut self, pattern: Pattern, load: Option<Load>) -> u64 {
        self.receives_ever += 1;
        if self.has_room() {
            self.pending.insert(self.receives_ever, Receive { pattern, load });
        } else {
            self.channels.lose(pattern);
        }
        self.receives_ever
    }

    /// A message that was set aside gets its receive.
    pub fn describe(&mut self, receive: u64, load: Load) {
        self.pending.entry(receive).and_modify(|receive| receive.load = Some(load));
    }

    /// If it stays unknown which message it took, those that it accepts can no longer be paired.
    #[inline]
    pub fn complete(&mut self, number: u64, Arrival { envelope, bytes, has_failed }: Arrival) {
        let Some(Receive { pattern, load }) = self.pending.remove(&number) else { return };
        let told = || envelope.map(|(peer, tag)| Channel { peer, context: pattern.context, lane: Lane::Tag(tag) });
        let Some((channel, load)) =
            pattern.channel().or_else(|| told().filter(|&told| pattern.accepts(told))).zip(load)
        else {
            return self.channels.lose(pattern);
        };
        append(&mut self.received, channel, &load, Terms::Received { bytes, has_failed }, number);
    }

    /// A receive without a wildcard has been posted and has completed well.
    #[inline]
    pub fn receive(&mut self, pattern: Pattern, load: &Load) {
        self.receives_ever += 1;
        match pattern.channel().filter(|_| self.has_room()) {
            Some(channel) => {
                let terms = Terms::Received { bytes: None, has_failed: false };
                append(&mut self.received, channel, load, terms, self.receives_ever);
            }
            None => self.channels.lose(pattern),
        }
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.pending.len() + self.received.len() < MOST_RECEIVES
    }

    /// The receive was cancelled.
    pub fn withdraw(&mut self, receive: u64) {
        self.pending.remove(&receive);
    }

    /// Whether the receive has taken a message will never be known.
    pub fn abandon(&mut self, receive: u64) {
        if let Some(receive) = self.pending.remove(&receive) {
            self.channels.lose(receive.pattern);
        }
    }

    /// Whether some messages can no longer be paired.
    pub fn has_lost_track(&self) -> bool {
        self.channels.has_lost_any()
    }

    pub fn open(&mut self, context: ContextId) {
        self.entered.insert(context, 0);
    }

    pub fn shut(&mut self, context: ContextId) {
        self.entered.remove(&context);
    }

    /// Returns the collective's number.
    #[inline]
    pub fn enter(&mut self, context: ContextId) -> u64 {
        let entered = self.entered.entry(context).or_default();
        *entered += 1;
        *entered
    }

    /// Tells a rank about the collective with this number.
    #[inline]
    pub fn tell(&mut self, peer: Rank, (context, number): (ContextId, u64), lane: Lane, load: &Load, terms: Terms) {
        self.outbox.write(Channel { peer, context, lane }, &load.origin, load.count, terms, Some(number));
    }

    /// Notes what a rank should tell us about the collective with this number.
    #[inline]
    pub fn expect(&mut self, peer: Rank, (context, number): (ContextId, u64), lane: Lane, load: &Load, terms: Terms) {
        append(&mut self.expected, Channel { peer, context, lane }, load, terms, number);
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.outbox.has_mail()
    }

    /// Closes the letters that are still being written.
    pub fn seal(&mut self) {
        self.outbox.seal_all();
    }

    /// The next parcel to be sent. Its receipt is to be confirmed when the addressee has it.
    pub fn hand_out(&mut self) -> Option<(u64, Parcel)> {
        self.outbox.hand_out()
    }

    pub fn confirm(&mut self, receipt: u64) {
        self.outbox.confirm(receipt);
    }

    /// A letter that has been read before is ignored.
    pub fn read(&mut self, from: Rank, bytes: &[u8]) {
        let Self { rank, inbox, channels, .. } = self;
        let doubts = inbox.read(from, bytes, |channel, claim| channels.file(*rank, channel, Whose::Theirs, claim));
        doubts
            .into_iter()
            .flatten()
            .for_each(|context| channels.lose(Pattern { context, source: Some(from), tag: None }));
    }

    /// Compares all that can be compared by now.
    pub fn settle(&mut self) -> Vec<Fault> {
        let Self { rank, channels, pending, received, expected, .. } = self;
        expected.drain(..).for_each(|(channel, claim)| channels.file(*rank, channel, Whose::Ours, claim));
        received.sort_unstable_by_key(|(_, claim)| claim.number);
        let last = received.last().map_or(0, |(_, claim)| claim.number);
        let mut earliest: FxHashMap<Pattern, u64> = FxHashMap::default();
        for (&number, receive) in pending.iter().filter(|&(&number, _)| number < last) {
            earliest.entry(receive.pattern).and_modify(|first| *first = number.min(*first)).or_insert(number);
        }
        let is_free = |(channel, claim): &mut (Channel, Claim)| {
            Pattern::all_for(*channel).iter().filter_map(|rival| earliest.get(rival)).all(|&first| first > claim.number)
        };
        received.extract_if(.., is_free).for_each(|(channel, claim)| channels.file(*rank, channel, Whose::Ours, claim));
        std::mem::take(&mut channels.faults)
    }

    /// Whether so much has piled up that the books no longer judge anything.
    pub fn has_given_up(&self) -> bool {
        self.channels.has_given_up
    }

    /// Whether this rank disagrees with another about this collective.
    pub fn is_disputed(&self, context: ContextId, number: u64) -> bool {
        self.channels.is_disputed(context, number)
    }

    /// The receives that have not been paired with a message, in the order in which they were posted.
    pub(crate) fn unpaired(&self) -> Vec<(u64, Receive)> {
        let pending = self.pending.iter().map(|(&number, receive)| (number, receive.clone()));
        let held = self.received.iter().flat_map(|(channel, claim)| {
            let tag = if let Lane::Tag(tag) = channel.lane { Some(tag) } else { None };
            let pattern = Pattern { context: channel.context, source: Some(channel.peer), tag };
            (claim.number..claim.number + claim.repeats).map(move |number| (number, Receive { pattern, load: None }))
        });
        let mut all: Vec<_> = pending.chain(held).collect();
        all.sort_unstable_by_key(|&(number, _)| number);
        all
    }

    /// For when the job is about to die: the faults of pending receives with the messages that they are bound to get.
    pub fn foresee(&self) -> Vec<Fault> {
        Forecast::new(self).faults
    }

    /// MPI says that a pending receive was too short, and no letter says for what. So the message was no news, and
    /// this looks for an earlier one like it.
    pub fn guess_truncation(&self, receives: impl Fn(u64) -> bool) -> Option<Fault> {
        self.unpaired().into_iter().filter(|&(number, _)| receives(number)).find_map(
            |(_, Receive { pattern, load })| {
                let ours =
                    Side { rank: self.rank, load: load?, terms: Terms::Received { bytes: None, has_failed: true } };
                let heard = self.inbox.heard().filter_map(|heard| Some((heard.channel?, &heard.load)));
                let mut longer: Vec<_> = heard
                    .filter(|&(channel, load)| {
                        Pattern { tag: None, ..pattern }.accepts(channel) && load.bytes() > ours.load.bytes()
                    })
                    .collect();
                if longer.iter().any(|&(channel, _)| pattern.accepts(channel)) {
                    longer.retain(|&(channel, _)| pattern.accepts(channel));
                }
                let &(channel, load) = longer.first().filter(|_| ours.load.bytes().is_some())?;
                let theirs =
                    (longer.len() == 1).then(|| Side { rank: channel.peer, load: load.clone(), terms: Terms::Plain });
                Some(Fault::truncated_earlier(theirs, ours))
            },
        )
    }

    /// When every rank has stopped and all letters have been read: what has found no partner.
    pub fn close(&mut self) -> Vec<Fault> {
        let mut faults = self.settle();
        self.channels.report_skipped_collectives(self.rank);
        faults.append(&mut self.channels.faults);
        let forecast = Forecast::new(self);
        let unreceived = |(channel, claim): (Channel, &Claim)| Fault::unreceived(channel, claim, self.rank);
        faults.extend(forecast.unreceived().map(unreceived));
        faults
    }
}

#[inline]
fn append(claims: &mut Vec<(Channel, Claim)>, channel: Channel, load: &Load, terms: Terms, number: u64) {
    let likeness = |load: &Load| (load.origin.id, load.count);
    match claims.last_mut() {
        Some((own, last))
            if (likeness(&last.load), last.number + last.repeats, *own, last.terms)
                == (likeness(load), number, channel, terms) =>
        {
            last.repeats += 1;
        }
        _ => claims.push((channel, Claim { load: load.clone(), terms, number, repeats: 1 })),
    }
}
