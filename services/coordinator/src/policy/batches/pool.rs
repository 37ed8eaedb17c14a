//! The stage `pool`: siblings are kept for the tasks that they add, and a router picks among them.

use std::collections::VecDeque;

use evolve_domain::id::HarnessId;
use evolve_domain::run::Stop;
use evolve_domain::score::{Fraction, mean};

use super::step::Kept;
use crate::search::{Run, TrainTask};

/// Every sibling runs them all.
const MOST_TASKS: usize = 100;
const MOST_PARENTS: usize = 4;
const MOST_ROUTED: usize = 8;

pub struct Pool {
    root: HarnessId,
    tasks: Vec<TrainTask>,
    /// Each with its score on each of those. The root comes first.
    siblings: Vec<(HarnessId, Vec<Fraction>)>,
    /// Where the children of this round's parents begin.
    children: usize,
    parents: VecDeque<HarnessId>,
}

impl Pool {
    pub fn new(run: &Run) -> Self {
        let mut tasks = run.shuffled_train();
        tasks.truncate(MOST_TASKS);
        Self {
            root: run.best(),
            tasks,
            siblings: Vec::new(),
            children: 1,
            parents: VecDeque::new(),
        }
    }

    /// The rollouts that a new sibling takes, and those that the root has yet to take.
    pub fn costs(&self) -> (usize, usize) {
        (self.tasks.len(), if self.siblings.is_empty() { self.tasks.len() } else { 0 })
    }

    /// A round's parents are those of the last round's children that cover most.
    pub fn parent(&mut self) -> HarnessId {
        if self.parents.is_empty() {
            let first = if self.children < self.siblings.len() { self.children } else { 0 };
            self.parents = self.cover(first, MOST_PARENTS).iter().map(|it| it.0).collect();
            self.children = self.siblings.len().max(1);
        }
        self.parents.pop_front().unwrap_or(self.root)
    }

    pub async fn adopt(&mut self, run: &Run, kept: Vec<Kept>) -> Result<(), Stop> {
        let root = (self.siblings.is_empty() && !kept.is_empty()).then_some(self.root);
        for harness in root.into_iter().chain(kept.iter().map(|it| it.candidate.harness)) {
            let scores = run.evaluate(harness, &self.tasks, 0).await?.scores();
            let percent = 100.0 * mean(scores.iter().map(|score| score.get()));
            run.log(format!(
                "In the pool, {} scores {percent:.1}% on {} train tasks",
                run.name(harness),
                scores.len()
            ));
            self.siblings.push((harness, scores));
            run.nominate(self.cover(0, 1)[0].0);
        }
        Ok(())
    }

    /// The best sibling, and the router if any other adds to it.
    pub async fn finalists(&self, run: &Run) -> Vec<HarnessId> {
        let cover = self.cover(0, MOST_ROUTED);
        let mut finalists: Vec<_> = cover.iter().take(1).map(|it| it.0).collect();
        if cover.len() > 1 {
            finalists.extend(run.route(&cover, &self.tasks).await.unwrap_or_default());
        }
        finalists
    }

    /// From the siblings at `first` and after, each time the one that adds most to the best score
    /// that any of the chosen has on each task. A tie goes to the older.
    fn cover(&self, first: usize, most: usize) -> Vec<(HarnessId, &[Fraction])> {
        let (mut chosen, mut covered) = (Vec::new(), vec![0.0; self.tasks.len()]);
        while chosen.len() < most {
            let adds = |scores: &[Fraction]| -> f64 {
                scores.iter().zip(&covered).map(|(own, best)| (own.get() - best).max(0.0)).sum()
            };
            let all = self.siblings.iter().skip(first).rev();
            let next = all.max_by(|(_, a), (_, b)| adds(a).total_cmp(&adds(b)));
            let Some((harness, scores)) = next.filter(|it| chosen.is_empty() || adds(&it.1) > 0.0)
            else {
                break;
            };
            covered.iter_mut().zip(scores).for_each(|(best, own)| *best = own.get().max(*best));
            chosen.push((*harness, &scores[..]));
        }
        chosen
    }
}
