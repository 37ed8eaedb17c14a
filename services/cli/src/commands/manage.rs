//! `pause`, `cancel`, `prune` and `workers`.

use std::time::{Duration, SystemTime};

use evolve_domain::Problem;
use evolve_domain::cluster::{Member, Roster};
use evolve_domain::id::RunId;
use evolve_domain::run::{State, Status, Wish};
use serde_json::json;
use url::Url;

use crate::args::{Place, WhichRun};
use crate::backend::Backend;
use crate::project::Project;
use crate::report::wording;
use crate::terminal;

const SET_ASIDE_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct PruneArgs {
    /// The runs to delete
    #[arg(group = "which")]
    runs: Vec<RunId>,
    /// Delete the runs that have ended, and began longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", group = "which", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// With --older-than, delete paused runs too
    #[arg(long, requires = "older_than")]
    paused: bool,
    /// Only list them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct WorkersArgs {
    /// The cluster's coordinator. Its token is read from HARNESS_EVOLVE_TOKEN
    #[arg(long, value_name = "URL", env = "HARNESS_EVOLVE_SERVER")]
    server: Url,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn stop(which: WhichRun, wish: Wish) -> Result<(), Problem> {
    let work = async |backend: &Backend| {
        let run = which.find(backend, |status| !status.has_ended()).await?.run;
        let status = backend.control.stop(&run, wish).await?;
        let fate = match status.state {
            State::Paused { .. } => "is paused",
            State::Cancelled => "is cancelled",
            _ => "had already ended",
        };
        terminal::print(&format!("Run {run} {fate}, at {}", wording::spend(&status)));
        Ok(())
    };
    Backend::to_read(&which.project(), which.server()).await?.with(work).await
}

pub async fn prune(args: PruneArgs) -> Result<(), Problem> {
    let work = async |backend: &Backend| {
        let doomed = args.doomed(backend).await?;
        for status in &doomed {
            if !args.dry_run {
                backend.control.delete(&status.run).await?;
            }
            let verb = if args.dry_run { "Would delete" } else { "Deleted" };
            terminal::print(&format!(
                "{verb} run {}, of {}",
                status.run,
                wording::moment(status.started)
            ));
        }
        if doomed.is_empty() {
            terminal::note("No run that has ended is that old");
        }
        if doomed.is_empty() || args.dry_run { Ok(()) } else { backend.shrink().await }
    };
    Backend::to_read(&Project::at(&args.place.project), args.place.server.as_ref())
        .await?
        .with(work)
        .await
}

impl PruneArgs {
    /// A name that is wrong is found before anything is deleted.
    async fn doomed(&self, backend: &Backend) -> Result<Vec<Status>, Problem> {
        let Some(age) = self.older_than else {
            return futures::future::try_join_all(
                self.runs.iter().map(|run| backend.control.status(run)),
            )
            .await;
        };
        let before = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(age);
        let mut idle = backend.control.idle_runs(before.as_secs() + 1).await?;
        idle.retain(|status| self.paused || status.has_ended());
        Ok(idle)
    }
}

pub async fn workers(args: WorkersArgs) -> Result<(), Problem> {
    let roster = Backend::remote(&args.server)?.control.roster().await?;
    if args.json {
        terminal::print_verbatim(&format!("{}\n", json!(roster)));
        return Ok(());
    }
    let Roster { members, set_aside } = roster;
    terminal::print(&format!("{:<13}{:<10}{:<10}NAME", "ROLE", "BUSY", "VERSION"));
    for Member { name, role, version, busy, slots, is_draining } in members {
        let busy = slots.map_or_else(|| busy.to_string(), |slots| format!("{busy}/{slots}"));
        let draining = if is_draining { " (draining)" } else { "" };
        terminal::print(&format!("{role:<13}{busy:<10}{version:<10}{name}{draining}"));
    }
    if !set_aside.is_empty() {
        terminal::print("\nSet aside, the latest first:");
    }
    for what in set_aside.iter().take(SET_ASIDE_SHOWN) {
        let run = what.run.as_ref().map(|run| format!(", run {run}")).unwrap_or_default();
        terminal::print(&format!(
            "  {} {}{run}: {}",
            wording::moment(what.at),
            what.role,
            what.cause
        ));
    }
    Ok(())
}
