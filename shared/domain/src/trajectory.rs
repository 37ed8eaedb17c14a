//! The record of a rollout.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dialogue::Dialogue;
use crate::expense::Timing;
use crate::harness::{File, FilePath};
use crate::money::Usage;
use crate::score::Score;
use crate::task::{Message, Part, Speaker};
use crate::text::shorten;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// The harness itself: instructions, retrieved examples, rules applied to the answer.
    Harness,
    /// The task, or a simulated user.
    User,
    Agent,
    Tool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub actor: Actor,
    pub message: Message,
    /// Milliseconds from the start of the rollout. Steps may overlap.
    pub start_ms: u64,
    pub end_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<ModelCall>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelCall {
    /// The version that answered, as the provider names it.
    pub model: String,
    pub usage: Usage,
}

/// How a rollout ended. Each is the agent's own doing and is scored; an outage is not among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Answered,
    /// The reply reached the output limit.
    CutOff,
    NoAnswer,
    ContextOverflow,
    /// The model or a content filter declined.
    Refused,
    Crashed,
    TimedOut,
    /// The agent asked for more model calls than a rollout may have.
    CallLimit,
}

impl Ending {
    /// Whether the agent got as far as giving an answer, right or wrong.
    pub fn gave_an_answer(self) -> bool {
        matches!(self, Self::Answered | Self::CutOff)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Answered => "the agent answered",
            Self::CutOff => "the reply was cut off at the output limit",
            Self::NoAnswer => "the agent gave no answer",
            Self::ContextOverflow => "the prompt did not fit the model's context",
            Self::Crashed => "the agent crashed",
            Self::TimedOut => "the agent ran out of time",
            Self::CallLimit => "the agent used up its model calls",
            Self::Refused => "the model or a content filter refused",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trajectory {
    pub steps: Vec<Step>,
    /// The answer that is scored.
    pub output: String,
    pub ending: Ending,
    /// What the provider or the harness said of an ending without an answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "ChangedFiles::is_empty")]
    pub changed_files: ChangedFiles,
    /// The names and arguments of the calls that were carried out, where a hook changed or blocked some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub performed: Option<Vec<(String, String)>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialogue: Option<Dialogue>,
    /// A runner's own score for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<Score>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
}

/// How the agent left its folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFiles {
    /// `None` marks a deleted file.
    pub kept: BTreeMap<FilePath, Option<File>>,
    /// Whether it changed more than a trajectory keeps.
    pub is_partial: bool,
}

impl ChangedFiles {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each file's name and text, in about `limit` bytes.
    pub fn describe(&self, limit: usize) -> String {
        const MOST_SHOWN: usize = 40;
        let each = limit / self.kept.len().clamp(1, MOST_SHOWN);
        let shown = self.kept.iter().take(MOST_SHOWN).map(|(path, file)| match file {
            None => format!("[deleted {path}]"),
            Some(file) => match file.text() {
                Some(text) => format!("[wrote {path}]\n{}", shorten(text, each)),
                None => format!("[wrote {path}: {} bytes, not text]", file.bytes.len()),
            },
        });
        let has_more = self.is_partial || self.kept.len() > MOST_SHOWN;
        let more = has_more.then(|| "[and more files, which are not shown]".to_owned());
        shown.chain(more).collect::<Vec<_>>().join("\n")
    }
}

impl Trajectory {
    pub fn new(steps: Vec<Step>, output: String, ending: Ending, error: Option<String>) -> Self {
        Self {
            steps,
            output,
            ending,
            error,
            changed_files: ChangedFiles::default(),
            performed: None,
            dialogue: None,
            score: None,
            timing: None,
        }
    }

    /// Puts a step before the others, whose places the dialogue has.
    pub fn open_with(&mut self, step: Step) {
        self.steps.insert(0, step);
        if let Some(Dialogue::Traced { prompt, completion }) = &mut self.dialogue {
            prompt.iter_mut().chain(completion).for_each(|place| *place += 1);
        }
    }

    /// The name and the raw arguments of each tool call that the agent made, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = (&str, &str)> {
        let asked =
            self.actions().flat_map(|(_, step)| &step.message.parts).filter_map(
                |part| match part {
                    Part::ToolCall { name, arguments, .. } if self.performed.is_none() => {
                        Some((name.as_str(), arguments.as_str()))
                    }
                    _ => None,
                },
            );
        asked.chain(
            self.performed
                .iter()
                .flatten()
                .map(|(name, arguments)| (name.as_str(), arguments.as_str())),
        )
    }

