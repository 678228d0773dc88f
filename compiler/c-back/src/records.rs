//! Defines structs and unions so that the compiler arrives at ASR's layout.
//!
//! ASR has offsets, not the attributes that led to them. So the definition follows the System V rules, and where those
//! give another offset it adds an alignment, unnamed bit-fields or `packed`.

use rustc_hash::FxHashSet;
use typeart_asr::*;

use crate::Printer;

/// What moves a member to its offset.
#[derive(Default)]
struct Placement {
    /// Unnamed bit-fields before it.
    padding: Vec<String>,
    align: Option<u64>,
}

fn bit_offset(field: &Field) -> u64 {
    field.offset * 8 + field.bits.map_or(0, |bits| bits.shift.into())
}

/// Unnamed bit-fields for these bits. None crosses a byte, so each lies right behind the one before.
fn filler(mut start: u64, end: u64) -> Vec<String> {
    let mut fields = Vec::new();
    while start < end {
        let width = (8 - start % 8).min(end - start);
        fields.push(format!("unsigned : {width};"));
        start += width;
    }
    fields
}

impl Printer<'_> {
    /// Defines all that was named.
    pub(crate) fn define_types(&mut self) {
        let mut defined = FxHashSet::default();
        let views = self.definitions.views.clone().into_iter().map(|(ty, align, may_alias)| {
            let (name, member) = (self.view_name(ty, align, may_alias), self.declaration(ty, "", "value"));
            let aliasing = if may_alias { ", may_alias" } else { "" };
            format!("{name} {{ {member}; }} __attribute__((packed, aligned({align}){aliasing}));\n")
        });
        let views: String = views.collect();
        let mut next = 0;
        while let Some(&id) = self.definitions.named.get(next) {
            self.define_record(id, &mut defined);
            next += 1;
        }
        self.definitions.text += &views;
    }

    /// Defines the records that a declaration of this type needs complete.
    fn define_parts(&mut self, ty: TypeId, is_by_value: bool, defined: &mut FxHashSet<RecordId>) {
        match &self.types[ty] {
            &Type::Record(id) if is_by_value && !self.holds_arguments(ty) => self.define_record(id, defined),
            &(Type::Array { element: part, .. } | Type::Atomic(part)) => self.define_parts(part, true, defined),
            &Type::Pointer(pointee) => self.define_parts(pointee, false, defined),
            Type::Function(function) => {
                for &part in function.parameters.iter().chain([&function.result]) {
                    self.define_parts(part, false, defined);
                }
            }
            _ => {}
        }
    }

    fn define_record(&mut self, id: RecordId, defined: &mut FxHashSet<RecordId>) {
        let record = &self.types.records[id];
        let Some(layout) = record.layout.as_ref().filter(|_| defined.insert(id)) else { return };
        layout.fields.iter().for_each(|field| self.define_parts(field.ty, true, defined));
        self.here = record.location;
        let is_union = record.kind == RecordKind::Union;
        let Some((is_packed, placements)) =
            [false, true].into_iter().find_map(|is_packed| Some((is_packed, self.place(layout, is_union, is_packed)?)))
        else {
            self.refuse(format!("the layout of `{}`, whose members overlap", record.name));
            return;
        };

        let name = self.record_name(id);
        let mut members = Vec::new();
        let mut align = 1;
        for (index, placement) in placements.into_iter().enumerate() {
            members.extend(placement.padding);
            let Some(field) = layout.fields.get(index) else { break };
            let natural = if is_packed { 1 } else { self.types.align_of(field.ty).into() };
            align = align.max(placement.align.unwrap_or(natural));
            let member = self.member(id, index, !is_union && index > 0 && index + 1 == layout.fields.len());
            members.push(match placement.align {
                Some(align) if is_packed => format!("{member} __attribute__((aligned({align})));"),
                Some(align) => format!("_Alignas({align}) {member};"),
                None => member + ";",
            });
        }
        let attributes = match (is_packed, align < layout.align.into()) {
            (true, true) => format!(" __attribute__((packed, aligned({})))", layout.align),
            (true, false) => " __attribute__((packed))".into(),
            (false, true) => format!(" __attribute__((aligned({})))", layout.align),
            (false, false) => String::new(),
        };
        let members: String = members.iter().map(|member| format!("  {member}\n")).collect();
        let check = format!("_Static_assert(sizeof({name}) == {}, \"the layout is Clang's\");", layout.size);
        self.definitions.text += &format!("{name} {{\n{members}}}{attributes};\n{check}\n\n");
    }

    fn member(&mut self, id: RecordId, index: usize, may_be_flexible: bool) -> String {
        let name = self.member_names(id)[index].clone();
        let Some(field) = self.types.records[id].layout.as_ref().map(|layout| &layout.fields[index]) else {
            return name;
        };
        match (&self.types[field.ty], field.bits) {
            (&Type::Array { element, length: None }, _) if !may_be_flexible => {
                self.declaration(element, "", &format!("{name}[0]"))
            }
            (_, Some(bits)) => format!("{} : {}", self.declaration(field.ty, "", &name), bits.width),
            (_, None) => self.declaration(field.ty, "", &name),
        }
    }

    /// One placement for each field and one for the end, unless a field lies before the first place that it can have.
    fn place(&self, layout: &RecordLayout, is_union: bool, is_packed: bool) -> Option<Vec<Placement>> {
        let record_align = u64::from(layout.align);
        let mut placements = Vec::new();
        let mut end: u64 = 0;
        for field in &layout.fields {
            let (wanted, free) = (bit_offset(field), if is_union { 0 } else { end });
            let align = if is_packed { 1 } else { u64::from(self.types.align_of(field.ty)) };
            let unit = align * 8;
            let width = field.bits.map_or(self.types.size_of(field.ty).unwrap_or(0) * 8, |bits| bits.width.into());
            let first_from = |start: u64| match field.bits {
                Some(_) if is_packed || start % unit + width <= unit => start,
                _ => start.next_multiple_of(unit),
            };
            if align > record_align || wanted < free || first_from(wanted) != wanted || is_union && wanted != 0 {
                return None;
            }
            // An alignment is preferred to padding, which can change the registers that a struct travels in.
            let mut alignments = (0..32).map(|power| 1 << power).skip_while(|&other| other <= align);
            placements.push(match alignments.find(|other| free.next_multiple_of(other * 8) >= wanted) {
                _ if first_from(free) == wanted => Placement::default(),
                Some(other) if field.bits.is_none() && other <= record_align && wanted % (other * 8) == 0 => {
                    Placement { padding: Vec::new(), align: Some(other) }
                }
                _ => Placement { padding: filler(free, wanted), align: None },
            });
            end = end.max(wanted + width);
        }
        let padding = match end.div_ceil(8).next_multiple_of(record_align) == layout.size {
            true => Vec::new(),
            false if is_union => vec![format!("char __typeart_padding[{}];", layout.size)],
            false => filler(end, layout.size * 8),
        };
        placements.push(Placement { padding, align: None });
        Some(placements)
    }
}
