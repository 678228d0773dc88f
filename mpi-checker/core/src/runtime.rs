//! The runtime's allocation map, seen through its C interface. Without the runtime, nothing is tracked.

use crate::lock;
use crate::process::{self, RuntimeSymbols};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use typeart_layout::{Language, Type, embedded};
use typeart_mpi_shapes::{Memory, explain::Allocation};
use typeart_report::{Check, sink};
use typeart_rt_abi::{Block, Death, Interface, TypeKey, Watch};

#[derive(Default)]
pub struct Runtime {
    symbols: OnceLock<RuntimeSymbols>,
    /// The loader's count when the runtime was last looked for. A plugin may bring it along later.
    loads_seen: AtomicU64,
    converted: Mutex<Converted>,
}

#[derive(Default)]
struct Converted {
    types: FxHashMap<TypeKey, Option<Type>>,
    /// By the address of the description and the size.
    memories: FxHashMap<(usize, usize), Arc<Memory>>,
}

impl Runtime {
    #[cold]
    pub fn connect(&self) -> Option<&'static Interface> {
        let loads = process::loads();
        if self.loads_seen.swap(loads, Relaxed) != loads
            && let Some(symbols) = process::runtime_symbols()
            && self.symbols.set(symbols).is_ok()
        {
            (symbols.interface.track_all_blocks)();
            if sink::settings().checks.contains(Check::BufferLifetime) {
                (symbols.interface.delay_frees)();
            }
        }
        self.connected()
    }

    #[inline]
    fn connected(&self) -> Option<&'static Interface> {
        self.symbols.get().map(|symbols| symbols.interface)
    }

    #[inline]
    fn interface(&self) -> Option<&'static Interface> {
        self.connected().or_else(|| self.connect())
    }

    /// Whether any code in the process was instrumented.
    pub fn has_units(&self) -> bool {
        self.interface().is_some_and(|interface| (interface.instrumented_units)() > 0)
    }

    #[inline(always)]
    pub fn lookup(&self, address: usize) -> Option<Block> {
        let mut block = Block::default();
        (self.interface()?.lookup_buffer)(address, &mut block).then_some(block)
    }

    /// Proof that an address without a record is dead. The program's live frames lie above `frame`.
    pub fn lookup_dead(&self, address: usize, frame: usize) -> Option<Death> {
        let mut death = Death::default();
        (self.connected()?.lookup_dead)(address, frame, &mut death).then_some(death)
    }

    pub fn watch(&self, address: usize) -> Option<Watch> {
        let mut watch = Watch::default();
        (self.connected()?.watch)(address, &mut watch).then_some(watch)
    }

    pub fn death(&self, watch: &Watch) -> Option<Death> {
        let mut death = Death::default();
        (self.connected()?.has_died)(watch, &mut death).then_some(death)
    }

    pub fn untrack(&self, address: usize) {
        if let Some(symbols) = self.symbols.get() {
            (symbols.untrack)(address);
        }
    }

    pub fn memory(&self, block: &Block) -> Arc<Memory> {
        const MOST_MEMORIES: usize = 4096;
        let Converted { types, memories } = &mut *lock(&self.converted);
        if memories.len() > MOST_MEMORIES {
            memories.clear();
        }
        let mut type_of = |key| {
            let decode = || embedded::decode_type((self.connected()?.encoded_type)(key).get()).ok();
            types.entry(key).or_insert_with(decode).clone()
        };
        let convert = || Arc::new(Memory::of_block(block, &mut type_of));
        memories.entry((identity(block), block.bytes)).or_insert_with(convert).clone()
    }
}

/// Equal for blocks with the same types, name and place, for as long as the process lives.
#[inline]
pub fn identity(block: &Block) -> usize {
    std::ptr::from_ref(block.description).addr()
}

pub fn allocation<'a>(block: &Block, memory: &'a Memory) -> Allocation<'a> {
    let languages = [Language::C, Language::Cxx, Language::Fortran];
    let language = languages.into_iter().find(|&language| language as u8 == block.description.language);
    Allocation { memory, variable: block.description.name.text(), language: language.unwrap_or_default() }
}
