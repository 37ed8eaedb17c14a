//! `ablate`: what each patch and each file is worth, and the harness without those worth nothing.

use std::fs;
use std::path::{Path, PathBuf};

use evolve_domain::Problem;
use evolve_domain::ablation::HarnessPart;
use evolve_domain::agent_files::INSTRUCTIONS;
use evolve_domain::goal::{Goal, Measurement};
use evolve_domain::harness::{File, FilePath, Harness};
use evolve_domain::parts::changed_files;
use evolve_domain::run::{State, Status};
use evolve_domain::settings::Settings;

use super::measure::Common;
use crate::args::{Place, WhichRun};
use crate::backend::Backend;
use crate::follower::Follower;
use crate::project::{Project, Reader};
use crate::report::OutputFolder;
use crate::terminal;

#[derive(clap::Args)]
#[command(mut_arg("split", |split| split.help("`train` or `validation` [default: validation, or train if there is none]")))]
pub struct Args {
    /// A finished run, for its kept patches and changed files, or a harness's folder, for its files
    /// [default: the latest run that found a candidate]
    #[arg(value_name = "RUN|DIR")]
    subject: Option<String>,
    /// Where the pruned harness goes, as DIR/pruned
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

/// What is taken apart.
struct Subject {
    base: Harness,
    full: Harness,
    patches: Vec<HarnessPart>,
    /// The harnesses before and after each patch.
    sides: Vec<Harness>,
}

pub async fn ablate(args: Args) -> Result<(), Problem> {
    let Place { project, server } = &args.common.place;
    let folder = args.subject.as_deref().map(Path::new).filter(|path| is_harness(path, project));
    let which = WhichRun {
        run: args.subject.clone().filter(|_| folder.is_none()),
        place: Place { project: project.clone(), server: server.clone() },
    };
    let (project, server) = (which.project(), which.server());
    let config = project.config()?;
    let folder_read = folder.unwrap_or(&config.harness);
    let work = async |backend: &Backend| {
        let of_run = match folder {
            Some(_) => None,
            None => Some(Subject::of_run(&which, backend).await?),
        };
        let claim = |out| OutputFolder::claim_for_pruned(out, &[folder_read, &config.harness]);
        let out = args.out.clone().map(claim).transpose()?;
        let mut submission =
            Reader::new(&project, &config, server.is_none()).submission(folder_read)?;
        let Subject { base, full, patches, sides } = match of_run {
            Some(subject) => subject,
            None => Subject::of_folder(&submission.harness, &submission.settings)?,
        };
        let files = changed_files(&base, &full).into_iter().map(|path| HarnessPart::File { path });
        let parts = patches.into_iter().chain(files).collect();
        submission.goal =
            Goal::Ablate { sample: args.common.sample(&submission), base: base.id(), parts };
        submission.harness = full;
        submission.attachments.extend(sides.into_iter().chain([base]));

        let mut follower = Follower::new(backend, &project, server, args.common.json);
        let status = follower.submit(submission).await?;
        hand_over(&status, out.as_ref(), backend, &follower).await
    };
    Backend::to_work(&project, server).await?.with(work).await
}

/// Writes the pruned harness, which is the full one if no part could go, and prints the result.
pub async fn hand_over(
    status: &Status,
    out: Option<&OutputFolder>,
    backend: &Backend,
    follower: &Follower<'_>,
) -> Result<(), Problem> {
    let pruned = match &status.state {
        State::Measured { result: Measurement::Ablate(ablation) } => ablation.pruned(),
        _ => None,
    };
    let next = match out {
        Some(out) => {
            let full = backend.control.harness(status.original).await?;
            let lesser = backend.control.harness(pruned.unwrap_or(status.original)).await?;
            let path = out.write_pruned(&full, &lesser)?;
            let what = if pruned.is_some() { "unproven" } else { "the full harness" };
            Some(format!("Pruned  {} ({what})", path.display()))
        }
        None => pruned.map(|_| format!("Write   {} --out DIR", follower.command("resume", status))),
    };
    follower.present(status, next.as_slice());
    Ok(())
}

/// A project's folder stands for its latest run, unless it is the harness as well.
fn is_harness(path: &Path, project: &Path) -> bool {
    let is_own = || {
        let own = Project::at(project).config().ok().and_then(|it| it.harness.canonicalize().ok());
        own.is_some() && own == fs::canonicalize(path).ok()
    };
    path.is_dir() && (!Project::is_at(path) || is_own())
}

impl Subject {
    async fn of_run(which: &WhichRun, backend: &Backend) -> Result<Self, Problem> {
        let has_candidate = |run: &Status| run.verdict().is_some() && run.findings.best.is_some();
        let or_folder = "name a harness's folder to credit its files";
        let status = which.find(backend, has_candidate).await.map_err(|problem| Problem {
            hint: format!("{}; or {or_folder}", problem.hint),
            ..problem
        })?;
        if !has_candidate(&status) {
            return Err(Problem::new(
                format!("run `{}` is not a finished search with a candidate", status.run),
                format!("name one that is, or {or_folder}"),
            ));
        }
        let [base, full] = super::harnesses(backend, &status).await?;
        let (kept, mut patches, mut ids) = (status.kept(), Vec::new(), Vec::new());
        for (attempt, number) in status.findings.attempts.iter().zip(1..) {
            if kept.iter().any(|kept| std::ptr::eq(*kept, attempt)) {
                let candidate = &attempt.candidate;
                let (before, after) = (candidate.parents[0], candidate.harness);
                let summary = candidate.summary.clone();
                patches.push(HarnessPart::Patch { number, summary, before, after });
                ids.extend([before, after]);
            }
        }
        ids.dedup();
        // The run may be deleted before this one ends, so this one has copies.
        let mut sides = Vec::new();
        for id in ids.into_iter().filter(|id| ![base.id(), full.id()].contains(id)) {
            sides.push(backend.control.harness(id).await?);
        }
        terminal::note(&format!("Taking apart the best candidate of run {}", status.run));
        Ok(Self { base, full, patches, sides })
    }

    /// The base has the files that do not evolve. The built-in agent needs its instructions to
    /// exist, so there they are empty.
    fn of_folder(full: &Harness, settings: &Settings) -> Result<Self, Problem> {
        let scope = settings.scope.matcher()?;
        let in_base = |(path, file): (&FilePath, &File)| match path.as_str() {
            name if !scope.covers(name) => Some((path.clone(), file.clone())),
            INSTRUCTIONS if settings.agent_is_built_in() => {
                Some((path.clone(), File { mode: file.mode, ..File::from_text("") }))
            }
            _ => None,
        };
        let base = Harness::new(full.files().iter().filter_map(in_base).collect())?;
        Ok(Self { base, full: full.clone(), patches: Vec::new(), sides: Vec::new() })
    }
}
