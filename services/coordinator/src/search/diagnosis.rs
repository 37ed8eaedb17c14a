//! From failed rollouts to clusters by cause.

use evolve_domain::diagnosis::{Cluster, Diagnosis, Failure, Peer};
use evolve_domain::id::{HarnessId, RolloutKey};
use evolve_domain::message::{ClusterFailures, Diagnose, VerifyReference};
use evolve_domain::method::Stage;
use evolve_domain::rollout::{Outcome, Purpose, Rollout};
use evolve_domain::run::Stop;
use evolve_domain::settings::{OPTIMIZER, ScorerKind};
use evolve_domain::steer::Steer;
use futures::future::join_all;

use super::effect::Effect;
use super::{Run, TrainTask};

/// What a patch is written from.
#[derive(Clone)]
pub struct Diagnosed {
    /// The heaviest first.
    pub clusters: Vec<Cluster>,
    pub(super) passes: Vec<RolloutKey>,
    pub steer: Steer,
}

/// A failure to look into.
pub struct Lead {
    pub task: TrainTask,
    /// Any reference is a rollout in which the same task passed, which is one for free.
    pub failure: Failure,
    pub peers: Vec<Peer>,
    /// What can be said of it without a model, if that is known already.
    pub symptom: Option<Diagnosis>,
}

impl Run {
    /// The rollouts that [`Self::diagnose`] cannot do without, on each model.
    pub fn diagnosis_size(&self, batch: &[TrainTask]) -> usize {
        batch.len() * if self.settings().uses(Stage::Disagreement) { 2 } else { 1 }
    }

    /// Runs a batch, and clusters its failures. References and reruns are skipped where they would
    /// leave the budget fewer than `spare` rollouts for the gate.
    pub async fn diagnose(
        &self,
        harness: HarnessId,
        batch: &[TrainTask],
        repeat: u32,
        spare: usize,
    ) -> Result<Diagnosed, Stop> {
        let results = self.evaluate(harness, batch, repeat).await?;
        let (passed, failed): (Vec<_>, Vec<_>) =
            results.outcomes.iter().partition(|(_, outcome)| self.passes(outcome));
        let leads = match self.settings().uses(Stage::Disagreement) {
            true => self.disagreements(harness, batch, repeat).await?,
            false => failed.iter().map(|(task, outcome)| Lead::new(*task, outcome)).collect(),
        };
        let passes = passed.iter().map(|(_, outcome)| outcome.rollout).collect();
        if leads.is_empty() {
            return Ok(Diagnosed { clusters: Vec::new(), passes, steer: Steer::default() });
        }
        let mut diagnosed = self.explain(harness, leads, passes, Some(spare as u64)).await?;
        if self.settings().uses(Stage::Criteria) {
            diagnosed.steer.criteria = self.telling_criteria(&diagnosed, &results).await?;
        }
        Ok(diagnosed)
    }

    /// Has the optimizer model, if there is one, say why they failed. With `spare`, references are
    /// paid for, as long as that many rollouts remain.
    pub async fn explain(
        &self,
        harness: HarnessId,
        leads: Vec<Lead>,
        passes: Vec<RolloutKey>,
        spare: Option<u64>,
    ) -> Result<Diagnosed, Stop> {
        let leads = self.with_reruns(harness, leads, spare.unwrap_or(0)).await;
        self.begin("diagnosing");
        let has_a_model = self.settings.model(OPTIMIZER).is_some() && !self.has_few_remedies();
        let diagnose = async |Lead { task, mut failure, peers, symptom }| {
            if let (None, Some(spare)) = (failure.reference, spare) {
                failure.reference = self.reference(task, spare).await.unwrap_or_default();
            }
            match symptom.filter(|_| !has_a_model) {
                Some(symptom) => Ok(Diagnosis { failure, peers, ..symptom }),
                None => self.ask(Diagnose { failure, peers }).await,
            }
        };
        let diagnoses = join_all(leads.into_iter().map(diagnose)).await;
        let diagnoses = diagnoses.into_iter().collect::<Result<_, _>>()?;
        self.begin("clustering");
        let clusters = self.ask(ClusterFailures { diagnoses }).await?;
        Ok(Diagnosed { clusters, passes, steer: Steer::default() })
    }

    /// The original harness's first correct and genuine run of a task whose answer it is told. It
    /// is made when a diagnosis first needs it, and comes from the store after that.
    async fn reference(&self, task: TrainTask, spare: u64) -> Result<Option<RolloutKey>, Stop> {
        let most = if self.settings.agent_is_deterministic() { 1 } else { u32::MAX };
        // Mechanisms go by symptoms alone, so nobody would read it.
        let has_a_reader = !self.has_few_remedies();
        // A runner cannot be told the answer, and files or calls cannot be reasoned toward.
        let scorer = &self.settings.scorer;
        let can_be_told = task.has_answer
            && !matches!(scorer.kind, ScorerKind::Runner | ScorerKind::Actions)
            && !scorer.reads_files();
        let attempts = if can_be_told && has_a_reader && self.settings().uses(Stage::References) {
            self.settings().reference_attempts.min(most)
        } else {
            0
        };
        for repeat in 0..attempts {
            let rollout = Rollout::new(self.original(), task.id, Purpose::Reference, repeat);
            let [outcome]: [Outcome; 1] =
                self.port.perform(Effect::Rollouts { rollouts: vec![rollout], spare }).await?;
            let rollout = outcome.rollout;
            if self.passes(&outcome) && self.ask(VerifyReference { rollout }).await? {
                return Ok(Some(rollout));
            }
        }
        Ok(None)
    }
}

impl Lead {
    pub(super) fn new(task: TrainTask, failed: &Outcome) -> Self {
        let failure = Failure { rollout: failed.rollout, reference: None };
        Self { task, failure, peers: Vec::new(), symptom: None }
    }
}
