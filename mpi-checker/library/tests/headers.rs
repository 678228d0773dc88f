//! Holds the constants against the `mpi.h` of Debian's two MPIs, and of the one that `PATH` selects.

use std::collections::HashMap;
use std::process::Command;
use typeart_mpi_library::Constants;
use typeart_mpi_library::abi::Family;

const PREAMBLE: &str = r#"#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#define SHOW(name, value) printf("%s %lld\n", name, (long long)(value));
int main(void) {
#if defined MPI_ABI_VERSION && MPI_ABI_VERSION > 0
SHOW("family", 2)
#elif defined OPEN_MPI
SHOW("family", 0)
#else
SHOW("family", 1)
#endif
SHOW("handle_bytes", sizeof(MPI_Comm)) SHOW("status_bytes", sizeof(MPI_Status))
SHOW("source_offset", offsetof(MPI_Status, MPI_SOURCE)) SHOW("tag_offset", offsetof(MPI_Status, MPI_TAG))
"#;

/// Older libraries lack these.
const RECENT: [&str; 2] = ["MPI_BUFFER_AUTOMATIC", "MPI_SESSION_NULL"];

fn program() -> String {
    let show = |(name, _, symbol): (&str, i64, Option<&std::ffi::CStr>)| {
        let constant = format!("MPI_{}", name.to_uppercase());
        let plain = format!("SHOW(\"{name}\", {constant})");
        let line = match symbol.and_then(|symbol| symbol.to_str().ok()) {
            Some(symbol) => format!(
                "#ifdef OMPI_PREDEFINED_GLOBAL\nSHOW(\"{name}\", (char *){constant} - (char *)&{symbol})\n#else\n{plain}\n#endif"
            ),
            None => plain,
        };
        if RECENT.contains(&&*constant) { format!("#ifdef {constant}\n{line}\n#endif\n") } else { line + "\n" }
    };
    let lines: String = Constants::new(Family::OpenMpi, |_| 0).all().into_iter().map(show).collect();
    format!("{PREAMBLE}{lines}}}\n")
}

#[test]
fn each_constant_is_what_the_header_says() {
    let folder = tempfile::tempdir().unwrap();
    let (source, binary) = (folder.path().join("constants.c"), folder.path().join("constants"));
    std::fs::write(&source, program()).unwrap();
    for wrapper in ["mpicc.openmpi", "mpicc.mpich", "mpicc"] {
        assert!(Command::new(wrapper).arg(&source).arg("-o").arg(&binary).status().expect(wrapper).success());
        let output = String::from_utf8(Command::new(&binary).output().unwrap().stdout).unwrap();
        let lines = output.lines().filter_map(|line| line.split_once(' '));
        let header: HashMap<_, i64> = lines.map(|(name, value)| (name, value.parse().unwrap())).collect();
        let ours = Constants::new([Family::OpenMpi, Family::Mpich, Family::Standard][header["family"] as usize], |_| 0);
        let layout = ["handle_bytes", "status_bytes", "source_offset", "tag_offset"].map(|name| header[name] as u8);
        assert_eq!(
            [ours.handle_bytes, ours.status_bytes, ours.source_offset, ours.source_offset + 4],
            layout,
            "{wrapper}"
        );
        assert!(header.len() >= ours.all().len());
        for (name, value, _) in ours.all() {
            assert_eq!(header.get(name).copied().unwrap_or(value), value, "{name} of {wrapper}");
        }
    }
}
