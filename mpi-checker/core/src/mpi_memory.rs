//! Drops the records of memory that MPI allocated, when MPI takes it back.
//!
//! The compiler tracks such memory where the program receives it, but cannot see its address in `MPI_Win_free`.

use crate::call::{Argument, Call, Signature};
use crate::checker::Checker;
use crate::{Handle, lock};
use rustc_hash::FxHashMap;
use std::sync::Mutex;

pub enum Plan {
    AllocateWindow { base: Argument, window: Argument },
    FreeWindow { window: Argument },
    FreeMemory { base: Argument },
}

impl Plan {
    pub fn new(signature: &Signature) -> Option<Self> {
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

impl MpiMemory {
    pub fn before(&self, checker: &Checker, plan: &Plan, call: &Call) {
        let base = match *plan {
            Plan::AllocateWindow { .. } => None,
            Plan::FreeWindow { window } => call.handle_at(window, 0).and_then(|window| lock(&self.0).remove(&window)),
            Plan::FreeMemory { base } => Some(call.address(base)),
        };
        if let Some(base) = base {
            checker.runtime.untrack(base);
        }
    }

    pub fn after(&self, plan: &Plan, call: &Call) {
        if let Plan::AllocateWindow { base, window } = *plan {
            lock(&self.0).extend(call.handle_at(window, 0).zip(call.integer_at(base, 0).map(|base| base as usize)));
        }
    }
}
