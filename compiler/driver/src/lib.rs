//! Joins the front ends, the passes and the back ends.
//!
//! ```text
//! Clang's tree ─ import ─┐                 ┌─ lower ──┐
//!                        ├─ ASR ─ passes ──┤          ├─ the host compiler's optimiser ─ finalize ─ .o
//! host's IR ──── lift ───┘                 └─ splice ─┘
//! ```

pub mod asr_command;
mod compilation;
mod output;
mod plugins;
mod system_headers;
mod transform;

pub use compilation::Compilation;
