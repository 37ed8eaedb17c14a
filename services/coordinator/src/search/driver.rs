//! Replays the journal into a policy, then carries out what it asks for.

use std::sync::Arc;

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::run::{Findings, Stop};
use evolve_store::{Lease, Store};
use futures::FutureExt;
use tokio::task::JoinSet;
use tracing::{Instrument, Span};

use super::Run;
use super::effect::Observation;
use super::machine::{Asked, Entry, Machine};
use crate::policy::Policy;
use crate::session::Session;

pub async fn search(session: &Arc<Session>, policy: Policy) -> Result<Stop, Interruption> {
    let (original, mut inheritance) =
        session.update(|status| (status.original, status.findings.clone()));
    let start = || Machine::start(policy, |port| Run::new(port, session, original));
    let journal: Vec<Entry> = session.store.journal(session.run()).await?;
    let (mut machine, mut position) = (start(), journal.len());
    if !journal.into_iter().all(|entry| machine.observe(entry)) {
        inheritance.log.push(
            "The policy's code has changed, so the search restarts from the stored candidates"
                .to_owned(),
        );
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
    let mut step: Option<(Arc<str>, Span)> = None;
    loop {
        // Before its first observation a policy knows less than the status does.
        if position > 0 {
            machine.run.publish(session);
        }
        if let Some(stop) = machine.stop {
            return Ok(stop);
        }
        for Asked { number, request, effect, place } in machine.take_effects() {
            step.take_if(|(before, _)| *before != place);
            let start_trace =
                || session.trace("search step").record("evolve.place", &*place).clone();
            let trace = (!effect.is_a_reading())
                .then(|| step.get_or_insert_with(|| (Arc::clone(&place), start_trace())).1.clone());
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

/// Cuts the journal where the budget first said no, so that a raised one is asked afresh. What was
/// paid for after that point is still in the store.
pub async fn forget_refusals(store: &Store, lease: &Lease) -> evolve_store::Result<()> {
    let journal: Vec<Entry> = store.journal(&lease.run).await?;
    match journal.iter().position(|entry| matches!(entry.observation, Observation::OverBudget)) {
        Some(first) => store.write_journal(lease, first, &journal[..0]).await,
        None => Ok(()),
    }
}
