//! `integer-overflow`: signed sums and products that overflow inside MPI.
//!
//! Just before the program's reduction, the same procedure runs on a copy of the input that is widened to 128 bits.
//! The program's own call and results are not touched. Only final results are judged: whether a partial result
//! overflows depends on the order that the library chooses, and wraps back unharmed.

use super::context::{Subject, WithHelp};
use super::{CheckModule, Context, Unlocked};
use crate::calls::{Argument, Integers, PeerCount, Signature};
use crate::host::gpu;
use crate::model::{Change, OperationId};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use typeart_mpi_library::abi::Operator;
use typeart_mpi_library::{Arithmetic, Handle};
use typeart_mpi_shapes::{Class, Element, Span};
use typeart_mpi_table::roles::{Collective, Lifecycle, Role, Timing};
use typeart_mpi_table::transfers::Peers;
use typeart_report::{Check, Finding, Settings};

/// No sum of 64-bit integers over the ranks of a job comes near it.
const UNKNOWN_SUM: i128 = 1 << 96;

#[derive(Default)]
pub struct Reductions(Arc<Shadows>);

#[derive(Default)]
struct Shadows {
    /// The datatype and operator for sums, and for products.
    handles: [OnceLock<Option<(Handle, Handle)>>; 2],
    /// Each with what it belongs to, if that is persistent and not freed.
    running: Mutex<Vec<(Option<Owner>, Shadow)>>,
    inactive: Mutex<FxHashMap<Owner, Shadow>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Operation(OperationId),
    /// The call that this thread is making, which has no request yet.
    Thread(u32),
}

/// The widened twin of one reduction.
struct Shadow {
    subject: Subject,
    arithmetic: Arithmetic,
    element: Element,
    /// `None` if the host cannot read it.
    source: Option<Integers<'static>>,
    input: Vec<i128>,
    /// MPI may use it even on a rank that gets no results.
    output: Vec<i128>,
    results: usize,
    request: Handle,
}

pub enum Step {
    Reduce(Reduction),
    /// A call on requests, after which ours may have completed too.
    Requests,
    Finalize,
}

#[derive(Clone, Copy)]
pub struct Reduction {
    input: Argument,
    output: Argument,
    count: Argument,
    datatype: Argument,
    op: Argument,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CheckModule for Reductions {
    const FINDS: &[Check] = &[Check::IntegerOverflow];
    type Plan = Step;

    fn plan(signature: &Signature, settings: &Settings) -> Option<Step> {
        Some(match signature.semantics.role {
            _ if !settings.reductions => return None,
            Role::Request(_) => Step::Requests,
            Role::Lifecycle(Lifecycle::Finalize | Lifecycle::SessionFinalize) => Step::Finalize,
            _ => Step::Reduce(Reduction {
                input: signature.any_argument(&["sendbuf", "inbuf"])?,
                output: signature.any_argument(&["recvbuf", "inoutbuf"])?,
                count: signature.any_argument(&["count", "recvcount", "recvcounts"])?,
                datatype: signature.argument("datatype")?,
                op: signature.op?,
            }),
        })
    }

    fn before(&mut self, step: &Step, context: &Context) {
        let shadows = self.0.clone();
        match *step {
            Step::Reduce(reduction) => {
                if let Some(shadow) = reduction.shadow(context).filter(|_| context.is_judged()) {
                    context.later(move |unlocked| _ = shadows.launch(unlocked, reduction, shadow));
                }
            }
            Step::Requests => {
                let changes: Vec<_> =
                    context.event.changes.iter().map(|&(change, id)| (change, Owner::Operation(id))).collect();
                context.later(move |unlocked| {
                    changes.into_iter().for_each(|(change, owner)| shadows.follow(unlocked, change, owner))
                });
            }
            Step::Finalize => context.later(move |unlocked| shadows.collect(unlocked, |_| Some(true))),
        }
    }

    fn after(&mut self, step: &Step, context: &Context) {
        let shadows = self.0.clone();
        if let Step::Requests = step {
            // Waiting could block for ranks that the program's own reduction did not need.
            return context.later(move |unlocked| shadows.collect(unlocked, |_| Some(false)));
        }
        let mut inactive = lock(&shadows.inactive);
        let shadow = inactive.remove(&Owner::Thread(context.call.thread));
        let posted = context.changes().find(|&(change, ..)| change == Change::Posted);
        inactive.extend(posted.map(|(_, id, _)| Owner::Operation(id)).zip(shadow));
    }
}

impl Reduction {
    /// How many values this rank contributes, and how many results it gets. All ranks must run under the checker.
    fn lengths(self, context: &Context) -> Option<(usize, usize)> {
        let (call, constants) = (context.call, &context.model.constants);
        let count = || usize::try_from(call.integer(self.count)).ok();
        let count_if = |condition| if condition { count() } else { Some(0) };
        let Some(collective) = call.signature.semantics.collective else { return count().zip(count()) };
        let communicator = context.event.communicator.as_ref().filter(|it| it.context.is_some())?;
        let (group, peers) = (communicator.group, PeerCount::of(Peers::Group, communicator.group, None)?);
        match collective {
            Collective::Exscan => count().zip(count_if(group.rank > 0)),
            Collective::ToRoot => {
                let root = call.integer(call.signature.root?);
                count_if(![constants.root, constants.proc_null].contains(&root))
                    .zip(count_if(communicator.is_root(root, constants.root)))
            }
            Collective::ReduceScatter => {
                let share = |rank| usize::try_from(call.for_peer(self.count, peers, rank)?).ok();
                context
                    .event
                    .can_read(self.count)
                    .then(|| (0..peers.get()).map(share).sum::<Option<usize>>())?
                    .zip(share(group.rank as usize))
            }
            _ => count().zip(count()),
        }
    }

