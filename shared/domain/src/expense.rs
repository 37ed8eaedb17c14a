//! What a rollout takes of that which a run aims to save. Scoring is never part of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rollout::Outcome;
use crate::score::mean;
use crate::trajectory::Trajectory;

/// What an expense is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gauge {
    Usd,
    /// Input and output together.
    Tokens,
    Seconds,
}

impl Gauge {
    /// `None` for the time of a rollout that was not timed.
    pub fn read(self, trajectory: &Trajectory) -> Option<f64> {
        let usage = trajectory.usage();
        match self {
            Self::Usd => Some(usage.usd.dollars()),
            Self::Tokens => Some(usage.input_tokens as f64 + usage.output_tokens as f64),
            Self::Seconds => trajectory.timing.map(|timing| timing.own_seconds),
        }
    }

    /// An amount with its unit, to three figures or more.
    pub fn amount(self, amount: f64) -> String {
        let magnitude = if amount > 0.0 { amount.log10().floor() } else { 2.0 };
        let places = (2.0 - magnitude).clamp(0.0, 9.0) as usize;
        match self {
            Self::Usd => format!("${amount:.places$}"),
            Self::Tokens => format!("{amount:.0} tokens"),
            Self::Seconds => format!("{amount:.places$} s"),
        }
    }

    /// The word for a harness that takes less.
    pub fn comparative(self) -> &'static str {
        match self {
            Self::Usd | Self::Tokens => "cheaper",
            Self::Seconds => "faster",
        }
    }
}

/// A rollout's time, less its waits for a model slot, for the budget and for an outage to pass.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub own_seconds: f64,
    /// The part in which the model was at work.
    pub model_seconds: f64,
}

/// One harness's expense for a task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expense {
    pub measured_in: Gauge,
    pub mean: f64,
    pub interval: [f64; 2],
    /// `None` if no task was repeated.
    pub noise: Option<Noise>,
}

/// The variance of the difference between two rollouts of one harness on one task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Noise {
    pub score: f64,
    pub expense: f64,
}

impl Noise {
    pub fn between(first: &[Outcome], second: &[Outcome]) -> Self {
        let of = |figure: fn(&Outcome) -> f64| {
            mean(first.iter().zip(second).map(|(a, b)| (figure(a) - figure(b)).powi(2)))
        };
        Self { score: of(|outcome| outcome.score.get()), expense: of(Outcome::expense) }
    }
}
