//! Memory that Flang's runtime has allocated, as its descriptor shows it.

mod rows;
mod tables;

use std::slice;

use typeart_layout::{Real, Scalar, Shape, Type};
use typeart_rt_abi::{Origin, View, ViewKind};

use crate::heap::{self, RECORDS};
use crate::local::Local;
use crate::lockfree::Published;
use crate::map::Record;
use crate::registry::{self, Site, TypeInfo};
use crate::typing;
use tables::DerivedType;

/// The start of a `CFI_cdesc_t`, as Flang's `ISO_Fortran_binding.h` lays it out. `rank` dimensions follow.
#[repr(C)]
pub struct Descriptor {
    base: usize,
    element_bytes: usize,
    version: i32,
    rank: u8,
    type_code: u8,
    attribute: u8,
    extra: u8,
}

#[repr(C)]
struct Dimension {
    lower_bound: isize,
    extent: isize,
    stride: isize,
}

const DERIVED: u8 = 42;
const POINTER: u8 = 1;
const ALLOCATABLE: u8 = 2;

/// The bit of `extra` that says that the address of a derived type's table follows the dimensions.
const HAS_ADDENDUM: u8 = 1;

/// A whole descriptor.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    descriptor: &'a Descriptor,
    dimensions: &'a [Dimension],
    derived: Option<&'a DerivedType>,
}

impl Array<'_> {
    /// # Safety
    /// Flang has filled in the descriptor, unless it is null. The allocatable components of its data are initialised.
    pub unsafe fn at(start: *const Descriptor) -> Option<Self> {
        // SAFETY: the dimensions follow the header, and the addendum follows them.
        unsafe {
            let descriptor = start.as_ref()?;
            let dimensions: &[Dimension] = slice::from_raw_parts(start.add(1).cast(), descriptor.rank.into());
            let addendum = dimensions.as_ptr_range().end.cast::<Option<&DerivedType>>();
            let has_table = descriptor.extra & HAS_ADDENDUM != 0 && descriptor.type_code == DERIVED;
            let derived = if has_table { addendum.read().filter(|it| it.is_fixed()) } else { None };
            Some(Self { descriptor, dimensions, derived })
        }
    }

    fn elements(self) -> impl Iterator<Item = usize> {
        let count: isize = self.dimensions.iter().map(|dimension| dimension.extent.max(0)).product();
        (0..if self.descriptor.base == 0 { 0 } else { count }).map(move |index| {
            let step = |(address, rest): (usize, isize), it: &Dimension| {
                (address.wrapping_add_signed(rest % it.extent * it.stride), rest / it.extent)
            };
            self.dimensions.iter().fold((self.descriptor.base, index), step).0
        })
    }
}

/// Tracks the array's memory if it is new, and that of the components that a deep copy has given it.
/// Only inside `local::enter`.
pub fn track(local: &Local, array: Array, site: &'static Site) {
    track_data(local, array, site, "");
    // The value of an expression may be a shallow copy, or any bits.
    let mut pending =
        Vec::from_iter((site.facts.origin == Origin::Program && has_allocatables(array)).then_some((array, site)));
    while let Some((array, site)) = pending.pop() {
        for (element, ty) in array.elements().filter_map(|element| Some((element, array.derived?))) {
            track_components(local, (element, ty), site, &mut pending);
        }
    }
}

fn has_allocatables(array: Array) -> bool {
    array.derived.is_some_and(DerivedType::has_allocatables)
}

fn track_components<'a>(
    local: &Local,
    (object, ty): (usize, &DerivedType),
    site: &'static Site,
    pending: &mut Vec<(Array<'a>, &'static Site)>,
) {
    for component in ty.components() {
        let address = object + component.offset;
        if component.is_allocatable() {
            // SAFETY: an allocatable component is a descriptor.
            let array = unsafe { Array::at(std::ptr::with_exposed_provenance(address)) };
            // What lies behind a block that was known before is known too.
            let new = array.and_then(|array| Some((array, track_data(local, array, site, component.name())?)));
            pending.extend(new.filter(|&(array, _)| has_allocatables(array)));
        } else if let Some(inner) = component.inline_type().filter(|inner| inner.has_allocatables())
            && let Some(site) = registry::site_of_component(site, component.name(), 0, || None)
        {
            for index in 0..component.extents().product() {
                track_components(local, (address + index * inner.size, inner), site, pending);
            }
        }
    }
}

