//! `invalid-argument`: ranks, tags, counts and output pointers.
//!
//! The counts of buffers are judged with their buffers, since only there is it known whether they are significant.

use crate::Group;
use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::findings::{Subject, WithHelp};
use std::ops::ControlFlow::{self, Continue};
use typeart_mpi_table::{Integer, Intent, Kind};
use typeart_report::{Check, Finding};

/// The standard's lower limit for `MPI_TAG_UB`.
const LEAST_TAG_BOUND: i64 = 32767;

#[derive(Clone, Copy)]
enum Rule {
    Destination,
    Source,
    Root,
    Tag { peer: Argument, receives: bool },
    AtLeast(i64),
    EachNonNegative { length: Argument },
    Output,
    Status,
}

struct Rules {
    rules: Vec<(Argument, Rule)>,
    comm: Option<Argument>,
}

pub fn plan(signature: &Signature, steps: &mut Steps) {
    let rules: Vec<_> =
        signature.arguments.iter().filter_map(|&argument| Some((argument, rule(signature, argument)?))).collect();
    if !rules.is_empty() && crate::is_selected(&[Check::InvalidArgument]) {
        let has_ranks = rules.iter().any(|(_, rule)| matches!(rule, Rule::Destination | Rule::Source | Rule::Root));
        steps.push(Box::new(Rules { rules, comm: signature.argument("comm").filter(|_| has_ranks) }));
    }
}

fn rule(signature: &Signature, argument: Argument) -> Option<Rule> {
    let parameter = argument.parameter;
    let has_buffers = signature.procedure.transfers().is_some();
    let tag = |peer, receives| Some(Rule::Tag { peer: signature.argument(peer)?, receives });
    if let [length] = parameter.extents[..] {
        return Some(Rule::EachNonNegative { length: signature.argument(length)? })
            .filter(|_| parameter.name == "array_of_blocklengths");
    }
    match (parameter.name, parameter.kind, parameter.intent) {
        _ if parameter.c_only || !parameter.extents.is_empty() => None,
        (_, Kind::Status, Intent::Out) => Some(Rule::Status),
        (_, Kind::Integer(_) | Kind::Logical | Kind::Handle(_) | Kind::BasePointer, Intent::Out | Intent::InOut) => {
            Some(Rule::Output)
        }
        ("dest", ..) => Some(Rule::Destination),
        ("source", ..) => Some(Rule::Source),
        ("root", ..) => Some(Rule::Root),
        ("tag", ..) => tag("dest", false).or_else(|| tag("source", true)),
        ("sendtag", ..) => tag("dest", false),
        ("recvtag", ..) => tag("source", true),
        ("disp_unit", ..) => Some(Rule::AtLeast(1)),
        ("partitions" | "target_count", ..) => Some(Rule::AtLeast(0)),
        ("count" | "incount" | "blocklength" | "n" | "ndims" | "nnodes", Kind::Integer(_), _)
        | ("size", Kind::Integer(Integer::Address), _)
            if !has_buffers =>
        {
            Some(Rule::AtLeast(0))
        }
        _ => None,
    }
}

impl Step for Rules {
    fn before(&self, checker: &Checker, call: &Call, _: &mut Notes) -> ControlFlow<()> {
        let ranks = checker
            .group(call, self.comm.filter(|_| call.by_program))
            .map_or(0, |group| group.remote_size.unwrap_or(group.size));
        for &(argument, rule) in &self.rules {
            // The values that pass at a glance. Wildcards, other constants and faults need a closer look.
            let usual = match rule {
                Rule::Destination | Rule::Source | Rule::Root => 0..ranks as i64,
                Rule::Tag { .. } => 0..LEAST_TAG_BOUND + 1,
                Rule::AtLeast(least) => least..i64::MAX,
                Rule::Output | Rule::Status if call.address(argument) != 0 => continue,
                Rule::Status if checker.constants.statuses_ignore == 0 => continue,
                Rule::Output | Rule::Status | Rule::EachNonNegative { .. } => 0..0,
            };
            if !usual.contains(&call.integer(argument)) && call.by_program {
                self.check(checker, call, argument, rule);
            }
        }
        Continue(())
    }

    fn only_judges(&self) -> bool {
        true
    }
}

impl Rules {
    #[inline(never)]
    fn check(&self, checker: &Checker, call: &Call, argument: Argument, rule: Rule) -> Option<()> {
        let (constants, value) = (&checker.constants, call.integer(argument));
        let out_of_range =
            |value, allowed: &dyn Fn() -> String| checker.report_range(call.subject(argument.name()), value, allowed);
        match rule {
            Rule::Destination | Rule::Source if value == constants.proc_null => {}
            Rule::Source if value == constants.any_source => {}
            Rule::Destination | Rule::Source | Rule::Root => {
                let Group { size, remote_size, .. } = checker.group(call, self.comm)?;
                let is_role = matches!(rule, Rule::Root)
                    && remote_size.is_some()
                    && [constants.root, constants.proc_null].contains(&value);
                if !is_role {
                    checker.check_rank(call.subject(argument.name()), value, remote_size.unwrap_or(size));
                }
            }
            Rule::Tag { peer, .. } if call.integer(peer) == constants.proc_null => {}
            Rule::Tag { receives: true, .. } if value == constants.any_tag => {}
            Rule::Tag { .. } => {
                let highest = checker.order.world().map_or(i64::MAX, |world| world.highest_tag);
                if !(0..=highest).contains(&value) {
                    out_of_range(value, &|| format!("a tag from 0 to MPI_TAG_UB, here {highest}"));
                }
            }
            Rule::AtLeast(least) if value < least => out_of_range(value, &|| format!("at least {least}")),
            Rule::EachNonNegative { length } if checker.has_room(call, argument, call.integer(length)) => {
                let mut entries =
                    (0..call.integer(length).max(0) as usize).map_while(|index| call.integer_at(argument, index));
                out_of_range(entries.find(|&entry| entry < 0)?, &|| "at least 0".to_owned());
            }
            Rule::Output if call.address(argument) == 0 => {
                report_null(checker, call, argument, "pass the address of a variable")
            }
            Rule::Status if call.address(argument) == 0 && constants.statuses_ignore != 0 => {
                report_null(checker, call, argument, "pass MPI_STATUS_IGNORE");
            }
            Rule::AtLeast(_) | Rule::EachNonNegative { .. } | Rule::Output | Rule::Status => {}
        }
        Some(())
    }
}

#[cold]
fn report_null(checker: &Checker, call: &Call, argument: Argument, help: &str) {
    checker.fault(Check::InvalidArgument, call.subject(argument.name()), || {
        Finding::new(
            Check::InvalidArgument,
            format!("{} is given a null pointer for `{}`", call.name(), argument.name()),
        )
        .with_help(help)
    });
}

impl Checker {
    /// Reports a rank that is not one of `size`, and says whether it is.
    pub fn check_rank(&self, subject: Subject, rank: i64, size: usize) -> bool {
        let is_valid = (0..size as i64).contains(&rank);
        if !is_valid {
            self.report_range(subject, rank, &|| format!("a rank from 0 to {}", size - 1));
        }
        is_valid
    }

    #[cold]
    pub fn report_range(&self, subject: Subject, value: i64, allowed: &dyn Fn() -> String) {
        let Subject { call, argument, .. } = subject;
        self.fault(Check::InvalidArgument, subject, || {
            Finding::new(
                Check::InvalidArgument,
                format!("{call} is given {value} for `{argument}`, which must be {}", allowed()),
            )
        });
    }
}
