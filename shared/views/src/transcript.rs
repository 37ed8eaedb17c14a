//! A trajectory step by step, beside another of the same task.

use evolve_domain::harness::{File, FilePath};
use evolve_domain::id::RolloutKey;
use evolve_domain::rollout::{Purpose, RolloutRecord};
use evolve_domain::score::{Check, Metrics};
use evolve_domain::trajectory::{Actor, Step, Trajectory};
use schemars::JsonSchema;
use serde::Serialize;

use crate::case::expected;
use crate::excerpt::label;
use crate::{Excerpt, Side, TaskBrief};

/// On each side of the divergence.
const MOST_STEPS: usize = 60;
const MOST_FILES: usize = 40;

#[derive(Serialize, JsonSchema)]
pub struct Inspection {
    pub task: TaskBrief,
    pub transcript: Transcript,
    /// The rollout that was asked for. By default, for a failure, one of the same task that passed.
    pub beside: Option<Transcript>,
    /// The run's rollouts of the task.
    pub siblings: Vec<Sibling>,
}

#[derive(Serialize, JsonSchema)]
pub struct Sibling {
    pub rollout: RolloutKey,
    pub harness: String,
    pub is_reference: bool,
    pub score: f64,
    pub passed: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Transcript {
    pub result: Side,
    /// Whether the agent was told the answer.
    pub is_reference: bool,
    /// The steps before it first acts otherwise than the rollout beside it: all, if it never does.
    pub shared: Vec<ShownStep>,
    /// That step, and those after it.
    pub diverged: Vec<ShownStep>,
    pub steps_left_out: usize,
    pub checks: Vec<Check>,
    pub metrics: Metrics,
    pub files: Vec<ChangedFile>,
    pub files_left_out: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownStep {
    /// Counts from 1.
    pub number: usize,
    pub actor: Actor,
    pub label: &'static str,
    pub is_instructions: bool,
    pub text: Excerpt,
    pub milliseconds: u64,
    /// In and out, if it called a model.
    pub tokens: Option<[u64; 2]>,
}

#[derive(Serialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    /// Null if it was deleted.
    pub bytes: Option<usize>,
    /// Null if it is not text.
    pub text: Option<Excerpt>,
}

impl Transcript {
    pub fn new(record: &RolloutRecord, result: Side, beside: Option<&Trajectory>) -> Self {
        let Trajectory { steps, changed_files, .. } = &record.trajectory;
        let divergence = beside.and_then(|other| record.trajectory.first_divergence(other));
        // With no divergence to centre on, the start and the end say most.
        let shared: Vec<_> = match divergence {
            Some(at) => (at.saturating_sub(MOST_STEPS)..at).collect(),
            None => {
                let is_near_an_end = |&at: &usize| at.min(steps.len() - 1 - at) < MOST_STEPS;
                (0..steps.len()).filter(is_near_an_end).collect()
            }
        };
        let diverged: Vec<_> =
            (divergence.unwrap_or(steps.len())..steps.len()).take(MOST_STEPS).collect();
        let show = |all: &[usize]| all.iter().map(|&at| ShownStep::new(at, &steps[at])).collect();
        let check = |check: &Check| Check { name: label(&check.name), passed: check.passed };
        Self {
            result,
            is_reference: record.rollout.purpose == Purpose::Reference,
            steps_left_out: steps.len() - shared.len() - diverged.len(),
            shared: show(&shared),
            diverged: show(&diverged),
            checks: record.score.checks.iter().map(check).collect(),
            metrics: record.score.metrics.clone(),
            files: changed_files.kept.iter().take(MOST_FILES).map(ChangedFile::new).collect(),
            files_left_out: changed_files.kept.len().saturating_sub(MOST_FILES),
        }
    }
}

impl ShownStep {
    fn new(at: usize, step: &Step) -> Self {
        let usage = step.call.as_ref().map(|call| call.usage);
        Self {
            number: at + 1,
            actor: step.actor,
            label: step.label(),
            is_instructions: step.is_instructions(),
            text: Excerpt::long(&step.message.text()),
            milliseconds: step.end_ms.saturating_sub(step.start_ms),
            tokens: usage.map(|usage| [usage.input_tokens, usage.output_tokens]),
        }
    }
}

impl ChangedFile {
    fn new((path, file): (&FilePath, &Option<File>)) -> Self {
        Self {
            path: path.to_string(),
            bytes: file.as_ref().map(|file| file.bytes.len()),
            text: file.as_ref().and_then(File::text).map(Excerpt::long),
        }
    }
}

/// All that an [`Excerpt`] of this rollout may have left out.
pub fn whole_text(record: &RolloutRecord) -> String {
    let RolloutRecord { task, trajectory, score, .. } = record;
    let parts = [
        ("Task", Some(task.input.text())),
        ("Expected", expected(task)),
        ("Steps", Some(trajectory.transcript(usize::MAX, None))),
        ("Output", Some(trajectory.output.clone())),
        ("Feedback", score.feedback.clone()),
    ];
    let titled = |(title, text): (_, Option<_>)| Some(format!("=== {title} ===\n{}\n\n", text?));
    parts.into_iter().filter_map(titled).collect()
}
