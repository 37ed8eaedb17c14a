//! Any server that speaks Chat Completions, Responses or Anthropic Messages.

mod address;
mod credentials;
mod probe;
mod rejection;
mod relay;
mod transport;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use evolve_domain::Problem;
use evolve_domain::permissions::Permissions;
use evolve_domain::settings::{Api, ModelSettings, Provider};
use evolve_domain::trajectory::Ending;
use reqwest::{Client, StatusCode, redirect};
use serde_json::Value;
use url::Url;

use self::address::Address;
use self::credentials::Credentials;
use self::rejection::{Cause, Rejection};
pub use self::transport::redact_strings;
use self::transport::{Broken, Response, exchange};
use crate::chat::Completion;
use crate::http::{http_client_for, is_loopback};
use crate::meter::{Attempt, Retry};
use crate::price::Charge;
use crate::request::{LimitField, Request};
use crate::wire::{completion, usage};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The name that a model takes its output limit by, once it has refused the usual one.
type LearnedLimitField = Arc<OnceLock<LimitField>>;

/// What outlives a job: pools of connections, and what has been learned of each model.
#[derive(Default)]
pub struct Endpoints {
    loopback: OnceLock<reqwest::Result<Client>>,
    remote: OnceLock<reqwest::Result<Client>>,
    learned: Mutex<HashMap<(Url, String), LearnedLimitField>>,
}

impl Endpoints {
    pub fn open(
        &self,
        settings: &ModelSettings,
        permissions: &Permissions,
    ) -> Result<Endpoint, Problem> {
        let address = Address::of(settings)?;
        let credentials = Credentials::gather(settings, &address, permissions)?;
        let client = self.client(&address.own())?;
        let model = settings.name.clone().unwrap_or_default();
        let mut learned = self.learned.lock().expect("no holder of the lock panics");
        let learned = Arc::clone(learned.entry((address.own(), model.clone())).or_default());
        Ok(Endpoint { client, address, credentials, model, timeout: settings.timeout(), learned })
    }

    fn client(&self, url: &Url) -> Result<Client, Problem> {
        let shared = if is_loopback(url) { &self.loopback } else { &self.remote };
        // A redirect would carry keys in custom headers to a place that nobody paired them with.
        let builder = || http_client_for(url).redirect(redirect::Policy::none());
        let built = shared.get_or_init(|| builder().connect_timeout(CONNECT_TIMEOUT).build());
        built.as_ref().cloned().map_err(|error| {
            Problem::new(
                format!("cannot set up an HTTP client: {}", transport::root_cause(error)),
                "install the system's CA certificates, or set SSL_CERT_FILE",
            )
        })
    }
}

pub struct Endpoint {
    client: Client,
    address: Address,
    credentials: Credentials,
    model: String,
    timeout: Duration,
    learned: LearnedLimitField,
}

impl Endpoint {
    pub async fn complete(&self, request: &Request<'_>) -> Attempt<Completion> {
        let post = |field| async move { self.post(&request.body(field), self.timeout).await };
        let sent = match self.address.api {
            Api::Chat => self.with_either_limit_field(post).await,
            Api::Responses | Api::Messages => post(self.limit_field()).await,
        };
        match sent {
            Ok(response) => self.interpret(&response),
            Err(Broken { problem, retry, charge }) => Attempt::failed(problem, retry, charge),
        }
    }

    /// A refusal of the limit's name is not billed, so one reservation covers both requests.
    async fn with_either_limit_field<Pending: Future<Output = Result<Response, Broken>>>(
        &self,
        post: impl Fn(LimitField) -> Pending,
    ) -> Result<Response, Broken> {
        let field = self.limit_field();
        let response = post(field).await?;
        if response.status.is_success() || !Rejection::of(&response).is_of_unknown_field(field) {
            return Ok(response);
        }
        let response = post(field.other()).await?;
        if response.status.is_success() {
            self.learned.get_or_init(|| field.other());
        }
        Ok(response)
    }

