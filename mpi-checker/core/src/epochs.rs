//! `rma-epoch` and `rma-range`: when and where a window may be accessed.

use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::findings::{Subject, WithHelp};
use crate::{Handle, lock};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::ControlFlow::{self, Continue};
use std::sync::Mutex;
use typeart_mpi_shapes::Span;
use typeart_report::{Check, Finding, Related};

#[derive(Default)]
pub struct Epochs(Mutex<FxHashMap<Handle, Window>>);

struct Window {
    made: Subject,
    ranks: usize,
    /// Each rank's size and displacement unit; one entry if all agree, none for a dynamic window.
    extents: Vec<[i64; 2]>,
    state: State,
}

/// The epochs that are open on this rank.
#[derive(Default)]
struct State {
    fenced: bool,
    /// Whether there has been an access that only the next fence completes.
    awaits_fence: bool,
    started: bool,
    posted: bool,
    locked: FxHashSet<i64>,
    locked_all: bool,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Access { target: i64, needs_lock: bool },
    Fence { completes: bool, opens: bool },
    Lock(Option<i64>),
    Unlock(Option<i64>),
    Flush(Option<i64>),
    Start,
    Complete,
    Post,
    Wait,
    Free,
}

impl State {
    fn has_locks(&self) -> bool {
        self.locked_all || !self.locked.is_empty()
    }

    fn holds(&self, target: i64) -> bool {
        self.locked_all || self.locked.contains(&target)
    }

    /// What is wrong with the event now, worded to follow the name of its call.
    fn objection(&self, event: Event) -> Option<&'static str> {
        use Event::{Access, Complete, Fence, Flush, Free, Lock, Post, Start, Unlock, Wait};
        Some(match event {
            Access { target, .. } if self.holds(target) => return None,
            Access { needs_lock: true, .. } => "needs a lock on its target",
            Access { .. } if !self.started && !self.fenced => "is outside an access epoch",
            Fence { completes: false, .. } if self.awaits_fence => {
                "asserts MPI_MODE_NOPRECEDE, but has accesses to complete"
            }
            Lock(_) | Start | Free if self.awaits_fence => "comes before the fence that completes earlier accesses",
            Fence { .. } | Lock(_) | Start | Free if self.started => "comes between MPI_Win_start and MPI_Win_complete",
            Fence { .. } | Post | Free if self.posted => "comes between MPI_Win_post and MPI_Win_wait",
            Fence { .. } | Lock(None) | Start | Free if self.has_locks() => "comes while the window is locked",
            Lock(Some(target)) if self.holds(target) => "locks a target that is locked already",
            Unlock(Some(target)) if !self.locked.contains(&target) => "has no MPI_Win_lock on that target",
            Unlock(None) if !self.locked_all => "has no MPI_Win_lock_all",
            Flush(Some(target)) if !self.holds(target) => "needs a lock on its target",
            Flush(None) if !self.has_locks() => "needs a lock",
            Complete if !self.started => "has no MPI_Win_start",
            Wait if !self.posted => "has no MPI_Win_post",
            _ => return None,
        })
    }

    fn apply(&mut self, event: Event) {
        match event {
            Event::Access { target, .. } => self.awaits_fence |= self.fenced && !self.started && !self.holds(target),
            Event::Fence { opens, .. } => (self.fenced, self.awaits_fence) = (opens, false),
            Event::Lock(Some(target)) => drop(self.locked.insert(target)),
            Event::Unlock(Some(target)) => drop(self.locked.remove(&target)),
            Event::Lock(None) | Event::Unlock(None) => self.locked_all = matches!(event, Event::Lock(_)),
            Event::Start | Event::Complete => self.started = matches!(event, Event::Start),
            Event::Post | Event::Wait => self.posted = matches!(event, Event::Post),
            Event::Flush(_) | Event::Free => {}
        }
    }
}

