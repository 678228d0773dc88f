//! DWARF, read piece by piece. Whatever has been read stays until the process ends, and whatever is damaged is `None`.

mod entry;
mod files;
mod module;
mod unit;

pub use entry::Entry;
pub use module::{Module, Symbol};
pub use unit::{Place, Static, Unit};

pub type Reader = gimli::EndianSlice<'static, gimli::LittleEndian>;
pub type Value = gimli::AttributeValue<Reader>;
pub type Expression = gimli::Expression<Reader>;

pub fn keep<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
