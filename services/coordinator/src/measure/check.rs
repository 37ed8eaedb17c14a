//! `check`: tries each part once, and measures what a run would start from.

use std::sync::Arc;
use std::time::Instant;

use evolve_domain::goal::{Forecast, Measurement, Sample};
use evolve_domain::id::{HarnessId, TaskId};
use evolve_domain::message::Interruption;
use evolve_domain::money::Usd;
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_domain::run::{Spent, Stop};
use evolve_domain::settings::{AGENT, Network, RUNNER_COMMAND, SCORER_COMMAND};
use evolve_domain::trajectory::Trajectory;
use futures::FutureExt;

use super::decoy;
use crate::final_test;
use crate::search::{self, Diagnosed, OnRejection, Proposed, Run, futility};
use crate::session::Session;

/// An agent that answers none of so many tasks is broken.
const FIRST_TRIES: usize = 3;
/// So many train tasks are run in search of a failure to propose on.
const MOST_TASKS_FOR_A_FAILURE: usize = 12;
/// With fewer words than this, equal replies say nothing of a cache.
const TELLING_REPLY_WORDS: usize = 20;

pub async fn check(
    session: &Arc<Session>,
    sample: Sample,
    decoy: Option<HarnessId>,
) -> Result<Measurement, Interruption> {
    session.begin_stage("trying the agent");
    let (task, first) = first_answer(session).await?;
    session
        .log(format!("The agent and the scorer work. {}", session.example(first.rollout).await?));
    let first = session.store.trajectory(first.rollout).await?.trajectory;
    if let Some(decoy) = decoy {
        let has_network = session.settings.runner.is_some()
            || session.settings.agent.network != Network::Any(false);
        let (original, with_decoy) = (
            session.store.harness(session.original()).await?,
            rerun(session, decoy, task, 1).await?,
        );
        let support = match session.settings.agent.support {
            Some(id) => session.store.harness(id).await?,
            None => Arc::default(),
        };
        session.log(
            decoy::judge(
                &first,
                &with_decoy,
                &original,
                &support,
                &session.tasks[&task],
                has_network,
            )?
            .to_owned(),
        );
    }
    look_for_a_cache(session, task, &first).await?;

    let plan = super::plan(session, sample, session.original(), 1).await?;
    let baseline = super::evaluate(session, sample.split, &plan, false).await?;
    let seconds_per_rollout = session.cashier.ledger().pace.seconds_a_rollout();

    let (before, start) = (session.status().spent, Instant::now());
    search::search(session, |run| try_each_stage(run).boxed()).await?;
    let after = session.status().spent;
    let has_proposed = after.proposals > before.proposals;

    let pool = final_test::pool(session).await?;
    let pairs = {
        let mut ledger = session.cashier.ledger();
        ledger.test_to_come = pool.as_ref().map(|pool| pool.size());
        ledger.pairs_set_aside()
    };
    let forecast = Forecast {
        detectable_gain: pool
            .as_ref()
            .filter(|_| baseline.expense.is_none())
            .map(|pool| pool.reach(pairs).1),
        usd_per_proposal: has_proposed.then(|| beside_rollouts(&after) - beside_rollouts(&before)),
        seconds_per_proposal: has_proposed.then(|| start.elapsed().as_secs_f64()),
        seconds_per_rollout,
        saving: pool.zip(baseline.expense).map(|(pool, expense)| pool.forecast(pairs, &expense)),
    };
    Ok(Measurement::Check { baseline, forecast })
}

/// A stored rollout would say nothing of today's set-up, so these are fresh.
async fn fresh(
    session: &Session,
    harness: HarnessId,
    task: TaskId,
    repeat: u32,
) -> Result<Outcome, Interruption> {
    let purpose = Purpose::Test { run: session.run().clone(), opening: 0 };
    Ok(session.rollouts(&[Rollout::new(harness, task, purpose, repeat)], 0).await?.remove(0))
}

async fn rerun(
    session: &Session,
    harness: HarnessId,
    task: TaskId,
    repeat: u32,
) -> Result<Trajectory, Interruption> {
    let outcome = fresh(session, harness, task, repeat).await?;
    Ok(session.store.trajectory(outcome.rollout).await?.trajectory)
}

async fn first_answer(session: &Session) -> Result<(TaskId, Outcome), Interruption> {
    let mut mute = Vec::new();
    for &task in session.splits.train.iter().take(FIRST_TRIES) {
        match fresh(session, session.original(), task, 0).await? {
            outcome if futility::is_mute(&outcome) => mute.push(outcome),
            outcome => return Ok((task, outcome)),
        }
    }
    Err(session.void_mute(&mute).await?.into())
}

async fn look_for_a_cache(
    session: &Session,
    task: TaskId,
    first: &Trajectory,
) -> Result<(), Interruption> {
    let said = |run: &Trajectory| {
        run.actions().map(|(_, step)| step.message.text()).collect::<Vec<_>>().join(" ")
    };
    let is_sampled = !session.settings.agent_is_deterministic()
        && session.settings.models[AGENT].temperature != Some(0.0);
    if is_sampled
        && said(first).split_whitespace().count() >= TELLING_REPLY_WORDS
        && said(&rerun(session, session.original(), task, 2).await?) == said(first)
    {
        session.log(
            "A repeat got the same reply, word for word. Unless the temperature is 0, turn off the cache \
             in front of the model: it hides the agent's noise".to_owned(),
        );
    }
    Ok(())
}

/// One diagnosis, one proposal and its quality gate.
async fn try_each_stage(run: &Run) -> Result<Stop, Stop> {
    if !run.settings().aim.is_score() {
        let tasks = &run.train()[..run.train().len().min(MOST_TASKS_FOR_A_FAILURE)];
        return try_proposer(run, &run.dearest(run.original(), tasks, 0).await?.evidence).await;
    }
    for task in run.train().chunks(1).take(MOST_TASKS_FOR_A_FAILURE) {
        let diagnosed = run.diagnose(run.original(), task, 0, 0).await?;
        let Some(cluster) = diagnosed.clusters.first() else { continue };
        run.log(format!("A failure was diagnosed: {}", cluster.cause));
        return try_proposer(run, &diagnosed).await;
    }
    run.log("The first train tasks all pass, so the proposer was not tried".to_owned());
    Ok(Stop::Perfect)
}

async fn try_proposer(run: &Run, evidence: &Diagnosed) -> Result<Stop, Stop> {
    match run.propose(run.original(), evidence, OnRejection::MoveOn).await? {
        Proposed::Candidate(candidate) => {
            run.log(format!("The proposer and the quality gate work: {}", candidate.summary))
        }
        Proposed::Exhausted => run.log(
            "No known remedy applies: add [models.optimizer] or a proposer command".to_owned(),
        ),
        Proposed::Nothing => {}
    }
    Ok(Stop::Epochs)
}

fn beside_rollouts(spent: &Spent) -> Usd {
    let others = spent
        .accounts
        .iter()
        .filter(|(name, _)| ![AGENT, RUNNER_COMMAND, SCORER_COMMAND].contains(&name.as_str()));
    others.map(|(_, account)| account.usd).sum()
}
