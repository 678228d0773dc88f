//! Drops the records of memory that MPI allocated, when MPI takes it back.
//!
//! The compiler tracks such memory where the program receives it, but cannot see its address in `MPI_Win_free`.

use crate::call::{Argument, Call, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::{Handle, lock};
use rustc_hash::FxHashMap;
use std::ops::ControlFlow::{self, Continue};
use std::sync::Mutex;

pub fn plan(signature: &Signature, steps: &mut Steps) {
    if let Some(plan) = Plan::new(signature) {
        steps.push(Box::new(plan));
    }
}

enum Plan {
    AllocateWindow { base: Argument, window: Argument },
    FreeWindow { window: Argument },
    FreeMemory { base: Argument },
}

impl Plan {
    fn new(signature: &Signature) -> Option<Self> {
        let argument = |name| signature.argument(name);
        Some(match signature.short_name() {
            "Win_allocate" | "Win_allocate_shared" => {
                Self::AllocateWindow { base: argument("baseptr")?, window: argument("win")? }
            }
            "Win_free" => Self::FreeWindow { window: argument("win")? },
            "Free_mem" => Self::FreeMemory { base: argument("base")? },
            _ => return None,
        })
    }
}

/// The base of each window that owns memory on this rank.
#[derive(Default)]
pub struct MpiMemory(Mutex<FxHashMap<Handle, usize>>);

impl Step for Plan {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up = true;
        let base = match *self {
            Self::AllocateWindow { .. } => None,
            Self::FreeWindow { window } => {
                call.handle_at(window, 0).and_then(|window| lock(&checker.mpi_memory.0).remove(&window))
            }
            Self::FreeMemory { base } => Some(call.address(base)),
        };
        if let Some(base) = base {
            checker.runtime.untrack(base);
        }
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, _: &mut Notes, succeeded: bool) {
        if let Self::AllocateWindow { base, window } = *self
            && succeeded
        {
            lock(&checker.mpi_memory.0)
                .extend(call.handle_at(window, 0).zip(call.integer_at(base, 0).map(|base| base as usize)));
        }
    }
}
