//! What a batch takes, so that none is begun that the budget is unlikely to see through.

use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;

use super::lineage::Lineage;
use crate::search::{Run, TrainTask};

/// In rollouts on each model.
pub struct Cost {
    diagnosis: usize,
    an_edit: usize,
    reserve: usize,
}

impl Cost {
    /// `batches` are its own and the recent ones, in an epoch that began with `start`.
    pub fn of(run: &Run, batches: &[&[TrainTask]], lineage: &Lineage, start: HarnessId) -> Self {
        let (upkeep, reserve) = lineage.reserves(run, start);
        Self {
            diagnosis: run.diagnosis_size(batches[0]),
            an_edit: run.gate_size(batches) + upkeep,
            reserve,
        }
    }

    pub fn after_diagnosis(&self, edits: usize) -> usize {
        edits * self.an_edit + self.reserve
    }

    /// As many as the stages ask for, or as still fit.
    pub async fn affordable_edits(&self, run: &Run) -> Result<usize, Stop> {
        for edits in (2..=run.edits()).rev() {
            if self.require(run, edits).await.is_ok() {
                return Ok(edits);
            }
        }
        self.require(run, 1).await.map(|()| 1)
    }

    async fn require(&self, run: &Run, edits: usize) -> Result<(), Stop> {
        run.require(self.diagnosis + self.after_diagnosis(edits), edits as u64).await
    }
}

/// A budget that cannot pay for one whole batch and its gate gets smaller batches.
pub async fn affordable_batch_size(run: &Run, lineage: &Lineage) -> Result<usize, Stop> {
    let cost = |size| Cost::of(run, &[&run.train()[..size]], lineage, run.original());
    let wanted = run.settings().batch_size.min(run.train().len());
    let mut size = wanted;
    while let Err(stop) = cost(size).require(run, 1).await {
        if size == 1 {
            let whole = cost(wanted);
            let rollouts = whole.diagnosis + whole.after_diagnosis(1);
            run.log(format!(
                "The budget is too small for this policy, whose first batch takes {rollouts} rollouts beside the final test's"
            ));
            return Err(stop);
        }
        size /= 2;
    }
    if size < wanted {
        run.log(format!(
            "The budget is too small for batches of {wanted}, so they have {size} tasks"
        ));
    }
    Ok(size)
}
