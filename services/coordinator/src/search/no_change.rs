//! The no-change arm (Trace Evolution Bench, arXiv 2610.15055): a patch must gain more than its
//! parent moves by when it is merely run again.

use evolve_domain::candidate::Candidate;
use evolve_domain::method::Stage;
use evolve_domain::run::{Drift, Stop};
use evolve_domain::score::mean;

use super::repeats::fresh;
use super::{ROUNDING, Run, TrainTask};

const MOST_TASKS: usize = 40;

impl Run {
    /// The rollouts that it takes after a gate on so many tasks.
    pub(super) fn no_change_size(&self, tasks: usize) -> usize {
        let is_on = self.settings().uses(Stage::NoChange) && self.can_repeat();
        if is_on { 3 * tasks.min(MOST_TASKS) } else { 0 }
    }

    /// Why the patch's gain may be no more than a rerun's luck, if it may.
    pub(super) async fn no_change(
        &self,
        candidate: &Candidate,
        tasks: &[TrainTask],
    ) -> Result<Option<String>, Stop> {
        if !self.settings().uses(Stage::NoChange) || tasks.is_empty() {
            return Ok(None);
        }
        self.begin("no-change arm");
        // The tasks may have been chosen for failing, and the patch for passing them. Those
        // rollouts would flatter it, so every arm is run afresh.
        let (parent, tasks) = (candidate.parents[0], &tasks[..tasks.len().min(MOST_TASKS)]);
        let mut arms = vec![(candidate.harness, 0), (parent, 0)];
        arms.extend(self.can_repeat().then_some((parent, 1)));
        let rollouts = tasks.iter().flat_map(|task| {
            arms.iter()
                .map(|&(harness, round)| self.rollout(harness, task.id, fresh(candidate, round)))
        });
        let rollouts = rollouts.collect();
        let outcomes = self.outcomes(rollouts).await?;
        let [patched, first, second] = [0, 1, arms.len() - 1]
            .map(|arm| mean(outcomes.chunks(arms.len()).map(|task| task[arm].score.get())));
        let (gain, moved) = (patched - (first + second) / 2.0, (first - second).abs());

        let unchanged = if self.can_repeat() {
            self.notes().findings.drifts.push(Drift { tasks: tasks.len(), moved });
            format!("the unchanged harness moved by {:.1} between two runs", 100.0 * moved)
        } else {
            "the unchanged harness is deterministic and cannot move".to_owned()
        };
        let figures = format!(
            "the patch gained {:.1} points on {} train tasks, and {unchanged}",
            100.0 * gain,
            tasks.len()
        );
        if gain > moved + ROUNDING {
            self.log(format!("No-change arm: {figures}"));
            return Ok(None);
        }
        Ok(Some(format!("it did not beat the no-change arm: {figures}")))
    }
}
