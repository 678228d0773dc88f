//! A race, and its words.

use crate::history::Started;
use crate::{Kind, Site, hash};
use std::rc::Rc;
use typeart_mpi_protocol::Rank;
use typeart_report::sink::Key;
use typeart_report::{Check, Finding, Related};

pub struct Race {
    /// The finding stands at the first: the program's own access, if there is one.
    pub(crate) parties: [Party; 2],
    owner: Rank,
    /// Offsets in the owner's part of the window: of some bytes that both touch, and of the one behind them.
    bytes: (u64, u64),
}

pub(crate) struct Party {
    pub site: Rc<Site>,
    rank: Rank,
    thread: u16,
    kind: Kind,
}

impl Party {
    fn name(&self) -> &str {
        self.site.call.as_deref().unwrap_or(if self.kind.writes { "a store" } else { "a load" })
    }

    fn describe(&self, names_thread: bool) -> String {
        let verb = if self.kind.writes { "written" } else { "read" };
        let thread = if names_thread { format!(", thread {}", self.thread) } else { String::new() };
        format!("{verb} by {} on rank {}{thread}", self.name(), self.rank)
    }
}

impl Race {
    pub(crate) fn new(accesses: [&Started; 2], owner: Rank, bytes: (u64, u64)) -> Self {
        let party = |it: &Started| Party { site: it.site.clone(), rank: it.rank, thread: it.thread, kind: it.kind };
        let mut parties = accesses.map(party);
        parties.sort_by_cached_key(|party| (party.kind.is_remote, party.site.call.is_some(), hash(&party.site)));
        Self { parties, owner, bytes }
    }

    pub fn key(&self) -> Key {
        Key::new(Check::RmaRace, 0).with(self.parties.each_ref().map(|party| &party.site)).callers(0)
    }

    pub fn finding(&self) -> Finding {
        let [own, other] = &self.parties;
        let names_threads = own.rank == other.rank && own.thread != other.thread;
        let help = match own.kind.atomic.zip(other.kind.atomic) {
            Some(_) => {
                "accumulates are atomic only with one operator, one predefined datatype and the same element bounds"
            }
            None if names_threads => "complete the operation, and then synchronise the two threads",
            None if own.rank == other.rank => "complete the first access with a flush, an unlock or a fence",
            None => "complete one access and then synchronise the ranks, with a fence, say, or a flush and a message",
        };
        let (mut ranks, (start, end)) = (vec![own.rank.min(other.rank), own.rank.max(other.rank)], self.bytes);
        ranks.dedup();
        let message =
            format!("{} and {} access the same bytes of a window, and nothing orders them", own.name(), other.name());
        Finding {
            ranks,
            place: own.site.stack.place(),
            call: own.site.call.clone().or_else(|| other.site.call.clone()),
            label: Some(own.describe(names_threads)),
            related: vec![Related::new(other.describe(names_threads), other.site.stack.place())],
            notes: vec![format!(
                "both touch bytes {start} to {} of the window on rank {}",
                end.wrapping_sub(1),
                self.owner
            )],
            help: Some(help.to_owned()),
            ..Finding::new(Check::RmaRace, message)
        }
    }
}
