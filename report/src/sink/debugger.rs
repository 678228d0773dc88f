//! Hands an error to a debugger.

use super::{process, rank};
use crate::Finding;
use std::ffi::{CString, c_char};
use std::io::{self, Write};

/// The function to break on. It is called once for each error, before the faulty call goes on.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn typeart_on_error(check: *const c_char, message: *const c_char) {
    std::hint::black_box((check, message));
}

pub fn notify(finding: &Finding) {
    let [check, message] = [finding.check.name(), &finding.message].map(|text| CString::new(text).unwrap_or_default());
    typeart_on_error(check.as_ptr(), message.as_ptr());
}

pub fn is_attached() -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let tracer = |line: &str| line.strip_prefix("TracerPid:").is_some_and(|pid| pid.trim() != "0");
    String::from_utf8_lossy(&status).lines().any(tracer)
}

/// Stops the whole process until a debugger or `SIGCONT` lets it go on.
pub fn wait(finding: &Finding) {
    let who = rank().map_or_else(|| "the program".to_owned(), |rank| format!("rank {rank}"));
    let (host, pid) = (process::host().unwrap_or_default(), std::process::id());
    let text = format!(
        "typeart: {who} is stopped at an error of the check {}. On {host}, attach with `gdb -p {pid}`, \
         or go on with `kill -CONT {pid}`\n",
        finding.check
    );
    process::let_debuggers_attach();
    let _ = io::stderr().write_all(text.as_bytes());
    process::stop();
}
