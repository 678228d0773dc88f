//! Holds one argument of a call against its contract.

use typeart_layout::expectation::Expectation;
use typeart_layout::{Scalar, Type};
use typeart_mpi_shapes::explain::{self, Access, Extent, Verb};
use typeart_mpi_shapes::{Clash, Datatype, Fit, Run, Shape, Span};
use typeart_report::sink::Key;
use typeart_report::{Check, Finding};
use typeart_rt_abi::{Block, Storage};

use super::shapes::shape_of;
use super::{allocation, buffer_at, memory, report, title};
use crate::registry::type_info;

/// An [`Expectation`], ready for matching.
pub struct Expected {
    facts: Expectation,
    shape: Shape,
    is_bytes: bool,
}

/// `count` runs of `run` elements, whose starts are `stride` elements apart. Both counts are positive.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub address: usize,
    pub count: i64,
    pub run: i64,
    pub stride: i64,
    pub return_address: usize,
}

impl Expected {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Self::new(Expectation::decode(bytes)?)
    }

    pub fn with_element(&self, element: Type) -> Option<Self> {
        Self::new(Expectation { element, ..self.facts.clone() })
    }

    fn new(facts: Expectation) -> Option<Self> {
        let is_bytes = facts.element == Type::scalar(Scalar::Raw);
        Some(Self { shape: shape_of(&facts.element, facts.language)?, is_bytes, facts })
    }

    #[inline(always)]
    pub fn check(&self, buffer: Buffer) {
        const FIRST_PAGE: usize = 4096;
        /// The compiler cuts a `size_t` off here, so the count is not the program's own.
        const ENDLESS: i64 = 1 << 48;
        match buffer_at(buffer.address) {
            // A constant local is written when it is initialised.
            Some(block) if self.facts.is_written && is_read_only(&block) => self.report_constant(&block, buffer),
            Some(block) if self.plainly_fits(&block, buffer) => {}
            Some(block) if buffer.count >= ENDLESS && buffer.stride != 0 => self.report_endless(&block, buffer),
            Some(block) => self.match_in(&block, buffer),
            None if buffer.address < FIRST_PAGE => self.report_null(buffer),
            None => {}
        }
    }

    fn size(&self) -> i64 {
        self.facts.element.size().cast_signed()
    }

    /// Bytes, raw storage and arrays of the very type need no matching, and so no memory.
    #[inline(always)]
    fn plainly_fits(&self, block: &Block, Buffer { address, count, run, stride, .. }: Buffer) -> bool {
        let (start, size) = ((address - block.base) as i64, self.size());
        let first = Span::sized(start, run.saturating_mul(size));
        let last = first.shifted((count - 1).saturating_mul(stride).saturating_mul(size));
        let lies_in = |room: Span| room.contains(first) && room.contains(last);
        match block.description.views.get() {
            views if self.is_bytes || views.is_empty() => lies_in(Span::sized(0, block.bytes as i64)),
            [only] if type_info(only.element).is_some_and(|info| *info.ty.innermost().0 == self.facts.element) => {
                let room = Span::sized(only.offset as i64, (only.count_in(block.bytes) * only.element_size) as i64);
                lies_in(room) && (start - room.start) % size == 0
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn match_in(&self, block: &Block, buffer: Buffer) {
        let size = self.size();
        let (shape, count, stride) = match buffer {
            Buffer { count, run: 1, stride, .. } => (Some(self.shape.clone()), count, stride),
            Buffer { count, run, stride, .. } => (Shape::sequence(self.shape.repeated(run, size)), count, stride),
        };
        let Some(run) = shape.and_then(|shape| shape.repeated(count, stride.saturating_mul(size))) else { return };
        let (run, memory) = (run.shifted((buffer.address - block.base) as i64), memory(block));
        let Some(clash) = memory.clash(&run) else { return };

        let Expectation { function, argument, .. } = &self.facts;
        self.report(clash.check(), Some(block), buffer, || {
            let name =
                if buffer.run == 1 { self.type_name() } else { format!("{} x {}", buffer.run, self.type_name()) };
            let datatype = &Datatype { name, ..Datatype::predefined("", size, size) };
            let access =
                Access { call: function, argument, verb: self.verb(), datatype, run: &run, extent: Extent::Count };
            let Buffer { run: length, stride, .. } = buffer;
            let spacing = (stride != length && count > 1).then(|| format!("their starts are {stride} elements apart"));
            let help = Some(self.help(&clash, &run));
            Finding {
                help,
                notes: spacing.into_iter().collect(),
                ..explain::finding(allocation(block, &memory), access, &clash)
            }
        });
    }

    fn type_name(&self) -> String {
        if self.is_bytes { "byte".into() } else { format!("`{}`", self.facts.element.name(self.facts.language)) }
    }

    fn verb(&self) -> Verb {
        if self.facts.is_written { Verb::Writes } else { Verb::Reads }
    }

    fn help(&self, clash: &Clash, run: &Run) -> String {
        let needed = run.span().end;
        match clash.fit {
            Fit::Outside if clash.offset < 0 => "check the pointer and the stride".into(),
            Fit::Outside if clash.item > 0 => {
                format!("there is room for {} from here: pass that count, or allocate {needed} bytes", clash.item)
            }
            Fit::Outside => format!("check the pointer and the counts, or allocate {needed} bytes"),
            _ => format!("pass memory that holds {}, or tell the function which type it holds", self.type_name()),
        }
    }

    #[cold]
    fn report_null(&self, buffer: Buffer) {
        let Expectation { function, argument, .. } = &self.facts;
        self.report(Check::BufferNull, None, buffer, || Finding {
            label: Some(format!("argument `{argument}` is {:#x}", buffer.address)),
            help: Some("allocate the buffer, or pass a count of 0".into()),
            ..Finding::new(Check::BufferNull, format!("{function} {} `{argument}`, which is null", self.verb().word()))
        });
    }

    #[cold]
    fn report_endless(&self, block: &Block, buffer: Buffer) {
        let Expectation { function, argument, .. } = &self.facts;
        let (verb, ty) = (self.verb().word(), self.type_name());
        self.report(Check::BufferOverflow, Some(block), buffer, || Finding {
            label: Some(format!("argument `{argument}`: {}", title(block))),
            help: Some("check whether a negative number has become the count".into()),
            ..Finding::new(Check::BufferOverflow, format!("{function} {verb} 2^48 x {ty} or more in {}", title(block)))
        });
    }

    #[cold]
    fn report_constant(&self, block: &Block, buffer: Buffer) {
        let Expectation { function, argument, .. } = &self.facts;
        self.report(Check::BufferConst, Some(block), buffer, || Finding {
            label: Some(format!("argument `{argument}`: {}", title(block))),
            help: Some("pass a variable that is not constant".into()),
            ..Finding::new(Check::BufferConst, format!("{function} writes into the constant {}", title(block)))
        });
    }

    fn report(&self, check: Check, block: Option<&Block>, buffer: Buffer, describe: impl FnOnce() -> Finding) {
        let Expectation { function, argument, .. } = &self.facts;
        let key = Key::new(check, buffer.return_address).with((function, argument));
        report(key, block, || Finding { call: Some(function.clone()), argument: Some(argument.clone()), ..describe() });
    }
}

fn is_read_only(block: &Block) -> bool {
    block.description.constant && block.description.storage == Storage::Global
}
