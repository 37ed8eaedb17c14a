//! The sealed test: frozen, then run on the original and one finalist, then judged.

mod pool;

use std::collections::BTreeMap;

use evolve_domain::id::UnitId;
use evolve_domain::message::{Conclude, Interruption};
use evolve_domain::rollout::{Purpose, Rollout};
use evolve_domain::run::{State, Stop, TestPlan, TestResult};
use evolve_domain::score::mean;
use evolve_domain::verdict::{UnitScores, Verdict};
use evolve_store::FinalTest;

pub use self::pool::{TestPool, TestSize};
use crate::session::Session;

pub async fn pool(session: &Session) -> Result<TestPool, Interruption> {
    let tasks = session.splits.test.iter().map(|id| &session.tasks[id]);
    Ok(TestPool::new(tasks, &session.store.openings().await?, &session.settings)?)
}

/// Tests the search's best harness, if it has one. `earlier` are this run's finished tests.
pub async fn conclude(
    session: &Session,
    stop: Stop,
    earlier: &[FinalTest],
) -> Result<State, Interruption> {
    session.log(format!("The search stopped: {}", stop.describe()));
    let (original, best) = session.update(|status| (status.original, status.findings.best));
    let Some(finalist) = best else { return Ok(settle_on(session, stop, None, earlier)) };
    // To test a harness again would be to roll the dice again.
    if let Some(test) = earlier.iter().rfind(|test| test.plan.finalist == finalist) {
        return Ok(settle_on(session, stop, test.result.clone(), earlier));
    }
    let pairs = session.cashier.ledger().pairs_left([original, finalist]);
    let opening = session.opening.lock().await;
    let plan = match pool(session).await?.plan(finalist, pairs, stop) {
        Some(plan) => plan,
        None if earlier.is_empty() => return Err(Interruption::OverBudget),
        None => {
            return Ok(stand_by(session, earlier, "what is left of the budget cannot pay for one"));
        }
    };
    for result in earlier.iter().filter_map(|test| test.result.as_ref()) {
        let (before, after) =
            (100.0 * result.conclusion.baseline, 100.0 * result.conclusion.evolved);
        session.log(format!(
            "An earlier finalist of this run went {before:.0}% → {after:.0}% on {} held-out tasks",
            result.tasks
        ));
    }
    if session.is_halted() {
        return Err(Interruption::Cancelled);
    }
    // A resumed test does not replay the search, so what that found is saved first.
    session.store.save_status(&session.lease, &session.status()).await?;
    session.store.open_test(&session.lease, earlier.len(), &plan).await?;
    drop(opening);
    finish(session, &plan, earlier).await
}

/// Runs a frozen plan to its end. There is no partial verdict.
pub async fn finish(
    session: &Session,
    plan: &TestPlan,
    earlier: &[FinalTest],
) -> Result<State, Interruption> {
    session.begin_stage("final test");
    let original = session.update(|status| {
        status.tests_opened = earlier.len() as u32 + 1;
        status.progress.score = None;
        status.original
    });

    // The two sides take turns, and take turns to go first, so that a drifting model favours neither.
    let purpose = Purpose::Test { run: session.run().clone(), opening: earlier.len() as u32 };
    let mut rollouts = Vec::new();
    for repeat in 0..plan.repeats {
        for (index, &task) in plan.tasks.iter().enumerate() {
            let mut sides = [original, plan.finalist];
            sides.rotate_left((index + repeat as usize) % 2);
            rollouts.extend(sides.map(|harness| Rollout {
                harness,
                task,
                purpose: purpose.clone(),
                repeat,
            }));
        }
    }
    let outcomes = session.rollouts(&rollouts, 0).await?;

    let mut units: BTreeMap<UnitId, [Vec<f64>; 2]> = BTreeMap::new();
    for (rollout, outcome) in rollouts.iter().zip(outcomes) {
        let sides = units.entry(session.tasks[&rollout.task].unit).or_default();
        sides[usize::from(rollout.harness == plan.finalist)].push(outcome.score.get());
    }
    let units = units
        .into_values()
        .map(|[baseline, evolved]| UnitScores { baseline: mean(baseline), evolved: mean(evolved) });
    let conclusion =
        session.ask(&Conclude { units: units.collect(), opening: plan.opening }).await?;
    let result = TestResult {
        tasks: plan.tasks.len(),
        repeats: plan.repeats,
        test_reused: plan.opening > 1,
        conclusion,
    };
    session.store.conclude_test(&session.lease, earlier.len(), &result).await?;
    Ok(settle_on(session, plan.stop, Some(result), earlier))
}

/// Ends on the last of `earlier`, since no new test can be had.
pub fn stand_by(session: &Session, earlier: &[FinalTest], why: &str) -> State {
    let last = earlier.last().expect("the caller has an earlier test");
    session.log(format!("There can be no new final test: {why}"));
    session.update(|status| status.findings.best = Some(last.plan.finalist));
    settle_on(session, last.plan.stop, last.result.clone(), earlier)
}

/// More budget never takes away a gain that this run has already proved.
fn settle_on(
    session: &Session,
    stop: Stop,
    test: Option<TestResult>,
    earlier: &[FinalTest],
) -> State {
    let is_proof = |result: &Option<TestResult>| {
        result.as_ref().is_some_and(|result| result.conclusion.verdict == Verdict::Improved)
    };
    match earlier.iter().rfind(|test| is_proof(&test.result)) {
        Some(proved) if !is_proof(&test) => {
            session.log(
                "The longer search proved nothing new, so the earlier verdict stands".to_owned(),
            );
            session.update(|status| status.findings.best = Some(proved.plan.finalist));
            State::Finished { stop, test: proved.result.clone() }
        }
        _ => State::Finished { stop, test },
    }
}
