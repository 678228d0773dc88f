//! `buffer-overlap`: no byte that MPI may write belongs to any other buffer at that time.

mod index;

use super::context::{Subject, WithHelp};
use super::{CheckModule, Context};
use crate::calls::{CallSite, Signature};
use crate::model::{Buffer, Change, Event, Model, Operation, OperationId};
use index::{Entry, Index};
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Footprint, Overlaps, Shared, Span};
use typeart_mpi_table::roles::{Role, Timing};
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Overlap {
    pending: Index,
    overlaps: Overlaps,
}

/// A buffer that is about to be used.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    subject: Subject,
    verb: Verb,
    footprint: &'a Footprint,
}

/// The others touch only a part of their buffers, or have finer rules, which we do not model.
#[inline]
fn is_compared(signature: &Signature) -> bool {
    match signature.semantics.role {
        Role::Message(_) | Role::Access(_) => true,
        Role::Pack | Role::Attach | Role::Partitioned | Role::NewContext(_) => false,
        _ => signature.object.is_none_or(|object| object.kind != typeart_mpi_table::Handle::Win),
    }
}

#[inline]
fn entries(id: OperationId, operation: &Operation) -> impl Iterator<Item = (Entry, &Footprint)> {
    let uses = operation.uses.iter().enumerate();
    uses.filter_map(move |(position, used)| {
        Some((Entry { id, position: position as u8, writes: used.verb == Verb::Writes }, used.footprint.as_ref()?))
    })
}

impl CheckModule for Overlap {
    const FINDS: &[Check] = &[Check::BufferOverlap];
    /// Whether the call's own buffers are compared.
    type Plan = bool;

    fn plan(signature: &Signature, _: &Settings) -> Option<bool> {
        let has_buffers =
            !signature.transfers.is_empty() && (is_compared(signature) || signature.semantics.role == Role::Pack);
        (has_buffers || signature.may_change_operations()).then_some(has_buffers)
    }

    fn rests(_: &Context) -> bool {
        true
    }

    #[inline(always)]
    fn is_roused(&self, event: &Event, _: &Model) -> bool {
        let is_near = |it: &Buffer| {
            it.footprint.as_ref().is_some_and(|footprint| self.pending.may_overlap(footprint, it.verb == Verb::Writes))
        };
        !self.pending.is_empty() && event.buffers.iter().any(is_near)
    }

    #[inline]
    fn before(&mut self, &has_buffers: &bool, context: &Context) {
        if has_buffers {
            self.compare_call(context);
        }
    }

    /// The buffers of a call that posts an operation have been compared before it, and those of one that starts it have not.
    #[inline(always)]
    fn on_change(&mut self, (change, id, operation): (Change, OperationId, &Operation), context: &Context) {
        match change {
            Change::Started => self.compare_started(operation, context),
            Change::Holds if is_compared(operation.site.signature) => {
                entries(id, operation).for_each(|(entry, footprint)| self.pending.insert(entry, footprint))
            }
            Change::Released | Change::Dropped => {
                entries(id, operation).for_each(|(entry, it)| self.pending.remove(entry, it))
            }
            _ => {}
        }
    }
}

#[inline(always)]
fn candidates<'a>(context: &'a Context) -> impl Iterator<Item = Candidate<'a>> {
    context.event.buffers.iter().filter(|buffer| !buffer.has_error && !buffer.argument.is_array()).filter_map(
        |buffer| {
            let (subject, footprint) = (context.subject(buffer.argument.name()), buffer.footprint.as_ref()?);
            Some(Candidate { subject, verb: buffer.verb, footprint })
        },
    )
}

impl Overlap {
    #[inline(never)]
    fn compare_call(&mut self, context: &Context) {
        if context.call.signature.semantics.role == Role::Pack {
            return self.compare_packing(context);
        }
        for candidate in candidates(context) {
            if candidate.verb == Verb::Writes
                && !context.event.is_repeat
                && (context.event.buffers.len() > 1 || !candidate.footprint.is_plainly_single())
            {
                self.compare_within_call(context, candidate, candidates(context));
            }
            if context.call.signature.semantics.timing != Timing::Persistent {
                self.compare_with_pending(context, candidate);
            }
        }
    }

