//! `rma-epoch`: when a window may be accessed, and how its synchronisation calls pair up.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::model::EpochFault;
use typeart_mpi_table::roles::Role;
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Epochs;

impl CheckModule for Epochs {
    const FINDS: &[Check] = &[Check::RmaEpoch];
    type Plan = ();

    fn plan(signature: &Signature, _: &Settings) -> Option<()> {
        matches!(signature.semantics.role, Role::Access(_) | Role::Synchronise(_)).then_some(())
    }

    fn before(&mut self, _: &(), context: &Context) {
        let Some((fault, made)) = context.event.epoch_fault.filter(|_| context.is_judged()) else { return };
        context.fault(Check::RmaEpoch, "win", || Finding {
            related: vec![made.related("the window was made")],
            ..Finding::new(Check::RmaEpoch, format!("{} {}", context.call.name(), words(fault))).with_help(
                "open an epoch with MPI_Win_fence, MPI_Win_lock or MPI_Win_start, and close it before the next",
            )
        });
    }
}

/// Worded to follow the name of the call.
fn words(fault: EpochFault) -> &'static str {
    match fault {
        EpochFault::NoLockOnTarget => "needs a lock on its target",
        EpochFault::NoLock => "needs a lock",
        EpochFault::NoEpoch => "is outside an access epoch",
        EpochFault::FalseNoPrecede => "asserts MPI_MODE_NOPRECEDE, but has accesses to complete",
        EpochFault::BeforeFence => "comes before the fence that completes earlier accesses",
        EpochFault::DuringAccess => "comes between MPI_Win_start and MPI_Win_complete",
        EpochFault::DuringExposure => "comes between MPI_Win_post and MPI_Win_wait",
        EpochFault::WhileLocked => "comes while the window is locked",
        EpochFault::LockedAlready => "locks a target that is locked already",
        EpochFault::UnlockWithoutLock => "has no MPI_Win_lock on that target",
        EpochFault::UnlockWithoutLockAll => "has no MPI_Win_lock_all",
        EpochFault::NoStart => "has no MPI_Win_start",
        EpochFault::NoPost => "has no MPI_Win_post",
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, PROC_NULL, Rank, call};

    #[test]
    fn an_access_needs_an_epoch_unless_it_has_no_target() {
        let rank = Rank::new();
        let (window, data) = (rank.window(4), rank.ints(1));
        call!(rank, MPI_Put(data, 1, INT, PROC_NULL, 0, 1, INT, window));
        call!(rank, MPI_Win_lock_all(0, window));
        call!(rank, MPI_Put(data, 1, INT, 1, 0, 1, INT, window));
        call!(rank, MPI_Win_unlock_all(window));
        rank.expect([]);
        call!(rank, MPI_Put(data, 1, INT, 1, 0, 1, INT, window));
        call!(rank, MPI_Win_unlock(1, window));
        rank.expect(["rma-epoch: MPI_Put is outside an access epoch", "rma-epoch: MPI_Win_unlock has no MPI_Win_lock"]);
    }
}
