//! A type, reduced to what decides whether an element fits.

use crate::{Element, Fit, Span};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use typeart_layout::{RecordKind, Scalar, Shape, Type};

/// Its size is known to whatever contains it.
#[derive(Clone, Debug)]
pub(crate) enum Layout {
    /// Scalars side by side. Complex numbers, nested arrays and records of one scalar all become this.
    Scalars(Scalar),
    /// Storage for any type.
    Raw,
    /// An array of plain `char`.
    Text,
    Array {
        element: Arc<Layout>,
        stride: i64,
    },
    Record(Arc<Members>),
}

/// The part `span` of a layout that starts at `origin`.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub span: Span,
    pub origin: i64,
    pub layout: Layout,
}

/// Members in the order of their starts. Where they overlap, an element may fit any.
#[derive(Debug)]
pub(crate) struct Members {
    members: Vec<Member>,
    /// For each member, the highest end of it and those before it.
    reach: Vec<i64>,
}

/// Within `span`, moving an element by `period` bytes does not change its fit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub span: Span,
    pub period: i64,
}

pub(crate) fn signed(size: u64) -> i64 {
    size.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn gcd(left: i64, right: i64) -> i64 {
    if right == 0 { left } else { gcd(right, left % right) }
}

/// Converts types, each distinct one once.
#[derive(Default)]
pub(crate) struct Converter(FxHashMap<Type, Layout>);

impl Converter {
    pub fn single(&mut self, ty: &Type) -> Layout {
        match ty.shape() {
            &Shape::Scalar(Scalar::Complex(format)) => Layout::Scalars(Scalar::Real(format)),
            // C's MPI has no integer of 128 bits, and `__m128i` and its kin declare these lanes for integers of any width.
            Shape::Scalar(Scalar::Signed(16) | Scalar::Unsigned(16))
            | Shape::Vector { element: Scalar::Signed(8), .. } => Layout::Raw,
            &Shape::Scalar(scalar) => Layout::Scalars(scalar),
            Shape::Array { element, .. } => self.array(element),
            &Shape::Vector { element, lanes, size } => {
                let span = Span::sized(0, signed(lanes.saturating_mul(element.size())));
                Layout::record(vec![Member { span, origin: 0, layout: self.single(&element.into()) }], signed(size))
            }
            // It exists to align storage for other objects.
            Shape::Record(record) if record.name == "max_align_t" => Layout::Raw,
            Shape::Record(record) => {
                if let Some(known) = self.0.get(ty) {
                    return known.clone();
                }
                let members = record.members.iter().map(|member| {
                    let origin = signed(member.offset);
                    Member {
                        span: Span::sized(origin, signed(member.ty.size())),
                        origin,
                        layout: self.single(&member.ty),
                    }
                });
                let mut members: Vec<_> = members.collect();
                // Another member of a union may only be there to give an open end its room.
                let ends = record.members.iter().filter(|_| record.kind == RecordKind::Union);
                for end in ends.filter_map(|member| member.open_end()).filter(|end| end.element.size() > 0) {
                    let (origin, layout) = (signed(end.offset), self.array(end.element));
                    members.push(Member { span: Span { start: origin, end: signed(record.size) }, origin, layout });
                }
                let layout = Layout::record(members, signed(record.size));
                self.0.insert(ty.clone(), layout.clone());
                layout
            }
        }
    }

    pub fn array(&mut self, element: &Type) -> Layout {
        match element.innermost().0.shape() {
            Shape::Scalar(Scalar::Raw | Scalar::Unsigned(1)) => Layout::Raw,
            Shape::Scalar(Scalar::Char(1)) => Layout::Text,
            _ => match self.single(element) {
                layout @ (Layout::Scalars(_) | Layout::Array { .. }) => layout,
                layout => Layout::Array { element: Arc::new(layout), stride: signed(element.size()).max(1) },
            },
        }
    }
}

impl Layout {
    fn record(members: Vec<Member>, size: i64) -> Self {
        let members = Members::new(members);
        members.only_scalar(size).map_or_else(|| Self::Record(Arc::new(members)), Self::Scalars)
    }

    /// The fit of an element that covers `span`, which lies inside this layout.
    fn fit(&self, span: Span, element: Element) -> Fit {
        match self {
            Self::Array { element: inner, stride } => match within_element(span, *stride) {
                Some(origin) => inner.fit(span.shifted(-origin), element),
                None => element.on_other_data(),
            },
            Self::Record(members) => members.fit(span, element),
            _ => self.dense_fit(span, element),
        }
    }

    /// A bound on the fit of all elements in `span` that lie a multiple of their size from its start.
    fn dense_fit(&self, span: Span, element: Element) -> Fit {
        match self {
            Self::Scalars(scalar) if span.start % signed(scalar.size()).max(1) == 0 => element.on_scalar(*scalar),
            Self::Scalars(_) => element.on_other_data(),
            Self::Raw => Fit::Exact,
            Self::Text => element.on_text(),
            Self::Array { element: inner, stride } => match within_element(span, *stride) {
                Some(origin) => inner.dense_fit(span.shifted(-origin), element),
                None => element.on_other_data(),
            },
            Self::Record(members) => members.dense_fit(span, element),
        }
    }

    /// The periodic regions around `span`. They may reach beyond this layout, which its container corrects.
    fn regions(&self, span: Span) -> Vec<Region> {
        let everywhere = |period| Region { span: Span { start: i64::MIN, end: i64::MAX }, period };
        match self {
            Self::Scalars(scalar) => vec![everywhere(signed(scalar.size()).max(1))],
            Self::Raw | Self::Text => vec![everywhere(1)],
            Self::Array { element, stride } => {
                let mut regions = within_element(span, *stride)
                    .map_or_else(Vec::new, |origin| element.regions_at(origin, Span::sized(origin, *stride), span));
                regions.push(everywhere(*stride));
                regions
            }
            Self::Record(members) => members.regions(span),
        }
    }

    fn regions_at(&self, origin: i64, bounds: Span, span: Span) -> Vec<Region> {
        let mut regions = self.regions(span.shifted(-origin));
        for region in &mut regions {
            region.span = region.span.shifted(origin).intersection(bounds);
        }
        regions
    }
}

/// The start of the array element that contains all of `span`.
fn within_element(span: Span, stride: i64) -> Option<i64> {
    let origin = span.start - span.start % stride;
    (span.end - origin <= stride).then_some(origin)
}

impl Members {
    pub fn new(mut members: Vec<Member>) -> Self {
        members.retain(|member| member.span.start < member.span.end);
        members.sort_by_key(|member| member.span.start);
        let highest = |reach: &mut i64, member: &Member| {
            *reach = member.span.end.max(*reach);
            Some(*reach)
        };
        Self { reach: members.iter().scan(0, highest).collect(), members }
    }

    /// The scalar that fills `size` bytes without a gap.
    fn only_scalar(&self, size: i64) -> Option<Scalar> {
        let Layout::Scalars(scalar) = self.members.first()?.layout else { return None };
        let extend = |end, member: &Member| {
            let alike = matches!(member.layout, Layout::Scalars(own) if own == scalar);
            (alike && member.span.start == end).then_some(member.span.end)
        };
        (self.members.iter().try_fold(0, extend)? == size).then_some(scalar)
    }

    /// A range of members that holds all which overlap `span`.
    fn near(&self, span: Span) -> std::ops::Range<usize> {
        let first = self.reach.partition_point(|&end| end <= span.start);
        first..self.members.partition_point(|member| member.span.start < span.end).max(first)
    }

    fn best(&self, span: Span, element: Element, fit: fn(&Layout, Span, Element) -> Fit) -> Fit {
        let around = self.members[self.near(span)].iter().filter(|member| member.span.contains(span));
        let fits = around.map(|member| fit(&member.layout, span.shifted(-member.origin), element));
        fits.fold(element.on_other_data(), Fit::min)
    }

    pub fn fit(&self, span: Span, element: Element) -> Fit {
        self.best(span, element, Layout::fit)
    }

    pub fn dense_fit(&self, span: Span, element: Element) -> Fit {
        self.best(span, element, Layout::dense_fit)
    }

    /// A region must be periodic in every member that overlaps it, so it ends where another member does.
    pub fn regions(&self, span: Span) -> Vec<Region> {
        const MOST_REGIONS: usize = 16;
        let near = self.near(span);
        let start = near.start.checked_sub(1).map_or(i64::MIN, |before| self.reach[before]);
        let end = self.members.get(near.end).map_or(i64::MAX, |after| after.span.start);
        let mut regions = vec![Region { span: Span { start, end }, period: 1 }];
        for member in &self.members[near] {
            let own = match member.span {
                own if own.contains(span) => member.layout.regions_at(member.origin, own, span),
                own if own.overlaps(span) => return Vec::new(),
                ended => vec![Region { span: Span { start: ended.end, end }, period: 1 }],
            };
            regions = regions.iter().flat_map(|region| own.iter().filter_map(|own| region.common(own))).collect();
            if regions.len() > MOST_REGIONS {
                // The innermost and the outermost combinations skip the most.
                regions.drain(MOST_REGIONS / 2..regions.len() - MOST_REGIONS / 2);
            }
        }
        regions
    }
}

impl Region {
    fn common(&self, other: &Self) -> Option<Self> {
        let period = (self.period / gcd(self.period, other.period)).checked_mul(other.period)?;
        Some(Self { span: self.span.intersection(other.span), period })
    }
}
