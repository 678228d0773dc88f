//! What is particular to Flang's output.

mod allocation;
mod arguments;
mod arithmetic;
mod derived;
mod descriptor;
mod sections;
mod storage;

pub(super) use derived::DerivedTypes;
