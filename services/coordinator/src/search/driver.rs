//! Replays the journal into a policy, then carries out what it asks for.

use std::sync::{Arc, Weak};

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::run::{Findings, Stop};
use evolve_store::{Lease, Store};
use futures::FutureExt;
use tokio::task::JoinSet;
use tracing::{Instrument, Span};

use super::effect::Observation;
use super::machine::{Asked, Entry, Machine};
use super::{Run, TrainTask};
use crate::policy::Policy;
use crate::session::Session;

pub async fn search(session: &Arc<Session>, policy: Policy) -> Result<Stop, Interruption> {
    let (original, mut inheritance) =
        session.update(|status| (status.original, status.findings.clone()));
    let train_task = |&id| TrainTask { id, has_answer: session.tasks[&id].expected.is_some() };
    let train: Vec<_> = session.splits.train.iter().map(train_task).collect();
    let start = || {
        Machine::start(policy, |port| {
            Run::new(
                port,
                Arc::clone(&session.settings),
                original,
                train.clone(),
                session.splits.validation.clone(),
            )
        })
    };
    let journal: Vec<Entry> = session.store.journal(session.run()).await?;
    let (mut machine, mut position) = (start(), journal.len());
    let restart = if !journal.into_iter().all(|entry| machine.observe(entry)) {
        Some("The policy's code has changed")
    } else if 2 * accepted(&machine.run.notes().findings) < accepted(&inheritance) {
        // The journal was cut at an early refusal, and what followed that is not sure to come again.
        Some("The old budget shaped most of the search")
    } else {
        None
    };
    if let Some(why) = restart {
        inheritance.log.push(format!("{why}, so the search restarts from the stored candidates"));
        (machine, position) = (start(), 0);
    }

    let mut in_flight = JoinSet::new();
    let stop = drive(session, &mut machine, position, Arc::new(inheritance), &mut in_flight).await;
    if let Err(Interruption::Outage(problem)) = &stop {
        session.halt(problem.clone());
    }
    // What is under way is paid for, so it is stored before the run moves on.
    while in_flight.join_next().await.is_some() {}
    stop
}

fn accepted(findings: &Findings) -> usize {
    findings.attempts.iter().filter(|attempt| attempt.decision.accepted).count()
}

async fn drive(
    session: &Arc<Session>,
    machine: &mut Machine,
    mut position: usize,
    inheritance: Arc<Findings>,
    in_flight: &mut JoinSet<Option<Entry>>,
) -> Result<Stop, Interruption> {
    let bug = |what: &str| {
        Problem::new(format!("the search policy {what}"), "this is a bug; please report it")
    };
    let mut traces: Vec<(Weak<str>, Span)> = Vec::new();
    loop {
        // Before its first observation a policy knows less than the status does.
        if position > 0 {
            machine.run.publish(session);
        }
        if let Some(stop) = machine.stop {
            return Ok(stop);
        }
        for Asked { number, request, effect, place } in machine.take_effects() {
            let trace = (!effect.is_a_reading()).then(|| trace_of(&place, &mut traces, session));
            let (session, inheritance) = (Arc::clone(session), Arc::clone(&inheritance));
            in_flight.spawn(
                async move {
                    let observation = effect.perform(&session, &inheritance).await?;
                    Some(Entry { effect: number, request, observation })
                }
                .instrument(trace.unwrap_or_else(Span::none)),
            );
        }

        let first = in_flight
            .join_next()
            .await
            .ok_or_else(|| bug("waits for something that is not an effect"))?;
        let others = std::iter::from_fn(|| in_flight.join_next().now_or_never().flatten());
        let ended: Result<Vec<_>, _> = [first].into_iter().chain(others).collect();
        let entries: Vec<Entry> =
            ended.map_err(|_| bug("had an effect that panicked"))?.into_iter().flatten().collect();
        if session.is_halted() {
            return Err(Interruption::Cancelled);
        }
        session.store.write_journal(&session.lease, position, &entries).await?;
        position += entries.len();
        if !entries.into_iter().all(|entry| machine.observe(entry)) {
            return Err(bug("cannot read a result").into());
        }
    }
}

/// A trace ends once the policy has left its place.
fn trace_of(place: &Arc<str>, open: &mut Vec<(Weak<str>, Span)>, session: &Session) -> Span {
    open.retain(|(place, _)| place.strong_count() > 0);
    let own = Arc::downgrade(place);
    if let Some((_, trace)) = open.iter().find(|(other, _)| other.ptr_eq(&own)) {
        return trace.clone();
    }
    let trace = session.trace("search step");
    trace.record("evolve.place", &**place);
    open.push((own, trace.clone()));
    trace
}

/// Cuts the journal where the budget first said no, so that a raised one is asked afresh. What was
/// paid for after that point is still in the store.
pub async fn forget_refusals(store: &Store, lease: &Lease) -> evolve_store::Result<()> {
    let journal: Vec<Entry> = store.journal(&lease.run).await?;
    match journal.iter().position(|entry| matches!(entry.observation, Observation::OverBudget)) {
        Some(first) => {
            store.withdraw_question(lease).await?;
            store.write_journal(lease, first, &journal[..0]).await
        }
        None => Ok(()),
    }
}
