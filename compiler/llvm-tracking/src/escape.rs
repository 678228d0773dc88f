//! Finds the variables that nobody can ask the runtime about.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::{Linkage, Module};
use rustc_hash::FxHashSet;
use typeart_runtime_calls::Entry;

use crate::entry::STACK_MARKER;
use crate::ir::{Opcode, Value};

/// `__typeart_pass` only says something about a call that follows, if that is still there.
const HARMLESS_CALLS: [&str; 6] =
    ["llvm.lifetime.", "llvm.memcpy", "llvm.memmove", "llvm.memset", STACK_MARKER, Entry::Pass.symbol()];

/// How many uses are looked at once an address has been followed into a call. It keeps the time linear.
const PATIENCE: usize = 2000;

/// Whether the address of `variable` is used for anything but reading and writing it, here or in the functions of this
/// module that it is passed to.
pub(crate) fn escapes(module: &Module<'_>, variable: Value<'_>) -> bool {
    let (mut addresses, mut seen) = (vec![variable], FxHashSet::default());
    let mut uses_since_call = None;
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            uses_since_call = uses_since_call.map(|count| count + 1);
            if uses_since_call > Some(PATIENCE) {
                return true;
            }
            if yields_address(user) {
                addresses.extend(seen.insert(user).then_some(user));
            } else if !only_accesses(user, address) {
                let Some(parameters) = parameters_for(module, user, address) else { return true };
                addresses.extend(parameters.into_iter().filter(|&parameter| seen.insert(parameter)));
                uses_since_call.get_or_insert(0);
            }
        }
    }
    false
}

/// The instructions by which the address of `variable` gets out, if they are few and certainly use no other variable's.
pub(crate) fn ways_out(variable: Value<'_>) -> Option<Vec<Value<'_>>> {
    const FEW: usize = 8;
    let (mut addresses, mut ways) = (vec![variable], Vec::new());
    while let Some(address) = addresses.pop() {
        for user in address.users().filter(|&user| !only_accesses(user, address)) {
            if user.is(Opcode::LLVMGetElementPtr) {
                addresses.push(user);
            } else if ways.len() < FEW && (user.callee().is_some() || user.is(Opcode::LLVMStore)) {
                ways.extend((!ways.contains(&user)).then_some(user));
            } else {
                return None;
            }
        }
    }
    Some(ways)
}

fn yields_address(user: Value<'_>) -> bool {
    user.is(Opcode::LLVMGetElementPtr)
        || user.is(Opcode::LLVMPHI)
        || user.is(Opcode::LLVMSelect)
        || user.calls("llvm.threadlocal.address")
}

fn only_accesses<'ctx>(user: Value<'ctx>, address: Value<'ctx>) -> bool {
    user.is(Opcode::LLVMLoad)
        || user.is(Opcode::LLVMStore) && user.operand(0) != Some(address)
        || HARMLESS_CALLS.iter().any(|name| user.calls(name))
}

/// The parameters that receive `address`, if `call` certainly runs a body that this module shows.
fn parameters_for<'ctx>(module: &Module<'_>, call: Value<'ctx>, address: Value<'ctx>) -> Option<Vec<Value<'ctx>>> {
    let callee = call.callee()?.as_function()?;
    let is_final = match callee.get_linkage() {
        Linkage::Internal | Linkage::Private | Linkage::LinkOnceODR | Linkage::WeakODR => true,
        // The loader may put another definition in the place of a library's, but not of the executable's.
        Linkage::External => module.get_flag("PIE Level").is_some(),
        _ => false,
    };
    let is_naked = callee.get_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id("naked"));
    if !is_final || is_naked.is_some() || callee.get_first_basic_block().is_none() {
        return None;
    }
    let positions = (0..).map_while(|index| Some((index, call.operand(index)?))).filter(|&(_, used)| used == address);
    let parameter = |index| callee.get_nth_param(index).filter(|parameter| parameter.is_pointer_value());
    positions.map(|(index, _)| parameter(index).map(Value::new)).collect()
}
