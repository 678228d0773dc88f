//! What a function expects its pointer arguments to point to.

use typeart_layout::{Real, Scalar};

use crate::Formula;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Contract {
    pub function: String,
    pub parameters: Vec<Parameter>,
    /// A call may have more arguments.
    pub variadic: bool,
    /// It came with typeart-rs, so a function that does not fit it is another of the same name.
    pub shipped: bool,
    pub buffers: Vec<Buffer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    /// The size of the integer that it points to, if its value is passed by reference.
    pub referenced_bytes: Option<u8>,
    /// It is unsigned and has 64 bits, so what looks negative is huge.
    pub is_size: bool,
}

/// An argument that must point to `count` runs of `run` elements, whose starts are `stride` elements apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub argument: usize,
    pub is_written: bool,
    /// The buffer is looked at only if this is not 0.
    pub condition: Formula,
    pub count: Formula,
    pub run: Formula,
    pub stride: Formula,
    pub element: Element,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Element {
    Fixed(ElementType),
    /// With a value that is not listed, the buffer is not looked at.
    Chosen {
        by: Formula,
        cases: Vec<(i64, ElementType)>,
    },
    /// The ids of an HDF5 datatype, of the dataspace in memory, and of the one in the file or else the whole object.
    /// These give the count too.
    Hdf5([Formula; 3]),
    /// The argument is the address of a pointer to the type.
    Witnessed {
        argument: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ElementType {
    Scalar(Scalar),
    /// A struct, class, union or derived type of the unit.
    Record(String),
}

const SCALARS: &[(Scalar, &[&str])] = &[
    (Scalar::Raw, &["byte", "void"]),
    (Scalar::Char(1), &["char", "character"]),
    (Scalar::Char(4), &["wchar_t"]),
    (Scalar::Bool, &["bool", "_Bool"]),
    (Scalar::Logical(4), &["logical"]),
    (Scalar::Pointer, &["pointer"]),
    (Scalar::Signed(1), &["signed char", "int8_t", "integer(1)"]),
    (Scalar::Signed(2), &["short", "int16_t", "integer(2)"]),
    (Scalar::Signed(4), &["int", "int32_t", "integer", "integer(4)"]),
    (Scalar::Signed(8), &["long", "long long", "int64_t", "ptrdiff_t", "integer(8)"]),
    (Scalar::Unsigned(1), &["unsigned char", "uint8_t"]),
    (Scalar::Unsigned(2), &["unsigned short", "uint16_t"]),
    (Scalar::Unsigned(4), &["unsigned", "unsigned int", "uint32_t"]),
    (Scalar::Unsigned(8), &["unsigned long", "unsigned long long", "uint64_t", "size_t"]),
    (Scalar::Real(Real::Half), &["_Float16"]),
    (Scalar::Real(Real::Single), &["float", "real", "real(4)"]),
    (Scalar::Real(Real::Double), &["double", "double precision", "real(8)"]),
    (Scalar::Real(Real::X87), &["long double"]),
    (Scalar::Real(Real::Quad), &["__float128", "real(16)"]),
    (Scalar::Complex(Real::Single), &["float complex", "float _Complex", "complex", "complex(4)"]),
    (Scalar::Complex(Real::Double), &["double complex", "double _Complex", "complex(8)"]),
];

impl ElementType {
    /// From its name in C or Fortran.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        let tagged = ["struct ", "union ", "class "].iter().find_map(|keyword| name.strip_prefix(keyword));
        if let Some(record) = tagged.or_else(|| name.strip_prefix("type(")?.strip_suffix(')')) {
            return Some(Self::Record(record.trim().to_owned()));
        }
        let is_named = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(&name));
        match SCALARS.iter().find(|(_, names)| is_named(names)) {
            Some((scalar, _)) => Some(Self::Scalar(*scalar)),
            None => name.ends_with('*').then_some(Self::Scalar(Scalar::Pointer)),
        }
    }

    pub fn scalar_names() -> impl Iterator<Item = &'static str> {
        SCALARS.iter().flat_map(|(_, names)| names.iter().copied())
    }
}

impl Buffer {
    /// The arguments whose values it needs.
    pub fn operands(&self) -> Vec<usize> {
        let by = match &self.element {
            Element::Chosen { by, .. } => std::slice::from_ref(by),
            Element::Hdf5(ids) => ids,
            Element::Fixed(_) | Element::Witnessed { .. } => &[],
        };
        [&self.condition, &self.count, &self.run, &self.stride]
            .into_iter()
            .chain(by)
            .flat_map(Formula::arguments)
            .collect()
    }
}
