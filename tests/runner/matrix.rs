//! The ways in which a test is built and run.
//!
//! Each axis has two values, and a test has the axes that its script mentions. All combinations would take too long
//! for CI, so a test runs twice, with opposite values on every axis. Which values meet depends on the test's name, so
//! the suite as a whole covers every combination. Cases also run under the MPIs of `scripts/with-mpi`.

use std::{env, fmt};

const VARIABLE: &str = "TYPEART_TEST_MATRIX";

pub struct Axis {
    pub name: &'static str,
    /// The substitution is the value after this.
    flag: &'static str,
    values: [&'static str; 2],
}

const AXES: [Axis; 4] = [
    Axis { name: "mpi", flag: "", values: ["openmpi", "mpich"] },
    Axis { name: "opt", flag: "-O", values: ["0", "2"] },
    Axis { name: "route", flag: "--typeart-route=", values: ["source", "hosted"] },
    Axis { name: "filter", flag: "--typeart-call-filter=", values: ["true", "false"] },
];

/// Further values of the axis `mpi`, for cases alone. The first three take turns in the cases of [`ON_EVERY_MPI`].
const OTHER_MPIS: [&str; 6] = ["openmpi5", "abi", "openmpi4", "mpich5", "mvapich", "intel"];
const ON_EVERY_MPI: [&str; 2] = ["cases/basics/", "cases/harmless/"];

/// A value for each axis.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variant([&'static str; AXES.len()]);

impl Variant {
    pub fn chosen_for(name: &str, script: &str) -> Result<Vec<Self>, String> {
        let request = env::var(VARIABLE).unwrap_or_default();
        let mut items: Vec<_> = request.split(',').filter(|item| !item.is_empty()).collect();
        let is_full = items.extract_if(.., |item| *item == "full").count() > 0;
        let pins = items.into_iter().map(parse_pin).collect::<Result<Vec<_>, _>>()?;

        let seed = name.bytes().fold(0usize, |hash, byte| (hash * 31 + usize::from(byte)) % 65521);
        let choices = if is_full { (0..1 << AXES.len()).collect() } else { vec![seed, !seed] };
        let value = |choice: usize, index: usize| {
            let axis = &AXES[index];
            let is_used = script.contains(&format!("%{}", axis.name));
            let pinned = pins.iter().find(|(name, _)| *name == axis.name).map(|&(_, value)| value);
            pinned.unwrap_or(axis.values[if is_used { choice >> index & 1 } else { 0 }])
        };
        let mut variants: Vec<_> =
            choices.into_iter().map(|choice| Self(std::array::from_fn(|index| value(choice, index)))).collect();
        if pins.iter().all(|(axis, _)| *axis != "mpi") && ON_EVERY_MPI.iter().any(|folder| name.starts_with(folder)) {
            let turns = if is_full { &OTHER_MPIS[..] } else { &OTHER_MPIS[seed % 3..][..1] };
            let first = variants[0].0;
            variants
                .extend(turns.iter().map(|&mpi| Self(std::array::from_fn(|at| if at == 0 { mpi } else { first[at] }))));
        }
        variants.sort();
        variants.dedup();
        Ok(variants)
    }

    /// What `%name` stands for, if `name` is an axis.
    pub fn substitute(&self, name: &str) -> Option<String> {
        let (axis, value) = AXES.iter().zip(self.0).find(|(axis, _)| axis.name == name)?;
        Some(format!("{}{value}", axis.flag))
    }

    pub fn mpi(&self) -> &str {
        self.0[0]
    }

    /// Its MPI, if `scripts/with-mpi` must choose that.
    pub fn other_mpi(&self) -> Option<&str> {
        OTHER_MPIS.into_iter().find(|&mpi| mpi == self.mpi())
    }
}

fn parse_pin(item: &str) -> Result<(&'static str, &'static str), String> {
    let pins = AXES.iter().flat_map(|axis| axis.values.map(|value| (axis.name, value)));
    let mut pins = pins.chain(OTHER_MPIS.map(|mpi| ("mpi", mpi)));
    let pin = pins.find(|(name, value)| item == format!("{name}={value}"));
    pin.ok_or_else(|| format!("{VARIABLE}: `{item}` is neither `full` nor a value of an axis, like `mpi=mpich`"))
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pins: Vec<_> = AXES.iter().zip(self.0).map(|(axis, value)| format!("{}={value}", axis.name)).collect();
        writeln!(f, "with {VARIABLE}={}", pins.join(","))
    }
}
