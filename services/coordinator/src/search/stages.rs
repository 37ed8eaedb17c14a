//! The stages that policies are made of: references, diagnosis, proposal and the two gates.

use evolve_domain::Problem;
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
use evolve_domain::settings::ScorerKind;
use futures::future::join_all;

use super::effect::Effect;
use super::{Results, Run, TrainTask};

/// A batch, sorted into what failed and what passed.
pub struct Diagnosed {
    /// The heaviest first.
    pub clusters: Vec<Cluster>,
    pub(super) passes: Vec<RolloutKey>,
}

/// What follows when the quality gate would reject a patch.
#[derive(Clone, Copy, PartialEq)]
pub enum OnRejection {
    /// It goes back to the proposer, as often as the settings allow.
    Revise,
    /// It is dropped, but first loses any lines that leak. So is one that was tried on another parent.
    MoveOn,
}

pub enum Proposed {
    /// It has passed the quality gate.
    Candidate(Candidate),
    Nothing,
    /// Other failures would not help: the proposer has nothing left for this parent.
    Exhausted,
}

impl Run {
    /// Clusters the failures by cause. References are skipped where they would leave the budget
    /// fewer than `spare` rollouts for the gate.
    pub async fn diagnose(&self, results: &Results, spare: usize) -> Result<Diagnosed, Stop> {
        let (passed, failed): (Vec<_>, Vec<_>) = results
            .outcomes
            .iter()
            .partition(|(_, outcome)| self.settings.scorer.passes(outcome.score));
        let passes = passed.iter().map(|(_, outcome)| outcome.rollout).collect();
        if failed.is_empty() {
            return Ok(Diagnosed { clusters: Vec::new(), passes });
        }
        self.begin("diagnosing");
        let diagnoses = join_all(failed.iter().map(|(task, outcome)| async {
            let reference = self.reference(*task, spare as u64).await.unwrap_or_default();
            self.ask(Diagnose { failure: Failure { rollout: outcome.rollout, reference } }).await
        }));
        let diagnoses = diagnoses.await.into_iter().collect::<Result<_, _>>()?;
        self.begin("clustering");
        Ok(Diagnosed { clusters: self.ask(ClusterFailures { diagnoses }).await?, passes })
    }

    /// The original harness's first correct and genuine run of a task whose answer it is told. It
    /// is made when a diagnosis first needs it, and comes from the store after that.
    pub(super) async fn reference(
        &self,
        task: TrainTask,
        spare: u64,
    ) -> Result<Option<RolloutKey>, Stop> {
        let most = if self.settings.agent_is_deterministic() { 1 } else { u32::MAX };
        // Mechanisms go by symptoms alone, so nobody would read it.
        let has_a_reader = !self.has_few_remedies();
        // A runner cannot be told the answer, and files or calls cannot be reasoned toward.
        let scorer = &self.settings.scorer;
        let can_be_told = task.has_answer
            && !matches!(scorer.kind, ScorerKind::Runner | ScorerKind::Actions)
            && !scorer.reads_files();
        let attempts = if can_be_told && has_a_reader {
            self.settings().reference_attempts.min(most)
        } else {
            0
        };
        for repeat in 0..attempts {
            let rollout = Rollout::new(self.original(), task.id, Purpose::Reference, repeat);
            let [outcome]: [Outcome; 1] =
                self.port.perform(Effect::Rollouts { rollouts: vec![rollout], spare }).await?;
            let rollout = outcome.rollout;
            if self.settings.scorer.passes(outcome.score)
                && self.ask(VerifyReference { rollout }).await?
            {
                return Ok(Some(rollout));
            }
        }
        Ok(None)
    }

