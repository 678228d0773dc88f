//! Finding places, and loading from and storing to them.

use inkwell::values::{BasicValue, InstructionOpcode as Op, InstructionValue};
use typeart_asr::{BitField, Expr, ExprKind, Field, Place, PlaceKind, SymbolId, SymbolKind, Type, TypeId};

use super::{Computed, FunctionLowering};
use crate::aliasing::Path;
use crate::constants::low_bits;
use crate::ir::{Address, Bounds, Value};
use crate::types::{element_of, is_signed};

/// A place that has been found.
#[derive(Clone, Copy)]
pub(super) struct Slot<'ctx> {
    pub address: Address<'ctx>,
    pub ty: TypeId,
    pub path: Path,
    /// The address is then that of the bit-field's unit.
    pub bits: Option<BitField>,
    /// The vector's type and the lane's number. The address is then that of the vector.
    pub lane: Option<(TypeId, Value<'ctx>)>,
}

impl<'ctx> Slot<'ctx> {
    pub fn new(address: Address<'ctx>, ty: TypeId) -> Self {
        Self { address, ty, path: Path::Whole, bits: None, lane: None }
    }

    /// For memory that is also accessed under other types.
    pub fn untyped(address: Address<'ctx>, ty: TypeId) -> Self {
        Self { path: Path::Untyped, ..Self::new(address, ty) }
    }
}

