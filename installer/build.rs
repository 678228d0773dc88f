//! Builds the toolchain with the project's Makefile, and packs the tree for the `typeart` program to carry.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, fs};

/// Names a tree that is built already.
const TREE_VARIABLE: &str = "TYPEART_TREE";

fn main() {
    println!("cargo::rerun-if-env-changed={TREE_VARIABLE}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let tree = env::var_os(TREE_VARIABLE).map_or_else(|| build_tree(&out), PathBuf::from);
    let archive = out.join("tree.tar.gz");
    run(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(tree).arg("."));

    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(archive).expect("tar wrote the archive"));
    println!("cargo::rustc-env=TREE_ID={:016x}", hasher.finish());
}

fn build_tree(out: &Path) -> PathBuf {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let sources = fs::read_dir(&project).expect("the project is readable").flatten();
    for source in sources.filter(|entry| !["target", "installer", ".git"].iter().any(|name| entry.file_name() == *name))
    {
        println!("cargo::rerun-if-changed={}", source.path().display());
    }
    let tree = out.join("tree");
    let profile = if env::var("PROFILE").is_ok_and(|profile| profile == "debug") { "dev" } else { "release" };
    let mut make = Command::new("make");
    make.arg("-C").arg(project).arg("install").env("PROFILE", profile).env("PREFIX", &tree).env_remove("DESTDIR");
    // The outer cargo holds the lock on its own target folder.
    run(make.env("CARGO_TARGET_DIR", out.join("target")).env_remove("CARGO_BUILD_BUILD_DIR"));
    tree
}

fn run(command: &mut Command) {
    let program = command.get_program().display().to_string();
    match command.stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => return,
        Ok(status) => eprintln!("{program} failed: {status}"),
        Err(error) => eprintln!("cannot run {program}: {error}; install the package {program}"),
    }
    exit(1);
}
