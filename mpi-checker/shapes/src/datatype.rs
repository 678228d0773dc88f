//! Builds a datatype's shape from what `MPI_Type_get_contents` says about it.

use crate::element::{Makeup, predefined};
use crate::{Class, Element, Run, Shape};

#[derive(Clone, Debug)]
pub struct Datatype {
    /// `MPI_INT`, `vector(4, 1, 4) of MPI_DOUBLE`.
    pub name: String,
    /// `None` if it has no element.
    pub shape: Option<Shape>,
    pub extent: i64,
    pub is_predefined: bool,
    /// `None` for a derived or unknown datatype.
    pub values: Option<Values>,
}

/// What a predefined datatype is to a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Values {
    /// Also bytes and characters.
    Integers,
    Reals,
    Complex,
    Truths,
    /// A value and its location.
    Pairs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combiner {
    Dup,
    Resized,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
}

/// The arguments of a derived datatype's constructor, in the arrays that MPI returns them in.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub integers: Vec<i64>,
    pub addresses: Vec<i64>,
    /// Empty unless a large-count constructor was used.
    pub large_counts: Vec<i64>,
}

/// The library's values of the constants that occur in [`Contents`].
#[derive(Clone, Copy, Debug)]
pub struct VendorCodes {
    pub order_c: i64,
    pub distribute_cyclic: i64,
    pub distribute_none: i64,
    pub default_darg: i64,
}

impl Datatype {
    /// A predefined datatype. One that is not known is taken as so many bytes.
    pub fn predefined(name: &str, size: i64, extent: i64) -> Self {
        let bytes = || Shape::sequence(Shape::element(Element::BYTE).repeated(size, 1));
        let known = predefined(name);
        let values = known.map(|(name, makeup)| values(name, makeup));
        let shape = known.and_then(|(name, makeup)| predefined_shape(name, makeup, size)).or_else(bytes);
        Self { name: name.to_owned(), shape, extent, is_predefined: true, values }
    }

    /// A derived datatype, or `None` if the arguments are not those of the combiner.
    pub fn derived(
        combiner: Combiner,
        contents: &Contents,
        old: &[Self],
        extent: i64,
        codes: VendorCodes,
    ) -> Option<Self> {
        let arguments = contents.in_call_order(combiner)?;
        let shape = derived_shape(combiner, &arguments, old, codes)?;
        Some(Self { name: derived_name(combiner, &arguments, old), shape, extent, is_predefined: false, values: None })
    }

    /// `count` items, as a call's buffer holds them. `None` if that is no element.
    pub fn times(&self, count: i64) -> Option<Run> {
        self.shape.as_ref()?.repeated(count, self.extent)
    }

    fn block(&self, count: i64, offset: i64) -> Option<Run> {
        Some(self.times(count)?.shifted(offset))
    }
}

fn values(name: &str, makeup: Makeup) -> Values {
    match makeup {
        Makeup::WithIndex(_) => Values::Pairs,
        Makeup::Equal(..) if name.starts_with("MPI_2") => Values::Pairs,
        Makeup::Equal(Class::Real, 1) => Values::Reals,
        Makeup::Equal(Class::Real, _) => Values::Complex,
        Makeup::Equal(Class::Truth, _) => Values::Truths,
        Makeup::Equal(..) => Values::Integers,
    }
}

fn predefined_shape(name: &'static str, makeup: Makeup, size: i64) -> Option<Shape> {
    const INT: i64 = 4;
    let element = |class, size: i64| {
        Some(Shape::element(Element { class, size: u8::try_from(size).ok().filter(|&size| size > 0)?, name }))
    };
    match makeup {
        Makeup::Equal(class, 1) => element(class, size),
        Makeup::Equal(class, parts) => {
            let each = size / i64::from(parts);
            Shape::sequence(element(class, each)?.repeated(parts.into(), each))
        }
        Makeup::WithIndex(class) => {
            let value = element(class, size - INT)?.repeated(1, 0)?;
            let index = element(Class::Signed, INT)?.repeated(1, 0)?.shifted((size - INT).max(INT));
            Shape::sequence([value, index])
        }
    }
}

impl Contents {
    fn in_call_order(&self, combiner: Combiner) -> Option<Vec<i64>> {
        // In two large-count constructors the counts stand between the integers.
        let before_counts = match combiner {
            Combiner::Subarray => 1,
            Combiner::Darray => 3,
            _ => self.integers.len(),
        };
        let (before, after) = self.integers.split_at_checked(before_counts)?;
        Some([before, &self.large_counts, after, &self.addresses].concat())
    }
}

