//! Remembers how each call site and datatype is described to other ranks.

use super::Scene;
use super::exchange::State;
use crate::Handle;
use rustc_hash::FxHashMap;
use std::sync::{Arc, MutexGuard};
use typeart_mpi_protocol::{Load, Origin, Site, TypeSignature};
use typeart_report::Place;

const MOST_ORIGINS: usize = 1 << 12;

#[derive(Default)]
pub(super) struct Origins {
    known: FxHashMap<Key, Known>,
    sites: FxHashMap<usize, Site>,
}

/// One site may call several procedures through a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    site: usize,
    procedure: usize,
    datatype: Handle,
    op: Handle,
}

struct Known {
    origin: Arc<Origin>,
    /// That of the datatypes, if the handle could come to mean another.
    generation: Option<u64>,
}

impl Origins {
    pub fn site(&mut self, return_address: usize) -> Site {
        self.sites.entry(return_address).or_insert_with(|| Place::call(return_address).into()).clone()
    }
}

/// A count and a datatype as the program passes them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Items {
    pub count: i64,
    pub datatype: Handle,
}

impl Items {
    pub const NONE: Self = Self { count: 0, datatype: Handle(0) };
}

/// The locked state, a load, and whether its origin is new.
pub(super) type Described<'a> = (MutexGuard<'a, State>, Load, bool);

impl<'a> Scene<'a> {
    /// Without items neither the datatype nor the operator is looked at.
    #[inline]
    pub(super) fn describe(self, Items { count, datatype }: Items, op: Option<Handle>) -> Described<'a> {
        let (datatype, op) = if count > 0 { (datatype, op.unwrap_or(Handle(0))) } else { (Handle(0), Handle(0)) };
        let key = Key { site: self.call.site, procedure: std::ptr::from_ref(self.call.signature).addr(), datatype, op };
        let (state, generation) = (self.exchange.lock(), self.checker.datatypes.generation());
        let count = count.unsigned_abs();
        match state.origins.known.get(&key).filter(|known| known.generation.is_none_or(|own| own == generation)) {
            Some(known) => {
                let origin = known.origin.clone();
                (state, Load { origin, count }, false)
            }
            None => {
                drop(state);
                self.learn(key, generation, count)
            }
        }
    }

    /// The same without the lock.
    pub(super) fn load(self, items: Items) -> Load {
        self.describe(items, None).1
    }

    #[cold]
    fn learn(self, key: Key, generation: u64, count: u64) -> Described<'a> {
        let checker = self.checker;
        let datatype = checker.is_alive(key.datatype).then(|| checker.datatype(key.datatype)).flatten();
        let signature = datatype.as_ref().map(|datatype| (&*datatype.name, TypeSignature::of(datatype.shape.as_ref())));
        let operator = (![Handle(0), checker.constants.op_null].contains(&key.op))
            .then(|| checker.constants.operator(key.op).map_or("a user's operator", |(name, _)| name));
        let mut state = self.exchange.lock();
        let origins = &mut state.origins;
        let origin =
            Arc::new(Origin::new(self.call.signature.procedure.name, origins.site(key.site), signature, operator));
        if origins.known.len() >= MOST_ORIGINS {
            origins.known.clear();
        }
        // A handle that we could not read may be given to a new datatype without our having to forget anything.
        let is_lasting = key.datatype == Handle(0) || datatype.as_ref().is_some_and(|datatype| datatype.is_predefined);
        let known = Known { origin: origin.clone(), generation: (!is_lasting).then_some(generation) };
        let earlier = (is_lasting || datatype.is_some()).then(|| origins.known.insert(key, known)).flatten();
        let is_new = earlier.is_none_or(|earlier| !earlier.origin.is_like(&origin));
        (state, Load { origin, count }, is_new)
    }
}
