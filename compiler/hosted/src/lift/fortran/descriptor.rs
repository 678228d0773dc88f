//! Descriptors, as `ISO_Fortran_binding.h` lays them out, and the variables that they belong to.

use std::iter::successors;

use typeart_asr::*;

use super::derived::{Category, Component};
use crate::ir::{Class, IrType, Opcode, Tag, Value};
use crate::lift::Lifter;

const ELEMENT_BYTES: u32 = 1;
const RANK: u32 = 3;
const TYPE_CODE: u32 = 4;
/// The dimensions, or of a scalar the addendum, which starts with the table of a derived type.
const FIRST_OPTIONAL: u32 = 7;

/// How many copies, loads and components a name is looked for behind.
const LONGEST_TRAIL: u32 = 12;

pub(super) fn is_descriptor(ty: IrType<'_>) -> bool {
    const HEAD: [Class; 4] = [Class::Pointer, Class::Integer(64), Class::Integer(32), Class::Integer(8)];
    let starts_like_one = || (0..).zip(HEAD).all(|(index, class)| ty.part(index).is_some_and(|it| it.class() == class));
    ty.class() == Class::Struct && ty.struct_name().is_none() && starts_like_one()
}

/// A field of a descriptor that is built in a register.
pub(super) fn field_of(descriptor: Value<'_>, index: u32) -> Option<Value<'_>> {
    successors(Some(descriptor), |step| step.inserted_field().and(step.operand(0)))
        .find_map(|step| if step.inserted_field() == Some(index) { step.operand(1) } else { step.element(&[index]) })
}

pub(super) fn rank_of(descriptor: Value<'_>) -> Option<u64> {
    field_of(descriptor, RANK)?.integer()?.try_into().ok()
}

/// The table of a descriptor's derived type.
pub(super) fn table_in(descriptor: Value<'_>) -> Option<Value<'_>> {
    [FIRST_OPTIONAL, FIRST_OPTIONAL + 1]
        .into_iter()
        .filter_map(|index| field_of(descriptor, index))
        .find(|it| it.is_variable())
}

/// The descriptor that was built for a slot, and stored there directly or through one other.
pub(super) fn stored_in(slot: Value<'_>) -> Option<Value<'_>> {
    fn only_write(slot: Value<'_>) -> Option<Value<'_>> {
        let mut writes = slot.is(Opcode::LLVMAlloca).then(|| slot.users())?.filter_map(|user| match user.opcode() {
            Some(Opcode::LLVMStore) => user.operand(0),
            _ => user.operand(1).filter(|_| is_copy(user) && user.operand(0) == Some(slot)),
        });
        writes.next().filter(|_| writes.next().is_none())
    }
    let written = only_write(slot)?;
    Some(only_write(written).unwrap_or(written)).filter(|value| is_descriptor(value.ty()))
}

/// The descriptor that a slot holds a copy of.
pub(super) fn copied_from(slot: Value<'_>) -> Option<Value<'_>> {
    slot.is(Opcode::LLVMAlloca)
        .then(|| slot.users().find(|it| is_copy(*it) && it.operand(0) == Some(slot)))??
        .operand(1)
}

fn is_copy(instruction: Value<'_>) -> bool {
    instruction.callee_name().starts_with("llvm.memcpy")
}

/// The descriptor that an address goes into, once all its fields are in.
pub(super) fn built_around(address: Value<'_>) -> Option<Value<'_>> {
    let behind_phis = address.users().filter(|user| user.is(Opcode::LLVMPHI)).flat_map(Value::users);
    let first = address.users().chain(behind_phis).find(|it| it.inserted_field() == Some(0) && is_descriptor(it.ty()));
    successors(first, |step| step.users().find(|user| user.inserted_field().is_some())).last()
}

/// The variable or component that a descriptor belongs to.
pub(super) struct Owner<'ctx> {
    pub name: String,
    /// Of its declared type, if that is a derived one. A descriptor tells any other type by itself.
    pub table: Option<Value<'ctx>>,
    /// Present while the address is not that of its descriptor, but lies so far into its data.
    offset: Option<u64>,
}

impl<'ctx> Owner<'ctx> {
    /// An address in an object of a derived type, which is `whole` or a part of it.
    fn within(whole: Option<Self>, table: Value<'ctx>, offset: u64) -> Self {
        let name = whole.map(|whole| whole.descend(|owner| owner.table == Some(table)).name).unwrap_or_default();
        Self { name, table: Some(table), offset: Some(offset) }
    }

    fn innermost(self) -> Self {
        self.descend(|_| false)
    }

    /// Goes into the components at the offset, down to a descriptor or to the one that is wanted.
    fn descend(mut self, is_wanted: impl Fn(&Self) -> bool) -> Self {
        while let Some((table, offset)) = self.table.zip(self.offset).filter(|_| !is_wanted(&self)) {
            let Some((component, inside)) = Component::at(table, offset) else { return Self { table: None, ..self } };
            let separator = if self.name.is_empty() { "" } else { "%" };
            let name = format!("{}{separator}{}", self.name, component.name().unwrap_or_default());
            self = Self { name, table: component.table(), offset: component.is_data().then_some(inside) };
        }
        self
    }
}

/// Flang works on copies of descriptors.
#[derive(Clone, Copy)]
pub(super) enum Copies {
    /// The owner is where the copy came from.
    From,
    /// The owner is where the copy goes.
    To,
}

impl<'ctx> Lifter<'_, 'ctx> {
    /// The type of the elements, for a descriptor that is built in a register.
    pub(super) fn described_type(&mut self, descriptor: Value<'ctx>) -> Option<TypeId> {
        use Category::*;
        const REAL_KINDS: [u64; 7] = [2, 3, 4, 8, 10, 10, 16];
        let (category, kind) = match field_of(descriptor, TYPE_CODE)?.integer()? {
            code @ 7..=11 => (Integer, 1 << (code - 7)),
            39 => (Logical, 1),
            code @ 13..=15 => (Logical, 1 << (code - 12)),
            code @ 25..=31 => (Real, REAL_KINDS[code as usize - 25]),
            code @ 32..=38 => (Complex, REAL_KINDS[code as usize - 32]),
            40 => (Character, 1),
            code @ 43..=44 => (Character, 1 << (code - 42)),
            code @ 45..=49 => (Unsigned, 1 << (code - 45)),
            42 => {
                let ty = self.derived_type(table_in(descriptor)?)?;
                let bytes = field_of(descriptor, ELEMENT_BYTES)?.integer()?.try_into().ok();
                return Some(ty).filter(|&ty| self.unit.types.size_of(ty) == bytes);
            }
            _ => return None,
        };
        self.intrinsic_type(category, kind)
    }

    pub(super) fn owner(&self, descriptor: Value<'ctx>, copies: Copies) -> Option<Owner<'ctx>> {
        self.owner_within(descriptor, copies, LONGEST_TRAIL).map(Owner::innermost)
    }

    /// Of the object of a derived type at `address`.
    pub(super) fn name_of_object(&self, address: Value<'ctx>, table: Value<'ctx>) -> Option<String> {
        Some(Owner::within(Some(self.owner_within(address, Copies::From, LONGEST_TRAIL)?), table, 0).name)
    }

    fn owner_within(&self, address: Value<'ctx>, copies: Copies, steps: u32) -> Option<Owner<'ctx>> {
        let steps = steps.checked_sub(1)?;
        if let Some(variable) = self.declared.at(address).first().map(|occupant| occupant.variable) {
            let layers: Vec<_> = successors(variable.base(), |layer| layer.base()).collect();
            let derived = layers.last().filter(|ty| ty.tag() == Tag::Struct);
            let is_descriptor = layers.iter().any(|layer| layer.tag() == Tag::Pointer || layer.is_described());
            let stored = address.object_type().and_then(|ty| self.derived_types.table_of(ty.innermost()));
            let table = stored.or_else(|| self.derived_types.table_named(&derived?.name()));
            return Some(Owner { name: variable.name().into_owned(), table, offset: (!is_descriptor).then_some(0) });
        }
        match address.opcode()? {
            Opcode::LLVMAlloca => {
                let (this_side, other_side) = if let Copies::From = copies { (0, 1) } else { (1, 0) };
                let mut moves = address.users().filter(|user| is_copy(*user));
                let copy = moves.find(|copy| copy.operand(this_side) == Some(address))?;
                self.owner_within(copy.operand(other_side)?, copies, steps)
            }
            Opcode::LLVMLoad => {
                let whole = self.owner_within(address.operand(0)?, Copies::From, steps)?;
                Some(Owner { offset: Some(0), ..whole.innermost() })
            }
            Opcode::LLVMGetElementPtr => {
                let whole = self.owner_within(address.operand(0)?, Copies::From, steps);
                let indexed = address.indexed_type()?;
                let bytes = self.layout.constant_offset(address).and_then(|bytes| u64::try_from(bytes).ok());
                match self.derived_types.table_of(indexed) {
                    _ if is_descriptor(indexed) => whole,
                    Some(table) => Some(Owner::within(whole, table, bytes.unwrap_or(0))),
                    None => whole.map(|it| Owner { offset: it.offset.map(|at| at + bytes.unwrap_or(0)), ..it }),
                }
            }
            _ => None,
        }
    }
}
