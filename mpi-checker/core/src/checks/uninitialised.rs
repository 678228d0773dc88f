//! `buffer-uninitialised`: a number that is sent still has the pattern that `--typeart-uninitialised` gave it.

use super::context::{Subject, WithHelp, origin};
use super::{CheckModule, Context};
use crate::calls::{Argument, Signature};
use crate::host::watch;
use crate::model::{Buffer, Change, Datatype, Use};
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Class, Element, Footprint, Run, Span};
use typeart_mpi_table::roles::{RequestAction, Role, Timing};
use typeart_mpi_table::transfers::Datatypes;
use typeart_report::{Check, Finding, Settings};
use typeart_rt_abi::races::UNSET_BYTE;

#[derive(Default)]
pub struct Uninitialised {
    /// By operation: the buffers that a persistent one sends.
    persistent: Vec<Vec<Sent>>,
}

/// An argument's name, and its datatype if it has only one.
type Sent = (&'static str, Option<Rc<Datatype>>);

pub struct Plan {
    /// That of a reduction, whose input is its other buffer if this is `MPI_IN_PLACE`.
    reduced: Option<Argument>,
    /// If this is `MPI_IN_PLACE`, a part of the other buffer is not sent.
    received: Option<Argument>,
}

impl CheckModule for Uninitialised {
    const FINDS: &[Check] = &[Check::BufferUninitialised];
    type Plan = Plan;

    fn plan(signature: &Signature, _: &Settings) -> Option<Plan> {
        let role = signature.semantics.role;
        let may_send = !signature.transfers.is_empty()
            || signature.new_request.is_some()
            || role == Role::Request(RequestAction::Start);
        (may_send && watch::has_unset_marks()).then(|| Plan {
            reduced: signature.op.and(signature.argument("sendbuf")),
            received: signature.argument("recvbuf"),
        })
    }

    fn before(&mut self, plan: &Plan, context: &Context) {
        if context.is_judged() && context.call.signature.semantics.timing != Timing::Persistent {
            for buffer in sent(plan, context) {
                let used = Use::new(buffer, &context.model.memory);
                check(context, context.subject(used.argument), &used, datatype(context, buffer));
            }
        }
        for (_, id, operation) in context.changes().filter(|(change, ..)| *change == Change::Started) {
            for (argument, datatype) in id.entry(&mut self.persistent) {
                let used = operation.uses.iter().find(|used| used.argument == *argument);
                used.and_then(|used| {
                    check(context, Subject { site: operation.site, argument }, used, datatype.as_ref())
                });
            }
        }
    }

    fn after(&mut self, plan: &Plan, context: &Context) {
        let is_new = |&(change, _, operation): &(_, _, &crate::model::Operation)| {
            change == Change::Posted && operation.is_persistent()
        };
        for (_, id, _) in context.changes().filter(is_new) {
            let buffers =
                sent(plan, context).map(|buffer| (buffer.argument.name(), datatype(context, buffer).cloned()));
            *id.entry(&mut self.persistent) = buffers.collect();
        }
    }
}

/// The program fills a partitioned buffer after the start.
fn sent<'a>(plan: &Plan, context: &'a Context) -> impl Iterator<Item = &'a Buffer> {
    let (call, signature) = (context.call, context.call.signature);
    let is_in_place =
        |buffer: Option<Argument>| buffer.is_some_and(|it| call.address(it) as i64 == context.model.constants.in_place);
    let is_replaced = signature.send.is_some_and(|it| call.integer(it.peer) != context.model.constants.proc_null)
        && signature.transfers.iter().all(|it| it.buffer == signature.arguments[0]);
    let (is_whole, is_in_place) = (
        signature.semantics.role != Role::Partitioned && !is_in_place(plan.received),
        is_in_place(plan.reduced) || is_replaced,
    );
    context.event.data().filter(move |buffer| is_whole && (buffer.verb == Verb::Reads || is_in_place))
}

fn datatype<'a>(context: &'a Context, buffer: &Buffer) -> Option<&'a Rc<Datatype>> {
    let transfer = context.call.signature.transfers.iter().find(|transfer| transfer.buffer == buffer.argument)?;
    let Datatypes::Single(argument) = transfer.datatypes else { return None };
    context.model.datatype_in(context.event, context.call.handle(argument))
}

