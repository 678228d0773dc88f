//! What the benchmarks share. `docs/performance.md` has their method and figures.

pub mod compare;
pub mod programs;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
