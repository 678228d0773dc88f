//! The rules of tracking.

use super::{Checked, Verifier};
use crate::*;

impl Verifier<'_> {
    pub(super) fn track(&mut self, _track: &Track) -> Checked {
        Ok(())
    }

    pub(super) fn tracked_static(&self, tracked: &TrackedStatic) -> Checked {
        self.variable(tracked.variable).map(drop)
    }
}
