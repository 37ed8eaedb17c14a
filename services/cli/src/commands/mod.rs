//! The commands, and how they find the run that they are about.

pub mod ablate;
pub mod agent;
pub mod apply;
mod branch;
pub mod checks;
pub mod export;
pub mod import;
pub mod init;
pub mod inspect;
pub mod manage;
pub mod measure;
pub mod methods;
pub mod reference;
pub mod review;
pub mod run;
pub mod serve;
pub mod ui;

use std::net::SocketAddr;
use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::goal::Goal;
use evolve_domain::harness::Harness;
use evolve_domain::id::RunId;
use evolve_domain::run::Status;
use tokio::net::TcpListener;
use url::Url;

use crate::args::{WhichProject, WhichRun};
use crate::backend::Backend;
use crate::project::Project;

impl WhichProject {
    fn project(&self) -> Project {
        Project::at(self.path.as_ref().unwrap_or(&self.place.project))
    }
}

impl WhichRun {
    fn as_path(&self) -> Option<&Path> {
        self.run.as_deref().map(Path::new).filter(|path| Project::is_at(path))
    }

    fn project(&self) -> Project {
        Project::at(self.as_path().unwrap_or(&self.place.project))
    }

    fn server(&self) -> Option<&Url> {
        self.place.server.as_ref()
    }

    /// With no run named, the latest that `is_wanted`, or failing that the latest.
    async fn find(
        &self,
        backend: &Backend,
        is_wanted: fn(&Status) -> bool,
    ) -> Result<Status, Problem> {
        let project = self.project();
        let run = match self.run.as_ref().filter(|_| self.as_path().is_none()) {
            Some(run) => Some(run.parse::<RunId>().map_err(|_| {
                Problem::new(
                    format!("`{run}` is neither a run nor a project"),
                    "`harness-evolve runs` lists the runs",
                )
            })?),
            None => {
                let own = self.server().map(|_| project.remote_runs());
                let mut runs = backend.control.runs().await?;
                runs.retain(|status| own.as_ref().is_none_or(|own| own.contains(&status.run)));
                let listed = runs.iter().find(|status| is_wanted(status)).or(runs.first());
                // A busy cluster's list may not reach back to any.
                listed.map(|status| status.run.clone()).or_else(|| own?.pop())
            }
        };
        let status = backend.control.status(&run.ok_or_else(|| project.has_no_runs())?).await?;
        Ok(backend.as_it_stands(status))
    }
}

/// A search that got past its set-up check.
fn is_a_search(status: &Status) -> bool {
    status.goal == Goal::Evolve && status.has_begun()
}

/// The original and the best candidate, which is the original if the search found none.
async fn harnesses(backend: &Backend, status: &Status) -> Result<[Harness; 2], Problem> {
    let best = status.findings.best.unwrap_or(status.original);
    Ok([backend.control.harness(status.original).await?, backend.control.harness(best).await?])
}

/// Whoever can reach a server of ours can spend its keys, so beyond loopback it needs a token.
async fn listen(
    address: SocketAddr,
    token: Option<&str>,
) -> Result<(TcpListener, SocketAddr), Problem> {
    if token.is_none() && !address.ip().is_loopback() {
        return Err(Problem::new(
            format!("anyone who can reach {address} could spend this server's keys"),
            "set HARNESS_EVOLVE_TOKEN to a long random text, or listen on 127.0.0.1",
        ));
    }
    bind(address, "--listen").await
}

async fn bind(address: SocketAddr, flag: &str) -> Result<(TcpListener, SocketAddr), Problem> {
    let bound = TcpListener::bind(address)
        .await
        .and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map(|(address, listener)| (listener, address)).map_err(|error| {
        Problem::new(
            format!("cannot listen on {address}: {error}"),
            format!("choose another {flag}"),
        )
    })
}
