//! `check`, `eval` and `compare`: runs that measure, and search for nothing.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use evolve_domain::Problem;
use evolve_domain::goal::{Goal, Measurement, Sample};
use evolve_domain::harness::{File, Harness};
use evolve_domain::run::{State, Status, Submission};
use evolve_domain::task::Split;
use evolve_domain::verdict::Verdict;
use url::Url;

use crate::args::{Place, WhichProject};
use crate::backend::Backend;
use crate::follower::Follower;
use crate::project::{Project, Reader};
use crate::terminal;

const NOT_PROVED_BETTER: u8 = 3;
const PROVED_WORSE: u8 = 4;

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    which: WhichProject,
    /// How many tasks the baseline is measured on, twice each
    #[arg(long, value_name = "N", default_value = "20")]
    limit: NonZeroUsize,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct EvalArgs {
    /// A harness's folder, or a project's for the harness that it names [default: the project's]
    harness: Option<PathBuf>,
    /// Run every task again, even where a stored rollout would do
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct CompareArgs {
    /// The folder of the harness to beat
    a: PathBuf,
    /// The folder of the one that should beat it
    b: PathBuf,
    /// Exit with 0 unless B is proved worse. Without this, 0 means that B is proved better
    #[arg(long)]
    allow_tie: bool,
    /// Compare on each of these models, by their names under [models]. The exit status is then for all of them
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    models: Vec<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub(super) struct Common {
    /// Using `test` counts as an opening of it, and raises the bar for later verdicts
    /// [default: validation, or train if there is none]
    #[arg(long, value_enum)]
    split: Option<SplitName>,
    /// How often each task is run
    #[arg(long, value_name = "N", default_value = "1")]
    repeats: NonZeroU32,
    /// Use a seeded sample of so many tasks
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SplitName {
    Train,
    Validation,
    Test,
}

pub async fn check(args: CheckArgs) -> Result<(), Problem> {
    let aim = |submission: &mut Submission, _: &Reader| {
        terminal::note(
            "note: each rollout runs the agent for real, and a run repeats every task many times. \
            Whatever the agent sends, writes or buys outside its own folder happens again each time",
        );
        let decoy =
            (!submission.settings.agent_is_built_in()).then(|| decoy(submission)).transpose()?;
        let sample = Sample {
            split: usual_split(submission),
            most_tasks: Some(args.limit.get()),
            repeats: 2,
        };
        submission.goal = Goal::Check { sample, decoy: decoy.as_ref().map(Harness::id) };
        submission.attachments.extend(decoy);
        Ok(())
    };
    measure(&args.which.project(), args.which.place.server.as_ref(), [None, None], args.json, aim)
        .await
        .map(drop)
}

pub async fn eval(args: EvalArgs) -> Result<(), Problem> {
    let Common { place, json, .. } = &args.common;
    let as_project = args.harness.as_deref().filter(|path| Project::is_at(path));
    let project = Project::at(as_project.unwrap_or(&place.project));
    if let Some(path) = as_project {
        terminal::note(&format!(
            "note: {} is a project, so its own settings and tasks are used",
            path.display()
        ));
    }
    let aim = |submission: &mut Submission, _: &Reader| {
        submission.goal = Goal::Eval { sample: args.common.sample(submission), fresh: args.fresh };
        Ok(())
    };
    let harness = args.harness.as_deref().filter(|_| as_project.is_none());
    measure(&project, place.server.as_ref(), [harness, None], *json, aim).await.map(drop)
}

pub async fn compare(args: CompareArgs) -> Result<ExitCode, Problem> {
    let Common { place, json, .. } = &args.common;
    let aim = |submission: &mut Submission, reader: &Reader| {
        let rival = reader.harness(&args.b)?;
        let (sample, models) = (args.common.sample(submission), args.models.clone());
        submission.goal = match models.is_empty() {
            true => Goal::Compare { sample, rival: rival.id() },
            false => Goal::Transfer { sample, rival: rival.id(), models },
        };
        submission.attachments.push(rival);
        Ok(())
    };
    let status = measure(
        &Project::at(&place.project),
        place.server.as_ref(),
        [Some(&args.a), Some(&args.b)],
        *json,
        aim,
    )
    .await?;
    Ok(exit_code(&status, args.allow_tie))
}

/// Only a comparison has an exit status of its own.
pub fn exit_code(status: &Status, allow_tie: bool) -> ExitCode {
    let results = match &status.state {
        State::Measured { result: Measurement::Compare { result, .. } } => vec![result],
        State::Measured { result: Measurement::Transfer { models, .. } } => {
            models.iter().map(|row| &row.result).collect()
        }
        _ => return ExitCode::SUCCESS,
    };
    if results.iter().any(|result| result.is_proved_worse()) {
        PROVED_WORSE.into()
    } else if allow_tie
        || results.iter().all(|result| result.conclusion.verdict == Verdict::Improved)
    {
        ExitCode::SUCCESS
    } else {
        NOT_PROVED_BETTER.into()
    }
}

/// `aim` turns the run that would evolve `harness` into the measurement.
async fn measure(
    project: &Project,
    server: Option<&Url>,
    [harness, rival]: [Option<&Path>; 2],
    json: bool,
    aim: impl FnOnce(&mut Submission, &Reader) -> Result<(), Problem>,
) -> Result<Status, Problem> {
    let config = project.config()?;
    let work = async |backend: &Backend| {
        let mut reader = Reader::new(project, &config, server.is_none());
        reader.rival = rival.map(Path::to_owned);
        let mut submission = reader.submission(harness.unwrap_or(&config.harness))?;
        aim(&mut submission, &reader)?;
        let mut follower = Follower::new(backend, project, server, json);
        let status = follower.submit(submission).await?;
        let next = match status.goal {
            Goal::Check { .. } => format!("Next    harness-evolve run{}", follower.flags()),
            _ => format!("Traces  {} --out DIR", follower.command("export", &status)),
        };
        follower.present(&status, &[next]);
        Ok(status)
    };
    Backend::to_work(project, server).await?.with(work).await
}

impl Common {
    pub fn sample(&self, submission: &Submission) -> Sample {
        let split = self.split.map_or(usual_split(submission), |name| Split::ALL[name as usize]);
        Sample { split, most_tasks: self.limit.map(NonZeroUsize::get), repeats: self.repeats.get() }
    }
}

fn usual_split(submission: &Submission) -> Split {
    if submission.tasks.validation.is_empty() { Split::Train } else { Split::Validation }
}

/// The harness with each text replaced. A first line that names an interpreter stays, since a
/// program that cannot start is taken for an outage.
fn decoy(submission: &Submission) -> Result<Harness, Problem> {
    let replace = |file: &File| match file.text() {
        Some(text) => {
            let interpreter =
                text.split_inclusive('\n').next().filter(|line| line.starts_with("#!"));
            let text = format!(
                "{}This text stands in for the file's own.\n",
                interpreter.unwrap_or_default()
            );
            File { mode: file.mode, ..File::from_text(text) }
        }
        None => file.clone(),
    };
    Harness::new(
        submission
            .harness
            .files()
            .iter()
            .map(|(path, file)| (path.clone(), replace(file)))
            .collect(),
    )
}
