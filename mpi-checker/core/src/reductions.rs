//! Finds signed sums and products that overflow inside MPI.
//!
//! Just before the program's reduction, the same procedure runs on a copy of the input that is widened to 128 bits.
//! The program's own call and results are not touched. Only final results are judged: whether a partial result
//! overflows depends on the order that the library chooses, and wraps back unharmed.

use crate::call::{Argument, Call, Integers, Signature};
use crate::checker::{Checker, Notes, Step, Steps};
use crate::findings::Subject;
use crate::operations::RequestArguments;
use crate::{Handle, Operator, lock};
use rustc_hash::FxHashMap;
use std::ops::ControlFlow::{self, Continue};
use std::sync::{Mutex, OnceLock};
use typeart_mpi_shapes::{Class, Element};
use typeart_report::{Check, Finding, sink};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Sum,
    Product,
}

impl Arithmetic {
    /// Products stop growing here. Beyond it they can only come back by a factor of zero, which still works.
    const LIMIT: i128 = i128::MAX;

    pub fn apply(self, left: i128, right: i128) -> i128 {
        match self {
            Self::Sum => left.saturating_add(right),
            Self::Product => left.saturating_mul(right).max(-Self::LIMIT),
        }
    }
}

pub fn plan(signature: &Signature, steps: &mut Steps) {
    if let Some(plan) = Plan::new(signature).filter(|_| sink::settings().reductions) {
        steps.push(Box::new(plan));
    }
}

enum Plan {
    Reduce(Reduction),
    Start(RequestArguments),
    Free(RequestArguments),
    /// A call that completes requests, after which ours may have completed too.
    Poll,
    Finalize,
}

struct Reduction {
    family: Family,
    input: Argument,
    output: Argument,
    count: Argument,
    datatype: Argument,
    op: Argument,
    comm: Option<Argument>,
    request: Option<Argument>,
    persistent: bool,
}

#[derive(Clone, Copy)]
enum Family {
    Rooted(Argument),
    Everywhere,
    Exclusive,
    Scatter,
    ScatterBlock,
    Local,
}

impl Plan {
    fn new(signature: &Signature) -> Option<Self> {
        let name = signature.short_name();
        match name {
            "Start" | "Startall" => RequestArguments::new(signature).map(Self::Start),
            "Request_free" => RequestArguments::new(signature).map(Self::Free),
            "Finalize" | "Session_finalize" => Some(Self::Finalize),
            _ if name.starts_with("Wait") || name.starts_with("Test") => Some(Self::Poll),
            _ => Reduction::new(signature).map(Self::Reduce),
        }
    }
}

impl Reduction {
    fn new(signature: &Signature) -> Option<Self> {
        let any = |names: &[&str]| names.iter().find_map(|name| signature.argument(name));
        let family = match signature.procedure.family()?.as_str() {
            "reduce" => Family::Rooted(any(&["root"])?),
            "allreduce" | "scan" => Family::Everywhere,
            "exscan" => Family::Exclusive,
            "reduce_scatter" => Family::Scatter,
            "reduce_scatter_block" => Family::ScatterBlock,
            "reduce_local" => Family::Local,
            _ => return None,
        };
        Some(Self {
            family,
            input: any(&["sendbuf", "inbuf"])?,
            output: any(&["recvbuf", "inoutbuf"])?,
            count: any(&["count", "recvcount", "recvcounts"])?,
            datatype: any(&["datatype"])?,
            op: any(&["op"])?,
            comm: any(&["comm"]),
            request: any(&["request"]),
            persistent: signature.short_name().ends_with("_init"),
        })
    }

