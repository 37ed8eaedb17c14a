//! One task, with what two harnesses made of it.

use evolve_domain::id::RolloutKey;
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::task::{Split, Task};
use evolve_domain::trajectory::{Ending, Trajectory};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Excerpt;
use crate::excerpt::label;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub task: TaskBrief,
    pub before: Side,
    /// Null if no later harness has run the task.
    pub after: Option<Side>,
    /// The verified run that `before` was diagnosed against.
    pub reference: Option<RolloutKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskBrief {
    /// Where it is in its file.
    pub place: String,
    pub split: Split,
    pub input: Excerpt,
    /// Its answer, or else the criteria that it is judged by.
    pub expected: Option<Excerpt>,
}

/// One rollout's result.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Side {
    pub rollout: RolloutKey,
    /// The name of its harness, such as `Patch 3`.
    pub harness: String,
    pub score: f64,
    pub passed: bool,
    pub output: Excerpt,
    /// How it ended, if not with an answer.
    pub mishap: Option<Excerpt>,
    pub feedback: Option<Excerpt>,
}

impl TaskBrief {
    pub fn new(task: &Task, split: Split, cut: fn(&str) -> Excerpt) -> Self {
        Self {
            place: label(&task.place),
            split,
            input: cut(&task.input.text()),
            expected: expected(task).as_deref().map(cut),
        }
    }
}

impl Side {
    pub fn new(
        record: &RolloutRecord,
        harness: String,
        passed: bool,
        cut: fn(&str) -> Excerpt,
    ) -> Self {
        Self {
            rollout: record.key,
            harness,
            score: record.score.value.get(),
            passed,
            output: cut(&record.trajectory.output),
            mishap: mishap(&record.trajectory).as_deref().map(cut),
            feedback: record.score.feedback.as_deref().map(cut),
        }
    }
}

pub(crate) fn expected(task: &Task) -> Option<String> {
    task.answer().map(String::from).or_else(|| task.grading.criteria())
}

fn mishap(Trajectory { ending, error, .. }: &Trajectory) -> Option<String> {
    let detail = error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    (*ending != Ending::Answered).then(|| format!("{}{detail}", ending.describe()))
}