fn check(context: &Context, subject: Subject, used: &Use, datatype: Option<&Rc<Datatype>>) -> Option<()> {
    let memory = used.readable()?;
    let run = match used.footprint.as_ref()? {
        Footprint::Sparse(run) => run.clone(),
        Footprint::Dense(span) => {
            let map = &datatype?.map;
            let run = map.times(span.length() / map.shape.as_ref()?.span().length().max(1))?;
            let shift = span.start - run.span().start;
            Some(run.shifted(shift)).filter(|run| run.span() == *span)?
        }
    };
    let mut found = None;
    let _ = for_each_row(&run, &mut |row, element| {
        found = first_unset(memory.bytes(row), element)
            .map(|index| (row.start + (index * usize::from(element.size)) as i64, element));
        if found.is_some() { Break(()) } else { Continue(()) }
    });
    let (address, element) = found?;
    let block =
        used.watches.iter().map(|watch| &watch.block).find(|it| (address as usize).wrapping_sub(it.base) < it.bytes)?;
    context.report(Check::BufferUninitialised, subject, Some(block), || {
        let message = format!("{} sends a number of {} that was never set", subject.site.name(), context.title(block));
        let posted = (context.event.site.name() != subject.site.name()).then(|| subject.posted());
        Finding {
            label: Some(format!(
                "argument `{}`: the first is the {} at byte {}",
                subject.argument,
                element.name,
                address as usize - block.base
            )),
            related: posted.into_iter().chain(origin(block)).collect(),
            ..Finding::new(Check::BufferUninitialised, message)
                .with_help("set every element first, or send only those that are set")
        }
    });
    Some(())
}

/// Visits the stretches of equal numbers. Bytes and characters never count, and short numbers match by chance.
fn for_each_row(run: &Run, visit: &mut dyn FnMut(Span, Element) -> ControlFlow<()>) -> ControlFlow<()> {
    match run.shape.uniform() {
        Some(element) if element.size < 4 || matches!(element.class, Class::WideCharacter) => Continue(()),
        Some(element) => Footprint::from(run.clone()).for_each_stretch(&mut |row| visit(row, element)),
        None => (0..run.count).try_for_each(|item| {
            let mut inner = run.shape.runs().iter();
            inner.try_for_each(|inner| for_each_row(&inner.clone().shifted(run.offset + item * run.stride), visit))
        }),
    }
}

fn first_unset(row: &[u8], element: Element) -> Option<usize> {
    let words = row.as_chunks::<4>().0;
    let is_pattern = |word: &[u8; 4]| *word == [UNSET_BYTE; 4];
    // Without an early way out, this first look is vectorised.
    words.iter().fold(false, |found, word| found | is_pattern(word)).then_some(())?;
    if element.size >= 8 {
        return words.chunks_exact(usize::from(element.size) / 4).position(|number| number[..2].iter().all(is_pattern));
    }
    // Among integers that look random, one in four billion has the pattern by chance, but hardly two in a row.
    let is_large = |word: &[u8; 4]| !is_pattern(word) && i32::from_ne_bytes(*word).unsigned_abs() >= 1 << 26;
    match element.class != Class::Real && words.iter().any(is_large) {
        true => words.windows(2).position(|pair| pair.iter().all(is_pattern)),
        false => words.iter().position(is_pattern),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_match_among_random_integers_is_chance() {
        const UNSET: u32 = u32::from_ne_bytes([UNSET_BYTE; 4]);
        let first = |words: &[u32], size| {
            let bytes: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
            first_unset(&bytes, Element { class: Class::Unsigned, size, name: "" })
        };
        assert_eq!(first(&[1, UNSET, 3], 4), Some(1));
        assert_eq!(first(&[0x9e37_79b9, UNSET, 3], 4), None);
        assert_eq!(first(&[0x9e37_79b9, UNSET, UNSET], 4), Some(1));
        assert_eq!(first(&[1, UNSET, UNSET, 2, UNSET, UNSET], 8), Some(2));
    }
}
