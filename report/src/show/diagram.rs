//! The page's drawings, as inline SVG.

use super::words;
use crate::{Cell, Picture, Strip, Wait};
use maud::{Markup, html};
use std::f64::consts::{PI, TAU};

const WIDTH: f64 = 920.0;
const MARGIN: f64 = 20.0;
const ROW_HEIGHT: f64 = 40.0;
const BUFFER_TOP: f64 = 24.0;
const DATATYPE_TOP: f64 = 92.0;
/// Of the 12-pixel monospaced font in the drawings.
const CHARACTER_WIDTH: f64 = 7.3;
/// The view is so many times as wide as the element that clashes, which leaves room for a type's name in each.
const ELEMENTS_IN_VIEW: i64 = 10;
/// A type's name of so many characters, such as `MPI_LONG_DOUBLE`, is never cut.
const SHORT_NAME: usize = 16;

/// The bytes that a picture shows.
struct View {
    start: i64,
    end: i64,
}

fn end_of(cell: &Cell) -> i64 {
    cell.offset.saturating_add_unsigned(cell.size)
}

impl View {
    fn around(picture: &Picture) -> Self {
        let cells = || picture.buffer.cells.iter().chain(&picture.datatype.cells);
        let clash = picture.clash;
        let first = cells().map(|cell| cell.offset).fold(clash, i64::min);
        let last = cells().map(end_of).fold(clash.saturating_add(1), i64::max);
        let element = clashing(picture).map_or(8, |cell| cell.size.clamp(4, 16) as i64);
        let widest = element * ELEMENTS_IN_VIEW;
        // The view narrows until the short names near the clash fit their cells, but still shows the neighbours.
        let near = cells().filter(|cell| cell.offset.abs_diff(clash) < widest as u64 && is_short(&cell.type_name));
        let fitting =
            |cell: &Cell| (cell.size as f64 * (WIDTH - 2.0 * MARGIN) / (width_of(&cell.type_name) + 2.0)) as i64;
        let span = near.map(fitting).fold(widest, i64::min).max(3 * element);
        let start = clash.saturating_sub(span / 2).min(last.saturating_sub(span)).max(first);
        Self { start, end: start.saturating_add(span).min(last) }
    }

    fn x(&self, offset: i64) -> f64 {
        let fraction = (offset.clamp(self.start, self.end) - self.start) as f64 / (self.end - self.start).max(1) as f64;
        (MARGIN + fraction * (WIDTH - 2.0 * MARGIN)).round()
    }

    fn shows(&self, cell: &Cell) -> bool {
        cell.offset < self.end && end_of(cell) > self.start
    }
}

fn is_short(name: &str) -> bool {
    name.chars().count() <= SHORT_NAME
}

/// With a little room on each side.
fn width_of(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER_WIDTH + 4.0
}

/// A short name that does not fit is squeezed. Where that would leave it unreadable, the cell's tooltip has it.
fn type_name(name: &str, centre: f64, y: f64, width: f64) -> Markup {
    html! {
        @if !is_short(name) || width_of(name) <= width {
            text x=(centre) y=(y) { (fitted(name, width)) }
        } @else if width_of(name) <= 2.0 * width {
            text x=(centre) y=(y) textLength=(width - 4.0) lengthAdjust="spacingAndGlyphs" { (name) }
        }
    }
}

fn clashing(picture: &Picture) -> Option<&Cell> {
    picture.datatype.cells.iter().find(|cell| (cell.offset..end_of(cell)).contains(&picture.clash))
}

/// The buffer's layout above the datatype's, with byte offsets between them and the first clash marked.
pub fn layouts(picture: &Picture) -> Markup {
    let view = View::around(picture);
    let (left, right) = (view.x(picture.clash), view.x(clashing(picture).map_or(picture.clash, end_of)));
    let bottom = DATATYPE_TOP + ROW_HEIGHT;
    let caption =
        format!("The first clash is at byte {} of the allocation. Hatched bytes hold no element.", picture.clash);
    html! {
        figure {
            svg.layouts viewBox={ "0 0 " (WIDTH) " " (bottom + 24.0) } role="img" aria-label=(caption) {
                defs { pattern #hatch width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                    line.hatch x1="0" y1="0" x2="0" y2="6" {}
                } }
                text.name x=(MARGIN) y=(BUFFER_TOP - 9.0) { "memory: " (picture.buffer.name) }
                (strip(&picture.buffer, BUFFER_TOP, &view))
                (offsets(picture, &view))
                (strip(&picture.datatype, DATATYPE_TOP, &view))
                text.name x=(MARGIN) y=(bottom + 18.0) { "datatype: " (picture.datatype.name) }
                rect.clash x=(left) y=(BUFFER_TOP - 3.0) width=((right - left).max(3.0)) height=(bottom - BUFFER_TOP + 6.0) {}
            }
            figcaption { (caption) }
        }
    }
}

fn strip(strip: &Strip, top: f64, view: &View) -> Markup {
    html! {
        rect fill="url(#hatch)" x=(MARGIN) y=(top) width=(WIDTH - 2.0 * MARGIN) height=(ROW_HEIGHT) {}
        @for cell in strip.cells.iter().filter(|cell| view.shows(cell)) {
            @let (left, width) = (view.x(cell.offset), view.x(end_of(cell)) - view.x(cell.offset));
            @let type_line = if cell.member.is_empty() { 24.0 } else { 17.0 };
            g.cell {
                title { (cell.type_name) " " (cell.member) " at byte " (cell.offset) ", " (words::counted(cell.size, "byte")) }
                rect x=(left) y=(top) width=(width) height=(ROW_HEIGHT) {}
                (type_name(&cell.type_name, left + width / 2.0, top + type_line, width))
                text.member x=(left + width / 2.0) y=(top + 32.0) { (fitted(&cell.member, width)) }
            }
        }
    }
}

