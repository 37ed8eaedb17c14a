//! The stage `archive`: every accepted harness may be a parent, and lineages are merged.

use std::iter::successors;

use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;

use super::step::{Kept, Step};
use crate::search::Run;

pub struct Archive {
    /// The root first.
    nodes: Vec<Node>,
    turns: usize,
}

struct Node {
    harness: HarnessId,
    parent: Option<usize>,
    /// The sum of the gains along its lineage. Scores on different batches cannot be compared.
    gain: f64,
    tries: usize,
    /// Whether its lineage has been offered to the leader's.
    is_merged: bool,
}

impl Archive {
    pub fn new(run: &Run) -> Self {
        let root = Node { harness: run.best(), parent: None, gain: 0.0, tries: 0, is_merged: true };
        Self { nodes: vec![root], turns: 0 }
    }

    pub fn harnesses(&self) -> Vec<HarnessId> {
        self.nodes.iter().map(|node| node.harness).collect()
    }

    /// The leader, and on every other turn the least tried of the rest.
    pub fn parent(&mut self) -> HarnessId {
        self.turns += 1;
        let leader = self.leader();
        let rest = (0..self.nodes.len()).rev().filter(|&at| at != leader);
        let other =
            rest.min_by_key(|&at| self.nodes[at].tries).filter(|_| self.turns.is_multiple_of(2));
        let node = &mut self.nodes[other.unwrap_or(leader)];
        node.tries += 1;
        node.harness
    }

    pub async fn adopt(&mut self, step: &Step<'_>, kept: Vec<Kept>) -> Result<(), Stop> {
        kept.into_iter().for_each(|patch| self.add(&step.run, patch, false));
        let leader = self.leader();
        let trunk: Vec<_> = self.ancestry(leader).collect();
        let branches = (0..self.nodes.len()).filter(|at| !trunk.contains(at));
        let unmerged = branches.filter(|&at| !self.nodes[at].is_merged);
        let Some(tip) = self.best_of(unmerged) else { return Ok(()) };
        let branch: Vec<_> = self.ancestry(tip).take_while(|at| !trunk.contains(at)).collect();
        let fork = self.ancestry(tip).nth(branch.len()).expect("all descend from the root");
        branch.into_iter().for_each(|at| self.nodes[at].is_merged = true);

        let [fork, tip, leader] = [fork, tip, leader].map(|at| self.nodes[at].harness);
        if let Some(merged) = step.merge(step.run.lineage_as_patch(fork, tip), leader).await? {
            self.add(&step.run, merged, true);
        }
        Ok(())
    }

    fn add(&mut self, run: &Run, Kept { candidate, gain }: Kept, is_merged: bool) {
        let parent = self.nodes.iter().position(|node| node.harness == candidate.parents[0]);
        let gain = gain + parent.map_or(0.0, |at| self.nodes[at].gain);
        self.nodes.push(Node { harness: candidate.harness, parent, gain, tries: 0, is_merged });
        run.nominate(self.nodes[self.leader()].harness);
    }

    fn leader(&self) -> usize {
        self.best_of(0..self.nodes.len()).unwrap_or(0)
    }

    fn best_of(&self, nodes: impl Iterator<Item = usize>) -> Option<usize> {
        nodes.max_by(|&a, &b| self.nodes[a].gain.total_cmp(&self.nodes[b].gain))
    }

    fn ancestry(&self, node: usize) -> impl Iterator<Item = usize> {
        successors(Some(node), |&at| self.nodes[at].parent)
    }
}
