//! Reads single rows in batches: all that are asked for during one query share the next.

use sqlx::AnyPool;
use sqlx::any::AnyRow;
use tokio::sync::{mpsc, oneshot};

use crate::merging::merge;
use crate::statement::{Statement, count, patiently};
use crate::{Error, Result};

const LARGEST_BATCH: usize = 256;

type Lookup = (Statement, oneshot::Sender<Result<AnyRow>>);

#[derive(Clone)]
pub(crate) struct Lookups(mpsc::UnboundedSender<Lookup>);

impl Lookups {
    pub fn start(pool: AnyPool) -> Self {
        // Each sender waits for its row, which bounds the queue.
        let (sender, mut lookups) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while lookups.recv_many(&mut batch, LARGEST_BATCH).await > 0 {
                answer(&pool, std::mem::take(&mut batch)).await;
            }
        });
        Self(sender)
    }

    /// `select` gives one row for each of its `{rows}`, and starts it with `column1`, by which the
    /// row finds its way back. The arguments are `column2` and on.
    pub async fn row(&self, select: Statement) -> Result<AnyRow> {
        let (found, row) = oneshot::channel();
        let _ = self.0.send((select, found));
        row.await.unwrap_or_else(|_| Err(Error::stopping()))
    }
}

async fn answer(pool: &AnyPool, batch: Vec<Lookup>) {
    let numbered = batch.into_iter().enumerate();
    let (selects, askers): (Vec<_>, Vec<_>) =
        numbered.map(|(number, (select, asker))| (select.numbered(number), asker)).unzip();
    match patiently(|| fetch(pool, &selects)).await {
        Ok(rows) => askers.into_iter().zip(rows).for_each(|(asker, row)| _ = asker.send(Ok(row))),
        Err(error) => askers.into_iter().for_each(|asker| _ = asker.send(Err(error.clone()))),
    }
}

async fn fetch(pool: &AnyPool, selects: &[Statement]) -> Result<Vec<AnyRow>> {
    let (mut connection, mut rows) = (pool.acquire().await?, Vec::new());
    for query in merge(selects.chunks(1)) {
        for row in query.fetch_all(&mut *connection).await? {
            rows.push((count(&row, 0)?, row));
        }
    }
    rows.sort_by_key(|(number, _)| *number);
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}
