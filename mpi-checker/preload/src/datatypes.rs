//! Asks MPI how a datatype was made.

use crate::library::success;
use mpi::ffi::{self, MPI_Datatype};
use std::ffi::{CStr, c_int};
use typeart_mpi_core::{Description, Handle};
use typeart_mpi_shapes::{Combiner, Contents};

/// The combiner, and the lengths of the integers, addresses, large counts and datatypes.
type Envelope = (c_int, [ffi::MPI_Count; 4]);

pub fn describe(datatype: MPI_Datatype) -> Option<Description> {
    let (code, lengths) = envelope(datatype)?;
    let (mut size, mut lower_bound, mut extent) = (0, 0, 0);
    let mut name = [0u8; ffi::MPI_MAX_OBJECT_NAME as usize];
    // SAFETY: the datatype is valid, as it has an envelope, and `name` has the length that MPI asks for.
    unsafe {
        success(ffi::PMPI_Type_size_x(datatype, &mut size))?;
        success(ffi::PMPI_Type_get_extent_x(datatype, &mut lower_bound, &mut extent))?;
        success(ffi::PMPI_Type_get_name(datatype, name.as_mut_ptr().cast(), &mut 0))?;
    }
    let name = CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned();
    let predefined = [
        (constant!(MPI_COMBINER_NAMED), &*name),
        (constant!(MPI_COMBINER_F90_INTEGER), "MPI_Type_create_f90_integer"),
        (constant!(MPI_COMBINER_F90_REAL), "MPI_Type_create_f90_real"),
        (constant!(MPI_COMBINER_F90_COMPLEX), "MPI_Type_create_f90_complex"),
    ];
    if let Some(name) = select(code, predefined) {
        return Some(Description::Predefined { name: name.to_owned(), size, extent });
    }
    let (contents, old) = contents(datatype, lengths)?;
    // Open MPI names the copies that it makes itself.
    let name = if name.starts_with("Dup ") { String::new() } else { name };
    let old = old.into_iter().map(|old| Handle(old.0 as i64)).collect();
    Some(Description::Derived { name, combiner: combiner(code), contents, old, extent })
}

fn select<T>(code: c_int, choices: impl IntoIterator<Item = (i64, T)>) -> Option<T> {
    choices.into_iter().find_map(|(own, choice)| (own == i64::from(code)).then_some(choice))
}

fn combiner(code: c_int) -> Option<Combiner> {
    let combiners = [
        (constant!(MPI_COMBINER_DUP), Combiner::Dup),
        (constant!(MPI_COMBINER_RESIZED), Combiner::Resized),
        (constant!(MPI_COMBINER_CONTIGUOUS), Combiner::Contiguous),
        (constant!(MPI_COMBINER_VECTOR), Combiner::Vector),
        (constant!(MPI_COMBINER_HVECTOR), Combiner::Hvector),
        (constant!(MPI_COMBINER_INDEXED), Combiner::Indexed),
        (constant!(MPI_COMBINER_HINDEXED), Combiner::Hindexed),
        (constant!(MPI_COMBINER_INDEXED_BLOCK), Combiner::IndexedBlock),
        (constant!(MPI_COMBINER_HINDEXED_BLOCK), Combiner::HindexedBlock),
        (constant!(MPI_COMBINER_STRUCT), Combiner::Struct),
        (constant!(MPI_COMBINER_SUBARRAY), Combiner::Subarray),
        (constant!(MPI_COMBINER_DARRAY), Combiner::Darray),
    ];
    select(code, combiners)
}

/// Where the large-count queries exist, the others fail on a datatype from a large-count constructor.
#[cfg(large_counts)]
fn envelope(datatype: MPI_Datatype) -> Option<Envelope> {
    let (mut code, mut lengths) = (0, [0; 4]);
    let [integers, addresses, counts, datatypes] = &mut lengths;
    // SAFETY: the program is about to pass MPI the same handle, and each result is one integer.
    success(unsafe { ffi::PMPI_Type_get_envelope_c(datatype, integers, addresses, counts, datatypes, &mut code) })?;
    Some((code, lengths))
}

#[cfg(not(large_counts))]
fn envelope(datatype: MPI_Datatype) -> Option<Envelope> {
    let (mut code, mut lengths) = (0, [0; 4]);
    let [integers, addresses, _, datatypes] = &mut lengths;
    // SAFETY: the program is about to pass MPI the same handle, and each result is one integer.
    success(unsafe { ffi::PMPI_Type_get_envelope(datatype, integers, addresses, datatypes, &mut code) })?;
    Some((code, lengths.map(Into::into)))
}

fn contents(datatype: MPI_Datatype, lengths: [ffi::MPI_Count; 4]) -> Option<(Contents, Vec<MPI_Datatype>)> {
    let [i, a, c, d] = lengths;
    let (mut integers, mut addresses) = (vec![0; i as usize], vec![0; a as usize]);
    let (mut large_counts, mut old) = (vec![0; c as usize], vec![datatype; d as usize]);
    let arrays = (integers.as_mut_ptr(), addresses.as_mut_ptr(), large_counts.as_mut_ptr(), old.as_mut_ptr());
    // SAFETY: the arrays have the lengths that the envelope gave.
    success(unsafe {
        #[cfg(large_counts)]
        let code = ffi::PMPI_Type_get_contents_c(datatype, i, a, c, d, arrays.0, arrays.1, arrays.2, arrays.3);
        #[cfg(not(large_counts))]
        let code =
            ffi::PMPI_Type_get_contents(datatype, i as c_int, a as c_int, d as c_int, arrays.0, arrays.1, arrays.3);
        code
    })?;
    let integers = integers.into_iter().map(i64::from).collect();
    #[allow(clippy::unnecessary_cast, reason = "the type of `MPI_Aint` differs between libraries")]
    let addresses = addresses.into_iter().map(|address| address as i64).collect();
    Some((Contents { integers, addresses, large_counts }, old))
}
