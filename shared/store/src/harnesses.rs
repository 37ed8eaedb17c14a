//! Harnesses and large messages, stored as blobs.

use std::sync::Arc;

use evolve_domain::harness::{Blob, Harness, Manifest};
use evolve_domain::id::{BlobId, HarnessId, RunId};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sqlx::Row;

use crate::statement::{Statement, sql};
use crate::{Error, Result, Store};

#[derive(Clone)]
pub(crate) struct ByBytes;

impl Weighter<HarnessId, Arc<Harness>> for ByBytes {
    fn weight(&self, _: &HarnessId, harness: &Arc<Harness>) -> u64 {
        const LEAST: u64 = 1 << 18;
        LEAST + harness.files().values().map(|file| file.bytes.len() as u64).sum::<u64>()
    }
}

/// A proposer's history names dozens of harnesses, and most are small.
pub(crate) fn cache() -> Cache<HarnessId, Arc<Harness>, ByBytes> {
    Cache::with_weighter(16, 128 << 20, ByBytes)
}

pub(crate) fn insert(run: &RunId, harness: &Harness) -> Vec<Statement> {
    let insert = |blob: &Blob| {
        sql("INSERT INTO blobs VALUES {rows} ON CONFLICT DO NOTHING")
            .text(blob.id())
            .text(run)
            .bytes(&blob.0)
    };
    harness.blobs().iter().map(insert).collect()
}

impl Store {
    pub async fn harness(&self, id: HarnessId) -> Result<Arc<Harness>> {
        let read = async {
            let harness = self.manifest(id).await?.assemble(|blob| self.harness_blob(blob));
            harness.await.map(Arc::new)
        };
        self.harnesses.get_or_insert_async(&id, read).await
    }

    /// Gives a run its own copy, which outlasts the run that made it.
    pub async fn put_harness(&self, run: &RunId, harness: &Harness) -> Result<()> {
        self.writer.write(insert(run, harness)).await
    }

    pub async fn manifest(&self, id: HarnessId) -> Result<Manifest> {
        Ok(serde_json::from_slice(&self.harness_blob(BlobId(id.0)).await?.0)?)
    }

    pub async fn harness_blob(&self, id: BlobId) -> Result<Blob> {
        self.blob(id, sql("SELECT bytes FROM blobs WHERE id = $1 LIMIT 1").text(id)).await
    }

    pub async fn put_parcel_blob(&self, run: &RunId, blob: &Blob) -> Result<()> {
        let insert = sql("INSERT INTO parcels VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        self.writer.write(vec![insert.text(run).text(blob.id()).bytes(&blob.0)]).await
    }

    pub async fn parcel_blob(&self, run: &RunId, id: BlobId) -> Result<Blob> {
        self.blob(
            id,
            sql("SELECT bytes FROM parcels WHERE run = $1 AND id = $2").text(run).text(id),
        )
        .await
    }

    async fn blob(&self, id: BlobId, select: Statement) -> Result<Blob> {
        let row = self.row(select).await?.ok_or_else(|| Error::Missing(format!("blob {id}")))?;
        Ok(Blob(row.try_get::<Vec<u8>, _>(0)?.into()))
    }
}
