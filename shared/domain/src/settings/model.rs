//! `[models.NAME]`.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::{Api, Command, Network, Preset, check_command, require};
use crate::Problem;
use crate::id::Digest;
use crate::money::Usd;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    OpenAi,
    Anthropic,
    Azure,
    OpenRouter,
    LiteLlm,
    Vllm,
    Ollama,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
}

/// A model is an endpoint (`provider` or `base_url`), in process (`local`), a `command` or a `preset`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// A known provider, which gives defaults for `base_url`, `api` and `api_key_env`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Provider>,
    /// The endpoint's address, which usually ends in `/v1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<Url>,
    /// The API that the endpoint is asked in. The default is `messages` for Anthropic, else the one
    /// whose path ends `base_url`, else `chat`. A command agent's calls stay in its own API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    /// The provider's name for the model; on Azure, the deployment. An endpoint needs it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The environment variable that holds the key. The default is the provider's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    /// A model to run in process: a Hugging Face name, or a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<String>,
    /// A program, with its arguments, that reads a Chat Completions request on stdin and prints the
    /// reply. With `preset`, how to start that program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// A coding agent as the model, with its tools off. It uses your login, unless `env` grants it
    /// a key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<Preset>,
    /// More arguments for the preset's program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Environment variables that the command or the preset gets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    /// What the preset may reach beside its provider: everything, or a list of hosts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    /// From 0 to 2. If it is left out, none is sent, and a model in process uses 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// The longest reply. Where a limit is needed and this is left out, each role supplies its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u32>,
    /// More headers for each request. They are stored with the run, so they must hold no secret.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Headers whose values are secret: each names the environment variable that holds its value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers_env: BTreeMap<String, String>,
    /// More fields for each request's body, such as `{ reasoning_effort = "low" }`.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub body: Map<String, Value>,
    /// Requests in flight, over all workers, up to 1,024. The default is 8, and 16 in process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u32>,
    /// The most requests in a minute, over all workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_per_minute: Option<u32>,
    /// The most tokens in a minute, input and output together, over all workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_per_minute: Option<u32>,
    /// The time for one attempt at a call. The default is 600.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
    /// How often a call is repeated through an outage before the run pauses. The default is 8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    /// The price of a call, added to any price of its tokens. 0 marks a model as free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_call: Option<Usd>,
    /// The price of a million input tokens. It goes with `usd_per_million_output`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_million_input: Option<Usd>,
    /// The price of a million input tokens read from the provider's cache. The default is the
    /// input price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_million_cached_input: Option<Usd>,
    /// The price of a million output tokens, reasoning included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_million_output: Option<Usd>,
    /// Any text. A new one marks a changed model behind the same name, so that it is not answered
    /// from the old one's rollouts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl ModelSettings {
    const MOST_CONCURRENCY: u32 = 1_024;

    pub fn api(&self) -> Api {
        let url = self.base_url.as_ref();
        let is_anthropic = self.provider == Some(Provider::Anthropic)
            || url.is_some_and(|url| url.host_str() == Some("api.anthropic.com"));
        let path = url.map_or("", |url| url.path().trim_end_matches('/'));
        let pasted = Api::ALL.into_iter().find(|api| path.ends_with(&format!("/{}", api.path())));
        self.api.or(pasted).unwrap_or(if is_anthropic { Api::Messages } else { Api::Chat })
    }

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
        let needs_limit = self.local.is_some() || self.needs_output_limit();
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

    /// Whether each request must say how long its reply may be.
    pub fn needs_output_limit(&self) -> bool {
        self.is_priced_by_tokens() || self.api() == Api::Messages
    }

    /// Only an endpoint can.
    pub fn can_call_tools(&self) -> bool {
        self.local.is_none() && self.command.is_none() && self.preset.is_none()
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
            requests_per_minute: None,
            tokens_per_minute: None,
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
            "set `base_url` (or `provider`) with `name`, or `local`, or `command`, or `preset`",
        )?;
        require(
            is_endpoint || self.api.is_none(),
            "`api` is for an endpoint",
            "remove it, or set `base_url`",
        )?;
        require(
            self.requests_per_minute != Some(0) && self.tokens_per_minute != Some(0),
            "a rate is 0",
            "set `requests_per_minute` and `tokens_per_minute` to 1 or more, or leave them out",
        )?;
        self.check_preset()?;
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
