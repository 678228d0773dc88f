//! The rules of types and records, and the classes of types that other rules speak of.

use super::{Checked, type_name};
use crate::*;

/// LLVM's sizes are counted in bits, in 64 bits.
const LARGEST_OBJECT: u64 = 1 << 60;
const LONGEST_VECTOR: u32 = 1 << 16;
const WIDEST_BIT_FIELD_UNIT: u32 = 1 << 16;

#[derive(Clone, Copy)]
pub(super) enum Class {
    Void,
    Bool,
    Integer,
    /// An integer of this many bits.
    Bits(u16),
    /// An unsigned 64-bit integer.
    Size,
    IntegerLanes,
    Real,
    RealLanes,
    Complex,
    Pointer,
    Function,
    /// What a register holds: not a complex number or a record.
    ScalarLanes,
    Sized,
    /// What an expression can yield, but for `void`.
    Value,
}

impl Class {
    pub(super) fn holds(self, types: &TypeTable, ty: TypeId) -> bool {
        match (self, &types[ty]) {
            (Self::Void, Type::Void)
            | (Self::Bool, Type::Bool)
            | (Self::Integer, Type::Integer(_))
            | (Self::Real, Type::Real(_))
            | (Self::Complex, Type::Complex(_))
            | (Self::Pointer, Type::Pointer(_))
            | (Self::Function, Type::Function(_))
            | (
                Self::ScalarLanes,
                Type::Bool | Type::Integer(_) | Type::Real(_) | Type::Pointer(_) | Type::Vector { .. },
            ) => true,
            (Self::Bits(bits), Type::Integer(integer)) => integer.bits == bits,
            (Self::Size, Type::Integer(integer)) => integer.bits == 64 && !integer.is_signed(),
            (Self::IntegerLanes, _) => Self::Integer.holds(types, types.lane(ty)),
            (Self::RealLanes, _) => Self::Real.holds(types, types.lane(ty)),
            (Self::Value, Type::Array { .. } | Type::Atomic(_)) => false,
            (Self::Sized | Self::Value, _) => types.size_of(ty).is_some(),
            _ => false,
        }
    }

    pub(super) fn description(self) -> String {
        let description = match self {
            Self::Void => "`void`",
            Self::Bool => "`bool`",
            Self::Integer => "an integer",
            Self::Bits(bits) => return format!("an integer of {bits} bits"),
            Self::Size => "an unsigned 64-bit integer",
            Self::IntegerLanes => "an integer or a vector of them",
            Self::Real => "a real",
            Self::RealLanes => "a real or a vector of them",
            Self::Complex => "a complex number",
            Self::Pointer => "a pointer",
            Self::Function => "a function's",
            Self::ScalarLanes => "a scalar or a vector",
            Self::Sized => "of a known size",
            Self::Value => "the type of a value",
        };
        description.to_owned()
    }
}

pub(super) fn check(types: &TypeTable) -> Checked {
    for (id, ty) in types.types.iter() {
        let mut latest = LatestType(None);
        ty.walk(&mut latest);
        ensure!(latest.0 < Some(id), "the type {} refers to itself or to a later type", type_name(types, id));
        ensure!(types.types.find(ty) == Some(id), "the type {} repeats an earlier one", type_name(types, id));
        ensure!(is_well_formed(types, ty), "the type {} is malformed", type_name(types, id));
        let too_large = matches!(ty, Type::Array { length: Some(_), .. }) && types.size_of(id).is_none()
            || types.size_of(id) > Some(LARGEST_OBJECT);
        ensure!(!too_large, "the type {} is too large", type_name(types, id));
    }
    let mut progress = vec![Progress::Unseen; types.records.len()];
    types.records.iter().try_for_each(|(id, _)| check_record(types, id, &mut progress))
}

pub(super) fn check_alignment(align: Option<u32>) -> Checked {
    ensure!(align.is_none_or(u32::is_power_of_two), "an alignment is not a power of two");
    Ok(())
}

struct LatestType(Option<TypeId>);

impl Visitor<'_> for LatestType {
    fn ty(&mut self, id: TypeId) {
        self.0 = self.0.max(Some(id));
    }
}

fn is_well_formed(types: &TypeTable, ty: &Type) -> bool {
    let is_number = |ty: TypeId| matches!(types[ty], Type::Integer(_) | Type::Real(_));
    // A function may be declared with records that are never completed.
    let can_travel = |ty: TypeId| Class::Value.holds(types, ty) || types.record(ty).is_some();
    match *ty {
        Type::Void | Type::Bool | Type::Real(_) | Type::Pointer(_) | Type::Record(_) => true,
        Type::Integer(IntegerType { bits, flavour: IntegerFlavour::BitPrecise, .. }) => (1..=128).contains(&bits),
        Type::Integer(IntegerType { bits, .. }) => matches!(bits, 8 | 16 | 32 | 64 | 128),
        Type::Complex(part) => is_number(part),
        Type::Array { element, .. } => Class::Sized.holds(types, element),
        Type::Vector { element, length } => is_number(element) && (1..=LONGEST_VECTOR).contains(&length),
        Type::Function(FunctionType { result, ref parameters, variadic: _ }) => {
            (types[result] == Type::Void || can_travel(result)) && parameters.iter().all(|&ty| can_travel(ty))
        }
        Type::Atomic(value) => Class::Value.holds(types, value),
        Type::Closure(function) => types.function(function).is_some_and(|function| !function.variadic),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unseen,
    Open,
    Done,
}

fn check_record(types: &TypeTable, id: RecordId, progress: &mut [Progress]) -> Checked {
    let Record { name, layout, .. } = &types.records[id];
    ensure!(progress[id.index()] != Progress::Open, "the record `{name}` contains itself");
    let (Some(layout), Progress::Unseen) = (layout, progress[id.index()]) else { return Ok(()) };
    progress[id.index()] = Progress::Open;
    check_alignment(Some(layout.align))?;
    for field in &layout.fields {
        let end = field_bytes(types, field)?.checked_add(field.offset);
        ensure!(end.is_some_and(|end| end <= layout.size), "the field `{}` reaches beyond `{name}`", field.name);
        if let Type::Record(inner) = types[types.value_type(types.flatten(field.ty).0)] {
            check_record(types, inner, progress)?;
        }
    }
    progress[id.index()] = Progress::Done;
    Ok(())
}

fn field_bytes(types: &TypeTable, field: &Field) -> Checked<u64> {
    let name = &field.name;
    if let Some(BitField { unit_bytes, shift, width }) = field.bits {
        let type_bits = if types[field.ty] == Type::Bool { 8 } else { types.integer(field.ty).map_or(0, |ty| ty.bits) };
        ensure!((1..=type_bits.into()).contains(&width), "the bit-field `{name}` does not fit its type");
        let inside = unit_bytes <= WIDEST_BIT_FIELD_UNIT && shift.saturating_add(width) <= unit_bytes * 8;
        ensure!(inside, "the bit-field `{name}` does not fit its unit");
        return Ok(unit_bytes.into());
    }
    let is_flexible = matches!(types[field.ty], Type::Array { length: None, .. });
    let size = types.size_of(field.ty);
    ensure!(size.is_some() || is_flexible, "the field `{name}` has no size");
    // A class may put its own members into the tail padding of a base.
    Ok(size.filter(|_| !field.base).unwrap_or(0))
}
