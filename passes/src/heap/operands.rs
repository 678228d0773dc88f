//! The operands of an allocator's call.

use typeart_asr::*;

use super::allocators::{Allocation, Delivery, Release, Signature, Size};
use crate::inspect::is_pointer;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Pointer,
    Integer,
    Either,
}

impl Kind {
    fn fits(self, types: &TypeTable, ty: TypeId) -> bool {
        match self {
            Self::Pointer => is_pointer(types, ty),
            Self::Integer => types.integer(ty).is_some(),
            Self::Either => Self::Pointer.fits(types, ty) || Self::Integer.fits(types, ty),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Pointer => "a pointer",
            Self::Integer => "an integer",
            Self::Either => "an address",
        }
    }
}

impl Signature {
    /// The arguments that tracking reads, and what each must be.
    fn operands(&self) -> Vec<(usize, Kind)> {
        let mut operands = match self.releases {
            Some(Release::Free(address) | Release::Replace(address)) => vec![(address, Kind::Pointer)],
            Some(Release::Unmap { address, bytes }) => vec![(address, Kind::Pointer), (bytes, Kind::Integer)],
            Some(Release::FreeOnGpu) => vec![(0, Kind::Either)],
            None => Vec::new(),
        };
        let Some(Allocation { size, delivery, .. }) = self.allocates else { return operands };
        match size {
            Size::Bytes(bytes) => operands.push((bytes, Kind::Integer)),
            Size::Product(count, bytes) => operands.extend([(count, Kind::Integer), (bytes, Kind::Integer)]),
            Size::ByReference(bytes) => operands.push((bytes, Kind::Pointer)),
            Size::Pitched { pitch, rows } => operands.extend([(pitch, Kind::Pointer), (rows, Kind::Integer)]),
            Size::String => {}
        }
        if let Delivery::Stored(slot, _) = delivery {
            operands.push((slot, Kind::Pointer));
        }
        operands
    }

    pub fn last_operand(&self) -> usize {
        self.operands().iter().map(|(index, _)| *index).max().unwrap_or(0)
    }

    /// Says what is wrong, if the call is not one of a function with this signature.
    pub fn check(&self, types: &TypeTable, call: &Call, result: TypeId) -> Result<(), String> {
        for (index, kind) in self.operands() {
            let number = index + 1;
            let argument = call.arguments.get(index).ok_or_else(|| format!("the call has no argument {number}"))?;
            if !kind.fits(types, argument.ty) {
                return Err(format!("argument {number} is not {}", kind.name()));
            }
        }
        let kind = match self.allocates.map(|allocation| allocation.delivery) {
            Some(Delivery::Returned) => Kind::Pointer,
            Some(Delivery::Stored(_, Some(_))) => Kind::Integer,
            Some(Delivery::Stored(_, None)) | None => return Ok(()),
        };
        if kind.fits(types, result) { Ok(()) } else { Err(format!("its result is not {}", kind.name())) }
    }
}
