//! Skips the calls whose result nobody in the process would read. It comes last, so that the optimiser sees no branches.
//!
//! ```text
//! __typeart_converted(%p, slot)    =>    if (__typeart_readers & CLIENT) __typeart_converted(%p, slot)
//! ```

use inkwell::IntPredicate;
use inkwell::attributes::AttributeLoc;
use inkwell::builder::{Builder, BuilderError};
use inkwell::module::Linkage;
use inkwell::values::IntValue;
use rustc_hash::FxHashMap;
use typeart_runtime_calls::{Entry, READERS, Reader};

use crate::entry::{Emitter, attribute};
use crate::ir::Value;

/// Builds the test of whether the process has this reader.
pub(crate) fn is_present<'ctx>(
    Emitter { module, context, .. }: &Emitter<'_, 'ctx>,
    builder: &Builder<'ctx>,
    reader: Reader,
) -> Result<IntValue<'ctx>, BuilderError> {
    let byte = context.i8_type();
    // It is reached through the offset table even in an executable, whose objects may yet go into a library.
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
    spare_registers(emitter)
}

/// Conversions abound in small functions, which should not save registers for a call that they rarely make.
fn spare_registers(emitter: &Emitter<'_, '_>) -> Result<(), BuilderError> {
    const PRESERVE_MOST: u32 = 14;
    let Some(entry) = emitter.module.get_function(Entry::Converted.symbol()) else { return Ok(()) };
    let calls: Vec<_> = Value::new(entry).users().filter_map(Value::call_site).collect();
    let thunk = emitter.module.add_function("typeart.converted", entry.get_type(), Some(Linkage::Internal));
    thunk.set_call_conventions(PRESERVE_MOST);
    for name in ["noinline", "nounwind", "cold"] {
        thunk.add_attribute(AttributeLoc::Function, attribute(emitter.context, name, 0));
    }
    calls.iter().for_each(|call| call.set_call_convention(PRESERVE_MOST));
    entry.replace_all_uses_with(thunk);
    let builder = emitter.context.create_builder();
    builder.position_at_end(emitter.context.append_basic_block(thunk, ""));
    emitter.call(&builder, Entry::Converted, &thunk.get_params())?;
    builder.build_return(None).map(drop)
}
