//! Holds what [`Linked`] finds out by itself against the `mpi` crate, whose bindings are generated from `mpi.h`.

use mpi::datatype::{Equivalence, UserDatatype};
use mpi::raw::AsRaw;
use mpi::topology::Communicator;
use typeart_mpi_library::{Description, Group, Handle, Library, Linked};
use typeart_mpi_shapes::Combiner;

/// Ends a run that hangs.
const SECONDS: u32 = 120;

fn handle<T>(library: &Linked, raw: T) -> Handle {
    let mut word = 0i64;
    // SAFETY: no handle is larger than a word.
    unsafe { (&raw mut word).cast::<T>().write(raw) };
    library.constants().handle_in(word)
}

#[test]
fn the_linked_library_answers_as_the_generated_bindings_do() {
    // SAFETY: this is the only test of its process.
    unsafe {
        std::env::set_var("OMPI_MCA_ess_singleton_isolated", "1");
        std::env::set_var("OMPI_MCA_btl", "self");
        std::env::set_var("UCX_TLS", "self");
        libc::alarm(SECONDS);
    }
    let library = Linked::get().unwrap();
    assert!(!library.is_running());
    let universe = mpi::initialize().unwrap();
    let world = handle(library, universe.world().as_raw());
    assert!(library.is_running());
    assert_eq!(library.constants().comm_world, world);
    assert_eq!(library.group(world), Some(Group { rank: 0, size: universe.world().size() as u32, remote_size: None }));

    let double = handle(library, f64::equivalent_datatype().as_raw());
    let Some(Description::Predefined { name, size, .. }) = library.describe(double) else { panic!() };
    assert_eq!((&*name, size), ("MPI_DOUBLE", 8));
    let column = UserDatatype::vector(3, 1, 10, &f64::equivalent_datatype());
    let description = library.describe(handle(library, column.as_raw()));
    let Some(Description::Derived { combiner, contents, old, extent }) = description else { panic!() };
    assert_eq!((combiner, contents.integers, old, extent), (Some(Combiner::Vector), vec![3, 1, 10], vec![double], 168));
}
