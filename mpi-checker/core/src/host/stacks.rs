//! The stack of each call, at the price of a few comparisons.
//!
//! A stack is unwound once, and we remember where each return address lay. A later call from the same site with the same
//! stack pointer only compares those words.

use rustc_hash::FxHashMap;
use std::ffi::{c_int, c_void};
use std::rc::Rc;
use std::sync::OnceLock;
use typeart_mpi_library::loader::Module;
use typeart_report::{Place, sink};
use typeart_rt_abi::spread;

const MOST_FRAMES: usize = 32;
/// Stacks are never freed. Past this many, a new one has only its innermost frame.
const MOST_STACKS: usize = 1 << 15;
const MOST_LAYOUTS: usize = 1 << 13;
const MOST_WITH_ONE_START: usize = 64;
const RECENT: usize = 256;

/// Equal stacks are one object.
#[derive(Debug)]
pub struct CallStack {
    /// Innermost first, and at least one.
    return_addresses: &'static [usize],
    pub callers: u64,
}

impl CallStack {
    /// The return address of the call itself.
    pub fn site(&self) -> usize {
        self.return_addresses[0]
    }

    pub fn place(&self) -> Place {
        Place::calls(self.return_addresses)
    }
}

/// Where a stack's return addresses lay, from the second on.
struct Layout {
    slots: Box<[(usize, usize)]>,
    stack: &'static CallStack,
}

impl Layout {
    /// # Safety
    /// This thread is inside a call with the return address and the stack pointer of the one that was unwound.
    #[inline(always)]
    unsafe fn is_current(&self) -> bool {
        // SAFETY: each slot lay in the frame of the function that the word before it returns into. That word has been
        // found unchanged, so the frame is there again.
        self.slots.iter().all(|&(slot, word)| unsafe { read(slot) } == word)
    }
}

/// A call's return address and stack pointer.
type Start = (usize, usize);

#[derive(Default)]
pub struct Stacks {
    /// The last used first.
    layouts: FxHashMap<Start, Vec<Rc<Layout>>>,
    layout_count: usize,
    /// In front of that map, and by the same key.
    recent: Vec<(Start, Option<Rc<Layout>>)>,
    all: FxHashMap<&'static [usize], &'static CallStack>,
}

impl Stacks {
    /// # Safety
    /// This thread is inside a call that returns to `site`, and that was entered with the stack pointer `frame`.
    #[inline(always)]
    pub unsafe fn current(&mut self, site: usize, frame: usize) -> &'static CallStack {
        let place = spread((site ^ frame) as u64, RECENT);
        // SAFETY: by this function's contract.
        unsafe {
            match self.recent.get(place) {
                Some((start, Some(layout))) if *start == (site, frame) && layout.is_current() => layout.stack,
                _ => self.search(site, frame, place),
            }
        }
    }

    /// # Safety
    /// As for [`Self::current`].
    #[inline(never)]
    unsafe fn search(&mut self, site: usize, frame: usize, place: usize) -> &'static CallStack {
        let known = self.layouts.get_mut(&(site, frame)).and_then(|layouts| {
            // SAFETY: by this function's contract.
            let index = layouts.iter().position(|layout| unsafe { layout.is_current() })?;
            layouts.swap(index, index.saturating_sub(1));
            Some(layouts[index.saturating_sub(1)].clone())
        });
        let layout = known.unwrap_or_else(|| self.learn(site, frame));
        self.recent.resize(RECENT, Default::default());
        self.recent[place].0 = (site, frame);
        self.recent[place].1.insert(layout).stack
    }

    #[cold]
    fn learn(&mut self, site: usize, frame: usize) -> Rc<Layout> {
        let frames = unwind_from(site);
        let slots: Box<[_]> = frames.iter().map_while(|&(slot, word)| Some((slot?, word))).collect();
        // Our own frames lie between a callback and the call that runs it.
        static OWN: OnceLock<Option<Module>> = OnceLock::new();
        let is_programs = |&word: &usize| !OWN.get_or_init(Module::own).as_ref().is_some_and(|own| own.contains(word));
        let stack =
            self.intern(std::iter::once(site).chain(slots.iter().map(|&(_, word)| word).filter(is_programs)).collect());
        if self.layout_count >= MOST_LAYOUTS {
            (self.layouts, self.layout_count) = Default::default();
        }
        let layouts = self.layouts.entry((site, frame)).or_default();
        self.layout_count += usize::from(layouts.len() < MOST_WITH_ONE_START);
        layouts.truncate(MOST_WITH_ONE_START - 1);
        layouts.insert_mut(0, Rc::new(Layout { slots, stack })).clone()
    }

    pub fn intern(&mut self, mut return_addresses: Vec<usize>) -> &'static CallStack {
        if self.all.len() >= MOST_STACKS && !self.all.contains_key(&return_addresses[..]) {
            return_addresses.truncate(1);
        }
        self.all.get(&return_addresses[..]).copied().unwrap_or_else(|| {
            let return_addresses = &*return_addresses.leak();
            let stack =
                Box::leak(Box::new(CallStack { return_addresses, callers: sink::callers_digest(return_addresses) }));
            *self.all.entry(return_addresses).or_insert(stack)
        })
    }
}

