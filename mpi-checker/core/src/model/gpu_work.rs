//! What a call of a GPU's library does to its streams, and which memory its work uses.
//!
//! The rules are those of CUDA's "API synchronization behavior". One is bent: a blocking copy from the host to the
//! device counts as complete when it returns, as programs and GPU-aware MPIs take it to be.

use super::Model;
use super::streams::Stream;
use crate::calls::GpuCall;
use crate::host::stacks::{CallStack, Stacks};
use smallvec::SmallVec;
use typeart_gpu_table::{Action, Area, Residence, StreamArgument};
use typeart_mpi_shapes::explain::Verb;
use typeart_mpi_shapes::{Element, Footprint, Shape, Span};
use typeart_rt_abi::{Block, Watch};

/// The use of some bytes by a copy, a fill or a kernel.
pub struct GpuAccess {
    /// The function that started it.
    pub name: &'static str,
    pub stack: &'static CallStack,
    pub verb: Verb,
    /// For a kernel it is the whole allocation, of which it may use any part.
    pub footprint: Footprint,
    pub is_kernel: bool,
    pub block: Option<Block>,
    pub watch: Option<Watch>,
}

impl GpuAccess {
    fn replaces(&self, earlier: &Self) -> bool {
        (self.verb, self.is_kernel) == (earlier.verb, earlier.is_kernel)
            && self.footprint.span() == earlier.footprint.span()
            && self.footprint.period() == earlier.footprint.period()
    }

    fn residence(&self) -> Residence {
        self.block.map_or(Residence::Host, |block| block.description.residence)
    }
}

fn footprint(call: &GpuCall, area: Area) -> Option<Footprint> {
    let number = |position: usize| i64::try_from(call.words[position]).ok().filter(|&it| it > 0);
    let row = Shape::element(Element::BYTE).repeated(number(area.width)?.checked_mul(area.unit.into())?, 1)?;
    let all = match area.rows {
        Some((pitch, height)) => Shape::sequence([row])?.repeated(number(height)?, number(pitch)?)?,
        None => row,
    };
    Some(all.shifted(number(area.address)?).into())
}

impl Model {
    /// The call has returned `result`. `judge` sees each access that can begin from now on.
    pub fn follow_gpu_call(
        &mut self,
        call: &GpuCall,
        result: usize,
        (thread, stacks): (u32, &mut Stacks),
        mut judge: impl FnMut(&Self, &GpuAccess),
    ) {
        let of_handle = |handle| Stream::of_handle(handle, call.function.is_per_thread, thread);
        let stream = |argument: StreamArgument| of_handle(argument.map_or(0, |position| call.words[position]));
        let (words, streams) = (call.words, &mut self.streams);
        let queue = match call.function.action {
            // These also wait if they pass on an error of the work that they have waited for.
            Action::WaitForStream(argument) => return streams.wait_for_stream(stream(argument)),
            Action::WaitForEvent => return streams.wait_for_event(words[0]),
            Action::WaitForDevice => return streams.wait_for_device(),
            Action::EndCapture => return streams.captures = streams.captures.saturating_sub(1),
            _ if result as i32 != 0 => return,
            Action::Free { waits_for_device: true } if words[0] != 0 => return streams.wait_for_device(),
            Action::Allocate(..) | Action::AllocateForOpenMp | Action::Free { .. } => return,
            Action::QueryStream => return streams.wait_for_stream(stream(Some(0))),
            Action::QueryEvent => return streams.wait_for_event(words[0]),
            Action::TimeEvents => return words[1..3].iter().for_each(|&event| streams.wait_for_event(event)),
            Action::RecordEvent => return streams.record_event(words[0], stream(Some(1))),
            Action::StreamWaitsForEvent => return streams.make_stream_wait(stream(Some(0)), words[1]),
            Action::MeetHost => return streams.meet_host(stream(Some(0))),
            Action::CreateStream(flags) => {
                let is_non_blocking = flags.is_some_and(|flags| words[flags] & 1 == 1);
                let new = call.new_stream(result).map(of_handle);
                return new.into_iter().for_each(|new| streams.create_stream(new, is_non_blocking));
            }
            Action::DestroyStream => return streams.destroy_stream(stream(Some(0))),
            Action::DestroyEvent => return streams.destroy_event(words[0]),
            Action::BeginCapture => return streams.captures += 1,
            Action::Launch { stream: position, .. } if call.signals_host() => {
                return streams.meet_host(stream(Some(position)));
            }
            Action::Enqueue(position) | Action::Launch { stream: position, .. } => stream(Some(position)),
            Action::Copy { stream: argument, .. } | Action::Fill(_, argument) => stream(argument),
        };
        let (is_free_to_start, is_captured) = (streams.enqueue(queue), streams.captures > 0);
        let accesses = self.accesses(call, stacks);
        let is_on_device = |access: &GpuAccess| access.residence().is_device();
        let waits = match call.function.action {
            Action::Copy { stream: None, .. } | Action::Fill(_, None) => !accesses.iter().all(is_on_device),
            Action::Copy { .. } => !accesses.is_empty() && accesses.iter().all(|access| access.residence().is_host()),
            _ => false,
        };
        if waits {
            self.streams.wait_for_stream(queue);
        }
        for access in accesses.into_iter().filter(|_| !is_captured) {
            if is_free_to_start {
                judge(self, &access);
            }
            if !waits {
                self.streams.add(queue, access, GpuAccess::replaces);
            }
        }
    }

    fn accesses(&self, call: &GpuCall, stacks: &mut Stacks) -> SmallVec<[GpuAccess; 4]> {
        let (allocations, mut stack) = (self.memory.allocations, None);
        let mut access = |verb, footprint: Footprint, block: Option<Block>, is_kernel| {
            let watch = block.and_then(|block| allocations.watch(block.base));
            let stack = *stack.get_or_insert_with(|| call.stack(stacks));
            GpuAccess { name: call.name, stack, verb, footprint, is_kernel, block, watch }
        };
        let mut of_area = |(verb, area): (Verb, Area)| {
            Some(access(verb, footprint(call, area)?, allocations.lookup(call.words[area.address]), false))
        };
        match call.function.action {
            Action::Copy { to, from, .. } => {
                [(Verb::Writes, to), (Verb::Reads, from)].into_iter().filter_map(of_area).collect()
            }
            Action::Fill(area, _) => of_area((Verb::Writes, area)).into_iter().collect(),
            _ => {
                let whole = |block: Block| Footprint::Dense(Span::sized(block.base as i64, block.bytes as i64));
                let blocks = call.written_pointers().filter_map(|pointer| allocations.lookup(pointer));
                blocks.map(|block| access(Verb::Writes, whole(block), Some(block), true)).collect()
            }
        }
    }
}
