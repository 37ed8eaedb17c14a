//! A command agent: the user's program, confined, in a fresh folder, with the gateway as its provider.

use std::sync::Arc;
use std::time::Instant;

use evolve_domain::Problem;
use evolve_domain::message::{Errand, Interruption};
use evolve_domain::settings::Command;
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::text::shorten;
use evolve_domain::trajectory::{Actor, ChangedFiles, Ending, Step, Trajectory};
use evolve_files::Workspace;
use evolve_gateway::Record;
use evolve_model::Meter;
use evolve_sandbox::{Exit, Finished, Outage};
use serde_json::Value;

use crate::guest::{Guest, Tried, persist};
use crate::{Agents, Rig, preset, reference};

pub fn find(program: &Command) -> Result<(), Problem> {
    // A program in the agent's own folder is only there during a rollout.
    if program.argv[0].contains('/') && !program.argv[0].starts_with('/') {
        evolve_sandbox::check_confinement(program, &[])
    } else {
        evolve_sandbox::find(program)
    }
}

pub async fn run(
    agents: &Agents,
    rig: &Rig,
    command: &Command,
    errand: &Errand,
    meter: Arc<dyn Meter>,
) -> Result<Trajectory, Interruption> {
    if let Some(agent) = rig.setup.agent.coding_agent(&rig.setup.model) {
        return preset::run(agents, rig, &agent, errand, meter).await;
    }
    let (setup, most_calls) = (&rig.setup, rig.setup.agent.max_calls);
    let guest = Guest { agents, command, setup, meter, most_calls, seed: errand.seed };
    let task = reference::task_messages(errand);
    let attempt = || async {
        let (start, workspace) = (Instant::now(), rig.workspace(&errand.input.files)?);
        let ended = guest.attempt(workspace.path(), |_| stdin(&task)).await?;
        Ok(ended.map(|(finished, record)| Ran::new(finished, record, start, workspace)))
    };
    conclude(&task, errand, attempt).await
}

/// All that a program left behind.
pub struct Ran {
    pub finished: Finished,
    pub record: Record,
    pub changed_files: ChangedFiles,
    pub end_ms: u64,
    /// Why it failed, if it said.
    pub ending: Option<Ending>,
}

impl Ran {
    pub fn new(finished: Finished, record: Record, start: Instant, workspace: Workspace) -> Self {
        let end_ms = start.elapsed().as_millis() as u64;
        let changed_files = tokio::task::block_in_place(move || workspace.changes());
        Self { finished, record, changed_files, end_ms, ending: None }
    }
}

/// The trajectory of the first attempt that meets no outage.
pub async fn conclude<Pending: Future<Output = Tried<Ran>>>(
    task: &[Message],
    errand: &Errand,
    attempt: impl Fn() -> Pending,
) -> Result<Trajectory, Interruption> {
    match persist(attempt).await? {
        Ok(ran) => Ok(trajectory(task, errand, ran)),
        // The original starts, so a patch that names a missing program is at fault itself.
        Err(Outage::LacksProgram(problem)) if errand.is_patched => Ok(Trajectory::new(
            asked(task).collect(),
            String::new(),
            Ending::Crashed,
            Some(problem.message),
        )),
        Err(outage) => Err(outage.into_problem().at("[agent]").into()),
    }
}

/// One message of text as that text, and anything more as Chat Completions messages.
pub fn stdin(task: &[Message]) -> String {
    match task {
        [only] if only.parts.iter().all(|part| matches!(part, Part::Text { .. })) => only.text(),
        turns => Value::from(evolve_model::chat_messages(turns)).to_string(),
    }
}

pub fn asked(task: &[Message]) -> impl Iterator<Item = Step> {
    task.iter().map(|message| Step::instant(Actor::User, message.clone(), 0))
}

fn trajectory(task: &[Message], errand: &Errand, ran: Ran) -> Trajectory {
    let Ran { finished, record, changed_files, end_ms, ending } = ran;
    let printed = finished.stdout.trim();
    let (ending, error) = match &finished.status {
        Exit::Success if !printed.is_empty() => (Ending::Answered, None),
        Exit::Success => (Ending::NoAnswer, Some("printed nothing")),
        Exit::Failed(how) if finished.timed_out => (Ending::TimedOut, Some(how.as_str())),
        Exit::Failed(how) if record.hit_call_limit => (Ending::CallLimit, Some(how.as_str())),
        Exit::Failed(how) => (ending.unwrap_or(Ending::Crashed), Some(how.as_str())),
    };
    let mut note = format!("The agent printed: {}", shorten(printed, 64 << 10));
    if record.calls == 0 {
        tracing::warn!(
            "the agent made no call to the gateway, so no model use of its own is recorded or metered"
        );
        note += "\nIt made no call to the gateway.";
    }
    let closing = Step::instant(Actor::Harness, Message::new(Speaker::Tool, note), end_ms);
    let output = if error.is_none() { reference::answer_in(printed, errand) } else { "" };
    let trajectory = Trajectory::new(
        asked(task).chain(record.steps).chain([closing]).collect(),
        output.to_owned(),
        ending,
        error.map(|how| format!("it {how}\n{}", finished.stderr).trim_end().to_owned()),
    );
    Trajectory { changed_files, dialogue: record.dialogue, ..trajectory }
}