/// # Safety
/// The word lies in a frame of this thread's stack.
#[inline]
unsafe fn read(slot: usize) -> usize {
    // SAFETY: by this function's contract.
    unsafe { std::ptr::with_exposed_provenance::<usize>(slot).read_volatile() }
}

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, state: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// In an exit handler: the address behind the call of `exit`.
pub fn caller_of_exit() -> Option<usize> {
    let mut stack = [0usize; MOST_FRAMES];
    // SAFETY: there is room for as many addresses as `backtrace` is told.
    unsafe { libc::backtrace(stack.as_mut_ptr().cast(), MOST_FRAMES as c_int) };
    let passed = [Module::own()?, Module::containing((libc::exit as *const ()).addr())?];
    stack.into_iter().find(|&address| !passed.iter().any(|module| module.contains(address)))
}

/// The return addresses outside the call that returns to `site`, each with the place where it lies.
fn unwind_from(site: usize) -> Vec<(Option<usize>, usize)> {
    /// Room for our own frames too.
    const MOST: usize = 2 * MOST_FRAMES;
    unsafe extern "C" fn visit(context: *mut c_void, frames: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its context, and our own pointer.
        let (frames, frame) =
            unsafe { (&mut *frames.cast::<Vec<(usize, usize)>>(), (_Unwind_GetIP(context), _Unwind_GetCFA(context))) };
        frames.push(frame);
        c_int::from(frames.len() == MOST)
    }
    // Each has the address that its callee returns to, and its stack pointer at that call.
    let mut frames: Vec<(usize, usize)> = Vec::with_capacity(MOST);
    // SAFETY: `visit` expects what is passed here.
    unsafe { _Unwind_Backtrace(visit, (&raw mut frames).cast()) };
    let start = frames.iter().position(|&(address, _)| address == site).unwrap_or(frames.len());
    let locate = |pair: &[(usize, usize)]| {
        let ((_, low), (address, high)) = (pair[0], pair[1]);
        // It lies at the top of the callee's frame on x86-64, and anywhere in it on AArch64. A frame that seems huge
        // is a change of stacks.
        let slots =
            (low..high).step_by(size_of::<usize>()).rev().take(if high.wrapping_sub(low) < 1 << 30 { 4096 } else { 0 });
        // SAFETY: the words lie between two stack pointers of this thread.
        ({ slots }.find(|&slot| unsafe { read(slot) } == address), address)
    };
    frames[start..].windows(2).take(MOST_FRAMES - 1).take_while(|pair| pair[1].0 != 0).map(locate).collect()
}
