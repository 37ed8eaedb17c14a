//! Answers workers. Each call names a job, and carries the token that holds it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use evolve_bus::{Incoming, REQUEST_TIMEOUT};
use evolve_domain::harness::Blob;
use evolve_domain::id::{BlobId, JobKey};
use evolve_domain::message::{self, Interruption, JobCall, Request, Reserve, Token};

use evolve_worker::notices;

use super::Session;
use super::owed::{Holder, Owed};
use crate::cluster::COORDINATOR;

/// A reservation that must wait is answered "not yet", before the worker's request times out.
const LONGEST_WAIT: Duration = Duration::from_secs(REQUEST_TIMEOUT.as_secs() / 2);

impl Session {
    pub(super) async fn answer(self: Arc<Self>, incoming: Incoming) {
        match incoming.delivery.decode() {
            Ok(call) => incoming.reply(self.reply(call).await).await,
            Err(error) => {
                notices::set_aside(
                    &*self.bus,
                    COORDINATOR,
                    Some(self.run().clone()),
                    &format!("a call: {error}"),
                )
                .await
            }
        }
    }

    async fn reply(&self, JobCall { job, token, request }: JobCall) -> Bytes {
        match request {
            Request::Hold(hold) if hold.is_renewal && self.is_early(job, token) => {
                message::encode(&Ok::<_, Interruption>(true))
            }
            Request::Hold(hold) => message::encode(&self.renew(job, token, hold.worker)),
            Request::Reserve(call) => message::encode(&self.reserve(job, token, &call).await),
            // A cost is worth knowing even from a worker that has lost its job.
            Request::Settle(settle) => {
                let paid = settle.usage.is_some_and(|usage| usage.output_tokens > 0);
                let _ = self.held(job, token, |job| {
                    job.holder.iter_mut().for_each(|holder| holder.has_paid |= paid)
                });
                message::encode(&self.cashier.settle(&settle).await)
            }
            Request::ReadBlob(read) => message::encode(&self.read_blob(job, token, read.0).await),
            Request::WriteBlob(write) => {
                message::encode(&self.write_blob(job, token, &write.0).await)
            }
            Request::KeepResult(keep) => {
                message::encode(&self.keep_result(job, token, &keep.0).await)
            }
            Request::Finish(finish) => message::encode(&self.held(job, token, |job| {
                job.holder.iter_mut().for_each(|holder| holder.outcome = Some(finish.0.clone()));
                job.news.notify_one();
            })),
        }
    }

    /// Whether the job comes from before a takeover, and has not been asked for again yet.
    fn is_early(&self, key: JobKey, token: Token) -> bool {
        let is_open = self.dispatch.debts.with(key, |job| job.is_open) == Some(true);
        !is_open && !self.is_halted() && self.heirs.note(key, token)
    }

    /// Says whether the job is still wanted.
    fn renew(&self, key: JobKey, token: Token, worker: String) -> Result<bool, Interruption> {
        let held = self.hold(key, token).and_then(|()| {
            self.held(key, token, |job| {
                job.holder.iter_mut().for_each(|holder| holder.worker.clone_from(&worker))
            })
        });
        if self.is_cancelled() { Ok(false) } else { held.map(|()| true) }
    }

    fn hold(&self, key: JobKey, token: Token) -> Result<(), Interruption> {
        if !self.is_halted() {
            self.dispatch.debts.with(key, |job| {
                if job.is_open && job.holder.is_none() {
                    (job.holder, job.place) = (Some(Holder::new(token)), None);
                }
            });
        }
        self.held(key, token, |_| ())
    }

    /// Acts on a job if `token` holds it, which also counts as a sign of life.
    fn held<T>(
        &self,
        key: JobKey,
        token: Token,
        act: impl FnOnce(&mut Owed) -> T,
    ) -> Result<T, Interruption> {
        let acted = self.dispatch.debts.with(key, |job| {
            job.holder.as_ref().filter(|holder| holder.token == token)?;
            job.silent_ticks = 0;
            Some(act(job))
        });
        acted.flatten().ok_or(Interruption::Cancelled)
    }

    async fn reserve(
        &self,
        job: JobKey,
        token: Token,
        call: &Reserve,
    ) -> Result<bool, Interruption> {
        if self.is_early(job, token) {
            tokio::time::sleep(Duration::from_millis(200)).await;
            return Ok(false);
        }
        self.hold(job, token)?;
        // A pause lets a job of several calls finish, or those that it has made would be lost.
        let has_paid =
            self.held(job, token, |job| job.holder.as_ref().is_some_and(|holder| holder.has_paid))?;
        tokio::select! {
            biased;
            () = self.halted.cancelled(), if !has_paid => return Err(Interruption::Cancelled),
            admitted = self.cashier.admit(call, token) => admitted?,
            () = tokio::time::sleep(LONGEST_WAIT) => return Ok(false),
        }
        // The job may have been taken from its worker during the wait.
        self.held(job, token, |_| ()).inspect_err(|_| self.cashier.void(call))?;
        self.cashier.record(call).await.map(|()| true)
    }

    async fn read_blob(&self, job: JobKey, token: Token, id: BlobId) -> Result<Blob, Interruption> {
        let (in_parcel, harness) =
            self.held(job, token, |job| (job.parcel.contains(&id), job.harness))?;
        if in_parcel {
            return Ok(self.store.parcel_blob(self.run(), id).await?);
        }
        let support = self.settings.agent.support;
        for harness in harness.into_iter().flat_map(|harness| support.into_iter().chain([harness]))
        {
            let read = async {
                self.store
                    .manifest(harness)
                    .await
                    .map(|manifest| Arc::new(manifest.blob_ids().collect()))
            };
            if id.0 == harness.0
                || self.blobs_of.get_or_insert_async(&harness, read).await?.contains(&id)
            {
                return Ok(self.store.harness_blob(id).await?);
            }
        }
        Err(Interruption::Cancelled)
    }

    async fn keep_result(
        &self,
        job: JobKey,
        token: Token,
        result: &serde_json::Value,
    ) -> Result<(), Interruption> {
        self.held(job, token, |_| ())?;
        Ok(self.store.put_result(self.run(), job, result).await?)
    }

    async fn write_blob(&self, job: JobKey, token: Token, blob: &Blob) -> Result<(), Interruption> {
        if !self.is_early(job, token) {
            self.hold(job, token)?;
        }
        Ok(self.store.put_parcel_blob(self.run(), blob).await?)
    }
}
