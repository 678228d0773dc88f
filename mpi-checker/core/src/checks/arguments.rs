//! `invalid-argument` and `portability`: ranks, tags, counts and output pointers.
//!
//! The counts of buffers are judged with their buffers, since only there is it known whether they are significant.

use super::context::WithHelp;
use super::{CheckModule, Context};
use crate::calls::{Argument, Envelope, Signature};
use crate::model::LEAST_TAG_BOUND;
use rustc_hash::FxHashSet;
use typeart_mpi_table::{Integer, Intent, Kind};
use typeart_report::{Check, Finding, Settings};

#[derive(Default)]
pub struct Arguments {
    /// Whether the program has asked for `MPI_TAG_UB`, and so knows.
    knows_highest_tag: bool,
    /// The sites that have had their note about a high tag.
    noted: FxHashSet<usize>,
}

#[derive(Clone, Copy)]
pub enum Rule {
    Destination,
    Source,
    Root,
    Tag { peer: Argument, receives: bool },
    AtLeast(i64),
    EachNonNegative,
    Output,
    Status,
    Keyval,
    LockType,
}

fn rule(signature: &Signature, argument: Argument) -> Option<Rule> {
    let (parameter, is) = (argument.parameter, |other: Option<Argument>| other == Some(argument));
    let tag = |envelope: Option<Envelope>, receives| {
        Some(Rule::Tag { peer: envelope.filter(|it| it.tag == argument)?.peer, receives })
    };
    Some(match (parameter.name, parameter.kind, parameter.intent) {
        ("array_of_blocklengths", ..) => Rule::EachNonNegative,
        _ if parameter.c_only || parameter.leader_only || argument.is_array() => return None,
        (_, Kind::Status, Intent::Out) => Rule::Status,
        (_, Kind::Integer(_) | Kind::Logical | Kind::Handle(_) | Kind::BasePointer, Intent::Out | Intent::InOut) => {
            Rule::Output
        }
        _ if is(signature.send.map(|it| it.peer)) || is(signature.target) => Rule::Destination,
        _ if is(signature.receive.map(|it| it.peer)) => Rule::Source,
        _ if is(signature.root) => Rule::Root,
        (_, Kind::Integer(Integer::Tag), _) => return tag(signature.send, false).or(tag(signature.receive, true)),
        ("comm_keyval" | "keyval", ..) => Rule::Keyval,
        ("lock_type", ..) => Rule::LockType,
        ("disp_unit", ..) => Rule::AtLeast(1),
        ("partitions" | "target_count", ..) => Rule::AtLeast(0),
        ("count" | "incount" | "blocklength" | "n" | "ndims" | "nnodes", Kind::Integer(_), _)
        | ("size", Kind::Integer(Integer::Address), _)
            if signature.transfers.is_empty() =>
        {
            Rule::AtLeast(0)
        }
        _ => return None,
    })
}

impl CheckModule for Arguments {
    const FINDS: &[Check] = &[Check::InvalidArgument, Check::Portability];
    const JUDGES_ARGUMENTS_ALONE: bool = true;
    type Plan = Box<[(Argument, Rule)]>;

    fn plan(signature: &Signature, _: &Settings) -> Option<Self::Plan> {
        let rules = signature.arguments.iter().filter_map(|&argument| Some((argument, rule(signature, argument)?)));
        Some(rules.collect::<Self::Plan>()).filter(|rules| !rules.is_empty())
    }

    #[inline]
    fn before(&mut self, rules: &Self::Plan, context: &Context) {
        let call = context.call;
        let ranks = context.event.communicator.as_ref().map_or(0, |communicator| communicator.group.partners());
        for &(argument, rule) in rules {
            // The usual values pass here. Wildcards, other constants and faults need a closer look.
            let is_usual = match rule {
                Rule::Destination | Rule::Source | Rule::Root => (0..ranks.into()).contains(&call.integer(argument)),
                Rule::Tag { .. } => (0..=LEAST_TAG_BOUND).contains(&call.integer(argument)),
                Rule::AtLeast(least) => call.integer(argument) >= least,
                Rule::Output => call.address(argument) != 0,
                Rule::Status => call.address(argument) != 0 || context.model.constants.statuses_ignore == 0,
                Rule::EachNonNegative | Rule::Keyval | Rule::LockType => false,
            };
            if !is_usual && call.by_program && context.event.is_followed {
                self.check(context, argument, rule);
            }
        }
    }
}

