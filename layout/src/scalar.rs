//! The types that have no parts, and what each language calls them.

use serde::{Deserialize, Serialize};

/// The language of a translation unit. It decides how types are spelled, never whether they are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
pub enum Language {
    #[default]
    C,
    Cxx,
    Fortran,
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Real {
    Half,
    BFloat,
    Single,
    Double,
    /// The x87's 80 bits, stored in 16 bytes.
    X87,
    Quad,
    /// PowerPC's pair of doubles.
    DoubleDouble,
}

impl Real {
    pub const fn size(self) -> u64 {
        match self {
            Self::Half | Self::BFloat => 2,
            Self::Single => 4,
            Self::Double => 8,
            Self::X87 | Self::Quad | Self::DoubleDouble => 16,
        }
    }

    fn c_name(self) -> &'static str {
        match self {
            Self::Half => "_Float16",
            Self::BFloat => "__bf16",
            Self::Single => "float",
            Self::Double => "double",
            Self::Quad if cfg!(target_arch = "x86_64") => "__float128",
            Self::X87 | Self::Quad | Self::DoubleDouble => "long double",
        }
    }

    fn fortran_kind(self) -> u64 {
        match self {
            Self::BFloat => 3,
            Self::X87 => 10,
            _ => self.size(),
        }
    }
}

/// A scalar type. Each number is a size in bytes.
///
/// The order of the variants is part of the embedded format and of every content hash: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scalar {
    /// Also `signed char` and Fortran's `INTEGER`.
    Signed(u8),
    /// Also `unsigned char`.
    Unsigned(u8),
    /// An enumeration, whose signedness the compiler chose.
    Enum(u8),
    /// Plain `char` and `CHARACTER`; the wider ones are `wchar_t`, `char16_t` and `char32_t`.
    Char(u8),
    Bool,
    /// Fortran's `LOGICAL`.
    Logical(u8),
    Real(Real),
    Complex(Real),
    Pointer,
    /// One byte that may hold anything: `std::byte`, or part of a type that could not be recovered.
    Raw,
}

impl Scalar {
    pub const fn size(self) -> u64 {
        match self {
            Self::Signed(size) | Self::Unsigned(size) | Self::Enum(size) | Self::Char(size) | Self::Logical(size) => {
                size as u64
            }
            Self::Bool | Self::Raw => 1,
            Self::Real(format) => format.size(),
            Self::Complex(format) => 2 * format.size(),
            Self::Pointer => 8,
        }
    }

    /// The name that a programmer of `language` knows this type by.
    pub fn name(self, language: Language) -> String {
        match (self, language) {
            (Self::Signed(size), Language::Fortran) => format!("integer({size})"),
            (Self::Unsigned(size), Language::Fortran) => format!("unsigned({size})"),
            (Self::Char(1), Language::Fortran) => "character".into(),
            (Self::Char(size), Language::Fortran) => format!("character(kind={size})"),
            (Self::Real(format), Language::Fortran) => format!("real({})", format.fortran_kind()),
            (Self::Complex(format), Language::Fortran) => format!("complex({})", format.fortran_kind()),
            (Self::Logical(size), _) => format!("logical({size})"),
            (Self::Signed(1), _) => "signed char".into(),
            (Self::Signed(size), _) => c_integer_name(size),
            (Self::Unsigned(size), _) => format!("unsigned {}", c_integer_name(size)),
            (Self::Enum(_), _) => "enum".into(),
            (Self::Char(1), _) => "char".into(),
            (Self::Char(2), _) => "char16_t".into(),
            (Self::Char(_), _) => "wchar_t".into(),
            (Self::Bool, _) => "bool".into(),
            (Self::Real(format), _) => format.c_name().into(),
            (Self::Complex(format), _) => format!("{} _Complex", format.c_name()),
            (Self::Pointer, _) => "pointer".into(),
            (Self::Raw, _) => "byte".into(),
        }
    }
}

fn c_integer_name(size: u8) -> String {
    match size {
        1 => "char".into(),
        2 => "short".into(),
        4 => "int".into(),
        8 => "long".into(),
        16 => "__int128".into(),
        _ => format!("_BitInt({})", u32::from(size) * 8),
    }
}
