//! Jobs: how work travels to a worker.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::harness::Blob;
use crate::id::{BlobId, JobKey, RunId, SettingsId};

/// The services that take jobs. Each has one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Executor,
    Evaluator,
    Optimizer,
    Gating,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Executor, Self::Evaluator, Self::Optimizer, Self::Gating];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Executor => "executor",
            Self::Evaluator => "evaluator",
            Self::Optimizer => "optimizer",
            Self::Gating => "gating",
        }
    }
}

/// A place in a queue. It may be delivered twice, or lost: the coordinator grants the work to one
/// worker at a time, and reissues what is owed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub run: RunId,
    pub key: JobKey,
    /// What to call it in traces and reports, such as `rollout`.
    pub kind: String,
    pub settings: SettingsId,
    /// How long the work may take once it is granted.
    pub deadline_seconds: u64,
    /// Tells the coordinator that issued it from an earlier owner of the run that has not yet noticed.
    pub fence: u64,
    /// The role's work, encoded.
    pub work: Parcel,
}

/// A body of any size. A large one travels through the coordinator's blob calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parcel {
    Inline(Blob),
    Blobs(Vec<BlobId>),
}

impl Parcel {
    /// The parcel, and the blobs that must be stored before it is sent.
    pub fn pack(body: Bytes) -> (Self, Vec<Blob>) {
        if body.len() <= Blob::MAX_BYTES {
            return (Self::Inline(Blob(body)), Vec::new());
        }
        let blobs = Blob::split(&body);
        (Self::Blobs(blobs.iter().map(Blob::id).collect()), blobs)
    }

    pub async fn unpack<E, F>(&self, fetch: impl Fn(BlobId) -> F) -> Result<Bytes, E>
    where
        F: Future<Output = Result<Blob, E>>,
    {
        if let Self::Inline(blob) = self {
            return Ok(blob.0.clone());
        }
        let mut blobs = Vec::new();
        for &id in self.blob_ids() {
            blobs.push(fetch(id).await?);
        }
        Ok(Blob::join(&blobs))
    }

    pub fn blob_ids(&self) -> &[BlobId] {
        match self {
            Self::Inline(_) => &[],
            Self::Blobs(ids) => ids,
        }
    }
}
