//! What a user can do with runs, and the coordinator that does it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use evolve_bus::Bus;
use evolve_domain::Problem;
use evolve_domain::harness::Harness;
use evolve_domain::id::{HarnessId, RolloutKey, RunId};
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::run::{Openings, Resumption, State, Status, Stop, Submission};
use evolve_store::{Lease, Store};

use crate::policy::Policies;
use crate::session::{Services, Session};
use crate::{admission, search};

const LISTED_RUNS: u32 = 200;
const ROLLOUTS_A_PAGE: u32 = 200;

/// The same in process and over HTTP.
#[async_trait]
pub trait Control: Send + Sync {
    async fn submit(&self, submission: Submission) -> Result<Status, Problem>;

    /// Goes on with a run. One that has its verdict stays as it is, unless its search stopped at a
    /// budget that has now been raised.
    async fn resume(&self, run: &RunId, resumption: Resumption) -> Result<Status, Problem>;

    /// Stops spending, and returns once the calls in flight are stored.
    async fn pause(&self, run: &RunId) -> Result<Status, Problem>;

    async fn status(&self, run: &RunId) -> Result<Status, Problem>;

    /// The newest first.
    async fn runs(&self) -> Result<Vec<Status>, Problem>;

    /// What this run's final tests have opened.
    async fn openings(&self, run: &RunId) -> Result<Openings, Problem>;

    async fn harness(&self, id: HarnessId) -> Result<Harness, Problem>;

    /// A page of a run's scored rollouts, which is empty after the last. Those of test tasks are left
    /// out until the run has ended.
    async fn rollouts(
        &self,
        run: &RunId,
        after: Option<RolloutKey>,
    ) -> Result<Vec<RolloutRecord>, Problem>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    /// The caller has made sure that no other coordinator uses this store.
    Sole,
    /// Another may own a run, until its lease runs out.
    Shared,
}

pub struct Coordinator {
    services: Services,
    policies: Policies,
    ownership: Ownership,
    sessions: Arc<Mutex<HashMap<RunId, Arc<Session>>>>,
}

impl Coordinator {
    pub fn new(store: Store, bus: Arc<dyn Bus>, policies: Policies, ownership: Ownership) -> Self {
        let services = Services { store, bus, slots: Arc::default(), opening: Arc::default() };
        Self { services, policies, ownership, sessions: Arc::default() }
    }

