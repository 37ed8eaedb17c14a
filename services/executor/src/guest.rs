//! Runs a program that has the gateway as its provider: a command agent, or a runner.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::settings::{Command, Setup};
use evolve_gateway::{Limits, Record};
use evolve_model::Meter;
use evolve_sandbox::{Extras, Finished, Outage};

use crate::Agents;

/// How often a rollout that meets an outage is tried before the run pauses.
const TRIES: u64 = 3;

pub struct Guest<'a> {
    pub agents: &'a Agents,
    pub command: &'a Command,
    pub setup: &'a Setup,
    pub meter: Arc<dyn Meter>,
    pub most_calls: u32,
    pub seed: u64,
}

/// The outer error is an outage or a refusal at the gateway, which voids the rollout whatever the
/// program made of it.
pub type Tried<T> = Result<Result<T, Outage>, Interruption>;

impl Guest<'_> {
    /// `stdin` is given the variables that point to the gateway.
    pub async fn attempt(
        &self,
        folder: &Path,
        stdin: impl FnOnce(&Extras) -> String,
    ) -> Tried<(Finished, Record)> {
        self.attempt_with(Extras::default(), folder, stdin).await
    }

    /// The same, for a program that needs more than the gateway.
    pub async fn attempt_with(
        &self,
        mut extras: Extras,
        folder: &Path,
        stdin: impl FnOnce(&Extras) -> String,
    ) -> Tried<(Finished, Record)> {
        let Self { agents, command, setup, most_calls, seed, .. } = *self;
        agents.models.permissions().allow_command(command)?;
        let gateway = agents.gateway().await?;
        let limits =
            Limits { default_max_tokens: setup.model.default_reply_tokens(), most_calls, seed };
        let model = agents.models.connect(&setup.account, &setup.model).await?;
        let visit = gateway.open(model, Arc::clone(&self.meter), limits);
        extras.env.extend(visit.env());
        extras.gateway_port = Some(gateway.port());
        let (stdin, deadline) = (stdin(&extras), visit.deadline(command.timeout));
        let ended =
            evolve_sandbox::attempt_until(command, folder, stdin.as_bytes(), &extras, deadline)
                .await;
        let record = visit.close().await?;
        if record.gave_up_waiting {
            return Ok(Err(Outage::Temporary(Problem::new(
                "it hung up while its call waited for a slot or a retry",
                "raise its HTTP client's timeout, or `concurrency` under [models.agent]",
            ))));
        }
        Ok(ended.map(|finished| (finished, record)))
    }
}

/// Repeats an attempt that met a passing outage.
pub async fn persist<T, Pending: Future<Output = Tried<T>>>(
    attempt: impl Fn() -> Pending,
) -> Tried<T> {
    for tries in 1..TRIES {
        match attempt().await? {
            Err(Outage::Temporary(problem)) => {
                tracing::warn!("{}; trying again", problem.message);
                tokio::time::sleep(Duration::from_secs(tries)).await;
            }
            ended => return Ok(ended),
        }
    }
    attempt().await
}
