//! The checks that the compiler inserts beside tracking: indices, and the buffers of calls with a contract.

pub mod arguments;
pub mod bounds;
pub mod contracts;
pub mod hdf5;
pub mod indexed;
mod shapes;

use typeart_layout::Language;
use typeart_mpi_shapes::Memory;
use typeart_mpi_shapes::explain::Allocation;
use typeart_report::sink::{self, Key, Verdict};
use typeart_report::{ERRORS_FOUND, Finding, Place, Related};
use typeart_rt_abi::{Block, Storage};

use crate::registry::type_info;
use crate::{lookup, passing, sys};

#[inline(always)]
fn block_at(address: usize) -> Option<Block> {
    lookup::query(address, |found| found.map(|(record, described)| lookup::block_of(record, described)))
}

#[inline(always)]
fn buffer_at(address: usize) -> Option<Block> {
    let (record, described) = passing::recall(address)
        .map(|(found, _)| found)
        .filter(|&found| passing::is_plain(found))
        .or_else(|| passing::find_buffer(address))?;
    Some(lookup::block_of(record, described))
}

fn memory(block: &Block) -> Memory {
    Memory::of_block(block, |key| Some(type_info(key)?.ty.clone()))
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
