//! Which harness is patched next, and what becomes of a patch that passes.

use evolve_domain::id::HarnessId;
use evolve_domain::method::Stage;
use evolve_domain::run::Stop;

use super::archive::Archive;
use super::pool::Pool;
use super::step::{Kept, Step};
use crate::search::Run;

pub enum Lineage {
    /// Each patch builds on the best. These are all that have passed.
    Line(Vec<HarnessId>),
    Archive(Archive),
    Pool(Pool),
}

impl Lineage {
    pub fn new(run: &Run) -> Self {
        if run.settings().uses(Stage::Archive) {
            Self::Archive(Archive::new(run))
        } else if run.settings().uses(Stage::Pool) {
            Self::Pool(Pool::new(run))
        } else {
            Self::Line(Vec::new())
        }
    }

    pub fn parent(&mut self, run: &Run) -> HarnessId {
        match self {
            Self::Line(_) => run.best(),
            Self::Archive(archive) => archive.parent(),
            Self::Pool(pool) => pool.parent(),
        }
    }

    /// The rollouts that an edit takes beyond its gate, and those to keep for the epoch's end.
    pub fn reserves(&self, run: &Run) -> (usize, usize) {
        match self {
            Self::Pool(pool) => (pool.tasks(), 3 * run.validation_size()),
            // A validated harness is only ever replaced by another, so one more validation is kept.
            _ => (0, if run.best() == run.original() { 0 } else { run.validation_size() }),
        }
    }

    /// Nominates the best that it then knows of.
    pub async fn adopt(&mut self, step: &Step<'_>, mut kept: Vec<Kept>) -> Result<(), Stop> {
        kept.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        match self {
            Self::Archive(archive) => archive.adopt(step, kept).await,
            Self::Pool(pool) => pool.adopt(&step.run, kept).await,
            Self::Line(passed) => {
                for (at, patch) in kept.into_iter().enumerate() {
                    let landed = match at {
                        0 => Some(patch),
                        _ => step.merge(patch.candidate, step.run.best()).await?,
                    };
                    if let Some(Kept { candidate, .. }) = landed {
                        passed.push(candidate.harness);
                        step.run.nominate(candidate.harness);
                    }
                }
                Ok(())
            }
        }
    }

    /// Those that validation is to choose among at the end of an epoch.
    pub async fn finalists(&self, run: &Run) -> Vec<HarnessId> {
        match self {
            Self::Line(passed) => passed.clone(),
            Self::Archive(archive) => archive.harnesses(),
            Self::Pool(pool) => pool.finalists(run).await,
        }
    }
}