    /// One patch for the clusters.
    pub async fn propose(
        &self,
        parent: HarnessId,
        batch: &Diagnosed,
        on_rejection: OnRejection,
    ) -> Result<Proposed, Stop> {
        let Diagnosed { clusters, passes } = batch;
        let mut revise = self.take_sent_back();
        let moves_on = on_rejection == OnRejection::MoveOn;
        for _ in 0..=if moves_on { 0 } else { self.settings().revisions } {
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
                    clusters: clusters.clone(),
                    passes: passes.clone(),
                    history,
                    revise,
                    trims_leaks: moves_on,
                }
            };
            let candidate = match self.port.perform(Effect::Propose(Blob(job.encode()))).await? {
                Proposal::Candidate(candidate) => candidate,
                Proposal::Exhausted => return Ok(Proposed::Exhausted),
                Proposal::Unusable(why) => {
                    self.log(format!("The proposer gave no usable patch: {why}"));
                    return self.watch_proposal(false).map(|()| Proposed::Nothing);
                }
            };
            self.watch_proposal(true)?;
            let decision = self.check_quality(&candidate, clusters, moves_on).await?;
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
        moves_on: bool,
    ) -> Result<Decision, Stop> {
        // The few known remedies build on each other, so each gets a try on every parent.
        let heeds_gist = !self.has_few_remedies();
        let is_repeated = {
            let attempts = &self.notes().findings.attempts;
            let alike = attempts.iter().filter(|past| {
                past.candidate.gist == candidate.gist && past.decision.gate != Gate::Quality
            });
            // A short trial can err, so a change that failed one gets a second on another parent.
            let is_settled = alike.enumerate().any(|(turn, past)| {
                turn > 0 || past.decision.accepted || past.decision.gate == Gate::Review
            });
            attempts.iter().any(|past| past.candidate.harness == candidate.harness)
                || moves_on && heeds_gist && is_settled
        };
        self.watch_repeats(moves_on && is_repeated)?;
        if is_repeated || !moves_on && candidate.harness == self.original() {
            return Ok(Decision::reject(
                Gate::Quality,
                "this very change has been tried: make another",
            ));
        }
        self.begin("quality gate");
        let shown = clusters
            .iter()
            .flat_map(|cluster| &cluster.members)
            .map(|member| member.failure.rollout);
        let (original, parent) = (self.original(), candidate.parents[0]);
        if let Some(rejection) = self.find_fault(candidate).await? {
            return Ok(rejection);
        }
        self.ask(CheckQuality {
            original,
            parent,
            candidate: candidate.harness,
            shown: shown.collect(),
        })
        .await
    }

    pub(super) async fn find_fault(&self, candidate: &Candidate) -> Result<Option<Decision>, Stop> {
        let load = Effect::FindFault { parent: candidate.parents[0], candidate: candidate.harness };
        let fault: Option<Problem> = self.port.perform(load).await?;
        Ok(fault.map(|Problem { message, hint }| {
            Decision::reject(Gate::Quality, format!("the harness does not load: {message}; {hint}"))
        }))
    }

    /// The performance gate, on the batch that the patch was made for and then on earlier ones.
    pub async fn gate(
        &self,
        candidate: &Candidate,
        batches: &[&[TrainTask]],
        repeat: u32,
    ) -> Result<bool, Stop> {
        self.begin("performance gate");
        let mut evidence = vec![None; batches.len()];
        loop {
            match self.ask(CheckPerformance { batches: evidence.clone() }).await? {
                Ruling::Decided(mut decision) => {
                    if decision.accepted
                        && let Some(fall) =
                            self.objection(candidate, &batches.concat(), repeat).await?
                    {
                        decision = Decision::reject(Gate::Performance, fall);
                    }
                    let decision = self.review(candidate, decision).await?;
                    let accepted = self.record(candidate.clone(), decision).decision.accepted;
                    return self.watch_patches().await.map(|()| accepted);
                }
                Ruling::Run(index) => {
                    let scores = async |harness| {
                        Ok(self.results(harness, batches[index], repeat).await?.scores())
                    };
                    let (parent, candidate) =
                        futures::join!(scores(candidate.parents[0]), scores(candidate.harness));
                    evidence[index] = Some(BatchScores { parent: parent?, candidate: candidate? });
                }
            }
        }
    }

    pub(super) fn record(&self, candidate: Candidate, decision: Decision) -> Attempt {
        let number = self.notes().findings.attempts.len() + 1;
        let fate = if decision.accepted { "accepted" } else { "rejected" };
        self.log(match candidate.undoes {
            None => format!("Patch {number} {fate}: {} ({})", candidate.summary, decision.reason),
            // The trace that may follow the first line is too long for a log.
            Some(_) => {
                let reason = decision.reason.lines().next().unwrap_or_default();
                format!("{} ({})", candidate.summary, reason.trim_end_matches(':'))
            }
        });
        let attempt = Attempt { candidate, decision };
        self.notes().findings.attempts.push(attempt.clone());
        attempt
    }
}
