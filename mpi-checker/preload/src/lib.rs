//! The preloaded library. It links no MPI: one build serves whichever library the program loads.

mod allocator;
mod gpu;
mod interceptors;
mod openmp;
mod process;
mod tables;
mod visibility;
