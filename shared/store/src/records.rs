//! Which rollouts a run has used.

use evolve_domain::id::{JobKey, RolloutKey, RunId};
use evolve_domain::message::Scored;
use evolve_domain::rollout::RolloutRecord;
use sqlx::any::AnyRow;

use crate::statement::{count, id, json, sql};
use crate::writer::ROWS_A_COMMIT;
use crate::{Result, Store, pruning};

const BYTES_A_PAGE: u64 = 32 << 20;

pub(crate) fn record(row: &AnyRow) -> Result<RolloutRecord> {
    Ok(RolloutRecord {
        key: id(row, 0)?,
        rollout: json(row, 1)?,
        split: id(row, 2)?,
        task: json(row, 3)?,
        trajectory: json(row, 4)?,
        score: json::<Scored>(row, 5)?.score,
    })
}

impl Store {
    /// Each comes with the address of its score. Once this returns, no pruning takes them away.
    pub async fn note_rollouts(
        &self,
        run: &RunId,
        rollouts: &[(RolloutKey, JobKey)],
    ) -> Result<()> {
        let insert = |(rollout, score): &(RolloutKey, JobKey)| {
            sql("INSERT INTO run_rollouts VALUES {rows} ON CONFLICT DO NOTHING")
                .text(run)
                .text(rollout)
                .text(score)
        };
        // In the order of the index, so that a commit touches few of its pages.
        let mut rollouts = rollouts.to_vec();
        rollouts.sort_unstable();
        for some in rollouts.chunks(ROWS_A_COMMIT) {
            self.writer
                .write([pruning::lock()].into_iter().chain(some.iter().map(insert)).collect())
                .await?;
        }
        Ok(())
    }

    /// Those that are scored, in the order of their keys.
    pub async fn rollout_records(
        &self,
        run: &RunId,
        after: Option<RolloutKey>,
        with_test: bool,
        most: u32,
    ) -> Result<Vec<RolloutRecord>> {
        let after = after.map(|key| key.to_string()).unwrap_or_default();
        let sizes = sql(
            "SELECT CAST(octet_length(trajectories.body) + octet_length(tasks.body) AS BIGINT) FROM run_rollouts used \
 JOIN trajectories ON trajectories.id = used.id JOIN tasks ON tasks.run = used.run AND tasks.id = trajectories.task \
 WHERE used.run = $1 AND used.id > $2 ORDER BY used.id LIMIT $3",
        );
        let sizes = self.rows(sizes.text(run).text(&after).integer(most)).await?;
        let largest = sizes.iter().filter_map(|row| count(row, 0).ok()).max().unwrap_or(0);
        let most = (BYTES_A_PAGE / largest.max(1)).clamp(1, most.into());
        let select = sql(
            "SELECT used.id, trajectories.rollout, tasks.split, tasks.body, trajectories.body, scores.body \
            FROM run_rollouts used \
            JOIN trajectories ON trajectories.id = used.id \
            JOIN scores ON scores.id = used.score \
            JOIN tasks ON tasks.run = used.run AND tasks.id = trajectories.task \
            WHERE used.run = $1 AND used.id > $2 AND (tasks.split <> 'test' OR $3 = 1) \
            ORDER BY used.id LIMIT $4",
        );

        let rows = self.rows(select.text(run).text(after).integer(with_test).integer(most)).await?;
        rows.iter().map(record).collect()
    }

    /// Voids rollouts whose fault lay outside the harness, so that no later run is answered from them.
    pub async fn forget_rollouts(&self, payer: &RunId, rollouts: &[RolloutKey]) -> Result<()> {
        let delete = |key: &RolloutKey| {
            ["DELETE FROM scores WHERE trajectory IN (SELECT id FROM trajectories WHERE id = $1 AND payer = $2)", "DELETE FROM trajectories WHERE id = $1 AND payer = $2"]
.map(|statement| sql(statement).text(key).text(payer))
        };
        self.writer.write(rollouts.iter().flat_map(delete).collect()).await
    }
}
