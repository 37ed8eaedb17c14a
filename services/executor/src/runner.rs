//! A runner: the user's own evaluation, which both runs the harness and scores it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evolve_domain::Problem;
use evolve_domain::dialogue::Dialogue;
use evolve_domain::harness::Harness;
use evolve_domain::message::{Errand, Interruption};
use evolve_domain::money::Usage;
use evolve_domain::score::{PrintedScore, Score};
use evolve_domain::settings::{Command, RUNNER_COMMAND, RunnerSettings};
use evolve_domain::task::Task;
use evolve_domain::text::printed_json;
use evolve_domain::trajectory::{Actor, Ending, Step, Trajectory};
use evolve_files::{TemporaryFolder, copy_project, failed, replace_harness, write_harness};
use evolve_gateway::Record;
use evolve_model::Meter;
use evolve_sandbox::{Exit, Extras, Finished};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::guest::{Guest, persist};
use crate::{Agents, Rig, command, secrets};

#[derive(Deserialize)]
#[serde(expecting = "an object with a `score`")]
struct Printed {
    #[serde(flatten)]
    score: PrintedScore,
    output: Option<String>,
    trajectory: Option<Value>,
}

pub async fn run(
    agents: &Agents,
    rig: &Rig,
    task: &Task,
    errand: &Errand,
    meter: Arc<dyn Meter>,
) -> Result<Trajectory, Interruption> {
    let runner = rig.setup.runner.as_ref().expect("only a runner is given the whole task");
    let (setup, most_calls, seed) = (&rig.setup, runner.max_calls, errand.seed);
    // Before anything of the project is read.
    agents.models.permissions().allow_command(&runner.command())?;
    let attempt = || async {
        let folders = block_in_place(|| Folders::lay_out(runner, &rig.harness, task))?;
        let command = &folders.command(runner);
        let guest = Guest { agents, command, setup, meter: Arc::clone(&meter), most_calls, seed };
        let ticket = meter.reserve(RUNNER_COMMAND, runner.usd_per_call).await?;
        let name = setup.model.name.as_deref().unwrap_or("agent");
        let stdin = |extras: &Extras| stdin(runner, &folders, task, name, extras);
        let tried = guest.attempt(&folders.project, stdin).await;
        meter.settle(ticket, Some(Usage { usd: runner.usd_per_call, ..Usage::default() })).await;
        block_in_place(|| drop(folders));
        tried
    };
    let (finished, record) =
        persist(attempt).await?.map_err(|outage| outage.into_problem().at("[runner]"))?;
    let trajectory = trajectory(task, &finished, record, errand.is_patched);
    trajectory.map(|told| secrets::without(&secrets::granted(&runner.env), told)).map_err(|what| {
        let hint = match finished.timed_out {
            true => "raise `timeout_seconds` under [runner] above the evaluation's own time limit",
            false => {
                r#"it must print {"score": 0.0 to 1.0} and exit 0, however badly the agent does"#
            }
        };
        let command = runner.command();
        let message =
            format!("the runner `{command}` {what} ({})\n{}", task.place, finished.stderr);
        Problem::new(message.trim_end(), hint).into()
    })
}

/// What one attempt works in.
struct Folders {
    /// A copy of the project, with the candidate in the harness's place.
    project: PathBuf,
    /// The candidate alone.
    harness: PathBuf,
    /// It starts with the task's files.
    scratch: PathBuf,
    _all: TemporaryFolder,
}

impl Folders {
    fn lay_out(runner: &RunnerSettings, candidate: &Harness, task: &Task) -> Result<Self, Problem> {
        let all = TemporaryFolder::create()?;
        let root = fs::canonicalize(all.path()).map_err(failed("find", all.path()))?;
        // A harness that is one skill must keep its folder's name.
        let own = runner.folder.join(
            runner.harness.as_ref().map_or("harness".as_ref(), |place| place.folder.as_path()),
        );
        let harness = root.join("candidate").join(own.file_name().unwrap_or_default());
        let (project, scratch) = (root.join("project"), root.join("scratch"));
        write_harness(&harness, candidate)?;
        write_harness(&scratch, &Harness::new(task.input.files.clone())?)?;
        copy_project(&runner.folder, &project).map_err(|problem| problem.at("[runner]"))?;
        runner.harness.iter().try_for_each(|place| replace_harness(&project, place, candidate))?;
        Ok(Self { project, harness, scratch, _all: all })
    }