impl Arguments {
    #[inline(never)]
    fn check(&mut self, context: &Context, argument: Argument, rule: Rule) -> Option<()> {
        let (call, constants) = (context.call, &context.model.constants);
        let value = call.integer(argument);
        let (value, allowed) = match rule {
            Rule::Destination | Rule::Source if value == constants.proc_null => return None,
            Rule::Source if value == constants.any_source => return None,
            Rule::Destination | Rule::Source | Rule::Root => {
                let group = context.event.communicator.as_ref()?.group;
                let is_role = matches!(rule, Rule::Root) && [constants.root, constants.proc_null].contains(&value);
                (!is_role || group.remote_size.is_none())
                    .then(|| (value, format!("a rank from 0 to {}", group.partners() - 1)))?
            }
            Rule::Tag { peer, .. } if call.integer(peer) == constants.proc_null => return None,
            Rule::Tag { receives: true, .. } if value == constants.any_tag => return None,
            Rule::Tag { .. } => {
                let highest = context.model.lifecycle.start.map_or(i64::MAX, |start| start.world.highest_tag);
                if (0..=highest).contains(&value)
                    && !self.knows_highest_tag
                    && !context.model.has_unseen_queries
                    && self.noted.insert(context.event.site.stack.site())
                {
                    note_high_tag(context, argument, value);
                }
                (!(0..=highest).contains(&value))
                    .then(|| (value, format!("a tag from 0 to MPI_TAG_UB, here {highest}")))?
            }
            Rule::Keyval => {
                self.knows_highest_tag |= value == constants.tag_ub;
                return None;
            }
            Rule::LockType if [constants.lock_exclusive, constants.lock_shared].contains(&value) => return None,
            Rule::LockType => (value, "MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED".to_owned()),
            Rule::AtLeast(least) => (value, format!("at least {least}")),
            Rule::EachNonNegative => {
                let entries = context.event.can_read(argument).then(|| call.values(argument))?;
                (entries.iter().find(|&entry| entry < 0)?, "at least 0".to_owned())
            }
            Rule::Output => return report_null(context, argument, "pass the address of a variable"),
            Rule::Status => return report_null(context, argument, "pass MPI_STATUS_IGNORE"),
        };
        context.fault(Check::InvalidArgument, argument.name(), || {
            let message =
                format!("{} is given {value} for `{}`, which must be {allowed}", call.name(), argument.name());
            Finding::new(Check::InvalidArgument, message)
        });
        Some(())
    }
}

#[cold]
fn note_high_tag(context: &Context, argument: Argument, tag: i64) {
    context.fault(Check::Portability, argument.name(), || {
        let message = format!(
            "{} is given the tag {tag}, but an MPI need take none above {LEAST_TAG_BOUND}",
            context.call.name()
        );
        Finding::new(Check::Portability, message).with_help("keep tags lower, or ask for the attribute MPI_TAG_UB")
    });
}

#[cold]
fn report_null(context: &Context, argument: Argument, help: &str) -> Option<()> {
    context.fault(Check::InvalidArgument, argument.name(), || {
        let message = format!("{} is given a null pointer for `{}`", context.call.name(), argument.name());
        Finding::new(Check::InvalidArgument, message).with_help(help)
    });
    Some(())
}

#[cfg(test)]
mod tests {
    use crate::testing::{ANY_SOURCE, ANY_TAG, INT, PROC_NULL, Rank, WORLD, call};

    #[test]
    fn wildcards_are_for_receives_only() {
        let rank = Rank::new();
        let data = rank.ints(1);
        call!(rank, MPI_Recv(data, 1, INT, ANY_SOURCE, ANY_TAG, WORLD, 0));
        call!(rank, MPI_Send(data, 1, INT, PROC_NULL, -5, WORLD));
        rank.expect([]);
        call!(rank, MPI_Send(data, 1, INT, ANY_SOURCE, ANY_TAG, WORLD));
        rank.expect([
            "invalid-argument: MPI_Send is given -1 for `dest`, which must be a rank from 0 to 3",
            "invalid-argument: MPI_Send is given -2 for `tag`",
        ]);
    }

    #[test]
    fn a_high_tag_gets_a_note_unless_the_program_knows_the_limit() {
        let rank = Rank::new();
        call!(rank, MPI_Send(0, 0, INT, 1, 32767, WORLD));
        call!(rank, MPI_Send(0, 0, INT, 1, 32768, WORLD));
        call!(rank, MPI_Comm_get_attr(WORLD, rank.constants().tag_ub, &mut 0, &mut 0));
        call!(rank, MPI_Send(0, 0, INT, 1, 32769, WORLD));
        rank.expect(["portability: MPI_Send is given the tag 32768"]);
    }

    #[test]
    fn results_need_a_place_and_block_lengths_a_sign() {
        let rank = Rank::new();
        call!(rank, MPI_Comm_rank(WORLD, 0));
        call!(rank, MPI_Type_indexed(2, &mut [1, -1], &mut [0, 1], INT, &mut 0i64));
        rank.expect([
            "invalid-argument: MPI_Comm_rank is given a null pointer for `rank`",
            "invalid-argument: MPI_Type_indexed is given -1 for `array_of_blocklengths`",
        ]);
    }

    #[test]
    fn what_counts_only_on_the_root_is_not_judged() {
        let rank = Rank::new();
        call!(rank, MPI_Comm_spawn_multiple(-1, 0, 0, 0, 0, 1, WORLD, &mut 0i64, 0));
        rank.expect([]);
    }
}
