//! Compiles a crate's `bridge/*.cpp` against Clang's C++ library and links both in.

use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

const PREFIX_VARIABLE: &str = "LLVM_SYS_221_PREFIX";

/// Clang's library has no unversioned name.
const CLANG_LIBRARY: &str = "libclang-cpp.so.22.1";

/// The LLVM 22 installation that the toolchain is built on.
pub fn llvm_prefix() -> PathBuf {
    println!("cargo::rerun-if-env-changed={PREFIX_VARIABLE}");
    env::var_os(PREFIX_VARIABLE).map_or_else(|| "/usr/lib/llvm-22".into(), PathBuf::from)
}

/// Builds the calling crate's `bridge` folder into the static library `name`.
pub fn compile_bridge(name: &str) {
    let prefix = llvm_prefix();
    let compiler = required(prefix.join("bin/clang++"), "clang-22");
    required(prefix.join("include/clang/AST/Decl.h"), "libclang-22-dev");
    println!("cargo::rerun-if-changed=bridge");

    let mut sources: Vec<PathBuf> = fs::read_dir("bridge")
        .expect("the crate has a `bridge` folder")
        .map(|entry| entry.expect("the `bridge` folder is readable").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "cpp"))
        .collect();
    sources.sort();

    let mut build = cc::Build::new();
    build.cpp(true).compiler(compiler).files(sources).debug(false).warnings(true);
    for flag in llvm_config(&prefix, "--cxxflags").split_whitespace() {
        match flag.strip_prefix("-I") {
            // As system headers, so that only the bridge's own warnings show.
            Some(folder) => build.flag("-isystem").flag(folder),
            None => build.flag(flag),
        };
    }
    build.compile(name);

    let libraries = PathBuf::from(llvm_config(&prefix, "--libdir").trim());
    link_without_versions(&prefix, &libraries.join(CLANG_LIBRARY));
    println!("cargo::rustc-link-search=native={}", libraries.display());
    println!("cargo::rustc-link-lib=dylib=LLVM-22");
}

/// Debian's build of Clang's library gives its symbols versions, and others do not. A program that is linked against
/// a stub without them runs on either.
fn link_without_versions(prefix: &Path, library: &Path) {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut stubber = Command::new(required(prefix.join("bin/llvm-ifs"), "llvm-22"));
    stubber.args(["--input-format=ELF", "--strip-undefined", "--strip-needed", "--output-elf"]);
    let status = stubber.arg(folder.join("libclang-cpp-stub.so")).arg(library).status().expect("llvm-ifs runs");
    assert!(status.success(), "llvm-ifs cannot read {}", library.display());
    println!("cargo::rustc-link-search=native={}", folder.display());
    println!("cargo::rustc-link-lib=dylib=clang-cpp-stub");
}

fn llvm_config(prefix: &Path, question: &str) -> String {
    let program = required(prefix.join("bin/llvm-config"), "llvm-22-dev");
    let output = Command::new(program).arg(question).output().expect("llvm-config runs");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn required(path: PathBuf, package: &str) -> PathBuf {
    if !path.exists() {
        eprintln!(
            "{} is missing: install the package {package}, or point {PREFIX_VARIABLE} at LLVM 22",
            path.display()
        );
        exit(1);
    }
    path
}
