//! What one rank says about one of its calls.

use crate::TypeSignature;
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use typeart_report::{Frame, Place};

pub type Rank = u32;

/// Names a communicator, window or file alike on all its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ContextId(pub u64);

impl ContextId {
    pub const WORLD: Self = Self(0);
    pub const SELF: Self = Self(1);
    /// The parent of those whose members have agreed on a number.
    pub const AGREED: Self = Self(2);
    /// All ranks, with `MPI_Finalize` as the only collective.
    pub const FAREWELL: Self = Self(3);

    /// What the collective with this number makes. The parts of a split share an id, but no member.
    #[must_use]
    pub fn child(self, number: u64) -> Self {
        Self(hash((self, number)))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A call instruction, in terms that hold in another process too.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site {
    module: String,
    pub(crate) address: u64,
    build_id: Option<String>,
}

impl From<Place> for Site {
    fn from(place: Place) -> Self {
        let site = |Frame { module, address, build_id, .. }| Self { module, address, build_id };
        place.stack.into_iter().next().map(site).unwrap_or_default()
    }
}

impl Site {
    pub(crate) fn place(&self) -> Place {
        let Self { module, address, build_id } = self.clone();
        let frame = (!module.is_empty()).then(|| Frame { module, address, build_id, ..Frame::default() });
        Place { location: None, stack: frame.into_iter().collect() }
    }
}

/// What stays the same each time that a program passes one call with one datatype.
#[derive(Debug, Serialize, Deserialize)]
pub struct Origin {
    /// A hash of the rest.
    pub(crate) id: u64,
    pub(crate) call: String,
    pub(crate) site: Site,
    pub(crate) datatype: String,
    /// `None` if it is not known or does not count.
    pub(crate) signature: Option<TypeSignature>,
    pub(crate) operator: Option<String>,
}

impl Origin {
    pub fn new(call: &str, site: Site, datatype: Option<(&str, TypeSignature)>, operator: Option<&str>) -> Self {
        let id = hash((call, &site, &datatype, operator));
        let (datatype, signature) = datatype.unzip();
        let (call, datatype) = (call.to_owned(), datatype.unwrap_or_default().to_owned());
        Self { id, call, site, datatype, signature, operator: operator.map(str::to_owned) }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

/// So many items of an origin's datatype.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    pub origin: Arc<Origin>,
    pub count: u64,
}

impl Load {
    /// `None` if the datatype is not known.
    pub fn bytes(&self) -> Option<u64> {
        let item = self.origin.signature.as_ref().map(|signature| signature.bytes);
        item.or((self.count == 0).then_some(0)).map(|bytes| bytes.saturating_mul(self.count))
    }
}

/// A sequence of calls that two ranks make in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lane {
    /// Messages with this tag.
    Tag(i32),
    /// All collectives. Each rank is compared with the one before it, so that all agree if all pairs do.
    Ring,
    /// What one rank gives another in those collectives where that may differ from pair to pair.
    Blocks,
}

/// What a claim says beyond its load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terms {
    Plain,
    /// `bytes` is the message's true length, if that was asked. `has_failed` if MPI reported an error.
    Received {
        bytes: Option<u64>,
        has_failed: bool,
    },
    Rooted(Rank),
    /// A hash of each rank's share, on which all must agree.
    Shares(u64),
}

/// Equal calls that follow each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub load: Load,
    pub terms: Terms,
    /// The first one's position among the sends to its rank, the receives, or the collectives of its context.
    pub number: u64,
    pub repeats: u64,
}

impl Claim {
    pub fn advance(&mut self, calls: u64) {
        (self.number, self.repeats) = (self.number + calls, self.repeats - calls);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Channel {
    pub peer: Rank,
    pub context: ContextId,
    pub lane: Lane,
}
