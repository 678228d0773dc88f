//! The layout above the datatype, for the bytes around a clash.

use super::spot::Spot;
use super::{Access, Allocation};
use crate::{Clash, Element, Run, Span};
use typeart_report::{Cell, Picture, Strip};

pub(super) fn around(allocation: Allocation, access: Access, clash: &Clash) -> Picture {
    let reach = (6 * clash.element.bytes()).max(24);
    let window = Span::sized(clash.offset.saturating_sub(reach), 2 * reach + clash.element.bytes());
    let name = allocation.type_name(allocation.memory.view_at(clash.offset).or(allocation.memory.views().first()));
    let mut elements = Elements { window, found: vec![(clash.offset, clash.element)], steps_left: 100_000 };
    elements.collect(access.run, 0);
    elements.found.sort_by_key(|&(offset, _)| offset);
    elements.found.dedup_by_key(|&mut (offset, _)| offset);
    let cell = |(offset, element): (i64, Element)| Cell {
        offset,
        size: element.size.into(),
        type_name: element.name.to_owned(),
        member: String::new(),
    };
    Picture {
        buffer: Strip { name, cells: scalars(allocation, window.intersection(allocation.memory.span())) },
        datatype: Strip {
            name: format!("{} x {}", access.run.count, access.datatype.name),
            cells: elements.found.into_iter().map(cell).collect(),
        },
        clash: clash.offset,
    }
}

fn scalars(allocation: Allocation, window: Span) -> Vec<Cell> {
    let mut cells = Vec::new();
    let mut offset = window.start;
    while offset < window.end {
        let (span, type_name, member) = match Spot::find(allocation, offset) {
            Some(spot) => (spot.span, spot.scalar.map(|scalar| scalar.name(allocation.language)), spot.path),
            None => {
                let end =
                    (offset..window.end).find(|&at| allocation.memory.view_at(at).is_some()).unwrap_or(window.end);
                (Span { start: offset, end }, Some("raw storage".to_owned()), String::new())
            }
        };
        let size = span.end.abs_diff(span.start);
        cells.extend(type_name.map(|type_name| Cell { offset: span.start, size, type_name, member }));
        offset = span.end.max(offset + 1);
    }
    cells
}

/// Gathers the elements that touch a window. Copies that overlap each other can be countless, hence the limit.
struct Elements {
    window: Span,
    found: Vec<(i64, Element)>,
    steps_left: u32,
}

impl Elements {
    fn collect(&mut self, run: &Run, origin: i64) {
        let first = run.shape.span().shifted(run.offset).shifted(origin);
        let gap = match run.stride {
            ..0 => first.start.saturating_sub(self.window.end),
            _ => self.window.start.saturating_sub(first.end),
        };
        let reaching = if gap < 0 { 0 } else { gap / run.stride.saturating_abs().max(1) + 1 };
        for item in reaching..run.count {
            let offset = run.item(item).saturating_add(origin);
            if self.steps_left == 0 || !run.shape.span().shifted(offset).overlaps(self.window) {
                return;
            }
            self.steps_left -= 1;
            match run.shape.runs() {
                [] => self.found.push((offset, run.shape.first().1)),
                runs => runs.iter().for_each(|run| self.collect(run, offset)),
            }
        }
    }
}
