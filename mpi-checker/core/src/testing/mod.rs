//! One rank of four for the checks' tests, with a fake library, fake allocations and a sink that keeps its findings.

#![allow(unsafe_code, reason = "it stands in for the program and for MPI")]

mod library;
mod process;

pub use library::{ANY_SOURCE, ANY_TAG, FLOAT, INT, PROC_NULL, WIDE, WORLD};

use crate::calls::{Call, HandleUse};
use crate::dispatch::Checker;
use library::FakeLibrary;
use process::{FakeAllocations, FakeSink};
use std::cell::Cell;
use typeart_mpi_library::{Constants, Library, ThreadLevel};
use typeart_mpi_table::roles::{Lifecycle, Role};
use typeart_mpi_table::{Form, Intent, procedures};
use typeart_report::Settings;

/// `call!(rank, MPI_Send(data, 1, INT, 1, 0, WORLD))`. Numbers and references both become words.
macro_rules! call {
    ($rank:expr, $name:ident($($argument:expr),*)) => {
        $rank.run(stringify!($name), &[$($crate::testing::Word::word($argument)),*], |_| ())
    };
}
pub(crate) use call;

pub trait Word {
    fn word(self) -> usize;
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Word for $number {
            fn word(self) -> usize {
                self as usize
            }
        }
    )*};
}
numbers!(i32 i64 usize);

/// What a call may be given the address of.
pub trait Variable {}
impl Variable for i64 {}
impl<T, const N: usize> Variable for [T; N] {}

impl<T: Variable> Word for &mut T {
    fn word(self) -> usize {
        std::ptr::from_mut(self).expose_provenance()
    }
}

pub struct Rank {
    checker: &'static Checker,
    pub library: &'static FakeLibrary,
    allocations: &'static FakeAllocations,
    sink: &'static FakeSink,
    /// The one that makes the calls.
    pub thread: Cell<u32>,
    /// Each call has a site of its own, and each object a handle.
    serial: Cell<usize>,
}

impl Rank {
    pub fn new() -> Self {
        Self::with(Settings::default())
    }

    pub fn with(settings: Settings) -> Self {
        Self::started(settings, ThreadLevel::MainOnly)
    }

    pub fn threaded() -> Self {
        Self::started(Settings::default(), ThreadLevel::Multiple)
    }

    fn started(settings: Settings, level: ThreadLevel) -> Self {
        let rank = Self::unstarted(settings, level);
        call!(rank, MPI_Init(0, 0));
        rank.checker.connect_model(1, library::GROUP);
        rank
    }

    pub fn before_init() -> Self {
        Self::unstarted(Settings::default(), ThreadLevel::MainOnly)
    }

    fn unstarted(settings: Settings, level: ThreadLevel) -> Self {
        fn forever<T>(value: T) -> &'static T {
            Box::leak(Box::new(value))
        }
        let (library, sink) = (forever(FakeLibrary::new(level)), forever(FakeSink::new(settings)));
        let allocations = forever(FakeAllocations::default());
        let checker = forever(Checker::new((library, None), allocations, sink));
        Self { checker, library, allocations, sink, thread: 1.into(), serial: 0.into() }
    }

    pub fn constants(&self) -> &Constants {
        self.library.constants()
    }

    /// A tracked `int[count]` of zeros.
    pub fn ints(&self, count: usize) -> usize {
        self.allocations.ints(count)
    }

    pub fn free(&self, data: usize) {
        self.allocations.free(data);
    }

    pub fn set(&self, data: usize, index: usize, value: i32) {
        // SAFETY: tests pass what `ints` has returned, which is never given back.
        unsafe { *std::ptr::with_exposed_provenance_mut::<i32>(data).add(index) = value };
    }

    /// One over `count` ints on each rank.
    pub fn window(&self, count: usize) -> i64 {
        let mut window = 0;
        call!(self, MPI_Win_create(self.ints(count), 4 * count, 4, self.constants().info_null.0, WORLD, &mut window));
        window
    }

    /// MPI makes and frees the call's objects, completes what it waits for, and does `effect`.
    pub fn run(&self, name: &str, words: &[usize], effect: impl Fn(&[usize])) {
        let procedure = procedures().iter().position(|procedure| procedure.name == name).expect("no such procedure");
        let plan = self.checker.plan(procedure, Form::Plain);
        assert_eq!(words.len(), plan.signature.arguments.len(), "the arguments of {name}");
        let words = &crate::calls::words(words);
        let forward = |words: &crate::calls::Words| {
            self.act(&plan.signature, words);
            effect(words);
            0
        };
        // SAFETY: tests pass valid pointers. The site is in no stack, so no frame is read.
        let call =
            unsafe { Call::new(&plan.signature, (true, self.thread.get()), (self.next(), 0), (words, None), &forward) };
        let errands = self.checker.before(plan, &call, 0);
        errands.as_ref().map_or_else(|| call.run(), |errands| self.checker.run(&call, errands));
        self.checker.after(plan, &call, 0, errands, 0);
    }

    /// Makes a call from the site that all such calls have.
    pub fn again(&self, call: impl FnOnce()) {
        let serial = self.serial.replace(1 << 20);
        call();
        self.serial.set(serial);
    }

    fn next(&self) -> usize {
        self.serial.update(|serial| serial + 1);
        0x10_0000 + 16 * self.serial.get()
    }

    fn act(&self, signature: &crate::calls::Signature, words: &[usize]) {
        let slot = |index: usize| std::ptr::with_exposed_provenance_mut::<i64>(words[index]);
        // SAFETY: tests pass the addresses of so many handles.
        let write = |index: usize, entry: usize, value: i64| unsafe { *slot(index).add(entry) = value };
        match signature.semantics.role {
            Role::Lifecycle(Lifecycle::Init) => self.library.set_running(true),
            Role::Lifecycle(Lifecycle::Finalize) => self.library.set_running(false),
            _ => {}
        }
        for changed in &signature.changed {
            match changed.usage {
                HandleUse::Creates => {
                    let handle = self.next() as i64;
                    self.library.note_outline(handle, signature.name, words);
                    write(changed.argument.index(), 0, handle);
                }
                HandleUse::Frees => write(changed.argument.index(), 0, self.constants().null(changed.kind).0),
                _ => {}
            }
        }
        if let Some(request) = signature.new_request {
            let handle = self.next() as i64;
            self.library.note_request(handle, signature.name.ends_with("_init"));
            write(request.index(), 0, handle);
        }
        let ends_requests = signature.name.starts_with("MPI_Wait") || signature.name == "MPI_Request_free";
        if let Some(requests) = signature.requests.filter(|it| ends_requests && it.parameter.intent != Intent::In) {
            for entry in 0..if requests.is_array() { words[0] } else { 1 } {
                // SAFETY: as above.
                let is_persistent = self.library.is_persistent(unsafe { *slot(requests.index()).add(entry) });
                if !is_persistent || signature.name == "MPI_Request_free" {
                    write(requests.index(), entry, self.constants().request_null.0);
                }
            }
        }
    }

    /// Those since the last time, each as `check: message`.
    pub fn findings(&self) -> Vec<String> {
        self.sink.take()
    }

    /// The findings since the last time start with these.
    #[track_caller]
    pub fn expect<const N: usize>(&self, starts: [&str; N]) {
        let findings = self.findings();
        let agree =
            findings.len() == N && findings.iter().zip(starts).all(|(finding, start)| finding.starts_with(start));
        assert!(agree, "found {findings:#?}\nbut expected {starts:#?}");
    }
}
