//! Systems other than Linux, where a command runs only if the user opts out of confinement.

use std::future;
use std::path::PathBuf;

use evolve_domain::Problem;
use nix::unistd::Pid;
use tokio::process::Command;

use super::unenforceable;

pub fn check() -> Result<(), Problem> {
    Err(unenforceable("it does not run Linux"))
}

pub fn confine(
    _: &mut Command,
    _readable: &[PathBuf],
    _writable: &[PathBuf],
    _only_ports: Option<&[u16]>,
) -> Result<(), Problem> {
    check()
}

pub async fn excess(_group: Pid) -> String {
    future::pending().await
}
