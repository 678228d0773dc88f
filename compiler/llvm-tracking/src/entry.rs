//! Declares and calls the runtime's entry points.

use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::ContextRef;
use inkwell::module::Module;
use inkwell::types::{BasicMetadataTypeEnum, PointerType};
use inkwell::values::{
    BasicMetadataValueEnum, BasicValueEnum, CallSiteValue, FunctionValue, GlobalValue, IntValue, PointerValue,
};
use typeart_runtime_calls::{Effect, Entry, Parameter};

use crate::ir;

/// Not in the runtime: stands for a stack variable that cannot carry a tag, until `finalize` replaces it.
pub(crate) const STACK_MARKER: &str = "__typeart_stack_marker";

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
    ) -> Result<CallSiteValue<'ctx>, BuilderError> {
        assert_eq!(arguments.len(), entry.parameters().len(), "{entry:?} gets the wrong arguments");
        self.call_function(builder, self.function(entry.symbol(), entry.parameters(), entry.effect()), arguments)
    }

    /// It takes the first three arguments of a push.
    pub fn mark_stack(
        &self,
        builder: &Builder<'ctx>,
        arguments: &[BasicValueEnum<'ctx>],
    ) -> Result<CallSiteValue<'ctx>, BuilderError> {
        let marker = self.function(STACK_MARKER, &Entry::StackPush.parameters()[..3], Effect::Notes);
        self.call_function(builder, marker, arguments)
    }

    fn call_function(
        &self,
        builder: &Builder<'ctx>,
        function: FunctionValue<'ctx>,
        arguments: &[BasicValueEnum<'ctx>],
    ) -> Result<CallSiteValue<'ctx>, BuilderError> {
        let widen = |&argument: &BasicValueEnum<'ctx>| match argument {
            BasicValueEnum::IntValue(number) => {
                builder.build_int_cast_sign_flag(number, self.context.i64_type(), false, "").map(Into::into)
            }
            other => Ok(other.into()),
        };
        let values: Vec<BasicMetadataValueEnum> = arguments.iter().map(widen).collect::<Result<_, _>>()?;
        builder.build_call(function, &values, "")
    }

    fn function(&self, name: &str, parameters: &[Parameter], effect: Effect) -> FunctionValue<'ctx> {
        if let Some(known) = self.module.get_function(name) {
            return known;
        }
        let lowered = |parameter: &Parameter| -> BasicMetadataTypeEnum<'ctx> {
            if *parameter == Parameter::Number { self.context.i64_type().into() } else { self.pointer_type().into() }
        };
        let types: Vec<_> = parameters.iter().map(lowered).collect();
        let function = self.module.add_function(name, self.context.void_type().fn_type(&types, false), None);
        self.describe(function, parameters, effect)
    }

    /// Tells the optimiser what it may assume of the function's calls.
    pub fn describe(
        &self,
        function: FunctionValue<'ctx>,
        parameters: &[Parameter],
        effect: Effect,
    ) -> FunctionValue<'ctx> {
        let add = |place, name, value| function.add_attribute(place, attribute(self.context, name, value));
        // `nonlazybind` saves the jump through the PLT.
        for name in ["nounwind", "nonlazybind"] {
            add(AttributeLoc::Function, name, 0);
        }
        let promises = match effect {
            Effect::Notes | Effect::Reads => ["willreturn", "nocallback", "nofree", "nosync"].as_slice(),
            Effect::Reports => &["cold", "nomerge", "nocallback"],
            _ => return function,
        };
        for name in promises {
            add(AttributeLoc::Function, name, 0);
        }
        let reads = if effect == Effect::Reads { READS_ARGUMENTS } else { 0 };
        add(AttributeLoc::Function, "memory", USES_INACCESSIBLE_MEMORY | reads);
        for (index, _) in (0..).zip(parameters).filter(|(_, parameter)| **parameter != Parameter::Number) {
            add(AttributeLoc::Param(index), "captures", CAPTURES_NOTHING);
        }
        // The inliner should decide as it does without tracking.
        function.add_attribute(AttributeLoc::Function, self.context.create_string_attribute("call-inline-cost", "0"));
        function
    }
}
