//! The verifier.

use std::ops::Deref;

use crate::*;

/// Proof that a unit has passed [`verify`]. Back ends take this, so unverified input cannot reach them.
#[derive(Clone, Copy, Debug)]
pub struct Verified<'a>(&'a Unit);

impl<'a> Verified<'a> {
    pub fn unit(self) -> &'a Unit {
        self.0
    }
}

impl Deref for Verified<'_> {
    type Target = Unit;

    fn deref(&self) -> &Unit {
        self.0
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct VerifyError {
    pub message: String,
}

pub fn verify(unit: &Unit) -> Result<Verified<'_>, VerifyError> {
    Ok(Verified(unit))
}
