//! What a finding holds. The field names are those of `report.json`.

use crate::{Check, Severity};
use serde::{Deserialize, Serialize};

/// One fault, however often and on however many ranks it happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub check: Check,
    pub severity: Severity,
    /// The headline, without ranks or a full stop: ``MPI_Send reads `float` as MPI_DOUBLE``.
    pub message: String,
    /// Ranks in `MPI_COMM_WORLD`, ascending. If left empty, the sink puts in its own.
    pub ranks: Vec<u32>,
    pub count: u64,
    /// If its stack is left empty, the sink puts in the stack from the key's site outwards.
    #[serde(flatten)]
    pub place: Place,
    /// Other places that belong to the story: the allocation, the free, the other rank's call.
    pub related: Vec<Related>,
    /// The procedure that was called: `MPI_Send`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// The argument at fault, by its name in the standard: `sendbuf`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<String>,
    /// Shown under the source line: `` `cells` is `struct cell[200]`, member `[17].flux[0]` ``.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Further facts that have no place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The likely fix: `use MPI_FLOAT`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<Picture>,
    /// For a deadlock: who waits for whom.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<Wait>,
    /// The command line of the process that had it. Merging fills this in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
}

impl Finding {
    /// A finding with the check's usual severity.
    pub fn new(check: Check, message: impl Into<String>) -> Self {
        Self {
            check,
            severity: check.severity(),
            message: message.into(),
            ranks: Vec::new(),
            count: 1,
            place: Place::default(),
            related: Vec::new(),
            call: None,
            argument: None,
            label: None,
            notes: Vec::new(),
            help: None,
            picture: None,
            waits: Vec::new(),
            command: Vec::new(),
        }
    }

    /// Its own place and all others that it mentions.
    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        let related = self.related.iter_mut().map(|related| &mut related.place);
        std::iter::once(&mut self.place).chain(related).chain(self.waits.iter_mut().map(|wait| &mut wait.place))
    }
}

/// Somewhere in the program. Either field is enough: the location is derived from the stack if it is missing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The innermost frame of the user's code.
    pub location: Option<Location>,
    /// Innermost first.
    pub stack: Vec<Frame>,
}

impl Place {
    /// A place that the compiler recorded. Column 0 means unknown.
    pub fn source(file: impl Into<String>, line: u32, column: u32) -> Self {
        let location = Location { file: file.into(), line, column: (column > 0).then_some(column) };
        Self { location: Some(location), stack: Vec::new() }
    }
}

/// A position in a source file. Lines and columns count from 1; columns count bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
}

/// One call on a stack. A rank knows only the module and the address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The path of the executable or shared library.
    pub module: String,
    /// An address inside the call instruction, as the module's file counts addresses.
    pub address: u64,
    /// The module's GNU build id in hexadecimal, which shows whether the file is still the one that ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    /// Whether this is a library's code and not the user's. Merging fills this in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub library: bool,
}

/// Another place that helps to understand a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Related {
    /// What happened there, worded so that " at FILE:LINE" can follow: `allocated`, `sent by rank 0`.
    pub message: String,
    #[serde(flatten)]
    pub place: Place,
}

impl Related {
    pub fn new(message: impl Into<String>, place: Place) -> Self {
        Self { message: message.into(), place }
    }
}

/// The buffer's layout above the datatype's, for a few dozen elements around the first clash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub buffer: Strip,
    pub datatype: Strip,
    /// The offset of the datatype's first element that does not fit.
    pub clash: i64,
}

/// One row of a [`Picture`]. Bytes that no cell covers are padding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Strip {
    /// `struct cell[200]`, `3 x MPI_DOUBLE`.
    pub name: String,
    pub cells: Vec<Cell>,
}

/// An element in a [`Strip`], or a run of equal ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// Bytes from the start of the allocation, in both strips.
    pub offset: i64,
    pub size: u64,
    /// `float`, `MPI_DOUBLE`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// `[17].flux[0]`, or empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub member: String,
}

/// One blocked rank in a deadlock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub rank: u32,
    /// What it is blocked in: `MPI_Recv(source 1, tag 0)`.
    pub call: String,
    pub waits_for: Vec<u32>,
    /// Whether one of `waits_for` would be enough, as for a wildcard receive or `MPI_Waitany`.
    pub any: bool,
    #[serde(flatten)]
    pub place: Place,
}
