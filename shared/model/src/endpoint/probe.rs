//! Checks an endpoint's URL, key and model name without buying a reply.

use std::time::Duration;

use evolve_domain::Problem;
use evolve_domain::problem::closest;
use evolve_domain::settings::Provider;
use serde_json::{Value, json};

use super::Endpoint;
use super::rejection::{Cause, Rejection};
use super::transport::{Response, exchange};

const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl Endpoint {
    /// Fails only on what is sure to fail a real call too.
    pub async fn probe(&self) -> Result<(), Problem> {
        let (url, timeout) = (self.address.models(), self.timeout.min(LONGEST_WAIT));
        let request = self.credentials.sign(self.client.get(url.clone()), self.address.api);
        let listing = exchange(request, &url, &self.credentials, timeout);
        let listing = listing.await.map_err(|broken| broken.problem)?;
        let rejection = Rejection::of(&listing);
        let names = listed_names(&listing);
        let is_in_doubt = match rejection.cause {
            Cause::BadKey if !rejection.is_for_missing_scope() => {
                return Err(self.explain(&url, &listing, &rejection));
            }
            Cause::NotFound | Cause::Moved => true,
            _ if self.lists_more_than_it_serves(&listing) => true,
            _ => names.as_ref().is_some_and(|names| !names.contains(&self.model.as_str())),
        };
        if is_in_doubt {
            self.send_no_messages(&names.unwrap_or_default(), timeout).await
        } else {
            Ok(())
        }
    }

    /// OpenRouter and llama.cpp list their models without a key; Azure lists no deployments.
    fn lists_more_than_it_serves(&self, listing: &Response) -> bool {
        matches!(self.address.provider, Some(Provider::OpenRouter | Provider::Azure))
            || listing.body["data"][0]["owned_by"] == "llamacpp"
    }

    /// A provider refuses an empty conversation, but mostly checks path, key and model first.
    async fn send_no_messages(&self, names: &[&str], timeout: Duration) -> Result<(), Problem> {
        // llama.cpp does answer one, so the reply is kept to a token.
        let api = self.address.api;
        let body = json!({"model": self.model, api.conversation_field(): [], self.limit_field().name_in(api): 1});
        let response = self.post(&body, timeout).await.map_err(|broken| broken.problem)?;
        let rejection = Rejection::of(&response);
        let problem = self.explain(&self.address.own(), &response, &rejection);
        let likely = closest(&self.model, names.iter().copied()).filter(|name| *name != self.model);
        match (rejection.cause, likely) {
            (Cause::UnknownModel | Cause::NotFound, Some(name)) => {
                Err(Problem::new(problem.message, format!("did you mean `name = \"{name}\"`?")))
            }
            (Cause::UnknownModel | Cause::NotFound | Cause::BadKey | Cause::Moved, _) => {
                Err(problem)
            }
            _ => Ok(()),
        }
    }
}

fn listed_names(listing: &Response) -> Option<Vec<&str>> {
    let models = listing.body["data"].as_array()?;
    Some(models.iter().map(|model| &model["id"]).filter_map(Value::as_str).collect())
}
