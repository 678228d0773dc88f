//! Where a checked process puts its findings.
//!
//! When [`report`] returns, the finding is in the journal (or, with no report folder, on standard error). Repeats
//! cost a lock and a table look-up; memory and disk are bounded. Nothing here panics or changes `errno`, and all of
//! it works on any thread, before `main`, after `exit` and in a forked child.
//!
//! The runtime and the checker each link their own copy, and so each write their own journal.

mod debugger;
mod helper;
mod process;
mod tally;
mod writer;

use crate::journal::{self, Record, Totals};
use crate::{Check, Finding, LastState, Launched, Place, Settings, Severity};
use rustc_hash::FxHasher;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, OnceLock, PoisonError, TryLockError};
use std::{cell::Cell, env, fmt, fs, thread, time::Duration};
use tally::{Seen, Tally};
use writer::Writer;

#[cfg(feature = "reader")]
pub(crate) use process::host;

/// Says which findings are repeats of one fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    check: Check,
    site: usize,
    variant: u64,
    callers: Option<u64>,
}

impl Key {
    /// `site` is the return address into the code at fault.
    pub fn new(check: Check, site: usize) -> Self {
        Self { check, site, variant: 0, callers: None }
    }

    /// Tells different faults at one site apart: by argument, say, or by the two types. Findings of all ranks merge
    /// when their check, severity, source location and details agree, so leave out addresses, handles, ranks and counts.
    #[must_use]
    pub fn with(self, detail: impl Hash) -> Self {
        let mut hasher = FxHasher::default();
        (self.variant, detail).hash(&mut hasher);
        Self { variant: hasher.finish(), ..self }
    }

    /// Says who led to the site, by a [`callers_digest`]. Without this, the sink unwinds the stack to find out.
    #[must_use]
    pub fn callers(self, digest: u64) -> Self {
        Self { callers: Some(digest), ..self }
    }
}

/// Stands for a stack within this process. Order and repeats do not count, or each depth of a recursion would.
pub fn callers_digest(return_addresses: &[usize]) -> u64 {
    let distinct =
        return_addresses.iter().enumerate().filter(|&(at, address)| !return_addresses[..at].contains(address));
    distinct.fold(0, |sum, (_, address)| {
        let mut hasher = DefaultHasher::new();
        address.hash(&mut hasher);
        sum.wrapping_add(hasher.finish())
    })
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
    process::keeping_errno(|| {
        let callers = key.callers.unwrap_or_else(|| callers_of(key.site));
        match with_state(|state| state.count(|tally| tally.finding(key, callers))).flatten() {
            Some(id) => record_first(id, key, describe()),
            None => Verdict::GoOn,
        }
    })
}

fn callers_of(site: usize) -> u64 {
    static RULES_NAME_CALLERS: OnceLock<bool> = OnceLock::new();
    // A rule for one caller would swallow the fault of another that we did not look for.
    let may_assume = |_: &u64| {
        !*RULES_NAME_CALLERS.get_or_init(|| {
            let rules = settings().suppressions.as_ref().and_then(|path| fs::read(path).ok()).unwrap_or_default();
            // The file may be UTF-16.
            String::from_utf8_lossy(&rules).replace('\0', "").contains("caller")
        })
    };
    // With no answer we are inside the sink already, where nothing is recorded.
    let assumed = with_state(|state| state.tally.assumed_callers(site)).map_or(Some(0), |it| it.filter(may_assume));
    assumed.unwrap_or_else(|| process::with_stack_from(site, callers_digest))
}

