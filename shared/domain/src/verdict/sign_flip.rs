//! The one-sided sign-flip test: had a coin chosen the sign of each difference, how often would the
//! losses add up to no more than they did?

use super::TIE;

/// Up to this many changed units, every choice of signs is tried.
const MOST_ENUMERATED: usize = 12;

/// Above that, sums are counted on a grid with this many steps for each changed unit.
const STEPS_PER_UNIT: usize = 64;

/// Small tests can afford a finer grid, and the cap keeps the work linear for huge ones.
const FEWEST_STEPS: usize = 1 << 12;
const MOST_STEPS: usize = 1 << 17;

/// The shortest clean sweep with p ≤ `alpha`.
pub fn fewest_wins(alpha: f64) -> usize {
    (-alpha.log2()).ceil() as usize
}

pub fn p_value(differences: &[f64]) -> f64 {
    let changes: Vec<f64> = differences.iter().copied().filter(|&change| change != 0.0).collect();
    if changes.len() <= MOST_ENUMERATED { by_enumeration(&changes) } else { on_grid(&changes) }
}

fn by_enumeration(changes: &[f64]) -> f64 {
    let lost: f64 = changes.iter().map(|change| (-change).max(0.0)).sum();
    let mut sums = vec![0.0];
    for change in changes {
        sums = sums.iter().flat_map(|&sum| [sum, sum + change.abs()]).collect();
    }
    sums.iter().filter(|&&sum| sum < lost + TIE).count() as f64 / sums.len() as f64
}

/// Rounding a size never looks at its sign, so the test keeps its level on any grid.
fn on_grid(changes: &[f64]) -> f64 {
    let scale = grid_scale(changes);
    let steps = |change: &f64| (change.abs() * scale).round().max(1.0) as usize;
    let lost: usize = changes.iter().filter(|&&change| change < 0.0).map(steps).sum();
    let mut sizes: Vec<usize> = changes.iter().map(steps).collect();
    // Small sizes first keep the table short for longest.
    sizes.sort_unstable();

    // `chances[sum]`: the chance that the losses so far add up to `sum`.
    let mut chances = vec![1.0];
    for size in sizes {
        let halves: Vec<f64> = chances.iter().map(|chance| chance / 2.0).collect();
        chances.copy_from_slice(&halves);
        chances.resize((halves.len() + size).min(lost + 1), 0.0);
        for (chance, half) in chances.iter_mut().skip(size).zip(halves) {
            *chance += half;
        }
    }
    chances.iter().sum::<f64>().clamp(f64::MIN_POSITIVE, 1.0)
}

/// Steps for a difference of 1: a denominator common to all changes, such as the number of repeats,
/// or failing that the finest affordable scale.
fn grid_scale(changes: &[f64]) -> f64 {
    let steps = (STEPS_PER_UNIT * changes.len()).clamp(FEWEST_STEPS, MOST_STEPS);
    let finest = steps as f64 / changes.iter().map(|change| change.abs()).sum::<f64>();
    let is_whole = |value: f64| (value - value.round()).abs() < TIE;
    (1..=steps.min(finest as usize))
        .map(|denominator| denominator as f64)
        .find(|denominator| changes.iter().all(|change| is_whole(change * denominator)))
        .unwrap_or(finest)
}
