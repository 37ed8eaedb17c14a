//! Scored rollouts: from the store where they are paid for, and from the workers where not.

use evolve_domain::id::{Digest, JobKey, RolloutKey};
use evolve_domain::message::{
    self, Assignment, Errand, ExecutorWork, Interruption, Role, ScoreRollout, Scored, Work,
};
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_store::RolloutState;
use futures::{StreamExt, TryStreamExt, stream};

use tracing::{Instrument, Span};

use super::Session;
use super::dispatch::Order;

const LOOKUPS_AT_ONCE: usize = 256;
const ROLLOUTS_DRAWN_IN_PLACE: usize = 4;

/// The addresses of a rollout's trajectory and of its score.
type Keys = (RolloutKey, JobKey);

impl Session {
    /// All of them, in order, or none: a batch that the budget cannot cover is not begun. It must
    /// also leave room for `spare` more.
    pub async fn rollouts(
        &self,
        rollouts: &[Rollout],
        spare: u64,
    ) -> Result<Vec<Outcome>, Interruption> {
        let keys: Vec<_> = rollouts.iter().map(|rollout| self.keys_of(rollout)).collect();
        self.store.note_rollouts(self.run(), &keys).await?;
        let states =
            stream::iter(keys.clone()).map(|keys| self.state_of(keys)).buffered(LOOKUPS_AT_ONCE);
        let states: Vec<_> = states.try_collect().await?;
        let missing =
            keys.iter().zip(&states).filter(|(_, state)| matches!(state, RolloutState::Missing));
        self.promise(&missing.map(|((key, _), _)| *key).collect::<Vec<_>>(), spare)?;
        self.expect_jobs(rollouts.len());

        let at_once =
            4 * self.settings.models.values().map(|model| model.concurrency()).sum::<usize>();
        let mut outcomes: Vec<_> = stream::iter(states.into_iter().enumerate())
            .map(|(index, state)| {
                let is_new = matches!(state, RolloutState::Missing);
                let span =
                    if is_new { self.span_of(&rollouts[index], index) } else { Span::current() };
                let outcome = self.complete(&rollouts[index], keys[index], state).instrument(span);
                async move {
                    is_new.then(|| self.cashier.ledger().pace.start());
                    let outcome = outcome.await;
                    is_new.then(|| self.cashier.ledger().pace.end());
                    (index, outcome)
                }
            })
            .buffer_unordered(at_once)
            .collect()
            .await;
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// A few rollouts of each batch are drawn in the trace that asked for them. Each of the others has
    /// a trace of its own, linked to that one, so that no trace outgrows a viewer.
    fn span_of(&self, rollout: &Rollout, index: usize) -> Span {
        if index < ROLLOUTS_DRAWN_IN_PLACE && rollout.purpose != Purpose::Reference {
            return Span::current();
        }
        let span = tracing::info_span!(parent: None, "rollout", evolve.run = %self.run(), evolve.harness = ?rollout.harness.0);
        span.follows_from(Span::current());
        span
    }

    fn promise(&self, keys: &[RolloutKey], spare: u64) -> Result<(), Interruption> {
        let mut ledger = self.cashier.ledger();
        let new = ledger.rollouts.new_among(keys);
        if new > 0 && !ledger.affords(new + spare, 0) {
            return Err(Interruption::OverBudget);
        }
        ledger.rollouts.promise(keys);
        Ok(())
    }

    async fn complete(
        &self,
        rollout: &Rollout,
        keys @ (key, _): Keys,
        mut state: RolloutState,
    ) -> Result<Outcome, Interruption> {
        if let RolloutState::Missing = state {
            let executed = self.execute(rollout, keys).await;
            self.cashier.ledger().rollouts.close(key, executed.is_ok());
            state = executed?;
        }
        let Scored { mut score, ending, has_acted, usd, expense, payer } = match state {
            RolloutState::Scored(scored) => scored,
            _ => self.score(keys, &self.tasks[&rollout.task].place).await?,
        };
        // A worker may have finished it for an earlier coordinator, after the books were read.
        self.cashier.ledger().rollouts.close(key, payer == *self.run());
        self.update(|status| status.progress.jobs.0 += 1);
        // What never reached an answer may not have been measured.
        for name in self.settings.scorer.guard.iter().filter(|_| !ending.gave_an_answer()) {
            score.metrics.entry(name.clone()).or_insert(0.0);
        }
        self.settings
            .scorer
            .check_guards(&score.metrics)
            .inspect_err(|problem| self.halt(problem.clone()))?;
        Ok(Outcome {
            rollout: key,
            score: score.value,
            metrics: score.metrics,
            ending,
            has_acted,
            usd,
            expense,
        })
    }

    async fn execute(
        &self,
        rollout: &Rollout,
        keys @ (key, _): Keys,
    ) -> Result<RolloutState, Interruption> {
        if self.is_halted() {
            return Err(Interruption::Cancelled);
        }
        let task = &self.tasks[&rollout.task];
        let errand = Errand {
            input: task.input.clone(),
            unit: task.unit,
            answer: task
                .answer()
                .filter(|_| rollout.purpose == Purpose::Reference)
                .map(String::from),
            seed: Digest::of(rollout).seed(),
            is_patched: self.original() != rollout.harness,
            protocol: rollout.protocol,
        };
        let task = self.settings.runner.as_ref().map(|_| task.clone());
        let setup = self.settings.setup_on(rollout.model());
        let assignment = Assignment { rollout: rollout.clone(), setup, errand, task };
        let work = message::encode(&ExecutorWork::Rollout(Box::new(assignment)));
        let order = Order {
            role: Role::Executor,
            key: JobKey(key.0),
            work,
            harness: Some(rollout.harness),
            task: Some(self.tasks[&rollout.task].place.clone()),
        };
        let look_up = |_| async move {
            let state = self.state_of(keys).await?;
            Ok((!matches!(state, RolloutState::Missing)).then_some(state))
        };
        self.perform(order, look_up).await
    }

    async fn score(&self, keys @ (rollout, key): Keys, task: &str) -> Result<Scored, Interruption> {
        let order = Order {
            role: Role::Evaluator,
            key,
            work: ScoreRollout { rollout }.encode(),
            harness: None,
            task: Some(task.to_owned()),
        };
        let look_up = |_| async move {
            Ok(match self.state_of(keys).await? {
                RolloutState::Scored(scored) => Some(scored),
                _ => None,
            })
        };
        self.perform(order, look_up).await
    }

    fn keys_of(&self, rollout: &Rollout) -> Keys {
        let key = rollout.key(&self.settings);
        (key, key.score_key(self.run(), &self.settings))
    }

    async fn state_of(&self, (rollout, score): Keys) -> evolve_store::Result<RolloutState> {
        self.store.rollout_state(rollout, score).await
    }
}
