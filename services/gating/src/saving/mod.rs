//! The performance gate when the aim is cost or time: a pure decision on the evidence so far. A
//! saving shows in a few rollouts and harm only in many, so the saving is asked for first.

mod harm;
#[cfg(test)]
mod tests;

use evolve_domain::candidate::{Decision, Gate};
use evolve_domain::expense::Gauge;
use evolve_domain::message::{CheckSaving, Pair, SavingRuling};
use evolve_domain::score::mean;
use evolve_domain::verdict::saving::WORTHWHILE_SAVING;

use self::harm::Harm;

/// Each later round doubles the tasks tried.
const FIRST_ROUND: usize = 8;
/// Fewer tasks may well miss the few on which a patch saves much.
const TELLING_SAMPLE: usize = 32;

pub fn rule(evidence: &CheckSaving, gauge: Gauge) -> SavingRuling {
    let CheckSaving { dearest, tried, sample_size, .. } = evidence;
    let reject = |saved: &Saved, reason| {
        SavingRuling::Decided(Decision::reject(Gate::Performance, reason), saved.share)
    };
    let too_little = |saved: &Saved, tasks: String| {
        reject(saved, format!("it saves too little: {} on {tasks}", saved.describe(gauge)))
    };
    let at_best = Saved::of(dearest);
    if at_best.share + at_best.error < WORTHWHILE_SAVING {
        return too_little(&at_best, format!("{} of the dearest train tasks", dearest.len()));
    }

    let saved = Saved::of(&tried.iter().map(|task| task.expense).collect::<Vec<_>>());
    let (is_complete, tasks) =
        (tried.len() >= *sample_size, format!("{} train tasks", tried.len()));
    let is_too_little = match is_complete {
        true => saved.share < WORTHWHILE_SAVING.max(2.0 * saved.error),
        false => tried.len() >= TELLING_SAMPLE && saved.share + saved.error < WORTHWHILE_SAVING,
    };
    if is_too_little {
        return too_little(&saved, tasks);
    }

    let figures = format!("{} on {tasks}", saved.describe(gauge));
    match harm::weigh(evidence) {
        Harm::Suspected(tasks) => SavingRuling::Rerun(tasks),
        Harm::Confirmed { points } => reject(
            &saved,
            format!("it scores {points:.1} points below the original, for {figures}"),
        ),
        Harm::Unseen if is_complete => SavingRuling::Decided(
            Decision::accept(Gate::Performance, format!("{figures}, with no harm seen")),
            saved.share,
        ),
        Harm::Unseen => SavingRuling::Extend((2 * tried.len()).max(FIRST_ROUND).min(*sample_size)),
    }
}

struct Saved {
    means: Pair,
    share: f64,
    /// The share's standard error.
    error: f64,
}

impl Saved {
    fn of(expenses: &[Pair]) -> Self {
        let means @ [before, after] = [0, 1].map(|side| mean(expenses.iter().map(|it| it[side])));
        if before == 0.0 {
            return Self { means, share: 0.0, error: 0.0 };
        }
        let ratio = after / before;
        let residuals: Vec<_> = expenses.iter().map(|[old, new]| new - ratio * old).collect();
        Self { means, share: 1.0 - ratio, error: variance_of_mean(&residuals).sqrt() / before }
    }

    fn describe(&self, gauge: Gauge) -> String {
        let [before, after] = self.means.map(|mean| gauge.amount(mean));
        format!("{before} → {after} a task")
    }
}

/// It is 0 for fewer than two values, which show no scatter.
fn variance_of_mean(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    mean(values.iter().map(|value| (value - centre).powi(2))) / (values.len().max(2) - 1) as f64
}
