//! The step before optimisation: one method for each tracking statement.

use inkwell::builder::{Builder, BuilderError};
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicValueEnum, GlobalValue, InstructionOpcode, IntValue, MetadataValue, PointerValue};
use rustc_hash::FxHashMap;
use typeart_layout::embedded::{self, SiteKind, TableBuilder};
use typeart_layout::{Language, Type};

use crate::by_value::ByValue;
use crate::entry::{self, Emitter};
use crate::ir::{self, Value};
use crate::{SLOTS, TABLE};

type Emitted = Result<(), BuilderError>;

/// Where a statement stands in the source, and the variable that it is about.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
    pub name: Option<&'a str>,
    pub constant: bool,
}

/// Instruments one module. Calls are built at the builder's position, and sizes may have any integer type.
///
/// An `element` of `None` means raw storage. The runtime ignores null and `MAP_FAILED` addresses.
pub struct Tracker<'m, 'ctx> {
    pub(crate) emitter: Emitter<'m, 'ctx>,
    pub(crate) table: TableBuilder,
    /// With their tags. They are copied at the end, when all their uses exist.
    parameters: Vec<(ByValue<'ctx>, MetadataValue<'ctx>)>,
    /// By the type's index, and whether it is held as a header.
    hold_slots: FxHashMap<(u32, bool), BasicValueEnum<'ctx>>,
}

impl<'m, 'ctx> Tracker<'m, 'ctx> {
    pub fn new(module: &'m Module<'ctx>, language: Language) -> Self {
        // A stand-in, until `finish` knows the number of slots.
        let slots = module.add_global(module.get_context().i32_type(), None, "");
        Self {
            emitter: Emitter::new(module, slots),
            table: TableBuilder::new(language),
            parameters: Vec::new(),
            hold_slots: FxHashMap::default(),
        }
    }

    /// After an allocator has returned `address`.
    pub fn heap(
        &mut self,
        builder: &Builder<'ctx>,
        address: PointerValue<'ctx>,
        bytes: IntValue<'ctx>,
        element: Option<&Type>,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.slot(SiteKind::Heap, element, site);
        self.emitter.call(builder, entry::HEAP, &[address.into(), bytes.into(), slot])
    }

    /// After an allocator has returned a block that a C string fills.
    pub fn heap_string(&mut self, builder: &Builder<'ctx>, address: PointerValue<'ctx>, site: Site<'_>) -> Emitted {
        let slot = self.slot(SiteKind::Heap, None, site);
        self.emitter.call(builder, entry::HEAP_STRING, &[address.into(), slot])
    }

    /// After Flang's runtime may have allocated the memory that `descriptor` describes. Without an `element`, the
    /// descriptor's type code gives the type.
    pub fn descriptor(
        &mut self,
        builder: &Builder<'ctx>,
        descriptor: PointerValue<'ctx>,
        element: Option<&Type>,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.slot(SiteKind::Heap, element, site);
        self.emitter.call(builder, entry::DESCRIPTOR, &[descriptor.into(), slot])
    }

    /// Before a block is freed.
    pub fn free(&mut self, builder: &Builder<'ctx>, address: PointerValue<'ctx>, site: Site<'_>) -> Emitted {
        let slot = self.slot(SiteKind::Use, None, site);
        self.emitter.call(builder, entry::FREE, &[address.into(), slot])
    }

    /// Before `munmap`, which may take away part of a block.
    pub fn unmap(
        &mut self,
        builder: &Builder<'ctx>,
        address: PointerValue<'ctx>,
        bytes: IntValue<'ctx>,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.slot(SiteKind::Use, None, site);
        self.emitter.call(builder, entry::UNMAP, &[address.into(), bytes.into(), slot])
    }

    /// Before `realloc`: afterwards another thread may already own the old address.
    pub fn before_reallocate(&mut self, builder: &Builder<'ctx>, old: PointerValue<'ctx>) -> Emitted {
        self.emitter.call(builder, entry::BEFORE_REALLOCATE, &[old.into()])
    }

