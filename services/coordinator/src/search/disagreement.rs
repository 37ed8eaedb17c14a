//! The stage `disagreement`: where models that share a harness differ, the harness leaves too much
//! to the model.

use evolve_domain::diagnosis::Peer;
use evolve_domain::id::HarnessId;
use evolve_domain::rollout::Outcome;
use evolve_domain::run::Stop;
use evolve_domain::score::mean;
use evolve_domain::settings::AGENT;

use super::repeats::RERUN;
use super::{Lead, ROUNDING, Run, TrainTask};

const MOST_DIAGNOSED: usize = 8;

impl Run {
    /// The tasks on which the models differ most, and one that fails without dividing them. If
    /// they differ on none, the tasks that fail.
    pub(super) async fn disagreements(
        &self,
        harness: HarnessId,
        batch: &[TrainTask],
        repeat: u32,
    ) -> Result<Vec<Lead>, Stop> {
        // A second run tells a model's noise from its habit.
        let ids = TrainTask::ids(batch);
        let on_all = |repeat| self.on_every_model(harness, &ids, repeat);
        let (first, second) = futures::join!(on_all(repeat), on_all(RERUN + repeat));
        let (first, second) = (first?, second?);
        let models: Vec<_> = self.models().map(|model| model.map_or(AGENT, |it| it)).collect();

        let lead = |(at, &task): (usize, &TrainTask)| {
            let runs_of =
                |model: usize| [&first, &second].map(|all| &all[model * batch.len() + at]);
            let runs: Vec<[&Outcome; 2]> = (0..models.len()).map(runs_of).collect();
            let failed = runs.iter().flatten().find(|run| !self.passes(run))?;
            let peers = runs.iter().zip(&models).filter_map(|(runs, model)| {
                let other = runs.iter().find(|run| run.rollout != failed.rollout)?;
                Some(Peer { rollout: other.rollout, model: (*model).to_owned() })
            });
            let rate = |runs: &[&Outcome; 2]| mean(runs.map(|run| f64::from(self.passes(run))));
            let rates: Vec<_> = runs.iter().map(rate).collect();
            Some((disagreement(&rates), Lead { peers: peers.collect(), ..Lead::new(task, failed) }))
        };
        let mut leads: Vec<_> = batch.iter().enumerate().filter_map(lead).collect();
        leads.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let divided = leads.iter().filter(|(measure, _)| *measure > ROUNDING).count();
        self.log(format!("The models disagree on {divided} of {} tasks", batch.len()));
        if divided >= MOST_DIAGNOSED && divided < leads.len() {
            leads.swap(MOST_DIAGNOSED - 1, divided);
        }
        leads.truncate(if divided > 0 { MOST_DIAGNOSED.min(divided + 1) } else { MOST_DIAGNOSED });
        Ok(leads.into_iter().map(|(_, lead)| lead).collect())
    }
}

/// How much it tells of a run's outcome to know its model, in nats. Each has a rate of passing.
fn disagreement(rates: &[f64]) -> f64 {
    let entropy =
        |p: f64| -[p, 1.0 - p].iter().filter(|p| **p > 0.0).map(|p| p * p.ln()).sum::<f64>();
    entropy(mean(rates.iter().copied())) - mean(rates.iter().copied().map(entropy))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_that_all_models_share_is_no_disagreement() {
        assert_eq!(disagreement(&[0.5, 0.5]), 0.0);
        assert_eq!(disagreement(&[0.0, 0.0]), 0.0);
        assert_eq!(disagreement(&[0.0, 1.0]), 2f64.ln());
    }
}
