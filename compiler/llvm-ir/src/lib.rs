//! The one wrapper of LLVM's C API, for what inkwell lacks. Its root reads and edits IR and its debug information, and
//! [`build`] makes new IR.
//!
//! Every handle is live: it comes from a module or from another handle, and is not used once erased. Each method checks
//! the class of its object before it calls a function that needs one.

pub mod build;
mod debug;
mod edit;
mod modules;
mod types;
mod value;

pub use debug::{Declaration, Node, Tag};
pub use edit::offset_address;
pub use inkwell::llvm_sys::{LLVMIntPredicate as Predicate, LLVMOpcode as Opcode};
pub use modules::{append_to, constant_array, constant_offset, replace_global};
pub use types::{Class, DataLayout, IrType};
pub use value::{BasicBlock, Value};

/// # Safety
/// `start` is null or points to `length` bytes that live for `'a`.
unsafe fn text<'a>(start: *const std::ffi::c_char, length: usize) -> std::borrow::Cow<'a, str> {
    if start.is_null() {
        return "".into();
    }
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(start.cast(), length) })
}