    /// How many values this rank contributes, and how many results it gets.
    fn lengths(&self, checker: &Checker, call: &Call) -> Option<(usize, usize)> {
        let (count, group) = (|| usize::try_from(call.integer(self.count)).ok(), || checker.group(call, self.comm));
        let count_if = |condition| if condition { count() } else { Some(0) };
        match self.family {
            Family::Local => count().zip(count()),
            Family::Everywhere => group().and(count().zip(count())),
            Family::Exclusive => count().zip(count_if(group()?.rank > 0)),
            Family::Rooted(root) => {
                let root = call.integer(root);
                let contributes = ![checker.constants.root, checker.constants.proc_null].contains(&root);
                count_if(contributes).zip(count_if(checker.is_root(group()?, root)))
            }
            Family::ScatterBlock => count()?.checked_mul(group()?.size).zip(count()),
            Family::Scatter => {
                let share = |rank| usize::try_from(call.integer_at(self.count, rank)?).ok();
                (0..group()?.size).map(share).sum::<Option<usize>>().zip(share(group()?.rank as usize))
            }
        }
    }
}

/// The widened twin of one reduction.
pub struct Shadow {
    subject: Subject,
    arithmetic: Arithmetic,
    element: Element,
    source: Integers,
    input: Vec<i128>,
    /// MPI may use it even on a rank that gets no results.
    output: Vec<i128>,
    results: usize,
    request: Handle,
}

#[derive(Default)]
pub struct Reductions {
    /// The datatype and operator for sums, and for products.
    handles: [OnceLock<Option<(Handle, Handle)>>; 2],
    /// Each with the program's request, if that is persistent and not freed.
    running: Mutex<Vec<(Option<Handle>, Shadow)>>,
    inactive: Mutex<FxHashMap<Handle, Shadow>>,
}

impl Step for Plan {
    fn before(&self, checker: &Checker, call: &Call, notes: &mut Notes) -> ControlFlow<()> {
        notes.follow_up = true;
        let reductions = &checker.reductions;
        match self {
            Self::Reduce(reduction) if call.by_program => match reductions.launch(checker, reduction, call) {
                Some(shadow) if reduction.persistent => notes.shadow = Some(Box::new(shadow)),
                Some(shadow) if reduction.request.is_some() => lock(&reductions.running).push((None, shadow)),
                Some(shadow) => shadow.judge(checker),
                None => {}
            },
            Self::Start(requests) => requests.read(call).for_each(|request| reductions.restart(checker, request)),
            Self::Free(requests) => {
                for shadow in requests.read(call).filter_map(|request| reductions.take(checker, request)) {
                    checker.library.free_request(shadow.request);
                }
            }
            Self::Finalize => reductions.collect(checker, |_| Some(true)),
            Self::Reduce(_) | Self::Poll => {}
        }
        Continue(())
    }

    fn after(&self, checker: &Checker, call: &Call, notes: &mut Notes, succeeded: bool) {
        match (self, notes.shadow.take()) {
            (Self::Reduce(Reduction { request: Some(request), .. }), Some(shadow)) if succeeded => {
                lock(&checker.reductions.inactive)
                    .extend(call.handle_at(*request, 0).map(|request| (request, *shadow)));
            }
            // Waiting could block for ranks that the program's own reduction did not need.
            (Self::Poll, _) if call.by_program => checker.reductions.collect(checker, |_| Some(false)),
            _ => {}
        }
    }
}

impl Reductions {
    /// Every rank decides alike here, since the standard makes them pass the same datatype and operator.
    fn launch(&self, checker: &Checker, plan: &Reduction, call: &Call) -> Option<Shadow> {
        let constants = &checker.constants;
        let arithmetic = match constants.operator(call.handle(plan.op))? {
            (_, Operator::Sum) => Arithmetic::Sum,
            (_, Operator::Product) => Arithmetic::Product,
            _ => return None,
        };
        let datatype = checker.datatype(call.handle(plan.datatype)).filter(|datatype| datatype.is_predefined)?;
        let (_, element) = datatype.shape.as_ref()?.first();
        if element.class != Class::Signed || element.size > 8 || datatype.extent != i64::from(element.size) {
            return None;
        }
        let (inputs, outputs) = plan.lengths(checker, call)?;
        let (datatype, op) =
            (*self.handles[arithmetic as usize].get_or_init(|| checker.library.wide_reduction(arithmetic)))?;
        let source = if call.address(plan.input) == constants.in_place { plan.output } else { plan.input };
        let mut shadow = Shadow {
            subject: call.subject(plan.output.name()),
            arithmetic,
            element,
            source: call.integers(source, element.size),
            // One spare entry keeps the two buffers apart and valid when they are empty.
            input: vec![0; inputs + 1],
            output: vec![0; inputs.max(outputs) + 1],
            results: outputs,
            request: Handle(0),
        };
        if !plan.persistent {
            widen(shadow.source, &mut shadow.input);
        }
        if let Family::Local = plan.family {
            widen(call.integers(plan.output, element.size), &mut shadow.output);
        }
        let mut request = 0usize;
        let mut replacements = vec![
            (plan.input, shadow.input.as_ptr().expose_provenance()),
            (plan.output, shadow.output.as_mut_ptr().expose_provenance()),
            (plan.datatype, datatype.0 as usize),
            (plan.op, op.0 as usize),
        ];
        replacements.extend(plan.request.map(|argument| (argument, (&raw mut request).expose_provenance())));
        // SAFETY: the buffers have the lengths that the call needs, and the shadow keeps them until it is complete.
        let started = unsafe { call.repeat_with(&replacements) };
        shadow.request = Handle(if constants.handle_bytes == 4 { (request as i32).into() } else { request as i64 });
        started.then_some(shadow)
    }

