//! Ends a process group when this process ends, even by SIGKILL.
//!
//! The kernel's parent-death signal would reach only the first child, which could also turn it off.

use std::io;
use std::process::Stdio;

use nix::unistd::Pid;
use tokio::process::{Child, Command};

use crate::process::id_of;

/// Leads a new group, and kills it once the pipe from this process closes.
pub struct Watchdog {
    pub group: Pid,
    _shell: Child,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        // Members may signal their own group, and an orphaned group may get SIGHUP.
        let shell = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { group: id_of(&shell).expect("it has not been waited for"), _shell: shell })
    }
}