    /// Takes over, for ever, the runs whose coordinator has died.
    pub async fn adopt_orphans(&self) {
        loop {
            for run in self.services.store.orphans().await.unwrap_or_default() {
                if self.live(&run).is_none()
                    && let Err(problem) = self.start_if_free(&run).await
                {
                    tracing::warn!(%run, "cannot take over: {}", problem.message);
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn session(&self, run: &RunId) -> Option<Arc<Session>> {
        self.sessions.lock().unwrap().get(run).cloned()
    }

    fn live(&self, run: &RunId) -> Option<Arc<Session>> {
        self.session(run).filter(|session| !session.has_ended())
    }

    async fn take(&self, run: &RunId) -> Result<Option<Lease>, Problem> {
        Ok(self.services.store.take_run(run, self.ownership == Ownership::Sole).await?)
    }

    async fn start_if_free(&self, run: &RunId) -> Result<(), Problem> {
        let Some(lease) = self.take(run).await? else { return Ok(()) };
        let status = self.services.store.status(run).await?;
        if status.state == State::Running {
            self.start(lease, status).await
        } else {
            Ok(self.services.store.save_status(&lease, &status).await?)
        }
    }

    async fn start(&self, lease: Lease, status: Status) -> Result<(), Problem> {
        let session = Arc::new(Session::open(self.services.clone(), lease, status).await?);
        let policy = self.policies.find(&session.settings.search.policy)?;
        let (sessions, run) = (Arc::clone(&self.sessions), session.run().clone());
        sessions.lock().unwrap().insert(run.clone(), Arc::clone(&session));
        tokio::spawn(async move {
            // If the last status could not be stored, the session stays to report it.
            if Arc::clone(&session).conduct(policy).await {
                sessions.lock().unwrap().retain(|_, other| !Arc::ptr_eq(other, &session));
            }
        });
        Ok(())
    }
}

#[async_trait]
impl Control for Coordinator {
    async fn submit(&self, submission: Submission) -> Result<Status, Problem> {
        let store = &self.services.store;
        self.policies.find(&submission.settings.search.policy)?;
        admission::check(&submission, store.openings().await?)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let status = Status::of_new(&submission, now.as_secs());
        store.prepare_to_spend()?;
        store.create_run(&submission, &status).await?;
        self.start_if_free(&status.run).await?;
        self.status(&status.run).await
    }

    async fn resume(&self, run: &RunId, resumption: Resumption) -> Result<Status, Problem> {
        let store = &self.services.store;
        let status = self.status(run).await?;
        let old = store.settings(status.settings).await?;
        let new = resumption.settings.map(|new| admission::carry_over(&old, new));
        let raised = new.as_ref().is_some_and(|new| new.budget.exceeds(&old.budget));
        match status.state {
            State::Finished { stop: Stop::Budget, .. } if raised => {}
            _ if status.has_ended() => return Ok(status),
            _ => {}
        }
        let settings = new.unwrap_or_else(|| (*old).clone());
        self.policies.find(&settings.search.policy)?;
        admission::check_change(&status, &old, &settings)?;
        if self.live(run).is_some() {
            if settings.id() == status.settings {
                return Ok(status);
            }
            self.pause(run).await?;
        }

        store.prepare_to_spend()?;
        let Some(lease) = self.take(run).await? else {
            return if settings.id() == status.settings {
                Ok(status)
            } else {
                Err(owned_elsewhere(run))
            };
        };
        store.put_settings(&settings).await?;
        store.raise_openings(&resumption.openings).await?;
        // New prices or output limits can also turn a no into a yes.
        if settings.id() != status.settings {
            search::forget_refusals(store, &lease).await?;
        }
        let stored = store.status(run).await?;
        let status = Status {
            state: State::Running,
            settings: settings.id(),
            budget: settings.budget,
            ..stored
        };
        store.save_status(&lease, &status).await?;
        self.start(lease, status).await?;
        self.status(run).await
    }

    async fn pause(&self, run: &RunId) -> Result<Status, Problem> {
        if let Some(session) = self.live(run) {
            session.halt(Problem::new(
                "the run was interrupted",
                "go on with `harness-evolve resume`",
            ));
            session.ended().await;
        }
        let status = self.status(run).await?;
        if status.state == State::Running { Err(owned_elsewhere(run)) } else { Ok(status) }
    }

    async fn status(&self, run: &RunId) -> Result<Status, Problem> {
        match self.session(run) {
            Some(session) => Ok(session.status()),
            None => Ok(self.services.store.status(run).await?),
        }
    }

    async fn runs(&self) -> Result<Vec<Status>, Problem> {
        Ok(self.services.store.statuses(LISTED_RUNS).await?)
    }

    async fn openings(&self, run: &RunId) -> Result<Openings, Problem> {
        let tests = self.services.store.final_tests(run).await?;
        Ok(tests.iter().flat_map(|test| test.plan.openings()).collect())
    }

    async fn rollouts(
        &self,
        run: &RunId,
        after: Option<RolloutKey>,
    ) -> Result<Vec<RolloutRecord>, Problem> {
        let has_ended = self.status(run).await?.has_ended();
        Ok(self.services.store.rollout_records(run, after, has_ended, ROLLOUTS_A_PAGE).await?)
    }

    async fn harness(&self, id: HarnessId) -> Result<Harness, Problem> {
        Ok(Arc::unwrap_or_clone(self.services.store.harness(id).await?))
    }
}

fn owned_elsewhere(run: &RunId) -> Problem {
    Problem::new(
        format!("another coordinator owns run `{run}`"),
        "ask that one; if it has died, try again in a few seconds",
    )
}
