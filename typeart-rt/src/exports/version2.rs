//! TypeART 2's `RuntimeInterface.h` and `CallbackInterface.h`. Its headers rename each function to the name that it
//! has here, so that a client of one version cannot bind to the other's. What is the same in both keeps its name.

use std::ffi::{c_char, c_int};

use typeart_layout::ids;

use super::callbacks::{allocated, declared_global, declared_local};
use super::queries::{self, Out, StructLayout, answer, set};
use crate::legacy::resolve::{self, Status};
use crate::legacy::{UNION, Version, Version2};
use crate::sys::arch::export_with_caller;

export_with_caller! {
    __typeart2_alloc / 3 => allocated::<Version2>;
    __typeart2_alloc_global / 3 => declared_global::<Version2>;
    __typeart2_alloc_stack / 3 => declared_local::<Version2>;
    typeart2_get_source_location / 4 => queries::source_location::<Version2>;
}

/// `typeart_base_type_info`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Elements {
    address: usize,
    id: c_int,
    count: usize,
}

/// `typeart_type_info`.
#[derive(Clone, Copy)]
#[repr(C)]
struct TypeInfo {
    here: Elements,
    base: Elements,
}

/// As in TypeART, the base is filled in even if no element starts at the address.
#[unsafe(no_mangle)]
extern "C" fn typeart2_get_type(address: usize, result: Out<TypeInfo>) -> Status {
    answer(result.is_some(), || {
        let outer = queries::containing::<Version2>(address)?;
        let passed = (address - outer.start).checked_div(Version2::size_of(outer.id)).unwrap_or(0);
        let base = Elements { address: outer.start, id: outer.id, count: outer.count + passed };
        let exact = resolve::exact::<Version2>(outer);
        let (id, count) = exact.map_or((0, 0), |position| (position.id, position.count));
        set(result, TypeInfo { here: Elements { address, id, count }, base });
        exact.map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_get_containing_type<'a>(
    info: TypeInfo,
    result: Out<'a, Elements>,
    offset: Out<'a, usize>,
) -> Status {
    answer(result.is_some() && offset.is_some(), || {
        let (base, size) = (info.base, Version2::size_of(info.base.id));
        let distance = info.here.address.checked_sub(base.address).ok_or(Status::UnknownAddress)?;
        let passed = if distance == 0 { 0 } else { distance.checked_div(size).ok_or(Status::Error)? };
        if distance > 0 && passed >= base.count {
            return Err(Status::UnknownAddress);
        }
        set(result, Elements { count: base.count - passed, ..base });
        set(offset, distance - passed * size);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn typeart2_get_subtype<'a>(
    container: Option<&StructLayout>,
    base: usize,
    offset_in_container: usize,
    result: Out<'a, Elements>,
    offset: Out<'a, usize>,
) -> Status {
    answer(result.is_some() && offset.is_some(), || {
        // SAFETY: the header asks for a layout that one of our queries has filled in.
        let members = container.and_then(|layout| unsafe { layout.members() }).ok_or(Status::Error)?;
        let member = members.subtype::<Version2>(offset_in_container)?;
        set(result, Elements { address: base.wrapping_add(member.start), id: member.id, count: member.count });
        set(offset, member.offset);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_resolve_type_id(id: c_int, result: Out<StructLayout>) -> Status {
    queries::resolve_id::<Version2>(id, result)
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_get_type_name(id: c_int) -> *const c_char {
    Version2::name_of(id).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_get_type_size(id: c_int) -> usize {
    Version2::size_of(id)
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_is_valid_type(id: c_int) -> bool {
    typeart2_is_builtin_type(id) || Version2::layout(id).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_is_builtin_type(id: c_int) -> bool {
    Version2::builtin(id).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_is_userdefined_type(id: c_int) -> bool {
    Version2::layout(id).is_some_and(|layout| [ids::USER_DEFINED, UNION].contains(&layout.flags))
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_is_union(id: c_int) -> bool {
    Version2::layout(id).is_some_and(|layout| layout.flags == UNION)
}

#[unsafe(no_mangle)]
extern "C" fn typeart2_is_vector_type(id: c_int) -> bool {
    Version2::layout(id).is_some_and(|layout| layout.flags == ids::VECTOR)
}
