//! What is believed of how often one task goes wrong.

use serde::{Deserialize, Serialize};

/// The rates that a task can have.
pub const RATES: [f64; 7] = [0.02, 0.08, 0.2, 0.4, 0.6, 0.8, 0.96];

/// How often something went wrong. A graded score counts in part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub bad: f64,
    pub runs: f64,
}

impl Tally {
    pub fn with(self, bad: f64, runs: f64) -> Self {
        Self { bad: self.bad + bad, runs: self.runs + runs }
    }

    pub fn likelihood(self, rate: f64) -> f64 {
        rate.powf(self.bad) * (1.0 - rate).powf(self.runs - self.bad)
    }
}

/// The chance of each of [`RATES`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate(pub [f64; 7]);

impl Rate {
    pub fn after(self, tally: Tally) -> Self {
        Self(normalised(std::array::from_fn(|at| self.0[at] * tally.likelihood(RATES[at]))))
    }

    pub fn mean(self) -> f64 {
        self.expect(|rate| rate)
    }

    pub fn expect(self, of: impl Fn(f64) -> f64) -> f64 {
        self.0.into_iter().zip(RATES).map(|(chance, rate)| chance * of(rate)).sum()
    }

    /// The spread of rates over all tasks that best explains `tallies`, by expectation and
    /// maximisation. This one counts as `weight` tasks.
    pub fn fitted_to(self, tallies: &[Tally], weight: f64) -> Self {
        const ROUNDS: usize = 6;
        let likelihoods: Vec<_> =
            tallies.iter().map(|tally| RATES.map(|rate| tally.likelihood(rate))).collect();
        (0..ROUNDS).fold(self, |fit, _| {
            let beliefs = likelihoods
                .iter()
                .map(|of| normalised(std::array::from_fn(|at| fit.0[at] * of[at])));
            Self(normalised(beliefs.fold(self.0.map(|chance| chance * weight), summed)))
        })
    }
}

pub(super) fn normalised<const N: usize>(weights: [f64; N]) -> [f64; N] {
    let total: f64 = weights.iter().sum();
    weights.map(|weight| if total > 0.0 { weight / total } else { 1.0 / N as f64 })
}

pub(super) fn summed<const N: usize>(one: [f64; N], other: [f64; N]) -> [f64; N] {
    std::array::from_fn(|at| one[at] + other[at])
}
