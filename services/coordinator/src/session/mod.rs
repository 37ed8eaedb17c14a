//! One run in the hands of one coordinator, from taking its lease to its verdict or a pause.

mod calls;
mod dispatch;
mod faults;
mod rollouts;

use std::collections::{HashMap, HashSet};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use evolve_bus::Bus;
use evolve_domain::Problem;
use evolve_domain::id::{BlobId, HarnessId, RunId, TaskId};
use evolve_domain::message::{
    self, CheckScorer, EvaluatorWork, ExecutorWork, GatingWork, Interruption, Load, OptimizerWork,
    Role,
};
use evolve_domain::run::{Progress, State, Status};
use evolve_domain::settings::{Proposer, Settings};
use evolve_domain::task::{Split, Splits, Task};
use evolve_store::{Lease, Store};
use futures::{FutureExt, StreamExt};
use quick_cache::sync::Cache;
use tokio_util::sync::CancellationToken;

use self::dispatch::Dispatch;
use crate::budget::{Cashier, Ledger, Slots};
use crate::final_test::TestPool;
use crate::policy::Policy;
use crate::{final_test, measure, search};
use evolve_domain::goal::Goal;

/// What all of a coordinator's sessions share.
#[derive(Clone)]
pub struct Services {
    pub store: Store,
    pub bus: Arc<dyn Bus>,
    pub slots: Arc<Slots>,
    /// Held from counting a test's openings until they are stored, so that two runs share none.
    pub opening: Arc<tokio::sync::Mutex<()>>,
}

pub struct Session {
    pub store: Store,
    pub lease: Lease,
    pub settings: Arc<Settings>,
    pub splits: Splits<Vec<TaskId>>,
    pub tasks: HashMap<TaskId, Task>,
    pub cashier: Cashier,
    pub opening: Arc<tokio::sync::Mutex<()>>,
    bus: Arc<dyn Bus>,
    dispatch: Dispatch,
    /// The blobs that make up each harness that workers have lately asked for.
    blobs_of: Cache<HarnessId, Arc<HashSet<BlobId>>>,
    status: Mutex<Status>,
    /// The first cause to pause for.
    cause: OnceLock<Problem>,
    halted: CancellationToken,
    ended: CancellationToken,
}

