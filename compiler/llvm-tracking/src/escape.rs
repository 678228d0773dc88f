//! Finds the variables that nobody can ask the runtime about.

use inkwell::values::InstructionOpcode;

use crate::entry::STACK_MARKER;
use crate::ir::Value;

const HARMLESS_CALLS: [&str; 5] = ["llvm.lifetime.", "llvm.memcpy", "llvm.memmove", "llvm.memset", STACK_MARKER.name];

/// Whether the address of `variable` is used for anything but reading and writing it.
pub(crate) fn escapes(variable: Value<'_>) -> bool {
    let mut addresses = vec![variable];
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            if user.is_element_pointer() || user.calls("llvm.threadlocal.address") {
                addresses.push(user);
            } else if !only_accesses(user, address) {
                return true;
            }
        }
    }
    false
}

fn only_accesses<'ctx>(user: Value<'ctx>, address: Value<'ctx>) -> bool {
    user.is(InstructionOpcode::Load)
        || user.is(InstructionOpcode::Store) && user.operand(0) != Some(address)
        || HARMLESS_CALLS.iter().any(|name| user.calls(name))
}
