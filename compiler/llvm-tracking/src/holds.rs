//! Removes the holds that only repeat an earlier one. Macros and inlined accessors leave many.
//!
//! ```text
//! __typeart_hold(%p, slot)        __typeart_hold(%p, slot)
//! ... no call ...             =>  ...
//! __typeart_hold(%p, slot)
//! ```
//!
//! Any other call may give the memory a new life, so after one every hold counts again.

use inkwell::basic_block::BasicBlock;
use inkwell::module::Module;
use inkwell::values::{FunctionValue, InstructionOpcode};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::entry::HOLD;
use crate::ir::Value;

/// Keeps the time linear.
const MAX_REMEMBERED: usize = 32;

/// The address and the slot of each hold that has certainly run.
type Made<'ctx> = Vec<[Option<Value<'ctx>>; 2]>;

pub(crate) fn remove_repeated(module: &Module<'_>) {
    let Some(hold) = module.get_function(HOLD.name).map(Value::of) else { return };
    let holders: FxHashSet<_> =
        hold.users().filter_map(|call| call.instruction()?.get_parent()?.get_parent()).collect();
    holders.into_iter().for_each(|function| remove_in(function, hold));
}

fn remove_in<'ctx>(function: FunctionValue<'ctx>, hold: Value<'ctx>) {
    let mut predecessors: FxHashMap<BasicBlock, Vec<BasicBlock>> = FxHashMap::default();
    for block in function.get_basic_block_iter() {
        let successors = block.get_terminator().into_iter().flat_map(|last| Value::of(last).successors());
        for next in successors.filter_map(|first| first.instruction()?.get_parent()) {
            predecessors.entry(next).or_default().push(block);
        }
    }
    let mut at_end: FxHashMap<BasicBlock, Made> = FxHashMap::default();
    for block in function.get_basic_block_iter() {
        // A block that has not been seen yet, such as the end of a loop, promises nothing.
        let before = predecessors.get(&block).into_iter().flatten().map(|earlier| at_end.get(earlier));
        let mut made = common_to(before);
        for instruction in block.get_instructions().collect::<Vec<_>>() {
            let value = Value::of(instruction);
            if value.callee() == Some(hold) && value.is(InstructionOpcode::Call) {
                let operands = [0, 1].map(|index| value.operand(index));
                if made.contains(&operands) {
                    instruction.erase_from_basic_block();
                } else if made.len() < MAX_REMEMBERED {
                    made.push(operands);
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
    let is_call = instruction.callee().is_some() || instruction.is(InstructionOpcode::CallBr);
    is_call && (!instruction.calls("llvm.") || RENEWING_INTRINSICS.iter().any(|name| instruction.calls(name)))
}
