//! The C functions behind `mpi_f08`'s interfaces. They end in a jump wherever they can, so that the checker still finds
//! the user's call in the return address.

use typeart_mpi_table::{Form, Handle, Intent, Kind, Parameter, Procedure};

const HIDDEN: &str = "__attribute__((visibility(\"hidden\")))";

/// The Fortran name of one specific procedure of the generic `prefix` + name.
pub fn specific_name(prefix: &str, procedure: &Procedure, form: Form) -> String {
    format!("{prefix}{}_f08{}", procedure.name, if form == Form::Large { "_large" } else { "" })
}

pub fn definition(prefix: &str, procedure: &Procedure, form: Form) -> String {
    let parameters: Vec<&Parameter> = procedure.fortran_parameters(form).collect();
    let name = format!("{prefix}{}", procedure.name);
    let symbol = specific_name(prefix, procedure, form).to_lowercase();
    match form {
        Form::Large => through_c(&symbol, &format!("{name}_c"), &parameters, form),
        // The routine of `mpif.h` does not give the address.
        Form::Plain if procedure.name == "MPI_Buffer_detach" => through_c(&symbol, &name, &parameters, form),
        Form::Plain => through_fortran(&symbol, &name.to_lowercase(), &parameters),
    }
}

/// Whether [`definition`] can convert the large form's arguments, given that handles and statuses are alike in C.
pub fn converts_large_form(procedure: &Procedure) -> bool {
    procedure.parameters.iter().all(|parameter| !matches!(parameter.kind, Kind::String(_) | Kind::Callback(_)))
}

/// Only supplies a missing `ierror`, which MPICH's routines would write to.
fn through_fortran(symbol: &str, routine: &str, parameters: &[&Parameter]) -> String {
    let strings = parameters.iter().filter(|parameter| matches!(parameter.kind, Kind::String(_))).count();
    let list = |address: &str, error: &str, length: &str| {
        let addresses = (0..parameters.len()).map(|index| format!("{address}a{index}"));
        let lengths = (0..strings).map(|index| format!("{length}n{index}"));
        addresses.chain([error.into()]).chain(lengths).collect::<Vec<_>>().join(", ")
    };
    let (formal, actual) = (list("void *", "int *error", "unsigned long "), list("", "error ? error : &ignored", ""));
    // Weak, as `mpi.h` may promise more than Fortran has; but one strong reference must hold the library in the link.
    let weak = if routine == "mpi_init" { "" } else { "__attribute__((weak)) " };
    format!(
        "{weak}void {routine}_({formal});\n\
         {HIDDEN} void {symbol}_({formal}) {{ __attribute__((musttail)) return {routine}_({actual}); }}\n"
    )
}

fn through_c(symbol: &str, function: &str, parameters: &[&Parameter], form: Form) -> String {
    let argument = |(index, parameter): (usize, &&Parameter)| {
        let by_value = parameter.intent == Intent::In && parameter.extents.is_empty();
        match parameter.kind {
            Kind::Buffer | Kind::Status => format!("for_c(a{index})"),
            Kind::Handle(Handle::File) if by_value => format!("MPI_File_f2c(*(int *)a{index})"),
            Kind::Handle(_) if by_value => format!("*(int *)a{index}"),
            Kind::Integer(integer) if by_value => format!("*({} *)a{index}", integer.width(form).c_type()),
            _ => format!("a{index}"),
        }
    };
    let formal: String = (0..parameters.len()).map(|index| format!("void *a{index}, ")).collect();
    let call = format!("{function}({})", parameters.iter().enumerate().map(argument).collect::<Vec<_>>().join(", "));
    format!(
        "#pragma weak {function}\n{HIDDEN} void {symbol}_({formal}int *error) {{ if (error) *error = {call}; else [[clang::nomerge]] {call}; }}\n"
    )
}
