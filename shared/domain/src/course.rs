//! How a search's score and spending went over time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::money::Usd;

/// Two waypoints at most for each patch: when it was decided, and the last news before the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Course(Vec<Waypoint>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waypoint {
    /// How many patches had been decided.
    pub patches: usize,
    /// The policy's latest estimate of the best harness's score on train.
    pub score: f64,
    pub rollouts: u64,
    pub usd: Usd,
}

impl Course {
    pub fn waypoints(&self) -> &[Waypoint] {
        &self.0
    }

    /// Where the search was once so many patches had been decided.
    pub fn after(&self, patches: usize) -> Option<&Waypoint> {
        self.0.iter().find(|waypoint| waypoint.patches >= patches)
    }

    pub fn pass(&mut self, waypoint: Waypoint) {
        if self.0.last().is_some_and(|last| last.says_the_same_as(&waypoint)) {
            return;
        }
        // A raised budget takes the search back to where it was first refused.
        self.0.retain(|earlier| earlier.patches <= waypoint.patches);
        if matches!(self.0[..], [.., first, _] if first.patches == waypoint.patches) {
            self.0.pop();
        }
        self.0.push(waypoint);
    }
}

impl Waypoint {
    fn says_the_same_as(&self, other: &Self) -> bool {
        (self.patches, self.score) == (other.patches, other.score)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_first_and_last_news_of_each_patch() {
        let mut course = Course::default();
        for (patches, rollouts) in [0, 0, 0, 1, 2, 2, 1, 1].into_iter().zip(1..) {
            course.pass(Waypoint {
                patches,
                score: rollouts as f64 / 10.0,
                rollouts,
                usd: Usd::ZERO,
            });
        }
        let kept: Vec<_> = course.waypoints().iter().map(|at| (at.patches, at.rollouts)).collect();
        assert_eq!(kept, [(0, 1), (0, 3), (1, 4), (1, 8)]);
    }
}
