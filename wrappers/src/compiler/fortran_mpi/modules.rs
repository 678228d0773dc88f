//! The source text of the modules.

use std::collections::BTreeSet;

use anyhow::Result;
use typeart_mpi_table::{Form, Kind, Parameter, Procedure, Returns, Width, procedures};

use super::forwarders::{converts_large_form, definition, specific_name};
use super::headers::{CHeader, FortranHeader};
use super::interfaces::{Binding, body};

/// Valid in both fixed and free form.
const SIZEOF_INTERFACE: &str = "      interface MPI_Sizeof
      subroutine typeart_mpi_sizeof(x, size, ierror)
      class(*), intent(in) :: x(..)
      integer, intent(out) :: size
      integer, optional, intent(out) :: ierror
      end subroutine
      end interface
";
/// MPICH's `mpi` still has these procedures of MPI 1.
const REMOVED: &str = "external :: MPI_Errhandler_create, MPI_Errhandler_get, MPI_Errhandler_set, MPI_Type_extent
external :: MPI_Type_hindexed, MPI_Type_hvector, MPI_Type_lb, MPI_Type_struct, MPI_Type_ub
";
/// `helpers.f90` and `mpi_f08.f90` define these.
const OUR_OWN: [&str; 4] = ["MPI_Sizeof", "MPI_F_sync_reg", "MPI_Status_f082f", "MPI_Status_f2f08"];

/// Each file's name and text, in the order of compiling.
pub fn files(
    fortran: &FortranHeader,
    extensions: Option<&FortranHeader>,
    c: &CHeader,
) -> Result<Vec<(&'static str, String)>> {
    // MPICH and the libraries that descend from it support subarrays in `mpi_f08`, though not in `mpif.h`.
    let (f90_binding, f08_binding) = if c.declares("MPICH_NAME") {
        (Binding::LooseF90, Binding::F08WithSubarrays)
    } else {
        (Binding::F90, Binding::F08)
    };
    let site = Site { fortran_names: fortran.names(), c, f08_binding };
    let sizeof_unless = |present| if present { "" } else { SIZEOF_INTERFACE };
    let fill = |template: &str, parts: &[(&str, &str)]| {
        parts.iter().fold(template.to_owned(), |text, (name, part)| text.replace(&format!("!{{{name}}}"), part))
    };
    let (renames, constants) = site.handle_constants();
    let types = [
        ("status", &*status_components(fortran)?),
        ("handles", &handle_types()),
        ("comparisons", &comparisons()),
        ("typed_header", &with_typed_statuses(fortran)),
    ];
    let f08 = [
        ("renames", &*renames),
        ("constants", &constants),
        ("subarrays", if f08_binding == Binding::F08WithSubarrays { ".true." } else { ".false." }),
        ("interfaces", &site.interfaces(f08_binding)),
    ];
    let mut files = vec![
        ("mpif.h", format!("{}{}", fortran.text(), sizeof_unless(!fortran.had_sizeof))),
        ("typeart_mpi_sizeof.h", sizeof_unless(fortran.had_sizeof).into()),
        ("helpers.f90", include_str!("helpers.f90").into()),
        ("mpi.f90", fill(include_str!("mpi.f90"), &[("interfaces", &site.interfaces(f90_binding))])),
        ("mpi_f08.f90", fill(include_str!("mpi_f08.f90"), &[&types[..], &f08].concat())),
        ("forwarders.c", site.forwarders()),
    ];
    // Open MPI's extensions. Their procedures get no interfaces.
    let module = |name, header: &FortranHeader| format!("module {name}\n{}end module\n", header.text());
    files.extend(extensions.map(|it| ("mpi_ext.f90", module("mpi_ext", it) + &module("mpi_f08_ext", it))));
    Ok(files)
}

struct Site<'a> {
    fortran_names: BTreeSet<String>,
    c: &'a CHeader,
    f08_binding: Binding,
}

