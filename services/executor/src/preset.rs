//! Claude Code or Codex as the agent: through the gateway, or on the user's login.

use std::sync::Arc;
use std::time::Instant;

use evolve_domain::Problem;
use evolve_domain::dialogue::Dialogue;
use evolve_domain::harness::{FilePath, Files, Harness};
use evolve_domain::message::{Errand, Interruption};
use evolve_domain::settings::{CodingAgent, Preset};
use evolve_domain::task::{Message, Part, Speaker};
use evolve_domain::trajectory::{Actor, Ending, ModelCall, Step, Trajectory};
use evolve_gateway::Record;
use evolve_model::Meter;
use evolve_model::coding_agent::{self, Launch, Transcript, Work};
use evolve_sandbox::{Exit, Finished, Outage};

use crate::command::{self, Ran};
use crate::guest::{Guest, Tried};
use crate::{Agents, Rig, reference};

pub async fn run(
    agents: &Agents,
    rig: &Rig,
    agent: &CodingAgent,
    errand: &Errand,
    meter: Arc<dyn Meter>,
) -> Result<Trajectory, Interruption> {
    agents.models.permissions().allow_coding_agent(agent)?;
    let task = reference::task_messages(errand);
    if task.iter().flat_map(|turn| &turn.parts).any(|part| matches!(part, Part::Image { .. })) {
        return Err(Problem::new(
            format!(
                "[agent]: {} gets its task as text, and this one holds an image",
                agent.preset.title()
            ),
            "give the image as one of the task's files, and name it in the input",
        )
        .into());
    }
    let mut files = as_a_skill(agent.preset, &rig.harness);
    files.extend(errand.input.files.clone());
    let rollout = Rollout { rig, agent, files, prompt: command::stdin(&task), meter };
    let attempt = || async {
        match agent.uses_login {
            true => rollout.on_login().await,
            false => rollout.through_gateway(agents, errand.seed).await,
        }
    };
    command::conclude(&task, errand, attempt).await
}

struct Rollout<'a> {
    rig: &'a Rig,
    agent: &'a CodingAgent,
    files: Files,
    prompt: String,
    meter: Arc<dyn Meter>,
}

impl Rollout<'_> {
    async fn through_gateway(&self, agents: &Agents, seed: u64) -> Tried<Ran> {
        let origin = agents.gateway().await?.origin();
        let Launch { command, extras } =
            Launch::new(self.agent, Work::Task { gateway: Some(&origin) });
        let (setup, most_calls) = (&self.rig.setup, self.rig.setup.agent.max_calls);
        let meter = Arc::clone(&self.meter);
        let guest = Guest { agents, command: &command, setup, meter, most_calls, seed };
        let (start, workspace) = (Instant::now(), self.rig.workspace(&self.files)?);
        let ended = guest.attempt_with(extras, workspace.path(), |_| self.prompt.clone()).await?;
        Ok(ended.and_then(|(finished, record)| {
            let transcript = Transcript::read(self.agent.preset, &finished.stdout);
            self.read(Ran::new(finished, record, start, workspace), transcript)
        }))
    }

    async fn on_login(&self) -> Tried<Ran> {
        let (start, model) = (Instant::now(), &self.rig.setup.model);
        let (work, prepare) = (Work::Task { gateway: None }, || self.rig.workspace(&self.files));
        let terms = (self.rig.setup.account.as_str(), model.usd_per_call.unwrap_or_default());
        let called =
            coding_agent::call(self.agent, work, &self.prompt, prepare, terms, &*self.meter);
        let (session, workspace, usage) = called.await?;

        let mut ran = Ran::new(session.finished.clone(), Record::default(), start, workspace);
        let changed = &mut ran.changed_files;
        let count = changed.kept.len();
        changed
            .kept
            .retain(|_, file| !file.as_ref().is_some_and(|file| session.is_exposed_by(file)));
        changed.is_partial |= changed.kept.len() < count;

        let transcript = session.transcript;
        let version = transcript.model.clone().or_else(|| model.name.clone());
        let model = version.unwrap_or_else(|| self.agent.preset.title().to_owned());
        ran.record = record(&transcript, ModelCall { model, usage }, ran.end_ms);
        Ok(self.read(ran, transcript))
    }

    /// Puts its final message in the place of the events that it printed.
    fn read(&self, mut ran: Ran, transcript: Transcript) -> Result<Ran, Outage> {
        let Finished { status, stderr, stdout, timed_out } = &mut ran.finished;
        if let (Exit::Failed(how), false) = (&status, transcript.has_events || *timed_out) {
            return Err(Outage::LacksProgram(Problem::new(
                format!("{} {how} before it began\n{stderr}", self.agent.preset.title()).trim_end(),
                "check `args` and its settings in the harness, and that it is up to date",
            )));
        }
        *stdout = transcript.answer;
        if let Some(words) = transcript.error {
            *stderr = words;
        }
        ran.ending = transcript.ending.filter(|ending| *ending != Ending::Crashed);
        Ok(ran)
    }
}

/// The events carry no times, and the whole session is one call, which its last reply carries.
fn record(transcript: &Transcript, call: ModelCall, end_ms: u64) -> Record {
    let step = |message: &Message| {
        let actor = match message.speaker {
            Speaker::Assistant => Actor::Agent,
            Speaker::Tool => Actor::Tool,
            Speaker::System | Speaker::User => Actor::Harness,
        };
        Step { actor, message: message.clone(), start_ms: 0, end_ms, call: None }
    };
    let mut steps: Vec<_> = transcript.messages.iter().map(step).collect();
    if !steps.iter().any(|step| step.actor == Actor::Agent) {
        steps.push(step(&Message::new(Speaker::Assistant, &transcript.answer)));
    }
    if let Some(last) = steps.iter_mut().rfind(|step| step.actor == Actor::Agent) {
        last.call = Some(call);
    }
    Record { steps, dialogue: Some(Dialogue::Retold), calls: 1, ..Record::default() }
}

/// A harness that is one skill's folder, where the program looks for skills. Otherwise nothing.
fn as_a_skill(preset: Preset, harness: &Harness) -> Files {
    let Some(skill) = harness.text("SKILL.md") else { return Files::new() };
    let front_matter = skill.lines().skip(1).take_while(|line| line.trim_end() != "---");
    let name = front_matter
        .filter_map(|line| line.strip_prefix("name:"))
        .map(|name| name.trim().trim_matches(['"', '\'']))
        .find(|name| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        });
    let folder = format!("{}/{}", preset.skills(), name.unwrap_or("skill"));
    let moved = |(path, file): (&FilePath, &_)| {
        Some((FilePath::try_from(format!("{folder}/{path}")).ok()?, Clone::clone(file)))
    };
    harness.files().iter().filter_map(moved).collect()
}
