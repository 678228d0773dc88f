//! Where a checked process puts its findings.
//!
//! When [`report`] returns, the finding is in the journal (or, with no report folder, on standard error). Repeats
//! cost a lock and a table look-up; memory and disk are bounded. Nothing here panics or changes `errno`, and all of
//! it works on any thread, before `main`, after `exit` and in a forked child.
//!
//! The runtime and the checker each link their own copy, and so each write their own journal.

mod helper;
mod process;
mod tally;
mod writer;

use crate::journal::{Record, Totals};
use crate::{Check, Finding, Launched, Place, Settings, Severity};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, OnceLock, PoisonError, TryLockError};
use std::{cell::Cell, fmt};
use tally::{Seen, Tally};
use writer::Writer;

/// Says which findings are repeats of one fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    check: Check,
    site: usize,
    variant: u64,
}

impl Key {
    /// `site` is the return address into the code at fault.
    pub fn new(check: Check, site: usize) -> Self {
        Self { check, site, variant: 0 }
    }

    /// Tells different faults at one site apart: by argument, say, or by the two types. Findings of all ranks merge
    /// when their check, severity, source location and details agree, so leave out addresses, handles, ranks and counts.
    #[must_use]
    pub fn with(self, detail: impl Hash) -> Self {
        let mut hasher = FxHasher::default();
        (self.variant, detail).hash(&mut hasher);
        Self { variant: hasher.finish(), ..self }
    }
}

/// What the caller of [`report`] should do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    GoOn,
    /// The user asked to stop at the first error: end the job with [`crate::ERRORS_FOUND`].
    Halt,
}

/// This process's settings, read from the environment once.
pub fn settings() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| process::keeping_errno(Settings::from_environment))
}

/// Records a fault, unless its check is switched off. `describe` runs only the first time that `key` is seen.
pub fn report(key: Key, describe: impl FnOnce() -> Finding) -> Verdict {
    if !settings().checks.contains(key.check) {
        return Verdict::GoOn;
    }
    process::keeping_errno(|| match with_state(|state| state.count(|tally| tally.finding(key))).flatten() {
        Some(id) => record_first(id, key, describe()),
        None => Verdict::GoOn,
    })
}

fn record_first(id: u32, key: Key, mut finding: Finding) -> Verdict {
    if finding.place.stack.is_empty() {
        finding.place.stack = Place::stack_from(key.site).stack;
    }
    if finding.ranks.is_empty() {
        finding.ranks.extend(rank());
    }
    let record = Record::Finding { id, variant: key.variant, finding: Box::new(finding.clone()) };
    let print = !write_with_news(Some(record));
    let settings = settings();
    let may_halt = settings.halt_on_error && finding.severity == Severity::Error;
    let needs_helper = print || (may_halt && settings.suppressions.is_some());
    let stands = !needs_helper || helper::judge(&finding, print);
    if may_halt && stands { Verdict::Halt } else { Verdict::GoOn }
}

/// Notes that `call` at `site` was given a buffer with no record, so that the summary can say where.
pub fn untracked(site: usize, call: &str) {
    process::keeping_errno(|| {
        if let Some(id) = with_state(|state| state.count(|tally| tally.untracked(site))).flatten() {
            write_with_news(Some(Record::Untracked { id, call: call.to_owned(), place: Place::stack_from(site) }));
        }
    });
}

/// Notes for the summary that `checks` no longer run, or no longer fully: "MPI_Comm_spawn is not modelled".
pub fn stand_down(checks: &[Check], reason: &'static str) {
    process::keeping_errno(|| {
        with_state(|state| {
            if !state.reasons_given.contains(&reason) {
                state.reasons_given.push(reason);
                state.write(&[Record::StoodDown { checks: checks.to_vec(), reason: reason.to_owned() }]);
            }
        })
    });
}

/// Announces this process as a rank under the checker. `totals` is asked whenever something is written and at exit,
/// so it must not take a lock that a caller of this module holds.
pub fn start_rank(rank: u32, size: u32, totals: fn() -> Totals) {
    if RANK.set((rank, totals)).is_ok() {
        process::keeping_errno(|| write_with_news(Some(Record::Rank { rank, size })));
    }
}

/// Brings the counts and totals in the journal up to date. This happens by itself at `exit`; call it before ending
/// the process in any other way.
pub fn flush() {
    let is_rank = RANK.get().is_some() && !FORKED.load(Ordering::Relaxed);
    process::keeping_errno(|| write_with_news(is_rank.then_some(Record::Flushed {})));
}

