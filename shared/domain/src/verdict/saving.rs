//! The verdict when the aim is cost or time: cheaper, and as good. Both must be shown, so each can
//! be tested at the full level.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bootstrap::{self, chance_mean_at_most};
use super::sensitivity::standard_errors_to_show;
use super::{Conclusion, UnitScores, Verdict, alpha, mean, means, p_value_of, settle_tie, sorted};
use crate::expense::Gauge;

/// The loss of score that still counts as "as good".
pub const MARGIN: f64 = 0.02;
/// The smallest share of the expense that is worth saving.
pub const WORTHWHILE_SAVING: f64 = 0.02;
/// Stands for "above zero" at the interval's lower end, where no more than that is shown.
const TOKEN_SAVING: f64 = 0.001;
const BISECTIONS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Saving {
    pub measured_in: Gauge,
    /// The mean expense of a task.
    pub baseline: f64,
    pub evolved: f64,
    /// The share of the baseline that is saved. It is negative if the finalist takes more.
    pub share: f64,
    pub interval: [f64; 2],
    pub is_cheaper: bool,
    /// Whether a loss of more than the margin is ruled out.
    pub is_as_good: bool,
    /// About how many units would rule that out four times in five, given the scatter seen.
    pub units_needed: usize,
}

/// The verdict on paired scores and expenses.
pub fn conclude(
    scores: &[UnitScores],
    expenses: &[UnitScores],
    gauge: Gauge,
    opening: u32,
) -> Conclusion {
    let (on_score, alpha) = (super::conclude(scores, opening), alpha(opening));
    let gains = sorted(scores.iter().map(|unit| settle_tie(unit.evolved - unit.baseline)));
    // A sign-flip test would take a sample that missed a rare, large loss for proof of none.
    let p_as_good = chance_mean_at_most(-MARGIN, &gains, -1.0);
    let p_cheaper = p_cheaper(expenses);
    let (is_as_good, is_cheaper) = (p_as_good <= alpha, p_cheaper <= alpha);
    let is_worse = on_score.is_worse && !is_as_good;

    // The tests decide on which side of its bar each interval starts.
    let [least_gain, most_gain] = bootstrap::interval(&gains, alpha);
    let least_gain = if is_as_good { least_gain.max(-MARGIN) } else { least_gain };
    let [share, least, most] = share_saved(expenses, alpha);
    let least = if is_cheaper { least.max(TOKEN_SAVING.min(share / 2.0)) } else { least.min(0.0) };

    let verdict = if is_as_good && is_cheaper {
        Verdict::Improved
    } else if is_worse || most_gain < -MARGIN || !is_cheaper && most < WORTHWHILE_SAVING {
        Verdict::NotImproved
    } else {
        Verdict::Inconclusive
    };
    let [baseline, evolved] = means(expenses);
    let scatter: Vec<_> = gains.iter().map(|gain| (gain - on_score.gain).powi(2)).collect();
    let saving = Saving {
        measured_in: gauge,
        baseline,
        evolved,
        share,
        interval: [least, most],
        is_cheaper,
        is_as_good,
        units_needed: units_needed(mean(&scatter), opening),
    };
    Conclusion {
        verdict,
        interval: [least_gain, most_gain],
        p_value: p_as_good.max(p_cheaper),
        is_worse,
        saving: Some(saving),
        ..on_score
    }
}

/// The fewest units on which ties alone show that a harness is as good.
pub fn fewest_units(opening: u32) -> usize {
    (alpha(opening).ln() / (1.0 - MARGIN).ln()).ceil() as usize
}

/// About how many units show, four times in five, that a harness with the same true score is as
/// good. `variance` is that of a unit's difference.
pub fn units_needed(variance: f64, opening: u32) -> usize {
    let for_noise = variance * (standard_errors_to_show(alpha(opening)) / MARGIN).powi(2);
    fewest_units(opening) + for_noise.ceil() as usize
}

/// About the smallest saving that `pairs` of rollouts can show, in the unit of the expense.
pub fn detectable(variance: f64, pairs: usize, opening: u32) -> f64 {
    standard_errors_to_show(alpha(opening)) * (variance / pairs as f64).sqrt()
}

/// The test of a gain, on savings that are scaled to its range.
fn p_cheaper(expenses: &[UnitScores]) -> f64 {
    let dearest = expenses.iter().map(|unit| unit.baseline.max(unit.evolved));
    let scale = dearest.fold(f64::MIN_POSITIVE, f64::max);
    let saved = |unit: &UnitScores| settle_tie((unit.baseline - unit.evolved) / scale);
    p_value_of(&sorted(expenses.iter().map(saved)))
}

/// The share, with its bounds: a Bayesian bootstrap of the ratio of the means. An expense has no
/// limit, so the imagined unit is the most extreme one seen, or else a typical one that saves
/// nothing, or everything.
fn share_saved(expenses: &[UnitScores], alpha: f64) -> [f64; 3] {
    let [baseline, evolved] = means(expenses);
    if baseline == 0.0 {
        return [0.0; 3];
    }
    // Their mean is zero at the true ratio. `side` is 1 to ask if it is lower, and -1 if higher.
    let is_excluded = |ratio: f64, side: f64, imagined_ratio: f64| {
        let residual = |unit: &UnitScores| side * (ratio * unit.baseline - unit.evolved);
        let residuals = sorted(expenses.iter().map(residual));
        let imagined = residuals[0].min(side * (ratio - imagined_ratio) * baseline);
        chance_mean_at_most(0.0, &residuals, imagined) <= alpha
    };
    let ratio = evolved / baseline;
    let highest = edge(ratio, 1.0, |ratio| is_excluded(ratio, 1.0, 1.0));
    let lowest = edge(ratio, 0.0, |ratio| is_excluded(ratio, -1.0, 0.0));
    [ratio, highest, lowest].map(|ratio| 1.0 - ratio)
}

/// The first excluded ratio on the way to `end`, on a scale where 0 is 0 and 1 is infinity.
fn edge(ratio: f64, end: f64, is_excluded: impl Fn(f64) -> bool) -> f64 {
    let ratio_at = |place: f64| place / (1.0 - place).max(f64::EPSILON);
    let (mut plausible, mut excluded) = (ratio / (1.0 + ratio), end);
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(plausible, excluded);
        if is_excluded(ratio_at(middle)) {
            excluded = middle;
        } else {
            plausible = middle;
        }
    }
    ratio_at(excluded)
}
