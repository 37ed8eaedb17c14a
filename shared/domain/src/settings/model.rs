//! `[models.NAME]`.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::{Command, check_command, require};
use crate::Problem;
use crate::id::Digest;
use crate::money::Usd;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Azure,
    OpenRouter,
    LiteLlm,
    Vllm,
    Ollama,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
}

/// A model is an endpoint (`provider` or `base_url`), in process (`local`), or a `command`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Provider>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<Url>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    /// A hub name or a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Headers whose values are secret: each names the environment variable that holds its value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers_env: BTreeMap<String, String>,
    /// More fields for each request's body.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub body: Map<String, Value>,
    /// Requests in flight, over all workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
    /// How often a call is repeated through an outage before the run pauses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_call: Option<Usd>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_million_input: Option<Usd>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_million_cached_input: Option<Usd>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_million_output: Option<Usd>,
    /// Any text. A new one marks a changed model behind the same name, so that it is not answered
    /// from the old one's rollouts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl ModelSettings {
    const MOST_CONCURRENCY: u32 = 1_024;

    pub fn concurrency(&self) -> usize {
        let default = if self.local.is_some() { 16 } else { 8 };
        self.concurrency.unwrap_or(default) as usize
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unwrap_or(600).into())
    }

    pub fn retries(&self) -> usize {
        self.retries.unwrap_or(8) as usize
    }

    pub fn command(&self) -> Option<Command> {
        Some(Command {
            argv: self.command.clone()?,
            env: self.env.clone(),
            timeout: self.timeout(),
            confinement: None,
        })
    }

    /// The agent's output limit, where one is needed and none is set.
    pub fn default_reply_tokens(&self) -> u32 {
        if self.local.is_some() { 256 } else { 4_096 }
    }

    /// The model and its limits, for another model that writes for it.
    pub fn describe(&self) -> String {
        let name = self
            .name
            .as_deref()
            .or(self.local.as_deref().and_then(|local| local.rsplit('/').next()));
        let needs_limit = self.local.is_some() || self.is_priced_by_tokens();
        let limit = self.max_output_tokens.or(needs_limit.then(|| self.default_reply_tokens()));
        let limit = limit.map(|tokens| format!(" Its reply is cut off at {tokens} tokens."));
        let same = if self.is_deterministic() {
            " It always gives the same reply to the same prompt."
        } else {
            ""
        };
        format!(
            "The agent's model is {}.{}{same}",
            name.unwrap_or("not named"),
            limit.unwrap_or_default()
        )
    }

    pub fn is_priced_by_tokens(&self) -> bool {
        self.usd_per_million_input.is_some() || self.usd_per_million_output.is_some()
    }

    /// A model in process picks the likeliest token unless it is given a temperature.
    pub fn is_deterministic(&self) -> bool {
        self.local.is_some() && self.temperature.is_none_or(|temperature| temperature == 0.0)
    }

    /// A digest of every setting that can change a reply. Unset keys are left out of it, so a key
    /// added in a later version invalidates nothing that was paid for.
    pub fn behaviour(&self) -> Digest {
        // Token prices matter only in that they impose a default output limit.
        let imposes_limit = self.is_priced_by_tokens() && self.max_output_tokens.is_none();
        let shaping = Self {
            api_key_env: None,
            concurrency: None,
            timeout_seconds: None,
            retries: None,
            usd_per_call: None,
            usd_per_million_input: None,
            usd_per_million_cached_input: None,
            usd_per_million_output: None,
            ..self.clone()
        };
        Digest::of(&(shaping, imposes_limit))
    }

    pub(super) fn check(&self, capped: bool) -> Result<(), Problem> {
        let is_endpoint = self.provider.is_some() || self.base_url.is_some();
        let sources = [is_endpoint, self.local.is_some(), self.command.is_some()];
        require(
            sources.into_iter().filter(|&given| given).count() == 1,
            "a model needs exactly one source",
            "set `base_url` (or `provider`) with `name`, or `local`, or `command`",
        )?;
        require(
            (1..=Self::MOST_CONCURRENCY).contains(&self.concurrency.unwrap_or(1)),
            "`concurrency` is out of range",
            &format!("set it from 1 to {}", Self::MOST_CONCURRENCY),
        )?;
        require(
            self.temperature.is_none_or(|temperature| (0.0..=2.0).contains(&temperature)),
            "`temperature` is out of range",
            "set it from 0 to 2",
        )?;
        require(
            self.max_output_tokens != Some(0) && self.timeout_seconds != Some(0),
            "a limit is 0",
            "set `max_output_tokens` and `timeout_seconds` to 1 or more, or leave them out",
        )?;
        require(
            self.usd_per_million_input.is_some() == self.usd_per_million_output.is_some()
                && (self.is_priced_by_tokens() || self.usd_per_million_cached_input.is_none()),
            "the price of tokens is incomplete",
            "set both `usd_per_million_input` and `usd_per_million_output`",
        )?;
        match self.command() {
            Some(command) => check_command(&command, self.usd_per_call, capped),
            None if is_endpoint => self.check_endpoint(capped),
            None => Ok(()),
        }
    }

    fn check_endpoint(&self, capped: bool) -> Result<(), Problem> {
        require(
            self.name.is_some(),
            "there is no `name`",
            "set it to the provider's name for the model",
        )?;
        require(
            !capped || self.usd_per_call.is_some() || self.is_priced_by_tokens(),
            "the budget has a dollar cap, and this model has no price",
            "set `usd_per_million_input` and `usd_per_million_output`, or `usd_per_call` (0 if it is free)",
        )?;
        require(
            self.base_url.as_ref().is_none_or(|url| ["http", "https"].contains(&url.scheme())),
            "`base_url` is not an HTTP address",
            "start it with http:// or https://",
        )?;
        self.check_secrets()
    }

    /// Settings are stored and sent between services, so they must hold no key.
    fn check_secrets(&self) -> Result<(), Problem> {
        let names_a_secret = |name: &str| {
            let words = crate::text::words(name);
            let secret =
                ["authorization", "auth", "key", "apikey", "token", "secret", "password", "cookie"];
            words.last().is_some_and(|last| secret.contains(&last.as_str()))
        };
        let in_url = |url: &Url| {
            !url.username().is_empty()
                || url.password().is_some()
                || url.query_pairs().any(|(name, _)| names_a_secret(&name))
        };
        require(
            !self.base_url.as_ref().is_some_and(in_url)
                && !self.headers.keys().any(|name| names_a_secret(name))
                && !self.body.contains_key("api_key"),
            "`base_url`, `headers` or `body` holds a key, which would be stored with the run",
            "put it in an environment variable, and name that in `api_key_env` or `headers_env`",
        )?;
        let is_variable = |name: &String| {
            name.len() <= 64
                && !name.starts_with(|c: char| c.is_ascii_digit())
                && !name.is_empty()
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        require(
            self.api_key_env.iter().chain(self.headers_env.values()).all(is_variable),
            "`api_key_env` or `headers_env` does not hold the name of an environment variable",
            "give the variable's name, such as \"OPENAI_API_KEY\", and never the key itself",
        )
    }
}
