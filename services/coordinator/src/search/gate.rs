//! The performance gate of a policy that goes by batches, and the gates that follow any policy's own.

use evolve_domain::candidate::{Candidate, Decision, Gate};
use evolve_domain::id::{RolloutKey, TaskId};
use evolve_domain::message::{BatchScores, CheckPerformance, Ruling};
use evolve_domain::method::Bar;
use evolve_domain::rollout::Outcome;
use evolve_domain::run::Stop;
use evolve_domain::score::mean;

use super::repeats::AFRESH;
use super::{Run, TrainTask};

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
        let weighed = self.weigh_on_batches(candidate, batches, repeat).await;
        let (decision, gain) = weighed.inspect_err(|_| self.cut_short(candidate))?;
        let decision = self.review(candidate, decision).await?;
        let is_accepted = self.record(candidate.clone(), decision).decision.accepted;
        self.watch_patches().await.map(|()| is_accepted.then_some(gain))
    }

    async fn weigh_on_batches(
        &self,
        candidate: &Candidate,
        batches: &[&[TrainTask]],
        repeat: u32,
    ) -> Result<(Decision, f64), Stop> {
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
        let pairs =
            evidence.batches.iter().flatten().flat_map(|it| it.parent.iter().zip(&it.candidate));
        Ok((decision, mean(pairs.map(|(before, after)| after.get() - before.get()))))
    }

    /// Why a patch that has passed its policy's gate on `tasks` must go all the same, if it must.
    pub async fn objection(
        &self,
        candidate: &Candidate,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Option<String>, Stop> {
        if let Some(fall) = self.guard(candidate, tasks, repeat).await? {
            return Ok(Some(fall));
        }
        if let Some(luck) = self.no_change(candidate, tasks).await? {
            return Ok(Some(luck));
        }
        self.protocol_shift(candidate, tasks, repeat).await
    }

    /// The patch is paid for, so the log and the report have it.
    pub(super) fn cut_short(&self, candidate: &Candidate) {
        let decision = Decision::reject(Gate::Performance, "the search ended before its check did");
        self.record(candidate.clone(), decision);
    }

    /// The rollouts that a patch's gates may take on each model, if its parent has had its own.
    pub fn gate_size(&self, batches: &[&[TrainTask]]) -> usize {
        let rounds = self.rounds(batches, 0).into_iter();
        let sides = |repeat| if repeat == AFRESH { 2 } else { 1 };
        let own: usize = rounds.map(|(tasks, repeat)| sides(repeat) * tasks.len()).sum();
        own + self.no_change_size(batches.iter().map(|batch| batch.len()).sum())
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
