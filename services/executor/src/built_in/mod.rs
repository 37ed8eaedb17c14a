//! The built-in agent: instructions, the nearest examples, the task, then rules for the answer.

mod answer;
mod memory;

use std::time::Instant;

use evolve_domain::Problem;
use evolve_domain::agent_files::AgentFiles;
use evolve_domain::harness::Harness;
use evolve_domain::id::Digest;
use evolve_domain::message::{Errand, Interruption};
use evolve_domain::settings::AGENT;
use evolve_domain::task::{Message, Speaker};
use evolve_domain::trajectory::{Actor, Ending, Step, Trajectory};
use evolve_model::{Chat, Meter, Models};

use self::memory::Memory;
use crate::{Rig, reference};

pub struct BuiltInAgent {
    files: AgentFiles,
    memory: Memory,
}

impl BuiltInAgent {
    pub fn load(harness: &Harness) -> Result<Self, Problem> {
        let mut files = AgentFiles::read(harness)?;
        let memory = Memory::new(std::mem::take(&mut files.examples));
        Ok(Self { files, memory })
    }

    /// Starts its tools and loads its code, as a rollout would.
    pub async fn find_fault(
        &self,
        _rig: &Rig,
        _models: &Models,
    ) -> Result<Option<Problem>, Interruption> {
        Ok(None)
    }

    pub async fn run(
        &self,
        rig: &Rig,
        errand: &Errand,
        models: &Models,
        meter: &dyn Meter,
    ) -> Result<Trajectory, Interruption> {
        let model = models.connect(AGENT, &rig.setup.model).await?;
        let start = Instant::now();
        let now = || start.elapsed().as_millis() as u64;
        let mut steps = self.opening(errand);
        // A reference must be free to reason, and one is enough.
        let is_reference = errand.answer.is_some();
        let mut chat = Chat {
            messages: steps.iter().map(|step| step.message.clone()).collect(),
            choices: if is_reference { Vec::new() } else { self.files.rules.choices.clone() },
            tools: Vec::new(),
            seed: 0,
            default_max_tokens: rig.setup.model.default_reply_tokens(),
        };
        let votes = if is_reference || rig.setup.model.is_deterministic() {
            1
        } else {
            self.files.rules.votes
        };

        let mut ballots = Vec::new();
        for vote in 0..votes {
            chat.seed = Digest::of(&(errand.seed, vote)).seed();
            let start_ms = now();
            let reply = model.chat(&chat, meter).await?;
            let said = reference::answer_in(&reply.text, errand);
            ballots.push(Ballot {
                output: answer::shape(said, &self.files),
                shaped_from: said.to_owned(),
                ending: reply.ending,
                error: reply.error,
            });
            let (message, call) = (reply.message, Some(reply.call));
            steps.push(Step { actor: Actor::Agent, message, start_ms, end_ms: now(), call });
        }

        let Ballot { output, shaped_from, ending, error } = elect(ballots);
        let was_forced = rig.setup.model.local.is_some() && !chat.choices.is_empty();
        if votes > 1 || was_forced || output != shaped_from {
            let how =
                if was_forced { "which let the model write nothing but a label, " } else { "" };
            let note = format!("By the rules in agent.toml, {how}the answer is: {output}");
            steps.push(Step::instant(Actor::Harness, Message::new(Speaker::Tool, note), now()));
        }
        Ok(Trajectory::new(steps, output, ending, error))
    }

    /// All that the model is sent.
    fn opening(&self, errand: &Errand) -> Vec<Step> {
        let from_harness =
            |speaker, text: &str| Step::instant(Actor::Harness, Message::new(speaker, text), 0);
        let mut steps = vec![from_harness(Speaker::System, &self.files.instructions)];
        let examples = self.memory.nearest(&errand.input, errand.unit, self.files.rules.examples);
        // The nearest comes last, where a model heeds it most.
        for example in examples.into_iter().rev() {
            steps.push(from_harness(Speaker::User, &example.input));
            steps.push(from_harness(Speaker::Assistant, &example.output));
        }
        let task = reference::task_messages(errand);
        steps.extend(task.into_iter().map(|message| Step::instant(Actor::User, message, 0)));
        steps
    }
}

struct Ballot {
    output: String,
    shaped_from: String,
    ending: Ending,
    error: Option<String>,
}

/// The commonest answer, and of those the first.
fn elect(mut ballots: Vec<Ballot>) -> Ballot {
    let support = |ballot: &Ballot| {
        let same = |other: &&Ballot| {
            other.ending.gave_an_answer() && other.output.trim() == ballot.output.trim()
        };
        ballots.iter().filter(same).count()
    };
    let winner = (0..ballots.len()).rev().max_by_key(|&index| support(&ballots[index]));
    ballots.swap_remove(winner.expect("there is at least one vote"))
}
