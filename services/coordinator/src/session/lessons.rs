//! What earlier searches on the same tasks tried.

use std::collections::HashSet;

use evolve_domain::candidate::{Attempt, Gate};
use evolve_domain::goal::Goal;
use evolve_domain::grounds::Grounds;
use evolve_domain::id::{RunId, UnitId};
use evolve_domain::task::Split;
use evolve_domain::text::fold;
use evolve_store::Result;
use serde::{Deserialize, Serialize};

use super::Session;

const RUNS_LOOKED_AT: u32 = 200;
const MOST_RUNS: usize = 5;
const MOST_LESSONS: usize = 30;
/// A run on the same tasks has one of them among its first few.
const TASKS_GLANCED_AT: usize = 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Lesson {
    pub attempt: Attempt,
    /// What it was written for, folded.
    pub causes: Vec<String>,
}

impl Session {
    /// The latest run's first, and within a run, the patches that it kept.
    pub async fn lessons(&self) -> Result<Vec<Lesson>> {
        let (mut lessons, mut runs) = (Vec::<Lesson>::new(), 0);
        let units = |split| self.splits.get(split).iter().map(|id| self.tasks[id].unit);
        let train = units(Split::Train).collect();
        let held_out = units(Split::Validation).chain(units(Split::Test)).collect();
        for (_, status) in self.store.statuses_from(None, RUNS_LOOKED_AT).await? {
            let is_a_search = status.goal == Goal::Evolve && !status.findings.attempts.is_empty();
            if runs == MOST_RUNS {
                break;
            } else if !is_a_search
                || status.run == *self.run()
                || !self.can_learn_from(&status.run, &train, &held_out).await?
            {
                continue;
            }
            runs += 1;
            let grounds = self.store.grounds(&status.run).await?;
            let failed = status.findings.attempts.iter().rev().filter(|attempt| {
                !attempt.decision.accepted && attempt.decision.gate != Gate::Quality
            });
            for attempt in status.kept().into_iter().chain(failed) {
                let candidate = &attempt.candidate;
                let targets =
                    Grounds::of(candidate, &grounds).into_iter().flat_map(Grounds::targets);
                let causes = targets.map(|it| fold(&it.cause));
                // The latest word on a patch stands, but only the run that proposed it knows why.
                if let Some(known) =
                    lessons.iter_mut().find(|it| it.attempt.candidate.gist == candidate.gist)
                {
                    known.causes.extend(causes);
                } else if candidate.undoes.is_none() && lessons.len() < MOST_LESSONS {
                    lessons.push(Lesson { attempt: attempt.clone(), causes: causes.collect() });
                }
            }
        }
        for candidate in lessons.iter().map(|lesson| &lesson.attempt.candidate) {
            for id in [candidate.parents[0], candidate.harness] {
                self.store.put_harness(self.run(), &*self.store.harness(id).await?).await?;
            }
        }
        Ok(lessons)
    }

    /// It must share a train task with this run, and have trained on none that this run holds out.
    async fn can_learn_from(
        &self,
        run: &RunId,
        train: &HashSet<UnitId>,
        held_out: &HashSet<UnitId>,
    ) -> Result<bool> {
        let first = self.store.tasks(run, Split::Train, TASKS_GLANCED_AT).await?;
        if !first.iter().any(|task| train.contains(&task.unit)) {
            return Ok(false);
        }
        let all = self.store.tasks(run, Split::Train, usize::MAX).await?;
        Ok(!all.iter().any(|task| held_out.contains(&task.unit)))
    }
}
