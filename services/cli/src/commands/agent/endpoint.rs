//! The agent as a Chat Completions endpoint.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use evolve_coordinator::http::guarded;
use evolve_domain::Problem;
use evolve_gateway::facade::{self, Question};
use tokio::sync::Semaphore;

use super::feedback::{Feedback, Remark};
use super::memory::Completion;
use super::{Served, check_answer};
use crate::{args, terminal};

const MODEL: &str = "harness-evolve";
const NO_ANSWER: &str = "the agent gave no answer";
const NO_RULING: &str = "the agent or the verifier gave no answer, so nothing is kept";
const LARGEST_REQUEST: usize = 64 << 20;

struct Endpoint {
    agent: Served,
    feedback: Option<Feedback>,
    /// Each rollout may be a process with a folder, so only so many run, and the rest wait.
    turns: Semaphore,
}

pub async fn serve(
    agent: Served,
    feedback: Option<Feedback>,
    address: SocketAddr,
) -> Result<(), Problem> {
    let token = args::token();
    let (listener, address) = crate::commands::listen(address, token.as_deref()).await?;
    let turns = Semaphore::new(2 * agent.rig.setup.model.concurrency());
    let routes = Router::new()
        .route("/v1/chat/completions", post(answer))
        .route("/v1/feedback", post(take_feedback))
        .route("/v1/models", get(async || facade::listing(MODEL)))
        .with_state(Arc::new(Endpoint { agent, feedback, turns }));
    terminal::note(&format!("Serving Chat Completions at http://{address}/v1"));
    let served = axum::serve(listener, guarded(routes, token.as_deref(), LARGEST_REQUEST)).await;
    served.map_err(|error| Problem::new(format!("cannot serve: {error}"), "start it again"))
}

async fn answer(State(endpoint): State<Arc<Endpoint>>, body: Bytes) -> Response {
    let question = match Question::read(&body) {
        Ok(question) => question,
        Err(problem) => return facade::bad_request(problem),
    };
    // A task of its own, so that a client that hangs up leaves no slot taken.
    let work = tokio::spawn(async move {
        let _turn = endpoint.turns.acquire().await;
        let answered = endpoint.agent.run(question.messages.clone()).await;
        match answered.and_then(|trajectory| check_answer(&trajectory).map(|()| trajectory)) {
            Ok(trajectory) => {
                let (id, response) = question.answer(MODEL, &trajectory);
                if let Some(feedback) = &endpoint.feedback {
                    let (messages, answer) = (question.messages, trajectory.output);
                    feedback.memory.keep(Completion { id, messages, answer });
                }
                response
            }
            Err(problem) => failure(NO_ANSWER, &problem),
        }
    });
    work.await.unwrap_or_else(|_| facade::failure(NO_ANSWER))
}

async fn take_feedback(State(endpoint): State<Arc<Endpoint>>, body: Bytes) -> Response {
    let work = tokio::spawn(async move {
        let Some(feedback) = &endpoint.feedback else {
            let hint = "start it with `--feedback FILE`";
            return facade::not_found(Problem::new("this server takes no feedback", hint));
        };
        let remark = match Remark::read(&body) {
            Ok(remark) => remark,
            Err(problem) => return facade::bad_request(problem),
        };
        // Before the recall, so that requests that wait keep no forgotten completion alive.
        let _turn = endpoint.turns.acquire().await;
        let Some(earlier) = feedback.memory.recall(&remark.id) else {
            let hint = "only the latest are remembered, and none after a restart: ask again";
            return facade::not_found(Problem::new("there is no completion with that id", hint));
        };
        match feedback.heed(remark, &earlier, &endpoint.agent).await {
            Ok(reply) => Json(reply).into_response(),
            Err(problem) => failure(NO_RULING, &problem),
        }
    });
    work.await.unwrap_or_else(|_| facade::failure(NO_RULING))
}

fn failure(what: &str, cause: &Problem) -> Response {
    terminal::note(&format!("error: {cause}"));
    facade::failure(what)
}
