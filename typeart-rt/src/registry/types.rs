use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use typeart_layout::{Scalar, Shape, Type, embedded, ids};
use typeart_rt_abi::TypeKey;

use super::leak;
use crate::lockfree::Published;
use crate::sys::SparseTable;
use crate::views::{Element, OpenEnd};

pub struct TypeInfo {
    pub ty: Type,
    /// `None` for a type of size 0, which describes no memory.
    pub element: Option<Element>,
    /// For an array of one record: that record, with an end that does not run on.
    pub whole_element: Option<Element>,
    /// A `char` of any kind, or an array of them: holding a block as this says nothing about its contents.
    pub is_bytes: bool,
    /// For records and vectors, set only when the 1.x interface first needs it.
    pub folded: Published<Folded>,
    /// The same for TypeART 2's, set when that first needs it.
    pub folded_2: Published<Folded>,
    encoded: OnceLock<Vec<u8>>,
}

/// The id that a type's innermost elements have in the 1.x interface, and the size that goes with that id.
#[derive(Clone, Copy)]
pub struct Folded {
    pub id: i32,
    pub size: usize,
}

impl TypeInfo {
    pub fn encoded(&self) -> &[u8] {
        self.encoded.get_or_init(|| embedded::encode_type(&self.ty))
    }
}

static BY_KEY: SparseTable<Published<TypeInfo>, { 1 << 10 }, { 1 << 12 }> = SparseTable::new();

#[inline(always)]
pub fn type_info(key: TypeKey) -> Option<&'static TypeInfo> {
    BY_KEY.get(key.0 as usize)?.get()
}

#[derive(Default)]
pub struct Types {
    known: FxHashMap<Type, &'static TypeInfo>,
    count: u32,
}

impl Types {
    pub fn intern(&mut self, ty: &Type) -> Option<&'static TypeInfo> {
        if let Some(info) = self.known.get(ty) {
            return Some(info);
        }
        let info = self.add_distinct(ty)?;
        self.known.insert(ty.clone(), info);
        Some(info)
    }

    /// Gives `ty` a key of its own, even if an equal type has one.
    pub fn add_distinct(&mut self, ty: &Type) -> Option<&'static TypeInfo> {
        let open_end = ty.open_end().and_then(|end| {
            // `char data[]` is room for a payload of any type.
            let element = if is_bytes(end.element) { &Scalar::Raw.into() } else { end.element };
            let Element { key, size, .. } = self.intern(element)?.element?;
            Some(OpenEnd { offset: end.offset as usize, key, size, flexible: end.flexible })
        });
        let whole_element = match ty.shape() {
            Shape::Array { element, length: 1 } if element.open_end().is_some() => {
                self.intern(element)?.element.map(|element| Element { open_end: None, ..element })
            }
            _ => None,
        };
        let (key, size) = (TypeKey(self.count), ty.size() as usize);
        let place = BY_KEY.get_or_create(key.0 as usize)?;
        let info = leak(TypeInfo {
            ty: ty.clone(),
            element: (size > 0).then_some(Element { key, size, open_end }),
            whole_element,
            is_bytes: is_bytes(ty),
            folded: Published::new(),
            folded_2: Published::new(),
            encoded: OnceLock::new(),
        });
        if let Shape::Scalar(scalar) = *ty.innermost().0.shape() {
            let (id, parts) = ids::fold(scalar);
            info.folded.set(leak(Folded { id, size: scalar.size().checked_div(parts).unwrap_or(1) as usize }));
        }
        place.set(info);
        self.count += 1;
        Some(info)
    }
}

pub fn is_bytes(ty: &Type) -> bool {
    matches!(
        ty.innermost().0.shape(),
        Shape::Scalar(Scalar::Char(1) | Scalar::Signed(1) | Scalar::Unsigned(1) | Scalar::Raw)
    )
}
