//! Stack memory: locals, temporaries and their lifetimes.

use inkwell::values::InstructionValue;
use typeart_asr::{Expr, Initialiser, Origin, SymbolId, TypeId};

use super::FunctionLowering;
use super::flow::Cleanup;
use super::places::Slot;
use crate::ir::{Address, Ir, Ty, Value};
use crate::types::element_of;

/// The x86-64 ABI aligns every array of run-time length to this.
const VARIABLE_ARRAY_ALIGN: u32 = 16;

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    /// Memory in the function's frame.
    pub(super) fn allocate(&self, ty: Ty<'ctx>, align: u32, name: &str) -> Address<'ctx> {
        Ir::new(self.ir.module, &self.frame_builder).allocate(ty, None, align, name)
    }

    pub(super) fn allocate_object(&self, ty: TypeId) -> Address<'ctx> {
        self.allocate(self.memory_type(ty), self.types.align_of(ty), "")
    }

    /// A slot that lives as long as the function.
    pub(super) fn scratch(&self, ty: TypeId) -> Slot<'ctx> {
        Slot::untyped(self.allocate_object(ty), ty)
    }

    /// A slot that lives until the current statement ends, so that others can share its memory.
    pub(super) fn temporary(&mut self, ty: TypeId, least_align: u32) -> Slot<'ctx> {
        let address = self.allocate(self.memory_type(ty), self.types.align_of(ty).max(least_align), "");
        if self.is_optimised() {
            self.mark_lifetime("llvm.lifetime.start", address.pointer);
            self.temporaries.push(address.pointer);
        }
        Slot::new(address, ty)
    }

    /// Runs `evaluate`, and ends the temporaries that it made. Those made elsewhere live on, which does no harm.
    pub(super) fn full_expression(&mut self, evaluate: impl FnOnce(&mut Self)) {
        let outer = self.temporaries.len();
        evaluate(self);
        for temporary in self.temporaries.split_off(outer).into_iter().rev() {
            self.mark_lifetime("llvm.lifetime.end", temporary);
        }
    }

    pub(super) fn mark_lifetime(&self, intrinsic: &str, object: Value<'ctx>) -> InstructionValue<'ctx> {
        self.ir.call_intrinsic(intrinsic, &[object.get_type()], &[object]).try_as_basic_value().unwrap_instruction()
    }

    /// Its memory is made when it is first needed.
    pub(super) fn local(&mut self, variable: SymbolId) -> Slot<'ctx> {
        let symbol = &self.shared.unit.symbols[variable];
        let address = self.locals.get(&variable).copied().unwrap_or_else(|| {
            let facts = self.local_facts(variable);
            let align = self.shared.variable_align(symbol.ty, facts.align, facts.origin);
            let address = self.allocate(self.memory_type(symbol.ty), align, &symbol.name);
            self.locals.insert(variable, address);
            address
        });
        Slot::new(address, symbol.ty)
    }

    pub(super) fn declare(&mut self, variable: SymbolId, length: Option<&'a Expr>, value: Option<&'a Initialiser>) {
        let is_reached = self.flow.is_open();
        self.flow.keep_open();
        if let Some(length) = length {
            return self.declare_array(variable, length, value.is_some());
        }
        let slot = self.local(variable);
        if is_reached && self.has_marked_lifetime(variable) {
            let marker = self.mark_lifetime("llvm.lifetime.start", slot.address.pointer);
            self.flow.push(Cleanup::EndLifetime(slot.address.pointer), Some(marker));
        }
        self.describe_local(variable, None);
        if let Some(value) = value.filter(|_| is_reached) {
            self.full_expression(|this| this.initialise(slot, value));
        }
    }

    /// In C an object lives from the start of its block, so a jump back to a label before it must not end its life.
    fn has_marked_lifetime(&self, variable: SymbolId) -> bool {
        let is_register = self.local_facts(variable).origin == Origin::Temporary
            && self.types.record(self.shared.unit.symbols[variable].ty).is_none();
        !self.follows_label && !is_register && (self.is_optimised() || self.tracked_locals.contains(&variable))
    }

    fn declare_array(&mut self, variable: SymbolId, length: &'a Expr, zeroed: bool) {
        let (ir, symbol) = (self.ir, &self.shared.unit.symbols[variable]);
        let length = self.scalar(length);
        let element = element_of(self.types, symbol.ty);
        let align = self.local_facts(variable).align.unwrap_or(self.types.align_of(element).max(VARIABLE_ARRAY_ALIGN));

        self.flow.push(Cleanup::RestoreStack(ir.intrinsic("llvm.stacksave", &[ir.pointer_type()], &[])), None);
        let address = ir.allocate(self.memory_type(element), Some(length), align, &symbol.name);
        self.locals.insert(variable, address);
        if zeroed {
            let bytes = ir.binary(inkwell::values::InstructionOpcode::Mul, length, ir.i64(self.size(element)));
            ir.fill(address, ir.int_type(8).const_zero(), bytes);
        }
        if self.shared.debug.as_ref().is_some_and(|debug| debug.shows(variable)) {
            let stored_length = self.allocate(length.get_type(), 8, "");
            ir.store(length, stored_length);
            if let (Some(debug), Some(scope)) = (&mut self.shared.debug, self.surroundings.debug_scope) {
                debug.describe_array(scope, variable, address.pointer, stored_length.pointer);
            }
        }
    }

    /// `argument` counts parameters from 1.
    pub(super) fn describe_local(&mut self, variable: SymbolId, argument: Option<u32>) {
        if let (Some(debug), Some(scope)) = (&mut self.shared.debug, self.surroundings.debug_scope)
            && debug.shows(variable)
        {
            debug.describe_local(scope, variable, self.locals[&variable].pointer, argument);
        }
    }
}
