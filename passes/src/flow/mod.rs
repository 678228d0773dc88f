//! The analysis behind the call filter: where can the address of each variable go?
//!
//! It is sound: an address that it cannot follow counts as escaped. It ignores the order of statements, tells a
//! record's fields apart but not an array's elements, and takes almost linear time.

mod builder;
mod calls;
mod graph;
pub(crate) mod library;
mod search;

use rustc_hash::{FxHashMap, FxHashSet};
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

impl Reach {
    fn is_call(self) -> bool {
        matches!(self, Self::Api(..) | Self::Escapes(Escape::Passed(_) | Escape::PassedToUnknownCallee, _))
    }
}

pub(crate) struct Flow {
    addresses: FxHashMap<SymbolId, Reach>,
    /// See [`Self::is_passed_on`].
    passed_on: FxHashSet<SymbolId>,
}

impl Flow {
    pub fn analyse(unit: &Unit, api: &TargetApi, contracts: &Contracts) -> Self {
        let mut builder = Builder::build(unit, api, contracts);
        let parameters = unit.functions.iter().flat_map(|function| &function.body.parameters);
        let parameters: Vec<_> = parameters.map(|&parameter| (parameter, builder.cell(parameter))).collect();
        let Builder { mut graph, addresses, results, mut sinks, .. } = builder;
        // The first mark stays, so the most telling reasons go first.
        sinks.retain(|sink| sink.node != Node::UNKNOWN);
        sinks.sort_by_key(|sink| (!matches!(sink.reach, Reach::Api(..)), !sink.reach.is_call()));
        let stored = Reach::Escapes(Escape::Stored, Location::default());
        sinks.push(Sink { node: Node::UNKNOWN, reach: stored, is_result: false });

        let mut search = Search::new(&mut graph, results.into_values().collect());
        sinks.iter().for_each(|sink| search.mark(sink));
        let addresses = addresses.into_iter().map(|(variable, address)| (variable, search.reach(address))).collect();
        let passed_on =
            parameters.into_iter().filter(|&(_, cell)| search.reach(cell).is_call()).map(|(it, _)| it).collect();
        Self { addresses, passed_on }
    }

    /// Whether a parameter's value may become an argument of the target API, or of code that the unit does not show.
    pub fn is_passed_on(&self, parameter: SymbolId) -> bool {
        self.passed_on.contains(&parameter)
    }

    /// `None` if the variable's address is never taken.
    pub fn reach(&self, variable: SymbolId) -> Option<Reach> {
        self.addresses.get(&variable).copied()
    }
}
