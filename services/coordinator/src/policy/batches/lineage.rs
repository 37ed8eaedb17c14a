//! Which harness is patched next, and what becomes of a patch that passes.

use evolve_domain::candidate::Candidate;
use evolve_domain::id::HarnessId;
use evolve_domain::method::{Bar, Stage};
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

    /// The rollouts that an edit takes beyond its gate, and those that must be left beside all
    /// edits, in an epoch that began with `start`.
    pub fn reserves(&self, run: &Run, start: HarnessId) -> (usize, usize) {
        let validations = match Bar::of(run.settings()) {
            // The best sibling, the router and the original.
            Bar::Open => 3,
            // The gate validates every harness but the first.
            Bar::BothSplits | Bar::FewerCalls => usize::from(run.best() == run.original()),
            // A validated harness is only ever replaced by another.
            _ => usize::from(start != run.original()),
        };
        let (an_edit, root) = if let Self::Pool(pool) = self { pool.costs() } else { (0, 0) };
        (an_edit, root + validations * run.validation_size())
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
                        _ => {
                            let summary =
                                format!("Merge {}", step.run.name(patch.candidate.harness));
                            step.merge(Candidate { summary, ..patch.candidate }, step.run.best())
                                .await?
                        }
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
