//! The performance gate of a policy that goes by batches.

use evolve_domain::candidate::{Candidate, Decision, Gate};
use evolve_domain::id::{RolloutKey, TaskId};
use evolve_domain::message::{BatchScores, CheckPerformance, Ruling};
use evolve_domain::method::Bar;
use evolve_domain::rollout::Outcome;
use evolve_domain::run::Stop;
use evolve_domain::score::mean;

use super::{Run, TrainTask};

/// Above any repeat number that a policy uses.
const AFRESH: u32 = 1 << 22;

impl Run {
    /// `batches` are the one that the patch was made for, and then earlier ones. If the patch is
    /// accepted, returns its mean gain on the tasks that were run.
    pub async fn gate(
        &self,
        candidate: &Candidate,
        batches: &[&[TrainTask]],
        repeat: u32,
    ) -> Result<Option<f64>, Stop> {
        self.begin("performance gate");
        let rounds = self.rounds(batches, repeat);
        let mut evidence = CheckPerformance { batches: vec![None; rounds.len()], rollouts: None };
        let mut decision = loop {
            let index = match self.ask(evidence.clone()).await? {
                Ruling::Decided(decision) => break decision,
                Ruling::Run(index) => index,
            };
            let (tasks, repeat) = &rounds[index];
            let run = |harness| self.on_every_model(harness, tasks, *repeat);
            let (parent, patched) =
                futures::join!(run(candidate.parents[0]), run(candidate.harness));
            let sides = [parent?, patched?];
            if index == 0 && Bar::of(self.settings()) == Bar::FewerCalls {
                evidence.rollouts = Some(sides.each_ref().map(|side| keys(side)));
            }
            let [parent, candidate] = sides.map(|side| side.iter().map(|it| it.score).collect());
            evidence.batches[index] = Some(BatchScores { parent, candidate });
        };
        if decision.accepted
            && let Some(why) = self.objection(candidate, &batches.concat(), repeat).await?
        {
            decision = Decision::reject(Gate::Performance, why);
        }
        let decision = self.review(candidate, decision).await?;
        let is_accepted = self.record(candidate.clone(), decision).decision.accepted;
        self.watch_patches().await?;
        let pairs =
            evidence.batches.iter().flatten().flat_map(|it| it.parent.iter().zip(&it.candidate));
        Ok(is_accepted.then(|| mean(pairs.map(|(before, after)| after.get() - before.get()))))
    }

    /// The rollouts of a candidate that its gate may take, on each model.
    pub fn gate_size(&self, batches: &[&[TrainTask]]) -> usize {
        self.rounds(batches, 0).iter().map(|(tasks, _)| tasks.len()).sum()
    }

    /// The tasks that the bar is set on, each lot with its repeat number.
    fn rounds(&self, batches: &[&[TrainTask]], repeat: u32) -> Vec<(Vec<TaskId>, u32)> {
        let mut rounds: Vec<_> = batches.iter().map(|it| (TrainTask::ids(it), repeat)).collect();
        match Bar::of(self.settings()) {
            Bar::NoFall => {}
            Bar::Open => rounds.clear(),
            Bar::StrictGain => rounds.truncate(1),
            Bar::ScreenConfirm => rounds.insert(1, (rounds[0].0.clone(), AFRESH + repeat)),
            Bar::BothSplits | Bar::FewerCalls => {
                rounds.truncate(1);
                rounds.push((self.validation.to_vec(), 0));
            }
        }
        rounds
    }
}

fn keys(outcomes: &[Outcome]) -> Vec<RolloutKey> {
    outcomes.iter().map(|outcome| outcome.rollout).collect()
}
