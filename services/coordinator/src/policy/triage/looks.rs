//! Tells a failure that a patch brought on from one that was there before, by how it looks.

use std::collections::{BTreeMap, BTreeSet};

use evolve_domain::id::Digest;

use super::ledger::signature;
use crate::search::Sighting;

/// With fewer, traces say too little for a familiar look to clear a patch.
const FEWEST_TELLING_SIGNATURES: usize = 4;
/// The chance that harm has a look of its own, once some has, and until then.
const SHOWS_IF_SEEN: f64 = 0.9;
const SHOWS_IF_UNSEEN: f64 = 0.3;

#[derive(Clone)]
pub struct Looks {
    familiar: BTreeSet<Digest>,
    /// The chance that the parent's next failure has a new signature, by Good and Turing's estimate.
    novelty: f64,
}

impl Looks {
    /// From the tasks that have shown each signature.
    pub fn of(signed: &BTreeMap<Digest, BTreeSet<usize>>) -> Self {
        let lone = signed.values().filter(|tasks| tasks.len() == 1).count();
        let all: usize = signed.values().map(BTreeSet::len).sum();
        Self {
            familiar: signed.keys().copied().collect(),
            novelty: (lone + 1) as f64 / (all + 1) as f64,
        }
    }

    /// Whether two tasks have failed in one way that is new.
    pub fn has_new_cause(&self, runs: &[(usize, Sighting)]) -> bool {
        let mut first_task = BTreeMap::new();
        runs.iter().any(|(task, sighting)| {
            let new = signature(sighting).filter(|signature| !self.familiar.contains(signature));
            new.is_some_and(|signature| *first_task.entry(signature).or_insert(task) != task)
        })
    }

    /// How much likelier a task's failures look as they do if the patch broke it than if not.
    pub fn oddity<'a>(&self, runs: impl Iterator<Item = &'a Sighting>, harm_shows: bool) -> f64 {
        let signatures: Vec<_> = runs.filter_map(signature).collect();
        let is_telling = self.familiar.len() >= FEWEST_TELLING_SIGNATURES;
        let loud = if harm_shows { SHOWS_IF_SEEN } else { SHOWS_IF_UNSEEN };
        let unremarkable = if is_telling { 1.0 - loud } else { 1.0 };
        if signatures.iter().any(|signature| !self.familiar.contains(signature)) {
            1.0 - loud + loud / self.novelty
        } else if signatures.is_empty() {
            1.0
        } else {
            unremarkable
        }
    }
}
