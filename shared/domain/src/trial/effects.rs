//! What a patch may do, and how likely each possibility is.

use serde::{Deserialize, Serialize};

use super::harm::{HARMS, Harm};
use super::rate::{normalised, summed};

/// The shares of the failures that it was made for that a patch may cure.
const CURES: [f64; 6] = [0.0, 0.12, 0.25, 0.45, 0.7, 0.92];
const COUNT: usize = CURES.len() * HARMS.len() * 2;

#[derive(Clone, Copy)]
pub struct Effect {
    pub cure: f64,
    /// Whether it cures other failures as well as its own.
    pub is_broad: bool,
    pub harm: f64,
}

/// The three parts of an effect, taken one by one. It is what a run learns of its proposer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Habits {
    cure: [f64; 6],
    breadth: [f64; 2],
    pub harm: Harm,
}

impl Default for Habits {
    /// Each sums to the number of patches that it counts as. Most patches do little.
    fn default() -> Self {
        Self {
            cure: [3.0, 0.3, 0.4, 0.5, 0.8, 1.0],
            breadth: [1.7, 0.1],
            harm: Harm([3.5, 0.4, 0.5, 0.6, 0.08, 0.04]),
        }
    }
}

impl Habits {
    pub fn learn(&mut self, patch: &Self) {
        *self = Self {
            cure: summed(self.cure, patch.cure),
            breadth: summed(self.breadth, patch.breadth),
            harm: self.harm.plus(patch.harm),
        };
    }

    /// Where the targets fail for many causes, a patch that works cures few of them.
    pub(super) fn for_a_wide_cause(self) -> Self {
        const SMALL_CURES: [f64; 6] = [0.0, 0.35, 0.25, 0.1, 0.0, 0.0];
        let weight: f64 = self.cure.iter().sum();
        Self { cure: summed(self.cure, SMALL_CURES.map(|share| share * weight)), ..self }
    }

    pub fn mean_cure(&self) -> f64 {
        normalised(self.cure).into_iter().zip(CURES).map(|(chance, cure)| chance * cure).sum()
    }

    /// The harm of a patch that is accepted is learnt later, from far more rollouts.
    pub(super) fn but_for_harm(self) -> Self {
        Self { harm: Harm([0.0; 6]), ..self }
    }

    /// Nothing was learnt of breadth or harm from a patch that never came to be checked for them.
    pub(super) fn of_cure_alone(self) -> Self {
        Self { breadth: [0.0; 2], harm: Harm([0.0; 6]), ..self }
    }
}

/// The chance of every effect.
#[derive(Clone, Copy)]
pub struct Belief([f64; COUNT]);

fn places(index: usize) -> (usize, usize, usize) {
    (index % CURES.len(), index / CURES.len() % 2, index / CURES.len() / 2)
}

fn effect(index: usize) -> Effect {
    let (cure, breadth, harm) = places(index);
    Effect { cure: CURES[cure], is_broad: breadth == 1, harm: HARMS[harm] }
}

/// A figure for every effect.
pub type ByEffect = [f64; COUNT];

pub fn by_effect(of: impl Fn(Effect) -> f64) -> ByEffect {
    std::array::from_fn(|index| of(effect(index)))
}

/// The same, with a figure that depends on the cure alone worked out once for each.
pub fn by_cure(of_cure: impl Fn(f64) -> f64, of: impl Fn(Effect, f64) -> f64) -> ByEffect {
    let figures = CURES.map(of_cure);
    std::array::from_fn(|index| of(effect(index), figures[places(index).0]))
}

impl Belief {
    pub fn from(habits: &Habits) -> Self {
        Self(normalised(std::array::from_fn(|index| {
            let (cure, breadth, harm) = places(index);
            habits.cure[cure] * habits.breadth[breadth] * habits.harm.0[harm]
        })))
    }

    pub fn given(self, likelihoods: &ByEffect) -> Self {
        Self(normalised(std::array::from_fn(|index| self.0[index] * likelihoods[index])))
    }

    pub fn expect(&self, figures: &ByEffect) -> f64 {
        self.0.iter().zip(figures).map(|(chance, figure)| chance * figure).sum()
    }

    /// How much better a choice between `gains` and nothing would be, after seeing one of `outcomes`.
    pub fn worth_of_seeing(
        &self,
        outcomes: impl Iterator<Item = ByEffect>,
        gains: &ByEffect,
    ) -> f64 {
        let if_seen = |chances: ByEffect| {
            self.expect(&std::array::from_fn(|index| chances[index] * gains[index])).max(0.0)
        };
        outcomes.map(if_seen).sum::<f64>() - self.expect(gains).max(0.0)
    }

    pub fn habits(&self) -> Habits {
        let mut parts = Habits { cure: [0.0; 6], breadth: [0.0; 2], harm: Harm([0.0; 6]) };
        for (index, chance) in self.0.into_iter().enumerate() {
            let (cure, breadth, harm) = places(index);
            parts.cure[cure] += chance;
            parts.breadth[breadth] += chance;
            parts.harm.0[harm] += chance;
        }
        parts
    }
}
