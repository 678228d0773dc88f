//! Types. They carry no qualifiers: `volatile` belongs to a place, `const` and `restrict` to a variable.

use typeart_asr_derive::node;

use crate::*;

#[node]
#[derive(Default)]
pub struct TypeTable {
    /// Interned, so equal types have equal ids. A type refers only to earlier ones; cycles go through records.
    pub types: Interner<TypeId, Type>,
    #[optional]
    pub records: Table<RecordId, Record>,
    #[optional]
    pub enums: Table<EnumId, Enumeration>,
    /// The source's other names for types, for debuggers.
    #[optional]
    pub aliases: Vec<TypeAlias>,
}

#[node(hash)]
pub enum Type {
    Void,
    /// One byte that holds 0 or 1.
    Bool,
    Integer(#[flat] IntegerType),
    Real(RealFormat),
    /// Two reals or two integers.
    Complex(TypeId),
    Pointer(TypeId),
    /// Without a length: a flexible member, an incomplete static, or a local whose declaration gives the length.
    /// An element always has a size, so C's `double a[n][m]` is `n * m` doubles and `double (*p)[m]` points to doubles.
    Array {
        element: TypeId,
        length: Option<u64>,
    },
    /// Integers or reals that operators work on lane by lane.
    Vector {
        element: TypeId,
        length: u32,
    },
    Record(RecordId),
    Function(#[flat] FunctionType),
    /// A place of this type is loaded, assigned and updated indivisibly and sequentially consistently, with values of
    /// the inner type. Its size and alignment are the next power of two, up to 16 bytes.
    Atomic(TypeId),
    /// The value of a lambda with this function type.
    Closure(TypeId),
}

#[node(copy)]
pub struct IntegerType {
    pub signedness: Signedness,
    /// 8, 16, 32, 64 or 128; from 1 to 128 for [`IntegerFlavour::BitPrecise`].
    pub bits: u16,
    #[optional]
    pub flavour: IntegerFlavour,
}

#[node(copy)]
pub enum Signedness {
    Signed,
    Unsigned,
}

/// What tells integer types of one width and signedness apart, for aliasing and for the checker.
#[node(copy)]
#[derive(Default)]
pub enum IntegerFlavour {
    /// C's `signed char`, `short`, `int`, `long`, `__int128` and their unsigned twins; Fortran's `INTEGER`.
    #[default]
    Plain,
    LongLong,
    /// C's plain `char`, C++'s character types, Fortran's `CHARACTER`.
    Character,
    Enum(EnumId),
    /// `_BitInt`. In memory it takes the next standard width.
    BitPrecise,
    /// Fortran's `LOGICAL`.
    Logical,
    /// Storage that may hold anything: `std::byte`, or a type that a front end could not recover.
    Raw,
}

#[node(copy)]
pub enum RealFormat {
    Half,
    BrainFloat,
    Single,
    Double,
    /// The x87's 80 bits, in 16 bytes.
    Extended,
    Quad,
}

/// A C function without a prototype is variadic with no parameters.
#[node(hash)]
pub struct FunctionType {
    pub result: TypeId,
    pub parameters: Vec<TypeId>,
    pub variadic: bool,
}

#[node]
pub struct Record {
    pub kind: RecordKind,
    /// The tag, else the name of its `typedef`, else empty.
    pub name: String,
    /// The name is not a tag.
    pub tagless: bool,
    /// Absent while the type is incomplete.
    pub layout: Option<RecordLayout>,
    #[optional]
    pub location: Location,
}

#[node(copy)]
pub enum RecordKind {
    Struct,
    Union,
    Class,
    /// A Fortran derived type.
    Derived,
    /// A Fortran COMMON block or EQUIVALENCE group. Its fields may overlap.
    Common,
}

#[node]
pub struct RecordLayout {
    pub size: u64,
    pub align: u32,
    /// Unnamed bit-fields are padding, and not listed.
    pub fields: Vec<Field>,
}

#[node]
pub struct Field {
    /// Empty for an anonymous struct or union.
    pub name: String,
    pub ty: TypeId,
    /// In bytes; of a bit-field, that of its unit.
    pub offset: u64,
    pub bits: Option<BitField>,
    /// A base class.
    pub base: bool,
}

/// A bit-field is read and written by loading and storing its whole unit as one integer.
#[node(copy)]
pub struct BitField {
    pub unit_bytes: u32,
    /// Counted from the unit's least significant bit.
    pub shift: u32,
    pub width: u32,
}

#[node]
pub struct Enumeration {
    /// The tag, else the name of its `typedef`, else empty.
    pub name: String,
    /// The name is not a tag.
    pub tagless: bool,
    pub enumerators: Vec<Enumerator>,
}

#[node]
pub struct Enumerator {
    pub name: String,
    pub value: i128,
}

#[node]
pub struct TypeAlias {
    pub name: String,
    pub ty: TypeId,
}