/// Splits arguments of the form `n, array[n], array[n], ..., rest`.
fn arrays<const N: usize>(arguments: &[i64]) -> Option<([&[i64]; N], &[i64])> {
    let (&length, arguments) = arguments.split_first()?;
    let length = usize::try_from(length).ok()?;
    let (arrays, rest) = arguments.split_at_checked(length.checked_mul(N)?)?;
    Some((std::array::from_fn(|index| &arrays[index * length..][..length]), rest))
}

fn derived_shape(combiner: Combiner, arguments: &[i64], old: &[Datatype], codes: VendorCodes) -> Option<Option<Shape>> {
    if combiner == Combiner::Struct {
        let ([lengths, offsets], _) = arrays(arguments)?;
        let members = old.iter().zip(lengths).zip(offsets);
        return Some(Shape::addressed(members.filter_map(|((old, &length), &offset)| old.block(length, offset))));
    }
    let [old] = old else { return None };
    let in_bytes = |items: i64| items.saturating_mul(old.extent);
    let strided = |count, length, stride| Shape::sequence(Shape::sequence(old.times(length))?.repeated(count, stride));
    Some(match (combiner, arguments) {
        (Combiner::Dup | Combiner::Resized, _) => old.shape.clone(),
        (Combiner::Contiguous, &[count]) => Shape::sequence(old.times(count)),
        (Combiner::Vector, &[count, length, stride]) => strided(count, length, in_bytes(stride)),
        // The stride between two blocks may be the distance between two variables.
        (Combiner::Hvector, &[2, length, stride]) => {
            Shape::addressed([0, stride].into_iter().filter_map(|at| old.block(length, at)))
        }
        (Combiner::Hvector, &[count, length, stride]) => strided(count, length, stride),
        (Combiner::Indexed, _) => {
            let ([lengths, offsets], _) = arrays(arguments)?;
            Shape::sequence(lengths.iter().zip(offsets).filter_map(|(&length, &at)| old.block(length, in_bytes(at))))
        }
        (Combiner::Hindexed, _) => {
            let ([lengths, offsets], _) = arrays(arguments)?;
            Shape::addressed(lengths.iter().zip(offsets).filter_map(|(&length, &at)| old.block(length, at)))
        }
        (Combiner::IndexedBlock, &[_, length, ref offsets @ ..]) => {
            Shape::sequence(offsets.iter().filter_map(|&at| old.block(length, in_bytes(at))))
        }
        (Combiner::HindexedBlock, &[_, length, ref offsets @ ..]) => {
            Shape::addressed(offsets.iter().filter_map(|&at| old.block(length, at)))
        }
        (Combiner::Subarray, _) => {
            let ([sizes, lengths, starts], &[order]) = arrays(arguments)? else { return None };
            let axis =
                |index: usize| Axis { size: sizes[index], start: starts[index], block: lengths[index], every: None };
            grid(old, (0..sizes.len()).map(axis).collect(), order == codes.order_c)
        }
        (Combiner::Darray, &[_, rank, ref distribution @ ..]) => distributed(old, rank, distribution, codes)?,
        _ => return None,
    })
}

/// The indices that an array datatype selects in one dimension: a block, which may recur.
struct Axis {
    size: i64,
    start: i64,
    block: i64,
    every: Option<i64>,
}

impl Axis {
    fn select(&self, item: &Shape, stride: i64) -> Option<Shape> {
        let block = |length, start: i64| Some(item.repeated(length, stride)?.shifted(start.saturating_mul(stride)));
        let Some(every) = self.every else { return Shape::sequence(block(self.block, self.start)) };
        let whole = (self.size - self.start - self.block).div_euclid(every).saturating_add(1).max(0);
        let whole_blocks =
            Shape::sequence(block(self.block, self.start))?.repeated(whole, every.saturating_mul(stride));
        let last = self.start + whole * every;
        Shape::sequence(whole_blocks.into_iter().chain(block(self.size - last, last)))
    }
}

fn grid(old: &Datatype, mut axes: Vec<Axis>, last_is_fastest: bool) -> Option<Shape> {
    if last_is_fastest {
        axes.reverse();
    }
    let (mut shape, mut stride) = (old.shape.clone()?, old.extent);
    for axis in axes {
        (shape, stride) = (axis.select(&shape, stride)?, stride.saturating_mul(axis.size));
    }
    Some(shape)
}

fn distributed(old: &Datatype, rank: i64, arguments: &[i64], codes: VendorCodes) -> Option<Option<Shape>> {
    let ([sizes, kinds, blocks, processes], &[order]) = arrays(arguments)? else { return None };
    let mut axes = Vec::new();
    let mut outer_rank = rank;
    // The process grid is row-major whatever the array's order.
    for index in (0..sizes.len()).rev() {
        let (size, processes) = (sizes[index], processes[index].max(1));
        let block = match (kinds[index], blocks[index]) {
            (kind, block) if kind != codes.distribute_none && block != codes.default_darg => block.max(1),
            (kind, _) if kind == codes.distribute_cyclic => 1,
            _ => ((size + processes - 1) / processes).max(1),
        };
        axes.push(Axis { size, start: outer_rank % processes * block, block, every: Some(block * processes) });
        outer_rank /= processes;
    }
    axes.reverse();
    Some(grid(old, axes, order == codes.order_c))
}

