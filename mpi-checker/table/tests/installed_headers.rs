//! Holds the table against the `mpi.h` of both supported libraries.

use std::io::Write;
use std::process::{Command, Stdio};
use typeart_mpi_table::{Form, Intent, Kind, Parameter, find};

struct Prototype {
    name: String,
    parameters: Vec<String>,
}

fn preprocessed(wrapper: &str) -> String {
    let mut compiler = Command::new(wrapper)
        .args(["-E", "-P", "-x", "c", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {wrapper}: {error}"));
    let source = "#include <mpi.h>\n#ifdef OPEN_MPI\n#include <mpi-ext.h>\n#endif\n";
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    String::from_utf8(compiler.wait_with_output().unwrap().stdout).unwrap()
}

/// The procedures with a profiling name, which leaves out the predefined callbacks.
fn prototypes(header: &str) -> Vec<Prototype> {
    let prototype = |declaration: &str| {
        let (name, rest) = declaration.split_once(" PMPI")?.1.split_once('(')?;
        let list = rest.split_once(')')?.0.split(',').map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        Some(Prototype {
            name: format!("MPI{}", name.trim()),
            parameters: list.filter(|text| text != "void").collect(),
        })
    };
    header.split(';').filter_map(prototype).collect()
}

/// The C type without qualifiers, if the kind decides it, and whether it is passed by address.
fn expected(parameter: &Parameter, form: Form) -> (Option<&'static str>, bool) {
    let by_address = parameter.by_address || parameter.intent != Intent::In || !parameter.extents.is_empty();
    match parameter.kind {
        Kind::Integer(integer) => (Some(integer.width(form).c_type()), by_address),
        Kind::Logical => (Some("int"), by_address),
        Kind::Handle(handle) => (Some(handle.type_name()), by_address),
        Kind::Status => (Some("MPI_Status"), true),
        Kind::String(_) => (Some("char"), true),
        Kind::Buffer | Kind::BasePointer | Kind::BufferPointer | Kind::State(_) => (Some("void"), true),
        Kind::F90Status | Kind::F08Status | Kind::Callback(_) => (None, true),
    }
}

fn disagreement(prototype: &Prototype) -> Option<String> {
    let Prototype { name, parameters } = prototype;
    let Some((procedure, form)) = find(name) else {
        // The tool interface's `void *` are values and handles of the library's own types.
        let has_buffer = parameters.iter().any(|text| text.contains("void *")) && !name.starts_with("MPI_T_");
        let only_passes_state = name.starts_with("MPIX_Grequest_");
        return (has_buffer && !only_passes_state).then(|| format!("{name} has a buffer and no entry"));
    };
    if procedure.c_parameters(form).count() != parameters.len() {
        return Some(format!("{name} has {} parameters", parameters.len()));
    }
    procedure.c_parameters(form).zip(parameters).find_map(|(parameter, text)| {
        let (ty, by_address) = expected(parameter, form);
        let declared = text.trim_start_matches("const ").split([' ', '*']).next();
        let agrees = ty.is_none_or(|ty| declared == Some(ty)) && by_address == text.contains(['*', '[']);
        (!agrees).then(|| format!("{name}: `{}` is declared as `{text}`", parameter.name))
    })
}

fn compare_with(wrapper: &str) {
    let prototypes = prototypes(&preprocessed(wrapper));
    assert!(prototypes.len() > 400, "only {} prototypes were recognised", prototypes.len());
    assert_eq!(prototypes.iter().filter_map(disagreement).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_table_agrees_with_open_mpi() {
    compare_with("mpicc.openmpi");
}

#[test]
fn the_table_agrees_with_mpich() {
    compare_with("mpicc.mpich");
}

#[test]
fn an_unknown_procedure_with_a_buffer_is_noticed() {
    let found: Vec<_> =
        prototypes("int PMPI_Shout(const void *buf, int count);").iter().filter_map(disagreement).collect();
    assert_eq!(found, ["MPI_Shout has a buffer and no entry"]);
}
