//! Puts a clash into words: what was hit, what would fit, and a picture of both.

mod advice;
mod picture;
mod spot;

use crate::{Clash, Datatype, Fit, Memory, Run};
use spot::Spot;
use typeart_layout::{Language, Type};
use typeart_report::{Check, Finding, Severity};

/// An allocation as the programmer knows it.
#[derive(Clone, Copy)]
pub struct Allocation<'a> {
    pub memory: &'a Memory,
    /// The variable's name, or empty.
    pub variable: &'a str,
    pub language: Language,
}

/// What a call was asked to do with a buffer.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub call: &'a str,
    pub argument: &'a str,
    pub verb: Verb,
    pub datatype: &'a Datatype,
    /// What was matched, with its offset from the start of the allocation.
    pub run: &'a Run,
    /// How the count came about, if it is not simply an argument.
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Reads,
    Writes,
    Exposes,
    Accesses,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Accesses => "accesses",
            Self::Exposes => "exposes",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Count,
    /// An equal share for each of so many ranks.
    Shares(i64),
    /// The block of a v- or w-collective for one peer.
    Block {
        peer: usize,
        displacement: i64,
    },
    /// An array argument, such as counts or requests, with so many entries.
    Entries(i64),
}

impl Clash {
    pub fn check(&self) -> Check {
        match self.fit {
            Fit::Outside => Check::BufferOverflow,
            Fit::Signedness => Check::BufferSignedness,
            Fit::Exact | Fit::Characters | Fit::Mismatch => Check::BufferType,
        }
    }
}

impl Allocation<'_> {
    /// `` `cells` (`struct cell[200]`) ``, or without a variable the type alone.
    pub fn title(&self) -> String {
        let ty = self.type_name(self.memory.views().first());
        if self.variable.is_empty() { format!("`{ty}`") } else { format!("`{}` (`{ty}`)", self.variable) }
    }

    fn type_name(&self, view: Option<&crate::View>) -> String {
        match view {
            Some(view) if view.count == 1 => view.element.name(self.language),
            Some(view) => Type::array(view.element.clone(), view.count).name(self.language),
            None => Type::raw(self.memory.span().end.unsigned_abs()).name(Language::C),
        }
    }
}

/// The finding for a clash, without places.
pub fn finding(allocation: Allocation, access: Access, clash: &Clash) -> Finding {
    let shown = if clash.fit == Fit::Outside { access.run.first().0 } else { clash.offset };
    let spot = Spot::find(allocation, shown);
    let message = match &spot {
        Some(spot) if clash.fit != Fit::Outside => type_message(allocation, access, clash, spot),
        _ => overflow_message(allocation, access, clash),
    };
    Finding {
        severity: if clash.fit.is_error() { Severity::Error } else { Severity::Warning },
        label: Some(label(allocation, access, spot.as_ref())),
        notes: notes(access, clash),
        help: Some(advice::help(allocation, access, clash, spot.as_ref())),
        picture: Some(picture::around(allocation, access, clash)),
        ..Finding::new(clash.check(), message)
    }
}

fn type_message(allocation: Allocation, access: Access, clash: &Clash, spot: &Spot) -> String {
    let found = match spot.scalar {
        Some(scalar) if spot.span.start == clash.offset => format!("`{}`", scalar.name(allocation.language)),
        Some(scalar) => format!("the middle of `{}`", scalar.name(allocation.language)),
        None => "padding".to_owned(),
    };
    let Access { call, verb, .. } = access;
    match verb {
        Verb::Writes => format!("{call} writes {} into {found}", clash.element.name),
        Verb::Reads | Verb::Exposes | Verb::Accesses => {
            format!("{call} {} {found} as {}", verb.word(), clash.element.name)
        }
    }
}

fn overflow_message(allocation: Allocation, access: Access, clash: &Clash) -> String {
    let (touched, size) = (access.run.span(), allocation.memory.span().end);
    let (excess, side) = match clash.offset {
        ..0 => (touched.start.saturating_neg(), "before the start"),
        _ => (touched.end - size, "past the end"),
    };
    let what = match access.extent {
        Extent::Entries(entries) => format!("{} of `{}`", plural(entries, "entry", "entries"), access.argument),
        _ => format!("{} x {}", access.run.count, access.datatype.name),
    };
    let excess = plural(excess, "byte", "bytes");
    format!("{} {} {what}, up to {excess} {side} of {}", access.call, access.verb.word(), allocation.title())
}

