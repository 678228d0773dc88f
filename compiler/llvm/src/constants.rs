//! Constants and constant initialisers.
//!
//! An initialiser's LLVM type is whatever states its bytes briefly: a million zeros behind one value are two members.

use std::collections::BTreeMap;

use inkwell::values::InstructionOpcode as Op;
use typeart_asr::{Constant, Expr, ExprKind, Initialiser, SymbolId, Type, TypeId};

use crate::ir::{self, Ty, Value};
use crate::types::{is_signed, is_union};
use crate::unit::UnitLowering;

/// Up to so many bytes of zeros are spelled out, so that an array stays a plain array.
const SHORT_GAP: u64 = 256;

/// Constants by their index or offset, in rising order.
type Placed<'ctx> = Vec<(u64, Value<'ctx>)>;

impl<'ctx> UnitLowering<'_, 'ctx> {
    /// A scalar, in the type that it is computed in.
    pub fn scalar_constant(&mut self, constant: Constant, ty: TypeId) -> Value<'ctx> {
        let (ir, ty) = (self.ir, self.types.value(ty));
        let as_integer = |address: Value<'ctx>| address.into_pointer_value().const_to_int(ir.context.i64_type());
        let as_wanted = |address| if ty.is_pointer_type() { address } else { as_integer(address).into() };
        match constant {
            Constant::Integer(value) => match ty {
                Ty::PointerType(pointer) => ir.i64(value as u64).into_int_value().const_to_pointer(pointer).into(),
                _ => ir.integer(ty, value),
            },
            Constant::Real(bits) => ty.into_float_type().const_float(f64::from_bits(bits)).into(),
            Constant::RealBits(bits) => ir.real_from_bits(ty, bits),
            Constant::Address(symbol, offset) => {
                as_wanted(ir.constant_offset(self.global(symbol).as_pointer_value().into(), offset))
            }
            Constant::LabelAddress(label) => as_wanted(self.label_address(label)),
            Constant::LabelDistance(first, second) => {
                let distance = as_integer(self.label_address(first)).const_sub(as_integer(self.label_address(second)));
                distance.const_truncate_or_bit_cast(ty.into_int_type()).into()
            }
        }
    }

    fn label_address(&mut self, label: SymbolId) -> Value<'ctx> {
        self.addressed_labels.insert(label);
        match self.label_blocks.get(&label) {
            Some(&block) => self.ir.block_address(block),
            // Its function is never used. This is what LLVM leaves of a block that it removed.
            None => self.ir.constant_offset(self.ir.pointer_type().const_zero(), 1),
        }
    }

    /// The bytes of an object, unless they are only known at run time. A flexible array takes what it needs.
    pub fn constant(&mut self, initialiser: &Initialiser, ty: TypeId) -> Option<Value<'ctx>> {
        let value = match (initialiser, &self.unit.types[ty]) {
            (Initialiser::Zero, _) => self.types.memory(ty).const_zero(),
            (_, &Type::Atomic(inner)) => self.constant(initialiser, inner)?,
            (Initialiser::Value(expr), _) => self.stored_constant(expr)?,
            (Initialiser::Bytes(bytes), &Type::Array { element, .. }) if self.types.size(element) <= 8 => {
                self.data(&bytes.0, self.types.size(element), self.types.size(ty))
            }
            (_, &Type::Array { element, length }) => {
                let elements = self.parts(initialiser, ty)?;
                self.array(elements, self.types.memory(element), length.unwrap_or(0))
            }
            _ => {
                let fields = self.parts(initialiser, ty)?;
                self.record(fields, ty)?
            }
        };
        Some(self.padded(value, self.types.size(ty)))
    }

    /// `value`, followed by zeros up to `size` bytes.
    pub fn padded(&self, value: Value<'ctx>, size: u64) -> Value<'ctx> {
        if self.ir.size_of(value.get_type()) >= size { value } else { self.joined(vec![(0, value)], size) }
    }

    fn stored_constant(&mut self, expr: &Expr) -> Option<Value<'ctx>> {
        match (expr.value, &expr.kind) {
            (Some(constant), _) => {
                let (value, stored) = (self.scalar_constant(constant, expr.ty), self.types.memory(expr.ty));
                if value.get_type() == stored {
                    return Some(value);
                }
                let Constant::Integer(number) = constant else { return None };
                let signed = is_signed(&self.unit.types, expr.ty);
                Some(self.ir.integer(
                    stored,
                    if signed { number } else { number & low_bits(self.ir.bits_of(value.get_type())) },
                ))
            }
            (None, ExprKind::ComplexOf(real, imaginary)) => {
                let parts = [self.stored_constant(real)?, self.stored_constant(imaginary)?];
                Some(self.ir.context.const_struct(&parts, false).into())
            }
            (None, ExprKind::VectorOf(lanes)) => {
                let lanes = lanes.iter().map(|lane| Some(self.scalar_constant(lane.value?, lane.ty)));
                let lanes = lanes.collect::<Option<Vec<_>>>()?;
                Some(self.ir.constant_vector(&lanes))
            }
            _ => None,
        }
    }

    /// The elements or fields that the initialiser, or its base, names.
    fn parts(&mut self, initialiser: &Initialiser, ty: TypeId) -> Option<Placed<'ctx>> {
        let types = &self.unit.types;
        let part_type = |index: u64| match types[ty] {
            Type::Array { element, .. } => element,
            _ => types.fields(ty)[index as usize].ty,
        };
        match initialiser {
            Initialiser::Zero => Some(Vec::new()),
            Initialiser::Value(_) => None,
            Initialiser::Bytes(bytes) => {
                let element = self.types.memory(part_type(0));
                let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | i128::from(byte));
                let elements = bytes.0.chunks(self.ir.size_of(element) as usize);
                Some((0..).zip(elements.map(|bytes| self.ir.integer(element, number(bytes)))).collect())
            }
            Initialiser::Parts { base, parts } => {
                let own =
                    parts.iter().map(|part| Some((part.index, self.constant(&part.value, part_type(part.index))?)));
                let own = own.collect::<Option<Placed<'ctx>>>()?;
                match base {
                    Some(base) if own.is_empty() || !is_union(types, ty) => {
                        let merged: BTreeMap<_, _> = self.parts(base, ty)?.into_iter().chain(own).collect();
                        Some(merged.into_iter().collect())
                    }
                    _ => Some(own),
                }
            }
        }
    }

    fn data(&self, bytes: &[u8], element_size: u64, size: u64) -> Value<'ctx> {
        let given = (bytes.len() as u64).next_multiple_of(element_size);
        let mut bytes = bytes.to_vec();
        bytes.resize(if size > given + SHORT_GAP { given } else { given.max(size) } as usize, 0);
        self.ir.constant_data(element_size as u32, &bytes)
    }

    /// Runs of elements that have one type and lie close together become arrays.
    fn array(&self, elements: Placed<'ctx>, element: Ty<'ctx>, length: u64) -> Value<'ctx> {
        let stride = self.ir.size_of(element);
        let length = elements.last().map_or(length, |&(last, _)| length.max(last + 1));
        let is_short = |gap: u64| stride != 0 && gap <= (SHORT_GAP / stride).max(1);
        let mut runs: Vec<(u64, Vec<Value<'ctx>>)> = Vec::new();
        for (index, value) in elements.into_iter().filter(|&(_, value)| !ir::is_zero(value)) {
            let ty = value.get_type();
            if runs.is_empty() && index > 0 && is_short(index) {
                runs.push((0, vec![ty.const_zero()]));
            }
            match runs.last_mut() {
                Some((start, run)) if run[0].get_type() == ty && is_short(index - *start - run.len() as u64) => {
                    run.resize((index - *start) as usize, ty.const_zero());
                    run.push(value);
                }
                _ => runs.push((index, vec![value])),
            }
        }
        match runs.last_mut() {
            None => return self.ir.array_type(element, length).const_zero(),
            Some((start, run)) if is_short(length - *start - run.len() as u64) => {
                run.resize((length - *start) as usize, run[0].get_type().const_zero());
            }
            Some(_) => {}
        }
        let arrays = runs.iter().map(|(start, run)| (start * stride, self.ir.constant_array(run[0].get_type(), run)));
        self.joined(arrays.collect(), length * stride)
    }

    /// Zero fields are spelled out, so that the elements of a table have one type.
    fn record(&self, given: Placed<'ctx>, ty: TypeId) -> Option<Value<'ctx>> {
        let types = &self.unit.types;
        let whole = self.types.memory(ty);
        let is_plain_zero = |&(index, value): &(u64, Value<'ctx>)| {
            ir::is_zero(value)
                && self.ir.size_of(value.get_type()) == self.types.size(types.fields(ty)[index as usize].ty)
        };
        if given.iter().all(is_plain_zero) {
            return Some(whole.const_zero());
        }
        let (mut members, mut bit_bytes) = (Vec::new(), BTreeMap::<u64, u8>::new());
        let mut given = given.into_iter().peekable();
        for (index, field) in (0..).zip(types.fields(ty)) {
            let value = match given.next_if(|&(given, _)| given == index) {
                Some((_, value)) => value,
                None if is_union(types, ty) => continue,
                None => self.types.memory(field.ty).const_zero(),
            };
            let Some(bits) = field.bits else {
                members.push((field.offset, value));
                continue;
            };
            let number = self.known_bits(value)?;
            for bit in 0..bits.width.min(128) {
                let position = u64::from(bits.shift + bit);
                *bit_bytes.entry(field.offset + position / 8).or_default() |=
                    ((number >> bit & 1) as u8) << (position % 8);
            }
        }
        members.extend(
            bit_bytes.into_iter().map(|(offset, byte)| (offset, self.ir.integer(self.ir.int_type(8), byte.into()))),
        );
        members.retain(|(_, value)| self.ir.size_of(value.get_type()) != 0);
        members.sort_by_key(|&(offset, _)| offset);
        Some(self.joined(members, self.types.size(ty)))
    }

    /// The bits of an integer constant that is no address. The builder folds these operations.
    fn known_bits(&self, value: Value<'ctx>) -> Option<u128> {
        let ir = self.ir;
        if !value.into_int_value().is_constant_int() {
            return None;
        }
        let wide = ir.resize(value, ir.int_type(128), false);
        let word = |value| ir.resize(value, ir.int_type(64), false).into_int_value().get_zero_extended_constant();
        Some(u128::from(word(wide)?) | u128::from(word(ir.binary_constant(Op::LShr, wide, 64))?) << 64)
    }

    /// Values at their offsets, with zeros between them and up to `size`.
    fn joined(&self, values: Placed<'ctx>, size: u64) -> Value<'ctx> {
        let (mut members, mut end) = (Vec::with_capacity(values.len()), 0);
        for (offset, value) in values {
            if offset > end {
                members.push(self.ir.bytes_type(offset - end).const_zero());
            }
            members.push(value);
            end = offset + self.ir.size_of(value.get_type());
        }
        if size > end {
            members.push(self.ir.bytes_type(size - end).const_zero());
        }
        match members[..] {
            [only @ Value::ArrayValue(_)] => only,
            _ => self.ir.context.const_struct(&members, true).into(),
        }
    }
}

/// A mask of the lowest 1 to 128 bits.
pub(crate) fn low_bits(count: u64) -> i128 {
    (u128::MAX >> (128 - count.clamp(1, 128))).cast_signed()
}
