//! Guarded metrics: a patch may not lower one, whatever it gains.

use evolve_domain::candidate::Candidate;
use evolve_domain::run::Stop;

use super::repeats::CONFIRMATION;
use super::{ROUNDING, Run, TrainTask};

impl Run {
    /// Describes a guarded metric that fell on `tasks`, and fell again when both sides reran the
    /// tasks that it fell on.
    pub(super) async fn guard(
        &self,
        candidate: &Candidate,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Option<String>, Stop> {
        for name in &self.settings.scorer.guard {
            let changes = self.metric_changes(name, candidate, tasks, repeat).await?;
            if changes.iter().sum::<f64>() > -ROUNDING {
                continue;
            }
            let fallen: Vec<_> = tasks
                .iter()
                .zip(changes)
                .filter(|(_, change)| *change < 0.0)
                .map(|(task, _)| *task)
                .collect();
            let again =
                self.metric_changes(name, candidate, &fallen, CONFIRMATION + repeat).await?;
            if again.iter().sum::<f64>() < -ROUNDING {
                let (fallen, all) = (fallen.len(), tasks.len());
                return Ok(Some(format!(
                    "the guarded metric `{name}` fell on {fallen} of {all} train tasks, and again on a rerun"
                )));
            }
        }
        Ok(None)
    }

    async fn metric_changes(
        &self,
        name: &str,
        candidate: &Candidate,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Vec<f64>, Stop> {
        let (before, after) = futures::join!(
            self.results(candidate.parents[0], tasks, repeat),
            self.results(candidate.harness, tasks, repeat)
        );
        let pairs = before?.outcomes.into_iter().zip(after?.outcomes);
        Ok(pairs
            .map(|((_, before), (_, after))| after.metrics[name] - before.metrics[name])
            .collect())
    }
}