pub fn plan(signature: &Signature, steps: &mut Steps) {
    let argument = |name| signature.argument(name);
    let Some(window) =
        argument("win").filter(|_| crate::is_selected(&[Check::RmaEpoch, Check::RmaRange, Check::InvalidArgument]))
    else {
        return;
    };
    let (name, target) = (signature.short_name(), argument("target_rank").or(argument("rank")));
    if let Some(comm) = argument("comm") {
        steps.push(Box::new(Creation { window, comm, extent: argument("size").zip(argument("disp_unit")) }));
    } else if let Some(event) = event_reader(name, target.is_some() && argument("target_disp").is_some()) {
        let range = argument("target_disp").zip(argument("target_datatype").or(argument("datatype")));
        let range =
            range.map(|(displacement, datatype)| Range { displacement, datatype, count: argument("target_count") });
        steps.push(Box::new(Operation {
            window,
            target,
            assertions: argument("assert"),
            flag: argument("flag"),
            range,
            event,
        }));
    }
}

/// Makes the event from the call's target and from whether its assertions allow accesses before and after it.
type EventReader = fn(Option<i64>, (bool, bool)) -> Event;

fn event_reader(name: &str, is_access: bool) -> Option<EventReader> {
    Some(match name {
        _ if is_access && name.starts_with('R') => {
            |target, _| Event::Access { target: target.unwrap_or(0), needs_lock: true }
        }
        _ if is_access => |target, _| Event::Access { target: target.unwrap_or(0), needs_lock: false },
        "Win_fence" => |_, (completes, opens)| Event::Fence { completes, opens },
        "Win_lock" | "Win_lock_all" => |target, _| Event::Lock(target),
        "Win_unlock" | "Win_unlock_all" => |target, _| Event::Unlock(target),
        _ if name.starts_with("Win_flush") => |target, _| Event::Flush(target),
        "Win_start" => |_, _| Event::Start,
        "Win_complete" => |_, _| Event::Complete,
        "Win_post" => |_, _| Event::Post,
        "Win_wait" | "Win_test" => |_, _| Event::Wait,
        "Win_free" => |_, _| Event::Free,
        _ => return None,
    })
}

struct Creation {
    window: Argument,
    comm: Argument,
    extent: Option<(Argument, Argument)>,
}

impl Step for Creation {
    /// The ranks tell each other their sizes first, since the creation might fail on only some of them.
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up = true;
        if let Some((size, unit)) = self.extent.filter(|_| call.by_program && crate::is_selected(&[Check::RmaRange]))
            && let Some(group) = checker.group(call, Some(self.comm)).filter(|group| group.remote_size.is_none())
        {
            let own = [call.integer(size), call.integer(unit)];
            notes.extents = checker.library.share(call.handle(self.comm), group.size, own).unwrap_or_default();
            if notes.extents.iter().all(|&extent| extent == own) {
                notes.extents = vec![own];
            }
        }
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, notes: &mut Notes, succeeded: bool) {
        if let Some((handle, group)) =
            call.handle_at(self.window, 0).filter(|_| succeeded).zip(checker.group(call, Some(self.comm)))
        {
            let window = Window {
                made: call.subject(""),
                ranks: group.size,
                extents: std::mem::take(&mut notes.extents),
                state: State::default(),
            };
            lock(&checker.epochs.0).insert(handle, window);
        }
    }
}

struct Operation {
    window: Argument,
    target: Option<Argument>,
    assertions: Option<Argument>,
    /// `MPI_Win_test` ends its epoch only if this is set.
    flag: Option<Argument>,
    range: Option<Range>,
    event: EventReader,
}

/// The part of the target's window that a call accesses.
struct Range {
    displacement: Argument,
    datatype: Argument,
    count: Option<Argument>,
}

impl Step for Operation {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up |= self.flag.is_some();
        let target = self.target.map(|target| call.integer(target));
        if target != Some(checker.constants.proc_null) {
            self.check(checker, call, target);
        }
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, succeeded: bool) {
        if self.flag.is_some_and(|flag| succeeded && call.integer_at(flag, 0) != Some(0))
            && let Some(window) = lock(&checker.epochs.0).get_mut(&call.handle(self.window))
        {
            window.state.apply(Event::Wait);
        }
    }
}

