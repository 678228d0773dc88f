//! Questions to the program's own HDF5, version 1.10 or later.

use std::ffi::{CStr, c_int, c_uint};
use std::mem::transmute_copy;

use super::loader;

type Id = i64;

pub const MAX_RANK: usize = 32;

// `H5I_type_t`
const DATATYPE: c_int = 3;
const DATASPACE: c_int = 4;
const DATASET: c_int = 5;
const ATTRIBUTE: c_int = 6;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Hdf5 {
            $($name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        // These references make the linker export the functions from a program that links HDF5 statically.
        std::arch::global_asm!(
            ".pushsection .data.rel.ro.typeart_hdf5,\"awR\"",
            $(concat!(".weak ", stringify!($name), "; .quad ", stringify!($name)),)*
            ".popsection",
        );

        impl Hdf5 {
            fn find(find: impl Fn(&CStr) -> usize) -> Option<Self> {
                Some(Self {$(
                    $name: {
                        let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?;
                        let address = Some(find(name)).filter(|&address| address != 0)?;
                        // SAFETY: this is the function's type in HDF5's headers.
                        unsafe { transmute_copy(&address) }
                    },
                )*})
            }
        }
    };
}

functions! {
    H5get_libversion(*mut c_uint, *mut c_uint, *mut c_uint) -> c_int;
    H5Aget_space(Id) -> Id;
    H5Dget_space(Id) -> Id;
    H5Sclose(Id) -> c_int;
    H5Sget_select_npoints(Id) -> i64;
    H5Sget_select_bounds(Id, *mut u64, *mut u64) -> c_int;
    H5Sget_simple_extent_dims(Id, *mut u64, *mut u64) -> c_int;
    H5Sselect_valid(Id) -> c_int;
    H5Tclose(Id) -> c_int;
    H5Tget_class(Id) -> c_int;
    H5Tget_size(Id) -> usize;
    H5Tget_sign(Id) -> c_int;
    H5Tget_precision(Id) -> usize;
    H5Tget_super(Id) -> Id;
    H5Tget_nmembers(Id) -> c_int;
    H5Tget_member_type(Id, c_uint) -> Id;
    H5Tget_member_offset(Id, c_uint) -> usize;
}

/// A datatype, as far as it says what lies in memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Datatype {
    Integer { bytes: u64, is_signed: bool },
    Real { bytes: u64, precision: u64 },
    Enumeration { bytes: u64 },
    Array { element: Box<Datatype>, bytes: u64 },
    Compound { members: Vec<(u64, Datatype)>, bytes: u64 },
    Other { bytes: u64 },
}

/// The selected elements of a dataspace, counted from the start of the whole.
#[derive(Clone, Copy)]
pub struct Selection {
    pub count: u64,
    pub first: u64,
    pub last: u64,
}

/// An id has its kind in its highest byte. `H5Iget_type` would say the same, but a static program may lack it.
fn kind_of(id: Id) -> Option<c_int> {
    (id > 0).then_some((id >> 56) as c_int)
}

impl Hdf5 {
    /// The library that the code at `caller` uses.
    pub fn used_by(caller: usize) -> Option<Self> {
        let library = Self::find(|name| loader::definition_for(caller, name))?;
        let (mut major, mut minor, mut release) = (0, 0, 0);
        // SAFETY: the three are valid to write.
        unsafe { (library.H5get_libversion)(&mut major, &mut minor, &mut release) };
        ((major, minor) >= (1, 10)).then_some(library)
    }

    pub fn datatype(&self, id: Id) -> Option<Datatype> {
        // `H5T_class_t`
        const INTEGER: c_int = 0;
        const FLOAT: c_int = 1;
        const COMPOUND: c_int = 6;
        const ENUM: c_int = 8;
        const ARRAY: c_int = 10;
        kind_of(id).filter(|&kind| kind == DATATYPE)?;
        // SAFETY: each function is given a datatype of its class and an index in range, and each new id is closed once.
        unsafe {
            let part = |id| (self.datatype(id), (self.H5Tclose)(id)).0;
            let bytes = (self.H5Tget_size)(id) as u64;
            Some(match (self.H5Tget_class)(id) {
                INTEGER => Datatype::Integer { bytes, is_signed: (self.H5Tget_sign)(id) != 0 },
                FLOAT => Datatype::Real { bytes, precision: (self.H5Tget_precision)(id) as u64 },
                ENUM => Datatype::Enumeration { bytes },
                ARRAY => Datatype::Array { element: Box::new(part((self.H5Tget_super)(id))?), bytes },
                COMPOUND => {
                    let member = |index| {
                        Some((
                            (self.H5Tget_member_offset)(id, index) as u64,
                            part((self.H5Tget_member_type)(id, index))?,
                        ))
                    };
                    let count = c_uint::try_from((self.H5Tget_nmembers)(id)).ok()?;
                    Datatype::Compound { members: (0..count).map(member).collect::<Option<_>>()?, bytes }
                }
                _ => Datatype::Other { bytes },
            })
        }
    }

    /// Of a dataspace, or of the whole of a dataset or an attribute. `None` if it is empty or invalid.
    pub fn selection(&self, id: Id) -> Option<Selection> {
        let (mut lengths, mut start, mut end) = ([0; MAX_RANK], [0; MAX_RANK], [0; MAX_RANK]);
        // SAFETY: each function is given an id of its kind and room for any rank, and each new id is closed once.
        let (count, rank) = unsafe {
            let of_new = |space| (self.selection(space), (self.H5Sclose)(space)).0;
            match kind_of(id)? {
                DATASPACE => {}
                DATASET => return of_new((self.H5Dget_space)(id)),
                ATTRIBUTE => return of_new((self.H5Aget_space)(id)),
                _ => return None,
            }
            let count = u64::try_from((self.H5Sget_select_npoints)(id)).ok().filter(|&count| count > 0)?;
            let rank =
                usize::try_from((self.H5Sget_simple_extent_dims)(id, lengths.as_mut_ptr(), std::ptr::null_mut()))
                    .ok()?;
            let mut has_bounds = || {
                (self.H5Sselect_valid)(id) > 0
                    && (self.H5Sget_select_bounds)(id, start.as_mut_ptr(), end.as_mut_ptr()) >= 0
            };
            (rank == 0 || has_bounds()).then_some((count, rank))?
        };
        let position = |corner: [u64; MAX_RANK]| {
            corner
                .iter()
                .zip(lengths)
                .take(rank)
                .try_fold(0u64, |sum, (&index, length)| sum.checked_mul(length)?.checked_add(index))
        };
        Some(Selection { count, first: position(start)?, last: position(end)? })
    }
}
