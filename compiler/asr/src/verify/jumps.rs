//! Where jumps may go.
//!
//! A *guard* is a stretch of a body that may be left, but entered only at its start: an expression's block, or the rest
//! of a block after a `Defer` or an array with a run-time length. Guards nest, and are numbered as they open.

use rustc_hash::FxHashMap;

use super::{Checked, Verifier, Violation};
use crate::*;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Guard(usize);

pub(super) struct Jumps {
    pub current: Guard,
    /// For each guard, the one around it and the last one inside it.
    guards: Vec<(Guard, usize)>,
    marks: FxHashMap<SymbolId, Guard>,
    /// Without a label: to an address.
    gotos: Vec<(Option<SymbolId>, Guard, Location)>,
}

impl Default for Jumps {
    fn default() -> Self {
        Self { current: Guard(0), guards: vec![(Guard(0), usize::MAX)], marks: FxHashMap::default(), gotos: Vec::new() }
    }
}

impl Jumps {
    pub(super) fn open_guard(&mut self) {
        self.guards.push((self.current, usize::MAX));
        self.current = Guard(self.guards.len() - 1);
    }

    pub(super) fn close_guards_inside(&mut self, outer: Guard) {
        while self.current != outer {
            self.guards[self.current.0].1 = self.guards.len() - 1;
            self.current = self.guards[self.current.0].0;
        }
    }

    /// Whether this is the label's first mark.
    pub(super) fn mark(&mut self, label: SymbolId) -> bool {
        self.marks.insert(label, self.current).is_none()
    }

    pub(super) fn goto(&mut self, label: Option<SymbolId>, location: Location) {
        self.gotos.push((label, self.current, location));
    }

    fn contains(&self, outer: Guard, inner: Guard) -> bool {
        (outer.0..=self.guards[outer.0].1).contains(&inner.0)
    }
}

impl Verifier<'_> {
    /// At the end of a body with these labels.
    pub(super) fn resolve_jumps(&self, labels: &[SymbolId]) -> Checked {
        let jumps = &self.frame.jumps;
        for label in labels {
            ensure!(jumps.marks.contains_key(label), "the label `{}` marks nothing", self.name(*label));
        }
        let mut taken: Vec<_> = labels.iter().filter(|label| self.taken_labels.contains(label)).copied().collect();
        taken.dedup_by_key(|label| jumps.marks[label]);
        for (label, from, location) in &jumps.gotos {
            let targets = if label.is_some() { label.as_slice() } else { &taken };
            if let Some(&target) = targets.iter().find(|target| !jumps.contains(jumps.marks[target], *from)) {
                let message = format!("the jump to `{}` {BYPASSES}", self.name(target));
                return Err(Violation::new(message).at(*location));
            }
        }
        Ok(())
    }
}

pub(super) const BYPASSES: &str = "enters an expression, or bypasses a `defer` or an array's length";
