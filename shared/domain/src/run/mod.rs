//! A run, as its user submits it and as it ends.

mod status;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::status::{Drift, Findings, Progress, Status};
use crate::Problem;
use crate::goal::{Goal, Measurement};
use crate::harness::Harness;
use crate::id::{HarnessId, InputId, RunId, TaskId};
use crate::money::Usd;
use crate::settings::Settings;
use crate::task::{Splits, Task};
use crate::verdict::Conclusion;

/// How many final tests have used each input.
pub type Openings = BTreeMap<InputId, u32>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Submission {
    /// The submitter picks the id, so that a repeated request starts one run.
    pub run: RunId,
    /// evolve.toml, as the command line of the same version resolves it.
    #[schemars(with = "Map<String, Value>")]
    pub settings: Settings,
    pub harness: Harness,
    /// What the settings and the goal name by id: support files, a rival, a decoy.
    pub attachments: Vec<Harness>,
    pub goal: Goal,
    pub tasks: Splits<Vec<Task>>,
    pub openings: Openings,
}

/// What may change when a run goes on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Resumption {
    /// A change to what the search rests on is refused.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub settings: Option<Settings>,
    #[serde(default)]
    pub openings: Openings,
}

/// Why a search stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Budget,
    Epochs,
    NoProgress,
    /// The proposer has nothing left to try.
    Exhausted,
    NoUsablePatch,
    /// No harness can beat the best one on validation.
    Perfect,
    NothingPasses,
    NothingToSave,
}

impl Stop {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Budget => "its budget ran out",
            Self::Epochs => "it finished its epochs",
            Self::NoProgress => "its patches had stopped helping",
            Self::Exhausted => "the proposer had nothing left to try",
            Self::NoUsablePatch => "the proposer kept giving nothing that could be tried",
            Self::Perfect => "every task that it checks passes",
            Self::NothingPasses => "no harness scored on any task",
            Self::NothingToSave => "the agent has no cost that can be measured",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    pub rollouts: u64,
    pub proposals: u64,
    pub usd: Usd,
    pub seconds: f64,
    /// By model or command.
    pub accounts: BTreeMap<String, AccountSpend>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AccountSpend {
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub usd: Usd,
}

/// A final test, frozen before it is opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestPlan {
    pub finalist: HarnessId,
    pub tasks: Vec<TaskId>,
    pub repeats: u32,
    /// How many final tests have used these tasks, this one included.
    pub opening: u32,
    pub inputs: Vec<InputId>,
    /// Why the search before it stopped, if there was one.
    pub stop: Option<Stop>,
}

impl TestPlan {
    pub fn openings(&self) -> Openings {
        self.inputs.iter().map(|&input| (input, self.opening)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub tasks: usize,
    pub repeats: u32,
    /// Whether an earlier final test had opened these tasks.
    pub test_reused: bool,
    /// Rollouts that gave no answer, of the original and of the finalist.
    pub unanswered: [usize; 2],
    #[serde(flatten)]
    pub conclusion: Conclusion,
}

impl TestResult {
    /// Whether the finalist scores lower, takes more, never answers, or lets a guarded metric fall.
    pub fn is_proved_worse(&self) -> bool {
        let conclusion = &self.conclusion;
        conclusion.is_worse
            || conclusion.saving.is_some_and(|saving| saving.interval[1] < 0.0)
            || self.unanswered[1] == self.tasks * self.repeats as usize
            || conclusion.metrics.values().any(|metric| metric.blocks)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Running,
    Paused {
        cause: Problem,
    },
    Finished {
        stop: Stop,
        test: Option<TestResult>,
    },
    /// It cannot be resumed.
    Cancelled,
    /// The end of a run that does not search.
    Measured {
        result: Measurement,
    },
}

/// What a user wants of a run that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wish {
    /// Calls in flight finish, and are kept.
    Pause,
    /// Calls in flight are given up.
    Cancel,
}

impl Wish {
    pub fn state(self) -> State {
        match self {
            Self::Pause => State::Paused {
                cause: Problem::new(
                    "the run was interrupted",
                    "go on with `harness-evolve resume`",
                ),
            },
            Self::Cancel => State::Cancelled,
        }
    }
}
