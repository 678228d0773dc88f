//! `TYPEART_SOFTCOUNTERS` and `TYPEART_LOG_LEVEL`. When both are off, each event costs one load.

use std::fmt::{Arguments, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use typeart_layout::Language;
use typeart_report::sink;
use typeart_rt_abi::{Description, Storage};

use crate::map::Record;
use crate::registry::{described, loaded_units, type_info};
use crate::sys;

#[derive(Clone, Copy)]
pub enum Level {
    Warning = 1,
    Info = 2,
    Trace = 3,
}

static IS_ON: AtomicBool = AtomicBool::new(false);
static PRINTS_COUNTERS: AtomicBool = AtomicBool::new(false);
static LOG_LEVEL: AtomicU8 = AtomicU8::new(0);
/// Read at the start, as a signal handler must not look at the environment.
static RANK: std::sync::OnceLock<Option<u32>> = std::sync::OnceLock::new();

const STORAGES: [(Storage, &str); 4] = [
    (Storage::Heap, "heap"),
    (Storage::Stack, "stack"),
    (Storage::Global, "global"),
    (Storage::ThreadLocal, "thread-local"),
];

struct Lives {
    began: AtomicU64,
    ended: AtomicU64,
    most_live: AtomicU64,
    bytes: AtomicU64,
}

const fn zero() -> AtomicU64 {
    AtomicU64::new(0)
}

static LIVES: [Lives; STORAGES.len()] =
    [const { Lives { began: zero(), ended: zero(), most_live: zero(), bytes: zero() } }; _];
static NOT_RECORDED: AtomicU64 = zero();
static UNKNOWN_FREES: AtomicU64 = zero();
static RETYPED: AtomicU64 = zero();
static QUERIES: AtomicU64 = zero();
static QUERIES_MISSED: AtomicU64 = zero();

pub fn read_environment() {
    let setting =
        |name| std::env::var_os(name).map(|value| value.to_string_lossy().trim().to_lowercase()).unwrap_or_default();
    let counters = match setting("TYPEART_SOFTCOUNTERS").as_str() {
        "1" | "true" | "on" | "yes" => true,
        "" | "0" | "false" | "off" | "no" => false,
        other => {
            sink::warn(format_args!("TYPEART_SOFTCOUNTERS is `{other}`, but must be 0 or 1"));
            false
        }
    };
    let level = match setting("TYPEART_LOG_LEVEL").as_str() {
        "" => 0,
        text => text.parse().ok().filter(|&level| level <= Level::Trace as u8).unwrap_or_else(|| {
            sink::warn(format_args!("TYPEART_LOG_LEVEL is `{text}`, but must be 0, 1, 2 or 3"));
            0
        }),
    };
    RANK.get_or_init(sink::rank);
    PRINTS_COUNTERS.store(counters, Relaxed);
    LOG_LEVEL.store(level, Relaxed);
    if level == Level::Trace as u8 {
        crate::readers::add(typeart_rt_abi::entries::Reader::Client);
    }
    IS_ON.store(counters || level > 0, Relaxed);
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

fn prefix() -> String {
    RANK.get().copied().flatten().map_or("typeart:".into(), |rank| format!("typeart[rank {rank}]:"))
}

pub fn log(level: Level, message: Arguments<'_>) {
    if LOG_LEVEL.load(Relaxed) >= level as u8 {
        let name = ["warning", "info", "trace"][level as usize - 1];
        sys::write_to_stderr(&format!("{} {name}: {message}\n", prefix()));
    }
}

fn log_record(level: Level, event: &str, record: Record) {
    if LOG_LEVEL.load(Relaxed) < level as u8 {
        return;
    }
    let Description { views, name, place, storage, .. } =
        described(record.description).map_or(Description::UNKNOWN, |it| it.public);
    let mut text = format!("{event} {} {:#x}, {} bytes", STORAGES[storage as usize].1, record.base, record.bytes);
    // Writing to a string cannot fail.
    for (view, info) in views.get().iter().filter_map(|view| Some((view, type_info(view.element)?))) {
        let _ = write!(text, ", {} x {} at {}", view.count_in(record.bytes), info.ty.name(Language::C), view.offset);
    }
    if !name.text().is_empty() {
        let _ = write!(text, ", `{}`", name.text());
    }
    if place.line != 0 {
        let _ = write!(text, ", from {}:{}", place.file.text(), place.line);
    }
    log(level, format_args!("{text}"));
}

fn lives_of(record: Record) -> &'static Lives {
    &LIVES[described(record.description).map_or(Storage::Heap, |described| described.public.storage) as usize]
}

/// Like all events, only inside `local::enter`.
#[inline(always)]
pub fn began(record: Record, is_recorded: bool) {
    #[cold]
    fn note(record: Record, is_recorded: bool) {
        if is_recorded {
            let lives = lives_of(record);
            let began = lives.began.fetch_add(1, Relaxed) + 1;
            lives.most_live.fetch_max(began.saturating_sub(lives.ended.load(Relaxed)), Relaxed);
            lives.bytes.fetch_add(record.bytes as u64, Relaxed);
            log_record(Level::Trace, "track", record);
        } else {
            NOT_RECORDED.fetch_add(1, Relaxed);
            log_record(Level::Warning, "cannot track", record);
        }
    }
    if is_on() {
        note(record, is_recorded);
    }
}

#[inline(always)]
pub fn ended(record: Record) {
    #[cold]
    fn note(record: Record) {
        lives_of(record).ended.fetch_add(1, Relaxed);
        log_record(Level::Trace, "untrack", record);
    }
    if is_on() {
        note(record);
    }
}

pub fn retyped(record: Record) {
    if is_on() {
        RETYPED.fetch_add(1, Relaxed);
        log_record(Level::Trace, "retype", record);
    }
}

#[cold]
pub fn unknown_free(address: usize) {
    if is_on() && address != 0 {
        UNKNOWN_FREES.fetch_add(1, Relaxed);
        log(Level::Warning, format_args!("free of {address:#x}, where no tracked heap block starts"));
    }
}

#[inline(always)]
pub fn queried(is_found: bool) {
    if is_on() {
        QUERIES.fetch_add(1, Relaxed);
        QUERIES_MISSED.fetch_add(u64::from(!is_found), Relaxed);
    }
}

pub fn print_counters() {
    if !PRINTS_COUNTERS.load(Relaxed) {
        return;
    }
    let mut lines = vec![format!("counters: {} translation units", loaded_units())];
    for ((_, name), Lives { began, ended, most_live, bytes }) in STORAGES.iter().zip(&LIVES) {
        lines.push(format!(
            "  {name}: {began:?} tracked, {ended:?} ended, at most {most_live:?} live, {bytes:?} bytes in all"
        ));
    }
    lines.push(format!("  types added to live blocks: {RETYPED:?}"));
    lines.push(format!("  allocations that could not be tracked: {NOT_RECORDED:?}"));
    lines.push(format!("  frees of untracked addresses: {UNKNOWN_FREES:?}"));
    lines.push(format!("  queries: {QUERIES:?}, of which unknown addresses: {QUERIES_MISSED:?}"));
    let prefix = prefix();
    sys::write_to_stderr(&lines.iter().map(|line| format!("{prefix} {line}\n")).collect::<String>());
}
