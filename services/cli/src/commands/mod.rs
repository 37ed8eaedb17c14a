//! The commands, and how they find the run that they are about.

pub mod apply;
mod branch;
pub mod inspect;
pub mod run;
pub mod serve;

use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::harness::Harness;
use evolve_domain::id::RunId;
use evolve_domain::run::Status;
use url::Url;

use crate::args::WhichRun;
use crate::backend::Backend;
use crate::project::Project;

impl WhichRun {
    fn as_path(&self) -> Option<&Path> {
        self.run
            .as_deref()
            .map(Path::new)
            .filter(|path| path.is_file() || path.join("evolve.toml").is_file())
    }

    fn project(&self) -> Project {
        Project::at(self.as_path().unwrap_or(&self.place.project))
    }

    fn server(&self) -> Option<&Url> {
        self.place.server.url.as_ref()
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
            None if self.server().is_some() => project.latest_remote_run(),
            None => {
                let runs = backend.control.runs().await?;
                runs.iter()
                    .find(|status| is_wanted(status))
                    .or(runs.first())
                    .map(|status| status.run.clone())
            }
        };
        let status = backend.control.status(&run.ok_or_else(|| project.has_no_runs())?).await?;
        Ok(backend.as_it_stands(status))
    }
}

/// The original and the best candidate, which is the original if the search found none.
async fn harnesses(backend: &Backend, status: &Status) -> Result<[Harness; 2], Problem> {
    let best = status.findings.best.unwrap_or(status.original);
    Ok([backend.control.harness(status.original).await?, backend.control.harness(best).await?])
}
