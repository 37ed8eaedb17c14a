//! One batch: the patches that are written for it, and their gate.

use evolve_domain::candidate::Candidate;
use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;
use futures::{StreamExt, stream};

use crate::search::{Diagnosed, OnRejection, Proposed, Run, TrainTask};

pub struct Step<'a> {
    pub run: Run,
    pub place: String,
    /// Its own batch, and then the recent ones.
    pub batches: Vec<&'a [TrainTask]>,
    pub repeat: u32,
}

/// A patch that has passed the gates.
#[derive(Clone)]
pub struct Kept {
    pub candidate: Candidate,
    pub gain: f64,
}

pub enum Fate {
    Kept(Kept),
    Rejected,
    Unwritten,
    /// The proposer has nothing left for this parent.
    Exhausted,
}

impl Step<'_> {
    /// One edit's stop does not take the others' results with it.
    pub async fn try_edits(
        &self,
        parent: HarnessId,
        diagnosed: &Diagnosed,
        edits: usize,
    ) -> Vec<Result<Fate, Stop>> {
        let tries: Vec<_> = (diagnosed.for_each_of(edits).into_iter().zip(1..))
            .map(|(evidence, number)| async move {
                let run = match edits {
                    1 => self.run.clone(),
                    _ => self.run.at(&format!("{}, edit {number}", self.place)),
                };
                run.with_revisions(|| self.try_edit(&run, parent, &evidence)).await
            })
            .collect();
        stream::iter(tries).buffered(self.run.side_by_side(edits)).collect().await
    }

    async fn try_edit(
        &self,
        run: &Run,
        parent: HarnessId,
        evidence: &Diagnosed,
    ) -> Result<Fate, Stop> {
        Ok(match run.propose(parent, evidence, OnRejection::Revise).await? {
            Proposed::Candidate(candidate) => {
                self.gate(run, candidate).await?.map_or(Fate::Rejected, Fate::Kept)
            }
            Proposed::Nothing => Fate::Unwritten,
            Proposed::Exhausted => Fate::Exhausted,
        })
    }

    /// Makes a patch to another harness, and gates it there.
    pub async fn merge(&self, patch: Candidate, onto: HarnessId) -> Result<Option<Kept>, Stop> {
        match self.run.merge(patch.clone(), onto).await? {
            Ok(merged) => self.gate(&self.run, merged.candidate).await,
            Err(rejection) => {
                let [patch, onto] = [patch.harness, onto].map(|it| self.run.name(it));
                self.run
                    .log(format!("There is no merge of {patch} and {onto}: {}", rejection.reason));
                Ok(None)
            }
        }
    }

    async fn gate(&self, run: &Run, candidate: Candidate) -> Result<Option<Kept>, Stop> {
        let gain = run.gate(&candidate, &self.batches, self.repeat).await?;
        Ok(gain.map(|gain| Kept { candidate, gain }))
    }
}
