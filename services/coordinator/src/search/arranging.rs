//! Harnesses that no proposer writes: one less a file, two lineages in one, several behind a router.

use evolve_domain::candidate::{Candidate, Decision, Gate};
use evolve_domain::id::{Digest, HarnessId};
use evolve_domain::message::{Assemble, Dissect, FilePart};
use evolve_domain::run::Stop;
use evolve_domain::score::Fraction;

use super::{Run, TrainTask};

impl Run {
    /// The original's files that may change, with what `harness` has made of each.
    pub async fn dissect(&self, harness: HarnessId) -> Result<Vec<FilePart>, Stop> {
        self.ask(Dissect { original: self.original(), harness }).await
    }

    /// All that leads from `ancestor` to `harness`, as one patch.
    pub fn lineage_as_patch(&self, ancestor: HarnessId, harness: HarnessId) -> Candidate {
        let summary = format!("Merge the lineage of {}", self.name(harness));
        arranged(harness, vec![ancestor], summary)
    }

    /// One harness that routes among `siblings`, by their scores on `tasks`. The first is the best.
    pub async fn route(
        &self,
        siblings: &[(HarnessId, &[Fraction])],
        tasks: &[TrainTask],
    ) -> Result<Option<HarnessId>, Stop> {
        let row = |at: usize| siblings.iter().map(|(_, scores)| scores[at]).collect();
        let job = Assemble {
            siblings: siblings.iter().map(|(harness, _)| *harness).collect(),
            scores: tasks.iter().enumerate().map(|(at, task)| (task.id, row(at))).collect(),
        };
        let Some(routed) = self.ask(job).await? else {
            self.log("The siblings are too large for one harness".to_owned());
            return Ok(None);
        };
        let tried = self.notes().findings.attempts.iter().find_map(|attempt| {
            (attempt.candidate.harness == routed).then_some(attempt.decision.accepted)
        });
        if let Some(was_accepted) = tried {
            return Ok(was_accepted.then_some(routed));
        }
        let parents: Vec<_> = siblings.iter().map(|(harness, _)| *harness).collect();
        let names: Vec<_> = parents.iter().map(|&harness| self.name(harness)).collect();
        let summary = format!("Route each task to one of these siblings: {}", names.join(", "));
        let candidate = arranged(routed, parents, summary);
        let reason = format!("each adds to what the others solve, of {} train tasks", tasks.len());
        let decision = self.review(&candidate, Decision::accept(Gate::Performance, reason)).await?;
        Ok(self.record(candidate, decision).decision.accepted.then_some(routed))
    }
}

fn arranged(harness: HarnessId, parents: Vec<HarnessId>, summary: String) -> Candidate {
    let gist = Digest::of(&(&parents, harness));
    Candidate { harness, parents, summary, fixes: Vec::new(), gist, undoes: None }
}
