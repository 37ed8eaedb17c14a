//! What kinds of failure the best harness has left.

use evolve_domain::id::Digest;
use evolve_domain::signal::Remainder;
use evolve_domain::task::Split;
use evolve_store::{Mark, Result};

use super::RunView;

const MOST_FAILURES: usize = 100;
const TASKS_A_PAGE: u32 = 25;
const MOST_PAGES: usize = 400;

impl RunView {
    /// Counts a task by its last rollout. This reads whole trajectories, so it is done once, as the
    /// run ends, and kept in its status. `None` if no failure is found.
    pub async fn remainder(&self, labels: Option<&[String]>) -> Result<Option<Remainder>> {
        let (split, purpose) = self.basis().await?;
        let mut pages: Vec<_> =
            (0..*self.status.tasks.get(split) as u32).step_by(TASKS_A_PAGE as usize).collect();
        // A file may be sorted by kind of task, so its beginning is no sample.
        pages.sort_by_cached_key(Digest::of);
        let mut remainder = Remainder {
            is_held_out: split == Split::Test,
            is_a_sample: pages.len() > MOST_PAGES,
            ..Remainder::default()
        };
        pages.truncate(MOST_PAGES);

        let mut failed = Vec::new();
        for first in pages {
            let marks = self.marks(split, first..=first + TASKS_A_PAGE - 1).await?;
            let is_own = |Mark { rollout, .. }: &&Mark| {
                rollout.harness == self.best()
                    && rollout.purpose == purpose
                    && rollout.model.is_none()
            };
            let tasks = marks.chunk_by(|a, b| a.position == b.position);
            let latest = tasks.filter_map(|task| task.iter().rfind(is_own));
            failed.extend(latest.filter(|mark| !self.passes(mark.score)).map(|mark| mark.key));
            if failed.len() > MOST_FAILURES {
                remainder.is_a_sample = true;
                failed.truncate(MOST_FAILURES);
                break;
            }
        }
        for key in failed {
            let (_, record) = self.record(key).await?;
            remainder.count(&record.task, &record.trajectory, &self.settings.scorer, labels);
        }
        Ok((remainder.failures() > 0).then_some(remainder))
    }
}
