//! Types as immutable, shared trees that know their size and content hash.

use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use crate::{Language, Scalar};

/// Identifies a type by its layout and by the names of its records and members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContentHash(pub u128);

impl fmt::Display for ContentHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// A type. Cloning, comparing and hashing take constant time.
#[derive(Clone)]
pub struct Type(Arc<Node>);

struct Node {
    shape: Shape,
    size: u64,
    hash: ContentHash,
}

/// The outermost level of a type. `T` stands for its parts: types in memory, indices or hashes when stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape<T = Type> {
    Scalar(Scalar),
    /// One dimension, outermost in memory: `int[2][3]` and Fortran's `(3,2)` are both 2 arrays of 3. A flexible array
    /// member has length 0.
    Array {
        element: T,
        length: u64,
    },
    /// A SIMD vector. `size` includes the padding behind the lanes.
    Vector {
        element: Scalar,
        lanes: u64,
        size: u64,
    },
    Record(Record<T>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record<T = Type> {
    pub kind: RecordKind,
    /// Without the keyword: `cell`, `std::pair<int, int>`. Empty if the record has no name.
    pub name: String,
    pub size: u64,
    /// Members may overlap, as in a union. Bytes that no member covers are padding.
    pub members: Vec<Member<T>>,
}

impl Member {
    /// As [`Type::open_end`], if this member came last. The offset counts from the start of its record.
    pub fn open_end(&self) -> Option<OpenEnd<'_>> {
        match self.ty.shape() {
            _ if self.kind == MemberKind::BitField => None,
            Shape::Array { element, length: length @ (0 | 1) } => {
                Some(OpenEnd { offset: self.offset, element, flexible: *length == 0 })
            }
            _ => self.ty.open_end().map(|end| OpenEnd { offset: end.offset.saturating_add(self.offset), ..end }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecordKind {
    Struct,
    Class,
    /// Also Fortran's `EQUIVALENCE`, whose members need not start at offset 0.
    Union,
    /// A Fortran derived type.
    Derived,
    /// A Fortran `COMMON` block.
    Common,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member<T = Type> {
    /// Empty for an anonymous member and for a base class.
    pub name: String,
    pub offset: u64,
    pub ty: T,
    pub kind: MemberKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberKind {
    Field,
    Base,
    /// Its type is the raw bytes that its bits touch.
    BitField,
}

impl Member {
    pub fn field(name: impl Into<String>, offset: u64, ty: Type) -> Self {
        Self { name: name.into(), offset, ty, kind: MemberKind::Field }
    }

    pub fn base(offset: u64, ty: Type) -> Self {
        Self { name: String::new(), offset, ty, kind: MemberKind::Base }
    }

    pub fn bit_field(name: impl Into<String>, bit_offset: u64, bits: u64) -> Self {
        let bytes = (bit_offset % 8 + bits).div_ceil(8);
        Self { name: name.into(), offset: bit_offset / 8, ty: Type::raw(bytes), kind: MemberKind::BitField }
    }
}

/// An array at the end of a record that may run on to the end of its heap block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenEnd<'a> {
    pub offset: u64,
    pub element: &'a Type,
    /// `data[]` or `data[0]`, so the record cannot be an array's element. False for `data[1]`.
    pub flexible: bool,
}

impl<T> Shape<T> {
    /// The same shape with each part converted, or `None` if one part cannot be.
    pub(crate) fn map_parts<U>(&self, mut convert: impl FnMut(&T) -> Option<U>) -> Option<Shape<U>> {
        Some(match self {
            Self::Scalar(scalar) => Shape::Scalar(*scalar),
            Self::Array { element, length } => Shape::Array { element: convert(element)?, length: *length },
            &Self::Vector { element, lanes, size } => Shape::Vector { element, lanes, size },
            Self::Record(Record { kind, name, size, members }) => {
                let members = members.iter().map(|Member { name, offset, ty, kind }| {
                    Some(Member { name: name.clone(), offset: *offset, ty: convert(ty)?, kind: *kind })
                });
                let members = members.collect::<Option<_>>()?;
                Shape::Record(Record { kind: *kind, name: name.clone(), size: *size, members })
            }
        })
    }
}

impl Type {
    pub fn new(mut shape: Shape) -> Self {
        let size = match &mut shape {
            Shape::Scalar(scalar) => scalar.size(),
            Shape::Array { element, length } => element.size().saturating_mul(*length),
            Shape::Vector { size, .. } => *size,
            Shape::Record(record) => {
                record.members.sort_by_key(|member| member.offset);
                record.size
            }
        };
        let content = shape.map_parts(|part| Some(part.content_hash().0.to_le_bytes()));
        let content = postcard::to_stdvec(&content).expect("a shape has a serial form");
        Self(Arc::new(Node { shape, size, hash: ContentHash(xxhash_rust::xxh3::xxh3_128(&content)) }))
    }

    pub fn scalar(scalar: Scalar) -> Self {
        Self::new(Shape::Scalar(scalar))
    }

    pub fn array(element: Type, length: u64) -> Self {
        Self::new(Shape::Array { element, length })
    }

    pub fn vector(element: Scalar, lanes: u64, size: u64) -> Self {
        Self::new(Shape::Vector { element, lanes, size })
    }

    /// The members are put in the order of their offsets.
    pub fn record(kind: RecordKind, name: impl Into<String>, size: u64, members: Vec<Member>) -> Self {
        Self::new(Shape::Record(Record { kind, name: name.into(), size, members }))
    }

    /// Storage of unknown type.
    pub fn raw(bytes: u64) -> Self {
        Self::array(Self::scalar(Scalar::Raw), bytes)
    }

    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    /// In bytes, with trailing padding. It may be 0.
    pub fn size(&self) -> u64 {
        self.0.size
    }

    pub fn content_hash(&self) -> ContentHash {
        self.0.hash
    }

    /// What is left when all array dimensions are taken off, and how many of those this type holds.
    pub fn innermost(&self) -> (&Type, u64) {
        let (mut ty, mut count) = (self, 1u64);
        while let Shape::Array { element, length } = ty.shape() {
            (ty, count) = (element, count.saturating_mul(*length));
        }
        (ty, count)
    }

    /// The array of at most one element that ends this record, or the record that is its last member. Where several end a
    /// union, its elements are raw.
    pub fn open_end(&self) -> Option<OpenEnd<'_>> {
        let Shape::Record(record) = self.shape() else { return None };
        if record.kind != RecordKind::Union {
            return record.members.last()?.open_end();
        }
        static RAW: LazyLock<Type> = LazyLock::new(|| Scalar::Raw.into());
        record.members.iter().filter_map(Member::open_end).reduce(|one, other| OpenEnd {
            offset: one.offset.min(other.offset),
            element: &RAW,
            flexible: one.flexible || other.flexible,
        })
    }

    /// The type as `language` spells it: `struct cell[200]`, `real(8), dimension(3,2)`.
    pub fn name(&self, language: Language) -> String {
        match self.shape() {
            Shape::Scalar(scalar) => scalar.name(language),
            Shape::Array { .. } => self.array_name(language),
            Shape::Vector { element, lanes, .. } => format!("vector of {lanes} {}", element.name(language)),
            Shape::Record(record) => record.spelling(language),
        }
    }

    fn array_name(&self, language: Language) -> String {
        let mut lengths = Vec::new();
        let mut ty = self;
        while let Shape::Array { element, length } = ty.shape() {
            lengths.push(length.to_string());
            ty = element;
        }
        let mut name = ty.name(language);
        // Writing to a string cannot fail.
        let _ = if language == Language::Fortran {
            lengths.reverse();
            write!(name, ", dimension({})", lengths.join(","))
        } else {
            write!(name, "[{}]", lengths.join("]["))
        };
        name
    }
}

impl Record {
    fn spelling(&self, language: Language) -> String {
        let name = if self.name.is_empty() { "(unnamed)" } else { &self.name };
        match (self.kind, language) {
            (RecordKind::Common, _) => format!("common /{}/", self.name),
            (RecordKind::Derived, _) => format!("type({name})"),
            (RecordKind::Union, Language::Fortran) => "equivalence".into(),
            (RecordKind::Union, _) => format!("union {name}"),
            (RecordKind::Class, _) => format!("class {name}"),
            (RecordKind::Struct, _) => format!("struct {name}"),
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::scalar(scalar)
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        self.content_hash() == other.content_hash()
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.content_hash().0 as u64);
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name(Language::C))
    }
}
