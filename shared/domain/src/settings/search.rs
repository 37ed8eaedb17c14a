//! `[search]` and `[budget]`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Aim, require};
use crate::Problem;
use crate::method::{Loop, Method, Stage};
use crate::money::Usd;
use crate::score::Fraction;

/// How the search goes. `triage` reads no key on epochs, batches or their gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SearchSettings {
    /// What to better. The default is `score`; `cost` and `time` ask for a harness that is as good,
    /// and cheaper or faster.
    // Left out by default, so that the basis of a stored run stays as it was.
    #[serde(skip_serializing_if = "Aim::is_score")]
    pub aim: Aim,
    /// The search policy: `triage`, `paper`, or another that `harness-evolve methods` lists.
    pub policy: String,
    /// Stages to add to the policy's own. `harness-evolve methods` lists them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<Stage>,
    /// For the stage `disagreement`: the other models that the harness is to serve, by their names
    /// under `[models]`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// Decides the splits and the order of the tasks.
    pub seed: u64,
    /// Tries at a reference run of a failed task. 0 makes none.
    pub reference_attempts: u32,
    /// The most passes over the train tasks.
    pub epochs: u32,
    /// Train tasks for each patch.
    pub batch_size: usize,
    /// Epochs without a gain on validation before the search stops.
    pub patience: u32,
    /// How often a patch goes back to the proposer from the quality gate.
    pub revisions: u32,
    /// How many earlier batches the performance gate rechecks.
    pub recent_batches: usize,
    /// How far the mean score on each of those may fall.
    pub tolerance: Fraction,
    /// Rejections by the performance gate, since the last acceptance, that end an epoch.
    pub rejections: u32,
    /// The highest leak score, from a judge, that an edited file may have.
    pub max_leak: Fraction,
    /// How many worked examples a patch may add to a file.
    pub max_new_examples: usize,
    /// How far the harness may outgrow the original, example memory aside.
    pub max_growth_bytes: usize,
    /// `false` keeps all task text out of the harness.
    pub examples: bool,
    /// `true` has the run wait for a person to accept each patch that passes the gates.
    // Left out when off, so that a run from before this key keeps its digests.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub review: bool,
}

impl Default for SearchSettings {
    fn default() -> Self {
        let fraction = |value: f64| value.try_into().expect("the defaults are from 0 to 1");
        Self {
            aim: Aim::Score,
            policy: "triage".to_owned(),
            stages: Vec::new(),
            models: Vec::new(),
            seed: 0,
            reference_attempts: 5,
            epochs: 20,
            batch_size: 40,
            patience: 5,
            revisions: 3,
            recent_batches: 2,
            tolerance: fraction(0.025),
            rejections: 10,
            max_leak: fraction(0.8),
            max_new_examples: 5,
            max_growth_bytes: 8_000,
            examples: true,
            review: false,
        }
    }
}

impl SearchSettings {
    /// A batch's scores and diagnoses travel in one message.
    const LARGEST_BATCH: usize = 10_000;

    /// Whether the search has this stage, from its policy or from `stages`.
    pub fn uses(&self, stage: Stage) -> bool {
        self.all_stages().contains(&stage)
    }

    /// The policy's own first, and each once.
    pub fn all_stages(&self) -> Vec<Stage> {
        let mut all = Method::named(&self.policy).map_or(Vec::new(), |it| it.stages.to_vec());
        for &stage in &self.stages {
            if !all.contains(&stage) {
                all.push(stage);
            }
        }
        all
    }

    /// The policy with any added stages. `None` for the default.
    pub fn method(&self) -> Option<String> {
        let names =
            [self.policy.as_str()].into_iter().chain(self.stages.iter().map(|it| it.name()));
        Some(names.collect::<Vec<_>>().join(" + ")).filter(|name| *name != Self::default().policy)
    }

    pub fn goes_by_batches(&self) -> bool {
        Method::named(&self.policy).is_some_and(|method| method.runs == Loop::Batches)
    }

    pub(super) fn check(&self) -> Result<(), Problem> {
        let counts =
            [("epochs", self.epochs), ("patience", self.patience), ("rejections", self.rejections)];
        for (key, count) in counts {
            require(count > 0, &format!("`{key}` is 0"), "set it to 1 or more")?;
        }
        require(
            (1..=Self::LARGEST_BATCH).contains(&self.batch_size),
            &format!("`batch_size` is {}", self.batch_size),
            &format!("set it from 1 to {}", Self::LARGEST_BATCH),
        )
    }
}

/// Hard caps on everything, the final test included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Runs of the agent on a task. With no cap of any kind, 3,000.
    pub rollouts: Option<u64>,
    /// Dollars, for every call by every role.
    pub usd: Option<Usd>,
    /// Working time, over all resumptions.
    pub minutes: Option<f64>,
    /// Patches asked for. The default is 100, or 1,000 under a cap on `usd`.
    pub proposals: Option<u64>,
}

impl Budget {
    /// A run with no cap of any kind gets this one.
    const DEFAULT_ROLLOUTS: u64 = 3_000;
    const DEFAULT_PROPOSALS: u64 = 100;
    /// Under a dollar cap every proposal has a price, so that cap is the one that matters.
    const DEFAULT_PRICED_PROPOSALS: u64 = 1_000;

    pub fn rollout_cap(&self) -> Option<u64> {
        let uncapped = self.usd.is_none() && self.minutes.is_none();
        self.rollouts.or(uncapped.then_some(Self::DEFAULT_ROLLOUTS))
    }

    pub fn proposal_cap(&self) -> u64 {
        let default = if self.usd.is_some() {
            Self::DEFAULT_PRICED_PROPOSALS
        } else {
            Self::DEFAULT_PROPOSALS
        };
        self.proposals.unwrap_or(default)
    }

    pub fn time_cap(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.minutes? * 60.0).ok()
    }

    /// Whether some cap of this budget is looser than `other`'s.
    pub fn exceeds(&self, other: &Self) -> bool {
        fn looser<T: PartialOrd>(new: Option<T>, old: Option<T>) -> bool {
            old.is_some_and(|old| new.is_none_or(|new| new > old))
        }
        looser(self.rollout_cap(), other.rollout_cap())
            || looser(self.usd, other.usd)
            || looser(self.minutes, other.minutes)
            || self.proposal_cap() > other.proposal_cap()
    }

    pub(super) fn check(&self) -> Result<(), Problem> {
        require(
            self.minutes.is_none_or(|minutes| minutes > 0.0 && minutes < 1e7),
            "`minutes` is not a length of time",
            "set it above 0, or leave it out",
        )?;
        require(self.proposals != Some(0), "`proposals` is 0", "set it to 1 or more")
    }
}
