//! `buffer-type`, `buffer-overflow` and their kin: does each buffer of a call fit the memory that it lies in?

use super::context::{self, WithHelp};
use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::model::{Buffer, Problem, Source};
use typeart_mpi_shapes::explain::{self, Access, Verb};
use typeart_report::{Check, Finding, Settings, Severity};
use typeart_rt_abi::Block;

#[derive(Default)]
pub struct Buffers;

impl CheckModule for Buffers {
    const FINDS: &[Check] = Check::ALL;
    type Plan = ();

    fn plan(signature: &Signature, _: &Settings) -> Option<()> {
        (!signature.transfers.is_empty() || !signature.arrays.is_empty()).then_some(())
    }

    /// Dispatch counts the buffers of such a repeat as this call has.
    fn rests(context: &Context) -> bool {
        context.event.buffers.iter().all(|buffer| buffer.problems.is_empty() && !buffer.is_untracked)
    }

    #[inline]
    fn before(&mut self, _: &(), context: &Context) {
        let counts = context.reporter.counts;
        for buffer in context.event.buffers.iter().filter(|_| context.call.by_program) {
            buffer.problems.iter().for_each(|problem| report(context, buffer, problem));
            counts.checked.add(buffer.footprint.is_some().into());
            if buffer.is_untracked {
                counts.untracked.add(1);
                context.reporter.sink.untracked(context.event.site.stack.site(), context.call.name());
            } else if buffer.is_raw {
                counts.raw.add(1);
            }
            match buffer.source {
                Source::Wrappers => {}
                Source::DebugInfo if buffer.is_raw && !buffer.is_untracked => counts.size_only.add(1),
                Source::DebugInfo => counts.from_debug_info.add((!buffer.is_untracked).into()),
                Source::Nobody { has_debug_info } => {
                    let is_size_only = buffer.home.is_some() && !buffer.is_untracked;
                    counts.size_only.add(is_size_only.into());
                    counts.without_debug_info.add((!has_debug_info && (is_size_only || buffer.is_untracked)).into());
                }
            }
            if buffer.verb == Verb::Writes {
                buffer
                    .blocks()
                    .find(|block| block.description.constant)
                    .into_iter()
                    .for_each(|block| report_constant(context, buffer, block));
            }
        }
    }
}

#[cold]
fn report(context: &Context, buffer: &Buffer, problem: &Problem) {
    let (call, argument, verb) = (context.call.name(), buffer.argument.name(), buffer.verb);
    let subject = context.subject(argument);
    match problem {
        Problem::UnknownDatatype => {
            context
                .reporter
                .stand_down(&[Check::BufferType, Check::BufferOverflow], "a datatype's constructor is not modelled");
        }
        Problem::NegativeCount(count) => context.fault(Check::InvalidArgument, argument, || {
            Finding::new(Check::InvalidArgument, format!("{call} is given the negative count {count} for `{argument}`"))
                .with_help("a count that has overflowed is often negative; --typeart-overflow finds where")
        }),
        Problem::Null => context.fault(Check::BufferNull, argument, || Finding {
            label: Some(format!("argument `{argument}` is {:#x}", buffer.address)),
            ..Finding::new(Check::BufferNull, format!("{call} {} `{argument}`, which is null", verb.word()))
                .with_help("allocate the buffer, or pass a count of 0; MPI_BOTTOM needs a datatype of addresses")
        }),
        Problem::Dead(death) => context.report(Check::BufferLifetime, subject, Some(&death.block), || {
            let headline = |what: &str, happened: &str| format!("{call} {} {what} after it {happened}", verb.word());
            Finding { label: Some(format!("argument `{argument}`")), ..context.death_finding(death, headline) }
        }),
        Problem::PastSection(bytes) => context.fault(Check::BufferOverflow, argument, || {
            let array = buffer.home.map(|home| format!(" of {}", context.title(&home))).unwrap_or_default();
            let message = format!("{call} {} past the end of the array section `{argument}`", verb.word());
            Finding {
                severity: Severity::Warning,
                label: Some(format!("argument `{argument}`: {bytes} bytes{array}")),
                ..Finding::new(Check::BufferOverflow, message).with_help(
                    "check the count; to go on through the array, pass the first element instead of a section",
                )
            }
        }),
        Problem::Clash { block, clash, run, datatype, extent } => {
            let key = subject.key(clash.check(), subject.site, Some(block)).with((clash.fit as u8, clash.element.name));
            subject.report(context.reporter, key, subject.site, || {
                let access = Access { call, argument, verb, datatype: &datatype.map, run, extent: *extent };
                let mut finding = context.model.memory.with_allocation(block, |it| explain::finding(it, access, clash));
                finding.notes.extend(block.description.residence.name().map(|it| format!("the buffer lies in {it}")));
                Finding { related: context::origin(block).into_iter().collect(), ..finding }
            });
        }
    }
}

#[cold]
fn report_constant(context: &Context, buffer: &Buffer, block: &Block) {
    let argument = buffer.argument.name();
    context.report(Check::BufferConst, context.subject(argument), Some(block), || {
        let title = context.title(block);
        Finding {
            label: Some(format!("argument `{argument}`: {title}")),
            related: context::origin(block).into_iter().collect(),
            ..Finding::new(Check::BufferConst, format!("{} writes into the constant {title}", context.call.name()))
                .with_help("receive into a variable that is not constant")
        }
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::{FLOAT, INT, Rank, WORLD, call};

    #[test]
    fn a_remembered_match_does_not_vouch_for_a_larger_count_or_another_datatype() {
        let rank = Rank::new();
        let data = rank.ints(4);
        [2, 4, 3].into_iter().for_each(|count| call!(rank, MPI_Send(data, count, INT, 1, 0, WORLD)));
        rank.expect([]);
        call!(rank, MPI_Send(data, 5, INT, 1, 0, WORLD));
        call!(rank, MPI_Send(data, 1, FLOAT, 1, 0, WORLD));
        rank.expect(["buffer-overflow: MPI_Send reads 5 x MPI_INT", "buffer-type: MPI_Send reads `int` as MPI_FLOAT"]);
    }

    #[test]
    fn only_the_root_needs_room_for_all() {
        let rank = Rank::new();
        call!(rank, MPI_Gather(rank.ints(1), 1, INT, 0, 1, INT, 1, WORLD));
        rank.expect([]);
        call!(rank, MPI_Gather(rank.ints(1), 1, INT, rank.ints(3), 1, INT, 0, WORLD));
        rank.expect(["buffer-overflow: MPI_Gather writes"]);
    }

    #[test]
    fn an_array_of_counts_that_is_too_short_is_not_read() {
        let rank = Rank::new();
        call!(rank, MPI_Gatherv(rank.ints(1), 1, INT, 0, rank.ints(3), rank.ints(4), INT, 0, WORLD));
        rank.expect(["buffer-overflow: MPI_Gatherv reads"]);
    }

    #[test]
    fn data_needs_live_memory_and_a_count_that_is_not_negative() {
        let rank = Rank::new();
        let data = rank.ints(1);
        call!(rank, MPI_Send(0, 0, INT, 1, 0, WORLD));
        call!(rank, MPI_Send(0, 1, INT, 1, 0, WORLD));
        call!(rank, MPI_Send(data, -1, INT, 1, 0, WORLD));
        rank.free(data);
        call!(rank, MPI_Send(data, 1, INT, 1, 0, WORLD));
        rank.expect(["buffer-null", "invalid-argument: MPI_Send is given the negative count -1", "buffer-lifetime"]);
    }
}