/// The rank in `MPI_COMM_WORLD`: from [`start_rank`], or else as the launcher's environment has it.
pub fn rank() -> Option<u32> {
    RANK.get().map(|&(rank, _)| rank).or_else(|| Some(Launched::from_environment()?.rank))
}

/// Prints one line about the tool itself on standard error.
pub fn warn(message: fmt::Arguments) {
    let _ = io::stderr().write_all(format!("typeart: warning: {message}\n").as_bytes());
}

type AskTotals = fn() -> Totals;

static RANK: OnceLock<(u32, AskTotals)> = OnceLock::new();
static STATE: Mutex<Option<State>> = Mutex::new(None);
/// Set in a forked child, whose inherited counts and journal are its parent's.
static FORKED: AtomicBool = AtomicBool::new(false);
/// Set in a child that was forked while another thread held the lock.
static ORPHANED_LOCK: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// A trap in a signal handler, or in the program's own `malloc`, can come back here while the lock is held.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct State {
    tally: Tally,
    reasons_given: Vec<&'static str>,
    journal: Journal,
    totals_written: Option<Totals>,
}

#[derive(Default)]
enum Journal {
    #[default]
    Unopened,
    Open(Writer),
    Unavailable,
}

impl State {
    /// Returns the id of something that is seen for the first time.
    fn count(&mut self, count: impl FnOnce(&mut Tally) -> Seen) -> Option<u32> {
        match count(&mut self.tally) {
            Seen::First(id) => Some(id),
            Seen::Again(news) => {
                self.write(news.as_slice());
                None
            }
        }
    }

    /// Says whether the records are in the journal.
    fn write(&mut self, records: &[Record]) -> bool {
        if records.is_empty() {
            return true;
        }
        self.try_write(records).unwrap_or_else(|error| {
            let folder = settings().run_dir().unwrap_or_default();
            warn(format_args!("cannot write to {}: {error}; findings go to standard error", folder.display()));
            self.journal = Journal::Unavailable;
            false
        })
    }

    fn try_write(&mut self, records: &[Record]) -> io::Result<bool> {
        if let Journal::Unopened = self.journal {
            let writer = settings().run_dir().map(|folder| Writer::create(&folder)).transpose()?;
            self.journal = writer.map_or(Journal::Unavailable, Journal::Open);
        }
        let Journal::Open(writer) = &self.journal else { return Ok(false) };
        writer.append(records).map(|()| true)
    }
}

fn write_with_news(record: Option<Record>) -> bool {
    let totals = RANK.get().filter(|_| !FORKED.load(Ordering::Relaxed)).map(|(_, totals)| totals());
    let written = with_state(|state| {
        let mut records = state.tally.take_news();
        if std::mem::replace(&mut state.totals_written, totals) != totals {
            records.extend(totals.map(Record::Totals));
        }
        records.extend(record);
        state.write(&records)
    });
    written.unwrap_or(false)
}

/// Gives up only where waiting for the lock would last for ever.
fn with_state<T>(work: impl FnOnce(&mut State) -> T) -> Option<T> {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(|| {
        process::at_exit(flush_at_exit);
        process::in_forked_child(forget_parent);
    });
    if ORPHANED_LOCK.load(Ordering::Relaxed) || IS_INSIDE.replace(true) {
        return None;
    }
    let result = work(STATE.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default());
    IS_INSIDE.set(false);
    Some(result)
}

extern "C" fn flush_at_exit() {
    flush();
    // Without a report folder there is no summary, which would otherwise say this.
    let speaks_for_job = settings().report_dir.is_none() && !FORKED.load(Ordering::Relaxed);
    if speaks_for_job && RANK.get().is_some_and(|(rank, totals)| *rank == 0 && !totals().instrumented) {
        warn(format_args!("{}", crate::journal::NOT_INSTRUMENTED));
    }
}

extern "C" fn forget_parent() {
    FORKED.store(true, Ordering::Relaxed);
    match STATE.try_lock() {
        // Freeing memory is not allowed in a fork handler.
        Ok(mut state) => std::mem::forget(state.take()),
        Err(TryLockError::Poisoned(poisoned)) => std::mem::forget(poisoned.into_inner().take()),
        Err(TryLockError::WouldBlock) => ORPHANED_LOCK.store(true, Ordering::Relaxed),
    }
}
