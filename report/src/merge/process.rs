//! One journal, with later records applied to earlier ones.

use super::{Error, StoodDown, Untracked};
use crate::journal::{self, Record, Totals};
use crate::{Cause, Check, Finding, LastState};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::{fs::File, path::Path};

#[derive(Default)]
pub struct Process {
    pub command: Vec<String>,
    /// Each with its variant.
    pub findings: BTreeMap<u32, (u64, Finding)>,
    pub untracked: BTreeMap<u32, Untracked>,
    pub stood_down: Vec<StoodDown>,
    /// Its rank and the size of its world, which is 0 if it has none.
    pub rank: Option<(u32, u32)>,
    pub launch: Option<String>,
    pub totals: Option<Totals>,
    pub omitted: (u64, Vec<Check>),
    pub last_state: Option<LastState>,
    /// Whether something in the file could not be read.
    pub is_damaged: bool,
    /// Whether the process could not write all that it had.
    pub is_lost: bool,
    pub is_flushed: bool,
}

impl Process {
    /// Fails only for a later format, since a file that cannot be read must not hide what the others hold.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let is_lost = path.as_os_str().as_encoded_bytes().ends_with(journal::LOST_SUFFIX.as_bytes());
        let mut process = Self { is_lost, is_damaged: !is_lost, ..Self::default() };
        let Ok(file) = File::open(path) else { return Ok(process) };
        for (index, line) in BufReader::new(file).split(b'\n').enumerate() {
            let Ok(line) = line else { return Ok(Self { is_damaged: true, ..process }) };
            process.is_damaged &= index > 0;
            match serde_json::from_slice(&line) {
                Ok(Record::TypeartJournal { version, .. }) if version > journal::VERSION => {
                    return Err(Error::too_new(path, version.into()));
                }
                Ok(record) => process.apply(record),
                Err(_) => process.is_damaged = true,
            }
        }
        Ok(process)
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::TypeartJournal { command, .. } => self.command = command,
            Record::Rank { rank, size, launch } => (self.rank, self.launch) = (Some((rank, size)), launch),
            Record::Finding { id, variant, finding } => {
                self.findings.insert(id, (variant, Finding { command: self.command.clone(), ..*finding }));
            }
            Record::Untracked { id, call, place } => {
                self.untracked.insert(id, Untracked { call, count: 1, place, in_library: false });
            }
            Record::Count { id, count } => {
                let of_finding = self.findings.get_mut(&id).map(|(_, finding)| &mut finding.count);
                if let Some(known) = of_finding.or(self.untracked.get_mut(&id).map(|call| &mut call.count)) {
                    *known = count;
                }
            }
            Record::StoodDown { checks, reason } => self.stood_down.push(StoodDown { checks, reason }),
            Record::Totals(totals) => self.totals = Some(totals),
            Record::Omitted { count, checks } => {
                // Version 1 does not say which.
                self.omitted = (count, if checks.is_empty() { Check::ALL.to_vec() } else { checks });
            }
            Record::Flushed {} => {
                self.last_state.take_if(|state| !matches!(state.cause, Cause::Abort(_)));
                self.is_flushed = self.last_state.is_none();
            }
            Record::Ended(state) => self.end(*state),
        }
    }

    /// A crash stands even if its handler aborts, and an abort even if the launcher then stops the rank.
    fn end(&mut self, state: LastState) {
        let is_telling = match (self.last_state.as_ref().map(|known| known.cause), state.cause) {
            (Some(Cause::Signal(_)), Cause::Abort(_) | Cause::Stopped(_)) | (Some(Cause::Abort(_)), _) => false,
            (_, Cause::Stopped(_)) => !self.is_flushed,
            _ => true,
        };
        if is_telling {
            (self.last_state, self.is_flushed) = (Some(state), false);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Place;

    /// `None` stands for a flush.
    fn cause_after(events: &[Option<Cause>]) -> Option<Cause> {
        let mut process = Process::default();
        for event in events {
            process.apply(event.map_or(Record::Flushed {}, |cause| {
                let (place, pending) = (Place::default(), Vec::new());
                Record::Ended(
                    LastState { cause, place, last_call: None, in_call: false, pending, pending_omitted: 0 }.into(),
                )
            }));
        }
        assert_eq!(process.is_flushed, process.last_state.is_none());
        process.last_state.map(|state| state.cause)
    }

    #[test]
    fn the_first_cause_of_death_stands_unless_it_was_survived() {
        let [crash, abort, stop] = [Cause::Signal(11), Cause::Abort(1), Cause::Stopped(15)].map(Some);
        assert_eq!(cause_after(&[crash, abort, stop]), crash);
        assert_eq!(cause_after(&[abort, None, stop]), abort);
        assert_eq!(cause_after(&[stop, None]), None);
        assert_eq!(cause_after(&[None, stop]), None);
        assert_eq!(cause_after(&[None, crash]), crash);
    }
}
