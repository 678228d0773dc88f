//! The ASR to ASR passes. Every decision about what to track or trap is made here, once, for all languages.
//!
//! [`run`] runs the passes that the [`Settings`] ask for. Each pass has a module, which opens with an example.

mod api;
mod arguments;
mod bounds;
mod buffers;
mod closures;
mod contracts;
mod cps;
mod edit;
mod flow;
mod functional;
mod generate;
mod globals;
mod heap;
mod holds;
mod inspect;
mod layouts;
mod manager;
mod never_set;
mod optimise;
mod overflow;
mod provenance;
mod races;
mod selection;
mod settings;
mod stack;
mod statistics;
mod statuses;
mod uninitialised;
mod usage;

pub use layouts::Layouts;
pub use manager::{Error, FORM_PASSES, OPTIMISING_PASSES, names, run, run_named};
pub use selection::{Escape, Fate};
pub use settings::{Settings, Traps};
pub use statistics::{Statistics, Variable, Warning};
pub use typeart_declarations::{Allocator, Contract, Deallocator};
