//! One debugging information entry.

use std::iter::{from_fn, successors};
use std::ops::Range;

use gimli::constants::*;
use gimli::{DebugInfoOffset, DebuggingInformationEntry, UnitOffset};
use typeart_layout::Language;

use super::unit::Units;
use super::{Expression, Place, Reader, Unit, Value};

/// Damaged references may form a circle.
const MOST_ORIGINS: usize = 8;

#[derive(Clone)]
pub struct Entry {
    pub unit: &'static Unit,
    pub(super) raw: DebuggingInformationEntry<Reader>,
}

impl Entry {
    pub fn identity(&self) -> (usize, usize) {
        (std::ptr::from_ref(self.unit).addr(), self.raw.offset.0)
    }

    pub fn tag(&self) -> DwTag {
        self.raw.tag
    }

    pub fn own(&self, name: DwAt) -> Option<Value> {
        self.raw.attr_value(name)
    }

    /// The entry itself, and those that it completes: an inlined function's original, a definition's declaration.
    fn origins(&self) -> impl Iterator<Item = Self> + use<> {
        let origin = |it: &Self| it.follow(it.own(DW_AT_abstract_origin).or_else(|| it.own(DW_AT_specification))?);
        successors(Some(self.clone()), origin).take(MOST_ORIGINS)
    }

    /// After link-time optimisation, only the original's unit has the right one.
    pub fn language(&self) -> Option<Language> {
        self.origins().filter_map(|origin| origin.unit.language()).last()
    }

    fn inherited<T>(&self, name: DwAt, convert: impl Fn(&Self, Value) -> Option<T>) -> Option<T> {
        match self.own(name) {
            Some(value) => convert(self, value),
            None => self.origins().skip(1).find_map(|origin| convert(&origin, origin.own(name)?)),
        }
    }

    pub fn text(&self, name: DwAt) -> Option<&'static str> {
        self.inherited(name, |entry, value| entry.unit.raw().attr_string(value).ok()?.to_string().ok())
    }

    /// Empty if it has none.
    pub fn name(&self) -> &'static str {
        self.text(DW_AT_name).unwrap_or_default()
    }

    pub fn link_name(&self) -> &'static str {
        self.text(DW_AT_linkage_name).or_else(|| self.text(DW_AT_MIPS_linkage_name)).unwrap_or_else(|| self.name())
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.inherited(name, |_, value| value.udata_value())
    }

    pub fn address(&self, name: DwAt) -> Option<u64> {
        self.unit.raw().attr_address(self.own(name)?).ok()?
    }

    pub fn reference(&self, name: DwAt) -> Option<Self> {
        self.inherited(name, Self::follow)
    }

    pub fn follow(&self, reference: Value) -> Option<Self> {
        let in_file = |file: &'static Units, DebugInfoOffset(offset)| {
            let unit = file.containing(offset)?;
            unit.entry(UnitOffset(offset - unit.raw().offset().0))
        };
        match reference {
            Value::UnitRef(offset) => self.unit.entry(offset),
            Value::DebugInfoRef(offset) => in_file(self.unit.file, offset),
            Value::DebugInfoRefSup(offset) => in_file(self.unit.file.supplement?, offset),
            Value::DebugTypesRef(signature) => self.unit.file.type_signed(signature),
            _ => None,
        }
    }

    pub fn children(&self) -> Vec<Self> {
        let mut found = Vec::new();
        let unit = self.unit.raw();
        if self.raw.has_children
            && let Ok(mut cursor) = unit.unit.entries_at_offset(self.raw.offset)
            && cursor.next_entry().and_then(|_| cursor.next_entry()).is_ok()
        {
            while let Some(child) = cursor.current() {
                found.push(Self { unit: self.unit, raw: child.clone() });
                if cursor.next_sibling().is_err() {
                    break;
                }
            }
        }
        found
    }

    /// The addresses of its code, in the file.
    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let mut ranges = self.unit.raw().die_ranges(&self.raw).ok();
        from_fn(move || ranges.as_mut()?.next().ok()?.map(|range| range.begin..range.end))
    }

    /// The value of an attribute that may depend on the address of the code.
    pub fn expression_at(&self, name: DwAt, address: u64) -> Option<Expression> {
        let value = self.own(name)?;
        value.exprloc_value().or_else(|| {
            let mut list = self.unit.raw().attr_locations(value).ok()??;
            from_fn(|| list.next().ok()?).find(|it| (it.range.begin..it.range.end).contains(&address)).map(|it| it.data)
        })
    }

    /// The slot in the frame that a variable has had last before this address of the code.
    pub fn earlier_slot(&self, address: u64) -> Option<Expression> {
        let mut list = self.unit.raw().attr_locations(self.own(DW_AT_location)?).ok()??;
        let earlier = from_fn(|| list.next().ok()?).filter(|it| it.range.begin <= address);
        earlier.max_by_key(|it| it.range.begin).map(|it| it.data).filter(|it| it.0.first() == Some(&DW_OP_fbreg.0))
    }

    pub fn place(&self, file: DwAt, line: DwAt) -> Option<Place> {
        let line = self.number(line)?.try_into().ok()?;
        self.inherited(file, |entry, value| match value {
            Value::FileIndex(index) => entry.unit.place(index, line),
            _ => None,
        })
    }
}
