//! The default policy when the aim is cost or time: show the proposer the dearest runs, and keep
//! each patch that takes less and does no harm.
//!
//! Rollouts run side by side, and patches in turn: two cuts that are each harmless may not be so
//! together, so a merge would need the whole check again.

use evolve_domain::run::Stop;

use crate::search::{OnRejection, Proposed, Run};

/// The dearest runs are looked for among so many tasks of the sample.
const SURVEY: usize = 48;
/// Every patch that is kept runs the whole sample, and the budget should pay for this many.
const SAMPLES_A_BUDGET: usize = 8;
const SMALLEST_SAMPLE: usize = 16;
const LARGEST_SAMPLE: usize = 200;
const MOST_MISSES_IN_A_ROW: usize = 10;

pub async fn search(run: &Run) -> Result<Stop, Stop> {
    let tasks = run.shuffled_train();
    let surveyed = &tasks[..sample_size(run).await?.min(SURVEY)];
    run.at("survey").take_stock(surveyed).await?;
    // Only now is a rollout's price known. All patches share the sample, so the original runs it once.
    let sample = &tasks[..sample_size(run).await?.max(surveyed.len())];

    let (mut attempts, mut misses) = (0, 0);
    // Known remedies are free to propose, and come to an end by themselves.
    while misses < MOST_MISSES_IN_A_ROW || run.has_few_remedies() {
        attempts += 1;
        let run = &run.at(&format!("attempt {attempts}"));
        run.require(sample.len(), 1).await?;
        let dearest = run.dearest(run.best(), surveyed, misses).await?;
        let attempt = || async {
            match run.propose(run.best(), &dearest.evidence, OnRejection::Revise).await? {
                Proposed::Candidate(patch) => run.gate_saving(patch, &dearest.tasks, sample).await,
                Proposed::Nothing => Ok(false),
                Proposed::Exhausted => Err(Stop::Exhausted),
            }
        };
        let is_kept = run.with_revisions(attempt).await?;
        misses = if is_kept { 0 } else { misses + 1 };
    }
    Ok(Stop::NoProgress)
}

async fn sample_size(run: &Run) -> Result<usize, Stop> {
    let left = run.means().await?.rollouts.map_or(usize::MAX, |left| left as usize);
    Ok((left / SAMPLES_A_BUDGET).clamp(SMALLEST_SAMPLE, LARGEST_SAMPLE).min(run.train().len()))
}
