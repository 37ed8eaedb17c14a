//! What is believed of the share of all tasks that a patch breaks.

use serde::{Deserialize, Serialize};

use super::rate::{normalised, summed};

pub(super) const HARMS: [f64; 6] = [0.0, 0.03, 0.07, 0.14, 0.3, 0.7];

/// The weight of each of [`HARMS`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Harm(pub(super) [f64; 6]);

impl Harm {
    pub fn normalised(self) -> Self {
        Self(normalised(self.0))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(summed(self.0, other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(Self(other.0.map(|weight| -weight)))
    }

    pub fn expect(self, of: impl Fn(f64) -> f64) -> f64 {
        self.0.into_iter().zip(HARMS).map(|(chance, harm)| chance * of(harm)).sum()
    }

    pub fn mean(self) -> f64 {
        self.expect(|harm| harm)
    }

    /// Takes in a task whose record is `ratio` times as likely if the patch has broken it.
    pub fn take_in(&mut self, ratio: f64) {
        self.0 = std::array::from_fn(|at| self.0[at] * likelihood(HARMS[at], ratio));
        // Thousands of tasks could else take the weights out of range.
        if !(1e-100..1e100).contains(&self.0.iter().sum::<f64>()) {
            *self = self.normalised();
        }
    }

    /// That it has broken such a task, which it has taken in.
    pub fn chance_of_a_break(self, ratio: f64) -> f64 {
        self.expect(|harm| harm * ratio / likelihood(harm, ratio))
    }

    /// Its mean, had it not taken in such a task.
    pub fn mean_without(self, ratio: f64) -> f64 {
        self.expect(|harm| harm / likelihood(harm, ratio))
            / self.expect(|harm| 1.0 / likelihood(harm, ratio))
    }
}

fn likelihood(harm: f64, ratio: f64) -> f64 {
    1.0 - harm + harm * ratio
}