fn record_first(id: u32, key: Key, mut finding: Finding) -> Verdict {
    if finding.place.stack.is_empty() {
        finding.place.stack = Place::stack_from(key.site).stack;
    }
    if finding.ranks.is_empty() {
        finding.ranks.extend(rank());
    }
    let record = Record::Finding { id, variant: key.variant, finding: Box::new(finding.clone()) };
    let print = !write_with_news(Some(record.clone()));
    let settings = settings();
    if let Some(run_dir) = settings.run_dir().filter(|_| !print) {
        let _ = writer::announce(&run_dir, &record);
    }
    let is_error = finding.severity == Severity::Error;
    let may_be_suppressed = settings.suppressions.is_some() || settings.baseline.is_some();
    let may_stop = || settings.halt_on_error || settings.debug_on_error || debugger::is_attached();
    let needs_helper = print || (is_error && may_be_suppressed && may_stop());
    if !(if needs_helper { helper::judge(&finding, print) } else { is_error }) {
        return Verdict::GoOn;
    }
    debugger::notify(&finding);
    if settings.debug_on_error {
        debugger::wait(&finding);
    }
    if settings.halt_on_error { Verdict::Halt } else { Verdict::GoOn }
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
        let launch = || Launched::from_environment().map(|task| task.job);
        process::keeping_errno(|| write_with_news(Some(Record::Rank { rank, size, launch: launch() })));
    }
}

/// Announces a process with instrumented code. If it has no MPI, its run is whole without any rank.
pub fn start_instrumented() {
    static IS_ANNOUNCED: AtomicBool = AtomicBool::new(false);
    if IS_ANNOUNCED.swap(true, Ordering::Relaxed) {
        return;
    }
    process::keeping_errno(|| {
        env::var_os(crate::variable::REPORT_DIR)?;
        let mark = match (process::has_library("libmpi"), Launched::from_environment()) {
            (false, None) => journal::SERIAL_MARK,
            (true, Some(_)) if !process::has_library("libtypeart_mpi") => journal::UNCHECKED_MARK,
            _ => return None,
        };
        fs::File::create_new(settings().run_dir()?.join(mark)).ok()
    });
}

/// Records where this rank stands as it dies, is stopped or aborts, and brings its counts up to date. A later
/// [`flush`] says that it survived the signal. This allocates, but waits only briefly for a lock.
pub fn ended(last_state: LastState) {
    if FORKED.load(Ordering::Relaxed) {
        return;
    }
    ENDED.store(true, Ordering::Relaxed);
    process::keeping_errno(|| {
        let record = Record::Ended(Box::new(last_state));
        // The thread that holds the lock may be this one, or may never run again.
        let is_free = |_| {
            STATE.try_lock().is_ok() || {
                thread::sleep(Duration::from_millis(10));
                false
            }
        };
        if !IS_INSIDE.get() && (0..20).any(is_free) {
            write_with_news(Some(record));
        } else if let Some(writer) = WRITER.get() {
            let _ = writer.append(&[record]);
        }
    });
}

/// Brings the counts and totals in the journal up to date.
pub fn update() {
    process::keeping_errno(|| write_with_news(None));
}

/// Does an [`update`], and says that the process ends in good order. This happens
/// by itself at `exit`; call it before ending the process in any other way.
pub fn flush() {
    ENDED.store(false, Ordering::Relaxed);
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
/// The journal, for [`ended`] when it cannot have the lock.
static WRITER: OnceLock<Writer> = OnceLock::new();
/// Set by [`ended`]: a signal handler that calls `exit` does not make that a normal end.
static ENDED: AtomicBool = AtomicBool::new(false);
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
            let _ = writer.clone().map(|writer| WRITER.set(writer));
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
    if ENDED.load(Ordering::Relaxed) {
        return;
    }
    flush();
    // Without a report folder there is no summary, which would otherwise say this.
    let speaks_for_job = settings().report_dir.is_none() && !FORKED.load(Ordering::Relaxed);
    if speaks_for_job
        && RANK
            .get()
            .is_some_and(|(rank, totals)| *rank == 0 && !totals().instrumented && totals().buffers_from_debug_info == 0)
    {
        warn(format_args!("{}", journal::NOT_INSTRUMENTED));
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
