//! Answers TypeART's queries: which element, and which member of it, lies at an address.

use typeart_layout::ids;
use typeart_rt_abi::{View, ViewKind};

use super::{Layout, Version};
use crate::map::Record;
use crate::registry::{Described, Folded, type_info};
use crate::views::end_of;

/// Bounds the search through unions, and through the cycles that a damaged file may have.
const MAX_STEPS: u32 = 1024;

/// `typeart_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Status {
    Ok,
    UnknownAddress,
    BadAlignment,
    BadOffset,
    WrongKind,
    InvalidId,
    Error,
}

/// An array of elements, seen from an address in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub id: i32,
    /// Where the array starts.
    pub start: usize,
    /// The elements from the one at the address on.
    pub count: usize,
    /// Of the address, within its element.
    pub offset: usize,
}

/// The usual case of [`containing`] and [`exact`]: an element starts at `address`, in a block with just one type.
#[inline(always)]
pub fn in_plain_array(record: Record, described: &Described, address: usize) -> Option<Position> {
    let &Folded { id, size } = described.only_type?.folded.get()?;
    let (from_base, left) = (address - record.base, record.base + record.bytes - address);
    let (offset, count) = if size.is_power_of_two() {
        (from_base & (size - 1), left >> size.trailing_zeros())
    } else {
        (from_base.checked_rem(size)?, left / size)
    };
    (offset == 0 && count > 0).then_some(Position { id, start: record.base, count, offset })
}

/// The outermost array at `address`. Bytes that no view covers are bytes.
///
/// The interface has room for one type. It gets the object constructed last; failing that, the type that begins
/// nearest before the address, and of those the one that the block had first.
#[inline(always)]
pub fn containing<V: Version>(record: Record, described: &Described, address: usize) -> Result<Position, Status> {
    if described.site.unknown_id.is_some() {
        return Err(Status::InvalidId);
    }
    let mut best: Option<(&View, Position)> = None;
    for view in described.views() {
        let is_better = |old: &View| {
            view.kind == ViewKind::Constructed || old.kind != ViewKind::Constructed && view.offset > old.offset
        };
        if best.is_none_or(|(old, _)| is_better(old))
            && let Some(position) = position_in::<V>(view, record, address)?
        {
            best = Some((view, position));
        }
    }
    let raw = || Position { id: V::BYTE, start: record.base, count: record.base + record.bytes - address, offset: 0 };
    Ok(best.map_or_else(raw, |(_, position)| position))
}

#[inline(always)]
fn position_in<V: Version>(view: &View, record: Record, address: usize) -> Result<Option<Position>, Status> {
    let (from_base, end) = (address - record.base, end_of(view).min(record.bytes));
    let (Some(into_view), Some(left)) = (from_base.checked_sub(view.offset), end.checked_sub(from_base)) else {
        return Ok(None);
    };
    let Folded { id, size } = type_info(view.element).and_then(V::folded).ok_or(Status::UnknownAddress)?;
    let (offset, count) = if size.is_power_of_two() {
        let offset = into_view & (size - 1);
        (offset, (left + offset) >> size.trailing_zeros())
    } else {
        let offset = if into_view == 0 { 0 } else { into_view % size };
        (offset, (left + offset) / size)
    };
    // A block that is too small for one element still has its type.
    Ok((count > 0 || from_base == 0).then_some(Position { id, start: record.base + view.offset, count, offset }))
}

/// Descends into members until an element starts exactly at the address.
#[inline(always)]
pub fn exact<V: Version>(position: Position) -> Result<Position, Status> {
    if position.offset == 0 { Ok(position) } else { descend::<V>(position, &mut 0) }
}

fn descend<V: Version>(position: Position, steps: &mut u32) -> Result<Position, Status> {
    *steps += 1;
    if position.offset == 0 {
        return Ok(position);
    }
    if V::builtin(position.id).is_some() {
        return Err(Status::BadAlignment);
    }
    let members = Members::from(V::layout(position.id).filter(|_| *steps < MAX_STEPS).ok_or(Status::InvalidId)?);
    first_success(members.at::<V>(position.offset).map(|member| descend::<V>(member?, steps)))
}

/// In a union, several members lie at one offset. No member at all means padding.
fn first_success(attempts: impl Iterator<Item = Result<Position, Status>>) -> Result<Position, Status> {
    let mut outcome = Err(Status::BadAlignment);
    for attempt in attempts {
        if attempt.is_ok() {
            return attempt;
        }
        if outcome == Err(Status::BadAlignment) {
            outcome = attempt;
        }
    }
    outcome
}

/// The members of a record, which may come from a client. The lists have the same length.
#[derive(Clone, Copy)]
pub struct Members<'a> {
    pub extent: usize,
    pub offsets: &'a [usize],
    pub types: &'a [i32],
    pub counts: &'a [usize],
}

impl<'a> From<&'a Layout> for Members<'a> {
    fn from(layout: &'a Layout) -> Self {
        Self { extent: layout.extent, offsets: &layout.offsets, types: &layout.types, counts: &layout.counts }
    }
}

impl Members<'_> {
    /// The member at `offset`, with its `start` counted from the record's.
    pub fn subtype<V: Version>(self, offset: usize) -> Result<Position, Status> {
        if offset >= self.extent {
            return Err(Status::BadOffset);
        }
        let is_aligned = |member: &Position| member.offset == 0 || member.id >= ids::FIRST_RECORD_ID;
        first_success(self.at::<V>(offset).map(|member| Some(member?).filter(is_aligned).ok_or(Status::BadAlignment)))
    }

    fn at<V: Version>(self, offset: usize) -> impl Iterator<Item = Result<Position, Status>> {
        (0..self.offsets.len()).filter_map(move |turn| {
            let index = if V::PREFERS_LAST_MEMBER { self.offsets.len() - 1 - turn } else { turn };
            let (id, start) = (self.types[index], self.offsets[index]);
            let into_member = offset.checked_sub(start)?;
            let size = V::size_of(id);
            if size == 0 {
                let next = self.offsets.get(index + 1).unwrap_or(&self.extent);
                return (offset < *next && V::layout(id).is_none()).then_some(Err(Status::InvalidId));
            }
            // An empty base class shares its address with a real member.
            let is_empty = || {
                V::layout(id).is_some_and(|layout| layout.offsets.is_empty())
                    && self.offsets.get(index + 1) == Some(&start)
            };
            let count = self.counts[index].checked_sub(into_member / size).filter(|&count| count > 0 && !is_empty())?;
            Some(Ok(Position { id, start, count, offset: into_member % size }))
        })
    }
}
