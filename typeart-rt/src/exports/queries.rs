//! `RuntimeInterface.h`. A null output pointer gives `TYPEART_ERROR`.

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use typeart_layout::ids;
use typeart_rt_abi::Origin;
use typeart_rt_abi::entries::Reader;

use crate::legacy::resolve::{self, Members, Position, Status};
use crate::legacy::{Version, Version1, source};
use crate::lookup::Answer;
use crate::sys::arch::export_with_caller;
use crate::{local, lookup, readers, sys};

pub(super) type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

#[inline(always)]
pub(super) fn set<T>(place: Out<'_, T>, value: T) {
    if let Some(place) = place {
        place.write(value);
    }
}

/// `has_outputs` is false if the caller has passed a null pointer for a result.
#[inline(always)]
pub(super) fn answer(has_outputs: bool, query: impl FnOnce() -> Result<(), Status>) -> Status {
    match has_outputs.then(|| local::contain(query)).flatten() {
        Some(Ok(())) => Status::Ok,
        Some(Err(status)) => status,
        None => Status::Error,
    }
}

#[inline(always)]
fn position_in<V: Version>(found: Option<Answer>, address: usize) -> Result<Position, Status> {
    // A client would take a library's block for one of bytes.
    let is_typed = |(_, it): &Answer| it.public.origin != Origin::Uninstrumented || !it.views().is_empty();
    let (record, described) = found.filter(is_typed).ok_or(Status::UnknownAddress)?;
    resolve::containing::<V>(record, described, address)
}

