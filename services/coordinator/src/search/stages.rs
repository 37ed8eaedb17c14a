//! The stages that policies are made of: references, diagnosis, proposal and the two gates.

use evolve_domain::candidate::{Attempt, Candidate, Decision, Gate};
use evolve_domain::diagnosis::{Cluster, Failure};
use evolve_domain::harness::Blob;
use evolve_domain::id::{HarnessId, RolloutKey};
use evolve_domain::message::{
    BatchScores, CheckPerformance, CheckQuality, ClusterFailures, Diagnose, Proposal, Propose,
    Ruling, VerifyReference, Work,
};
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_domain::run::Stop;
use futures::future::join_all;

use super::effect::Effect;
use super::{Results, Run, TrainTask};

/// A proposer that gives nothing usable this many times running is taken to have no more to give.
const MOST_UNUSABLE_IN_A_ROW: u32 = 3;

pub enum Proposed {
    /// It has passed the quality gate.
    Candidate(Candidate),
    Nothing,
    /// Other failures would not help: the proposer has nothing left for this parent.
    Exhausted,
}

impl Run {
    /// The failures among `results`, clustered by cause, the heaviest cluster first.
    pub async fn diagnose(&self, results: &Results) -> Result<Vec<Cluster>, Stop> {
        let failed = results
            .outcomes
            .iter()
            .filter(|(_, outcome)| !self.settings.scorer.passes(outcome.score));
        self.begin("diagnosing");
        let diagnoses = join_all(failed.map(|(task, outcome)| async {
            let failure =
                Failure { rollout: outcome.rollout, reference: self.reference(*task).await? };
            self.ask(Diagnose { failure }).await
        }));
        let diagnoses = diagnoses.await.into_iter().collect::<Result<Vec<_>, _>>()?;
        if diagnoses.is_empty() {
            return Ok(Vec::new());
        }
        self.begin("clustering");
        self.ask(ClusterFailures { diagnoses }).await
    }

    /// The original harness's first correct and genuine run of a task whose answer it is told. It
    /// is made when a diagnosis first needs it, and comes from the store after that.
    async fn reference(&self, task: TrainTask) -> Result<Option<RolloutKey>, Stop> {
        let most = if self.settings.agent_is_deterministic() { 1 } else { u32::MAX };
        let attempts =
            if task.has_answer { self.settings().reference_attempts.min(most) } else { 0 };
        for repeat in 0..attempts {
            let rollout = Rollout {
                harness: self.original(),
                task: task.id,
                purpose: Purpose::Reference,
                repeat,
            };
            let [outcome]: [Outcome; 1] =
                self.port.perform(Effect::Rollouts(vec![rollout])).await?;
            let rollout = outcome.rollout;
            if self.settings.scorer.passes(outcome.score)
                && self.ask(VerifyReference { rollout }).await?
            {
                return Ok(Some(rollout));
            }
        }
        Ok(None)
    }

    /// One patch for the clusters, sent back from the quality gate as often as the settings allow.
    pub async fn propose(&self, parent: HarnessId, clusters: &[Cluster]) -> Result<Proposed, Stop> {
        let mut revise: Option<Attempt> = None;
        for _ in 0..=self.settings().revisions {
            self.begin(if revise.is_some() { "revising" } else { "proposing" });
            let job = {
                let mut notes = self.notes();
                notes.proposals += 1;
                let history = notes
                    .findings
                    .attempts
                    .iter()
                    .filter(|past| Some(*past) != revise.as_ref())
                    .cloned()
                    .collect();
                Propose {
                    number: notes.proposals,
                    original: self.original(),
                    parent,
                    clusters: clusters.to_vec(),
                    history,
                    revise,
                }
            };
            let candidate = match self.port.perform(Effect::Propose(Blob(job.encode()))).await? {
                Proposal::Candidate(candidate) => candidate,
                Proposal::Exhausted => return Ok(Proposed::Exhausted),
                Proposal::Unusable(why) => {
                    self.log(format!("The proposer gave no usable patch: {why}"));
                    self.notes().unusable_in_a_row += 1;
                    let is_spent = self.notes().unusable_in_a_row >= MOST_UNUSABLE_IN_A_ROW;
                    return Ok(if is_spent { Proposed::Exhausted } else { Proposed::Nothing });
                }
            };
            self.notes().unusable_in_a_row = 0;
            let decision = self.check_quality(&candidate, clusters).await?;
            if decision.accepted {
                return Ok(Proposed::Candidate(candidate));
            }
            revise = Some(self.record(candidate, decision));
        }
        Ok(Proposed::Nothing)
    }

    async fn check_quality(
        &self,
        candidate: &Candidate,
        clusters: &[Cluster],
    ) -> Result<Decision, Stop> {
        let was_tried = self
            .notes()
            .findings
            .attempts
            .iter()
            .any(|past| past.candidate.harness == candidate.harness);
        if was_tried || candidate.harness == self.original() {
            return Ok(Decision::reject(
                Gate::Quality,
                "this very harness has been tried: make another change",
            ));
        }
        self.begin("quality gate");
        let shown = clusters
            .iter()
            .flat_map(|cluster| &cluster.members)
            .map(|member| member.failure.rollout);
        let (original, parent) = (self.original(), candidate.parents[0]);
        self.ask(CheckQuality {
            original,
            parent,
            candidate: candidate.harness,
            shown: shown.collect(),
        })
        .await
    }

    /// The performance gate, on the batch that the patch was made for and then on earlier ones.
    pub async fn gate(
        &self,
        candidate: &Candidate,
        batches: &[&[TrainTask]],
        repeat: u32,
    ) -> Result<bool, Stop> {
        let mut evidence = vec![None; batches.len()];
        loop {
            match self.ask(CheckPerformance { batches: evidence.clone() }).await? {
                Ruling::Decided(decision) => {
                    return Ok(self.record(candidate.clone(), decision).decision.accepted);
                }
                Ruling::Run(index) => {
                    let scores = async |harness| {
                        Ok(self.evaluate(harness, batches[index], repeat).await?.scores())
                    };
                    let (parent, candidate) =
                        futures::join!(scores(candidate.parents[0]), scores(candidate.harness));
                    evidence[index] = Some(BatchScores { parent: parent?, candidate: candidate? });
                }
            }
        }
    }

    fn record(&self, candidate: Candidate, decision: Decision) -> Attempt {
        let number = self.notes().findings.attempts.len() + 1;
        let fate = if decision.accepted { "accepted" } else { "rejected" };
        self.log(format!("Patch {number} {fate}: {} ({})", candidate.summary, decision.reason));
        let attempt = Attempt { candidate, decision };
        self.notes().findings.attempts.push(attempt.clone());
        attempt
    }
}
