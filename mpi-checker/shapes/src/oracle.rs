//! The matcher's specification, element by element, and the property test that holds the matcher to it.

use crate::{Clash, Class, Element, Fit, Footprint, Memory, Overlaps, Run, Shape, VendorCodes, View};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use typeart_layout::{Member, Real, RecordKind, Scalar, Shape as TypeShape, Type};

pub const CODES: VendorCodes = VendorCodes { order_c: 0, distribute_cyclic: 1, distribute_none: 2, default_darg: -1 };
pub const INT: Element = Element { name: "MPI_INT", ..element(Class::Signed, 4) };
pub const DOUBLE: Element = Element { name: "MPI_DOUBLE", ..element(Class::Real, 8) };

pub const fn element(class: Class, size: u8) -> Element {
    Element { class, size, name: "element" }
}

pub fn record(size: u64, members: impl IntoIterator<Item = (u64, Type)>) -> Type {
    let named = members.into_iter().zip('a'..).map(|((offset, ty), name)| Member::field(name, offset, ty));
    Type::record(RecordKind::Struct, "s", size, named.collect())
}

pub fn held(element: Type, count: u64) -> Memory {
    Memory::new(element.size() * count, vec![View { offset: 0, count, element, constructed: false }])
}

/// The whole type map, in order.
pub fn elements(run: &Run) -> Vec<(i64, Element)> {
    let one: Vec<_> = match run.shape.runs() {
        [] => vec![run.shape.first()],
        runs => runs.iter().flat_map(elements).collect(),
    };
    let copy = |item| one.iter().map(move |&(offset, element)| (offset + run.offset + item * run.stride, element));
    (0..run.count).flat_map(copy).collect()
}

/// A scalar, or with `is_storage` a whole array of bytes or characters.
#[derive(Clone, Copy, Debug)]
struct Leaf {
    start: i64,
    end: i64,
    scalar: Scalar,
    is_storage: bool,
}

fn leaves(ty: &Type, start: i64, found: &mut Vec<Leaf>) {
    let end = start + ty.size() as i64;
    match (ty.shape(), ty.innermost().0.shape()) {
        (&TypeShape::Scalar(Scalar::Complex(format)), _) => {
            leaves(&Type::array(Scalar::Real(format).into(), 2), start, found)
        }
        (&TypeShape::Scalar(scalar), _) => found.push(Leaf { start, end, scalar, is_storage: false }),
        (_, &TypeShape::Scalar(scalar @ (Scalar::Unsigned(1) | Scalar::Char(1)))) => {
            found.push(Leaf { start, end, scalar, is_storage: true });
        }
        (TypeShape::Array { element, length }, _) => {
            (0..*length).for_each(|index| leaves(element, start + (index * element.size()) as i64, found));
        }
        (TypeShape::Record(record), _) => {
            record.members.iter().for_each(|member| leaves(&member.ty, start + member.offset as i64, found));
        }
        (TypeShape::Vector { .. }, _) => unreachable!("not generated"),
    }
}

fn view_leaves(view: &View) -> Vec<Leaf> {
    let whole = if view.count == 1 { view.element.clone() } else { Type::array(view.element.clone(), view.count) };
    let mut found = Vec::new();
    leaves(&whole, view.offset as i64, &mut found);
    found
}

fn naive_fit(bytes: i64, views: &[(View, Vec<Leaf>)], start: i64, element: Element) -> Fit {
    if !(0..bytes).contains(&start) {
        return Fit::Outside;
    }
    let end = bytes.min(start + element.bytes());
    let touches = |view: &View| view.span().start < end && start < view.span().end;
    let mut best = if views.iter().any(|(view, _)| touches(view)) { element.on_other_data() } else { Fit::Exact };
    let topmost = views.iter().rposition(|(view, _)| view.constructed && touches(view));
    for (_, leaves) in topmost.map_or(views, |index| &views[index..=index]) {
        for leaf in leaves.iter().filter(|leaf| leaf.start <= start && end <= leaf.end) {
            best = best.min(match leaf.scalar {
                Scalar::Char(_) if leaf.is_storage => element.on_text(),
                _ if leaf.is_storage => Fit::Exact,
                scalar if leaf.start == start => element.on_scalar(scalar),
                _ => Fit::Mismatch,
            });
        }
    }
    if end < start + element.bytes() && !best.is_error() { Fit::Outside } else { best }
}

fn naive_clash(bytes: i64, views: &[View], run: &Run) -> Option<Clash> {
    let views: Vec<_> = views.iter().map(|view| (view.clone(), view_leaves(view))).collect();
    let all = elements(run);
    let per_item = all.len() as i64 / run.count;
    let mut warning = None;
    for (index, (offset, element)) in (0..).zip(all) {
        let clash = Clash { fit: naive_fit(bytes, &views, offset, element), offset, element, item: index / per_item };
        if clash.fit.is_error() {
            return Some(clash);
        }
        warning = warning.or((clash.fit != Fit::Exact).then_some(clash));
    }
    warning
}

