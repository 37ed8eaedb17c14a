//! One attempt at an agent's request.

use reqwest::StatusCode;

use super::Endpoint;
use super::rejection::{Cause, Rejection};
use super::transport::{Broken, Response, exchange};
use crate::meter::{Attempt, Retry};
use crate::price::Charge;
use crate::relay::{Answer, Order, read_stream};
use crate::request::LimitField;
use crate::wire::{completion, usage};

impl Endpoint {
    /// Beside the answer are the provider's words, if it refused through the agent's fault.
    pub async fn relay(&self, order: &Order) -> Attempt<(Answer, Option<String>)> {
        let sent = if order.takes_either_limit_field() {
            self.with_either_limit_field(|field| self.post_order(order, field)).await
        } else {
            self.post_order(order, self.limit_field()).await
        };
        let mut response = match sent {
            Ok(response) => response,
            Err(Broken { problem, retry, charge }) => {
                return Attempt::failed(problem, retry, charge);
            }
        };
        let is_success = response.status.is_success();
        let mut stream = None;
        if let Some(text) = response.body.as_str().filter(|_| is_success && order.is_streamed) {
            let (whole, events) = read_stream(text, order, &self.credentials.secrets);
            (response.body, stream) = (whole, Some(events));
        }
        let (charge, refusal) = if is_success && completion::is_reply(order.api, &response.body) {
            (Charge::Call(usage::tokens(order.api, &response.body)), None)
        } else {
            let charge = if is_success { Charge::Unknown } else { Charge::Nothing };
            let rejection = Rejection::of(&response);
            if !is_agents_fault(&response, &rejection, order) {
                let problem = self.explain_in(order.api, &response, &rejection);
                let retry = if rejection.may_pass() { response.retry } else { Retry::Never };
                return Attempt::failed(problem, retry, charge);
            }
            (charge, Some(rejection.said))
        };
        let answer = Answer { status: response.status, body: response.body, stream };
        Attempt { outcome: Ok((answer, refusal)), charge }
    }

    async fn post_order(&self, order: &Order, field: LimitField) -> Result<Response, Broken> {
        let url = self.address.of_api(order.api);
        let request = self
            .credentials
            .sign(self.client.post(url.clone()), order.api)
            .headers(order.headers.clone());
        exchange(request.json(&order.body(field)), &url, &self.credentials, self.timeout).await
    }
}

fn is_agents_fault(response: &Response, rejection: &Rejection, order: &Order) -> bool {
    match rejection.cause {
        Cause::ContextOverflow | Cause::Filtered => true,
        Cause::BadRequest => {
            response.status != StatusCode::METHOD_NOT_ALLOWED
                && !order.configured.iter().any(|field| response.body["error"]["param"] == **field)
        }
        _ => false,
    }
}
