//! The sealed test: frozen, then run on the original and one finalist, then judged.

mod bar;
pub mod paired;
mod pool;

use evolve_domain::message::Interruption;
use evolve_domain::run::{State, Stop, TestPlan, TestResult};
use evolve_domain::verdict::Verdict;
use evolve_store::FinalTest;
use tracing::Instrument;

pub use self::pool::{TestPool, TestSize};
use crate::session::Session;

/// `None` if no task is held out.
pub async fn pool(session: &Session) -> Result<Option<TestPool>, Interruption> {
    if session.splits.test.is_empty() {
        return Ok(None);
    }
    let tasks = session.splits.test.iter().map(|id| &session.tasks[id]);
    Ok(Some(TestPool::new(tasks, &session.store.openings().await?, &session.settings)?))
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
    if session.splits.test.is_empty() {
        return Ok(State::Finished { stop, test: None });
    }
    let pairs = session.cashier.ledger().pairs_left([original, finalist]);
    let noise = session.update(|status| status.findings.noise);
    let opened = open(session, |pool| pool.given(noise).plan(finalist, pairs, stop), earlier);
    match session.store.while_opening(session.run(), opened).await?? {
        Some(plan) => finish(session, &plan, earlier).await,
        None if earlier.is_empty() => Err(Interruption::OverBudget),
        None => Ok(stand_by(session, earlier, "what is left of the budget cannot pay for one")),
    }
}

/// Freezes a plan and counts its opening, if there is one.
async fn open(
    session: &Session,
    plan: impl FnOnce(TestPool) -> Option<TestPlan>,
    earlier: &[FinalTest],
) -> Result<Option<TestPlan>, Interruption> {
    let Some(plan) = pool(session).await?.and_then(plan) else { return Ok(None) };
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
    Ok(Some(plan))
}

/// Runs a frozen plan to its end. There is no partial verdict.
pub async fn finish(
    session: &Session,
    plan: &TestPlan,
    earlier: &[FinalTest],
) -> Result<State, Interruption> {
    session.begin_stage("final test");
    session.update(|status| {
        status.tests_opened = earlier.len() as u32 + 1;
        status.progress.score = None;
    });
    let result = paired::compare(session, plan, earlier.len() as u32)
        .instrument(session.trace("final test"))
        .await?;
    session.store.conclude_test(&session.lease, earlier.len(), &result).await?;
    Ok(settle_on(session, stop_before(plan), Some(result), earlier))
}

/// Ends on the last of `earlier`, since no new test can be had.
pub fn stand_by(session: &Session, earlier: &[FinalTest], why: &str) -> State {
    let last = earlier.last().expect("the caller has an earlier test");
    session.log(format!("There can be no new final test: {why}"));
    session.update(|status| status.findings.best = Some(last.plan.finalist));
    settle_on(session, stop_before(&last.plan), last.result.clone(), earlier)
}

fn stop_before(plan: &TestPlan) -> Stop {
    plan.stop.expect("a final test follows a search")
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