pub(super) fn containing<V: Version>(address: usize) -> Result<Position, Status> {
    readers::add(Reader::Client);
    lookup::query(address, |found| position_in::<V>(found, address))
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_type(address: usize, id: Out<c_int>, count: Out<usize>) -> Status {
    let (Some(id), Some(count)) = (id, count) else { return Status::Error };
    let Some(position) = in_plain_array(lookup::recall(address), address) else {
        return type_nearby(address, id, count);
    };
    fill(position, id, count)
}

#[inline(never)]
extern "C" fn type_nearby(address: usize, id: &mut MaybeUninit<c_int>, count: &mut MaybeUninit<usize>) -> Status {
    let Some(position) = in_plain_array(lookup::find_nearby(address), address) else {
        return type_anywhere(address, id, count);
    };
    fill(position, id, count)
}

#[inline(never)]
extern "C" fn type_anywhere(address: usize, id: &mut MaybeUninit<c_int>, count: &mut MaybeUninit<usize>) -> Status {
    answer(true, || {
        readers::add(Reader::Client);
        let found = lookup::recall(address).or_else(|| lookup::find_distant(address));
        let position = in_plain_array(found, address)
            .map_or_else(|| resolve::exact::<Version1>(position_in::<Version1>(found, address)?), Ok)?;
        fill(position, id, count);
        Ok(())
    })
}

#[inline(always)]
fn in_plain_array(found: Option<Answer>, address: usize) -> Option<Position> {
    let (record, described) = found?;
    resolve::in_plain_array(record, described, address)
}

#[inline(always)]
fn fill(position: Position, id: &mut MaybeUninit<c_int>, count: &mut MaybeUninit<usize>) -> Status {
    id.write(position.id);
    count.write(position.count);
    Status::Ok
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_type_length(address: usize, count: Out<usize>) -> Status {
    typeart_get_type(address, Some(&mut MaybeUninit::uninit()), count)
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_type_id(address: usize, id: Out<c_int>) -> Status {
    typeart_get_type(address, id, Some(&mut MaybeUninit::uninit()))
}

/// The four results of the queries that describe a [`Position`].
struct PositionOut<'a> {
    id: Out<'a, c_int>,
    start: Out<'a, usize>,
    count: Out<'a, usize>,
    offset: Out<'a, usize>,
}

impl PositionOut<'_> {
    fn answer(self, query: impl FnOnce() -> Result<Position, Status>) -> Status {
        let Self { id, start, count, offset } = self;
        answer(id.is_some() && start.is_some() && count.is_some() && offset.is_some(), || {
            let position = query()?;
            set(id, position.id);
            set(start, position.start);
            set(count, position.count);
            set(offset, position.offset);
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_containing_type<'a>(
    address: usize,
    id: Out<'a, c_int>,
    count: Out<'a, usize>,
    start: Out<'a, usize>,
    offset: Out<'a, usize>,
) -> Status {
    PositionOut { id, start, count, offset }.answer(|| containing::<Version1>(address))
}

/// `typeart_struct_layout`.
#[repr(C)]
pub(super) struct StructLayout {
    id: c_int,
    name: *const c_char,
    extent: usize,
    member_count: usize,
    offsets: *const usize,
    types: *const c_int,
    counts: *const usize,
}

impl StructLayout {
    const INVALID: Self = Self {
        id: c_int::MIN,
        name: c"".as_ptr(),
        extent: 0,
        member_count: 0,
        offsets: ptr::null(),
        types: ptr::null(),
        counts: ptr::null(),
    };

    /// # Safety
    /// Each list is null or has `member_count` items.
    pub(super) unsafe fn members(&self) -> Option<Members<'_>> {
        let Self { id, extent, member_count, offsets, types, counts, .. } = *self;
        if id >= 0 && member_count == 0 {
            return Some(Members { extent, offsets: &[], types: &[], counts: &[] });
        }
        let is_valid =
            id >= 0 && member_count <= u32::MAX as usize && !offsets.is_null() && !types.is_null() && !counts.is_null();
        // SAFETY: the caller's promise.
        is_valid.then(|| unsafe {
            Members {
                extent,
                offsets: slice::from_raw_parts(offsets, member_count),
                types: slice::from_raw_parts(types, member_count),
                counts: slice::from_raw_parts(counts, member_count),
            }
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn typeart_get_subtype<'a>(
    base: usize,
    offset_in_container: usize,
    container: Option<&StructLayout>,
    id: Out<'a, c_int>,
    start: Out<'a, usize>,
    offset: Out<'a, usize>,
    count: Out<'a, usize>,
) -> Status {
    PositionOut { id, start, count, offset }.answer(|| {
        // SAFETY: the header asks for a layout that one of our queries has filled in.
        let members = container.and_then(|layout| unsafe { layout.members() }).ok_or(Status::Error)?;
        let member = members.subtype::<Version1>(offset_in_container)?;
        Ok(Position { start: base.wrapping_add(member.start), ..member })
    })
}

#[unsafe(no_mangle)]
extern "C" fn typeart_resolve_type_id(id: c_int, result: Out<StructLayout>) -> Status {
    resolve_id::<Version1>(id, result)
}

pub(super) fn resolve_id<V: Version>(id: c_int, result: Out<StructLayout>) -> Status {
    answer(result.is_some(), || {
        let Some(layout) = V::layout(id) else {
            set(result, StructLayout::INVALID);
            return Err(if typeart_is_struct_type(id) { Status::InvalidId } else { Status::WrongKind });
        };
        let filled = StructLayout {
            id: layout.id,
            name: layout.name.as_ptr(),
            extent: layout.extent,
            member_count: layout.offsets.len(),
            offsets: layout.offsets.as_ptr(),
            types: layout.types.as_ptr(),
            counts: layout.counts.as_ptr(),
        };
        set(result, filled);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn typeart_resolve_type_addr(address: usize, result: Out<StructLayout>) -> Status {
    answer(result.is_some(), || {
        match typeart_resolve_type_id(resolve::exact::<Version1>(containing::<Version1>(address)?)?.id, result) {
            Status::Ok => Ok(()),
            failure => Err(failure),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_return_address(address: usize, result: Out<usize>) -> Status {
    answer(result.is_some(), || {
        let site = lookup::query(address, |found| found.map(|(_, described)| described.site));
        site.inspect(|site| source::remember_declaration(site));
        set(result, site.map_or(0, |site| site.return_address()));
        site.map(drop).ok_or(Status::UnknownAddress)
    })
}

export_with_caller! {
    typeart_get_source_location / 4 => source_location::<Version1>;
}

type TextOut<'a> = Out<'a, *mut c_char>;

pub(super) extern "C" fn source_location<'a, V: Version>(
    address: usize,
    file: TextOut<'a>,
    function: TextOut<'a>,
    line: TextOut<'a>,
    caller: usize,
) -> Status {
    let places = [file, function, line];
    answer(places.iter().all(Option::is_some), || {
        let texts = sys::keeping_errno(|| source::locate(address)).ok_or(Status::UnknownAddress)?;
        // SAFETY: `strndup` reads at most that many bytes.
        let copies = texts
            .each_ref()
            .map(|text| sys::keeping_errno(|| unsafe { libc::strndup(text.as_ptr().cast(), text.len()) }));
        for ((place, copy), text) in places.into_iter().zip(copies).zip(&texts) {
            super::callbacks::allocated::<V>(copy as usize, V::BYTE, text.len() + 1, caller);
            set(place, copy);
        }
        if copies.contains(&ptr::null_mut()) { Err(Status::Error) } else { Ok(()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_type_name(id: c_int) -> *const c_char {
    Version1::name_of(id).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_type_size(id: c_int) -> usize {
    Version1::size_of(id)
}

#[unsafe(no_mangle)]
extern "C" fn typeart_is_valid_type(id: c_int) -> bool {
    typeart_is_builtin_type(id) || Version1::layout(id).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn typeart_is_reserved_type(id: c_int) -> bool {
    id < ids::FIRST_RECORD_ID
}

#[unsafe(no_mangle)]
extern "C" fn typeart_is_builtin_type(id: c_int) -> bool {
    ids::builtin(id).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn typeart_is_struct_type(id: c_int) -> bool {
    id >= ids::FIRST_RECORD_ID
}

#[unsafe(no_mangle)]
extern "C" fn typeart_is_userdefined_type(id: c_int) -> bool {
    Version1::layout(id).is_some_and(|layout| layout.flags == ids::USER_DEFINED)
}

#[unsafe(no_mangle)]
extern "C" fn typeart_is_vector_type(id: c_int) -> bool {
    Version1::layout(id).is_some_and(|layout| layout.flags == ids::VECTOR)
}

const fn c_text(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("the text must end at its only NUL"),
    }
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_project_version() -> *const c_char {
    const { c_text(concat!(env!("CARGO_PKG_VERSION"), "\0")) }.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_git_revision() -> *const c_char {
    const { c_text(concat!(env!("TYPEART_GIT_REVISION"), "\0")) }.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn typeart_get_llvm_version() -> *const c_char {
    c"22.1".as_ptr()
}
