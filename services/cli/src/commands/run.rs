//! `run` and `resume`: start a run, follow it, and hand over its result.

use std::path::PathBuf;
use std::process::ExitCode;

use evolve_domain::Problem;
use evolve_domain::goal::Goal;
use evolve_domain::id::RunId;
use evolve_domain::run::{Resumption, State, Status, Stop};
use evolve_domain::task::Splits;
use evolve_domain::verdict::{FEWEST_TO_SPLIT, Verdict};

use super::checks;
use crate::args::{WhichProject, WhichRun};
use crate::backend::Backend;
use crate::follower::Follower;
use crate::project::{Config, Project, Reader};
use crate::report::{OutputFolder, REPORT, wording};
use crate::terminal;

/// With the run's id, it starts the line by which `resume` says that it has the run in hand.
pub const RESUMED: &str = "Run";

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    which: WhichProject,
    /// Wait for a person to accept, reject or comment on each patch that passes the gates
    #[arg(long)]
    review: bool,
    /// Wait for nobody, whatever evolve.toml says
    #[arg(long, conflicts_with = "review")]
    no_review: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    which: WhichRun,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
struct Output {
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Where the harness to use, the best candidate, the diff and the report go
    /// [default: .harness-evolve/runs/RUN]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub async fn run(args: RunArgs) -> Result<(), Problem> {
    let (project, server) = (args.which.project(), args.which.place.server.as_ref());
    let mut config = project.config()?;
    let review = &mut config.settings.search.review;
    *review = args.review || *review && !args.no_review;
    let work = async |backend: &Backend| {
        let submission =
            Reader::new(&project, &config, server.is_none()).submission(&config.harness)?;
        let (run, tasks) = (submission.run.clone(), submission.tasks.map(Vec::len));
        check_enough_tasks(&tasks, &config)?;
        let folder = args.output.claim(&project, &config, &run)?;
        let mut follower = Follower::new(backend, &project, server, args.output.json);
        let status = backend.control.submit(submission).await?;
        if server.is_some() {
            project.remember_remote_run(&run)?;
        }
        terminal::note(&format!(
            "Run {run}: {} train, {} validation and {} test tasks",
            tasks.train, tasks.validation, tasks.test
        ));
        if config.settings.search.review {
            let review = follower.command("review", &status);
            terminal::note(&format!("Answer on each patch with `{review}`, or on the dashboard"));
        }
        folder.forget_result();
        let status = follower.see_through(status, Vec::new()).await?;
        hand_over(&status, &folder, backend, &follower).await
    };
    Backend::to_work(&project, server).await?.with(work).await
}

pub async fn resume(args: ResumeArgs) -> Result<ExitCode, Problem> {
    let (project, server) = (args.which.project(), args.which.server());
    let config = project.config()?;
    let work = async |backend: &Backend| {
        let before = args.which.find(backend, can_go_on).await?;
        let folder = (before.goal == Goal::Evolve)
            .then(|| args.output.claim(&project, &config, &before.run))
            .transpose()?;
        let is_ablation = matches!(before.goal, Goal::Ablate { .. });
        let for_pruned = (args.output.out.clone().filter(|_| is_ablation))
            .map(|out| OutputFolder::claim_for_pruned(out, &[&config.harness]))
            .transpose()?;
        let mut follower = Follower::new(backend, &project, server, args.output.json);
        if config.has_agent_table {
            terminal::note(
                "note: the agent has its files as they were when the run began; after editing one, start a new run",
            );
        }
        let resumption =
            Resumption { settings: Some(config.settings.clone()), openings: project.openings()? };
        let status = backend.control.resume(&before.run, resumption).await?;
        terminal::note(&match status.has_ended() {
            true => format!("{RESUMED} {} has its verdict", status.run),
            false => format!("{RESUMED} {} goes on from {}", status.run, wording::spend(&status)),
        });
        folder.iter().for_each(OutputFolder::forget_result);
        let status = follower.see_through(status, before.findings.log).await?;
        match &folder {
            Some(folder) => hand_over(&status, folder, backend, &follower).await?,
            None if matches!(status.goal, Goal::WriteChecks { .. }) => {
                let out = args.output.folder(&project, &status.run).join(checks::FILE);
                checks::hand_over(&status, &out, false, &follower)?
            }
            None if is_ablation => {
                super::ablate::hand_over(&status, for_pruned.as_ref(), backend, &follower).await?
            }
            None => follower.present(&status, &[]),
        }
        Ok(super::measure::exit_code(&status, false))
    };
    Backend::to_work(&project, server).await?.with(work).await
}

/// Whoever splits the tasks by hand has chosen the test's size.
fn check_enough_tasks(tasks: &Splits<usize>, config: &Config) -> Result<(), Problem> {
    let all = tasks.train + tasks.validation + tasks.test;
    match config.tasks.files()[..] {
        [file] if tasks.test > 0 && all < FEWEST_TO_SPLIT => Err(Problem::new(
            format!(
                "{} has {all} tasks, which are too few for a verdict: that takes {FEWEST_TO_SPLIT}, and a hundred is better",
                file.display()
            ),
            "add tasks, or set `test = \"none\"` under [tasks] to search on all of them and end `unproven`",
        )),
        _ => Ok(()),
    }
}

impl Output {
    fn claim(
        &self,
        project: &Project,
        config: &Config,
        run: &RunId,
    ) -> Result<OutputFolder, Problem> {
        OutputFolder::claim(self.folder(project, run), &config.harness)
    }

    fn folder(&self, project: &Project, run: &RunId) -> PathBuf {
        let default = || project.state_folder().join("runs").join(run.to_string());
        self.out.clone().unwrap_or_else(default)
    }
}

async fn hand_over(
    status: &Status,
    folder: &OutputFolder,
    backend: &Backend,
    follower: &Follower<'_>,
) -> Result<(), Problem> {
    let [original, best] = super::harnesses(backend, status).await?;
    let resume = follower.command("resume", status);
    // What was paid for comes first, so that a report that fails cannot withhold it.
    let write = async {
        folder.write_results(status, &original, &best)?;
        folder.write_report(&backend.control.report(&status.run).await?)
    };
    write.await.map_err(|problem| Problem {
        hint: format!("{}: `{resume}` writes the results", problem.hint),
        ..problem
    })?;

    let apply = follower.command("apply", status);
    let mut steps = vec![format!("Report  {}", folder.path(REPORT).display())];
    match status.verdict() {
        Some(Verdict::Improved) => steps.push(format!("Apply   {apply}")),
        Some(Verdict::Unproven) => steps.push(format!("Apply   {apply} --unproven")),
        _ if status.findings.best.is_some() => {
            steps.push(format!("Best    {} (unproven)", folder.path("best").display()))
        }
        _ => {}
    }
    if matches!(status.state, State::Finished { stop: Stop::Budget, .. }) {
        steps.push(format!("More    raise [budget], then {resume}"));
    }
    follower.present(status, &steps);
    Ok(())
}

fn can_go_on(status: &Status) -> bool {
    status.goal == Goal::Evolve && !matches!(status.state, State::Cancelled)
}