fn label(allocation: Allocation, access: Access, spot: Option<&Spot>) -> String {
    let ty = allocation.type_name(spot.map(|spot| spot.view).or(allocation.memory.views().first()));
    let variable = if allocation.variable.is_empty() { String::new() } else { format!("`{}`, ", allocation.variable) };
    let member = spot.filter(|spot| !spot.path.is_empty()).map(|spot| format!(", member `{}`", spot.path));
    format!("argument `{}`: {variable}`{ty}`{}", access.argument, member.unwrap_or_default())
}

fn notes(access: Access, clash: &Clash) -> Vec<String> {
    let Access { datatype, run, .. } = access;
    let derived = (!datatype.is_predefined).then(|| {
        let (Datatype { name, extent, .. }, item, at) = (datatype, clash.item, clash.offset);
        format!(
            "the datatype is {name}, with extent {extent}; the clash is in item {item}, at byte {at} of the allocation"
        )
    });
    let origin = match access.extent {
        Extent::Shares(ranks) => Some(format!("that is {} for each of {ranks} ranks", run.count / ranks.max(1))),
        Extent::Block { peer, displacement } => Some(format!("this is block {peer}, at displacement {displacement}")),
        Extent::Count | Extent::Entries(_) => None,
    };
    derived.into_iter().chain(origin).collect()
}

fn plural(number: i64, one: &str, several: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { several })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::oracle::{CODES, held, record};
    use crate::{Combiner, Contents};
    use typeart_layout::{Real, Scalar};

    fn explained(memory: &Memory, language: Language, datatype: &Datatype, count: i64, offset: i64) -> Finding {
        let run = &datatype.times(count).unwrap().shifted(offset);
        let access =
            Access { call: "MPI_Send", argument: "buf", verb: Verb::Reads, datatype, run, extent: Extent::Count };
        finding(Allocation { memory, variable: "cells", language }, access, &memory.clash(run).unwrap())
    }

    fn double() -> Datatype {
        Datatype::predefined("MPI_DOUBLE", 8, 8)
    }

    fn body() -> Type {
        record(24, [(0, Type::array(Scalar::Real(Real::Double).into(), 2)), (16, Scalar::Signed(4).into())])
    }

    #[test]
    fn a_wrong_scalar_is_named_with_its_path_and_the_datatype_that_fits() {
        let cell = record(16, [(0, Scalar::Signed(4).into()), (4, Type::array(Scalar::Real(Real::Single).into(), 3))]);
        let finding = explained(&held(cell, 200), Language::C, &double(), 1, 17 * 16 + 4);
        assert_eq!(finding.message, "MPI_Send reads `float` as MPI_DOUBLE");
        assert_eq!(finding.label.unwrap(), "argument `buf`: `cells`, `struct s[200]`, member `[17].b[0]`");
        assert_eq!(finding.help.unwrap(), "use MPI_FLOAT");
        let picture = finding.picture.unwrap();
        assert!(picture.buffer.cells.iter().any(|cell| cell.offset == picture.clash && cell.member == "[17].b[0]"));
        assert_eq!(picture.datatype.cells.iter().map(|cell| (cell.offset, cell.size)).collect::<Vec<_>>(), [(276, 8)]);
    }

    #[test]
    fn fortran_gets_its_own_names_and_indices() {
        let matrix = Type::array(Type::array(Scalar::Real(Real::Single).into(), 3), 2);
        let finding = explained(&held(matrix, 1), Language::Fortran, &double(), 1, 16);
        assert_eq!(finding.label.unwrap(), "argument `buf`: `cells`, `real(4), dimension(3,2)`, member `(2,2)`");
        assert_eq!(finding.help.unwrap(), "use MPI_REAL");
    }

    #[test]
    fn a_mixed_struct_gets_a_struct_datatype() {
        let help = explained(&held(body(), 4), Language::C, &double(), 12, 0).help.unwrap();
        assert!(help.contains("2 x MPI_DOUBLE at 0, MPI_INT at 16") && help.contains("extent 24"), "{help}");
    }

    #[test]
    fn a_wrong_extent_gets_the_right_one() {
        let contents = Contents { integers: vec![2], ..Contents::default() };
        let two = Datatype::derived(Combiner::Contiguous, &contents, &[double()], 16, CODES).unwrap();
        let help = explained(&held(body(), 4), Language::C, &two, 4, 0).help.unwrap();
        assert!(help.contains("MPI_Type_create_resized") && help.contains("24"), "{help}");
    }

    #[test]
    fn an_overflow_says_how_much_fits() {
        let finding = explained(&held(Scalar::Real(Real::Double).into(), 10), Language::C, &double(), 10, 8);
        assert_eq!(
            finding.message,
            "MPI_Send reads 10 x MPI_DOUBLE, up to 8 bytes past the end of `cells` (`double[10]`)"
        );
        assert!(finding.help.unwrap().contains("room for 9"));
    }
}
