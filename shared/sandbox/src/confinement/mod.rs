//! Runs code that is not trusted. docs/sandbox.md says what holds and what does not.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod host;
mod interpreter;
mod proxy;
mod readable;
mod watchdog;

use std::fmt::Display;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::settings::{Command, Confinement, Network};
use evolve_files::{TemporaryFolder, failed, write_file};
use nix::unistd::Pid;
use proxy::{Grant, Proxy};
use watchdog::Watchdog;

use crate::Extras;

/// What surrounds one confined command. Dropping it kills the command's group, and removes its home.
pub struct Cell {
    watchdog: Watchdog,
    is_enforced: bool,
    _proxy: Option<Proxy>,
    _scratch: TemporaryFolder,
}

impl Cell {
    /// Sets `process` up to start inside it.
    pub fn around(
        process: &mut tokio::process::Command,
        command: &Command,
        confinement: &Confinement,
        folder: &Path,
        extras: &Extras,
    ) -> Result<Self, Problem> {
        let scratch = TemporaryFolder::create()?;
        let [home, temporary] = ["home", "tmp"].map(|name| scratch.path().join(name));
        for (variable, path) in [("HOME", &home), ("TMPDIR", &temporary)] {
            std::fs::create_dir(path).map_err(failed("create", path))?;
            process.env(variable, path);
        }
        for (path, file) in &extras.home {
            write_file(&home.join(path.as_str()), file)?;
        }
        // Python would look for the user's packages under the new home.
        process.envs(interpreter::python_user_base().map(|base| ("PYTHONUSERBASE", base)));
        let proxy = match &confinement.network {
            Network::Hosts(hosts) if confinement.enforced => {
                Some(Proxy::start(hosts, extras.gateway_port)?)
            }
            _ => None,
        };
        process.envs(proxy.iter().flat_map(Proxy::variables));
        if confinement.enforced {
            let readable = readable::paths(command, confinement, Some(folder));
            let ports = proxy.iter().map(|proxy| proxy.port).chain(extras.gateway_port);
            let only_ports =
                (confinement.network != Network::Any(true)).then(|| Vec::from_iter(ports));
            let writable = [folder.to_owned(), home, temporary];
            host::confine(process, &readable, &writable, only_ports.as_deref())?;
        }
        let watchdog = Watchdog::start().map_err(failed("run", Path::new("/bin/sh")))?;
        Ok(Self { watchdog, is_enforced: confinement.enforced, _proxy: proxy, _scratch: scratch })
    }

    pub fn group(&self) -> Pid {
        self.watchdog.group
    }

    /// Resolves, with what it did, if the command takes more of the machine than it may.
    pub async fn excess(&self) -> String {
        if self.is_enforced {
            host::excess(self.group()).await
        } else {
            std::future::pending().await
        }
    }
}

/// Checks, without running anything, that the paths that a command may read exist, that this host
/// can enforce its confinement, and that this keeps the `private` paths unreadable.
pub fn check_confinement(command: &Command, private: &[PathBuf]) -> Result<(), Problem> {
    let Some(confinement) = &command.confinement else { return Ok(()) };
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

/// Whether `network` allows a connection that this process would make for confined code.
pub fn may_reach(network: &Network, host: &str, port: u16) -> bool {
    match network {
        Network::Any(any) => *any,
        Network::Hosts(hosts) => {
            hosts.iter().flat_map(|text| Grant::parse(text)).any(|grant| grant.covers(host, port))
        }
    }
}

fn unenforceable(reason: impl Display) -> Problem {
    Problem::new(
        format!("this machine cannot confine code: {reason}"),
        "use Linux 6.7 or later with Landlock on, or set `sandbox = false` there to run model-written code with your own access",
    )
}
