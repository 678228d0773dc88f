//! Records from debug information, for the buffers that the runtime has no type for.
//!
//! Finding one takes microseconds, so answers are remembered for each argument of each stack of calls. A remembered
//! answer may be stale, and so can only let a buffer pass: one that does not fit is looked up afresh.

use super::memory::identity;
use crate::calls::CallSite;
use crate::host::Allocations;
use rustc_hash::FxHashMap;
use typeart_debug_info::{self as debug, DebugInfo, Question, Record, Unknown};
use typeart_layout::Type;
use typeart_rt_abi::{Block, Description, Place, Slice, Storage, TypeKey, View, ViewKind};

/// Our keys of types lie above the runtime's.
const FIRST_KEY: u32 = 1 << 31;
const MOST_ANSWERS: usize = 1 << 16;
/// Descriptions are never freed.
const MOST_DESCRIPTIONS: usize = 1 << 16;
/// After so many searches for one argument of one stack, only every so manyth buffer that needs one gets it.
const FREE_SEARCHES: u32 = 1024;
const RATION: u32 = 256;

#[derive(Default)]
pub struct DebugRecords {
    info: DebugInfo,
    types: Vec<Type>,
    keys: FxHashMap<Type, TypeKey>,
    /// By what was found, and the address of the runtime's description of a heap block.
    descriptions: FxHashMap<(debug::Description, usize), &'static Description>,
    answers: FxHashMap<(Context, Subject), Answer>,
    searches: FxHashMap<Context, u32>,
}

/// A stack of calls, and an argument's position.
type Context = (usize, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    /// A heap block and its size, or an address and 0.
    Exactly(usize, usize),
    /// Any heap block with this description of the runtime's, which stands for the place that allocated it.
    From(usize),
    /// The variable that was passed last.
    Variable,
}

#[derive(Clone, Copy)]
struct Answer {
    record: Result<Block, Unknown>,
    /// The buffer did not fit when it was found, and has been reported.
    is_confirmed: bool,
}

pub struct Request<'a> {
    pub site: CallSite,
    pub argument: usize,
    pub address: usize,
    pub is_written: bool,
    /// Its name, or empty.
    pub datatype: &'a str,
    pub is_single: bool,
    pub is_mixed: bool,
    /// The runtime's record, which has no type.
    pub heap_block: Option<Block>,
    pub allocations: &'a dyn Allocations,
}

impl Request<'_> {
    fn context(&self) -> Context {
        (std::ptr::from_ref(self.site.stack).addr(), self.argument)
    }

    fn subjects(&self) -> [Subject; 2] {
        match self.heap_block {
            Some(block) => [Subject::Exactly(block.base, block.bytes), Subject::From(identity(&block))],
            None => [Subject::Exactly(self.address, 0), Subject::Variable],
        }
    }
}

impl DebugRecords {
    pub fn element_type(&self, key: TypeKey) -> Option<Type> {
        self.types.get(key.0.checked_sub(FIRST_KEY)? as usize).cloned()
    }

    /// An earlier answer, and whether it holds even if the buffer does not fit.
    #[inline]
    pub fn recall(&self, request: &Request) -> Option<(Result<Block, Unknown>, bool)> {
        let [exact, similar] = request.subjects().map(|subject| (request.context(), subject));
        if let Some(answer) = self.answers.get(&exact) {
            return Some((answer.record, answer.is_confirmed));
        }
        let record = match (self.answers.get(&similar)?.record, request.heap_block) {
            (Ok(known), Some(block)) => Ok(Block { description: known.description, ..block }),
            (Ok(known), None) if request.address.wrapping_sub(known.base) < known.bytes => Ok(known),
            (Err(unknown), Some(_)) => Err(unknown),
            (_, None) => return None,
        };
        Some((record, false))
    }

    #[cold]
    pub fn search(&mut self, request: &Request) -> Result<Block, Unknown> {
        let searches = self.searches.entry(request.context()).or_default();
        *searches = searches.wrapping_add(1);
        if *searches > FREE_SEARCHES && !searches.is_multiple_of(RATION) {
            return Err(Unknown::NotDescribed);
        }
        let Request { site, address, is_written, heap_block, allocations, argument, datatype, is_single, is_mixed } =
            *request;
        let heap = |at: usize| {
            let block = if at == address { heap_block } else { allocations.lookup(at) };
            block.filter(|it| it.description.storage == Storage::Heap).map(|it| it.base..it.base + it.bytes)
        };
        let (procedure, return_address) = (site.name(), site.stack.site());
        let found = self.info.find(Question {
            address,
            is_written,
            procedure,
            argument,
            datatype,
            is_single,
            is_mixed,
            return_address,
            heap: &heap,
        });
        let record = found.and_then(|found| self.block(found, heap_block).ok_or(Unknown::NotDescribed));

        if self.answers.len() >= MOST_ANSWERS {
            self.answers.clear();
        }
        let is_whole = |found: Block, block: Block| {
            found.bytes == block.bytes && found.description.views.get().iter().all(|it| it.offset == 0)
        };
        let is_general = heap_block.zip(record.ok()).is_none_or(|(block, found)| is_whole(found, block));
        for subject in request.subjects().into_iter().take(if is_general { 2 } else { 1 }) {
            self.answers.insert((request.context(), subject), Answer { record, is_confirmed: false });
        }
        record
    }

    /// The answer that was just found does not fit its buffer.
    pub fn confirm(&mut self, request: &Request) {
        let answer = self.answers.get_mut(&(request.context(), request.subjects()[0]));
        answer.into_iter().for_each(|answer| answer.is_confirmed = true);
    }

    fn block(&mut self, Record { base, bytes, description }: Record, heap_block: Option<Block>) -> Option<Block> {
        let key = (description, heap_block.as_ref().map_or(0, identity));
        if !self.descriptions.contains_key(&key) && self.descriptions.len() < MOST_DESCRIPTIONS {
            let description = self.convert(&key.0, heap_block.map_or(Description::UNKNOWN, |it| *it.description));
            self.descriptions.insert(key.clone(), Box::leak(Box::new(description)));
        }
        Some(Block { base, bytes, description: self.descriptions.get(&key)? })
    }

    fn convert(&mut self, found: &debug::Description, known: Description) -> Description {
        let text = |text: String| Slice::new(text.leak().as_bytes());
        let view = |debug::View { offset, count, element }: &debug::View| {
            let key = *self.keys.entry(element.clone()).or_insert_with(|| {
                self.types.push(element.clone());
                TypeKey(FIRST_KEY + self.types.len() as u32 - 1)
            });
            let (count, element_size) = (count.unwrap_or(View::TO_THE_END), element.size() as usize);
            View { offset: *offset, count, element_size, element: key, kind: ViewKind::Declared }
        };
        let place = |it: &debug::Place| Place { file: text(it.file.display().to_string()), line: it.line, column: 0 };
        Description {
            views: Slice::new(
                found.views.iter().filter(|it| it.element.size() > 0).map(view).collect::<Vec<_>>().leak(),
            ),
            name: text(found.name.clone()),
            place: found.place.as_ref().map_or(known.place, place),
            storage: match found.storage {
                debug::Storage::Heap => Storage::Heap,
                debug::Storage::Stack => Storage::Stack,
                debug::Storage::Global => Storage::Global,
                debug::Storage::ThreadLocal => Storage::ThreadLocal,
            },
            language: found.language as u8,
            constant: found.is_constant,
            ..known
        }
    }
}
