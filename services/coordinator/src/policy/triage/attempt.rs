//! One attempt on one cause: reproduce it, have a patch written, try that, and merge it.

use evolve_domain::candidate::{Candidate, Decision, Gate};
use evolve_domain::id::Digest;
use evolve_domain::run::Stop;
use evolve_domain::trial::{Finding, Group, Step, Tally, Trial};

use super::board::Board;
use super::ledger::Cause;
use super::looks::Looks;
use crate::search::{Diagnosed, Lead, OnRejection, Proposed, Run, Sighting};

const PASSES_SHOWN: usize = 2;
/// So many of the tasks that a patch was tried on are checked for a fall in a guarded metric.
const GUARDED_TASKS: usize = 30;
/// They find new causes, and tell steady tasks from lucky ones.
const RUNS_WHILE_PROPOSING: usize = 7;
/// So many targets should have failed twice before a patch is asked for.
const SURE_TARGETS: usize = 2;
/// Of a cause's cost, after those reruns.
const SHARE_THAT_MUST_HOLD: f64 = 0.8;

pub async fn attempt(run: &Run, board: &Board, cause: Cause) -> Result<(), Stop> {
    if !reproduce(run, board, cause).await? {
        return Ok(());
    }
    let parent = run.best();
    let mut plan = Plan::of(run, board, cause);
    let diagnosed = explain(run, board, cause).await?;
    if diagnosed.clusters.is_empty() {
        return Ok(());
    }
    {
        let mut state = board.state();
        *state.tries.entry(cause).or_default() += 1;
        state.failures_in_a_row += 1;
    }
    // The agent's slots would be idle meanwhile.
    let refresh = board.look_around(run, RUNS_WHILE_PROPOSING);
    let mut candidate =
        match futures::join!(run.propose(parent, &diagnosed, OnRejection::MoveOn), refresh).0? {
            Proposed::Candidate(candidate) => candidate,
            Proposed::Nothing => return Ok(()),
            Proposed::Exhausted => return Err(Stop::Exhausted),
        };

    // Others may be accepted at any await, so it is merged until it stands on the best.
    let mut tried: Option<Tried> = None;
    loop {
        let merged = match run.rebase(candidate.clone()).await? {
            Ok(merged) => merged,
            Err(rejection) => return run.settle(candidate, rejection).await,
        };
        candidate = merged.candidate;
        match tried.take().filter(|_| !merged.needs_retrial) {
            Some(passed) if candidate.parents[0] == run.best() => {
                return accept(run, board, cause, candidate, passed).await;
            }
            Some(passed) => tried = Some(passed),
            None => match try_out(run, board, plan.renewed(run, board), &candidate).await? {
                failed if !failed.finding.accepted => {
                    return run
                        .settle(candidate, Decision::reject(Gate::Performance, failed.account))
                        .await;
                }
                passed => tried = Some(passed),
            },
        }
    }
}

/// A failure that does not come again is not worth a proposal.
async fn reproduce(run: &Run, board: &Board, cause: Cause) -> Result<bool, Stop> {
    let (doubtful, before) = {
        let state = board.state();
        let survey = state.survey();
        let targets = survey.targets(cause);
        let is_sure =
            |(task, _): &&(usize, _)| state.ledger.records[*task].recurrences(cause).bad > 0.0;
        let wanted = (SURE_TARGETS).saturating_sub(targets.iter().filter(is_sure).count());
        let doubtful =
            targets.iter().filter(|target| !is_sure(target)).take(wanted).map(|(task, _)| *task);
        (doubtful.filter(|_| run.can_repeat()).collect::<Vec<_>>(), survey.cost(cause))
    };
    board.look_at(run, &doubtful).await?;
    Ok(board.state().survey().cost(cause) > SHARE_THAT_MUST_HOLD * before)
}

