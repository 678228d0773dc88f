//! DWARF's types: their layouts, and where their objects point to other memory.

use gimli::constants::*;
use rustc_hash::FxHashMap;
use typeart_layout::{self as layout, Language, MemberKind, Real, RecordKind, Scalar};

use crate::dwarf::{Entry, Value, keep};

/// Types that nest deeper are unknown. Damaged ones may contain themselves.
const DEEPEST: usize = 48;

pub struct Type {
    /// `None` if its size is not known.
    pub layout: Option<layout::Type>,
    pub shape: Shape,
    pub has_pointers: bool,
    pub is_const: bool,
}

#[derive(Clone)]
pub enum Shape {
    Plain,
    /// `None` for `void *`. The target is read when needed, so that a pointer does not pull in all that it can reach.
    Pointer(Option<Entry>),
    Array {
        element: &'static Type,
        entry: Entry,
    },
    /// A Fortran array whose `DW_AT_data_location` leads to its elements.
    Descriptor {
        element: Entry,
        entry: Entry,
    },
    Record {
        members: &'static [Member],
        name: &'static str,
        entry: Entry,
    },
}

pub struct Member {
    /// Empty for a base class.
    pub name: &'static str,
    pub offset: usize,
    pub ty: &'static Type,
}

static UNKNOWN: Type = Type { layout: None, shape: Shape::Plain, has_pointers: false, is_const: false };

impl Type {
    fn plain(layout: layout::Type) -> Self {
        Self { layout: Some(layout), shape: Shape::Plain, has_pointers: false, is_const: false }
    }

    pub fn size(&self) -> Option<usize> {
        self.layout.as_ref().map(|layout| layout.size() as usize).filter(|&size| size > 0)
    }

    /// What is left when all array dimensions are taken off.
    pub fn innermost(&'static self) -> &'static Self {
        if let Shape::Array { element, .. } = self.shape { element.innermost() } else { self }
    }

    pub fn alignment(&self) -> usize {
        let natural = match (&self.shape, self.layout.as_ref().map(layout::Type::shape)) {
            (Shape::Array { element, .. }, _) => Some(element.alignment()),
            (Shape::Record { members, entry, .. }, _) => {
                let declared = entry.number(DW_AT_alignment).map(|bytes| bytes as usize);
                declared.or_else(|| members.iter().map(|member| member.ty.alignment()).max())
            }
            (_, Some(layout::Shape::Scalar(Scalar::Complex(_)))) => self.size().map(|size| size / 2),
            _ => self.size(),
        };
        natural.filter(|bytes| bytes.is_power_of_two()).unwrap_or(1)
    }

    pub fn has_virtual_table(&self) -> bool {
        let Shape::Record { members, .. } = self.shape else { return false };
        members.iter().any(|it| it.name.starts_with("_vptr") || it.name.is_empty() && it.ty.has_virtual_table())
    }

    /// The offset and type of a member, also of one in a base class.
    pub fn member(&self, wanted: &str) -> Option<(usize, &'static Self)> {
        let Shape::Record { members, .. } = self.shape else { return None };
        members.iter().find_map(|member| match member.name {
            "" => member.ty.member(wanted).map(|(offset, ty)| (member.offset.wrapping_add(offset), ty)),
            name => (name == wanted).then_some((member.offset, member.ty)),
        })
    }
}

#[derive(Default)]
pub struct Types {
    known: FxHashMap<((usize, usize), Language), &'static Type>,
    depth: usize,
}

impl Types {
    /// The type of a variable or a member.
    pub fn of(&mut self, object: &Entry, language: Language) -> &'static Type {
        object.reference(DW_AT_type).map_or(&UNKNOWN, |entry| self.get(&entry, language))
    }

