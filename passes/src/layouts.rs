//! ASR's types as the runtime sees them.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use typeart_asr::*;
use typeart_layout::{self as layout, Member, Real, Scalar, Shape};

/// Converts each type once.
pub struct Layouts<'a> {
    types: &'a TypeTable,
    known: RefCell<FxHashMap<TypeId, Option<layout::Type>>>,
}

impl<'a> Layouts<'a> {
    pub fn new(types: &'a TypeTable) -> Self {
        Self { types, known: RefCell::default() }
    }

    /// `void`, functions and incomplete records have no layout. An array without a length gets the length 0.
    pub fn get(&self, ty: TypeId) -> Option<layout::Type> {
        if let Some(known) = self.known.borrow().get(&ty) {
            return known.clone();
        }
        let layout = self.convert(ty);
        self.known.borrow_mut().insert(ty, layout.clone());
        layout
    }

    fn convert(&self, ty: TypeId) -> Option<layout::Type> {
        Some(match self.types[ty] {
            Type::Void | Type::Function(_) => return None,
            Type::Bool => Scalar::Bool.into(),
            Type::Integer(integer) => integer_layout(integer),
            Type::Real(format) => Scalar::Real(real(format)).into(),
            Type::Complex(part) => match self.types[part] {
                Type::Real(format) => Scalar::Complex(real(format)).into(),
                _ => layout::Type::array(self.get(part)?, 2),
            },
            Type::Pointer(_) | Type::Closure(_) => Scalar::Pointer.into(),
            Type::Array { element, length } => layout::Type::array(self.get(element)?, length.unwrap_or(0)),
            Type::Vector { element, length } => {
                let size = self.types.size_of(ty)?;
                match self.get(element)?.shape() {
                    Shape::Scalar(lane) => layout::Type::vector(*lane, length.into(), size),
                    _ => layout::Type::raw(size),
                }
            }
            Type::Record(id) => self.record(&self.types.records[id])?,
            Type::Atomic(value) => {
                let (value, size) = (self.get(value)?, self.types.size_of(ty)?);
                match value.size() == size {
                    true => value,
                    false => {
                        layout::Type::record(layout::RecordKind::Struct, "", size, vec![Member::field("", 0, value)])
                    }
                }
            }
        })
    }

    fn record(&self, record: &Record) -> Option<layout::Type> {
        let RecordLayout { size, align: _, fields } = record.layout.as_ref()?;
        let kind = match record.kind {
            RecordKind::Struct => layout::RecordKind::Struct,
            RecordKind::Union => layout::RecordKind::Union,
            RecordKind::Class => layout::RecordKind::Class,
            RecordKind::Derived => layout::RecordKind::Derived,
            RecordKind::Common => layout::RecordKind::Common,
        };
        let members = fields.iter().map(|field| self.member(field)).collect::<Option<_>>()?;
        Some(layout::Type::record(kind, &record.name, *size, members))
    }

    fn member(&self, Field { name, ty, offset, bits, base }: &Field) -> Option<Member> {
        Some(match bits {
            Some(bits) => Member::bit_field(name, offset.checked_mul(8)? + u64::from(bits.shift), bits.width.into()),
            None if *base => Member::base(*offset, self.get(*ty)?),
            None => Member::field(name, *offset, self.get(*ty)?),
        })
    }
}

fn integer_layout(integer: IntegerType) -> layout::Type {
    let size = integer.bytes() as u8;
    match integer.flavour {
        IntegerFlavour::Raw if size > 1 => layout::Type::raw(size.into()),
        IntegerFlavour::Raw => Scalar::Raw.into(),
        IntegerFlavour::Character => Scalar::Char(size).into(),
        IntegerFlavour::Enum(_) => Scalar::Enum(size).into(),
        IntegerFlavour::Logical => Scalar::Logical(size).into(),
        IntegerFlavour::Plain | IntegerFlavour::LongLong | IntegerFlavour::BitPrecise => match integer.signedness {
            Signedness::Signed => Scalar::Signed(size).into(),
            Signedness::Unsigned => Scalar::Unsigned(size).into(),
        },
    }
}

fn real(format: RealFormat) -> Real {
    match format {
        RealFormat::Half => Real::Half,
        RealFormat::BrainFloat => Real::BFloat,
        RealFormat::Single => Real::Single,
        RealFormat::Double => Real::Double,
        RealFormat::Extended => Real::X87,
        RealFormat::Quad => Real::Quad,
    }
}