async fn explain(run: &Run, board: &Board, cause: Cause) -> Result<Diagnosed, Stop> {
    let (leads, passes, tries) = {
        let state = board.state();
        let (records, tries) =
            (&state.ledger.records, state.tries.get(&cause).copied().unwrap_or(0));
        let most = if cause == Cause::Unknown { 8 } else { 3 };
        let mut targets = state.survey().targets(cause);
        // Each attempt sees other failures, where there are enough.
        targets.truncate(4 * most);
        let turn = (tries as usize * most).checked_rem(targets.len()).unwrap_or(0);
        targets.rotate_left(turn);
        let lead = |&(task, _): &(usize, _)| {
            let mut sightings = records[task]
                .sightings
                .iter()
                .rev()
                .filter(|sighting| cause.shown_by(sighting) > 0.0);
            let symptom = sightings.find_map(|sighting| sighting.symptom.clone())?;
            Some(Lead { task: board.tasks[task], symptom, pass: records[task].pass })
        };
        let passes = state.ledger.known().filter_map(|(_, record)| {
            record.sightings.last().filter(|last| last.symptom.is_none())
        });
        let passes = passes.map(|pass| pass.rollout).take(PASSES_SHOWN).collect();
        (targets.iter().filter_map(lead).take(most).collect(), passes, tries)
    };
    // A reference costs rollouts, so it is made only for a cause that a patch without one has missed.
    run.explain(leads, passes, (tries > 0).then_some(super::ROLLOUTS_AN_ATTEMPT as u64)).await
}

struct Tried {
    finding: Finding,
    sightings: Vec<(usize, Sighting)>,
    account: String,
}

/// A trial before its first rollout.
#[derive(Clone)]
struct Plan {
    cause: Cause,
    tasks: Vec<usize>,
    /// What each lost to the cause, if it is a target.
    depths: Vec<f64>,
    looks: Looks,
    trial: Trial,
}

impl Plan {
    fn of(run: &Run, board: &Board, cause: Cause) -> Self {
        let state = board.state();
        let survey = state.survey();
        let order = |task| {
            Digest::of(&(&state.tries.values().sum::<u32>(), task)).seed() as f64 / u64::MAX as f64
        };
        let (tasks, witnesses): (Vec<_>, _) = survey.witnesses(cause, order).into_iter().unzip();
        let depths = tasks.iter().map(|&task| state.ledger.records[task].depth(cause)).collect();
        let (own, score) = (survey.cost(cause), survey.score());
        let at_stake = [own, (1.0 - score - own).max(0.0)];
        let trial = Trial {
            habits: state.habits,
            witnesses,
            at_stake,
            score,
            price: state.price(),
            can_repeat: run.can_repeat(),
            is_final: false,
        };
        Self { cause, tasks, depths, looks: survey.looks, trial }
    }

    /// By the ledger as it is now, unless another patch has since cleared that of the cause.
    fn renewed(&mut self, run: &Run, board: &Board) -> Self {
        let new = Self::of(run, board, self.cause);
        if new.trial.at_stake[0] > self.trial.at_stake[0] / 2.0 {
            *self = new;
        }
        self.clone()
    }
}

