//! One run in the hands of one coordinator, from taking its lease to its verdict or a pause.

mod calls;
mod dispatch;
mod faults;
mod heirs;
mod lessons;
mod owed;
mod ownership;
mod reviewer;
mod rollouts;
mod shifts;
mod workflow;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use evolve_bus::Bus;
use evolve_domain::Problem;
use evolve_domain::id::{BlobId, HarnessId, RunId, TaskId};
use evolve_domain::run::{Progress, State, Status};
use evolve_domain::settings::Settings;
use evolve_domain::task::{Split, Splits, Task};
use evolve_store::{Lease, Store};
use quick_cache::sync::Cache;
use tokio_util::sync::CancellationToken;
use tracing::Span;

use self::dispatch::Dispatch;
use self::heirs::Heirs;
pub use self::lessons::Lesson;
use self::reviewer::Reviewer;
use crate::budget::{Cashier, Ledger, Slots};

/// What all of a coordinator's sessions share.
#[derive(Clone)]
pub struct Services {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub slots: Arc<Slots>,
}

pub struct Session {
    pub store: Store,
    pub lease: Lease,
    pub settings: Arc<Settings>,
    pub splits: Splits<Vec<TaskId>>,
    pub tasks: HashMap<TaskId, Task>,
    pub cashier: Cashier,

    bus: Arc<dyn Bus>,
    dispatch: Dispatch,
    heirs: Heirs,
    reviewer: Reviewer,
    /// The blobs that make up each harness that workers have lately asked for.
    blobs_of: Cache<HarnessId, Arc<HashSet<BlobId>>>,
    status: Mutex<Status>,
    lease_renewed: Mutex<Instant>,
    /// What the run was first halted for. It stays `Running` if it is to be handed over.
    halted_as: OnceLock<State>,
    cancelled: OnceLock<()>,
    halted: CancellationToken,
    ended: CancellationToken,
}

impl Session {
    pub async fn open(
        services: Services,
        lease: Lease,
        status: Status,
        is_takeover: bool,
    ) -> Result<Self, Problem> {
        let Services { store, bus, slots } = services;
        let settings = store.settings(status.settings).await?;
        let (mut splits, mut tasks) = (Splits::<Vec<_>>::default(), HashMap::new());
        let load = async {
            for split in Split::ALL {
                for task in store.tasks(&lease.run, split, usize::MAX).await? {
                    splits.get_mut(split).push(task.id);
                    tasks.insert(task.id, task);
                }
            }
            store.books(&lease.run).await
        };
        // A large run can take longer to load than a lease lasts.
        let renew = async {
            loop {
                tokio::time::sleep(Lease::TERM / 6).await;
                store.save_status(&lease, &status).await?;
            }
        };
        let mut books = tokio::select! { books = load => books, lost = renew => lost }?;
        let unsettled = std::mem::take(&mut books.unsettled);
        let ledger = Ledger::new(&settings, books, &status.spent);
        Ok(Self {
            cashier: Cashier::new(
                store.clone(),
                lease.clone(),
                Arc::clone(&settings),
                slots,
                ledger,
                unsettled,
            ),
            dispatch: Dispatch::new(&settings),
            heirs: Heirs::new(is_takeover),
            reviewer: Reviewer::default(),
            blobs_of: Cache::new(32),
            status: Mutex::new(Status { progress: Progress::default(), ..status }),
            lease_renewed: Mutex::new(Instant::now()),
            halted_as: OnceLock::new(),
            cancelled: OnceLock::new(),
            halted: CancellationToken::new(),
            ended: CancellationToken::new(),
            store,
            lease,
            settings,
            splits,
            tasks,
            bus,
        })
    }

    pub fn run(&self) -> &RunId {
        &self.lease.run
    }

    pub fn original(&self) -> HarnessId {
        self.update(|status| status.original)
    }

    pub fn status(&self) -> Status {
        let mut status = self.status.lock().unwrap().clone();
        if status.state == State::Running {
            status.progress.waiting = self.waiting();
            status.progress.queues = self.dispatch.debts.queues();
            let ledger = self.cashier.ledger();
            status.spent = ledger.spent();
            status.progress.seconds_left = match ledger.test_to_come {
                Some(_) => ledger.seconds_left(),
                None => {
                    let (done, asked) = status.progress.jobs;
                    ledger
                        .pace
                        .seconds_a_rollout()
                        .map(|each| each * asked.saturating_sub(done) as f64)
                }
            };
        }
        status
    }

    fn waiting(&self) -> Option<String> {
        if self.lease_renewed.lock().unwrap().elapsed() > Lease::TERM {
            return Some("the database does not answer".to_owned());
        }
        if !self.bus.is_connected() {
            return Some("NATS does not answer".to_owned());
        }
        if self.reviewer.is_asked() {
            return Some("a patch needs a person's review".to_owned());
        }
        let role = self.dispatch.debts.unmanned()?.as_str();
        Some(format!("no {role} is taking jobs; start one with `harness-evolve serve {role}`"))
    }

    /// The root of a new trace.
    pub fn trace(&self, name: &str) -> Span {
        tracing::info_span!(parent: None, "run", otel.name = name, evolve.run = %self.run(), evolve.place = tracing::field::Empty)
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        change(&mut self.status.lock().unwrap())
    }

    pub fn begin_stage(&self, stage: &str) {
        self.update(|status| {
            if status.progress.stage != stage {
                status.progress.stage = stage.to_owned();
                status.progress.jobs = (0, 0);
            }
        });
    }

    /// Adds to the count of jobs under way, or starts a new one.
    fn expect_jobs(&self, more: usize) {
        self.update(|status| {
            let (done, asked) = status.progress.jobs;
            status.progress.jobs =
                if done >= asked { (0, more as u64) } else { (done, asked + more as u64) };
        });
    }

    pub fn log(&self, line: String) {
        self.update(|status| status.findings.log.push(line));
    }
}
