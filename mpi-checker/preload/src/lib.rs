//! The preloaded library. It links no MPI: one build serves whichever library the program loads.

mod interceptors;
mod process;
mod visibility;
