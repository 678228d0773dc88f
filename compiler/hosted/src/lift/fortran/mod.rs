//! What is particular to Flang's output.

mod allocation;
mod arguments;
mod arithmetic;
mod derived;
mod descriptor;
mod storage;

pub(super) use derived::DerivedTypes;
