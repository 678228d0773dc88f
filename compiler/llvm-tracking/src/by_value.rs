//! A `byval` parameter cannot keep a tag through inlining, so a tracked one moves into an `alloca` that can.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::values::{FunctionValue, InstructionValue, PointerValue};

pub(crate) struct ByValue<'ctx> {
    function: FunctionValue<'ctx>,
    parameter: PointerValue<'ctx>,
    bytes: u32,
    align: u32,
}

impl<'ctx> ByValue<'ctx> {
    /// `None` unless `address` is a `byval` parameter of the function.
    pub fn find(function: FunctionValue<'ctx>, address: PointerValue<'ctx>, bytes: u64) -> Option<Self> {
        let index = function.get_param_iter().position(|parameter| parameter == address)?;
        let attribute = |name| {
            function.get_enum_attribute(AttributeLoc::Param(index as u32), Attribute::get_named_enum_kind_id(name))
        };
        attribute("byval")?;
        let align = attribute("align")?.get_enum_value().try_into().ok()?;
        Some(Self { function, parameter: address, bytes: bytes.try_into().ok()?, align })
    }

    /// Makes the finished function use a copy of the parameter, and returns the copy's `alloca`.
    pub fn copy(self) -> Option<InstructionValue<'ctx>> {
        let first = self.function.get_first_basic_block()?.get_first_instruction()?;
        let context = self.function.get_type().get_context();
        let builder = context.create_builder();
        builder.position_before(&first);
        let copy = builder.build_alloca(context.i8_type().array_type(self.bytes), "").ok()?;
        let alloca = copy.as_instruction()?;
        alloca.set_alignment(self.align).ok()?;
        self.parameter.replace_all_uses_with(copy);
        let bytes = context.i64_type().const_int(self.bytes.into(), false);
        builder
            .build_memcpy(copy, self.align, self.parameter, self.align, bytes)
            .expect("the alignment suited the alloca");
        Some(alloca)
    }
}
