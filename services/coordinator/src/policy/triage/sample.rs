//! Which tasks to run just to learn how the best harness does.

use evolve_domain::run::Stop;

use super::board::State;

/// A sample has this many times the root of the rollouts left.
const SCALE: f64 = 4.7;
const LARGEST: f64 = 200.0;
const LARGEST_SHARE: f64 = 0.25;
/// Under some caps nothing is known of what is left until a few rollouts have shown their cost.
const FIRST_IF_UNPRICED: usize = 8;
/// An agent that can vary is not called perfect on fewer passes, in all and for each task.
const PASSES_TO_BE_PERFECT: usize = 48;
const PASSES_A_TASK: usize = 4;

fn size(state: &State) -> usize {
    let most = LARGEST.min(LARGEST_SHARE * state.left).max(1.0);
    ((SCALE * state.left.sqrt()).clamp(1.0, most) as usize).min(state.ledger().records.len())
}

/// What the ledger lacks for a fair sample, as it does at the start and after a sweeping patch.
pub fn wanting(state: &State) -> Vec<usize> {
    let (size, known) = (size(state), state.ledger().known().count());
    let wanted = match known {
        0 if state.left.is_infinite() => FIRST_IF_UNPRICED,
        _ if 3 * known < 2 * size => size - known,
        _ => return Vec::new(),
    };
    state.ledger().stalest(wanted, false)
}

/// Where to look once no failure is left to work on, or why there is nowhere.
pub fn further(state: &State) -> Result<Vec<usize>, Stop> {
    let ledger = state.ledger();
    let due = ledger.stalest(size(state), false);
    let runs: usize = ledger.records.iter().map(|record| record.entries.len()).sum();
    let enough = PASSES_TO_BE_PERFECT.min(PASSES_A_TASK * ledger.records.len());
    if !due.is_empty() {
        Ok(due)
    } else if state.can_repeat && runs < enough {
        Ok(ledger.stalest(enough - runs, true))
    } else {
        Err(if ledger.has_failures() { Stop::NoProgress } else { Stop::Perfect })
    }
}
