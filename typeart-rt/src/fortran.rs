//! Memory that Flang's runtime has allocated, as its descriptor shows it.

use typeart_layout::{Real, Scalar};
use typeart_rt_abi::{Origin, View, ViewKind};

use crate::heap::{self, RECORDS};
use crate::local::Local;
use crate::lockfree::Published;
use crate::map::Record;
use crate::registry::{self, Site, TypeInfo};
use crate::typing;

/// The start of a `CFI_cdesc_t`, as Flang's `ISO_Fortran_binding.h` lays it out. `rank` dimensions follow.
#[repr(C)]
pub struct Descriptor {
    base: usize,
    element_bytes: usize,
    version: i32,
    pub rank: u8,
    type_code: u8,
    attribute: u8,
    extra: u8,
}

#[repr(C)]
pub struct Dimension {
    lower_bound: isize,
    extent: isize,
    stride: isize,
}

const POINTER: u8 = 1;
const ALLOCATABLE: u8 = 2;

/// Only inside `local::enter`.
pub fn track(local: &Local, descriptor: &Descriptor, dimensions: &[Dimension], site: &Site) -> Option<()> {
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
    let fits = site.element.is_none_or(|element| element.size == descriptor.element_bytes);
    let description =
        if fits { site.description } else { registry::successor(site.description, registry::Step::DropViews)? };
    heap::track(local, Record::new(base, bytes, description));
    if site.element.is_none() {
        let element = intrinsic_type(descriptor)?.element.as_ref()?;
        typing::add_view(local, base, ViewKind::Held, View::TO_THE_END, element);
    }
    Some(())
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