/// The offsets at which elements start, as far as there is room, and always the clash's.
fn offsets(picture: &Picture, view: &View) -> Markup {
    let cells = picture.buffer.cells.iter().chain(&picture.datatype.cells);
    let mut shown = vec![picture.clash];
    for offset in cells.map(|cell| cell.offset).filter(|offset| (view.start..view.end).contains(offset)) {
        let room = (offset.to_string().len() + 2) as f64 * CHARACTER_WIDTH;
        if shown.iter().all(|&other| (view.x(other) - view.x(offset)).abs() >= room) {
            shown.push(offset);
        }
    }
    html! { @for offset in shown { text.offset x=(view.x(offset) + 4.0) y=(DATATYPE_TOP - 10.0) { (offset) } } }
}

/// As much of the end of `text` as fits, since that is where `MPI_LONG` and `[17].flux[0]` differ from their neighbours.
fn fitted(text: &str, width: f64) -> String {
    let (room, length) = (((width - 4.0) / CHARACTER_WIDTH) as usize, text.chars().count());
    match (room, text.split_once(['.', '%'])) {
        _ if width_of(text) <= width => text.to_owned(),
        (_, Some((_, inner))) => fitted(inner, width),
        (0..3, _) => String::new(),
        _ => std::iter::once('…').chain(text.chars().skip((length + 1).saturating_sub(room))).collect(),
    }
}

const RANKS_DRAWN: usize = 24;
const NODE_RADIUS: f64 = 17.0;

/// Ranks on a circle, with an arrow from each to those that it waits for. `id` must be unique on the page.
pub fn waits(waits: &[Wait], id: usize) -> Markup {
    let ranks = ranks_to_draw(waits);
    let radius = (ranks.len() as f64 * NODE_RADIUS * 3.2 / TAU).max(60.0);
    let centre = radius + NODE_RADIUS + 8.0;
    let position = |rank: u32| {
        let angle = PI + TAU * ranks.iter().position(|&drawn| drawn == rank)? as f64 / ranks.len() as f64;
        Some((centre + radius * angle.cos(), centre + radius * angle.sin()))
    };
    let caption = "An arrow points to the rank that is waited for. Of dashed arrows, one would be enough.";
    html! {
        figure {
            svg.waits width=(2.0 * centre) viewBox={ "0 0 " (2.0 * centre) " " (2.0 * centre) } role="img" aria-label=(caption) {
                defs { marker id={ "arrow-" (id) } viewBox="0 0 10 10" refX="9" refY="5" markerWidth="6" markerHeight="6" orient="auto" {
                    path.head d="M0 0L10 5L0 10z" {}
                } }
                @for wait in waits { @if let Some(from) = position(wait.rank) {
                    @for to in wait.waits_for.iter().filter_map(|&rank| position(rank)) {
                        path.edge.any[wait.any] d=(arrow(from, to)) marker-end={ "url(#arrow-" (id) ")" } {}
                    }
                } }
                @for (rank, (x, y)) in ranks.iter().filter_map(|&rank| Some((rank, position(rank)?))) {
                    g.cell {
                        @if let Some(wait) = waits.iter().find(|wait| wait.rank == rank) { title { (words::wait(wait)) } }
                        circle cx=(x.round()) cy=(y.round()) r=(NODE_RADIUS) {}
                        text x=(x.round()) y=(y.round() + 4.0) { (rank) }
                    }
                }
            }
            figcaption { (caption) @if waits.len() > RANKS_DRAWN { " Only " (RANKS_DRAWN) " ranks are drawn." } }
        }
    }
}

fn ranks_to_draw(waits: &[Wait]) -> Vec<u32> {
    let mut ranks = Vec::new();
    for rank in waits.iter().map(|wait| wait.rank).chain(waits.iter().flat_map(|wait| wait.waits_for.iter().copied())) {
        if ranks.len() < RANKS_DRAWN && !ranks.contains(&rank) {
            ranks.push(rank);
        }
    }
    ranks
}

/// A path from rim to rim. It bends to its left, so that two ranks that wait for each other get two arrows.
fn arrow(from: (f64, f64), to: (f64, f64)) -> String {
    let (dx, dy) = (to.0 - from.0, to.1 - from.1);
    if dx.hypot(dy) < 1.0 {
        return format!("M{:.0} {:.0}c45 -30 45 46 0 16", from.0 + NODE_RADIUS - 2.0, from.1 - 8.0);
    }
    let bend = (from.0 + dx / 2.0 + dy / 6.0, from.1 + dy / 2.0 - dx / 6.0);
    let rim = |(x, y): (f64, f64)| {
        let scale = NODE_RADIUS / (bend.0 - x).hypot(bend.1 - y);
        format!("{:.0} {:.0}", x + (bend.0 - x) * scale, y + (bend.1 - y) * scale)
    };
    format!("M{}Q{:.0} {:.0} {}", rim(from), bend.0, bend.1, rim(to))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_stays_whole_beside_wide_elements() {
        let cell = |offset, size, name: &str| Cell { offset, size, type_name: name.to_owned(), member: String::new() };
        let strip = |cells: Vec<Cell>| Strip { name: String::new(), cells };
        let buffer = strip((0..40).map(|index| cell(4 * index, 4, "float")).collect());
        let pair = |index: i64| [cell(16 * index, 4, "MPI_INT"), cell(16 * index + 8, 8, "MPI_DOUBLE")];
        let drawing = layouts(&Picture { buffer, datatype: strip((0..10).flat_map(pair).collect()), clash: 72 }).0;
        assert!(drawing.contains(">MPI_INT</text>") && !drawing.contains('…'), "{drawing}");
    }
}
