//! Gets jobs done over a bus that may lose or repeat them, by workers that may die.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use evolve_domain::Problem;
use evolve_domain::id::{Digest, HarnessId, JobKey, RunId};
use evolve_domain::message::{self, HEARTBEAT, Interruption, Job, Parcel, Role, Work};
use evolve_domain::settings::{AGENT, Settings};
use evolve_telemetry::metrics::Counted;
use evolve_worker::notices;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, Notify, Semaphore};

use super::Session;
use super::owed::{Debts, Holder, Owed, TICKS_UNTIL_REISSUE};

/// Silence is counted in ticks, not by the clock, so a process that was suspended blames no worker.
const TICK: Duration = Duration::from_secs(1);
const TICKS_UNTIL_LOST: u64 = 4 * HEARTBEAT.as_secs();
const MOST_TICKS_UNTIL_REISSUE: u64 = 20;
/// A run keeps no more jobs than this waiting in a role's queue, so runs take turns at the workers.
const PLACES_IN_A_QUEUE: usize = 16;
/// A worker dies with all its jobs. Those that have lost so many then go one at a time, which
/// leaves only the one that is to blame.
const LOSSES_UNTIL_SUSPECT: usize = 2;
const LOSSES_UNTIL_SET_ASIDE: usize = 5;
/// Each call has a timeout of its own; this is the backstop for a whole job.
const DEADLINE: Duration = Duration::from_secs(6 * 3_600);

pub struct Dispatch {
    pub(super) debts: Debts,
    /// Twice the model's slots keeps them full, and bounds what a crash can lose.
    rollouts_out: Semaphore,
    others_out: Semaphore,
    places: HashMap<Role, Arc<Semaphore>>,
    one_suspect: Mutex<()>,
}

pub(super) struct Order {
    pub role: Role,
    pub key: JobKey,
    pub work: Bytes,
    pub harness: Option<HarnessId>,
    /// Where its task is in the user's files, if it is about one.
    pub task: Option<String>,
}

enum Turn {
    Finished,
    NotTaken,
    GivenUp,
    /// The worker of this name went silent.
    Lost(String),
}

impl Dispatch {
    pub fn new(settings: &Settings) -> Self {
        let most = settings.models.values().map(|model| model.concurrency()).max().unwrap_or(1);
        Self {
            debts: Debts::default(),
            rollouts_out: Semaphore::new(2 * settings.models[AGENT].concurrency()),
            others_out: Semaphore::new(2 * most.max(8)),
            places: Role::ALL
                .map(|role| (role, Arc::new(Semaphore::new(PLACES_IN_A_QUEUE))))
                .into(),
            one_suspect: Mutex::default(),
        }
    }
}

/// Takes a job off the books however its future ends.
struct Debt<'a>(&'a Session, JobKey);

impl Drop for Debt<'_> {
    fn drop(&mut self) {
        self.0.release(self.1);
        self.0.dispatch.debts.remove(self.1);
    }
}

impl Session {
    pub async fn ask<W: Work>(&self, work: &W) -> Result<W::Output, Interruption> {
        self.job(W::ROLE, work.encode(), None).await
    }

    pub fn job_key(&self, work: &Bytes) -> JobKey {
        JobKey(Digest::of(&(self.run(), self.settings.basis(), Digest::of_bytes(work))))
    }

    /// The result of any work but a rollout or its scoring. Its worker may read `harness`.
    pub async fn job<T: DeserializeOwned>(
        &self,
        role: Role,
        work: Bytes,
        harness: Option<HarnessId>,
    ) -> Result<T, Interruption> {
        let key = self.job_key(&work);
        self.expect_jobs(1);
        let order = Order { role, key, work, harness, task: None };
        let result = self.perform(order, |_| self.store.result(key)).await;
        self.update(|status| status.progress.jobs.0 += 1);
        result
    }

    pub(super) async fn probe(&self, role: Role, work: Bytes) -> Result<(), Interruption> {
        let key = JobKey(Digest::of(&RunId::random()));
        let order = Order { role, key, work, harness: Some(self.original()), task: None };
        self.perform(order, |finished| std::future::ready(Ok(finished.then_some(())))).await
    }

    /// Issues a job until `look_up` finds its result. That is told whether a worker has reported.
    pub(super) async fn perform<T, F>(
        &self,
        order: Order,
        look_up: impl Fn(bool) -> F,
    ) -> Result<T, Interruption>
    where
        F: Future<Output = evolve_store::Result<Option<T>>>,
    {
        let out = if order.role == Role::Executor {
            &self.dispatch.rollouts_out
        } else {
            &self.dispatch.others_out
        };
        let _out = out.acquire().await;
        let outcome = self.pursue(order, look_up).await;
        match outcome {
            Err(_) if self.cashier.ledger().is_out_of_time() => Err(Interruption::OverBudget),
            Err(Interruption::Outage(problem)) => {
                self.halt(problem);
                Err(Interruption::Cancelled)
            }
            outcome => outcome,
        }
    }