    pub fn get(&mut self, entry: &Entry, language: Language) -> &'static Type {
        let key = (entry.identity(), language);
        if let Some(known) = self.known.get(&key) {
            return known;
        }
        self.known.insert(key, &UNKNOWN);
        self.depth += 1;
        let ty = (self.depth < DEEPEST).then(|| self.read(entry, language)).flatten().map_or(&UNKNOWN, keep);
        self.depth -= 1;
        self.known.insert(key, ty);
        ty
    }

    fn read(&mut self, entry: &Entry, language: Language) -> Option<Type> {
        let size = entry.number(DW_AT_byte_size);
        let copy = |ty: &Type| Type { layout: ty.layout.clone(), shape: ty.shape.clone(), ..*ty };
        if let Some(definition) = entry.own(DW_AT_signature) {
            return Some(copy(self.get(&entry.follow(definition)?, language)));
        }
        Some(match entry.tag() {
            DW_TAG_base_type => Type::plain(scalar(entry).map_or(layout::Type::raw(size?), Into::into)),
            DW_TAG_enumeration_type if entry.name() == "byte" && size == Some(1) => Type::plain(Scalar::Raw.into()),
            DW_TAG_enumeration_type => Type::plain(Scalar::Enum(size?.try_into().ok()?).into()),
            DW_TAG_string_type => Type::plain(layout::Type::array(Scalar::Char(1).into(), size?)),
            DW_TAG_typedef => {
                let mut ty = copy(self.of(entry, language));
                if let Some(layout::Shape::Record(record)) = ty.layout.as_ref().map(layout::Type::shape)
                    && record.name.is_empty()
                {
                    ty.layout =
                        Some(layout::Type::record(record.kind, entry.name(), record.size, record.members.clone()));
                }
                ty
            }
            DW_TAG_volatile_type | DW_TAG_restrict_type | DW_TAG_atomic_type => copy(self.of(entry, language)),
            DW_TAG_const_type => Type { is_const: true, ..copy(self.of(entry, language)) },
            DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {
                let shape = Shape::Pointer(entry.reference(DW_AT_type));
                Type { shape, has_pointers: true, ..Type::plain(Scalar::Pointer.into()) }
            }
            DW_TAG_array_type if entry.own(DW_AT_data_location).is_some() => {
                let shape = Shape::Descriptor { element: entry.reference(DW_AT_type)?, entry: entry.clone() };
                Type { layout: None, shape, has_pointers: true, is_const: false }
            }
            DW_TAG_array_type if entry.own(DW_AT_GNU_vector).is_some() => {
                let layout::Shape::Scalar(lane) = *self.of(entry, language).layout.as_ref()?.shape() else {
                    return None;
                };
                let size = array_layout(entry, &Type::plain(lane.into()), language, &mut |_| None)?.size();
                Type::plain(layout::Type::vector(lane, size.checked_div(lane.size())?, size))
            }
            DW_TAG_array_type => {
                let element = self.of(entry, language);
                let layout = array_layout(entry, element, language, &mut |_| None);
                Type { layout, shape: Shape::Array { element, entry: entry.clone() }, ..*element }
            }
            DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_union_type => self.record(entry, size?, language)?,
            _ => return None,
        })
    }

    fn record(&mut self, entry: &Entry, size: u64, language: Language) -> Option<Type> {
        // Flang leaves the padding out of a derived type.
        if entry.unit.producer().contains("flang") {
            return None;
        }
        let is_data =
            |it: &Entry| matches!(it.tag(), DW_TAG_member | DW_TAG_inheritance) && it.own(DW_AT_declaration).is_none();
        let (mut members, mut parts, mut is_complete) = (Vec::new(), Vec::new(), true);
        for child in entry.children().into_iter().filter(is_data) {
            // Bit-fields and virtual bases.
            let offset = child.own(DW_AT_data_member_location).map_or(Some(0), |value| value.udata_value());
            let Some(offset) = offset.filter(|&offset| offset <= size && child.own(DW_AT_bit_size).is_none()) else {
                is_complete = false;
                continue;
            };
            let (name, ty) = (child.name(), self.of(&child, language));
            let flexible = || match ty.shape {
                Shape::Array { element, .. } => Some(layout::Type::array(element.layout.clone()?, 0)),
                _ => None,
            };
            // A base may have virtual bases, which lie somewhere in this object.
            is_complete &= child.tag() != DW_TAG_inheritance || !ty.has_virtual_table();
            let kind = if child.tag() == DW_TAG_inheritance { MemberKind::Base } else { MemberKind::Field };
            // Characters with an alignment are storage for other objects.
            let is_storage = |it: &layout::Type| it.innermost().0.size() == 1 && child.own(DW_AT_alignment).is_some();
            let own = ty.layout.clone().map(|it| if is_storage(&it) { layout::Type::raw(it.size()) } else { it });
            match own.or_else(flexible) {
                Some(ty) => parts.push(layout::Member { name: name.into(), offset, ty, kind }),
                None => {
                    is_complete = false;
                    // The rest of a descriptor differs from compiler to compiler.
                    let address = || layout::Member { name: name.into(), offset, ty: Scalar::Pointer.into(), kind };
                    parts.extend(matches!(ty.shape, Shape::Descriptor { .. }).then(address));
                }
            }
            members.push(Member { name, offset: offset as usize, ty });
        }
        if !is_complete {
            fill_gaps(&mut parts, size);
        }
        let kind = match entry.tag() {
            DW_TAG_union_type => RecordKind::Union,
            DW_TAG_class_type => RecordKind::Class,
            _ if language == Language::Fortran => RecordKind::Derived,
            _ => RecordKind::Struct,
        };
        if kind == RecordKind::Union && !is_complete {
            return Some(Type::plain(layout::Type::raw(size)));
        }
        // Nothing says which member of a union is alive.
        let has_pointers = kind != RecordKind::Union && members.iter().any(|member| member.ty.has_pointers);
        let shape = Shape::Record { members: members.leak(), name: entry.name(), entry: entry.clone() };
        Some(Type { shape, has_pointers, ..Type::plain(layout::Type::record(kind, entry.name(), size, parts)) })
    }
}

