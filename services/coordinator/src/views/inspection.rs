//! One rollout beside another of its task.

use evolve_domain::id::RolloutKey;
use evolve_domain::rollout::{Purpose, RolloutRecord};
use evolve_store::{Error, Mark, Result};
use evolve_views::{Excerpt, Inspection, Sibling, TaskBrief, Transcript};

use super::RunView;

const MOST_SIBLINGS: usize = 200;

impl RunView {
    pub async fn inspect(&self, key: RolloutKey, beside: Option<RolloutKey>) -> Result<Inspection> {
        let (position, record) = self.record(key).await?;
        let mut marks = self.marks(record.split, position..=position).await?;
        marks.sort_by_cached_key(|mark| self.rank(mark.rollout.harness));
        let other = match beside.or_else(|| self.pass_beside(&record, &marks)) {
            Some(other) if marks.iter().all(|mark| mark.key != other) => {
                return Err(Error::Missing(format!("rollout {other} of the same task")));
            }
            Some(other) => Some(self.record(other).await?.1),
            None => None,
        };
        let transcript = |own: &RolloutRecord, other: Option<&RolloutRecord>| {
            Transcript::new(own, self.side(own, Excerpt::long), other.map(|it| &it.trajectory))
        };
        let sibling = |mark: &Mark| Sibling {
            rollout: mark.key,
            harness: self.name_on(mark.rollout.harness, mark.rollout.model.as_deref()),
            is_reference: mark.rollout.purpose == Purpose::Reference,
            score: mark.score.get(),
            passed: self.passes(mark.score),
        };
        Ok(Inspection {
            task: TaskBrief::new(&record.task, record.split, Excerpt::long),
            transcript: transcript(&record, other.as_ref()),
            beside: other.as_ref().map(|other| transcript(other, Some(&record))),
            siblings: marks.iter().take(MOST_SIBLINGS).map(sibling).collect(),
        })
    }

    /// For a failure: its reference, or else a pass of the same harness, or else of the earliest.
    /// References are made until one is verified, so that is the last.
    fn pass_beside(&self, record: &RolloutRecord, marks: &[Mark]) -> Option<RolloutKey> {
        let mut passes = marks.iter().filter(|mark| self.passes(mark.score));
        let reference = passes.clone().rfind(|mark| mark.rollout.purpose == Purpose::Reference);
        let own = passes.clone().find(|mark| mark.rollout.harness == record.rollout.harness);
        let chosen = reference.or(own).or_else(|| passes.next());
        chosen.filter(|_| !self.passes(record.score.value)).map(|mark| mark.key)
    }
}
