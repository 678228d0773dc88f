//! The likely fix.

use super::spot::Spot;
use super::{Access, Allocation, Extent};
use crate::layout::signed;
use crate::{Clash, Class, Fit, Run};
use typeart_layout::{Language, Real, Scalar, Shape, Type};

pub(super) fn help(allocation: Allocation, access: Access, clash: &Clash, spot: Option<&Spot>) -> String {
    match spot {
        Some(spot) if clash.fit != Fit::Outside => for_type(allocation, access, clash, spot),
        _ => for_overflow(allocation, access, clash, spot),
    }
}

fn for_overflow(allocation: Allocation, access: Access, clash: &Clash, spot: Option<&Spot>) -> String {
    let needed = access.run.span().end;
    let own_span = access.run.shape.span();
    let has_gaps = access.run.shape.runs().iter().any(|run| run.count > 1 && run.stride > run.shape.span().end);
    match access.extent {
        _ if clash.offset < 0 => "check the pointer, and the datatype's negative strides and displacements".to_owned(),
        Extent::Entries(entries) => format!("give `{}` room for {entries} entries", access.argument),
        _ if spot.is_some_and(|spot| spot.scalar == Some(Scalar::Pointer)) => pointer_help(allocation, None),
        Extent::Shares(_) => format!("the count is for one rank, and the buffer must hold all shares: {needed} bytes"),
        Extent::Block { .. } => format!(
            "check counts and displacements, which count items (bytes only in MPI_Alltoallw), or allocate {needed} bytes"
        ),
        Extent::Count if clash.item > 0 && has_gaps && access.datatype.extent == own_span.end - own_span.start => {
            format!(
                "there is room for {}, as each item starts {} bytes after the last; if items should interleave, as \
             columns do, shrink the extent with MPI_Type_create_resized",
                clash.item, access.datatype.extent
            )
        }
        Extent::Count if clash.item > 0 => {
            format!("there is room for {} from here: pass that count, or allocate {needed} bytes", clash.item)
        }
        Extent::Count => {
            format!("not even one item fits: check the pointer and the datatype, or allocate {needed} bytes")
        }
    }
}

fn for_type(allocation: Allocation, access: Access, clash: &Clash, spot: &Spot) -> String {
    let language = allocation.language;
    let (aligned, at_start) = (clash.offset == spot.span.start, clash.offset == access.run.first().0);
    if let Extent::Entries(_) = access.extent {
        let integer = match (language, clash.element.size) {
            (Language::Fortran, 8) => "integer(MPI_ADDRESS_KIND)".into(),
            (_, size) => Scalar::Signed(size).name(language),
        };
        return format!("pass an array of `{integer}`");
    }
    if clash.fit == Fit::Characters {
        return match clash.element.class {
            Class::Character => "use MPI_BYTE to move any data as bytes".to_owned(),
            _ => "use MPI_BYTE, or declare the storage with the type that it holds".to_owned(),
        };
    }
    if spot.scalar == Some(Scalar::Pointer) {
        return pointer_help(allocation, spot.records.first().map(|&(_, record)| record));
    }
    if let Some(help) = extent_help(allocation, access, clash) {
        return help;
    }
    let replacement = spot.scalar.and_then(|scalar| datatype_for(scalar, language));
    // Further into a record, it is more likely that the datatype does not follow the members.
    let is_wrong_name = aligned && (spot.records.is_empty() || at_start || clash.fit == Fit::Signedness);
    match (replacement, spot.records.last()) {
        (Some(name), _) if is_wrong_name && access.datatype.is_predefined => format!("use {name}"),
        (Some(name), _) if is_wrong_name => format!("use {name} in place of {}", clash.element.name),
        (_, Some(&(_, record))) => struct_help(record, language),
        (Some(name), None) => format!("use {name}, and check that pointer, strides and displacements meet its start"),
        (None, None) => "no predefined datatype has this type: use MPI_BYTE".to_owned(),
    }
}

fn pointer_help(allocation: Allocation, record: Option<&Type>) -> String {
    match record {
        Some(record) if allocation.language == Language::Cxx => {
            format!("pass the data that `{}` points to, such as `.data()`, not the object", record.name(Language::Cxx))
        }
        _ => "this is where a pointer is stored: pass the pointer itself, not its address".to_owned(),
    }
}

