//! The Bayesian bootstrap of the mean difference, with one imagined unit for what the sample may
//! have missed. It assumes no symmetry, and is computed exactly rather than sampled.

use std::iter::once;

use super::{TIE, mean};

/// Places each end of the interval to within 0.00004, rounded outwards.
const BISECTIONS: usize = 16;

/// Gaffke's bounds, which imagine a unit at the far end of the range. Each leaves out a tail of
/// `alpha`, and on differences that are all -1 or 1 they are Clopper and Pearson's.
pub fn interval(differences: &[f64], alpha: f64) -> [f64; 2] {
    let mirrored: Vec<f64> = differences.iter().map(|difference| -difference).collect();
    [lower_bound(differences, alpha), -lower_bound(&mirrored, alpha)]
}

/// The sign-flip test takes losses to be as large as gains, so many small gains can fool it beside a
/// few large losses. Where the worst loss exceeds the best gain, this check imagines it once more.
/// On differences of -1, 0 and 1 it is never the stricter of the two.
pub fn skew_p_value(differences: &[f64]) -> f64 {
    let worst = differences.iter().copied().fold(0.0, f64::min);
    let best = differences.iter().copied().fold(0.0, f64::max);
    chance_mean_at_most(0.0, differences, if worst + best < -TIE { worst } else { 0.0 })
}

fn lower_bound(differences: &[f64], alpha: f64) -> f64 {
    let (mut excluded, mut plausible) = (-1.0, mean(differences));
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(excluded, plausible);
        if chance_mean_at_most(middle, differences, -1.0) <= alpha {
            excluded = middle;
        } else {
            plausible = middle;
        }
    }
    excluded
}

/// The chance that the mean is at most `limit` when each value has an exponential random weight.
///
/// Picture the weighted distances above and below the limit as two queues of timers, running side by
/// side: the mean is below if the queue above runs out first. Exponential timers have no memory, so
/// of the two in front, the one above ends first with chance `below / (above + below)`.
pub fn chance_mean_at_most(limit: f64, differences: &[f64], imagined: f64) -> f64 {
    let distances = differences.iter().copied().chain(once(imagined)).map(|value| value - limit);
    let queue_above: Vec<f64> = distances.clone().filter(|&distance| distance > 0.0).collect();

    // `chances[i]`: the chance that the first `i + 1` timers above end before those below so far.
    let mut chances = vec![0.0; queue_above.len()];
    for below in distances.filter(|&distance| distance < 0.0).map(f64::abs) {
        let mut with_one_fewer = 1.0;
        for (chance, above) in chances.iter_mut().zip(&queue_above) {
            let ends_first = below / (above + below);
            *chance = ends_first * with_one_fewer + (1.0 - ends_first) * *chance;
            with_one_fewer = *chance;
        }
    }
    chances.last().copied().unwrap_or(1.0)
}
