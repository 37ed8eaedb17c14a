//! The tasks that a finished run fixed and broke.

use evolve_domain::id::{Digest, JobKey};
use evolve_domain::rollout::Purpose;
use evolve_domain::score::mean;
use evolve_domain::task::Split;
use evolve_store::{Error, Mark, Result};
use evolve_views::{Case, Change, Comparison, Page, Shifts};
use serde::{Deserialize, Serialize};

use super::{RunView, all};

/// So many tasks' marks are in memory at once.
const TASKS_AT_ONCE: u32 = 5_000;
/// Means closer than this differ only by rounding.
const TIE: f64 = 1e-9;

/// The positions of the tasks, by how each went.
#[derive(Serialize, Deserialize)]
pub(super) struct Sorted {
    split: Split,
    /// Of the rollouts that count.
    purpose: Purpose,
    positions: Shifts<Vec<u32>>,
}

impl RunView {
    /// `None` until the run has finished, and if it found no candidate.
    pub async fn comparison(
        &self,
        change: Change,
        cursor: u32,
        limit: u32,
    ) -> Result<Option<Comparison>> {
        match self.sorted().await? {
            Some(sorted) => self.page_of(&sorted, change, cursor, limit).await.map(Some),
            None => Ok(None),
        }
    }

    pub(super) async fn page_of(
        &self,
        sorted: &Sorted,
        change: Change,
        cursor: u32,
        limit: u32,
    ) -> Result<Comparison> {
        let Page { items, next } = Page::of(sorted.positions.get(change), cursor, limit);
        let cases = items.into_iter().map(|&position| self.contrast(sorted, position, change));
        Ok(Comparison {
            split: sorted.split,
            counts: sorted.positions.map(Vec::len),
            change,
            cases: Page { items: all(cases.collect()).await?, next },
        })
    }

    /// This reads every mark of the split, so it is done once and kept among the run's results.
    pub(super) async fn sorted(&self) -> Result<Option<Sorted>> {
        let status = &self.status;
        let (run, Some(best), Some(_)) = (&status.run, status.findings.best, status.verdict())
        else {
            return Ok(None);
        };
        // A raised budget can give the run another end.
        let key = JobKey(Digest::of(&("comparison", run, best, status.settings)));
        if let Some(sorted) = self.store.result(key).await? {
            return Ok(Some(sorted));
        }
        let (split, purpose) = self.basis().await?;
        let mut positions = Shifts::<Vec<u32>>::default();
        for first in (0..*status.tasks.get(split) as u32).step_by(TASKS_AT_ONCE as usize) {
            let marks = self.marks(split, first..=first + TASKS_AT_ONCE - 1).await?;
            for task in marks.chunk_by(|a, b| a.position == b.position) {
                let list = match self.change_in(self.sides(task, &purpose)) {
                    Some(Change::Fixed) => &mut positions.fixed,
                    Some(Change::Broken) => &mut positions.broken,
                    Some(Change::Failing) => &mut positions.failing,
                    Some(Change::Passing) => &mut positions.passing,
                    None => continue,
                };
                list.push(task[0].position);
            }
        }
        let sorted = Sorted { split, purpose, positions };
        self.store.put_result(run, key, &sorted).await?;
        Ok(Some(sorted))
    }

    /// The rollouts that the best harness is judged by: its final test's, or else the search's.
    pub(super) async fn basis(&self) -> Result<(Split, Purpose)> {
        let run = &self.status.run;
        let tests = self.store.final_tests(run).await?;
        Ok(match tests.iter().rposition(|test| test.plan.finalist == self.best()) {
            Some(at) => (Split::Test, Purpose::Test { run: run.clone(), opening: at as u32 }),
            None => (Split::Train, Purpose::Search),
        })
    }

    /// The marks of the original and of the best candidate, each from its lowest score.
    fn sides<'a>(&self, task: &'a [Mark], purpose: &Purpose) -> [Vec<&'a Mark>; 2] {
        [self.status.original, self.best()].map(|harness| {
            let is_own = |Mark { rollout, .. }: &&Mark| {
                (rollout.harness, &rollout.purpose, &rollout.model) == (harness, purpose, &None)
            };
            let mut own: Vec<_> = task.iter().filter(is_own).collect();
            own.sort_by(|a, b| a.score.get().total_cmp(&b.score.get()));
            own
        })
    }

    fn change_in(&self, [before, after]: [Vec<&Mark>; 2]) -> Option<Change> {
        let (_, worst) = before.first().zip(after.first())?;
        let [before, after] =
            [&before, &after].map(|side| mean(side.iter().map(|mark| mark.score.get())));
        Some(match after - before {
            gain if gain > TIE => Change::Fixed,
            gain if gain < -TIE => Change::Broken,
            _ if self.passes(worst.score) => Change::Passing,
            _ => Change::Failing,
        })
    }

    async fn contrast(&self, sorted: &Sorted, position: u32, change: Change) -> Result<Case> {
        let marks = self.marks(sorted.split, position..=position).await?;
        let [before, after] = self.sides(&marks, &sorted.purpose);
        let (before, after) = match change {
            Change::Fixed => (before.first(), after.last()),
            Change::Broken => (before.last(), after.first()),
            Change::Failing | Change::Passing => (before.first(), after.first()),
        };
        let before = before.ok_or_else(|| Error::Missing(format!("rollout of task {position}")))?;
        self.case(&self.record(before.key).await?.1, after.map(|mark| mark.key)).await
    }
}
