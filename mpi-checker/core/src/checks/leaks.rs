//! `leak` and `request-lost`: what is left when MPI ends.

use super::context::{Subject, WithHelp};
use super::{CheckModule, Context};
use crate::calls::{CallSite, Signature};
use crate::model::{Misuse, Operation};
use typeart_mpi_table::Handle as Kind;
use typeart_mpi_table::roles::{Lifecycle, RequestAction, Role};
use typeart_report::{Check, Finding, Settings, Severity};

#[derive(Default)]
pub struct Leaks;

impl CheckModule for Leaks {
    const FINDS: &[Check] = &[Check::Leak, Check::RequestLost];
    type Plan = ();

    fn plan(signature: &Signature, _: &Settings) -> Option<()> {
        use {Lifecycle::Finalize, Lifecycle::SessionFinalize, RequestAction::Free};
        matches!(signature.semantics.role, Role::Lifecycle(Finalize | SessionFinalize) | Role::Request(Free))
            .then_some(())
    }

    fn before(&mut self, _: &(), context: &Context) {
        for misuse in &context.event.misuses {
            if let &Misuse::FreedReceive(id) = misuse {
                report_freed_receive(context, &context.model.operations[id]);
            }
        }
    }

    /// Not earlier, because the attributes of `MPI_COMM_SELF` may free objects and complete requests during the call.
    fn after(&mut self, _: &(), context: &Context) {
        if !(context.event.has_ended_mpi && context.call.by_program) {
            return;
        }
        context.model.objects.owned().for_each(|(kind, made)| report_leak(context, kind, made));
        let requests = context.model.operations.iter().map(|(_, operation)| operation);
        for operation in requests.filter(|operation| operation.request.is_some() && operation.by_program) {
            match operation.is_active() {
                true => report_lost(context, operation),
                false => report_leak(context, Kind::Request, operation.site),
            }
        }
    }
}

fn report_leak(context: &Context, kind: Kind, made: CallSite) {
    let release = match kind {
        Kind::Datatype => "MPI_Type_free".to_owned(),
        Kind::File => "MPI_File_close".to_owned(),
        Kind::Session => "MPI_Session_finalize".to_owned(),
        _ => format!("{}_free", kind.type_name()),
    };
    let result = made.signature.new_request.or(made.signature.changed.last().map(|it| it.argument));
    Subject { site: made, argument: result.map_or("", |it| it.name()) }.fault(context.reporter, Check::Leak, || {
        let message = format!("the {} from {} is never freed", kind.type_name(), made.name());
        Finding::new(Check::Leak, message).with_help(format!("call {release} before MPI_Finalize"))
    });
}

fn report_lost(context: &Context, operation: &Operation) {
    let site = operation.started.unwrap_or(operation.site);
    let argument = site.signature.new_request.or(site.signature.requests).map_or("", |it| it.name());
    Subject { site, argument }.fault(context.reporter, Check::RequestLost, || {
        let help = "complete it with MPI_Wait or MPI_Test before its handle is overwritten and before MPI_Finalize";
        Finding::new(Check::RequestLost, format!("the request from {} is never completed", operation.site.name()))
            .with_help(help)
    });
}

/// The standard allows it, and advises never to do it.
fn report_freed_receive(context: &Context, operation: &Operation) {
    let posted = operation.uses.last().map(|used| Subject { site: operation.site, argument: used.argument }.posted());
    context.fault(Check::RequestLost, "request", || Finding {
        severity: Severity::Warning,
        related: posted.into_iter().collect(),
        ..Finding::new(
            Check::RequestLost,
            format!("the request from {} is freed, but never completed", operation.site.name()),
        )
        .with_help("complete it with MPI_Wait or MPI_Test; nothing else says when the data has arrived")
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn objects_and_inactive_requests_leak_and_active_requests_are_lost() {
        let (rank, mut freed) = (Rank::new(), 0);
        let data = rank.ints(2);
        call!(rank, MPI_Comm_dup(WORLD, &mut 0i64));
        call!(rank, MPI_Comm_dup(WORLD, &mut freed));
        call!(rank, MPI_Comm_free(&mut freed));
        call!(rank, MPI_Send_init(data, 1, INT, 1, 0, WORLD, &mut 0i64));
        call!(rank, MPI_Isend(data, 1, INT, 1, 0, WORLD, &mut 0i64));
        call!(rank, MPI_Finalize());
        rank.expect([
            "leak: the MPI_Comm from MPI_Comm_dup is never freed",
            "leak: the MPI_Request from MPI_Send_init is never freed",
            "request-lost: the request from MPI_Isend is never completed",
        ]);
    }

    #[test]
    fn freeing_a_pending_receive_is_doubtful_and_freeing_a_send_is_not() {
        let (rank, mut request) = (Rank::new(), 0);
        call!(rank, MPI_Isend(rank.ints(1), 1, INT, 1, 0, WORLD, &mut request));
        call!(rank, MPI_Request_free(&mut request));
        call!(rank, MPI_Irecv(rank.ints(1), 1, INT, 1, 0, WORLD, &mut request));
        call!(rank, MPI_Request_free(&mut request));
        call!(rank, MPI_Finalize());
        rank.expect(["request-lost: the request from MPI_Irecv is freed, but never completed"]);
    }
}
