//! A harness's expense, for a measurement whose aim is cost or time.

use evolve_domain::expense::{Expense, Gauge, Noise};
use evolve_domain::rollout::Outcome;
use evolve_domain::score::mean;

/// `outcomes` has each repeat of the `tasks` in turn.
pub fn summarise(gauge: Gauge, outcomes: &[Outcome], tasks: usize) -> Expense {
    const Z_FOR_90_PERCENT: f64 = 1.645;
    let repeats: Vec<_> = outcomes.chunks(tasks).collect();
    let of_task = |at: usize| mean(repeats.iter().map(|repeat| repeat[at].expense()));
    let centre = mean((0..tasks).map(of_task));
    let variance = mean((0..tasks).map(|at| (of_task(at) - centre).powi(2)));
    let reach = Z_FOR_90_PERCENT * (variance / (tasks.max(2) - 1) as f64).sqrt();
    Expense {
        measured_in: gauge,
        mean: centre,
        interval: [(centre - reach).max(0.0), centre + reach],
        noise: repeats.get(1).map(|second| Noise::between(repeats[0], second)),
    }
}
