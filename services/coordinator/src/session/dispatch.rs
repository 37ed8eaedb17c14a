//! Gets jobs done over a bus that may lose or repeat them, by workers that may die.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use evolve_domain::Problem;
use evolve_domain::id::{BlobId, Digest, HarnessId, JobKey, RunId};
use evolve_domain::message::{self, HEARTBEAT, Interruption, Job, Parcel, Role, Token, Work};
use evolve_domain::settings::{AGENT, Settings};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, Semaphore};
use tokio_util::sync::CancellationToken;

use super::Session;

/// Silence is counted in ticks, not by the clock, so a process that was suspended blames no worker.
const TICK: Duration = Duration::from_secs(1);
const TICKS_UNTIL_LOST: u64 = 4 * HEARTBEAT.as_secs();
const TICKS_UNTIL_REISSUE: u64 = 5;
const MOST_TICKS_UNTIL_REISSUE: u64 = 40;
const MOST_FAILED_HOLDS: u32 = 8;
/// Each call has a timeout of its own; this is the backstop for a whole job.
const DEADLINE: Duration = Duration::from_secs(6 * 3_600);

pub struct Dispatch {
    pub(super) owed: Mutex<HashMap<JobKey, Owed>>,
    /// Twice the model's slots keeps them full, and bounds what a crash can lose.
    rollouts_out: Semaphore,
    others_out: Semaphore,
}

pub(super) struct Owed {
    role: Role,
    /// All that the job's token may read.
    pub harness: Option<HarnessId>,
    pub parcel: Vec<BlobId>,
    pub holder: Option<Holder>,
    /// Since the job was last heard of.
    pub silent_ticks: u64,
    pub news: Arc<Notify>,
    settled: CancellationToken,
}

pub(super) struct Holder {
    pub token: Token,
    /// Whether it has a paid reply in hand, which only its result will keep.
    pub has_paid: bool,
    pub outcome: Option<Result<(), Interruption>>,
}

impl Holder {
    pub fn new(token: Token) -> Self {
        Self { token, has_paid: false, outcome: None }
    }
}

pub(super) struct Order {
    pub role: Role,
    pub key: JobKey,
    pub work: Bytes,
    pub harness: Option<HarnessId>,
}

enum Turn {
    Finished,
    /// Nobody took it, or its worker went silent.
    Unanswered {
        was_held: bool,
    },
}

impl Dispatch {
    pub fn new(settings: &Settings) -> Self {
        let most = settings.models.values().map(|model| model.concurrency()).max().unwrap_or(1);
        Self {
            owed: Mutex::default(),
            rollouts_out: Semaphore::new(2 * settings.models[AGENT].concurrency()),
            others_out: Semaphore::new(2 * most.max(8)),
        }
    }

    /// Names a role whose jobs nobody is taking.
    pub fn waiting(&self) -> Option<String> {
        let owed = self.owed.lock().unwrap();
        let is_unmanned = |role: &Role| {
            let jobs = || owed.values().filter(|job| job.role == *role);
            jobs().all(|job| job.holder.is_none())
                && jobs().any(|job| job.silent_ticks >= TICKS_UNTIL_REISSUE)
        };
        let role = Role::ALL.into_iter().find(is_unmanned)?.as_str();
        Some(format!("no {role} is taking jobs; start one with `harness-evolve serve {role}`"))
    }
}

/// Takes a job off the books however its future ends.
struct Debt<'a>(&'a Session, JobKey);