    /// The shadow of a persistent request, once its last round is over.
    fn take(&self, checker: &Checker, request: Handle) -> Option<Shadow> {
        self.collect(checker, |owner| (owner == Some(request)).then_some(true));
        lock(&self.inactive).remove(&request)
    }

    fn restart(&self, checker: &Checker, request: Handle) {
        if let Some(mut shadow) = self.take(checker, request) {
            widen(shadow.source, &mut shadow.input);
            checker.library.start(shadow.request);
            lock(&self.running).push((Some(request), shadow));
        }
    }

    /// Judges the shadows that have completed. `blocks` says for each owner whether to wait, to test, or neither.
    fn collect(&self, checker: &Checker, blocks: impl Fn(Option<Handle>) -> Option<bool>) {
        let chosen: Vec<_> = lock(&self.running).extract_if(.., |(owner, _)| blocks(*owner).is_some()).collect();
        for (owner, shadow) in chosen {
            if checker.library.complete(shadow.request, blocks(owner) == Some(true)) {
                shadow.judge(checker);
                lock(&self.inactive).extend(owner.map(|owner| (owner, shadow)));
            } else {
                lock(&self.running).push((owner, shadow));
            }
        }
    }
}

fn widen(source: Integers, wide: &mut [i128]) {
    let length = wide.len() - 1;
    for (index, value) in wide[..length].iter_mut().enumerate() {
        *value = source.get(index).unwrap_or(0).into();
    }
}

impl Shadow {
    fn judge(&self, checker: &Checker) {
        let bound = 1i128 << (8 * self.element.size - 1);
        let Some(index) = self.output[..self.results].iter().position(|value| !(-bound..bound).contains(value)) else {
            return;
        };
        checker.report(self.subject.key(Check::IntegerOverflow, None), self.subject, || {
            let (value, Subject { call, argument, .. }, datatype) =
                (self.output[index], self.subject, self.element.name);
            let result = if self.arithmetic == Arithmetic::Sum { "sum" } else { "product" };
            let value =
                if value.abs() < Arithmetic::LIMIT { value.to_string() } else { "of more than 127 bits".to_owned() };
            let wider = if self.element.size < 8 { "64-bit integers" } else { "floating-point numbers" };
            Finding {
                label: Some(format!("element {index} of argument `{argument}`")),
                help: Some(format!("reduce {wider} instead")),
                ..Finding::new(
                    Check::IntegerOverflow,
                    format!("the {result} {value} in {call} does not fit in {datatype}"),
                )
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::Arithmetic::Product;

    #[test]
    fn a_product_that_left_the_range_comes_back_only_by_zero() {
        let huge = [i64::MIN; 3].into_iter().fold(1, |product, factor| Product.apply(product, factor.into()));
        assert_eq!(huge, -i128::MAX);
        assert_eq!(Product.apply(huge, -1), i128::MAX);
        assert_eq!(Product.apply(huge, 0), 0);
    }
}
