//! Commits in batches: all the writes that arrive during one commit share the next.

use std::collections::HashMap;
use std::sync::Arc;

use sqlx::AnyPool;
use tokio::sync::{mpsc, oneshot};

use crate::ballast::Ballast;
use crate::connect::is_sqlite;
use crate::merging::merge;
use crate::statement::{Statement, patiently, sql};
use crate::{Error, Lease, Result};

const LARGEST_BATCH: usize = 512;
/// Long work is cut into commits of about this many rows, so that leases are renewed between them.
pub(crate) const ROWS_A_COMMIT: usize = 1_000;

struct Write {
    lease: Option<Lease>,
    statements: Vec<Statement>,
    done: oneshot::Sender<Result<()>>,
}

#[derive(Clone)]
pub(crate) struct Writer {
    queue: mpsc::UnboundedSender<Write>,
    pool: AnyPool,
}

impl Writer {
    pub fn start(pool: AnyPool, ballast: Option<Arc<Ballast>>) -> Self {
        // Each sender waits for its commit, which bounds the queue.
        let (queue, mut writes) = mpsc::unbounded_channel::<Write>();
        let writer = Self { queue, pool: pool.clone() };
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while writes.recv_many(&mut batch, LARGEST_BATCH).await > 0 {
                let mut held = patiently(|| commit(&pool, &batch)).await;
                if matches!(held, Err(Error::DiskFull))
                    && ballast.as_deref().is_some_and(Ballast::shed)
                {
                    held = commit(&pool, &batch).await;
                }
                for (index, write) in batch.drain(..).enumerate() {
                    let held = held.as_ref().map(|held| held[index]).map_err(Error::clone);
                    let _ = write
                        .done
                        .send(held.and_then(|held| held.then_some(()).ok_or(Error::Fenced)));
                }
            }
        });
        writer
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// Commits `statements` together.
    pub async fn write(&self, statements: Vec<Statement>) -> Result<()> {
        self.send(None, statements).await
    }

    /// The same, unless another coordinator has taken the run.
    pub async fn write_as(&self, lease: &Lease, statements: Vec<Statement>) -> Result<()> {
        self.send(Some(lease.clone()), statements).await
    }

    async fn send(&self, lease: Option<Lease>, statements: Vec<Statement>) -> Result<()> {
        let (done, committed) = oneshot::channel();
        let _ = self.queue.send(Write { lease, statements, done });
        committed.await.unwrap_or_else(|_| Err(Error::stopping()))
    }
}

/// Says of each write whether its lease held.
async fn commit(pool: &AnyPool, batch: &[Write]) -> Result<Vec<bool>> {
    let mut transaction = pool.begin_with(opening(pool, batch)).await?;
    let mut leases = HashMap::new();
    for lease in batch.iter().filter_map(|write| write.lease.as_ref()) {
        if !leases.contains_key(lease) {
            // The update locks the row, so a takeover waits for this commit and then sees it.
            let lock = sql("UPDATE runs SET fence = fence WHERE id = $1 AND fence = $2")
                .text(&lease.run)
                .integer(lease.fence);
            let locked = lock.query().execute(&mut *transaction).await?;
            leases.insert(lease, locked.rows_affected() == 1);
        }
    }
    let holds = |write: &Write| write.lease.as_ref().is_none_or(|lease| leases[lease]);
    let held = batch.iter().filter(|write| holds(write));
    for query in merge(held.map(|write| &write.statements[..]).collect::<Vec<_>>()) {
        query.execute(&mut *transaction).await?;
    }
    transaction.commit().await?;
    Ok(batch.iter().map(holds).collect())
}

/// A commit that SQLite has not flushed outlives the process. A power cut can take only the last
/// such commits, and ends the process that relied on them. Postgres could lose its own under a
/// coordinator that goes on, so it flushes all.
fn opening(pool: &AnyPool, batch: &[Write]) -> &'static str {
    let mut statements = batch.iter().flat_map(|write| &write.statements);
    match (is_sqlite(pool), statements.any(|statement| statement.is_flushed)) {
        (true, true) => "PRAGMA synchronous = FULL; BEGIN",
        (true, false) => "PRAGMA synchronous = NORMAL; BEGIN",
        (false, _) => "BEGIN",
    }
}