impl Drop for Debt<'_> {
    fn drop(&mut self) {
        self.0.release(self.1);
        if let Some(owed) = self.0.dispatch.owed.lock().unwrap().remove(&self.1) {
            owed.settled.cancel();
        }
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
        let order = Order { role, key, work, harness };
        let result = self.perform(order, |_| self.store.result(key)).await;
        self.update(|status| status.progress.jobs.0 += 1);
        result
    }

    pub(super) async fn probe(&self, role: Role, work: Bytes) -> Result<(), Interruption> {
        let key = JobKey(Digest::of(&RunId::random()));
        let order = Order { role, key, work, harness: Some(self.original()) };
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
        let (_debt, news) = self.owe(&order, &work).await;
        if let Some(result) = look_up(false).await? {
            return Ok(result);
        }
        for blob in &blobs {
            self.store.put_parcel_blob(self.run(), blob).await?;
        }
        let settings = self.update(|status| status.settings);
        let mut job = Job {
            run: self.run().clone(),
            key: order.key,
            settings,
            deadline_seconds: 0,
            trace: None,
            work,
        };
        let (mut patience, mut failed_holds) = (TICKS_UNTIL_REISSUE, 0);
        // Until now a stale copy of the job could not be taken, so stored work is never redone.
        self.release(order.key);
        while failed_holds < MOST_FAILED_HOLDS {
            if self.is_halted() {
                return Err(Interruption::Cancelled);
            }
            job.deadline_seconds =
                self.cashier.ledger().time_left().unwrap_or(DEADLINE).min(DEADLINE).as_secs() + 1;
            if let Err(error) = self.bus.enqueue(order.role, message::encode(&job)).await {
                tracing::warn!("{error}; waiting");
            }
            let turn = self.await_turn(order.key, &news, patience).await?;
            if let Some(result) = look_up(matches!(turn, Turn::Finished)).await? {
                return Ok(result);
            }
            if let Turn::Unanswered { was_held: false } = turn {
                patience += patience.min(MOST_TICKS_UNTIL_REISSUE);
            } else {
                self.release(order.key);
                (patience, failed_holds) = (TICKS_UNTIL_REISSUE, failed_holds + 1);
            }
        }
        let role = order.role.as_str();
        let what = format!(
            "{MOST_FAILED_HOLDS} workers took one job of the {role}, and none stored a result"
        );
        Err(Problem::new(
            what,
            format!("read the {role}'s log, and check that all services share one database"),
        )
        .into())
    }

    /// Enters the job as owed, after any other caller's debt under the same key.
    async fn owe(&self, order: &Order, work: &Parcel) -> (Debt<'_>, Arc<Notify>) {
        loop {
            let settled = match self.dispatch.owed.lock().unwrap().entry(order.key) {
                Entry::Occupied(other) => other.get().settled.clone(),
                Entry::Vacant(place) => {
                    let owed = place.insert(Owed {
                        role: order.role,
                        harness: order.harness,
                        parcel: work.blob_ids().to_vec(),
                        holder: Some(Holder::new(Token::random())),
                        silent_ticks: 0,
                        news: Arc::default(),
                        settled: CancellationToken::new(),
                    });
                    return (Debt(self, order.key), Arc::clone(&owed.news));
                }
            };
            settled.cancelled().await;
        }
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
            let out_of_time = self.cashier.ledger().is_out_of_time();
            let mut owed = self.dispatch.owed.lock().unwrap();
            let job = owed.get_mut(&key).expect("the job is owed until its debt is dropped");
            job.silent_ticks += u64::from(ticked);
            match job.holder.as_ref().map(|holder| &holder.outcome) {
                Some(Some(Ok(()))) => return Ok(Turn::Finished),
                Some(Some(Err(Interruption::Cancelled))) => {
                    return Ok(Turn::Unanswered { was_held: true });
                }
                Some(Some(Err(interruption))) => return Err(interruption.clone()),
                Some(None) if job.silent_ticks >= TICKS_UNTIL_LOST => {
                    return Ok(Turn::Unanswered { was_held: true });
                }
                None if self.is_halted() || out_of_time => return Err(Interruption::Cancelled),
                None if job.silent_ticks >= patience => {
                    return Ok(Turn::Unanswered { was_held: false });
                }
                _ => {}
            }
        }
    }

    /// Frees the job for another worker, and its last holder's slots.
    fn release(&self, key: JobKey) {
        let mut owed = self.dispatch.owed.lock().unwrap();
        if let Some(job) = owed.get_mut(&key)
            && let Some(holder) = job.holder.take()
        {
            job.silent_ticks = 0;
            self.cashier.abandon(holder.token);
        }
    }
}
