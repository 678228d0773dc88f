//! The elements of a type map, and which scalars each may land on.

use typeart_layout::Scalar;

/// One entry of a type map. Complex numbers and pairs are two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub class: Class,
    pub size: u8,
    /// The predefined datatype that it is, or is part of.
    pub name: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Matches every type, and padding.
    Byte,
    Character,
    WideCharacter,
    Signed,
    Unsigned,
    Real,
    /// C's `bool` and Fortran's `LOGICAL`.
    Truth,
}

/// How well an element fits where it lands, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Exact,
    /// The right width with the other signedness.
    Signedness,
    /// Characters on other data, or other data on an array of characters.
    Characters,
    /// On another type, on padding or inside a scalar.
    Mismatch,
    /// Before or behind the allocation.
    Outside,
}

impl Fit {
    pub fn is_error(self) -> bool {
        self >= Self::Mismatch
    }
}

impl Element {
    pub const BYTE: Self = Self { class: Class::Byte, size: 1, name: "MPI_BYTE" };

    pub(crate) fn bytes(self) -> i64 {
        self.size.into()
    }

    /// Whether the two fit the same scalars.
    pub(crate) fn is_like(self, other: Self) -> bool {
        (self.class, self.size) == (other.class, other.size)
    }

    /// The fit on a scalar that starts where this element does.
    pub(crate) fn on_scalar(self, scalar: Scalar) -> Fit {
        use Class::{Character, Real, Signed, Truth, Unsigned, WideCharacter};
        if scalar.size() != u64::from(self.size) {
            return self.on_other_data();
        }
        match (self.class, scalar) {
            (Signed, Scalar::Unsigned(_)) | (Unsigned, Scalar::Signed(_)) => Fit::Signedness,
            (
                Signed | Unsigned | Character | WideCharacter,
                Scalar::Signed(_) | Scalar::Unsigned(_) | Scalar::Enum(_) | Scalar::Char(_) | Scalar::Pointer,
            )
            | (Real, Scalar::Real(_))
            | (Truth, Scalar::Bool | Scalar::Logical(_))
            | (_, Scalar::Raw) => Fit::Exact,
            _ => self.on_other_data(),
        }
    }

    /// The fit inside an array of plain `char`.
    pub(crate) fn on_text(self) -> Fit {
        self.on_scalar(Scalar::Char(1)).min(Fit::Characters)
    }

    /// The fit on padding, or anywhere else in the allocation where no scalar of its kind starts.
    pub(crate) fn on_other_data(self) -> Fit {
        match self.class {
            Class::Byte => Fit::Exact,
            Class::Character => Fit::Characters,
            _ => Fit::Mismatch,
        }
    }
}

/// What a predefined datatype consists of. Sizes are the library's to say.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Makeup {
    /// This many equal elements.
    Equal(Class, u8),
    /// A value and an `int`, for `MPI_MINLOC` and `MPI_MAXLOC`.
    WithIndex(Class),
}

const PREDEFINED: &[(Makeup, &str)] = &[
    (Makeup::Equal(Class::Byte, 1), "MPI_BYTE MPI_PACKED MPI_UNSIGNED_CHAR MPI_UINT8_T"),
    (Makeup::Equal(Class::Character, 1), "MPI_CHAR MPI_CHARACTER"),
    (Makeup::Equal(Class::WideCharacter, 1), "MPI_WCHAR"),
    (
        Makeup::Equal(Class::Signed, 1),
        "MPI_INT MPI_LONG MPI_SHORT MPI_SIGNED_CHAR MPI_LONG_LONG MPI_LONG_LONG_INT MPI_INT8_T MPI_INT16_T \
         MPI_INT32_T MPI_INT64_T MPI_AINT MPI_OFFSET MPI_COUNT MPI_INTEGER MPI_INTEGER1 MPI_INTEGER2 MPI_INTEGER4 \
         MPI_INTEGER8 MPI_INTEGER16 MPI_Type_create_f90_integer",
    ),
    (
        Makeup::Equal(Class::Unsigned, 1),
        "MPI_UNSIGNED MPI_UNSIGNED_LONG MPI_UNSIGNED_SHORT MPI_UNSIGNED_LONG_LONG MPI_UINT16_T MPI_UINT32_T \
         MPI_UINT64_T",
    ),
    (
        Makeup::Equal(Class::Real, 1),
        "MPI_DOUBLE MPI_FLOAT MPI_LONG_DOUBLE MPI_REAL MPI_DOUBLE_PRECISION MPI_REAL2 MPI_REAL4 MPI_REAL8 MPI_REAL16 \
         MPIX_C_FLOAT16 MPI_Type_create_f90_real",
    ),
    (
        Makeup::Equal(Class::Truth, 1),
        "MPI_C_BOOL MPI_CXX_BOOL MPI_LOGICAL MPI_LOGICAL1 MPI_LOGICAL2 MPI_LOGICAL4 MPI_LOGICAL8 MPI_LOGICAL16",
    ),
    (
        Makeup::Equal(Class::Real, 2),
        "MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX MPI_C_DOUBLE_COMPLEX MPI_C_LONG_DOUBLE_COMPLEX MPI_CXX_COMPLEX \
         MPI_CXX_FLOAT_COMPLEX MPI_CXX_DOUBLE_COMPLEX MPI_CXX_LONG_DOUBLE_COMPLEX MPI_COMPLEX MPI_DOUBLE_COMPLEX \
         MPI_COMPLEX4 MPI_COMPLEX8 MPI_COMPLEX16 MPI_COMPLEX32 MPI_2REAL MPI_2DOUBLE_PRECISION \
         MPI_Type_create_f90_complex",
    ),
    (Makeup::Equal(Class::Real, 4), "MPI_2COMPLEX MPI_2DOUBLE_COMPLEX"),
    (Makeup::Equal(Class::Signed, 2), "MPI_2INT MPI_2INTEGER"),
    (Makeup::WithIndex(Class::Real), "MPI_FLOAT_INT MPI_DOUBLE_INT MPI_LONG_DOUBLE_INT"),
    (Makeup::WithIndex(Class::Signed), "MPI_SHORT_INT MPI_LONG_INT"),
];

pub(crate) fn predefined(name: &str) -> Option<(&'static str, Makeup)> {
    let mut all = PREDEFINED.iter().flat_map(|&(makeup, names)| names.split(' ').map(move |name| (name, makeup)));
    all.find(|(known, _)| *known == name)
}
