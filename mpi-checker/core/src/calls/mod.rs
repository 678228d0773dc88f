//! From the words of an intercepted call to typed arguments.

mod call;
mod gpu;
mod key;
mod signature;

pub use call::{Call, Forward, Integers, PeerCount, SavedIntegers, Words, words};
pub use gpu::GpuCall;
pub use key::Key;
pub use signature::{Argument, Envelope, HandleArgument, HandleUse, Need, Signature};

use crate::host::stacks::CallStack;
use typeart_report::sink;
use typeart_report::{Check, Place, Related};

/// Which procedure was called, and from where.
#[derive(Clone, Copy)]
pub struct CallSite {
    pub signature: &'static Signature,
    pub stack: &'static CallStack,
}

impl CallSite {
    pub fn name(self) -> &'static str {
        self.signature.name
    }

    pub fn place(self) -> Place {
        self.stack.place()
    }

    /// `happened` is worded so that " at FILE:LINE" can follow.
    pub fn related(self, happened: impl Into<String>) -> Related {
        Related::new(happened, self.place())
    }

    pub fn key(self, check: Check) -> sink::Key {
        sink::Key::new(check, self.stack.site()).callers(self.stack.callers)
    }
}
