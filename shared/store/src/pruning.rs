//! Deleting a run. Openings of the test stay, and so does whatever another run has used.

use evolve_domain::id::{RolloutKey, RunId};

use crate::connect::is_sqlite;
use crate::statement::{Statement, id, sql};
use crate::writer::ROWS_A_COMMIT;
use crate::{Result, Store};

/// Each deletes some of a run's rows.
const BY_RUN: [&str; 9] = [
    "DELETE FROM calls WHERE run = $1 AND ticket IN (SELECT ticket FROM calls WHERE run = $1 LIMIT 5000) RETURNING run",
    "DELETE FROM tasks WHERE run = $1 AND id IN (SELECT id FROM tasks WHERE run = $1 LIMIT 5000) RETURNING run",
    "DELETE FROM journal WHERE run = $1 RETURNING run",
    "DELETE FROM results WHERE run = $1 RETURNING run",
    "DELETE FROM parcels WHERE run = $1 RETURNING run",
    "DELETE FROM blobs WHERE run = $1 RETURNING run",
    "DELETE FROM final_tests WHERE run = $1 RETURNING run",
    "DELETE FROM grounds WHERE run = $1 RETURNING run",
    "DELETE FROM reviews WHERE run = $1 RETURNING run",
];

pub(crate) fn lock() -> Statement {
    sql("UPDATE pruning_lock SET turns = turns + 1")
}

impl Store {
    /// The runs that began before a time in seconds since 1970, and are not running.
    pub async fn idle_runs(&self, before: u64) -> Result<Vec<evolve_domain::run::Status>> {
        let select = sql(
            "SELECT status FROM runs WHERE running = 0 AND created_ms < $1 ORDER BY created_ms",
        );
        self.values(select.integer(before.saturating_mul(1_000))).await
    }

    /// The run must have ended. Its own row goes last, so a deletion that is cut short can be repeated.
    pub async fn delete_run(&self, run: &RunId) -> Result<()> {
        loop {
            let some = sql("SELECT id FROM run_rollouts WHERE run = $1 LIMIT $2")
                .text(run)
                .integer(ROWS_A_COMMIT / 3);
            let keys = self
                .rows(some)
                .await?
                .iter()
                .map(|row| id(row, 0))
                .collect::<Result<Vec<RolloutKey>>>()?;
            if keys.is_empty() {
                break;
            }
            let delete = |key: &RolloutKey| {
                [
                    sql("DELETE FROM run_rollouts WHERE id = $1 AND run = $2").text(key).text(run),
                    sql("DELETE FROM scores WHERE trajectory = $1 AND NOT EXISTS (SELECT 1 FROM run_rollouts WHERE id = $1)").text(key),
                    sql("DELETE FROM trajectories WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM run_rollouts WHERE id = $1)").text(key),
                ]
            };
            self.writer
                .write([lock()].into_iter().chain(keys.iter().flat_map(delete)).collect())
                .await?;
        }
        for statement in BY_RUN {
            while !self.rows(sql(statement).text(run)).await?.is_empty() {}
        }
        self.writer.write(vec![sql("DELETE FROM runs WHERE id = $1").text(run)]).await
    }

    /// Gives the freed space back to the system. Postgres sees to that by itself.
    pub async fn shrink(&self) -> Result<()> {
        if is_sqlite(&self.pool) {
            sql("VACUUM").query().execute(&self.pool).await?;
        }
        Ok(())
    }
}
