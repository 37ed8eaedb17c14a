//! The performance gate: a pure decision on the evidence so far.

use evolve_domain::candidate::{Decision, Gate};
use evolve_domain::message::{BatchScores, Ruling};
use evolve_domain::score::Fraction;

/// Sums of scores are compared, not means, and this absorbs their rounding: a fall of one task in
/// forty is exactly a tolerance of 0.025.
const ROUNDING: f64 = 1e-9;

/// The score must not fall on the first batch, nor by more than `tolerance` on any other. Batches
/// are asked for one at a time, so a patch that fails early costs no more.
pub fn rule(batches: &[Option<BatchScores>], tolerance: f64) -> Ruling {
    let mut figures = Vec::new();
    for (index, batch) in batches.iter().enumerate() {
        let Some(batch) = batch else { return Ruling::Run(index) };
        let total = |scores: &[Fraction]| scores.iter().map(|score| score.get()).sum::<f64>();
        let (before, after, tasks) =
            (total(&batch.parent), total(&batch.candidate), batch.parent.len() as f64);
        let (which, allowed) =
            if index == 0 { ("its", 0.0) } else { ("an earlier", tolerance * tasks) };
        let figure = format!(
            "{:.1}% → {:.1}% on {which} train batch",
            100.0 * before / tasks,
            100.0 * after / tasks
        );
        if before - after > allowed + ROUNDING {
            return Ruling::Decided(Decision::reject(Gate::Performance, figure));
        }
        figures.push(figure);
    }
    Ruling::Decided(Decision::accept(
        Gate::Performance,
        figures.into_iter().next().unwrap_or_default(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each batch is (passes before, passes after) of 40. `None` means that more is asked for.
    fn accepts(batches: &[Option<(usize, usize)>]) -> Option<bool> {
        let scores = |passes| (0..40).map(|task| Fraction::from(task < passes)).collect();
        let batch = |(parent, candidate)| BatchScores {
            parent: scores(parent),
            candidate: scores(candidate),
        };
        let batches: Vec<_> = batches.iter().map(|counts| counts.map(batch)).collect();
        match rule(&batches, 0.025) {
            Ruling::Decided(decision) => Some(decision.accepted),
            Ruling::Run(_) => None,
        }
    }

    #[test]
    fn one_lost_task_in_forty_is_tolerated_on_earlier_batches_only() {
        for passes in 2..=40 {
            assert_eq!(accepts(&[Some((passes, passes)), Some((passes, passes - 1))]), Some(true));
            assert_eq!(accepts(&[Some((0, 40)), Some((passes, passes - 2))]), Some(false));
            assert_eq!(accepts(&[Some((passes, passes - 1)), None]), Some(false));
            assert_eq!(accepts(&[Some((passes, passes)), None]), None);
        }
    }
}
