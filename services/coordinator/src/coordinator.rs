//! Starts, stops and looks up runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use evolve_bus::Bus;
use evolve_domain::Problem;
use evolve_domain::cluster::Roster;
use evolve_domain::harness::Harness;
use evolve_domain::id::{Digest, HarnessId, RolloutKey, RunId};
use evolve_domain::review::Answer;
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::run::{Openings, Resumption, State, Status, Stop, Submission, Wish};
use evolve_store::{Lease, Store};
use evolve_views::{Report, Review};
use tokio_util::sync::CancellationToken;

use crate::policy::Policy;
use crate::session::{Services, Session};
use crate::views::RunView;
use crate::{Control, admission, search};

pub(crate) const LISTED_RUNS: u32 = 200;
const ROLLOUTS_A_PAGE: u32 = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Ownership {
    /// The caller has made sure that no other coordinator uses this store.
    Sole,
    /// Another may own a run, until its lease runs out.
    Shared,
}

pub struct Coordinator {
    pub(crate) services: Services,
    /// Once it is cancelled, every run is left to the next coordinator.
    pub(crate) draining: CancellationToken,
    policy: Policy,
    ownership: Ownership,
    is_deserted: Option<Box<dyn Fn() -> bool + Send + Sync>>,
    sessions: Arc<Mutex<HashMap<RunId, Arc<Session>>>>,
}

impl Coordinator {
    pub fn new(store: Store, bus: Arc<dyn Bus>, policy: Policy, ownership: Ownership) -> Self {
        let services = Services { store, bus, slots: Arc::default() };
        Self {
            services,
            draining: CancellationToken::new(),
            policy,
            ownership,
            is_deserted: None,
            sessions: Arc::default(),
        }
    }

    /// For one that looks on at other processes' runs. `is_deserted` says whether none is left.
    pub fn looking_on(self, is_deserted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { is_deserted: Some(Box::new(is_deserted)), ..self }
    }

    pub(crate) fn sessions(&self) -> Vec<Arc<Session>> {
        self.sessions.lock().unwrap().values().cloned().collect()
    }

    fn session(&self, run: &RunId) -> Option<Arc<Session>> {
        self.sessions.lock().unwrap().get(run).cloned()
    }

    pub(crate) fn live(&self, run: &RunId) -> Option<Arc<Session>> {
        self.session(run).filter(|session| !session.has_ended())
    }

    pub(crate) async fn view(&self, run: &RunId) -> evolve_store::Result<RunView> {
        let store = &self.services.store;
        let mut status = [store.status(run).await?];
        self.bring_up_to_date(&mut status).await?;
        let [status] = status;
        RunView::new(store.clone(), status).await
    }

    /// The store is a second behind a run of our own, and knows nothing of a process's death.
    pub(crate) async fn bring_up_to_date(&self, stored: &mut [Status]) -> evolve_store::Result<()> {
        let mut abandoned = Vec::new();
        if let Some(is_deserted) = &self.is_deserted {
            // A lease also runs out under a process that is only slow.
            abandoned = self.services.store.orphans().await?;
            abandoned.retain(|_| is_deserted());
        }
        for status in stored {
            match self.session(&status.run) {
                Some(session) => *status = session.status(),
                None if abandoned.contains(&status.run) => status.abandon(),
                None => {}
            }
        }
        Ok(())
    }

    async fn take(&self, run: &RunId) -> Result<Option<Lease>, Problem> {
        Ok(self.services.store.take_run(run, self.ownership == Ownership::Sole).await?)
    }

    pub(crate) async fn start_if_free(&self, run: &RunId) -> Result<(), Problem> {
        let Some(lease) = self.take(run).await? else { return Ok(()) };
        let status = self.services.store.status(run).await?;
        if status.state == State::Running {
            let is_takeover = lease.fence > 1;
            self.start(lease, status, is_takeover).await
        } else {
            Ok(self.services.store.save_status(&lease, &status).await?)
        }
    }