fn derived_name(combiner: Combiner, arguments: &[i64], old: &[Datatype]) -> String {
    const LONGEST_PART: usize = 60;
    let short = |old: &Datatype| if old.name.len() > LONGEST_PART { "...".to_owned() } else { old.name.clone() };
    let mut parts: Vec<_> = old.iter().take(4).map(short).collect();
    parts.extend((old.len() > parts.len()).then(|| "...".to_owned()));
    let parts = parts.join(", ");
    let numbers = || arguments.iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
    match combiner {
        Combiner::Dup => parts,
        Combiner::Struct => format!("struct {{{parts}}}"),
        Combiner::Resized => format!("resized({}) {parts}", numbers()),
        Combiner::Contiguous => format!("contiguous({}) of {parts}", numbers()),
        Combiner::Vector => format!("vector({}) of {parts}", numbers()),
        Combiner::Hvector => format!("hvector({}) of {parts}", numbers()),
        Combiner::Indexed | Combiner::IndexedBlock => format!("indexed {parts}"),
        Combiner::Hindexed | Combiner::HindexedBlock => format!("hindexed {parts}"),
        Combiner::Subarray => format!("subarray of {parts}"),
        Combiner::Darray => format!("darray of {parts}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle::{CODES, elements};

    fn int() -> Datatype {
        Datatype::predefined("MPI_INT", 4, 4)
    }

    fn indices(combiner: Combiner, integers: &[i64], large_counts: &[i64]) -> Vec<i64> {
        let contents = Contents { integers: integers.into(), addresses: Vec::new(), large_counts: large_counts.into() };
        let datatype = Datatype::derived(combiner, &contents, &[int()], 0, CODES).unwrap();
        datatype.times(1).iter().flat_map(elements).map(|(offset, _)| offset / 4).collect()
    }

    #[test]
    fn subarrays_follow_their_order() {
        let (c, fortran) = (CODES.order_c, CODES.order_c + 1);
        assert_eq!(indices(Combiner::Subarray, &[2, 3, 4, 2, 2, 1, 2, c], &[]), [6, 7, 10, 11]);
        assert_eq!(indices(Combiner::Subarray, &[2, 3, 4, 2, 2, 1, 2, fortran], &[]), [7, 8, 10, 11]);
        assert_eq!(indices(Combiner::Subarray, &[2, c], &[3, 4, 2, 2, 1, 2]), [6, 7, 10, 11]);
    }

    #[test]
    fn distributed_arrays_end_in_a_partial_block() {
        let (cyclic, block, default, c) = (CODES.distribute_cyclic, 99, CODES.default_darg, CODES.order_c);
        assert_eq!(indices(Combiner::Darray, &[2, 1, 1, 7, cyclic, 2, 2, c], &[]), [2, 3, 6]);
        assert_eq!(indices(Combiner::Darray, &[3, 2, 1, block, default, 3, c], &[7]), [6]);
        assert_eq!(indices(Combiner::Darray, &[4, 3, 1, 3, block, default, 4, c], &[]), [0; 0]);
        let two_by_two = [4, 1, 2, 4, 4, block, cyclic, default, default, 2, 2, c];
        assert_eq!(indices(Combiner::Darray, &two_by_two, &[]), [1, 3, 5, 7]);
    }

    #[test]
    fn vectors_may_run_backwards() {
        assert_eq!(indices(Combiner::Vector, &[3, 2, -3], &[]), [0, 1, -3, -2, -6, -5]);
    }

    #[test]
    fn pairs_have_the_padding_of_their_struct() {
        let pair = Datatype::predefined("MPI_SHORT_INT", 6, 8);
        let found: Vec<_> = elements(&pair.times(2).unwrap()).iter().map(|(at, element)| (*at, element.size)).collect();
        assert_eq!(found, [(0, 2), (4, 4), (8, 2), (12, 4)]);
    }

    #[test]
    fn an_unknown_predefined_type_is_bytes() {
        let shape = Datatype::predefined("renamed", 8, 8).shape.unwrap();
        assert_eq!((shape.uniform(), shape.span().end), (Some(Element::BYTE), 8));
        assert!(Datatype::predefined("MPI_UB", 0, 0).shape.is_none());
    }

    #[test]
    fn arguments_that_do_not_fit_the_combiner_are_refused() {
        let contents = Contents { integers: vec![3, 1], ..Contents::default() };
        assert!(Datatype::derived(Combiner::Indexed, &contents, &[int()], 0, CODES).is_none());
    }
}
