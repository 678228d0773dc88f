//! `invalid-handle`: objects and requests that are null, were never set, have been freed or are not ready.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::model::{HandleFault, InvalidHandle, Misuse};
use typeart_mpi_table::{Handle as Kind, Kind as ParameterKind};
use typeart_report::{Check, Finding, Settings};

const SET_IT: &str = "set the handle on every path that reaches this call, if only to the null handle";

#[derive(Default)]
pub struct Handles;

impl CheckModule for Handles {
    const FINDS: &[Check] = &[Check::InvalidHandle];
    const JUDGES_ARGUMENTS_ALONE: bool = true;
    type Plan = ();

    fn plan(signature: &Signature, _: &Settings) -> Option<()> {
        signature.arguments.iter().any(|it| matches!(it.parameter.kind, ParameterKind::Handle(_))).then_some(())
    }

    #[inline]
    fn before(&mut self, plan: &(), context: &Context) {
        context.event.invalid.into_iter().for_each(|invalid| report_object(context, invalid));
        self.after(plan, context);
    }

    #[inline]
    fn after(&mut self, _: &(), context: &Context) {
        context
            .event
            .misuses
            .iter()
            .filter(|_| context.call.by_program)
            .for_each(|&misuse| report_request(context, misuse));
    }
}

#[cold]
fn report_object(context: &Context, InvalidHandle { argument, kind, fault }: InvalidHandle) {
    let name = kind.type_name();
    let (what, help, related) = match fault {
        HandleFault::Null => {
            (format!("a null {name}"), "pass a valid handle; freeing an object sets its handle to null", None)
        }
        HandleFault::NeverSet => (format!("an {name} that was never set, or was freed long ago,"), SET_IT, None),
        HandleFault::Freed(by) => {
            (format!("a freed {name}"), "free the object after its last use", Some(("freed", by)))
        }
        HandleFault::Uncommitted(made) => {
            (format!("an uncommitted {name}"), "call MPI_Type_commit first", Some(("made", made)))
        }
    };
    context.fault(Check::InvalidHandle, argument.name(), || {
        let message = format!("{} is given {what} for `{}`", context.call.name(), argument.name());
        Finding {
            related: related.map(|(happened, site)| site.related(happened)).into_iter().collect(),
            ..Finding::new(Check::InvalidHandle, message).with_help(help)
        }
    });
}

#[cold]
fn report_request(context: &Context, misuse: Misuse) {
    let Some(argument) = context.call.signature.requests else { return };
    let (fault, help, related) = match misuse {
        Misuse::Null => {
            return report_object(context, InvalidHandle { argument, kind: Kind::Request, fault: HandleFault::Null });
        }
        Misuse::Unknown => ("that was never set, or has ended long ago", SET_IT, None),
        Misuse::Ended(by) => (
            "that has ended",
            "completing a request sets its handle to null, but not the copies of that handle",
            Some((format!("ended by {}", by.name()), by)),
        ),
        Misuse::Active(started) => ("that is active", "complete it first", Some(("started".to_owned(), started))),
        Misuse::NotPersistent(posted) => (
            "that is not persistent",
            "only requests from the procedures that end in `_init` can be started",
            Some(("posted".to_owned(), posted)),
        ),
        Misuse::Twice => ("twice", "give each operation its own entry of the array", None),
        Misuse::FreedReceive(_) => return,
    };
    // A procedure that we do not see may have made the request, or been given its handle again.
    let needs_proof = matches!(misuse, Misuse::Unknown | Misuse::Ended(_));
    if needs_proof && !context.model.objects.sees_all(Kind::Request) {
        return;
    }
    let subject = context.subject(argument.name());
    context.later(move |unlocked| {
        if needs_proof && unlocked.library.has_unknown_procedures() {
            return;
        }
        subject.fault(unlocked.reporter, Check::InvalidHandle, || Finding {
            related: related.map(|(happened, site)| site.related(happened)).into_iter().collect(),
            ..Finding::new(Check::InvalidHandle, format!("{} is given a request {fault}", subject.site.name()))
                .with_help(help)
        });
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn a_request_stands_once_in_an_array() {
        let (rank, mut request) = (Rank::new(), 0);
        call!(rank, MPI_Irecv(rank.ints(1), 1, INT, 1, 0, WORLD, &mut request));
        call!(rank, MPI_Waitall(2, &mut [request; 2], 0));
        rank.expect(["invalid-handle: MPI_Waitall is given a request twice"]);
    }

    #[test]
    fn a_datatype_must_be_committed_and_not_yet_freed() {
        let (rank, mut pair) = (Rank::new(), 0);
        let data = rank.ints(2);
        call!(rank, MPI_Type_contiguous(2, INT, &mut pair));
        call!(rank, MPI_Bcast(data, 1, pair, 0, WORLD));
        rank.expect(["invalid-handle: MPI_Bcast is given an uncommitted MPI_Datatype for `buffer`"]);
        call!(rank, MPI_Type_commit(&mut pair));
        call!(rank, MPI_Bcast(data, 1, pair, 0, WORLD));
        call!(rank, MPI_Type_free(&mut { pair }));
        call!(rank, MPI_Bcast(data, 0, pair, 0, WORLD));
        rank.expect([]);
        call!(rank, MPI_Bcast(data, 1, pair, 0, WORLD));
        rank.expect(["invalid-handle: MPI_Bcast is given a freed MPI_Datatype"]);
    }

    #[test]
    fn a_handle_that_no_call_has_made_was_never_set_unless_an_unknown_procedure_may_have() {
        let rank = Rank::new();
        call!(rank, MPI_Barrier(0x7777_0000));
        call!(rank, MPI_Wait(&mut 0x7777_0000i64, 0));
        rank.expect([
            "invalid-handle: MPI_Barrier is given an MPI_Comm that was never set",
            "invalid-handle: MPI_Wait is given a request that was never set",
        ]);
        rank.library.use_unknown_procedures();
        call!(rank, MPI_Barrier(0x8888_0000i64));
        call!(rank, MPI_Wait(&mut 0x8888_0000i64, 0));
        rank.expect([]);
    }

    #[test]
    fn a_request_ends_once_and_only_a_persistent_one_starts() {
        let (rank, mut request) = (Rank::new(), 0);
        call!(rank, MPI_Ibarrier(WORLD, &mut request));
        call!(rank, MPI_Start(&mut request));
        rank.expect(["invalid-handle: MPI_Start is given a request that is not persistent"]);
        call!(rank, MPI_Wait(&mut { request }, 0));
        call!(rank, MPI_Wait(&mut request, 0));
        rank.expect(["invalid-handle: MPI_Wait is given a request that has ended"]);
    }
}
