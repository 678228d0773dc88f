//! Registers a unit's table and its variables of static storage with the runtime, for as long as it is loaded.

use inkwell::builder::{Builder, BuilderError};
use inkwell::intrinsics::Intrinsic;
use inkwell::module::{Linkage, Module};
use inkwell::targets::TargetData;
use inkwell::values::{BasicValue, BasicValueEnum, FunctionValue, GlobalValue, PointerValue};
use typeart_runtime_calls::Entry;

use crate::entry::Emitter;
use crate::escape::escapes;
use crate::ir::{self, Value};

const UNIT: &str = "typeart.unit";

/// Programs may use 101 and above, so the unit is registered before their constructors and after their destructors.
const PRIORITY: u64 = 2;

struct Global<'ctx> {
    value: GlobalValue<'ctx>,
    bytes: u64,
    site: u64,
}

pub(crate) fn is_registered(module: &Module<'_>) -> bool {
    module.get_global(UNIT).is_some()
}

/// Builds the runtime's `RawUnit`, and the constructor and destructor that pass it on.
pub(crate) fn register<'ctx>(emitter: &Emitter<'_, 'ctx>, table: GlobalValue<'ctx>) -> Result<(), BuilderError> {
    let layout = TargetData::create(&emitter.module.get_data_layout().as_str().to_string_lossy());
    let size_of = |global: GlobalValue<'ctx>| layout.get_abi_size(&global.get_value_type());
    let tagged = emitter.module.get_globals().filter_map(|value| {
        let site = Value::new(value).tag(emitter.tag_kind)?;
        can_be_queried(emitter.module, value).then(|| Global { value, bytes: size_of(value), site })
    });
    let (thread_locals, globals): (Vec<_>, Vec<_>) = tagged.partition(|global| global.value.is_thread_local());
    let fields = [
        table.as_pointer_value().into(),
        emitter.size(size_of(table)).into(),
        emitter.slots.as_pointer_value().into(),
        global_table(emitter, &globals).into(),
        emitter.size(globals.len() as u64).into(),
        thread_local_function(emitter, &thread_locals)?.into(),
    ];
    let unit = add_constant(emitter, UNIT, emitter.context.const_struct(&fields, false).into());
    call_from(emitter, "llvm.global_ctors", "typeart.load", Entry::UnitLoad, unit)?;
    call_from(emitter, "llvm.global_dtors", "typeart.unload", Entry::UnitUnload, unit)
}

fn can_be_queried(module: &Module<'_>, global: GlobalValue<'_>) -> bool {
    match global.get_linkage() {
        _ if global.is_declaration() => false,
        Linkage::AvailableExternally => false,
        // The linker may discard a comdat, and nothing outside it may refer to its local symbols.
        Linkage::Internal | Linkage::Private => global.get_comdat().is_none() && escapes(module, Value::new(global)),
        _ => true,
    }
}

fn add_constant<'ctx>(emitter: &Emitter<'_, 'ctx>, name: &str, value: BasicValueEnum<'ctx>) -> PointerValue<'ctx> {
    let global = emitter.module.add_global(value.get_type(), None, name);
    global.set_linkage(Linkage::Internal);
    global.set_constant(true);
    global.set_initializer(&value);
    global.as_pointer_value()
}

fn global_table<'ctx>(emitter: &Emitter<'_, 'ctx>, globals: &[Global<'ctx>]) -> PointerValue<'ctx> {
    let row = |global: &Global<'ctx>| {
        let fields = [
            global.value.as_pointer_value().into(),
            emitter.size(global.bytes).into(),
            emitter.size(global.site).into(),
        ];
        emitter.context.const_struct(&fields, false).as_basic_value_enum()
    };
    let rows: Vec<_> = globals.iter().map(row).collect();
    rows.first().map_or(emitter.pointer_type().const_null(), |first| {
        add_constant(emitter, "typeart.globals", ir::constant_array(first.get_type(), &rows).into())
    })
}

/// A function that tells the runtime where the calling thread's copies are.
fn thread_local_function<'ctx>(
    emitter: &Emitter<'_, 'ctx>,
    globals: &[Global<'ctx>],
) -> Result<PointerValue<'ctx>, BuilderError> {
    if globals.is_empty() {
        return Ok(emitter.pointer_type().const_null());
    }
    let address_of = Intrinsic::find("llvm.threadlocal.address")
        .and_then(|intrinsic| intrinsic.get_declaration(emitter.module, &[emitter.pointer_type().into()]))
        .expect("LLVM has this intrinsic");
    let function = define(emitter, "typeart.thread_locals", |builder| {
        globals.iter().try_for_each(|global| {
            let address = builder.build_call(address_of, &[global.value.as_pointer_value().into()], "")?;
            let arguments =
                [Value::new(address).basic(), emitter.size(global.bytes).into(), emitter.slot(global.site).into()];
            emitter.call(builder, Entry::ThreadLocal, &arguments).map(drop)
        })
    })?;
    Ok(function.as_global_value().as_pointer_value())
}

fn call_from<'ctx>(
    emitter: &Emitter<'_, 'ctx>,
    list: &str,
    name: &str,
    entry: Entry,
    unit: PointerValue<'ctx>,
) -> Result<(), BuilderError> {
    let function = define(emitter, name, |builder| emitter.call(builder, entry, &[unit.into()]).map(drop))?;
    let fields = [
        emitter.context.i32_type().const_int(PRIORITY, false).into(),
        function.as_global_value().as_basic_value_enum(),
        emitter.pointer_type().const_null().into(),
    ];
    ir::append_to(emitter.module, list, &[emitter.context.const_struct(&fields, false).into()]);
    Ok(())
}

fn define<'ctx>(
    emitter: &Emitter<'_, 'ctx>,
    name: &str,
    body: impl FnOnce(&Builder<'ctx>) -> Result<(), BuilderError>,
) -> Result<FunctionValue<'ctx>, BuilderError> {
    let context = emitter.context;
    let function = emitter.module.add_function(name, context.void_type().fn_type(&[], false), Some(Linkage::Internal));
    let builder = context.create_builder();
    builder.position_at_end(context.append_basic_block(function, ""));
    body(&builder)?;
    builder.build_return(None)?;
    Ok(function)
}
