//! What the coordinator asks of each worker, and the result that each leaves in the store.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{
    ApplyCriteria, Assemble, CheckSaving, Checked, Conduct, Dissect, Drafted, FilePart,
    MineCriteria, Rethink, Role, RunChecks, SavingRuling, Speak, WriteCheck,
};
use crate::candidate::{Attempt, Candidate, Decision};
use crate::diagnosis::{Cluster, Diagnosis, Failure, Peer};
use crate::harness::FilePath;
use crate::id::{HarnessId, RolloutKey, RunId, UnitId};
use crate::protocol::Shift;
use crate::rollout::Rollout;
use crate::score::Fraction;
use crate::settings::Setup;
use crate::steer::{Remit, Steer};
use crate::task::{Input, Task};
use crate::trial::{Step, Trial};
use crate::verdict::{Conclusion, UnitScores};

/// An executor has no database, so its job holds all that it may know.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExecutorWork {
    /// A fault in the model, the agent or the original harness pauses the run.
    Probe(Box<Load>),
    /// The result is the harness's fault, if it has one.
    Load(Box<Load>),
    Rollout(Box<Assignment>),
}

/// Has a harness's code parsed and its tools started, with no call to a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Load {
    pub setup: Setup,
    pub harness: HarnessId,
    /// The files that a patch wrote or deleted.
    pub edited: Vec<FilePath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub rollout: Rollout,
    pub setup: Setup,
    pub errand: Errand,
    /// Given only to a runner, which scores it too.
    pub task: Option<Task>,
}

/// What an agent is asked to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Errand {
    pub input: Input,
    pub unit: UnitId,
    /// Given only for a reference.
    pub answer: Option<String>,
    /// For a model in process.
    pub seed: u64,
    /// Whether the harness is a candidate, and not the user's own.
    pub is_patched: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Shift>,
}

/// Work whose result is stored under the job's key.
pub trait Work: Serialize {
    const ROLE: Role;
    type Output: Serialize + DeserializeOwned + Send + 'static;

    fn encode(&self) -> Bytes;
}

/// Declares a role's work. A probe checks models and commands before anything is spent.
macro_rules! work {
    ($role:ident, $all:ident { $($name:ident -> $output:ty,)* }) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum $all {
            Probe,
            $($name(Box<$name>),)*
        }

        $(impl Work for $name {
            const ROLE: Role = Role::$role;
            type Output = $output;

            fn encode(&self) -> Bytes {
                super::encode(&$all::$name(Box::new(self.clone())))
            }
        })*
    };
}

work!(Evaluator, EvaluatorWork {
    CheckScorer -> (),
    RunChecks -> Checked,
    ScoreRollout -> Scored,
    VerifyReference -> bool,
});

work!(Optimizer, OptimizerWork {
    Diagnose -> Diagnosis,
    WriteCheck -> Drafted,
    ReadSymptoms -> Vec<Diagnosis>,
    ClusterFailures -> Vec<Cluster>,
    Merge -> Option<Merged>,
    Propose -> Proposal,
    Speak -> Option<String>,
    Rethink -> Option<String>,
    MineCriteria -> Vec<String>,
    ApplyCriteria -> Vec<Conduct>,
    Dissect -> Vec<FilePart>,
    Assemble -> Option<HarnessId>,
});

work!(Gating, GatingWork {
    CheckQuality -> Decision,
    CheckPerformance -> Ruling,
    CheckSaving -> SavingRuling,
    Trial -> Step,
    Conclude -> Conclusion,
});

/// Tries a judge or a scorer command on answers whose worth is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckScorer;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScoreRollout {
    pub rollout: RolloutKey,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scored {
    pub score: crate::score::Score,
    pub ending: crate::trajectory::Ending,
    /// Whether it called a tool or changed a file, and did not crash.
    pub has_acted: bool,
    /// What the rollout and its scoring cost.
    pub usd: crate::money::Usd,
    /// What the agent alone took of that which the run aims to save.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expense: Option<f64>,
    /// The run that paid for the rollout.
    pub payer: RunId,
}

/// Asks whether a correct reference reached its answer, or only repeated it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VerifyReference {
    pub rollout: RolloutKey,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnose {
    pub failure: Failure,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<Peer>,
}

/// Diagnoses failures with no model, at no cost.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadSymptoms {
    pub rollouts: Vec<RolloutKey>,
}

/// Makes a candidate's patch to a later harness. There is no result if they conflict.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merge {
    pub original: HarnessId,
    pub onto: HarnessId,
    pub candidate: Candidate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Merged {
    pub candidate: Candidate,
    /// Whether both changed one file that is not prose, so that each may now work otherwise.
    pub needs_retrial: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterFailures {
    pub diagnoses: Vec<Diagnosis>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Propose {
    /// Counts a run's proposals, so that asking again gets a fresh answer.
    pub number: u64,
    pub original: HarnessId,
    pub parent: HarnessId,
    /// The heaviest first.
    pub clusters: Vec<Cluster>,
    /// The rollouts of the same batch that passed.
    pub passes: Vec<RolloutKey>,
    pub history: Vec<Attempt>,
    /// The patch to revise, with the quality gate's reason.
    pub revise: Option<Attempt>,
    /// Whether lines that give away an answer are dropped, to save the rest of the patch.
    pub trims_leaks: bool,
    #[serde(default, skip_serializing_if = "Steer::is_empty")]
    pub steer: Steer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    Candidate(Candidate),
    /// The proposer answered, with nothing that can be tried.
    Unusable(String),
    /// The proposer has nothing left for this parent, whatever the failures.
    Exhausted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckQuality {
    pub original: HarnessId,
    pub parent: HarnessId,
    pub candidate: HarnessId,
    /// The failures that the proposer was shown.
    pub shown: Vec<RolloutKey>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remit: Option<Remit>,
}

/// The evidence so far. The first batch is the one that the patch was made for, and the search's
/// [`Bar`](crate::method::Bar) says what the others are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckPerformance {
    pub batches: Vec<Option<BatchScores>>,
    /// The parent's rollouts of the first batch and the candidate's, if their calls are to be counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollouts: Option<[Vec<RolloutKey>; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchScores {
    pub parent: Vec<Fraction>,
    pub candidate: Vec<Fraction>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Decided(Decision),
    /// Run the batch with this index, and ask again.
    Run(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conclude {
    pub units: Vec<UnitScores>,
    /// Empty if the aim is the score.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expenses: Vec<UnitScores>,
    /// Each named metric, on the units that have it.
    pub metrics: BTreeMap<String, Vec<UnitScores>>,
    /// How many final tests have used these tasks, this one included.
    pub opening: u32,
}
