//! A worker's hold on one job, and its line to the coordinator.

use std::collections::HashMap;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use evolve_bus::Bus;
use evolve_domain::harness::Blob;
use evolve_domain::id::{BlobId, JobKey, RunId, SettingsId};
use evolve_domain::message::{
    self, Call, HEARTBEAT, Hold, Interruption, Job, JobCall, KeepResult, Parcel, ReadBlob, Reserve,
    Settle, Ticket, Token, WriteBlob,
};
use evolve_domain::money::{Usage, Usd};
use evolve_model::Meter;

type Answer<C> = Result<<C as Call>::Reply, Interruption>;

#[derive(Clone)]
pub struct Claim {
    pub run: RunId,
    pub key: JobKey,
    pub settings: SettingsId,
    bus: Arc<dyn Bus>,
    fence: u64,
    token: Token,
    /// The calls that this job has made, each at its cost, or at its worst if that is unknown.
    costs: Arc<Mutex<HashMap<Ticket, Usd>>>,
}

impl Claim {
    pub(crate) async fn take(bus: Arc<dyn Bus>, job: &Job) -> Option<Self> {
        let (run, token) = (job.run.clone(), Token::random());
        let claim = Self {
            run,
            key: job.key,
            settings: job.settings,
            bus,
            fence: job.fence,
            token,
            costs: Arc::default(),
        };
        matches!(claim.hold(false).await, Ok(Ok(true))).then_some(claim)
    }

    /// Renews the hold, and returns only if the run is cancelled. A mere refusal does not abort the
    /// call in flight, which is paid for: that job ends when it next asks for money.
    pub(crate) async fn keep(self) {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            // A renewal that is lost must not hold up the next.
            if let Ok(Ok(Ok(false))) = tokio::time::timeout(HEARTBEAT, self.hold(true)).await {
                return;
            }
        }
    }

    async fn hold(&self, is_renewal: bool) -> Result<Answer<Hold>, evolve_bus::Error> {
        self.call_once(&Hold { worker: crate::notices::NAME.clone(), is_renewal }).await
    }

    pub fn spent(&self) -> Usd {
        self.costs.lock().unwrap().values().copied().sum()
    }

    pub async fn read_blob(&self, id: BlobId) -> Result<Blob, Interruption> {
        self.call(&ReadBlob(id)).await
    }

    /// Has the coordinator store the job's result, which must be small.
    pub async fn keep_result(&self, result: &impl serde::Serialize) -> Result<(), Interruption> {
        self.call(&KeepResult(serde_json::json!(result))).await
    }

    /// Makes a body of any size ready to send.
    pub async fn pack(&self, body: Bytes) -> Result<Parcel, Interruption> {
        let (parcel, blobs) = Parcel::pack(body);
        for blob in blobs {
            self.call(&WriteBlob(blob)).await?;
        }
        Ok(parcel)
    }

    pub(crate) async fn call_once<C: Call>(
        &self,
        call: &C,
    ) -> Result<Answer<C>, evolve_bus::Error> {
        let call = JobCall { job: self.key, token: self.token, request: call.clone().into() };
        let ask = async |fence| self.bus.ask(&message::owner_of(&self.run, fence), &call).await;
        match ask(Some(self.fence)).await {
            // The coordinator that issued the job is gone, and another may have the run.
            Err(evolve_bus::Error::NoResponder(_)) => ask(None).await,
            answer => answer,
        }
    }

    /// Waits for the bus however long it is away, and for a coordinator for a while: far longer if
    /// calls that were paid for would be lost. If none comes, the job is given up.
    async fn call<C: Call>(&self, call: &C) -> Answer<C> {
        let mut patience = if self.costs.lock().unwrap().is_empty() { 30 } else { 600 };
        let goes_on = |_: &_| {
            patience -= i32::from(self.bus.is_connected());
            patience > 0
        };
        let backoff = ConstantBuilder::new().with_delay(Duration::from_secs(1)).without_max_times();
        let answer = (|| self.call_once(call)).retry(backoff).when(goes_on).await;
        answer.unwrap_or_else(|error| {
            tracing::warn!("gave up a job: {error}");
            Err(Interruption::Cancelled)
        })
    }
}

#[async_trait]
impl Meter for Claim {
    async fn reserve(&self, account: &str, worst: Usd) -> Result<Ticket, Interruption> {
        let reserve = Reserve { ticket: Ticket::random(), account: account.to_owned(), worst };
        while !self.call(&reserve).await? {}
        self.costs.lock().unwrap().insert(reserve.ticket, worst);
        Ok(reserve.ticket)
    }

    async fn settle(&self, ticket: Ticket, usage: Option<Usage>) {
        self.costs.lock().unwrap().extend(usage.map(|usage| (ticket, usage.usd)));
        let settle = Settle { ticket, usage };
        if self.call_once(&settle).await.is_err() {
            // The result that was paid for must not wait for a coordinator that is away.
            let claim = self.clone();
            tokio::spawn(async move { claim.call(&settle).await });
        }
    }
}
