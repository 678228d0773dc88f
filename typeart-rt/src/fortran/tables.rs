//! The tables of derived types that Flang emits for its own runtime. Its module `__fortran_type_info` declares them.

use std::slice;

use typeart_layout::{Member, Real, RecordKind, Scalar, Type};

use super::{Descriptor, Dimension};

/// A descriptor of so many dimensions, and so many words behind them.
#[repr(C)]
struct Pointer<const RANK: usize, const ADDENDUM: usize> {
    header: Descriptor,
    dimensions: [Dimension; RANK],
    addendum: [usize; ADDENDUM],
}

/// The start of a table.
#[repr(C)]
pub struct DerivedType {
    bindings: Pointer<1, 2>,
    name: Pointer<0, 0>,
    pub size: usize,
    uninstantiated: Pointer<0, 2>,
    kind_parameters: Pointer<1, 0>,
    length_parameters: Pointer<1, 0>,
    components: Pointer<1, 2>,
}

#[repr(C)]
pub struct Component {
    name: Pointer<0, 0>,
    genre: u8,
    category: u8,
    kind: u8,
    rank: u8,
    pub offset: usize,
    length: Value,
    derived: Pointer<0, 2>,
    length_values: Pointer<1, 2>,
    bounds: Pointer<2, 2>,
    initialisation: usize,
}

#[repr(C)]
struct Value {
    genre: u8,
    number: i64,
}

/// The genre of a component that lies in the object itself; any other is a descriptor there.
const DATA: u8 = 1;
const ALLOCATABLE: u8 = 3;

impl<const RANK: usize, const ADDENDUM: usize> Pointer<RANK, ADDENDUM> {
    /// # Safety
    /// It is null, or points to `length` objects of this type.
    unsafe fn to<T>(&self, length: usize) -> &[T] {
        let start = std::ptr::with_exposed_provenance::<T>(self.header.base);
        // SAFETY: the caller's promise.
        if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start, length) } }
    }
}

impl Pointer<0, 0> {
    fn text(&self) -> &str {
        // SAFETY: the tables have this form of pointer only for names.
        str::from_utf8(unsafe { self.to(self.header.element_bytes) }).unwrap_or_default()
    }
}

impl DerivedType {
    pub fn name(&self) -> &str {
        self.name.text()
    }

    /// With a length parameter, each object has a layout of its own.
    pub fn is_fixed(&self) -> bool {
        self.length_parameters.header.base == 0
    }

    pub fn components(&self) -> &[Component] {
        // SAFETY: Flang has made the table.
        unsafe { self.components.to(self.components.dimensions[0].extent as usize) }
    }

    pub fn has_allocatables(&self) -> bool {
        let has_some = |it: &Component| it.is_allocatable() || it.inline_type().is_some_and(Self::has_allocatables);
        self.is_fixed() && self.components().iter().any(has_some)
    }

    pub fn layout(&self) -> Type {
        let member = |component: &Component| {
            let offsets = self.components().iter().map(|other| other.offset);
            let room = offsets.filter(|&other| other > component.offset).min().unwrap_or(self.size) - component.offset;
            let layout = component.layout().filter(|layout| layout.size() <= room as u64);
            Member::field(component.name(), component.offset as u64, layout.unwrap_or(Type::raw(room as u64)))
        };
        Type::record(RecordKind::Derived, self.name(), self.size as u64, self.components().iter().map(member).collect())
    }
}

impl Component {
    pub fn name(&self) -> &str {
        self.name.text()
    }

    pub fn is_allocatable(&self) -> bool {
        self.genre == ALLOCATABLE
    }

    /// Its type, if that is a derived one and it lies in the object itself.
    pub fn inline_type(&self) -> Option<&DerivedType> {
        // SAFETY: Flang has made the table.
        unsafe { self.derived.to(1) }.first().filter(|_| self.genre == DATA)
    }

    /// Of a component that lies in the object itself.
    pub fn extents(&self) -> impl Iterator<Item = usize> {
        // SAFETY: Flang has made the table, with two bounds for each dimension.
        let bounds: &[[Value; 2]] = unsafe { self.bounds.to(self.rank.into()) };
        bounds.iter().map(|[lower, upper]| (upper.number - lower.number + 1).max(0) as usize)
    }

    fn layout(&self) -> Option<Type> {
        let real = || match self.kind {
            2 => Some(Real::Half),
            3 => Some(Real::BFloat),
            4 => Some(Real::Single),
            8 => Some(Real::Double),
            10 => Some(Real::X87),
            16 => Some(Real::Quad),
            _ => None,
        };
        let element = match self.category {
            _ if self.genre != DATA => return None,
            0 => Scalar::Signed(self.kind).into(),
            1 => Scalar::Unsigned(self.kind).into(),
            2 => Scalar::Real(real()?).into(),
            3 => Scalar::Complex(real()?).into(),
            4 => Type::array(Scalar::Char(self.kind).into(), self.length.number.try_into().ok()?),
            5 => Scalar::Logical(self.kind).into(),
            _ => self.inline_type()?.layout(),
        };
        Some(self.extents().fold(element, |inner, extent| Type::array(inner, extent as u64)))
    }
}
