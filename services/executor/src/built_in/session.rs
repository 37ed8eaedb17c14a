//! One rollout of the built-in agent, from its opening to its trajectory.

use evolve_domain::agent_files::AgentFiles;
use evolve_domain::id::Digest;
use evolve_domain::message::{Errand, Interruption};
use evolve_domain::task::{Message, Part};
use evolve_domain::trajectory::{Actor, Ending, Trajectory};
use evolve_model::{Chat, Meter, Model, Reply, Tool};

use super::Halt;
use super::answer::{self, Ballot, Outcome};
use super::clock::Clock;
use super::kit::Kit;
use super::log::Log;
use super::trace::Trace;
use crate::{Rig, reference};

pub struct Session<'a> {
    pub files: &'a AgentFiles,
    pub rig: &'a Rig,
    pub errand: &'a Errand,
    pub kit: Kit,
    pub log: Log,
    pub trace: Trace,
    pub clock: Clock,
    pub opening: Vec<Message>,
    /// Whether the model has called `fold_memory` since its last turn began.
    pub wants_fold: bool,
    model: Model,
    meter: &'a dyn Meter,
    calls: u32,
}

impl<'a> Session<'a> {
    pub fn new(
        files: &'a AgentFiles,
        rig: &'a Rig,
        errand: &'a Errand,
        model: Model,
        meter: &'a dyn Meter,
        kit: Kit,
    ) -> Self {
        let (log, clock) = (Log::new(kit.secrets(rig)), Clock::start(rig.setup.agent.timeout()));
        Self {
            files,
            rig,
            errand,
            kit,
            log,
            trace: Trace::default(),
            clock,
            opening: Vec::new(),
            wants_fold: false,
            model,
            meter,
            calls: 0,
        }
    }

    pub async fn run(mut self, opening: Vec<(Actor, Message)>) -> Result<Trajectory, Interruption> {
        for (actor, message) in opening {
            self.log.add(actor, message.clone(), 0, None);
            self.opening.push(message);
        }
        let decided = self.decide().await;
        let changed_files = self.kit.put_away().await;
        let Ballot { output, outcome, dialogue } =
            decided.map_err(|cause| self.log.without_secrets(cause))?;
        let trajectory = self.log.close(output, outcome.ending, outcome.error, changed_files);
        Ok(Trajectory { dialogue: Some(dialogue), ..trajectory })
    }

    async fn decide(&mut self) -> Result<Ballot, Interruption> {
        let model = &self.rig.setup.model;
        let one_is_enough = self.is_reference() || model.is_deterministic();
        let votes = if one_is_enough { 1 } else { self.files.rules.votes };
        let mut ballots = Vec::new();
        for _ in 0..votes {
            let mut outcome = match self.attempt().await {
                Ok(outcome) => outcome,
                Err(Halt::Ended(ending, error)) => Outcome::failure(ending, error),
                Err(Halt::Void(interruption)) => return Err(interruption),
            };
            let dialogue = std::mem::take(&mut self.trace).close(&outcome);
            outcome.text = reference::answer_in(&outcome.text, self.errand).to_owned();
            ballots.push(Ballot {
                output: answer::shape(&outcome.text, self.files),
                outcome,
                dialogue,
            });
        }

        let winner = answer::elect(ballots);
        let was_forced = model.local.is_some() && !self.choices().is_empty();
        if votes > 1 || was_forced || winner.output != winner.outcome.text {
            let how =
                if was_forced { "which let the model write nothing but a label, " } else { "" };
            self.log.note(&format!(
                "By the rules in agent.toml, {how}the answer is: {}",
                winner.output
            ));
        }
        Ok(winner)
    }

    async fn attempt(&mut self) -> Result<Outcome, Halt> {
        if let Some(answer) = self.on_start().await? {
            return Ok(Outcome::answer(answer));
        }
        match self.hand_over_control().await? {
            Some(answer) => Ok(Outcome::answer(answer)),
            None => self.take_turns(self.opening.clone()).await,
        }
    }

    fn is_reference(&self) -> bool {
        self.errand.answer.is_some()
    }

    /// The labels that a local model is held to. A reference must be free to reason.
    pub fn choices(&self) -> Vec<String> {
        if self.is_reference() { Vec::new() } else { self.files.rules.choices.clone() }
    }

    pub fn calls_left(&self) -> u32 {
        self.rig.setup.agent.max_calls - self.calls
    }

    pub async fn ask(
        &mut self,
        messages: Vec<Message>,
        tools: Vec<Tool>,
        choices: Vec<String>,
    ) -> Result<Reply, Halt> {
        self.ask_as(Actor::Agent, messages, tools, choices).await
    }

    /// Every model call of the rollout passes through here. The reply is recorded as `actor`'s.
    pub async fn ask_as(
        &mut self,
        actor: Actor,
        messages: Vec<Message>,
        tools: Vec<Tool>,
        choices: Vec<String>,
    ) -> Result<Reply, Halt> {
        self.log.check_size()?;
        let setup = &self.rig.setup;
        if self.calls == setup.agent.max_calls {
            let limit = format!("`max_calls` under [agent] is {}", self.calls);
            return Err(Halt::Ended(Ending::CallLimit, limit));
        }
        let seed = Digest::of(&(self.errand.seed, self.calls)).seed();
        let default_max_tokens = setup.model.default_reply_tokens();
        let chat = Chat { messages, tools, choices, seed, default_max_tokens };
        let shifted = self.shift(&chat);
        let start_ms = self.log.now_ms();
        let asked = self.clock.stop_for(self.model.chat(&shifted, self.meter));
        let mut reply = asked.await.map_err(Halt::Void)?;
        self.calls += 1;
        self.shift_back(&mut reply.message);
        // Some servers give a call no id, and its result needs one.
        for (at, part) in reply.message.parts.iter_mut().enumerate() {
            if let Part::ToolCall { id, .. } = part
                && id.is_empty()
            {
                *id = format!("call_{}_{at}", self.calls);
            }
        }
        self.log.add(actor, reply.message.clone(), start_ms, Some(reply.call.clone()));
        if actor == Actor::Agent {
            self.trace.follow(&chat.messages, &reply.text, &self.log);
        }
        Ok(reply)
    }
}
