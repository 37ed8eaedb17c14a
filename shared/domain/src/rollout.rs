//! What names a rollout, and what the search learns from one.

use serde::{Deserialize, Serialize};

use crate::id::{Digest, HarnessId, JobKey, RolloutKey, RunId, TaskId};
use crate::money::Usd;
use crate::score::Fraction;
use crate::settings::{AGENT, JUDGE, ScorerKind, Settings};
use crate::trajectory::Ending;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Search,
    /// The agent is told the answer. It never counts as a result.
    Reference,
    /// A final test is never answered from another run's rollouts.
    Test {
        run: RunId,
        opening: u32,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub harness: HarnessId,
    pub task: TaskId,
    pub purpose: Purpose,
    /// A deliberate rerun takes a new number.
    pub repeat: u32,
}

impl Rollout {
    pub fn key(&self, settings: &Settings) -> RolloutKey {
        RolloutKey(Digest::of(&(self, settings.behaviour_of(AGENT), &settings.agent)))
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
    pub ending: Ending,
    pub usd: Usd,
}
