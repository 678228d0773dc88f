//! Skips the calls whose result nobody in the process would read. It comes last, so that the optimiser sees no branches.
//!
//! ```text
//! __typeart_converted(%p, slot)    =>    if (__typeart_readers & CLIENT) __typeart_converted(%p, slot)
//! ```

use inkwell::IntPredicate;
use inkwell::builder::{Builder, BuilderError};
use inkwell::values::IntValue;
use rustc_hash::FxHashMap;
use typeart_runtime_calls::{Entry, READERS, Reader};

use crate::entry::Emitter;
use crate::ir::Value;

/// Builds the test of whether the process has this reader.
pub(crate) fn is_present<'ctx>(
    Emitter { module, context, .. }: &Emitter<'_, 'ctx>,
    builder: &Builder<'ctx>,
    reader: Reader,
) -> Result<IntValue<'ctx>, BuilderError> {
    let byte = context.i8_type();
    let bits = module.get_global(READERS).unwrap_or_else(|| module.add_global(byte, None, READERS));
    let present = builder.build_load(byte, bits.as_pointer_value(), "")?.into_int_value();
    let bit = builder.build_and(present, byte.const_int(reader as u64, false), "")?;
    builder.build_int_compare(IntPredicate::NE, bit, byte.const_zero(), "")
}

pub(crate) fn guard_calls(emitter: &Emitter<'_, '_>) -> Result<(), BuilderError> {
    let module = emitter.module;
    let reader_of = |entry: &Entry| Some((Value::new(module.get_function(entry.symbol())?), entry.reader()?));
    let readers: FxHashMap<_, _> = Entry::ALL.iter().filter_map(reader_of).collect();
    if readers.is_empty() {
        return Ok(());
    }
    let builder = emitter.context.create_builder();
    let instructions = Value::functions(module).flat_map(Value::blocks).flat_map(|block| block.instructions());
    let calls: Vec<_> = instructions.filter_map(|call| Some((call, *readers.get(&call.callee()?)?))).collect();
    // Splitting a block moves what follows, so from the back each instruction moves once.
    for (call, reader) in calls.into_iter().rev() {
        call.receive(&builder, call);
        call.make_conditional(is_present(emitter, &builder, reader)?);
    }
    Ok(())
}