    /// A script of the project's runs from the copy, or it would import the original harness.
    fn command(&self, runner: &RunnerSettings) -> Command {
        let mut command = runner.command();
        for word in &mut command.argv {
            let Ok(name) = Path::new(word).strip_prefix(&runner.folder) else { continue };
            let copy = self.project.join(name);
            if fs::canonicalize(&copy).is_ok_and(|real| real.starts_with(&self.project)) {
                *word = copy.display().to_string();
            }
        }
        command
    }
}

fn stdin(
    runner: &RunnerSettings,
    folders: &Folders,
    task: &Task,
    model: &str,
    extras: &Extras,
) -> String {
    let variable =
        |wanted| extras.env.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
    let job = json!({
        "project": runner.folder.to_string_lossy(),
        "harness": folders.harness.to_string_lossy(),
        "scratch": folders.scratch.to_string_lossy(),
        "input": task.input.text(),
        "expected": task.expected,
        "task": task.fields,
        "gateway": {
            "base_url": variable("OPENAI_BASE_URL"),
            "api_key": variable("OPENAI_API_KEY"),
            "model": model,
        },
    });
    job.to_string()
}

/// The error ends a sentence that starts with the command.
fn trajectory(
    task: &Task,
    finished: &Finished,
    record: Record,
    is_patched: bool,
) -> Result<Trajectory, String> {
    let recorded = |steps| command::asked(&task.input.messages).chain::<Vec<_>>(steps).collect();
    if let Exit::Failed(how) = &finished.status {
        let ending = match (record.hit_call_limit, is_patched) {
            // An evaluation takes the gateway's refusal for a provider's error. It is the agent's.
            (true, _) => Ending::CallLimit,
            // It copes with the original, so a patch that breaks it is at fault itself.
            (_, true) if !finished.timed_out => Ending::Crashed,
            _ => return Err(how.clone()),
        };
        let error = Some(format!("the runner {how}\n{}", finished.stderr));
        let trajectory = Trajectory::new(recorded(record.steps), String::new(), ending, error);
        return Ok(Trajectory {
            score: Some(Score::fail(ending.describe())),
            dialogue: record.dialogue,
            ..trajectory
        });
    }
    let printed: Printed =
        printed_json(&finished.stdout).map_err(|why| format!("printed no score: {why}"))?;
    let told = printed.trajectory.as_ref().map(evolve_atif::read).transpose();
    let told = told.map_err(|why| format!("printed a trajectory that is not ATIF: {why}"))?;
    let is_action = |step: &&Step| step.actor == Actor::Agent;
    let (steps, dialogue) = match told.filter(|steps| steps.iter().any(|step| is_action(&step))) {
        Some(steps) => (with_paid_calls(steps, &record), Some(Dialogue::Unbroken)),
        None => (recorded(record.steps), record.dialogue),
    };
    let last_said = || steps.iter().rfind(is_action).map(|step| step.message.text());
    let output = printed.output.or_else(last_said).unwrap_or_default();
    Ok(Trajectory {
        score: Some(printed.score.into()),
        dialogue,
        ..Trajectory::new(steps, output, Ending::Answered, None)
    })
}

/// The gateway's figures are the ones that were paid. Calls beyond the agent's steps, such as a
/// grader's, go to its last.
fn with_paid_calls(mut steps: Vec<Step>, record: &Record) -> Vec<Step> {
    steps.iter_mut().for_each(|step| step.call = None);
    let mut paid = record.steps.iter().filter_map(|step| step.call.clone());
    for step in steps.iter_mut().filter(|step| step.actor == Actor::Agent) {
        step.call = paid.next();
    }
    if let Some(last) = steps.iter_mut().rev().find_map(|step| step.call.as_mut()) {
        last.usage = paid.map(|call| call.usage).chain([last.usage]).sum();
    }
    steps
}
