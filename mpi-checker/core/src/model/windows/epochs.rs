//! The epochs that are open on one window of this rank.

use rustc_hash::FxHashMap;
use std::rc::Rc;
use typeart_mpi_protocol::{EpochCounts, Rank};

#[derive(Default)]
pub struct Epochs {
    fenced: bool,
    /// Whether there has been an access that only the next fence completes.
    awaits_fence: bool,
    /// The groups of `MPI_Win_start` and `MPI_Win_post`, while their epochs are open. Empty if they are not known.
    pub started: Option<Rc<[Rank]>>,
    pub posted: Option<Rc<[Rank]>>,
    /// By target, or for all. The value says whether it is exclusive, unless the program has promised that it is free.
    pub locks: FxHashMap<Option<i64>, Option<bool>>,
    /// For each rank that has been in one of those groups.
    pub counts: FxHashMap<Rank, EpochCounts>,
}

/// A call on the window. A target of `None` stands for all.
#[derive(Clone, Debug)]
pub enum Step {
    Access { target: i64, needs_lock: bool },
    Fence { completes: bool, opens: bool },
    Lock(Option<i64>, Option<bool>),
    Unlock(Option<i64>),
    Flush(Option<i64>),
    Start(Option<Rc<[Rank]>>),
    Complete,
    Post(Option<Rc<[Rank]>>),
    Wait,
    Free,
}

/// Why a step is out of order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochFault {
    NoLockOnTarget,
    NoLock,
    NoEpoch,
    FalseNoPrecede,
    BeforeFence,
    DuringAccess,
    DuringExposure,
    WhileLocked,
    LockedAlready,
    UnlockWithoutLock,
    UnlockWithoutLockAll,
    NoStart,
    NoPost,
}

impl Epochs {
    /// Whether the last fence may have opened an epoch.
    pub fn is_fenced(&self) -> bool {
        self.fenced
    }

    fn holds(&self, target: i64) -> bool {
        self.locks.contains_key(&None) || self.locks.contains_key(&Some(target))
    }

    pub(super) fn fault(&self, step: &Step) -> Option<EpochFault> {
        use Step::{Access, Complete, Fence, Flush, Free, Lock, Post, Start, Unlock, Wait};
        let (started, posted, has_locks) = (self.started.is_some(), self.posted.is_some(), !self.locks.is_empty());
        Some(match *step {
            Access { target, .. } if self.holds(target) => return None,
            Access { needs_lock: true, .. } => EpochFault::NoLockOnTarget,
            Access { .. } if !started && !self.fenced => EpochFault::NoEpoch,
            Fence { completes: false, .. } if self.awaits_fence => EpochFault::FalseNoPrecede,
            Lock(..) | Start(_) | Free if self.awaits_fence => EpochFault::BeforeFence,
            Fence { .. } | Lock(..) | Start(_) | Free if started => EpochFault::DuringAccess,
            Fence { .. } | Post(_) | Free if posted => EpochFault::DuringExposure,
            Fence { .. } | Lock(None, _) | Start(_) | Free if has_locks => EpochFault::WhileLocked,
            Lock(Some(target), _) if self.holds(target) => EpochFault::LockedAlready,
            Unlock(target @ Some(_)) if !self.locks.contains_key(&target) => EpochFault::UnlockWithoutLock,
            Unlock(None) if !self.locks.contains_key(&None) => EpochFault::UnlockWithoutLockAll,
            Flush(Some(target)) if !self.holds(target) => EpochFault::NoLockOnTarget,
            Flush(None) if !has_locks => EpochFault::NoLock,
            Complete if !started => EpochFault::NoStart,
            Wait if !posted => EpochFault::NoPost,
            _ => return None,
        })
    }

    /// An epoch is open from the start of the call that opens it.
    pub(super) fn begin(&mut self, step: &Step) {
        match step {
            &Step::Access { target, .. } => {
                self.awaits_fence |= self.fenced && self.started.is_none() && !self.holds(target)
            }
            &Step::Fence { opens, .. } => (self.fenced, self.awaits_fence) = (opens, false),
            &Step::Lock(target, is_exclusive) => drop(self.locks.insert(target, is_exclusive)),
            Step::Start(group) => self.started = Some(group.clone().unwrap_or_default()),
            Step::Post(group) => {
                let origins = self.posted.insert(group.clone().unwrap_or_default());
                origins.iter().for_each(|&origin| self.counts.entry(origin).or_default().posts += 1);
            }
            Step::Complete => {
                let targets = self.started.iter().flat_map(|targets| targets.iter());
                targets.for_each(|&target| self.counts.entry(target).or_default().completes += 1);
            }
            Step::Unlock(_) | Step::Flush(_) | Step::Wait | Step::Free => {}
        }
    }

    /// And until the end of the call that closes it.
    pub(super) fn finish(&mut self, step: &Step) {
        match step {
            Step::Unlock(target) => drop(self.locks.remove(target)),
            Step::Complete => self.started = None,
            Step::Wait => self.posted = None,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Step::{Access, Complete, Fence, Flush, Free, Lock, Post, Start, Unlock, Wait};
    use super::*;

    const FENCE: Step = Fence { completes: true, opens: true };
    const PUT: Step = Access { target: 1, needs_lock: false };

    /// The position of the first step that is out of order.
    fn first_fault(steps: &[Step]) -> Option<usize> {
        let mut epochs = Epochs::default();
        steps.iter().position(|step| {
            let fault = epochs.fault(step);
            epochs.begin(step);
            epochs.finish(step);
            fault.is_some()
        })
    }

    #[test]
    fn the_three_kinds_of_epoch_may_follow_each_other() {
        let locks = [Lock(Some(0), None), Lock(Some(1), None), PUT, Flush(None), Unlock(Some(1)), Unlock(Some(0))];
        let steps = [&[FENCE, PUT, FENCE][..], &locks, &[Post(None), Start(None), PUT, Complete, Wait, Free]].concat();
        assert_eq!(first_fault(&steps), None);
    }

    #[test]
    fn the_last_step_of_each_sequence_is_out_of_order() {
        let sequences: [&[Step]; 8] = [
            &[PUT],
            &[Fence { completes: true, opens: false }, PUT],
            &[FENCE, PUT, Free],
            &[FENCE, PUT, Lock(Some(1), None)],
            &[FENCE, PUT, Fence { completes: false, opens: true }],
            &[Lock(Some(0), None), PUT],
            &[Lock(None, None), Unlock(Some(1))],
            &[Post(None), Wait, Wait],
        ];
        for steps in sequences {
            assert_eq!(first_fault(steps), Some(steps.len() - 1), "{steps:?}");
        }
    }
}
