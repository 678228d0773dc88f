//! The allocations and the journal of a process under test.

use crate::host::{Allocations, Sink};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use typeart_layout::{Scalar, Type};
use typeart_report::sink::{Key, Verdict};
use typeart_report::{Check, Finding, Settings};
use typeart_rt_abi::{Block, Death, Description, Proof, Slice, TypeKey, View, ViewKind, Watch};

static INTS: Description = Description {
    views: Slice::new(&[View {
        offset: 0,
        count: View::TO_THE_END,
        element_size: 4,
        element: TypeKey(0),
        kind: ViewKind::Declared,
    }]),
    ..Description::UNKNOWN
};

/// Each block with whether it lives, and how many have died.
#[derive(Default)]
pub struct FakeAllocations(Mutex<Vec<(Block, bool)>>, AtomicU64);

impl FakeAllocations {
    pub fn ints(&self, count: usize) -> usize {
        // With room behind it, so that no block starts where another ends.
        let base = vec![0i32; count + 16].leak().as_mut_ptr().expose_provenance();
        self.0.lock().unwrap().push((Block { base, bytes: 4 * count, description: &INTS }, true));
        base
    }

    pub fn free(&self, base: usize) {
        self.1.fetch_add(1, Relaxed);
        self.0.lock().unwrap().iter_mut().filter(|(block, _)| block.base == base).for_each(|(_, lives)| *lives = false);
    }

    fn find(&self, address: usize, lives: bool) -> Option<Block> {
        let is_it = |it: &&(Block, bool)| it.1 == lives && address.wrapping_sub(it.0.base) < it.0.bytes;
        self.0.lock().unwrap().iter().find(is_it).map(|it| it.0)
    }
}

impl Allocations for FakeAllocations {
    fn lookup(&self, address: usize) -> Option<Block> {
        self.find(address, true)
    }

    fn lookup_buffer(&self, address: usize, _: &mut Proof) -> Option<Block> {
        self.lookup(address)
    }

    fn lookup_dead(&self, address: usize, _: usize) -> Option<Death> {
        self.find(address, false).map(|block| Death { block, ..Death::default() })
    }

    fn watch(&self, address: usize) -> Option<Watch> {
        self.lookup(address).map(|block| Watch { block, since: self.1.load(Relaxed) })
    }

    fn death(&self, watch: &Watch) -> Option<Death> {
        self.lookup_dead(watch.block.base, 0)
    }

    fn deaths(&'static self) -> &'static AtomicU64 {
        &self.1
    }

    fn untrack(&self, address: usize) {
        self.free(address);
    }

    fn announce_mapping(&self, _: std::ops::Range<usize>) {}

    fn element_type(&self, _: TypeKey) -> Option<Type> {
        Some(Scalar::Signed(4).into())
    }

    fn is_mapped(&self, address: usize) -> bool {
        address >= 4096
    }
}

pub struct FakeSink {
    settings: Settings,
    seen: Mutex<Vec<Key>>,
    findings: Mutex<Vec<String>>,
}

impl FakeSink {
    pub fn new(settings: Settings) -> Self {
        Self { settings, seen: Mutex::default(), findings: Mutex::default() }
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.findings.lock().unwrap())
    }
}

impl Sink for FakeSink {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn report(&self, key: Key, describe: &mut dyn FnMut() -> Finding) -> Verdict {
        let mut seen = self.seen.lock().unwrap();
        if !seen.contains(&key) {
            seen.push(key);
            let Finding { check, message, .. } = describe();
            self.findings.lock().unwrap().push(format!("{check}: {message}"));
        }
        Verdict::GoOn
    }

    fn untracked(&self, _: usize, _: &str) {}

    fn stand_down(&self, _: &[Check], _: &'static str) {}
}
