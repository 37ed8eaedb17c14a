//! Runs code that is not trusted. docs/sandbox.md says what holds and what does not.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod host;
mod interpreter;
mod proxy;
mod readable;
mod scratch;
mod watchdog;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::settings::{Command, Network};

use crate::environment::Launch;
use crate::exit::{self, Finished, Outage};
use crate::process::{Process, Stop};
use proxy::{Grant, Proxy};
use scratch::Scratch;
use watchdog::Watchdog;

/// What a command may do, beyond using its folder and its interpreter.
#[derive(Clone, Debug, PartialEq)]
pub struct Confinement {
    /// More that it may read.
    pub read: Vec<PathBuf>,
    pub network: Network,
    /// A loopback TCP port that it may always reach.
    pub gateway_port: u16,
    /// Set for it, over everything else.
    pub env: Vec<(String, String)>,
    /// If not, it still gets the clean home and environment, and the limits on time and output.
    pub enforced: bool,
}

/// Runs `command` in `folder` until it ends or `deadline` does, which replaces its `timeout`.
/// Dropping the future kills the command and its descendants.
pub async fn run_confined(
    command: &Command,
    folder: &Path,
    stdin: &[u8],
    confinement: &Confinement,
    deadline: impl Future<Output = ()> + Send,
) -> Result<Finished, Outage> {
    let Launch { mut process, secrets } =
        Launch::prepare(command, folder).map_err(Outage::CannotRun)?;
    let scratch = Scratch::create().map_err(Outage::CannotRun)?;
    process.env("HOME", scratch.home()).env("TMPDIR", scratch.temporary());
    // Python would look for the user's packages under the new home.
    process.envs(interpreter::python_user_base().map(|base| ("PYTHONUSERBASE", base)));
    let proxy = match &confinement.network {
        Network::Hosts(hosts) if confinement.enforced => {
            Some(Proxy::start(hosts, confinement.gateway_port).map_err(Outage::CannotRun)?)
        }
        _ => None,
    };
    process.envs(proxy.iter().flat_map(Proxy::variables));
    process.envs(confinement.env.iter().cloned());
    if confinement.enforced {
        let readable = readable::paths(command, confinement, Some(folder));
        let writable = [folder.to_owned(), scratch.home(), scratch.temporary()];
        let ports = proxy.iter().map(|proxy| proxy.port).chain([confinement.gateway_port]);
        let only_ports = (confinement.network != Network::Any(true)).then(|| Vec::from_iter(ports));
        host::confine(&mut process, &readable, &writable, only_ports.as_deref())
            .map_err(Outage::CannotRun)?;
    }
    let output = async {
        let watchdog = Watchdog::start()?;
        let stop = async {
            tokio::select! {
                () = deadline => Stop::Deadline,
                how = host::excess(watchdog.group), if confinement.enforced => Stop::Excess(how),
            }
        };
        Process::start(process, Some(watchdog.group))?.finish(stdin, stop).await
    };
    let output = output.await;
    tokio::task::spawn_blocking(|| drop(scratch)).await.ok();
    exit::interpret(command, output, &secrets)
}

/// Checks, without running anything, that the `read` paths exist, that this host can enforce
/// `confinement`, and that it keeps the `private` paths unreadable.
pub fn check_confinement(
    command: &Command,
    confinement: &Confinement,
    private: &[PathBuf],
) -> Result<(), Problem> {
    readable::check_present(&confinement.read)?;
    if !confinement.enforced {
        return Ok(());
    }
    if let Network::Hosts(hosts) = &confinement.network {
        hosts.iter().try_for_each(|host| Grant::parse(host).map(drop))?;
    }
    host::check()?;
    readable::check_private(&readable::paths(command, confinement, None), private)
}

fn unenforceable(reason: impl Display) -> Problem {
    Problem::new(
        format!("this machine cannot confine the harness's code: {reason}"),
        "use Linux 6.7 or later with Landlock on, or set `sandbox = false` under [agent] to run model-written code with your own access",
    )
}
