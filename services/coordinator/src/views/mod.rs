//! Fills in the read model from the store. Only [`RunView::record`] and [`RunView::marks`] read a
//! rollout, and neither gives one of a test task before the verdict.

mod cases;
mod clusters;
mod comparison;
mod grid;
mod inspection;
mod patches;
mod remainder;
mod report;

use std::ops::RangeInclusive;
use std::sync::Arc;

use evolve_domain::goal::{Goal, Measurement};
use evolve_domain::id::{HarnessId, RolloutKey};
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::run::{State, Status};
use evolve_domain::score::Fraction;
use evolve_domain::settings::Settings;
use evolve_domain::task::Split;
use evolve_store::{Error, Mark, Result, Store};
use evolve_views::Patch;
use futures::{StreamExt, TryStreamExt, stream};

/// It leaves some of the store's connections to the runs.
const LOOKUPS_AT_ONCE: usize = 3;

/// One run at one moment.
pub struct RunView {
    pub status: Status,
    patches: Vec<Patch>,
    settings: Arc<Settings>,
    store: Store,
}

impl RunView {
    pub async fn new(store: Store, status: Status) -> Result<Self> {
        let settings = store.settings(status.settings).await?;
        Ok(Self { patches: Patch::all_of(&status), status, settings, store })
    }

    fn is_sealed(&self, split: Split) -> bool {
        split == Split::Test && !self.status.has_result()
    }

    /// A scored rollout with its task's position.
    pub async fn record(&self, key: RolloutKey) -> Result<(u32, RolloutRecord)> {
        let run = &self.status.run;
        let found = self.store.rollout_record(run, key).await?;
        found
            .filter(|(_, record)| !self.is_sealed(record.split))
            .ok_or_else(|| Error::Missing(format!("rollout {key} to show of run `{run}`")))
    }

    /// Those under a shifted protocol are left out: they test a patch, and are not its results.
    async fn marks(&self, split: Split, positions: RangeInclusive<u32>) -> Result<Vec<Mark>> {
        if self.is_sealed(split) {
            return Ok(Vec::new());
        }
        let mut marks = self.store.marks(&self.status.run, split, positions).await?;
        marks.retain(|mark| mark.rollout.protocol.is_none());
        Ok(marks)
    }

    fn passes(&self, score: Fraction) -> bool {
        self.settings.scorer.passes(score)
    }

    fn best(&self) -> HarnessId {
        self.status.findings.best.unwrap_or(self.status.original)
    }

    /// A patch that is proposed again is rejected unrun, so the first is the one that counts.
    fn maker(&self, harness: HarnessId) -> Option<&Patch> {
        let is_patched = harness != self.status.original;
        self.patches.iter().find(|patch| is_patched && patch.harness == harness)
    }

    fn name(&self, harness: HarnessId) -> String {
        match (self.maker(harness), &self.status.goal) {
            (Some(patch), _) => format!("Patch {}", patch.number),
            (None, Goal::Ablate { .. }) => self.variant_name(harness),
            _ if harness == self.status.original => "Original".to_owned(),
            (None, Goal::Compare { .. } | Goal::Transfer { .. }) => "Rival".to_owned(),
            (None, _) => "Candidate".to_owned(),
        }
    }

    /// `model` is the one that stood in for the agent's own, if any did.
    fn name_on(&self, harness: HarnessId, model: Option<&str>) -> String {
        let name = self.name(harness);
        model.map(|model| format!("{name} on {model}")).unwrap_or(name)
    }

    fn variant_name(&self, harness: HarnessId) -> String {
        let name = match &self.status.state {
            _ if harness == self.status.original => Some("Full".to_owned()),
            State::Measured { result: Measurement::Ablate(ablation) } => ablation.name(harness),
            _ => None,
        };
        name.unwrap_or_else(|| "Variant".to_owned())
    }
}

/// The results of `lookups`, in order.
async fn all<T>(lookups: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(lookups).buffered(LOOKUPS_AT_ONCE).try_collect().await
}