    async fn pursue<T, F>(
        &self,
        order: Order,
        look_up: impl Fn(bool) -> F,
    ) -> Result<T, Interruption>
    where
        F: Future<Output = evolve_store::Result<Option<T>>>,
    {
        let (work, blobs) = Parcel::pack(order.work.clone());
        let news =
            self.dispatch.debts.enter(order.key, order.role, order.harness, work.blob_ids()).await;
        let _debt = Debt(self, order.key);
        if let Some(result) = look_up(false).await? {
            return Ok(result);
        }
        for blob in &blobs {
            self.store.put_parcel_blob(self.run(), blob).await?;
        }
        let mut job = Job {
            run: self.run().clone(),
            key: order.key,
            kind: message::variant_of(&order.work),
            settings: self.update(|status| status.settings),
            deadline_seconds: 0,
            fence: self.lease.fence,
            work,
        };
        let waiting = Counted::job_waiting(order.role);
        let place = Arc::clone(&self.dispatch.places[&order.role]).acquire_owned().await;
        let open = |owed: &mut Owed| {
            owed.is_open = true;
            owed.holder = self
                .heirs
                .take(order.key)
                .map(|token| Holder { has_paid: true, ..Holder::new(token) });
            owed.place = place.ok().zip(Some(waiting)).filter(|_| owed.holder.is_none());
        };
        // The copy that is queued for a job with an heir finds it taken.
        self.dispatch.debts.with(order.key, open);

        let (mut patience, mut losses, mut alone) = (TICKS_UNTIL_REISSUE, Vec::new(), None);
        while losses.len() < LOSSES_UNTIL_SET_ASIDE {
            if losses.len() >= LOSSES_UNTIL_SUSPECT && alone.is_none() {
                alone = Some(self.dispatch.one_suspect.lock().await);
            }
            let is_queued = self.issue(order.role, &mut job).await?;
            let turn =
                self.await_turn(order.key, &news, if is_queued { patience } else { 0 }).await?;
            if let Some(result) = look_up(matches!(turn, Turn::Finished)).await? {
                return Ok(result);
            }
            match turn {
                Turn::NotTaken => {
                    patience += if is_queued { patience.min(MOST_TICKS_UNTIL_REISSUE) } else { 0 };
                    continue;
                }
                Turn::GivenUp => {}
                Turn::Lost(worker) => {
                    tracing::warn!(run = %self.run(), "{worker} went silent; its job is issued again");
                    losses.push(format!("{worker} went silent"));
                }
                Turn::Finished => losses
                    .push("one finished it, and its result is not in this database".to_owned()),
            }
            self.release(order.key);
            patience = TICKS_UNTIL_REISSUE;
        }
        Err(self.set_aside(&order, &job, &losses).await.into())
    }

    /// Says whether the bus took it.
    async fn issue(&self, role: Role, job: &mut Job) -> Result<bool, Interruption> {
        if self.is_halted() {
            return Err(Interruption::Cancelled);
        }
        job.deadline_seconds =
            self.cashier.ledger().time_left().unwrap_or(DEADLINE).min(DEADLINE).as_secs() + 1;
        let queued = self.bus.enqueue(role, message::encode(job)).await;
        Ok(queued
            .inspect_err(|error| {
                if self.bus.is_connected() {
                    tracing::warn!("{error}; waiting")
                }
            })
            .is_ok())
    }

    /// Returns the cause to pause with: a result that is missing cannot be scored.
    async fn set_aside(&self, order: &Order, job: &Job, losses: &[String]) -> Problem {
        let (role, kind) = (order.role.as_str(), &job.kind);
        let task = order.task.as_ref().map(|place| format!(" of {place}")).unwrap_or_default();
        let cause = format!(
            "a `{kind}` job{task} is set aside, since it lost {} workers: {}",
            losses.len(),
            losses.join("; ")
        );
        notices::set_aside(&*self.bus, role, Some(job.run.clone()), &cause).await;
        Problem::new(
            cause,
            format!(
                "read the {role}'s log and check its memory limit, or take that task out and start a new run"
            ),
        )
    }

    async fn await_turn(
        &self,
        key: JobKey,
        news: &Notify,
        patience: u64,
    ) -> Result<Turn, Interruption> {
        loop {
            let ticked = tokio::select! {
                () = news.notified() => false,
                () = self.halted.cancelled(), if !self.is_halted() => false,
                () = tokio::time::sleep(TICK) => true,
            };
            let is_over = self.is_halted() || self.cashier.ledger().is_out_of_time();
            // No worker can be heard while the bus is away.
            let is_audible = self.bus.is_connected() || is_over;
            let turn = self.dispatch.debts.with(key, |job| {
                job.silent_ticks += u64::from(ticked && is_audible);
                let Some(holder) = &job.holder else {
                    return match is_over {
                        true => Some(Err(Interruption::Cancelled)),
                        false => (is_audible && job.silent_ticks >= patience)
                            .then_some(Ok(Turn::NotTaken)),
                    };
                };
                match &holder.outcome {
                    Some(Ok(())) => Some(Ok(Turn::Finished)),
                    Some(Err(Interruption::Cancelled)) => Some(Ok(Turn::GivenUp)),
                    Some(Err(interruption)) => Some(Err(interruption.clone())),
                    None => (job.silent_ticks >= TICKS_UNTIL_LOST)
                        .then(|| Ok(Turn::Lost(holder.worker.clone()))),
                }
            });
            if let Some(turn) = turn.expect("the job is owed until its debt is dropped") {
                return turn;
            }
        }
    }

    /// Frees the job for another worker, and its last holder's slots.
    fn release(&self, key: JobKey) {
        self.dispatch.debts.with(key, |job| {
            if let Some(holder) = job.holder.take() {
                job.silent_ticks = 0;
                self.cashier.abandon(holder.token);
            }
        });
    }
}
