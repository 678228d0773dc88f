//! A safe view of LLVM IR and its debug information. inkwell has no way to read most of this.
//!
//! Every handle is live: it comes from a module or from another handle, and is not used once erased. Each method checks
//! the class of its object before it calls a function that needs one.

mod debug;
mod edit;
mod types;
mod value;

pub(crate) use debug::{Declaration, Node, Tag};
pub(crate) use edit::offset_address;
pub(crate) use inkwell::llvm_sys::{LLVMIntPredicate as Predicate, LLVMOpcode as Opcode};
pub(crate) use types::{Class, DataLayout, IrType};
pub(crate) use value::{BasicBlock, Value};

/// # Safety
/// `start` is null or points to `length` bytes that live for `'a`.
unsafe fn text<'a>(start: *const std::ffi::c_char, length: usize) -> std::borrow::Cow<'a, str> {
    if start.is_null() {
        return "".into();
    }
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) })
}
