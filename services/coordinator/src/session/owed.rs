//! The jobs that a run is waiting for, and who holds each.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use evolve_domain::cluster::Queue;
use evolve_domain::id::{BlobId, HarnessId, JobKey};
use evolve_domain::message::{Interruption, Role, Token};
use evolve_telemetry::metrics::Counted;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio_util::sync::CancellationToken;

/// So long without a taker means that nobody is there.
pub const TICKS_UNTIL_REISSUE: u64 = 5;

#[derive(Default)]
pub struct Debts(Mutex<HashMap<JobKey, Owed>>);

pub struct Owed {
    role: Role,
    /// All that the job's token may read.
    pub harness: Option<HarnessId>,
    pub parcel: Vec<BlobId>,
    pub holder: Option<Holder>,
    /// Not until the store has been looked in, so that stored work is never redone.
    pub is_open: bool,
    /// Its share of the role's queue, until a worker takes it.
    pub place: Option<(OwnedSemaphorePermit, Counted)>,
    /// Since the job was last heard of.
    pub silent_ticks: u64,
    pub news: Arc<Notify>,
    settled: CancellationToken,
}

pub struct Holder {
    pub token: Token,
    pub worker: String,
    /// Whether it has a paid reply in hand, which only its result will keep.
    pub has_paid: bool,
    pub outcome: Option<Result<(), Interruption>>,
}

impl Holder {
    pub fn new(token: Token) -> Self {
        Self { token, worker: String::new(), has_paid: false, outcome: None }
    }
}

impl Debts {
    /// Enters a job, after any other caller's debt under the same key.
    pub async fn enter(
        &self,
        key: JobKey,
        role: Role,
        harness: Option<HarnessId>,
        parcel: &[BlobId],
    ) -> Arc<Notify> {
        loop {
            let settled = match self.0.lock().unwrap().entry(key) {
                Entry::Occupied(other) => other.get().settled.clone(),
                Entry::Vacant(vacancy) => {
                    let owed = vacancy.insert(Owed {
                        role,
                        harness,
                        parcel: parcel.to_vec(),
                        holder: None,
                        is_open: false,
                        place: None,
                        silent_ticks: 0,
                        news: Arc::default(),
                        settled: CancellationToken::new(),
                    });
                    return Arc::clone(&owed.news);
                }
            };
            settled.cancelled().await;
        }
    }

    pub fn with<T>(&self, key: JobKey, act: impl FnOnce(&mut Owed) -> T) -> Option<T> {
        self.0.lock().unwrap().get_mut(&key).map(act)
    }

    pub fn remove(&self, key: JobKey) {
        if let Some(owed) = self.0.lock().unwrap().remove(&key) {
            owed.settled.cancel();
        }
    }

    pub fn queues(&self) -> Vec<Queue> {
        let owed = self.0.lock().unwrap();
        let queue = |role| {
            let jobs = owed.values().filter(|job| job.role == role);
            let in_hand = jobs.clone().filter(|job| job.holder.is_some()).count();
            Queue { role, waiting: jobs.count() - in_hand, in_hand }
        };
        Role::ALL.map(queue).into_iter().filter(|it| it.waiting + it.in_hand > 0).collect()
    }

    /// A role whose jobs nobody is taking.
    pub fn unmanned(&self) -> Option<Role> {
        let owed = self.0.lock().unwrap();
        Role::ALL.into_iter().find(|role| {
            let jobs = || owed.values().filter(|job| job.role == *role);
            jobs().all(|job| job.holder.is_none())
                && jobs().any(|job| job.silent_ticks >= TICKS_UNTIL_REISSUE)
        })
    }
}
