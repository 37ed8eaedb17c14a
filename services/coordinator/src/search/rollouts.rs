//! Has harnesses run on train and validation tasks.

use evolve_domain::id::{HarnessId, TaskId};
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_domain::run::Stop;
use evolve_domain::score::{Fraction, mean};
use evolve_domain::settings::AGENT;

use super::effect::Effect;
use super::{Run, TrainTask};

/// One harness's outcomes on some train tasks.
pub struct Results {
    pub(super) outcomes: Vec<(TrainTask, Outcome)>,
}

impl Results {
    pub fn scores(&self) -> Vec<Fraction> {
        self.outcomes.iter().map(|(_, outcome)| outcome.score).collect()
    }
}

impl Run {
    /// Runs and scores train tasks. A `repeat` that was run before is answered from the store.
    pub async fn evaluate(
        &self,
        harness: HarnessId,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Results, Stop> {
        self.begin("running");
        self.results(harness, tasks, repeat).await
    }

    pub(super) async fn results(
        &self,
        harness: HarnessId,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Results, Stop> {
        let rollouts = tasks.iter().map(|task| self.rollout(harness, task.id, repeat));
        let outcomes = self.outcomes(rollouts.collect()).await?;
        if harness == self.best() {
            self.show_score(mean_score(&outcomes));
        }
        Ok(Results { outcomes: tasks.iter().copied().zip(outcomes).collect() })
    }

    /// Each harness's mean score on the validation split. A policy learns no more of those tasks.
    pub async fn validate(&self, harnesses: &[HarnessId]) -> Result<Vec<f64>, Stop> {
        self.begin("validating");
        self.notes().score = None;
        let of = |&harness| self.rollouts_on_every_model(harness, &self.validation, 0);
        let outcomes = self.outcomes(harnesses.iter().flat_map(of).collect()).await?;
        let each = outcomes.len() / harnesses.len();
        let scores: Vec<_> = outcomes.chunks(each).map(mean_score).collect();
        let known = &mut self.notes().findings.validation;
        for (&harness, &score) in harnesses.iter().zip(&scores) {
            known.retain(|(other, _)| *other != harness);
            known.push((harness, score));
        }
        Ok(scores)
    }

    /// The agent's own, which has no name here, and any others that the harness is to serve.
    pub(super) fn models(&self) -> impl Iterator<Item = Option<&String>> {
        [None].into_iter().chain(self.settings().models.iter().map(Some))
    }

    /// All of one model's outcomes come before the next one's.
    pub(super) async fn on_every_model(
        &self,
        harness: HarnessId,
        tasks: &[TaskId],
        repeat: u32,
    ) -> Result<Vec<Outcome>, Stop> {
        self.outcomes(self.rollouts_on_every_model(harness, tasks, repeat).collect()).await
    }

    fn rollouts_on_every_model(
        &self,
        harness: HarnessId,
        tasks: &[TaskId],
        repeat: u32,
    ) -> impl Iterator<Item = Rollout> {
        self.models().flat_map(move |model| {
            let is_deterministic = self.settings.is_deterministic_on(model.map_or(AGENT, |it| it));
            let repeat = if is_deterministic { 0 } else { repeat };
            let of = move |&task| Rollout::new(harness, task, Purpose::Search, repeat);
            tasks.iter().map(of).map(move |rollout| Rollout { model: model.cloned(), ..rollout })
        })
    }

    pub(super) fn passes(&self, outcome: &Outcome) -> bool {
        self.settings.scorer.passes(outcome.score)
    }

    pub(super) fn rollout(&self, harness: HarnessId, task: TaskId, repeat: u32) -> Rollout {
        let repeat = if self.can_repeat() { repeat } else { 0 };
        Rollout::new(harness, task, Purpose::Search, repeat)
    }

    pub(super) async fn outcomes(&self, rollouts: Vec<Rollout>) -> Result<Vec<Outcome>, Stop> {
        self.outcomes_leaving(rollouts, 0).await
    }

    /// Refused unless `spare` more would fit after them.
    pub(super) async fn outcomes_leaving(
        &self,
        rollouts: Vec<Rollout>,
        spare: u64,
    ) -> Result<Vec<Outcome>, Stop> {
        let outcomes: Vec<Outcome> =
            self.port.perform(Effect::Rollouts { rollouts: rollouts.clone(), spare }).await?;
        // The final test, which these costs size, runs the agent's own model.
        for (rollout, outcome) in rollouts.iter().zip(&outcomes).filter(|it| it.0.model.is_none()) {
            self.notes().costs.record(rollout.harness, outcome.usd);
        }
        let is_held_out = |it: &Rollout| !self.is_unproven() && self.validation.contains(&it.task);
        if let Some((_, last)) =
            rollouts.last().zip(outcomes.last()).filter(|it| !is_held_out(it.0))
        {
            self.notes().signs.latest = Some(last.rollout);
        }
        self.watch_outcomes(&outcomes).await?;
        Ok(outcomes)
    }
}

fn mean_score(outcomes: &[Outcome]) -> f64 {
    mean(outcomes.iter().map(|outcome| outcome.score.get()))
}