    /// Every rank decides alike here, since the standard makes them pass the same datatype and operator.
    #[allow(unsafe_code, reason = "it reads the buffer of the reduction")]
    fn shadow(self, context: &Context) -> Option<Shadow> {
        let (call, constants) = (context.call, &context.model.constants);
        let arithmetic = match constants.operator(call.handle(self.op))? {
            (_, Operator::Sum) => Arithmetic::Sum,
            (_, Operator::Product) => Arithmetic::Product,
            _ => return None,
        };
        let datatype = &context.model.datatype(call.handle(self.datatype))?.map;
        let (_, element) = datatype.shape.as_ref().filter(|_| datatype.is_predefined)?.first();
        (element.class == Class::Signed && element.size <= 8 && datatype.extent == i64::from(element.size))
            .then_some(())?;
        let (inputs, results) = self.lengths(context)?;
        // SAFETY: MPI reads so many values from it, each time that the reduction runs.
        let unchecked = |buffer| unsafe { call.buffer(buffer, element.size, inputs) };
        let values = |buffer| {
            let address = call.address(buffer);
            let span = Span::sized(address as i64, inputs as i64 * i64::from(element.size));
            let block = context.model.memory.allocations.lookup(address).unwrap_or_default();
            (inputs == 0 || gpu::is_readable(&block, span)).then(|| unchecked(buffer))
        };
        let source =
            values(if call.address(self.input) as i64 == constants.in_place { self.output } else { self.input });
        // One spare entry keeps the two buffers apart and valid when they are empty.
        let (input, mut output) = (vec![0; inputs + 1], vec![0; inputs.max(results) + 1]);
        if call.signature.semantics.role == Role::ReduceLocal {
            widen(values(self.output), arithmetic, &mut output);
        }
        if source.is_none() {
            context.reporter.stand_down(&[Check::IntegerOverflow], "a reduction's input lies in a device's memory");
        }
        let subject = context.subject(self.output.name());
        Some(Shadow { subject, arithmetic, element, source, input, output, results, request: Handle(0) })
    }
}

impl Shadows {
    #[allow(unsafe_code, reason = "it calls MPI")]
    fn launch(&self, unlocked: &Unlocked, reduction: Reduction, mut shadow: Shadow) -> Option<()> {
        let (call, library, mut request) = (unlocked.call, unlocked.library, 0i64);
        let (datatype, op) =
            (*self.handles[shadow.arithmetic as usize].get_or_init(|| library.wide_reduction(shadow.arithmetic)))?;
        let timing = call.signature.semantics.timing;
        if timing != Timing::Persistent {
            widen(shadow.source, shadow.arithmetic, &mut shadow.input);
        }
        let mut replacements = vec![
            (reduction.input, shadow.input.as_ptr().expose_provenance()),
            (reduction.output, shadow.output.as_mut_ptr().expose_provenance()),
            (reduction.datatype, datatype.0 as usize),
            (reduction.op, op.0 as usize),
        ];
        replacements
            .extend(call.signature.new_request.map(|argument| (argument, (&raw mut request).expose_provenance())));
        // SAFETY: the buffers have the lengths that the call needs, and the shadow keeps them until it is complete.
        (unsafe { call.run_with(&replacements) } as i32 == 0).then_some(())?;
        shadow.request = library.constants().handle_in(request);
        match timing {
            Timing::Persistent => drop(lock(&self.inactive).insert(Owner::Thread(call.thread), shadow)),
            Timing::NonBlocking => lock(&self.running).push((None, shadow)),
            _ => shadow.judge(unlocked),
        }
        Some(())
    }

