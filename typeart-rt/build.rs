use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtypeartRuntime.so");
    // Fork handlers and thread destructors point into the library, so `dlclose` must leave it loaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    link_with_glibc_versions();
    println!("cargo::rustc-env=TYPEART_GIT_REVISION={}", git_revision().as_deref().unwrap_or("N/A"));
}

/// GNU ld refuses a version script beside rustc's own, so this takes the LLD that comes with Rust, or the system's.
fn link_with_glibc_versions() {
    let variable = |name| env::var(name).expect("Cargo sets it");
    let libraries = Command::new(variable("RUSTC")).args(["--print", "target-libdir"]).output().expect("rustc runs");
    println!("cargo::rustc-cdylib-link-arg=-B{}/../bin/gcc-ld", String::from_utf8_lossy(&libraries.stdout).trim());
    println!("cargo::rustc-cdylib-link-arg=-fuse-ld=lld");
    let script = format!("{}/glibc-{}.map", variable("CARGO_MANIFEST_DIR"), variable("CARGO_CFG_TARGET_ARCH"));
    println!("cargo::rustc-cdylib-link-arg=-Xlinker");
    println!("cargo::rustc-cdylib-link-arg=--version-script={script}");
}

/// With `+` appended if there are uncommitted changes.
fn git_revision() -> Option<String> {
    let arguments = ["describe", "--always", "--abbrev=10", "--dirty=+", "--exclude=*"];
    let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}
