//! `rma-range`: an access lies inside the target's window.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::{Argument, Signature};
use typeart_mpi_shapes::Span;
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct WindowRange;

/// The part of the target's window that a call accesses.
pub struct Target {
    rank: Argument,
    displacement: Argument,
    datatype: Argument,
    count: Option<Argument>,
}

impl CheckModule for WindowRange {
    const FINDS: &[Check] = &[Check::RmaRange];
    type Plan = Target;

    fn plan(signature: &Signature, _: &Settings) -> Option<Target> {
        Some(Target {
            rank: signature.target?,
            displacement: signature.argument("target_disp")?,
            datatype: signature.any_argument(&["target_datatype", "datatype"])?,
            count: signature.argument("target_count"),
        })
    }

    fn before(&mut self, target: &Target, context: &Context) {
        check(target, context);
    }
}

fn check(target: &Target, context: &Context) -> Option<()> {
    let (call, model) = (context.call, context.model);
    let ranks = context.event.communicator.as_ref().filter(|_| context.is_judged())?.group.size;
    let rank = u32::try_from(call.integer(target.rank)).ok().filter(|&rank| rank < ranks)?;
    let window = model.windows.of(call)?;
    let ([size, unit], is_exact) = window.extents.of(rank as usize)?;
    let count = target.count.map_or(1, |count| call.integer(count));
    let span = model.datatype_in(context.event, call.handle(target.datatype))?.footprint(0, count)?.span();
    let span = span.shifted(call.integer(target.displacement).saturating_mul(unit));
    (!Span::sized(0, size).contains(span)).then_some(())?;
    context.fault(Check::RmaRange, target.displacement.name(), || {
        let (name, first, last, most) = (call.name(), span.start, span.end - 1, if is_exact { "" } else { "at most " });
        let message =
            format!("{name} accesses bytes {first} to {last} of a window of {most}{size} bytes on its target {rank}");
        let help = format!(
            "the displacement counts units of {unit} bytes, as the target chose, and the window's size is in bytes"
        );
        Finding {
            related: vec![window.made.related("the window was made")],
            ..Finding::new(Check::RmaRange, message).with_help(help)
        }
    });
    Some(())
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, call};

    #[test]
    fn the_displacement_counts_the_targets_units() {
        let rank = Rank::new();
        let (window, data) = (rank.window(4), rank.ints(2));
        call!(rank, MPI_Win_fence(0, window));
        call!(rank, MPI_Put(data, 2, INT, 1, 2, 2, INT, window));
        rank.expect([]);
        call!(rank, MPI_Put(data, 2, INT, 1, 3, 2, INT, window));
        rank.expect(["rma-range: MPI_Put accesses bytes 12 to 19 of a window of 16 bytes on its target 1"]);
    }
}
