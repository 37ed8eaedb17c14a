use std::time::Duration;

use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use evolve_domain::Problem;
use evolve_domain::cluster::Roster;
use evolve_domain::harness::Harness;
use evolve_domain::id::{Digest, HarnessId, RolloutKey, RunId};
use evolve_domain::review::Answer;
use evolve_domain::rollout::RolloutRecord;
use evolve_domain::run::{Openings, Resumption, Status, Submission, Wish};
use evolve_views::{Page, Report, Review};
use reqwest::{Method, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Control;
use crate::coordinator::LISTED_RUNS;

/// How long a coordinator that has answered before is waited for.
const PATIENCE_SECONDS: usize = 3_600;

pub struct Client {
    http: reqwest::Client,
    server: Url,
    token: Option<String>,
    has_answered: std::sync::OnceLock<()>,
}

impl Client {
    pub fn new(http: reqwest::Client, server: Url, token: Option<String>) -> Self {
        Self { http, server, token, has_answered: Default::default() }
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Problem> {
        self.send(Method::GET, path, None::<&()>).await
    }

    /// Every request is safe to repeat.
    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&impl Serialize>,
    ) -> Result<T, Problem> {
        let server = self.server.as_str().trim_end_matches('/');
        let attempt = || async {
            let mut request = self.http.request(method.clone(), format!("{server}/v1/{path}"));
            if let Some(token) = &self.token {
                request = request.bearer_auth(token);
            }
            if let Some(body) = body {
                request = request.json(body);
            }
            let response = request.send().await?;
            // A proxy in front of a coordinator that is away answers for it.
            if matches!(response.status().as_u16(), 502..=504) {
                response.error_for_status_ref()?;
            }
            Ok((response.status(), response.bytes().await?))
        };
        let patience = self.has_answered.get().map_or(0, |()| PATIENCE_SECONDS);
        let backoff =
            ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(patience);
        let hint = "check the URL, and that `harness-evolve serve coordinator` runs there";
        let (status, reply) = attempt
            .retry(backoff)
            .notify(|_, _| tracing::warn!("the coordinator does not answer; waiting"))
            .await
            .map_err(|_: reqwest::Error| {
                Problem::new(format!("no coordinator answers at {server}"), hint)
            })?;
        self.has_answered.get_or_init(|| ());
        let foreign = |_| {
            let said =
                evolve_domain::text::shorten(&String::from_utf8_lossy(&reply), 200).into_owned();
            Problem::new(
                format!(
                    "{server} did not answer as a coordinator of this version does ({status})\n{said}"
                ),
                hint,
            )
        };
        if status.is_success() {
            serde_json::from_slice(&reply).map_err(foreign)
        } else {
            Err(serde_json::from_slice(&reply).unwrap_or_else(foreign))
        }
    }
}

#[async_trait]
impl Control for Client {
    async fn submit(&self, submission: Submission) -> Result<Status, Problem> {
        self.send(Method::POST, "runs", Some(&submission)).await
    }

    async fn resume(&self, run: &RunId, resumption: Resumption) -> Result<Status, Problem> {
        self.send(Method::POST, &format!("runs/{run}/resume"), Some(&resumption)).await
    }

    async fn stop(&self, run: &RunId, wish: Wish) -> Result<Status, Problem> {
        let verb = if wish == Wish::Pause { "pause" } else { "cancel" };
        self.send(Method::POST, &format!("runs/{run}/{verb}"), None::<&()>).await
    }

    async fn delete(&self, run: &RunId) -> Result<(), Problem> {
        self.send(Method::DELETE, &format!("runs/{run}"), None::<&()>).await
    }

    async fn idle_runs(&self, before: u64) -> Result<Vec<Status>, Problem> {
        self.get(&format!("idle-runs?before={before}")).await
    }

    async fn roster(&self) -> Result<Roster, Problem> {
        self.get("workers").await
    }

    async fn status(&self, run: &RunId) -> Result<Status, Problem> {
        self.get(&format!("runs/{run}")).await
    }

    async fn runs(&self) -> Result<Vec<Status>, Problem> {
        Ok(self.get::<Page<_, String>>(&format!("runs?limit={LISTED_RUNS}")).await?.items)
    }

    async fn openings(&self, run: &RunId) -> Result<Openings, Problem> {
        self.get(&format!("runs/{run}/openings")).await
    }

    async fn rollouts(
        &self,
        run: &RunId,
        after: Option<RolloutKey>,
    ) -> Result<Vec<RolloutRecord>, Problem> {
        let query = after.map(|after| format!("?cursor={after}")).unwrap_or_default();
        Ok(self.get::<Page<_, RolloutKey>>(&format!("runs/{run}/rollouts{query}")).await?.items)
    }

    async fn report(&self, run: &RunId) -> Result<Report, Problem> {
        self.get(&format!("runs/{run}/report")).await
    }

    async fn review(&self, run: &RunId) -> Result<Option<Review>, Problem> {
        self.get(&format!("runs/{run}/review")).await
    }

    async fn answer(&self, run: &RunId, patch: Digest, answer: Answer) -> Result<(), Problem> {
        self.send(Method::POST, &format!("runs/{run}/reviews/{patch}"), Some(&answer)).await
    }

    async fn harness(&self, id: HarnessId) -> Result<Harness, Problem> {
        self.get(&format!("harnesses/{id}")).await
    }
}
