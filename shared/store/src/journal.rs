//! The ordered record of what a run's policy observed.

use evolve_domain::id::RunId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::statement::sql;
use crate::{Lease, Result, Store};

impl Store {
    pub async fn journal<T: DeserializeOwned>(&self, run: &RunId) -> Result<Vec<T>> {
        self.values(sql("SELECT body FROM journal WHERE run = $1 ORDER BY position").text(run))
            .await
    }

    /// Makes `entries` the end of the journal, from position `from` on.
    pub async fn write_journal(
        &self,
        lease: &Lease,
        from: usize,
        entries: &[impl Serialize],
    ) -> Result<()> {
        let cut = sql("DELETE FROM journal WHERE run = $1 AND position >= $2");
        let mut statements = vec![cut.text(&lease.run).integer(from)];
        statements.extend(entries.iter().zip(from..).map(|(entry, position)| {
            sql("INSERT INTO journal VALUES {rows}").text(&lease.run).integer(position).json(entry)
        }));
        self.writer.write_as(lease, statements).await
    }
}
