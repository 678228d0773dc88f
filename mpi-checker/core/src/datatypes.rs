//! Decodes a datatype when it is first used.

use crate::checker::Checker;
use crate::handles::HandleCache;
use crate::{Description, Handle};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use typeart_mpi_shapes::{Combiner, Contents, Datatype};
use typeart_report::{Check, sink};

#[derive(Default)]
pub struct Datatypes {
    decoded: HandleCache<Arc<Datatype>>,
    generation: AtomicU64,
}

impl Datatypes {
    pub fn forget(&self, datatype: Handle) {
        if self.decoded.forget(datatype) {
            self.generation.fetch_add(1, Relaxed);
        }
    }

    /// While this stays the same, so does the meaning of every handle that has been decoded.
    pub fn generation(&self) -> u64 {
        self.generation.load(Relaxed)
    }
}

/// A derived datatype whose parts are being decoded.
struct Open {
    handle: Handle,
    name: String,
    combiner: Option<Combiner>,
    contents: Contents,
    extent: i64,
    old: Vec<Handle>,
    /// `None` for a part that could not be decoded.
    parts: Vec<Option<Datatype>>,
}

impl Checker {
    /// `None` for a null handle and for a datatype that we do not understand.
    pub fn datatype(&self, handle: Handle) -> Option<Arc<Datatype>> {
        if handle == self.constants.datatype_null || handle == Handle(0) {
            return None;
        }
        self.datatypes.decoded.get(handle, || self.decode(handle).map(Arc::new))
    }

    /// Datatypes nest to any depth, so this keeps a stack of its own.
    fn decode(&self, root: Handle) -> Option<Datatype> {
        let mut open: Vec<Open> = Vec::new();
        let mut handle = root;
        loop {
            let mut finished = match self.library.describe(handle) {
                Some(Description::Derived { name, combiner, contents, old, extent }) => {
                    open.push(Open { handle, name, combiner, contents, extent, old, parts: Vec::new() });
                    None
                }
                Some(Description::Predefined { name, size, extent }) => {
                    Some(Some(Datatype::predefined(&name, size, extent)))
                }
                None => Some(None),
            };
            handle = loop {
                let Some(parent) = open.last_mut() else { return finished.flatten() };
                parent.parts.extend(finished);
                if let Some(&next) = parent.old.get(parent.parts.len()) {
                    break next;
                }
                let complete = open.pop()?;
                if !open.is_empty() {
                    self.library.release(complete.handle);
                }
                finished = Some(self.assemble(complete));
            };
        }
    }

    fn assemble(&self, open: Open) -> Option<Datatype> {
        let parts: Vec<_> = open.parts.into_iter().collect::<Option<_>>()?;
        let build = |combiner| Datatype::derived(combiner, &open.contents, &parts, open.extent, self.constants.codes);
        let Some(datatype) = open.combiner.and_then(build) else {
            sink::stand_down(&[Check::BufferType, Check::BufferOverflow], "a datatype's constructor is not modelled");
            return None;
        };
        Some(if open.name.is_empty() { datatype } else { Datatype { name: format!("\"{}\"", open.name), ..datatype } })
    }
}
