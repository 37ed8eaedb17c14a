//! The gates that follow every policy's own, and the first of them: a patch may not lower a guarded
//! metric, whatever it gains.

use evolve_domain::candidate::Candidate;
use evolve_domain::run::Stop;

use super::{Run, TrainTask};

/// Far above any repeat number that a policy uses, so that a confirmation is a fresh rollout.
const CONFIRMATION: u32 = 1 << 24;
pub(super) const ROUNDING: f64 = 1e-9;

/// A repeat number under which neither this patch nor its parent has run. There are 16 rounds.
pub(super) fn fresh(candidate: &Candidate, round: u32) -> u32 {
    2 * CONFIRMATION + candidate.harness.0.seed() as u32 % CONFIRMATION / 16 * 16 + round
}

impl Run {
    /// Why a patch that has passed its policy's gate on `tasks` must go all the same, if it must.
    pub async fn objection(
        &self,
        candidate: &Candidate,
        tasks: &[TrainTask],
        repeat: u32,
    ) -> Result<Option<String>, Stop> {
        if let Some(fall) = self.guard(candidate, tasks, repeat).await? {
            return Ok(Some(fall));
        }
        if let Some(luck) = self.no_change(candidate, tasks).await? {
            return Ok(Some(luck));
        }
        self.protocol_shift(candidate, tasks, repeat).await
    }

    /// Describes a guarded metric that fell on `tasks`, and fell again when both sides reran the
    /// tasks that it fell on.
    async fn guard(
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