    async fn start(&self, lease: Lease, status: Status, is_takeover: bool) -> Result<(), Problem> {
        let session =
            Arc::new(Session::open(self.services.clone(), lease, status, is_takeover).await?);
        let policy = self.policy;
        let (sessions, run) = (Arc::clone(&self.sessions), session.run().clone());
        sessions.lock().unwrap().insert(run.clone(), Arc::clone(&session));
        if self.draining.is_cancelled() {
            session.hand_over();
        }
        let is_shared = self.ownership == Ownership::Shared;
        tokio::spawn(async move {
            // If the last status could not be stored, and nobody else can go on, the session stays to report it.
            if Arc::clone(&session).conduct(policy).await || is_shared {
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
            State::Cancelled => {
                return Err(Problem::new(
                    format!("run `{run}` was cancelled"),
                    "start a new run, which reuses its rollouts",
                ));
            }
            _ if status.has_ended() => return Ok(status),
            _ => {}
        }
        let settings = new.unwrap_or_else(|| (*old).clone());
        admission::check_change(&status, &old, &settings)?;
        if status.state == State::Running && self.ownership == Ownership::Shared {
            if settings.id() == status.settings {
                return Ok(status);
            }
            self.stop(run, Wish::Pause).await?;
        }

        store.prepare_to_spend()?;
        // Somebody else has resumed it meanwhile.
        let Some(lease) = self.take(run).await? else { return self.status(run).await };
        let stored = store.status(run).await?;
        // It has been cancelled, pruned or finished meanwhile.
        if stored.has_ended() && stored.state != status.state {
            store.save_status(&lease, &stored).await?;
            return Ok(stored);
        }
        store.put_settings(&settings).await?;
        store.raise_openings(&resumption.openings).await?;
        // New prices or output limits can also turn a no into a yes.
        if settings.id() != status.settings {
            search::forget_refusals(store, &lease).await?;
        }
        let status = Status {
            state: State::Running,
            settings: settings.id(),
            budget: settings.budget,
            pass_score: settings.scorer.pass_score,
            method: settings.search.method(),
            ..stored
        };
        store.save_status(&lease, &status).await?;
        self.start(lease, status, false).await?;
        self.status(run).await
    }

    async fn stop(&self, run: &RunId, wish: Wish) -> Result<Status, Problem> {
        let store = &self.services.store;
        let is_granted = |status: &Status| {
            status.has_ended() || wish == Wish::Pause && status.state != State::Running
        };
        loop {
            if let Some(session) = self.live(run) {
                session.grant(wish);
                session.ended().await;
            }
            let status = self.status(run).await?;
            if is_granted(&status) {
                return Ok(status);
            }
            if let Some(lease) = store.take_run(run, false).await? {
                let stored = store.status(run).await?;
                let status = if is_granted(&stored) {
                    stored
                } else {
                    Status { state: wish.state(), ..stored }
                };
                store.save_status(&lease, &status).await?;
                return Ok(status);
            }
            store.make_wish(run, wish).await?;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn delete(&self, run: &RunId) -> Result<(), Problem> {
        let store = &self.services.store;
        let is_running = || {
            Problem::new(
                format!("run `{run}` is running"),
                format!("stop it first, with `harness-evolve cancel {run}`"),
            )
        };
        if self.status(run).await?.state == State::Running {
            return Err(is_running());
        }
        let lease = store.take_run(run, false).await?.ok_or_else(is_running)?;
        // From here on nobody can resume it.
        store
            .save_status(&lease, &Status { state: State::Cancelled, ..store.status(run).await? })
            .await?;
        Ok(store.delete_run(run).await?)
    }

    async fn idle_runs(&self, before: u64) -> Result<Vec<Status>, Problem> {
        Ok(self.services.store.idle_runs(before).await?)
    }

    async fn roster(&self) -> Result<Roster, Problem> {
        Ok(self.services.store.roster().await?)
    }

    async fn status(&self, run: &RunId) -> Result<Status, Problem> {
        match self.session(run) {
            Some(session) => Ok(session.status()),
            None => Ok(self.services.store.status(run).await?),
        }
    }

    async fn runs(&self) -> Result<Vec<Status>, Problem> {
        let listed = self.services.store.statuses_from(None, LISTED_RUNS).await?;
        Ok(listed.into_iter().map(|(_, status)| status).collect())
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
        let with_test = self.status(run).await?.has_result();
        Ok(self.services.store.rollout_records(run, after, with_test, ROLLOUTS_A_PAGE).await?)
    }

    async fn report(&self, run: &RunId) -> Result<Report, Problem> {
        Ok(self.view(run).await?.report().await?)
    }

    async fn review(&self, run: &RunId) -> Result<Option<Review>, Problem> {
        Ok(self.view(run).await?.review().await?)
    }

    async fn answer(&self, run: &RunId, patch: Digest, answer: Answer) -> Result<(), Problem> {
        if self.services.store.put_answer(run, patch, &answer).await? == answer {
            return Ok(());
        }
        Err(Problem::new(
            "somebody has already answered otherwise on this patch",
            "`harness-evolve show` has their answer",
        ))
    }

    async fn harness(&self, id: HarnessId) -> Result<Harness, Problem> {
        Ok(Arc::unwrap_or_clone(self.services.store.harness(id).await?))
    }
}
