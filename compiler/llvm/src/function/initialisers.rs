//! Gives a local its first value.

use inkwell::module::Linkage;
use inkwell::values::UnnamedAddress;
use typeart_asr::{Constant, Initialiser, Part, Type};

use super::FunctionLowering;
use super::places::Slot;
use crate::ir::{self, Address, Value};
use crate::types::is_union;

/// Clang's bounds: a larger object with so few values in it is cleared and then written, instead of copied.
const SMALL_OBJECT: u64 = 32;
const FEW_STORES: u64 = 6;

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn initialise(&mut self, slot: Slot<'ctx>, initialiser: &'a Initialiser) {
        if matches!(initialiser, Initialiser::Value(_)) {
            return self.write(slot, initialiser, false);
        }
        let size = self.size(slot.ty);
        let is_sparse = size > SMALL_OBJECT && stores(initialiser) <= FEW_STORES;
        if is_sparse {
            self.ir.clear(slot.address, 0, size);
        } else if let Some(constant) = self.shared.constant(initialiser, slot.ty) {
            return self.copy_constant(slot.address, constant, size);
        }
        self.write(slot, initialiser, is_sparse);
    }

    fn copy_constant(&self, to: Address<'ctx>, constant: Value<'ctx>, size: u64) {
        if ir::is_zero(constant) {
            return self.ir.clear(to, 0, size);
        }
        let global = self.ir.module.add_global(constant.get_type(), None, "initialiser");
        global.set_initializer(&constant);
        global.set_constant(true);
        global.set_linkage(Linkage::Private);
        global.set_unnamed_address(UnnamedAddress::Global);
        global.set_alignment(to.align);
        self.ir.copy(to, Address::new(global.as_pointer_value().into(), to.align), size);
    }

    /// `is_clear` says that the object's bytes are already zero.
    fn write(&mut self, slot: Slot<'ctx>, initialiser: &'a Initialiser, is_clear: bool) {
        let size = self.size(slot.ty);
        if let Type::Atomic(ty) = self.types[slot.ty] {
            // No other thread can see the object yet.
            if !is_clear {
                self.ir.clear(slot.address, self.size(ty), size);
            }
            return self.write(Slot::untyped(slot.address, ty), initialiser, is_clear);
        }
        match initialiser {
            _ if is_clear && stores(initialiser) == 0 => {}
            Initialiser::Zero if slot.bits.is_some() => {
                _ = self.store_scalar(slot, self.value_type(slot.ty).const_zero())
            }
            Initialiser::Zero => self.ir.clear(slot.address, 0, size),
            Initialiser::Value(value) => self.evaluate_into(value, slot),
            Initialiser::Bytes(_) => {
                let bytes = self.shared.constant(initialiser, slot.ty).expect("bytes are constant");
                self.copy_constant(slot.address, bytes, size);
            }
            Initialiser::Parts { base: Some(base), parts } if parts.is_empty() || !is_union(self.types, slot.ty) => {
                self.write(slot, base, is_clear);
                for part in parts {
                    self.write(self.part_slot(slot, part).0, &part.value, false);
                }
            }
            Initialiser::Parts { parts, .. } => self.write_parts(slot, parts, is_clear),
        }
    }

    /// Clears only what lies between the parts.
    fn write_parts(&mut self, whole: Slot<'ctx>, parts: &'a [Part], is_clear: bool) {
        let size = self.size(whole.ty);
        let mut cleared = if is_clear { size } else { 0 };
        for part in parts {
            let (slot, start) = self.part_slot(whole, part);
            let end = start + slot.bits.map_or_else(|| self.size(slot.ty), |bits| bits.unit_bytes.into());
            self.ir.clear(whole.address, cleared, if slot.bits.is_some() { end } else { start });
            cleared = cleared.max(end);
            self.write(slot, &part.value, is_clear);
        }
        self.ir.clear(whole.address, cleared, size);
    }

    /// With its offset.
    fn part_slot(&self, whole: Slot<'ctx>, part: &Part) -> (Slot<'ctx>, u64) {
        match self.types.fields(whole.ty).get(part.index as usize) {
            Some(field) => (self.field(whole, field), field.offset),
            None => {
                let element = self.element(whole, part.index);
                (element, part.index * self.size(element.ty))
            }
        }
    }
}

/// How many stores it takes to write the initialiser into cleared memory, or some number above [`FEW_STORES`].
fn stores(initialiser: &Initialiser) -> u64 {
    match initialiser {
        Initialiser::Zero => 0,
        Initialiser::Value(value) => (!matches!(value.value, Some(Constant::Integer(0) | Constant::Real(0)))).into(),
        Initialiser::Bytes(_) | Initialiser::Parts { base: Some(_), .. } => FEW_STORES + 1,
        Initialiser::Parts { base: None, parts } => {
            let add = |sum: u64, part: &Part| Some(sum + stores(&part.value)).filter(|&sum| sum <= FEW_STORES);
            parts.iter().try_fold(0, add).unwrap_or(FEW_STORES + 1)
        }
    }
}
