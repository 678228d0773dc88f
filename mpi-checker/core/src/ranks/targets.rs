//! `buffer-type` and `rma-range` at the target of a one-sided call, which alone knows the types in its window, and the
//! memory of a dynamic one.
//!
//! The origin tells it of the first elements of an access: of the first accesses from each call, and ever fewer later.

use super::descriptors::Items;
use super::{CallContext, Recorder};
use crate::calls::Argument;
use crate::host::reporter::Reporter;
use crate::model::Model;
use rangemap::RangeSet;
use rustc_hash::FxHashMap;
use typeart_mpi_library::Handle;
use typeart_mpi_protocol::{ContextId, Lane, Payload, RemoteAccess, Terms};
use typeart_mpi_shapes::explain::{self, Access, Extent, Verb};
use typeart_mpi_shapes::{Datatype, Footprint};
use typeart_mpi_table::Handle as Kind;
use typeart_report::{Check, Finding, Related};
use typeart_rt_abi::{Block, Storage};

const TOLD_ALWAYS: u64 = 16;
const MOST_COUNTED: usize = 1 << 12;
/// An access is heard of late, so freed windows are kept for a while.
const MOST_FREED: usize = 64;
const MOST_ATTACHED: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Targets {
    /// How many accesses there have been from each stack to each rank.
    accesses: FxHashMap<(usize, u32), u64>,
    windows: Vec<Exposed>,
}

struct Exposed {
    context: ContextId,
    handle: Handle,
    address: usize,
    block: Option<Block>,
    /// Memory from MPI gets its type only when the program has it.
    is_from_mpi: bool,
    /// Whether its displacements count bytes, as they do where it holds several types.
    counts_bytes: bool,
    /// For a dynamic window: all that has ever been attached, since an access may be heard of after its memory has gone.
    attached: Option<RangeSet<u64>>,
}

impl Exposed {
    fn is_alive(&self, model: &Model) -> bool {
        let context = model.communicator((Kind::Win, self.handle)).and_then(|window| window.context);
        context.is_some_and(|context| context.id == self.context)
    }
}

impl Recorder {
    /// The call has made a window.
    pub(super) fn expose(&mut self, CallContext { call, event, model, .. }: CallContext) -> Option<()> {
        let handle =
            call.first_handle(call.signature.new_object.filter(|object| object.kind == Kind::Win)?.argument)?;
        let (base, windows) = (call.signature.any_argument(&["base", "baseptr"]), &mut self.targets.windows);
        let (context, address) = (
            model.communicator((Kind::Win, handle))?.context?.id,
            base.map_or(Some(0), |base| call.value(base))? as usize,
        );
        let mut freed = windows.iter().enumerate().filter(|(_, window)| !window.is_alive(model));
        if let Some((oldest, _)) = freed.nth_back(MOST_FREED) {
            windows.remove(oldest);
        }
        windows.push(Exposed {
            context,
            handle,
            address,
            block: event.data().next().and_then(|exposed| exposed.home),
            is_from_mpi: base.is_some_and(Argument::is_pointer),
            attached: base.is_none().then(RangeSet::new),
            counts_bytes: call.signature.argument("disp_unit").is_some_and(|unit| call.integer(unit) == 1),
        });
        Some(())
    }

    pub(super) fn attach(
        &mut self,
        [base, size]: [Argument; 2],
        CallContext { call, event, .. }: CallContext,
    ) -> Option<()> {
        let context = event.communicator.as_ref()?.context?.id;
        let window = self.targets.windows.iter_mut().rfind(|window| window.context == context)?;
        window.attached.take_if(|attached| attached.len() >= MOST_ATTACHED);
        let (start, attached) = (call.address(base) as u64, window.attached.as_mut()?);
        let range = start..start.saturating_add_signed(call.integer(size));
        (!range.is_empty()).then(|| attached.insert(range))
    }

