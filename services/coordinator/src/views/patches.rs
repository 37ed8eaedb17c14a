//! A patch with the failures that led to it, whether it is decided or waits for a person.

use evolve_domain::candidate::Candidate;
use evolve_domain::grounds::{Cause, Grounds};
use evolve_domain::id::HarnessId;
use evolve_store::{Error, Result};
use evolve_views::{Diff, Dossier, Page, Patch, PatchDetail, Review, Target};

use super::RunView;

/// How much of a patch is shown.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    pub diff_bytes: usize,
    pub causes: usize,
    pub cases: usize,
}

const ALONE: Detail = Detail { diff_bytes: 200_000, causes: 20, cases: 10 };

impl RunView {
    pub fn lineage(&self, cursor: u32, limit: u32) -> Page<Patch> {
        Page::of(evolve_views::lineage(&self.patches), cursor, limit)
    }

    pub async fn patch(&self, number: usize) -> Result<PatchDetail> {
        let run = &self.status.run;
        let patch = self.patches.iter().find(|patch| patch.number == number);
        let patch =
            patch.ok_or_else(|| Error::Missing(format!("patch {number} in run `{run}`")))?;
        self.detail(patch, &self.store.grounds(run).await?, ALONE).await
    }

    /// Whether a patch waits for a person.
    pub async fn awaits_review(&self) -> Result<bool> {
        Ok(!self.status.has_ended() && self.store.open_question(&self.status.run).await?.is_some())
    }

    pub async fn review(&self) -> Result<Option<Review>> {
        let run = &self.status.run;
        let question = self.store.open_question(run).await?.filter(|_| !self.status.has_ended());
        let Some(question) = question else { return Ok(None) };
        let grounds = self.store.grounds(run).await?;
        Ok(Some(Review {
            id: question.id(),
            dossier: self.dossier(&question.candidate, &grounds, ALONE).await?,
            summary: question.candidate.summary,
            evidence: question.evidence,
        }))
    }

    pub(super) async fn detail(
        &self,
        patch: &Patch,
        grounds: &[Grounds],
        detail: Detail,
    ) -> Result<PatchDetail> {
        let candidate = &self.status.findings.attempts[patch.number - 1].candidate;
        let dossier = self.dossier(candidate, grounds, detail).await?;
        Ok(PatchDetail { patch: patch.clone(), dossier })
    }

    async fn dossier(
        &self,
        candidate: &Candidate,
        all: &[Grounds],
        detail: Detail,
    ) -> Result<Dossier> {
        let diff = self.diff(candidate.parents[0], candidate.harness, detail.diff_bytes).await?;
        let Some(grounds) = Grounds::of(candidate, all) else {
            let named = |cause: &String| {
                let cause = Cause { cause: cause.clone(), hint: None, size: 0, failures: vec![] };
                Target::new(&cause, Vec::new())
            };
            let targets = candidate.fixes.iter().take(detail.causes).map(named).collect();
            return Ok(Dossier { diff, targets, trace: None });
        };
        // A merged patch may have been tried before its merge.
        let tried_as: Vec<_> =
            candidate.parents[1..].iter().copied().chain([candidate.harness]).collect();
        let causes: Vec<_> = grounds.targets().take(detail.causes).collect();
        let (mut targets, mut cases_left) = (Vec::new(), detail.cases);
        for (done, cause) in causes.iter().enumerate() {
            let share = cases_left.div_ceil(causes.len() - done);
            let target = self.target(cause, share, &tried_as).await?;
            cases_left -= target.cases.len();
            targets.push(target);
        }
        Ok(Dossier { diff, targets, trace: grounds.trace.clone() })
    }

    pub(super) async fn diff(&self, from: HarnessId, to: HarnessId, room: usize) -> Result<Diff> {
        let (from, to) = (self.store.harness(from).await?, self.store.harness(to).await?);
        Ok(Diff::new(&from, &to, &self.settings, room))
    }
}
