//! What names a rollout, and what the search learns from one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::{Digest, HarnessId, JobKey, RolloutKey, RunId, TaskId};
use crate::money::Usd;
use crate::protocol::Shift;
use crate::score::{Fraction, Metrics, Score};
use crate::settings::{AGENT, JUDGE, ScorerKind, Settings};
use crate::task::{Split, Task};
use crate::trajectory::{Ending, Trajectory};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Search,
    /// The agent is told the answer. It never counts as a result.
    Reference,
    /// A final test or a comparison is never answered from another run's rollouts.
    Test {
        run: RunId,
        opening: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollout {
    pub harness: HarnessId,
    pub task: TaskId,
    pub purpose: Purpose,
    /// A deliberate rerun takes a new number.
    pub repeat: u32,
    /// The name under `[models]` of the one that stands in for the agent's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// A change to how the task is put to the agent. Such a rollout never counts as a result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Shift>,
}

impl Rollout {
    pub fn new(harness: HarnessId, task: TaskId, purpose: Purpose, repeat: u32) -> Self {
        Self { harness, task, purpose, repeat, model: None, protocol: None }
    }

    /// The name of its model under `[models]`.
    pub fn model(&self) -> &str {
        self.model.as_deref().unwrap_or(AGENT)
    }

    pub fn key(&self, settings: &Settings) -> RolloutKey {
        let key =
            Digest::of(&(self, settings.behaviour_of(self.model()), settings.agent_behaviour()));
        // One that was not timed, or was priced otherwise, would give a false saving.
        RolloutKey(settings.gauge_behaviour().map_or(key, |gauge| Digest::of(&(key, gauge))))
    }
}

impl RolloutKey {
    /// The address of this trajectory's score. A changed scorer gives another, and so rescores.
    pub fn score_key(self, run: &RunId, settings: &Settings) -> JobKey {
        let scorer = &settings.scorer;
        let judge = (scorer.kind == ScorerKind::Judge).then(|| settings.behaviour_of(JUDGE));
        // A command's code can change unseen, so its scores hold for one run.
        let run = (scorer.kind == ScorerKind::Command).then_some(run);
        JobKey(Digest::of(&("score", self, scorer.behaviour(), judge, run)))
    }
}

/// A scored rollout in brief.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub rollout: RolloutKey,
    pub score: Fraction,
    #[serde(default, skip_serializing_if = "Metrics::is_empty")]
    pub metrics: Metrics,
    pub ending: Ending,
    pub has_acted: bool,
    pub usd: Usd,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expense: Option<f64>,
}

impl Outcome {
    /// What the agent took of that which the run aims to save: nothing, if its aim is the score.
    pub fn expense(&self) -> f64 {
        self.expense.unwrap_or(0.0)
    }
}

/// A scored rollout in full, for the run's user.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RolloutRecord {
    pub key: RolloutKey,
    pub rollout: Rollout,
    pub split: Split,
    pub task: Task,
    pub trajectory: Trajectory,
    pub score: Score,
}