    pub(super) fn tell_target(&mut self, context: CallContext, displacement: Argument, items: Items) -> Option<()> {
        let CallContext { call, event, model, .. } = context;
        let (communicator, counts) = (event.communicator.as_ref()?, &mut self.targets.accesses);
        let own = communicator.context.as_ref()?;
        let target = own.partner(call.integer(call.signature.target?))?;
        if counts.len() >= MOST_COUNTED {
            counts.clear();
        }
        let count = counts.entry((std::ptr::from_ref(event.site.stack).addr(), target)).or_default();
        *count += 1;
        (*count <= TOLD_ALWAYS || count.is_power_of_two()).then_some(())?;
        let window = model.windows.of(call)?;
        let is_dynamic = window.made.signature.argument("disp_unit").is_none();
        let unit = if is_dynamic { 1 } else { window.extents.of(target as usize)?.0[1] };
        let run = model.datatype_in(event, items.datatype)?.map.times(items.count)?;
        let ((first, element), is_uniform) = (run.first(), run.shape.uniform().is_some());
        let elements = match Footprint::from(run) {
            Footprint::Dense(span) if is_uniform && span.start == first => span.length() / i64::from(element.size),
            _ => 1,
        };
        let offset = u64::try_from(call.integer(displacement).saturating_mul(unit).saturating_add(first)).ok()?;
        let payload = Payload { count: elements as u64, ..self.payload(context, items) };
        self.log.tell(communicator.world_rank(target)?, (own, offset), Lane::Window, &payload, Terms::Plain);
        Some(())
    }

    /// The window with this context is being freed, and some of its accesses may be heard of only later.
    pub(super) fn keep_window_memory(&mut self, context: ContextId, block: Block) {
        self.targets.windows.iter_mut().filter(|it| it.context == context).for_each(|it| it.block = Some(block));
    }

    pub(super) fn judge_accesses(&mut self, model: &Model, reporter: &Reporter) {
        let (windows, accesses) = (&mut self.targets.windows, self.log.take_accesses());
        for window in windows.iter_mut().filter(|window| window.is_from_mpi && window.is_alive(model)) {
            window.block = model.memory.allocations.lookup(window.address).or(window.block);
        }
        for access in accesses {
            let window = windows.iter().rfind(|window| window.context == access.context);
            window.and_then(|window| match &window.attached {
                Some(attached) => judge_range(&access, attached, self.rank, reporter),
                None => judge(&access, window, self.rank, model, reporter),
            });
        }
    }
}

fn judge_range(access: &RemoteAccess, attached: &RangeSet<u64>, rank: u32, reporter: &Reporter) -> Option<()> {
    let descriptor = &access.payload.descriptor;
    let bytes = access.payload.count.saturating_mul(descriptor.first_basic()?.1.into());
    let gap = attached.gaps(&(access.offset..access.offset.saturating_add(bytes))).next()?;
    reporter.report(descriptor.key(Check::RmaRange), || {
        let (call, outside) = (descriptor.call(), gap.end - gap.start);
        let message = format!("{call} accesses {outside} bytes that its target {rank} has not attached to the dynamic window");
        Finding {
            ranks: vec![access.origin],
            place: descriptor.place(),
            call: Some(call.into()),
            argument: Some("target_disp".into()),
            help: Some("the displacement is an address on the target, from its MPI_Get_address, inside memory that it has given to MPI_Win_attach".into()),
            ..Finding::new(Check::RmaRange, message)
        }
    });
    Some(())
}

fn judge(access: &RemoteAccess, window: &Exposed, rank: u32, model: &Model, reporter: &Reporter) -> Option<()> {
    let (block, descriptor) = (window.block.as_ref()?, &access.payload.descriptor);
    // A heap block has the type of its first pointer, which then may be that of a header alone.
    (!window.counts_bytes || block.description.storage != Storage::Heap).then_some(())?;
    let (name, size) = descriptor.first_basic()?;
    let datatype = Datatype::predefined(name, size.into(), size.into());
    let run = datatype
        .times(access.payload.count as i64)?
        .shifted(((window.address - block.base) as u64).saturating_add(access.offset) as i64);
    let clash = model.memory.clash(block, &run).filter(|clash| clash.check() == Check::BufferType)?;
    reporter.report(descriptor.key(Check::BufferType).with("target"), || {
        let (call, argument) = (descriptor.call(), "target_datatype");
        let seen =
            Access { call, argument, verb: Verb::Accesses, datatype: &datatype, run: &run, extent: Extent::Count };
        let mut finding = model.memory.with_allocation(block, |allocation| explain::finding(allocation, seen, &clash));
        finding.notes.push(format!("the memory is that of the window on rank {rank}"));
        let made = model.windows.get(window.handle).filter(|_| window.is_alive(model));
        let related: Vec<Related> = made.map(|window| window.made.related("the window was made")).into_iter().collect();
        Finding {
            ranks: vec![access.origin],
            place: descriptor.place(),
            call: Some(call.into()),
            argument: Some(argument.into()),
            related,
            ..finding
        }
    });
    Some(())
}
