//! Types as TypeART 2's interface shows them. It has other built-in ids than 1.x, and tells more scalars apart.
//!
//! A record of the program has the same id in both. TypeART 2's own types file may define further ones.

use std::ffi::{CStr, CString};

use rustc_hash::FxHashMap;
use typeart_layout::ids::{self, Catalog};
use typeart_layout::{Language, Member, MemberKind, Real, RecordKind, Scalar, Shape, Type};

use super::{Layout, Version, callback_sites::rebuild, read_file};
use crate::registry::{self, Folded, Registry, TypeInfo};
use crate::{local, sys};

/// A value of [`Layout::flags`].
pub const UNION: u32 = 8;

/// The built-in types from id 1 on. A scalar has the first id that stands for it.
const BUILTINS: [(&CStr, Scalar); 28] = [
    (c"ptr", Scalar::Pointer),
    (c"vtable_ptr", Scalar::Pointer),
    (c"void*", Scalar::Pointer),
    (c"nullptr_t", Scalar::Pointer),
    (c"bool", Scalar::Bool),
    (c"char", Scalar::Char(1)),
    (c"unsigned char", Scalar::Unsigned(1)),
    (c"char8_t", Scalar::Char(1)),
    (c"char16_t", Scalar::Char(2)),
    (c"char32_t", Scalar::Char(4)),
    (c"int8_t", Scalar::Signed(1)),
    (c"short", Scalar::Signed(2)),
    (c"int", Scalar::Signed(4)),
    (c"long int", Scalar::Signed(8)),
    (c"int128_t", Scalar::Signed(16)),
    (c"uint8_t", Scalar::Unsigned(1)),
    (c"unsigned short", Scalar::Unsigned(2)),
    (c"unsigned int", Scalar::Unsigned(4)),
    (c"unsigned long int", Scalar::Unsigned(8)),
    (c"uint128_t", Scalar::Unsigned(16)),
    (c"float8_t", Scalar::Raw),
    (c"float16_t", Scalar::Real(Real::Half)),
    (c"float", Scalar::Real(Real::Single)),
    (c"double", Scalar::Real(Real::Double)),
    (c"long double", Scalar::Real(LONG_DOUBLE)),
    (c"float complex", Scalar::Complex(Real::Single)),
    (c"double complex", Scalar::Complex(Real::Double)),
    (c"long double complex", Scalar::Complex(LONG_DOUBLE)),
];
const LONG_DOUBLE: Real = if cfg!(target_arch = "x86_64") { Real::X87 } else { Real::Quad };
const CHAR: i32 = 6;

pub struct Version2;

#[derive(Default)]
pub struct State {
    /// `None` until the file has been read.
    file: Option<Catalog>,
    layouts: FxHashMap<i32, &'static Layout>,
    /// What a callback's id stands for.
    announced: FxHashMap<i32, &'static TypeInfo>,
}

/// The built-in id that `scalar` folds onto, and how many of those it takes.
fn fold_scalar(scalar: Scalar) -> (i32, u64) {
    let real = |format: Real| {
        [Real::Half, Real::Single, Real::Double, LONG_DOUBLE].into_iter().find(|it| it.size() == format.size())
    };
    let nearest = match scalar {
        // TypeART 2 counts `signed char` as `char`.
        Scalar::Signed(1) | Scalar::Raw => Scalar::Char(1),
        Scalar::Logical(1) => Scalar::Bool,
        Scalar::Enum(size) | Scalar::Logical(size) => Scalar::Signed(size),
        Scalar::Complex(format) if format.size() > 2 => real(format).map_or(scalar, Scalar::Complex),
        Scalar::Real(format) | Scalar::Complex(format) => real(format).map_or(scalar, Scalar::Real),
        _ => scalar,
    };
    let id = BUILTINS.iter().zip(1..).find(|((_, builtin), _)| *builtin == nearest).map(|(_, id)| id);
    id.map_or((CHAR, scalar.size()), |id| (id, scalar.size() / nearest.size()))
}

impl Version for Version2 {
    const NUMBER: u8 = 2;
    const BYTE: i32 = CHAR;
    const PREFERS_LAST_MEMBER: bool = true;

    fn builtin(id: i32) -> Option<(&'static CStr, Scalar)> {
        BUILTINS.get(usize::try_from(id).ok()?.checked_sub(1)?).copied()
    }

