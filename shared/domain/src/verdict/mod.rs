//! The final test's statistics, which docs/verdict.md explains.

mod bootstrap;
mod sensitivity;
mod sign_flip;

use serde::{Deserialize, Serialize};

/// With fewer units, not even a clean sweep reaches p ≤ 0.05.
pub const FEWEST_UNITS: usize = 5;

/// The risk of a false `improved` at the first opening.
const FIRST_ALPHA: f64 = 0.05;

/// An interval that ends below this gain means `not_improved`.
const WORTHWHILE_GAIN: f64 = 0.02;

/// Stands for "above zero" at the interval's lower end, where no more than that is shown.
const TOKEN_GAIN: f64 = 0.001;

/// Scores closer than this differ only by floating-point rounding.
const TIE: f64 = 1e-9;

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
    /// The larger of the sign-flip test's and the skew check's, so that it decides the verdict.
    pub p_value: f64,
    /// The smallest true gain that this test would have found four times in five.
    pub detectable_gain: f64,
    /// A regression that strikes up to this share of tasks could have gone unseen.
    pub missed_regression_rate: f64,
}

/// The verdict on paired scores. `opening` counts the final tests that have used these tasks, this
/// one included.
pub fn conclude(units: &[UnitScores], opening: u32) -> Conclusion {
    let alpha = alpha(opening);
    let differences = sorted(units.iter().map(|unit| settle_tie(unit.evolved - unit.baseline)));
    let gain = settle_tie(mean(&differences));
    let p_value = sign_flip::p_value(&differences).max(bootstrap::skew_p_value(&differences));
    let [lower, upper] = bootstrap::interval(&differences, alpha);

    // The tests decide on which side of zero the interval starts.
    let (verdict, lower) = if p_value <= alpha {
        (Verdict::Improved, lower.max(TOKEN_GAIN.min(gain / 2.0)))
    } else if upper < WORTHWHILE_GAIN {
        (Verdict::NotImproved, lower.min(0.0))
    } else {
        (Verdict::Inconclusive, lower.min(0.0))
    };

    Conclusion {
        verdict,
        units: units.len(),
        baseline: mean(&sorted(units.iter().map(|unit| unit.baseline))),
        evolved: mean(&sorted(units.iter().map(|unit| unit.evolved))),
        gain,
        interval: [lower, upper],
        confidence: 1.0 - 2.0 * alpha,
        p_value,
        detectable_gain: sensitivity::Noise::of(&differences).detectable_gain(units.len(), alpha),
        missed_regression_rate: sensitivity::missed_regression_rate(units.len(), alpha),
    }
}

/// The fewest units on which a test at this opening can end `improved`.
pub fn fewest_units(opening: u32) -> usize {
    sign_flip::fewest_wins(alpha(opening))
}

/// Before any rollout: about the smallest gain that `units` pass/fail tasks can show.
pub fn expected_detectable_gain(units: usize, opening: u32) -> f64 {
    sensitivity::Noise::TYPICAL_PASS_FAIL.detectable_gain(units, alpha(opening))
}

/// Falls with the square, so that the risks of all openings together stay below 8.3%.
fn alpha(opening: u32) -> f64 {
    FIRST_ALPHA / f64::from(opening.max(1)).powi(2)
}

fn settle_tie(difference: f64) -> f64 {
    if difference.abs() < TIE { 0.0 } else { difference }
}

/// Floating-point sums depend on their order, and a conclusion must not.
fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}
