//! One attempt on one cause: reproduce it, have a patch written, try that, and merge it.

use evolve_domain::candidate::{Candidate, Decision, Gate};
use evolve_domain::diagnosis::Failure;
use evolve_domain::run::Stop;
use futures::future::join_all;

use super::board::{Board, ROLLOUTS_AN_ATTEMPT};
use super::causes::Target;
use super::ledger::{Cause, Entry, Patch};
use super::survey::Survey;
use super::tryout::{Plan, Tried};
use crate::search::{Diagnosed, Lead, OnRejection, Proposed, Run};

const FAILURES_SHOWN: usize = 3;
const FAILURES_SHOWN_IF_WIDE: usize = 5;
/// Attempts on one cause are shown other failures, for so many turns.
const TURNS: usize = 5;
const PASSES_SHOWN: usize = 2;
/// They find new causes, and tell steady tasks from lucky ones.
const RUNS_WHILE_PROPOSING: usize = 5;
/// So many of its targets should have failed twice before a patch is asked for.
const SURE_TARGETS: usize = 1;
/// Of a cause's cost, after those reruns.
const SHARE_THAT_MUST_HOLD: f64 = 0.8;
/// What an attempt counts as if it ends there.
const SHARE_OF_A_TRY: f64 = 0.25;
/// A patch that has likely changed more of the other tasks empties the ledger.
const MOST_DRIFT: f64 = 0.5;

pub async fn attempt(run: &Run, board: &Board, cause: Cause) -> Result<(), Stop> {
    let (earlier_patches, turn, number) = {
        let mut state = board.state();
        *state.tries.entry(cause).or_default() += 1;
        (state.ledger().patches.len(), state.tries[&cause] - 1, state.tries.values().sum::<u32>())
    };
    let run = &run.at(&format!("attempt {number}"));
    if !reproduce(run, board, cause, turn).await? {
        board.state().fruitless_tries += SHARE_OF_A_TRY;
        return Ok(());
    }
    let survey = board.state().survey();
    let shown = shown(&survey, cause, turn);
    let is_moot = || !survey.is_wide(cause) && is_overtaken(board, cause, earlier_patches);
    let try_a_patch = || async {
        let mut patches = get_patches(run, board, cause, &shown, turn).await?.into_iter();
        while let Some(candidate) = patches.next() {
            if land(run, board, cause, &shown, candidate, is_moot).await? {
                board.state().shelf.extend(patches.map(|spare| (cause, spare)));
                return Ok(true);
            }
        }
        Ok(false)
    };
    let is_kept = run.with_revisions(try_a_patch).await?;
    let fruitless = &mut board.state().fruitless_tries;
    *fruitless = if is_kept { 0.0 } else { *fruitless + 1.0 };
    Ok(())
}

/// Tries a patch, and says whether it was accepted.
async fn land(
    run: &Run,
    board: &Board,
    cause: Cause,
    shown: &[usize],
    mut candidate: Candidate,
    is_moot: impl Fn() -> bool,
) -> Result<bool, Stop> {
    // Others may be accepted at any await, so it is merged until it stands on the best.
    let mut tried: Option<(Tried, Decision)> = None;
    loop {
        if is_moot() {
            break;
        }
        if candidate.parents[0] != run.best() {
            match run.merge(candidate.clone(), run.best()).await? {
                Ok(merged) => {
                    candidate = merged.candidate;
                    tried.take_if(|_| merged.needs_retrial);
                }
                Err(rejection) => return run.settle(candidate, rejection).await.map(|()| false),
            }
            if tried.is_some() {
                continue;
            }
        }
        if let Some((passed, decision)) = tried {
            return accept(run, board, cause, candidate, passed, decision).await.map(|()| true);
        }
        let Some(plan) = Plan::of(board, cause, shown) else { break };
        let result = plan.try_out(run, board, &candidate).await?;
        let decide = if result.finding.accepted { Decision::accept } else { Decision::reject };
        match run.review(&candidate, decide(Gate::Performance, result.account.clone())).await? {
            decision if decision.accepted => tried = Some((result, decision)),
            rejection => return run.settle(candidate, rejection).await.map(|()| false),
        }
    }
    board.state().shelf.push((cause, candidate));
    Ok(false)
}

fn is_overtaken(board: &Board, cause: Cause, earlier_patches: usize) -> bool {
    let state = board.state();
    let ledger = state.ledger();
    (earlier_patches..ledger.patches.len())
        .any(|at| ledger.in_force.has(at) && ledger.patches[at].cause == cause)
}

/// The targets that the proposer sees.
fn shown(survey: &Survey, cause: Cause, turn: u32) -> Vec<usize> {
    let most = if survey.is_wide(cause) { FAILURES_SHOWN_IF_WIDE } else { FAILURES_SHOWN };
    let targets = survey.targets(cause).iter().take(TURNS * most);
    let count = most.min(targets.len());
    let start = (turn as usize * most).checked_rem(targets.len()).unwrap_or(0);
    targets.cycle().skip(start).take(count).map(|target| target.task).collect()
}