    /// Of the packed buffer, only the byte at the position is certainly touched.
    fn compare_packing(&mut self, context: &Context) {
        let Context { call, event, .. } = *context;
        let position = call.signature.argument("position").and_then(|position| call.value(position));
        let is_packed = |verb| (verb == Verb::Writes) == call.signature.argument("outsize").is_some();
        let has_data = event.buffers.iter().any(|it| !is_packed(it.verb) && it.footprint.is_some());
        for candidate in candidates(context).filter(|_| has_data) {
            let all = candidate.footprint.span();
            let next = position.filter(|it| (0..all.end - all.start).contains(it)).map(|it| all.start + it);
            let next = next.map(|start| Footprint::Dense(Span { start, end: start + 1 }));
            if let Some(footprint) = if is_packed(candidate.verb) { next.as_ref() } else { Some(candidate.footprint) } {
                self.compare_with_pending(context, Candidate { footprint, ..candidate });
            }
        }
    }

    #[inline(never)]
    fn compare_started(&mut self, operation: &Operation, context: &Context) {
        for used in operation.uses.iter().filter(|used| !used.is_dead && is_compared(operation.site.signature)) {
            let (subject, verb) = (Subject { site: operation.site, argument: used.argument }, used.verb);
            used.footprint
                .iter()
                .for_each(|footprint| self.compare_with_pending(context, Candidate { subject, verb, footprint }));
        }
    }

    #[inline]
    fn compare_within_call<'a>(
        &mut self,
        context: &Context,
        written: Candidate,
        all: impl Iterator<Item = Candidate<'a>>,
    ) {
        let (call, argument) = (context.call.name(), written.subject.argument);
        if is_shared(context, self.overlaps.within(written.footprint)) {
            report(
                context,
                written,
                format!("{call} writes some bytes of `{argument}` twice"),
                None,
                "make the blocks of a receive disjoint",
            );
        }
        // Libraries read the operands of an atomic before they write its result, and programs rely on that.
        let is_atomic = matches!(context.call.signature.semantics.role, Role::Access(_));
        for other in all.filter(|other| !is_atomic && !std::ptr::eq(other.footprint, written.footprint)) {
            if is_shared(context, self.overlaps.between(written.footprint, other.footprint)) {
                let message = format!("`{argument}` of {call} overlaps its `{}`", other.subject.argument);
                report(context, written, message, None, "use separate buffers, MPI_IN_PLACE or MPI_Sendrecv_replace");
            }
        }
    }

    #[inline]
    fn compare_with_pending(&mut self, context: &Context, candidate: Candidate) {
        let (model, overlaps) = (context.model, &mut self.overlaps);
        let clash = self.pending.find(candidate.footprint, candidate.verb == Verb::Writes, &mut |entry| {
            let used = &model.operations[entry.id].uses[usize::from(entry.position)];
            // Where the pending buffer has died, this one merely has its address.
            used.footprint
                .as_ref()
                .is_some_and(|pending| is_shared(context, overlaps.between(candidate.footprint, pending)))
                && !used.is_dead
                && used.death(&model.memory).is_none()
        });
        if let Some(pending) = clash.map(|entry| model.operations[entry.id].site) {
            let Candidate { subject: Subject { site, argument }, verb, .. } = candidate;
            let message =
                format!("{} {} bytes of `{argument}` that a pending {} uses", site.name(), verb.word(), pending.name());
            report(
                context,
                candidate,
                message,
                Some(pending),
                "complete that operation first, or give each its own buffer",
            );
        }
    }
}

#[inline]
fn is_shared(context: &Context, shared: Shared) -> bool {
    if shared.is_err() {
        context.reporter.stand_down(&[Check::BufferOverlap], "a datatype has too many gaps to compare it with others");
    }
    matches!(shared, Ok(Some(_)))
}

