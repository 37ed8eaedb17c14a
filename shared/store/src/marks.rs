//! How a run's tasks went, looked up by their positions in a split.
//!
//! Each query starts from few rows, and `CROSS JOIN` holds SQLite to that order of tables.

use std::ops::RangeInclusive;

use evolve_domain::id::{RolloutKey, RunId};
use evolve_domain::rollout::{Rollout, RolloutRecord};
use evolve_domain::score::Fraction;
use evolve_domain::task::{Split, Task};
use serde::Deserialize;

use crate::statement::{count, id, json, sql};
use crate::{Result, Store, records};

/// A scored rollout without its trajectory.
#[derive(Clone, Debug)]
pub struct Mark {
    pub position: u32,
    pub key: RolloutKey,
    pub rollout: Rollout,
    pub score: Fraction,
}

/// All that a mark needs of a stored score.
#[derive(Deserialize)]
struct Scored {
    score: Score,
}

#[derive(Deserialize)]
struct Score {
    value: Fraction,
}

impl Store {
    /// In the order of the tasks.
    pub async fn marks(
        &self,
        run: &RunId,
        split: Split,
        positions: RangeInclusive<u32>,
    ) -> Result<Vec<Mark>> {
        let select = sql("SELECT tasks.position, used.id, trajectories.rollout, scores.body \
             FROM tasks CROSS JOIN trajectories CROSS JOIN run_rollouts used CROSS JOIN scores \
             WHERE tasks.run = $1 AND tasks.split = $2 AND tasks.position BETWEEN $3 AND $4 \
             AND trajectories.task = tasks.id AND used.run = $1 AND used.id = trajectories.id \
             AND scores.id = used.score");
        let select = select.text(run).text(split.as_str());
        let rows = self.rows(select.integer(*positions.start()).integer(*positions.end())).await?;
        let mark = |row| {
            Ok(Mark {
                position: count(row, 0)? as u32,
                key: id(row, 1)?,
                rollout: json(row, 2)?,
                score: json::<Scored>(row, 3)?.score.value,
            })
        };
        let mut marks = rows.iter().map(mark).collect::<Result<Vec<_>>>()?;
        marks.sort_by_key(|mark| (mark.position, mark.rollout.repeat, mark.key));
        Ok(marks)
    }

    /// The tasks that the run has a rollout of, with their positions.
    pub async fn tasks_run(
        &self,
        run: &RunId,
        split: Split,
        from: u32,
        most: u32,
    ) -> Result<Vec<(u32, Task)>> {
        let select = sql(
            "SELECT position, body FROM tasks WHERE run = $1 AND split = $2 AND position >= $3 \
             AND EXISTS (SELECT 1 FROM trajectories CROSS JOIN run_rollouts used \
                 WHERE trajectories.task = tasks.id AND used.run = $1 AND used.id = trajectories.id) \
             ORDER BY position LIMIT $4",
        );
        let rows = self.rows(select.text(run).text(split.as_str()).integer(from).integer(most));
        rows.await?.iter().map(|row| Ok((count(row, 0)? as u32, json(row, 1)?))).collect()
    }

    /// One scored rollout, with its task's position.
    pub async fn rollout_record(
        &self,
        run: &RunId,
        key: RolloutKey,
    ) -> Result<Option<(u32, RolloutRecord)>> {
        let select = sql(
            "SELECT used.id, trajectories.rollout, tasks.split, tasks.body, trajectories.body, \
                 scores.body, tasks.position \
             FROM run_rollouts used CROSS JOIN trajectories CROSS JOIN scores CROSS JOIN tasks \
             WHERE used.run = $1 AND used.id = $2 AND trajectories.id = used.id \
             AND scores.id = used.score AND tasks.run = $1 AND tasks.id = trajectories.task",
        );
        let row = self.row(select.text(run).text(key)).await?;
        row.map(|row| Ok((count(&row, 6)? as u32, records::record(&row)?))).transpose()
    }
}
