//! The preloaded library for one MPI: the symbols that it intercepts, and the queries that the checks need.
//!
//! `MPICC` names the MPI to build for. The `mpi` crate does not notice when it changes, so see the Makefile.

/// The value of a constant in `constants.c`.
macro_rules! constant {
    ($name:ident) => {{
        unsafe extern "C" {
            #[link_name = concat!("typeart_", stringify!($name))]
            safe fn value() -> i64;
        }
        value()
    }};
}

mod datatypes;
mod errors;
mod interceptors;
mod library;
mod loader;
mod messenger;
