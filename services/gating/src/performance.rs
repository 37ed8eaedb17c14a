//! The performance gate: a pure decision on the evidence so far.

use evolve_domain::candidate::{Decision, Gate};
use evolve_domain::message::{BatchScores, Ruling};
use evolve_domain::method::Bar;
use evolve_domain::score::Fraction;

/// Sums of scores are compared, not means, and this absorbs their rounding: a fall of one task in
/// forty is exactly a tolerance of 0.025.
const ROUNDING: f64 = 1e-9;

/// Batches are asked for one at a time, so a patch that fails early costs no more. `calls` are the
/// parent's and the candidate's, on the first.
pub fn rule(
    bar: Bar,
    batches: &[Option<BatchScores>],
    tolerance: f64,
    calls: Option<[usize; 2]>,
) -> Ruling {
    let reject = |reason| Ruling::Decided(Decision::reject(Gate::Performance, reason));
    let (mut figures, mut has_risen) = (Vec::new(), false);
    for (index, batch) in batches.iter().enumerate() {
        let Some(batch) = batch else { return Ruling::Run(index) };
        let change = Change::of(batch);
        let (gain, rises) = (change.won - change.lost, change.won > change.lost + ROUNDING);
        let (holds, place) = match (bar, index) {
            (Bar::StrictGain, _) => (rises, "its train batch"),
            (Bar::ScreenConfirm, 0) => (rises && change.lost <= gain + ROUNDING, "its train batch"),
            (Bar::ScreenConfirm, 1) => (rises, "a rerun of that batch"),
            (_, 0) => (gain >= -ROUNDING, "its train batch"),
            (Bar::BothSplits | Bar::FewerCalls, _) => (gain >= -ROUNDING, "validation"),
            _ => (gain >= -tolerance * change.tasks - ROUNDING, "an earlier train batch"),
        };
        let mut figure = format!("{:.1}% → {:.1}% on {place}", change.before, change.after);
        if index == 0 && bar != Bar::NoFall {
            figure += &format!(", with {} better and {} worse", change.better, change.worse);
        }
        figures.push(figure);
        if !holds {
            return reject(
                figures.split_off(if bar == Bar::NoFall { index } else { 0 }).join("; "),
            );
        }
        has_risen |= rises;
    }
    figures.truncate(if bar == Bar::NoFall { 1 } else { 2 });
    figures.extend(calls.map(|[before, after]| format!("{before} → {after} model calls")));
    let is_leaner = calls.is_some_and(|[before, after]| after < before);
    let reason = match bar {
        Bar::Open => "the pool takes every sibling".to_owned(),
        Bar::BothSplits | Bar::FewerCalls if !has_risen && !is_leaner => {
            return reject(figures.join("; "));
        }
        _ => figures.join("; "),
    };
    Ruling::Decided(Decision::accept(Gate::Performance, reason))
}

struct Change {
    tasks: f64,
    /// Mean scores, in percent.
    before: f64,
    after: f64,
    /// How many tasks rose and fell, and by how much in all.
    better: usize,
    worse: usize,
    won: f64,
    lost: f64,
}

impl Change {
    fn of(BatchScores { parent, candidate }: &BatchScores) -> Self {
        let tasks = parent.len() as f64;
        let percent = |scores: &[Fraction]| {
            100.0 * scores.iter().map(|score| score.get()).sum::<f64>() / tasks
        };
        let steps = parent.iter().zip(candidate).map(|(before, after)| after.get() - before.get());
        let (rises, falls): (Vec<_>, Vec<_>) =
            steps.filter(|step| *step != 0.0).partition(|step| *step > 0.0);
        Self {
            tasks,
            before: percent(parent),
            after: percent(candidate),
            better: rises.len(),
            worse: falls.len(),
            won: rises.iter().sum(),
            lost: -falls.iter().sum::<f64>(),
        }
    }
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
        match rule(Bar::NoFall, &batches, 0.025, None) {
            Ruling::Decided(decision) => Some(decision.accepted),
            Ruling::Run(_) => None,
        }
    }

    #[test]
    fn the_screen_wants_twice_as_much_won_as_lost() {
        let passes_screen = |won: usize, lost: usize| {
            let side = |wins: bool| (0..won + lost).map(move |task| ((task < won) == wins).into());
            let batch =
                BatchScores { parent: side(false).collect(), candidate: side(true).collect() };
            matches!(rule(Bar::ScreenConfirm, &[Some(batch), None], 0.0, None), Ruling::Run(1))
        };
        assert!(passes_screen(1, 0) && passes_screen(4, 2));
        assert!(!passes_screen(3, 2) && !passes_screen(0, 1));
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
