//! Everything that records refer to: types, sites and descriptions.
//!
//! These are made on first use, under one lock, and then never change or go away. So they are read without a lock,
//! and a heap block keeps its type after the library that allocated it is closed.

mod callers;
mod components;
mod descriptions;
mod sites;
mod types;
mod units;

pub use callers::{recent_site_of_caller, site_of_caller};
pub use components::site_of_component;
pub use descriptions::{Described, Step, described, is_heap, successor};
pub use sites::Site;
pub use types::{Folded, TypeInfo, is_bytes, type_info};
pub use units::{Slot, loaded_units};

use crate::sys::{ForkLock, SpinLock, allocator};

#[derive(Default)]
pub struct Registry {
    pub types: types::Types,
    pub descriptions: descriptions::Descriptions,
    pub units: units::Units,
    callers: callers::Callers,
    components: components::Components,
    pub legacy: crate::legacy::State,
}

static REGISTRY: SpinLock<Option<Registry>> = SpinLock::new(None);

/// Only inside `local::enter`. `None` once memory has run out.
pub fn with<T>(work: impl FnOnce(&mut Registry) -> Option<T>) -> Option<T> {
    if allocator::is_exhausted() { None } else { REGISTRY.with(|registry| work(registry.get_or_insert_default())) }
}

pub fn fork_lock() -> ForkLock<'static> {
    REGISTRY.for_fork()
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
