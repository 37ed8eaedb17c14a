//! Has patches written, and puts them through the quality gate.

use evolve_domain::Problem;
use evolve_domain::candidate::{Attempt, Candidate, Decision, Gate};
use evolve_domain::harness::Blob;
use evolve_domain::id::HarnessId;
use evolve_domain::message::{CheckQuality, Proposal, Propose, Work};
use evolve_domain::method::Stage;
use evolve_domain::run::Stop;
use evolve_domain::steer::Steer;

use super::effect::Effect;
use super::{Diagnosed, Run};

const PARALLEL_EDITS: usize = 4;
const REPEATED: &str = "this very change has been tried: make another";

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

impl Diagnosed {
    /// The evidence for each of so many edits. They take the clusters in turn, one each.
    pub fn for_each_of(&self, edits: usize) -> Vec<Self> {
        if edits == 1 || self.clusters.is_empty() {
            return vec![self.clone()];
        }
        let count = self.clusters.len();
        let of = |edit: usize| {
            let ways = (edits - edit % count).div_ceil(count);
            Self {
                clusters: vec![self.clusters[edit % count].clone()],
                passes: self.passes.clone(),
                steer: Steer { way: Some((edit / count + 1, ways)), ..self.steer.clone() },
            }
        };
        (0..edits).map(of).collect()
    }
}

impl Run {
    /// How many patches are asked for on one body of evidence.
    pub fn edits(&self) -> usize {
        if self.settings().uses(Stage::ParallelEdits) { PARALLEL_EDITS } else { 1 }
    }

    /// One patch for the clusters.
    pub async fn propose(
        &self,
        parent: HarnessId,
        evidence: &Diagnosed,
        on_rejection: OnRejection,
    ) -> Result<Proposed, Stop> {
        let mut revise = self.take_sent_back();
        let moves_on = on_rejection == OnRejection::MoveOn;
        let mut evidence = evidence.clone();
        evidence.steer.remit = evidence.steer.remit.or_else(|| self.remit());
        if revise.is_none()
            && let Some(candidate) = self.patch_from_lessons(parent, &evidence.clusters).await?
        {
            let decision = self.check_quality(&candidate, &evidence, moves_on).await?;
            if decision.accepted {
                return Ok(Proposed::Candidate(candidate));
            }
            self.record(candidate, decision);
        }
        evidence.steer =
            self.steer(self.order(parent, &evidence, revise.clone(), moves_on)).await?;
        let evidence = &evidence;
        for _ in 0..=if moves_on { 0 } else { self.settings().revisions } {
            self.begin(if revise.is_some() { "revising" } else { "proposing" });
            self.notes().proposals += 1;
            let job = self.order(parent, evidence, revise, moves_on);
            let candidate = match self.port.perform(Effect::Propose(Blob(job.encode()))).await? {
                Proposal::Candidate(candidate) => candidate,
                Proposal::Exhausted => return Ok(Proposed::Exhausted),
                Proposal::Unusable(why) => {
                    self.log(format!("The proposer gave no usable patch: {why}"));
                    return self.watch_proposal(false).map(|()| Proposed::Nothing);
                }
            };
            if self.is_in_hand(&candidate) {
                self.log(format!("Two edits came to the same patch: {}", candidate.summary));
                return Ok(Proposed::Nothing);
            }
            let decision = self.check_quality(&candidate, evidence, moves_on).await?;
            if decision.accepted {
                return self.watch_proposal(true).map(|()| Proposed::Candidate(candidate));
            }
            revise = Some(self.record(candidate, decision));
        }
        // A proposer that cannot keep to its remit will not learn to on the next batch.
        self.watch_proposal(evidence.steer.remit.is_none()).map(|()| Proposed::Nothing)
    }

    /// Whether another edit has come to this harness, and is yet to be decided.
    fn is_in_hand(&self, candidate: &Candidate) -> bool {
        let mut notes = self.notes();
        let is_decided =
            notes.findings.attempts.iter().any(|it| it.candidate.harness == candidate.harness);
        self.edits() > 1 && !is_decided && !notes.edited.insert(candidate.harness)
    }

    fn order(
        &self,
        parent: HarnessId,
        evidence: &Diagnosed,
        revise: Option<Attempt>,
        trims_leaks: bool,
    ) -> Propose {
        let Diagnosed { clusters, passes, steer } = evidence.clone();
        let (notes, original) = (self.notes(), self.original());
        let attempts = notes.findings.attempts.iter();
        let history = attempts.filter(|past| Some(*past) != revise.as_ref()).cloned().collect();
        let number = notes.proposals;
        Propose { number, original, parent, clusters, passes, history, revise, trims_leaks, steer }
    }

    async fn check_quality(
        &self,
        candidate: &Candidate,
        evidence: &Diagnosed,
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
            let attempts = &self.notes().findings.attempts;
            let first = attempts.iter().find(|past| past.candidate.harness == candidate.harness);
            let fault = first.filter(|it| {
                it.decision.gate == Gate::Quality && !it.decision.reason.starts_with(REPEATED)
            });
            let fault = fault.map(|it| format!(" ({})", it.decision.reason)).unwrap_or_default();
            return Ok(Decision::reject(Gate::Quality, format!("{REPEATED}{fault}")));
        }
        self.begin("quality gate");
        let shown = evidence
            .clusters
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
            remit: evidence.steer.remit.clone(),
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
