//! What we have learnt about MPI objects, kept until their handles are freed.

use crate::{Handle, lock};
use rustc_hash::FxHashMap;
use std::sync::Mutex;

pub struct HandleCache<T>(Mutex<FxHashMap<Handle, T>>);

impl<T> Default for HandleCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> HandleCache<T> {
    /// `learn` runs without the lock, since it calls MPI. A failure is not remembered.
    pub fn get(&self, handle: Handle, learn: impl FnOnce() -> Option<T>) -> Option<T> {
        let known = lock(&self.0).get(&handle).cloned();
        known.or_else(|| {
            let learnt = learn()?;
            lock(&self.0).insert(handle, learnt.clone());
            Some(learnt)
        })
    }

    /// Says whether anything was known.
    pub fn forget(&self, handle: Handle) -> bool {
        lock(&self.0).remove(&handle).is_some()
    }
}