    /// The shadow of a persistent request is started and freed with it, once its last round is over.
    fn follow(&self, unlocked: &Unlocked, change: Change, owner: Owner) {
        if !matches!(change, Change::Started | Change::Freed) {
            return;
        }
        self.collect(unlocked, |own| (own == Some(owner)).then_some(true));
        let Some(mut shadow) = lock(&self.inactive).remove(&owner) else { return };
        if change == Change::Freed {
            return unlocked.library.free_request(shadow.request);
        }
        widen(shadow.source, shadow.arithmetic, &mut shadow.input);
        unlocked.library.start(shadow.request);
        lock(&self.running).push((Some(owner), shadow));
    }

    /// Judges the shadows that have completed. `blocks` says for each owner whether to wait, to test, or neither.
    fn collect(&self, unlocked: &Unlocked, blocks: impl Fn(Option<Owner>) -> Option<bool>) {
        let chosen: Vec<_> = lock(&self.running).extract_if(.., |(owner, _)| blocks(*owner).is_some()).collect();
        for (owner, shadow) in chosen {
            if unlocked.library.complete(shadow.request, blocks(owner) == Some(true)) {
                shadow.judge(unlocked);
                lock(&self.inactive).extend(owner.map(|owner| (owner, shadow)));
            } else {
                lock(&self.running).push((owner, shadow));
            }
        }
    }
}

/// A rank that cannot read its input still takes part, with values that keep every rank from judging the result.
fn widen(source: Option<Integers>, arithmetic: Arithmetic, wide: &mut [i128]) {
    let Some(source) = source else { return wide.fill(if arithmetic == Arithmetic::Sum { UNKNOWN_SUM } else { 0 }) };
    wide.iter_mut().zip(source.iter()).for_each(|(wide, value)| *wide = value.into());
}

impl Shadow {
    fn judge(&self, unlocked: &Unlocked) {
        let bound = 1i128 << (8 * self.element.size - 1);
        let is_known = |value: &i128| self.arithmetic != Arithmetic::Sum || *value < UNKNOWN_SUM / 2;
        let overflows = |value: &i128| !(-bound..bound).contains(value) && is_known(value);
        let Some(index) = self.output[..self.results].iter().position(overflows) else {
            return;
        };
        self.subject.fault(unlocked.reporter, Check::IntegerOverflow, || {
            let (value, Subject { site, argument }, datatype) = (self.output[index], self.subject, self.element.name);
            let result = if self.arithmetic == Arithmetic::Sum { "sum" } else { "product" };
            let value =
                if value.abs() < Arithmetic::LIMIT { value.to_string() } else { "of more than 127 bits".to_owned() };
            let wider = if self.element.size < 8 { "64-bit integers" } else { "floating-point numbers" };
            let message = format!("the {result} {value} in {} does not fit in {datatype}", site.name());
            Finding {
                label: Some(format!("element {index} of argument `{argument}`")),
                ..Finding::new(Check::IntegerOverflow, message).with_help(format!("reduce {wider} instead"))
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{INT, Rank, WIDE, WORLD};
    use typeart_mpi_library::Arithmetic::Product;
    use typeart_report::Settings;

    #[test]
    fn a_product_that_left_the_range_comes_back_only_by_zero() {
        let huge = [i64::MIN; 3].into_iter().fold(1, |product, factor| Product.apply(product, factor.into()));
        assert_eq!(huge, -i128::MAX);
        assert_eq!(Product.apply(huge, -1), i128::MAX);
        assert_eq!(Product.apply(huge, 0), 0);
    }

    #[test]
    #[allow(unsafe_code, reason = "it stands in for MPI")]
    fn the_sum_of_four_ranks_is_judged_on_a_wide_copy() {
        let rank = Rank::with(Settings { reductions: true, ..Settings::default() });
        let (from, to) = (rank.ints(1), rank.ints(1));
        for (value, findings) in [(500_000_000, 0), (600_000_000, 1)] {
            rank.set(from, 0, value);
            let words = [from, to, 1, INT as usize, rank.constants().sum.0 as usize, WORLD as usize];
            // SAFETY: with the wide datatype, both buffers hold one such number.
            let sum = |words: &[usize]| unsafe { *(words[1] as *mut i128) = 4 * *(words[0] as *const i128) };
            rank.run("MPI_Allreduce", &words, |words| _ = (words[3] == WIDE as usize).then(|| sum(words)));
            assert_eq!(
                rank.findings(),
                ["integer-overflow: the sum 2400000000 in MPI_Allreduce does not fit in MPI_INT"][..findings]
            );
        }
    }
}