    pub fn has_acted(&self) -> bool {
        self.ending != Ending::Crashed
            && (self.tool_calls().next().is_some() || !self.changed_files.is_empty())
    }

    /// The system messages that the harness sent.
    pub fn instructions(&self) -> String {
        let texts =
            self.steps.iter().filter(|step| step.is_instructions()).map(|step| step.message.text());
        texts.collect::<Vec<_>>().join("\n\n")
    }

    /// The same run without the text of its system messages, for a reader who has the harness.
    pub fn without_instructions(&self) -> Self {
        let mut brief = self.clone();
        for step in brief.steps.iter_mut().filter(|step| step.is_instructions()) {
            step.message = Message::new(Speaker::System, "(the harness's instructions)");
        }
        brief
    }

    pub fn usage(&self) -> Usage {
        self.steps.iter().filter_map(|step| Some(step.call.as_ref()?.usage)).sum()
    }

    /// The agent's own steps, with their places among all the steps.
    pub fn actions(&self) -> impl Iterator<Item = (usize, &Step)> {
        self.steps.iter().enumerate().filter(|(_, step)| step.actor == Actor::Agent)
    }

    /// The first step at which this run acts otherwise than `reference`.
    pub fn first_divergence(&self, reference: &Self) -> Option<usize> {
        // By their text, since no two runs give a tool call the same id.
        let mut theirs = reference.actions().map(|(_, step)| step.message.text());
        self.actions()
            .find(|(_, step)| theirs.next() != Some(step.message.text()))
            .map(|(at, _)| at)
    }

    /// The steps as numbered text of about `limit` bytes. The end, and the steps around `focus`,
    /// are the last to be left out.
    pub fn transcript(&self, limit: usize, focus: Option<usize>) -> String {
        const LEAST_BYTES_A_STEP: usize = 400;
        let last = self.steps.len().saturating_sub(1);
        let mut shown: Vec<usize> = (0..self.steps.len()).collect();
        shown.sort_by_key(|&at| at.abs_diff(focus.unwrap_or(0)).min(last - at));
        shown.truncate((limit / LEAST_BYTES_A_STEP).max(3));

        // Short steps hand what they do not need to the long ones.
        let mut texts: Vec<_> =
            shown.iter().map(|&at| (at, self.steps[at].message.text())).collect();
        texts.sort_by_key(|(_, text)| text.len());
        let (mut left, count) = (limit, texts.len());
        for (done, (_, text)) in texts.iter_mut().enumerate() {
            *text = shorten(text, left / (count - done)).into_owned();
            left = left.saturating_sub(text.len());
        }
        texts.sort();

        let mut lines = Vec::new();
        let mut next = 0;
        for (at, text) in texts {
            if at > next {
                lines.push(format!("[{} steps left out]", at - next));
            }
            lines.push(format!("[step {}: {}]\n{text}", at + 1, self.steps[at].label()));
            next = at + 1;
        }
        if !self.changed_files.is_empty() {
            lines.push(self.changed_files.describe(limit / 4));
        }
        if self.ending != Ending::Answered {
            let detail = self.error.as_ref().map(|e| format!(": {e}")).unwrap_or_default();
            lines.push(format!("[{}{detail}]", self.ending.describe()));
        }
        lines.join("\n")
    }
}

impl Step {
    /// A step that takes no time and calls no model.
    pub fn instant(actor: Actor, message: Message, at_ms: u64) -> Self {
        Self { actor, message, start_ms: at_ms, end_ms: at_ms, call: None }
    }

    pub fn is_instructions(&self) -> bool {
        self.actor == Actor::Harness && self.message.speaker == Speaker::System
    }

    /// What the harness did, for whoever reads the trajectory.
    pub fn is_note(&self) -> bool {
        self.actor == Actor::Harness && self.message.speaker == Speaker::Tool
    }

    pub fn label(&self) -> &'static str {
        match self.actor {
            Actor::Harness => match self.message.speaker {
                Speaker::System => "system message",
                Speaker::User => "user message added by the harness",
                Speaker::Assistant => "assistant message added by the harness",
                Speaker::Tool => "note from the harness",
            },
            Actor::User => "task",
            Actor::Agent => "agent",
            Actor::Tool => "tool",
        }
    }
}
