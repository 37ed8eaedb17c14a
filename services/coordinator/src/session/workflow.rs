//! A run from its set-up check to its result.

use std::sync::Arc;

use evolve_domain::goal::Goal;
use evolve_domain::message::{
    self, CheckScorer, EvaluatorWork, ExecutorWork, GatingWork, Interruption, Load, OptimizerWork,
    Role,
};
use evolve_domain::run::{State, Status};
use evolve_domain::settings::Proposer;
use evolve_domain::task;
use tracing::Instrument;

use super::Session;
use crate::final_test::TestPool;
use crate::policy::Policy;
use crate::views::RunView;
use crate::{final_test, measure, search};

impl Session {
    pub(super) async fn reach_verdict(
        self: &Arc<Self>,
        policy: Policy,
    ) -> Result<State, Interruption> {
        self.check_setup().instrument(self.trace("set-up check")).await?;
        match self.update(|status| status.goal.clone()) {
            Goal::Evolve => {
                let state = self.evolve(policy).await?;
                self.count_remainder(&state).await;
                Ok(state)
            }
            goal => Ok(State::Measured {
                result: measure::measure(self, goal).instrument(self.trace("measurement")).await?,
            }),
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

    /// Sorts the failures that are left. The verdict is paid for, so no fault here withholds it.
    async fn count_remainder(&self, verdict: &State) {
        let labels = task::labels(self.splits.train.iter().map(|id| &self.tasks[id]));
        let status = Status { state: verdict.clone(), ..self.status() };
        let count = async {
            RunView::new(self.store.clone(), status).await?.remainder(labels.as_deref()).await
        };
        let remainder = count.await.unwrap_or_else(|error| {
            tracing::warn!("the failures that are left could not be counted: {error}");
            None
        });
        self.update(|status| status.findings.remainder = remainder);
    }

    /// Has each service try its models and commands, which costs nothing, and then the scorer.
    async fn check_setup(&self) -> Result<(), Interruption> {
        self.begin_stage("checking the set-up");
        let mut probes = Vec::new();
        for model in self.update(|status| status.goal.models(&self.settings)) {
            let setup = self.settings.setup_on(&model);
            let load = Load { setup, harness: self.original(), edited: Vec::new() };
            probes.push((Role::Executor, message::encode(&ExecutorWork::Probe(Box::new(load)))));
        }
        probes.extend([
            (Role::Evaluator, message::encode(&EvaluatorWork::Probe)),
            (Role::Optimizer, message::encode(&OptimizerWork::Probe)),
            (Role::Gating, message::encode(&GatingWork::Probe)),
        ]);
        // A measurement calls no optimizer, so it needs no key for one.
        let searches = self.update(|status| {
            matches!(status.goal, Goal::Evolve | Goal::Check { .. } | Goal::WriteChecks { .. })
        });
        let needed = probes
            .into_iter()
            .filter(|(role, _)| searches || matches!(role, Role::Executor | Role::Evaluator));
        futures::future::try_join_all(needed.map(|(role, work)| self.probe(role, work))).await?;
        if !self.settings.scorer.is_rule() {
            self.ask(&CheckScorer).await?;
        }
        Ok(())
    }
}
