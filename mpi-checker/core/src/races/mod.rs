//! Races, under `--races` or in a program built with `--typeart-races`.
//!
//! `buffer-race` is judged here and at once. For `rma-race` each rank only writes a trace, which `typeart-mpi-races`
//! replays. Like a check, this reads the model and calls no MPI.

mod intervals;
mod messages;
mod one_sided;
mod pending;
mod tracer;
mod windows;

pub use tracer::{Thread, Tracer};

use crate::calls::{Call, Signature};
use crate::host::reporter::Reporter;
use crate::host::stacks::CallStack;
use crate::model::{Event, Model};
use typeart_mpi_table::roles::Role;
use typeart_rt_abi::races::Access;

pub struct Races {
    pending: Option<pending::Pending>,
    /// There while the ranks are connected.
    pub between_ranks: Option<BetweenRanks>,
}

pub struct BetweenRanks {
    pub tracer: Tracer,
    messages: messages::Messages,
    pub windows: windows::Windows,
}

/// What is worked out once for each procedure.
pub struct Plan {
    partitions: pending::Partitions,
    access: Option<one_sided::Plan>,
    memory: windows::Plan,
}

/// One half of a call.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    pub plan: &'a Plan,
    pub call: &'a Call<'a>,
    pub event: &'a Event,
    pub model: &'a Model,
    pub reporter: &'a Reporter,
    pub thread: Thread,
    /// Where MPI has written the statuses that the program ignores, if the log has needed them.
    pub statuses: &'a [u64],
}

impl Plan {
    pub fn new(signature: &Signature) -> Self {
        Self {
            partitions: pending::Partitions::new(signature),
            access: one_sided::Plan::new(signature),
            memory: windows::Plan::new(signature),
        }
    }
}

impl Races {
    pub fn new(watches_buffers: bool, tracer: Option<Tracer>) -> Self {
        let between_ranks =
            tracer.map(|tracer| BetweenRanks { tracer, messages: Default::default(), windows: Default::default() });
        Self { pending: watches_buffers.then(Default::default), between_ranks }
    }

    #[inline(never)]
    pub fn before(&mut self, context: CallContext) {
        self.pending.iter_mut().for_each(|pending| pending.before(context));
        if let Some(BetweenRanks { tracer, messages, windows }) =
            self.between_ranks.as_mut().filter(|_| is_traced(context))
        {
            tracer.enter(context.thread, context.reporter);
            windows.before(context, tracer);
            messages.before(context, tracer);
        }
    }

    #[inline(never)]
    pub fn after(&mut self, context: CallContext) {
        self.pending.iter_mut().for_each(|pending| pending.after(context));
        if let Some(BetweenRanks { tracer, messages, windows }) =
            self.between_ranks.as_mut().filter(|_| is_traced(context))
        {
            windows.open(context, tracer);
            tracer.enter(context.thread, context.reporter);
            messages.after(context, tracer);
            windows.after(context, tracer);
        }
    }

    pub fn take_overdue(&mut self) -> Option<String> {
        self.between_ranks.as_mut()?.tracer.take_overdue()
    }

    /// The program's own load or store. Its stack is asked for only if it matters.
    pub fn access(
        &mut self,
        access: &Access,
        thread: Thread,
        model: &Model,
        reporter: &Reporter,
        stack: &mut dyn FnMut() -> &'static CallStack,
    ) {
        self.pending.iter().for_each(|pending| pending.access(access, model, reporter, stack));
        if let Some(BetweenRanks { tracer, windows, .. }) = &mut self.between_ranks {
            windows.access(access, tracer, (thread, reporter), stack);
        }
    }
}

/// Any thread may read the time or its rank, which orders nothing.
fn is_traced(CallContext { plan, call, event, .. }: CallContext) -> bool {
    let signature = call.signature;
    event.is_running
        && (signature.semantics.role != Role::Plain
            || signature.semantics.collective.is_some()
            || signature.semantics.may_wait
            || !signature.transfers.is_empty()
            || signature.requests.is_some()
            || plan.memory.detaches())
}
