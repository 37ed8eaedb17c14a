//! Lists of runs.

use evolve_domain::id::RunId;
use evolve_domain::run::Status;

use crate::statement::{count, json, sql};
use crate::{Result, Store};

/// A place in the list of runs. It holds though runs are added or deleted.
#[derive(Clone, Debug)]
pub struct RunCursor {
    pub created_ms: u64,
    pub run: RunId,
}

impl Store {
    /// The newest first, and `from` among them.
    pub async fn statuses_from(
        &self,
        from: Option<&RunCursor>,
        most: u32,
    ) -> Result<Vec<(RunCursor, Status)>> {
        let select = sql("SELECT created_ms, status FROM runs \
                          WHERE created_ms < $1 OR created_ms = $1 AND id <= $2 \
                          ORDER BY created_ms DESC, id DESC LIMIT $3")
        .integer(from.map_or(u64::MAX, |from| from.created_ms))
        .text(from.map(|from| from.run.to_string()).unwrap_or_default())
        .integer(most);
        let listed = |row| {
            let status: Status = json(row, 1)?;
            Ok((RunCursor { created_ms: count(row, 0)?, run: status.run.clone() }, status))
        };
        self.rows(select).await?.iter().map(listed).collect()
    }

    pub async fn running(&self) -> Result<Vec<Status>> {
        self.values(sql("SELECT status FROM runs WHERE running = 1 ORDER BY created_ms")).await
    }
}
