//! Real libraries, built on the source route with tracking on, do what Clang's builds of them do.

use std::env;
use std::path::{Path, PathBuf};

use typeart_benches::programs::{Program, clang};

fn agrees_with_clang(library: &str, level: &str) {
    let default_prefix = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/debug/tree");
    let wrapper =
        env::var_os("TYPEART_TEST_PREFIX").map_or_else(default_prefix, PathBuf::from).join("bin/typeart-clang");
    let program = Program::library(library, 1).unwrap();
    let output = |compiler: String| match program.build(&compiler).and_then(|build| build.run()) {
        Ok(finished) => finished.output,
        Err(error) => panic!("{error}"),
    };

    let expected = output(clang().display().to_string());
    assert!(expected.ends_with("done\n"), "{expected}");
    assert_eq!(output(format!("{} --typeart-route=source {level}", wrapper.display())), expected);
}

#[test]
fn zlib_optimised() {
    agrees_with_clang("zlib", "-O2");
}

#[test]
fn lua_with_debug_information() {
    agrees_with_clang("lua", "-O0 -g");
}
