//! Pays for each attempt at a call, and repeats those that an outage spoiled.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use evolve_domain::Problem;
use evolve_domain::message::{Interruption, Ticket};
use evolve_domain::money::{Usage, Usd};

use crate::price::{Charge, Price, Tokens};

/// Jitter adds up to as much again, so waits run from 0.5 s to 30 s.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(15))
    .with_jitter();

/// The budget, as a caller of models sees it.
#[async_trait]
pub trait Meter: Send + Sync {
    /// Waits for a model slot and for the money.
    async fn reserve(&self, account: &str, worst: Usd) -> Result<Ticket, Interruption>;

    /// With no `usage`, the cost is unknown and the reservation is kept as the cost.
    async fn settle(&self, ticket: Ticket, usage: Option<Usage>);

    /// Pauses after an attempt that an outage spoiled. Neither's time is the caller's own.
    async fn sit_out(&self, _spoiled: Duration, pause: Duration) {
        tokio::time::sleep(pause).await;
    }
}

pub(crate) struct Attempt<T> {
    pub outcome: Result<T, Failure>,
    pub charge: Charge,
}

pub(crate) struct Failure {
    pub problem: Problem,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Retry {
    Never,
    WithBackoff,
    After(Duration),
}

impl<T> Attempt<T> {
    pub fn failed(problem: Problem, retry: Retry, charge: Charge) -> Self {
        Self { outcome: Err(Failure { problem, retry }), charge }
    }
}

/// The terms of one call.
pub(crate) struct Payer<'a> {
    pub meter: &'a dyn Meter,
    pub account: &'a str,
    pub price: Price,
    pub most_tokens: Tokens,
    pub retries: usize,
}

impl Payer<'_> {
    /// The first attempt's result that is no failure, and what that attempt used.
    pub async fn call<T, Pending: Future<Output = Attempt<T>>>(
        &self,
        attempt: impl Fn() -> Pending,
    ) -> Result<(T, Usage), Interruption> {
        let mut backoff = BACKOFF.with_max_times(self.retries).build();
        loop {
            let worst = self.price.worst(self.most_tokens);
            let ticket = self.meter.reserve(self.account, worst).await?;
            let start = Instant::now();
            let Attempt { outcome, charge } = attempt().await;
            let (took, usage) = (start.elapsed(), self.price.usage(charge));
            // Before any pause, so that neither money nor a slot is held during it.
            self.meter.settle(ticket, usage).await;
            let Failure { problem, retry } = match outcome {
                Ok(value) => {
                    return Ok((value, usage.unwrap_or(Usage { usd: worst, ..Usage::default() })));
                }
                Err(failure) => failure,
            };
            let pause = match (retry, backoff.next()) {
                (Retry::Never, _) | (_, None) => return Err(problem.into()),
                (Retry::WithBackoff, Some(pause)) | (Retry::After(pause), Some(_)) => pause,
            };
            tracing::warn!("trying again in {pause:.1?}: {}", problem.message);
            self.meter.sit_out(took, pause).await;
        }
    }
}
