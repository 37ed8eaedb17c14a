//! The causes of failure that the search met, and what became of each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use evolve_domain::grounds::{Cause, Grounds};
use evolve_domain::text::fold;
use evolve_store::Result;
use evolve_views::{Cluster, ClusterState, Fate, Page, PatchName};

use super::{RunView, all};

const CASES_A_CLUSTER: usize = 2;

/// One cause, over all the proposals that were shown it.
pub(super) struct History<'a> {
    latest: &'a Cause,
    /// How many patches had been decided when it was last seen.
    last_seen: usize,
    patches: Vec<PatchName>,
}

impl History<'_> {
    fn state(&self) -> ClusterState {
        match self.patches.iter().rfind(|patch| patch.fate == Fate::Kept) {
            None => ClusterState::Unsolved,
            Some(kept) if self.last_seen >= kept.number => ClusterState::Recurring,
            Some(_) => ClusterState::Patched,
        }
    }
}

impl RunView {
    pub async fn clusters(&self, cursor: u32, limit: u32) -> Result<Page<Cluster>> {
        let grounds = self.store.grounds(&self.status.run).await?;
        let Page { items, next } = Page::of(self.histories(&grounds), cursor, limit);
        Ok(Page { items: self.illustrate(&items).await?, next })
    }

    /// The unsolved first, and among those the largest.
    pub(super) fn histories<'a>(&self, all: &'a [Grounds]) -> Vec<History<'a>> {
        let mut by_cause = BTreeMap::new();
        for grounds in all {
            for latest in &grounds.causes {
                let history = History { latest, last_seen: grounds.patches, patches: Vec::new() };
                by_cause.insert(fold(&latest.cause), history);
            }
        }
        for (patch, attempt) in self.patches.iter().zip(&self.status.findings.attempts) {
            for cause in Grounds::of(&attempt.candidate, all).into_iter().flat_map(Grounds::targets)
            {
                let name = PatchName { number: patch.number, fate: patch.fate };
                by_cause.entry(fold(&cause.cause)).and_modify(|it| it.patches.push(name));
            }
        }
        let mut histories: Vec<_> = by_cause.into_values().collect();
        histories.sort_by_key(|history| (history.state(), Reverse(history.latest.size)));
        histories
    }

    pub(super) async fn illustrate(&self, histories: &[History<'_>]) -> Result<Vec<Cluster>> {
        let on_trunk = self.patches.iter().filter(|patch| patch.depth == 0);
        let trunk: &Vec<_> = &on_trunk.map(|patch| patch.harness).collect();
        let clusters = histories.iter().map(|history| async move {
            Ok(Cluster {
                state: history.state(),
                target: self.target(history.latest, CASES_A_CLUSTER, trunk).await?,
                patches: history.patches.clone(),
            })
        });
        all(clusters.collect()).await
    }
}