    fn limit_field(&self) -> LimitField {
        self.learned.get().copied().unwrap_or(match self.address.provider {
            Some(Provider::OpenAi | Provider::Azure) => LimitField::MaxCompletionTokens,
            _ => LimitField::MaxTokens,
        })
    }

    async fn post(&self, body: &Value, timeout: Duration) -> Result<Response, Broken> {
        let url = self.address.own();
        let request = self.credentials.sign(self.client.post(url.clone()), self.address.api);
        exchange(request.json(body), &url, &self.credentials, timeout).await
    }

    fn interpret(&self, response: &Response) -> Attempt<Completion> {
        let mut charge = Charge::Nothing;
        if response.status.is_success() {
            let tokens = usage::tokens(self.address.api, &response.body);
            if let Some(completion) =
                completion::read(self.address.api, &response.body, &self.model)
            {
                return Attempt { outcome: Ok(completion), charge: Charge::Call(tokens) };
            }
            charge = Charge::Unknown;
        }
        let rejection = Rejection::of(response);
        let failed = |retry| {
            Attempt::failed(self.explain(&self.address.own(), response, &rejection), retry, charge)
        };
        let ending = match rejection.cause {
            Cause::ContextOverflow => Ending::ContextOverflow,
            Cause::Filtered => Ending::Refused,
            _ if rejection.may_pass() => return failed(response.retry),
            _ => return failed(Retry::Never),
        };
        Attempt { outcome: Ok(Completion::declined(&self.model, ending, rejection.said)), charge }
    }

    /// For a request that an agent wrote.
    fn explain_in(&self, api: Api, response: &Response, rejection: &Rejection) -> Problem {
        let problem = self.explain(&self.address.of_api(api), response, rejection);
        let may_lack_api = rejection.cause == Cause::NotACompletion
            || rejection.cause == Cause::NotFound
            || response.status == StatusCode::METHOD_NOT_ALLOWED;
        if api == self.address.api || !may_lack_api {
            return problem;
        }
        let hint = format!(
            "the agent speaks the {} API: set `base_url` to a server that does, or have it use {}",
            api.title(),
            self.address.api.title()
        );
        Problem::new(problem.message, hint)
    }

    fn explain(&self, url: &Url, response: &Response, rejection: &Rejection) -> Problem {
        let (model, keys) = (&self.model, self.credentials.variables.join(" and "));
        let hint = match rejection.cause {
            Cause::BadKey | Cause::Forbidden if keys.is_empty() => {
                "no key was sent: set `api_key_env` to the name of the variable that holds one".into()
            }
            Cause::BadKey => format!("check that {keys} holds a valid key for this endpoint"),
            Cause::Forbidden => format!("check that the key in {keys} may use `{model}` from here"),
            Cause::NoCredit => "add credit to the account, or raise its spending limit".into(),
            Cause::UnknownModel => format!("check `name`: the server has no `{model}` for this key"),
            Cause::NotFound => {
                format!("check `base_url`, which usually ends in /v1, and that it serves `{model}`")
            }
            Cause::Moved => format!(
                "redirects are not followed: if you trust {}, set `base_url` to match",
                response.location.as_deref().unwrap_or("the new address")
            ),
            Cause::BadRequest | Cause::ContextOverflow | Cause::Filtered => {
                "check that the model takes the `temperature`, `max_output_tokens` and `body` that are set".into()
            }
            Cause::RateLimit => "lower `concurrency`, or raise `retries`".into(),
            Cause::ServerFault => "try again when the server has recovered, or raise `retries`".into(),
            Cause::NotACompletion => format!("check that `base_url` speaks the {} API, or set `api`", self.address.api.title()),
        };
        let what = if response.status.is_success() { " without a completion" } else { "" };
        let message =
            format!("{url} answered {}{what}\n{}", response.status.as_u16(), rejection.said);
        Problem::new(message.trim_end(), hint)
    }
}
