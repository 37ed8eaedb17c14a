//! A task that a patch can be tried on, and what its results say of the patch.

use serde::{Deserialize, Serialize};

use super::effects::{ByEffect, by_cure};
use super::{BROKEN_RATE, Rate, Tally};

const LEFT_AFTER_A_CURE: f64 = 0.02;
/// A failure that the proposer saw has as it were so many chances to be cured, and others have one.
const CHANCES_IF_SHOWN: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    /// It fails for the cause that the patch is to cure.
    Target,
    /// It fails for another.
    Failing,
    Passing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Witness {
    pub group: Group,
    /// The proposer saw it, and the other targets may fail for other reasons.
    pub is_favoured: bool,
    /// Under the parent. For a target, that of the one cause.
    pub rate: Rate,
    /// Under the patch.
    pub tally: Tally,
}

impl Witness {
    pub(super) fn likelihood(&self, tally: Tally) -> ByEffect {
        let at = |left: f64| self.rate.expect(|rate| tally.likelihood(rate * left));
        let (cured, uncured) = (at(LEFT_AFTER_A_CURE), at(1.0));
        let broken = tally.likelihood(BROKEN_RATE);
        // A patch may help every task somewhat, or cure some outright and leave the others.
        let helped = |cure: f64| {
            let left = (1.0 - cure).powf(if self.is_favoured { CHANCES_IF_SHOWN } else { 1.0 });
            ((1.0 - left) * cured + left * uncured + at(left)) / 2.0
        };
        by_cure(helped, |effect, helped| match self.group {
            // A broken target fails for a new cause, which is not what its tally counts.
            Group::Target => helped,
            _ => {
                let unharmed = if effect.is_broad { helped } else { uncured };
                (1.0 - effect.harm) * unharmed + effect.harm * broken
            }
        })
    }

    /// That its next `runs` go wrong `bad` times, in any one order.
    pub(super) fn chance(&self, bad: f64, runs: f64) -> ByEffect {
        let before = self.likelihood(self.tally);
        let after = self.likelihood(self.tally.with(bad, runs));
        std::array::from_fn(|index| after[index] / before[index])
    }
}
