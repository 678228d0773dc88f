//! Finds the first element of a type map that does not fit.
//!
//! The search goes through the type map in order, and skips in two ways:
//!
//! - Equal elements on an array of matching scalars, or on raw storage, are accepted all at once.
//! - An array repeats itself. Once a run has met every phase of the array's period without a clash, its further
//!   copies can only repeat those verdicts, up to the array's end.
//!
//! So the cost depends on how the two types are built, and not on any count or array length.

use crate::layout::{Region, gcd};
use crate::{Element, Fit, Memory, Run, Shape, Span};

/// An element that does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clash {
    pub fit: Fit,
    /// From the start of the allocation.
    pub offset: i64,
    pub element: Element,
    /// Which copy of the outermost run it belongs to.
    pub item: i64,
}

impl Memory {
    /// The first error, or if there is none the first warning. The run's offset counts from the allocation's start.
    pub fn clash(&self, run: &Run) -> Option<Clash> {
        let clash = self.first_clash(run)?;
        let is_certain = |bytes| (0..bytes).contains(&clash.offset.saturating_sub(run.first().0));
        if clash.fit == Fit::Outside || self.certain_bytes.is_none_or(is_certain) {
            return Some(clash);
        }
        Self::new(self.span().end.cast_unsigned(), Vec::new()).first_clash(run)
    }

    fn first_clash(&self, run: &Run) -> Option<Clash> {
        let first = Search::new(self, Fit::Signedness).run(run, 0)?;
        if first.fit.is_error() { Some(first) } else { Search::new(self, Fit::Mismatch).run(run, 0).or(Some(first)) }
    }
}

struct Search<'a> {
    memory: &'a Memory,
    /// The mildest fit that ends the search.
    threshold: Fit,
    #[cfg(test)]
    steps: std::cell::Cell<u64>,
}

impl<'a> Search<'a> {
    fn new(memory: &'a Memory, threshold: Fit) -> Self {
        Self {
            memory,
            threshold,
            #[cfg(test)]
            steps: 0.into(),
        }
    }

    fn run(&self, run: &Run, origin: i64) -> Option<Clash> {
        if run.uniform().is_some_and(|element| self.accepts_all(run.span().shifted(origin), element)) {
            return None;
        }
        let count = if run.stride == 0 { 1 } else { run.count };
        let mut item = 0;
        while item < count {
            let offset = run.item(item).saturating_add(origin);
            let known = if item == 0 { 0 } else { self.known_copies(&run.shape, offset, run.stride, item) };
            if known == 0
                && let Some(clash) = self.shape(&run.shape, offset)
            {
                return Some(Clash { item, ..clash });
            }
            item = item.saturating_add(known.max(1));
        }
        None
    }

    fn shape(&self, shape: &Shape, offset: i64) -> Option<Clash> {
        #[cfg(test)]
        self.steps.set(self.steps.get() + 1);
        if !shape.runs().is_empty() {
            return shape.runs().iter().find_map(|run| self.run(run, offset));
        }
        let (_, element) = shape.first();
        let fit = self.memory.fit(offset, element);
        (fit >= self.threshold).then_some(Clash { fit, offset, element, item: 0 })
    }

    fn accepts_all(&self, span: Span, element: Element) -> bool {
        self.memory.span().contains(span) && self.memory.members.dense_fit(span, element) < self.threshold
    }

    /// How many copies of `shape`, from the one at `offset` on, must pass because the `passed` before it did.
    fn known_copies(&self, shape: &Shape, offset: i64, stride: i64, passed: i64) -> i64 {
        let together = self.known_spans(shape.span().shifted(offset), stride, passed);
        if together > 0 {
            return together;
        }
        // The blocks may lie in different arrays, as in a struct of arrays, and each repeat in its own.
        let apart = |run: &Run| match run.count {
            1 => self.known_copies(&run.shape, run.offset.saturating_add(offset), stride, passed),
            _ => self.known_spans(run.span().shifted(offset), stride, passed),
        };
        let least = shape.runs().iter().try_fold(i64::MAX, |least, run| Some(least.min(apart(run))).filter(|&n| n > 0));
        least.filter(|_| !shape.runs().is_empty()).unwrap_or(0)
    }

