//! Pays for each attempt at a call, and repeats those that an outage spoiled.

use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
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
        (|| self.pay_for(&attempt))
            .retry(BACKOFF.with_max_times(self.retries))
            .adjust(|(_, retry), backoff| match *retry {
                Retry::Never => None,
                Retry::WithBackoff => backoff,
                Retry::After(asked) => backoff.and(Some(asked)),
            })
            .notify(|(cause, _), wait| {
                if let Interruption::Outage(problem) = cause {
                    tracing::warn!("trying again in {wait:.1?}: {}", problem.message);
                }
            })
            .await
            .map_err(|(cause, _)| cause)
    }

    /// Settles before it returns, so that neither money nor a slot is held during a wait.
    async fn pay_for<T, Pending: Future<Output = Attempt<T>>>(
        &self,
        attempt: &impl Fn() -> Pending,
    ) -> Result<(T, Usage), (Interruption, Retry)> {
        let worst = self.price.worst(self.most_tokens);
        let reserved = self.meter.reserve(self.account, worst).await;
        let ticket = reserved.map_err(|cause| (cause, Retry::Never))?;
        let Attempt { outcome, charge } = attempt().await;
        let usage = self.price.usage(charge);
        self.meter.settle(ticket, usage).await;
        match outcome {
            Ok(value) => Ok((value, usage.unwrap_or(Usage { usd: worst, ..Usage::default() }))),
            Err(Failure { problem, retry }) => Err((problem.into(), retry)),
        }
    }
}
