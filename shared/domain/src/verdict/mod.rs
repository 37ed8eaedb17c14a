//! The final test's statistics.

use serde::{Deserialize, Serialize};

/// With fewer units, not even a clean sweep reaches p ≤ 0.05.
pub const FEWEST_UNITS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Improved,
    NotImproved,
    Inconclusive,
    Unproven,
}

/// One unit's mean score under each harness, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnitScores {
    pub baseline: f64,
    pub evolved: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub verdict: Verdict,
    pub units: usize,
    pub baseline: f64,
    pub evolved: f64,
    pub gain: f64,
    pub interval: [f64; 2],
    /// The interval's level: 0.9, or more where the tasks were opened before.
    pub confidence: f64,
    pub p_value: f64,
    /// The smallest true gain that this test would have found four times in five.
    pub detectable_gain: f64,
    /// A regression that strikes up to this share of tasks could have gone unseen.
    pub missed_regression_rate: f64,
}

/// The verdict on paired scores. `opening` counts the final tests that have used these tasks, this
/// one included.
pub fn conclude(_units: &[UnitScores], _opening: u32) -> Conclusion {
    unimplemented!()
}

/// The fewest units on which a test at this opening can end `improved`.
pub fn fewest_units(_opening: u32) -> usize {
    unimplemented!()
}

/// Before any rollout: about the smallest gain that `units` pass/fail tasks can show.
pub fn expected_detectable_gain(_units: usize, _opening: u32) -> f64 {
    unimplemented!()
}
