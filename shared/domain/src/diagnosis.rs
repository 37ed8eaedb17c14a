//! Why rollouts failed, one by one and in clusters.

use serde::{Deserialize, Serialize};

use crate::id::RolloutKey;

/// A failed rollout of a train task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub rollout: RolloutKey,
    /// A verified run of the same task that got it right.
    pub reference: Option<RolloutKey>,
}

/// Another run of a failure's task, under the same harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub rollout: RolloutKey,
    /// Its model's name under `[models]`.
    pub model: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
}

/// What can be seen of a failure without a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    NoAnswer,
    CutOff,
    /// The answers are labels, and the output is none of them.
    NotALabel,
    NotJson,
    /// The right answer is in the output, among other text.
    AnswerBuried,
    WrongAnswer,
    /// It went well, and took much of what the run aims to save.
    Costly,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub failure: Failure,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<Peer>,
    pub symptom: Symptom,
    pub severity: Severity,
    pub cause: String,
    pub hint: Option<String>,
}

/// Failures with one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub cause: String,
    pub hint: Option<String>,
    pub members: Vec<Diagnosis>,
}

impl Cluster {
    /// Size and severity in one figure: the heavier cluster is fixed first.
    pub fn weight(&self) -> usize {
        self.members.iter().map(|member| member.severity as usize + 1).sum()
    }

    pub fn severity(&self) -> Option<Severity> {
        self.members.iter().map(|member| member.severity).max()
    }
}
