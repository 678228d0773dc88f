//! The step before optimisation: calls for heap memory, and tags for variables.

use inkwell::builder::{Builder, BuilderError};
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicValueEnum, CallSiteValue, GlobalValue, MetadataValue};
use typeart_asr::{SymbolId, Unit};
use typeart_layout::{Type, embedded};
use typeart_runtime_calls::{Entry, Layouts, RuntimeCall, Sites};

use crate::by_value::ByValue;
use crate::entry::Emitter;
use crate::ir::{self, Opcode, Value};
use crate::{SLOTS, TABLE};

/// Instruments one module. Calls are built at the builder's position, and sizes may have any integer type.
pub struct Tracker<'m, 'ctx> {
    pub(crate) emitter: Emitter<'m, 'ctx>,
    pub(crate) sites: Sites<'m>,
    /// With their tags. They are copied at the end, when all their uses exist.
    parameters: Vec<(ByValue<'ctx>, MetadataValue<'ctx>)>,
}

impl<'m, 'ctx> Tracker<'m, 'ctx> {
    pub fn new(module: &'m Module<'ctx>, unit: &'m Unit, layouts: &'m Layouts<'m>) -> Self {
        // A stand-in, until `finish` knows the number of slots.
        let slots = module.add_global(module.get_context().i32_type(), None, "");
        Self { emitter: Emitter::new(module, slots), sites: Sites::new(unit, layouts), parameters: Vec::new() }
    }

    /// `values` are those of the call's operands, for a local after its address. Returns the call if one is made.
    pub fn track(
        &mut self,
        builder: &Builder<'ctx>,
        call: &RuntimeCall<'_>,
        values: &[BasicValueEnum<'ctx>],
    ) -> Result<Option<CallSiteValue<'ctx>>, BuilderError> {
        let site = match call.site.map(|site| self.sites.add(site)) {
            Some(None) => return Ok(None),
            site => site.flatten(),
        };
        let slot = site.map(|site| self.emitter.slot(site.into()).into());
        let arguments: Vec<_> = values.iter().copied().chain(slot).collect();
        match (call.entry, site) {
            (Entry::StackPush, Some(site)) if call.operands.len() == 1 && self.tag_local(builder, values, site) => {
                Ok(None)
            }
            (Entry::StackPush, _) => self.emitter.mark_stack(builder, &arguments).map(Some),
            (entry, _) => self.emitter.call(builder, entry, &arguments).map(Some),
        }
    }

    /// Deals with a variable in an `alloca` or a `byval` parameter, unless it cannot carry a tag.
    ///
    /// It is tracked from `llvm.lifetime.start` to `llvm.lifetime.end`, or without those until its stack space is
    /// given back. Any other address, such as an `sret` parameter, is the caller's memory and is left alone.
    fn tag_local(&mut self, builder: &Builder<'ctx>, values: &[BasicValueEnum<'ctx>], site: u32) -> bool {
        let (address, bytes) = (Value::new(values[0]), Value::new(values[1]));
        if !address.is(Opcode::LLVMAlloca) {
            let find = || {
                let function = builder.get_insert_block()?.get_parent()?;
                ByValue::find(function, values[0].into_pointer_value(), bytes.integer()?.cast_unsigned())
            };
            let tag = self.tag(site);
            self.parameters.extend(find().map(|parameter| (parameter, tag)));
            return true;
        }
        // LLVM rebuilds an `alloca` whose count is, or turns out to be, another constant than 1, and drops its tag.
        let alloca = address.instruction().filter(|_| address.operand(0).and_then(Value::integer) == Some(1));
        alloca.map(|it| it.set_metadata(self.tag(site), self.emitter.tag_kind).expect("a tag is a node")).is_some()
    }

    /// Turns the call for a `Track::Pass` whose `Track::Passed` has found no place into one that needs none.
    pub fn forget_types_instead(
        &mut self,
        builder: &Builder<'ctx>,
        pass: CallSiteValue<'ctx>,
    ) -> Result<(), BuilderError> {
        let pass = Value::new(pass);
        pass.receive(builder, pass);
        if pass.callee_name() == Entry::Pass.symbol() {
            let arguments: Vec<_> = pass.arguments().into_iter().map(Value::basic).collect();
            self.emitter.call(builder, Entry::ForgetTypes, &arguments)?;
        }
        pass.instruction().into_iter().for_each(|call| call.erase_from_basic_block());
        Ok(())
    }

    /// A global or thread-local variable that this module defines.
    pub fn global(&mut self, global: GlobalValue<'ctx>, variable: SymbolId) {
        if let Some(site) = self.sites.add_static(variable) {
            global.set_metadata(self.tag(site), self.emitter.tag_kind);
        }
    }

    /// Embeds the table, and returns the types in it for `types.yaml`, in no particular order.
    pub fn finish(self) -> Vec<Type> {
        crate::races::prepare(&self.emitter).expect("its builder has a position");
        let Emitter { module, context, slots: stand_in, tag_kind, .. } = self.emitter;
        for (parameter, tag) in self.parameters {
            if let Some(copy) = parameter.copy() {
                copy.set_metadata(tag, tag_kind).expect("a tag is a metadata node");
            }
        }
        // The address of the slots identifies the unit, so there must be at least one.
        let slots_type = context.i64_type().array_type(self.sites.table.site_count().max(1));
        let slots = module.add_global(slots_type, None, SLOTS);
        slots.set_linkage(Linkage::Internal);
        slots.set_initializer(&slots_type.const_zero());
        ir::replace_global(stand_in, slots);

        let bytes = context.const_string(&self.sites.table.encode(), false);
        let table = module.add_global(bytes.get_type(), None, TABLE);
        table.set_linkage(Linkage::Internal);
        table.set_constant(true);
        table.set_initializer(&bytes);
        table.set_section(Some(embedded::SECTION));
        table.set_alignment(1);

        let both = [table.as_pointer_value().into(), slots.as_pointer_value().into()];
        ir::append_to(module, "llvm.compiler.used", &both).set_section(Some("llvm.metadata"));
        self.sites.table.types().cloned().collect()
    }

    fn tag(&self, site: u32) -> MetadataValue<'ctx> {
        // LLVM's C API would turn a node that holds only a constant into that constant, which is not a node.
        let context = self.emitter.context;
        context.metadata_node(&[self.emitter.size(site.into()).into(), context.metadata_string("site").into()])
    }
}
