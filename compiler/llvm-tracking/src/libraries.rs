//! Lets the blocks that a library allocates and frees name the user's line.
//!
//! ```text
//! values.resize(n);    =>    __typeart_pass_caller();    at the line of `resize`
//!                            _M_default_append(...)      what is left of it after inlining
//!                            __typeart_passed(1);
//! ```
//!
//! It runs after optimisation, so only the calls that really lead to an allocator pay: not the usual `push_back`.

use inkwell::builder::{Builder, BuilderError};
use rustc_hash::{FxHashMap, FxHashSet};
use typeart_runtime_calls::Entry;

use crate::entry::{Emitter, attribute};
use crate::ir::{BasicBlock, Class, DataLayout, Node, Opcode, Value};

const HEAP_ENTRIES: [Entry; 4] = [Entry::Heap, Entry::HeapString, Entry::HeapFree, Entry::Reallocated];

/// Whether the file at a path is a system header.
pub type IsSystem<'a> = &'a dyn Fn(&str) -> bool;

struct Places<'a, 'ctx> {
    is_system: IsSystem<'a>,
    files: FxHashMap<Node<'ctx>, bool>,
}

impl<'ctx> Places<'_, 'ctx> {
    fn is_library(&mut self, place: Node<'ctx>) -> bool {
        place.position().is_some_and(|(file, ..)| {
            *self.files.entry(file).or_insert_with(|| {
                let (name, folder) = file.path();
                (self.is_system)(&std::path::Path::new(&*folder).join(&*name).to_string_lossy())
            })
        })
    }

    /// The innermost of the user's calls that `call` has been inlined into, or its own place if that is the user's.
    fn of_user(&mut self, call: Value<'ctx>) -> Option<Node<'ctx>> {
        std::iter::successors(call.source(), |place| place.inlined_at()).find(|&place| !self.is_library(place))
    }
}

/// A function of a library that was not rebuilt, which by its name allocates what the program may pass to MPI.
fn is_foreign_allocator(function: Value<'_>) -> bool {
    const OWN_RECORDS: [&str; 6] = ["malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "valloc"];
    const STRING_GROWTH: [&str; 7] =
        ["_M_create", "_M_construct", "_M_replace", "_M_mutate", "_M_append", "6resize", "7reserve"];
    let name = function.name();
    let is_string = name.contains("basic_string") && STRING_GROWTH.iter().any(|part| name.contains(part));
    let is_ours =
        ["__typeart_", "llvm.", "_Fortran", "_ZNSa", "_ZNSt", "_ZSt", "__cxa_"].iter().any(|it| name.starts_with(it));
    let is_named_so = !is_ours && !OWN_RECORDS.contains(&&*name) && name.to_lowercase().contains("alloc");
    !function.is_defined() && (is_string || is_named_so || name.starts_with("_FortranAAssign"))
}

/// As that of a virtual destructor, or by which a `shared_ptr` lets go of its object.
fn is_virtual_release<'ctx>(call: Value<'ctx>, layout: DataLayout<'ctx>) -> bool {
    let loaded_from = |value: Value<'ctx>| value.is(Opcode::LLVMLoad).then(|| value.operand(0))?;
    let table = call.callee().and_then(loaded_from).map(|slot| layout.base_and_offset(slot).0);
    table.is_some_and(|table| table.is(Opcode::LLVMLoad))
        && call.arguments().len() == 1
        && call.ty().class() == Class::Void
}

pub(crate) fn name_callers(emitter: &Emitter<'_, '_>, is_system: IsSystem<'_>) -> Result<(), BuilderError> {
    let mut places = Places { is_system, files: FxHashMap::default() };
    let entries = HEAP_ENTRIES.map(|entry| emitter.module.get_function(entry.symbol()).map(Value::new));
    let foreign = Value::functions(emitter.module).filter(|function| is_foreign_allocator(*function));
    let layout = DataLayout::of(emitter.module);
    let instructions = Value::functions(emitter.module).flat_map(Value::blocks).flat_map(BasicBlock::instructions);
    let releases = instructions.filter(|&call| is_virtual_release(call, layout));
    let releases: Vec<_> =
        releases.filter(|call| call.source().is_some_and(|place| places.is_library(place))).collect();
    let mut pending: Vec<_> = entries.into_iter().flatten().chain(foreign).flat_map(calls_of).chain(releases).collect();
    let (mut seen, mut outermost) = (FxHashSet::default(), Vec::new());
    while let Some(call) = pending.pop() {
        match places.of_user(call) {
            // The user's own call of an allocator has its site.
            Some(place) if entries.contains(&call.callee()) && Some(place) == call.source() => {}
            Some(place) => outermost.push((call, place)),
            None if call.source().is_some() => {
                pending.extend(call.function().filter(|&it| seen.insert(it)).into_iter().flat_map(calls_of))
            }
            None => {}
        }
    }
    let builder = emitter.context.create_builder();
    outermost.into_iter().try_for_each(|(call, place)| surround(emitter, &builder, call, place))
}

fn calls_of(callee: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    callee.users().filter(move |user| user.callee() == Some(callee))
}

fn surround<'ctx>(
    emitter: &Emitter<'_, 'ctx>,
    builder: &Builder<'ctx>,
    call: Value<'ctx>,
    place: Node<'ctx>,
) -> Result<(), BuilderError> {
    call.separate_continuation();
    let continuation = || call.continuation()?.instructions().find(|first| !first.is(Opcode::LLVMPHI));
    let Some(next) = call.next().or_else(continuation).filter(|_| !call.must_be_last()) else { return Ok(()) };
    call.receive(builder, call);
    place.become_current(builder);
    let before = emitter.call(builder, Entry::PassCaller, &[])?;
    before.add_attribute(inkwell::attributes::AttributeLoc::Function, attribute(emitter.context, "nomerge", 0));
    next.receive(builder, call);
    emitter.call(builder, Entry::Passed, &[emitter.size(1).into()]).map(drop)
}