    /// After `realloc`, whether or not it succeeded. The block keeps the types it had.
    pub fn reallocated(
        &mut self,
        builder: &Builder<'ctx>,
        old: PointerValue<'ctx>,
        new: PointerValue<'ctx>,
        bytes: IntValue<'ctx>,
        element: Option<&Type>,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.slot(SiteKind::Heap, element, site);
        self.emitter.call(builder, entry::REALLOCATED, &[old.into(), new.into(), bytes.into(), slot])
    }

    /// The program holds `address` in a pointer to `element`.
    pub fn hold(
        &mut self,
        builder: &Builder<'ctx>,
        address: PointerValue<'ctx>,
        element: &Type,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.hold_slot(element, false, site);
        self.emitter.call(builder, entry::HOLD, &[address.into(), slot])
    }

    /// Like [`Self::hold`], for one element only: an allocator's header says nothing about the bytes behind it.
    pub fn hold_header(
        &mut self,
        builder: &Builder<'ctx>,
        address: PointerValue<'ctx>,
        header: &Type,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.hold_slot(header, true, site);
        self.emitter.call(builder, entry::HOLD, &[address.into(), slot])
    }

    /// Like [`Self::hold`] for the pointer stored at `pointer`, which the runtime reads only if that is safe.
    pub fn hold_stored(
        &mut self,
        builder: &Builder<'ctx>,
        pointer: PointerValue<'ctx>,
        element: &Type,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.hold_slot(element, false, site);
        self.emitter.call(builder, entry::HOLD_STORED, &[pointer.into(), slot])
    }

    /// Objects of type `element` are constructed in the `bytes` at `address`. A raw `element` means that the objects
    /// there are destroyed.
    pub fn construct(
        &mut self,
        builder: &Builder<'ctx>,
        address: PointerValue<'ctx>,
        bytes: IntValue<'ctx>,
        element: &Type,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.slot(SiteKind::Use, Some(element), site);
        self.emitter.call(builder, entry::CONSTRUCT, &[address.into(), bytes.into(), slot])
    }

    /// At the declaration of a variable in an `alloca` or a `byval` parameter. `ty` is its whole type, or its
    /// element's if its length is not fixed.
    ///
    /// It is tracked from `llvm.lifetime.start` to `llvm.lifetime.end`, or without those until its stack space is
    /// given back. Any other address, such as an `sret` parameter, is the caller's memory and is left alone.
    pub fn stack(
        &mut self,
        builder: &Builder<'ctx>,
        address: PointerValue<'ctx>,
        bytes: IntValue<'ctx>,
        ty: Option<&Type>,
        site: Site<'_>,
    ) -> Emitted {
        let value = Value::of(address);
        if !value.is(InstructionOpcode::Alloca) {
            let find =
                || ByValue::find(builder.get_insert_block()?.get_parent()?, address, Value::of(bytes).integer()?);
            if let Some(parameter) = find() {
                let tag = self.tag(SiteKind::Stack, ty, site);
                self.parameters.push((parameter, tag));
            }
            return Ok(());
        }
        // LLVM rebuilds an `alloca` whose count is, or turns out to be, another constant than 1, and drops its tag.
        if let (Some(alloca), Some(1)) = (value.instruction(), value.operand(0).and_then(Value::integer)) {
            let tag = self.tag(SiteKind::Stack, ty, site);
            alloca.set_metadata(tag, self.emitter.tag_kind).expect("a tag is a metadata node");
            return Ok(());
        }
        self.mark_stack(builder, address, bytes, ty, site)
    }

    /// After C's `alloca` has returned `address`, which may be any value. The block is raw until it is held.
    pub fn stack_block(
        &mut self,
        builder: &Builder<'ctx>,
        address: PointerValue<'ctx>,
        bytes: IntValue<'ctx>,
        site: Site<'_>,
    ) -> Emitted {
        self.mark_stack(builder, address, bytes, None, site)
    }