/// Where a member is unknown, no gap is sure to be padding.
fn fill_gaps(members: &mut Vec<layout::Member>, size: u64) {
    let mut spans: Vec<_> = members.iter().map(|it| (it.offset, it.offset.saturating_add(it.ty.size()))).collect();
    spans.sort_unstable();
    spans.into_iter().chain([(size, size)]).fold(0, |covered, (start, end)| {
        members
            .extend((start > covered).then(|| layout::Member::field("", covered, layout::Type::raw(start - covered))));
        covered.max(end)
    });
}

/// `bound` gives the value of a bound that is not a constant.
pub fn array_layout(
    array: &Entry,
    element: &Type,
    language: Language,
    bound: &mut dyn FnMut(Value) -> Option<i64>,
) -> Option<layout::Type> {
    let mut dimensions = array.children();
    if language != Language::Fortran {
        dimensions.reverse();
    }
    let first_index = i64::from(language == Language::Fortran);
    // A number in a form without a sign is never negative: producers use the signed form for that.
    let mut value = |it: Value| match it {
        Value::Sdata(number) => Some(number),
        _ => it.udata_value().map(u64::cast_signed).or_else(|| bound(it)),
    };
    let element = element.layout.clone().filter(|_| !dimensions.is_empty())?;
    dimensions.iter().try_fold(element, |inner, dimension| {
        let length = match dimension.own(DW_AT_count) {
            Some(count) => value(count)?,
            None => {
                let lower = dimension.own(DW_AT_lower_bound).map_or(Some(first_index), &mut value)?;
                value(dimension.own(DW_AT_upper_bound)?)?.checked_sub(lower)?.checked_add(1)?
            }
        };
        Some(layout::Type::array(inner, length.try_into().ok()?))
    })
}

fn scalar(entry: &Entry) -> Option<Scalar> {
    let (name, size) = (entry.name(), u8::try_from(entry.number(DW_AT_byte_size)?).ok()?);
    let real = |size| match size {
        2 if name.contains("bf16") => Some(Real::BFloat),
        2 => Some(Real::Half),
        4 => Some(Real::Single),
        8 => Some(Real::Double),
        16 if cfg!(target_arch = "x86_64") && !name.contains("128") && !name.contains("16") => Some(Real::X87),
        16 => Some(Real::Quad),
        _ => None,
    };
    let Value::Encoding(encoding) = entry.own(DW_AT_encoding)? else { return None };
    match encoding {
        _ if !size.is_power_of_two() => None,
        _ if matches!(name, "char" | "wchar_t") || name.starts_with("character") => Some(Scalar::Char(size)),
        DW_ATE_UTF => Some(Scalar::Char(size)),
        DW_ATE_signed | DW_ATE_signed_char => Some(Scalar::Signed(size)),
        DW_ATE_unsigned | DW_ATE_unsigned_char => Some(Scalar::Unsigned(size)),
        DW_ATE_boolean if size == 1 && name.to_ascii_lowercase().ends_with("bool") => Some(Scalar::Bool),
        DW_ATE_boolean => Some(Scalar::Logical(size)),
        DW_ATE_float => real(size).map(Scalar::Real),
        DW_ATE_complex_float => real(size / 2).map(Scalar::Complex),
        _ => None,
    }
}
