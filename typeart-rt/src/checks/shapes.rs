//! A type as the elements that the matcher of MPI's datatypes works with, so that one set of rules serves both.

use typeart_layout::{Language, RecordKind, Scalar, Shape as Form, Type};
use typeart_mpi_shapes::{Class, Element, Shape};

/// `None` if the type has no scalar. Findings borrow the names for ever, so convert each type once.
pub fn shape_of(ty: &Type, language: Language) -> Option<Shape> {
    let side_by_side = |shape: Shape, count: u64, stride: u64| {
        Shape::sequence(shape.repeated(count.cast_signed(), stride.cast_signed()))
    };
    let element = |class, size: u64| {
        let name = if class == Class::Byte { "byte" } else { format!("`{}`", ty.name(language)).leak() };
        Shape::element(Element { class, size: size as u8, name })
    };
    match ty.shape() {
        &Form::Scalar(Scalar::Complex(part)) => side_by_side(element(Class::Real, part.size()), 2, part.size()),
        &Form::Scalar(scalar) => Some(element(class_of(scalar), scalar.size())),
        Form::Array { element, length } => side_by_side(shape_of(element, language)?, *length, element.size()),
        &Form::Vector { element, lanes, .. } => {
            side_by_side(shape_of(&element.into(), language)?, lanes, element.size())
        }
        // Any member may be the one in use.
        Form::Record(record) if record.kind == RecordKind::Union => side_by_side(element(Class::Byte, 1), ty.size(), 1),
        Form::Record(record) => Shape::sequence(record.members.iter().filter_map(|member| {
            Some(shape_of(&member.ty, language)?.repeated(1, 0)?.shifted(member.offset.cast_signed()))
        })),
    }
}

fn class_of(scalar: Scalar) -> Class {
    match scalar {
        Scalar::Raw | Scalar::Unsigned(1) => Class::Byte,
        Scalar::Char(1) => Class::Character,
        // This class matches any integer of its width.
        Scalar::Char(_) | Scalar::Enum(_) | Scalar::Pointer => Class::WideCharacter,
        Scalar::Signed(_) => Class::Signed,
        Scalar::Unsigned(_) => Class::Unsigned,
        Scalar::Bool | Scalar::Logical(_) => Class::Truth,
        Scalar::Real(_) | Scalar::Complex(_) => Class::Real,
    }
}