impl<'a, 'ctx> FunctionLowering<'_, 'a, 'ctx> {
    pub(super) fn place(&mut self, place: &'a Place) -> Slot<'ctx> {
        let mut slot = match &place.kind {
            PlaceKind::Variable(variable) => self.variable(*variable),
            PlaceKind::Deref { pointer, align, may_alias } => self.pointee(pointer, place.ty, *align, *may_alias),
            PlaceKind::Member(record, index) => {
                let record = self.place(record);
                self.field(record, &self.types.fields(record.ty)[*index as usize])
            }
            PlaceKind::Element(array, index) => {
                let array = self.place(array);
                self.indexed(array, index)
            }
            PlaceKind::Lane(vector, index) => {
                let vector = self.place(vector);
                Slot { ty: place.ty, lane: Some((vector.ty, self.index(index))), ..vector }
            }
            PlaceKind::RealPart(complex) | PlaceKind::ImaginaryPart(complex) => {
                let complex = self.place(complex);
                self.element(complex, matches!(place.kind, PlaceKind::ImaginaryPart(_)).into())
            }
            PlaceKind::Initialised(variable, value) => {
                let slot = self.local(*variable);
                self.initialise(slot, value);
                slot
            }
            PlaceKind::Temporary(value) => {
                let slot = Slot::new(self.allocate_object(place.ty), place.ty);
                self.evaluate_into(value, slot);
                slot
            }
        };
        slot.address.volatile = place.volatile;
        slot
    }

    fn variable(&mut self, variable: SymbolId) -> Slot<'ctx> {
        let symbol = &self.shared.unit.symbols[variable];
        let SymbolKind::Static(facts) = &symbol.kind else { return self.local(variable) };
        let align = self.shared.variable_align(symbol.ty, facts.align, facts.origin);
        let global = self.shared.global(variable);
        let mut pointer = Value::from(global.as_pointer_value());
        if facts.thread_local.is_some() && facts.linking.alias_of.is_none() {
            pointer = self.ir.intrinsic("llvm.threadlocal.address", &[pointer.get_type()], &[pointer]);
        }
        Slot::new(Address::new(pointer, align), symbol.ty)
    }

    /// Where the pointer is plainly the address of a place, what is known about that place still holds: it may be
    /// packed, or lie in a union.
    fn pointee(&mut self, pointer: &'a Expr, ty: TypeId, align: Option<u32>, may_alias: bool) -> Slot<'ctx> {
        let align = align.unwrap_or_else(|| self.types.align_of(ty));
        let mut source = pointer;
        while let ExprKind::Convert(convert) = &source.kind
            && self.types.pointee(convert.operand.ty).is_some()
        {
            source = &convert.operand;
        }
        let mut slot = match &source.kind {
            ExprKind::AddressOf(place) | ExprKind::Decay(place) => {
                let inner = self.place(place);
                let keeps_align = source.ty == pointer.ty || matches!(place.kind, PlaceKind::Variable(_));
                let address = Address::new(
                    inner.address.pointer,
                    if keeps_align { align.min(inner.address.align) } else { align },
                );
                Slot {
                    path: if inner.ty == ty { inner.path } else { inner.path.to_element() },
                    ..Slot::new(address, ty)
                }
            }
            _ => Slot::new(Address::new(self.scalar(pointer), align), ty),
        };
        if may_alias {
            slot.path = Path::Untyped;
        }
        slot
    }

    pub(super) fn field(&self, record: Slot<'ctx>, field: &Field) -> Slot<'ctx> {
        let address = self.ir.offset_within(record.address, field.offset, self.bounds(true));
        let path = record.path.to_field(self.types, record.ty, field);
        Slot { address, ty: field.ty, path, bits: field.bits, lane: None }
    }

    /// Of an array or a complex number.
    pub(super) fn element(&self, whole: Slot<'ctx>, index: u64) -> Slot<'ctx> {
        let ty = element_of(self.types, whole.ty);
        Slot {
            address: self.ir.offset(whole.address, index * self.size(ty)),
            ty,
            path: whole.path.to_element(),
            ..whole
        }
    }

    fn indexed(&mut self, array: Slot<'ctx>, index: &'a Expr) -> Slot<'ctx> {
        let ty = element_of(self.types, array.ty);
        let (number, bounds) = (self.index(index), self.bounds(!is_signed(self.types, index.ty)));
        let pointer = self.ir.element(self.memory_type(ty), array.address.pointer, number, bounds);
        let step = self.size(ty).wrapping_mul(index.integer_value().map_or(1, |known| known as u64));
        Slot { address: array.address.moved(pointer, step), ty, path: array.path.to_element(), ..array }
    }

    /// An integer of any type, in 64 bits.
    pub(super) fn index(&mut self, index: &'a Expr) -> Value<'ctx> {
        let value = self.scalar(index);
        self.ir.resize(value, self.ir.int_type(64), is_signed(self.types, index.ty))
    }

    pub(super) fn bounds(&self, forwards: bool) -> Bounds {
        match (self.shared.unit.settings.pointers_wrap, forwards) {
            (true, _) => Bounds::Unknown,
            (false, false) => Bounds::SameObject,
            (false, true) => Bounds::Forwards,
        }
    }

    pub(super) fn load(&mut self, slot: Slot<'ctx>) -> Computed<'ctx> {
        match self.types[slot.ty] {
            Type::Atomic(_) => self.load_atomic(slot),
            Type::Record(_) => Computed::Record(slot),
            Type::Complex(_) => {
                let [real, imaginary] = [0, 1].map(|part| self.load_scalar(self.element(slot, part)));
                Computed::Complex(real, imaginary)
            }
            _ => Computed::Scalar(self.load_scalar(slot)),
        }
    }

    pub(super) fn load_scalar(&mut self, slot: Slot<'ctx>) -> Value<'ctx> {
        let ir = self.ir;
        if let Some(bits) = slot.bits {
            return self.extract_bits(
                ir.load(ir.int_type(bits.unit_bytes * 8), slot.address),
                bits.shift,
                bits.width,
                slot.ty,
            );
        }
        if let Some((vector, index)) = slot.lane {
            return ir.lane(ir.load(self.memory_type(vector), slot.address), index);
        }
        let stored = ir.load(self.memory_type(slot.ty), slot.address);
        let load = stored.as_instruction_value().expect("a load is never folded away");
        self.describe_access(load, slot);
        if self.types[slot.ty] == Type::Bool && self.is_optimised() {
            let bound = |value| ir.integer(stored.get_type(), value).into();
            ir.annotate(load, "range", ir.node(&[bound(0), bound(2)]));
            ir.annotate(load, "noundef", ir.node(&[]));
        }
        if stored.is_int_value() { ir.resize(stored, self.value_type(slot.ty), false) } else { stored }
    }

    /// Returns what was stored, which a bit-field has cut.
    pub(super) fn store(&mut self, slot: Slot<'ctx>, value: Computed<'ctx>) -> Computed<'ctx> {
        match value {
            _ if matches!(self.types[slot.ty], Type::Atomic(_)) => self.store_atomic(slot, value),
            Computed::Nothing => {}
            Computed::Scalar(value) => return Computed::Scalar(self.store_scalar(slot, value)),
            Computed::Complex(real, imaginary) => {
                self.store_scalar(self.element(slot, 0), real);
                self.store_scalar(self.element(slot, 1), imaginary);
            }
            Computed::Record(source) => {
                self.copy_record(slot, source);
                return Computed::Record(Slot { address: Address { volatile: false, ..slot.address }, ..slot });
            }
        }
        value
    }

    pub(super) fn store_scalar(&mut self, slot: Slot<'ctx>, value: Value<'ctx>) -> Value<'ctx> {
        let ir = self.ir;
        if let Some(bits) = slot.bits {
            return self.store_bits(slot, bits, value);
        }
        if let Some((vector, index)) = slot.lane {
            ir.store(ir.with_lane(ir.load(self.memory_type(vector), slot.address), index, value), slot.address);
            return value;
        }
        let widen = || ir.resize(value, self.memory_type(slot.ty), is_signed(self.types, slot.ty));
        let store = ir.store(if value.is_int_value() { widen() } else { value }, slot.address);
        self.describe_access(store, slot);
        value
    }

    fn copy_record(&mut self, to: Slot<'ctx>, from: Slot<'ctx>) {
        let copy = self.ir.copy(to.address, from.address, self.size(to.ty));
        if let Some(aliasing) = &mut self.shared.aliasing
            && to.path != Path::Untyped
            && from.path != Path::Untyped
            && let Some(fields) = aliasing.copy(to.ty)
        {
            self.ir.annotate(copy, "tbaa.struct", fields);
        }
    }

    fn describe_access(&mut self, access: InstructionValue<'ctx>, slot: Slot<'ctx>) {
        if let Some(aliasing) = self.shared.aliasing.as_mut().filter(|_| slot.path != Path::Untyped) {
            self.ir.annotate(access, "tbaa", aliasing.access(slot.path, slot.ty));
        }
    }

    fn extract_bits(&self, unit: Value<'ctx>, shift: u32, width: u32, ty: TypeId) -> Value<'ctx> {
        let (ir, signed) = (self.ir, is_signed(self.types, ty));
        let shifted = |op, value, by: u32| if by == 0 { value } else { ir.binary_constant(op, value, by.into()) };
        let above = ir.bits_of(unit.get_type()) as u32 - shift - width;
        let value = match (signed, above) {
            (true, _) => shifted(Op::AShr, shifted(Op::Shl, unit, above), above + shift),
            (false, 0) => shifted(Op::LShr, unit, shift),
            (false, _) => ir.binary(Op::And, shifted(Op::LShr, unit, shift), self.mask(unit, width)),
        };
        ir.resize(value, self.value_type(ty), signed)
    }

    fn store_bits(&self, slot: Slot<'ctx>, bits: BitField, value: Value<'ctx>) -> Value<'ctx> {
        let (ir, unit_type) = (self.ir, self.ir.int_type(bits.unit_bytes * 8));
        let mut field = ir.resize(value, unit_type, false);
        let mut unit = field;
        if bits.width != bits.unit_bytes * 8 {
            let mask = self.mask(field, bits.width);
            let in_place = |value| ir.binary_constant(Op::Shl, value, bits.shift.into());
            let others = ir.binary(Op::And, ir.load(unit_type, slot.address), ir.not(in_place(mask)));
            field = ir.binary(Op::And, field, mask);
            unit = ir.binary(Op::Or, others, in_place(field));
        }
        ir.store(unit, slot.address);
        self.extract_bits(field, 0, bits.width, slot.ty)
    }

    /// The lowest bits of an integer of this value's type.
    fn mask(&self, like: Value<'ctx>, width: u32) -> Value<'ctx> {
        self.ir.resize(self.ir.integer(self.ir.int_type(128), low_bits(width.into())), like.get_type(), false)
    }
}