fn any_type() -> impl Strategy<Value = Type> {
    use Scalar::{Char, Complex, Signed, Unsigned};
    let scalars = [
        Signed(4),
        Signed(4),
        Signed(4),
        Unsigned(4),
        Scalar::Real(Real::Double),
        Complex(Real::Double),
        Char(1),
        Unsigned(1),
    ];
    select(scalars.to_vec()).prop_map(Type::from).prop_recursive(3, 10, 3, |part| {
        // A negative gap lets a member overlap the one before it, as in a union.
        let gap = select(vec![0i64, 0, 0, 0, 4, 8, -4, -1000]);
        let lay_out = |members: Vec<(Type, i64)>| {
            let mut end = 0u64;
            let place = |(ty, gap): (Type, i64)| {
                let offset = end.saturating_add_signed(gap);
                end = end.max(offset + ty.size());
                (offset, ty)
            };
            let members: Vec<_> = members.into_iter().map(place).collect();
            record(end.next_multiple_of(4), members)
        };
        prop_oneof![
            (part.clone(), 1..7u64).prop_map(|(element, length)| Type::array(element, length)),
            prop::collection::vec((part, gap), 1..4).prop_map(lay_out),
        ]
    })
}

fn any_views() -> impl Strategy<Value = Vec<View>> {
    let view = (select(vec![0, 0, 0, 4, 24, 64]), 1..12u64, any_type(), prop::bool::weighted(0.15));
    let view =
        view.prop_map(|(offset, count, element, constructed)| View { offset, count, element, constructed }).boxed();
    prop_oneof![3 => prop::collection::vec(view.clone(), 1), 1 => prop::collection::vec(view, 0..4)]
}

fn any_run() -> impl Strategy<Value = Run> {
    let kinds = [INT, INT, INT, DOUBLE, Element::BYTE, element(Class::Character, 1)];
    let run = |shape: BoxedStrategy<Shape>| {
        (0..4i64, 1..7i64, -2..7i64, select(vec![4, 4, 4, 1]), shape).prop_map(
            |(offset, count, stride, unit, shape)| Run { offset: offset * unit, count, stride: stride * unit, shape },
        )
    };
    let shape = select(kinds.to_vec()).prop_map(Shape::element).prop_recursive(2, 6, 3, move |part| {
        prop::collection::vec(run(part), 1..3).prop_map(|runs| Shape::addressed(runs).unwrap())
    });
    run(shape.boxed())
}

/// Random datatypes clash at once. These pick leaves of the layout, so they fit until the stride leads them astray.
fn fitting_run(view: &View, picks: &[Index], count: i64, stride: i64) -> Run {
    let leaves = view_leaves(view);
    let fitting = |pick: &Index| {
        let leaf = pick.get(&leaves[..leaves.len().min(12)]);
        let class = if matches!(leaf.scalar, Scalar::Real(_)) { Class::Real } else { Class::Signed };
        Shape::element(element(class, leaf.scalar.size() as u8)).repeated(1, 0).unwrap().shifted(leaf.start)
    };
    Shape::addressed(picks.iter().map(fitting)).unwrap().repeated(count, stride).unwrap()
}

fn size_of(views: &[View], slack: i64) -> i64 {
    views.iter().map(|view| view.span().end).max().unwrap_or(64) + slack
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_datatype_gets_the_oracles_verdict(views in any_views(), slack in 0..10i64, run in any_run(), start in 0..12i64) {
        let (bytes, run) = (size_of(&views, slack), run.shifted(4 * start));
        prop_assert_eq!(Memory::new(bytes as u64, views.clone()).clash(&run), naive_clash(bytes, &views, &run));
    }

    #[test]
    fn a_nearly_fitting_datatype_gets_the_oracles_verdict(
        views in any_views().prop_filter("needs a type", |views| !views.is_empty()),
        picks in prop::collection::vec(any::<Index>(), 1..4),
        count in 1..30i64,
        stride in select(vec![None, None, Some(4), Some(8), Some(12), Some(16)]),
        backwards: bool,
    ) {
        let bytes = size_of(&views, 0);
        let run = fitting_run(&views[0], &picks, count, stride.unwrap_or(views[0].element.size() as i64));
        let run = if backwards { Run { offset: run.item(count - 1), stride: -run.stride, ..run } } else { run };
        prop_assert_eq!(Memory::new(bytes as u64, views.clone()).clash(&run), naive_clash(bytes, &views, &run));
    }

    #[test]
    fn overlaps_are_exact(one in any_run(), other in any_run(), distance in -40..40i64) {
        let bytes = |run: &Run| {
            let mut all: Vec<_> = elements(run).into_iter().flat_map(|(at, element)| at..at + element.bytes()).collect();
            all.sort_unstable();
            all
        };
        let mut overlaps = Overlaps::default();
        // The second round is answered from memory.
        for start in [1000, 5000] {
            let (one, other) = (one.clone().shifted(start), other.clone().shifted(start + distance));
            let (own, others) = (bytes(&one), bytes(&other));
            let (one, other) = (Footprint::from(one), Footprint::from(other));
            let shared = own.iter().copied().find(|byte| others.binary_search(byte).is_ok());
            prop_assert_eq!(overlaps.between(&one, &other), Ok(shared));
            prop_assert_eq!(overlaps.within(&one), Ok(own.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])));
        }
    }

    #[test]
    fn splitting_keeps_the_elements(run in any_run()) {
        let sorted = |runs: &[Run]| {
            let mut all: Vec<_> = runs.iter().flat_map(elements).map(|(offset, element)| (offset, element.size)).collect();
            all.sort_unstable();
            all
        };
        let whole = [run];
        prop_assert_eq!(sorted(&whole[0].split().unwrap_or(whole.to_vec())), sorted(&whole));
    }
}
