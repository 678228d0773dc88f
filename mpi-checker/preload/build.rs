//! Generates an interceptor for each procedure of the table.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};
use typeart_mpi_table::roles::Timing;
use typeart_mpi_table::{Form, Kind, Procedure, Returns, procedures};

/// Passing on registers that a procedure does not use is free, and saves entry points.
const FEWEST_WORDS: usize = 6;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs,-z,nodelete");
    // The loader puts an auxiliary library just ahead of this one, and so the runtime ahead of libc in any program.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--auxiliary=libtypeartRuntime.so,-rpath,$ORIGIN");
    let path = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("interceptors.rs");
    fs::write(path, interceptors()).expect("OUT_DIR is writable");
}

/// One invocation of the macro `interceptors!`.
fn interceptors() -> String {
    let mut lines = String::new();
    let mut index = 0;
    let subroutines = procedures().iter().enumerate().filter(|(_, procedure)| procedure.returns == Returns::ErrorCode);
    for (number, procedure) in subroutines.filter(|(_, procedure)| procedure.in_c) {
        // Open MPI 4 has the persistent collectives as extensions.
        let is_extension = procedure.semantics.timing == Timing::Persistent && procedure.semantics.collective.is_some();
        let extension = is_extension.then(|| (procedure.name.replace("MPI_", "MPIX_"), Form::Plain));
        for (name, form) in procedure.forms().map(|form| (procedure.name.to_owned(), form)).chain(extension) {
            for (symbol, binding, words) in symbols(procedure, &name, form) {
                let words = words.max(FEWEST_WORDS);
                writeln!(lines, "    {index} {symbol} c\"{symbol}\" {number} {form:?} {binding} enter_{words};")
                    .expect("strings grow");
                index += 1;
            }
        }
    }
    format!("interceptors! {{\n    {index};\n{lines}}}\n")
}

/// Each symbol with its binding and the number of words that its callers pass.
fn symbols(procedure: &Procedure, name: &str, form: Form) -> Vec<(String, &'static str, usize)> {
    let suffix = if form == Form::Large { "_c" } else { "" };
    let c_words = procedure.c_parameters(form).count();
    let c =
        [("", "C"), ("P", "Profiling")].map(|(prefix, binding)| (format!("{prefix}{name}{suffix}"), binding, c_words));

    // Behind the arguments come `ierror` and the length of each string.
    let strings = procedure.fortran_parameters(form).filter(|parameter| matches!(parameter.kind, Kind::String(_)));
    let fortran_words = procedure.fortran_parameters(form).count() + 1 + strings.count();
    let has_choice = procedure.parameters.iter().any(|parameter| parameter.kind == Kind::Buffer);
    let (large, f08) = (if form == Form::Large { "large_" } else { "" }, procedure.in_f08);
    let endings = [("", procedure.in_f90 && form == Form::Plain), ("f08_", f08), ("f08ts_", f08 && has_choice)];
    let fortran = endings.into_iter().filter(|&(_, exists)| exists);
    let fortran =
        fortran.map(|(ending, _)| (format!("{}_{ending}{large}", name.to_lowercase()), "Fortran", fortran_words));
    c.into_iter().chain(fortran).collect()
}