impl Operation {
    fn check(&self, checker: &Checker, call: &Call, target: Option<i64>) -> Option<()> {
        let constants = &checker.constants;
        let assertions = self.assertions.map_or(0, |assertions| call.integer(assertions));
        let event = (self.event)(
            target,
            (assertions & constants.mode_noprecede == 0, assertions & constants.mode_nosucceed == 0),
        );
        let handle = if let Event::Free = event { call.handle_at(self.window, 0)? } else { call.handle(self.window) };
        let touched = self.range.as_ref().filter(|_| call.by_program).and_then(|range| {
            let count = range.count.map_or(1, |count| call.integer(count));
            Some((range, (count > 0).then(|| checker.datatype(call.handle(range.datatype)))??.times(count)?.span()))
        });
        let mut windows = lock(&checker.epochs.0);
        let window = windows.get_mut(&handle)?;
        if call.by_program {
            if let Some((argument, rank)) = self.target.zip(target) {
                checker.check_rank(call.subject(argument.name()), rank, window.ranks).then_some(())?;
            }
            if let Some(fault) = window.state.objection(event) {
                let help =
                    "open an epoch with MPI_Win_fence, MPI_Win_lock or MPI_Win_start, and close it before the next";
                window.report(
                    checker,
                    Check::RmaEpoch,
                    call.subject(self.window.name()),
                    || format!("{} {fault}", call.name()),
                    help,
                );
            }
            if let Some(((range, span), target)) = touched.zip(target) {
                window.check_range(checker, call, range, span, target);
            }
        }
        match event {
            Event::Free => drop(windows.remove(&handle)),
            _ if self.flag.is_none() => window.state.apply(event),
            _ => {}
        }
        Some(())
    }
}

impl Window {
    fn check_range(&self, checker: &Checker, call: &Call, range: &Range, span: Span, target: i64) {
        let Some(&[size, unit]) = self.extents.get(target as usize).or(self.extents.first()) else { return };
        let span = span.shifted(call.integer(range.displacement).saturating_mul(unit));
        if !Span::sized(0, size).contains(span) {
            let message = || {
                format!(
                    "{} accesses bytes {} to {} of a window of {size} bytes on its target {target}",
                    call.name(),
                    span.start,
                    span.end - 1
                )
            };
            let help = format!(
                "the displacement counts units of {unit} bytes, as the target chose, and the window's size is in bytes"
            );
            self.report(checker, Check::RmaRange, call.subject(range.displacement.name()), message, &help);
        }
    }

    #[cold]
    fn report(&self, checker: &Checker, check: Check, subject: Subject, message: impl FnOnce() -> String, help: &str) {
        checker.fault(check, subject, || Finding {
            related: vec![Related::new("the window was made", self.made.place())],
            ..Finding::new(check, message()).with_help(help)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::Event::{Access, Complete, Fence, Flush, Free, Lock, Post, Start, Unlock, Wait};
    use super::*;

    const FENCE: Event = Fence { completes: true, opens: true };
    const PUT: Event = Access { target: 1, needs_lock: false };

    /// The position of the first event that is out of order.
    fn first_fault(events: &[Event]) -> Option<usize> {
        let mut state = State::default();
        events.iter().position(|&event| {
            let objection = state.objection(event);
            state.apply(event);
            objection.is_some()
        })
    }

    #[test]
    fn the_three_kinds_of_epoch_may_follow_each_other() {
        let locks = [Lock(Some(0)), Lock(Some(1)), PUT, Flush(None), Unlock(Some(1)), Unlock(Some(0))];
        let events = [&[FENCE, PUT, FENCE][..], &locks, &[Post, Start, PUT, Complete, Wait, Free]].concat();
        assert_eq!(first_fault(&events), None);
    }

    #[test]
    fn the_last_event_of_each_sequence_is_out_of_order() {
        let sequences: [&[Event]; 8] = [
            &[PUT],
            &[Fence { completes: true, opens: false }, PUT],
            &[FENCE, PUT, Free],
            &[FENCE, PUT, Lock(Some(1))],
            &[FENCE, PUT, Fence { completes: false, opens: true }],
            &[Lock(Some(0)), PUT],
            &[Lock(None), Unlock(Some(1))],
            &[Post, Wait, Wait],
        ];
        for events in sequences {
            assert_eq!(first_fault(events), Some(events.len() - 1), "{events:?}");
        }
    }
}
