//! The kinds of model behind one interface.

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::money::Usage;
use evolve_domain::permissions::Permissions;
use evolve_domain::settings::{CodingAgent, Command, ModelSettings};
use evolve_telemetry::gen_ai;
use tracing::Instrument;

use crate::chat::{Chat, Completion, Reply};
use crate::endpoint::{Endpoint, Endpoints};
#[cfg(feature = "local")]
use crate::local::{Local, Locals};
use crate::meter::{Attempt, Meter, Payer};
use crate::price::{Price, Tokens};
use crate::relay::Relay;
use crate::request::{self, Request};
use crate::wire::Thoughts;
use crate::{coding_agent, command};

/// What the models of one process share: connections, and weights in memory.
pub struct Models {
    permissions: Permissions,
    endpoints: Endpoints,
    #[cfg(feature = "local")]
    locals: Locals,
}

impl Models {
    pub fn new(permissions: Permissions) -> Self {
        Self {
            permissions,
            endpoints: Endpoints::default(),
            #[cfg(feature = "local")]
            locals: Locals::default(),
        }
    }

    pub fn permissions(&self) -> &Permissions {
        &self.permissions
    }

    /// Sends nothing and loads nothing. `name` is the model's key under `[models]`, and the
    /// account that its calls are booked to.
    pub async fn connect(&self, name: &str, settings: &ModelSettings) -> Result<Model, Problem> {
        let source = self.source(settings).map_err(|problem| in_section(name, problem))?;
        Ok(Model {
            name: name.to_owned(),
            settings: settings.clone(),
            source,
            thoughts: Thoughts::default(),
        })
    }

    fn source(&self, settings: &ModelSettings) -> Result<Source, Problem> {
        request::check_extra_fields(settings)?;
        if let Some(agent) = settings.coding_agent() {
            self.permissions.allow_coding_agent(&agent)?;
            return Ok(Source::CodingAgent(Box::new(agent)));
        }
        match (settings.command(), &settings.local) {
            (Some(command), _) => {
                self.permissions.allow_command(&command)?;
                Ok(Source::Command(command))
            }
            #[cfg(feature = "local")]
            (None, Some(source)) => Ok(Source::Local(self.locals.open(source, settings))),
            #[cfg(not(feature = "local"))]
            (None, Some(_)) => Err(Problem::new(
                "this build cannot run a model in process",
                "build with the `local` feature, or run the model in a server and set `base_url`",
            )),
            (None, None) => {
                Ok(Source::Endpoint(Box::new(self.endpoints.open(settings, &self.permissions)?)))
            }
        }
    }
}

/// One `[models.NAME]`, ready to be called.
pub struct Model {
    name: String,
    settings: ModelSettings,
    source: Source,
    thoughts: Thoughts,
}

enum Source {
    Endpoint(Box<Endpoint>),
    Command(Command),
    CodingAgent(Box<CodingAgent>),
    #[cfg(feature = "local")]
    Local(Local),
}

impl Model {
    /// Finds what can be found wrong without spending anything.
    pub async fn probe(&self) -> Result<(), Problem> {
        let found = match &self.source {
            Source::Endpoint(endpoint) => endpoint.probe().await,
            Source::Command(command) => evolve_sandbox::find(command),
            Source::CodingAgent(agent) => coding_agent::probe(agent),
            #[cfg(feature = "local")]
            Source::Local(local) => local.load().await.map(drop),
        };
        found.map_err(|problem| in_section(&self.name, problem))
    }

    /// One reply, through any outage that the retries outlast.
    pub async fn chat(&self, chat: &Chat, meter: &dyn Meter) -> Result<Reply, Interruption> {
        let request = Request::new(chat, &self.settings, &self.thoughts);
        let attempt = || self.attempt(&request);
        let (mut completion, usage) = self.pay(request.most_tokens(), meter, attempt).await?;
        let items = std::mem::take(&mut completion.items);
        let reply = completion.into_reply(usage);
        self.thoughts.keep(&reply.message, items);
        Ok(reply)
    }

    /// The way to pass on an agent's own requests. Only an endpoint has one.
    pub fn relay(&self) -> Option<Relay<'_>> {
        match &self.source {
            Source::Endpoint(endpoint) => Some(Relay { model: self, endpoint }),
            _ => None,
        }
    }

    /// What to call the model before it has named its own version.
    pub fn title(&self) -> String {
        self.settings.name.as_ref().unwrap_or(&self.name).clone()
    }

    fn provider_name(&self) -> String {
        let named = serde_json::json!(self.settings.provider).as_str().map(str::to_owned);
        named.unwrap_or_else(|| {
            if self.settings.base_url.is_some() { "openai" } else { "local" }.to_owned()
        })
    }

    pub(crate) fn settings(&self) -> &ModelSettings {
        &self.settings
    }

    /// Makes a call at this model's price, and with its retries.
    pub(crate) async fn pay<T, Pending: Future<Output = Attempt<T>>>(
        &self,
        most_tokens: Tokens,
        meter: &dyn Meter,
        attempt: impl Fn() -> Pending,
    ) -> Result<(T, Usage), Interruption> {
        let (price, retries) = (Price::of(&self.settings), self.settings.retries());
        let payer = Payer { meter, account: &self.name, price, most_tokens, retries };
        let placed = || async {
            let mut attempt = attempt().await;
            if let Err(failure) = &mut attempt.outcome {
                failure.problem = in_section(&self.name, failure.problem.clone());
            }
            attempt
        };
        let span = gen_ai::chat(&self.provider_name(), &self.title());
        let paid = payer.call(placed).instrument(span.clone()).await;
        evolve_telemetry::mark_if_failed(&span, &paid);
        paid.inspect(|(_, usage)| gen_ai::record_usage(&span, usage))
    }

    async fn attempt(&self, request: &Request<'_>) -> Attempt<Completion> {
        match &self.source {
            Source::Endpoint(endpoint) => endpoint.complete(request).await,
            Source::Command(command) => command::complete(command, request).await,
            Source::CodingAgent(agent) => coding_agent::complete(agent, request.chat).await,
            #[cfg(feature = "local")]
            Source::Local(local) => local.complete(request).await,
        }
    }
}

fn in_section(name: &str, problem: Problem) -> Problem {
    problem.at(format!("[models.{name}]"))
}
