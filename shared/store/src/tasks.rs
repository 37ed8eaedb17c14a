//! A run's tasks.

use evolve_domain::id::{RunId, TaskId};
use evolve_domain::task::{Split, Splits, Task};

use crate::statement::{Statement, json, sql};
use crate::{Error, Result, Store};

/// In the order of the index, so that a commit touches few of its pages.
pub(crate) fn insert(run: &RunId, tasks: &Splits<Vec<Task>>) -> impl Iterator<Item = Statement> {
    let mut rows = Vec::new();
    for (split, tasks) in tasks.iter() {
        rows.extend(tasks.iter().enumerate().map(|(position, task)| (split, position, task)));
    }
    rows.sort_by_key(|(_, _, task)| task.id);
    rows.into_iter().map(move |(split, position, task)| {
        sql("INSERT INTO tasks VALUES {rows} ON CONFLICT DO NOTHING")
            .text(run)
            .text(task.id)
            .text(split.as_str())
            .integer(position)
            .json(task)
    })
}

impl Store {
    pub async fn tasks(&self, run: &RunId, split: Split, most: usize) -> Result<Vec<Task>> {
        let tasks =
            sql("SELECT body FROM tasks WHERE run = $1 AND split = $2 ORDER BY position LIMIT $3");
        self.values(tasks.text(run).text(split.as_str()).integer(most)).await
    }

    pub async fn task(&self, run: &RunId, id: TaskId) -> Result<Task> {
        let select =
            sql("SELECT column1, (SELECT body FROM tasks WHERE run = column2 AND id = column3) \
                          FROM (VALUES {rows}) AS wanted");
        let task: Option<Task> = json(&self.lookups.row(select.text(run).text(id)).await?, 1)?;
        task.ok_or_else(|| Error::Missing(format!("task {id} in run `{run}`")))
    }
}