    fn layout(id: i32) -> Option<&'static Layout> {
        (id >= ids::FIRST_RECORD_ID).then(|| local::enter(|_| registry::with(|registry| registry.layout_2(id))))??
    }

    fn folded(info: &'static TypeInfo) -> Option<Folded> {
        let fold = || {
            let (element, _) = info.ty.innermost();
            let (id, parts) = registry::with(|registry| registry.fold_2(element))?;
            let size = element.size().checked_div(parts).unwrap_or(1) as usize;
            info.folded_2.set(Box::leak(Box::new(Folded { id, size })));
            info.folded_2.get()
        };
        info.folded_2.get().or_else(|| local::enter(|_| fold())?).copied()
    }

    fn type_with_id(registry: &mut Registry, id: i32) -> Option<&'static TypeInfo> {
        if let Some(known) = registry.legacy.version_2.announced.get(&id) {
            return Some(known);
        }
        let ty = match Self::builtin(id) {
            Some((_, scalar)) => scalar.into(),
            None => {
                registry.carried(id).or_else(|| rebuild::<Self>(registry.file_2(), id, 0, &mut FxHashMap::default()))?
            }
        };
        // Several ids stand for one scalar, and each is to come back as it was given.
        let info = registry.types.add_distinct(&ty)?;
        info.folded_2.set(Box::leak(Box::new(Folded { id, size: ty.size() as usize })));
        registry.legacy.version_2.announced.insert(id, info);
        Some(info)
    }
}

impl Registry {
    fn file_2(&mut self) -> &Catalog {
        let read = || sys::keeping_errno(|| read_file(&["TYPEART_TYPES", "TYPEART_TYPE_FILE"], "typeart-types.yaml"));
        self.legacy.version_2.file.get_or_insert_with(read)
    }

    fn carried(&mut self, id: i32) -> Option<Type> {
        self.catalog()?;
        self.legacy.carried.get(&id).cloned()
    }

    fn fold_2(&mut self, ty: &Type) -> Option<(i32, u64)> {
        let (element, count) = ty.innermost();
        let (id, parts) = match *element.shape() {
            Shape::Scalar(scalar) => fold_scalar(scalar),
            _ => self.catalog()?.fold(element)?,
        };
        Some((id, count.saturating_mul(parts)))
    }

    fn layout_2(&mut self, id: i32) -> Option<&'static Layout> {
        if let Some(known) = self.legacy.version_2.layouts.get(&id) {
            return Some(known);
        }
        let layout = match self.carried(id) {
            Some(ty) => self.flatten(id, &ty)?,
            // An entry with a hash is from our own compiler, and lists its members by the ids of 1.x.
            None => self.file_2().get(id).filter(|entry| entry.hash.is_none())?.into(),
        };
        Some(self.legacy.version_2.layouts.entry(id).or_insert(Box::leak(Box::new(layout))))
    }

    fn flatten(&mut self, id: i32, ty: &Type) -> Option<Layout> {
        let (name, flags, members) = match *ty.shape() {
            Shape::Record(ref record) => {
                let is_empty = |ty: &Type| matches!(ty.shape(), Shape::Record(base) if base.members.is_empty());
                let members =
                    record.members.iter().filter(|member| member.kind != MemberKind::Base || !is_empty(&member.ty));
                let name = if record.name.is_empty() { "anonymous_compound" } else { &record.name };
                let flags = if record.kind == RecordKind::Union { UNION } else { ids::USER_DEFINED };
                (name.to_owned(), flags, members.cloned().collect::<Vec<_>>())
            }
            Shape::Vector { element, lanes, .. } => {
                let lane = |index| Member::field("", index * element.size(), element.into());
                (ty.name(Language::C), ids::VECTOR, (0..lanes).map(lane).collect())
            }
            Shape::Scalar(_) | Shape::Array { .. } => return None,
        };
        let fold = |member: &Member| self.fold_2(&member.ty).map(|(id, count)| (id, count as usize));
        let (types, counts) = members.iter().map(fold).collect::<Option<_>>()?;
        let offsets = members.iter().map(|member| member.offset as usize).collect();
        let name = CString::new(name.replace('\0', "")).unwrap_or_default();
        Some(Layout { id, name, extent: ty.size() as usize, offsets, types, counts, flags })
    }
}
