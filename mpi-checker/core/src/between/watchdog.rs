//! A thread that notices when its rank has stalled, and then takes part in inquests.
//!
//! Time only says when to look. A rank that has been in the same blocking calls for a second writes a statement, and one
//! stalled rank at a time reads all statements. If they show a standstill, it summons those ranks to say again that
//! nothing has changed, since a rank may have gone on, or been stopped by a debugger. Their answers decide.

use super::docket::{Flag, Statement};
use super::exchange::{Exchange, record};
use super::threads;
use crate::checker::Checker;
use rustc_hash::FxHashSet;
use std::time::Duration;
use typeart_mpi_protocol::{Fault, Inquest, Need, Rank, Snapshot, Standstill};
use typeart_report::sink::{self, Key};
use typeart_report::{Check, ERRORS_FOUND};

const TICK: Duration = Duration::from_millis(250);
/// All times are in ticks, which do not pass while the process is stopped.
const SECOND: u64 = 4;
const UNTIL_STATEMENT: u64 = SECOND;
const UNTIL_ANSWER: u64 = 2 * SECOND;
const FOR_ANSWERS: u64 = 4 * SECOND;
const FOR_FINALIZE: u64 = 5 * SECOND;
/// In a long wait, the files are looked at only once a second.
const UNTIL_CALM: u64 = 10 * SECOND;
/// A transfer is given the time that a slow network needs.
const BYTES_IN_A_TICK: u64 = 1 << 23;

/// `helpers` are MPI's own threads.
pub(super) fn start(helpers: Vec<u32>) -> Option<()> {
    let exchange = Checker::existing()?.exchange.get()?;
    threads::spawn(move || {
        let mut watchdog = Watchdog { exchange, helpers, stall: None, hearing: None, summonses: 0 };
        for tick in (1..).take_while(|_| !exchange.is_over()) {
            std::thread::sleep(TICK);
            watchdog.look(tick);
        }
        watchdog.resume();
    })
}

/// A buffered message is never received, and MPI may wait for it in `MPI_Finalize`, where we can no longer look.
pub(super) fn limit_finalize(checker: &'static Checker, exchange: &'static Exchange) {
    threads::spawn(move || {
        (0..FOR_FINALIZE).for_each(|_| std::thread::sleep(TICK));
        if !checker.order.has_ended() {
            sink::warn(format_args!("ending the job, whose MPI_Finalize waits for a message that is never received"));
            leave(exchange);
        }
    });
}

struct Watchdog {
    exchange: &'static Exchange,
    helpers: Vec<u32>,
    stall: Option<Stall>,
    hearing: Option<Hearing>,
    summonses: u64,
}

/// Stays the same for as long as no thread of the program does anything.
#[derive(PartialEq, Eq)]
struct Stillness {
    activity: u64,
    sleeps: Vec<(u32, u64)>,
}

struct Stall {
    stillness: Stillness,
    ticks: u64,
    has_testified: bool,
    answered: Option<u64>,
}

/// An inquest that waits for the answers to its summons.
struct Hearing {
    summons: u64,
    awaited: Vec<Rank>,
    answers: Vec<Snapshot>,
    ticks: u64,
    has_called_latecomers: bool,
}

impl Watchdog {
    fn look(&mut self, tick: u64) {
        if tick.is_multiple_of(SECOND) {
            let mut state = self.exchange.lock();
            (state.is_due, state.next_round) = (true, 0);
            self.exchange.log.interrupt();
        }
        let stillness = self.stillness().filter(|_| !self.exchange.is_over());
        match &mut self.stall {
            Some(stall) if Some(&stall.stillness) == stillness.as_ref() => stall.ticks += 1,
            _ => {
                self.resume();
                self.stall =
                    stillness.map(|stillness| Stall { stillness, ticks: 0, has_testified: false, answered: None });
            }
        }
        let ticks = self.stall.as_ref().map_or(0, |stall| stall.ticks);
        if ticks >= UNTIL_STATEMENT && (ticks < UNTIL_CALM || ticks.is_multiple_of(SECOND) || self.hearing.is_some()) {
            self.testify();
            self.preside();
        }
    }

    /// `None` unless every thread that could call MPI is blocked in it, or waits for one that is.
    fn stillness(&self) -> Option<Stillness> {
        let (activity, blocked) = {
            let state = self.exchange.lock();
            (state.activity, state.waits.iter().map(|wait| wait.thread).collect::<Vec<_>>())
        };
        let can_decide = crate::is_selected(&[Check::Deadlock, Check::CollectiveMismatch]);
        (can_decide && !blocked.is_empty()).then_some(())?;
        let mut others =
            if self.exchange.is_threaded { Some(threads::all()).filter(|all| !all.is_empty())? } else { Vec::new() };
        others
            .retain(|thread| *thread != threads::own() && !blocked.contains(thread) && !self.helpers.contains(thread));
        let sleeps =
            others.into_iter().map(|thread| Some((thread, threads::parked(thread)?))).collect::<Option<_>>()?;
        Some(Stillness { activity, sleeps })
    }

