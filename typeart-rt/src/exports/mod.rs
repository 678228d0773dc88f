//! The library's C entry points. Addresses that the runtime only notes are taken as integers.

mod allocator;
mod buffers;
mod callbacks;
mod checks;
mod entries;
mod extended;
mod generated;
mod gpu;
mod interposed;
mod malloc;
mod process;
mod queries;
mod races;
mod redirection;
mod version2;
