//! One procedure of the MPI table as a Fortran interface.

use typeart_mpi_table::{Form, Intent, Kind, Parameter, Procedure, Returns, Width};

use super::forwarders::takes_section;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    F90,
    /// `mpi` where the site's has no interfaces for most procedures, and so takes any arguments.
    LooseF90,
    F08,
    /// `mpi_f08` with `MPI_SUBARRAYS_SUPPORTED`.
    F08WithSubarrays,
}

impl Binding {
    pub fn is_f08(self) -> bool {
        matches!(self, Self::F08 | Self::F08WithSubarrays)
    }
}

/// The interface body of `procedure` under `name`.
pub fn body(procedure: &Procedure, name: &str, binding: Binding, form: Form) -> String {
    let parameters: Vec<&Parameter> = procedure.fortran_parameters(form).collect();
    let mut names: Vec<&str> = parameters.iter().map(|parameter| parameter.name).collect();
    let mut lines: Vec<String> = parameters.iter().map(|parameter| declaration(parameter, binding, form)).collect();
    let keyword = match procedure.returns {
        Returns::ErrorCode => {
            names.push("ierror");
            lines.push(if binding.is_f08() { "integer, optional :: ierror" } else { "integer :: ierror" }.into());
            "subroutine"
        }
        Returns::Nothing => "subroutine",
        Returns::Address => "integer(MPI_ADDRESS_KIND) function",
        Returns::Double => "double precision function",
    };
    format!("{keyword} {name}({})\nimport\n{}\nend\n", names.join(", &\n"), lines.join("\n"))
}

/// Lenient wherever some MPI's own module is, so that every program that builds with one of those builds here.
fn declaration(parameter: &Parameter, binding: Binding, form: Form) -> String {
    if binding == Binding::F08WithSubarrays && takes_section(parameter) {
        // `type(*)` would refuse a type with bound procedures.
        return format!("integer :: {0}(..)\n!dir$ ignore_tkr (tk) {0}", parameter.name);
    }
    let modern = binding.is_f08();
    let (base, is_array, ignored) = match parameter.kind {
        Kind::BasePointer | Kind::BufferPointer if modern => ("type(c_ptr)".into(), false, ""),
        // An array would refuse an element of an assumed-shape one, and Flang gives an integer a `c_ptr`'s value.
        // Sections are made contiguous all the same.
        Kind::Buffer | Kind::BasePointer | Kind::BufferPointer => ("real".into(), false, "tkr"),
        Kind::State(_) if !modern => ("real".into(), false, "tkr"),
        Kind::Integer(_) | Kind::Logical | Kind::Handle(_) | Kind::Status if binding == Binding::LooseF90 => {
            ("real".into(), false, "tkr")
        }
        Kind::Integer(integer) => (integer_type(integer.width(form)).into(), false, ""),
        Kind::State(width) => (integer_type(width).into(), false, ""),
        Kind::Logical => ("logical".into(), false, ""),
        Kind::String(_) => ("character(*)".into(), false, ""),
        Kind::Handle(handle) if modern => (format!("type({})", handle.type_name()), false, ""),
        Kind::Handle(_) => ("integer".into(), false, ""),
        Kind::Status | Kind::F08Status if modern => ("type(MPI_Status)".into(), false, ""),
        Kind::Status | Kind::F90Status | Kind::F08Status => ("integer".into(), true, ""),
        Kind::Callback(_) => return format!("external :: {}", parameter.name),
    };
    let is_array = is_array || !parameter.extents.is_empty() && ignored.is_empty();
    let ignored =
        if ignored.is_empty() && is_array && !matches!(parameter.kind, Kind::String(_)) { "r" } else { ignored };
    let intent = if parameter.intent == Intent::In && !parameter.without_intent { ", intent(in)" } else { "" };
    let mut text = format!("{base}{intent} :: {}{}", parameter.name, if is_array { "(*)" } else { "" });
    if !ignored.is_empty() {
        text += &format!("\n!dir$ ignore_tkr ({ignored}) {}", parameter.name);
    }
    text
}

fn integer_type(width: Width) -> &'static str {
    match width {
        Width::Int => "integer",
        Width::Address => "integer(MPI_ADDRESS_KIND)",
        Width::Offset => "integer(MPI_OFFSET_KIND)",
        Width::Count => "integer(MPI_COUNT_KIND)",
    }
}
