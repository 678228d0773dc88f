//! The checks that the compiler inserts beside tracking: indices, and the buffers of calls with a contract.

pub mod arguments;
pub mod bounds;
pub mod contracts;
pub mod indexed;
mod shapes;

use typeart_layout::{Language, Shape};
use typeart_mpi_shapes::explain::Allocation;
use typeart_mpi_shapes::{Memory, View};
use typeart_report::sink::{self, Key, Verdict};
use typeart_report::{ERRORS_FOUND, Finding, Place, Related};
use typeart_rt_abi::{Block, Storage, ViewKind};

use crate::registry::type_info;
use crate::{lookup, sys};

#[inline(always)]
fn block_at(address: usize) -> Option<Block> {
    lookup::query(address, |found| found.map(|(record, described)| lookup::block_of(record, described)))
}

fn memory(block: &Block) -> Memory {
    let convert = |view: &typeart_rt_abi::View| {
        let element = type_info(view.element)?.ty.clone();
        // A struct that does not divide its block is a header, or a base struct, with something else behind it.
        let is_header = (view.kind, view.offset) == (ViewKind::Held, 0)
            && matches!(element.shape(), Shape::Record(_))
            && !block.bytes.is_multiple_of(view.element_size);
        let count = view.count_in(block.bytes).min(if is_header { 1 } else { usize::MAX }) as u64;
        Some(View { offset: view.offset as u64, count, element, constructed: view.kind == ViewKind::Constructed })
    };
    // With one view missing, the others alone could raise a false alarm.
    let views = block.description.views.get().iter().map(convert).collect::<Option<_>>();
    Memory::new(block.bytes as u64, views.unwrap_or_default())
}

fn allocation<'a>(block: &Block, memory: &'a Memory) -> Allocation<'a> {
    let language = [Language::Cxx, Language::Fortran].into_iter().find(|&it| it as u8 == block.description.language);
    Allocation { memory, variable: block.description.name.text(), language: language.unwrap_or_default() }
}

fn title(block: &Block) -> String {
    allocation(block, &memory(block)).title()
}

/// Records a finding about `block`, and ends the program if the user asked for that.
fn report(key: Key, block: Option<&Block>, describe: impl FnOnce() -> Finding) {
    let origin = block.map(|block| block.description).filter(|description| description.place.line != 0);
    let related = origin.map(|description| {
        let (verb, place) =
            (if description.storage == Storage::Heap { "allocated" } else { "declared" }, description.place);
        Related::new(verb, Place::source(place.file.text(), place.line, place.column))
    });
    // One helper function may serve many allocations.
    let key = key.with(origin.map(|description| (description.name.get(), description.place.line)));
    if sink::report(key, || Finding { related: related.into_iter().collect(), ..describe() }) == Verdict::Halt {
        stop();
    }
}

pub fn stop() -> ! {
    sink::flush();
    sys::stop(ERRORS_FOUND)
}