    fn known_spans(&self, span: Span, stride: i64, passed: i64) -> i64 {
        let bounds = self.memory.span();
        if !bounds.contains(span) {
            return 0;
        }
        let distance = stride.saturating_abs();
        let known = |region: Region| {
            let Span { start, end } = region.span.intersection(bounds);
            let (below, above) = ((span.start - start) / distance, (end - span.end) / distance);
            let (behind, ahead) = if stride > 0 { (below, above) } else { (above, below) };
            let phases = region.period / gcd(region.period, distance);
            if phases <= passed.min(behind) { ahead + 1 } else { 0 }
        };
        self.memory.members.regions(span).into_iter().map(known).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle::{DOUBLE, INT, element, held, record};
    use crate::{Class, View};
    use typeart_layout::{Real, Scalar, Type};

    const MANY: i64 = 1 << 36;

    fn steps_to_accept(memory: &Memory, run: &Run) -> u64 {
        let search = Search::new(memory, Fit::Signedness);
        assert_eq!(search.run(run, 0), None);
        search.steps.get()
    }

    fn pair(second: i64) -> Shape {
        let one = |element| Shape::element(element).repeated(1, 0).unwrap();
        Shape::addressed([one(DOUBLE), one(INT).shifted(second)]).unwrap()
    }

    fn double() -> Type {
        Scalar::Real(Real::Double).into()
    }

    fn fit(ty: Type, element: Element, count: i64) -> Fit {
        let run = Shape::element(element).repeated(count, element.bytes()).unwrap();
        held(ty, 1).clash(&run).map_or(Fit::Exact, |clash| clash.fit)
    }

    #[test]
    fn an_array_of_structs_costs_one_struct() {
        let memory = held(record(16, [(0, double()), (8, Scalar::Signed(4).into())]), MANY as u64);
        assert!(steps_to_accept(&memory, &pair(8).repeated(MANY, 16).unwrap()) < 5);
        let backwards = pair(8).repeated(MANY, -16).unwrap().shifted((MANY - 1) * 16);
        assert!(steps_to_accept(&memory, &backwards) < 5);
        let clash = memory.clash(&pair(8).repeated(MANY + 1, 16).unwrap()).unwrap();
        assert_eq!((clash.fit, clash.item), (Fit::Outside, MANY));
    }

    #[test]
    fn a_struct_of_arrays_costs_one_row() {
        let (values, ids) =
            (Type::array(double(), MANY as u64), Type::array(Scalar::Signed(4).into(), 2 * MANY as u64));
        let memory = held(record(16 * MANY as u64, [(0, values), (8 * MANY as u64, ids)]), 1);
        assert!(steps_to_accept(&memory, &pair(8 * MANY).repeated(MANY, 8).unwrap()) < 5);
    }

    #[test]
    fn a_block_held_as_two_types_costs_their_common_period() {
        let structs = View { offset: 0, count: MANY as u64, element: record(16, [(0, double())]), constructed: false };
        let ints = View { count: 4 * MANY as u64, element: Scalar::Signed(4).into(), ..structs.clone() };
        let memory = Memory::new(16 * MANY as u64, vec![structs, ints]);
        assert!(steps_to_accept(&memory, &pair(8).repeated(MANY, 16).unwrap()) < 5);
    }

    #[test]
    fn scalars_match_by_the_documented_rules() {
        let (long, character) = (element(Class::Signed, 8), element(Class::Character, 1));
        let array = |scalar: Scalar, length| Type::array(scalar.into(), length);
        let cases = [
            (Scalar::Complex(Real::Double).into(), DOUBLE, 2, Fit::Exact),
            (Scalar::Complex(Real::Single).into(), DOUBLE, 1, Fit::Mismatch),
            (Scalar::Pointer.into(), long, 1, Fit::Exact),
            (Scalar::Pointer.into(), DOUBLE, 1, Fit::Mismatch),
            (Scalar::Enum(4).into(), element(Class::Unsigned, 4), 1, Fit::Exact),
            (Scalar::Unsigned(4).into(), INT, 1, Fit::Signedness),
            (Scalar::Unsigned(4).into(), INT, 2, Fit::Outside),
            (Scalar::Logical(4).into(), INT, 1, Fit::Mismatch),
            (Scalar::Signed(4).into(), element(Class::Truth, 4), 1, Fit::Mismatch),
            (Scalar::Bool.into(), INT, 1, Fit::Mismatch),
            (Scalar::Char(1).into(), INT, 1, Fit::Mismatch),
            (double(), Element::BYTE, 8, Fit::Exact),
            (double(), Element::BYTE, 9, Fit::Outside),
            (double(), character, 8, Fit::Characters),
            (array(Scalar::Char(1), 8), DOUBLE, 1, Fit::Characters),
            (array(Scalar::Char(1), 8), element(Class::Signed, 1), 8, Fit::Exact),
            (array(Scalar::Char(1), 6), INT, 2, Fit::Outside),
            (array(Scalar::Unsigned(1), 8), DOUBLE, 1, Fit::Exact),
            (array(Scalar::Unsigned(1), 7), DOUBLE, 1, Fit::Outside),
        ];
        for (ty, element, count, expected) in cases {
            assert_eq!(fit(ty.clone(), element, count), expected, "{count} x {element:?} on {ty:?}");
        }
    }
}