async fn try_out(
    run: &Run,
    board: &Board,
    plan: Plan,
    candidate: &Candidate,
) -> Result<Tried, Stop> {
    let Plan { cause, tasks, depths, looks, mut trial } = plan;
    let before = trial.at_stake[0];
    let mut seen: Vec<(usize, Sighting)> = Vec::new();
    let mut finding = loop {
        let round = match run.weigh(&trial).await? {
            Step::Decided(finding) => break finding,
            Step::Run(round) => round,
        };
        let on: Vec<_> = round.iter().map(|&at| tasks[at]).collect();
        match board.sight(run, candidate.harness, &on, "performance gate").await {
            Ok(sightings) => seen.extend(round.into_iter().zip(sightings)),
            Err(Stop::Budget) => trial.is_final = true,
            Err(stop) => return Err(stop),
        }
        board.state().harm_shows |= looks.has_new_cause(&seen);
        let harm_shows = board.state().harm_shows;
        trial.witnesses.iter_mut().for_each(|witness| witness.tally = Tally::default());
        for (at, sighting) in &seen {
            let witness = &mut trial.witnesses[*at];
            let bad = match witness.group {
                Group::Target => cause.recurs(depths[*at], sighting),
                _ => Cause::Unknown.shown_by(sighting),
            };
            witness.tally = witness.tally.with(bad, 1.0);
            let own = seen.iter().filter(|(other, _)| other == at).map(|(_, sighting)| sighting);
            witness.oddity = looks.oddity(own, harm_shows);
        }
        let on_targets = seen.iter().filter(|(at, _)| trial.witnesses[*at].group == Group::Target);
        let on_targets: Vec<_> = on_targets.map(|(at, sighting)| (depths[*at], sighting)).collect();
        trial.at_stake[0] = before * yield_of_a_cure(cause, &on_targets);
    };
    board.state().habits.learn(&finding.lesson);

    let mut account = describe(&trial);
    if finding.accepted && run.has_guards() {
        let of = |group: Group| {
            (0..tasks.len())
                .filter(|&at| trial.witnesses[at].group == group)
                .collect::<Vec<_>>()
                .into_iter()
                .take(GUARDED_TASKS / 2)
        };
        let checked: Vec<_> =
            of(Group::Target).chain(of(Group::Passing)).map(|at| board.tasks[tasks[at]]).collect();
        let unchecked =
            || Some("the budget could not pay for checking its guarded metrics".to_owned());
        if let Some(fall) = run.guard(candidate, &checked, 0).await.unwrap_or_else(|_| unchecked())
        {
            (finding.accepted, account) = (false, fall);
        }
    }
    Ok(Tried {
        finding,
        sightings: seen.into_iter().map(|(at, sighting)| (tasks[at], sighting)).collect(),
        account,
    })
}

/// How much of what a patch cures comes out as score. A target may go on to fail for another cause,
/// and under graded scores one may do worse than before.
fn yield_of_a_cure(cause: Cause, on_targets: &[(f64, &Sighting)]) -> f64 {
    /// What is assumed before any is seen, and as how many. Even so, one cause fewer is progress.
    const ASSUMED: (f64, f64) = (0.9, 8.0);
    let cured = |&(depth, sighting): &(f64, &Sighting)| 1.0 - cause.recurs(depth, sighting);
    let gained = |&(depth, sighting): &(f64, &Sighting)| 1.0 - (1.0 - sighting.score) / depth;
    let gained: f64 = on_targets.iter().map(gained).sum::<f64>() + ASSUMED.0 * ASSUMED.1;
    (gained / (on_targets.iter().map(cured).sum::<f64>() + ASSUMED.1)).clamp(0.0, 1.0)
}

fn describe(trial: &Trial) -> String {
    let of = |(group, words): (Group, &str)| {
        let members = trial.witnesses.iter().filter(|witness| witness.group == group);
        let Tally { bad, runs } = members
            .fold(Tally::default(), |sum, witness| sum.with(witness.tally.bad, witness.tally.runs));
        (runs > 0.0).then(|| format!("{bad:.0} of {runs} {words}"))
    };
    let groups = [
        (Group::Target, "runs of its train targets failed as before"),
        (Group::Failing, "on other failing tasks failed"),
        (Group::Passing, "on passing tasks failed"),
    ];
    let parts: Vec<_> = groups.into_iter().filter_map(of).collect();
    if parts.is_empty() { "no rollout could be spared for it".to_owned() } else { parts.join(", ") }
}

async fn accept(
    run: &Run,
    board: &Board,
    cause: Cause,
    candidate: Candidate,
    passed: Tried,
) -> Result<(), Stop> {
    {
        let mut state = board.state();
        state.ledger.advance(candidate.harness, cause, passed.finding.drift);
        for (task, sighting) in passed.sightings {
            state.ledger.visit(task);
            state.ledger.enter(candidate.harness, task, sighting);
        }
        *state.tries.entry(cause).or_default() += 1;
        state.failures_in_a_row = 0;
    }
    run.settle(candidate, Decision::accept(Gate::Performance, passed.account)).await
}
