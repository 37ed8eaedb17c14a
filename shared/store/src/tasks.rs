//! A run's tasks.

use evolve_domain::id::{RunId, TaskId};
use evolve_domain::task::{Split, Splits, Task};

use crate::statement::{Statement, sql};
use crate::{Error, Result, Store};

pub(crate) fn insert(run: &RunId, tasks: &Splits<Vec<Task>>) -> impl Iterator<Item = Statement> {
    tasks.iter().flat_map(move |(split, tasks)| {
        tasks.iter().enumerate().map(move |(position, task)| {
            sql("INSERT INTO tasks VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING")
                .text(run)
                .text(task.id)
                .text(split.as_str())
                .integer(position)
                .json(task)
        })
    })
}

impl Store {
    pub async fn tasks(&self, run: &RunId, split: Split, most: usize) -> Result<Vec<Task>> {
        let tasks =
            sql("SELECT body FROM tasks WHERE run = $1 AND split = $2 ORDER BY position LIMIT $3");
        self.values(tasks.text(run).text(split.as_str()).integer(most)).await
    }

    pub async fn task(&self, run: &RunId, id: TaskId) -> Result<Task> {
        let task = sql("SELECT body FROM tasks WHERE run = $1 AND id = $2").text(run).text(id);
        self.value(task).await?.ok_or_else(|| Error::Missing(format!("task {id} in run `{run}`")))
    }
}