    fn resume(&mut self) {
        if self.stall.take().is_some_and(|stall| stall.has_testified) {
            self.exchange.docket.retract(self.exchange.rank);
        }
        if self.hearing.take().is_some() {
            self.adjourn();
        }
    }

    fn adjourn(&self) {
        self.exchange.docket.raise(Flag::Wanted);
        self.exchange.docket.lower(Flag::Sitting);
    }

    fn testify(&mut self) -> Option<()> {
        let (docket, stall) = (&self.exchange.docket, self.stall.as_mut()?);
        if docket.is_raised(Flag::Ended) {
            leave(self.exchange);
        }
        let patience = UNTIL_ANSWER + self.exchange.lock().most_bytes / BYTES_IN_A_TICK;
        let summons = (stall.ticks >= patience).then(|| docket.summons()).flatten();
        (!stall.has_testified || (summons.is_some() && summons != stall.answered)).then_some(())?;
        let snapshot =
            Some(self.exchange.lock()).filter(|state| state.activity == stall.stillness.activity)?.snapshot();
        if snapshot.threads.iter().any(|blocked| blocked.needs.contains(&Need::Unknown)) {
            sink::stand_down(&[Check::Deadlock], "a rank waited long in a call or for a request that is not modelled");
        }
        if snapshot.books.has_lost_track() {
            super::post::note_lost_messages();
        }
        if summons.is_some() {
            sink::flush();
            threads::flush_output();
        }
        if docket.testify(&Statement { summons, snapshot }).is_none() {
            sink::stand_down(&[Check::Deadlock], "the report folder cannot be written");
        }
        if !std::mem::replace(&mut stall.has_testified, true) {
            docket.raise(Flag::Wanted);
        }
        stall.answered = summons;
        Some(())
    }

    fn preside(&mut self) {
        let Exchange { docket, rank, world, .. } = self.exchange;
        if let Some(hearing) = self.hearing.take() {
            return self.hear(hearing);
        }
        if !docket.is_raised(Flag::Wanted) || !docket.raise(Flag::Sitting) {
            return;
        }
        docket.lower(Flag::Wanted);
        let snapshots = docket.statements(0..world.group.size as Rank).into_iter().map(|statement| statement.snapshot);
        match Inquest::hold(snapshots).standstill.filter(is_to_be_ended) {
            Some(Standstill { ranks, .. }) => {
                self.summonses += 1;
                let summons = self.summonses << Rank::BITS | u64::from(*rank);
                docket.summon(*rank, summons);
                self.hearing = Some(Hearing {
                    summons,
                    awaited: ranks,
                    answers: Vec::new(),
                    ticks: 0,
                    has_called_latecomers: false,
                });
            }
            None => docket.lower(Flag::Sitting),
        }
    }

    fn hear(&mut self, mut hearing: Hearing) {
        let docket = &self.exchange.docket;
        hearing.awaited.retain(|&rank| match docket.statement(rank) {
            Some(Statement { summons, snapshot }) if summons == Some(hearing.summons) => {
                hearing.answers.push(snapshot);
                false
            }
            statement => statement.is_some(),
        });
        hearing.ticks += 1;
        // Ranks that stalled a moment after the first ones belong in the finding too.
        if hearing.awaited.is_empty() && !std::mem::replace(&mut hearing.has_called_latecomers, true) {
            let heard: FxHashSet<_> = hearing.answers.iter().map(Snapshot::rank).collect();
            hearing.awaited =
                (0..self.exchange.world.group.size as Rank).filter(|rank| !heard.contains(rank)).collect();
        }
        if !hearing.awaited.is_empty() && hearing.ticks < FOR_ANSWERS {
            self.hearing = Some(hearing);
            return;
        }
        let Inquest { mut faults, foreseen, standstill, .. } = Inquest::hold(hearing.answers);
        faults.extend(foreseen.into_iter().filter(|fault| fault.is_error()));
        match standstill.filter(is_to_be_ended) {
            Some(standstill) => end_job(self.exchange, faults, standstill),
            None => self.adjourn(),
        }
    }
}

fn is_to_be_ended(standstill: &Standstill) -> bool {
    crate::is_selected(if standstill.deadlock.is_some() { &[Check::Deadlock] } else { &[Check::CollectiveMismatch] })
}

fn end_job(exchange: &Exchange, faults: Vec<Fault>, standstill: Standstill) -> ! {
    let _ = record(faults);
    let cause = if standstill.deadlock.is_some() { "in a deadlock" } else { "in calls that disagree" };
    if let Some(finding) = standstill.deadlock {
        let _ = sink::report(Key::new(Check::Deadlock, 0), || finding);
    }
    sink::warn(format_args!("ending the job, whose ranks hang {cause}"));
    exchange.docket.raise(Flag::Ended);
    leave(exchange)
}

/// Launchers end a job when one of its ranks fails. The flag is for those that do not.
fn leave(exchange: &Exchange) -> ! {
    sink::flush();
    threads::flush_output();
    exchange.docket.close(exchange.rank);
    threads::end_process(ERRORS_FOUND)
}
