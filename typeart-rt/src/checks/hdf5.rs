//! Holds a buffer against the memory type and the selection of a call of HDF5.

use std::sync::Mutex;

use typeart_layout::{Member, Real, RecordKind, Scalar, Type};

use super::contracts::{Buffer, Expected};
use crate::sys::hdf5::{Datatype, Hdf5, Selection};

/// `H5S_ALL`: memory has the shape and the selection of the file.
const ALL: i64 = 0;
/// `H5S_BLOCK`: the elements that are selected in the file lie side by side.
const BLOCK: i64 = 1;

/// The ids of one call.
pub struct Transfer {
    pub datatype: i64,
    pub memory: i64,
    /// A dataspace, or the dataset or attribute if all of it is meant.
    pub file: i64,
}

/// `call` names the function and the argument, and expects bytes.
pub fn check(call: &'static Expected, address: usize, transfer: Transfer, return_address: usize) -> Option<()> {
    let library = Hdf5::used_by(return_address)?;
    let element = layout(&library.datatype(transfer.datatype)?);
    let Selection { count, first, last } = match transfer.memory {
        ALL => library.selection(transfer.file)?,
        BLOCK => library.selection(transfer.file).map(|it| Selection { first: 0, last: it.count - 1, ..it })?,
        space => library.selection(space)?,
    };
    let (size, span) = (element.size(), last.checked_sub(first)? + 1);
    let address = if address == 0 { 0 } else { address.checked_add(first.checked_mul(size)? as usize)? };
    let buffer =
        |count: u64| Some(Buffer { address, count: count.try_into().ok()?, run: 1, stride: 1, return_address });
    let typed = with_element(call, element)?;
    if count >= span {
        typed.check(buffer(span)?);
    } else {
        // What lies between the selected elements may have any type.
        typed.check(buffer(1)?);
        call.check(buffer(span.checked_mul(size)?)?);
    }
    Some(())
}

fn with_element(call: &'static Expected, element: Type) -> Option<&'static Expected> {
    static KNOWN: Mutex<Vec<(&Expected, Type, &Expected)>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock().ok()?;
    let found = known.iter().find(|(other, ty, _)| std::ptr::eq(*other, call) && *ty == element);
    found.map(|(.., typed)| *typed).or_else(|| {
        let typed = &*Box::leak(Box::new(call.with_element(element.clone())?));
        known.push((call, element, typed));
        Some(typed)
    })
}

/// Integers of one byte, strings, references and opaque data are bytes, which match anything.
fn layout(datatype: &Datatype) -> Type {
    match *datatype {
        Datatype::Integer { bytes: bytes @ (2 | 4 | 8), is_signed: true } => Scalar::Signed(bytes as u8).into(),
        Datatype::Integer { bytes: bytes @ (2 | 4 | 8), is_signed: false } => Scalar::Unsigned(bytes as u8).into(),
        Datatype::Enumeration { bytes: bytes @ (2 | 4 | 8) } => Scalar::Enum(bytes as u8).into(),
        Datatype::Real { bytes: 4, .. } => Scalar::Real(Real::Single).into(),
        Datatype::Real { bytes: 8, .. } => Scalar::Real(Real::Double).into(),
        Datatype::Real { bytes: 16, precision } => {
            Scalar::Real(if precision == 80 { Real::X87 } else { Real::Quad }).into()
        }
        Datatype::Array { ref element, bytes } => {
            let element = layout(element);
            let length = bytes / element.size().max(1);
            Type::array(element, length)
        }
        Datatype::Compound { ref members, bytes } => {
            let members = members.iter().map(|(offset, member)| Member::field("", *offset, layout(member)));
            Type::record(RecordKind::Struct, "H5T_COMPOUND", bytes, members.collect())
        }
        Datatype::Integer { bytes, .. }
        | Datatype::Enumeration { bytes }
        | Datatype::Real { bytes, .. }
        | Datatype::Other { bytes } => Type::raw(bytes),
    }
}
