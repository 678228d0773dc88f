//! Finds the type and the extent of a buffer in the debug information of the running program.
//!
//! A buffer lies in a heap block, which is typed by the pointers to it ([`heap`]), in a variable of some frame above
//! the call ([`locals`]), or in a static one ([`statics`]). What is optimised out, ambiguous or possibly stale gives no
//! answer. Files and units are read when a question needs them.

#![expect(non_upper_case_globals, reason = "DWARF names its constants so, and we match on them")]

mod containers;
mod dwarf;
mod heap;
mod locals;
mod memory;
mod passed;
mod pointers;
mod process;
mod site;
mod sources;
mod stack;
mod statements;
mod statics;
mod types;

use std::ops::Range;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use typeart_layout::{Language, Type};

pub use dwarf::Place;
use dwarf::{Module, keep};
use process::{Frame, Loaded};
use site::Site;
use sources::Sources;
use stack::Stack;
use types::Types;

/// The heap block around an address.
pub type Heap<'a> = &'a dyn Fn(usize) -> Option<Range<usize>>;

/// About a buffer of a call that this thread is making.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub address: usize,
    pub is_written: bool,
    /// As C spells it: `MPI_Send`.
    pub procedure: &'a str,
    /// The position of the buffer among its arguments.
    pub argument: usize,
    /// The name of the buffer's datatype, or empty.
    pub datatype: &'a str,
    /// The call has one item, which may be a header with its payload.
    pub is_single: bool,
    /// The datatype is made of different basic types, so a pointer to a number may stand for the struct that it begins.
    pub is_mixed: bool,
    pub return_address: usize,
    pub heap: Heap<'a>,
}

#[derive(Clone, Debug)]
pub struct Record {
    pub base: usize,
    pub bytes: usize,
    pub description: Description,
}

/// All that is known about an allocation apart from its address and size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Description {
    /// A byte matches if it does in one of the views that cover it, or if none does.
    pub views: Vec<View>,
    pub name: String,
    /// Where a variable is declared.
    pub place: Option<Place>,
    pub storage: Storage,
    pub language: Language,
    pub is_constant: bool,
}

/// Elements side by side, from `offset` on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub offset: usize,
    /// `None` for as many as there is room for.
    pub count: Option<usize>,
    pub element: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Heap,
    Stack,
    Global,
    ThreadLocal,
}

/// Why there is no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    /// The function that makes the call has no debug information.
    NoDebugInfo,
    /// The buffer is a temporary, or optimised out, or the answer would be a guess.
    NotDescribed,
}

/// What has been read so far.
#[derive(Default)]
pub struct DebugInfo {
    modules: FxHashMap<(PathBuf, usize), Option<&'static Module>>,
    /// By module and return address.
    sites: FxHashMap<(usize, usize), Option<&'static Site>>,
    tail_calls: FxHashMap<(usize, String), Vec<usize>>,
    sources: Sources,
    types: Types,
    /// The objects that searches beyond what the calls name have looked at.
    steps_taken: usize,
}

impl DebugInfo {
    pub fn find(&mut self, question: Question) -> Result<Record, Unknown> {
        let mut stack = self.stack(question);
        let is_on_stack = stack.frames.iter().any(|(frame, _)| frame.stack.contains(&question.address));
        let record = if stack.statement(0).is_some_and(|argument| argument.is_value) {
            None
        } else if is_on_stack {
            locals::find(&mut stack, &mut self.types, question)
        } else if let Some(block) = (question.heap)(question.address) {
            heap::find(self, &mut stack, question, block)
        } else {
            statics::find(self, &mut stack, question)
        };
        let has_debug_info = stack.frames.first().is_some_and(|(_, site)| site.is_some_and(Site::has_variables));
        record.ok_or(if has_debug_info { Unknown::NotDescribed } else { Unknown::NoDebugInfo })
    }

    /// The return addresses that the call of `procedure` would have left on the stack, had the optimiser not made jumps
    /// of the last calls on the way. The innermost comes first.
    fn tail_calls(&mut self, return_address: usize, procedure: &str) -> Vec<usize> {
        let Some(site) = self.site(return_address) else { return Vec::new() };
        let find =
            || site.tail_calls(procedure).into_iter().map(|it| site.module.bias.wrapping_add(it as usize)).collect();
        self.tail_calls.entry((std::ptr::from_ref(site).addr(), procedure.into())).or_insert_with(find).clone()
    }

    fn stack(&mut self, question: Question) -> Stack {
        let left = self.tail_calls(question.return_address, question.procedure);
        let left = left.into_iter().map(|return_address| Frame { return_address, stack: 0..0, saved: None });
        let frames = left.chain(process::frames_from(question.return_address));
        Stack::new(frames.map(|frame| (frame.clone(), self.site(frame.return_address))).collect(), question)
    }

    fn module(&mut self, Loaded { path, bias, .. }: &Loaded) -> Option<&'static Module> {
        *self.modules.entry((path.clone(), *bias)).or_insert_with(|| Module::open(path, Some(*bias)))
    }

    fn site(&mut self, return_address: usize) -> Option<&'static Site> {
        let module = self.module(&process::loaded_at(return_address)?)?;
        let read = || Site::at(module, (return_address - module.bias) as u64, &mut self.sources).map(keep);
        *self.sites.entry((std::ptr::from_ref(module).addr(), return_address)).or_insert_with(read)
    }
}

/// Finds the frames that tail calls have left out of a stack, after its program has ended.
#[derive(Default)]
pub struct TailCalls {
    modules: FxHashMap<PathBuf, Option<&'static Module>>,
    known: FxHashMap<(PathBuf, u64, String), Vec<u64>>,
    sources: Sources,
}

impl TailCalls {
    /// The jumps by which the call at `address` has reached `procedure`, the last one first. Each address is one of
    /// the file, and lies inside its instruction.
    pub fn find(&mut self, file: &Path, address: u64, procedure: &str) -> Vec<u64> {
        let mut find = || {
            let module = (*self.modules.entry(file.into()).or_insert_with(|| Module::open(file, None)))?;
            let site = Site::at(module, address.checked_add(1)?, &mut self.sources)?;
            let behind = [site.tail_calls(procedure), site.indirect_tail_calls(procedure)].concat();
            Some(behind.into_iter().map(|address| address.saturating_sub(1)).collect())
        };
        self.known.entry((file.into(), address, procedure.into())).or_insert_with(|| find().unwrap_or_default()).clone()
    }
}