impl Session {
    pub async fn open(services: Services, lease: Lease, status: Status) -> Result<Self, Problem> {
        let Services { store, bus, slots, opening } = services;
        let settings = store.settings(status.settings).await?;
        let (mut splits, mut tasks) = (Splits::<Vec<_>>::default(), HashMap::new());
        for split in Split::ALL {
            for task in store.tasks(&lease.run, split, usize::MAX).await? {
                splits.get_mut(split).push(task.id);
                tasks.insert(task.id, task);
            }
            // A large run can take longer to load than a lease lasts.
            store.save_status(&lease, &status).await?;
        }
        let mut books = store.books(&lease.run).await?;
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
            blobs_of: Cache::new(32),
            status: Mutex::new(Status { progress: Progress::default(), ..status }),
            cause: OnceLock::new(),
            halted: CancellationToken::new(),
            ended: CancellationToken::new(),
            store,
            lease,
            settings,
            splits,
            tasks,
            bus,
            opening,
        })
    }

    /// Runs to a verdict or a pause. Says whether the store now has the last word on the run.
    pub async fn conduct(self: Arc<Self>, policy: Policy) -> bool {
        tracing::info!(run = %self.run(), "started");
        let attempt = async {
            let calls = self.bus.listen(&message::owner_of(self.run())).await;
            let calls =
                calls.map_err(|error| Problem::new(error.to_string(), "check the NATS server"))?;
            let answer_calls = calls.for_each(|call| {
                tokio::spawn(Arc::clone(&self).answer(call));
                std::future::ready(())
            });
            let work = AssertUnwindSafe(self.reach_verdict(policy)).catch_unwind();
            tokio::select! {
                state = work => state.unwrap_or_else(|_| Err(Problem::new("the coordinator panicked", "this is a bug; please report it").into())),
                _ = async { tokio::join!(answer_calls, self.keep_lease()) } => Err(Interruption::Cancelled),
            }
        };
        let state = attempt.await.unwrap_or_else(|interruption| {
            let cause = match interruption {
                Interruption::Outage(problem) => problem,
                _ => Problem::new(
                    "the budget ran out before the run could reach a verdict",
                    "raise [budget] in evolve.toml, then go on with `harness-evolve resume`",
                ),
            };
            State::Paused { cause: self.cause.get_or_init(|| cause).clone() }
        });
        let last = Status { state, progress: Progress::default(), ..self.status() };
        match &last.state {
            State::Paused { cause } => {
                tracing::info!(run = %self.run(), cause = ?cause.message, "paused")
            }
            _ => tracing::info!(run = %self.run(), verdict = ?last.verdict(), "finished"),
        }
        let saved = self.store.save_status(&self.lease, &last).await;
        // After a takeover the run has not paused: it goes on elsewhere.
        let taken_over = matches!(saved, Err(evolve_store::Error::Fenced));
        if !taken_over {
            self.update(|status| *status = last);
        }
        self.ended.cancel();
        saved.is_ok() || taken_over
    }

    async fn reach_verdict(self: &Arc<Self>, policy: Policy) -> Result<State, Interruption> {
        self.check_setup().await?;
        match self.update(|status| status.goal.clone()) {
            Goal::Evolve => self.evolve(policy).await,
            goal => Ok(State::Measured { result: measure::measure(self, goal).await? }),
        }
    }

    async fn evolve(self: &Arc<Self>, policy: Policy) -> Result<State, Interruption> {
        let tests = self.store.final_tests(self.run()).await?;
        if let Some(open) = tests.last().filter(|test| test.result.is_none()) {
            return final_test::finish(self, &open.plan, &tests[..tests.len() - 1]).await;
        }
        let pool = match final_test::pool(self).await {
            Err(Interruption::Outage(problem)) if !tests.is_empty() => {
                return Ok(final_test::stand_by(self, &tests, &problem.message));
            }
            pool => pool?,
        };
        self.cashier.ledger().test_to_come = pool.as_ref().map(TestPool::size);
        if self.update(|status| status.findings.log.is_empty()) {
            let pairs = self.cashier.ledger().pairs_set_aside();
            let proposer = match self.settings.proposer() {
                Proposer::Model => "[models.optimizer]".to_owned(),
                Proposer::Command(command) => format!("`{command}`"),
                Proposer::Mechanisms => "known remedies, with no optimizer model".to_owned(),
            };
            self.log(format!("Patches come from {proposer}"));
            self.log(pool.as_ref().map_or_else(
                || "No task is held out, so the run can prove nothing".to_owned(),
                |pool| pool.outlook(pairs),
            ));
            // From here on the run has begun, and its basis is fixed, even if it is killed at once.
            self.store.save_status(&self.lease, &self.status()).await?;
        }
        let stop = search::search(self, policy).await?;
        self.cashier.ledger().test_to_come = None;
        final_test::conclude(self, stop, &tests).await
    }

    /// Has each service try its models and commands, which costs nothing, and then the scorer.
    async fn check_setup(&self) -> Result<(), Interruption> {
        self.begin_stage("checking the set-up");
        let load =
            Load { setup: self.settings.setup(), harness: self.original(), edited: Vec::new() };
        let probes = [
            (Role::Executor, message::encode(&ExecutorWork::Probe(Box::new(load)))),
            (Role::Evaluator, message::encode(&EvaluatorWork::Probe)),
            (Role::Optimizer, message::encode(&OptimizerWork::Probe)),
            (Role::Gating, message::encode(&GatingWork::Probe)),
        ];
        // A measurement calls no optimizer, so it needs no key for one.
        let searches =
            self.update(|status| matches!(status.goal, Goal::Evolve | Goal::Check { .. }));
        let needed = probes
            .into_iter()
            .filter(|(role, _)| searches || matches!(role, Role::Executor | Role::Evaluator));
        futures::future::try_join_all(needed.map(|(role, work)| self.probe(role, work))).await?;
        if !self.settings.scorer.is_rule() {
            self.ask(&CheckScorer).await?;
        }
        Ok(())
    }

    async fn keep_lease(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if let Err(error) = self.store.save_status(&self.lease, &self.status()).await {
                self.halt(error.into());
            }
        }
    }

    /// Stops all new spending. Calls in flight finish, and are kept.
    pub fn halt(&self, cause: Problem) {
        self.cause.get_or_init(|| cause);
        self.halted.cancel();
    }

    pub fn is_halted(&self) -> bool {
        self.halted.is_cancelled()
    }

    pub fn has_ended(&self) -> bool {
        self.ended.is_cancelled()
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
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
            status.progress.waiting = self.dispatch.waiting();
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
