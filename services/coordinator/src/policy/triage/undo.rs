//! Carries out the audit: runs the best harness less some patches, and takes patches out of it.

use std::cmp::Reverse;

use evolve_domain::candidate::{Candidate, Decision, Gate};
use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;

use super::audit::Probe;
use super::board::Board;
use crate::search::Run;

/// So many passing tasks show whether code still works once a patch has been taken out of it.
const TASKS_TO_VOUCH: usize = 6;
/// Of their score. Broken code gets about none, and noise seldom takes so much.
const SHARE_TO_VOUCH: f64 = 0.4;

pub async fn probe(run: &Run, board: &Board, probe: &Probe) -> Result<(), Stop> {
    let (mut harness, in_force) = (run.best(), board.state().ledger().in_force.clone());
    let mut without: Vec<_> = probe.without.iter().filter(|&&patch| in_force.has(patch)).collect();
    // The latest first, as it may have built on an earlier one.
    without.sort_by(|a, b| b.cmp(a));
    for &patch in without {
        let Some(candidate) = reversed(run, board, patch, harness).await? else { return Ok(()) };
        harness = candidate.harness;
    }
    board.look_at(run, harness, &probe.tasks, "looking for harm").await
}

/// Takes a patch out of the best harness, or puts it back.
pub async fn switch(run: &Run, board: &Board, patch: usize) -> Result<(), Stop> {
    let reason = explain(run, board, patch).await?;
    // Others may be accepted at any await.
    let candidate = loop {
        match reversed(run, board, patch, run.best()).await? {
            Some(candidate) if candidate.parents[0] == run.best() => break candidate,
            Some(_) => {}
            None => return Ok(()),
        }
    };
    {
        let mut state = board.state();
        let ledger = state.ledger_mut();
        ledger.switch(patch, !ledger.in_force.has(patch), candidate.harness);
        let patch = &mut ledger.patches[patch];
        (patch.place, patch.switches) = (run.next_place(), patch.switches + 1);
    }
    run.settle(candidate, Decision::accept(Gate::Performance, reason)).await
}

/// Why a patch is switched, with a failure that it brought on, for the user and the proposer.
async fn explain(run: &Run, board: &Board, patch: usize) -> Result<String, Stop> {
    let (reason, victim) = {
        let state = board.state();
        let (survey, ledger) = (state.last_survey(), state.ledger());
        let (gain, harm) = (ledger.patches[patch].benefit, survey.blame.harms[patch].mean());
        let figures = format!(
            "a cautious estimate of its gain is {:.0} points, and it seems to break {:.0}% of the train tasks",
            100.0 * gain,
            100.0 * harm
        );
        let is_worth_it = gain > harm * survey.blame.breakable_score();
        let why = match (ledger.in_force.has(patch), is_worth_it) {
            (true, true) => "to look for one that breaks less",
            (true, false) => "it is suspected of doing more harm than good",
            (false, _) => "it is likely worth having, and no better one has come",
        };
        (format!("{why}: {figures}"), survey.blame.victim(ledger, patch))
    };
    let Some(rollout) = victim else { return Ok(reason) };
    Ok(format!("{reason}, such as {}", run.example(rollout).await?))
}

/// `harness` without a patch that it has, or with one that it lacks. `None` if that is stuck.
async fn reversed(
    run: &Run,
    board: &Board,
    patch: usize,
    harness: HarnessId,
) -> Result<Option<Candidate>, Stop> {
    let (undoing, stack, known) = {
        let state = board.state();
        let ledger = state.ledger();
        let stack = ledger.stack_of(harness).filter(|_| !ledger.patches[patch].is_stuck);
        let Some(stack) = stack.filter(|stack| stack.has(patch) == ledger.in_force.has(patch))
        else {
            return Ok(None);
        };
        let stack = stack.with(patch, !stack.has(patch));
        (run.undoing(ledger.patches[patch].place), stack.clone(), ledger.harness_of(&stack))
    };
    // So the same patches make the same bytes, and none at all make the original.
    if let Some(known) = known {
        return Ok(Some(Candidate { harness: known, parents: vec![harness], ..undoing }));
    }
    let merged = match run.merge(undoing, harness).await? {
        Ok(it) if !it.needs_retrial || works(run, board, patch, it.candidate.harness).await? => {
            Some(it)
        }
        _ => None,
    };
    let mut state = board.state();
    let ledger = state.ledger_mut();
    // A probe that has left out other patches may have only itself to blame.
    ledger.patches[patch].is_stuck |= merged.is_none() && harness == run.best();
    let candidate = merged.map(|it| it.candidate).filter(|_| !ledger.patches[patch].is_stuck);
    candidate.iter().for_each(|candidate| ledger.name(candidate.harness, stack.clone()));
    Ok(candidate)
}

/// Later patches may have built on the one that `harness` reverses, so their targets go first.
async fn works(run: &Run, board: &Board, patch: usize, harness: HarnessId) -> Result<bool, Stop> {
    let (tasks, before): (Vec<_>, Vec<_>) = {
        let state = board.state();
        let others =
            state.ledger().known().filter(|(_, record)| !record.target_of.contains(&patch));
        let scored = others.filter_map(|(task, record)| {
            let score = record.entries.last()?.sighting.score;
            (score > 0.0).then(|| (Reverse(record.target_of.iter().max().copied()), task, score))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by_key(|(latest_patch, ..)| *latest_patch);
        scored.into_iter().take(TASKS_TO_VOUCH).map(|(_, task, score)| (task, score)).unzip()
    };
    let after = board.sight(run, harness, &tasks, "looking for harm").await?;
    let after: f64 = after.iter().map(|sighting| sighting.score).sum();
    Ok(after >= SHARE_TO_VOUCH * before.iter().sum::<f64>())
}
