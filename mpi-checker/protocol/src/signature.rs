//! Type signatures: the sequence of basic datatypes in a message, without their positions.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::rc::Rc;
use typeart_mpi_shapes::{Class, Element, Shape};

/// Of a signature that changes its type more often within one period, only the start is compared.
const MOST_STRETCHES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TypeSignature {
    /// These repeat up to `bytes`. Neighbours differ, and a lone one is one element long.
    period: Vec<Stretch>,
    /// Nothing is known about what follows the first period.
    is_cut: bool,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Stretch {
    basic: Basic,
    bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Basic {
    name: Cow<'static, str>,
    nature: Nature,
    size: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Nature {
    Packed,
    /// Also characters, which programs use for bytes.
    Bytes,
    Integer,
    Real,
    Truth,
}

/// The worst place at which two signatures differ, and of those the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Whether the bytes arrive as what they were.
    pub is_harmless: bool,
    pub offset: u64,
    pub names: [String; 2],
}

impl Basic {
    fn new(Element { class, size, name }: Element) -> Self {
        // The standard defines these as other names for, or as structs of, other datatypes.
        let name = match (name, class, size) {
            ("MPI_2INT", ..) | ("MPI_FLOAT_INT" | "MPI_DOUBLE_INT" | "MPI_LONG_DOUBLE_INT", Class::Signed, _) => {
                "MPI_INT"
            }
            ("MPI_SHORT_INT" | "MPI_LONG_INT", _, 4) => "MPI_INT",
            ("MPI_FLOAT_INT" | "MPI_DOUBLE_INT" | "MPI_LONG_DOUBLE_INT" | "MPI_SHORT_INT" | "MPI_LONG_INT", ..)
            | ("MPI_LONG_LONG_INT", ..) => name.trim_end_matches("_INT"),
            ("MPI_2INTEGER", ..) => "MPI_INTEGER",
            ("MPI_2REAL", ..) => "MPI_REAL",
            ("MPI_2DOUBLE_PRECISION", ..) => "MPI_DOUBLE_PRECISION",
            ("MPI_2COMPLEX", ..) => "MPI_COMPLEX",
            ("MPI_2DOUBLE_COMPLEX", ..) => "MPI_DOUBLE_COMPLEX",
            ("MPI_C_COMPLEX", ..) => "MPI_C_FLOAT_COMPLEX",
            _ => name,
        };
        let nature = match class {
            Class::Byte if name == "MPI_PACKED" => Nature::Packed,
            Class::Byte | Class::Character => Nature::Bytes,
            Class::WideCharacter | Class::Signed | Class::Unsigned => Nature::Integer,
            Class::Real => Nature::Real,
            Class::Truth => Nature::Truth,
        };
        Self { name: name.into(), nature, size }
    }

    /// `None` if the two match, otherwise whether their difference is harmless.
    fn difference(&self, other: &Self) -> Option<bool> {
        let either = |nature| self.nature == nature || other.nature == nature;
        (self != other && !either(Nature::Packed))
            .then(|| either(Nature::Bytes) || (self.nature, self.size) == (other.nature, other.size))
    }
}

impl TypeSignature {
    /// `None` stands for a datatype without elements.
    pub fn of(shape: Option<&Shape>) -> Self {
        shape.map_or_else(Self::default, |shape| Rc::unwrap_or_clone(Self::of_part(shape, &mut FxHashMap::default())))
    }

    pub(crate) fn first_basic(&self) -> Option<(&str, u8)> {
        self.period.first().map(|Stretch { basic, .. }| (&*basic.name, basic.size))
    }

    fn of_part(shape: &Shape, known: &mut FxHashMap<usize, Rc<Self>>) -> Rc<Self> {
        if let Some(signature) = known.get(&shape.identity()) {
            return signature.clone();
        }
        let parts: Vec<_> =
            shape.runs().iter().map(|run| (Self::of_part(&run.shape, known), run.count as u64)).collect();
        let signature = Rc::new(if parts.is_empty() {
            let basic = Basic::new(shape.first().1);
            let bytes = basic.size.into();
            Self { period: vec![Stretch { basic, bytes }], is_cut: false, bytes }
        } else {
            Self::concatenation(&parts)
        });
        known.insert(shape.identity(), signature.clone());
        signature
    }

    fn concatenation(parts: &[(Rc<Self>, u64)]) -> Self {
        let length = |(part, count): &(Rc<Self>, u64)| part.bytes.saturating_mul(*count);
        let bytes = parts.iter().map(length).fold(0, u64::saturating_add);
        let first = &parts[0].0;
        if first.is_cut || parts.iter().all(|(part, _)| !part.is_cut && part.period == first.period) {
            return Self { bytes, ..Self::clone(first) };
        }
        let mut whole = Self { period: Vec::new(), is_cut: false, bytes };
        for entry @ (part, _) in parts {
            for (basic, bytes) in part.stretches(length(entry)) {
                let is_full = whole.period.len() == MOST_STRETCHES;
                match whole.period.last_mut() {
                    Some(last) if last.basic == *basic => last.bytes = last.bytes.saturating_add(bytes),
                    _ if is_full => return Self { is_cut: true, ..whole },
                    _ => whole.period.push(Stretch { basic: basic.clone(), bytes }),
                }
            }
            if part.is_cut {
                return Self { is_cut: true, ..whole };
            }
        }
        whole
    }

    /// The first `bytes` of any number of items, as far as they are known.
    fn stretches(&self, mut bytes: u64) -> impl Iterator<Item = (&Basic, u64)> {
        let is_uniform = self.period.len() == 1 && !self.is_cut;
        let known = if self.is_cut { self.period.len() } else { usize::MAX };
        self.period.iter().cycle().take(known).map_while(move |stretch| {
            let length = if is_uniform { bytes } else { bytes.min(stretch.bytes) };
            bytes -= length;
            (length > 0).then_some((&stretch.basic, length))
        })
    }

    /// Compares the first `bytes` of any number of items of each. The cost does not grow with `bytes`.
    pub fn difference(&self, other: &Self, bytes: u64) -> Option<Difference> {
        const MOST_STEPS: usize = 16 * MOST_STRETCHES;
        if self.period == other.period {
            return None;
        }
        let (mut ours, mut theirs) = (self.stretches(bytes), other.stretches(bytes));
        let (mut own, mut their) = (ours.next(), theirs.next());
        let (mut offset, mut harmless) = (0, None);
        for _ in 0..MOST_STEPS {
            let Some(((left, left_bytes), (right, right_bytes))) = own.zip(their) else { break };
            let found =
                |is_harmless| Difference { is_harmless, offset, names: [left, right].map(|of| of.name.to_string()) };
            match left.difference(right) {
                Some(false) => return Some(found(false)),
                Some(true) if harmless.is_none() => harmless = Some(found(true)),
                _ => {}
            }
            let step = left_bytes.min(right_bytes);
            offset += step;
            own = if left_bytes > step { Some((left, left_bytes - step)) } else { ours.next() };
            their = if right_bytes > step { Some((right, right_bytes - step)) } else { theirs.next() };
        }
        harmless
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use proptest::prelude::*;
    use typeart_mpi_shapes::Datatype;

    pub fn predefined(name: &str, size: i64) -> Shape {
        Datatype::predefined(name, size, size).shape.unwrap()
    }

    fn blocks(parts: &[(Shape, i64)]) -> Shape {
        Shape::sequence(parts.iter().filter_map(|(shape, count)| shape.repeated(*count, 64))).unwrap()
    }

    fn verdict(left: &Shape, right: &Shape, bytes: u64) -> Option<(bool, u64)> {
        let [left, right] = [left, right].map(|shape| TypeSignature::of(Some(shape)));
        left.difference(&right, bytes).map(|found| (found.is_harmless, found.offset))
    }

    #[test]
    fn names_of_one_width_and_bytes_differ_harmlessly() {
        let int = predefined("MPI_INT", 4);
        let against = |name, size| verdict(&int, &predefined(name, size), 16).map(|(is_harmless, _)| is_harmless);
        assert_eq!([against("MPI_INT", 4), against("MPI_2INT", 8), against("MPI_PACKED", 1)], [None; 3]);
        assert_eq!([against("MPI_UNSIGNED", 4), against("MPI_INTEGER", 4), against("MPI_BYTE", 1)], [Some(true); 3]);
        assert_eq!([against("MPI_FLOAT", 4), against("MPI_LONG", 8), against("MPI_LOGICAL", 4)], [Some(false); 3]);
    }

    #[test]
    fn a_pair_is_the_struct_that_the_standard_says() {
        let pair = blocks(&[(predefined("MPI_DOUBLE", 8), 1), (predefined("MPI_INT", 4), 1)]);
        assert_eq!(verdict(&pair, &predefined("MPI_DOUBLE_INT", 12), 120), None);
    }

    #[test]
    fn a_difference_behind_a_trillion_elements_is_found() {
        let (int, many) = (predefined("MPI_INT", 4), 1 << 40);
        let with_tail = blocks(&[(int.clone(), many), (predefined("MPI_FLOAT", 4), 1)]);
        assert_eq!(verdict(&int, &with_tail, 4 * many as u64), None);
        assert_eq!(verdict(&int, &with_tail, u64::MAX), Some((false, 4 * many as u64)));
    }

    #[test]
    fn what_is_cut_off_is_not_guessed() {
        let [int, float] = [predefined("MPI_INT", 4), predefined("MPI_FLOAT", 4)];
        let pair = blocks(&[(int.clone(), 1), (float, 1)]);
        let [odd, same] = [vec![(pair.clone(), 1000)], vec![(pair.clone(), 400), (pair.clone(), 600)]]
            .map(|pairs| blocks(&[vec![(int.clone(), 3)], pairs].concat()));
        assert_eq!(verdict(&odd, &same, 1 << 20), None);
        assert_eq!(verdict(&odd, &pair, 1 << 20), Some((false, 4)));
    }

    fn shapes() -> impl Strategy<Value = Shape> {
        let leaf = prop::sample::select(vec!["MPI_INT", "MPI_INT", "MPI_INT", "MPI_UNSIGNED", "MPI_FLOAT"]);
        let nest = |inner| prop::collection::vec((inner, 1..3i64), 1..3).prop_map(|parts| blocks(&parts));
        leaf.prop_map(|name| predefined(name, 4)).prop_recursive(3, 12, 2, nest)
    }

    fn elements(shape: &Shape) -> Vec<&'static str> {
        match shape.runs() {
            [] => vec![shape.first().1.name],
            runs => runs.iter().flat_map(|run| elements(&run.shape).repeat(run.count as usize)).collect(),
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn agrees_with_a_comparison_of_each_element(left in shapes(), right in shapes(), count in 0..200usize) {
            let [ours, theirs] = [&left, &right].map(elements);
            let pairs: Vec<_> = ours.iter().cycle().zip(theirs.iter().cycle()).take(count).collect();
            let harmful = pairs.iter().position(|(a, b)| a != b && [**a, **b].contains(&"MPI_FLOAT"));
            let harmless = pairs.iter().position(|(a, b)| a != b);
            let expected = harmful.map(|at| (false, 4 * at as u64)).or(harmless.map(|at| (true, 4 * at as u64)));
            prop_assert_eq!(verdict(&left, &right, 4 * count as u64), expected);
            prop_assert_eq!(TypeSignature::of(Some(&left)).bytes, 4 * ours.len() as u64);
        }
    }
}
