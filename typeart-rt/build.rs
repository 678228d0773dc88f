use std::process::Command;

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtypeartRuntime.so");
    // Fork handlers and thread destructors point into the library, so `dlclose` must leave it loaded.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rustc-env=TYPEART_GIT_REVISION={}", git_revision().as_deref().unwrap_or("N/A"));
}

/// With `+` appended if there are uncommitted changes.
fn git_revision() -> Option<String> {
    let arguments = ["describe", "--always", "--abbrev=10", "--dirty=+", "--exclude=*"];
    let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}
