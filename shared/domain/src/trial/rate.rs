//! What is believed of how often one task goes wrong.

use std::collections::BTreeMap;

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
        power(rate, self.bad) * power(1.0 - rate, self.runs - self.bad)
    }
}

/// Counts are mostly whole, and those are many times quicker.
fn power(base: f64, count: f64) -> f64 {
    let whole = count as i32;
    if f64::from(whole) == count {
        (0..whole).fold(1.0, |power, _| power * base)
    } else {
        base.powf(count)
    }
}

impl FromIterator<f64> for Tally {
    fn from_iter<I: IntoIterator<Item = f64>>(losses: I) -> Self {
        losses.into_iter().fold(Self::default(), |tally, bad| tally.with(bad, 1.0))
    }
}

/// The chance of each of [`RATES`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate(pub [f64; 7]);

impl Rate {
    /// That of a task which a patch has broken.
    pub const BROKEN: Self = Self([0.0, 0.0, 0.0, 0.0, 0.0, 0.7, 0.3]);
    pub const CURED: Self = Self([0.6, 0.4, 0.0, 0.0, 0.0, 0.0, 0.0]);

    /// The chance that it seldom or never goes wrong.
    pub fn flukes(self) -> f64 {
        self.0[0] + self.0[1]
    }

    /// The same, with that chance set to `share`.
    pub fn with_flukes(self, share: f64) -> Self {
        let scale =
            |at| if at < 2 { share / self.flukes() } else { (1.0 - share) / (1.0 - self.flukes()) };
        Self(std::array::from_fn(|at| self.0[at] * scale(at)))
    }

    pub fn mixed_with(self, other: Self, share: f64) -> Self {
        Self(summed(self.0.map(|it| it * (1.0 - share)), other.0.map(|it| it * share)))
    }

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
    /// maximisation. This one counts as a few tasks.
    pub fn fitted_to(self, tallies: impl Iterator<Item = Tally>) -> Self {
        const ROUNDS: usize = 6;
        const WEIGHT_IN_TASKS: f64 = 10.0;
        let mut alike: BTreeMap<_, (Tally, f64)> = BTreeMap::new();
        for tally in tallies {
            alike.entry([tally.bad, tally.runs].map(f64::to_bits)).or_insert((tally, 0.0)).1 += 1.0;
        }
        (0..ROUNDS).fold(self, |fit, _| {
            let beliefs =
                alike.values().map(|&(tally, tasks)| fit.after(tally).0.map(|it| it * tasks));
            Self(normalised(beliefs.fold(self.0.map(|chance| chance * WEIGHT_IN_TASKS), summed)))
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
