//! The other way round: a whole agent that poses as a model behind Chat Completions.

use axum::http::StatusCode;
use axum::response::Response;
use evolve_domain::Problem;
use evolve_domain::task::{Message, Speaker};
use evolve_domain::trajectory::{ModelCall, Trajectory};
use evolve_model::{AgentRequest, Api, Reply};
use serde_json::Value;

use crate::conversation::{self, one_or_many};
use crate::reply::{self, Refusal};
pub use crate::server::listing;
use crate::text::TextRequest;

pub struct Question {
    pub messages: Vec<Message>,
    request: AgentRequest,
}

impl Question {
    pub fn read(body: &[u8]) -> Result<Self, Problem> {
        let body = serde_json::from_slice(body).map(Value::Object).map_err(|error| {
            Problem::new(
                format!("the request is not a JSON object: {error}"),
                "send a Chat Completions request",
            )
        })?;
        let messages = conversation::of_request(Api::Chat, &body);
        if !messages.iter().any(|message| message.speaker == Speaker::User) {
            return Err(Problem::new("the request has no user message", "put one in `messages`"));
        }
        if !one_or_many(&body["tools"]).is_empty() || body["n"].as_u64().is_some_and(|n| n > 1) {
            return Err(Problem::new(
                "the agent gives one answer, with its own tools",
                "send no `tools`, and no `n` above 1",
            ));
        }
        Ok(Self {
            messages,
            request: AgentRequest { api: Api::Chat, headers: Default::default(), body },
        })
    }

    /// The completion's id, and the response that has it.
    pub fn answer(&self, model: &str, trajectory: &Trajectory) -> (String, Response) {
        let reply = Reply {
            text: trajectory.output.clone(),
            message: Message::new(Speaker::Assistant, &trajectory.output),
            ending: trajectory.ending,
            error: None,
            call: ModelCall { model: model.to_owned(), usage: trajectory.usage() },
        };
        let answer = TextRequest::of(&self.request).answer(&reply);
        (answer.body["id"].as_str().unwrap_or_default().to_owned(), reply::of(answer))
    }
}

pub fn bad_request(problem: Problem) -> Response {
    Refusal::from(problem).in_api(Api::Chat)
}

pub fn not_found(problem: Problem) -> Response {
    Refusal::new(StatusCode::NOT_FOUND, problem).in_api(Api::Chat)
}

/// The cause may name the model's address or the harness's code, so it stays on the server.
pub fn failure(what: &str) -> Response {
    let problem = Problem::new(what, "the server's log says why");
    Refusal::new(StatusCode::BAD_GATEWAY, problem).in_api(Api::Chat)
}
