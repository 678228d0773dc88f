//! Readies the calls of the passes `races` and `uninitialised` for the optimiser.

use inkwell::builder::BuilderError;
use typeart_runtime_calls::Entry;

use crate::entry::Emitter;
use crate::ir::{Opcode, Value};

pub(crate) fn prepare(emitter: &Emitter<'_, '_>) -> Result<(), BuilderError> {
    // ASR cannot say that a call leaves the program's memory alone.
    for entry in [Entry::Access, Entry::AccessString, Entry::AccessPrinted] {
        if let Some(function) = emitter.module.get_function(entry.symbol()) {
            emitter.describe(function, entry.parameters(), entry.effect());
        }
    }
    let fills = emitter.module.get_function(Entry::Unset.symbol()).map(Value::new).into_iter().flat_map(Value::users);
    fills.collect::<Vec<_>>().into_iter().try_for_each(|fill| fill_where_life_starts(emitter, fill))
}

/// A lifted unit does not show where the life of a variable starts. Before that, its bytes may be another's.
fn fill_where_life_starts<'ctx>(emitter: &Emitter<'_, 'ctx>, fill: Value<'ctx>) -> Result<(), BuilderError> {
    let arguments = fill.arguments();
    let Some(&variable) = arguments.first().filter(|it| it.is(Opcode::LLVMAlloca) || it.is_argument()) else {
        return Ok(());
    };
    let mut starts: Vec<_> = variable.users().filter(|user| user.calls("llvm.lifetime.start")).collect();
    if starts.is_empty() && variable.is_instruction() {
        let mut following = std::iter::successors(Some(fill), |it| it.next());
        if !following.any(|it| it == variable) {
            return Ok(());
        }
        // The inliner and the code generator want a function's fixed variables side by side.
        let variables = std::iter::successors(Some(variable), |it| it.next());
        let is_skipped = |it: &Value| it.is(Opcode::LLVMAlloca) || it.calls(Entry::Unset.symbol());
        starts.extend(variables.take_while(is_skipped).last());
    }
    let (builder, arguments) = (emitter.context.create_builder(), arguments.into_iter().map(Value::basic));
    for next in starts.into_iter().filter_map(Value::next) {
        next.receive(&builder, fill);
        emitter.call(&builder, Entry::Unset, &arguments.clone().collect::<Vec<_>>())?;
    }
    fill.instruction().into_iter().for_each(|call| call.erase_from_basic_block());
    Ok(())
}
