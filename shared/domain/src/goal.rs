//! What a run is for, and the results of those that only measure.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ablation::{Ablation, HarnessPart};
use crate::checks::ChosenChecks;
use crate::expense::Expense;
use crate::id::HarnessId;
use crate::money::Usd;
use crate::run::TestResult;
use crate::score::Metrics;
use crate::settings::{AGENT, Settings};
use crate::task::Split;
use crate::transfer::ModelResult;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Goal {
    /// Search for a better harness, and test it.
    Evolve,
    /// Try each part once, and measure the baseline and its noise.
    Check {
        sample: Sample,
        /// The harness with every text replaced, which the user's program should notice.
        decoy: Option<HarnessId>,
    },
    /// Write checks from train failures, and choose among them by the anchors in this attachment.
    WriteChecks {
        sample: Sample,
        anchors: HarnessId,
    },
    Eval {
        sample: Sample,
        /// Whether stored rollouts are passed over.
        fresh: bool,
    },
    Compare {
        sample: Sample,
        rival: HarnessId,
    },
    /// A comparison on each of several models.
    Transfer {
        sample: Sample,
        rival: HarnessId,
        /// Their names under `[models]`.
        models: Vec<String>,
    },
    /// Credit each part by which the harness differs from `base`, and prune it.
    Ablate {
        sample: Sample,
        base: HarnessId,
        parts: Vec<HarnessPart>,
    },
}

impl Goal {
    /// The command that starts such a run.
    pub fn command(&self) -> &'static str {
        match self {
            Self::Evolve => "run",
            Self::Check { .. } => "check",
            Self::WriteChecks { .. } => "checks",
            Self::Eval { .. } => "eval",
            Self::Compare { .. } | Self::Transfer { .. } => "compare",
            Self::Ablate { .. } => "ablate",
        }
    }

    /// The names under `[models]` of those that the agent runs on.
    pub fn models(&self, settings: &Settings) -> Vec<String> {
        let own = vec![AGENT.to_owned()];
        match self {
            Self::Transfer { models, .. } => models.clone(),
            Self::Evolve | Self::Check { .. } => [own, settings.search.models.clone()].concat(),
            _ => own,
        }
    }

    pub fn sample(&self) -> Option<&Sample> {
        match self {
            Self::Evolve => None,
            Self::Check { sample, .. }
            | Self::WriteChecks { sample, .. }
            | Self::Eval { sample, .. }
            | Self::Compare { sample, .. }
            | Self::Transfer { sample, .. }
            | Self::Ablate { sample, .. } => Some(sample),
        }
    }
}

/// Which tasks a measurement runs, and how often.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub split: Split,
    /// A seeded choice of so many, if the split has more.
    pub most_tasks: Option<usize>,
    pub repeats: u32,
}

/// One harness's score.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    pub split: Split,
    pub tasks: usize,
    pub repeats: u32,
    pub score: f64,
    pub interval: [f64; 2],
    pub metrics: Metrics,
    /// The share of tasks whose score changed between repeats, if there were any.
    pub noise: Option<f64>,
    /// How many rollouts ended in each way but with an answer.
    pub mishaps: BTreeMap<String, usize>,
    /// With its scoring.
    pub usd_per_rollout: Usd,
    /// `None` if the aim is the score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expense: Option<Expense>,
}

/// What a run that is yet to start can expect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Forecast {
    /// `None` if no test is to come.
    pub detectable_gain: Option<f64>,
    /// With its diagnoses and its review. `None` if there was no failure to try one on.
    pub usd_per_proposal: Option<Usd>,
    pub seconds_per_proposal: Option<f64>,
    /// With the model's slots as full as they were.
    pub seconds_per_rollout: Option<f64>,
    /// `None` if the aim is the score, or no test is to come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saving: Option<SavingForecast>,
}

/// What a final test of a saving can show.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SavingForecast {
    /// `None` if the agent has no expense.
    pub detectable_share: Option<f64>,
    /// The test that the budget sets aside.
    pub units: usize,
    pub repeats: usize,
    /// About how many units, at those repeats, show that an equal harness is as good.
    pub units_needed: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Measurement {
    Check { baseline: Evaluation, forecast: Forecast },
    Checks(ChosenChecks),
    Eval(Evaluation),
    Compare { split: Split, result: TestResult },
    Transfer { split: Split, models: Vec<ModelResult> },
    Ablate(Box<Ablation>),
}
