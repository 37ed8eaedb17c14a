//! A page of tasks against the candidates that ran them.

use std::collections::HashMap;

use evolve_domain::id::HarnessId;
use evolve_domain::rollout::Purpose;
use evolve_domain::score::mean;
use evolve_domain::task::Split;
use evolve_store::{Mark, Result};
use evolve_views::{Cell, Column, Excerpt, Grid, Page, Row, TaskBrief};

use super::RunView;

impl RunView {
    pub async fn grid(&self, split: Option<Split>, cursor: u32, limit: u32) -> Result<Grid> {
        let measured = self.status.goal.sample().map(|sample| sample.split);
        let split = split.or(measured).unwrap_or(Split::Train);
        let is_sealed = self.is_sealed(split);
        let most = if is_sealed { 0 } else { limit + 1 };
        let fetched = self.store.tasks_run(&self.status.run, split, cursor, most).await?;
        let tasks = Page::ahead(fetched.into_iter().map(|task| (task.0, task)), limit);
        let last = tasks.items.last().map_or(cursor, |(position, _)| *position);
        let marks = self.marks(split, cursor..=last).await?;

        let mut cells: HashMap<_, Vec<&Mark>> = HashMap::new();
        for mark in marks.iter().filter(|mark| mark.rollout.purpose != Purpose::Reference) {
            let column = (mark.rollout.harness, mark.rollout.model.as_deref());
            cells.entry((mark.position, column)).or_default().push(mark);
        }
        let mut harnesses: Vec<_> = cells.keys().map(|&(_, column)| column).collect();
        harnesses.sort();
        harnesses.dedup();
        harnesses.sort_by_cached_key(|&(harness, model)| (model, self.rank(harness)));

        let rows = tasks.map(|(position, task)| Row {
            task: TaskBrief::new(&task, split, Excerpt::short),
            cells: harnesses.iter().map(|&it| self.cell(cells.get(&(position, it))?)).collect(),
        });
        let columns =
            harnesses.iter().map(|&(harness, model)| self.column(harness, model)).collect();
        Ok(Grid { split, is_sealed, columns, rows })
    }

    /// The original, then the patches in order, then any that are still being tried.
    pub(super) fn rank(&self, harness: HarnessId) -> usize {
        match self.maker(harness) {
            Some(patch) => patch.number,
            None if harness == self.status.original => 0,
            None => usize::MAX,
        }
    }

    fn column(&self, harness: HarnessId, model: Option<&str>) -> Column {
        let patch = self.maker(harness);
        Column {
            name: self.name_on(harness, model),
            patch: patch.map(|patch| patch.number),
            fate: patch.map(|patch| patch.fate),
        }
    }

    fn cell(&self, marks: &[&Mark]) -> Option<Cell> {
        Some(Cell {
            runs: marks.len(),
            passes: marks.iter().filter(|mark| self.passes(mark.score)).count(),
            mean: mean(marks.iter().map(|mark| mark.score.get())),
            worst: marks.iter().min_by(|a, b| a.score.get().total_cmp(&b.score.get()))?.key,
        })
    }
}
