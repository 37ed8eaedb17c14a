//! The verdict for a reader who knows no statistics.

use evolve_domain::run::{State, Status, TestResult};
use evolve_domain::verdict::{Conclusion, Verdict};

use super::points;

/// A paragraph each. There are none before the verdict.
pub fn explanation(status: &Status) -> Vec<String> {
    let State::Finished { stop, test } = &status.state else { return Vec::new() };
    let stopped = format!("The search stopped because {}.", stop.describe());
    match (test, status.verdict()) {
        (Some(test), _) => vec![meaning(&test.conclusion), format!("{} {stopped}", method(test))],
        (None, Some(Verdict::Unproven)) => vec![format!(
            "The patches were chosen on the only tasks there are, so these scores flatter them. \
             Read the change before you use it. {stopped}"
        )],
        (None, _) => vec![format!("Keep the original harness. No test task was used. {stopped}")],
    }
}

fn meaning(result: &Conclusion) -> String {
    let finding = match result.verdict {
        Verdict::Improved if result.saving.is_some() => {
            "The evolved harness takes less, and scores at most 2 points lower, beyond what chance \
             would explain."
        }
        Verdict::Inconclusive if result.saving.is_some() => {
            "The test could not show that it both takes less and is as good, so keep the original \
             for now."
        }
        Verdict::Improved => "The evolved harness did better than chance would explain.",
        _ if result.metrics.values().any(|metric| metric.blocks) => {
            "A guarded metric fell, so keep the original harness."
        }
        _ if result.is_worse => "The evolved harness did worse, so keep the original.",
        Verdict::Inconclusive => {
            "The test cannot tell the two harnesses apart, so keep the original for now."
        }
        _ => "It brings nothing that matters, so keep the original harness.",
    };
    let [low, high] = result.interval.map(points);
    format!(
        "{finding} On more tasks like these, the change in score likely lies between {low} and \
         {high} points out of 100."
    )
}

fn method(test: &TestResult) -> String {
    let result = &test.conclusion;
    let rollouts = match test.repeats {
        1 => "one rollout".to_owned(),
        repeats => format!("{repeats} rollouts"),
    };
    let p_value = match result.p_value {
        ..1e-4 => "p < 0.0001".to_owned(),
        p_value => format!("p = {p_value:.4}"),
    };
    let reach = match &result.saving {
        Some(saving) => format!(
            "That is for the claim that the candidate is both {} and at most 2 points worse.",
            saving.measured_in.comparative()
        ),
        None => format!(
            "It would find a true gain of about {:.0} points four times in five, and a smaller one less often.",
            100.0 * result.detectable_gain
        ),
    };
    format!(
        "The final test ran both harnesses afresh on tasks that the search never saw, with \
         {rollouts} of each on each task, and gave {p_value}. {reach} A regression on up to \
         {:.1}% of tasks could have gone unseen.",
        100.0 * result.missed_regression_rate,
    )
}
