//! A one-sided call describes both ends of its transfer, and they must match as a send and a receive do.

use super::origins::Items;
use super::{Part, Scene};
use crate::Operator;
use crate::call::{Argument, Signature};
use crate::checker::Notes;
use typeart_mpi_protocol::Fault;

/// A count and a datatype.
type End = (Argument, Argument);

pub(super) struct Access {
    target_rank: Argument,
    target: End,
    /// What goes to the target, and what comes from it.
    given: Option<End>,
    taken: Option<End>,
    op: Option<Argument>,
}

impl Access {
    pub fn new(signature: &Signature) -> Option<Self> {
        let end =
            |name| signature.argument(&format!("{name}_count")).zip(signature.argument(&format!("{name}_datatype")));
        let (origin, target) = (end("origin"), end("target")?);
        let (given, taken) =
            if matches!(signature.short_name(), "Get" | "Rget") { (None, origin) } else { (origin, end("result")) };
        Some(Self {
            target_rank: signature.argument("target_rank")?,
            target,
            given,
            taken,
            op: signature.argument("op"),
        })
    }
}

impl Part for Access {
    fn before(&self, scene: Scene, _: &mut Notes) -> Option<()> {
        let (call, constants) = (scene.call, &scene.checker.constants);
        (call.by_program && call.integer(self.target_rank) != constants.proc_null).then_some(())?;
        let items = |(count, datatype): End| Items { count: call.integer(count), datatype: call.handle(datatype) };
        let gives_nothing =
            self.op.is_some_and(|op| matches!(constants.operator(call.handle(op)), Some((_, Operator::NoOp))));
        let given = self.given.filter(|_| !gives_nothing).map(|given| [given, self.target]);
        let transfers =
            given.into_iter().chain(self.taken.map(|taken| [self.target, taken])).map(|ends| ends.map(items));
        let fault = |[from, to]: [Items; 2]| Fault::one_sided(scene.exchange.rank, &scene.load(from), &scene.load(to));
        scene.checker.report_faults(transfers.filter(|[from, to]| from != to).filter_map(fault));
        Some(())
    }
}
