//! Structs and unions, with the units in which their bit-fields are accessed.

use std::ops::Range;

use typeart_asr::*;

use crate::clang::{CType, Decl};
use crate::types::tag_name;
use crate::{Imported, Importer};

const REGISTER_BYTES: u64 = 8;

impl Importer {
    pub(crate) fn record(&mut self, ty: CType) -> Imported<TypeId> {
        let Some(tag) = ty.tag() else { return self.gap("a record without a declaration") };
        let (name, tagless) = tag_name(tag);
        let kind = if tag.is_union() { RecordKind::Union } else { RecordKind::Struct };
        let location = self.location(tag.position());
        let record = self.unit.types.records.add(Record { kind, name, tagless, layout: None, location });
        let id = self.unit.types.intern(Type::Record(record));
        // Before the fields, which may point back here.
        self.types.insert(ty, id);
        if let Some(definition) = tag.definition() {
            let fields = self.fields(definition, ty.size())?;
            self.unit.types.records[record].layout = Some(RecordLayout { size: ty.size(), align: ty.align(), fields });
        }
        Ok(id)
    }

    /// The index of a field in its ASR record.
    pub(crate) fn field_index(&self, field: Decl) -> Imported<u32> {
        self.globals.fields.get(&field).copied().map_or_else(|| self.gap("this kind of member"), Ok)
    }

    fn fields(&mut self, record: Decl, size: u64) -> Imported<Vec<Field>> {
        let members = record.fields();
        let extents: Vec<_> = members.iter().map(|&member| Extent::of(member)).collect();
        let units = match record.is_union() {
            true => extents.iter().flat_map(|extent| access_units(std::slice::from_ref(extent), size)).collect(),
            false => access_units(&extents, size),
        };
        let mut fields = Vec::new();
        for ((member, extent), unit) in members.into_iter().zip(extents).zip(units) {
            let name = member.name();
            if member.is_bit_field() && name.is_empty() {
                continue;
            }
            self.globals.fields.insert(member, fields.len() as u32);
            let ty = self.ty(member.ty())?;
            let type_bits = self.unit.types.integer(ty).map_or(8, |integer| integer.bits);
            if extent.width > type_bits.into() {
                return self.gap("a bit-field that is wider than its type");
            }
            let bits = member.is_bit_field().then(|| BitField {
                unit_bytes: (unit.end - unit.start) as u32,
                shift: (extent.bit_offset - unit.start * 8) as u32,
                width: extent.width,
            });
            fields.push(Field { name, ty, offset: unit.start, bits, base: false });
        }
        Ok(fields)
    }
}

struct Extent {
    bit_offset: u64,
    /// 0 for an ordinary member too: either ends a run of bit-fields.
    width: u32,
}

impl Extent {
    fn of(member: Decl) -> Self {
        Self { bit_offset: member.bit_offset(), width: member.bit_width() }
    }

    fn bytes(&self) -> Range<u64> {
        self.bit_offset / 8..(self.bit_offset + u64::from(self.width)).div_ceil(8)
    }
}

/// For each member, the bytes that are loaded and stored together with it.
///
/// Bit-fields that share a byte must share a unit, and neighbours do while the unit fits a register. A unit never
/// touches another member, which another thread may be writing.
fn access_units(members: &[Extent], record_size: u64) -> Vec<Range<u64>> {
    let mut units = Vec::with_capacity(members.len());
    while let Some(first) = members.get(units.len()) {
        let mut unit = first.bytes();
        let mut next = units.len() + 1;
        while let Some(member) = members.get(next).filter(|member| first.width != 0 && member.width != 0) {
            let bytes = member.bytes();
            if bytes.start >= unit.end && bytes.end - unit.start > REGISTER_BYTES {
                break;
            }
            (unit.end, next) = (bytes.end, next + 1);
        }
        let limit = members.get(next).map_or(record_size, |member| member.bytes().start);
        let rounded = unit.start + (unit.end - unit.start).next_power_of_two();
        if rounded <= limit {
            unit.end = rounded;
        }
        units.resize(next, unit);
    }
    units
}

#[cfg(test)]
mod tests {
    use super::*;

    fn units(members: &[(u64, u32)], size: u64) -> Vec<Range<u64>> {
        access_units(&members.iter().map(|&(bit_offset, width)| Extent { bit_offset, width }).collect::<Vec<_>>(), size)
    }

    #[test]
    fn a_unit_is_rounded_up_into_padding_but_not_into_a_member() {
        assert_eq!(units(&[(0, 4), (4, 20)], 4), [0..4, 0..4]);
        assert_eq!(units(&[(0, 4), (4, 20), (24, 0)], 4)[..2], [0..3, 0..3]);
    }

    #[test]
    fn bit_fields_that_share_a_byte_share_a_unit_beyond_a_register() {
        assert_eq!(units(&[(0, 60), (60, 12), (72, 8)], 10), [0..9, 0..9, 9..10]);
    }
}
