//! Recovery from loops: how long a run may stall, which is as long as any that passed did.

use evolve_domain::trajectory::Ending;

use super::runs::{Call, Run, Runs};

const LEAST_REPEATS: usize = 1;
const LEAST_ERRORS: usize = 2;

pub fn entries(failed: &Run, runs: &Runs) -> Vec<String> {
    let repeats = runs.passed.iter().map(most_repeats).fold(LEAST_REPEATS, usize::max);
    let errors = runs.passed.iter().map(most_errors).fold(LEAST_ERRORS, usize::max);
    let is_stuck = most_repeats(failed) > repeats
        || most_errors(failed) > errors
        || failed.ending == Ending::CallLimit && !failed.calls.is_empty();
    Vec::from_iter(is_stuck.then(|| format!("repeats: {repeats}, errors: {errors}")))
}

/// Steps in a row whose call gave what it gave the last time. So a cycle of calls counts too.
fn most_repeats(run: &Run) -> usize {
    longest_streak(run.calls.iter().enumerate().map(|(at, call)| {
        let same = |other: &&Call| other.name == call.name && other.args == call.args;
        run.calls[..at].iter().rfind(same).is_some_and(|last| last.result == call.result)
    }))
}

fn most_errors(run: &Run) -> usize {
    longest_streak(run.calls.iter().map(Call::has_failed))
}

fn longest_streak(steps: impl Iterator<Item = bool>) -> usize {
    steps.collect::<Vec<_>>().split(|holds| !holds).map(<[bool]>::len).max().unwrap_or(0)
}
