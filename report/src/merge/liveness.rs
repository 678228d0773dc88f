//! Whether the `typeart run` of a run still lives. Parallel file systems often have no locks that would tell.

use serde::{Deserialize, Serialize};
use std::fs;

/// A process, named so that no other has been or will be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    /// The kernel's boot and the namespace in which `pid` counts.
    machine: String,
    pid: u32,
    start_ticks: u64,
}

impl Owner {
    pub fn this_process() -> Option<Self> {
        let pid = std::process::id();
        Some(Self { machine: this_machine()?, pid, start_ticks: start_ticks(pid)? })
    }

    /// Nothing if it ran on another machine.
    pub fn is_alive(&self) -> Option<bool> {
        (this_machine()? == self.machine).then(|| start_ticks(self.pid) == Some(self.start_ticks))
    }
}

fn this_machine() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

/// See proc_pid_stat(5): after the name come the state and, 19 fields on, the time of the start.
fn start_ticks(pid: u32) -> Option<u64> {
    let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let mut fields = status.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z")?;
    fields.nth(18)?.parse().ok()
}