#[cold]
fn report(
    context: &Context,
    Candidate { subject, footprint, .. }: Candidate,
    message: String,
    pending: Option<CallSite>,
    help: &str,
) {
    let site = context.event.site;
    subject.report(context.reporter, subject.key(Check::BufferOverlap, site, None).with(help), site, || {
        let block = context.model.memory.allocations.lookup(footprint.span().start as usize);
        Finding {
            label: block.map(|block| format!("argument `{}`: {}", subject.argument, context.title(&block))),
            related: pending
                .map(|pending| pending.related(format!("the {} was posted", pending.name())))
                .into_iter()
                .collect(),
            ..Finding::new(Check::BufferOverlap, message).with_help(help)
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WORLD, call};

    #[test]
    fn sends_may_share_bytes_with_each_other_but_not_with_a_receive() {
        let (rank, mut requests) = (Rank::new(), [0i64; 2]);
        let data = rank.ints(4);
        requests.iter_mut().for_each(|request| call!(rank, MPI_Isend(data, 2, INT, 1, 0, WORLD, request)));
        call!(rank, MPI_Recv(data + 8, 2, INT, 1, 0, WORLD, 0));
        rank.expect([]);
        call!(rank, MPI_Recv(data + 4, 2, INT, 1, 0, WORLD, 0));
        rank.expect(["buffer-overlap: MPI_Recv writes bytes of `buf` that a pending MPI_Isend uses"]);
        call!(rank, MPI_Waitall(2, &mut requests, 0));
        call!(rank, MPI_Recv(data + 4, 2, INT, 1, 0, WORLD, 0));
        call!(rank, MPI_Sendrecv(data, 2, INT, 1, 0, data + 4, 2, INT, 1, 0, WORLD, 0));
        rank.expect(["buffer-overlap: `recvbuf` of MPI_Sendrecv overlaps its `sendbuf`"]);
    }

    #[test]
    fn a_packed_buffer_is_touched_at_its_position() {
        let rank = Rank::new();
        let (packed, data) = (rank.ints(8), rank.ints(4));
        call!(rank, MPI_Irecv(packed + 16, 4, INT, 1, 0, WORLD, &mut 0i64));
        call!(rank, MPI_Pack(data, 4, INT, packed, 32, &mut 0i64, WORLD));
        call!(rank, MPI_Unpack(packed, 32, &mut 16i64, data, 0, INT, WORLD));
        rank.expect([]);
        call!(rank, MPI_Unpack(packed, 32, &mut 16i64, data, 4, INT, WORLD));
        rank.expect(["buffer-overlap: MPI_Unpack reads bytes of `inbuf` that a pending MPI_Irecv uses"]);
        call!(rank, MPI_Unpack(data, 16, &mut 0i64, packed + 12, 2, INT, WORLD));
        rank.expect(["buffer-overlap: MPI_Unpack writes bytes of `outbuf`"]);
    }

    #[test]
    fn two_gets_of_one_epoch_need_two_buffers() {
        let rank = Rank::new();
        let (window, data) = (rank.window(4), rank.ints(1));
        for _ in 0..2 {
            call!(rank, MPI_Win_fence(0, window));
            call!(rank, MPI_Get(data, 1, INT, 1, 0, 1, INT, window));
        }
        rank.expect([]);
        call!(rank, MPI_Get(data, 1, INT, 2, 0, 1, INT, window));
        rank.expect(["buffer-overlap: MPI_Get writes bytes of `origin_addr` that a pending MPI_Get uses"]);
    }

    #[test]
    fn many_interleaved_columns_are_told_apart() {
        const COLUMNS: usize = 100;
        let (rank, mut column) = (Rank::new(), 0);
        let matrix = rank.ints(3 * COLUMNS);
        call!(rank, MPI_Type_vector(3, 1, COLUMNS, INT, &mut column));
        call!(rank, MPI_Type_commit(&mut column));
        (1..COLUMNS).for_each(|index| call!(rank, MPI_Irecv(matrix + 4 * index, 1, column, 1, 0, WORLD, &mut 0i64)));
        call!(rank, MPI_Send(matrix + 4 * COLUMNS, 1, INT, 1, 0, WORLD));
        call!(rank, MPI_Send(matrix, 1, column, 1, 0, WORLD));
        rank.expect([]);
        call!(rank, MPI_Send(matrix + 4 * (COLUMNS + 70), 1, INT, 1, 0, WORLD));
        call!(rank, MPI_Send(matrix + 4 * 99, 1, column, 1, 0, WORLD));
        rank.expect(["buffer-overlap: MPI_Send reads", "buffer-overlap: MPI_Send reads"]);
    }
}
