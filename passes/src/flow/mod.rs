//! The analysis behind the call filter: where can the address of each variable go?
//!
//! It is sound: an address that it cannot follow counts as escaped. It ignores the order of statements, tells a
//! record's fields apart but not an array's elements, and takes almost linear time.

mod builder;
mod calls;
mod graph;
pub(crate) mod library;
mod search;

use rustc_hash::FxHashMap;
use typeart_asr::{Location, SymbolId, Unit};

use self::builder::Builder;
use self::graph::Node;
use self::search::Search;
use crate::Escape;
use crate::api::TargetApi;
use crate::contracts::Contracts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Api(SymbolId, Location),
    Escapes(Escape, Location),
    Nowhere,
}

/// A place where addresses end up.
struct Sink {
    node: Node,
    reach: Reach,
    /// The node is a function's result, and goes to callers that the analysis does not see.
    is_result: bool,
}

pub(crate) struct Flow(FxHashMap<SymbolId, Reach>);

impl Flow {
    pub fn analyse(unit: &Unit, api: &TargetApi, contracts: &Contracts) -> Self {
        let Builder { mut graph, addresses, results, mut sinks, .. } = Builder::build(unit, api, contracts);
        // The first mark stays, so the most telling reasons go first.
        sinks.retain(|sink| sink.node != Node::UNKNOWN);
        sinks.sort_by_key(|sink| !matches!(sink.reach, Reach::Api(..)));
        let stored = Reach::Escapes(Escape::Stored, Location::default());
        sinks.push(Sink { node: Node::UNKNOWN, reach: stored, is_result: false });

        let mut search = Search::new(&mut graph, results.into_values().collect());
        sinks.iter().for_each(|sink| search.mark(sink));
        Self(addresses.into_iter().map(|(variable, address)| (variable, search.reach(address))).collect())
    }

    /// `None` if the variable's address is never taken.
    pub fn reach(&self, variable: SymbolId) -> Option<Reach> {
        self.0.get(&variable).copied()
    }
}