/// If the first item fits a record, and all would with the record's size as their extent.
fn extent_help(allocation: Allocation, access: Access, clash: &Clash) -> Option<String> {
    let start =
        Spot::find(allocation, access.run.first().0).filter(|_| clash.item > 0 && !access.datatype.is_predefined)?;
    let fits = |record: &&Type| {
        let resized = Run { stride: signed(record.size()), ..access.run.clone() };
        allocation.memory.clash(&resized).is_none()
    };
    let record = start.records.iter().rev().map(|&(_, record)| record).find(fits)?;
    let (size, name) = (record.size(), record.name(allocation.language));
    Some(format!("give the datatype the extent of `{name}`, {size} bytes, with MPI_Type_create_resized"))
}

fn struct_help(record: &Type, language: Language) -> String {
    const MOST_MEMBERS: usize = 8;
    let members = if let Shape::Record(record) = record.shape() { record.members.as_slice() } else { &[] };
    let describe = |member: &typeart_layout::Member| {
        let (element, count) = member.ty.innermost();
        let datatype = match element.shape() {
            &Shape::Scalar(scalar) => datatype_for(scalar, language).map(str::to_owned),
            _ => None,
        };
        let datatype = datatype.unwrap_or_else(|| format!("`{}`", element.name(language)));
        format!("{}{datatype} at {}", if count == 1 { String::new() } else { format!("{count} x ") }, member.offset)
    };
    let mut blocks: Vec<_> = members.iter().take(MOST_MEMBERS).map(describe).collect();
    blocks.extend((members.len() > MOST_MEMBERS).then(|| "...".to_owned()));
    let (name, size) = (record.name(language), record.size());
    format!("for `{name}` use MPI_Type_create_struct with {}, resized to extent {size}", blocks.join(", "))
}

fn datatype_for(scalar: Scalar, language: Language) -> Option<&'static str> {
    if language == Language::Fortran || matches!(scalar, Scalar::Logical(_)) {
        return fortran_datatype_for(scalar).or_else(|| c_datatype_for(scalar));
    }
    c_datatype_for(scalar)
}

fn fortran_datatype_for(scalar: Scalar) -> Option<&'static str> {
    Some(match scalar {
        Scalar::Signed(1) => "MPI_INTEGER1",
        Scalar::Signed(2) => "MPI_INTEGER2",
        Scalar::Signed(4) | Scalar::Enum(4) => "MPI_INTEGER",
        Scalar::Signed(8) => "MPI_INTEGER8",
        Scalar::Char(1) => "MPI_CHARACTER",
        Scalar::Logical(1) => "MPI_C_BOOL",
        Scalar::Logical(4) => "MPI_LOGICAL",
        Scalar::Real(Real::Single) => "MPI_REAL",
        Scalar::Real(Real::Double) => "MPI_DOUBLE_PRECISION",
        Scalar::Real(Real::Quad) => "MPI_REAL16",
        Scalar::Complex(Real::Single) => "MPI_COMPLEX",
        Scalar::Complex(Real::Double) => "MPI_DOUBLE_COMPLEX",
        Scalar::Complex(Real::Quad) => "MPI_COMPLEX32",
        _ => return None,
    })
}

fn c_datatype_for(scalar: Scalar) -> Option<&'static str> {
    Some(match scalar {
        Scalar::Signed(1) | Scalar::Enum(1) => "MPI_SIGNED_CHAR",
        Scalar::Signed(2) | Scalar::Enum(2) => "MPI_SHORT",
        Scalar::Signed(4) | Scalar::Enum(4) => "MPI_INT",
        Scalar::Signed(8) | Scalar::Enum(8) => "MPI_LONG",
        Scalar::Unsigned(1) => "MPI_UNSIGNED_CHAR",
        Scalar::Unsigned(2) | Scalar::Char(2) => "MPI_UNSIGNED_SHORT",
        Scalar::Unsigned(4) => "MPI_UNSIGNED",
        Scalar::Unsigned(8) => "MPI_UNSIGNED_LONG",
        Scalar::Char(1) => "MPI_CHAR",
        Scalar::Char(4) => "MPI_WCHAR",
        Scalar::Bool => "MPI_C_BOOL",
        Scalar::Real(Real::Single) => "MPI_FLOAT",
        Scalar::Real(Real::Double) => "MPI_DOUBLE",
        Scalar::Real(Real::X87 | Real::DoubleDouble) => "MPI_LONG_DOUBLE",
        Scalar::Complex(Real::Single) => "MPI_C_FLOAT_COMPLEX",
        Scalar::Complex(Real::Double) => "MPI_C_DOUBLE_COMPLEX",
        Scalar::Complex(Real::X87 | Real::DoubleDouble) => "MPI_C_LONG_DOUBLE_COMPLEX",
        Scalar::Pointer => "MPI_AINT",
        Scalar::Raw => "MPI_BYTE",
        _ => return None,
    })
}
