//! The runtime's allocation map, seen through its C interface. Without the runtime, nothing is tracked.

use super::{Allocations, gpu, memory};
use std::cell::Cell;
use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use typeart_layout::{Type, embedded};
use typeart_mpi_library::loader;
use typeart_rt_abi::{Block, Death, ENTRY_POINT, EntryPoint, Interface, Proof, Residence, TypeKey, VERSION, Watch};

pub struct Runtime {
    interface: Option<&'static Interface>,
    untrack: Option<extern "C" fn(address: usize)>,
}

impl Runtime {
    /// The loader brings the runtime along with the checker. From the first call on, it tracks every heap block.
    pub fn get() -> &'static Self {
        static RUNTIME: OnceLock<Runtime> = OnceLock::new();
        RUNTIME.get_or_init(|| {
            let symbol = |name| loader::first_definition(name).unwrap_or(0);
            // SAFETY: the runtime defines these symbols with these types.
            let (entry, untrack) = unsafe {
                (
                    transmute::<usize, Option<EntryPoint>>(symbol(ENTRY_POINT)),
                    transmute::<usize, Option<extern "C" fn(usize)>>(symbol(c"__typeart_free")),
                )
            };
            let interface = entry.and_then(|entry| entry(VERSION)).inspect(|interface| (interface.track_all_blocks)());
            if entry.is_some() && interface.is_none() {
                eprintln!(
                    "typeart: error: the program loads the runtime of an earlier release; rebuild it with this one"
                );
                super::threads::end_process(typeart_report::INCOMPLETE)
            }
            Self { interface, untrack }
        })
    }

    /// Has the runtime keep proof of the blocks that were freed last.
    pub(crate) fn delay_frees(&self) {
        self.interface.into_iter().for_each(|interface| (interface.delay_frees)());
    }

    /// This thread's switch for leaving MPI's own blocks untracked.
    pub(crate) fn scratch_switch(&self) -> Option<&'static Cell<bool>> {
        self.interface.map(|interface| (interface.scratch_switch)())
    }

    pub(crate) fn track_gpu_block(&self, (base, bytes, residence): (usize, usize, Residence), caller: usize) {
        self.interface.into_iter().for_each(|interface| (interface.track_gpu_block)(base, bytes, residence, caller));
    }

    pub(crate) fn free_gpu_block(&self, base: usize, caller: usize) {
        self.interface.into_iter().for_each(|interface| (interface.free_gpu_block)(base, caller));
    }

    pub(crate) fn written_parameters(&self, kernel: usize) -> u64 {
        self.interface.map_or(0, |interface| (interface.written_parameters)(kernel))
    }

    /// Whether any code in the process was instrumented.
    pub(crate) fn has_units(&self) -> bool {
        self.interface.is_some_and(|interface| (interface.instrumented_units)() > 0)
    }
}

/// Has the runtime fill in a value.
#[inline(always)]
fn ask<T: Default>(query: impl FnOnce(&mut T) -> bool) -> Option<T> {
    let mut answer = T::default();
    query(&mut answer).then_some(answer)
}

impl Allocations for Runtime {
    fn lookup(&self, address: usize) -> Option<Block> {
        self.interface
            .and_then(|interface| ask(|block| (interface.lookup)(address, block)))
            .or_else(|| gpu::ask_driver(address))
    }

    fn lookup_buffer(&self, address: usize, proof: &mut Proof) -> Option<Block> {
        self.interface
            .and_then(|interface| ask(|block| (interface.lookup_buffer)(address, block, proof)))
            .or_else(|| gpu::ask_driver(address))
    }

    fn section_end(&self, address: usize) -> Option<usize> {
        self.interface.map(|interface| (interface.section_end)(address)).filter(|&end| end != 0)
    }

    fn is_status_unread(&self) -> bool {
        self.interface.is_some_and(|interface| (interface.is_status_unread)())
    }

    fn lookup_dead(&self, address: usize, frame: usize) -> Option<Death> {
        self.interface.and_then(|interface| ask(|death| (interface.lookup_dead)(address, frame, death)))
    }

    fn watch(&self, address: usize) -> Option<Watch> {
        self.interface.and_then(|interface| ask(|watch| (interface.watch)(address, watch)))
    }

    fn death(&self, watch: &Watch) -> Option<Death> {
        self.interface.and_then(|interface| ask(|death| (interface.has_died)(watch, death)))
    }

    fn deaths(&'static self) -> &'static AtomicU64 {
        static NONE: AtomicU64 = AtomicU64::new(0);
        self.interface.map_or(&NONE, |interface| interface.deaths)
    }

    fn untrack(&self, address: usize) {
        self.untrack.into_iter().for_each(|untrack| untrack(address));
    }

    fn announce_mapping(&self, bytes: std::ops::Range<usize>) {
        self.interface.into_iter().for_each(|interface| (interface.announce_mapping)(bytes.start, bytes.len()));
    }

    fn element_type(&self, key: TypeKey) -> Option<Type> {
        embedded::decode_type((self.interface?.encoded_type)(key).get()).ok()
    }

    fn is_mapped(&self, address: usize) -> bool {
        memory::is_mapped(address)
    }
}
