//! `invalid-argument`: a device's memory where MPI would use it as the host's.

use super::context::{self, WithHelp};
use super::{CheckModule, Context};
use crate::calls::Signature;
use crate::host::gpu;
use crate::model::Buffer;
use std::sync::OnceLock;
use typeart_mpi_table::Handle as Kind;
use typeart_report::{Check, Finding, Settings};
use typeart_rt_abi::{Block, Residence};

/// MPI's answer for each residence.
static IS_REFUSED: [OnceLock<bool>; Residence::ALL.len()] = [const { OnceLock::new() }; _];

#[derive(Default)]
pub struct GpuPointers;

impl CheckModule for GpuPointers {
    const FINDS: &[Check] = &[Check::InvalidArgument];
    const JUDGES_ARGUMENTS_ALONE: bool = true;
    type Plan = ();

    fn plan(signature: &Signature, _: &Settings) -> Option<()> {
        (!signature.transfers.is_empty() || !signature.arrays.is_empty()).then_some(())
    }

    #[inline]
    fn before(&mut self, _: &(), context: &Context) {
        for buffer in &context.event.buffers {
            if let Some(block) = buffer.blocks().find(|block| block.description.residence.is_device()) {
                check(context, buffer, block);
            }
        }
    }
}

/// A collective of one rank with only one buffer has nothing to move.
fn is_untouched(context: &Context) -> bool {
    let is_alone =
        context.event.communicator.as_ref().is_some_and(|it| it.group.size == 1 && it.group.remote_size.is_none());
    is_alone
        && context.call.signature.semantics.collective.is_some()
        && context.event.data().count() == 1
        && context.call.signature.object.is_some_and(|object| object.kind == Kind::Comm)
}

#[inline(never)]
fn check(context: &Context, buffer: &Buffer, block: &Block) {
    let (residence, is_array) = (block.description.residence, buffer.argument.is_array());
    let is_refused = &IS_REFUSED[residence as usize];
    let is_harmless = !is_array && (is_refused.get() == Some(&false) || is_untouched(context));
    if is_harmless || !context.call.by_program || !gpu::is_out_of_reach(block) {
        return;
    }
    let subject = context.subject(buffer.argument.name());
    let given = format!("{} is given {} for `{}`", context.call.name(), context.title(block), subject.argument);
    let (reason, help) = match is_array {
        true => {
            ("which MPI uses on the host", "keep counts, displacements, requests and statuses in the host's memory")
        }
        false => (
            "and this MPI says that it cannot use such memory",
            "use a GPU-aware MPI and switch its support on, or copy the data to the host first",
        ),
    };
    let related = context::origin(block).into_iter().collect();
    let finding =
        Finding { related, ..Finding::new(Check::InvalidArgument, format!("{given}, {reason}")).with_help(help) };
    context.later(move |unlocked| {
        if is_array || *is_refused.get_or_init(|| gpu::is_refused_by_mpi(residence)) {
            subject.fault(unlocked.reporter, Check::InvalidArgument, || finding);
        }
    });
}
