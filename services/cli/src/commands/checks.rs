//! `checks`: a grader that can be read, made from the agent's failures and the user's labels.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::checks::WrittenCheck;
use evolve_domain::goal::{Goal, Measurement, Sample};
use evolve_domain::harness::File;
use evolve_domain::run::{State, Status};
use evolve_domain::task::Split;
use evolve_files::write_file;

use crate::args::Place;
use crate::backend::Backend;
use crate::follower::Follower;
use crate::project::{ANCHORS, Project, Reader};
use crate::terminal;

pub const FILE: &str = "checks.js";

#[derive(clap::Args)]
pub struct Args {
    /// The harness whose train failures the checks are written from [default: the project's]
    harness: Option<PathBuf>,
    /// Outputs that you have labelled: rows of `input`, `output` and `label` (good or bad)
    #[arg(long, value_name = "FILE")]
    anchors: PathBuf,
    /// The file to write [default: checks.js, beside evolve.toml]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    /// Use a seeded sample of so many train tasks
    #[arg(long, value_name = "N", default_value = "100")]
    limit: NonZeroUsize,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: Place,
}

pub async fn checks(args: Args) -> Result<(), Problem> {
    let (project, server) = (Project::at(&args.place.project), args.place.server.as_ref());
    let config = project.config()?;
    let out = args.out.clone().unwrap_or_else(|| project.folder.join(FILE));
    check_target(&out, args.force)?;
    let mut notes = Vec::new();
    let anchors =
        evolve_tasks::read_anchors(&args.anchors, &config.tasks, &project.folder, &mut notes)?;
    let anchors = anchors.to_attachment()?;
    if project.exposes(&config, &args.anchors) {
        return Err(Problem::new(
            format!("in other runs, agents could read the answers in {}", args.anchors.display()),
            format!(
                "name it {ANCHORS}.csv or the like, beside evolve.toml, or move it out of the project"
            ),
        ));
    }
    notes.iter().for_each(|note| terminal::note(&format!("note: {note}")));

    let work = async |backend: &Backend| {
        let mut reader = Reader::new(&project, &config, server.is_none());
        reader.hide(&[args.anchors.clone(), out.clone()]);
        let mut submission = reader.submission(args.harness.as_ref().unwrap_or(&config.harness))?;
        let sample = Sample { split: Split::Train, most_tasks: Some(args.limit.get()), repeats: 1 };
        submission.goal = Goal::WriteChecks { sample, anchors: anchors.id() };
        submission.attachments.push(anchors);
        let mut follower = Follower::new(backend, &project, server, args.json);
        let status = follower.submit(submission).await?;
        hand_over(&status, &out, args.force, &follower)
    };
    Backend::to_work(&project, server).await?.with(work).await
}

fn check_target(out: &Path, overwrites: bool) -> Result<(), Problem> {
    let (what, hint) = if out.is_dir() || out.extension().is_none_or(|kind| kind != "js") {
        ("is not a .js file", "name one with `--out`, as in `--out checks.js`")
    } else if out.exists() && !overwrites {
        ("exists already", "change `--out`, or have `checks` replace it with `--force`")
    } else {
        return Ok(());
    };
    Err(Problem::new(format!("{} {what}", out.display()), hint))
}

/// Writes the checks that a run chose, and prints its result.
pub fn hand_over(
    status: &Status,
    out: &Path,
    overwrites: bool,
    follower: &Follower<'_>,
) -> Result<(), Problem> {
    let State::Measured { result: Measurement::Checks(result) } = &status.state else {
        unreachable!("only a run that has chosen checks is handed over here");
    };
    if result.chosen.is_empty() {
        follower.present(status, &[]);
        let (why, hint) = match (result.clusters, result.admitted) {
            (0, _) => ("no train answer fails", "add harder tasks, or use a stricter scorer"),
            (_, 0) => (
                "no check was admitted",
                "read why above; a fault that only the right answer shows needs `kind = \"judge\"`",
            ),
            _ => (
                "no admitted check catches a bad anchor",
                "label some outputs that have the faults named above",
            ),
        };
        let message = format!("{why}, and a grader that passes everything is refused");
        return Err(Problem::new(message, hint));
    }
    let source = WrittenCheck::module(&result.chosen);
    let is_written = fs::read_to_string(out).is_ok_and(|old| old == source);
    let written = check_target(out, overwrites || is_written)
        .and_then(|()| write_file(&Path::new(".").join(out), &File::from_text(source)));
    written.map_err(|problem| {
        let resume = follower.command("resume", status);
        Problem::new(problem.message, format!("`{resume} --out DIR` writes DIR/{FILE}"))
    })?;
    let usage = "Use     with `kind = \"checks\"` under [scorer], and its path as `checks`";
    follower.present(status, &[format!("Checks  {}", out.display()), usage.to_owned()]);
    Ok(())
}
