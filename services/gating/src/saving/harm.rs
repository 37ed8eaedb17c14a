//! Whether a candidate scores below the original.

use evolve_domain::message::{CheckSaving, TriedTask};
use evolve_domain::score::mean;
use evolve_domain::verdict::saving::MARGIN;

use super::variance_of_mean;

/// The final test needs most of its margin for its own uncertainty.
const TOLERATED_LOSS: f64 = MARGIN / 4.0;
/// A loss is looked into before the sample's end if it is this many times its own scatter, as three
/// lost tasks and no won one are.
const ALARM: f64 = 1.5;
const FEWEST_RERUNS: usize = 2;
const MOST_RERUNS: usize = 4;
const ROUNDING: f64 = 1e-9;

pub enum Harm {
    Unseen,
    /// The tasks at these places need another rollout on both sides.
    Suspected(Vec<usize>),
    Confirmed {
        points: f64,
    },
}

pub fn weigh(CheckSaving { tried, sample_size, can_rerun, .. }: &CheckSaving) -> Harm {
    let is_complete = tried.len() >= *sample_size;
    let losses: Vec<_> = tried.iter().map(|task| mean(losses_on(task))).collect();
    let loss: f64 = losses.iter().sum();
    let scatter = losses.iter().map(|loss| loss * loss).sum::<f64>().sqrt();
    let excess = loss - TOLERATED_LOSS * *sample_size as f64 - ROUNDING;
    if excess < 0.0 || !is_complete && loss < ALARM * scatter {
        return Harm::Unseen;
    }

    let noise = tried.iter().map(|task| variance_of_mean(&losses_on(task))).sum::<f64>().sqrt();
    let is_clear = excess > 2.0 * noise;
    let reruns = if is_complete && !is_clear { MOST_RERUNS } else { FEWEST_RERUNS };
    // Won tasks are rerun too, or luck could offset a real loss.
    let is_owed = |task: &TriedTask| task.score[0] != task.score[1] && task.reruns.len() < reruns;
    let owed: Vec<_> = (0..tried.len()).filter(|&at| *can_rerun && is_owed(&tried[at])).collect();
    if !owed.is_empty() {
        Harm::Suspected(owed)
    } else if is_clear || is_complete && excess > noise {
        Harm::Confirmed { points: 100.0 * loss / tried.len() as f64 }
    } else {
        Harm::Unseen
    }
}

/// A task is rerun because of its first result, so that one counts only while it is alone.
fn losses_on(task: &TriedTask) -> Vec<f64> {
    let counted =
        if task.reruns.len() < FEWEST_RERUNS { &[task.score][..] } else { &task.reruns[..] };
    counted.iter().map(|[original, candidate]| original - candidate).collect()
}
