//! The bytes that a buffer touches, and whether two buffers share any.

use crate::{Run, Span};
use rustc_hash::FxHashMap;
use std::ops::ControlFlow;

/// Its offsets are addresses.
#[derive(Clone, Debug)]
pub enum Footprint {
    /// Every byte of the span, once.
    Dense(Span),
    Sparse(Run),
}

impl From<Run> for Footprint {
    fn from(run: Run) -> Self {
        if run.is_dense() { Self::Dense(run.span()) } else { Self::Sparse(run) }
    }
}

impl Footprint {
    #[inline]
    pub fn span(&self) -> Span {
        match self {
            Self::Dense(span) => *span,
            Self::Sparse(run) => run.span(),
        }
    }

    /// Whether a glance shows that it touches no byte twice.
    #[inline]
    pub fn is_plainly_single(&self) -> bool {
        match self {
            Self::Dense(_) => true,
            Self::Sparse(run) => run.is_ascending(),
        }
    }

    /// If it is a repetition with gaps: the distance between its copies, and the bytes that one copy spans.
    pub fn period(&self) -> Option<(i64, i64)> {
        let Self::Sparse(whole) = self else { return None };
        let mut run = whole;
        while let (1, [only]) = (run.count, run.shape.runs()) {
            run = only;
        }
        let (period, width) = (run.stride.saturating_abs(), run.shape.span().length());
        (run.count > 1 && width < period).then_some((period, width))
    }

    /// Visits stretches of bytes that together make up the footprint.
    #[inline]
    pub fn for_each_stretch(&self, visit: &mut impl FnMut(Span) -> ControlFlow<()>) -> ControlFlow<()> {
        match self {
            Self::Dense(span) => visit(*span),
            Self::Sparse(run) => stretches(run, 0, visit),
        }
    }

    /// Whether it has any of these bytes.
    pub fn touches(&self, span: Span) -> bool {
        match self {
            Self::Dense(own) => own.overlaps(span),
            Self::Sparse(run) => touches(run, span),
        }
    }

    /// Equal for footprints that are the same but for their position.
    fn pattern(&self) -> Pattern {
        match self {
            Self::Dense(span) => (0, span.length(), 0),
            Self::Sparse(run) => (run.shape.pattern(), run.count, run.stride),
        }
    }

    fn sorted_stretches(&self) -> Result<Vec<Span>, TooScattered> {
        const MOST_STRETCHES: usize = 1 << 20;
        let mut all = Vec::new();
        let collected = self.for_each_stretch(&mut |stretch| {
            all.push(stretch);
            if all.len() < MOST_STRETCHES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        all.sort_unstable_by_key(|stretch| stretch.start);
        collected.is_continue().then_some(all).ok_or(TooScattered)
    }
}

/// Only the copies and the parts that lie near the span are looked at.
fn touches(run: &Run, span: Span) -> bool {
    let (whole, own, stride) = (run.span(), run.shape.span(), run.stride.saturating_abs().max(1));
    if !whole.overlaps(span) || run.is_dense() {
        return whole.overlaps(span);
    }
    let lowest = whole.start - own.start;
    let first = ((span.start - lowest - own.end).div_euclid(stride) + 1).max(0);
    let last = (span.end - 1 - whole.start).div_euclid(stride).min(if run.stride == 0 { 0 } else { run.count - 1 });
    (first..=last).map(|copy| span.shifted(-(lowest + copy * stride))).any(|span| {
        let parts = run.shape.runs();
        let near = match run.is_ascending() {
            true => {
                parts.partition_point(|it| it.span().end <= span.start)
                    ..parts.partition_point(|it| it.span().start < span.end)
            }
            false => 0..parts.len(),
        };
        run.shape.is_dense() || parts[near].iter().any(|part| touches(part, span))
    })
}

fn stretches(run: &Run, origin: i64, visit: &mut impl FnMut(Span) -> ControlFlow<()>) -> ControlFlow<()> {
    if run.is_dense() {
        return visit(run.span().shifted(origin));
    }
    (0..run.count).map(|item| run.item(item).saturating_add(origin)).try_for_each(|offset| {
        if run.shape.is_dense() {
            visit(run.shape.span().shifted(offset))
        } else {
            run.shape.runs().iter().try_for_each(|inner| stretches(inner, offset, visit))
        }
    })
}

/// A footprint has too many stretches to compare them one by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooScattered;

/// The lowest address that is shared, if any.
pub type Shared = Result<Option<i64>, TooScattered>;

type Pattern = (u64, i64, i64);

/// Compares footprints exactly. Halo exchanges compare the same patterns in every step, so answers are kept.
#[derive(Default)]
pub struct Overlaps {
    /// Addresses count from the start of the first footprint.
    known: FxHashMap<(Pattern, Option<(Pattern, i64)>), Shared>,
}

impl Overlaps {
    pub fn between(&mut self, one: &Footprint, other: &Footprint) -> Shared {
        let (own, others) = (one.span(), other.span());
        match (one, other) {
            _ if !own.overlaps(others) => Ok(None),
            (Footprint::Dense(_), Footprint::Dense(_)) => Ok(Some(own.start.max(others.start))),
            _ => self.recall(one, Some((other.pattern(), others.start.wrapping_sub(own.start))), || {
                Ok(first_shared(&one.sorted_stretches()?, &other.sorted_stretches()?))
            }),
        }
    }

    /// Whether the footprint touches a byte twice.
    pub fn within(&mut self, footprint: &Footprint) -> Shared {
        if footprint.is_plainly_single() {
            return Ok(None);
        }
        self.recall(footprint, None, || {
            let stretches = footprint.sorted_stretches()?;
            Ok(stretches.windows(2).find(|pair| pair[0].overlaps(pair[1])).map(|pair| pair[1].start))
        })
    }

    fn recall(&mut self, one: &Footprint, other: Option<(Pattern, i64)>, compare: impl FnOnce() -> Shared) -> Shared {
        const MOST_ANSWERS: usize = 1 << 14;
        if self.known.len() >= MOST_ANSWERS {
            self.known.clear();
        }
        let start = one.span().start;
        let relative = || Ok(compare()?.map(|address| address.wrapping_sub(start)));
        Ok((*self.known.entry((one.pattern(), other)).or_insert_with(relative))?
            .map(|offset| offset.wrapping_add(start)))
    }
}

fn first_shared(mut one: &[Span], mut other: &[Span]) -> Option<i64> {
    loop {
        let (own, others) = (one.first()?, other.first()?);
        if own.overlaps(*others) {
            return Some(own.start.max(others.start));
        }
        if own.end <= others.start { one = &one[1..] } else { other = &other[1..] }
    }
}
