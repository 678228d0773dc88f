//! The C functions behind `mpi_f08`'s interfaces. They end in a jump wherever they can, so that the checker still finds
//! the user's call in the return address.

use typeart_mpi_table::transfers::{Amount, Datatypes, Transfer};
use typeart_mpi_table::{Form, Handle, Intent, Kind, Parameter, Procedure};

/// A profiling library may define these names too.
const HIDDEN: &str = "__attribute__((weak, visibility(\"hidden\")))";

/// The Fortran name of one specific procedure of the generic `prefix` + name.
pub fn specific_name(prefix: &str, procedure: &Procedure, form: Form) -> String {
    format!("{prefix}{}_f08{}", procedure.name, if form == Form::Large { "_large" } else { "" })
}

/// Whether the argument comes with its descriptor where subarrays are supported. Other buffers may be copies.
pub fn takes_section(parameter: &Parameter) -> bool {
    parameter.kind == Kind::Buffer && parameter.asynchronous
}

pub fn definition(prefix: &str, procedure: &Procedure, form: Form, subarrays: bool) -> String {
    let parameters: Vec<&Parameter> = procedure.fortran_parameters(form).collect();
    let name = format!("{prefix}{}", procedure.name);
    let symbol = specific_name(prefix, procedure, form).to_lowercase();
    let has_sections = subarrays && parameters.iter().any(|parameter| takes_section(parameter));
    let head = if has_sections { format!("static void {symbol}_dense") } else { format!("{HIDDEN} void {symbol}_") };
    let forwarder = match form {
        Form::Large => through_c(&head, &format!("{name}_c"), &parameters, form),
        // The routine of `mpif.h` does not give the address.
        Form::Plain if parameters.iter().any(|parameter| parameter.kind == Kind::BufferPointer) => {
            through_c(&head, &name, &parameters, form)
        }
        Form::Plain => through_fortran(&head, &name.to_lowercase(), &parameters),
    };
    if has_sections { forwarder + &with_sections(&symbol, procedure, form) } else { forwarder }
}

/// Takes descriptors, and passes addresses on to `<symbol>_dense`, with datatypes from `sections.c` where needed.
fn with_sections(symbol: &str, procedure: &Procedure, form: Form) -> String {
    let parameters: Vec<&Parameter> = procedure.fortran_parameters(form).collect();
    let position = |name| parameters.iter().position(|parameter| parameter.name == name);
    let transfers: Vec<Transfer<usize>> =
        procedure.transfers().unwrap_or_default().into_iter().filter_map(|it| it.resolve(position)).collect();
    let formal: String = (0..parameters.len()).map(|index| format!("void *a{index}, ")).collect();
    let passed: String = (0..parameters.len()).map(|index| format!("a{index}, ")).collect();
    let mut actual: Vec<String> = (0..parameters.len()).map(|index| format!("a{index}")).collect();
    let sections: Vec<usize> = (0..parameters.len()).filter(|&index| takes_section(parameters[index])).collect();
    sections.iter().for_each(|&index| actual[index] = format!("base_of(a{index})"));
    let dense = actual.join(", ");

    let (mut before, mut after) = (String::new(), String::new());
    for &buffer in &sections {
        let Some(transfer) = transfers.iter().find(|it| it.buffer == buffer && it.amount != Amount::One) else {
            continue;
        };
        let names = format!("\"{}\", \"{}\"", procedure.name, parameters[buffer].name);
        // The buffers of a reduction share one datatype, and MPI's operators take only the predefined ones.
        let is_shared = transfers.iter().any(|it| it.buffer != buffer && it.datatypes == transfer.datatypes);
        let (count, repetition, datatype) = match (transfer.amount, transfer.datatypes) {
            (Amount::Count(count), Datatypes::Single(datatype)) if !is_shared => (Some(count), "ONCE", datatype),
            (Amount::PerPeer(count, _) | Amount::Product(_, count), Datatypes::Single(datatype)) if !is_shared => {
                (Some(count), "REPEATED", datatype)
            }
            (Amount::Blocks(..), Datatypes::Single(datatype)) => (None, "REPEATED", datatype),
            _ => {
                before += &format!("require_contiguous(a{buffer}, {names});\n");
                continue;
            }
        };
        let mut given = String::from("1");
        if let Some(count) = count
            && let Kind::Integer(integer) = parameters[count].kind
        {
            let c_type = integer.width(form).c_type();
            given = format!("*({c_type} *)a{count}");
            actual[count] = format!("&({c_type}){{items{buffer}.count}}");
        }
        actual[datatype] = format!("&items{buffer}.datatype");
        before += &format!(
            "struct items items{buffer} = describe(a{buffer}, {given}, a{datatype}, {repetition}, {names});\n"
        );
        after += &format!("release(items{buffer});\n");
    }
    let any_strided = sections.iter().map(|index| format!("is_strided(a{index})")).collect::<Vec<_>>().join(" || ");
    format!(
        "__attribute__((noinline)) static void {symbol}_strided({formal}int *error) {{\n\
         {before}{symbol}_dense({}, error);\n{after}}}\n\
         {HIDDEN} void {symbol}_({formal}int *error) {{\n\
         if ({any_strided}) __attribute__((musttail)) return {symbol}_strided({passed}error);\n\
         __attribute__((musttail)) return {symbol}_dense({dense}, error);\n}}\n",
        actual.join(", ")
    )
}

/// Whether [`definition`] can convert the large form's arguments, given that handles and statuses are alike in C.
pub fn converts_large_form(procedure: &Procedure) -> bool {
    procedure.parameters.iter().all(|parameter| !matches!(parameter.kind, Kind::String(_) | Kind::Callback(_)))
}

/// Only supplies a missing `ierror`, which MPICH's routines would write to.
fn through_fortran(head: &str, routine: &str, parameters: &[&Parameter]) -> String {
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
         {head}({formal}) {{ __attribute__((musttail)) return {routine}_({actual}); }}\n"
    )
}

fn through_c(head: &str, function: &str, parameters: &[&Parameter], form: Form) -> String {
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
        "#pragma weak {function}\n{head}({formal}int *error) {{ if (error) *error = {call}; else [[clang::nomerge]] {call}; }}\n"
    )
}