impl Site<'_> {
    /// The procedures that this MPI has and `mpif.h` does not already declare.
    fn procedures(&self, binding: Binding) -> impl Iterator<Item = &'static Procedure> {
        procedures().iter().filter(move |procedure| {
            (if binding.is_f08() { procedure.in_f08 } else { procedure.in_f90 })
                && self.c.declares(procedure.name)
                && !OUR_OWN.contains(&procedure.name)
                && !self.fortran_names.contains(&procedure.name.to_ascii_uppercase())
        })
    }

    /// The overloads of a procedure in `mpi_f08`. A large form needs MPICH's handles, and a kind to be told apart by.
    fn forms(&self, procedure: &Procedure) -> impl Iterator<Item = Form> {
        let widens = |parameter: &Parameter| {
            matches!(parameter.kind, Kind::Integer(integer)
                if integer.width(Form::Plain) == Width::Int && integer.width(Form::Large) != Width::Int)
        };
        let has_large = self.c.declares("MPICH_NAME")
            && self.c.declares(&format!("{}_c", procedure.name))
            && procedure.fortran_parameters(Form::Plain).any(widens)
            && converts_large_form(procedure);
        procedure.forms().filter(move |&form| form == Form::Plain || has_large)
    }

    fn interfaces(&self, binding: Binding) -> String {
        let interface = |procedure: &Procedure| {
            let name = procedure.name;
            if !binding.is_f08() || procedure.returns != Returns::ErrorCode {
                let body = body(procedure, name, binding, Form::Plain);
                return format!("interface\n{body}end interface\nprocedure({name}) :: P{name}\n");
            }
            let overload = |form| {
                let specific = specific_name("", procedure, form);
                format!(
                    "interface {name}\n{}end interface\nprocedure({specific}) :: P{specific}\n\
                     interface P{name}\nprocedure P{specific}\nend interface\n",
                    body(procedure, &specific, binding, form)
                )
            };
            self.forms(procedure).map(overload).collect()
        };
        let removed = (binding == Binding::LooseF90).then(|| REMOVED.to_owned());
        self.procedures(binding).map(interface).chain(removed).collect()
    }

    fn forwarders(&self) -> String {
        let mut text = [include_str!("forwarders.c"), include_str!("sections.c")].concat();
        let subarrays = self.f08_binding == Binding::F08WithSubarrays;
        for procedure in self.procedures(Binding::F08).filter(|procedure| procedure.returns == Returns::ErrorCode) {
            text.extend(
                self.forms(procedure)
                    .flat_map(|form| ["", "P"].map(|prefix| definition(prefix, procedure, form, subarrays))),
            );
        }
        text
    }

    /// Continuation lines that hide `mpif.h`'s integer handles, and the typed constants that replace them.
    fn handle_constants(&self) -> (String, String) {
        let types = handle_type_names();
        let typed = self.fortran_names.iter().filter_map(|name| Some((name, self.c.type_of(name, &types)?)));
        let declare = |(name, handle): (&String, &str)| {
            let constant =
                format!("type({handle}), parameter :: {name} = {handle}(old_{name})\nprivate :: old_{name}\n");
            (format!("old_{name} => {name}, &\n"), constant)
        };
        typed.map(declare).collect()
    }
}

fn handle_type_names() -> Vec<&'static str> {
    let parameters = procedures().iter().flat_map(|procedure| &procedure.parameters);
    let names = parameters.filter_map(|parameter| match parameter.kind {
        Kind::Handle(handle) => Some(handle.type_name()),
        _ => None,
    });
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

const OPERATORS: [(&str, &str); 2] = [("==", "equal"), ("/=", "differ")];

fn for_each_operator(text: impl Fn(&str, &str, String) -> String) -> String {
    let both = |handle| OPERATORS.map(|(operator, verb)| text(handle, operator, format!("{handle}_{verb}")));
    handle_type_names().into_iter().flat_map(both).collect()
}

fn handle_types() -> String {
    let types =
        handle_type_names().into_iter().map(|name| format!("type, bind(c) :: {name}\ninteger :: MPI_VAL\nend type\n"));
    let operators = for_each_operator(|_, operator, function| {
        format!("interface operator({operator})\nmodule procedure {function}\nend interface\nprivate :: {function}\n")
    });
    types.chain([operators]).collect()
}

fn comparisons() -> String {
    for_each_operator(|handle, operator, function| {
        format!(
            "elemental logical function {function}(a, b)\ntype({handle}), intent(in) :: a, b\n\
             {function} = a%MPI_VAL {operator} b%MPI_VAL\nend function\n"
        )
    })
}

/// `mpif.h` with `mpi_f08`'s declarations of the ignored statuses, which take the same room.
fn with_typed_statuses(header: &FortranHeader) -> String {
    let retype = |line| match str::to_ascii_uppercase(line).replace(' ', "").split('(').next() {
        Some("INTEGERMPI_STATUS_IGNORE") => "type(MPI_Status) :: MPI_STATUS_IGNORE",
        Some("INTEGERMPI_STATUSES_IGNORE") => "type(MPI_Status) :: MPI_STATUSES_IGNORE(1)",
        _ => line,
    };
    header.text().lines().map(retype).collect::<Vec<_>>().join("\n")
}

/// One component for each element of `mpif.h`'s status array, so that both have one layout.
fn status_components(header: &FortranHeader) -> Result<String> {
    let size = header.number("MPI_STATUS_SIZE")?;
    let mut lines: Vec<String> = (1..=size).map(|index| format!("integer, private :: internal_{index}\n")).collect();
    for name in ["MPI_SOURCE", "MPI_TAG", "MPI_ERROR"] {
        if let Some(line) = lines.get_mut(header.number(name)?.wrapping_sub(1)) {
            *line = format!("integer :: {name}\n");
        }
    }
    Ok(lines.concat())
}
