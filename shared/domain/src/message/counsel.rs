//! The optimizer's jobs that inform a proposal, or rearrange harnesses, and write no patch.

use serde::{Deserialize, Serialize};

use super::Propose;
use crate::diagnosis::Cluster;
use crate::harness::FilePath;
use crate::id::{HarnessId, RolloutKey, TaskId};
use crate::score::Fraction;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Voice {
    Analyst,
    Critic,
    Engineer,
    Moderator,
}

/// One turn of a debate on the patch to come. There is no result if the model gives none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Speak {
    pub on: Propose,
    pub voice: Voice,
    pub said: Vec<(Voice, String)>,
}

/// Rewrites the strategy in the steer, from the history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rethink(pub Propose);

/// Finds criteria of behaviour, beside those that are known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MineCriteria {
    pub known: Vec<String>,
    pub clusters: Vec<Cluster>,
    pub passes: Vec<RolloutKey>,
}

/// Marks one rollout by each criterion, without being told how it scored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApplyCriteria {
    pub criteria: Vec<String>,
    pub rollout: RolloutKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conduct {
    Satisfied,
    Violated,
    NotApplicable,
}

/// Takes a harness apart by its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dissect {
    pub original: HarnessId,
    pub harness: HarnessId,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FilePart {
    pub path: FilePath,
    /// The harness without this file's changes, and the original with them alone. `None` if there
    /// are none, or if either would not load.
    pub variants: Option<[HarnessId; 2]>,
}

/// Makes one harness of several, with a router. There is no result if it would be too large.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assemble {
    pub siblings: Vec<HarnessId>,
    /// Each sibling's score on some train tasks.
    pub scores: Vec<(TaskId, Vec<Fraction>)>,
}
