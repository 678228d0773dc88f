//! The runtime's entry points for generated code. `typeart-rt/src/exports/generated.rs` defines them.

use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::ContextRef;
use inkwell::module::Module;
use inkwell::types::{BasicMetadataTypeEnum, PointerType};
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, FunctionValue, GlobalValue, IntValue, PointerValue};

use crate::ir;

/// What the optimiser may assume that a call does to the program's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// It only notes the addresses.
    None,
    ReadsArguments,
    /// Like `None`, but it is rarely reached and may end the program.
    Trap,
    Unknown,
}

/// A function that returns nothing. Its parameters are those of the first call.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub name: &'static str,
    access: Access,
}

const fn entry(name: &'static str, access: Access) -> Entry {
    Entry { name, access }
}

pub(crate) const HEAP: Entry = entry("__typeart_heap", Access::None);
pub(crate) const HEAP_STRING: Entry = entry("__typeart_heap_string", Access::ReadsArguments);
pub(crate) const DESCRIPTOR: Entry = entry("__typeart_heap_descriptor", Access::ReadsArguments);
pub(crate) const FREE: Entry = entry("__typeart_heap_free", Access::None);
pub(crate) const UNMAP: Entry = entry("__typeart_heap_unmap", Access::None);
pub(crate) const BEFORE_REALLOCATE: Entry = entry("__typeart_before_reallocate", Access::None);
pub(crate) const REALLOCATED: Entry = entry("__typeart_reallocated", Access::None);
pub(crate) const HOLD: Entry = entry("__typeart_hold", Access::None);
pub(crate) const HOLD_STORED: Entry = entry("__typeart_hold_stored", Access::ReadsArguments);
pub(crate) const CONSTRUCT: Entry = entry("__typeart_construct", Access::None);
pub(crate) const STACK_PUSH: Entry = entry("__typeart_stack_push", Access::None);
pub(crate) const STACK_POP: Entry = entry("__typeart_stack_pop", Access::None);
pub(crate) const STACK_RELEASE: Entry = entry("__typeart_stack_release", Access::None);
pub(crate) const THREAD_LOCAL: Entry = entry("__typeart_thread_local", Access::None);
pub(crate) const TRAP: Entry = entry("__typeart_trap", Access::Trap);
pub(crate) const LOAD: Entry = entry("__typeart_unit_load", Access::Unknown);
pub(crate) const UNLOAD: Entry = entry("__typeart_unit_unload", Access::Unknown);
/// Not in the runtime: stands for a stack variable that cannot carry a tag, until `finalize` replaces it.
pub(crate) const STACK_MARKER: Entry = entry("__typeart_stack_marker", Access::None);

// The `memory` attribute has two bits (read, write) for each location: arguments first, then inaccessible memory.
const READS_ARGUMENTS: u64 = 0b01;
const USES_INACCESSIBLE_MEMORY: u64 = 0b11 << 2;
/// The value of `captures(none)`.
const CAPTURES_NOTHING: u64 = 0;

pub(crate) fn attribute(context: ContextRef<'_>, name: &str, value: u64) -> Attribute {
    context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
}

/// Builds calls to the runtime in one module.
pub(crate) struct Emitter<'m, 'ctx> {
    pub module: &'m Module<'ctx>,
    pub context: ContextRef<'ctx>,
    pub slots: GlobalValue<'ctx>,
    pub tag_kind: u32,
}

impl<'m, 'ctx> Emitter<'m, 'ctx> {
    pub fn new(module: &'m Module<'ctx>, slots: GlobalValue<'ctx>) -> Self {
        let context = module.get_context();
        Self { module, context, slots, tag_kind: context.get_kind_id(crate::TAG) }
    }

    pub fn pointer_type(&self) -> PointerType<'ctx> {
        self.context.ptr_type(AddressSpace::default())
    }

    pub fn size(&self, bytes: u64) -> IntValue<'ctx> {
        self.context.i64_type().const_int(bytes, false)
    }

    pub fn slot(&self, site: u64) -> PointerValue<'ctx> {
        ir::constant_offset(self.slots, site * size_of::<u64>() as u64)
    }

    /// Integer arguments become unsigned 64-bit numbers.
    pub fn call(
        &self,
        builder: &Builder<'ctx>,
        entry: Entry,
        arguments: &[BasicValueEnum<'ctx>],
    ) -> Result<(), BuilderError> {
        let widen = |&argument: &BasicValueEnum<'ctx>| match argument {
            BasicValueEnum::IntValue(number) => {
                builder.build_int_cast_sign_flag(number, self.context.i64_type(), false, "").map(Into::into)
            }
            other => Ok(other.into()),
        };
        let values: Vec<BasicMetadataValueEnum> = arguments.iter().map(widen).collect::<Result<_, _>>()?;
        let function = self.module.get_function(entry.name).unwrap_or_else(|| self.declare(entry, arguments));
        builder.build_call(function, &values, "").map(drop)
    }

    fn declare(&self, entry: Entry, arguments: &[BasicValueEnum<'ctx>]) -> FunctionValue<'ctx> {
        let parameter = |argument: &BasicValueEnum<'ctx>| -> BasicMetadataTypeEnum<'ctx> {
            if argument.is_int_value() { self.context.i64_type().into() } else { argument.get_type().into() }
        };
        let parameters: Vec<_> = arguments.iter().map(parameter).collect();
        let function = self.module.add_function(entry.name, self.context.void_type().fn_type(&parameters, false), None);
        let add = |place, name, value| function.add_attribute(place, attribute(self.context, name, value));
        // `nonlazybind` saves the jump through the PLT.
        for name in ["nounwind", "nonlazybind"] {
            add(AttributeLoc::Function, name, 0);
        }
        if entry.access == Access::Unknown {
            return function;
        }
        let promises = match entry.access {
            Access::Trap => ["cold", "nomerge", "nocallback"].as_slice(),
            _ => &["willreturn", "nocallback", "nofree", "nosync"],
        };
        for name in promises {
            add(AttributeLoc::Function, name, 0);
        }
        let reads = if entry.access == Access::ReadsArguments { READS_ARGUMENTS } else { 0 };
        add(AttributeLoc::Function, "memory", USES_INACCESSIBLE_MEMORY | reads);
        for (index, _) in parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_pointer_type()) {
            add(AttributeLoc::Param(index as u32), "captures", CAPTURES_NOTHING);
        }
        // The inliner should decide as it does without tracking.
        function.add_attribute(AttributeLoc::Function, self.context.create_string_attribute("call-inline-cost", "0"));
        function
    }
}
