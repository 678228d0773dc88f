//! The layouts of C's and C++'s records, from debug information.

use typeart_asr::*;

use super::Lifter;
use super::source_types::unqualified;
use crate::ir::{Node, Tag};
use crate::marks::VIRTUAL_BASES;

/// libstdc++ keeps the value of a node or of `make_shared` in the bytes of these, and only ever that one type.
const LIBRARY_BUFFERS: [&str; 2] = ["__aligned_buffer<", "__aligned_membuf<"];

pub(super) fn field(name: impl Into<String>, ty: TypeId, offset: u64) -> Field {
    Field { name: name.into(), ty, offset, bits: None, base: false }
}

impl<'ctx> Lifter<'_, 'ctx> {
    pub(super) fn declare_record(&mut self, node: Node<'ctx>, kind: RecordKind) -> TypeId {
        let (name, location) = (self.type_name(node), self.location(Some(node)));
        let id = self.unit.types.records.add(Record { kind, tagless: name.is_empty(), name, layout: None, location });
        if !node.is_incomplete() {
            self.source_types.without_layout.insert(id, node);
        }
        self.unit.types.intern(Type::Record(id))
    }

    pub(super) fn add_record(&mut self, kind: RecordKind, name: String, size: u64, fields: Vec<Field>) -> TypeId {
        let layout = Some(self.record_layout(size, fields));
        self.unit.types.add_record(Record { kind, name, tagless: false, layout, location: Location::default() })
    }

    fn record_layout(&self, size: u64, mut fields: Vec<Field>) -> RecordLayout {
        fields.sort_by_key(|field| field.offset);
        let align = fields.iter().map(|field| self.unit.types.align_of(field.ty)).max().unwrap_or(1);
        RecordLayout { size, align, fields }
    }

    /// Gives a record its layout, if it has none yet.
    pub(super) fn complete(&mut self, ty: TypeId) {
        let Type::Record(id) = self.unit.types[ty] else { return };
        let Some(node) = self.source_types.without_layout.remove(&id) else { return };
        let size = node.bits() / 8;
        let fields = self.all_fields(node).filter(|fields| fields.iter().all(|field| self.end_of(field) <= size));
        let fields = fields.unwrap_or_else(|| vec![field("", self.raw_storage(size), 0)]);
        self.unit.types.records[id].layout = Some(self.record_layout(size, fields));
    }

    pub(super) fn end_of(&self, field: &Field) -> u64 {
        let size = field.bits.map(|bits| bits.unit_bytes.into()).or_else(|| self.unit.types.size_of(field.ty));
        field.offset + size.unwrap_or(0)
    }

    fn all_fields(&mut self, record: Node<'ctx>) -> Option<Vec<Field>> {
        let name = record.name();
        if LIBRARY_BUFFERS.iter().any(|buffer| name.starts_with(buffer)) {
            return Some(vec![field("_M_storage", self.object_type(record.first_template_argument()?)?, 0)]);
        }
        let mut fields = self.own_fields(record)?;
        let mut bases = Vec::new();
        find_virtual_bases(record, &mut bases);
        if bases.is_empty() {
            return Some(fields);
        }
        match virtual_base_offsets(record).filter(|offsets| offsets.len() == bases.len()) {
            Some(offsets) => {
                for (base, offset) in bases.into_iter().zip(offsets) {
                    fields.extend(self.base_field(base, offset)?);
                }
            }
            None => {
                let end = fields.iter().map(|field| self.end_of(field)).max().unwrap_or(0);
                fields.push(field("", self.raw_storage((record.bits() / 8).saturating_sub(end)), end));
            }
        }
        Some(fields)
    }

    /// All but the virtual bases.
    fn own_fields(&mut self, record: Node<'ctx>) -> Option<Vec<Field>> {
        let mut fields = Vec::new();
        for element in record.elements() {
            match element.tag() {
                Tag::Member if !element.is_static() => fields.extend(self.member(element)),
                Tag::Inheritance if !element.is_virtual() => {
                    fields.extend(self.base_field(unqualified(element.base()?)?, element.bit_offset() / 8)?);
                }
                _ => {}
            }
        }
        Some(fields)
    }

    /// None for a member that takes no room.
    fn member(&mut self, member: Node<'ctx>) -> Option<Field> {
        let ty = member.base().and_then(|base| self.object_type(base));
        let (name, offset, shift) = (member.name(), member.bit_offset() / 8, member.bit_offset() % 8);
        if member.is_bit_field() {
            let (width, bytes) = (member.bits(), (shift + member.bits()).div_ceil(8));
            let fits =
                |ty: &TypeId| self.integer_bits(*ty).unwrap_or(8 * u64::from(*ty == self.value_types.bool)) >= width;
            let bits = BitField { unit_bytes: bytes as u32, shift: shift as u32, width: width as u32 };
            return (width > 0).then_some(match ty.filter(fits) {
                Some(ty) => Field { bits: Some(bits), ..field(name, ty, offset) },
                None => field(name, self.raw_storage(bytes), offset),
            });
        }
        let ty = ty.unwrap_or_else(|| self.raw_storage(member.bits() / 8));
        (!self.is_empty_record(ty)).then(|| field(name, ty, offset))
    }

    fn is_empty_record(&self, ty: TypeId) -> bool {
        self.unit.types.record(ty).is_some() && self.unit.types.fields(ty).is_empty()
    }

    /// The outer None is for a base that cannot be recovered, the inner one for an empty base.
    fn base_field(&mut self, base: Node<'ctx>, offset: u64) -> Option<Option<Field>> {
        let ty = self.base_type(base)?;
        Some((!self.is_empty_record(ty)).then(|| Field { base: true, ..field("", ty, offset) }))
    }

    /// A base ends with its last member: what follows belongs to the class that derives from it.
    fn base_type(&mut self, base: Node<'ctx>) -> Option<TypeId> {
        if let Some(&known) = self.source_types.as_bases.get(&base) {
            return known;
        }
        let kind = if base.tag() == Tag::Class { RecordKind::Class } else { RecordKind::Struct };
        let ty = self.own_fields(base).filter(|_| !base.is_incomplete()).and_then(|fields| {
            let size = fields.iter().map(|field| self.end_of(field)).max().unwrap_or(0);
            let is_whole = size * 8 == base.bits() || fields.is_empty();
            if is_whole && !has_virtual_base(base) {
                return self.object_type(base);
            }
            Some(self.add_record(kind, self.type_name(base), size, fields))
        });
        *self.source_types.as_bases.entry(base).or_insert(ty)
    }
}

fn has_virtual_base(record: Node<'_>) -> bool {
    let mut bases = Vec::new();
    find_virtual_bases(record, &mut bases);
    !bases.is_empty()
}

/// In the order of Clang's `CXXRecordDecl::vbases`.
fn find_virtual_bases<'ctx>(record: Node<'ctx>, found: &mut Vec<Node<'ctx>>) {
    // Bases come first among the elements.
    for link in record.elements().take_while(|element| element.tag() == Tag::Inheritance) {
        let Some(base) = link.base().and_then(unqualified) else { continue };
        find_virtual_bases(base, found);
        if link.is_virtual() && !found.contains(&base) {
            found.push(base);
        }
    }
}

fn virtual_base_offsets(record: Node<'_>) -> Option<Vec<u64>> {
    let note = record.annotations().find(|note| note.starts_with(VIRTUAL_BASES))?;
    note[VIRTUAL_BASES.len()..].split_whitespace().map(|offset| offset.parse().ok()).collect()
}
