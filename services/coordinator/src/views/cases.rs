//! Failures, each with what a later harness made of its task.

use evolve_domain::diagnosis::Failure;
use evolve_domain::grounds::Cause;
use evolve_domain::id::{HarnessId, RolloutKey};
use evolve_domain::rollout::{Purpose, RolloutRecord};
use evolve_store::{Error, Mark, Result};
use evolve_views::{Case, Excerpt, Side, Target, TaskBrief};

use super::RunView;

impl RunView {
    /// A cause with `most` of its failures. Each is set against the last of `later` that ran its task.
    pub(super) async fn target(
        &self,
        cause: &Cause,
        most: usize,
        later: &[HarnessId],
    ) -> Result<Target> {
        let mut cases = Vec::new();
        for &failure in cause.failures.iter().take(most) {
            match self.failure(failure, later).await {
                // The run that paid for it has since found it void.
                Err(Error::Missing(_)) => {}
                case => cases.push(case?),
            }
        }
        cases.sort_by_key(|case| case.after.is_none());
        Ok(Target::new(cause, cases))
    }

    async fn failure(&self, failure: Failure, later: &[HarnessId]) -> Result<Case> {
        let (position, failed) = self.record(failure.rollout).await?;
        let marks = self.marks(failed.split, position..=position).await?;
        let latest_of = |&harness: &HarnessId| {
            let is_own = |Mark { rollout, .. }: &&Mark| {
                (rollout.harness, &rollout.purpose) == (harness, &Purpose::Search)
                    && rollout.model == failed.rollout.model
            };
            marks.iter().rfind(is_own)
        };
        let since = later.iter().rev().take_while(|&&harness| harness != failed.rollout.harness);
        let after = since.filter_map(latest_of).next().map(|mark| mark.key);
        Ok(Case { reference: failure.reference, ..self.case(&failed, after).await? })
    }

    pub(super) async fn case(
        &self,
        before: &RolloutRecord,
        after: Option<RolloutKey>,
    ) -> Result<Case> {
        let after = match after {
            Some(key) => Some(self.side(&self.record(key).await?.1, Excerpt::short)),
            None => None,
        };
        Ok(Case {
            task: TaskBrief::new(&before.task, before.split, Excerpt::short),
            before: self.side(before, Excerpt::short),
            after,
            reference: None,
        })
    }

    pub(super) fn side(&self, record: &RolloutRecord, cut: fn(&str) -> Excerpt) -> Side {
        let name = self.name_on(record.rollout.harness, record.rollout.model.as_deref());
        Side::new(record, name, self.passes(record.score.value), cut)
    }
}
