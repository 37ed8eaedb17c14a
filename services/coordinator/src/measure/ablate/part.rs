//! Takes a patch or a file out of a harness, or puts it alone into the base.

use std::sync::Arc;

use evolve_domain::ablation::HarnessPart;
use evolve_domain::harness::Harness;
use evolve_domain::merge::merge;
use evolve_domain::message::Interruption;
use evolve_domain::parts::{changed_files, only_file, without_file};

use crate::session::Session;

pub struct Part {
    pub name: HarnessPart,
    base: Arc<Harness>,
    /// A patch's two sides. For a file, both are the base.
    before: Arc<Harness>,
    after: Arc<Harness>,
}

impl Part {
    pub async fn read(
        session: &Session,
        name: HarnessPart,
        base: &Arc<Harness>,
    ) -> Result<Self, Interruption> {
        let (before, after) = match name {
            HarnessPart::Patch { before, after, .. } => (before, after),
            HarnessPart::File { .. } => (base.id(), base.id()),
        };
        let (before, after) =
            (session.store.harness(before).await?, session.store.harness(after).await?);
        Ok(Self { name, base: Arc::clone(base), before, after })
    }

    /// `None` if it cannot be separated from the rest.
    pub fn taken_from(&self, harness: &Harness) -> Option<Harness> {
        match &self.name {
            HarnessPart::Patch { .. } => merge(&self.after, harness, &self.before),
            HarnessPart::File { path } => without_file(&self.base, harness, path),
        }
    }

    pub fn alone(&self, full: &Harness) -> Option<Harness> {
        match &self.name {
            HarnessPart::Patch { .. } => merge(&self.before, &self.base, &self.after),
            HarnessPart::File { path } => only_file(&self.base, full, path),
        }
    }

    /// Whether every file that it touches is as the base has it.
    pub fn is_gone_from(&self, harness: &Harness) -> bool {
        let touched = match &self.name {
            HarnessPart::Patch { .. } => changed_files(&self.before, &self.after),
            HarnessPart::File { path } => vec![path.clone()],
        };
        touched.iter().all(|path| harness.files().get(path) == self.base.files().get(path))
    }
}
