//! Searches the flow graph backwards, from the places where addresses end up.
//!
//! A path that enters a function through its result must leave it into the same call. So the search first links the
//! arguments that a function returns to the results of their own calls, and then never leaves a function that it
//! entered through its result, unless it has passed through memory.

use super::graph::{Graph, Node, Step};
use super::{Reach, Sink};

pub struct Search<'g> {
    graph: &'g mut Graph,
    sources: Vec<Vec<(Node, Step)>>,
    reaches: Vec<Reach>,
    /// Whether the search has been here, and if so whether it was free to go on into any caller.
    visits: Vec<Option<bool>>,
}

impl<'g> Search<'g> {
    /// `results` are the nodes of the functions' results.
    pub fn new(graph: &'g mut Graph, results: Vec<Node>) -> Self {
        let (sources, nodes) = (graph.sources(), graph.len());
        let mut search = Self { graph, sources, reaches: vec![Reach::Nowhere; nodes], visits: vec![None; nodes] };
        search.link_returned_arguments(results);
        search
    }

    fn link_returned_arguments(&mut self, mut pending: Vec<Node>) {
        let mut is_returned = vec![false; self.sources.len()];
        while let Some(node) = pending.pop() {
            if self.graph.is_shared(node) || std::mem::replace(&mut is_returned[node.index()], true) {
                continue;
            }
            for (source, step) in self.sources[node.index()].clone() {
                match step {
                    Step::Copy => pending.push(source),
                    Step::Argument(Some(result)) => {
                        let result = self.graph.find(result);
                        self.sources[result.index()].push((source, Step::Copy));
                        pending.extend(is_returned[result.index()].then_some(source));
                    }
                    Step::Argument(None) | Step::Return => {}
                }
            }
        }
    }

    /// Marks all that flows into the sink and has no mark yet. What lies in unknown memory is not seen to flow anywhere,
    /// so that is searched only when asked for by name.
    pub fn mark(&mut self, sink: &Sink) {
        let start = self.graph.find(sink.node);
        let mut pending = vec![(start, !sink.is_result)];
        while let Some((node, is_free)) = pending.pop() {
            let is_free = is_free || self.graph.is_shared(node);
            if self.visits[node.index()] >= Some(is_free) || node == Node::UNKNOWN && sink.node != Node::UNKNOWN {
                continue;
            }
            if self.visits[node.index()].replace(is_free).is_none() {
                self.reaches[node.index()] = sink.reach;
            }
            pending.extend(self.sources[node.index()].iter().filter_map(|&(source, step)| match step {
                Step::Copy => Some((source, is_free)),
                Step::Argument(_) => is_free.then_some((source, true)),
                Step::Return => Some((source, false)),
            }));
        }
    }

    pub fn reach(&mut self, node: Node) -> Reach {
        self.reaches[self.graph.find(node).index()]
    }
}
