//! The final test's statistics, which docs/verdict.md explains.

mod bootstrap;
pub mod saving;
mod sensitivity;
pub mod sign_flip;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// With fewer units, not even a clean sweep reaches p ≤ 0.05.
pub const FEWEST_UNITS: usize = 5;

/// A split of fewer tasks leaves a test that only a clean sweep can pass, and little to search on.
pub const FEWEST_TO_SPLIT: usize = 20;

/// The risk of a false `improved` at the first opening.
const FIRST_ALPHA: f64 = 0.05;

/// An interval that ends below this gain means `not_improved`.
const WORTHWHILE_GAIN: f64 = 0.02;

/// To miss a fall in a guarded metric costs more than to lose a gain, so its bar is lower.
const GUARD_ALPHA: f64 = 0.1;
/// Stands for "above zero" at the interval's lower end, where no more than that is shown.
const TOKEN_GAIN: f64 = 0.001;

/// Scores closer than this differ only by floating-point rounding.
const TIE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Improved,
    NotImproved,
    Inconclusive,
    Unproven,
}

/// One unit's mean under each harness: of a score from 0 to 1, or of a metric or an expense.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnitScores {
    pub baseline: f64,
    pub evolved: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Whether the same test, with the sides swapped, would have ended `improved`.
    pub is_worse: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, MetricChange>,
    /// `None` if the aim is the score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saving: Option<saving::Saving>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricChange {
    pub baseline: f64,
    pub evolved: f64,
    /// Whether it is guarded, and its fall is confirmed.
    pub blocks: bool,
}

impl Conclusion {
    /// Reports a named metric. A confirmed fall in a guarded one takes `improved` away.
    pub fn weigh_metric(&mut self, name: String, units: &[UnitScores], is_guarded: bool) {
        let falls = sorted(units.iter().map(|unit| settle_tie(unit.baseline - unit.evolved)));
        let blocks = is_guarded && sign_flip::p_value(&falls) <= GUARD_ALPHA;
        if blocks {
            self.verdict = Verdict::NotImproved;
        }
        let [baseline, evolved] = means(units);
        self.metrics.insert(name, MetricChange { baseline, evolved, blocks });
    }
}

/// The verdict on paired scores. `opening` counts the final tests that have used these tasks, this
/// one included.
pub fn conclude(units: &[UnitScores], opening: u32) -> Conclusion {
    let alpha = alpha(opening);
    let differences = sorted(units.iter().map(|unit| settle_tie(unit.evolved - unit.baseline)));
    let gain = settle_tie(mean(&differences));
    let p_value = p_value_of(&differences);
    let is_worse = gain < 0.0 && p_value_of(&sorted(differences.iter().map(|gain| -gain))) <= alpha;
    let [baseline, evolved] = means(units);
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
        baseline,
        evolved,
        gain,
        interval: [lower, upper],
        confidence: 1.0 - 2.0 * alpha,
        p_value,
        detectable_gain: sensitivity::Noise::of(&differences).detectable_gain(units.len(), alpha),
        missed_regression_rate: sensitivity::missed_regression_rate(units.len(), alpha),
        is_worse,
        metrics: BTreeMap::new(),
        saving: None,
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

/// A 90% interval for one harness's mean score. It is Wilson's, which is wide for graded scores.
pub fn score_interval(mean: f64, units: usize) -> [f64; 2] {
    const Z: f64 = 1.645;
    let pull = Z * Z / units.max(1) as f64;
    let reach = (pull * mean * (1.0 - mean) + pull * pull / 4.0).sqrt();
    [-reach, reach].map(|reach| ((mean + pull / 2.0 + reach) / (1.0 + pull)).clamp(0.0, 1.0))
}

fn p_value_of(differences: &[f64]) -> f64 {
    sign_flip::p_value(differences).max(bootstrap::skew_p_value(differences))
}

fn means(units: &[UnitScores]) -> [f64; 2] {
    let baseline = sorted(units.iter().map(|unit| unit.baseline));
    [mean(&baseline), mean(&sorted(units.iter().map(|unit| unit.evolved)))]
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
