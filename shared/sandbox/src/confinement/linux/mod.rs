//! Confinement by Landlock, seccomp and resource limits, none of which needs privileges.

mod access;
mod hook;
mod limits;
mod syscalls;

use std::path::PathBuf;

use evolve_domain::Problem;
use tokio::process::Command;

use super::unenforceable;
use hook::Rules;
pub use limits::excess;

pub fn check() -> Result<(), Problem> {
    rules(&[], &[], Some(&[])).map(drop)
}

/// Makes `process` confine itself before it starts its program. Without `only_ports`, the network is
/// open.
pub fn confine(
    process: &mut Command,
    readable: &[PathBuf],
    writable: &[PathBuf],
    only_ports: Option<&[u16]>,
) -> Result<(), Problem> {
    rules(readable, writable, only_ports).map(|rules| hook::install(process, rules))
}

fn rules(
    readable: &[PathBuf],
    writable: &[PathBuf],
    only_ports: Option<&[u16]>,
) -> Result<Rules, Problem> {
    let online = only_ports.is_none();
    Ok(Rules {
        ruleset: access::ruleset(readable, writable, only_ports).map_err(unenforceable)?,
        filters: syscalls::filters(online, access::scopes_signals()).map_err(unenforceable)?,
        limits: limits::per_process(),
    })
}
