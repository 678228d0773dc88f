//! The file that one process appends to while it runs: a [`Record`] on each line, as JSON.
//!
//! A line is written with one call and never touched again, so whatever kills the process can spoil only the last.

use crate::{Check, Finding, LastState, Place};
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 2;
pub const EXTENSION: &str = "jsonl";
/// A run's journals lie in a folder named by this and the run's id.
pub const RUN_DIR_PREFIX: &str = "run-";
/// Inside a run's folder while `typeart run` watches. The first rank that has a finding puts a copy here, so the
/// watcher lists one small folder however many ranks there are, and a healthy rank never touches it.
pub const NEWS_DIR: &str = "news";
/// Inside a run's folder if an instrumented program without MPI ran, so that having no ranks is no gap.
pub const SERIAL_MARK: &str = "serial.state";
/// Says that an instrumented rank has run without the checker.
pub const UNCHECKED_MARK: &str = "unchecked.state";
/// Ends the name of a journal that could not be written to its end.
pub const LOST_SUFFIX: &str = ".lost.jsonl";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The first line, with the process's own command line.
    TypeartJournal {
        version: u32,
        #[serde(default)]
        command: Vec<String>,
    },
    /// The checker has seen MPI start. `launch` is [`crate::Launched::job`].
    Rank {
        rank: u32,
        size: u32,
        #[serde(default)]
        launch: Option<String>,
    },
    /// `variant` tells different faults at one place apart, and is the same on every rank.
    Finding { id: u32, variant: u64, finding: Box<Finding> },
    /// A call whose buffer had no record.
    Untracked { id: u32, call: String, place: Place },
    /// The finding or untracked call `id` has now happened `count` times.
    Count { id: u32, count: u64 },
    /// Checks that could not go on.
    StoodDown { checks: Vec<Check>, reason: String },
    /// Replaces earlier totals.
    Totals(Totals),
    /// So many findings, of these checks, were past the limit of different ones. Replaces an earlier record.
    Omitted {
        count: u64,
        #[serde(default)]
        checks: Vec<Check>,
    },
    /// The rank is ending in good order, so its counts are complete.
    Flushed {},
    /// The rank is about to end in another way, unless a later `Flushed` shows that it survived the signal.
    Ended(Box<LastState>),
}

/// What one rank has looked at so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Every buffer that was looked up.
    pub buffers_checked: u64,
    /// Those of them with no record.
    pub buffers_untracked: u64,
    /// Those of them that were raw storage under a datatype other than bytes, so that only their end was checked.
    pub buffers_raw: u64,
    /// Those of them that debug information has described.
    pub buffers_from_debug_info: u64,
    /// Those of them in a heap block that nothing has described.
    pub buffers_size_only: u64,
    /// Those of the untracked and the undescribed that code without debug information has passed.
    pub buffers_without_debug_info: u64,
    /// Whether any code in the process was built by our compilers.
    pub instrumented: bool,
}

pub const NOT_INSTRUMENTED: &str = "the program is not instrumented, and no debug information gave a buffer's type; \
    build it with -g, or with typeart-mpicc, typeart-mpic++ or typeart-mpifort";

/// Makes a name fit to be part of a file name.
pub fn run_id(name: Option<String>) -> String {
    let name = name.unwrap_or_else(|| "unnamed".to_owned());
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' }).take(100).collect()
}

/// The name of a process's journal, and its name once it is lost. `owner` is its rank if a launcher gave it one. A
/// second journal of one owner (the runtime's beside the checker's, say) takes the next free `number`.
pub(crate) fn file_names(owner: &str, number: u32) -> [String; 2] {
    [format!("{owner}.{number}.{EXTENSION}"), format!("{owner}.{number}{LOST_SUFFIX}")]
}

pub(crate) fn rank_as_owner(rank: u32) -> String {
    format!("rank-{rank}")
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
