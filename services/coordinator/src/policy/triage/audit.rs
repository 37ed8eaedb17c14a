//! Decides which accepted patches to keep, and which rollouts would settle that soonest.

use std::collections::{BTreeMap, BTreeSet};

use evolve_domain::trial::BROKEN_RATE;

use super::blame::Case;
use super::board::State;
use super::ledger::{Ledger, Patch};

/// What a probe must be worth, in prices of a rollout: much of what it learns changes no decision.
const PROBE_PRICE: f64 = 13.0;
/// At the end there is no later patch to share it with, and no other use for the budget.
const LAST_PROBE_PRICE: f64 = 4.0;
/// With fewer attempts left, a patch that is taken out is unlikely to be replaced.
const ATTEMPTS_TO_REPLACE: f64 = 6.0;
const ROLLOUTS_TO_REPLACE: f64 = 70.0;
/// While the search goes on, a switch must stand to gain so many times what it stands to lose.
const ODDS_TO_TAKE_OUT: f64 = 8.0;
const ODDS_TO_PUT_BACK: f64 = 1.5;
/// Each switch changes the evidence that counts, so without a limit they could go on for ever.
const MOST_SWITCHES: u32 = 4;
/// How often a broken task fails once the patch to blame is left out.
const MENDED_RATE: f64 = 0.12;
const LEAST_BLAME_OF_A_SUSPECT: f64 = 0.03;
/// Between one accepted patch and the next.
const MOST_PROBES_OF_A_TASK: u32 = 8;
const MOST_RUNS_UNDER_ONE_STACK: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Searching,
    /// No more attempts begin.
    Closing,
    /// No more evidence comes.
    Closed,
}

/// Some tasks to run under the best harness less some patches.
#[derive(Clone)]
pub struct Probe {
    pub without: Vec<usize>,
    pub tasks: Vec<usize>,
}

/// The mean score that having a patch may gain, and that it may lose.
#[derive(Clone, Copy)]
struct Stakes {
    hope: f64,
    fear: f64,
}

/// By patch. `None` for one that is stuck.
fn stakes(state: &mut State, phase: Phase) -> Vec<Option<Stakes>> {
    let (survey, price) = (state.survey(), state.price());
    let (harms, breakable) = (&survey.blame.harms, survey.blame.breakable_score());
    // A patch that does more good than harm still gives way if another is likely to do less harm.
    let typical = harms.iter().fold(state.habits.harm, |sum, harm| sum.plus(*harm)).normalised();
    let is_early =
        phase == Phase::Searching && state.left > ATTEMPTS_TO_REPLACE * state.attempt_cost;
    let replacement = typical.mean() * breakable + ROLLOUTS_TO_REPLACE * price;
    let of = |(at, patch): (usize, &Patch)| {
        let bar = if is_early { patch.benefit.min(replacement) } else { patch.benefit };
        let side = |sign: f64| harms[at].expect(|harm| (sign * (bar - harm * breakable)).max(0.0));
        (!patch.is_stuck).then(|| Stakes { hope: side(1.0), fear: side(-1.0) })
    };
    state.ledger().patches.iter().enumerate().map(of).collect()
}

/// The patch that gains most by being taken out or put back, among those that are `is_free`.
pub fn next_switch(
    state: &mut State,
    phase: Phase,
    is_free: impl Fn(&Patch) -> bool,
) -> Option<usize> {
    let (stakes, ledger) = (stakes(state, phase), state.ledger());
    let most_switches = MOST_SWITCHES + u32::from(phase == Phase::Closed);
    let odds = |odds| if phase == Phase::Closed { 1.0 } else { odds };
    let gain = |(at, patch): (usize, &Patch)| {
        let Stakes { hope, fear } =
            stakes[at].filter(|_| is_free(patch) && patch.switches < most_switches)?;
        let is_due = match ledger.in_force.has(at) {
            true => fear > odds(ODDS_TO_TAKE_OUT) * hope,
            false => {
                hope > odds(ODDS_TO_PUT_BACK) * fear
                    && (patch.is_wide || !ledger.is_patched(patch.cause))
            }
        };
        is_due.then_some((at, (hope - fear).abs()))
    };
    let gains = ledger.patches.iter().enumerate().filter_map(gain);
    gains.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
}