    fn mark_stack(
        &mut self,
        builder: &Builder<'ctx>,
        address: PointerValue<'ctx>,
        bytes: IntValue<'ctx>,
        ty: Option<&Type>,
        site: Site<'_>,
    ) -> Emitted {
        let slot = self.slot(SiteKind::Stack, ty, site);
        self.emitter.call(builder, entry::STACK_MARKER, &[address.into(), bytes.into(), slot])
    }

    /// A global or thread-local variable that this module defines.
    pub fn global(&mut self, global: GlobalValue<'ctx>, ty: &Type, site: Site<'_>) {
        let kind = if global.is_thread_local() { SiteKind::ThreadLocal } else { SiteKind::Global };
        global.set_metadata(self.tag(kind, Some(ty), site), self.emitter.tag_kind);
    }

    /// Embeds the table, and returns the types in it for `types.yaml`, in no particular order.
    pub fn finish(self) -> Vec<Type> {
        let Emitter { module, context, slots: stand_in, tag_kind, .. } = self.emitter;
        for (parameter, tag) in self.parameters {
            if let Some(copy) = parameter.copy() {
                copy.set_metadata(tag, tag_kind).expect("a tag is a metadata node");
            }
        }
        // The address of the slots identifies the unit, so there must be at least one.
        let slots_type = context.i64_type().array_type(self.table.site_count().max(1));
        let slots = module.add_global(slots_type, None, SLOTS);
        slots.set_linkage(Linkage::Internal);
        slots.set_initializer(&slots_type.const_zero());
        ir::replace_global(stand_in, slots);

        let bytes = context.const_string(&self.table.encode(), false);
        let table = module.add_global(bytes.get_type(), None, TABLE);
        table.set_linkage(Linkage::Internal);
        table.set_constant(true);
        table.set_initializer(&bytes);
        table.set_section(Some(embedded::SECTION));
        table.set_alignment(1);

        let both = [table.as_pointer_value().into(), slots.as_pointer_value().into()];
        ir::append_to(module, "llvm.compiler.used", &both).set_section(Some("llvm.metadata"));
        self.table.types().cloned().collect()
    }

    fn add_site(&mut self, kind: SiteKind, ty: Option<&Type>, site: Site<'_>) -> u64 {
        let Site { file, line, column, name, constant } = site;
        let ty = ty.map(|ty| self.table.add_type(ty));
        let name = name.map(|name| self.table.add_string(name));
        let file = self.table.add_string(file);
        self.table.add_site(embedded::Site { kind, ty, name, constant, file, line, column }).into()
    }

    pub(crate) fn slot(&mut self, kind: SiteKind, ty: Option<&Type>, site: Site<'_>) -> BasicValueEnum<'ctx> {
        let site = self.add_site(kind, ty, site);
        self.emitter.slot(site).into()
    }

    /// Nothing asks where a hold stands, so equal ones share the first one's site. That shows which repeat each other.
    fn hold_slot(&mut self, element: &Type, is_header: bool, site: Site<'_>) -> BasicValueEnum<'ctx> {
        let key = (self.table.add_type(element), is_header);
        if let Some(&slot) = self.hold_slots.get(&key) {
            return slot;
        }
        let slot = self.slot(if is_header { SiteKind::Header } else { SiteKind::Use }, Some(element), site);
        *self.hold_slots.entry(key).or_insert(slot)
    }

    fn tag(&mut self, kind: SiteKind, ty: Option<&Type>, site: Site<'_>) -> MetadataValue<'ctx> {
        let site = self.add_site(kind, ty, site);
        // LLVM's C API would turn a node that holds only a constant into that constant, which is not a node.
        let context = self.emitter.context;
        context.metadata_node(&[self.emitter.size(site).into(), context.metadata_string("site").into()])
    }
}
