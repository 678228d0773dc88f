//! Removes the type hints that only repeat an earlier one. Macros and inlined accessors leave many.
//!
//! ```text
//! __typeart_hold(%p, slot)        __typeart_hold(%p, slot)
//! ... no call ...             =>  ...
//! __typeart_hold(%p, slot)
//! ```
//!
//! Any other call may give the memory a new life, so after one every hint counts again.

use inkwell::module::Module;
use rustc_hash::{FxHashMap, FxHashSet};
use typeart_runtime_calls::Entry;

use crate::ir::{BasicBlock, Opcode, Value};

/// Keeps the time linear.
const MAX_REMEMBERED: usize = 32;

/// The callee, the address and the slot of each hint that has certainly run.
type Made<'ctx> = Vec<[Option<Value<'ctx>>; 3]>;

pub(crate) fn remove_repeated(module: &Module<'_>) {
    let entries = [Entry::Hold, Entry::Converted].map(|entry| module.get_function(entry.symbol()).map(Value::new));
    let calls = entries.into_iter().flatten().flat_map(Value::users);
    let functions: FxHashSet<_> = calls.filter_map(Value::function).collect();
    functions.into_iter().for_each(|function| remove_in(function, entries));
}

fn remove_in<'ctx>(function: Value<'ctx>, entries: [Option<Value<'ctx>>; 2]) {
    let mut predecessors: FxHashMap<BasicBlock, Vec<BasicBlock>> = FxHashMap::default();
    for block in function.blocks() {
        for next in block.terminator().into_iter().flat_map(Value::successors) {
            predecessors.entry(next).or_default().push(block);
        }
    }
    let mut at_end: FxHashMap<BasicBlock, Made> = FxHashMap::default();
    for block in function.blocks() {
        // A block that has not been seen yet, such as the end of a loop, promises nothing.
        let before = predecessors.get(&block).into_iter().flatten().map(|earlier| at_end.get(earlier));
        let mut made = common_to(before);
        for value in block.instructions().collect::<Vec<_>>() {
            if value.is(Opcode::LLVMCall) && entries.contains(&value.callee()) {
                let hint = [value.callee(), value.operand(0), value.operand(1)];
                if made.contains(&hint) {
                    value.instruction().into_iter().for_each(|call| call.erase_from_basic_block());
                } else if made.len() < MAX_REMEMBERED {
                    made.push(hint);
                }
            } else if may_renew_memory(value) {
                made.clear();
            }
        }
        at_end.insert(block, made);
    }
}

fn common_to<'a, 'ctx: 'a>(mut lists: impl Iterator<Item = Option<&'a Made<'ctx>>>) -> Made<'ctx> {
    let mut common = lists.next().flatten().cloned().unwrap_or_default();
    lists.for_each(|list| common.retain(|hold| list.is_some_and(|list| list.contains(hold))));
    common
}

fn may_renew_memory(instruction: Value<'_>) -> bool {
    const RENEWING_INTRINSICS: [&str; 3] = ["llvm.lifetime.start", "llvm.stackrestore", "llvm.coro."];
    let is_call = instruction.callee().is_some() || instruction.is(Opcode::LLVMCallBr);
    is_call && (!instruction.calls("llvm.") || RENEWING_INTRINSICS.iter().any(|name| instruction.calls(name)))
}