/// The rollouts, `most` at most, that are likeliest to change which patches are kept.
pub fn next_probes(
    state: &mut State,
    phase: Phase,
    most: usize,
    busy: &BTreeSet<usize>,
) -> Vec<Probe> {
    let least =
        state.price() * if phase == Phase::Searching { PROBE_PRICE } else { LAST_PROBE_PRICE };
    let (stakes, survey, ledger) = (stakes(state, phase), state.survey(), state.ledger());
    let doubt = |(at, stakes): (usize, Option<Stakes>)| {
        stakes.filter(|_| ledger.in_force.has(at)).map(|stakes| (at, stakes.hope.min(stakes.fear)))
    };
    let doubts: Vec<_> = stakes.into_iter().enumerate().filter_map(doubt).collect();
    let most_runs = if state.can_repeat { MOST_RUNS_UNDER_ONE_STACK } else { 1 };
    let option = |(&task, case): (&usize, &Case)| {
        if busy.contains(&task) || state.probes.get(&task) >= Some(&MOST_PROBES_OF_A_TASK) {
            return None;
        }
        let (worth, without) = best_probe(ledger, task, case, &doubts, most_runs)?;
        (worth > least).then_some((worth, without, task))
    };
    let mut options: Vec<_> = survey.blame.tasks.iter().filter_map(option).collect();
    options.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut probes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (_, without, task) in options.into_iter().take(most) {
        *state.probes.entry(task).or_default() += 1;
        probes.entry(without).or_default().push(task);
    }
    probes.into_iter().map(|(without, tasks)| Probe { without, tasks }).collect()
}

/// Which patches to leave out of a task's next run, with how far that is likely to move the doubts.
/// It comes to none while the task may have failed by chance, and then to about half of the blame.
fn best_probe(
    ledger: &Ledger,
    task: usize,
    case: &Case,
    doubts: &[(usize, f64)],
    most_runs: usize,
) -> Option<(f64, Vec<usize>)> {
    let record = &ledger.records[task];
    let has_failed = record.entries.iter().any(|it| it.has_failed() && ledger.holds(record, it));
    let is_suspect = |patch: &usize| {
        has_failed
            && case.broken_by[*patch] > LEAST_BLAME_OF_A_SUSPECT
            && !record.target_of.contains(patch)
    };
    let mut suspects: Vec<_> = doubts.iter().map(|(patch, _)| *patch).filter(is_suspect).collect();
    suspects.sort_by(|&a, &b| case.broken_by[b].total_cmp(&case.broken_by[a]));

    let (risk, own_rate) = (case.risk(|patch| ledger.in_force.has(patch)), case.rate.mean());
    let option = |without: &[usize]| {
        let stack =
            without.iter().fold(ledger.in_force.clone(), |stack, &at| stack.with(at, false));
        if record.entries.iter().filter(|entry| entry.stack == stack).count() >= most_runs {
            return None;
        }
        let kept = case.risk(|patch| stack.has(patch));
        let failure = (1.0 - risk) * own_rate + kept * BROKEN_RATE + (risk - kept) * MENDED_RATE;
        // The standard deviation of a patch's blame after the run, weighed by what hangs on it.
        let shift = |&(patch, doubt): &(usize, f64)| {
            let if_guilty = if stack.has(patch) { BROKEN_RATE } else { MENDED_RATE };
            doubt * case.broken_by[patch] * (if_guilty - failure).abs()
        };
        let worth = doubts.iter().map(shift).sum::<f64>() / (failure * (1.0 - failure)).sqrt();
        Some((worth, without.to_vec()))
    };
    let options = (0..=suspects.len()).filter_map(|count| option(&suspects[..count]));
    options.max_by(|a, b| a.0.total_cmp(&b.0))
}
