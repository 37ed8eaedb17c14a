//! Why rollouts failed, one by one and in clusters.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::id::RolloutKey;
use crate::signal::Signal;
use crate::task::Task;
use crate::text::words;
use crate::trajectory::{Ending, Trajectory};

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
    /// Only the stage `first-signal` looks for these.
    Process(Signal),
}

impl Symptom {
    /// What is wrong with the answer. `labels` are the train tasks' answers, if those are a closed set.
    pub fn of(task: &Task, failed: &Trajectory, labels: Option<&[String]>) -> Self {
        let output = failed.output.trim();
        let expected = task.answer().unwrap_or_default();
        let is_json = |text: &str| {
            text.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
        };
        let (said, wanted) = (words(output), words(&expected));
        match failed.ending {
            ending if !ending.gave_an_answer() => Self::NoAnswer,
            _ if labels.is_some_and(|labels| !labels.iter().any(|label| label == output)) => {
                Self::NotALabel
            }
            Ending::CutOff => Self::CutOff,
            _ if is_json(expected.trim()) && !is_json(output) => Self::NotJson,
            _ if labels.is_none()
                && !wanted.is_empty()
                && said.windows(wanted.len()).any(|run| run == wanted) =>
            {
                Self::AnswerBuried
            }
            _ => Self::WrongAnswer,
        }
    }

    pub fn is_of_process(self) -> bool {
        matches!(self, Self::Process(_))
    }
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

    /// Whether most of its failures are of process, which yield to a harness and so come first.
    pub fn is_of_process(&self) -> bool {
        2 * self.members.iter().filter(|it| it.symptom.is_of_process()).count() > self.members.len()
    }

    pub fn severity(&self) -> Option<Severity> {
        self.members.iter().map(|member| member.severity).max()
    }
}
