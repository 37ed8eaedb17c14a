//! Sends a task to the sibling harness that did best on the train tasks most like it.

use std::sync::Arc;

use evolve_domain::Problem;
use evolve_domain::agent_files::Example;
use evolve_domain::harness::Harness;
use evolve_domain::message::Errand;
use evolve_domain::router::Router;
use evolve_domain::score::Fraction;

use crate::built_in::as_written;
use crate::built_in::memory::Memory;

const NEIGHBOURS: usize = 5;

pub struct Routing {
    pub siblings: Vec<Arc<Harness>>,
    tasks: Memory,
    /// For each of those tasks, each sibling's score.
    scores: Vec<Vec<Fraction>>,
}

impl Routing {
    pub fn load(harness: &Harness) -> Result<Option<Self>, Problem> {
        let Some(Router { siblings, routes }) = Router::read(harness)? else { return Ok(None) };
        let (tasks, scores) = routes
            .into_iter()
            .map(|it| {
                (Example { input: it.input, output: String::new(), unit: it.unit }, it.scores)
            })
            .unzip();
        let siblings = siblings.into_iter().map(Arc::new).collect();
        Ok(Some(Self { siblings, tasks: Memory::new(tasks), scores }))
    }

    /// A tie goes to the earlier sibling, and the first is the best over all.
    pub fn choose(&self, errand: &Errand) -> usize {
        let input = as_written(errand);
        let ranked = self.tasks.ranked(&input, errand.unit);
        let near: Vec<_> =
            ranked.filter(|(_, likeness)| *likeness > 0.0).take(NEIGHBOURS).collect();
        let total = |sibling: usize| -> f64 {
            near.iter().map(|&(task, _)| self.scores[task][sibling].get()).sum()
        };
        (0..self.siblings.len()).rev().max_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0)
    }
}
