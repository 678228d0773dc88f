//! A call as another process can understand it.

use crate::TypeSignature;
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;
use typeart_report::sink::{Key, callers_digest};
use typeart_report::{Check, Frame, Place};

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A call stack, innermost first, in terms that hold in any process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stack {
    /// Each one's path and build id.
    modules: Vec<(String, Option<String>)>,
    /// A position in `modules`, and an address in that module's file.
    frames: Vec<(usize, u64)>,
}

impl From<Place> for Stack {
    fn from(place: Place) -> Self {
        let mut stack = Self::default();
        for Frame { module, address, build_id, .. } in place.stack {
            let known = stack.modules.iter().position(|(path, _)| *path == module);
            stack.frames.push((known.unwrap_or(stack.modules.len()), address));
            stack.modules.extend(known.is_none().then_some((module, build_id)));
        }
        stack
    }
}

impl Stack {
    pub fn place(&self) -> Place {
        let frame = |&(module, address): &(usize, u64)| {
            let (module, build_id) = self.modules.get(module)?.clone();
            Some(Frame { module, address, build_id, ..Frame::default() })
        };
        Place { location: None, stack: self.frames.iter().filter_map(frame).collect() }
    }

    pub(crate) fn addresses(&self) -> Vec<usize> {
        self.frames.iter().map(|&(_, address)| address as usize).collect()
    }
}

/// What stays the same each time that a program makes one call, from one stack, with one datatype.
#[derive(Debug, Serialize, Deserialize)]
pub struct Descriptor {
    /// A hash of the rest.
    pub(crate) id: u64,
    /// Equal for descriptors that differ in nothing but their call and stack.
    pub(crate) data_id: u64,
    /// Equal for collectives that match each other.
    pub(crate) call_id: u64,
    pub(crate) call: String,
    pub(crate) stack: Stack,
    pub(crate) datatype: String,
    /// `None` if it is not known or does not count.
    pub(crate) signature: Option<TypeSignature>,
    pub(crate) operator: Option<String>,
    /// Its position among those of this process's trace.
    #[serde(skip)]
    pub(crate) traced: Cell<Option<u16>>,
}

impl Descriptor {
    /// `kind` is the same for all procedures that may stand for each other in a collective.
    pub fn new(
        (call, kind): (&str, impl Hash),
        stack: Stack,
        datatype: Option<(&str, TypeSignature)>,
        operator: Option<&str>,
    ) -> Self {
        let id = hash((call, &stack, &datatype, operator));
        let (datatype, signature) = datatype.unzip();
        Self {
            id,
            data_id: hash((&signature, operator)),
            call_id: hash(kind),
            call: call.to_owned(),
            stack,
            datatype: datatype.unwrap_or_default().to_owned(),
            signature,
            operator: operator.map(str::to_owned),
            traced: Cell::new(None),
        }
    }

    pub fn call(&self) -> &str {
        &self.call
    }

    pub fn place(&self) -> Place {
        self.stack.place()
    }

    /// The name and size of the first basic datatype of its data.
    pub fn first_basic(&self) -> Option<(&str, u8)> {
        self.signature.as_ref()?.first_basic()
    }

    /// For a finding that stands at its call. It is the same on all ranks.
    pub fn key(&self, check: Check) -> Key {
        let stack = self.stack.addresses();
        Key::new(check, stack.first().copied().unwrap_or(0)).callers(callers_digest(&stack))
    }
}

/// So many items of a descriptor's datatype. In a snapshot the descriptor is its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payload<D = Rc<Descriptor>> {
    pub descriptor: D,
    pub count: u64,
}

impl Payload {
    /// `None` if the datatype is not known.
    #[inline]
    pub fn bytes(&self) -> Option<u64> {
        let item = self.descriptor.signature.as_ref().map(|signature| signature.bytes);
        item.or((self.count == 0).then_some(0)).map(|bytes| bytes.saturating_mul(self.count))
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.count {
            0 => f.write_str("nothing"),
            count => write!(f, "{count} x {}", self.descriptor.datatype),
        }
    }
}
