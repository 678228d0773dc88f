//! Mapped pages and shared windows, of which a buffer may span several pieces.

use typeart_layout::embedded::SiteKind;
use typeart_rt_abi::Origin;

use crate::deaths::EndOfLife;
use crate::heap::{self, RECORDS};
use crate::local::Local;
use crate::map::Record;
use crate::registry::{self, Site, Step, described, successor};
use crate::{sys, typing};

/// A longer run of adjacent mappings is not followed to its end, and so has none that we know.
const MAX_PIECES: usize = 256;

fn mapping_at(address: usize) -> Option<(Record, &'static Site)> {
    let record = RECORDS.find(address)?;
    Some((record, described(record.description).filter(|it| it.public.origin == Origin::Mapping)?.site))
}

/// Only inside `local::enter`. A mapping inside another, as with `MAP_FIXED`, is a part of that one.
pub fn track(local: &Local, base: usize, bytes: usize, site: &Site) {
    let record = Record::new(base, bytes, site.description);
    let Some((outer, outer_site)) = mapping_at(base).filter(|(outer, _)| record.span().end <= outer.span().end) else {
        if site.kind == SiteKind::Pages {
            sys::pages_at(base, bytes).into_iter().for_each(|pages| heap::unmap(pages, EndOfLife::UNPROVEN));
        }
        return heap::track(local, record);
    };
    // The checker announces a window without a place.
    let place = if outer_site.facts.place.line == 0 || outer.base == base { site } else { outer_site };
    if let Some(description) = successor(place.description, Step::DropViews) {
        RECORDS.update(outer, |now| Some(Record { description, ..now }));
        typing::hint(local, base, site);
    }
}

/// Only inside `local::enter`.
pub fn announce(local: &Local, base: usize, bytes: usize) {
    if let Some(site) = registry::site_of_caller(Origin::Mapping, None, 0) {
        heap::track(local, Record::new(base, bytes, site.description));
    }
}

/// The record up to the end of its last page, and of the mappings that directly follow.
#[inline(never)]
pub fn whole(first: Record) -> Option<Record> {
    let mut piece = Some((first, described(first.description)?.site));
    let mut end = first.span().end;
    for _ in 0..MAX_PIECES {
        let Some((record, _)) = piece.filter(|(_, site)| site.kind == SiteKind::Pages) else {
            return Some(Record {
                bytes: if end == first.span().end { first.bytes } else { end - first.base },
                ..first
            });
        };
        end = record.span().end.next_multiple_of(sys::page_size());
        piece = mapping_at(end);
    }
    None
}
