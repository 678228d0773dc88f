//! An allocation with all the types that its bytes have.

use crate::layout::{Converter, Layout, Member, Members, signed};
use crate::{Class, Element, Fit, Span};
use typeart_layout::{Shape, Type};
use typeart_rt_abi::{Block, TypeKey, ViewKind};

/// `count` objects of one type, side by side from `offset` on.
#[derive(Clone, Debug)]
pub struct View {
    pub offset: u64,
    pub count: u64,
    pub element: Type,
    /// It was constructed in the storage, and hides the views before it and all that were not.
    pub constructed: bool,
}

impl View {
    pub(crate) fn span(&self) -> Span {
        Span::sized(signed(self.offset), signed(self.element.size().saturating_mul(self.count)))
    }
}

/// Where views overlap an element may fit any of them, and where there is none the storage is raw.
#[derive(Debug)]
pub struct Memory {
    span: Span,
    /// Those that hide others come first.
    views: Vec<View>,
    pub(crate) members: Members,
    /// If a type is known only from the pointer to the buffer: the size of the one element that this vouches for.
    pub(crate) certain_bytes: Option<i64>,
}

impl Memory {
    /// The views are given oldest first.
    pub fn new(bytes: u64, views: Vec<View>) -> Self {
        let span = Span::sized(0, signed(bytes));
        let (mut views, shared): (Vec<_>, Vec<_>) = views.into_iter().partition(|view| view.constructed);
        views.reverse();
        views.extend(shared);
        let mut converter = Converter::default();
        let (mut members, mut visible, mut raw) = (Vec::new(), vec![span], vec![span]);
        for view in &views {
            let layout = if view.count == 1 { converter.single(&view.element) } else { converter.array(&view.element) };
            let own = view.span();
            let parts = visible.iter().filter(|part| part.overlaps(own));
            members.extend(parts.map(|part| Member {
                span: part.intersection(own),
                origin: own.start,
                layout: layout.clone(),
            }));
            raw = without(&raw, own);
            if view.constructed {
                visible = without(&visible, own);
            }
        }
        members.extend(raw.into_iter().map(|span| Member { span, origin: 0, layout: Layout::Raw }));
        Self { span, views, members: Members::new(members), certain_bytes: None }
    }

    /// What the runtime says about an allocation.
    pub fn of_block(block: &Block, mut type_of: impl FnMut(TypeKey) -> Option<Type>) -> Self {
        let views = block.description.views.get();
        let convert = |view: &typeart_rt_abi::View| {
            let element = type_of(view.element)?;
            // A struct that does not divide its block is a header, or a base struct, with something else behind it.
            let is_header = (view.kind, view.offset) == (ViewKind::Held, 0)
                && matches!(element.shape(), Shape::Record(_))
                && !block.bytes.is_multiple_of(view.element_size);
            let count = view.count_in(block.bytes).min(if is_header { 1 } else { usize::MAX }) as u64;
            Some(View { offset: view.offset as u64, count, element, constructed: view.kind == ViewKind::Constructed })
        };
        // With one view missing, the others alone could raise a false alarm.
        let converted = views.iter().map(convert).collect::<Option<_>>().unwrap_or_default();
        let certain_bytes =
            views.iter().find(|view| view.kind == ViewKind::Passed).map(|view| view.element_size as i64);
        Self { certain_bytes, ..Self::new(block.bytes as u64, converted) }
    }

    /// From 0 to its size.
    pub fn span(&self) -> Span {
        self.span
    }

    /// Whether the byte at `offset` may hold anything, so that a match there proves little.
    pub fn is_raw_at(&self, offset: i64) -> bool {
        const FITS_NO_SCALAR: Element = Element { class: Class::Real, size: 3, name: "" };
        self.members.fit(Span::sized(offset, 1), FITS_NO_SCALAR) == Fit::Exact
    }

    /// The view that speaks for a byte in a report.
    pub(crate) fn view_at(&self, offset: i64) -> Option<&View> {
        self.views.iter().find(|view| view.span().contains(Span::sized(offset, 1)))
    }

    pub(crate) fn views(&self) -> &[View] {
        &self.views
    }

    pub(crate) fn fit(&self, offset: i64, element: Element) -> Fit {
        let span = Span::sized(offset, element.bytes());
        if self.span.contains(span) {
            return self.members.fit(span, element);
        }
        // An element that is both of the wrong type and too long counts as being of the wrong type.
        let starts_inside = (0..self.span.end).contains(&offset);
        if starts_inside && self.members.fit(span.intersection(self.span), element).is_error() {
            Fit::Mismatch
        } else {
            Fit::Outside
        }
    }
}

fn without(parts: &[Span], hole: Span) -> Vec<Span> {
    let around = |part: &Span| {
        [Span { end: part.end.min(hole.start), ..*part }, Span { start: part.start.max(hole.end), ..*part }]
    };
    let empty = |span: &Span| span.start >= span.end;
    if empty(&hole) { parts.to_vec() } else { parts.iter().flat_map(around).filter(|part| !empty(part)).collect() }
}