/// A failure that does not come again is not worth a proposal.
async fn reproduce(run: &Run, board: &Board, cause: Cause, turn: u32) -> Result<bool, Stop> {
    let before = board.state().last_survey();
    let (shown, is_wide) = (shown(&before, cause, turn), before.is_wide(cause));
    let targets = before.targets(cause).iter().filter(|it| !is_wide || shown.contains(&it.task));
    let (sure, doubtful): (Vec<&Target>, _) = targets.partition(|target| target.is_sure);
    let wanted = if is_wide { shown.len() } else { SURE_TARGETS.saturating_sub(sure.len()) };
    let doubtful: Vec<_> = doubtful.iter().take(wanted).map(|target| target.task).collect();
    board.look_at(run, run.best(), &doubtful, "reproducing").await?;
    Ok(board.state().survey().cost(cause) > SHARE_THAT_MUST_HOLD * before.cost(cause))
}

/// One from the shelf, or the new ones that have passed the quality gate.
async fn get_patches(
    run: &Run,
    board: &Board,
    cause: Cause,
    shown: &[usize],
    turn: u32,
) -> Result<Vec<Candidate>, Stop> {
    let shelved = board.state().shelf.iter().position(|(other, _)| *other == cause);
    if let Some(at) = shelved {
        return Ok(vec![board.state().shelf.remove(at).1]);
    }
    let diagnosed = explain(run, board, cause, shown, turn).await?;
    // The agent's slots would be idle meanwhile.
    let stale = board.state().ledger().stalest(RUNS_WHILE_PROPOSING, run.can_repeat());
    let refresh = board.look_at(run, run.best(), &stale, "proposing");
    let edits = diagnosed.for_each_of(run.side_by_side(run.edits()));
    let proposed =
        join_all(edits.iter().map(|it| run.propose(run.best(), it, OnRejection::MoveOn)));
    let (mut candidates, mut ending) = (Vec::new(), Ok(Vec::new()));
    for proposed in futures::join!(proposed, refresh).0 {
        match proposed {
            Ok(Proposed::Candidate(candidate)) => candidates.push(candidate),
            Ok(Proposed::Nothing) => {}
            Ok(Proposed::Exhausted) => ending = Err(Stop::Exhausted),
            Err(stop) => ending = Err(stop),
        }
    }
    if candidates.is_empty() { ending } else { Ok(candidates) }
}

async fn explain(
    run: &Run,
    board: &Board,
    cause: Cause,
    shown: &[usize],
    turn: u32,
) -> Result<Diagnosed, Stop> {
    let (leads, passes) = {
        let state = board.state();
        let ledger = state.ledger();
        let lead = |&task: &usize| {
            let record = &ledger.records[task];
            let symptom = record.symptom_of(cause)?;
            let failure = Failure { reference: record.pass, ..symptom.failure };
            Some(Lead {
                task: board.tasks[task],
                failure,
                peers: Vec::new(),
                symptom: Some(symptom),
            })
        };
        let latest = ledger.known().filter_map(|(_, record)| record.entries.last());
        let passes = latest.filter(|entry| !entry.has_failed()).map(|pass| pass.sighting.rollout);
        (shown.iter().filter_map(lead).collect(), passes.take(PASSES_SHOWN).collect())
    };
    // A reference costs rollouts, so it is made only for a cause that has been tried without one.
    run.explain(run.best(), leads, passes, (turn > 0).then_some(ROLLOUTS_AN_ATTEMPT as u64)).await
}

async fn accept(
    run: &Run,
    board: &Board,
    cause: Cause,
    candidate: Candidate,
    passed: Tried,
    decision: Decision,
) -> Result<(), Stop> {
    let Tried { finding, entries, .. } = passed;
    {
        let mut state = board.state();
        state.probes.clear();
        let survey = state.survey();
        let patch = Patch {
            place: run.next_place(),
            cause,
            is_wide: survey.is_wide(cause),
            cure: finding.cure,
            benefit: finding.benefit,
            switches: 0,
            is_stuck: false,
        };
        let ledger = state.ledger_mut();
        let targets = survey.targets(cause).iter().map(|target| target.task);
        let number = ledger.add(patch, candidate.harness, targets);
        if finding.drift > MOST_DRIFT || run.has_few_remedies() {
            ledger.start_afresh(candidate.harness);
        }
        for (task, entry) in entries {
            ledger.visit(task);
            ledger.enter(task, Entry { stack: entry.stack.with(number, true), ..entry });
        }
    }
    run.settle(candidate, decision).await
}
