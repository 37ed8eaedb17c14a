//! The stages for a policy that goes task by task, and not by batches.

use std::iter::successors;

use evolve_domain::candidate::{Candidate, Decision, Gate};
use evolve_domain::diagnosis::{Cluster, Diagnosis};
use evolve_domain::grounds::Grounds;
use evolve_domain::id::{Digest, HarnessId, RolloutKey};
use evolve_domain::message::{Merge, Merged, ReadSymptoms};
use evolve_domain::run::Stop;
use evolve_domain::settings::{AGENT, Proposer};
use evolve_domain::trial::{Step, Trial};

use super::effect::Effect;
use super::{Run, TrainTask};

/// One rollout of a train task.
#[derive(Clone)]
pub struct Sighting {
    pub rollout: RolloutKey,
    pub score: f64,
    /// What can be said of it without a model, if it failed.
    pub symptom: Option<Diagnosis>,
}

impl Run {
    /// Runs each task under its own repeat number.
    pub async fn sight(
        &self,
        harness: HarnessId,
        tasks: &[(TrainTask, u32)],
        stage: &str,
    ) -> Result<Vec<Sighting>, Stop> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        self.begin(stage);
        let outcomes = self
            .outcomes(
                tasks
                    .iter()
                    .map(|&(task, repeat)| self.rollout(harness, task.id, repeat))
                    .collect(),
            )
            .await?;
        let passes = |score| self.settings.scorer.passes(score);
        let rollouts: Vec<_> = outcomes
            .iter()
            .filter(|outcome| !passes(outcome.score))
            .map(|outcome| outcome.rollout)
            .collect();
        let mut symptoms = if rollouts.is_empty() {
            Vec::new()
        } else {
            self.ask(ReadSymptoms { rollouts }).await?
        }
        .into_iter();
        let sighting = |outcome: &evolve_domain::rollout::Outcome| Sighting {
            rollout: outcome.rollout,
            score: outcome.score.get(),
            symptom: if passes(outcome.score) { None } else { symptoms.next() },
        };
        Ok(outcomes.iter().map(sighting).collect())
    }

    /// Tells the report of causes that are left, each by its failures.
    pub async fn leave_unsolved(&self, causes: Vec<Vec<Diagnosis>>) -> Result<(), Stop> {
        let cluster = |members: Vec<Diagnosis>| {
            Some(Cluster { cause: members.first()?.cause.clone(), hint: None, members })
        };
        let clusters: Vec<_> = causes.into_iter().filter_map(cluster).collect();
        let number = self.notes().proposals + 1;
        let grounds = Grounds::unused(number, self.next_place(), &clusters);
        self.port.perform(Effect::Unsolved(grounds)).await
    }

    pub async fn weigh(&self, trial: &Trial) -> Result<Step, Stop> {
        self.ask(trial.clone()).await
    }

    /// The candidate's patch on another harness, or why it cannot be had.
    pub async fn merge(
        &self,
        candidate: Candidate,
        onto: HarnessId,
    ) -> Result<Result<Merged, Decision>, Stop> {
        if onto == candidate.parents[0] {
            return Ok(Ok(Merged { candidate, needs_retrial: false }));
        }
        let Some(merged) = self.ask(Merge { original: self.original(), onto, candidate }).await?
        else {
            return Ok(Err(Decision::reject(
                Gate::Quality,
                "with the patches that were accepted meanwhile it conflicts, adds nothing or is too large",
            )));
        };
        let fault =
            if merged.needs_retrial { self.find_fault(&merged.candidate).await? } else { None };
        Ok(fault.map_or(Ok(merged), Err))
    }

    /// The reverse of the attempt at `place`.
    pub fn undoing(&self, place: usize) -> Candidate {
        let attempts = &self.notes().findings.attempts;
        let done = &attempts[place].candidate;
        let chain: Vec<_> = successors(Some(place), |&at| attempts[at].candidate.undoes).collect();
        let verb = if chain.len() % 2 == 1 { "Take out" } else { "Put back" };
        Candidate {
            harness: done.parents[0],
            parents: vec![done.harness],
            summary: format!("{verb} patch {}", chain[chain.len() - 1] + 1),
            fixes: Vec::new(),
            gist: Digest::of(&done.gist),
            undoes: Some(place),
        }
    }

    /// The place that the next attempt to be settled will have.
    pub fn next_place(&self) -> usize {
        self.notes().findings.attempts.len()
    }

    /// Records the last word on a candidate. One that is accepted becomes the best.
    pub async fn settle(&self, candidate: Candidate, decision: Decision) -> Result<(), Stop> {
        if decision.accepted {
            self.nominate(candidate.harness);
        }
        self.record(candidate, decision);
        self.watch_patches().await
    }

    /// Whether patches come from the short list of known remedies, each of which acts on all tasks.
    pub fn has_few_remedies(&self) -> bool {
        self.settings.proposer() == Proposer::Mechanisms
    }

    pub fn agent_slots(&self) -> usize {
        self.settings.models[AGENT].concurrency()
    }
}
