//! Generated sources nest deeply, and everything that reads ASR recurses. So depth has a limit, and a stack to match.

use std::cell::Cell;
use std::thread;

/// How many expressions, places, statements and initialisers may lie inside one another.
pub const MAX_DEPTH: u32 = 100_000;

/// Only the pages that are touched cost memory.
const STACK_BYTES: usize = 4 << 30;
const SMALLEST_STACK_BYTES: usize = 16 << 20;

/// Runs `work` on a stack that holds [`MAX_DEPTH`] levels of any recursion over ASR, dropping it included.
/// Where the address space is limited, the stack is as large as the limit allows.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let mut work = Some(work);
    let mut bytes = STACK_BYTES;
    while bytes >= SMALLEST_STACK_BYTES {
        let outcome = thread::scope(|scope| {
            let thread =
                thread::Builder::new().stack_size(bytes).spawn_scoped(scope, || work.take().map(|work| work()));
            thread.ok()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        match outcome {
            Some(result) => return result,
            None => bytes /= 4,
        }
    }
    work.expect("no thread started, so none took the work")()
}

#[derive(Debug, thiserror::Error)]
#[error("nested more than {MAX_DEPTH} levels deep")]
pub(crate) struct TooDeep;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// One level of nesting, for as long as it lives.
pub(crate) struct Level(());

impl Level {
    pub(crate) fn enter() -> Result<Self, TooDeep> {
        if DEPTH.get() >= MAX_DEPTH {
            return Err(TooDeep);
        }
        DEPTH.set(DEPTH.get() + 1);
        Ok(Self(()))
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}
