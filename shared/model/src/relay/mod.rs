//! Passes on requests that an agent wrote, in the API that it wrote them in.

mod bound;
mod order;
mod stream;

use evolve_domain::Problem;
use evolve_domain::message::Interruption;
use evolve_domain::trajectory::ModelCall;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

pub(crate) use self::order::Order;
pub(crate) use self::stream::read_stream;
pub use self::stream::write_event;
use crate::endpoint::Endpoint;
use crate::{Api, Meter, Model};

/// A request as an agent sent it.
pub struct AgentRequest {
    pub api: Api,
    /// Only those that choose a version of the API are passed on.
    pub headers: HeaderMap,
    /// A JSON object.
    pub body: Value,
}

/// What a provider answered, with no secret in it.
#[derive(Debug)]
pub struct Answer {
    pub status: StatusCode,
    /// For a stream, what its events add up to, in the form of a reply that is not streamed.
    pub body: Value,
    /// Server-sent events.
    pub stream: Option<String>,
}

#[derive(Debug)]
pub enum Relayed {
    Served(Answer, ModelCall),
    /// The provider found fault with the request, in these words.
    Refused(Answer, String),
    /// Nothing was sent, because the request's cost has no bound.
    Unbounded(Problem),
}

/// A model that is an endpoint.
pub struct Relay<'a> {
    pub(crate) model: &'a Model,
    pub(crate) endpoint: &'a Endpoint,
}

impl Relay<'_> {
    /// One answer, through any outage that the retries outlast. Under token prices,
    /// `default_max_tokens` is the output limit if neither request nor settings give one.
    pub async fn send(
        &self,
        request: AgentRequest,
        default_max_tokens: u32,
        meter: &dyn Meter,
    ) -> Result<Relayed, Interruption> {
        let order = match Order::new(request, self.model.settings(), default_max_tokens) {
            Ok(order) => order,
            Err(problem) => return Ok(Relayed::Unbounded(problem)),
        };
        let attempt = || self.endpoint.relay(&order);
        let ((answer, refusal), usage) = self.model.pay(order.most_tokens, meter, attempt).await?;
        if let Some(words) = refusal {
            return Ok(Relayed::Refused(answer, words));
        }
        let version = answer.body["model"].as_str().filter(|name| !name.is_empty());
        let model = version.map_or_else(|| self.model.title(), str::to_owned);
        Ok(Relayed::Served(answer, ModelCall { model, usage }))
    }
}

/// The items of `value`, if it is a list.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
