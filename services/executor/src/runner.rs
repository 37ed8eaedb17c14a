//! A runner: the user's own evaluation, which both runs the harness and scores it.

use std::sync::Arc;

use evolve_domain::Problem;
use evolve_domain::message::{Errand, Interruption};
use evolve_domain::money::Usage;
use evolve_domain::score::PrintedScore;
use evolve_domain::settings::RUNNER_COMMAND;
use evolve_domain::task::Task;
use evolve_domain::text::printed_json;
use evolve_domain::trajectory::{Actor, Ending, Trajectory};
use evolve_files::{TemporaryFolder, write_harness};
use evolve_gateway::Record;
use evolve_model::Meter;
use evolve_sandbox::{Exit, Extras, Finished};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::guest::{Guest, persist};
use crate::{Agents, Rig, command};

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
    let (command, model) = (&runner.command(), &rig.setup.model);
    let guest =
        Guest { agents, command, model, meter, most_calls: runner.max_calls, seed: errand.seed };
    let attempt = || async {
        let ticket = guest.meter.reserve(RUNNER_COMMAND, runner.usd_per_call).await?;
        let tried = async {
            let folder = TemporaryFolder::create()?;
            let (harness, scratch) = (folder.path().join("harness"), folder.path().join("scratch"));
            write_harness(&harness, &rig.harness)?;
            let files = evolve_domain::harness::Harness::new(task.input.files.clone())?;
            write_harness(&scratch, &files)?;
            let stdin = |extras: &Extras| {
                let variable = |wanted| {
                    extras.env.iter().find(|(name, _)| name == wanted).map(|(_, value)| value)
                };
                json!({
                    "harness": harness.to_string_lossy(),
                    "scratch": scratch.to_string_lossy(),
                    "input": task.input.text(),
                    "expected": task.expected,
                    "task": task.fields,
                    "gateway": {
                        "base_url": variable("OPENAI_BASE_URL"),
                        "api_key": variable("OPENAI_API_KEY"),
                        "model": model.name.as_deref().unwrap_or("agent"),
                    },
                })
                .to_string()
            };
            guest.attempt(&runner.folder, stdin).await
        };
        let tried = tried.await;
        guest
            .meter
            .settle(ticket, Some(Usage { usd: runner.usd_per_call, ..Usage::default() }))
            .await;
        tried
    };
    let (finished, record) =
        persist(attempt).await?.map_err(|outage| outage.into_problem().at("[runner]"))?;
    trajectory(task, &finished, record).map_err(|what| {
        let hint =
            r#"it must print {"score": 0.0 to 1.0} and exit 0, however badly the agent does"#;
        let message =
            format!("the runner `{command}` {what} ({})\n{}", task.place, finished.stderr);
        Problem::new(message, hint).into()
    })
}

/// The error ends a sentence that starts with the command.
fn trajectory(task: &Task, finished: &Finished, record: Record) -> Result<Trajectory, String> {
    if let Exit::Failed(how) = &finished.status {
        return Err(how.clone());
    }
    let printed: Printed =
        printed_json(&finished.stdout).map_err(|why| format!("printed no score: {why}"))?;
    let told = printed.trajectory.as_ref().map(evolve_atif::read).transpose();
    let told = told.map_err(|why| format!("printed a trajectory that is not ATIF: {why}"))?;
    let steps = match told {
        Some(mut steps) if !steps.is_empty() => {
            // The gateway's figures are the ones that were paid.
            steps.iter_mut().for_each(|step| step.call = None);
            let paid = record.steps.iter().filter_map(|step| step.call.clone());
            let mut actions: Vec<_> =
                steps.iter_mut().filter(|step| step.actor == Actor::Agent).collect();
            for (index, mut call) in paid.enumerate() {
                let last = actions.len().saturating_sub(1);
                if let Some(step) = actions.get_mut(index.min(last)) {
                    call.usage =
                        step.call.iter().map(|earlier| earlier.usage).chain([call.usage]).sum();
                    step.call = Some(call);
                }
            }
            steps
        }
        _ => command::asked(&task.input.messages).chain(record.steps).collect(),
    };
    let last_said =
        || steps.iter().rfind(|step| step.actor == Actor::Agent).map(|step| step.message.text());
    let output = printed.output.or_else(last_said).unwrap_or_default();
    Ok(Trajectory {
        score: Some(printed.score.into()),
        ..Trajectory::new(steps, output, Ending::Answered, None)
    })
}
