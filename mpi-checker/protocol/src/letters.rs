//! Letters carry a rank's claims to the rank that they concern.
//!
//! News leaves at once, ahead of the message that it describes: an origin that the addressee has not heard of, or a
//! larger count than ever before. Everything else waits until a letter is worth sending, and equal calls share an entry.

use crate::claim::{Channel, Claim, ContextId, Lane, Load, Origin, Rank, Terms};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

const ENTRIES_IN_A_LETTER: usize = 128;
const CALLS_IN_A_LETTER: u32 = 1024;
/// Both ends forget their origins when they have more.
const MOST_ORIGINS: usize = 512;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Letter {
    number: u64,
    origins: Vec<Arc<Origin>>,
    entries: Vec<Entry>,
    /// The contexts in which the writer's claims may not be what MPI did.
    doubts: Vec<ContextId>,
    forgets_origins: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Entry {
    context: ContextId,
    lane: Lane,
    origin: u64,
    count: u64,
    terms: Terms,
    number: u64,
    repeats: u64,
}

/// A sealed letter.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parcel {
    pub to: Rank,
    pub bytes: Arc<[u8]>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Addressee {
    open: Letter,
    calls: u32,
    messages: u64,
    /// The largest count of each origin that it has heard of.
    told: FxHashMap<u64, u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Outbox {
    addressees: FxHashMap<Rank, Addressee>,
    /// Kept until they have been read, since an inquest may have to deliver them.
    sealed: BTreeMap<u64, Parcel>,
    sealed_ever: u64,
    handed_out: u64,
}

impl Outbox {
    /// Returns the claim's number. Messages, which have none yet, are numbered for each addressee.
    #[inline]
    pub fn write(&mut self, to: Channel, origin: &Arc<Origin>, count: u64, terms: Terms, number: Option<u64>) -> u64 {
        let addressee = self.addressees.entry(to.peer).or_default();
        let number = number.unwrap_or_else(|| {
            addressee.messages += 1;
            addressee.messages
        });
        let entry = Entry { context: to.context, lane: to.lane, origin: origin.id, count, terms, number, repeats: 1 };
        let is_news = match addressee.open.entries.last_mut() {
            Some(last) if Entry { number: last.number + last.repeats, repeats: 1, ..*last } == entry => {
                last.repeats += 1;
                false
            }
            _ => addressee.add(entry, origin),
        };
        addressee.calls += 1;
        if is_news || addressee.calls >= CALLS_IN_A_LETTER || addressee.open.entries.len() >= ENTRIES_IN_A_LETTER {
            self.seal(to.peer);
        }
        number
    }

    pub fn doubt(&mut self, to: Rank, context: ContextId) {
        self.addressees.entry(to).or_default().open.doubts.push(context);
        self.seal(to);
    }

    pub fn seal_all(&mut self) {
        let unsent = self.addressees.iter().filter(|(_, addressee)| !addressee.open.entries.is_empty());
        unsent.map(|(&to, _)| to).collect::<Vec<_>>().into_iter().for_each(|to| self.seal(to));
    }

    #[inline(never)]
    fn seal(&mut self, to: Rank) {
        let Some(Addressee { open, calls, told, .. }) = self.addressees.get_mut(&to) else { return };
        open.forgets_origins = told.len() > MOST_ORIGINS;
        if open.forgets_origins {
            told.clear();
        }
        let bytes = postcard::to_stdvec(open).unwrap_or_else(|error| unreachable!("letters can be encoded: {error}"));
        (open.number, *calls) = (open.number + 1, 0);
        open.origins.clear();
        open.entries.clear();
        open.doubts.clear();
        self.sealed.insert(self.sealed_ever, Parcel { to, bytes: bytes.into() });
        self.sealed_ever += 1;
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.handed_out < self.sealed_ever
    }

    /// The next parcel to be sent, and its receipt.
    pub fn hand_out(&mut self) -> Option<(u64, Parcel)> {
        let (&receipt, parcel) = self.sealed.range(self.handed_out..).next()?;
        self.handed_out = receipt + 1;
        Some((receipt, parcel.clone()))
    }

    pub fn confirm(&mut self, receipt: u64) {
        self.sealed.remove(&receipt);
    }

    pub fn unconfirmed(&self) -> impl Iterator<Item = &Parcel> {
        self.sealed.values()
    }

    pub fn letters_sealed_for(&self, to: Rank) -> u64 {
        self.addressees.get(&to).map_or(0, |addressee| addressee.open.number)
    }
}

impl Addressee {
    /// Says whether the entry is news.
    fn add(&mut self, entry: Entry, origin: &Arc<Origin>) -> bool {
        self.open.entries.push(entry);
        match self.told.get_mut(&entry.origin) {
            Some(largest) => std::mem::replace(largest, entry.count.max(*largest)) < entry.count,
            None => {
                self.told.insert(entry.origin, entry.count);
                self.open.origins.push(origin.clone());
                true
            }
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Writer {
    letters: u64,
    origins: FxHashMap<u64, Heard>,
}

/// An origin's largest load so far, and the channel that it was last used on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub load: Load,
    pub channel: Option<Channel>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Inbox(FxHashMap<Rank, Writer>);

impl Inbox {
    /// Passes on the claims and returns the doubts. `None` for a letter that is not the next from its writer.
    pub fn read(&mut self, from: Rank, bytes: &[u8], mut file: impl FnMut(Channel, Claim)) -> Option<Vec<ContextId>> {
        let (letter, writer): (Letter, _) = (postcard::from_bytes(bytes).ok()?, self.0.entry(from).or_default());
        (letter.number == writer.letters).then(|| writer.letters += 1)?;
        let heard = |origin: Arc<Origin>| (origin.id, Heard { load: Load { origin, count: 0 }, channel: None });
        writer.origins.extend(letter.origins.into_iter().map(heard));
        for Entry { context, lane, origin, count, terms, number, repeats } in letter.entries {
            let (heard, channel) = (writer.origins.get_mut(&origin)?, Channel { peer: from, context, lane });
            (heard.load.count, heard.channel) = (heard.load.count.max(count), Some(channel));
            file(channel, Claim { load: Load { origin: heard.load.origin.clone(), count }, terms, number, repeats });
        }
        if letter.forgets_origins {
            writer.origins.clear();
        }
        Some(letter.doubts)
    }

    pub fn letters_read_from(&self, from: Rank) -> u64 {
        self.0.get(&from).map_or(0, |writer| writer.letters)
    }

    pub fn heard(&self) -> impl Iterator<Item = &Heard> {
        self.0.values().flat_map(|writer| writer.origins.values())
    }
}
