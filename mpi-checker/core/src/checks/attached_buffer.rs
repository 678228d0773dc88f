//! `invalid-argument`: a buffered message fits the attached buffer. Libraries send short ones without it, until one is long.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::{Argument, Signature};
use typeart_mpi_table::roles::{Role, Semantics, SendMode, Timing};
use typeart_report::{Check, Finding, Settings, Severity};

#[derive(Default)]
pub struct AttachedBuffer;

impl CheckModule for AttachedBuffer {
    const FINDS: &[Check] = &[Check::InvalidArgument];
    /// The count.
    type Plan = Argument;

    fn plan(signature: &Signature, _: &Settings) -> Option<Argument> {
        // The buffer may be attached between a persistent request's making and its start.
        let Semantics { role, timing, .. } = signature.semantics;
        signature
            .argument("count")
            .filter(|_| role == Role::Message(SendMode::Buffered) && timing != Timing::Persistent)
    }

    #[inline(never)]
    fn before(&mut self, &count: &Argument, context: &Context) {
        judge(context.call.integer(count), context);
    }
}

fn judge(count: i64, context: &Context) -> Option<()> {
    let attached = &context.model.attached;
    let is_seen = context.model.lifecycle.start?.thread.is_some() && !attached.has_others && context.is_judged();
    let (_, datatype) = context.event.data().next().filter(|_| is_seen)?.datatype.as_ref()?;
    let (bytes, room) = (count.saturating_mul(datatype.signature().bytes as i64), attached.bytes.unwrap_or(0));
    (bytes.saturating_add(context.model.constants.bsend_overhead) > room).then_some(())?;
    context.fault(Check::InvalidArgument, "buf", || {
        let buffer =
            attached.bytes.map_or("no buffer is attached".to_owned(), |room| format!("the attached buffer has {room}"));
        let message = format!("{} needs {bytes} bytes and MPI_BSEND_OVERHEAD, but {buffer}", context.call.name());
        Finding {
            severity: if bytes > room { Severity::Error } else { Severity::Warning },
            ..Finding::new(Check::InvalidArgument, message)
        }
        .with_help("give MPI_Buffer_attach that much for each message that can be under way at once")
    });
    Some(())
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn a_message_needs_room_and_the_overhead() {
        let rank = Rank::new();
        let (data, bytes) = (rank.ints(9), 32 + rank.constants().bsend_overhead);
        call!(rank, MPI_Buffer_attach(rank.ints(1000), bytes));
        call!(rank, MPI_Bsend(data, 8, INT, 1, 0, WORLD));
        rank.expect([]);
        call!(rank, MPI_Bsend(data, 9, INT, 1, 0, WORLD));
        call!(rank, MPI_Buffer_detach(&mut 0, &mut 0));
        call!(rank, MPI_Bsend(data, 1, INT, 1, 0, WORLD));
        rank.expect([
            "invalid-argument: MPI_Bsend needs 36 bytes",
            "invalid-argument: MPI_Bsend needs 4 bytes and MPI_BSEND_OVERHEAD, but no",
        ]);
    }
}
