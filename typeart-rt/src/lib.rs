//! The runtime: knows the type and the extent of every live allocation of an instrumented program.
//!
//! [`exports`] holds the C entry points. They are thin; the work is done by [`heap`], [`stack`] and [`statics`], which
//! keep records, and by [`lookup`], which finds them. A record is an address, a size and the id of a description
//! that many records share ([`registry`]).
//!
//! The runtime lives in someone else's process. It never calls the program's `malloc` while it works, keeps `errno`,
//! lets no panic out, and needs no initialisation before an entry point is called.

// The crate's name is the library's file name, which TypeART fixed.
#![allow(non_snake_case)]
// The unit tests leave out the entry points, which would replace the test harness's own `free`.
#![cfg_attr(test, allow(dead_code, unused_imports))]

mod checks;
mod deaths;
#[cfg(not(test))]
mod exports;
mod fortran;
mod gpu;
mod heap;
mod hint_cache;
mod legacy;
mod local;
mod lockfree;
mod lookup;
mod map;
mod mappings;
mod passing;
mod quarantine;
mod races;
mod readers;
mod registry;
mod stack;
mod statics;
mod sys;
mod thread;
mod trace;
mod trap;
mod typing;
mod uninstrumented;
mod views;
