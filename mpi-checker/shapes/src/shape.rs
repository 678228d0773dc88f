//! A type map as a tree of repetitions, whose size is that of the constructors' arguments.

use crate::Element;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

/// The bytes from `start` up to `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

impl Span {
    pub fn sized(start: i64, bytes: i64) -> Self {
        Self { start, end: start.saturating_add(bytes) }
    }

    pub fn length(self) -> i64 {
        self.end.saturating_sub(self.start)
    }

    pub fn shifted(self, by: i64) -> Self {
        Self { start: self.start.saturating_add(by), end: self.end.saturating_add(by) }
    }

    pub fn contains(self, inner: Self) -> bool {
        self.start <= inner.start && inner.end <= self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// A type map with at least one element. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Shape(Arc<Node>);

#[derive(Debug)]
struct Node {
    /// Empty for a single element at offset 0.
    runs: Vec<Run>,
    span: Span,
    first: (i64, Element),
    uniform: bool,
    addressed: bool,
    /// The elements cover the span without a gap or an overlap.
    dense: bool,
    /// Each run starts behind the one before it, so that no byte is touched twice.
    ascending: bool,
    pattern: OnceLock<u64>,
}

/// `count` copies of a shape, `stride` bytes apart. The count is at least 1.
#[derive(Clone, Debug)]
pub struct Run {
    pub offset: i64,
    pub count: i64,
    pub stride: i64,
    pub shape: Shape,
}

impl Shape {
    pub fn element(element: Element) -> Self {
        let span = Span::sized(0, element.bytes());
        Self(Arc::new(Node {
            runs: Vec::new(),
            span,
            first: (0, element),
            uniform: true,
            addressed: false,
            dense: true,
            ascending: true,
            pattern: OnceLock::new(),
        }))
    }

    /// The runs one after another, or `None` if there is none.
    pub fn sequence(runs: impl IntoIterator<Item = Run>) -> Option<Self> {
        Self::new(runs.into_iter().collect(), false)
    }

    /// As [`Self::sequence`], with offsets that were given in bytes and so may be addresses or their differences.
    pub fn addressed(runs: impl IntoIterator<Item = Run>) -> Option<Self> {
        Self::new(runs.into_iter().collect(), true)
    }

    fn new(mut runs: Vec<Run>, addressed: bool) -> Option<Self> {
        let addressed = addressed || runs.iter().any(|run| run.shape.0.addressed);
        // A datatype that is extended again and again would otherwise be as deep as it is long.
        if runs.len() <= 4 {
            runs = runs.into_iter().flat_map(Run::unwrapped).collect();
        }
        let span = runs.iter().map(Run::span).reduce(Span::hull)?;
        let (offset, element) = runs[0].first();
        let on_grid = |run: &Run| run.first().0.wrapping_sub(offset) % element.bytes() == 0;
        let uniform = runs.iter().all(|run| run.uniform().is_some_and(|own| own.is_like(element)) && on_grid(run));
        let gaps = || runs.windows(2).map(|pair| pair[1].span().start.saturating_sub(pair[0].span().end));
        let dense = runs.iter().all(Run::is_dense) && gaps().all(|gap| gap == 0);
        let ascending = runs.iter().all(Run::is_ascending) && gaps().all(|gap| gap >= 0);
        Some(Self(Arc::new(Node {
            runs,
            span,
            first: (offset, element),
            uniform,
            addressed,
            dense,
            ascending,
            pattern: OnceLock::new(),
        })))
    }

    /// `count` copies from offset 0 on, or `None` if that is no element.
    pub fn repeated(&self, count: i64, stride: i64) -> Option<Run> {
        (count > 0).then(|| Run { offset: 0, count, stride, shape: self.clone() })
    }

    /// From the lowest byte of any element to the highest.
    pub fn span(&self) -> Span {
        self.0.span
    }

    /// The first element of the type map and its offset.
    pub fn first(&self) -> (i64, Element) {
        self.0.first
    }

    /// Whether some of its offsets were given in bytes, so that its parts may lie in different allocations.
    pub fn is_addressed(&self) -> bool {
        self.0.addressed
    }

    /// The element, if all are alike and lie a multiple of their size apart.
    pub fn uniform(&self) -> Option<Element> {
        self.0.uniform.then_some(self.0.first.1)
    }

    pub(crate) fn is_dense(&self) -> bool {
        self.0.dense
    }

    /// A hash of which bytes it touches, which is equal for datatypes that were built alike.
    pub(crate) fn pattern(&self) -> u64 {
        *self.0.pattern.get_or_init(|| {
            let mut hasher = DefaultHasher::new();
            self.span().end.hash(&mut hasher);
            self.runs()
                .iter()
                .for_each(|run| (run.offset, run.count, run.stride, run.shape.pattern()).hash(&mut hasher));
            hasher.finish()
        })
    }

    /// Empty for a single element.
    pub fn runs(&self) -> &[Run] {
        &self.0.runs
    }

    /// Equal for clones of one shape, for as long as one of them lives.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl Run {
    #[must_use]
    pub fn shifted(self, by: i64) -> Self {
        Self { offset: self.offset.saturating_add(by), ..self }
    }

    pub fn span(&self) -> Span {
        let first = self.shape.span().shifted(self.offset);
        first.hull(first.shifted(self.stride.saturating_mul(self.count - 1)))
    }

    /// The first element and its offset.
    pub fn first(&self) -> (i64, Element) {
        let (offset, element) = self.shape.first();
        (offset.saturating_add(self.offset), element)
    }

    /// Whether the offsets of its elements never decrease.
    pub fn never_goes_back(&self) -> bool {
        self.last_if_sorted(&mut HashMap::new()).is_some()
    }

    /// The offset of its last element. `known` has that of the shapes that were met before.
    fn last_if_sorted(&self, known: &mut HashMap<usize, i64>) -> Option<i64> {
        let last = match known.get(&self.shape.identity()) {
            Some(&last) => last,
            None => {
                let follow = |last: Option<i64>, run: &Self| {
                    (last <= Some(run.first().0)).then(|| run.last_if_sorted(known))?.map(Some)
                };
                self.shape.runs().iter().try_fold(None, follow)?.unwrap_or(0)
            }
        };
        known.insert(self.shape.identity(), last);
        (self.count == 1 || last <= self.shape.first().0.saturating_add(self.stride))
            .then(|| last.saturating_add(self.item(self.count - 1)))
    }

    /// The offset of a copy.
    pub(crate) fn item(&self, index: i64) -> i64 {
        self.offset.saturating_add(self.stride.saturating_mul(index))
    }

    pub(crate) fn is_dense(&self) -> bool {
        self.shape.0.dense && (self.count == 1 || self.stride.saturating_abs() == self.shape.span().length())
    }

    pub(crate) fn is_ascending(&self) -> bool {
        self.shape.0.ascending && (self.count == 1 || self.stride.saturating_abs() >= self.shape.span().length())
    }

    pub(crate) fn uniform(&self) -> Option<Element> {
        self.shape.uniform().filter(|element| self.count == 1 || self.stride % element.bytes() == 0)
    }

    /// The same elements, in another order, as one run for each block that may have an address of its own.
    pub fn split(&self) -> Option<Vec<Self>> {
        let blocks = match self.shape.runs() {
            _ if !self.shape.is_addressed() => return None,
            [only] => only.split()?,
            blocks => blocks.to_vec(),
        };
        let repeat = |block: Self| match self.count {
            1 => Some(block.shifted(self.offset)),
            _ => Some(Self { shape: Shape::sequence([block])?, ..*self }),
        };
        blocks.into_iter().map(repeat).collect()
    }

    fn unwrapped(self) -> Vec<Self> {
        match self.shape.runs() {
            inner if self.count == 1 && (1..=256).contains(&inner.len()) => {
                inner.iter().map(|run| run.clone().shifted(self.offset)).collect()
            }
            _ => vec![self],
        }
    }
}
