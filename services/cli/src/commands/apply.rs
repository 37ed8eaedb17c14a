//! `apply`: the one command that changes the user's harness.

use std::fs;
use std::path::Path;

use evolve_domain::Problem;
use evolve_domain::harness::File;
use evolve_domain::patch::{self, Change};
use evolve_domain::run::Status;
use evolve_domain::verdict::Verdict;
use evolve_files::{Links, failed, write_file};

use crate::args::WhichRun;
use crate::backend::Backend;
use crate::report::wording;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: WhichRun,
    /// Commit to a new git branch and leave your files alone [default name: evolve/RUN]
    #[arg(long, value_name = "NAME")]
    branch: Option<Option<String>>,
    /// Take the best candidate even if the final test did not prove it better
    #[arg(long)]
    unproven: bool,
}

pub async fn apply(args: Args) -> Result<(), Problem> {
    let project = args.which.project();
    let folder = project.config()?.harness;
    let fetch = async |backend: &Backend| {
        let status = args.which.find(backend, super::is_a_search).await?;
        check_verdict(&status, args.unproven)?;
        Ok::<_, Problem>((super::harnesses(backend, &status).await?, status))
    };
    let ([original, best], status) =
        Backend::to_read(&project, args.which.server()).await?.with(fetch).await?;
    let changes = patch::changes(&original, &best);

    match &args.branch {
        Some(name) => {
            let name = name.clone().unwrap_or_else(|| format!("evolve/{}", status.run));
            super::branch::commit(&folder, &name, &changes, &commit_message(&status))?;
            terminal::print(&format!("Committed run {} to the new branch {name}", status.run));
        }
        None => {
            if in_place(&folder, &changes)? == 0 {
                terminal::print(&format!(
                    "Run {} is already applied to {}",
                    status.run,
                    folder.display()
                ));
                return Ok(());
            }
            terminal::print(&format!("Applied run {} to {}", status.run, folder.display()));
        }
    }
    for change in &changes {
        let act = match (change.before, change.after) {
            (None, _) => "added  ",
            (_, None) => "deleted",
            _ => "changed",
        };
        terminal::print(&format!("  {act} {}", change.path));
    }
    Ok(())
}

fn check_verdict(status: &Status, unproven: bool) -> Result<(), Problem> {
    let run = &status.run;
    if status.findings.best.is_none() {
        return Err(Problem::new(
            format!("run `{run}` has no candidate to apply\n{}", wording::summary(status)[0]),
            "`harness-evolve runs` lists the others",
        ));
    }
    if status.verdict() != Some(Verdict::Improved) && !unproven {
        let message = format!(
            "run `{run}` has not proved its best candidate better\n{}",
            wording::summary(status)[0]
        );
        return Err(Problem::new(message, "add --unproven to take it all the same"));
    }
    Ok(())
}

/// Every file is checked before any is written. One that is already patched is fine, so an
/// interrupted `apply` can be repeated. Returns how many files it changed.
fn in_place(folder: &Path, changes: &[Change]) -> Result<usize, Problem> {
    let is_touched = |path: &Path| {
        changes.iter().any(|change| folder.join(change.path.as_str()).starts_with(path))
    };
    let present = evolve_files::read_harness(folder, Links::Follow, |path| !is_touched(path))?;
    let is_at = |change: &Change, file: Option<&File>| present.files().get(change.path) == file;
    if let Some(edited) =
        changes.iter().find(|change| !is_at(change, change.before) && !is_at(change, change.after))
    {
        return Err(Problem::new(
            format!(
                "{} has changed since the run began",
                folder.join(edited.path.as_str()).display()
            ),
            "merge by hand from `harness-evolve show --diff`, or start a new run",
        ));
    }
    let (deleted, written): (Vec<&Change>, Vec<_>) = changes
        .iter()
        .filter(|change| !is_at(change, change.after))
        .partition(|change| change.after.is_none());
    for change in deleted.iter().chain(&written) {
        let path = folder.join(change.path.as_str());
        match change.after {
            Some(file) => write_file(&path, file)?,
            None => fs::remove_file(&path).map_err(failed("delete", &path))?,
        }
    }
    Ok(deleted.len() + written.len())
}

fn commit_message(status: &Status) -> String {
    let patches: String =
        status.kept().iter().map(|attempt| format!("- {}\n", attempt.candidate.summary)).collect();
    terminal::harmless(&format!(
        "Evolve the harness\n\nRun {}. {}\n\n{patches}",
        status.run,
        wording::summary(status)[0]
    ))
}
