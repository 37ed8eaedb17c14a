//! First-signal labels (arXiv 2610.11655): whether a rollout failed in how it went about its task,
//! which a harness can fix, or in what it came up with.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diagnosis::Symptom;
use crate::settings::{ScorerKind, ScorerSettings};
use crate::task::{Part, Task};
use crate::text::{find_json, labels_chosen};
use crate::tool_error;
use crate::trajectory::{Actor, Ending, Step, Trajectory};

const MANY_BLOCKED_CALLS: usize = 3;
const REPEATS: usize = 3;

/// Such as `ORD-1234` or `CA1831`. A bare number may have been worked out, so it is no claim.
static IDENTIFIER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\b[A-Za-z]+[-_]?[0-9]{3,}[A-Za-z0-9]*").unwrap());

/// A fault of process, in the order in which they are looked for.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    UnbackedClaim,
    BlockedCalls,
    RepeatedCall,
    StepLimit,
}

impl Signal {
    /// The first that fires on a failed rollout. With none, the fault is in its answer.
    pub fn first(trajectory: &Trajectory) -> Option<Self> {
        let results: Vec<_> = tool_results(trajectory).collect();
        let blocked = results.iter().filter(|text| tool_error::is_refusal(text)).count();
        if !results.is_empty() && has_unbacked_claim(trajectory) {
            Some(Self::UnbackedClaim)
        } else if blocked >= MANY_BLOCKED_CALLS && 2 * blocked >= results.len() {
            Some(Self::BlockedCalls)
        } else if repeats_a_call(trajectory) {
            Some(Self::RepeatedCall)
        } else {
            (trajectory.ending == Ending::CallLimit).then_some(Self::StepLimit)
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::UnbackedClaim => "the answer names something that no tool or message gave",
            Self::BlockedCalls => "many of the agent's tool calls were blocked or failed",
            Self::RepeatedCall => "the agent made the same tool call three times",
            Self::StepLimit => "the agent reached its limit of steps",
        }
    }
}

fn tool_results(trajectory: &Trajectory) -> impl Iterator<Item = &str> {
    let steps = trajectory.steps.iter().filter(|step| step.actor == Actor::Tool);
    steps.flat_map(|step| &step.message.parts).filter_map(|part| match part {
        Part::ToolResult { text, .. } => Some(text.as_str()),
        _ => None,
    })
}

fn has_unbacked_claim(trajectory: &Trajectory) -> bool {
    let is_written = |step: &Step| step.actor == Actor::Agent || step.call.is_some();
    // The harness's notes repeat the agent's own answer.
    let steps = || trajectory.steps.iter().filter(|step| !step.is_note());
    // What an image shows cannot be checked.
    let mut given = steps().filter(|step| !is_written(step)).flat_map(|step| &step.message.parts);
    if given.any(|part| matches!(part, Part::Image { .. })) {
        return false;
    }
    let plain = |text: &str| text.to_lowercase().replace(['-', '_', ' '], "");
    let texts: Vec<_> = steps().map(|step| (step, plain(&step.message.text()))).collect();
    let is_backed = |claim: &str| {
        let naming = || texts.iter().filter(|(_, text)| text.contains(claim)).map(|it| it.0);
        // Once the model has written it, the harness may only be handing it back, as a fold does.
        naming().next().is_some_and(|first| !is_written(first))
            || naming().any(|step| matches!(step.actor, Actor::User | Actor::Tool))
    };
    IDENTIFIER.find_iter(&trajectory.output).any(|claim| !is_backed(&plain(claim.as_str())))
}

/// Three times in a row, or to the same result. Tests that are rerun between edits are no loop.
fn repeats_a_call(trajectory: &Trajectory) -> bool {
    let (mut asked, mut alike) = (HashMap::new(), HashMap::new());
    let (mut last, mut in_a_row) = (None, 0);
    for step in &trajectory.steps {
        let calls = |part: &Part| matches!(part, Part::ToolCall { .. });
        if step.actor == Actor::Agent && !step.message.parts.iter().any(calls) {
            // It has answered, and what follows is another vote or turn.
            alike.clear();
            last = None;
        }
        for part in &step.message.parts {
            let times = match part {
                Part::ToolCall { id, name, arguments } if step.actor == Actor::Agent => {
                    let parsed = serde_json::from_str::<Value>(arguments);
                    let call = (name, parsed.map_or(arguments.clone(), |it| it.to_string()));
                    in_a_row = if last.as_ref() == Some(&call) { in_a_row + 1 } else { 1 };
                    asked.insert(id, call.clone());
                    last = Some(call);
                    in_a_row
                }
                Part::ToolResult { id, text } => asked.remove(id).map_or(0, |call| {
                    *alike.entry((call, text)).and_modify(|times| *times += 1).or_insert(1)
                }),
                _ => 0,
            };
            if times >= REPEATS {
                return true;
            }
        }
    }
    false
}

/// The failures that a run's best harness has left, by kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remainder {
    /// Whether they are of test tasks, and not of train tasks.
    pub is_held_out: bool,
    /// Whether there may be more than were read.
    pub is_a_sample: bool,
    pub process: BTreeMap<Signal, usize>,
    /// No answer, one that was cut off, or one in a shape that the scorer does not take.
    pub form: usize,
    pub content: usize,
    /// Whether any of them called a tool. Few signals can fire otherwise.
    pub has_tool_calls: bool,
}

impl Remainder {
    pub fn failures(&self) -> usize {
        self.process.values().sum::<usize>() + self.form + self.content
    }

    /// `labels` are the train tasks' answers, if those are a closed set.
    pub fn count(
        &mut self,
        task: &Task,
        failed: &Trajectory,
        scorer: &ScorerSettings,
        labels: Option<&[String]>,
    ) {
        self.has_tool_calls |=
            tool_results(failed).chain(failed.tool_calls().map(|call| call.0)).next().is_some();
        *match Signal::first(failed) {
            Some(signal) => self.process.entry(signal).or_default(),
            None if is_of_form(task, failed, scorer, labels) => &mut self.form,
            None => &mut self.content,
        } += 1;
    }
}

/// A symptom suggests a remedy, and may err to the side of form. This must not: a wrong label in a
/// sentence is still wrong, and most scorers look past the text around an answer.
fn is_of_form(
    task: &Task,
    failed: &Trajectory,
    scorer: &ScorerSettings,
    labels: Option<&[String]>,
) -> bool {
    let is_scored_on_deeds =
        matches!(scorer.kind, ScorerKind::Actions | ScorerKind::Runner) || scorer.reads_files();
    let is_strict = scorer.kind == ScorerKind::Exact;
    match (failed.ending, Symptom::of(task, failed, labels)) {
        (Ending::Answered, _) if is_scored_on_deeds => false,
        (Ending::NoAnswer, _) if is_scored_on_deeds => !failed.has_acted(),
        (Ending::Answered, Symptom::NotALabel) => {
            let named = labels_chosen(&failed.output, labels.unwrap_or_default());
            named.is_empty() || named.contains(&task.answer().unwrap_or_default().trim())
        }
        (Ending::Answered, Symptom::NotJson) => {
            is_strict || find_json::<IgnoredAny>(&failed.output).is_err()
        }
        (Ending::Answered, symptom) => is_strict && symptom == Symptom::AnswerBuried,
        _ => true,
    }
}
