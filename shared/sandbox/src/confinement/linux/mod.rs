//! Confinement by Landlock, seccomp and resource limits, none of which needs privileges.

mod access;
mod hook;
mod limits;
mod syscalls;

use std::path::PathBuf;

use evolve_domain::Problem;
use evolve_domain::settings::Network;
use tokio::process::Command;

use super::{Confinement, unenforceable};
use hook::Rules;
pub use limits::excess;

pub fn check(confinement: &Confinement) -> Result<(), Problem> {
    rules(&[], &[], confinement).map(drop)
}

/// Makes `process` confine itself before it starts its program.
pub fn confine(
    process: &mut Command,
    readable: &[PathBuf],
    writable: &[PathBuf],
    confinement: &Confinement,
) -> Result<(), Problem> {
    rules(readable, writable, confinement).map(|rules| hook::install(process, rules))
}

fn rules(
    readable: &[PathBuf],
    writable: &[PathBuf],
    confinement: &Confinement,
) -> Result<Rules, Problem> {
    let Network::Any(online) = confinement.network else {
        return Err(Problem::new(
            "`network` cannot be limited to a list of hosts",
            "set `network = true` under [agent] to allow every host, or `false` to allow only model calls",
        ));
    };
    let only_port = (!online).then_some(confinement.gateway_port);
    Ok(Rules {
        ruleset: access::ruleset(readable, writable, only_port).map_err(unenforceable)?,
        filters: syscalls::filters(online, access::scopes_signals()).map_err(unenforceable)?,
        limits: limits::per_process(),
    })
}
