//! The structures that threads read without taking a lock.
//!
//! Their files name atomics only through `super`, so that `loom_tests` can compile them again with loom's.

mod biased;
#[cfg(test)]
mod loom_tests;
mod published;
mod seqlock;
mod variables;

use std::marker::PhantomData;
use std::sync::atomic;

pub use biased::{BiasedGuard, BiasedLock, NO_OWNER};
pub use published::Published;
pub use seqlock::SeqLock;
pub use variables::{Variable, VariableStack, Writer};

use crate::sys::barrier::{heavy_barrier, light_barrier};
use crate::sys::{Zeroed, back_off};

impl SeqLock {
    pub const fn new() -> Self {
        Self { version: atomic::AtomicU64::new(0) }
    }
}

impl<T> Published<T> {
    pub const fn new() -> Self {
        Self { target: atomic::AtomicPtr::new(std::ptr::null_mut()), shared: PhantomData }
    }
}

// SAFETY: it is a null pointer.
unsafe impl<T: Sync> Zeroed for Published<T> {}
