//! Generates an interceptor for each procedure of the table that `MPICC`'s `mpi.h` declares.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};
use typeart_mpi_table::{Form, Kind, Procedure, Returns, procedures};

/// Passing on registers that a procedure does not use is free, and saves entry points. But the short way compares all
/// words, and `MPI_Bcast` has five.
const FEWEST_WORDS: usize = 5;

fn main() {
    println!("cargo::rerun-if-env-changed=MPICC");
    println!("cargo::rerun-if-changed=src/constants.c");
    println!("cargo::rustc-check-cfg=cfg(open_mpi, large_counts)");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs");
    let mut compiler = cc::Build::new();
    compiler.compiler(env::var_os("MPICC").unwrap_or("mpicc".into())).file("src/constants.c");
    let header = String::from_utf8_lossy(&compiler.expand()).into_owned();
    let declared: HashSet<_> = header.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    compiler.compile("constants");
    for (cfg, sign) in [("open_mpi", "ompi_mpi_comm_world"), ("large_counts", "MPI_Type_get_contents_c")] {
        if declared.contains(sign) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
    let path = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("interceptors.rs");
    fs::write(path, interceptors(&declared)).expect("OUT_DIR is writable");
}

/// One invocation of the macro `interceptors!`.
fn interceptors(declared: &HashSet<&str>) -> String {
    let mut lines = String::new();
    let mut index = 0;
    let subroutines = procedures().iter().enumerate().filter(|(_, procedure)| procedure.returns == Returns::ErrorCode);
    for (number, procedure) in subroutines {
        for form in procedure.forms() {
            for (symbol, binding, words) in symbols(procedure, form, declared) {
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
fn symbols(procedure: &Procedure, form: Form, declared: &HashSet<&str>) -> Vec<(String, &'static str, usize)> {
    let suffix = if form == Form::Large { "_c" } else { "" };
    // Open MPI 4 has the persistent collectives as extensions.
    let extension = procedure.name.ends_with("_init").then(|| procedure.name.replace("MPI_", "MPIX_"));
    let mut names = std::iter::once(procedure.name.to_owned()).chain(extension);
    let Some(name) = names.find(|name| declared.contains(&*format!("{name}{suffix}"))) else {
        return Vec::new();
    };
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