/// Of the component `name` of what was allocated at `site`, or of that itself. Returns the site of a new record.
fn track_data(local: &Local, array: Array, site: &'static Site, name: &str) -> Option<&'static Site> {
    let Array { descriptor, dimensions, derived } = array;
    let base = descriptor.base;
    let bytes = contiguous_bytes(descriptor, dimensions).filter(|_| base != 0)?;
    // An assignment mostly leaves the memory where it is, and a pointer may point into another object.
    let is_known = RECORDS.find(base).is_some_and(|old| {
        !is_just_from_malloc(&old, base, bytes)
            && (descriptor.attribute == POINTER || (old.base, old.bytes) == (base, bytes))
    });
    if is_known || !matches!(descriptor.attribute, POINTER | ALLOCATABLE) {
        return None;
    }
    // The site's type may be only the declared type of a polymorphic object.
    let declared = site.element.and_then(|element| registry::type_info(element.key)).map(|info| &info.ty);
    let is_declared_type = match (declared.map(Type::shape), derived) {
        (Some(Shape::Record(record)), Some(derived)) => {
            (&*record.name, record.size) == (derived.name(), derived.size as u64)
        }
        (_, Some(_)) => false,
        (_, None) => declared.is_none_or(|ty| ty.size() == descriptor.element_bytes as u64),
    };
    let site = if is_declared_type && name.is_empty() {
        site
    } else {
        let table = derived.map_or(0, |derived| std::ptr::from_ref(derived).addr());
        registry::site_of_component(site, name, table, || derived.map(DerivedType::layout))?
    };
    heap::track(local, Record::new(base, bytes, site.description));
    if let Some(element) =
        intrinsic_type(descriptor).and_then(|it| it.element.as_ref()).filter(|_| site.element.is_none())
    {
        typing::add_view(local, base, ViewKind::Held, View::TO_THE_END, element);
    }
    Some(site)
}

/// Whether the record is the one that our `malloc` has made for Flang's runtime.
fn is_just_from_malloc(record: &Record, base: usize, bytes: usize) -> bool {
    /// A pointer's target is rounded up to words, and followed by one.
    const FOOTER: usize = 16;
    let origin = registry::described(record.description).map(|described| described.public.origin);
    origin == Some(Origin::Uninstrumented) && record.base == base && record.bytes <= bytes + FOOTER
}

fn contiguous_bytes(descriptor: &Descriptor, dimensions: &[Dimension]) -> Option<usize> {
    dimensions.iter().try_fold(descriptor.element_bytes, |bytes, dimension| {
        let extent = usize::try_from(dimension.extent).ok()?;
        if extent > 1 && bytes > 0 && dimension.stride != bytes as isize { None } else { bytes.checked_mul(extent) }
    })
}

fn intrinsic_type(descriptor: &Descriptor) -> Option<&'static TypeInfo> {
    static BY_CODE: [Published<TypeInfo>; 64] = [const { Published::new() }; 64];
    let scalar = scalar_of(descriptor.type_code).filter(|scalar| scalar.size() == descriptor.element_bytes as u64)?;
    let known = &BY_CODE[usize::from(descriptor.type_code)];
    known
        .get()
        .or_else(|| registry::with(|registry| registry.types.intern(&scalar.into())).inspect(|info| known.set(info)))
}

/// Characters and one-byte integers are left out: on the heap they are raw storage.
fn scalar_of(type_code: u8) -> Option<Scalar> {
    const FORMATS: [Real; 7] = [Real::Half, Real::BFloat, Real::Single, Real::Double, Real::X87, Real::X87, Real::Quad];
    Some(match type_code {
        8..=11 => Scalar::Signed(1 << (type_code - 7)),
        // Flang uses the codes of `int_leastN_t` for LOGICAL.
        12..=15 => Scalar::Logical(1 << (type_code - 12)),
        39 => Scalar::Logical(1),
        25..=31 => Scalar::Real(FORMATS[usize::from(type_code - 25)]),
        32..=38 => Scalar::Complex(FORMATS[usize::from(type_code - 32)]),
        46..=49 => Scalar::Unsigned(1 << (type_code - 45)),
        _ => return None,
    })
}
