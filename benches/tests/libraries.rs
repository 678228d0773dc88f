//! Real libraries, built on the source route with tracking on, do what Clang's builds of them do.

use std::env;
use std::path::{Path, PathBuf};

use typeart_benches::programs::Program;
use typeart_benches::toolchain::Toolchain;

fn agrees_with_clang(library: &str, level: &str) {
    let default_prefix = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/debug/tree");
    let prefix = env::var_os("TYPEART_TEST_PREFIX").map_or_else(default_prefix, PathBuf::from);
    let ours = Toolchain::at(&prefix).unwrap();
    let program = Program::library(library, 1).unwrap();
    let output = |compiler: Toolchain| match program.build(&compiler).and_then(|build| build.run()) {
        Ok(finished) => finished.output,
        Err(error) => panic!("{error}"),
    };

    let expected = output(ours.plain());
    assert!(expected.ends_with("done\n"), "{expected}");
    assert_eq!(output(ours.with_flags("--typeart-route=source").with_flags(level)), expected);
}

#[test]
fn zlib_optimised() {
    agrees_with_clang("zlib", "-O2");
}

#[test]
fn lua_with_debug_information() {
    agrees_with_clang("lua", "-O0 -g");
}
